//! One compiled quota tree. It never changes: an edit makes a new one.

use std::sync::Arc;

use super::compile::{Layout, Root};
use crate::api::{Name, Resources, Table};
use crate::engine::ids::NodeId;
use crate::engine::quota::{self, Charge, Pair, Pairs};
use crate::engine::spec::{ClusterQueue, Fault, Flavor};

pub struct Tree {
    layout: Layout,
    limits: quota::Tree,
    digest: String,
    longest_name: usize,
}

#[derive(PartialEq)]
pub struct Queue {
    pub name: Name,
    pub spec: Arc<ClusterQueue>,
    pub groups: Vec<FlavorGroup>,
    pub deleted: bool,
    /// An inactive queue admits nothing and its pods are not preempted, but it still lends.
    pub fault: Option<Fault>,
}

/// A resource group. Each flavor's pairs follow the order of `resources`.
#[derive(PartialEq)]
pub struct FlavorGroup {
    pub resources: Vec<Name>,
    pub flavors: Vec<GroupFlavor>,
}

#[derive(PartialEq)]
pub struct GroupFlavor {
    pub name: Name,
    pub flavor: Arc<Flavor>,
    pub pairs: Vec<Pair>,
}

impl Tree {
    pub(super) fn new(root: &Root, layout: Layout, pairs: &mut Pairs) -> Self {
        let names = layout.queues.iter().flat_map(|queue| {
            let flavors = queue.groups.iter().flat_map(|group| &group.flavors);
            flavors.map(|flavor| &flavor.name).chain([&queue.name])
        });
        Self {
            longest_name: names.map(|name| name.len()).max().unwrap_or(0),
            limits: layout.limits(root, pairs),
            digest: layout.digest(),
            layout,
        }
    }

    pub(super) fn is_made_from(&self, layout: &Layout) -> bool {
        self.layout == *layout
    }

    /// Indexed by node: the cohorts come after them.
    pub fn queues(&self) -> &[Queue] {
        &self.layout.queues
    }

    /// `None` for a cohort.
    pub fn queue(&self, id: NodeId) -> Option<&Queue> {
        self.queues().get(id.0 as usize)
    }

    /// The quotas, with no usage.
    pub fn limits(&self) -> &quota::Tree {
        &self.limits
    }

    /// Of its queues and flavors, in bytes.
    pub fn longest_name(&self) -> usize {
        self.longest_name
    }

    pub fn digest(&self) -> &str {
        &self.digest
    }
}

impl Queue {
    pub fn is_left_to_kueue(&self) -> bool {
        self.fault
            .as_ref()
            .is_some_and(|fault| fault.reason == Fault::KUEUE_RUNNING)
    }

    pub fn group_of(&self, resource: &str) -> Option<&FlavorGroup> {
        let covers = |group: &&FlavorGroup| group.resources.iter().any(|r| &**r == resource);
        self.groups.iter().find(covers)
    }

    /// A resource that `flavors` does not name, because the queue came to cover it later or the
    /// pod was resized, goes to a flavor that the pod already has, or else to the first.
    pub fn flavor_of<'a>(&'a self, flavors: &'a Table<Name>, resource: &str) -> Option<&'a Name> {
        flavors.get(resource).or_else(|| {
            let listed = &self.group_of(resource)?.flavors;
            let is_held = |entry: &&GroupFlavor| flavors.iter().any(|f| f.1 == entry.name);
            Some(&listed.iter().find(is_held).or(listed.first())?.name)
        })
    }

    pub fn price(&self, pairs: &Pairs, flavors: &Table<Name>, amounts: &Resources) -> Charge {
        let priced = amounts.iter().filter_map(|(resource, amount)| {
            let flavor = self.flavor_of(flavors, resource)?;
            Some((pairs.find(flavor, resource)?, amount.millis()))
        });
        priced.collect()
    }
}
