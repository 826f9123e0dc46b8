//! Who may be displaced, according to the preemptor's policies.

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use super::candidate::{Basis, Candidate, Target};
use super::sources::Source;
use super::{Ask, Hindrance};
use crate::api::preemption::Rule;
use crate::engine::State;
use crate::engine::pods::PodId;
use crate::engine::queues::{Holder, Holding};
use crate::engine::quota::NodeId;
use crate::engine::spec::Reclaim;

impl State {
    /// Spares building the candidate, of which a queue with one priority has very many.
    pub(super) fn is_senior(&self, ask: &Ask, source: &Source, holding: Holding) -> bool {
        let leader = &self.pods[ask.leader];
        let queued_at = |holder| match holder {
            Holder::Pod(id) => self.pods[id].ticket.history.queued_at,
            Holder::Seat(id) => self.holds[id].history.queued_at,
        };
        source.queue == ask.queue
            && holding.priority == leader.priority
            && queued_at(holding.holder.0) <= leader.ticket.history.queued_at
    }

    /// What would go with the holder, unless nobody may displace it or its gang is in `seen`.
    pub(super) fn displaceable(
        &self,
        holder: Holder,
        queue: NodeId,
        seen: &mut FxHashSet<PodId>,
    ) -> Option<Candidate> {
        match holder {
            Holder::Pod(id) if seen.contains(&id) => None,
            Holder::Pod(id) => {
                let pods = self.unit(id);
                if let gang @ Some(_) = self.pods[id].gang() {
                    seen.extend(pods.iter().filter(|mate| self.pods[**mate].gang() == gang));
                }
                let preemptible = pods.iter().all(|id| self.is_preemptible(&self.pods[*id]));
                preemptible.then(|| self.candidate(pods, queue))
            }
            Holder::Seat(id) if self.holds[id].assignment.never_preempt => None,
            Holder::Seat(id) => Some(self.seat_candidate(id, queue)),
        }
    }

    /// The candidate as this preemptor sees it, if it may displace it.
    pub(super) fn eligible(
        &self,
        ask: &Ask,
        source: &Source,
        candidate: Candidate,
        hindrance: &mut Hindrance,
    ) -> Option<Candidate> {
        let leader = &self.pods[ask.leader];
        let policy = self.queues[ask.queue].spec.preemption;
        let own_queue = source.queue == ask.queue;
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
        if candidate.priority > source.max_priority || senior {
            return None;
        }
        let is_ancestor =
            |id| matches!(&candidate.target, Target::Pods(pods) if pods.contains(&id));
        let is_kin = |id: &PodId| {
            owners.contains(&self.pods[*id].owner()) || self.ancestors(*id).any(is_ancestor)
        };
        if ask.members.iter().any(is_kin) {
            hindrance.kinship = true;
            return None;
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
        Some(Candidate {
            junction: source.junction,
            basis,
            rule,
            chained,
            retaliates: retaliates && !own_queue && !leader.demand.never_preempt,
            ..candidate
        })
    }
}
