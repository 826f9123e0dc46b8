//! Looks for a running Kueue. Two engines that share a quota would each hand out all of it.

use std::time::Duration;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::coordination::v1::Lease;
use serde::de::DeserializeOwned;

use super::api_server::{ApiServer, Failure, escape};
use super::read::for_each_item;
use crate::api::{Time, names};

const LEASE_NAME: &str = "c1f6bfd2.kueue.x-k8s.io";
/// Allows for clocks that disagree, and for a hand-over between Kueue's replicas.
const LEASE_SLACK: Duration = Duration::from_secs(15);

/// The sign that gives Kueue away, if there is one. The Lease finds it under any name, and the
/// Deployment finds it with leader election off.
pub async fn detect(api: &ApiServer) -> Result<Option<String>, Failure> {
    let path =
        format!("/apis/coordination.k8s.io/v1/leases?fieldSelector=metadata.name%3D{LEASE_NAME}");
    if let Some(lease) = list::<Lease>(api, &path).await?.into_iter().find(is_held) {
        let namespace = lease.metadata.namespace.unwrap_or_default();
        return Ok(Some(format!(
            "the Lease {namespace}/{LEASE_NAME} is being renewed"
        )));
    }

    let labels = format!(
        "{}=kueue,control-plane=controller-manager",
        names::APP_LABEL
    );
    let path = format!(
        "/apis/apps/v1/deployments?labelSelector={}",
        escape(&labels)
    );
    let running = list::<Deployment>(api, &path)
        .await?
        .into_iter()
        .find(is_ready);
    Ok(running.map(|deployment| {
        let namespace = deployment.metadata.namespace.unwrap_or_default();
        let name = deployment.metadata.name.unwrap_or_default();
        format!("the Deployment {namespace}/{name} has ready pods")
    }))
}

/// From the API server's cache: this is asked often, and etcd would scan every object each time.
async fn list<T: DeserializeOwned>(api: &ApiServer, selection: &str) -> Result<Vec<T>, Failure> {
    let mut items = Vec::new();
    let path = format!("{selection}&resourceVersion=0");
    for_each_item(api, &path, |json| items.extend(serde_json::from_str(json))).await?;
    Ok(items)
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
