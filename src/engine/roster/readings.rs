//! Owners whose kinds are not watched. Each is read when a pod needs it, and forgotten soon after.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::api::Name;
use crate::engine::facts::{Owner, OwnerRef, Unread};
use crate::engine::ids::MemberId;

/// The namespace and the whole reference, so that a wrong reference spoils no right one.
pub type ReadingKey = (Name, OwnerRef);

#[derive(Default)]
pub struct Readings {
    entries: HashMap<ReadingKey, Entry>,
    new: Vec<ReadingKey>,
}

#[derive(Default)]
struct Entry {
    found: Option<Result<Owner, Unread>>,
    readers: BTreeSet<MemberId>,
    /// How many owners lie between this one and the pod that led to it.
    depth: usize,
}

impl Readings {
    pub fn get(&self, key: &ReadingKey) -> Option<&Result<Owner, Unread>> {
        self.entries.get(key)?.found.as_ref()
    }

    /// In no useful order.
    pub fn unread(&self) -> impl Iterator<Item = &OwnerRef> {
        let unread = self
            .entries
            .iter()
            .filter(|(_, entry)| entry.found.is_none());
        unread.map(|(key, _)| &key.1)
    }

    /// Whether the owner has yet to be read, for a member that `exists` or for none in particular.
    pub(super) fn is_awaited(&self, key: &ReadingKey, exists: impl Fn(MemberId) -> bool) -> bool {
        self.entries
            .get(key)
            .is_some_and(|Entry { found, readers, .. }| {
                found.is_none() && (readers.is_empty() || readers.iter().copied().any(exists))
            })
    }

    /// Has the owner read unless it has been. `reader` is told of the answer and of its expiry.
    pub fn want(&mut self, key: ReadingKey, depth: usize, reader: Option<MemberId>) {
        self.entry(key, depth).readers.extend(reader);
    }

    fn entry(&mut self, key: ReadingKey, depth: usize) -> &mut Entry {
        self.entries.entry(key).or_insert_with_key(|key| {
            self.new.push(key.clone());
            Entry {
                depth,
                ..Entry::default()
            }
        })
    }

    /// Returns the readers, and the owner's depth.
    pub fn store(
        &mut self,
        key: ReadingKey,
        found: Result<Owner, Unread>,
    ) -> (Vec<MemberId>, usize) {
        let entry = self.entry(key, 0);
        entry.found = Some(found);
        (entry.readers.iter().copied().collect(), entry.depth)
    }

    /// Returns the readers.
    pub fn forget(&mut self, key: &ReadingKey) -> BTreeSet<MemberId> {
        (self.entries.remove(key).map(|entry| entry.readers)).unwrap_or_default()
    }

    /// The entries that have been made since the last call.
    pub fn take_new(&mut self) -> Vec<ReadingKey> {
        std::mem::take(&mut self.new)
    }
}
