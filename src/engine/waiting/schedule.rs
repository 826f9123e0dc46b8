//! When reasons are written: after a short wait, and again only when the cause changes.

use std::collections::VecDeque;
use std::time::Duration;

use super::Reason;
use crate::api::Time;
use crate::engine::State;
use crate::engine::effects::{Effect, Outcome, Request};
use crate::engine::pods::PodId;
use crate::engine::requests::Task;
use crate::engine::timers::Timer;

/// Most pods are released sooner, and cost no second write.
const FIRST_REASON_AFTER: Duration = Duration::from_secs(2);
/// Reviews of a large backlog are spaced out to this much per pod.
const REVIEW_TIME_PER_POD: Duration = Duration::from_millis(2);
/// A cause that keeps changing is rewritten ever more slowly, down to this.
const SLOWEST_REWRITE: Duration = Duration::from_secs(120);
/// How many pods one poll looks at before it lets other work in.
const CHECKS_PER_POLL: usize = 128;

#[derive(Default)]
pub struct Explainer {
    due: VecDeque<PodId>,
    review_is_set: bool,
    reviewed_revision: u64,
    backlog: u32,
}

#[derive(Default)]
pub struct Explained {
    pub reason: Reason,
    not_before: Time,
    writes: u8,
}

impl Explainer {
    pub fn enqueue(&mut self, id: PodId) {
        self.due.push_back(id);
    }
}

impl State {
    /// A gated pod is seen for the first time.
    pub fn welcome(&mut self, id: PodId) {
        let pod = &mut self.pods[id];
        pod.explained.not_before = self.now + FIRST_REASON_AFTER;
        self.timers
            .set(Timer::Explain(id), pod.explained.not_before);
        // A refusal outlives a restart, so that the pod does not evict anybody a second time.
        let told = pod
            .fact
            .waiting
            .clone()
            .filter(|text| text.starts_with(&format!("{:?}:", Reason::ReleaseRefused)));
        if let Some(text) = told {
            self.refuse(id, text.splitn(3, ": ").nth(2).unwrap_or_default(), false);
        }
    }

    /// An idle cluster sets no timer.
    pub fn schedule_review(&mut self) {
        let explainer = &mut self.explainer;
        if !explainer.review_is_set && explainer.reviewed_revision != self.revision {
            explainer.review_is_set = true;
            let pause = FIRST_REASON_AFTER.max(REVIEW_TIME_PER_POD * explainer.backlog);
            self.timers.set(Timer::Review, self.now + pause);
        }
    }

    pub fn review_reasons(&mut self) {
        let explainer = &mut self.explainer;
        explainer.review_is_set = false;
        let waiting = self.pods.iter().filter(|(_, pod)| pod.is_waiting());
        let mut waiting: Vec<PodId> = waiting.map(|(id, _)| id).collect();
        explainer.backlog = u32::try_from(waiting.len()).unwrap_or(u32::MAX);
        if explainer.due.len() <= waiting.len() {
            explainer.reviewed_revision = self.revision;
            waiting.sort_unstable();
            explainer.due.extend(waiting);
        }
    }

    pub fn next_explanation(&mut self) -> Option<Request> {
        for _ in 0..CHECKS_PER_POLL {
            if self.explainer.due.is_empty() {
                return None;
            }
            if !self.work.is_done() {
                break;
            }
            let id = self.explainer.due.pop_front()?;
            if let Some(effect) = self.new_reason(id) {
                let id = self.outbox.send(Task::Explain(id), self.subject(id));
                return Some(Request { id, effect });
            }
        }
        self.timers.set(Timer::Resume, self.now);
        None
    }

    fn new_reason(&mut self, id: PodId) -> Option<Effect> {
        let pod = self.pods.get(id).filter(|pod| pod.is_waiting())?;
        if self.outbox.is_pending(&Task::Explain(id)) || self.now < pod.explained.not_before {
            self.timers
                .set(Timer::Explain(id), pod.explained.not_before);
            return None;
        }
        let wait = self.explain(id)?;
        let pod = &mut self.pods[id];
        if std::mem::replace(&mut pod.explained.reason, wait.reason) != wait.reason {
            // Only the report has changed, which calls for no further review.
            self.explainer.reviewed_revision +=
                u64::from(self.explainer.reviewed_revision == self.revision);
            self.revision += 1;
        }
        if pod
            .fact
            .waiting
            .as_ref()
            .is_some_and(|text| wait.is_told_by(text))
        {
            return None;
        }
        pod.explained.not_before = self.now + self.settings.write_timeout;
        Some(Effect::Explain {
            pod: pod.reference(),
            version: pod.fact.version,
            text: wait.to_string().into(),
        })
    }

    pub fn note_explained(&mut self, id: PodId, outcome: &Outcome) {
        let explained = &mut self.pods[id].explained;
        explained.not_before =
            self.now + (FIRST_REASON_AFTER / 2 * (1 << explained.writes)).min(SLOWEST_REWRITE);
        explained.writes = (explained.writes + 1).min(8);
        if !matches!(outcome, Outcome::Done | Outcome::Gone) {
            self.timers.set(Timer::Explain(id), explained.not_before);
        }
    }
}
