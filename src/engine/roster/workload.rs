//! What is admitted and evicted together.

use std::slice;

use crate::api::Time;
use crate::engine::ids::MemberId;
use crate::engine::reason::Wait;

/// A lone pod or a gang. Most are lone pods, and for those nothing is stored.
#[derive(Clone, Copy)]
pub struct Workload<'a> {
    pub(super) member: MemberId,
    pub(super) gang: Option<&'a Gang>,
}

/// A workload of several pods. That of a Job also has its room among the members.
#[derive(Default)]
pub(super) struct Gang {
    /// Sorted. They stop one by one, and each stays until its pod is gone.
    pub members: Vec<MemberId>,
    pub lineup: Lineup,
}

/// Who asks for quota on a gang's behalf. It follows from the members' positions.
#[derive(Clone, Default, PartialEq)]
pub struct Lineup {
    /// Those that start together or not at all. The first stands in line for them.
    pub quorum: Vec<MemberId>,
    /// The quorum makes up for members that a running gang has lost.
    pub replaces_lost: bool,
    /// The replacements are served before the lines, since no room is held for them.
    pub is_favoured: bool,
    /// The pods beyond the quorum, sorted. Each asks for quota, and loses it, by itself.
    pub extras: Vec<MemberId>,
    /// How many pods the gang must have.
    pub size: u32,
    /// For a stage that lacks pods: when it starts without them, if those in line stay this many.
    pub patience: Option<(Time, usize)>,
    /// For a stage whose later pods are due and absent: when their room is given up.
    pub room_until: Option<Time>,
    /// Why the other members in line wait.
    pub wait: Option<Wait>,
}

impl<'a> Workload<'a> {
    pub fn members(&self) -> &[MemberId] {
        (self.gang).map_or(slice::from_ref(&self.member), |gang| &gang.members)
    }

    /// The members that ask for quota together with this one, their leader first. Empty if this
    /// one does not ask.
    pub fn quorum(&self) -> &[MemberId] {
        match self.gang {
            Some(gang) if gang.lineup.quorum.contains(&self.member) => &gang.lineup.quorum,
            Some(_) if !self.is_extra(self.member) => &[],
            _ => slice::from_ref(&self.member),
        }
    }

    /// Whether this member stands in line, for its quorum or for itself.
    pub fn leads(&self) -> bool {
        self.gang.is_none_or(|gang| {
            gang.lineup.quorum.first() == Some(&self.member)
                || (self.is_extra(self.member) && self.quorum() == [self.member])
        })
    }

    pub fn is_extra(&self, member: MemberId) -> bool {
        (self.gang).is_some_and(|gang| gang.lineup.extras.binary_search(&member).is_ok())
    }

    pub fn has(&self, member: MemberId) -> bool {
        self.members().binary_search(&member).is_ok()
    }

    /// `None` for a lone pod.
    pub fn lineup(&self) -> Option<&'a Lineup> {
        Some(&self.gang?.lineup)
    }
}
