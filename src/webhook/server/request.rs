//! One request, within its size limits.

use std::time::Instant;

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};

use super::Server;
use crate::webhook::metrics::Refusal;

/// A pod of 1.5 MiB, the most that etcd stores by default, can grow sixfold when JSON escapes it.
const MAX_BODY_LEN: usize = 10 << 20;
/// Bodies share this much memory for whatever they hold above [`SMALL_BODY_LEN`].
pub const LARGE_BODIES_TOTAL: usize = 64 << 20;
const SMALL_BODY_LEN: usize = 64 << 10;

struct Refused(Refusal, StatusCode, String);

impl Server {
    pub(super) async fn respond(&self, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let (status, content_type, body) = match self.review(request).await {
            Ok(answer) => (StatusCode::OK, "application/json", answer),
            Err(Refused(refusal, status, message)) => {
                self.metrics.refused(refusal);
                let message = format!("{message:.300}\n");
                tracing::debug!(%status, reason = ?message, "refused a webhook request");
                (status, "text/plain; charset=utf-8", message.into_bytes())
            }
        };
        let mut response = Response::new(Full::from(body));
        *response.status_mut() = status;
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        if !status.is_success() || self.draining.is_cancelled() {
            headers.insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    async fn review(&self, request: Request<Incoming>) -> Result<Vec<u8>, Refused> {
        if request.method() != Method::POST {
            return Err(Refused(
                Refusal::Malformed,
                StatusCode::METHOD_NOT_ALLOWED,
                "POST an AdmissionReview here; health and metrics are on the admin port".into(),
            ));
        }
        let mut body = request.into_body();
        let (mut bytes, mut permits) = (Vec::new(), Vec::new());
        loop {
            // The hint is what remains of a declared length, so that is refused before it is read.
            if body.size_hint().lower().saturating_add(bytes.len() as u64) > MAX_BODY_LEN as u64 {
                let message = format!("a review may hold at most {} MiB", MAX_BODY_LEN >> 20);
                let status = StatusCode::PAYLOAD_TOO_LARGE;
                return Err(Refused(Refusal::TooLarge, status, message));
            }
            let Some(frame) = body.frame().await else {
                // The wait for the body is the caller's time.
                let started = Instant::now();
                let answer = self.reviewer.answer(&bytes).map_err(malformed)?;
                self.metrics.reviewed(started.elapsed());
                return Ok(answer);
            };
            let data = frame.map_err(malformed)?.into_data().unwrap_or_default();
            bytes.extend_from_slice(&data);
            while bytes.len() > (permits.len() + 1) * SMALL_BODY_LEN {
                let permit = self.large_bodies.try_acquire_many(SMALL_BODY_LEN as u32);
                permits.push(permit.map_err(|_| overloaded())?);
            }
        }
    }
}

fn malformed(error: impl ToString) -> Refused {
    Refused(
        Refusal::Malformed,
        StatusCode::BAD_REQUEST,
        error.to_string(),
    )
}

fn overloaded() -> Refused {
    let message = "too many large reviews are under way; try again";
    Refused(
        Refusal::Overloaded,
        StatusCode::SERVICE_UNAVAILABLE,
        message.into(),
    )
}
