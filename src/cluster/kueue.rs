//! Looks for a running Kueue. Two engines that share a quota would each hand out all of it.

use std::time::Duration;

use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Namespace;
use serde::de::DeserializeOwned;

use super::api_server::{ApiServer, Failure};
use super::facts::queues;
use super::paths::{self, escape};
use super::read::for_each_item;
use crate::api::kueue::GROUP;
use crate::api::{Time, names};
use crate::engine::selector::Selector;
use crate::engine::settings::Kueue;

const LEASE_NAME: &str = "c1f6bfd2.kueue.x-k8s.io";
/// Every release has this, whatever prefix its chart gives the configuration.
pub const MUTATING_WEBHOOK: &str = "mclusterqueue.kb.io";
/// Kueue's by its name, also once its webhooks have been removed.
const USUAL_HOME: &str = "kueue-system";
/// Allows for clocks that disagree, and for a hand-over between Kueue's replicas.
const LEASE_SLACK: Duration = Duration::from_secs(15);

/// The Lease finds it under any name, and the
/// Deployment finds it with leader election off. Any tenant can make either, so they count only
/// in a namespace of Kueue's own.
pub async fn detect(api: &ApiServer) -> Result<Option<Kueue>, Failure> {
    let path = format!(
        "{}?fieldSelector=metadata.name%3D{LEASE_NAME}",
        paths::collection::<Lease>(None)
    );
    let mut signs = list(api, &path, |lease: Lease| {
        let namespace = lease
            .metadata
            .namespace
            .clone()
            .filter(|_| is_held(&lease))?;
        let sign = format!("the Lease {namespace}/{LEASE_NAME} is being renewed");
        Some((namespace, sign))
    })
    .await?;

    let labels = format!(
        "{}=kueue,control-plane=controller-manager",
        names::APP_LABEL
    );
    let path = format!(
        "{}?labelSelector={}",
        paths::collection::<Deployment>(None),
        escape(&labels)
    );
    let running = list(api, &path, |deployment: Deployment| {
        let namespace =
            (deployment.metadata.namespace.clone()).filter(|_| is_ready(&deployment))?;
        let sign = format!(
            "the Deployment {namespace}/{} has ready pods",
            deployment.metadata.name?
        );
        Some((namespace, sign))
    });
    signs.extend(running.await?);
    if signs.is_empty() {
        return Ok(None);
    }

    let mut selectors = Vec::new();
    match registrations(api).await {
        Ok(registered) => {
            let is_home = |namespace: &String| {
                registered
                    .iter()
                    .any(|own| own.0.as_ref() == Some(namespace))
            };
            signs.retain(|(namespace, _)| namespace == USUAL_HOME || is_home(namespace));
            selectors.extend(registered.into_iter().flat_map(|own| own.1));
            selectors.dedup();
        }
        // An earlier release's role lacks that right. Tenants of podgate's are still told apart.
        Err(failure) if failure.code() == Some(403) => {
            let path = format!(
                "{}?labelSelector={}%3Dtrue",
                paths::collection::<Namespace>(None),
                escape(names::MANAGED_LABEL)
            );
            let tenants = list(api, &path, |namespace: Namespace| namespace.metadata.name).await?;
            signs.retain(|(namespace, _)| !tenants.contains(namespace));
            for (_, sign) in &mut signs {
                *sign += ", and without the right to list mutatingwebhookconfigurations podgate must believe that it is Kueue's";
            }
        }
        Err(failure) => return Err(failure),
    }
    let first = signs.into_iter().next();
    Ok(first.map(|(namespace, sign)| Kueue {
        namespace: namespace.into(),
        sign,
        selectors,
    }))
}

/// Kueue's namespace as its webhook configuration names it, which only an administrator can write,
/// and the selectors of its webhooks for workloads.
async fn registrations(api: &ApiServer) -> Result<Vec<(Option<String>, Vec<Selector>)>, Failure> {
    let path = paths::collection::<MutatingWebhookConfiguration>(None) + "?";
    let read = |configuration: MutatingWebhookConfiguration| {
        let webhooks = configuration.webhooks?;
        let own = webhooks
            .iter()
            .find(|webhook| webhook.name == MUTATING_WEBHOOK)?;
        let is_for_workloads = |webhook: &&MutatingWebhook| {
            let mut groups = webhook
                .rules
                .iter()
                .flatten()
                .flat_map(|rule| rule.api_groups.iter().flatten());
            groups.any(|group| group != GROUP)
        };
        let selectors = webhooks.iter().filter(is_for_workloads).map(|webhook| {
            let written = webhook.namespace_selector.as_ref();
            written
                .and_then(|written| queues::selector(written).ok())
                .unwrap_or_default()
        });
        Some((
            own.client_config
                .service
                .clone()
                .map(|service| service.namespace),
            selectors.collect(),
        ))
    };
    list(api, &path, read).await
}

/// From the API server's cache: this is asked often, and etcd would scan every object each time.
async fn list<T: DeserializeOwned, R>(
    api: &ApiServer,
    selection: &str,
    keep: impl Fn(T) -> Option<R>,
) -> Result<Vec<R>, Failure> {
    let mut kept = Vec::new();
    let path = format!("{selection}&resourceVersion=0");
    for_each_item(api, &path, |json| {
        kept.extend(serde_json::from_str(json).ok().and_then(&keep))
    })
    .await?;
    Ok(kept)
}

pub fn is_held(lease: &Lease) -> bool {
    let Some(spec) = &lease.spec else {
        return false;
    };
    let seconds = spec.lease_duration_seconds.unwrap_or(0).unsigned_abs();
    let lifetime = Duration::from_secs(seconds.into()) + LEASE_SLACK;
    let now = Time::from(jiff::Timestamp::now());
    (spec.holder_identity.as_ref()).is_some_and(|holder| !holder.is_empty())
        && (spec.renew_time.as_ref()).is_some_and(|renewed| now.since(renewed.0.into()) < lifetime)
}

fn is_ready(deployment: &Deployment) -> bool {
    let ready = deployment.status.as_ref().and_then(|s| s.ready_replicas);
    ready.is_some_and(|ready| ready > 0)
}
