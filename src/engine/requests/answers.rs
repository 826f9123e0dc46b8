//! What each outcome means for the task that was sent.

use std::time::Duration;

use super::{Subjects, Task};
use crate::api::preemption::{Action, Phase};
use crate::engine::State;
use crate::engine::effects::{Outcome, RequestId};
use crate::engine::pods::{PodId, Refusal, Stage};
use crate::engine::timers::Timer;
use crate::engine::waiting::printable;

const FIRST_REHEARSAL: Duration = Duration::from_secs(1);
const SLOWEST_REHEARSAL: Duration = Duration::from_secs(60);

enum Next {
    Finish,
    Retry,
}

impl State {
    pub fn take_answer(&mut self, id: RequestId, outcome: Outcome) {
        let Some((task, subjects)) = self.outbox.receive(id) else {
            return;
        };
        match self.digest(&task, &subjects, outcome) {
            Next::Finish => self.outbox.finish(task),
            Next::Retry => self.outbox.retry(task, self.now),
        }
    }

    fn digest(&mut self, task: &Task, subjects: &Subjects, outcome: Outcome) -> Next {
        match (task, outcome) {
            (
                Task::Release(id)
                | Task::RehearseRelease(id)
                | Task::Adopt(id)
                | Task::Evict(id)
                | Task::RehearseEviction(id)
                | Task::Explain(id),
                _,
            ) if self.pods.get(*id).is_none() => {}
            (&Task::Release(id), outcome) => return self.digest_release(id, subjects, outcome),
            (&Task::Explain(id), outcome) => self.note_explained(id, &outcome),
            (Task::Confirm(_, exemption), Outcome::Done) => {
                subjects
                    .iter()
                    .for_each(|&(id, version)| self.release_uncharged(id, version, exemption));
            }
            (Task::Confirm(..), _) => {
                // Each pod asks again if the caches still say the same.
                self.work
                    .pods
                    .extend(subjects.iter().map(|subject| subject.0));
                return Next::Retry;
            }
            (&Task::SaveRecord(id), Outcome::Done) => self.note_saved(id, None),
            (&Task::SaveRecord(id), Outcome::Refused(error)) => {
                self.note_saved(id, Some(printable(&error)));
                self.stop_awaiting_save(id);
                return Next::Retry;
            }
            (&Task::SaveRecord(id), Outcome::Unknown(error)) => {
                self.note_saved(id, Some(printable(&error)));
                self.timers
                    .set(Timer::Resave(id), self.now + self.settings.write_timeout);
                return Next::Retry;
            }
            (_, Outcome::Unknown(_)) => return Next::Retry,

            (&Task::RehearseRelease(id), Outcome::Stale) if self.pods[id].is_waiting() => {
                return Next::Retry;
            }
            (&(Task::RehearseRelease(id) | Task::RehearseEviction(id)), Outcome::Done) => {
                let pod = &mut self.pods[id];
                pod.rehearsed = true;
                pod.refusal
                    .iter_mut()
                    .for_each(|refusal| refusal.retry_at = None);
                self.work.gangs.extend(pod.gang().cloned());
                self.work.pods.insert(id);
                self.revisit(id);
            }
            (&Task::RehearseRelease(id), Outcome::Refused(error)) if self.pods[id].is_waiting() => {
                self.refuse(id, &error, false)
            }
            (&Task::RehearseEviction(id), Outcome::Refused(error)) => {
                let absolute = self.pods[id]
                    .refusal
                    .as_ref()
                    .is_some_and(|refusal| refusal.absolute);
                self.refuse(id, &error, absolute);
            }
            (&Task::Evict(id), Outcome::Refused(error)) if !self.pods[id].departed => {
                let absolute = self
                    .eviction(id)
                    .is_some_and(|eviction| eviction.action == Action::Delete);
                self.refuse(id, &error, absolute);
                self.note_eviction_refused(id);
            }
            (&Task::Evict(id), Outcome::Stale) if !self.pods[id].departed => return Next::Retry,
            (&Task::Evict(id), _) => self.note_evicted(id),
            (&Task::Adopt(id), Outcome::Refused(_)) => {
                self.pods[id].adoption_refused = true;
                self.revisit(id);
                return Next::Retry;
            }
            (&Task::Adopt(id), Outcome::Done) => {
                self.pods[id].unlabelled = false;
                self.revisit(id);
            }
            (&Task::Adopt(id), Outcome::Gone | Outcome::Stale) if self.pods[id].unlabelled => {
                _ = self.lose_pods(vec![id])
            }
            (Task::Adopt(_), Outcome::Gone)
            | (Task::DeleteRecord(_), Outcome::Gone)
            | (_, Outcome::Done) => {}
            (
                Task::Adopt(_)
                | Task::SaveRecord(_)
                | Task::DeleteRecord(_)
                | Task::LookUpOwner(..),
                _,
            ) => return Next::Retry,
            (Task::RehearseRelease(_) | Task::RehearseEviction(_), _) => {}
        }
        Next::Finish
    }

    /// After `Done`, `Stale` or `Gone` the pod stays counted, and the watch says what became of it.
    fn digest_release(&mut self, id: PodId, subjects: &Subjects, outcome: Outcome) -> Next {
        let pod = &mut self.pods[id];
        let current = pod.stage == Stage::Running
            && pod.fact.gated
            && subjects.contains(&(id, pod.fact.version));
        match outcome {
            Outcome::Unknown(_) if current => {
                pod.uncertain_until = self.now + self.settings.write_timeout;
                Next::Retry
            }
            // An earlier attempt may have landed after the read that this refusal rests on.
            Outcome::Refused(_) if current && pod.uncertain_until != Default::default() => {
                if self.now >= pod.uncertain_until {
                    pod.uncertain_until = Default::default();
                }
                Next::Retry
            }
            Outcome::Refused(error) if current => {
                self.refuse(id, &error, false);
                self.unplace(id, Phase::Abandoned);
                Next::Finish
            }
            _ => Next::Finish,
        }
    }

    pub fn refuse(&mut self, id: PodId, error: &str, absolute: bool) {
        let count = self.pods[id]
            .refusal
            .as_ref()
            .map_or(1, |refusal| refusal.count.saturating_add(1));
        let retry_at = Some(
            self.now
                + self
                    .outbox
                    .backoff(FIRST_REHEARSAL, SLOWEST_REHEARSAL, count),
        );
        self.pods[id].refusal = Some(Box::new(Refusal {
            message: printable(error),
            count,
            retry_at,
            absolute,
        }));
        self.pods[id].rehearsed = false;
        self.work.pods.insert(id);
        self.revisit(id);
    }
}
