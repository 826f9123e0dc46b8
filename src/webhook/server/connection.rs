//! One connection, from the handshake to its time-outs.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::io::InspectReader;

use super::Server;
use crate::webhook::metrics::Refusal;

/// For the handshake, and for a request from its first byte to its last.
const STALL_TIMEOUT: Duration = Duration::from_secs(5);
/// API servers drop an idle connection after 90 s. Closing it first would race with its reuse,
/// and they do not retry a review.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const LINGER: Duration = Duration::from_secs(1);
const MAX_HEAD_LEN: usize = 32 << 10;

#[derive(Clone, Copy)]
pub struct Progress {
    has_reviewed: bool,
    in_request: bool,
    since: Instant,
}

impl Progress {
    pub fn new() -> Self {
        Self {
            has_reviewed: false,
            in_request: false,
            since: Instant::now(),
        }
    }

    /// A connection that has had a review outranks one that has not; then the fresher one wins.
    pub fn worth(&self) -> (bool, Instant) {
        (self.has_reviewed, self.since)
    }

    fn deadline(&self) -> Instant {
        self.since
            + if self.in_request {
                STALL_TIMEOUT
            } else {
                IDLE_TIMEOUT
            }
    }

    /// Returns whether a request has just begun.
    fn begin_request(&mut self) -> bool {
        let begins = !std::mem::replace(&mut self.in_request, true);
        if begins {
            self.since = Instant::now();
        }
        begins
    }
}

impl Server {
    pub(super) async fn serve(
        self: Arc<Self>,
        socket: TcpStream,
        progress: watch::Sender<Progress>,
    ) {
        // Only latency depends on it.
        let _ = socket.set_nodelay(true);
        let mut stream = match timeout(STALL_TIMEOUT, self.tls.accept(socket)).await {
            Ok(Ok(stream)) => stream,
            Ok(Err(error)) => {
                tracing::debug!(%error, "TLS handshake failed");
                return self.metrics.refused(Refusal::Handshake);
            }
            Err(_) => return self.metrics.refused(Refusal::Stalled),
        };
        let stalled = tokio::select! {
            () = self.exchange(&mut stream, &progress) => false,
            stalled = overdue(progress.subscribe()) => stalled,
        };
        // Closing with unread input resets the connection, which can destroy the last answer.
        let goodbye = async {
            if stalled {
                self.metrics.refused(Refusal::Stalled);
                stream.write_all(stall_answer().as_bytes()).await?;
            }
            stream.shutdown().await?;
            tokio::io::copy(stream.get_mut().0, &mut tokio::io::sink()).await
        };
        let _ = timeout(LINGER, goodbye).await;
    }

    async fn exchange(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        progress: &watch::Sender<Progress>,
    ) {
        let stream = InspectReader::new(stream, |bytes| {
            if !bytes.is_empty() {
                progress.send_if_modified(Progress::begin_request);
            }
        });
        let service = service_fn(async |request| {
            // A pipelined request has been read before the previous one was answered.
            progress.send_if_modified(Progress::begin_request);
            let response = self.respond(request).await;
            progress.send_replace(Progress {
                has_reviewed: response.status().is_success(),
                ..Progress::new()
            });
            Ok::<_, Infallible>(response)
        });
        let mut http = std::pin::pin!(
            http1::Builder::new()
                .max_buf_size(MAX_HEAD_LEN)
                .serve_connection(TokioIo::new(stream), service)
        );
        let result = match self.closing.run_until_cancelled(http.as_mut()).await {
            Some(result) => result,
            None => {
                http.as_mut().graceful_shutdown();
                timeout(STALL_TIMEOUT, http).await.unwrap_or(Ok(()))
            }
        };
        if result.is_err_and(|error| error.is_parse()) {
            self.metrics.refused(Refusal::Malformed);
        }
    }
}

/// Waits for the connection to run out of time, and says whether it did so inside a request.
async fn overdue(mut progress: watch::Receiver<Progress>) -> bool {
    loop {
        let current = *progress.borrow_and_update();
        tokio::select! {
            biased;
            Ok(()) = progress.changed() => {}
            () = sleep_until(current.deadline()) => return current.in_request,
        }
    }
}

/// Written by hand because hyper cannot answer a request whose head is incomplete.
fn stall_answer() -> String {
    let text = format!("send the whole request within {STALL_TIMEOUT:?}\n");
    format!(
        "HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-type: text/plain\r\n\
         content-length: {}\r\n\r\n{text}",
        text.len()
    )
}
