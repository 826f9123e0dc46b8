use std::time::Duration;

use serde_json::{Value, json};

use super::*;
use crate::api::names::{
    ADMISSION_MODE_ANNOTATION, ALLOWANCE_ANNOTATION, MAX_BYPASS_ANNOTATION,
    MIN_RUN_TIME_ANNOTATION, RESIZE_ANNOTATION, ROLLOUT_ANNOTATION,
};
use crate::engine::spec::{Fault, MaxBypass, RolloutPolicy, Weight};

fn object(spec: Value) -> DynamicObject {
    serde_json::from_value(json!({"metadata": {"name": "a"}, "spec": spec})).unwrap()
}

fn annotated(key: &str, value: &str) -> spec::ClusterQueue {
    let mut queue = object(json!({}));
    queue.annotations_mut().insert(key.into(), value.into());
    cluster_queue(&queue)
}

fn group(flavor: &str, resource: &str, nominal: Value) -> Value {
    let resources = json!([{"name": resource, "nominalQuota": nominal}]);
    json!({"coveredResources": [resource], "flavors": [{"name": flavor, "resources": resources}]})
}

fn nominal_millis(queue: &spec::ClusterQueue) -> Vec<i128> {
    let flavors = queue.resource_groups.iter().flat_map(|g| &g.flavors);
    (flavors.flat_map(|f| &f.resources))
        .map(|quota| quota.nominal.millis())
        .collect()
}

#[track_caller]
fn assert_fault(fault: Option<Fault>, reason: &str, field: &str) {
    let fault = fault.expect("a fault");
    assert_eq!(fault.reason, reason, "{fault:?}");
    assert!(fault.message.to_string().contains(field), "{fault:?}");
}

#[test]
fn an_absent_spec_gives_the_defaults() {
    let empty = object(Value::Null);
    assert_eq!(cluster_queue(&empty), spec::ClusterQueue::default());
    assert_eq!(cohort(&empty), spec::Cohort::default());
    assert_eq!(flavor(&empty), spec::Flavor::default());
    assert_fault(local_queue(&empty).fault, "InvalidSpec", "clusterQueue");
    assert_eq!(priority(&empty), None);
}

#[test]
fn both_spellings_read_alike() {
    let old = cluster_queue(&object(json!({
        "cohort": "org",
        "flavorFungibility": {"whenCanBorrow": "Borrow", "whenCanPreempt": "Preempt"},
    })));
    let new = cluster_queue(&object(json!({
        "cohortName": "org",
        "flavorFungibility": {"whenCanBorrow": "MayStopSearch", "whenCanPreempt": "MayStopSearch"},
    })));
    assert_eq!(old, new);
    assert_eq!((new.cohort.as_deref(), new.fault), (Some("org"), None));
    assert!(new.fungibility.stop_at_preemption && !new.fungibility.try_next_before_borrowing);

    let parent = |spec| cohort(&object(spec));
    assert_eq!(parent(json!({"parent": "x"})).parent.as_deref(), Some("x"));
    let torn = parent(json!({"parent": "x", "parentName": "y"}));
    assert_fault(torn.fault, "InvalidSpec", "Cohort a: spec.parent disagrees");
}

#[test]
fn policies_reach_the_engine() {
    let queue = cluster_queue(&object(json!({
        "namespaceSelector": {},
        "queueingStrategy": "StrictFIFO",
        "stopPolicy": "HoldAndDrain",
        "fairSharing": {"weight": 0.25},
        "preemption": {
            "withinClusterQueue": "LowerOrNewerEqualPriority",
            "reclaimWithinCohort": "Any",
            "borrowWithinCohort": {"policy": "LowerPriority", "maxPriorityThreshold": null},
        },
    })));
    let expected = spec::ClusterQueue {
        namespace_selector: Some(Default::default()),
        strict_fifo: true,
        stop: StopPolicy::HoldAndDrain,
        weight: Weight(250_000_000),
        preemption: spec::PreemptionPolicy {
            within: Within::LowerOrNewerEqualPriority,
            reclaim: Reclaim::Any,
            borrow_threshold: Some(i32::MAX),
        },
        ..Default::default()
    };
    assert_eq!(queue, expected);
}

#[test]
fn one_bad_amount_spares_the_others() {
    let queue = cluster_queue(&object(json!({"resourceGroups": [
        group("a", "cpu", json!(0.5)),
        group("b", "memory", json!("1e999999999")),
        group("c", "pods", json!(3)),
    ]})));
    assert_eq!(nominal_millis(&queue), [500, 0, 3000]);
    let field = "spec.resourceGroups[1].flavors[0].resources[0].nominalQuota";
    assert_fault(queue.fault, "InvalidSpec", field);
}

#[test]
fn a_queue_with_an_unusable_field_still_lends() {
    let checks = json!({"admissionChecks": [{"name": "x"}]});
    let bad_operator = json!({"matchExpressions": [{"key": "a", "operator": "Like"}]});
    for (field, value, reason) in [
        ("admissionChecks", json!(["x"]), "UnsupportedFeature"),
        ("admissionChecksStrategy", checks, "UnsupportedFeature"),
        ("concurrentAdmissionPolicy", json!({}), "UnsupportedFeature"),
        ("fromALaterVersion", json!(true), "InvalidSpec"),
        ("preemption", json!({"later": 1}), "InvalidSpec"),
        ("stopPolicy", json!("Pause"), "InvalidSpec"),
        ("fairSharing", json!({"weight": -1}), "InvalidSpec"),
        ("namespaceSelector", bad_operator, "InvalidSpec"),
    ] {
        let groups = [group("a", "cpu", json!(2))];
        let spec = json!({"cohort": "org", "resourceGroups": groups, field: value});
        let queue = cluster_queue(&object(spec));
        assert_eq!(nominal_millis(&queue), [2000], "{field}");
        assert_eq!(queue.cohort.as_deref(), Some("org"), "{field}");
        assert_fault(queue.fault, reason, field);
    }
}

#[test]
fn unused_features_are_no_fault() {
    let queue = cluster_queue(&object(json!({
        "admissionChecks": [],
        "admissionChecksStrategy": {"admissionChecks": []},
        "admissionScope": {"admissionMode": "NoAdmissionFairSharing"},
    })));
    assert_eq!(queue.fault, None);
    let fault = flavor(&object(json!({"topologyName": "racks"}))).fault;
    assert_fault(
        fault,
        "UnsupportedFeature",
        "ResourceFlavor a: spec.topologyName",
    );
}

#[test]
fn repeats_and_gaps_never_reach_the_engine() {
    let mut gap = group("b", "memory", json!(1));
    gap["coveredResources"] = json!(["memory", "pods"]);
    for (second, millis, field) in [
        (group("b", "cpu", json!(1)), &[2000][..], "coveredResources"),
        (group("a", "memory", json!(1)), &[2000], "[1].flavors[0]"),
        (gap, &[2000, 1000, 0], "[1].flavors[0].resources"),
    ] {
        let groups = [group("a", "cpu", json!(2)), second];
        let queue = cluster_queue(&object(json!({"resourceGroups": groups})));
        assert_eq!(nominal_millis(&queue), millis);
        assert_fault(queue.fault, "InvalidSpec", field);
    }
}

#[test]
fn annotations_are_read_or_named() {
    let swap = annotated(ROLLOUT_ANNOTATION, "Swap");
    assert_eq!((swap.rollout, swap.fault), (RolloutPolicy::Swap, None));
    for (text, seconds) in [("0", 0), ("90s", 90), ("1h30m", 5400)] {
        let queue = annotated(MAX_BYPASS_ANNOTATION, text);
        assert_eq!(queue.max_bypass, MaxBypass(Duration::from_secs(seconds)));
    }
    assert_eq!(annotated(RESIZE_ANNOTATION, "Allow").fault, None);
    for (key, text) in [
        (ROLLOUT_ANNOTATION, "swap"),
        (RESIZE_ANNOTATION, "true"),
        (MAX_BYPASS_ANNOTATION, "-5m"),
        (MAX_BYPASS_ANNOTATION, "15"),
        (MIN_RUN_TIME_ANNOTATION, "10"),
        (ALLOWANCE_ANNOTATION, "cpu=5"),
        (ALLOWANCE_ANNOTATION, "cpu=5 per year"),
        (ALLOWANCE_ANNOTATION, "cpu=-5 per day"),
        (ALLOWANCE_ANNOTATION, "cpu=5,cpu=6 per day"),
        (ALLOWANCE_ANNOTATION, "uncovered=5 per day"),
    ] {
        assert_fault(annotated(key, text).fault, "InvalidSpec", key);
    }
}

#[test]
fn a_fault_quotes_a_bounded_part_of_the_object() {
    let text = "\u{1b}[2J".repeat(10_000);
    let fault = cluster_queue(&object(json!({"stopPolicy": text}))).fault;
    let message = fault.unwrap().message.to_string();
    assert!(message.len() <= 512 && !message.contains('\u{1b}'));
    assert_fault(cohort(&object(json!([]))).fault, "InvalidSpec", "spec");
}

#[test]
fn what_is_said_about_time_is_read() {
    let mut queue = object(json!({
        "admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"},
        "resourceGroups": [group("a", "cpu", json!(2)), group("b", "memory", json!(2))],
    }));
    let annotations = [
        (MIN_RUN_TIME_ANNOTATION, "10m"),
        (ALLOWANCE_ANNOTATION, " cpu=1.5k, memory = 2Ti per week\r\n"),
    ];
    queue
        .annotations_mut()
        .extend(annotations.map(|(key, text)| (key.into(), text.into())));
    let read = cluster_queue(&queue);
    assert_eq!(
        (read.fault, read.time.is_usage_based, read.time.min_run_time),
        (None, true, Some(Duration::from_secs(600)))
    );
    let allowance = read.time.allowance.unwrap();
    assert_eq!(
        (json!(allowance.hours), allowance.period.to_string()),
        (json!({"cpu": "1500", "memory": "2Ti"}), "week".into())
    );

    let local = local_queue(&object(
        json!({"clusterQueue": "a", "fairSharing": {"weight": 2}}),
    ));
    assert_eq!((local.fault, local.weight), (None, Weight(2_000_000_000)));
    let mut misspelt = object(json!({}));
    misspelt
        .annotations_mut()
        .insert(ADMISSION_MODE_ANNOTATION.into(), "UsageBased".into());
    assert_fault(
        cohort(&misspelt).fault,
        "InvalidSpec",
        ADMISSION_MODE_ANNOTATION,
    );
}
