//! Why preemption does not help, and what would.

use super::account::Wait;
use crate::api::{Quantity, names};
use crate::cli::shared::words::{amount, split_advice};
use crate::engine::spec::{ClusterQueue, Reclaim, Within};
use crate::engine::{Diagnosis, Holder, PodView, Protection, Reason, Shortage};

pub fn on_preemption(queue: &ClusterQueue, diagnosis: &Diagnosis) -> Option<String> {
    let first = diagnosis.shortages.first()?;
    let policy = queue.preemption;
    let is_protected = |holder: &Holder| holder.protection.is_some();
    let text = match diagnosis.wait.reason {
        Reason::BlockedByBudget => "it would make room, but the victims may not be evicted now",
        Reason::NoPayback => "it would make room, but only by undoing an earlier preemption",
        Reason::WouldBeDisplaced => "it would make room, but the pod would be preempted in turn",
        _ if policy.within == Within::Never && policy.reclaim == Reclaim::Never => {
            "the queue's withinClusterQueue and reclaimWithinCohort are both Never"
        }
        _ if first
            .holders
            .iter()
            .any(|holder| holder.protection == Some(Protection::PreemptionPolicyNever)) =>
        {
            "the pod's preemptionPolicy is Never"
        }
        _ if !diagnosis.may_preempt => {
            "the request is above the queue's nominal quota, and its borrowWithinCohort is Never"
        }
        _ if first.other_holders == 0 && first.holders.iter().all(is_protected) => {
            "no holder may be preempted"
        }
        _ => {
            "the holders that the policies leave open free too little, or would only make room to borrow"
        }
    };
    Some(text.into())
}

pub fn protection(holder: &Holder) -> &'static str {
    match holder.protection {
        None => "",
        Some(Protection::SameWorkload) => "the same workload",
        Some(Protection::NotPreemptible) => "not preemptible",
        Some(Protection::WithinClusterQueueNever) => "withinClusterQueue is Never",
        Some(Protection::ReclaimWithinCohortNever) => "reclaimWithinCohort is Never",
        Some(Protection::NotBorrowing) => "within its own quota",
        Some(Protection::PriorityNotLower) => "its priority is not lower",
        Some(Protection::NoPayback) => "it led to this replica's eviction",
        Some(Protection::QueueInactive) => "its queue is inactive",
        Some(Protection::BorrowWithinCohortNever) => "borrowWithinCohort is Never",
        Some(Protection::ShareNotHigher) => "its fair share is not higher",
        Some(Protection::PreemptionPolicyNever) => "preemptionPolicy is Never",
        Some(Protection::DisruptionBudget) => "its disruption budget",
    }
}

/// Goes by the reason's name, which may come from the annotation of a newer server.
pub fn remedies(wait: &Wait, view: &PodView) -> Vec<String> {
    let own = |text: &str| vec![text.to_owned()];
    let mut remedies = match &*wait.reason {
        "Pending" | "AwaitingLookUp" => {
            own("if this lasts, `podgate check` shows whether podgate is running")
        }
        "OtherGate" => own("have the controller that added that gate remove it"),
        "NoMatchingFlavor" => own(
            "change the pod's tolerations, nodeSelector or affinity, or add a flavor that suits it",
        ),
        "NominalQuotaOnly" => vec![format!(
            "remove the annotation {}, or raise the queue's nominalQuota",
            names::PREEMPTIBLE_ANNOTATION
        )],
        "BlockedByBudget" => own("loosen the budget or the policy that protects those pods"),
        "BehindEarlierPod" => {
            own("wait for the earlier pod to start, or give this one a higher priority")
        }
        "AwaitingStoppingPods" => own("nothing: the pod starts when the stopping pods have ended"),
        "GangIncomplete" => vec![format!(
            "make the group's pods match its size: {} or the Job's parallelism",
            names::GROUP_SIZE_ANNOTATION
        )],
        "ReleaseRefused" => {
            own("have the policy or webhook that refuses let podgate update the pod")
        }
        "ReadyBackoff" => {
            own("find out from its events and logs why the pod does not become ready")
        }
        "InsufficientQuota" | "NoPayback" | "WouldBeDisplaced" if wait.shortages.is_empty() => own(
            "wait for quota to be freed, request less, or ask the queue's administrator for more",
        ),
        "InsufficientQuota" | "NoPayback" | "WouldBeDisplaced" => Vec::new(),
        _ => Vec::from_iter(split_advice(&wait.message).1.map(String::from)),
    };
    if !wait.reason.ends_with("Deadlock") {
        remedies.extend(wait.shortages.iter().flat_map(|s| relieve(s, view)));
    }
    remedies
}

fn relieve(shortage: &Shortage, view: &PodView) -> Vec<String> {
    let (limit, resource) = (&shortage.limited_by, &shortage.resource);
    let missing = format!("{} {resource}", amount(shortage.shortfall));
    let field = match limit.borrowing_limit {
        Some(_) => "borrowingLimit",
        None => "nominalQuota",
    };
    let place = format!("{} {}", limit.kind, limit.name);
    let mut remedies = vec![format!(
        "free {missing} in {place}, or raise its {field} in flavor {} by as much",
        shortage.flavor
    )];
    if shortage.available > Quantity::ZERO {
        let available = amount(shortage.available);
        remedies.push(format!("request at most {available} {resource}"));
    }
    let outranking = shortage.holders.iter();
    let outranking = outranking.filter(|h| h.protection == Some(Protection::PriorityNotLower));
    let mut outranking: Vec<_> = outranking.collect();
    outranking.sort_by_key(|holder| holder.priority);
    let mut freed = 0;
    if let Some(last) = outranking.iter().find(|holder| {
        freed += holder.amount.millis();
        freed >= shortage.shortfall.millis()
    }) {
        let (own, theirs) = (view.priority, last.priority);
        remedies.push(format!(
            "raise the pod's priority, now {own}, above {theirs} to outrank enough holders"
        ));
    }
    remedies
}
