//! The right to write, which lapses by itself unless the lease is renewed in time.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::{Duration, Instant, SystemTime};

/// A moment by two clocks: the monotonic one stands still while a machine is suspended, and the
/// wall clock can be set back.
#[derive(Clone, Copy, Debug)]
pub struct Moment(Instant, SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn elapsed(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

/// Once closed it never opens again: what was decided before a pause is stale after it.
#[derive(Clone, Debug)]
pub struct Fence {
    /// When the last successful renewal was sent.
    renewed: Arc<Mutex<Option<Moment>>>,
    validity: Duration,
}

impl Fence {
    pub fn new(renewed: Moment, validity: Duration) -> Self {
        Self {
            renewed: Arc::new(Mutex::new(Some(renewed))),
            validity,
        }
    }

    pub fn is_open(&self) -> bool {
        self.current().is_some()
    }

    pub fn extend(&self, renewed: Moment) {
        if let Some(last) = self.current().as_mut() {
            *last = renewed;
        }
    }

    pub fn close(&self) {
        *self.current() = None;
    }

    fn current(&self) -> MutexGuard<'_, Option<Moment>> {
        let mut renewed = self.renewed.lock().unwrap_or_else(PoisonError::into_inner);
        renewed.take_if(|renewed| renewed.elapsed() >= self.validity);
        renewed
    }
}

/// Drives a client's connections, and drops each one in place of polling it past the fence.
///
/// A check before each request would not do: the process can be paused after the check, while the
/// request still waits for its connection.
impl hyper::rt::Executor<Pin<Box<dyn Future<Output = ()> + Send>>> for Fence {
    fn execute(&self, mut connection: Pin<Box<dyn Future<Output = ()> + Send>>) {
        let fence = self.clone();
        tokio::spawn(poll_fn(move |context| {
            if fence.is_open() {
                connection.as_mut().poll(context)
            } else {
                Poll::Ready(())
            }
        }));
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;
    use tokio::net::TcpListener;

    use super::*;
    use crate::cluster::Access;
    use crate::cluster::api_server::{ApiServer, Verb};

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn a_suspend_closes_the_fence_and_no_renewal_reopens_it() {
        let before_suspend = Moment(Instant::now(), SystemTime::now() - 2 * HOUR);
        let fence = Fence::new(before_suspend, HOUR);
        fence.extend(Moment::now());
        assert!(!fence.is_open());
    }

    #[tokio::test]
    async fn a_request_begun_before_the_fence_closed_is_never_sent() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let fence = Fence::new(Moment::now(), HOUR);
        let access = Access::new(kube::Config::new(url.parse().unwrap())).unwrap();
        let api = ApiServer::connect_fenced(&access, fence.clone()).unwrap();

        let mut write = Box::pin(api.write(Verb::Create, "/stale", &()));
        assert!(futures::poll!(&mut write).is_pending());
        fence.close();
        assert!(write.await.is_err());

        let mut received = String::new();
        let (mut connection, _) = listener.accept().await.unwrap();
        connection.read_to_string(&mut received).await.unwrap();
        assert_eq!(received, "");
    }
}
