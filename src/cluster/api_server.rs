//! Plain requests to the API server: each has a time limit, and none is retried.

use std::error::Error;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request, header};
use kube::Client;
use kube::client::Body;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Access;
use super::fence::Fence;
use crate::api::names;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);
/// How much longer than the server we wait, so that it is the server that gives up.
const ANSWER_MARGIN: Duration = Duration::from_millis(500);
/// Above the 32 s to which an API server backs off.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);
const MAX_MESSAGE_CHARS: usize = 600;

#[derive(Clone)]
pub struct ApiServer {
    pool: Arc<Pool>,
    timeout: Duration,
    is_metadata_only: bool,
}

struct Pool {
    access: Access,
    fence: Option<Fence>,
    client: Mutex<(Client, Instant)>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("{message}")]
    Status {
        code: u16,
        message: String,
        retry_after: Option<Duration>,
    },
    #[error("{0}")]
    NoAnswer(String),
}

/// The cluster refuses the credentials or a right, and this says what to do about it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Denial(String);

#[derive(Clone, Copy)]
pub enum Verb {
    Create,
    Replace,
    Delete,
    Merge,
    StrategicMerge,
    Apply,
}

impl ApiServer {
    /// Each value made here has its own connections, which its clones share.
    pub fn connect(access: &Access) -> kube::Result<Self> {
        Self::new(access, None)
    }

    /// Sends nothing once `fence` has closed, not even a request that was begun before.
    pub fn connect_fenced(access: &Access, fence: Fence) -> kube::Result<Self> {
        Self::new(access, Some(fence))
    }

    fn new(access: &Access, fence: Option<Fence>) -> kube::Result<Self> {
        let mut access = access.clone();
        // kube would otherwise repeat a refused eviction or a timed-out write for many minutes.
        access.config.default_retry = false;
        let agent = HeaderValue::from_static(concat!("podgate/", env!("CARGO_PKG_VERSION")));
        access.config.headers.push((header::USER_AGENT, agent));
        let client = Mutex::new((access.fenced_client(fence.as_ref())?, Instant::now()));
        Ok(Self {
            pool: Arc::new(Pool {
                access,
                fence,
                client,
            }),
            timeout: DEFAULT_TIMEOUT,
            is_metadata_only: false,
        })
    }

    /// Drops the idle connections, unless that was done after `since`. When one has gone silent
    /// the others usually have too, and finding that out would cost a time-out each.
    pub(super) fn distrust_connections(&self, since: Instant) {
        let mut current = self.pool.current();
        if current.1 <= since
            && let Ok(fresh) = self.pool.access.fenced_client(self.pool.fence.as_ref())
        {
            *current = (fresh, Instant::now());
        }
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// For lists and watches alone, whose objects then come without spec and status.
    pub(super) fn metadata_only(self) -> Self {
        Self {
            is_metadata_only: true,
            ..self
        }
    }

    fn reading(&self, path: &str, partial_kind: &str) -> http::Result<Request<Body>> {
        let mut request = Request::get(path);
        if self.is_metadata_only {
            let form = format!("application/json;as={partial_kind};g=meta.k8s.io;v=v1");
            request = request.header(header::ACCEPT, form);
        }
        request.body(Body::empty())
    }

    /// Resolves once the answer's head has arrived.
    pub(super) async fn open(&self, path: &str) -> Result<Body, Failure> {
        let request = self.reading(path, "PartialObjectMetadata");
        self.in_time(self.send(request)).await
    }

    pub async fn get(&self, path: &str) -> Result<String, Failure> {
        let request = self.reading(path, "PartialObjectMetadataList");
        let body = self.exchange(request).await?;
        String::from_utf8(body.into()).map_err(Failure::no_answer)
    }

    /// `None` if there is no such object, or can be none of that name.
    pub async fn find(&self, path: &str) -> Result<Option<String>, Failure> {
        match self.get(path).await {
            Err(failure) if matches!(failure.code(), Some(400 | 404)) => Ok(None),
            found => found.map(Some),
        }
    }

    pub async fn find_as<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Failure> {
        let json = self.find(path).await?;
        let parsed = json.map(|json| serde_json::from_str(&json)).transpose();
        parsed.map_err(Failure::no_answer)
    }

    /// The server abandons the write after the time limit, so it cannot land much later.
    pub async fn write(
        &self,
        verb: Verb,
        path: &str,
        body: &impl Serialize,
    ) -> Result<Bytes, Failure> {
        let (method, content_type) = match verb {
            Verb::Create => (Method::POST, "application/json"),
            Verb::Replace => (Method::PUT, "application/json"),
            Verb::Delete => (Method::DELETE, "application/json"),
            Verb::Merge => (Method::PATCH, "application/merge-patch+json"),
            Verb::StrategicMerge => (Method::PATCH, "application/strategic-merge-patch+json"),
            Verb::Apply => (Method::PATCH, "application/apply-patch+yaml"),
        };
        let uri = format!(
            "{path}{}fieldManager={}&timeout={}ms",
            if path.contains('?') { '&' } else { '?' },
            names::FIELD_MANAGER,
            self.timeout.as_millis(),
        );
        let body = serde_json::to_vec(body).map_err(Failure::no_answer)?;
        let request = Request::builder().method(method).uri(uri);
        self.exchange(request.header(CONTENT_TYPE, content_type).body(body.into()))
            .await
    }

    /// Reads the body even where nobody parses it: only then can the connection be used again.
    async fn exchange(&self, request: http::Result<Request<Body>>) -> Result<Bytes, Failure> {
        self.in_time(async {
            let body = self.send(request).await?;
            body.collect_bytes().await.map_err(Failure::no_answer)
        })
        .await
    }

    async fn send(&self, request: http::Result<Request<Body>>) -> Result<Body, Failure> {
        let request = request.map_err(Failure::no_answer)?;
        let client = self.pool.current().0.clone();
        let response = client.send(request).await;
        let (head, body) = response.map_err(Failure::no_answer)?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let body = body.collect_bytes().await.map_err(Failure::no_answer)?;
        let mut failure = Failure::from_status(head.status.as_u16(), &body);
        if let Failure::Status { retry_after, .. } = &mut failure {
            let seconds = head
                .headers
                .get(header::RETRY_AFTER)
                .and_then(|value| value.to_str().ok()?.parse().ok());
            *retry_after = seconds.map(|seconds| Duration::from_secs(seconds).min(MAX_RETRY_AFTER));
        }
        Err(failure)
    }

    async fn in_time<T>(
        &self,
        call: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let began = Instant::now();
        let late = |_| {
            self.distrust_connections(began);
            Failure::NoAnswer(format!("no answer within {:.1?}", self.timeout))
        };
        tokio::time::timeout(self.timeout + ANSWER_MARGIN, call)
            .await
            .map_err(late)?
    }
}

impl Pool {
    fn current(&self) -> MutexGuard<'_, (Client, Instant)> {
        self.client.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Failure {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } => Some(*code),
            Self::NoAnswer(_) => None,
        }
    }

    /// How long the API server has asked to be left alone.
    pub fn retry_after(&self) -> Duration {
        match self {
            Self::Status { retry_after, .. } => retry_after.unwrap_or_default(),
            Self::NoAnswer(_) => Duration::ZERO,
        }
    }

    /// Whether the API server, or etcd behind it, was down.
    pub fn is_outage(&self) -> bool {
        self.code().is_none_or(|code| code >= 500)
    }

    /// For a command's first requests, whose failure most likely lies in the kubeconfig.
    pub fn with_advice(self) -> anyhow::Error {
        match self.code() {
            Some(403) => Denial(format!(
                "a right is missing ({self}). Ask for it, or choose other credentials with \
                 --kubeconfig or --context"
            ))
            .into(),
            Some(401) => Denial(format!(
                "the cluster refuses these credentials ({self}). Renew them, or choose others \
                 with --kubeconfig or --context"
            ))
            .into(),
            Some(_) => self.into(),
            None => Self::NoAnswer(format!(
                "cannot reach the cluster ({self}). Check that `kubectl cluster-info` works, or \
                 choose another cluster with KUBECONFIG, --kubeconfig or --context"
            ))
            .into(),
        }
    }

    /// `code` stands in where the body is no `Status` or names none.
    pub(super) fn from_status(code: u16, body: &[u8]) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Status {
            code: Option<u16>,
            message: String,
        }

        let status: Status = serde_json::from_slice(body).unwrap_or_default();
        let code = status.code.unwrap_or(code);
        let message = match status.message.as_str() {
            "" => format!("the API server answered with status {code}"),
            message => format!("{message:.MAX_MESSAGE_CHARS$}"),
        };
        Self::Status {
            code,
            message,
            retry_after: None,
        }
    }

    /// Keeps the innermost cause, which is the one that says what happened.
    pub fn no_answer(error: impl Error) -> Self {
        let causes = std::iter::successors(error.source(), |cause| (*cause).source());
        let innermost = causes.last().map(ToString::to_string);
        Self::NoAnswer(innermost.unwrap_or_else(|| error.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn a_throttled_request_tells_how_long_to_wait() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let access = Access::new(kube::Config::new(url.parse().unwrap())).unwrap();
        let api = ApiServer::connect(&access).unwrap();
        for (header, seconds) in [("32", 32), ("86400", 60), ("soon", 0)] {
            let serve = async {
                let (mut connection, _) = listener.accept().await.unwrap();
                assert!(connection.read(&mut [0; 1024]).await.unwrap() > 0);
                let answer = format!(
                    "HTTP/1.1 429 Too Many Requests\r\nRetry-After: {header}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
                );
                connection.write_all(answer.as_bytes()).await.unwrap();
            };
            let (answer, ()) = tokio::join!(api.get("/"), serve);
            assert_eq!(
                answer.unwrap_err().retry_after(),
                Duration::from_secs(seconds)
            );
        }
    }
}
