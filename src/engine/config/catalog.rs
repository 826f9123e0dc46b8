//! The queue objects as the cluster stores them, and what is wrong with each.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::api::{Name, Problem, names};
use crate::engine::spec::{ClusterQueue, Cohort, Fault, Flavor, StopPolicy};

/// The most cohorts on the way from a queue to its root.
const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub(super) struct Catalog {
    /// What shows that Kueue runs.
    pub sign_of_kueue: Option<String>,
    pub cluster_queues: BTreeMap<Name, Arc<ClusterQueue>>,
    /// Deleted ClusterQueues that pods are still charged to, with the cohort that each was in.
    pub deleted_queues: BTreeMap<Name, Option<Name>>,
    pub cohorts: BTreeMap<Name, Cohort>,
    pub flavors: BTreeMap<Name, Arc<Flavor>>,
}

pub(super) enum NoRoot<'a> {
    /// It ends with the cohort that it begins with.
    Cycle(Vec<&'a Name>),
    TooDeep,
}

impl Catalog {
    /// `None` if there is no such queue, not even a deleted one.
    pub(super) fn cohort_of(&self, queue: &Name) -> Option<Option<&Name>> {
        let present = self.cluster_queues.get(queue).map(|spec| &spec.cohort);
        Some(present.or(self.deleted_queues.get(queue))?.as_ref())
    }

    /// The cohort and those above it, or why they do not form a usable path to a root.
    pub(super) fn ancestry<'a>(&'a self, cohort: &'a Name) -> Result<Vec<&'a Name>, NoRoot<'a>> {
        let mut path = vec![cohort];
        let mut current = cohort;
        while let Some(parent) = self.cohorts.get(current).and_then(|c| c.parent.as_ref()) {
            if let Some(start) = path.iter().position(|name| *name == parent) {
                path.push(parent);
                return Err(NoRoot::Cycle(path.split_off(start)));
            }
            if path.len() == MAX_DEPTH {
                return Err(NoRoot::TooDeep);
            }
            path.push(parent);
            current = parent;
        }
        Ok(path)
    }

    pub(super) fn queue_fault(&self, spec: &ClusterQueue) -> Option<Fault> {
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
                message: Problem::new(
                    format!("ResourceFlavor {name} does not exist"),
                    "create it or remove it from spec.resourceGroups",
                ),
            }),
        }
    }

    fn cohort_fault(&self, name: &Name) -> Option<Fault> {
        match self.ancestry(name) {
            Ok(path) => path
                .into_iter()
                .find_map(|name| self.cohorts.get(name)?.fault.clone()),
            Err(NoRoot::Cycle(cycle)) => {
                let cycle = Vec::from_iter(cycle.iter().map(|name| &***name)).join(" -> ");
                Some(Fault {
                    reason: "CohortCycle",
                    message: Problem::new(
                        format!("cohorts form a cycle ({cycle})"),
                        "remove spec.parentName from one of them",
                    ),
                })
            }
            Err(NoRoot::TooDeep) => Some(Fault {
                reason: "CohortTooDeep",
                message: Problem::new(
                    format!("Cohort {name} is more than {MAX_DEPTH} levels deep"),
                    "point its spec.parentName higher up",
                ),
            }),
        }
    }
}

pub(super) fn stopped_fault() -> Fault {
    Fault {
        reason: "Stopped",
        message: Problem::new("spec.stopPolicy holds it", "set that to None to resume"),
    }
}

pub(super) fn kueue_fault(sign: &str, unlabelled: &Name) -> Fault {
    let label = names::MANAGED_LABEL;
    Fault {
        reason: Fault::KUEUE_RUNNING,
        message: Problem::new(
            format!(
                "Kueue is running ({sign}), and the tree is Kueue's while ClusterQueue {unlabelled} lacks the label {label}=true"
            ),
            format!("move it with `podgate migrate --tree {unlabelled}`, or stop Kueue"),
        ),
    }
}

pub(super) fn deleted_fault(name: &Name) -> Fault {
    Fault {
        reason: "ClusterQueueDoesNotExist",
        message: Problem::new(
            format!("ClusterQueue {name} does not exist, and its pods borrow all that they use"),
            "create it again, or let them end",
        ),
    }
}
