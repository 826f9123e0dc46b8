//! Turns the catalog into a forest. A fault stops only the queues that it concerns.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::digest::Digest;

use super::{Catalog, Group, GroupFlavor, Queue, Queues, Tree};
use crate::api::Name;
use crate::engine::quota::{Forest, NodeId, Pair, Pairs};
use crate::engine::spec::{ClusterQueue, Cohort, Fault, Quota, ResourceGroup, StopPolicy};

/// The most cohorts on the way from a queue to its root.
const MAX_DEPTH: usize = 32;

impl Catalog {
    pub fn compile(&self, pairs: &mut Pairs) -> (Forest, Queues) {
        let mut forest = Forest::default();
        let mut queues = Queues::default();
        let deleted = self.deleted_queues.iter().map(|(name, cohort)| {
            let spec = ClusterQueue {
                cohort: cohort.clone(),
                ..ClusterQueue::default()
            };
            (name, Arc::new(spec), true)
        });
        let present = self
            .cluster_queues
            .iter()
            .map(|(name, spec)| (name, spec.clone(), false));
        for (name, spec, deleted) in present.chain(deleted) {
            let id = forest.add(
                name.clone(),
                spec.weight,
                quotas(&spec.resource_groups, pairs),
            );
            queues.by_name.insert(name.clone(), id);
            queues.list.push(Queue {
                name: name.clone(),
                root: id,
                groups: spec
                    .resource_groups
                    .iter()
                    .map(|g| self.compile_group(g, pairs))
                    .collect(),
                fault: if deleted {
                    Some(deleted_fault(name))
                } else {
                    self.queue_fault(&spec)
                },
                spec,
                deleted,
                line: Default::default(),
                halted_by: None,
                placed: BTreeSet::new(),
                holders: Default::default(),
                stall: Default::default(),
                withheld: Vec::new(),
            });
        }

        let named = queues
            .list
            .iter()
            .filter_map(|queue| queue.spec.cohort.as_ref());
        let parents = self
            .cohorts
            .values()
            .filter_map(|cohort| cohort.parent.as_ref());
        let names: BTreeSet<&Name> = named.chain(parents).chain(self.cohorts.keys()).collect();
        let implicit = Cohort::default();
        let mut cohorts = BTreeMap::new();
        for name in names {
            let spec = self.cohorts.get(name).unwrap_or(&implicit);
            let id = forest.add(
                name.clone(),
                spec.weight,
                quotas(&spec.resource_groups, pairs),
            );
            cohorts.insert(name.clone(), id);
        }

        let mut edges: Vec<(NodeId, NodeId)> = Vec::new();
        for (id, queue) in forest.ids().zip(&queues.list) {
            edges.extend(
                queue
                    .spec
                    .cohort
                    .as_ref()
                    .map(|cohort| (id, cohorts[cohort])),
            );
        }
        for (name, cohort) in &self.cohorts {
            if let Some(parent) = &cohort.parent
                && self.ancestry(name).is_ok()
            {
                edges.push((cohorts[name], cohorts[parent]));
            }
        }
        forest.connect(&edges);

        for (id, queue) in forest.ids().zip(&mut queues.list) {
            queue.root = forest.root(id);
        }
        for (root, digest) in self.digests(&forest, &queues) {
            queues.trees.insert(
                root,
                Tree {
                    digest,
                    unchecked: true,
                    ..Tree::default()
                },
            );
        }
        (forest, queues)
    }

    fn compile_group(&self, group: &ResourceGroup, pairs: &mut Pairs) -> Group {
        let listed = group
            .flavors
            .first()
            .into_iter()
            .flat_map(|first| &first.resources);
        let resources: Vec<Name> = listed.map(|quota| quota.resource.clone()).collect();
        let flavors = group.flavors.iter().map(|entry| GroupFlavor {
            name: entry.name.clone(),
            flavor: self.flavors.get(&entry.name).cloned().unwrap_or_default(),
            pairs: resources
                .iter()
                .map(|r| pairs.intern(&entry.name, r))
                .collect(),
        });
        Group {
            flavors: flavors.collect(),
            resources,
        }
    }

    /// The cohort and those above it, or why they do not form a usable path to a root.
    fn ancestry<'a>(&'a self, cohort: &'a Name) -> Result<Vec<&'a Name>, Fault> {
        let mut path = vec![cohort];
        let mut current = cohort;
        while let Some(parent) = self.cohorts.get(current).and_then(|c| c.parent.as_ref()) {
            if let Some(start) = path.iter().position(|name| *name == parent) {
                let cycle: Vec<&str> = path[start..].iter().map(|name| &***name).collect();
                let cycle = cycle.join(" -> ");
                return Err(Fault {
                    reason: "CohortCycle",
                    message: format!(
                        "cohorts form a cycle ({cycle} -> {parent}); remove spec.parentName from one of them"
                    ),
                });
            }
            if path.len() == MAX_DEPTH {
                return Err(Fault {
                    reason: "CohortTooDeep",
                    message: format!(
                        "Cohort {cohort} is more than {MAX_DEPTH} levels deep; point its spec.parentName higher up"
                    ),
                });
            }
            path.push(parent);
            current = parent;
        }
        Ok(path)
    }

    fn queue_fault(&self, spec: &ClusterQueue) -> Option<Fault> {
        let stopped = || (spec.stop != StopPolicy::None).then(stopped_fault);
        let flavors = || spec.resource_groups.iter().flat_map(|group| &group.flavors);
        spec.fault
            .clone()
            .or_else(stopped)
            .or_else(|| flavors().find_map(|entry| self.flavor_fault(&entry.name)))
            .or_else(|| self.cohort_fault(spec.cohort.as_ref()?))
    }

    fn flavor_fault(&self, name: &Name) -> Option<Fault> {
        match self.flavors.get(name) {
            Some(flavor) => flavor.fault.clone(),
            None => Some(Fault {
                reason: "FlavorNotFound",
                message: format!(
                    "ResourceFlavor {name} does not exist; create it or remove it from spec.resourceGroups"
                ),
            }),
        }
    }

    fn cohort_fault(&self, name: &Name) -> Option<Fault> {
        match self.ancestry(name) {
            Ok(path) => path
                .into_iter()
                .find_map(|name| self.cohorts.get(name)?.fault.clone()),
            Err(fault) => Some(fault),
        }
    }

    fn digests(
        &self,
        forest: &Forest,
        queues: &Queues,
    ) -> impl Iterator<Item = (NodeId, String)> + use<> {
        let mut digests = BTreeMap::<NodeId, Digest>::new();
        for id in forest.ids() {
            let digest = digests.entry(forest.root(id)).or_default();
            match (queues.get(id), self.cohorts.get(forest.name(id))) {
                (Some(queue), _) if !queue.deleted => {
                    digest.add_queue(&queue.name, &queue.spec);
                    let flavors = queue.groups.iter().flat_map(|group| &group.flavors);
                    flavors.for_each(|entry| digest.add_flavor(&entry.flavor));
                }
                (None, Some(cohort)) => digest.add_cohort(forest.name(id), cohort),
                _ => {}
            }
        }
        digests
            .into_iter()
            .map(|(root, digest)| (root, digest.finish()))
    }
}

fn quotas<'a>(groups: &'a [ResourceGroup], pairs: &mut Pairs) -> Vec<(Pair, &'a Quota)> {
    let flavors = groups.iter().flat_map(|group| &group.flavors);
    flavors
        .flat_map(|flavor| {
            flavor
                .resources
                .iter()
                .map(move |quota| (&flavor.name, quota))
        })
        .map(|(flavor, quota)| (pairs.intern(flavor, &quota.resource), quota))
        .collect()
}

pub fn stopped_fault() -> Fault {
    Fault {
        reason: "Stopped",
        message: "spec.stopPolicy holds it; set that to None to resume".into(),
    }
}

fn deleted_fault(name: &Name) -> Fault {
    Fault {
        reason: "ClusterQueueDoesNotExist",
        message: format!("ClusterQueue {name} does not exist"),
    }
}
