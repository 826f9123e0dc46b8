//! Releases placed pods once they also fit beside the pods that are still stopping.

use std::sync::Arc;

use crate::api::Reservation;
use crate::engine::State;
use crate::engine::effects::Exemption;
use crate::engine::pods::{PodId, Stage};
use crate::engine::quota::{Ledger, NodeId};
use crate::engine::requests::Task;
use crate::engine::waiting::{Reason, Wait};

impl State {
    pub(super) fn release_places(&mut self, root: NodeId) {
        for (_, id) in self.queues.tree(root).places.clone() {
            self.try_release(id);
        }
        self.advance_barrier(root);
    }

    pub(super) fn try_release(&mut self, id: PodId) {
        let pod = &self.pods[id];
        let (Stage::Placed(since), Some(queue)) = (&pod.stage, pod.queue) else {
            return;
        };
        let (since, claim) = (*since, pod.claim);
        // A take-over's chain must be on record before the pod that caused it starts.
        if claim.is_some_and(|claim| !self.records.is_saved(claim)) || self.awaits_take_over(queue)
        {
            return;
        }
        let pods = self.gang_mates(id, |pod| pod.is_placed());
        if pods.first() != Some(&id) {
            return;
        }
        let charge = self.charge_of(&pods);
        let first = self.queues[queue].placed.first();
        let in_turn = !self.queues[queue].spec.strict_fifo
            || first.is_none_or(|first| pods.contains(&first.pod));
        if !(in_turn || charge.is_empty()) || !self.forest.fits(queue, &charge, Ledger::Now) {
            return;
        }
        self.advance_barrier(queue);
        let oldest = self
            .queues
            .tree(queue)
            .places
            .first()
            .is_none_or(|first| first.0 == since);
        if !oldest && !self.forest.still_fits(queue, &charge, Ledger::Guarded) {
            return;
        }

        for id in pods {
            self.seal_grant(id, queue);
            self.send_release(id);
            self.relink(id);
        }
        if let Some(claim) = claim {
            self.spare_needless_victims(claim);
        }
    }

    /// Stops guarding the pods that were already stopping when the oldest place was taken.
    fn advance_barrier(&mut self, queue: NodeId) {
        let next = self.next_seq();
        let tree = self.queues.tree_mut(queue);
        tree.barrier = tree.places.first().map_or(next, |first| first.0);
        let passed: Vec<PodId> = tree
            .guarded
            .range(..(tree.barrier, PodId::MIN))
            .map(|entry| entry.1)
            .collect();
        for id in passed {
            self.relink(id);
        }
    }

    /// From here on the pod counts as running, until a newer version or a refusal says otherwise.
    pub fn send_release(&mut self, id: PodId) {
        let pod = &mut self.pods[id];
        pod.stage = Stage::Running;
        pod.judged = pod.fact.version;
        self.outbox.submit_for(Task::Release(id), pod.queue);
    }

    pub fn confirm_exemption(&mut self, id: PodId, exemption: Exemption) {
        let key = (self.pods[id].namespace().clone(), exemption);
        self.outbox
            .submit(Task::Confirm(key.0.clone(), key.1.clone()));
        self.unconfirmed.entry(key).or_default().insert(id);
    }

    /// The API server has confirmed that the pod, as it stood when asked, needs no quota.
    pub fn release_uncharged(&mut self, id: PodId, version: u64, exemption: &Exemption) {
        let Some(pod) = self.pods.get_mut(id) else {
            return;
        };
        let unchanged = pod.fact.version == version && !self.work.pods.contains(&id);
        if !unchanged
            || !matches!(&pod.stage, Stage::Parked(wait) if matches!(**wait, Wait { reason: Reason::AwaitingLookUp, .. }))
        {
            return;
        }
        pod.queue = None;
        pod.grant = (*exemption != Exemption::OptedOut).then(|| {
            Arc::new(Reservation {
                released_at: self.now,
                priority: pod.priority,
                history: pod.ticket.history,
                ..Reservation::default()
            })
        });
        self.send_release(id);
        self.relink(id);
    }
}
