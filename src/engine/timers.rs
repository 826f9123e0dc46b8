//! Every deadline of the engine, apart from the retries that the outbox keeps.

use std::collections::BTreeSet;

use super::facts::{OwnerKey, OwnerRef};
use super::ids::{FixedMap, MemberId, NodeId, RecordId, TreeId};
use crate::api::{Name, Time};

/// A timer only asks for another look, so one that fires needlessly does no harm.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    /// A stopping pod is written off, a time limit passes, a back-off ends or room expires.
    Member(MemberId),
    /// A ticket that waits for this owner's next pod expires.
    Replicas(OwnerKey),
    /// What was read of this owner, in this namespace, is out of date.
    Reading(Box<(Name, OwnerRef)>),
    /// A finished record has been kept long enough.
    Record(RecordId),
    /// A save whose answer was lost can no longer land on top of a later one.
    Resave(RecordId),
    /// Time alone may let a workload of this ClusterQueue move: it has been patient with a budget
    /// for long enough, a victim has come of age, or past usage has faded.
    Queue(Name),
    /// An allowance may have run out, or its period has ended.
    Allowance(TreeId, NodeId),
    /// The averages in the status of LocalQueues are due.
    Averages,
    /// A flavor stops counting as short.
    ShortFlavors,
    /// Some members' first reasons are due.
    Newcomers,
    /// A member's next reason is due.
    Explain(MemberId),
    /// All reasons are due for a check.
    Review,
    /// Only wakes the engine: work was cut short, or the wait for owners after a start is over.
    Resume,
}

#[derive(Default)]
pub struct Timers {
    due: BTreeSet<(Time, Timer)>,
    deadlines: FixedMap<MemberId, Time>,
}

impl Timers {
    pub fn set(&mut self, timer: Timer, at: Time) {
        self.due.insert((at, timer));
    }

    /// Replaces the member's earlier deadline, which may lie far ahead and would outlive it.
    pub fn set_deadline(&mut self, id: MemberId, deadline: Option<Time>) {
        let earlier = match deadline {
            Some(at) => self.deadlines.insert(id, at),
            None => self.deadlines.remove(&id),
        };
        if let Some(at) = earlier {
            self.due.remove(&(at, Timer::Member(id)));
        }
        self.due.extend(deadline.map(|at| (at, Timer::Member(id))));
    }

    pub fn next(&self) -> Option<Time> {
        self.due.first().map(|entry| entry.0)
    }

    pub fn pop_due(&mut self, now: Time) -> Option<Timer> {
        let due = self.due.first().is_some_and(|entry| entry.0 <= now);
        due.then(|| self.due.pop_first())?.map(|entry| entry.1)
    }
}
