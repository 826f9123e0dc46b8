//! One compiled quota tree. It never changes: an edit makes a new one.

use std::sync::Arc;
use std::time::Duration;

use super::compile::{Layout, Root};
use crate::api::{Name, Resources, Table};
use crate::engine::ids::NodeId;
use crate::engine::quota::{self, Charge, Pair, Pairs};
use crate::engine::spec::{ClusterQueue, Fault, Flavor, Reclaim, TimePolicy};

pub struct Tree {
    layout: Layout,
    limits: quota::Tree,
    digest: String,
    longest_name: usize,
    /// By node. Empty in a tree that says nothing about time.
    time: Vec<TimePolicy>,
    /// Whether some queue may evict in order to borrow: without fair sharing, and with it.
    lets_borrowers_evict: [bool; 2],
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
        let policies = || layout.queues.iter().map(|queue| queue.spec.preemption);
        Self {
            time: layout.time_policies(),
            lets_borrowers_evict: [
                policies().any(|own| own.borrow_threshold.is_some()),
                policies().any(|own| own.reclaim != Reclaim::Never),
            ],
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

    /// `None` in a tree that says nothing about time.
    pub fn time(&self, node: NodeId) -> Option<&TimePolicy> {
        self.time.get(node.0 as usize)
    }

    /// The node's own, or that of the nearest cohort above it.
    pub fn min_run_time(&self, node: NodeId) -> Duration {
        let policies = self.limits.path(node).map_while(|node| self.time(node));
        policies
            .filter_map(|own| own.min_run_time)
            .next()
            .unwrap_or_default()
    }

    pub fn is_usage_based(&self, node: NodeId) -> bool {
        self.time(node).is_some_and(|own| own.is_usage_based)
    }

    pub fn lets_borrowers_evict(&self, is_fair: bool) -> bool {
        self.lets_borrowers_evict[usize::from(is_fair)]
    }

    /// The queues at or below the node.
    pub fn queues_under(&self, node: NodeId) -> impl Iterator<Item = (NodeId, &Queue)> {
        let mut open = vec![node];
        let nodes = std::iter::from_fn(move || {
            open.pop()
                .inspect(|next| open.extend(self.limits.children(*next)))
        });
        nodes.filter_map(|node| Some((node, self.queue(node)?)))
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
