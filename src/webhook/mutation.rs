//! The patch that puts a new pod behind the gate.
//!
//! Only the paths that podgate owns are read or written, so fields that it does not know survive.

use json_patch::Patch;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::bounded::{Keys, List};
use super::edits::Edits;
use crate::api::MAX_LIST_LEN;
use crate::api::names::MIRROR_ANNOTATION;
use crate::api::names::{GATE, MANAGED_LABEL, RECORD_ANNOTATIONS};

/// The patch repeats the name in every term.
const MAX_NODE_NAME_LEN: usize = 253;
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// The parts of an object that the patch depends on.
#[derive(Default, Deserialize)]
pub struct Object {
    metadata: Option<Metadata>,
    spec: Option<Spec>,
}

#[derive(Deserialize)]
struct Metadata {
    labels: Option<Keys>,
    annotations: Option<Keys>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    node_name: Option<String>,
    scheduling_gates: Option<List<Gate>>,
    tolerations: Option<List<Toleration>>,
    affinity: Option<Affinity>,
}

#[derive(Deserialize)]
struct Gate {
    name: Option<String>,
}

#[derive(Deserialize)]
struct Toleration {
    key: Option<String>,
    operator: Option<String>,
    effect: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Affinity {
    node_affinity: Option<NodeAffinity>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodeAffinity {
    required_during_scheduling_ignored_during_execution: Option<NodeSelector>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodeSelector {
    node_selector_terms: Option<List<Term>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Term {
    match_fields: Option<Vec<IgnoredAny>>,
}

impl Object {
    /// Whether the pod claims to mirror a static pod. Anyone can write the annotation.
    pub fn claims_to_mirror(&self) -> bool {
        self.has_annotation(MIRROR_ANNOTATION)
    }

    /// Why the pod is refused, if it is. The patch would otherwise grow with its lists.
    pub fn excess(&self) -> Option<String> {
        let spec = self.spec.as_ref()?;
        let required = || {
            spec.affinity
                .as_ref()?
                .node_affinity
                .as_ref()?
                .required_during_scheduling_ignored_during_execution
                .as_ref()
        };
        let terms = required().and_then(|required| required.node_selector_terms.as_deref());
        let lengths = [
            (
                "spec.schedulingGates",
                spec.scheduling_gates.as_deref().map(<[_]>::len),
            ),
            (
                "spec.tolerations",
                spec.tolerations.as_deref().map(<[_]>::len),
            ),
            (
                "nodeSelectorTerms in spec.affinity.nodeAffinity",
                terms.map(<[_]>::len),
            ),
        ];
        let name = (spec.node_name.as_ref()).filter(|name| name.len() > MAX_NODE_NAME_LEN);
        if name.is_some() {
            return Some(format!(
                "spec.nodeName has over {MAX_NODE_NAME_LEN} bytes; correct it"
            ));
        }
        let (field, _) = lengths
            .into_iter()
            .find(|(_, length)| *length > Some(MAX_LIST_LEN))?;
        Some(format!(
            "{field} has over {MAX_LIST_LEN} entries, which is all that podgate takes; shorten it"
        ))
    }

    /// Empty for a pod that has already been patched.
    pub fn gate(&self) -> Patch {
        let mut edits = Edits::default();
        let labels = self.metadata.as_ref().and_then(|m| m.labels.as_ref());
        if labels.and_then(|labels| labels.get(MANAGED_LABEL)) != Some("true") {
            let path = ["metadata", "labels", MANAGED_LABEL];
            let parents = [self.metadata.is_some(), labels.is_some()];
            edits.set(&path, &parents, json!("true"));
        }
        // Without a node name, which the gate rules out, the mirror annotation is invalid.
        for key in RECORD_ANNOTATIONS.into_iter().chain([MIRROR_ANNOTATION]) {
            if self.has_annotation(key) {
                edits.remove(&["metadata", "annotations", key]);
            }
        }

        let gates = self
            .spec
            .as_ref()
            .and_then(|s| s.scheduling_gates.as_deref());
        if !(gates.into_iter().flatten()).any(|gate| gate.name.as_deref() == Some(GATE)) {
            let parents = [self.spec.is_some(), gates.is_some()];
            let gate = json!({"name": GATE});
            edits.set(&["spec", "schedulingGates", "-"], &parents, gate);
        }
        if let Some(spec) = &self.spec
            && let Some(node) = spec.node_name.as_deref().filter(|node| !node.is_empty())
        {
            edits.remove(&["spec", "nodeName"]);
            spec.require_node(node, &mut edits);
            spec.tolerate_no_schedule(&mut edits);
        }
        edits.into()
    }

    pub fn annotate(&self, key: &str, value: &str) -> Patch {
        let annotations = self.metadata.as_ref().map(|m| m.annotations.is_some());
        let parents = [annotations.is_some(), annotations == Some(true)];
        let mut edits = Edits::default();
        edits.set(&["metadata", "annotations", key], &parents, json!(value));
        edits.into()
    }

    fn has_annotation(&self, key: &str) -> bool {
        let annotations = self.metadata.as_ref().and_then(|m| m.annotations.as_ref());
        annotations.is_some_and(|annotations| annotations.get(key).is_some())
    }
}

impl Spec {
    /// Terms are alternatives, so each one must name the node.
    fn require_node(&self, node: &str, edits: &mut Edits) {
        let on_node = json!({"key": "metadata.name", "operator": "In", "values": [node]});
        let node_affinity = self
            .affinity
            .as_ref()
            .and_then(|a| a.node_affinity.as_ref());
        let required = node_affinity
            .and_then(|a| (a.required_during_scheduling_ignored_during_execution).as_ref());
        let terms = required.and_then(|required| required.node_selector_terms.as_deref());
        let path = [
            "spec",
            "affinity",
            "nodeAffinity",
            REQUIRED,
            "nodeSelectorTerms",
        ];

        if terms.is_none_or(<[_]>::is_empty) {
            let affinity = self.affinity.is_some();
            let parents = [true, affinity, node_affinity.is_some(), required.is_some()];
            edits.set(&path, &parents, json!([{"matchFields": [on_node]}]));
        }
        for (index, term) in terms.into_iter().flatten().enumerate() {
            let index = index.to_string();
            let path = [&path[..], &[&index, "matchFields", "-"]].concat();
            let mut parents = [true; 7];
            parents[6] = term.match_fields.is_some();
            edits.set(&path, &parents, on_node.clone());
        }
    }

    /// A node name overrides every `NoSchedule` taint, a cordon included. Its stand-in must too.
    fn tolerate_no_schedule(&self, edits: &mut Edits) {
        let tolerated = self
            .tolerations
            .as_deref()
            .into_iter()
            .flatten()
            .any(|toleration| {
                matches!(toleration.key.as_deref(), None | Some(""))
                    && toleration.operator.as_deref() == Some("Exists")
                    && matches!(toleration.effect.as_deref(), None | Some("" | "NoSchedule"))
            });
        if !tolerated {
            let toleration = json!({"operator": "Exists", "effect": "NoSchedule"});
            let parents = [true, self.tolerations.is_some()];
            edits.set(&["spec", "tolerations", "-"], &parents, toleration);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::api::names::{RESERVATION_ANNOTATION, WAITING_ANNOTATION};

    /// Applies the patch, and checks that a second pass has nothing to add.
    fn gated(mut pod: Value) -> Value {
        let patch = Object::deserialize(&pod).unwrap().gate();
        json_patch::patch(&mut pod, &patch).unwrap();
        assert_eq!(Object::deserialize(&pod).unwrap().gate(), Patch::default());
        pod
    }

    #[test]
    fn absent_and_null_parents_are_created() {
        let expected = json!({
            "metadata": {"labels": {MANAGED_LABEL: "true"}},
            "spec": {"schedulingGates": [{"name": GATE}]},
        });
        for pod in [
            json!({}),
            json!({"metadata": null, "spec": null}),
            json!({"metadata": {"labels": null}, "spec": {"schedulingGates": null}}),
            json!({"metadata": {"labels": {MANAGED_LABEL: "no"}}, "spec": {"schedulingGates": []}}),
        ] {
            assert_eq!(gated(pod), expected);
        }
    }

    #[test]
    fn records_go_and_everything_else_stays() {
        let pod = json!({
            "metadata": {
                "labels": {"app": "a"},
                "annotations": {RESERVATION_ANNOTATION: "{}", WAITING_ANNOTATION: "", "own": "x"},
            },
            "spec": {"schedulingGates": [{"name": "other", "later": 1}], "later": {"n": 1e40}},
        });
        let expected = json!({
            "metadata": {"labels": {"app": "a", MANAGED_LABEL: "true"}, "annotations": {"own": "x"}},
            "spec": {
                "schedulingGates": [{"name": "other", "later": 1}, {"name": GATE}],
                "later": {"n": 1e40},
            },
        });
        assert_eq!(gated(pod), expected);
    }

    #[test]
    fn a_node_name_becomes_an_affinity_in_every_term() {
        let on_node = json!({"key": "metadata.name", "operator": "In", "values": ["n1"]});
        let (zone, field) = (json!([{"key": "zone"}]), json!({"key": "metadata.name"}));
        let affinity = |terms| json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}});
        let alone = affinity(json!([{"matchFields": [on_node]}]));
        for (before, after) in [
            (Value::Null, alone.clone()),
            (json!({}), alone.clone()),
            (json!({"nodeAffinity": {}}), alone.clone()),
            (affinity(json!([])), alone),
            (
                affinity(json!([{"matchExpressions": zone}, {"matchFields": [field]}])),
                affinity(json!([
                    {"matchExpressions": zone, "matchFields": [on_node]},
                    {"matchFields": [field, on_node]},
                ])),
            ),
        ] {
            let expected = json!({
                "affinity": after,
                "schedulingGates": [{"name": GATE}],
                "tolerations": [{"operator": "Exists", "effect": "NoSchedule"}],
            });
            let pod = gated(json!({"spec": {"nodeName": "n1", "affinity": before}}));
            assert_eq!(pod["spec"], expected);
        }
    }

    #[test]
    fn a_pod_that_tolerates_everything_needs_no_toleration() {
        let tolerations = json!([{"operator": "Exists"}]);
        let pod = gated(json!({"spec": {"nodeName": "n1", "tolerations": tolerations}}));
        assert_eq!(pod["spec"]["tolerations"], tolerations);
    }
}
