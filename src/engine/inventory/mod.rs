//! Nodes, volumes and devices, who depends on which, and the flavors that are short of nodes.

mod dependants;
mod nodes;
mod short;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use dependants::Dependants;
use foldhash::HashMap;
pub use nodes::Nodes;
pub use short::ShortFlavors;

use super::ids::{MemberId, file};
use super::items::{DeviceClass, Item, ItemKey, ItemKind, Node};
use crate::api::Name;

#[derive(Default)]
pub struct Inventory {
    nodes: Nodes,
    classes: BTreeMap<Name, DeviceClass>,
    /// Volumes and claims.
    others: HashMap<ItemKey, Item>,
    unreadable: BTreeSet<ItemKind>,
    dependants: Dependants,
    short: ShortFlavors,
}

/// Whom a change of an item bears on.
pub enum Impact {
    Everybody,
    Members(Vec<MemberId>),
}

impl Inventory {
    /// The key to follow in order to hear when a set of node labels appears or disappears.
    pub fn any_node() -> ItemKey {
        node_key(&Name::default())
    }

    /// `None` if nothing has changed.
    pub fn store(&mut self, key: ItemKey, item: Option<Item>) -> Option<Impact> {
        match (key.kind, item) {
            (_, Some(Item::Node(node))) => self.store_node(&key.name, Some(node)),
            (ItemKind::Node, _) => self.store_node(&key.name, None),
            (_, Some(Item::DeviceClass(class))) => {
                let old = self.classes.insert(key.name, class.clone());
                (old != Some(class)).then_some(Impact::Everybody)
            }
            (ItemKind::DeviceClass, _) => self.classes.remove(&key.name).map(|_| Impact::Everybody),
            (_, item) if self.others.get(&key) == item.as_ref() => None,
            (_, item) => {
                let members = self.dependants.of(&key).collect();
                match item {
                    Some(item) => self.others.insert(key, item),
                    None => self.others.remove(&key),
                };
                Some(Impact::Members(members))
            }
        }
    }

    fn store_node(&mut self, name: &Name, node: Option<Node>) -> Option<Impact> {
        let old = self.nodes.get(name);
        if old == node.as_ref() {
            return None;
        }
        let hostnames = old
            .into_iter()
            .chain(&node)
            .filter_map(|node| node.hostname.as_ref());
        let mut keys = Vec::from_iter(hostnames.chain([name]).map(node_key));
        let was_empty = self.nodes.is_empty();
        keys.extend(self.nodes.store(name, node).then(Self::any_node));
        Some(match was_empty == self.nodes.is_empty() {
            true => Impact::Members(
                keys.iter()
                    .flat_map(|key| self.dependants.of(key))
                    .collect(),
            ),
            false => Impact::Everybody,
        })
    }

    /// `None` if nothing has changed.
    pub fn set_readable(&mut self, kind: ItemKind, is_readable: bool) -> Option<Impact> {
        let is_news = self.is_readable(kind) != is_readable;
        file(&mut self.unreadable, kind, !is_readable);
        is_news.then_some(Impact::Everybody)
    }

    /// Replaces the items whose changes the member is to hear of.
    pub fn follow(&mut self, id: MemberId, keys: &[ItemKey]) {
        self.dependants.set(id, keys);
    }

    pub fn is_readable(&self, kind: ItemKind) -> bool {
        !self.unreadable.contains(&kind)
    }

    pub fn nodes(&self) -> &Nodes {
        &self.nodes
    }

    /// A volume, or a claim of either sort.
    pub fn get(&self, key: &ItemKey) -> Option<&Item> {
        self.others.get(key)
    }

    pub fn has_class(&self, name: &str) -> bool {
        self.classes.contains_key(name)
    }

    /// Of several classes, the scheduler takes the newest, and then the first by name.
    pub fn class_behind(&self, resource: &str) -> Option<&Name> {
        let backing = (self.classes.iter())
            .filter(|(_, class)| class.extended_resource.as_deref() == Some(resource));
        Some(
            backing
                .min_by_key(|(_, class)| Reverse(class.created_at))?
                .0,
        )
    }

    pub fn short_flavors(&self) -> &ShortFlavors {
        &self.short
    }

    pub fn short_flavors_mut(&mut self) -> &mut ShortFlavors {
        &mut self.short
    }
}

/// By a node's name or its hostname.
pub fn node_key(name: &Name) -> ItemKey {
    ItemKind::Node.key(name, name)
}
