//! The page's files and its data. Only the page itself is meant to call these.

use std::net::IpAddr;

use bytes::Bytes;
use http::request::Parts;
use http::uri::Authority;
use http::{HeaderValue, Method, Response, StatusCode, header};
use http_body_util::Full;

use super::query::Query;
use super::view::View;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'; require-trusted-types-for 'script'";

const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 7] = [
    (
        "/",
        "text/html; charset=utf-8",
        include_str!("page/index.html"),
    ),
    ("/app.js", SCRIPT, include_str!("page/app.js")),
    ("/dom.js", SCRIPT, include_str!("page/dom.js")),
    ("/plot.js", SCRIPT, include_str!("page/plot.js")),
    ("/rows.js", SCRIPT, include_str!("page/rows.js")),
    (
        "/style.css",
        "text/css; charset=utf-8",
        include_str!("page/style.css"),
    ),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
];

pub fn respond(request: &Parts, view: &View) -> Response<Full<Bytes>> {
    let refuse = |status, text: &'static str| (status, "text/plain; charset=utf-8", text.into());
    let path = request.uri.path();
    let (status, media, body) = if !names_loopback(request) {
        refuse(
            StatusCode::FORBIDDEN,
            "open this page as localhost or by its loopback address\n",
        )
    } else if !matches!(request.method, Method::GET | Method::HEAD) {
        refuse(
            StatusCode::METHOD_NOT_ALLOWED,
            "the dashboard is read-only\n",
        )
    } else if path == "/data" {
        let query = Query::parse(request.uri.query().unwrap_or_default());
        (
            StatusCode::OK,
            "application/json",
            view.select(&query).to_string().into(),
        )
    } else if let Some((_, media, text)) = FILES.into_iter().find(|file| file.0 == path) {
        (StatusCode::OK, media, text.into())
    } else {
        refuse(StatusCode::NOT_FOUND, "the dashboard is at /\n")
    };
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status;
    let headers = [
        (header::CONTENT_TYPE, media),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    let headers = headers.map(|(name, value)| (name, HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}

/// A site that points its own name at this machine would otherwise be allowed to read the page.
/// The port is free, because a tunnel changes it.
fn names_loopback(request: &Parts) -> bool {
    let host = request.headers.get(header::HOST);
    let authority = host.and_then(|host| Authority::try_from(host.as_bytes()).ok());
    authority.is_some_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}
