//! A Deployment's surge pod at full quota: the old replica goes only once the new one runs, and the
//! new one runs only once the old one has gone.

use std::sync::Arc;

use std::cmp::Reverse;

use crate::api::Name;
use crate::api::preemption::Rule;
use crate::engine::State;
use crate::engine::admission::{Leave, Verdict};
use crate::engine::facts::{Owner, Readiness};
use crate::engine::pods::{PodEntry, PodId, Stage};
use crate::engine::preemption::{Candidate, Plan};
use crate::engine::quota::{Ledger, NodeId};
use crate::engine::requests::Task;
use crate::engine::spec::RolloutPolicy;

fn revision(pod: &PodEntry) -> u64 {
    pod.identity
        .as_ref()
        .map_or(0, |identity| identity.revision)
}

impl State {
    /// The pod's Deployment, if that has all its replicas without the pod.
    fn full_deployment(&self, id: PodId) -> Option<&Owner> {
        let key = self.pods[id].owner();
        let deployment = self
            .owners
            .get(key)
            .filter(|_| self.surging.contains(key))?;
        (self.families.get(key)?.holding >= deployment.replicas).then_some(deployment)
    }

    /// Where the queue has its own way through a rollout, the extra pods evict no bystander.
    pub fn is_surplus(&self, id: PodId, queue: NodeId) -> bool {
        self.queues[queue].spec.rollout != RolloutPolicy::Wait && self.full_deployment(id).is_some()
    }

    /// Whether no old replica will leave before this pod runs.
    pub fn blocks_rollout(&self, id: PodId) -> bool {
        self.full_deployment(id)
            .is_some_and(|deployment| deployment.max_unavailable == 0)
            && !self.old_replicas(id).is_empty()
    }

    /// Those that the Deployment would remove first come first.
    fn old_replicas(&self, id: PodId) -> Vec<PodId> {
        let pod = &self.pods[id];
        let is_old = |other: &PodEntry| {
            other.stage == Stage::Running
                && other.queue == pod.queue
                && revision(other) < revision(pod)
        };
        let mut old: Vec<PodId> = self
            .relatives(pod.owner())
            .filter(|(_, other)| is_old(other))
            .map(|(id, _)| id)
            .collect();
        old.sort_by_key(|id| {
            (
                self.pods[*id].fact.readiness == Readiness::Ready,
                Reverse(*id),
            )
        });
        old
    }

    fn relatives(&self, owner: &Name) -> impl Iterator<Item = (PodId, &PodEntry)> {
        let members = self
            .families
            .get(owner)
            .into_iter()
            .flat_map(|family| &family.members);
        members
            .map(|id| (*id, &self.pods[*id]))
            .filter(|(_, pod)| !pod.departed)
    }

    pub fn serve_surges(&mut self, root: NodeId) {
        for owner in self.surging.clone() {
            let newest = self
                .families
                .get(&owner)
                .and_then(|family| family.waiting_at(None).next());
            let Some((id, queue)) = newest.and_then(|id| Some((id, self.line_of(id)?))) else {
                continue;
            };
            if self.queues[queue].root != root || self.pods[id].gang().is_some() {
                continue;
            }
            match self.queues[queue].spec.rollout {
                RolloutPolicy::Wait => {}
                RolloutPolicy::Swap => self.swap(id, queue),
                RolloutPolicy::Overdraft => self.overdraw(id, queue),
            }
        }
    }

    /// One replica at a time, and only while the new ones come up: a broken image costs one.
    fn swap(&mut self, id: PodId, queue: NodeId) {
        let pod = &self.pods[id];
        let under_way = |(_, other): (PodId, &PodEntry)| match other.stage {
            Stage::Running => {
                revision(other) == revision(pod) && other.fact.readiness != Readiness::Ready
            }
            Stage::Parked(_) | Stage::InLine => revision(other) < revision(pod),
            _ => true,
        };
        // A new replica that others have displaced would only be displaced again.
        let displaced = |other: PodId| self.chain(other).iter().any(|owner| owner != pod.owner());
        if self.families[pod.owner()].waiting_at(None).any(displaced) {
            return;
        }
        if !self.blocks_rollout(id) || self.relatives(pod.owner()).any(under_way) {
            return;
        }
        let swappable = |old: PodId| {
            let pod = &self.pods[old];
            let victim = Candidate {
                rule: Rule::RolloutSwap,
                ..self.candidate(self.unit(old), queue)
            };
            let free = victim.is_within_budget() && victim.refused.is_none() && !victim.in_flux;
            (free && self.is_preemptible(pod)).then_some((victim, pod.ticket.history.queued_at))
        };
        let Some((victim, queued_at)) = self.old_replicas(id).into_iter().find_map(swappable)
        else {
            return;
        };

        self.forest.unpost(queue, &victim.frees, Ledger::Settled);
        let verdict = self.assess(
            id,
            queue,
            Leave {
                overtake: true,
                ..Leave::default()
            },
        );
        self.forest.post(queue, &victim.frees, Ledger::Settled);
        if let Verdict::Fits(offer) = verdict {
            // The seat passes to the new pod, and with it the place in line.
            let history = &mut self.pods[id].ticket.history;
            history.queued_at = history.queued_at.min(queued_at);
            let needed = !self.forest.fits(queue, &offer.charge, Ledger::Settled);
            let plan = needed.then(|| Plan {
                victims: vec![victim],
                height: offer.height,
                spares_own_queue: false,
            });
            self.place(&offer, plan, None);
        }
    }

    /// The pod is charged only for what it needs beyond an old replica, so bystanders see no change.
    fn overdraw(&mut self, id: PodId, queue: NodeId) {
        let pod = &self.pods[id];
        let Some(deployment) = self.full_deployment(id) else {
            return;
        };
        let has_loan = |other: &PodEntry| {
            matches!(other.stage, Stage::Placed(_) | Stage::Running)
                && other
                    .grant
                    .as_ref()
                    .is_some_and(|grant| grant.overdraft.is_some())
        };
        let loans = self
            .relatives(pod.owner())
            .filter(|(_, other)| has_loan(other))
            .count();
        let barred = |other: PodId| {
            self.follows_eviction(other, Rule::OverdraftExpired)
                .is_some()
        };
        let expired = self.families[pod.owner()].waiting_at(None).any(barred);
        if loans >= deployment.max_surge as usize
            || expired
            || pod.demand.never_preempt
            || !pod.demand.reserve.is_empty()
        {
            return;
        }
        let Some(&old) = self
            .old_replicas(id)
            .iter()
            .filter(|old| !has_loan(&self.pods[**old]))
            .nth(loans)
        else {
            return;
        };
        let leave = Leave {
            overtake: true,
            credit: self.charge_of(&[old]),
            ..Leave::default()
        };
        if let Verdict::Fits(offer) = self.assess(id, queue, leave) {
            self.place(&offer, None, Some(self.now + self.settings.max_overdraft));
        }
    }

    /// A loan is the first to get the quota that an old replica frees.
    pub fn settle_overdrafts(&mut self, root: NodeId) {
        for id in self.queues.tree(root).overdrafts.clone() {
            let pod = &self.pods[id];
            let grant = pod.grant.as_ref().filter(|_| !pod.fact.gated);
            let loan = grant.and_then(|grant| {
                Some((
                    pod.queue?,
                    grant.charged_to.clone()?,
                    grant.overdraft.clone()?,
                ))
            });
            let Some((queue, granted, loan)) = loan else {
                continue;
            };
            let owed = self.price(queue, &granted.flavors, &loan.amounts);
            if self.forest.fits(queue, &owed, Ledger::Settled) {
                let pod = &mut self.pods[id];
                if let Some(grant) = &mut pod.grant {
                    Arc::make_mut(grant).overdraft = None;
                }
                pod.grant_unsaved = true;
                self.outbox.submit(Task::Adopt(id));
                self.relink(id);
            }
        }
    }
}
