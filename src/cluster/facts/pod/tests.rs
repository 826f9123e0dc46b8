use serde_json::{Value, json};

use super::*;
use crate::cluster::facts::Kind;
use crate::cluster::facts::tests::translate;

fn pod(object: Value) -> Pod {
    translate(Kind::Pod, &object).into_pod().unwrap()
}

pub fn template(object: Value) -> Template {
    Arc::unwrap_or_clone(pod(object).template)
}

fn annotated(key: &str, value: &str) -> Template {
    template(json!({"metadata": {"annotations": {key: value}}}))
}

fn owned(name: &str, api_version: &str, kind: &str) -> Pod {
    pod(json!({"metadata": {
        "name": name,
        "annotations": {COMPLETION_INDEX: "7"},
        "ownerReferences": [
            {"apiVersion": api_version, "kind": kind, "name": "boss", "uid": "1", "controller": true},
        ],
    }}))
}

#[test]
fn our_gate_is_told_from_the_others() {
    let gates = json!([{"name": "example.com/first"}, {"name": names::GATE}]);
    let pod = pod(json!({"spec": {"schedulingGates": gates}}));
    assert!(pod.gated);
    assert_eq!(pod.template.other_gates, ["example.com/first".into()]);
}

#[test]
fn the_controller_decides_what_the_index_is() {
    let seat = |pod: Pod| (pod.template.controller.as_ref().unwrap().kind, pod.index);
    assert_eq!(
        seat(owned("db-12", "apps/v1", "StatefulSet")),
        (OwnerKind::StatefulSet, Some(12))
    );
    assert_eq!(
        seat(owned("run-7-22456", "batch/v1", "Job")),
        (OwnerKind::Job, Some(7))
    );
    assert_eq!(
        seat(owned("web-22456", "apps/v1", "ReplicaSet")),
        (OwnerKind::ReplicaSet, None)
    );
    assert_eq!(
        seat(owned("run-1", "batch.volcano.sh/v1alpha1", "Job")),
        (OwnerKind::Other, None)
    );
}

#[test]
fn a_parent_is_named_in_any_of_three_ways() {
    let executor = owned("executor", "v1", "Pod").template;
    assert_eq!(executor.controller, None);
    let step = template(json!({"metadata": {"labels": {"runner-pod": "boss"}}}));
    for child in [&*executor, &step, &annotated(names::PARENT, "boss")] {
        assert_eq!(child.parent.as_deref(), Some("boss"));
    }
    let itself = json!({"metadata": {"name": "boss", "labels": {"runner-pod": "boss"}}});
    assert_eq!(template(itself).parent, None);
}

#[test]
fn room_for_children_may_be_spaced_freely() {
    let template = annotated(names::RESERVE_ANNOTATION, " cpu = 2,\n memory=4Gi, ");
    assert_eq!(
        json!(template.reserve_for_children),
        json!({"cpu": "2", "memory": "4Gi"})
    );
}

#[test]
fn a_bad_annotation_is_a_fault_that_names_it() {
    for (key, value, expected) in [
        (names::RESERVE_ANNOTATION, "cpu", "write it as cpu=2"),
        (names::RESERVE_ANNOTATION, "cpu=-1", "is negative"),
        (names::RESERVE_ANNOTATION, "cpu=1,cpu=2", "twice"),
        (names::PREEMPTIBLE_ANNOTATION, "no", r#"or "false""#),
    ] {
        let fault = annotated(key, value).fault.unwrap();
        assert!(
            fault.to_string().contains(key) && fault.to_string().contains(expected),
            "{fault}"
        );
    }
}

#[test]
fn a_group_needs_a_size() {
    let sized = |size: &str| {
        template(json!({"metadata": {
            "labels": {names::GROUP_NAME: "ring"},
            "annotations": {names::GROUP_SIZE_ANNOTATION: size},
        }}))
    };
    assert_eq!(sized("3").group.map(|group| group.size), Some(3));
    for faulty in [sized("0"), sized("x"), annotated(names::GROUP_NAME, "ring")] {
        assert!(
            faulty
                .fault
                .unwrap()
                .to_string()
                .contains(names::GROUP_SIZE_ANNOTATION)
        );
    }
}

#[test]
fn a_fast_admission_group_goes_pod_by_pod() {
    let member = template(json!({"metadata": {"annotations": {
        names::GROUP_NAME: "db",
        names::GROUP_SIZE_ANNOTATION: "3",
        names::FAST_ADMISSION_ANNOTATION: "true",
    }}}));
    assert_eq!((member.group, member.fault), (None, None));
}

#[test]
fn a_pod_with_an_unreadable_spec_is_still_gated() {
    let pod = pod(json!({
        "metadata": {"uid": "1"},
        "spec": {"priority": "high", "schedulingGates": [{"name": names::GATE}]},
    }));
    assert!(pod.gated);
    let fault = pod.template.fault.as_ref().unwrap();
    assert!(fault.to_string().contains("high"), "{fault}");
}

#[test]
fn a_deadline_past_the_calendar_never_comes() {
    let pod = pod(json!({"metadata": {"deletionTimestamp": "31690-01-01T00:00:00Z"}}));
    assert_eq!(pod.deleted_at, Some(jiff::Timestamp::MAX.into()));
}

#[test]
fn a_mirror_pod_is_no_fact_unless_the_webhook_saw_through_it() {
    let mut mirror = json!({"metadata": {"annotations": {MIRROR_ANNOTATION: "x"}}});
    assert_eq!(translate(Kind::Pod, &mirror).fact, None);
    mirror["metadata"]["labels"] = json!({names::MANAGED_LABEL: "true"});
    assert!(translate(Kind::Pod, &mirror).fact.is_some());
}
