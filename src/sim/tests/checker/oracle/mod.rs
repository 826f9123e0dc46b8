//! Quota arithmetic done afresh from the queue objects. It uses none of the engine's.

mod arithmetic;
mod flavors;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

pub use arithmetic::Share;

use super::nodes::Sites;
use crate::api::{Name, Reservation, Resources, Table};
use crate::engine::facts::{Fact, Pod, PodPhase};
use crate::engine::journal::Amounts;
use crate::engine::spec::{ClusterQueue, Flavor, ResourceGroup, StopPolicy, TimePolicy, Weight};
use crate::sim::Simulation;
use crate::sim::tests::fixtures::secs;

/// A flavor and a resource.
pub type Pair<'a> = (&'a str, &'a str);

/// Queues and cohorts have different names in every scenario, so one name space serves both.
#[derive(Clone)]
pub struct Oracle<'a> {
    nodes: BTreeMap<&'a str, Node<'a>>,
    pub queues: BTreeMap<&'a str, &'a ClusterQueue>,
    flavors: BTreeMap<&'a str, &'a Flavor>,
    pub sites: Sites<'a>,
    charges: Charges,
    /// An overdraft counts only beyond what it is with these.
    excused: Option<Box<Self>>,
}

/// By queue, flavor and resource.
pub type Charges = BTreeMap<(Name, Name, Name), i128>;

#[derive(Clone, Copy, Default)]
struct Node<'a> {
    parent: Option<&'a str>,
    groups: &'a [ResourceGroup],
    weight: Weight,
    time: Option<&'a TimePolicy>,
}

/// Whether the pod's containers may be running, as far as the settings ask.
pub fn occupies(sim: &Simulation, pod: &Pod) -> bool {
    let is_written_off = |at| sim.driver.settings.release_on_delete || sim.now() >= at + secs(30);
    !pod.gated
        && !pod.deleted_at.is_some_and(is_written_off)
        && matches!(pod.phase, PodPhase::Pending | PodPhase::Running)
}

/// podgate counts a deleted queue's pods in its last cohort or, after a restart, in the one that a
/// pod's record names. So the oracle cannot follow them if the queue had moved in between.
pub fn is_in_doubt(sim: &Simulation) -> bool {
    let mut granted = sim
        .pods()
        .filter_map(|(pod, _)| pod.reservation.as_ref()?.charged_to.as_ref());
    granted.any(|granted| {
        let was_elsewhere = |old: &Fact| matches!(old, Fact::ClusterQueue(name, Some(spec)) if *name == granted.cluster_queue && spec.cohort != granted.cohort);
        sim.cluster.object("ClusterQueue", "", &granted.cluster_queue).is_none()
            && sim.cluster.edits.iter().filter_map(|edit| edit.was.as_ref()).any(was_elsewhere)
    })
}

/// Leaves out what has no flavor.
pub fn priced(flavors: &Table<Name>, resources: &Resources, times: i128) -> Amounts {
    let price = |(name, amount): &(Name, crate::api::Quantity)| {
        Some((
            flavors.get(name)?.clone(),
            name.clone(),
            amount.millis() * times,
        ))
    };
    resources
        .iter()
        .filter_map(price)
        .filter(|entry| entry.2 != 0)
        .collect()
}

pub fn pairs(amounts: &Amounts) -> impl Iterator<Item = (Pair<'_>, i128)> {
    amounts
        .iter()
        .map(|(flavor, resource, amount)| ((&**flavor, &**resource), *amount))
}

impl<'a> Oracle<'a> {
    pub fn new(sim: &'a Simulation) -> Self {
        Self::of(sim.cluster.objects.values())
    }

    pub fn of(facts: impl Iterator<Item = &'a Fact>) -> Self {
        let mut oracle = Self {
            nodes: BTreeMap::new(),
            queues: BTreeMap::new(),
            flavors: BTreeMap::new(),
            sites: Sites::default(),
            charges: BTreeMap::new(),
            excused: None,
        };
        for fact in facts {
            oracle.sites.learn(fact);
            let (name, parent, groups, weight, time) = match fact {
                Fact::ClusterQueue(name, Some(spec)) => {
                    oracle.queues.insert(name, spec);
                    (
                        name,
                        &spec.cohort,
                        &spec.resource_groups,
                        spec.weight,
                        &spec.time,
                    )
                }
                Fact::Cohort(name, Some(spec)) => (
                    name,
                    &spec.parent,
                    &spec.resource_groups,
                    spec.weight,
                    &spec.time,
                ),
                Fact::Flavor(name, Some(flavor)) => {
                    oracle.flavors.insert(name, flavor);
                    continue;
                }
                _ => continue,
            };
            oracle.nodes.insert(
                name,
                Node {
                    parent: parent.as_deref(),
                    groups,
                    weight,
                    time: Some(time),
                },
            );
        }
        oracle
    }

    /// Its pods still count in that cohort, with no quota of their own.
    pub fn keep_deleted(&mut self, queue: &'a str, cohort: Option<&'a str>) {
        self.nodes.entry(queue).or_insert(Node {
            parent: cohort,
            ..Node::default()
        });
    }

    /// The same limits with nothing charged.
    pub fn idle(&self) -> Self {
        Self {
            charges: BTreeMap::new(),
            excused: None,
            ..self.clone()
        }
    }

    pub fn charges(&self) -> &Charges {
        &self.charges
    }

    /// The same state, in which a request fits if no overdraft gets deeper than with `charges`.
    pub fn no_deeper_than(&self, charges: &Charges) -> Self {
        let mut earlier = self.idle();
        earlier.charges = charges.clone();
        Self {
            excused: Some(Box::new(earlier)),
            ..self.clone()
        }
    }

    /// `None` unless the ClusterQueue exists and admits pods.
    pub fn active(&self, name: &str) -> Option<(&'a str, &'a ClusterQueue)> {
        let (name, spec) = self.queues.get_key_value(name)?;
        let mut flavors = spec.resource_groups.iter().flat_map(|group| &group.flavors);
        let has_flavors = flavors.all(|entry| self.flavors.contains_key(&*entry.name));
        (has_flavors && spec.stop == StopPolicy::None).then_some((name, spec))
    }

    /// Whether its pods may be preempted: it is active, or has been deleted.
    pub fn gives_way(&self, name: &str) -> bool {
        self.active(name).is_some() || !self.queues.contains_key(name)
    }

    /// With a negative `sign`, takes the amounts off again.
    pub fn post(&mut self, queue: &str, amounts: &Amounts, sign: i128) {
        for (flavor, resource, amount) in amounts {
            *self
                .charges
                .entry((queue.into(), flavor.clone(), resource.clone()))
                .or_default() += amount * sign;
        }
    }

    pub fn with(&self, queue: &str, amounts: &Amounts, sign: i128) -> Self {
        let mut changed = self.clone();
        changed.post(queue, amounts, sign);
        changed
    }

    /// Where the pod's record says.
    pub fn charge(&mut self, pod: &'a Pod, resources: &Resources, times: i128) {
        self.charge_as(pod.reservation.as_ref(), resources, times);
    }

    pub fn charge_as(
        &mut self,
        record: Option<&'a Arc<Reservation>>,
        resources: &Resources,
        times: i128,
    ) {
        if let Some(granted) = record.and_then(|record| record.charged_to.as_ref()) {
            self.keep_deleted(&granted.cluster_queue, granted.cohort.as_deref());
            self.post(
                &granted.cluster_queue,
                &priced(&granted.flavors, resources, times),
                1,
            );
        }
    }

    pub fn parent(&self, node: &str) -> Option<&'a str> {
        self.nodes.get(node)?.parent
    }

    pub fn time(&self, node: &str) -> Option<&'a TimePolicy> {
        self.nodes.get(node)?.time
    }

    pub fn is_usage_based(&self, node: &str) -> bool {
        self.time(node).is_some_and(|time| time.is_usage_based)
    }

    pub fn min_run_time(&self, node: &str) -> Duration {
        let mut path = self.path(node).into_iter();
        path.find_map(|node| self.time(node)?.min_run_time)
            .unwrap_or_default()
    }

    /// The node, then the cohorts above it.
    pub fn path<'b>(&self, node: &'b str) -> Vec<&'b str>
    where
        'a: 'b,
    {
        std::iter::successors(Some(node), |node| self.parent(node))
            .take(self.nodes.len() + 1)
            .collect()
    }

    pub fn have_same_root(&self, one: &str, other: &str) -> bool {
        self.path(one).last() == self.path(other).last()
    }
}
