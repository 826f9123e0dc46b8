//! The webhook, its certificates, the admission policy and the CRDs' validation.

mod certificates;
mod client;
mod gating;
mod limits;
mod policy;
mod registration;
mod validation;

use kube::api::{DynamicObject, PostParams};
use kube::{Api, Client};
use podgate_e2e::{GATE, IMAGE, QUEUE_LABEL, Result, Value, json, merge, reference};

/// A pod that stays gated, because its queue does not exist.
fn pod(namespace: &str, name: &str, changes: Value) -> Value {
    let mut pod = reference("v1", "Pod", namespace, name);
    pod["metadata"]["labels"] = json!({QUEUE_LABEL: "missing"});
    pod["spec"] = json!({"containers": [{"name": "main", "image": IMAGE}]});
    merge(&mut pod, changes);
    pod
}

fn is_gated(pod: &Value) -> bool {
    let gates = pod["spec"]["schedulingGates"].as_array();
    gates.is_some_and(|gates| gates.contains(&json!({"name": GATE})))
}

/// The pod as admission leaves it, before the controller could have touched it.
async fn admit(client: Client, pod: &Value) -> Result<Value> {
    let resource = kube::api::ApiResource::erase::<k8s_openapi::api::core::v1::Pod>(&());
    let namespace = pod["metadata"]["namespace"].as_str().unwrap_or_default();
    let pods = Api::<DynamicObject>::namespaced_with(client, namespace, &resource);
    let dry_run = PostParams {
        dry_run: true,
        ..PostParams::default()
    };
    let pod = serde_json::from_value(pod.clone())?;
    Ok(json!(pods.create(&dry_run, &pod).await?))
}

fn configuration() -> Value {
    let version = "admissionregistration.k8s.io/v1";
    reference(version, "MutatingWebhookConfiguration", "", "podgate")
}
