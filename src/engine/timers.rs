//! Every deadline of the engine, apart from the retries that the outbox keeps.

use std::collections::BTreeSet;

use super::claims::RecordId;
use super::pods::PodId;
use super::workloads::HoldId;
use crate::api::{Name, Time};

/// A timer only asks for another look, so one that fires needlessly does no harm.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    /// A stopping pod is written off, a time limit passes or a back-off ends.
    Pod(PodId),
    /// An empty seat has been held long enough.
    Hold(HoldId),
    /// An owner that podgate cannot watch has sent no successor.
    Family(Name),
    /// A finished record has been kept long enough.
    Record(RecordId),
    /// A save whose answer was lost can no longer land on top of a later one.
    Resave(RecordId),
    /// A ClusterQueue has been patient with a budget for long enough.
    Patience(Name),
    /// A pod's reason is due.
    Explain(PodId),
    /// All reasons are due for a check.
    Review,
    /// Work was cut short to keep a step brief.
    Resume,
}

#[derive(Default)]
pub struct Timers(BTreeSet<(Time, Timer)>);

impl Timers {
    pub fn set(&mut self, timer: Timer, at: Time) {
        self.0.insert((at, timer));
    }

    pub fn reset(&mut self, timer: Timer, old: Option<Time>, new: Option<Time>) {
        if let Some(old) = old {
            self.0.remove(&(old, timer.clone()));
        }
        self.0.extend(new.map(|at| (at, timer)));
    }

    pub fn next(&self) -> Option<Time> {
        self.0.first().map(|entry| entry.0)
    }

    pub fn pop_due(&mut self, now: Time) -> Option<Timer> {
        self.next().filter(|at| *at <= now)?;
        self.0.pop_first().map(|entry| entry.1)
    }
}
