//! Evictions that free quota for nobody in particular: drains and time limits.

use crate::api::Time;
use crate::api::preemption::Rule;
use crate::engine::State;
use crate::engine::facts::Readiness;
use crate::engine::pods::{PodId, Stage};
use crate::engine::preemption::Candidate;
use crate::engine::requests::Task;
use crate::engine::spec::StopPolicy;
use crate::engine::waiting::{Reason, Wait};

impl State {
    /// When and why a running pod must go.
    pub fn expulsion(&self, id: PodId) -> Option<(Time, Rule)> {
        let pod = &self.pods[id];
        let grant = pod
            .grant
            .as_ref()
            .filter(|_| pod.stage == Stage::Running && !pod.fact.gated)?;
        let (queue, granted) = (pod.queue?, grant.charged_to.as_ref()?);
        let local = self
            .catalog
            .local_queue(pod.namespace(), &granted.local_queue);
        let drains = |stop| stop == StopPolicy::HoldAndDrain;
        let drained =
            drains(self.queues[queue].spec.stop) || local.is_some_and(|local| drains(local.stop));
        let unready_since = match pod.fact.readiness {
            Readiness::Ready => None,
            Readiness::Unreported => Some(grant.released_at),
            Readiness::UnreadySince(since) => Some(since.max(grant.released_at)),
        };
        let unready = unready_since
            .zip(self.settings.ready_timeout.as_ref())
            .filter(|_| !grant.adopted);
        let imposed = [
            drained.then_some((grant.released_at.min(self.now), Rule::QueueDrained)),
            unready.map(|(since, limit)| (since + limit.timeout, Rule::PodsReadyTimeout)),
            grant
                .overdraft
                .as_ref()
                .map(|loan| (loan.until, Rule::OverdraftExpired)),
        ];
        // A pod that must not be killed answers only to the limit that it set for itself.
        let own = self
            .time_limit(id)
            .ok()
            .flatten()
            .map(|limit| (grant.released_at + limit, Rule::MaxExecTimeExceeded));
        let imposed = imposed
            .into_iter()
            .flatten()
            .filter(|_| !granted.never_preempt);
        imposed.chain(own).min_by_key(|(due, _)| *due)
    }

    /// A pod that a budget protects stays overdue until the budget allows its eviction.
    pub fn expel_overdue(&mut self) {
        for id in self.overdue.clone() {
            let due = self.expulsion(id).filter(|(due, _)| *due <= self.now);
            let (Some((_, rule)), Some(queue)) = (due, self.pods[id].queue) else {
                self.overdue.remove(&id);
                continue;
            };
            let pods = self.unit(id);
            if !pods.iter().all(|id| self.is_evictable(&self.pods[*id])) {
                continue;
            }
            let candidate = Candidate {
                rule,
                ..self.candidate(pods, queue)
            };
            if candidate.in_flux || !candidate.is_within_budget() {
                continue;
            }
            if let Some((refused, _)) = candidate.refused {
                if let Some(at) = self.pods[refused]
                    .standing_refusal()
                    .and_then(|refusal| refusal.retry_at)
                {
                    self.outbox.submit_at(Task::RehearseEviction(refused), at);
                }
            } else {
                self.overdue.remove(&id);
                self.open_claim(queue, &[], vec![candidate]);
            }
        }
    }

    /// Whether the pod takes over from one of the same template that was evicted under `rule`.
    pub fn follows_eviction(&self, id: PodId, rule: Rule) -> Option<Time> {
        let pod = &self.pods[id];
        let origin = pod.ticket.origin?;
        let victim = self
            .records
            .victim(origin)
            .filter(|victim| victim.rule == rule)?;
        let controller = pod
            .fact
            .template
            .controller
            .as_ref()
            .map(|owner| &owner.uid);
        let decided_at = self.records.get(origin.record)?.record.spec.decided_at;
        (victim.controller.as_ref() == controller).then_some(decided_at)
    }

    pub fn backoff_end(&self, id: PodId) -> Option<Time> {
        let limit = self.settings.ready_timeout.as_ref()?;
        let evicted_at = self.follows_eviction(id, Rule::PodsReadyTimeout)?;
        let doublings = self.pods[id]
            .ticket
            .history
            .ready_timeouts
            .saturating_sub(1)
            .min(31);
        Some(
            evicted_at
                + limit
                    .backoff_base
                    .saturating_mul(1 << doublings)
                    .min(limit.backoff_max),
        )
    }

    pub fn ready_backoff(&self, id: PodId) -> Option<Wait> {
        let (end, limit) = (self.backoff_end(id)?, self.settings.ready_timeout.as_ref()?);
        let count = self.pods[id].ticket.history.ready_timeouts;
        let text = if limit.backoff_limit.is_some_and(|most| count > most) {
            format!(
                "this replica was evicted {count} times in a row for not becoming ready, and is not tried again; mend the pod template, or scale its owner to zero and back"
            )
        } else if end > self.now {
            format!(
                "this replica was evicted for not becoming ready ({count} in a row), and is tried again at {end}"
            )
        } else {
            return None;
        };
        Some(Wait::new(Reason::ReadyBackoff, text))
    }
}
