//! The names by which the layers refer to each other's data.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, Hash};
use std::num::NonZeroU64;

use foldhash::fast::FixedState;
use smallvec::SmallVec;

const SLOT_BITS: u32 = 28;

/// It iterates in the same order in every run. Keys that tenants choose belong in foldhash's own
/// map, whose seed they cannot know.
pub type FixedMap<K, V> = HashMap<K, V, FixedState>;
pub type FixedSet<K> = HashSet<K, FixedState>;

/// The same in every run, but not in every release: what is stored uses fnv.
pub fn hash_of(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// Orders events within one engine's life.
pub type Step = u64;

/// A member of a workload: a pod, or room for pods that do not exist yet.
///
/// Ids sort in the order in which members were first seen, and are never reused. The low bits name
/// a slot. Slots are reused, so that every layer can keep its part of a member in a plain vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MemberId(NonZeroU64);

pub type Members = SmallVec<[MemberId; 1]>;

/// A `Preemption`, by its sequence number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordId(pub i64);

/// One version of one quota tree. An edit gives the tree a new id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TreeId(pub u32);

/// A queue or a cohort within its tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QueueId {
    pub tree: TreeId,
    pub node: NodeId,
}

/// A LocalQueue, by a digest of its namespace and name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LocalId(u64);

impl LocalId {
    pub fn of(namespace: &str, name: &str) -> Self {
        Self(hash_of((namespace, name)))
    }
}

impl MemberId {
    pub const MIN: Self = Self(NonZeroU64::MIN);
    pub const MAX: Self = Self(NonZeroU64::MAX);
    /// Add this to an order to sort behind every member that lacks it.
    pub const LATE: u64 = 1 << (63 - SLOT_BITS);

    pub fn new(order: u64, slot: usize) -> Self {
        Self(NonZeroU64::new(order << SLOT_BITS | slot as u64).unwrap_or(NonZeroU64::MIN))
    }

    pub fn slot(self) -> usize {
        (self.0.get() % (1 << SLOT_BITS)) as usize
    }
}

/// One value for each member. A stale id finds nothing, even if its slot has been reused.
pub struct Column<T>(Vec<Option<(MemberId, T)>>);

impl<T> Default for Column<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Column<T> {
    pub fn get(&self, id: MemberId) -> Option<&T> {
        let (owner, value) = self.0.get(id.slot())?.as_ref()?;
        (*owner == id).then_some(value)
    }

    pub fn get_mut(&mut self, id: MemberId) -> Option<&mut T> {
        let (owner, value) = self.0.get_mut(id.slot())?.as_mut()?;
        (*owner == id).then_some(value)
    }

    /// Replaces whatever the slot holds.
    pub fn insert(&mut self, id: MemberId, value: T) {
        if self.0.len() <= id.slot() {
            self.0.resize_with(id.slot() + 1, || None);
        }
        self.0[id.slot()] = Some((id, value));
    }

    pub fn remove(&mut self, id: MemberId) -> Option<T> {
        let cell = self.0.get_mut(id.slot())?;
        cell.take_if(|cell| cell.0 == id).map(|cell| cell.1)
    }

    /// By slot: in no useful order, but the same one in every run.
    pub fn iter(&self) -> impl Iterator<Item = (MemberId, &T)> {
        self.0.iter().flatten().map(|(id, value)| (*id, value))
    }
}

/// Adds the value or takes it out.
pub fn file<T: Ord>(set: &mut std::collections::BTreeSet<T>, value: T, present: bool) {
    if present {
        set.insert(value);
    } else {
        set.remove(&value);
    }
}
