//! Takes and gives up places in the settled ledger.

use super::{Leave, Offer, Verdict};
use crate::api::Time;
use crate::api::preemption::Phase;
use crate::engine::State;
use crate::engine::pods::{PodId, Stage};
use crate::engine::preemption::Plan;
use crate::engine::quota::{Charge, Ledger, NodeId};

impl State {
    /// Acts on a verdict. Returns whether the pod got a place.
    pub fn accept(&mut self, verdict: Verdict) -> bool {
        match verdict {
            Verdict::Fits(offer) => self.place(&offer, None, None),
            Verdict::Preempts(offer, plan) => self.place(&offer, Some(plan), None),
            Verdict::Blocked(_) => return false,
        }
        true
    }

    /// With `overdraft_until`, the offer's credit is a loan; without, it is the parent's room.
    pub fn place(&mut self, offer: &Offer, plan: Option<Plan>, overdraft_until: Option<Time>) {
        for set in &offer.sets {
            let flavors = self.flavor_table(offer.queue, &set.demand, set.flavors.iter().copied());
            for &id in &set.pods {
                let mut grant = self.draft_grant(id, offer.queue, flavors.clone());
                self.apply_credit(id, offer.queue, &mut grant, &offer.credit, overdraft_until);
                self.pods[id].grant = Some(grant.into());
            }
        }
        let pods: Vec<PodId> = offer.pods().collect();
        if let Some(plan) = plan {
            self.open_claim(offer.queue, &pods, plan.victims);
        }
        self.take_place(&pods);
        self.try_release(pods[0]);
    }

    /// The pods have their grants.
    pub fn take_place(&mut self, pods: &[PodId]) {
        let since = self.next_seq();
        for &id in pods {
            self.pods[id].stage = Stage::Placed(since);
            self.relink(id);
            self.drop_own_hold(id);
        }
        if let Some(gang) = self.pods[pods[0]]
            .gang()
            .and_then(|key| self.gangs.get_mut(key))
        {
            gang.ready.clear();
            gang.placed = pods.len();
        }
    }

    /// Sends the pod back to the line, with the members of its gang that have not been released.
    pub fn unplace(&mut self, id: PodId, claim_ends_as: Phase) {
        let mut pods = self.gang_mates(id, |pod| pod.is_placed());
        if !pods.contains(&id) {
            pods.push(id);
        }
        if let Some(claim) = self.pods[id].claim {
            self.end_claim(claim, claim_ends_as);
        }
        for id in pods {
            self.pods[id].stage = Stage::InLine;
            self.relink(id);
        }
    }

    /// After settled usage has grown unchecked, or the limits have changed, keeps the places that
    /// still fit: claims first, then gangs that have begun to start, then the rest by age.
    pub(super) fn recheck_places(&mut self, root: NodeId) {
        let mut ousted = Vec::new();
        while std::mem::take(&mut self.queues.tree_mut(root).unchecked) {
            ousted.extend(self.oust_one_round(root));
        }
        // They plan again before the successors of their victims can take the room back.
        for id in ousted {
            if let Some(key) = self.pods[id].gang().cloned() {
                self.review_gang(&key);
            }
            if let Some(queue) = self.line_of(id) {
                let leave = Leave {
                    overtake: true,
                    ..Leave::in_turn(self.room_in_parent(id))
                };
                let verdict = self.assess(id, queue, leave);
                self.accept(verdict);
            }
        }
    }

    /// Returns the claimants that lost their place.
    fn oust_one_round(&mut self, root: NodeId) -> Vec<PodId> {
        let tree = self.queues.tree(root);
        let mut places: Vec<_> = tree.places.iter().copied().collect();
        places.sort_by_key(|&(since, id)| (self.pods[id].claim.is_none(), since));
        let holds: Vec<_> = tree.holds.iter().copied().collect();
        let postings: Vec<(NodeId, Charge)> = places
            .iter()
            .filter_map(|(_, id)| self.pods[*id].links.quota.as_ref())
            .map(|link| (link.queue, Charge::clone(&link.charge)))
            .chain(holds.iter().filter_map(|id| self.holds[*id].posting()))
            .collect();

        // Everything is put back before anything is changed, so that the ledger stays whole.
        for (queue, charge) in &postings {
            self.forest.unpost(*queue, charge, Ledger::Settled);
        }
        let claims = places.partition_point(|(_, id)| self.pods[*id].claim.is_some());
        let mut fitting = Vec::new();
        let mut gang_rests = Vec::new();
        for (index, (queue, charge)) in postings.iter().enumerate() {
            if index == claims {
                gang_rests = self.suppose_gang_rests(root);
            }
            let valid = places
                .get(index)
                .is_none_or(|&(_, id)| self.grant_holds(id, *queue));
            let fits = valid && self.forest.fits(*queue, charge, Ledger::Settled);
            if fits {
                self.forest.post(*queue, charge, Ledger::Settled);
            }
            fitting.push(fits);
        }
        for ((queue, charge), _) in postings.iter().zip(&fitting).filter(|(_, fits)| !**fits) {
            self.forest.post(*queue, charge, Ledger::Settled);
        }
        for (queue, charge) in gang_rests {
            self.forest.unpost(queue, &charge, Ledger::Settled);
        }

        let mut claimants = Vec::new();
        for index in (0..fitting.len()).filter(|index| !fitting[*index]) {
            match places.get(index) {
                Some(&(_, id)) => {
                    if index < claims {
                        claimants.extend(self.gang_mates(id, |pod| pod.is_placed()));
                    }
                    if self.pods[id].is_placed() {
                        self.unplace(id, Phase::Abandoned);
                    }
                }
                None => self.drop_hold(holds[index - places.len()]),
            }
        }
        claimants
    }

    /// Posts what the missing members of running gangs need, as far as it fits.
    fn suppose_gang_rests(&mut self, root: NodeId) -> Vec<(NodeId, Charge)> {
        let mut supposed = Vec::new();
        for id in self.queues.tree(root).favoured.clone() {
            if let Some(queue) = self.line_of(id).filter(|_| self.pods[id].gang().is_some())
                && let Verdict::Fits(offer) = self.assess(
                    id,
                    queue,
                    Leave {
                        overtake: true,
                        ..Leave::default()
                    },
                )
            {
                self.forest.post(queue, &offer.charge, Ledger::Settled);
                supposed.push((queue, offer.charge));
            }
        }
        supposed
    }

    fn grant_holds(&self, id: PodId, queue: NodeId) -> bool {
        let pod = &self.pods[id];
        pod.assignment().is_some_and(|granted| {
            let within_nominal = |(pair, _)| {
                self.forest.used(queue, pair, Ledger::Pinned) <= self.forest.quota(queue, pair)
            };
            self.flavors_hold(queue, &pod.demand, &granted.flavors)
                && (!granted.never_preempt || self.charge_of(&[id]).iter().all(within_nominal))
        })
    }
}
