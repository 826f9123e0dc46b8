//! The controllers that make pods, and the pods that wait to learn of theirs.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::api::Name;
use crate::engine::facts::{Owner, OwnerKey, OwnerKind};
use crate::engine::ids::MemberId;

#[derive(Default)]
pub struct Owners {
    by_uid: FxHashMap<Name, Owner>,
    awaited: FxHashMap<Name, BTreeSet<MemberId>>,
}

impl Owners {
    /// An owner in another namespace is nobody's owner here.
    pub fn get(&self, namespace: &Name, uid: &Name) -> Option<&Owner> {
        (self.by_uid.get(uid)).filter(|owner| owner.namespace == *namespace)
    }

    pub fn of(&self, key: &OwnerKey) -> Option<&Owner> {
        self.get(&key.namespace, &key.uid)
    }

    pub fn is_foreign(&self, namespace: &Name, uid: &Name) -> bool {
        (self.by_uid.get(uid)).is_some_and(|owner| owner.namespace != *namespace)
    }

    pub(super) fn waiters(&self, uid: &Name) -> impl Iterator<Item = MemberId> + '_ {
        self.awaited.get(uid).into_iter().flatten().copied()
    }

    /// How many replicas the owner wants, if podgate can tell.
    pub fn wanted(&self, key: &OwnerKey, kind: OwnerKind) -> Option<u32> {
        match self.of(key) {
            Some(owner) if owner.kind.is_watched() => Some(owner.replicas),
            None if kind.is_watched() => Some(0),
            _ => None,
        }
    }

    /// Whether a StatefulSet has been scaled past this ordinal.
    pub fn is_retired(&self, key: &OwnerKey, index: Option<u32>) -> bool {
        let set = (self.of(key)).filter(|owner| owner.kind == OwnerKind::StatefulSet);
        set.zip(index).is_some_and(|(set, index)| {
            (index.checked_sub(set.first_index)).is_none_or(|n| n >= set.replicas)
        })
    }

    pub(super) fn await_owner(&mut self, uid: &Name, member: MemberId) {
        self.awaited.entry(uid.clone()).or_default().insert(member);
    }

    pub(super) fn take_waiters(&mut self, uid: &Name) -> BTreeSet<MemberId> {
        self.awaited.remove(uid).unwrap_or_default()
    }

    pub(super) fn replace(&mut self, uid: &Name, owner: Option<Owner>) -> Option<Owner> {
        match owner {
            Some(owner) => self.by_uid.insert(uid.clone(), owner),
            None => self.by_uid.remove(uid),
        }
    }
}
