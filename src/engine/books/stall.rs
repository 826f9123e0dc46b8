//! What it would take for anything in a line to move.
//!
//! It outlasts changes to the line, so that one pod that comes or goes does not have all the others
//! assessed again.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use smallvec::SmallVec;

use crate::api::Time;
use crate::engine::quota::Charge;
use crate::engine::roster::Rank;

#[derive(Default)]
pub enum Stall {
    #[default]
    Unexamined,
    /// No proof can be made: the line is strict, has a gang or a child in it, or would cost too
    /// much to sum up.
    Unprovable,
    Behind(Box<Needs>),
}

pub struct Needs {
    least: SmallVec<[LeastRequest; 1]>,
    starving_from: Time,
    /// The heads that have come since, of which `least` says nothing.
    newcomers: BTreeSet<Rank>,
    is_outdated: bool,
    is_carried_over: bool,
}

#[derive(Clone)]
pub struct LeastRequest {
    pub charge: Charge,
    /// The most that victims in the same queue could free.
    pub own: Charge,
    pub priority: i32,
}

impl Stall {
    pub fn needs(&self) -> Option<&Needs> {
        match self {
            Self::Behind(needs) => Some(needs),
            _ => None,
        }
    }

    /// Whether the queue's line or its holders have changed since it was examined.
    pub fn is_outdated(&self) -> bool {
        match self {
            Self::Unexamined => true,
            Self::Unprovable => false,
            Self::Behind(needs) => needs.is_outdated,
        }
    }

    pub(super) fn outdate(&mut self) {
        match self {
            Self::Behind(needs) => needs.is_outdated = true,
            _ => *self = Self::Unexamined,
        }
    }

    /// A class's head has changed from `before` to `after`.
    pub(super) fn follow_head(&mut self, before: Option<Rank>, after: Option<Rank>) {
        if before == after {
            return;
        }
        self.outdate();
        if let Self::Behind(needs) = self {
            let newcomers = &mut needs.newcomers;
            // A pod that moves up asks for the same as the old head and has not waited as long, so
            // `least` covers it if it covered that head.
            let is_new =
                before.is_none_or(|before| newcomers.remove(&before) || after < Some(before));
            newcomers.extend(after.filter(|_| is_new));
        }
    }
}

impl Needs {
    pub fn new(
        least: SmallVec<[LeastRequest; 1]>,
        starving_from: Time,
        is_carried_over: bool,
    ) -> Self {
        Self {
            least,
            starving_from,
            newcomers: BTreeSet::new(),
            is_outdated: false,
            is_carried_over,
        }
    }

    /// Each pod but the newcomers needs one of these, or more.
    pub fn least(&self) -> &[LeastRequest] {
        &self.least
    }

    /// Until this time, no pod that `least` covers has waited long enough to have quota withheld.
    pub fn starving_from(&self) -> Time {
        self.starving_from
    }

    /// Whether they build on earlier needs, and so may still cover pods that are gone.
    pub fn is_carried_over(&self) -> bool {
        self.is_carried_over
    }

    /// Those behind `rank`, or all.
    pub fn newcomers_after(&self, rank: Option<Rank>) -> impl Iterator<Item = Rank> + '_ {
        self.newcomers
            .range((rank.map_or(Unbounded, Excluded), Unbounded))
            .copied()
    }
}
