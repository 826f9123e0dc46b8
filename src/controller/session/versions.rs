//! Which objects of one kind the engine has been told of, and at which version.
//!
//! It finds what a new list lacks, and keeps look-ups and the watch from undoing each other. Pods
//! are not in here: the engine holds their versions itself.

use foldhash::{HashMap, HashSet};

use crate::api::Name;

#[derive(Default)]
pub struct Versions {
    known: HashMap<Name, u64>,
    /// The watch has delivered everything up to here.
    position: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum LookUp {
    Current,
    /// The watch has brought a later version.
    Outdated,
    /// The watch has passed the object's creation and its deletion.
    Deleted,
}

impl Versions {
    pub fn advance(&mut self, position: u64) {
        self.position = self.position.max(position);
    }

    /// Whether this version is news.
    pub fn admit(&mut self, key: &Name, version: u64) -> bool {
        let known = self.known.entry(key.clone()).or_default();
        std::mem::replace(known, version.max(*known)) < version
    }

    /// Whether a list at `listed_at` that shows this version has undone a change.
    pub fn has_gone_back(&self, key: &str, version: u64, listed_at: u64) -> bool {
        self.known
            .get(key)
            .is_some_and(|known| version < *known && *known <= listed_at)
    }

    pub fn knows(&self, key: &str) -> bool {
        self.known.contains_key(key)
    }

    pub fn forget(&mut self, key: &str) {
        self.known.remove(key);
    }

    /// What a list at `version` shows to be gone.
    pub fn missing_from(&self, listed: &[Name], version: u64) -> Vec<Name> {
        let listed: HashSet<&Name> = listed.iter().collect();
        // A kind that is no longer served has no version, and nothing is left of it.
        let is_older = |known: u64| version == 0 || known <= version;
        (self.known.iter())
            .filter(|(key, known)| is_older(**known) && !listed.contains(key))
            .map(|(key, _)| key.clone())
            .collect()
    }

    pub fn judge(&self, key: &str, version: u64) -> LookUp {
        match self.known.get(key) {
            Some(known) if *known > version => LookUp::Outdated,
            None if version <= self.position => LookUp::Deleted,
            _ => LookUp::Current,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_removes_only_what_it_could_have_seen() {
        let mut versions = Versions::default();
        for (key, version) in [("listed", 1), ("deleted", 2), ("looked up since", 11)] {
            assert!(versions.admit(&key.into(), version));
        }
        let missing = versions.missing_from(&["listed".into()], 10);
        assert_eq!(missing, ["deleted".into()]);
    }

    #[test]
    fn a_slow_look_up_undoes_nothing_that_the_watch_has_told() {
        let mut versions = Versions::default();
        versions.admit(&"changed".into(), 6);
        versions.advance(7);
        assert_eq!(versions.judge("changed", 5), LookUp::Outdated);
        assert_eq!(versions.judge("deleted", 5), LookUp::Deleted);
        assert_eq!(versions.judge("new", 8), LookUp::Current);
    }

    #[test]
    fn a_slow_watch_undoes_no_look_up() {
        let (mut versions, key) = (Versions::default(), "owner".into());
        let news = [9, 8, 8, 9, 10].map(|version| versions.admit(&key, version));
        assert_eq!(news, [true, false, false, false, true]);
    }
}
