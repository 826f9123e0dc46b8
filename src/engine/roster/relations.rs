//! Who belongs with whom. All of it follows from the members' identities and roles.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::parts::Outsiders;
use super::workload::Gang;
use super::{Member, Replicas};
use crate::engine::facts::OwnerKey;
use crate::engine::ids::{MemberId, file};

/// Tenants choose the keys of the maps, so these have a seeded hasher and are never iterated to decide.
#[derive(Default)]
pub(super) struct Relations {
    pub replicas: HashMap<OwnerKey, Replicas>,
    pub gangs: HashMap<OwnerKey, Gang>,
    pub outsiders: Outsiders,
    /// (parent, child)
    pub children: BTreeSet<(MemberId, MemberId)>,
    pub changed_replicas: BTreeSet<OwnerKey>,
    pub changed_gangs: BTreeSet<OwnerKey>,
}

impl Relations {
    pub fn file(&mut self, id: MemberId, member: &Member, present: bool) {
        let Some(identity) = &member.identity else {
            return;
        };
        if identity.kind.is_some() {
            let replicas = self.replicas.entry(member.owner_key()).or_default();
            replicas.file(id, member, identity, present);
            self.changed_replicas.insert(member.owner_key());
        }
        if let Some(membership) = &identity.gang {
            let gang = self.gangs.entry(membership.key.clone()).or_default();
            match gang.members.binary_search(&id) {
                Err(position) if present => gang.members.insert(position, id),
                Ok(position) if !present => _ = gang.members.remove(position),
                _ => {}
            }
            self.changed_gangs.insert(membership.key.clone());
        }
        if let Some(casting) = &identity.casting {
            self.outsiders.file(id, member, casting, present);
        }
        if let Some(parent) = identity.parent {
            file(&mut self.children, (parent, id), present);
        }
    }

    /// Files everybody afresh, and keeps only what does not follow from the members.
    pub fn rebuilt<'a>(&self, members: impl Iterator<Item = (MemberId, &'a Member)>) -> Self {
        let mut fresh = Self::default();
        members.for_each(|(id, member)| fresh.file(id, member, true));
        for (key, old) in &self.replicas {
            let replicas = fresh.replicas.entry(key.clone()).or_default();
            (replicas.kind, replicas.vacancies) = (old.kind, old.vacancies.clone());
        }
        for key in self.gangs.keys() {
            fresh.gangs.entry(key.clone()).or_default();
        }
        fresh
    }

    #[cfg(test)]
    pub fn has_members_of(&self, other: &Self) -> bool {
        let agrees = |(key, gang): (_, &Gang)| {
            (other.gangs.get(key)).is_some_and(|theirs| theirs.members == gang.members)
        };
        self.replicas == other.replicas
            && self.outsiders == other.outsiders
            && self.children == other.children
            && self.gangs.iter().all(agrees)
    }
}
