//! Queue objects as engine configuration.
//!
//! Objects arrive untyped, possibly under Kueue's own CRDs, and every function here is total:
//! what cannot be read becomes a fault of that one object.

mod annotations;
mod faults;
mod quotas;
mod selectors;
#[cfg(test)]
mod tests;

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::Deserialize;

use crate::api::kueue::{self, Kind};
use crate::api::{Name, Problem, names};
use crate::engine::facts::Fact;
use crate::engine::spec::{self, Reclaim, StopPolicy, Within};
use faults::Faults;
pub use selectors::{node_terms, selector, toleration};

pub fn fact(kind: Kind, object: &DynamicObject) -> Fact {
    let namespace = object.metadata.namespace.as_deref().unwrap_or_default();
    change(kind, namespace, &object.name_any(), Some(object))
}

pub fn gone(kind: Kind, namespace: &str, name: &str) -> Fact {
    change(kind, namespace, name, None)
}

fn change(kind: Kind, namespace: &str, name: &str, object: Option<&DynamicObject>) -> Fact {
    let name = name.into();
    match kind {
        Kind::ClusterQueue => Fact::ClusterQueue(name, object.map(cluster_queue).map(Box::new)),
        Kind::Cohort => Fact::Cohort(name, object.map(cohort)),
        Kind::LocalQueue => Fact::LocalQueue {
            namespace: namespace.into(),
            name,
            queue: object.map(local_queue),
        },
        Kind::ResourceFlavor => Fact::Flavor(name, object.map(flavor)),
        Kind::WorkloadPriorityClass => Fact::PriorityClass(name, object.and_then(priority)),
    }
}

pub fn cluster_queue(object: &DynamicObject) -> spec::ClusterQueue {
    let (spec, mut faults) = Faults::read_spec::<kueue::ClusterQueueSpec>(object);
    reject_unsupported(&spec, &mut faults);
    if object.metadata.deletion_timestamp.is_some() {
        faults.terminating();
    }
    let cohort = parent(
        ("cohortName", spec.cohort_name),
        ("cohort", spec.cohort),
        &mut faults,
    );
    let namespace_selector = spec.namespace_selector.and_then(|labels| {
        selector(&labels)
            .map_err(|problem| faults.invalid("spec.namespaceSelector", problem))
            .ok()
    });
    annotations::check_resize(object, &mut faults);
    let resource_groups = quotas::groups(&spec.resource_groups, &mut faults);
    let usage_based = Some(kueue::AdmissionMode::UsageBasedAdmissionFairSharing);
    let time = annotations::time_policy(
        object,
        spec.admission_scope.admission_mode == usage_based,
        &mut faults,
    );
    annotations::check_allowance(&time, &resource_groups, &mut faults);
    spec::ClusterQueue {
        time,
        cohort,
        namespace_selector,
        strict_fifo: spec.queueing_strategy == kueue::QueueingStrategy::Strict,
        resource_groups,
        fungibility: fungibility(&spec.flavor_fungibility),
        preemption: preemption(&spec.preemption),
        stop: stop(spec.stop_policy),
        weight: quotas::weight(&spec.fair_sharing, &mut faults),
        rollout: annotations::rollout(object, &mut faults),
        max_bypass: annotations::max_bypass(object, &mut faults),
        is_managed: object
            .labels()
            .get(names::MANAGED_LABEL)
            .is_some_and(|value| value == "true"),
        fault: faults.first(),
    }
}

pub fn cohort(object: &DynamicObject) -> spec::Cohort {
    let (spec, mut faults) = Faults::read_spec::<kueue::CohortSpec>(object);
    let is_usage_based = annotations::admission_mode(object, &mut faults);
    spec::Cohort {
        time: annotations::time_policy(object, is_usage_based, &mut faults),
        parent: parent(
            ("parentName", spec.parent_name),
            ("parent", spec.parent),
            &mut faults,
        ),
        resource_groups: quotas::groups(&spec.resource_groups, &mut faults),
        weight: quotas::weight(&spec.fair_sharing, &mut faults),
        fault: faults.first_naming(Kind::Cohort, object),
    }
}

pub fn local_queue(object: &DynamicObject) -> spec::LocalQueue {
    let (spec, mut faults) = Faults::read_spec::<kueue::LocalQueueSpec>(object);
    let cluster_queue = spec.cluster_queue.unwrap_or_default();
    if cluster_queue.is_empty() {
        faults.invalid(
            "spec.clusterQueue",
            Problem::new("is missing", "name a ClusterQueue"),
        );
    }
    spec::LocalQueue {
        cluster_queue,
        stop: stop(spec.stop_policy),
        weight: quotas::weight(&spec.fair_sharing, &mut faults),
        fault: faults.first(),
    }
}

pub fn flavor(object: &DynamicObject) -> spec::Flavor {
    let (spec, mut faults) = Faults::read_spec::<kueue::ResourceFlavorSpec>(object);
    if spec.topology_name.is_some() {
        faults.unsupported("spec.topologyName", "topology-aware scheduling");
    }
    spec::Flavor {
        node_labels: spec.node_labels,
        taints: spec.node_taints.iter().map(selectors::taint).collect(),
        tolerations: spec.tolerations.iter().map(toleration).collect(),
        fault: faults.first_naming(Kind::ResourceFlavor, object),
    }
}

/// A class without a readable value counts as missing, so its pods wait and name it.
pub fn priority(object: &DynamicObject) -> Option<i32> {
    let class = kueue::WorkloadPriorityClass::deserialize(&object.data).ok()?;
    Some(class.value)
}

fn reject_unsupported(spec: &kueue::ClusterQueueSpec, faults: &mut Faults) {
    if !spec.admission_checks.is_empty() {
        faults.unsupported("spec.admissionChecks", "admission checks");
    }
    let mut strategy = spec.admission_checks_strategy.values();
    if strategy.any(|checks| checks.as_array().is_none_or(|list| !list.is_empty())) {
        faults.unsupported("spec.admissionChecksStrategy", "admission checks");
    }
    if spec.concurrent_admission_policy.is_some() {
        faults.unsupported("spec.concurrentAdmissionPolicy", "concurrent admission");
    }
}

/// The cohort above, from either spelling of the field.
fn parent(
    (new_field, new): (&str, Option<Name>),
    (old_field, old): (&str, Option<Name>),
    faults: &mut Faults,
) -> Option<Name> {
    let [new, old] = [new, old].map(|name| name.filter(|name| !name.is_empty()));
    if new.is_some() && old.is_some() && new != old {
        faults.invalid(
            format_args!("spec.{old_field}"),
            Problem::new(
                format!("disagrees with spec.{new_field}"),
                "remove one of them",
            ),
        );
    }
    new.or(old)
}

fn fungibility(spec: &kueue::FlavorFungibility) -> spec::Fungibility {
    spec::Fungibility {
        try_next_before_borrowing: spec.when_can_borrow == kueue::WhenCanBorrow::TryNextFlavor,
        stop_at_preemption: spec.when_can_preempt != kueue::WhenCanPreempt::TryNextFlavor,
        prefer_preemption: spec.preference == Some(kueue::Preference::PreemptionOverBorrowing),
    }
}

fn preemption(spec: &kueue::Preemption) -> spec::PreemptionPolicy {
    let borrow = &spec.borrow_within_cohort;
    spec::PreemptionPolicy {
        within: match spec.within_cluster_queue {
            kueue::WithinClusterQueue::Never => Within::Never,
            kueue::WithinClusterQueue::LowerPriority => Within::LowerPriority,
            kueue::WithinClusterQueue::LowerOrNewerEqualPriority => {
                Within::LowerOrNewerEqualPriority
            }
        },
        reclaim: match spec.reclaim_within_cohort {
            kueue::ReclaimWithinCohort::Never => Reclaim::Never,
            kueue::ReclaimWithinCohort::LowerPriority => Reclaim::LowerPriority,
            kueue::ReclaimWithinCohort::Any => Reclaim::Any,
        },
        borrow_threshold: (borrow.policy == kueue::BorrowPolicy::LowerPriority)
            .then(|| borrow.max_priority_threshold.unwrap_or(i32::MAX)),
    }
}

fn stop(policy: kueue::StopPolicy) -> StopPolicy {
    match policy {
        kueue::StopPolicy::None => StopPolicy::None,
        kueue::StopPolicy::Hold => StopPolicy::Hold,
        kueue::StopPolicy::HoldAndDrain => StopPolicy::HoldAndDrain,
    }
}
