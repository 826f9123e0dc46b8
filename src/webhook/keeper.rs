//! Keeps the serving certificate current, and the API server trusting and calling this webhook.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use futures::stream::{self, BoxStream, StreamExt};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::Options;
use super::certificates::{Bundle, Files, Identity, Serving, SharedSecret};
use super::metrics::Metrics;
use super::registration::{Published, Registration};
use crate::api::Frameworks;
use crate::api::names::{TLS_SECRET, WEBHOOK_NAME};

/// How long to wait before the next pass, if no watch reports a change first.
const AT_REST: Duration = Duration::from_secs(60);
const BUSY: Duration = Duration::from_secs(1);
const STARTING: Duration = Duration::from_millis(100);
const PASS_TIMEOUT: Duration = Duration::from_secs(30);
/// A fault that outlasts this is logged, and again after each further such span.
const COMPLAIN_AFTER: Duration = Duration::from_secs(5);

enum Source {
    Secret(Box<SharedSecret>),
    Files(Files),
}

/// What to serve, and what API servers must trust for that.
struct Material {
    identity: Identity,
    trusted: Bundle,
    /// How soon to look again.
    pause: Duration,
}

pub struct Keeper {
    source: Source,
    registration: Registration,
    /// `None` in a cluster, where the manifests ship the webhook configuration.
    url: Option<String>,
    serving: Arc<Serving>,
    metrics: Metrics,
    ready: bool,
}

impl Keeper {
    pub async fn start(
        options: &Options,
        client: Client,
        namespace: &str,
        frameworks: &Frameworks,
        metrics: Metrics,
    ) -> anyhow::Result<Self> {
        let url = options.webhook_url.as_ref();
        let host = url.map_or_else(
            || format!("{WEBHOOK_NAME}.{namespace}.svc"),
            |u| u.host.clone(),
        );
        let mut source = match options.tls_cert.clone().zip(options.tls_key.clone()) {
            Some((certificate, key)) => Source::Files(Files { certificate, key }),
            None => {
                let secret = SharedSecret::new(client.clone(), namespace, host, options.ca_overlap);
                Source::Secret(secret.into())
            }
        };
        let material = source.load(&Bundle::default(), &metrics).await?;
        let registration = Registration::new(client, namespace).with_frameworks(frameworks);
        if url.is_some() {
            registration.apply_policies().await?;
        }
        metrics.expires("serving", material.identity.expires);
        Ok(Self {
            source,
            registration,
            url: url.map(ToString::to_string),
            serving: Serving::new(&material.identity).into(),
            metrics,
            ready: false,
        })
    }

    pub fn certificate(&self) -> Arc<Serving> {
        self.serving.clone()
    }

    /// Once ready, a replica stays so: it can answer reviews without the API server's help.
    pub async fn run(mut self, ready: &watch::Sender<bool>) {
        let mut changes = self.changes();
        let mut failing_since = None;
        loop {
            let pass = timeout(PASS_TIMEOUT, self.pass()).await;
            let pause = match pass.context("the API server does not answer").flatten() {
                Ok(pause) => {
                    failing_since = None;
                    if !std::mem::replace(&mut self.ready, true) {
                        ready.send_replace(true);
                    }
                    pause
                }
                // Lost races and half-written files mend themselves in a moment.
                Err(error) => {
                    let since = *failing_since.get_or_insert_with(Instant::now);
                    if since.elapsed() < COMPLAIN_AFTER {
                        tracing::debug!("{error:#}");
                        if self.ready { BUSY } else { STARTING }
                    } else {
                        tracing::warn!("{error:#}");
                        COMPLAIN_AFTER
                    }
                }
            };
            let jittered = pause.mul_f64(0.75 + fastrand::f64() / 4.0);
            if self.ready {
                let _ = timeout(jittered, changes.next()).await;
            } else {
                sleep(jittered).await;
            }
        }
    }

    /// Returns how long the next pass can wait.
    async fn pass(&mut self) -> anyhow::Result<Duration> {
        if self.leaves_the_bundle_alone() {
            let material = self.source.load(&Bundle::default(), &self.metrics).await?;
            self.serve(&material);
            return Ok(material.pause);
        }
        // Read before the Secret, so that a bundle is never replaced with an older one.
        let published = self.registration.read().await?;
        let trusted = published.as_ref().map(Published::trusted);
        let trusted = trusted.unwrap_or_default();
        let material = self.source.load(&trusted, &self.metrics).await?;

        if let Some(url) = self.url.as_deref().filter(|_| !self.ready) {
            self.serve(&material);
            if published.as_ref().and_then(Published::url) != Some(url)
                || material.trusted != trusted
            {
                self.registration.register(url, &material.trusted).await?;
            }
            self.expect_calls(url).await?;
            return Ok(BUSY);
        }
        // Deleting it is how an administrator switches podgate off, so it is not put back.
        let Some(published) = published else {
            bail!(
                "MutatingWebhookConfiguration {WEBHOOK_NAME} is missing, so no pod is gated; apply \
                 the manifests or, outside a cluster, start podgate with --webhook-url"
            );
        };
        if material.trusted != trusted {
            // API servers get until the next pass to learn of it.
            self.registration
                .publish(&published, &material.trusted)
                .await?;
            sleep(BUSY).await;
            return Ok(Duration::ZERO);
        }
        self.serve(&material);
        match &self.url {
            Some(url) if published.url().is_some_and(|other| other != url) => {
                self.stand_by(url, &material.trusted).await?;
                Ok(BUSY)
            }
            _ => Ok(material.pause),
        }
    }

    /// In a cluster, whoever supplies the files also supplies the bundle.
    fn leaves_the_bundle_alone(&self) -> bool {
        self.url.is_none() && matches!(self.source, Source::Files(_))
    }

    fn serve(&self, material: &Material) {
        self.serving.replace(&material.identity);
        self.metrics.expires("serving", material.identity.expires);
    }

    async fn expect_calls(&self, url: &str) -> anyhow::Result<()> {
        let advice = || {
            format!(
                "the API server does not call {url}; --webhook-url must lead from it to --listen"
            )
        };
        let answered = self.registration.probe().await.with_context(advice)?;
        ensure!(answered.as_deref() == Some(url), advice());
        Ok(())
    }

    /// Another replica has registered its own URL. This one takes over if that stops answering.
    async fn stand_by(&self, url: &str, trusted: &Bundle) -> anyhow::Result<()> {
        match self.registration.probe().await {
            Err(kube::Error::Api(status)) if status.message.contains("failed calling webhook") => {
                self.registration.register(url, trusted).await
            }
            other => Ok(other.map(drop)?),
        }
    }

    fn changes(&self) -> BoxStream<'static, ()> {
        let mut watches = vec![stream::pending().boxed()];
        if !self.leaves_the_bundle_alone() {
            watches.push(changes_of(self.registration.configurations(), WEBHOOK_NAME));
        }
        if let Source::Secret(secret) = &self.source {
            watches.push(changes_of(secret.api.clone(), TLS_SECRET));
        }
        stream::select_all(watches)
            .ready_chunks(16)
            .map(drop)
            .boxed()
    }
}

impl Source {
    async fn load(&mut self, published: &Bundle, metrics: &Metrics) -> anyhow::Result<Material> {
        match self {
            Self::Secret(secret) => {
                let authority = secret.refresh(published).await?;
                metrics.expires("ca", authority.ca_expires());
                Ok(Material {
                    identity: authority.identity()?,
                    trusted: authority.trusted.clone(),
                    pause: if authority.is_rotating() {
                        BUSY
                    } else {
                        AT_REST
                    },
                })
            }
            // Other replicas may not have the new files yet, so what is trusted stays trusted.
            Self::Files(files) => {
                let (identity, needed) = files.load().await?;
                Ok(Material {
                    identity,
                    trusted: needed.added_to(published),
                    pause: BUSY,
                })
            }
        }
    }
}

/// Only a hint to look again: each pass reads afresh, and one runs every minute regardless.
fn changes_of<K>(api: Api<K>, name: &str) -> BoxStream<'static, ()>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let config = watcher::Config::default().fields(&format!("metadata.name={name}"));
    watcher(api, config).default_backoff().map(drop).boxed()
}
