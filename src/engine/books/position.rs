//! Where a member stands. Each position carries its own data, so none of that can outlive it.

use std::sync::Arc;

use crate::api::{Assignment, Reservation, Time};
use crate::engine::ids::{QueueId, RecordId, Step};
use crate::engine::reason::Wait;
use crate::engine::roster::Role;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Position {
    /// Not looked at yet.
    #[default]
    New,
    /// Gated, and kept out of the line by something other than quota.
    Parked(Box<Wait>),
    InLine {
        /// Since when a disruption budget has kept it from quota that is its queue's own.
        kept_waiting_since: Option<Time>,
    },
    /// Gated, with a place in the settled ledger.
    Placed(Place),
    /// The release is on its way. It counts as running until a newer version or a refusal says
    /// otherwise.
    Releasing(Release),
    Running {
        /// The grant has changed since the release, and is yet to be written.
        unsaved: bool,
    },
    /// Being deleted, or chosen as a victim.
    Stopping {
        since: Step,
    },
    /// Room for pods that do not exist yet.
    Held {
        /// `None` while there is no cause to doubt that they will come.
        until: Option<Time>,
    },
    Over,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    /// The same for all members that took it together.
    pub since: Step,
    /// How many did.
    pub together: u32,
    /// Its quota was freed for it, by a predecessor or by victims, so it deepens no overdraft.
    pub is_paid: bool,
    pub claim: Option<RecordId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Release {
    /// The version that the patch is conditional on.
    pub version: u64,
    /// Until then, an attempt whose answer was lost may still land.
    pub uncertain_until: Option<Time>,
    pub claim: Option<RecordId>,
}

/// What the books are told about a member. The ledgers and every index follow from it.
#[derive(Clone, Default)]
pub struct Entry {
    pub position: Position,
    pub queue: Option<QueueId>,
    /// What the member holds or, once a release was refused, what it was offered.
    pub grant: Option<Arc<Reservation>>,
}

impl Position {
    pub const IN_LINE: Self = Self::InLine {
        kept_waiting_since: None,
    };
    pub const RUNNING: Self = Self::Running { unsaved: false };

    pub fn is_in_line(&self) -> bool {
        matches!(self, Self::InLine { .. })
    }

    pub fn place(&self) -> Option<Place> {
        match self {
            Self::Placed(place) => Some(*place),
            _ => None,
        }
    }

    pub fn is_placed(&self) -> bool {
        self.place().is_some()
    }

    /// Gated, and no release is on its way.
    pub fn is_waiting(&self) -> bool {
        matches!(
            self,
            Self::Parked(_) | Self::InLine { .. } | Self::Placed(_)
        )
    }

    /// Also while the release is on its way.
    pub fn is_running(&self) -> bool {
        matches!(self, Self::Releasing(_) | Self::Running { .. })
    }

    pub fn is_stopping(&self) -> bool {
        matches!(self, Self::Stopping { .. })
    }

    pub fn is_held(&self) -> bool {
        matches!(self, Self::Held { .. })
    }

    pub fn claim(&self) -> Option<RecordId> {
        match self {
            Self::Placed(place) => place.claim,
            Self::Releasing(release) => release.claim,
            _ => None,
        }
    }

    pub fn kept_waiting_since(&self) -> Option<Time> {
        match self {
            Self::InLine { kept_waiting_since } => *kept_waiting_since,
            _ => None,
        }
    }
}

impl Entry {
    pub fn assignment(&self) -> Option<&Assignment> {
        self.grant.as_ref()?.charged_to.as_deref()
    }

    /// Whether it was granted quota that is never taken back.
    pub fn is_pinned(&self) -> bool {
        (self.assignment()).is_some_and(|assignment| assignment.never_preempt)
    }

    pub fn has_overdraft(&self) -> bool {
        (self.grant.as_ref()).is_some_and(|grant| grant.overdraft.is_some())
    }

    pub fn role(&self) -> Role {
        match self.position {
            Position::Parked(_) | Position::InLine { .. } => Role::Waiting,
            Position::Placed(_) => Role::Placed,
            Position::Stopping { .. } => Role::Stopping,
            _ if self.position.is_running() && self.assignment().is_some() => Role::Running,
            _ => Role::Idle,
        }
    }
}
