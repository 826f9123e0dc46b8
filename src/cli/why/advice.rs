//! Why preemption does not help, and what would.

use super::cause::Cause;
use crate::api::names;
use crate::cli::shared::words::{count, first_of};
use crate::engine::spec::{ClusterQueue, Reclaim, Within};
use crate::engine::{Diagnosis, Holder, Lack, PodView, Protection, Reason, Remedy};

pub fn on_preemption(queue: &ClusterQueue, diagnosis: &Diagnosis) -> Option<String> {
    let first = diagnosis.shortages.first()?;
    let policy = queue.preemption;
    let is_protected = |holder: &Holder| holder.protection.is_some();
    let text = match diagnosis.wait.reason {
        Reason::BlockedByBudget => "it would make room, but the victims may not be evicted now",
        Reason::AwaitingMinRunTime => {
            "it would make room, but the victims have not run for long enough"
        }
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
        Some(Protection::MinRunTime) => "its minimum run time",
        Some(Protection::DisruptionBudget) => "its disruption budget",
    }
}

/// `tried` are those that a trial has shown to start the workload.
pub fn remedies(cause: &Cause, tried: &[Remedy], view: &PodView) -> Vec<String> {
    let is_about_quota = matches!(
        cause.reason,
        Some(
            Reason::InsufficientQuota
                | Reason::NoPayback
                | Reason::WouldBeDisplaced
                | Reason::BehindEarlierPod
        )
    );
    let general = cause
        .reason
        .filter(|_| !is_about_quota || tried.is_empty())
        .and_then(general);
    let own = cause.problem.way_out().map(String::from).or(general);
    let own = own.or_else(|| tried.is_empty().then(|| "do as the message says".into()));
    own.into_iter()
        .chain(tried.iter().map(|remedy| in_words(remedy, view)))
        .collect()
}

/// For the reasons whose sentence names no way out.
fn general(reason: Reason) -> Option<String> {
    Some(match reason {
        Reason::Pending | Reason::AwaitingLookUp => {
            "if this lasts, `podgate check` shows whether podgate is running".into()
        }
        Reason::OtherGate => "have the controller that added that gate remove it".into(),
        Reason::NoMatchingFlavor => {
            "change the pod's tolerations, nodeSelector or affinity, or add a flavor that suits it"
                .into()
        }
        Reason::NominalQuotaOnly => format!(
            "remove the annotation {}, or raise the queue's nominalQuota",
            names::PREEMPTIBLE_ANNOTATION
        ),
        Reason::BlockedByBudget => {
            "loosen the budget or the policy that protects those pods".into()
        }
        Reason::BehindEarlierPod => {
            "wait for the earlier pod to start, or give this one a higher priority".into()
        }
        Reason::AwaitingStoppingPods => {
            "nothing: the pod starts when the stopping pods have ended".into()
        }
        Reason::AwaitingMinRunTime => "wait until then".into(),
        Reason::GangIncomplete => format!(
            "make the group's pods match its size: {} or the Job's parallelism",
            names::GROUP_SIZE_ANNOTATION
        ),
        Reason::ReleaseRefused => {
            "have the policy or webhook that refuses let podgate update the pod".into()
        }
        Reason::ReadyBackoff => {
            "find out from its events and logs why the pod does not become ready".into()
        }
        Reason::InsufficientQuota | Reason::NoPayback | Reason::WouldBeDisplaced => {
            "wait for quota to be freed, request less, or ask the queue's administrator for more"
                .into()
        }
        _ => return None,
    })
}

/// The amounts are exact, since people copy them.
fn in_words(remedy: &Remedy, view: &PodView) -> String {
    match remedy {
        Remedy::Raise {
            cluster_queue,
            amounts,
            ahead,
        } => {
            let amounts = amounts.iter().map(
                |Lack {
                     flavor,
                     resource,
                     amount,
                 }| format!("{amount} {resource} in flavor {flavor}"),
            );
            let text = format!(
                "raise the nominalQuota of ClusterQueue {cluster_queue} by {}",
                Vec::from_iter(amounts).join(" and ")
            );
            let queues = ahead.keys().map(|queue| format!("ClusterQueue {queue}"));
            match ahead.values().sum::<u32>() as usize {
                0 => text,
                pods => format!(
                    "{text}, which also covers {} in {} that may go first",
                    count(pods, "pod"),
                    first_of(queues)
                ),
            }
        }
        Remedy::Shrink(most) => {
            let amounts = most
                .iter()
                .map(|(resource, amount)| format!("{amount} {resource}"));
            format!("request at most {}", Vec::from_iter(amounts).join(" and "))
        }
        Remedy::Priority(least) => format!(
            "raise its priority from {} to {least} or more, to outrank enough holders",
            view.priority
        ),
    }
}
