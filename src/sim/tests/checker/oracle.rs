//! Quota arithmetic done afresh from the queue objects. It uses none of the engine's.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use num_bigint::BigInt;

use super::nodes::Sites;
use crate::api::{Labels, Name, Reservation, Resources, Table, names};
use crate::engine::facts::{Fact, Pod, PodPhase, Template};
use crate::engine::journal::Amounts;
use crate::engine::spec::{
    ClusterQueue, Flavor, Quota, ResourceGroup, StopPolicy, TimePolicy, Weight,
};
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

/// A fraction. With a weight of zero it is infinite, and then compared without the weight.
#[derive(Clone, Debug)]
pub struct Share {
    is_infinite: bool,
    numerator: BigInt,
    denominator: BigInt,
}

impl PartialEq for Share {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Share {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let scaled = |one: &Self, by: &Self| (one.is_infinite, &one.numerator * &by.denominator);
        scaled(self, other).partial_cmp(&scaled(other, self))
    }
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

    pub fn labels_of(&self, flavor: &str) -> Option<&'a Labels> {
        Some(&self.flavors.get(flavor)?.node_labels)
    }

    /// Whether there is a node in those flavors for each of the pods that is tied to some.
    pub fn can_host<'b>(
        &self,
        amounts: &Amounts,
        mut pods: impl Iterator<Item = &'b Template>,
    ) -> bool {
        let flavors = Vec::from_iter(amounts.iter().filter_map(|entry| self.labels_of(&entry.0)));
        pods.all(|pod| self.sites.can_host(pod, &flavors))
    }

    /// Whether the pod could run in some flavors of the queue, quota apart.
    pub fn has_flavors_for(&self, queue: &str, pod: &Template) -> bool {
        let ways = self.options(queue, &[(pod.requests.clone(), pod)]);
        ways.iter()
            .any(|amounts| self.can_host(amounts, [pod].into_iter()))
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

    fn children(&self, node: &str) -> impl Iterator<Item = &'a str> {
        (self.nodes.iter())
            .filter(move |(_, own)| own.parent == Some(node))
            .map(|(name, _)| *name)
    }

    fn entry(&self, node: &str, (flavor, resource): Pair) -> Option<&'a Quota> {
        let mut flavors = self
            .nodes
            .get(node)?
            .groups
            .iter()
            .flat_map(|group| &group.flavors);
        let quotas = &flavors.find(|entry| &*entry.name == flavor)?.resources;
        quotas.iter().find(|quota| &*quota.resource == resource)
    }

    /// The node's quota with its children's, the part of that which it keeps, and its usage.
    fn figures(&self, node: &str, pair: Pair) -> (i128, i128, i128) {
        let entry = self.entry(node, pair);
        let mut own = self.charges.iter();
        let own = own.find(|(key, _)| &*key.0 == node && (&*key.1, &*key.2) == pair);
        let (mut quota, mut used) = (
            entry.map_or(0, |entry| entry.nominal.millis()),
            own.map_or(0, |own| *own.1),
        );
        for child in self.children(node) {
            let (child_quota, kept, child_used) = self.figures(child, pair);
            quota += child_quota - kept;
            used += (child_used - kept).max(0);
        }
        let lent = entry.and_then(|entry| entry.lending_limit);
        (
            quota,
            lent.map_or(0, |limit| (quota - limit.millis()).max(0)),
            used,
        )
    }

    pub fn quota(&self, node: &str, pair: Pair) -> i128 {
        self.figures(node, pair).0
    }

    /// Of the node's own quota. Negative where it borrows.
    pub fn unused(&self, node: &str, pair: Pair) -> i128 {
        let (quota, _, used) = self.figures(node, pair);
        quota - used
    }

    pub fn available(&self, node: &str, pair: Pair) -> i128 {
        let (quota, kept, used) = self.figures(node, pair);
        let excused = (self.excused.as_ref()).map_or(0, |earlier| earlier.figures(node, pair).2);
        let Some(parent) = self.parent(node) else {
            return quota.max(excused) - used;
        };
        let limit = self
            .entry(node, pair)
            .and_then(|entry| entry.borrowing_limit);
        let own = limit.map_or(i128::MAX, |limit| {
            (quota + limit.millis()).max(excused) - used.max(kept)
        });
        let above = self.available(parent, pair).min(own);
        if used < kept {
            kept - used + above.max(0)
        } else {
            above
        }
    }

    pub fn fits(&self, queue: &str, amounts: &Amounts) -> bool {
        pairs(amounts).all(|(pair, amount)| amount <= self.available(queue, pair).max(0))
    }

    pub fn within_nominal(&self, queue: &str, amounts: &Amounts) -> bool {
        pairs(amounts).all(|(pair, amount)| amount <= self.unused(queue, pair).max(0))
    }

    /// Whether the own quota of each node on the queue's path has room for what reaches it.
    pub fn covers(&self, queue: &str, pair: Pair, mut amount: i128) -> Vec<bool> {
        let covers = |node| {
            let (quota, kept, used) = self.figures(node, pair);
            let has_room = amount <= 0 || used + amount <= quota;
            amount -= (kept - used).max(0);
            has_room
        };
        self.path(queue).into_iter().map(covers).collect()
    }

    pub fn borrow_height(&self, queue: &str, amounts: &Amounts) -> usize {
        let path = self.path(queue);
        let steps = |(pair, amount)| {
            self.covers(queue, pair, amount)
                .iter()
                .position(|covers| *covers)
        };
        let most = pairs(amounts)
            .map(|entry| steps(entry).unwrap_or(path.len() - 1))
            .max();
        self.height(path[most.unwrap_or(0)])
    }

    fn height(&self, node: &str) -> usize {
        self.children(node)
            .map(|child| self.height(child) + 1)
            .max()
            .unwrap_or(0)
    }

    /// Every pair that has quota or is charged anywhere.
    pub fn all_pairs(&self) -> BTreeSet<Pair<'_>> {
        let flavors = self
            .nodes
            .values()
            .flat_map(|node| node.groups)
            .flat_map(|group| &group.flavors);
        let listed = flavors.flat_map(|flavor| {
            flavor
                .resources
                .iter()
                .map(|quota| (&*flavor.name, &*quota.resource))
        });
        listed
            .chain(self.charges.keys().map(|key| (&*key.1, &*key.2)))
            .collect()
    }

    pub fn share(&self, node: &str) -> Share {
        let mut highest = Share {
            is_infinite: false,
            numerator: 0.into(),
            denominator: 1.into(),
        };
        let Some(parent) = self.parent(node) else {
            return highest;
        };
        let (idle, weight) = (self.idle(), self.nodes[node].weight.0);
        let mut totals = BTreeMap::<&str, (i128, i128)>::new();
        for pair in self.all_pairs() {
            let (borrowed, lendable) = totals.entry(pair.1).or_default();
            *borrowed += (-self.unused(node, pair)).max(0);
            *lendable += idle.available(parent, pair);
        }
        for (borrowed, lendable) in totals
            .into_values()
            .filter(|total| total.0 > 0 && total.1 > 0)
        {
            let share = Share {
                is_infinite: weight == 0,
                numerator: borrowed.into(),
                denominator: BigInt::from(lendable) * weight.max(1),
            };
            if share > highest {
                highest = share;
            }
        }
        highest
    }

    /// The ways to give all these pods the same flavors, with what they then need. It leaves out
    /// those where taints or affinity have a say, which the random scenarios do not draw.
    pub fn options(&self, queue: &str, pods: &[(Resources, &Template)]) -> Vec<Amounts> {
        let (spec, mut options) = (self.queues[queue], vec![Amounts::new()]);
        let asked = |resource: &Name| -> i128 {
            pods.iter()
                .filter_map(|pod| pod.0.get(resource))
                .map(|amount| amount.millis())
                .sum()
        };
        let suits = |flavor: &Flavor| {
            let agrees = |own: &Template| {
                flavor.node_labels.iter().all(|(key, value)| {
                    (own.node_affinity.iter().flat_map(|term| &term.0))
                        .all(|one| &*one.key == names::NODE_NAME_KEY)
                        && own.node_selector.get(key).is_none_or(|own| own == value)
                })
            };
            flavor.taints.is_empty() && pods.iter().all(|pod| agrees(pod.1))
        };
        for group in &spec.resource_groups {
            let mut extended = Vec::new();
            for entry in &group.flavors {
                let needs = entry.resources.iter().map(|quota| {
                    (
                        entry.name.clone(),
                        quota.resource.clone(),
                        asked(&quota.resource),
                    )
                });
                let needs: Amounts = needs.filter(|need| need.2 > 0).collect();
                let flavor = self
                    .flavors
                    .get(&*entry.name)
                    .filter(|flavor| suits(flavor));
                let Some(flavor) = flavor.filter(|_| !needs.is_empty()) else {
                    extended.extend(options.iter().filter(|_| needs.is_empty()).cloned());
                    continue;
                };
                let agrees = |so_far: &&Amounts| {
                    let mut labels = so_far
                        .iter()
                        .filter_map(|entry| self.labels_of(&entry.0))
                        .flatten();
                    labels.all(|(key, value)| {
                        flavor.node_labels.get(key).is_none_or(|own| own == value)
                    })
                };
                extended.extend(
                    (options.iter().filter(agrees)).map(|so_far| [&so_far[..], &needs].concat()),
                );
            }
            options = extended;
        }
        let is_covered = |amounts: &Amounts| {
            let mut requested = pods
                .iter()
                .flat_map(|pod| &pod.0)
                .filter(|(name, amount)| &**name != "pods" && amount.millis() > 0);
            requested.all(|(name, _)| amounts.iter().any(|entry| entry.1 == *name))
        };
        options.into_iter().filter(is_covered).collect()
    }
}
