//! Who may be displaced, according to the preemptor's policies.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use super::candidate::{Basis, Candidate, Target};
use super::{Ask, Hindrance};
use crate::api::preemption::Rule;
use crate::engine::State;
use crate::engine::config::{Reclaim, Within};
use crate::engine::pods::PodId;
use crate::engine::queues::Holder;
use crate::engine::quota::{Charge, NodeId};

/// Where candidates are taken from, and up to which priority.
struct Source {
    queue: NodeId,
    junction: NodeId,
    covered: bool,
    max_priority: i32,
}

impl State {
    /// Sorted by tier, then newest first.
    pub(super) fn candidates(
        &mut self,
        ask: &Ask,
        charge: &Charge,
        contested: &Charge,
        hindrance: &mut Hindrance,
    ) -> Vec<Candidate> {
        let priority = self.pods[ask.leader].priority;
        let own_limit = match self.queues[ask.queue].spec.preemption.within {
            Within::Never => None,
            Within::LowerPriority => priority.checked_sub(1),
            Within::LowerOrNewerEqualPriority => Some(priority),
        };
        let mut found = Vec::new();
        if let Some(max_priority) = own_limit {
            let own = Source {
                queue: ask.queue,
                junction: ask.queue,
                covered: false,
                max_priority,
            };
            self.gather(ask, &own, contested, hindrance, &mut found);
        }
        for source in self.sources_elsewhere(ask, charge, contested, !found.is_empty()) {
            self.gather(ask, &source, contested, hindrance, &mut found);
        }

        // Taking all of them would not be enough.
        let total = |pair| {
            found
                .iter()
                .map(|candidate| candidate.frees.get(pair))
                .sum::<i128>()
        };
        if contested.iter().any(|(pair, short)| total(pair) < short) {
            return Vec::new();
        }
        found.sort_by_key(|candidate| (candidate.tier(), Reverse(candidate.started)));
        found
    }

    fn sources_elsewhere(
        &mut self,
        ask: &Ask,
        charge: &Charge,
        contested: &Charge,
        has_own: bool,
    ) -> Vec<Source> {
        let (queue, priority) = (ask.queue, self.pods[ask.leader].priority);
        let policy = self.queues[queue].spec.preemption;
        let limit = match policy.reclaim {
            Reclaim::Never => None,
            Reclaim::LowerPriority => priority.checked_sub(1),
            Reclaim::Any => Some(i32::MAX),
        };
        let Some(limit) = limit else {
            return Vec::new();
        };
        let fair = self.settings.fair_sharing.is_some();
        let needed: Charge = contested
            .iter()
            .map(|(pair, _)| (pair, charge.get(pair)))
            .collect();
        let owed = self.forest.within_nominal(queue, &needed);
        let may_end_within_nominal = self.forest.within_nominal(queue, charge) || has_own;
        let cover = self.forest.lowest_cover(queue, charge);

        let mut sources = Vec::new();
        let (mut side, mut covered) = (queue, false);
        while let Some(junction) = self.forest.parent(side) {
            covered |= cover == Some(side);
            let max_priority = if fair || covered || may_end_within_nominal {
                Some(limit)
            } else {
                policy
                    .borrow_threshold
                    .zip(priority.checked_sub(1))
                    .map(|(a, b)| a.min(b).min(limit))
            };
            if let Some(max_priority) = max_priority {
                // Unless its own victims lower it, the preemptor's share rules out the smaller sides.
                let floor = (fair && !owed && !has_own)
                    .then(|| self.forest.supposing(queue, charge, |f| f.share(side)));
                let larger =
                    |node: &NodeId| floor.is_none_or(|floor| self.forest.share(*node) >= floor);
                let others = self
                    .forest
                    .children(junction)
                    .iter()
                    .copied()
                    .filter(|node| *node != side);
                let mut open: Vec<NodeId> = others
                    .filter(|node| self.forest.borrows_any(*node, contested))
                    .filter(larger)
                    .collect();
                while let Some(node) = open.pop() {
                    if self
                        .queues
                        .get(node)
                        .is_some_and(|queue| queue.fault.is_none())
                    {
                        sources.push(Source {
                            queue: node,
                            junction,
                            covered,
                            max_priority,
                        });
                    }
                    open.extend(
                        self.forest
                            .children(node)
                            .iter()
                            .filter(|child| self.forest.borrows_any(**child, contested)),
                    );
                }
            }
            side = junction;
        }
        sources
    }

    fn gather(
        &self,
        ask: &Ask,
        source: &Source,
        contested: &Charge,
        hindrance: &mut Hindrance,
        found: &mut Vec<Candidate>,
    ) {
        let leader = &self.pods[ask.leader];
        let policy = self.queues[ask.queue].spec.preemption;
        let own_queue = source.queue == ask.queue;
        let holders = self.queues[source.queue].holders.iter();
        let mut seen = FxHashSet::default();
        for &(_, holder) in holders.take_while(|entry| entry.0 <= source.max_priority) {
            let candidate = match holder {
                Holder::Pod(id) if seen.contains(&id) => continue,
                Holder::Pod(id) => {
                    let pods = self.unit(id);
                    if self.pods[id].gang().is_some() {
                        seen.extend(
                            pods.iter()
                                .filter(|mate| self.pods[**mate].gang() == self.pods[id].gang())
                                .copied(),
                        );
                    }
                    if !pods.iter().all(|id| self.is_preemptible(&self.pods[*id])) {
                        continue;
                    }
                    self.candidate(pods, source.queue)
                }
                Holder::Seat(id) if self.holds[id].assignment.never_preempt => continue,
                Holder::Seat(id) => self.seat_candidate(id, source.queue),
            };
            let (owners, queued_at): (SmallVec<[_; 1]>, _) = match &candidate.target {
                Target::Pods(pods) => (
                    pods.iter().map(|id| self.pods[*id].owner()).collect(),
                    pods.iter()
                        .map(|id| self.pods[*id].ticket.history.queued_at)
                        .min(),
                ),
                Target::Seat(id) => (
                    smallvec![&self.holds[*id].seat.owner],
                    Some(self.holds[*id].history.queued_at),
                ),
            };
            let senior = own_queue
                && candidate.priority == leader.priority
                && queued_at <= Some(leader.ticket.history.queued_at);
            if candidate.priority > source.max_priority
                || senior
                || !candidate.frees.overlaps(contested)
            {
                continue;
            }
            let is_ancestor =
                |id| matches!(&candidate.target, Target::Pods(pods) if pods.contains(&id));
            let is_kin = |id: &PodId| {
                owners.contains(&self.pods[*id].owner()) || self.ancestors(*id).any(is_ancestor)
            };
            if ask.members.iter().any(is_kin) {
                hindrance.kinship = true;
                continue;
            }

            let below_threshold = policy
                .borrow_threshold
                .is_some_and(|max| candidate.priority <= max);
            let (basis, rule) = match (own_queue, source.covered) {
                (true, _) => (Basis::OwnQueue, Rule::InClusterQueue),
                (_, true) => (Basis::Hierarchy, Rule::InCohortReclamation),
                _ if below_threshold
                    && candidate.priority < leader.priority
                    && self.settings.fair_sharing.is_none() =>
                {
                    (Basis::Borrowing, Rule::InCohortReclaimWhileBorrowing)
                }
                _ => (Basis::Reclaim, Rule::InCohortReclamation),
            };
            let retaliates = match self.queues[source.queue].spec.preemption.reclaim {
                Reclaim::Never => false,
                Reclaim::LowerPriority => leader.priority < candidate.priority,
                Reclaim::Any => true,
            };
            let chained = ask
                .members
                .iter()
                .any(|id| self.chain(*id).iter().any(|owner| owners.contains(&owner)));
            found.push(Candidate {
                junction: source.junction,
                basis,
                rule,
                chained,
                retaliates: retaliates && !own_queue && !leader.demand.never_preempt,
                ..candidate
            });
        }
    }
}
