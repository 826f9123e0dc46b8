//! What a victim is told.

use crate::api::preemption::{Action, Rule, Victim};
use crate::engine::effects::Record;

pub fn eviction_message(Record { name, spec, .. }: &Record, victim: &Victim) -> String {
    let (claimant, ours, theirs) = (
        spec.claimants.first(),
        &spec.cluster_queue,
        &victim.cluster_queue,
    );
    let cause = match victim.rule {
        Rule::InClusterQueue => format!("it ranks higher in ClusterQueue {ours}"),
        Rule::InCohortReclamation => {
            format!("ClusterQueue {ours} takes back quota that {theirs} had borrowed")
        }
        Rule::InCohortReclaimWhileBorrowing => {
            format!("ClusterQueue {ours} borrows at a higher priority than {theirs}")
        }
        Rule::InCohortFairSharing => {
            format!("ClusterQueue {ours} has a smaller fair share than {theirs}")
        }
        Rule::RolloutSwap => "the rollout swaps this replica for a new one".into(),
        Rule::OverdraftExpired => {
            "its rollout did not finish within the time allowed for an overdraft".into()
        }
        Rule::QueueDrained => "its queue has the stopPolicy HoldAndDrain".into(),
        Rule::MaxExecTimeExceeded => "it has run for its maximum execution time".into(),
        Rule::PodsReadyTimeout => "it did not become ready in time".into(),
    };
    let alone = victim.pod.job().map_or("Evicted", |_| "Suspended");
    let lead = claimant.map_or(alone.into(), |claimant| {
        // The victim's tenant reads this, and the record has the name for those who may know it.
        let who = match claimant.pod.namespace == victim.pod.namespace {
            true => claimant.pod.with_kind(),
            false => format!("a {} in another namespace", claimant.pod.noun()),
        };
        format!(
            "Preempted by {who} (priority {} against {})",
            claimant.priority, victim.priority
        )
    });
    let overridden = match victim.action {
        Action::Delete => "; its disruption budget had kept the quota from its owner for too long",
        _ => "",
    };
    format!("{lead}: {cause}{overridden}. See Preemption {name}")
}
