//! Serves pages that are ready at once, in plain HTTP.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use http::Response;
use http::request::Parts;
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, JoinSet};

use crate::cluster::retry::Backoff;

const MAX_CONNECTIONS: usize = 64;
const HEADER_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn serve(
    listener: TcpListener,
    respond: impl Fn(&Parts) -> Response<Full<Bytes>> + Clone + Send + 'static,
) {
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
        let respond = respond.clone();
        let service = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(respond(&request.into_parts().0)))
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .serve_connection(TokioIo::new(stream), service);
        open.push(tasks.spawn(connection));
    }
}
