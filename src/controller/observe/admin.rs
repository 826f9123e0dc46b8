//! `/healthz`, `/readyz` and `/metrics`, in plain HTTP.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Response, StatusCode};
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use prometheus_client::encoding::text;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

use super::Health;
use crate::controller::retry::Backoff;

const MAX_CONNECTIONS: usize = 64;
const HEADER_TIMEOUT: Duration = Duration::from_secs(5);
const PLAIN: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub struct Admin {
    pub health: Arc<Health>,
    /// Only the webhook's state counts: a replica that stands by must receive reviews too.
    pub ready: watch::Receiver<bool>,
    pub registry: Registry,
}

impl Admin {
    pub async fn serve(self, listener: TcpListener) {
        let admin = Arc::new(self);
        let mut tasks = JoinSet::new();
        let mut open = Vec::<AbortHandle>::new();
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                Backoff::default().pause().await;
                continue;
            };
            // The oldest makes room, so that idle connections cannot lock the kubelet's probes out.
            while tasks.try_join_next().is_some() {}
            open.retain(|connection| !connection.is_finished());
            if open.len() >= MAX_CONNECTIONS {
                open.remove(0).abort();
            }
            let admin = admin.clone();
            let service = service_fn(move |request| {
                let response = admin.respond(request.method(), request.uri().path());
                std::future::ready(Ok::<_, Infallible>(response))
            });
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(HEADER_TIMEOUT)
                .serve_connection(TokioIo::new(stream), service);
            open.push(tasks.spawn(connection));
        }
    }

    fn respond(&self, method: &Method, path: &str) -> Response<Full<Bytes>> {
        let (status, text) = match path {
            _ if !matches!(*method, Method::GET | Method::HEAD) => {
                (StatusCode::METHOD_NOT_ALLOWED, "use GET\n")
            }
            "/healthz" if !self.health.is_alive() => (
                StatusCode::SERVICE_UNAVAILABLE,
                "the decision loop has stalled\n",
            ),
            "/readyz" if !*self.ready.borrow() => (
                StatusCode::SERVICE_UNAVAILABLE,
                "the webhook is not serving\n",
            ),
            "/healthz" | "/readyz" => (StatusCode::OK, "ok\n"),
            "/metrics" => {
                let mut page = String::new();
                text::encode(&mut page, &self.registry).expect("a string takes any text");
                return response(StatusCode::OK, OPEN_METRICS, page.into());
            }
            _ => (StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics\n"),
        };
        response(status, PLAIN, text.into())
    }
}

fn response(status: StatusCode, media: &'static str, body: Bytes) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status;
    (response.headers_mut()).insert(CONTENT_TYPE, HeaderValue::from_static(media));
    response
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    #[test]
    fn healthz_fails_only_while_a_running_loop_is_stalled() {
        let admin = Admin {
            health: Arc::default(),
            ready: watch::channel(false).1,
            registry: Registry::default(),
        };
        let healthz = || admin.respond(&Method::GET, "/healthz").status().as_u16();
        assert_eq!(healthz(), 200);
        admin
            .health
            .turned(Instant::now() - Duration::from_secs(31));
        assert_eq!(healthz(), 503);
        admin.health.turned(Instant::now());
        assert_eq!(healthz(), 200);
    }
}
