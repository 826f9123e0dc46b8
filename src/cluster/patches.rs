//! The JSON merge patches that let a pod or a job start, and that suspend a job.

use serde_json::{Value, json};

use crate::api::{Name, Reservation, names};

/// Leaves only `other_gates` on a pod that is still at `version`.
pub fn ungating_patch(version: u64, other_gates: &[Name]) -> Value {
    let gates: Vec<Value> = other_gates.iter().map(|g| json!({"name": g})).collect();
    json!({
        "metadata": {
            "resourceVersion": version.to_string(),
            "annotations": {names::WAITING_ANNOTATION: null},
        },
        "spec": {"schedulingGates": gates},
    })
}

/// The merge patch that sets `field`, a JSON Pointer.
pub fn patch_setting(field: &str, value: bool) -> Value {
    let steps = field.rsplit('/').filter(|step| !step.is_empty());
    steps.fold(json!(value), |inner, step| json!({step: inner}))
}

/// For a job that is still at `version`.
pub fn switching_patch(field: &str, suspended: bool, version: u64, annotations: Value) -> Value {
    let mut patch = patch_setting(field, suspended);
    patch["metadata"] = json!({"resourceVersion": version.to_string(), "annotations": annotations});
    patch
}

/// Also replaces the job's record.
pub fn resuming_patch(field: &str, version: u64, record: Option<&Reservation>) -> Value {
    let annotations = json!({
        names::SUSPENDED_ANNOTATION: null,
        names::WAITING_ANNOTATION: null,
        names::RESERVATION_ANNOTATION: record.map(Reservation::to_annotation),
    });
    switching_patch(field, false, version, annotations)
}
