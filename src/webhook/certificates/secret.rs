//! The Secret through which replicas agree. Every write is conditional, so one of them wins.

use std::time::Duration;

use anyhow::Context;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::api::PostParams;
use kube::{Api, Client, ResourceExt};
use tokio::time::Instant;

use super::Bundle;
use super::authority::{Authority, Circumstances};
use crate::api::names::{APP_LABEL, FIELD_MANAGER, ROTATE_CA_ANNOTATION, TLS_SECRET};

const MAX_CONFLICTS: usize = 10;

pub struct SharedSecret {
    pub api: Api<Secret>,
    namespace: String,
    host: String,
    overlap: Duration,
    known: Option<Authority>,
    /// Since when `known` has been both stored and published. Each replica measures this itself,
    /// so their clocks need not agree.
    published_since: Option<Instant>,
}

impl SharedSecret {
    pub fn new(client: Client, namespace: &str, host: String, overlap: Duration) -> Self {
        Self {
            api: Api::namespaced(client, namespace),
            namespace: namespace.into(),
            host,
            overlap,
            known: None,
            published_since: None,
        }
    }

    /// Reads the Secret and takes any step that is due. API servers now trust `published`.
    pub async fn refresh(&mut self, published: &Bundle) -> anyhow::Result<&Authority> {
        let mut conflicts = 0;
        let authority = loop {
            match self.try_refresh(published).await {
                Err(error) if is_conflict(&error) && conflicts < MAX_CONFLICTS => conflicts += 1,
                result => break result.with_context(|| self.advice())?,
            }
        };
        if self.known.as_ref() != Some(&authority) || authority.trusted != *published {
            self.published_since = None;
        } else {
            self.published_since.get_or_insert_with(Instant::now);
        }
        Ok(self.known.insert(authority))
    }

    async fn try_refresh(&self, published: &Bundle) -> anyhow::Result<Authority> {
        let mut secret = self.api.get_opt(TLS_SECRET).await?.unwrap_or_default();
        let stored = secret.data.as_ref().and_then(Authority::from_data);
        let asked = secret.annotations_mut().remove(ROTATE_CA_ANNOTATION);
        let now = Timestamp::now();
        // A deleted or damaged Secret is restored and then rotated, so that no review fails.
        let next = match stored.clone().or_else(|| self.known.clone()) {
            Some(current) => {
                let circumstances = Circumstances {
                    now,
                    host: &self.host,
                    rotation_requested: asked.is_some() || stored.is_none(),
                    settled: stored == self.known
                        && current.trusted == *published
                        && (self.published_since).is_some_and(|at| at.elapsed() >= self.overlap),
                };
                current.renewed(circumstances)?
            }
            None => Authority::new(&self.host, now)?,
        };
        if stored.as_ref() != Some(&next) {
            secret.data = Some(next.to_data());
            self.store(secret).await?;
            tracing::info!(
                trusted_cas = next.trusted.len(),
                "updated Secret {TLS_SECRET}"
            );
        }
        Ok(next)
    }

    async fn store(&self, mut secret: Secret) -> kube::Result<Secret> {
        let params = PostParams {
            field_manager: Some(FIELD_MANAGER.into()),
            ..PostParams::default()
        };
        if secret.metadata.resource_version.is_some() {
            return self.api.replace(TLS_SECRET, &params, &secret).await;
        }
        secret.metadata.name = Some(TLS_SECRET.into());
        secret
            .labels_mut()
            .insert(APP_LABEL.into(), "podgate".into());
        self.api.create(&params, &secret).await
    }

    fn advice(&self) -> String {
        let namespace = &self.namespace;
        format!(
            "cannot keep the webhook's certificate in Secret {namespace}/{TLS_SECRET}; the \
             namespace must exist (`kubectl create namespace {namespace}`), and podgate must be \
             allowed to get, create and update the Secret"
        )
    }
}

fn is_conflict(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 409)
}
