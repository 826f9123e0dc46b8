//! Which objects exist at which versions: enough to check a watch against a list, without holding
//! the list.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

use crate::cluster::facts::Identity;

/// By a hash of the UID, which the API server chooses.
#[derive(Default)]
pub struct Fingerprints {
    versions: HashMap<u64, u64>,
    /// What has been deleted since a check began, and at which version.
    deleted: Option<Vec<(u64, u64)>>,
}

impl Fingerprints {
    pub fn put(&mut self, object: &Identity) {
        self.versions.insert(key(object), object.version);
    }

    pub fn delete(&mut self, object: &Identity) {
        self.versions.remove(&key(object));
        if let Some(deleted) = &mut self.deleted {
            deleted.push((key(object), object.version));
        }
    }

    pub fn has(&self, object: &Identity) -> bool {
        self.versions.get(&key(object)) == Some(&object.version)
    }

    /// Call it before the list begins.
    pub fn begin_check(&mut self) {
        self.deleted = Some(Vec::new());
    }

    /// Whether the watch has delivered all that a list shows, and all that was gone by then.
    /// It has reached the list's version, and may be past it. A list that failed shows nothing.
    pub fn end_check(&mut self, list: Option<(&Self, u64)>) -> bool {
        let deleted = self.deleted.take().unwrap_or_default().into_iter();
        let Some((listed, listed_at)) = list else {
            return true;
        };
        let gone_since =
            HashSet::from_iter(deleted.filter(|one| one.1 > listed_at).map(|one| one.0));
        let is_listed = |(key, version): (_, &u64)| {
            *version > listed_at || listed.versions.get(key) == Some(version)
        };
        let is_known = |key| self.versions.contains_key(key) || gone_since.contains(key);
        self.versions.iter().all(is_listed) && listed.versions.keys().all(is_known)
    }
}

fn key(object: &Identity) -> u64 {
    FixedState::default().hash_one(&object.uid)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each object is a letter and a version. The list is at version 5, and `-` marks a deletion.
    fn agree(watched: &str, listed: &str) -> bool {
        let [mut watched, listed] = [watched, listed].map(|events| {
            let mut known = Fingerprints::default();
            known.begin_check();
            for event in events.split_whitespace() {
                let (uid, version) = event.trim_start_matches('-').split_at(1);
                let object = Identity {
                    uid: uid.into(),
                    version: version.parse().unwrap(),
                    ..Identity::default()
                };
                match event.starts_with('-') {
                    true => known.delete(&object),
                    false => known.put(&object),
                }
            }
            known
        });
        watched.end_check(Some((&listed, 5)))
    }

    #[test]
    fn what_happened_after_the_list_is_no_drift() {
        assert!(agree("a1 b2 c3 d4 -d5 b6 -c7 e8", "a1 b2 c3"));
    }

    #[test]
    fn a_missed_creation_change_or_deletion_is_drift_and_so_is_an_undone_one() {
        for (watched, listed) in [
            ("a1", "a1 b2"),
            ("a1", "a2"),
            ("a1 b2", "a1"),
            ("a2", "a1"),
            ("a1 -a2", "a1"),
        ] {
            assert!(!agree(watched, listed), "{watched} against {listed}");
        }
    }
}
