//! The controllers that make pods, and the pods that wait to learn of theirs.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::api::Name;
use crate::engine::facts::{Owner, OwnerKey, OwnerKind};
use crate::engine::ids::{FixedMap, MemberId, file};

#[derive(Default)]
pub struct Owners {
    by_uid: FixedMap<Name, Owner>,
    awaited: FixedMap<Name, BTreeSet<MemberId>>,
    stand_ins: HashMap<OwnerKey, StandIn>,
}

/// A controller of ReplicaSets whose kind is not watched, such as an Argo Rollout. It counts as a
/// Deployment that wants all that they want, and may lose no replica.
#[derive(Default)]
struct StandIn {
    sets: BTreeSet<Name>,
    deployment: Owner,
}

/// For a ReplicaSet that has one.
pub(super) fn unwatched_controller(set: &Owner) -> Option<OwnerKey> {
    let above = set
        .controller
        .as_ref()
        .filter(|above| !above.kind.is_watched())?;
    (set.kind == OwnerKind::ReplicaSet).then(|| OwnerKey {
        namespace: set.namespace.clone(),
        uid: above.uid.clone(),
    })
}

impl Owners {
    /// An owner in another namespace is nobody's owner here.
    pub fn get(&self, namespace: &Name, uid: &Name) -> Option<&Owner> {
        (self.by_uid.get(uid)).filter(|owner| owner.namespace == *namespace)
    }

    pub fn of(&self, key: &OwnerKey) -> Option<&Owner> {
        self.get(&key.namespace, &key.uid)
    }

    /// The owner, or what stands in for one that only its ReplicaSets tell of.
    pub fn maker(&self, key: &OwnerKey) -> Option<&Owner> {
        self.of(key)
            .or_else(|| Some(&self.stand_ins.get(key)?.deployment))
    }

    pub fn is_foreign(&self, namespace: &Name, uid: &Name) -> bool {
        (self.by_uid.get(uid)).is_some_and(|owner| owner.namespace != *namespace)
    }

    pub(super) fn waiters(&self, uid: &Name) -> impl Iterator<Item = MemberId> + '_ {
        self.awaited.get(uid).into_iter().flatten().copied()
    }

    /// How many replicas the owner wants, if podgate can tell.
    pub fn wanted(&self, key: &OwnerKey, kind: OwnerKind) -> Option<u32> {
        match self.maker(key) {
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
        let joined = owner.as_ref().and_then(unwatched_controller);
        let old = match owner {
            Some(owner) => self.by_uid.insert(uid.clone(), owner),
            None => self.by_uid.remove(uid),
        };
        let left = old.as_ref().and_then(unwatched_controller);
        for (key, present) in [(left, false), (joined, true)] {
            key.into_iter()
                .for_each(|key| self.file_set(key, uid, present));
        }
        old
    }

    fn file_set(&mut self, key: OwnerKey, uid: &Name, present: bool) {
        let mut sets = self.stand_ins.remove(&key).unwrap_or_default().sets;
        file(&mut sets, uid.clone(), present);
        let all = || sets.iter().filter_map(|uid| self.by_uid.get(uid));
        let Some(newest) = all().max_by_key(|set| set.revision) else {
            return;
        };
        let replicas = all().fold(0_u32, |sum, set| sum.saturating_add(set.replicas));
        let deployment = Owner {
            namespace: key.namespace.clone(),
            kind: OwnerKind::Deployment,
            replicas,
            max_surge: if newest.replicas < replicas {
                newest.replicas
            } else {
                0
            },
            ..Owner::default()
        };
        self.stand_ins.insert(key, StandIn { sets, deployment });
    }
}
