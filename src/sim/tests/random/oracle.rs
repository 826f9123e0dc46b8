//! Quota arithmetic done afresh from the cluster's objects. It uses none of the engine's.

use std::collections::BTreeMap;

use super::scenario::ZONE;
use crate::api::{Name, Resources, Table};
use crate::engine::facts::{Fact, Pod, PodPhase, Template};
use crate::engine::spec::{ClusterQueue, Quota, ResourceGroup};
use crate::sim::Simulation;
use crate::sim::tests::fixtures::secs;

/// Queues and cohorts have different names in every scenario, so one name space serves both.
pub struct Oracle<'a> {
    nodes: BTreeMap<&'a str, (Option<&'a str>, &'a [ResourceGroup])>,
    pub queues: BTreeMap<&'a str, &'a ClusterQueue>,
    /// Queue, flavor, resource and amount.
    charges: Vec<(&'a str, &'a str, &'a str, i128)>,
}

/// Whether the pod's containers may be running.
pub fn occupies(sim: &Simulation, pod: &Pod) -> bool {
    let written_off = pod.deleted_at.is_some_and(|at| sim.now() >= at + secs(30));
    !pod.gated && !written_off && matches!(pod.phase, PodPhase::Pending | PodPhase::Running)
}

impl<'a> Oracle<'a> {
    pub fn new(sim: &'a Simulation) -> Self {
        let mut oracle = Self {
            nodes: BTreeMap::new(),
            queues: BTreeMap::new(),
            charges: Vec::new(),
        };
        for fact in sim.cluster.objects.values() {
            match fact {
                Fact::ClusterQueue(name, Some(spec)) => {
                    oracle
                        .nodes
                        .insert(name, (spec.cohort.as_deref(), &spec.resource_groups));
                    oracle.queues.insert(name, spec);
                }
                Fact::Cohort(name, Some(spec)) => {
                    _ = oracle
                        .nodes
                        .insert(name, (spec.parent.as_deref(), &spec.resource_groups))
                }
                _ => {}
            }
        }
        oracle
    }

    /// The same limits with nothing charged.
    pub fn idle(&self) -> Self {
        Self {
            nodes: self.nodes.clone(),
            queues: self.queues.clone(),
            charges: Vec::new(),
        }
    }

    /// With a negative `times`, takes the amounts off again.
    pub fn charge(&mut self, pod: &'a Pod, amounts: &'a Resources, times: i128) {
        let Some(granted) = pod
            .reservation
            .as_ref()
            .and_then(|record| record.charged_to.as_ref())
        else {
            return;
        };
        for (resource, amount) in amounts {
            if let Some(flavor) = granted.flavors.get(resource) {
                self.charges.push((
                    &granted.cluster_queue,
                    flavor,
                    resource,
                    amount.millis() * times,
                ));
            }
        }
    }

    fn entry(&self, node: &str, flavor: &str, resource: &str) -> Option<&'a Quota> {
        let mut flavors = self
            .nodes
            .get(node)?
            .1
            .iter()
            .flat_map(|group| &group.flavors);
        flavors
            .find(|entry| &*entry.name == flavor)?
            .resources
            .iter()
            .find(|quota| &*quota.resource == resource)
    }

    /// The node's quota with its children's, the part of that which it keeps, and its usage.
    fn figures(&self, node: &str, flavor: &str, resource: &str) -> (i128, i128, i128) {
        let entry = self.entry(node, flavor, resource);
        let own = self
            .charges
            .iter()
            .filter(|charge| (charge.0, charge.1, charge.2) == (node, flavor, resource));
        let (mut quota, mut used) = (
            entry.map_or(0, |entry| entry.nominal.millis()),
            own.map(|charge| charge.3).sum::<i128>(),
        );
        for (child, _) in self.nodes.iter().filter(|(_, spec)| spec.0 == Some(node)) {
            let (child_quota, kept, child_used) = self.figures(child, flavor, resource);
            quota += child_quota - kept;
            used += (child_used - kept).max(0);
        }
        let kept = entry
            .and_then(|entry| entry.lending_limit)
            .map_or(0, |limit| (quota - limit.millis()).max(0));
        (quota, kept, used)
    }

    fn available(&self, node: &str, flavor: &str, resource: &str) -> i128 {
        let (quota, kept, used) = self.figures(node, flavor, resource);
        let Some(parent) = self.nodes.get(node).and_then(|spec| spec.0) else {
            return quota - used;
        };
        let limit = self
            .entry(node, flavor, resource)
            .and_then(|entry| entry.borrowing_limit);
        let above = self.available(parent, flavor, resource);
        (kept - used).max(0)
            + limit.map_or(above, |limit| {
                above.min(quota - kept - (used - kept).max(0) + limit.millis())
            })
    }

    pub fn root(&self, node: &'a str) -> &'a str {
        self.nodes
            .get(node)
            .and_then(|spec| spec.0)
            .map_or(node, |parent| self.root(parent))
    }

    pub fn fits(&self, queue: &str, flavors: &Table<Name>, amounts: &[(&Name, i128)]) -> bool {
        amounts.iter().all(|&(resource, amount)| {
            amount <= 0
                || flavors
                    .get(resource)
                    .is_some_and(|flavor| amount <= self.available(queue, flavor, resource))
        })
    }

    pub fn within_nominal(
        &self,
        queue: &str,
        flavors: &Table<Name>,
        amounts: &[(&Name, i128)],
    ) -> bool {
        amounts.iter().all(|&(resource, amount)| {
            let figures = flavors
                .get(resource)
                .map(|flavor| self.figures(queue, flavor, resource));
            amount <= 0 || figures.is_some_and(|(quota, _, used)| used + amount <= quota)
        })
    }

    /// Every way to give the pod a flavor. Scenarios have one resource group, and a flavor's zone
    /// is its name.
    pub fn options(&self, queue: &str, template: &Template) -> Vec<Table<Name>> {
        let zone = template.node_selector.get(ZONE);
        let flavors = self.queues[queue]
            .resource_groups
            .iter()
            .flat_map(|group| &group.flavors);
        flavors
            .filter(|entry| zone.is_none_or(|zone| *zone == entry.name))
            .map(|entry| {
                entry
                    .resources
                    .iter()
                    .map(|quota| (quota.resource.clone(), entry.name.clone()))
                    .collect()
            })
            .collect()
    }
}
