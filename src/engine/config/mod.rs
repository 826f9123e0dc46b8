//! What administrators have configured: one immutable tree for each root, and the way from a
//! namespace into a tree.

mod catalog;
mod compile;
mod digest;
mod namespaces;
mod tree;

use std::collections::BTreeMap;
use std::sync::Arc;

use catalog::Catalog;
use compile::Root;
pub use namespaces::{Namespaces, is_observed};
pub use tree::{FlavorGroup, GroupFlavor, Queue, Tree};

use super::facts::PodPriority;
use super::ids::{FixedMap, NodeId, QueueId, TreeId};
use super::quota::{Pair, Pairs};
use super::settings::Settings;
use super::spec::{ClusterQueue, Cohort, Fault, Flavor, LocalQueue};
use crate::api::{Assignment, Labels, Name, Problem};

#[derive(Default)]
pub struct Config {
    catalog: Catalog,
    /// The catalog has changed since the trees were compiled.
    is_edited: bool,
    discarded: Vec<TreeId>,
    namespaces: Namespaces,
    priority_classes: BTreeMap<Name, i32>,
    pod_priorities: BTreeMap<Name, PodPriority>,
    roots: BTreeMap<Root, TreeId>,
    trees: FixedMap<TreeId, Tree>,
    queues: FixedMap<Name, QueueId>,
    last_tree: u32,
    pairs: Pairs,
}

/// What an edit did. A tree that it changed is in both lists, under its old and its new id.
#[derive(Default)]
pub struct Edit {
    pub removed: Vec<TreeId>,
    pub added: Vec<TreeId>,
}

impl Config {
    pub fn new(settings: &Settings) -> Self {
        let mut config = Self::default();
        config.catalog.sign_of_kueue = settings.kueue.as_ref().map(|kueue| kueue.sign.clone());
        config
    }

    pub fn store_queue(&mut self, name: Name, spec: Option<Arc<ClusterQueue>>) {
        let catalog = &mut self.catalog;
        if spec.is_some() {
            catalog.deleted_queues.remove(&name);
        } else if let Some(old) = catalog.cluster_queues.get(&name) {
            (catalog.deleted_queues).insert(name.clone(), old.cohort.clone());
        }
        self.is_edited |= store(&mut catalog.cluster_queues, name, spec);
    }

    pub fn store_cohort(&mut self, name: Name, spec: Option<Cohort>) {
        self.is_edited |= store(&mut self.catalog.cohorts, name, spec);
    }

    pub fn store_flavor(&mut self, name: Name, spec: Option<Flavor>) {
        self.is_edited |= store(&mut self.catalog.flavors, name, spec.map(Arc::new));
    }

    /// Returns whether anything changed.
    pub fn store_priority_class(&mut self, name: Name, value: Option<i32>) -> bool {
        store(&mut self.priority_classes, name, value)
    }

    /// Returns whether anything changed.
    pub fn store_pod_priority(&mut self, name: Name, class: Option<PodPriority>) -> bool {
        store(&mut self.pod_priorities, name, class)
    }

    pub fn namespaces_mut(&mut self) -> &mut Namespaces {
        &mut self.namespaces
    }

    /// Keeps a pod's charge in its tree although its ClusterQueue no longer exists.
    pub fn remember_deleted_queue(&mut self, assignment: &Assignment) {
        let (name, cohort) = (assignment.cluster_queue.clone(), assignment.cohort.clone());
        self.catalog.deleted_queues.entry(name).or_insert(cohort);
        self.is_edited = true;
    }

    /// A record may name a flavor or a resource that no queue lists any more.
    pub fn learn_flavors(&mut self, assignment: &Assignment) {
        for (resource, flavor) in &assignment.flavors {
            self.pairs.intern(flavor, resource);
        }
    }

    /// So may a checkpoint.
    pub fn learn_pair(&mut self, flavor: &Name, resource: &Name) -> Pair {
        self.pairs.intern(flavor, resource)
    }

    /// Has the tree compiled anew although nothing in it has changed.
    pub fn discard(&mut self, tree: TreeId) {
        self.discarded.push(tree);
        self.is_edited = true;
    }

    pub fn is_edited(&self) -> bool {
        self.is_edited
    }

    /// Compiles the trees that have changed. A deleted queue stays while it `is_charged`.
    pub fn compile(&mut self, is_charged: impl Fn(&Name) -> bool) -> Edit {
        self.is_edited = false;
        (self.catalog.deleted_queues).retain(|name, _| is_charged(name));
        let mut layouts = compile::lay_out(&self.catalog, &mut self.pairs);
        let (mut edit, discarded) = (Edit::default(), std::mem::take(&mut self.discarded));
        self.roots.retain(|root, id| {
            let layout = layouts
                .get(root)
                .zip(self.trees.get(id))
                .filter(|_| !discarded.contains(id));
            let is_kept = layout.is_some_and(|(layout, tree)| tree.is_made_from(layout));
            if is_kept {
                layouts.remove(root);
            } else {
                edit.removed.push(*id);
            }
            is_kept
        });
        for tree in edit.removed.iter().filter_map(|id| self.trees.remove(id)) {
            for queue in tree.queues() {
                self.queues.remove(&queue.name);
            }
        }
        for (root, layout) in layouts {
            self.last_tree += 1;
            let tree = TreeId(self.last_tree);
            for (node, queue) in (0..).map(NodeId).zip(&layout.queues) {
                (self.queues).insert(queue.name.clone(), QueueId { tree, node });
            }
            (self.trees).insert(tree, Tree::new(&root, layout, &mut self.pairs));
            self.roots.insert(root, tree);
            edit.added.push(tree);
        }
        edit
    }

    pub fn tree(&self, id: TreeId) -> Option<&Tree> {
        self.trees.get(&id)
    }

    pub fn tree_ids(&self) -> impl Iterator<Item = TreeId> + '_ {
        self.roots.values().copied()
    }

    pub fn queue(&self, id: QueueId) -> Option<&Queue> {
        self.tree(id.tree)?.queue(id.node)
    }

    /// Also finds a deleted queue that pods are charged to.
    pub fn find(&self, name: &str) -> Option<(QueueId, &Queue)> {
        let id = *self.queues.get(name)?;
        Some((id, self.queue(id)?))
    }

    /// The digest of the tree that the queue is in.
    pub fn digest_of(&self, queue: &str) -> Option<&str> {
        Some(self.tree(self.queues.get(queue)?.tree)?.digest())
    }

    pub fn namespaces(&self) -> &Namespaces {
        &self.namespaces
    }

    pub fn flavor(&self, name: &str) -> Option<&Flavor> {
        self.catalog.flavors.get(name).map(|flavor| &**flavor)
    }

    /// Those that stand for some nodes and not for others.
    pub fn labelled_flavors(&self) -> impl Iterator<Item = (&Name, &Labels)> {
        let all = self.catalog.flavors.iter();
        all.map(|(name, flavor)| (name, &flavor.node_labels))
            .filter(|(_, labels)| !labels.is_empty())
    }

    pub fn priority_class(&self, name: &str) -> Option<i32> {
        self.priority_classes.get(name).copied()
    }

    /// What the API server gives a pod with this `priorityClassName`. `None` if it refuses the pod.
    pub fn pod_priority(&self, name: &str) -> Option<PodPriority> {
        let classes = &self.pod_priorities;
        // Every cluster has some, so with none podgate may not read them.
        if name.is_empty() || classes.is_empty() {
            let defaults = classes.values().filter(|class| class.is_default);
            return Some(
                defaults
                    .copied()
                    .min_by_key(|class| class.value)
                    .unwrap_or_default(),
            );
        }
        classes.get(name).copied()
    }

    pub fn pairs(&self) -> &Pairs {
        &self.pairs
    }

    /// Whether the namespace could have been given this assignment.
    pub fn gives_access(&self, namespace: &Name, assignment: &Assignment) -> bool {
        let local = (self.namespaces).local_queue(namespace, &assignment.local_queue);
        let queue = self.catalog.cluster_queues.get(&assignment.cluster_queue);
        let selector = queue.and_then(|queue| queue.namespace_selector.as_ref());
        local.is_some_and(|local| local.cluster_queue == assignment.cluster_queue)
            && (selector.zip(self.namespaces.labels(namespace)))
                .is_some_and(|(selector, labels)| selector.matches(labels) && !is_observed(labels))
    }

    pub fn local_queue_fault(&self, local: &LocalQueue) -> Option<Fault> {
        local.own_fault().or_else(|| {
            let name = &local.cluster_queue;
            let (reason, state) = match self.find(name) {
                Some((_, queue)) if !queue.deleted => (
                    "ClusterQueueIsInactive",
                    queue.fault.as_ref()?.message.clone().after("is inactive: "),
                ),
                _ => (
                    "ClusterQueueDoesNotExist",
                    Problem::new("does not exist", "create it"),
                ),
            };
            let message = state.after(format!("ClusterQueue {name} "));
            Some(Fault { reason, message })
        })
    }
}

/// Returns whether anything changed.
fn store<K: Ord, V: PartialEq>(map: &mut BTreeMap<K, V>, key: K, value: Option<V>) -> bool {
    let changed = map.get(&key) != value.as_ref();
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
    changed
}
