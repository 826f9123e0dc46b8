//! The nodes, by name and by the labels that they have in common.

use foldhash::HashMap;

use crate::api::{Labels, Name, names};
use crate::engine::items::{Node, NodeLabels};
use crate::engine::pool::Parts;

#[derive(Default)]
pub struct Nodes {
    by_name: HashMap<Name, Node>,
    /// The name behind each hostname that differs from it.
    aliases: HashMap<Name, Name>,
    /// For each set of labels, a node like those that have it, and how many do.
    pools: HashMap<NodeLabels, (Node, usize)>,
    parts: Parts,
}

impl Nodes {
    /// Returns whether a set of labels has appeared or gone.
    pub(super) fn store(&mut self, name: &Name, mut node: Option<Node>) -> bool {
        let (old, mut is_news) = (self.by_name.remove(name), false);
        if let Some(hostname) = old.as_ref().and_then(|old| old.hostname.as_ref()) {
            self.aliases.remove(hostname);
        }
        if let Some(node) = &mut node {
            self.parts.share_node(node);
            let alias = node.hostname.clone().filter(|hostname| hostname != name);
            self.aliases
                .extend(alias.map(|alias| (alias, name.clone())));
            let pool = self.pools.entry(node.labels.clone());
            let (_, count) = pool.or_insert_with(|| (node.clone(), 0));
            is_news = *count == 0;
            *count += 1;
        }
        self.by_name
            .extend(node.map(|node| (node.name.clone(), node)));
        if let Some(old) = old
            && let Some((_, count)) = self.pools.get_mut(&old.labels)
        {
            *count -= 1;
            if *count == 0 {
                is_news |= self.pools.remove(&old.labels).is_some();
            }
        }
        is_news
    }

    /// True when podgate may not read nodes, or works from files that have none.
    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<&Node> {
        self.by_name.get(name)
    }

    pub fn with_hostname(&self, hostname: &str) -> Option<&Node> {
        let node = self.get(self.aliases.get(hostname).map_or(hostname, |name| name));
        node.filter(|node| node.hostname.as_deref() == Some(hostname))
    }

    /// One node of each kind that has these labels, in no useful order.
    pub fn kinds_with<'a>(&'a self, labels: &'a Labels) -> impl Iterator<Item = &'a Node> {
        let hostname = labels.get(names::HOSTNAME_LABEL);
        let pools = self.pools.values().map(|pool| &pool.0);
        (pools.take_while(move |_| hostname.is_none()))
            .chain(hostname.and_then(|hostname| self.with_hostname(hostname)))
            .filter(|node| node.has(labels))
    }
}
