//! A third party's admission webhook, on loopback.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rcgen::{CertificateParams, KeyPair, PKCS_ECDSA_P256_SHA256};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

type Judge = Arc<dyn Fn(&Value) -> Value + Send + Sync>;

/// Serves until it is dropped.
pub struct StubWebhook {
    client_config: Value,
    _server: JoinSet<()>,
}

impl StubWebhook {
    /// `judge` turns a request into the response's `allowed` and, as plain JSON, its `patch`.
    pub async fn start(judge: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Result<Self> {
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        let certificate = CertificateParams::new(["127.0.0.1".into()])?.self_signed(&key)?;
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        #[allow(deprecated, reason = "ring is the only provider in the workspace")]
        let tls = ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let client_config = json!({
            "url": format!("https://{}", listener.local_addr()?),
            "caBundle": BASE64_STANDARD.encode(certificate.pem()),
        });
        let mut server = JoinSet::new();
        server.spawn(serve(listener, Arc::new(tls).into(), Arc::new(judge)));
        Ok(Self {
            client_config,
            _server: server,
        })
    }

    /// Completes an entry of a webhook configuration.
    pub fn entry(&self, name: &str, mut own: Value) -> Value {
        let rest = json!({"name": name, "admissionReviewVersions": ["v1"], "sideEffects": "None", "clientConfig": self.client_config});
        crate::merge(&mut own, rest);
        own
    }
}

async fn serve(listener: TcpListener, tls: TlsAcceptor, judge: Judge) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let (tls, judge) = (tls.clone(), judge.clone());
        connections.spawn(async move {
            let stream = TokioIo::new(tls.accept(stream).await?);
            let service = service_fn(|request| review(judge.clone(), request));
            let server = hyper::server::conn::http1::Builder::new();
            anyhow::Ok(server.serve_connection(stream, service).await?)
        });
    }
}

async fn review(
    judge: Judge,
    request: http::Request<Incoming>,
) -> Result<http::Response<Full<Bytes>>> {
    let mut review: Value =
        serde_json::from_slice(&request.into_body().collect().await?.to_bytes())?;
    let request = review["request"].take();
    let mut verdict = judge(&request);
    if let Some(patch) = verdict.get("patch").map(Value::to_string) {
        verdict["patch"] = BASE64_STANDARD.encode(patch).into();
        verdict["patchType"] = json!("JSONPatch");
    }
    verdict["uid"] = request["uid"].clone();
    review["response"] = verdict;
    let response = http::Response::builder().header("content-type", "application/json");
    Ok(response.body(review.to_string().into())?)
}
