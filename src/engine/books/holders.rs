//! Everything that one ClusterQueue has in the settled ledger, in the order of its displacement.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::engine::ids::{MemberId, file};

/// Places and room first, then the lowest priority, then pods that have not started, then the newest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holding {
    pub running: bool,
    pub priority: i32,
    pub has_started: bool,
    pub member: Reverse<MemberId>,
}

#[derive(Default, PartialEq)]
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
        file(set, holding, present);
    }

    pub fn up_to(&self, priority: i32) -> impl Iterator<Item = Holding> + '_ {
        let low = move |holding: &&Holding| holding.priority <= priority;
        let (idle, running) = (self.idle.iter(), self.running.iter());
        idle.take_while(low).chain(running.take_while(low)).copied()
    }
}
