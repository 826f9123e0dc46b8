//! Everything that one ClusterQueue has in the settled ledger, in the order of its displacement.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::engine::pods::PodId;
use crate::engine::workloads::HoldId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    Pod(PodId),
    Seat(HoldId),
}

/// Places and seats first, then the lowest priority, then the newest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holding {
    pub running: bool,
    pub priority: i32,
    pub holder: Reverse<Holder>,
}

impl Holding {
    pub fn idle(priority: i32, holder: Holder) -> Self {
        Self {
            running: false,
            priority,
            holder: Reverse(holder),
        }
    }

    pub fn running(priority: i32, pod: PodId) -> Self {
        Self {
            running: true,
            ..Self::idle(priority, Holder::Pod(pod))
        }
    }
}

#[derive(Default)]
pub struct Holders {
    idle: BTreeSet<Holding>,
    running: BTreeSet<Holding>,
}

impl Holders {
    pub(super) fn set(&mut self, holding: Holding, present: bool) {
        let set = if holding.running {
            &mut self.running
        } else {
            &mut self.idle
        };
        if present {
            set.insert(holding);
        } else {
            set.remove(&holding);
        }
    }

    pub fn up_to(&self, priority: i32) -> impl Iterator<Item = Holding> + '_ {
        let low = move |holding: &&Holding| holding.priority <= priority;
        let (idle, running) = (self.idle.iter(), self.running.iter());
        idle.take_while(low).chain(running.take_while(low)).copied()
    }
}
