//! Which members and namespaces each tree has, so that an edit need not look at the others.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::api::Name;
use crate::engine::ids::{FixedMap, FixedSet, MemberId, TreeId};

#[derive(Default)]
pub(super) struct Residents {
    /// Under `None`, those that have no queue.
    members: FixedMap<Option<TreeId>, FixedSet<MemberId>>,
    /// The namespaces that each tree has or has had members of.
    namespaces: FixedMap<TreeId, HashSet<Name>>,
    /// The same, the other way round.
    trees: HashMap<Name, BTreeSet<TreeId>>,
}

impl Residents {
    pub fn insert(&mut self, tree: Option<TreeId>, id: MemberId, namespace: &Name) {
        self.members.entry(tree).or_default().insert(id);
        if let Some(tree) = tree
            && !self.namespaces.entry(tree).or_default().contains(namespace)
        {
            (self.namespaces.entry(tree).or_default()).insert(namespace.clone());
            self.trees
                .entry(namespace.clone())
                .or_default()
                .insert(tree);
        }
    }

    pub fn remove(&mut self, tree: Option<TreeId>, id: MemberId) {
        if let Some(members) = self.members.get_mut(&tree)
            && members.remove(&id)
            && members.is_empty()
        {
            self.members.remove(&tree);
        }
    }

    /// Returns the tree's members, which now have no queue.
    pub fn dissolve(&mut self, tree: TreeId) -> FixedSet<MemberId> {
        for namespace in self.namespaces.remove(&tree).unwrap_or_default() {
            if let Some(trees) = self.trees.get_mut(&namespace)
                && trees.remove(&tree)
                && trees.is_empty()
            {
                self.trees.remove(&namespace);
            }
        }
        let members = self.members.remove(&Some(tree)).unwrap_or_default();
        self.members.entry(None).or_default().extend(&members);
        members
    }

    /// The namespace has no members left.
    pub fn forget(&mut self, namespace: &Name) {
        for tree in self.trees.remove(namespace).unwrap_or_default() {
            self.namespaces.entry(tree).or_default().remove(namespace);
        }
    }

    pub fn of(&self, tree: Option<TreeId>) -> impl Iterator<Item = MemberId> + '_ {
        self.members.get(&tree).into_iter().flatten().copied()
    }

    pub fn trees_of(&self, namespace: &Name) -> impl Iterator<Item = TreeId> + use<'_> {
        self.trees.get(namespace).into_iter().flatten().copied()
    }

    #[cfg(test)]
    pub fn has(&self, tree: Option<TreeId>, id: MemberId) -> bool {
        (self.members.get(&tree)).is_some_and(|members| members.contains(&id))
    }
}
