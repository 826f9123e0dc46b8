//! Plain requests to the API server: each has a time limit, and none is retried.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request, header};
use kube::client::{Body, ClientBuilder};
use kube::{Client, Config};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::lease::Fence;
use crate::api::names;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);
/// How much longer than the server we wait, so that it is the server that gives up.
const ANSWER_MARGIN: Duration = Duration::from_millis(500);
const MAX_MESSAGE_CHARS: usize = 600;

#[derive(Clone)]
pub struct ApiServer {
    client: Client,
    timeout: Duration,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("{message}")]
    Status { code: u16, message: String },
    #[error("{0}")]
    NoAnswer(String),
}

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
    pub fn connect(config: &Config) -> kube::Result<Self> {
        Client::try_from(tuned(config)).map(Self::from)
    }

    /// Sends nothing once `fence` has closed, not even a request that was begun before.
    pub(super) fn connect_fenced(config: &Config, fence: Fence) -> kube::Result<Self> {
        Ok(ClientBuilder::try_from((tuned(config), fence))?
            .build()
            .into())
    }

    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Resolves once the answer's head has arrived.
    pub(super) async fn open(&self, path: &str) -> Result<Body, Failure> {
        let request = Request::get(path).body(Body::empty());
        self.in_time(self.send(request)).await
    }

    pub async fn get(&self, path: &str) -> Result<String, Failure> {
        let request = Request::get(path).body(Body::empty());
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
        let response = self.client.send(request).await;
        let (head, body) = response.map_err(Failure::no_answer)?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let body = body.collect_bytes().await.map_err(Failure::no_answer)?;
        Err(Failure::from_status(head.status.as_u16(), &body))
    }

    async fn in_time<T>(
        &self,
        call: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let late = |_| Failure::NoAnswer(format!("no answer within {:?}", self.timeout));
        tokio::time::timeout(self.timeout + ANSWER_MARGIN, call)
            .await
            .map_err(late)?
    }
}

impl From<Client> for ApiServer {
    fn from(client: Client) -> Self {
        Self {
            client,
            timeout: DEFAULT_TIMEOUT,
        }
    }
}

/// kube would otherwise repeat a refused eviction or a timed-out write for many minutes.
fn tuned(config: &Config) -> Config {
    let mut config = config.clone();
    config.default_retry = false;
    let agent = HeaderValue::from_static(concat!("podgate/", env!("CARGO_PKG_VERSION")));
    config.headers.push((header::USER_AGENT, agent));
    config
}

impl Failure {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } => Some(*code),
            Self::NoAnswer(_) => None,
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
        Self::Status { code, message }
    }

    /// Keeps the innermost cause, which is the one that says what happened.
    pub(super) fn no_answer(error: impl Error) -> Self {
        let causes = std::iter::successors(error.source(), |cause| (*cause).source());
        let innermost = causes.last().map(ToString::to_string);
        Self::NoAnswer(innermost.unwrap_or_else(|| error.to_string()))
    }
}

/// Makes text from outside safe as one path segment or query value.
pub fn escape(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

pub fn pod_path(namespace: &str, name: &str) -> String {
    format!(
        "/api/v1/namespaces/{}/pods/{}",
        escape(namespace),
        escape(name)
    )
}
