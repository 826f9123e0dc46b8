//! The configuration as stored, and the queues and trees that are compiled from it.

mod compile;
mod digest;
mod holders;
mod line;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

pub use compile::stopped_fault;
pub use holders::{Holder, Holders, Holding};
pub use line::{Class, Line, Rank};
use rustc_hash::FxHashMap;

use super::Seq;
use super::admission::Stall;
use super::pods::PodId;
use super::quota::{Charge, NodeId, Pair};
use super::spec::{ClusterQueue, Cohort, Fault, Flavor, LocalQueue};
use super::workloads::HoldId;
use crate::api::{Assignment, Labels, Name, names};

#[derive(Default)]
pub struct Catalog {
    pub cluster_queues: BTreeMap<Name, Arc<ClusterQueue>>,
    /// Deleted ClusterQueues that pods are still charged to, with the cohort that each was in.
    pub deleted_queues: BTreeMap<Name, Option<Name>>,
    pub cohorts: BTreeMap<Name, Cohort>,
    pub flavors: BTreeMap<Name, Arc<Flavor>>,
    pub priority_classes: BTreeMap<Name, i32>,
    /// By namespace and name.
    pub local_queues: FxHashMap<Name, BTreeMap<Name, LocalQueue>>,
    pub namespaces: FxHashMap<Name, Labels>,
}

impl Catalog {
    pub fn local_queue(&self, namespace: &str, name: &str) -> Option<&LocalQueue> {
        self.local_queues.get(namespace)?.get(name)
    }

    pub fn local_queues_in_order(&self) -> impl Iterator<Item = (&Name, &Name, &LocalQueue)> {
        let namespaces: BTreeMap<_, _> = self.local_queues.iter().collect();
        namespaces.into_iter().flat_map(|(namespace, queues)| {
            queues
                .iter()
                .map(move |(name, queue)| (namespace, name, queue))
        })
    }

    /// Whether the namespace could have been given this assignment.
    pub fn gives_access(&self, namespace: &Name, assignment: &Assignment) -> bool {
        let local = self.local_queue(namespace, &assignment.local_queue);
        let queue = self.cluster_queues.get(&assignment.cluster_queue);
        let selector = queue.and_then(|queue| queue.namespace_selector.as_ref());
        local.is_some_and(|local| local.cluster_queue == assignment.cluster_queue)
            && selector
                .zip(self.namespaces.get(namespace))
                .is_some_and(|(selector, labels)| selector.matches(labels))
    }

    /// `None` until the namespace has been seen.
    pub fn opted_in(&self, namespace: &str) -> Option<bool> {
        let label = self.namespaces.get(namespace)?.get(names::MANAGED_LABEL);
        Some(label.is_some_and(|value| &**value == "true"))
    }
}

/// Queues take the first node numbers of the forest; cohorts follow.
#[derive(Default)]
pub struct Queues {
    list: Vec<Queue>,
    by_name: FxHashMap<Name, NodeId>,
    /// By root.
    trees: FxHashMap<NodeId, Tree>,
}

pub struct Queue {
    pub name: Name,
    pub root: NodeId,
    pub spec: Arc<ClusterQueue>,
    pub groups: Vec<Group>,
    pub deleted: bool,
    /// An inactive queue admits nothing and its pods are not preempted, but it still lends.
    pub fault: Option<Fault>,
    pub line: Line,
    /// The blocked head of a StrictFIFO line, as of the last pass.
    pub halted_by: Option<PodId>,
    /// Pods that have a place in the settled ledger and wait for stopping pods.
    pub placed: BTreeSet<Rank>,
    pub holders: Holders,
    pub stall: Stall,
    /// Quota that later pods may not take from blocked ones. Worked out anew in each pass.
    pub withheld: Vec<Withheld>,
}

/// A resource group. Each flavor's pairs follow the order of `resources`.
pub struct Group {
    pub resources: Vec<Name>,
    pub flavors: Vec<GroupFlavor>,
}

pub struct GroupFlavor {
    pub name: Name,
    pub flavor: Arc<Flavor>,
    pub pairs: Vec<Pair>,
}

/// What one pass works on: nothing in one tree affects another.
#[derive(Default)]
pub struct Tree {
    pub digest: String,
    pub queues_with_line: BTreeSet<NodeId>,
    /// How many holders have each priority.
    priorities: BTreeMap<i32, usize>,
    pub places: BTreeSet<(Seq, PodId)>,
    /// Stopping pods that the guarded ledger still counts: those after `barrier`.
    pub guarded: BTreeSet<(Seq, PodId)>,
    pub barrier: Seq,
    pub holds: BTreeSet<HoldId>,
    /// Children with reserved room and the missing members of running gangs.
    pub favoured: BTreeSet<PodId>,
    pub overdrafts: BTreeSet<PodId>,
    /// The queues that withhold quota, in the order in which they began to.
    pub withholding: Vec<NodeId>,
    /// Settled usage has grown without a fit check, so places may no longer fit.
    pub unchecked: bool,
}

pub struct Withheld {
    pub pod: PodId,
    pub charge: Charge,
    pub short: Charge,
}

impl Tree {
    pub fn lowest_priority(&self) -> Option<i32> {
        self.priorities.keys().next().copied()
    }
}

impl Queues {
    pub fn file_holding(&mut self, id: NodeId, holding: Holding, present: bool) {
        self[id].holders.set(holding, present);
        self[id].stall = Stall::Unexamined;
        let priorities = &mut self.tree_mut(id).priorities;
        let count = priorities.entry(holding.priority).or_default();
        *count = if present { *count + 1 } else { *count - 1 };
        if *count == 0 {
            priorities.remove(&holding.priority);
        }
    }

    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }

    /// `None` for a cohort.
    pub fn get(&self, id: NodeId) -> Option<&Queue> {
        self.list.get(id.0 as usize)
    }

    /// The tree of a queue, or the tree under a root.
    pub fn tree(&self, id: NodeId) -> &Tree {
        &self.trees[&self.get(id).map_or(id, |queue| queue.root)]
    }

    pub fn tree_mut(&mut self, id: NodeId) -> &mut Tree {
        let root = self.get(id).map_or(id, |queue| queue.root);
        self.trees.entry(root).or_default()
    }
}

impl Index<NodeId> for Queues {
    type Output = Queue;

    fn index(&self, id: NodeId) -> &Queue {
        &self.list[id.0 as usize]
    }
}

impl IndexMut<NodeId> for Queues {
    fn index_mut(&mut self, id: NodeId) -> &mut Queue {
        &mut self.list[id.0 as usize]
    }
}

impl Queue {
    /// The blocked pod of this queue that lacks something of `charge`.
    pub fn withheld_for(&self, charge: &Charge) -> Option<PodId> {
        let lacks = |withheld: &&Withheld| withheld.short.overlaps(charge);
        self.withheld
            .iter()
            .find(lacks)
            .map(|withheld| withheld.pod)
    }

    pub fn group_of(&self, resource: &str) -> Option<&Group> {
        let covers = |group: &&Group| group.resources.iter().any(|name| &**name == resource);
        self.groups.iter().find(covers)
    }
}
