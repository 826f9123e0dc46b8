//! Bounds on what a tenant writes into a pod, far above what real pods bring. Past one, the pod
//! waits and says so. They keep one pod from swelling a record, a request or a pass.

use super::{Metadata, Spec};
use crate::api::{MAX_LIST_LEN, Problem, Resources, names};
use crate::engine::MAX_REASON_BYTES;

/// That of an object's name.
pub const MAX_NAME_LEN: usize = 253;
const MAX_RESOURCES: usize = 64;
const MAX_DEVICE_CLAIMS: usize = 64;
const MAX_AFFINITY_VALUES: usize = 20_000;
/// The API server allows 256 KiB, and the reason and the record must fit beside the pod's own.
const MAX_ANNOTATION_BYTES: usize = (256 << 10) - 2 * MAX_REASON_BYTES;

pub(super) fn check(metadata: &Metadata, spec: &Spec, requests: &Resources) -> Result<(), Problem> {
    metadata.check_controller()?;
    let required = spec.affinity.node_affinity.required.iter();
    let terms = required.flat_map(|selector| &selector.node_selector_terms);
    let tests = terms.clone().flat_map(|term| {
        term.match_expressions
            .iter()
            .chain(&term.match_fields)
            .flatten()
    });
    let values = tests.map(|test| test.values.as_ref().map_or(0, Vec::len).max(1));
    let own = (metadata.annotations.iter())
        .filter(|(key, _)| !names::RECORD_ANNOTATIONS.contains(&&**key));
    let annotations = own.map(|(key, value)| key.len() + value.len()).sum();
    let length = |key| {
        metadata
            .label_or_annotation(key)
            .map_or(0, |name| name.len())
    };
    let parent = length(names::PARENT).max(metadata.owning_pod().map_or(0, |name| name.len()));
    let sizes = [
        (
            "metadata.annotations",
            annotations,
            MAX_ANNOTATION_BYTES,
            "bytes",
        ),
        (
            "metadata.labels",
            metadata.labels.iter().count(),
            MAX_LIST_LEN,
            "entries",
        ),
        (
            names::GROUP_NAME,
            length(names::GROUP_NAME),
            MAX_NAME_LEN,
            "bytes",
        ),
        ("the parent pod's name", parent, MAX_NAME_LEN, "bytes"),
        (
            "the pod's request",
            requests.iter().count(),
            MAX_RESOURCES,
            "resources",
        ),
        (
            "spec.nodeSelector",
            spec.node_selector.iter().count(),
            MAX_LIST_LEN,
            "entries",
        ),
        (
            "spec.tolerations",
            spec.tolerations.len(),
            MAX_LIST_LEN,
            "entries",
        ),
        (
            "spec.volumes",
            spec.volumes.as_ref().map_or(0, Vec::len),
            MAX_LIST_LEN,
            "entries",
        ),
        (
            "spec.resourceClaims",
            spec.resource_claims.as_ref().map_or(0, Vec::len),
            MAX_DEVICE_CLAIMS,
            "entries",
        ),
        (
            "spec.schedulingGates",
            spec.scheduling_gates.len(),
            MAX_LIST_LEN,
            "entries",
        ),
        (
            "the required node affinity",
            terms.count(),
            MAX_LIST_LEN,
            "terms",
        ),
        (
            "the required node affinity",
            values.sum(),
            MAX_AFFINITY_VALUES,
            "values",
        ),
    ];
    match sizes.into_iter().find(|(_, size, limit, _)| size > limit) {
        Some((what, size, limit, unit)) => Err(Problem::new(
            format!("{what} has {size} {unit}, and podgate takes {limit}"),
            "shorten it",
        )
        .at(what)),
        None => Ok(()),
    }
}
