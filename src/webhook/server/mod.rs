//! The TLS listener. It speaks HTTP/1.1, which is what API servers use to reach a Service.

mod connection;
mod request;

use std::sync::Arc;
use std::time::Duration;

use rustls::ServerConfig;
use rustls::server::ResolvesServerCert;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::certificates::provider;
use super::metrics::{Metrics, Refusal};
use super::review::Reviewer;
use connection::Progress;

const MAX_CONNECTIONS: usize = 1024;

pub struct Server {
    reviewer: Reviewer,
    tls: TlsAcceptor,
    metrics: Metrics,
    /// One permit for each byte that large bodies may buffer.
    large_bodies: Semaphore,
    /// From here on each answer closes its connection, which moves callers to other replicas.
    draining: CancellationToken,
    /// From here on idle connections are closed too.
    closing: CancellationToken,
}

struct Open {
    task: AbortHandle,
    progress: watch::Receiver<Progress>,
}

impl Server {
    pub fn new(
        reviewer: Reviewer,
        certificate: Arc<dyn ResolvesServerCert>,
        metrics: Metrics,
        shutdown: CancellationToken,
    ) -> Self {
        let mut tls = ServerConfig::builder_with_provider(provider().into())
            .with_safe_default_protocol_versions()
            .expect("the provider supports them")
            .with_no_client_auth()
            .with_cert_resolver(certificate);
        tls.alpn_protocols = vec![b"http/1.1".to_vec()];
        Self {
            reviewer,
            tls: Arc::new(tls).into(),
            metrics,
            large_bodies: Semaphore::new(request::LARGE_BODIES_TOTAL),
            draining: shutdown,
            closing: CancellationToken::new(),
        }
    }

    /// Serves until `delay` after the shutdown, then finishes the requests under way.
    pub async fn run(self: Arc<Self>, listener: TcpListener, delay: Duration) {
        let mut stop = std::pin::pin!(async {
            self.draining.cancelled().await;
            tokio::time::sleep(delay).await;
        });
        let (mut tasks, mut open) = (JoinSet::new(), Vec::<Open>::new());
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                Some(_) = tasks.join_next() => continue,
                () = &mut stop => break,
            };
            open.retain(|connection| !connection.task.is_finished());
            if accepted.is_err() || open.len() >= MAX_CONNECTIONS {
                self.make_room(&mut open);
            }
            match accepted {
                Ok((socket, _)) => {
                    let (report, progress) = watch::channel(Progress::new());
                    let task = tasks.spawn(self.clone().serve(socket, report));
                    open.push(Open { task, progress });
                }
                // Usually the process is out of file descriptors.
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a webhook connection");
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
            }
        }
        drop(listener);
        self.closing.cancel();
        while tasks.join_next().await.is_some() {}
    }

    /// Closes the least useful connection. Refusing the new one would let idlers lock out the
    /// API server.
    fn make_room(&self, open: &mut Vec<Open>) {
        let least = (0..open.len()).min_by_key(|&index| open[index].progress.borrow().worth());
        if let Some(index) = least {
            open.swap_remove(index).task.abort();
            self.metrics.refused(Refusal::Overloaded);
        }
    }
}
