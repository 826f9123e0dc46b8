//! Moves a pod to the stage that its facts call for. New, changed, relisted and adopted pods all
//! come through [`State::refresh`].

use std::time::Duration;

use super::route::Route;
use super::{PodId, Stage};
use crate::api::preemption::Phase;
use crate::api::{Reservation, Time};
use crate::engine::State;
use crate::engine::facts::{PodPhase, Readiness};
use crate::engine::requests::Task;
use crate::engine::waiting::{Reason, Wait};

/// How long after its `deletionTimestamp` a pod stays charged when its node never answers.
pub const DEAD_NODE_PATIENCE: Duration = Duration::from_secs(30);

impl State {
    pub fn refresh(&mut self, id: PodId) {
        let Some(pod) = self.pods.get(id) else { return };
        let fact = &pod.fact;
        let ended = pod.gone || matches!(fact.phase, PodPhase::Succeeded | PodPhase::Failed);
        let written_off =
            |deleted_at: Time| fact.gated || self.now >= deleted_at + DEAD_NODE_PATIENCE;
        let over = ended || fact.deleted_at.is_some_and(written_off);
        let (gated, deleted, gone) = (fact.gated, fact.deleted_at.is_some(), pod.gone);
        if !gone {
            self.identify(id);
        }
        if !gated
            && matches!(
                self.pods[id].stage,
                Stage::Parked(_) | Stage::InLine | Stage::Placed(_) | Stage::Running
            )
        {
            self.note_release(id);
        }

        if over {
            self.depart(id);
            self.pods[id].stage = Stage::Over;
            self.start_hold_clock(id);
        } else if gated {
            self.refresh_gated(id);
        } else {
            self.refresh_released(id, deleted);
        }
        self.pods[id].reshaped = false;
        self.relink(id);
        if gone {
            self.overdue.remove(&id);
            self.pods.remove(id);
        }
    }

    /// The gate is seen to be gone, by podgate's patch or by an administrator's.
    fn note_release(&mut self, id: PodId) {
        let pod = &self.pods[id];
        if !pod.links.shows_gate() {
            return;
        }
        match (&pod.stage, pod.queue) {
            (Stage::Running, _) => {}
            (Stage::Placed(_), Some(queue)) => self.seal_grant(id, queue),
            _ => self.pods[id].grant = None,
        }
        let pod = &mut self.pods[id];
        pod.refusal = None;
        if let Some(origin) = pod.ticket.origin.take() {
            self.close_seat(origin);
        }
        self.leave_claim(id, Phase::Fulfilled);
    }

    fn refresh_released(&mut self, id: PodId, deleted: bool) {
        self.settle_grant(id, deleted);
        let pod = &mut self.pods[id];
        if pod.fact.readiness == Readiness::Ready {
            pod.ticket.history.ready_timeouts = 0;
        }
        if deleted {
            self.depart(id);
            if !matches!(self.pods[id].stage, Stage::Stopping(_)) {
                self.pods[id].stage = Stage::Stopping(self.next_seq());
            }
        } else if pod.doom.is_none() || pod.stage == Stage::Over {
            // A status writer can take back the end of a pod, also that of a victim.
            pod.doom = None;
            pod.stage = Stage::Running;
            pod.departed = false;
            if self.expulsion(id).is_some_and(|(due, _)| due <= self.now) {
                self.overdue.insert(id);
            }
        }
    }

    /// Takes the grant from the pod's record, or adopts a pod that has none.
    fn settle_grant(&mut self, id: PodId, deleted: bool) {
        let pod = &mut self.pods[id];
        pod.grant_unsaved &= pod.fact.reservation != pod.grant;
        if let Some(record) = pod.fact.reservation.as_ref().filter(|_| !pod.grant_unsaved) {
            if pod.grant.as_ref() != Some(record) {
                pod.ticket.history = record.history;
            }
            pod.grant = Some(record.clone());
        }
        let opted_in = self.catalog.opted_in(pod.namespace());
        if pod.grant.is_none() && opted_in == Some(true) && pod.identity.is_some() {
            self.pods[id].grant = self.adoption(id).map(Into::into);
        }
        let pod = &self.pods[id];
        let unwritten =
            pod.grant.is_some() && (pod.unlabelled || pod.grant != pod.fact.reservation);
        if unwritten && !deleted && opted_in == Some(true) {
            self.outbox.submit(Task::Adopt(id));
        }
        self.follow_grant(id);
    }

    fn adoption(&mut self, id: PodId) -> Option<Reservation> {
        self.find_queue(id);
        let queue = self.pods[id].queue?;
        let pod = &self.pods[id];
        let priority = self.find_priority(id).unwrap_or(pod.fact.template.priority);
        let history = pod.ticket.history;
        let flavors = self.likely_flavors(id, queue);
        Some(Reservation {
            charged_to: Some(self.assignment(id, queue, flavors)),
            released_at: self.now,
            priority,
            history,
            adopted: true,
            ..Reservation::default()
        })
    }

    /// Points the pod at the queue in its grant, whatever its labels say by now.
    fn follow_grant(&mut self, id: PodId) {
        let priority = self.find_priority(id);
        let pod = &mut self.pods[id];
        pod.queue = None;
        let Some(grant) = &pod.grant else { return };
        pod.priority = priority.unwrap_or(grant.priority);
        let Some(assignment) = &grant.charged_to else {
            return;
        };
        // No webhook strips a forged record from a pod outside the opted-in namespaces.
        if self.catalog.opted_in(pod.namespace()) == Some(false)
            && !self.catalog.gives_access(pod.namespace(), assignment)
        {
            return;
        }
        pod.queue = self.queues.find(&assignment.cluster_queue);
        if pod.queue.is_none() {
            let (name, cohort) = (assignment.cluster_queue.clone(), assignment.cohort.clone());
            self.catalog.deleted_queues.entry(name).or_insert(cohort);
            self.work.configuration = true;
        }
        pod.local_queue = Some(assignment.local_queue.clone());
    }

    fn refresh_gated(&mut self, id: PodId) {
        let pod = &mut self.pods[id];
        pod.departed = false;
        match pod.stage {
            Stage::New => self.welcome(id),
            // The patch may land until a newer version shows that it cannot.
            Stage::Running if pod.judged == pod.fact.version => return self.follow_grant(id),
            _ => {}
        }

        let route = self.route(id);
        let pod = &self.pods[id];
        let unchanged = match (&route, pod.assignment()) {
            (Ok(Route::Line(queue)), Some(granted)) => {
                !pod.reshaped
                    && granted.cluster_queue == self.queues[*queue].name
                    && pod.local_queue.as_ref() == Some(&granted.local_queue)
            }
            _ => false,
        };
        match pod.stage {
            Stage::Placed(_) if unchanged => return,
            Stage::Running if unchanged => return self.send_release(id),
            Stage::Placed(_) | Stage::Running => self.unplace(id, Phase::Abandoned),
            _ => {}
        }
        self.pods[id].stage = match route {
            Ok(Route::Line(_)) => {
                self.inherit_parents_place(id);
                Stage::InLine
            }
            Ok(Route::Exempt(exemption)) => {
                self.confirm_exemption(id, exemption);
                let text = "podgate is checking with the API server that the pod needs no quota";
                Stage::Parked(Box::new(Wait::new(Reason::AwaitingLookUp, text)))
            }
            Err(wait) => Stage::Parked(Box::new(wait)),
        };
        if let Some(at) = self.pods[id]
            .standing_refusal()
            .and_then(|refusal| refusal.retry_at)
        {
            self.outbox.submit_at(Task::RehearseRelease(id), at);
        }
        self.work.gangs.extend(self.pods[id].gang().cloned());
        self.revision += 1;
    }

    /// When the pod next needs a look although none of its facts has changed.
    pub(super) fn deadline(&self, id: PodId) -> Option<Time> {
        let pod = &self.pods[id];
        let deadline = match pod.stage {
            Stage::Stopping(_) => pod.fact.deleted_at? + DEAD_NODE_PATIENCE,
            Stage::Running => self.expulsion(id)?.0,
            Stage::Parked(_) => self.backoff_end(id)?,
            _ => return None,
        };
        Some(deadline).filter(|deadline| *deadline > self.now)
    }
}
