//! The namespaces that the controllers of a running Kueue act in.

use anyhow::{Context, anyhow};
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;

use crate::api::Problem;
use crate::cluster::api_server::ApiServer;
use crate::cluster::facts::queues;
use crate::cluster::paths;
use crate::cluster::read::for_each_item;
use crate::engine::KUEUE_EXCLUSION;
use crate::engine::selector::Selector;
use crate::engine::settings::Kueue;

/// Kueue's manifests and its chart both use this key, whatever they call the ConfigMap.
const FILE: &str = "controller_manager_config.yaml";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Configuration {
    #[serde(default)]
    managed_jobs_namespace_selector: LabelSelector,
}

pub async fn managed_namespaces(api: &ApiServer, kueue: &Kueue) -> anyhow::Result<Selector> {
    let (namespace, mut file) = (&kueue.namespace, None);
    let path = paths::collection::<ConfigMap>(Some(namespace));
    for_each_item(api, &path, |json| {
        let data = serde_json::from_str(json)
            .ok()
            .and_then(|own: ConfigMap| own.data);
        file = file.take().or_else(|| data?.remove(FILE));
    })
    .await?;
    let file =
        file.with_context(|| format!("no ConfigMap in namespace {namespace} holds {FILE}"))?;
    let configuration: Configuration = serde_saphyr::from_str(&file).context(FILE)?;
    queues::selector(&configuration.managed_jobs_namespace_selector)
        .map_err(|problem| anyhow!("it {problem}"))
}

pub fn objection(namespace: &str) -> Problem {
    Problem::new(
        format!(
            "Kueue's managedJobsNamespaceSelector selects namespace {namespace} also once it has opted in, so Kueue suspends its Jobs"
        ),
        format!("add {KUEUE_EXCLUSION} to that selector, and restart Kueue"),
    )
}
