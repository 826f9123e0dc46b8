//! Where podgate is installed, and what its leader says of itself.

use k8s_openapi::api::coordination::v1::Lease;
use serde_json::Value;

use crate::api::{Frameworks, names};
use crate::controller::api_server::{ApiServer, Failure, escape};

const CONFIGURATIONS: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";

pub async fn webhook_configuration(api: &ApiServer) -> Result<Option<Value>, Failure> {
    api.find_as(&format!("{CONFIGURATIONS}/{}", names::WEBHOOK_NAME))
        .await
}

/// The probe's webhook is called for podgate's own namespace only.
pub fn own_namespace(configuration: Option<&Value>) -> &str {
    let webhooks = configuration.and_then(|stored| stored["webhooks"].as_array());
    let found = webhooks.into_iter().flatten().find_map(|webhook| {
        webhook["namespaceSelector"]["matchLabels"][names::NAMESPACE_NAME_LABEL].as_str()
    });
    found.unwrap_or(names::DEFAULT_NAMESPACE)
}

pub async fn lease(api: &ApiServer, namespace: &str) -> Result<Option<Lease>, Failure> {
    let (namespace, name) = (escape(namespace), names::LEASE);
    api.find_as(&format!(
        "/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}"
    ))
    .await
}

/// The server's `--frameworks`, if this user can find that out.
pub async fn frameworks(api: &ApiServer) -> Option<Frameworks> {
    let configuration = webhook_configuration(api).await.ok().flatten();
    let lease = lease(api, own_namespace(configuration.as_ref()))
        .await
        .ok()??;
    let annotations = lease.metadata.annotations.unwrap_or_default();
    annotations
        .get(names::FRAMEWORKS_ANNOTATION)
        .map_or("", String::as_str)
        .parse()
        .ok()
}
