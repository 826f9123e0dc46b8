//! What administrators have configured: one immutable tree for each root, and the way from a
//! namespace into a tree.

mod catalog;
mod compile;
mod digest;
mod namespaces;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use catalog::{Catalog, NoRoot};
use compile::{Root, Scope};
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
    /// The ClusterQueues that have changed since the trees were compiled.
    edited_queues: BTreeSet<Name>,
    /// Every tree must be checked: a cohort or a flavor has changed, or a tree was discarded.
    is_all_in_doubt: bool,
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
        if store(&mut catalog.cluster_queues, name.clone(), spec) {
            self.edited_queues.insert(name);
        }
    }

    pub fn store_cohort(&mut self, name: Name, spec: Option<Cohort>) {
        self.is_all_in_doubt |= store(&mut self.catalog.cohorts, name, spec);
    }

    pub fn store_flavor(&mut self, name: Name, spec: Option<Flavor>) {
        self.is_all_in_doubt |= store(&mut self.catalog.flavors, name, spec.map(Arc::new));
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
        self.edited_queues.insert(name.clone());
        self.catalog.deleted_queues.entry(name).or_insert(cohort);
    }

    /// A record may name a flavor or a resource that no queue lists any more.
    pub fn learn_flavors(&mut self, assignment: &Assignment) {
        for (resource, flavor) in &assignment.flavors {
            self.pairs.intern(flavor, resource);
        }
    }

    /// A checkpoint may name a flavor or a resource that no queue lists any more.
    pub fn learn_pair(&mut self, flavor: &Name, resource: &Name) -> Pair {
        self.pairs.intern(flavor, resource)
    }

    /// Has the tree compiled anew although nothing in it has changed.
    pub fn discard(&mut self, tree: TreeId) {
        self.discarded.push(tree);
        self.is_all_in_doubt = true;
    }

    pub fn is_edited(&self) -> bool {
        self.is_all_in_doubt || !self.edited_queues.is_empty()
    }

    /// Compiles the trees that have changed. A deleted queue stays while it `is_charged`, which
    /// is also told the tree that it has been in.
    pub fn compile(&mut self, is_charged: impl Fn(&Name, Option<TreeId>) -> bool) -> Edit {
        let tree_of = |name: &Name| Some(self.queues.get(name)?.tree);
        let unused = |name: &Name, _: &mut _| !is_charged(name, tree_of(name));
        let forgotten = self.catalog.deleted_queues.extract_if(.., unused);
        self.edited_queues.extend(forgotten.map(|(name, _)| name));
        let scope = self.take_scope();
        let mut layouts = compile::lay_out(&self.catalog, scope.as_ref(), &mut self.pairs);
        let (mut edit, discarded) = (Edit::default(), std::mem::take(&mut self.discarded));
        self.roots.retain(|root, id| {
            if scope
                .as_ref()
                .is_some_and(|scope| !scope.roots.contains(root))
            {
                return true;
            }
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

    /// The trees that the edited queues were in and are in now. `None` stands for all.
    fn take_scope(&mut self) -> Option<Scope> {
        let mut queues = std::mem::take(&mut self.edited_queues);
        if std::mem::take(&mut self.is_all_in_doubt) {
            return None;
        }
        let mut roots = BTreeSet::new();
        for name in &queues {
            let was_in = self.find(name).map(|(_, old)| old.spec.cohort.as_ref());
            let cohorts = was_in.into_iter().chain(self.catalog.cohort_of(name));
            roots.extend(cohorts.map(|cohort| Root::of_queue(&self.catalog, name, cohort)));
        }
        let trees = roots
            .iter()
            .filter_map(|root| self.tree(*self.roots.get(root)?));
        queues.extend(trees.flat_map(Tree::queues).map(|queue| queue.name.clone()));
        Some(Scope { roots, queues })
    }

    pub fn tree(&self, id: TreeId) -> Option<&Tree> {
        self.trees.get(&id)
    }

    /// Whether laying out the whole catalog gives the trees that the edits have left.
    #[cfg(test)]
    pub fn audit(&self) -> Result<(), String> {
        let whole = compile::lay_out(&self.catalog, None, &mut self.pairs.clone());
        let is_there = |(root, layout)| {
            let tree = self.roots.get(root).and_then(|id| self.tree(*id));
            tree.is_some_and(|tree| tree.is_made_from(layout))
        };
        match whole.len() == self.roots.len() && whole.iter().all(is_there) {
            true => Ok(()),
            false => Err("the trees do not match the queues and cohorts".into()),
        }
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

    /// The way from the cohort through its parents back to itself, if there is one.
    pub fn cycle_through<'a>(&'a self, cohort: &'a Name) -> Option<Vec<&'a Name>> {
        match self.catalog.ancestry(cohort) {
            Err(NoRoot::Cycle(cycle)) if cycle.first() == Some(&cohort) => Some(cycle),
            _ => None,
        }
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
        // Every cluster has built-in PriorityClasses, so knowing none means that podgate may not
        // read them. Any name then gets the default.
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
