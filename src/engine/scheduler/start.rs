//! Holds the first decision back until the owners that are not watched have been read.
//!
//! Their pods are in no line before that. A stored claim of theirs would be given up, and others
//! would take the quota of a gang that was only partly released.

use std::time::Duration;

use crate::api::Time;
use crate::engine::model::Model;
use crate::engine::timers::Timer;

/// An owner that cannot be read must not stop other tenants for long.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Start {
    #[default]
    Fresh,
    ReadingUntil(Time),
    Over,
}

impl Start {
    pub fn is_reading(self) -> bool {
        matches!(self, Self::ReadingUntil(_))
    }

    /// Call it once the members have asked for their owners.
    pub fn advance(&mut self, model: &mut Model) {
        let until = match *self {
            Self::Fresh => model.now + PATIENCE,
            Self::ReadingUntil(until) => until,
            Self::Over => return,
        };
        let frameworks = &model.settings.frameworks;
        let mut unread = model.roster.readings().unread();
        let waits = model.now < until
            && unread.any(|owner| frameworks.covers(&owner.api_version, &owner.kind_name));
        drop(unread);
        if waits && *self == Self::Fresh {
            model.timers.set(Timer::Resume, until);
        }
        *self = if waits {
            Self::ReadingUntil(until)
        } else {
            Self::Over
        };
    }
}
