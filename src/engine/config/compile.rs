//! Turns the catalog into trees. A fault stops only the queues that it concerns.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::catalog::{Catalog, deleted_fault, kueue_fault};
use super::digest::Digest;
use super::tree::{FlavorGroup, GroupFlavor, Queue};
use crate::api::Name;
use crate::engine::ids::NodeId;
use crate::engine::quota::{self, Pair, Pairs};
use crate::engine::spec::{ClusterQueue, Cohort, Quota, ResourceGroup, TimePolicy};

/// Everything that one tree is made from. An edit that leaves it equal has not touched the tree.
#[derive(Default, PartialEq)]
pub(super) struct Layout {
    /// These take the first node numbers, and the cohorts follow.
    pub queues: Vec<Queue>,
    /// Also those that are only named and have no object.
    cohorts: BTreeMap<Name, Option<Cohort>>,
}

/// A queue without a cohort, or a cohort without a usable parent.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Root {
    Queue(Name),
    Cohort(Name),
}

/// Some trees, with every queue that may be in them.
pub(super) struct Scope {
    pub roots: BTreeSet<Root>,
    pub queues: BTreeSet<Name>,
}

impl Root {
    pub fn of_queue(catalog: &Catalog, queue: &Name, cohort: Option<&Name>) -> Self {
        cohort.map_or_else(
            || Self::Queue(queue.clone()),
            |cohort| Self::above(catalog, cohort),
        )
    }

    fn above(catalog: &Catalog, cohort: &Name) -> Self {
        let path = catalog.ancestry(cohort).unwrap_or_default();
        Self::Cohort(path.last().copied().unwrap_or(cohort).clone())
    }
}

/// Without a scope, all trees.
pub(super) fn lay_out(
    catalog: &Catalog,
    scope: Option<&Scope>,
    pairs: &mut Pairs,
) -> BTreeMap<Root, Layout> {
    let present = within(scope, &catalog.cluster_queues).map(|(name, spec)| Queue {
        name: name.clone(),
        groups: Vec::from_iter((spec.resource_groups.iter()).map(|g| group(catalog, g, pairs))),
        fault: catalog.queue_fault(spec),
        spec: spec.clone(),
        deleted: false,
    });
    let deleted = within(scope, &catalog.deleted_queues).map(|(name, cohort)| Queue {
        name: name.clone(),
        groups: Vec::new(),
        fault: Some(deleted_fault(name)),
        spec: Arc::new(ClusterQueue {
            cohort: cohort.clone(),
            ..ClusterQueue::default()
        }),
        deleted: true,
    });
    let queues: Vec<Queue> = present.chain(deleted).collect();

    let named = queues.iter().filter_map(|queue| queue.spec.cohort.as_ref());
    let parents = (catalog.cohorts.values()).filter_map(|cohort| cohort.parent.as_ref());
    let cohorts: BTreeSet<&Name> = named.chain(parents).chain(catalog.cohorts.keys()).collect();
    let mut layouts = BTreeMap::<Root, Layout>::new();
    for name in cohorts {
        let root = Root::above(catalog, name);
        if scope.is_none_or(|scope| scope.roots.contains(&root)) {
            let layout = layouts.entry(root).or_default();
            (layout.cohorts).insert(name.clone(), catalog.cohorts.get(name).cloned());
        }
    }
    for queue in queues {
        let root = Root::of_queue(catalog, &queue.name, queue.spec.cohort.as_ref());
        layouts.entry(root).or_default().queues.push(queue);
    }
    if let Some(sign) = &catalog.sign_of_kueue {
        layouts
            .values_mut()
            .for_each(|layout| layout.leave_to_kueue(sign));
    }
    layouts
}

fn within<'a, T>(
    scope: Option<&Scope>,
    queues: &'a BTreeMap<Name, T>,
) -> impl Iterator<Item = (&'a Name, &'a T)> + use<'a, T> {
    let found = match scope {
        Some(scope) => Vec::from_iter(
            scope
                .queues
                .iter()
                .filter_map(|name| queues.get_key_value(name)),
        ),
        None => Vec::from_iter(queues),
    };
    found.into_iter()
}

fn group(catalog: &Catalog, group: &ResourceGroup, pairs: &mut Pairs) -> FlavorGroup {
    let listed = group.flavors.iter().take(1).flat_map(|f| &f.resources);
    let resources: Vec<Name> = listed.map(|quota| quota.resource.clone()).collect();
    let flavors = group.flavors.iter().map(|entry| GroupFlavor {
        name: entry.name.clone(),
        flavor: (catalog.flavors.get(&entry.name).cloned()).unwrap_or_default(),
        pairs: Vec::from_iter(resources.iter().map(|r| pairs.intern(&entry.name, r))),
    });
    FlavorGroup {
        flavors: flavors.collect(),
        resources,
    }
}

impl Layout {
    /// Two engines would each hand out all of a quota, so one unlabelled queue stops its tree.
    fn leave_to_kueue(&mut self, sign: &str) {
        let unlabelled = self
            .queues
            .iter()
            .find(|queue| !queue.deleted && !queue.spec.is_managed);
        if let Some(fault) = unlabelled.map(|queue| kueue_fault(sign, &queue.name)) {
            self.queues
                .iter_mut()
                .for_each(|queue| queue.fault = Some(fault.clone()));
        }
    }

    /// The tree's quotas, with no usage.
    pub fn limits(&self, root: &Root, pairs: &mut Pairs) -> quota::Tree {
        let mut limits = quota::Tree::default();
        let mut parents: Vec<(NodeId, &Name)> = Vec::new();
        for Queue { name, spec, .. } in &self.queues {
            let quotas = quotas(&spec.resource_groups, pairs);
            let id = limits.add(name.clone(), spec.weight, quotas);
            parents.extend(spec.cohort.as_ref().map(|cohort| (id, cohort)));
        }
        let implicit = Cohort::default();
        let mut cohorts = BTreeMap::new();
        for (name, spec) in &self.cohorts {
            let stated = spec.as_ref().unwrap_or(&implicit);
            let quotas = quotas(&stated.resource_groups, pairs);
            let id = limits.add(name.clone(), stated.weight, quotas);
            cohorts.insert(name, id);
            // The root has a parent only in name, where cohorts form a cycle or go too deep.
            let is_root = matches!(root, Root::Cohort(root) if root == name);
            let parent = stated.parent.as_ref().filter(|_| !is_root);
            parents.extend(parent.map(|parent| (id, parent)));
        }
        let edge = |(child, parent)| Some((child, *cohorts.get(parent)?));
        limits.connect(&Vec::from_iter(parents.into_iter().filter_map(edge)));
        limits
    }

    /// By node, or none at all if no node has one.
    pub fn time_policies(&self) -> Vec<TimePolicy> {
        let unset = TimePolicy::default();
        let cohorts = self
            .cohorts
            .values()
            .map(|spec| spec.as_ref().map_or(&unset, |spec| &spec.time));
        let all = self
            .queues
            .iter()
            .map(|queue| &queue.spec.time)
            .chain(cohorts);
        match all.clone().all(|own| *own == unset) {
            true => Vec::new(),
            false => all.cloned().collect(),
        }
    }

    pub fn digest(&self) -> String {
        let mut digest = Digest::default();
        for queue in self.queues.iter().filter(|queue| !queue.deleted) {
            digest.add_queue(&queue.name, &queue.spec);
            let flavors = queue.groups.iter().flat_map(|group| &group.flavors);
            flavors.for_each(|entry| digest.add_flavor(&entry.flavor));
        }
        for (name, spec) in &self.cohorts {
            spec.iter().for_each(|spec| digest.add_cohort(name, spec));
        }
        digest.finish()
    }
}

fn quotas<'a>(groups: &'a [ResourceGroup], pairs: &mut Pairs) -> Vec<(Pair, &'a Quota)> {
    let flavors = groups.iter().flat_map(|group| &group.flavors);
    flavors
        .flat_map(|flavor| flavor.resources.iter().map(move |quota| (flavor, quota)))
        .map(|(flavor, quota)| (pairs.intern(&flavor.name, &quota.resource), quota))
        .collect()
}
