//! `/healthz`, `/readyz` and `/metrics`, in plain HTTP.

use std::sync::Arc;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Response, StatusCode};
use http_body_util::Full;
use prometheus_client::encoding::text;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::{Health, plain_http};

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
        plain_http::serve(listener, move |request| {
            admin.respond(&request.method, request.uri.path())
        })
        .await;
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
    use std::time::{Duration, Instant};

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
