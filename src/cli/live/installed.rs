//! Where podgate is installed, and what its leader says of itself.

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use serde_json::Value;

use crate::api::{Frameworks, Problem, names};
use crate::cluster::api_server::{ApiServer, Failure};
use crate::cluster::kueue;
use crate::cluster::paths;
use crate::engine::settings::AdmissionSharing;

pub async fn webhook_configuration(api: &ApiServer) -> Result<Option<Value>, Failure> {
    api.find_as(&paths::object::<MutatingWebhookConfiguration>(
        None,
        names::WEBHOOK_NAME,
    ))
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
    api.find_as(&paths::object::<Lease>(Some(namespace), names::LEASE))
        .await
}

/// Why no pod is being released.
pub enum Standstill {
    NotRunning(Problem),
    NotDeciding(Problem),
}

impl Standstill {
    /// `namespace` is podgate's own.
    pub async fn find(api: &ApiServer, namespace: &str) -> Result<Option<Self>, Failure> {
        let Some(lease) = lease(api, namespace).await?.filter(kueue::is_held) else {
            return Ok(Some(Self::NotRunning(Problem::new(
                format!(
                    "no replica renews the Lease {namespace}/{}, so no pod is released",
                    names::LEASE
                ),
                format!("look at podgate's pods and logs in namespace {namespace}"),
            ))));
        };
        let cause = lease.annotations().get(names::NOT_DECIDING_ANNOTATION);
        Ok(cause.map(|cause| {
            let what = format!("podgate does not decide ({cause}), so no pod is released");
            Self::NotDeciding(Problem::new(what, "mend that, and it goes on by itself"))
        }))
    }
}

/// `None` while a controller is at work, and for a user who cannot find out.
pub async fn standstill(api: &ApiServer) -> Option<String> {
    let configuration = webhook_configuration(api).await.ok()?;
    let found = Standstill::find(api, own_namespace(configuration.as_ref()))
        .await
        .ok()??;
    let (Standstill::NotRunning(problem) | Standstill::NotDeciding(problem)) = found;
    Some(problem.to_string())
}

/// The flags that the leader has noted on its Lease. Each is `None` if this user cannot find out.
#[derive(Default)]
pub struct Flags {
    pub frameworks: Option<Frameworks>,
    pub fair_sharing: Option<bool>,
    pub require_queue: Option<bool>,
    pub admission_sharing: Option<AdmissionSharing>,
}

pub async fn flags(api: &ApiServer) -> Flags {
    let configuration = webhook_configuration(api).await.ok().flatten();
    let Ok(Some(lease)) = lease(api, own_namespace(configuration.as_ref())).await else {
        return Flags::default();
    };
    let annotations = lease.metadata.annotations.unwrap_or_default();
    let text = |key| annotations.get(key).map_or("", String::as_str);
    Flags {
        frameworks: text(names::FRAMEWORKS_ANNOTATION).parse().ok(),
        fair_sharing: text(names::FAIR_SHARING_ANNOTATION).parse().ok(),
        admission_sharing: serde_json::from_str(text(names::ADMISSION_SHARING_ANNOTATION)).ok(),
        require_queue: text(names::REQUIRE_QUEUE_ANNOTATION).parse().ok(),
    }
}
