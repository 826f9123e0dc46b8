//! Which members to look at again when an item changes.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use crate::engine::ids::{FixedMap, MemberId, hash_of};
use crate::engine::items::ItemKey;

/// Keys are kept as hashes: a collision costs only a needless look.
#[derive(Default)]
pub(super) struct Dependants {
    by_key: BTreeSet<(u64, MemberId)>,
    by_member: FixedMap<MemberId, SmallVec<[u64; 2]>>,
}

impl Dependants {
    pub fn set(&mut self, id: MemberId, keys: &[ItemKey]) {
        for hash in self.by_member.remove(&id).into_iter().flatten() {
            self.by_key.remove(&(hash, id));
        }
        if !keys.is_empty() {
            let hashes = keys.iter().map(hash_of);
            self.by_key.extend(hashes.clone().map(|hash| (hash, id)));
            self.by_member.insert(id, hashes.collect());
        }
    }

    pub fn of(&self, key: &ItemKey) -> impl Iterator<Item = MemberId> + use<'_> {
        let hash = hash_of(key);
        let entries = self
            .by_key
            .range((hash, MemberId::MIN)..=(hash, MemberId::MAX));
        entries.map(|entry| entry.1)
    }
}
