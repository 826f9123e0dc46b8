//! Work for the outside world: each task is under way at most once, queues take turns, and
//! retries are spaced out.
//!
//! A [`Task`] says only what is to be done. The request is built when it is sent, from the state
//! at that moment, so a task that has lost its point sends nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use super::effects::{Exemption, Outcome, RequestId};
use super::facts::OwnerRef;
use super::ids::{FixedMap, MemberId, RecordId, hash_of};
use super::lanes::{Lane, Lanes};
use super::pace::Pace;
use crate::api::{Name, Time};

const FIRST_RETRY: Duration = Duration::from_millis(200);

/// The task map shrinks to this capacity when it empties, to give back a burst's memory.
const IDLE_CAPACITY: usize = 256;

/// How many requests one namespace may have in flight: enough to keep an API server busy.
const WIDTH: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Task {
    Release(MemberId),
    RehearseRelease(MemberId),
    Adopt(MemberId),
    /// For a whole Job, a suspension.
    Evict(MemberId),
    Hasten(MemberId),
    RehearseEviction(MemberId),
    Explain(MemberId),
    SaveRecord(RecordId),
    DeleteRecord(Name),
    LookUpOwner(Box<(Name, OwnerRef)>),
    Confirm(Box<(Name, Exemption)>),
}

impl Task {
    /// The one member that the task is about, if it is about one.
    pub fn member(&self) -> Option<MemberId> {
        match *self {
            Self::Release(id)
            | Self::RehearseRelease(id)
            | Self::Adopt(id)
            | Self::Evict(id)
            | Self::Hasten(id)
            | Self::RehearseEviction(id)
            | Self::Explain(id) => Some(id),
            Self::SaveRecord(_)
            | Self::DeleteRecord(_)
            | Self::LookUpOwner(..)
            | Self::Confirm(..) => None,
        }
    }
}

/// The members that a request is about, each at the version that it had then.
pub type Subjects = smallvec::SmallVec<[(MemberId, u64); 1]>;

#[derive(Default)]
pub struct Outbox {
    tasks: FixedMap<Task, Progress>,
    lanes: Lanes<Task, WIDTH>,
    delayed: BTreeMap<(Time, u64), Task>,
    in_flight: FixedMap<RequestId, Sent>,
    last_number: u64,
    pace: Pace,
}

struct Sent {
    task: Task,
    subjects: Subjects,
    lane: Option<Lane>,
    at: Time,
}

#[derive(Default)]
struct Progress {
    lane: Lane,
    sent: bool,
    /// Submitted again since it was sent.
    again: bool,
    failures: u32,
}

impl Outbox {
    pub fn submit(&mut self, task: Task, lane: Lane) {
        match self.tasks.get_mut(&task) {
            Some(progress) => progress.again |= progress.sent,
            None => {
                self.tasks.insert(
                    task.clone(),
                    Progress {
                        lane,
                        ..Progress::default()
                    },
                );
                self.lanes.push(lane, task);
            }
        }
    }

    /// Does nothing if the task is pending already.
    pub fn submit_at(&mut self, task: Task, lane: Lane, at: Time) {
        if !self.is_pending(&task) {
            self.tasks.insert(
                task.clone(),
                Progress {
                    lane,
                    ..Progress::default()
                },
            );
            self.delay(task, at);
        }
    }

    pub fn is_pending(&self, task: &Task) -> bool {
        self.tasks.contains_key(task)
    }

    pub fn is_in_flight(&self, task: &Task) -> bool {
        self.tasks.get(task).is_some_and(|progress| progress.sent)
    }

    pub fn failures(&self, task: &Task) -> u32 {
        self.tasks.get(task).map_or(0, |progress| progress.failures)
    }

    fn delay(&mut self, task: Task, until: Time) {
        self.last_number += 1;
        self.delayed.insert((until, self.last_number), task);
    }

    pub fn next_due(&self) -> Option<Time> {
        self.delayed.first_key_value().map(|((at, _), _)| *at)
    }

    pub fn release_due(&mut self, now: Time) {
        while self.next_due().is_some_and(|at| at <= now)
            && let Some((_, task)) = self.delayed.pop_first()
        {
            let lane = self
                .tasks
                .get(&task)
                .map(|progress| progress.lane)
                .unwrap_or_default();
            self.lanes.push(lane, task);
        }
    }

    /// The caller either sends the task or finishes it.
    pub fn pop(&mut self) -> Option<Task> {
        Some(self.lanes.pop()?.1)
    }

    /// Marks the task as in flight. A reason is sent without being submitted and takes up no lane
    /// here, since the explainer has lanes of its own.
    pub fn send(&mut self, task: Task, subjects: Subjects, at: Time) -> RequestId {
        self.last_number += 1;
        let id = RequestId(self.last_number);
        let lane = self.tasks.get(&task).map(|progress| progress.lane);
        lane.inspect(|lane| self.lanes.begin(*lane));
        self.tasks.entry(task.clone()).or_default().sent = true;
        self.in_flight.insert(
            id,
            Sent {
                task,
                subjects,
                lane,
                at,
            },
        );
        id
    }

    /// The caller either retries the task or finishes it. `is_prompt` is told when it was sent,
    /// and `is_seen` says whether the watch has shown a member's release.
    pub fn receive(
        &mut self,
        now: Time,
        id: RequestId,
        outcome: &Outcome,
        is_prompt: impl Fn(Time) -> bool,
        is_seen: impl Fn(MemberId) -> bool,
    ) -> Option<(Task, Subjects)> {
        let sent = self.in_flight.remove(&id)?;
        if let Some(lane) = sent.lane {
            let is_too_fast = match sent.task {
                Task::Release(id) if matches!(outcome, Outcome::Done) => {
                    self.pace.note_release(now, (lane, id), is_seen)
                }
                _ => false,
            };
            self.lanes.end(lane, is_prompt(sent.at) && !is_too_fast);
        }
        Some((sent.task, sent.subjects))
    }

    pub fn finish(&mut self, task: Task) {
        if let Some(progress) = self.tasks.remove(&task).filter(|progress| progress.again) {
            self.submit(task, progress.lane);
        } else if self.tasks.is_empty() {
            self.tasks.shrink_to(IDLE_CAPACITY);
        }
    }

    pub fn retry(&mut self, task: Task, now: Time, slowest: Duration) {
        let progress = self.tasks.entry(task.clone()).or_default();
        (progress.sent, progress.again) = (false, false);
        progress.failures += 1;
        let failures = progress.failures;
        let pause = self.backoff(FIRST_RETRY, slowest, failures);
        self.delay(task, now + pause);
    }

    /// Doubles with each failure. The jitter keeps the retries of an outage from arriving together.
    pub fn backoff(&self, first: Duration, slowest: Duration, failures: u32) -> Duration {
        let full = first
            .saturating_mul(1 << failures.saturating_sub(1).min(20))
            .min(slowest);
        let jitter = (hash_of(self.last_number) % 256) as u32;
        full / 2 + full / 2 * jitter / 255
    }
}
