//! Checks of pods and their owners. The engine gives the verdicts.

use std::collections::BTreeSet;

use super::finding::{Code, Finding};
use crate::api::{Problem, names};
use crate::cli::live::Snapshot;
use crate::cli::shared::ObjectId;
use crate::engine::spec::RolloutPolicy;
use crate::engine::{PodState, PodView, Reason};

/// Waiting pods that no freed quota would help. Faults of a queue are reported on the queue.
pub fn stuck(snapshot: &mut Snapshot, blame: impl Fn(&PodView) -> ObjectId) -> Vec<Finding> {
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    for view in snapshot.survey.pods.clone() {
        let Some(wait) = snapshot.survey.wait(&view.pod.uid) else {
            continue;
        };
        let id = blame(&view);
        let finding = |code| Finding::new(code, Some(&id), &wait.problem);
        let finding = match wait.reason {
            Reason::InvalidPod => finding(Code::InvalidSpec),
            Reason::LocalQueueNotFound => finding(Code::DanglingReference).at(names::QUEUE_LABEL),
            Reason::PriorityClassNotFound => {
                finding(Code::DanglingReference).at(names::PRIORITY_CLASS_LABEL)
            }
            Reason::ResourceNotCovered | Reason::ExceedsMaximumQuota => {
                finding(Code::NeverFits).at("containers").at("resources")
            }
            Reason::NominalQuotaOnly if wait.is_endless => {
                finding(Code::NeverFits).at(names::PREEMPTIBLE_ANNOTATION)
            }
            Reason::NoMatchingFlavor => {
                let text = wait
                    .problem
                    .clone()
                    .with_way_out("change the pod's placement or add a flavor");
                Finding::new(Code::NeverFits, Some(&id), &text).at("nodeSelector")
            }
            Reason::NodeNotFound => finding(Code::DanglingReference).at("nodeName"),
            Reason::ResourceClaimNotFound | Reason::DeviceClassNotFound => {
                finding(Code::DanglingReference).at("resourceClaims")
            }
            Reason::RolloutDeadlock => finding(Code::RolloutDeadlock),
            _ => continue,
        };
        if seen.insert((id, wait.reason)) {
            found.push(finding);
        }
    }
    found
}

/// Deployments whose next rollout would find no room for its first new pod.
pub fn rollouts(snapshot: &mut Snapshot) -> Vec<Finding> {
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    for view in snapshot.survey.pods.clone() {
        let owner = snapshot.owners.get(&view.seat.owner);
        let owner = owner.filter(|owner| owner.max_surge > 0 && owner.max_unavailable == 0);
        let (Some(owner), Some(queue)) = (owner, &view.cluster_queue) else {
            continue;
        };
        let policy = snapshot.config.cluster_queues.get(queue).map(|q| q.rollout);
        if policy != Some(RolloutPolicy::Wait)
            || view.state == PodState::Stopping
            || seen.contains(&view.seat.owner)
        {
            continue;
        }
        let Some(headroom) = snapshot.survey.headroom(&view.pod.uid) else {
            continue;
        };
        seen.insert(view.seat.owner.clone());
        let is_certain = headroom.most <= owner.replicas.into();
        let cause = match is_certain {
            true => format!(
                "ClusterQueue {queue} can never hold more than {}",
                headroom.most
            ),
            false => format!("pods that never end leave no room in ClusterQueue {queue}"),
        };
        let annotation = names::ROLLOUT_ANNOTATION;
        let text = Problem::new(
            format!(
                "a rollout needs {} replicas at once, and {cause}",
                u64::from(owner.replicas) + 1
            ),
            format!(
                "raise the quota, set maxUnavailable \
             to 1 or more, or annotate the ClusterQueue with {annotation}=Swap"
            ),
        );
        let id = ObjectId::from(&view.workload);
        let finding = Finding::new(Code::RolloutDeadlock, Some(&id), &text).at("spec.strategy");
        found.extend((is_certain || headroom.exhausted).then(|| finding.warning()));
    }
    found
}
