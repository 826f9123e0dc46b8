//! Keeps the members, and finds them by id, UID, name and namespace.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Index;

use super::{Kind, Member, SharedDemand, Sighting};
use crate::api::Name;
use crate::engine::facts::Pod;
use crate::engine::ids::{Column, FixedMap, MemberId, hash_of};

pub struct Store {
    members: Column<Box<Member>>,
    by_uid: FixedMap<Name, MemberId>,
    /// By namespace and the hash of the name.
    by_name: FixedMap<Name, BTreeSet<(u64, MemberId)>>,
    free_slots: Vec<usize>,
    slots: usize,
    last_order: u64,
    /// Answers for a stale id: a pod that is gone, asks for nothing and cannot be a victim.
    nobody: Member,
    stale: RefCell<BTreeSet<MemberId>>,
}

impl Default for Store {
    fn default() -> Self {
        Self {
            members: Column::default(),
            by_uid: FixedMap::default(),
            by_name: FixedMap::default(),
            free_slots: Vec::new(),
            slots: 0,
            last_order: 0,
            nobody: Member {
                sighting: Sighting::Gone,
                departed: true,
                ..Member::new(Kind::Pod, Pod::default(), SharedDemand::default())
            },
            stale: RefCell::default(),
        }
    }
}

impl Store {
    /// The rank of a new member's id among all others.
    pub fn next_order(&mut self) -> u64 {
        self.last_order += 1;
        self.last_order
    }

    pub fn reserve(&mut self, total: usize) {
        self.by_uid.reserve(total.saturating_sub(self.by_uid.len()));
    }

    pub fn insert(&mut self, order: u64, member: Member) -> MemberId {
        let slot = self.free_slots.pop().unwrap_or(self.slots);
        self.slots = self.slots.max(slot + 1);
        let id = MemberId::new(order, slot);
        // A seat bears the name of the pod that left it.
        if member.kind != Kind::Seat {
            self.by_uid.insert(member.fact.uid.clone(), id);
            let names = self.by_name.entry(member.namespace().clone()).or_default();
            names.insert((hash_of(&member.fact.name), id));
        }
        self.members.insert(id, Box::new(member));
        id
    }

    pub fn remove(&mut self, id: MemberId) {
        let Some(member) = self.members.remove(id) else {
            return;
        };
        self.free_slots.push(id.slot());
        if member.kind == Kind::Seat {
            return;
        }
        self.by_uid.remove(&member.fact.uid);
        if let Some(names) = self.by_name.get_mut(member.namespace()) {
            names.remove(&(hash_of(&member.fact.name), id));
            if names.is_empty() {
                self.by_name.remove(member.namespace());
            }
        }
    }

    pub fn get(&self, id: MemberId) -> Option<&Member> {
        self.members.get(id).map(|member| &**member)
    }

    pub fn get_mut(&mut self, id: MemberId) -> Option<&mut Member> {
        self.members.get_mut(id).map(|member| &mut **member)
    }

    pub fn find(&self, uid: &str) -> Option<MemberId> {
        self.by_uid.get(uid).copied()
    }

    /// The newest pod of that name.
    pub fn named(&self, namespace: &Name, name: &Name) -> Option<MemberId> {
        let hash = hash_of(name);
        let names = self.by_name.get(namespace)?;
        let alike = names.range((hash, MemberId::MIN)..=(hash, MemberId::MAX));
        let is_it = |id: &MemberId| self[*id].kind == Kind::Pod && self[*id].fact.name == *name;
        alike.map(|entry| entry.1).rfind(is_it)
    }

    pub fn in_namespace(&self, namespace: &Name) -> impl Iterator<Item = MemberId> + use<'_> {
        let names = self.by_name.get(namespace).into_iter().flatten();
        names.map(|entry| entry.1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (MemberId, &Member)> {
        self.members.iter().map(|(id, member)| (id, &**member))
    }

    pub fn has_met_stale_id(&self) -> bool {
        !self.stale.borrow().is_empty()
    }

    pub fn take_stale_ids(&mut self) -> BTreeSet<MemberId> {
        self.stale.take()
    }
}

impl Index<MemberId> for Store {
    type Output = Member;

    /// For an id that ought to be current. One that is not is noted, and its tree rebuilt.
    fn index(&self, id: MemberId) -> &Member {
        self.get(id).unwrap_or_else(|| {
            self.stale.borrow_mut().insert(id);
            &self.nobody
        })
    }
}
