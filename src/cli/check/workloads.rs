//! Checks of pods and their owners. The engine gives the verdicts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::finding::{Code, Finding};
use crate::api::{Name, names};
use crate::cli::live::{Config, Snapshot, now};
use crate::cli::manifests::{Content, Defaults, Manifest};
use crate::cli::shared::ObjectId;
use crate::engine::facts::{Fact, Owner, OwnerKind, OwnerRef, Pod, Template};
use crate::engine::settings::Settings;
use crate::engine::spec::RolloutPolicy;
use crate::engine::{MAX_GANG_SIZE, PodState, PodView, Reason};

/// One more than the largest gang.
const MAX_GANG: u32 = MAX_GANG_SIZE as u32 + 1;
const MAX_PODS: usize = 100_000;

struct Subject<'a> {
    id: &'a ObjectId,
    owner: Option<&'a Owner>,
    template: Arc<Template>,
}

/// Shows the engine the pods that the manifests would make.
pub fn rehearse(
    manifests: &[&Manifest],
    config: &Config,
    mut facts: Vec<Fact>,
    defaults: &Defaults,
    settings: &Settings,
) -> Vec<Finding> {
    let (mut found, mut subjects) = (Vec::new(), Vec::new());
    for Manifest { id, content, .. } in manifests.iter().copied() {
        let Content::Pods(pods) = content else {
            continue;
        };
        let mut template = match defaults.admit(id, pods) {
            Ok(template) => template,
            Err(text) => {
                let finding = Finding::advised(Code::DanglingReference, Some(id), &text);
                found.push(finding.at("priorityClassName"));
                continue;
            }
        };
        if !config.namespaces.contains_key(&id.namespace) {
            facts.push(Config::assumed_namespace(&id.namespace));
        }
        let (owner, uid) = (pods.owner.as_ref(), Name::from(id.to_string()));
        facts.extend(owner.map(|owner| Fact::Owner(uid.clone(), Some(owner.clone().into()))));
        template.controller = Some(OwnerRef {
            kind: owner.map_or(OwnerKind::Other, |owner| owner.kind),
            name: id.name.clone(),
            uid,
        })
        .filter(|_| &*id.kind != "Pod");
        // Another gate only puts the verdict off.
        template.other_gates.clear();
        let template = Arc::new(template);
        subjects.push(Subject {
            id,
            owner,
            template,
        });
    }
    let with = |copies: fn(&Subject) -> u32| {
        let pods = subjects
            .iter()
            .flat_map(|s| (0..copies(s)).map(|n| s.pod(n)));
        let pods = pods.take(MAX_PODS).collect();
        let facts = (facts.iter().cloned()).chain([Fact::PodList { version: 0, pods }]);
        Snapshot::take(facts.collect(), settings, now())
    };

    let mut samples = with(|subject| match subject.owner {
        Some(owner) if owner.gang => owner.replicas.min(MAX_GANG),
        _ => 1,
    });
    // The engine has no name for a CronJob or a DaemonSet.
    let ids: BTreeMap<_, _> = subjects.iter().map(|s| (s.id.to_string(), s.id)).collect();
    found.extend(stuck(&mut samples, |view| {
        match ids.get(&*view.seat.owner) {
            Some(&id) => id.clone(),
            None => ObjectId::from(&view.workload),
        }
    }));
    let mut services = with(|subject| match subject.owner {
        _ if subject.template.finite => 0,
        owner => owner.map_or(1, |owner| owner.replicas.min(MAX_PODS as u32 / 10)),
    });
    found.extend(rollouts(&mut services));
    found
}

impl Subject<'_> {
    fn pod(&self, number: u32) -> Pod {
        let is_ordered = (self.owner).is_some_and(|owner| owner.kind == OwnerKind::StatefulSet);
        Pod {
            uid: format!("{}#{number}", self.id).into(),
            name: self.id.name.clone(),
            version: 1,
            index: is_ordered.then_some(number),
            template: self.template.clone(),
            gated: true,
            ..Pod::default()
        }
    }
}

/// Waiting pods that no freed quota would help. Faults of a queue are reported on the queue.
pub fn stuck(snapshot: &mut Snapshot, blame: impl Fn(&PodView) -> ObjectId) -> Vec<Finding> {
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    for view in snapshot.survey.pods.clone() {
        let Some(wait) = snapshot.survey.wait(&view.pod.uid) else {
            continue;
        };
        let id = blame(&view);
        let finding = |code| Finding::advised(code, Some(&id), &wait.text);
        let finding = match wait.reason {
            Reason::InvalidPod => finding(Code::InvalidSpec).at_what_it_names(),
            Reason::LocalQueueNotFound => finding(Code::DanglingReference).at(names::QUEUE_LABEL),
            Reason::PriorityClassNotFound => {
                finding(Code::DanglingReference).at(names::PRIORITY_CLASS_LABEL)
            }
            Reason::ResourceNotCovered | Reason::ExceedsMaximumQuota => {
                finding(Code::NeverFits).at("containers").at("resources")
            }
            Reason::NoMatchingFlavor => {
                let text = format!("{}; change the pod's placement or add a flavor", wait.text);
                Finding::advised(Code::NeverFits, Some(&id), &text).at("nodeSelector")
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
        let text = format!(
            "a rollout needs {} replicas at once, and {cause}; raise the quota, set maxUnavailable \
             to 1 or more, or annotate the ClusterQueue with {annotation}=Swap",
            u64::from(owner.replicas) + 1,
        );
        let id = ObjectId::from(&view.workload);
        let finding = Finding::advised(Code::RolloutDeadlock, Some(&id), &text).at("spec.strategy");
        found.extend((is_certain || headroom.exhausted).then(|| finding.warning()));
    }
    found
}
