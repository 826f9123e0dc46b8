//! Kills podgate between two of its writes. The API server asks this webhook before each of them.

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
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
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::credentials::PODGATE;
use crate::{Replica, Test, eventually};

const PROBE: &str = "tripwire-probe";

pub struct Tripwire {
    state: Arc<State>,
    _server: JoinSet<()>,
}

#[derive(Default)]
struct State {
    /// The replica, and how many more writes it may make.
    armed: Mutex<Option<(Arc<Replica>, usize)>>,
    /// Each as its verb and resource.
    stopped: Mutex<Vec<String>>,
    tripped: Notify,
}

impl Tripwire {
    /// Watches the writes to pods, Jobs and `Preemption`s. The test must be exclusive.
    pub async fn install(t: &Test) -> Result<Self> {
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        let certificate = CertificateParams::new(["127.0.0.1".into()])?.self_signed(&key)?;
        #[allow(deprecated, reason = "ring is the only provider in the workspace")]
        let tls = ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate.der().clone()],
                PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
            )?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (state, url) = (
            Arc::<State>::default(),
            format!("https://{}", listener.local_addr()?),
        );
        let mut server = JoinSet::new();
        server.spawn(serve(
            listener,
            TlsAcceptor::from(Arc::new(tls)),
            state.clone(),
        ));

        let is_watched = format!(
            "request.name == '{PROBE}' || (request.userInfo.username == '{PODGATE}' && !request.dryRun)"
        );
        t.apply(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": t.name("tripwire")},
            "webhooks": [{
                "name": "tripwire.example.com",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "failurePolicy": "Ignore",
                "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(certificate.pem())},
                "matchConditions": [{"name": "podgate", "expression": is_watched}],
                "rules": [{
                    "operations": ["*"],
                    "apiGroups": ["", "batch", "podgate.dev"],
                    "apiVersions": ["*"],
                    "resources": ["pods", "pods/eviction", "jobs", "preemptions", "podtemplates"],
                }],
            }],
        }))
        .await?;
        let mut probe = crate::reference("v1", "PodTemplate", t.namespace(), PROBE);
        probe["template"] =
            json!({"spec": {"containers": [{"name": "main", "image": crate::IMAGE}]}});
        eventually("the tripwire is asked", async || {
            let answer = t.create(&probe).await;
            t.delete(&probe).await?;
            ensure!(crate::refusal(answer)?.contains("tripwire"));
            Ok(())
        })
        .await?;
        Ok(Self {
            state,
            _server: server,
        })
    }

    /// Lets that many writes land, and kills the replica as it sends the next, which is lost.
    pub fn arm(&self, replica: Arc<Replica>, writes: usize) {
        *self.state.armed.lock().unwrap() = Some((replica, writes));
    }

    /// Resolves once the replica has been killed, and lets all further writes pass.
    pub async fn tripped(&self) {
        self.state.tripped.notified().await;
        self.disarm();
    }

    pub fn disarm(&self) {
        self.state.armed.lock().unwrap().take();
    }

    /// The writes that were lost, such as `UPDATE jobs`.
    pub fn stopped(&self) -> Vec<String> {
        self.state.stopped.lock().unwrap().clone()
    }
}

impl State {
    fn allows(&self, request: &Value) -> bool {
        if request["name"] == PROBE {
            return request["operation"] != "CREATE";
        }
        match &mut *self.armed.lock().unwrap() {
            Some((_, left @ 1..)) => *left -= 1,
            Some((replica, _)) => {
                if replica.exit_status().is_none() {
                    replica.kill();
                    let (verb, resource) =
                        (&request["operation"], &request["resource"]["resource"]);
                    self.stopped
                        .lock()
                        .unwrap()
                        .push(format!("{verb} {resource}").replace('"', ""));
                    self.tripped.notify_one();
                }
                return false;
            }
            None => {}
        }
        true
    }
}

async fn serve(listener: TcpListener, tls: TlsAcceptor, state: Arc<State>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let (tls, state) = (tls.clone(), state.clone());
        connections.spawn(async move {
            let stream = TokioIo::new(tls.accept(stream).await?);
            let service = service_fn(|request| review(state.clone(), request));
            anyhow::Ok(
                hyper::server::conn::http1::Builder::new()
                    .serve_connection(stream, service)
                    .await?,
            )
        });
    }
}

async fn review(
    state: Arc<State>,
    request: http::Request<Incoming>,
) -> Result<http::Response<Full<Bytes>>> {
    let mut review: Value =
        serde_json::from_slice(&request.into_body().collect().await?.to_bytes())?;
    let request = review["request"].take();
    review["response"] = json!({"uid": request["uid"], "allowed": state.allows(&request)});
    let response = http::Response::builder().header("content-type", "application/json");
    Ok(response.body(review.to_string().into())?)
}
