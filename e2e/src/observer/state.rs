//! One pod at one moment.

use std::sync::Arc;
use std::time::Instant;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::Value;

use crate::{GATE, WAITING_ANNOTATION, reference};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Behind podgate's gate.
    Gated,
    /// Past the gate, or never behind it, and not started yet.
    Released,
    Running,
    /// Being deleted, and still using its resources.
    Stopping,
    Succeeded,
    Failed,
    Gone,
}

#[derive(Clone, Debug)]
pub struct PodState {
    /// When the observer learnt of it.
    pub seen: Instant,
    pub uid: String,
    pub namespace: String,
    pub name: String,
    /// The label `app`, or else the name.
    pub app: String,
    pub stage: Stage,
    /// Whether it is marked as the target of a disruption, as the Eviction API does.
    pub evicted: bool,
    /// The sum of its containers' CPU requests.
    pub millicores: u64,
    pub object: Arc<Pod>,
}

impl PodState {
    pub(super) fn new(mut pod: Pod) -> Self {
        pod.metadata.managed_fields = None;
        let status = pod.status.as_ref();
        let mut gates = pod
            .spec
            .iter()
            .flat_map(|s| s.scheduling_gates.iter().flatten());
        let stage = match status.and_then(|status| status.phase.as_deref()) {
            Some("Succeeded") => Stage::Succeeded,
            Some("Failed") => Stage::Failed,
            _ if gates.any(|gate| gate.name == GATE) => Stage::Gated,
            _ if pod.metadata.deletion_timestamp.is_some() => Stage::Stopping,
            Some("Running") => Stage::Running,
            _ => Stage::Released,
        };
        let mut conditions = status.iter().flat_map(|s| s.conditions.iter().flatten());
        let evicted = conditions.any(|c| c.type_ == "DisruptionTarget" && c.status == "True");
        let containers = pod.spec.iter().flat_map(|spec| &spec.containers);
        let requests =
            containers.filter_map(|c| c.resources.as_ref()?.requests.as_ref()?.get("cpu"));
        Self {
            seen: Instant::now(),
            uid: pod.uid().unwrap_or_default(),
            namespace: pod.namespace().unwrap_or_default(),
            name: pod.name_any(),
            app: pod
                .labels()
                .get("app")
                .cloned()
                .unwrap_or_else(|| pod.name_any()),
            stage,
            evicted,
            millicores: requests
                .map(|cpu| millicores(&cpu.0))
                .fold(0, u64::saturating_add),
            object: Arc::new(pod),
        }
    }

    pub(super) fn gone(mut self) -> Self {
        self.seen = Instant::now();
        self.stage = Stage::Gone;
        self
    }

    /// From its release until it has stopped.
    pub fn uses_resources(&self) -> bool {
        matches!(
            self.stage,
            Stage::Released | Stage::Running | Stage::Stopping
        )
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.object.annotations().get(key).map(String::as_str)
    }

    /// The waiting annotation, `Reason: sentence`.
    pub fn waiting(&self) -> Option<&str> {
        self.annotation(WAITING_ANNOTATION)
    }

    /// The first word of the waiting annotation.
    pub fn reason(&self) -> Option<&str> {
        Some(self.waiting()?.split_once(':')?.0)
    }

    pub fn json(&self) -> Value {
        serde_json::json!(*self.object)
    }

    /// For [`Cluster`](crate::Cluster)'s `get`, `patch` and `delete`.
    pub fn reference(&self) -> Value {
        reference("v1", "Pod", &self.namespace, &self.name)
    }
}

/// Reads the API server's canonical form. Any other suffix stands for more than a test can run.
fn millicores(quantity: &str) -> u64 {
    let (digits, factor) = match quantity.strip_suffix('m') {
        Some(digits) => (digits, 1),
        None => (quantity, 1000),
    };
    digits
        .parse()
        .map_or(u64::MAX, |n: u64| n.saturating_mul(factor))
}
