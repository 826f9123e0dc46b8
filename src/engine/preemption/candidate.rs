//! What can be displaced, and what displacing it would cost.

use smallvec::SmallVec;

use super::Spending;
use crate::api::Time;
use crate::api::preemption::Rule;
use crate::engine::State;
use crate::engine::facts::OwnerKind;
use crate::engine::pods::{PodEntry, PodId, Stage};
use crate::engine::queues::Holder;
use crate::engine::quota::{Charge, Ledger, NodeId};
use crate::engine::workloads::HoldId;

/// What goes together or not at all.
#[derive(Clone)]
pub struct Candidate {
    pub target: Target,
    pub queue: NodeId,
    /// The lowest node above both the candidate and the preemptor.
    pub junction: NodeId,
    pub basis: Basis,
    pub rule: Rule,
    pub priority: i32,
    pub frees: Charge,
    /// It holds only a place or a seat, so nothing that runs is lost.
    pub idle: bool,
    pub spending: Vec<Spending>,
    pub over_budget: bool,
    /// A pod whose eviction was refused, and whether a deletion was too.
    pub refused: Option<(PodId, bool)>,
    /// Its owner is in the preemptor's chain.
    pub chained: bool,
    /// Its own release or claim is still on its way, so it cannot be displaced just yet.
    pub in_flux: bool,
    /// Its queue could evict the preemptor in turn.
    pub retaliates: bool,
    pub recreated: bool,
    pub started: (Time, Holder),
}

#[derive(Clone)]
pub enum Target {
    Pods(SmallVec<[PodId; 1]>),
    Seat(HoldId),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    /// The preemptor's side of the junction has room for the whole request.
    Hierarchy,
    /// `borrowWithinCohort` allows it.
    Borrowing,
    /// Only if the preemptor's queue ends within its nominal quota; or by fair sharing.
    Reclaim,
    OwnQueue,
}

impl Candidate {
    /// Candidates are used tier by tier.
    pub fn tier(&self) -> (bool, u8, i32) {
        let class = match self.basis {
            Basis::Hierarchy => 0,
            Basis::Borrowing | Basis::Reclaim => 1,
            Basis::OwnQueue => 2,
        };
        (!self.idle, class, self.priority)
    }

    pub fn is_within_budget(&self) -> bool {
        self.spending
            .iter()
            .all(|spending| spending.pods <= spending.allowed)
    }

    pub fn size(&self) -> usize {
        match &self.target {
            Target::Pods(pods) => pods.len(),
            Target::Seat(_) => 0,
        }
    }

    fn blank(queue: NodeId) -> Self {
        Self {
            target: Target::Pods(SmallVec::new()),
            queue,
            junction: queue,
            basis: Basis::OwnQueue,
            rule: Rule::InClusterQueue,
            priority: 0,
            frees: Charge::default(),
            idle: true,
            spending: Vec::new(),
            over_budget: false,
            refused: None,
            chained: false,
            in_flux: false,
            retaliates: false,
            recreated: true,
            started: (Time::default(), Holder::Pod(PodId::MIN)),
        }
    }
}

impl State {
    /// The pod, its gang, and the children that live in the room that these have reserved.
    pub fn unit(&self, id: PodId) -> SmallVec<[PodId; 1]> {
        let pod = &self.pods[id];
        let mut unit = self.gang_mates(id, |mate| {
            mate.stage == pod.stage
                && mate.queue == pod.queue
                && mate.is_pinned() == pod.is_pinned()
        });
        for parent in unit.clone() {
            let dependent = |child: &PodId| {
                let entry = &self.pods[*child];
                entry.stage == Stage::Running
                    && self.drawn_from_parent(*child).is_some()
                    && self.is_preemptible(entry)
            };
            let children: Vec<PodId> = self
                .children_of(parent)
                .filter(dependent)
                .filter(|c| !unit.contains(c))
                .collect();
            unit.extend(children);
        }
        unit
    }

    pub fn is_preemptible(&self, pod: &PodEntry) -> bool {
        !pod.is_pinned() && self.is_evictable(pod)
    }

    pub fn is_evictable(&self, pod: &PodEntry) -> bool {
        // No watch would report the end of a pod that cannot be given the label.
        let watchable = !(pod.unlabelled && pod.adoption_refused);
        watchable && pod.identity.is_some() && self.catalog.opted_in(pod.namespace()) == Some(true)
    }

    /// A candidate of the pods' own queue; the caller sets what depends on the preemptor.
    pub fn candidate(&self, pods: SmallVec<[PodId; 1]>, queue: NodeId) -> Candidate {
        let entries = || pods.iter().map(|id| &self.pods[*id]);
        let first = &self.pods[pods[0]];
        let idle = first.is_placed();
        // What a child needs beyond its parent's room is freed by a candidate of its own.
        let is_dependent = |id: &PodId| *id != pods[0] && self.drawn_from_parent(*id).is_some();
        let payers: SmallVec<[PodId; 1]> = pods
            .iter()
            .copied()
            .filter(|id| !is_dependent(id))
            .collect();
        let mut spending = Vec::new();
        entries()
            .filter_map(|pod| self.budgets.spending(&pod.fact))
            .for_each(|one| one.add_to(&mut spending));
        let refusal = |id: &PodId| Some((*id, self.pods[*id].standing_refusal()?.absolute));
        let gang_is_starting = || {
            !self
                .gang_mates(pods[0], |mate| {
                    mate.stage != first.stage
                        && mate
                            .links
                            .quota
                            .as_ref()
                            .is_some_and(|link| link.ledgers.contains(Ledger::Settled))
                })
                .iter()
                .all(|id| *id == pods[0])
        };
        Candidate {
            priority: entries()
                .map(|pod| pod.priority)
                .max()
                .unwrap_or(first.priority),
            frees: self.charge_of(&payers).minus(&self.left_behind(&pods)),
            idle,
            spending,
            refused: pods
                .iter()
                .filter(|_| !idle)
                .filter_map(refusal)
                .max_by_key(|refusal| refusal.1),
            in_flux: entries().any(|pod| match pod.stage {
                Stage::Placed(_) => pod
                    .claim
                    .is_some_and(|claim| !self.records.is_carried_out(claim)),
                _ => pod.fact.gated || pod.unlabelled,
            }) || gang_is_starting(),
            recreated: entries().all(|pod| self.is_recreated(pod)),
            started: (
                first
                    .grant
                    .as_ref()
                    .filter(|_| !idle)
                    .map_or(self.now, |g| g.released_at),
                Holder::Pod(pods[0]),
            ),
            target: Target::Pods(pods.clone()),
            ..Candidate::blank(queue)
        }
    }

    pub(super) fn seat_candidate(&self, id: HoldId, queue: NodeId) -> Candidate {
        let hold = &self.holds[id];
        Candidate {
            target: Target::Seat(id),
            priority: hold.priority,
            frees: hold.charge.clone(),
            started: (self.now, Holder::Seat(id)),
            ..Candidate::blank(queue)
        }
    }

    /// Whether evicting the pod loses no work that nobody will start again.
    fn is_recreated(&self, pod: &PodEntry) -> bool {
        match pod.fact.template.controller.as_ref() {
            Some(runner) if runner.kind == OwnerKind::Runner => {
                self.owners.get(&runner.uid).is_some_and(|r| r.idle)
            }
            controller => controller.is_some(),
        }
    }
}
