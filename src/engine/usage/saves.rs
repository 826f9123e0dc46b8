//! When each queue's checkpoint is due: after a change, and at most once a minute.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::api::usage::INTERVAL;
use crate::api::{Name, Time};

/// Pods that come together make one write.
const SETTLING: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Saves {
    due: BTreeSet<(Time, Name)>,
    queues: BTreeMap<Name, State>,
}

#[derive(Default)]
struct State {
    not_before: Time,
    is_due: bool,
}

impl Saves {
    pub fn note_change(&mut self, queue: &Name, now: Time) {
        let state = self.queues.entry(queue.clone()).or_default();
        if !std::mem::replace(&mut state.is_due, true) {
            self.due
                .insert((state.not_before.max(now + SETTLING), queue.clone()));
        }
    }

    pub fn note_saved(&mut self, queue: &Name, at: Time) {
        self.queues.entry(queue.clone()).or_default().not_before = at + INTERVAL;
    }

    pub fn forget(&mut self, queue: &Name) {
        self.queues.remove(queue);
    }

    pub fn next_due(&self) -> Option<Time> {
        Some(self.due.first()?.0)
    }

    /// The next queue that is due by then.
    pub fn pop(&mut self, by: Time) -> Option<Name> {
        let (_, queue) = (self.next_due()? <= by).then(|| self.due.pop_first())??;
        self.queues.entry(queue.clone()).or_default().is_due = false;
        Some(queue)
    }
}
