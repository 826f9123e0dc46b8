//! What is admitted and evicted together.

use std::slice;

use crate::engine::ids::MemberId;
use crate::engine::reason::Wait;

/// A lone pod or a gang. Most are lone pods, and for those nothing is stored.
#[derive(Clone, Copy)]
pub struct Workload<'a> {
    pub(super) member: MemberId,
    pub(super) gang: Option<&'a Gang>,
}

/// A workload of several pods.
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
            Some(_) => &[],
            None => slice::from_ref(&self.member),
        }
    }

    pub fn has(&self, member: MemberId) -> bool {
        self.members().binary_search(&member).is_ok()
    }

    /// `None` for a lone pod.
    pub fn lineup(&self) -> Option<&'a Lineup> {
        Some(&self.gang?.lineup)
    }
}
