//! Quota that a lost replica leaves to its successor.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::ops::Index;
use std::sync::Arc;
use std::time::Duration;

use crate::api::preemption::{Claimant, PodRef, Seat};
use crate::api::{Assignment, History, Name, Time};
use crate::engine::State;
use crate::engine::admission::{Leave, Verdict};
use crate::engine::pods::{PodId, Stage};
use crate::engine::queues::{Holder, Holding};
use crate::engine::quota::{Charge, Ledger, Ledgers, NodeId};
use crate::engine::timers::Timer;

/// Counted from the pod's end: a StatefulSet makes the successor only then.
pub(super) const EMPTY_SEAT_LIMIT: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HoldId(NonZeroU64);

pub struct Hold {
    pub pod: PodRef,
    pub seat: Seat,
    pub assignment: Arc<Assignment>,
    pub charge: Charge,
    pub priority: i32,
    pub history: History,
    /// `None` while it is in no ledger.
    queue: Option<NodeId>,
}

impl Hold {
    pub fn posting(&self) -> Option<(NodeId, Charge)> {
        Some((self.queue?, self.charge.clone()))
    }

    fn holding(&self, id: HoldId) -> Holding {
        Holding::idle(self.priority, Holder::Seat(id))
    }

    fn ledgers(&self) -> Ledgers {
        (Ledgers::settled() | Ledger::Lasting)
            .with_if(Ledger::Pinned, self.assignment.never_preempt)
    }
}

#[derive(Default)]
pub struct Holds(BTreeMap<HoldId, Hold>);

impl Index<HoldId> for Holds {
    type Output = Hold;

    fn index(&self, id: HoldId) -> &Hold {
        &self.0[&id]
    }
}

impl State {
    pub(super) fn draft_hold(&mut self, id: PodId) -> Option<Hold> {
        let pod = &self.pods[id];
        if !matches!(pod.stage, Stage::New | Stage::Placed(_) | Stage::Running) {
            return None;
        }
        let grant = pod
            .grant
            .as_ref()
            .filter(|grant| grant.overdraft.is_none() && grant.from_parent.is_none())?;
        let (assignment, queue, total) = (
            grant.charged_to.clone()?,
            pod.queue?,
            pod.demand.total.clone(),
        );
        let charge = self.price(queue, &assignment.flavors, &total);
        let pod = &self.pods[id];
        Some(Hold {
            pod: pod.reference(),
            seat: pod.seat(),
            assignment,
            charge,
            priority: pod.priority,
            history: pod.ticket.history,
            queue: None,
        })
    }

    /// The claimant was recreated while no engine was watching; the claim is its successor's.
    pub fn hold_for_lost_claimant(&mut self, queue: NodeId, claimant: &Claimant, queued_at: Time) {
        if !self
            .owners
            .get(&claimant.seat.owner)
            .is_some_and(|owner| owner.kind.keeps_seats())
        {
            return;
        }
        let assignment = Assignment {
            cluster_queue: self.queues[queue].name.clone(),
            ..Assignment::default()
        };
        let hold = Hold {
            pod: claimant.pod.clone(),
            seat: claimant.seat.clone(),
            assignment: Arc::new(assignment),
            charge: self.price(queue, &claimant.flavors, &claimant.requests),
            priority: claimant.priority,
            history: History {
                queued_at,
                ..History::default()
            },
            queue: None,
        };
        self.add_hold(hold);
    }

    pub(super) fn add_hold(&mut self, hold: Hold) {
        let id = HoldId(NonZeroU64::MIN.saturating_add(self.next_seq()));
        match self
            .pods
            .find(&hold.pod.uid)
            .filter(|pod| matches!(self.pods[*pod].stage, Stage::Stopping(_)))
        {
            Some(pod) => self.pods[pod].hold = Some(id),
            None => self
                .timers
                .set(Timer::Hold(id), self.now + EMPTY_SEAT_LIMIT),
        }
        self.families
            .entry(hold.seat.owner.clone())
            .or_default()
            .holds
            .push(id);
        self.work.families.insert(hold.seat.owner.clone());
        self.holds.0.insert(id, hold);
        self.file_hold(id);
    }

    pub fn start_hold_clock(&mut self, pod: PodId) {
        if let Some(id) = self.pods[pod].hold.take() {
            self.timers
                .set(Timer::Hold(id), self.now + EMPTY_SEAT_LIMIT);
        }
    }

    fn file_hold(&mut self, id: HoldId) {
        let Some(hold) = self.holds.0.get_mut(&id) else {
            return;
        };
        let queue = self.queues.find(&hold.assignment.cluster_queue);
        hold.queue = queue.filter(|queue| self.queues[*queue].fault.is_none());
        let Some(queue) = hold.queue else {
            return self.drop_hold(id);
        };
        self.forest.post(queue, &hold.charge, hold.ledgers());
        self.queues.file_holding(queue, hold.holding(id), true);
        let tree = self.queues.tree_mut(queue);
        tree.holds.insert(id);
        tree.unchecked = true;
        self.work.trees.insert(self.queues[queue].root);
        self.revision += 1;
    }

    /// Into a forest that has been built anew.
    pub fn refile_holds(&mut self) {
        for id in self.holds.0.keys().copied().collect::<Vec<_>>() {
            self.file_hold(id);
        }
    }

    pub fn drop_hold(&mut self, id: HoldId) {
        let Some(hold) = self.holds.0.remove(&id) else {
            return;
        };
        if let Some(family) = self.families.get_mut(&hold.seat.owner) {
            family.holds.retain(|other| *other != id);
        }
        self.work.families.insert(hold.seat.owner.clone());
        let Some(queue) = hold.queue else { return };
        self.forest.unpost(queue, &hold.charge, hold.ledgers());
        self.queues.file_holding(queue, hold.holding(id), false);
        self.queues.tree_mut(queue).holds.remove(&id);
        self.work.trees.insert(self.queues[queue].root);
        self.revision += 1;
    }

    /// A pod with an ordinal has found quota, so its seat needs holding no longer.
    pub fn drop_own_hold(&mut self, id: PodId) {
        let seat = self.pods[id].seat();
        let holds = self
            .families
            .get(&seat.owner)
            .filter(|_| seat.index.is_some())
            .map(|family| &family.holds);
        if let Some(&own) = holds
            .into_iter()
            .flatten()
            .find(|hold| self.holds[**hold].seat == seat)
        {
            self.drop_hold(own);
        }
    }

    /// Keeps only the seats that the owner still wants filled.
    pub(super) fn trim_holds(&mut self, owner: &Name, wanted: u32) {
        let family = &self.families[owner];
        let mut room = wanted.saturating_sub(family.holding);
        for id in family.holds.clone() {
            if room == 0 || self.is_retired(owner, self.holds[id].seat.index) {
                self.drop_hold(id);
            } else {
                room -= 1;
            }
        }
    }

    pub fn serve_heirs(&mut self, root: NodeId) {
        let mut refused: Vec<PodId> = Vec::new();
        for id in self.queues.tree(root).holds.clone() {
            let Some(hold) = self.holds.0.get(&id) else {
                continue;
            };
            let (Some(queue), Some(family)) = (hold.queue, self.families.get(&hold.seat.owner))
            else {
                continue;
            };
            let heir = family
                .waiting_at(hold.seat.index)
                .find(|pod| self.line_of(*pod) == Some(queue));
            if let Some(heir) = heir.filter(|heir| !refused.contains(heir)) {
                let heirs = self.gang_mates(heir, |pod| pod.stage == Stage::InLine);
                let is_peer = |other: &&HoldId| {
                    let other = &self.holds[**other];
                    other.queue == hold.queue
                        && heirs
                            .iter()
                            .any(|heir| self.pods[*heir].seat() == other.seat)
                };
                let seats: Vec<HoldId> = family.holds.iter().filter(is_peer).copied().collect();
                if !self.seat_heir(heir, queue, &seats) {
                    refused.push(heir);
                }
            }
        }
    }

    /// A successor that has grown may need several seats, and then victims besides.
    fn seat_heir(&mut self, heir: PodId, queue: NodeId, seats: &[HoldId]) -> bool {
        let mut verdict = None;
        let mut used = 0;
        while used < seats.len() && !matches!(verdict, Some(Verdict::Fits(_))) {
            let hold = &self.holds[seats[used]];
            self.forest.unpost(queue, &hold.charge, hold.ledgers());
            used += 1;
            let leave = Leave {
                preempt: used == seats.len(),
                overtake: true,
                ..Leave::default()
            };
            verdict = Some(self.assess(heir, queue, leave));
        }
        for id in &seats[..used] {
            let hold = &self.holds[*id];
            self.forest.post(queue, &hold.charge, hold.ledgers());
        }
        let Some(verdict @ (Verdict::Fits(_) | Verdict::Preempts(..))) = verdict else {
            return false;
        };
        seats[..used].iter().for_each(|id| self.drop_hold(*id));
        self.accept(verdict)
    }
}
