//! A look at a cluster through an engine that has only just read it, and whose requests go nowhere.

use serde::Serialize;

use super::Wait;
use crate::api::preemption::{PodRef, Seat};
use crate::api::{History, Name, Resources, Time};
use crate::engine::State;
use crate::engine::admission::{Block, Verdict};
use crate::engine::facts::OwnerKind;
use crate::engine::pods::{PodEntry, PodId, Stage};
use crate::engine::quota::Ledger;
use crate::engine::report::Report;

/// `report` and `pods` show the cluster as it is. The methods answer for the moment after
/// everything that is due has been done.
pub struct Survey {
    pub time: Time,
    pub report: Report,
    /// Pods that have not ended. Each ClusterQueue's line is in order.
    pub pods: Vec<PodView>,
    pub(super) state: State,
}

#[derive(Clone, Debug)]
pub struct PodView {
    pub pod: PodRef,
    pub workload: Workload,
    pub seat: Seat,
    pub state: PodState,
    pub local_queue: Option<Name>,
    pub cluster_queue: Option<Name>,
    pub priority: i32,
    pub created_at: Time,
    pub history: History,
    pub requests: Resources,
    /// The waiting annotation.
    pub recorded: Option<Name>,
    /// From 1, among the pods of its ClusterQueue that wait for quota.
    pub position: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum PodState {
    Waiting,
    Released,
    Stopping,
}

/// A pod's top controller, or the pod itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Workload {
    pub namespace: Name,
    pub kind: &'static str,
    pub name: Name,
}

/// Whether a released pod's queue could take one more like it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Headroom {
    /// How many the queue could hold if the tree were idle.
    pub most: u64,
    /// Pods that never end leave no room, and cannot be preempted.
    pub exhausted: bool,
}

impl State {
    pub fn survey(mut self) -> Survey {
        // Dry runs are not sent, and would keep every gang waiting.
        for (_, pod) in self.pods.iter_mut() {
            pod.rehearsed = true;
        }
        self.catch_up();
        let (report, pods) = (self.summarize(), self.view_pods());
        self.decide();
        Survey {
            time: self.now,
            report,
            pods,
            state: self,
        }
    }

    fn view_pods(&self) -> Vec<PodView> {
        let present = self.pods.iter().filter(|(_, pod)| pod.stage != Stage::Over);
        let mut pods: Vec<_> = present.collect();
        pods.sort_by_key(|(id, pod)| (pod.queue, !pod.is_placed(), pod.rank(*id)));
        let mut last = (None, 0);
        let view = |(_, pod): (PodId, &PodEntry)| {
            if last.0 != pod.queue {
                last = (pod.queue, 0);
            }
            let in_line = matches!(pod.stage, Stage::InLine | Stage::Placed(_));
            last.1 += u32::from(in_line);
            PodView {
                pod: pod.reference(),
                workload: self.workload(pod),
                seat: Seat {
                    owner: pod.owner().clone(),
                    index: pod.fact.index,
                },
                state: match pod.stage {
                    _ if pod.fact.gated => PodState::Waiting,
                    Stage::Stopping(_) => PodState::Stopping,
                    _ => PodState::Released,
                },
                local_queue: pod.local_queue.clone(),
                cluster_queue: pod.queue.map(|queue| self.queues[queue].name.clone()),
                priority: pod.priority,
                created_at: pod.fact.created_at,
                history: pod.ticket.history,
                requests: pod.fact.template.requests.clone(),
                recorded: pod.fact.waiting.clone(),
                position: in_line.then_some(last.1),
            }
        };
        pods.into_iter().map(view).collect()
    }

    pub(super) fn workload(&self, pod: &PodEntry) -> Workload {
        let direct = pod.fact.template.controller.as_ref();
        let above = direct.and_then(|direct| self.owners.get(&direct.uid)?.controller.as_ref());
        let top = above.or(direct);
        Workload {
            namespace: pod.namespace().clone(),
            kind: top.map_or("Pod", |top| match top.kind {
                OwnerKind::Deployment => "Deployment",
                OwnerKind::ReplicaSet => "ReplicaSet",
                OwnerKind::StatefulSet => "StatefulSet",
                OwnerKind::Job => "Job",
                OwnerKind::Runner => "EphemeralRunner",
                OwnerKind::Other => "Owner",
            }),
            name: top.map_or(&pod.fact.name, |top| &top.name).clone(),
        }
    }
}

impl Survey {
    pub fn has_fair_sharing(&self) -> bool {
        self.state.settings.fair_sharing.is_some()
    }

    /// `None` for a pod that does not wait, or whose release is due.
    pub fn wait(&mut self, uid: &str) -> Option<Wait> {
        self.state.explain(self.state.pods.find(uid)?)
    }

    /// `None` unless the pod is charged to a queue.
    pub fn headroom(&mut self, uid: &str) -> Option<Headroom> {
        let state = &mut self.state;
        let id = state.pods.find(uid)?;
        let pod = &state.pods[id];
        let queue = pod.queue.filter(|_| pod.stage == Stage::Running)?;
        let per_group = state.queues[queue].groups.iter().filter_map(|group| {
            let suitable =
                (group.flavors.iter()).filter(|entry| pod.demand.mismatch(&entry.flavor).is_none());
            let per_flavor = suitable.map(|entry| {
                let per_resource =
                    (group.resources.iter().zip(&entry.pairs)).filter_map(|(resource, pair)| {
                        let amount = pod.demand.total.get(resource)?.millis();
                        state.forest.potential(queue, *pair).checked_div(amount)
                    });
                per_resource.min()
            });
            per_flavor.sum::<Option<i128>>()
        });
        let most = per_group.min().and_then(|most| most.try_into().ok());
        let exhausted = match state.assess_in_turn(id, queue) {
            Verdict::Blocked(Block::Short { charge, .. }) => {
                !state.forest.fits(queue, &charge, Ledger::Lasting)
            }
            _ => false,
        };
        Some(Headroom {
            most: most.unwrap_or(u64::MAX),
            exhausted,
        })
    }
}
