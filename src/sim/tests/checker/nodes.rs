//! Pods are sent where they can run, and charged where they do.

use std::collections::BTreeMap;

use super::ensure;
use super::oracle::{Oracle, occupies};
use super::waiters::grant;
use crate::api::{Labels, Name, names};
use crate::engine::facts::{Fact, Template};
use crate::engine::items::{Item, ItemKey, ItemKind, Node};
use crate::engine::journal::Decision;
use crate::engine::selector::{Requirement, Test};
use crate::sim::Simulation;

/// Nodes and volumes. The scenarios tie a pod or a volume by one value of one label, or by a name.
#[derive(Clone, Default)]
pub struct Sites<'a>(BTreeMap<&'a ItemKey, &'a Item>);

fn is_about_one_node(key: &str) -> bool {
    [names::NODE_NAME_KEY, names::HOSTNAME_LABEL].contains(&key)
}

impl<'a> Sites<'a> {
    pub fn learn(&mut self, fact: &'a Fact) {
        if let Fact::Item(key, Some(item)) = fact {
            self.0.insert(key, item);
        }
    }

    fn nodes(&self) -> impl Iterator<Item = &'a Node> {
        self.0.values().filter_map(|item| match item {
            Item::Node(node) => Some(node),
            _ => None,
        })
    }

    /// Each as a key and its value.
    fn ties<'b>(&'b self, pod: &'b Template) -> Vec<(&'b Name, &'b Name)> {
        let find = |kind: ItemKind, name| self.0.get(&kind.key(&pod.namespace, name));
        let volumes = pod.volume_claims.iter().filter_map(|claim| {
            let Item::VolumeClaim(Some(volume)) = find(ItemKind::VolumeClaim, claim)? else {
                return None;
            };
            match find(ItemKind::Volume, volume)? {
                Item::Volume(affinity) => Some(affinity),
                _ => None,
            }
        });
        let pins = (pod.node_affinity.iter().flat_map(|term| &term.0))
            .filter(|one| is_about_one_node(&one.key));
        let all = pins.chain(volumes.flatten().flat_map(|term| &term.0));
        let tie = |Requirement { key, test }: &'b Requirement| match test {
            Test::In(values) => Some((key, values.first()?)),
            _ => None,
        };
        all.filter_map(tie).collect()
    }

    /// Whether the pod is tied to nothing, or could run on a node that has the labels of all these.
    pub fn can_host(&self, pod: &Template, flavors: &[&Labels]) -> bool {
        let ties = self.ties(pod);
        ties.is_empty()
            || self.nodes().any(|node| {
                ties.iter()
                    .all(|(key, value)| node.label(key) == Some(value))
                    && flavors.iter().all(|labels| node.has(labels))
            })
    }

    /// Whether each of the flavors has nodes, and none is in all of them.
    pub fn are_disjoint(&self, flavors: &[&Labels]) -> bool {
        let is_in_all = |node: &Node| flavors.iter().all(|labels| node.has(labels));
        flavors
            .iter()
            .all(|labels| self.nodes().any(|node| node.has(labels)))
            && !self.nodes().any(is_in_all)
    }

    pub fn lacks_node_of(&self, pod: &Template) -> bool {
        let is_missing = |(key, name): (&Name, _)| {
            is_about_one_node(key) && self.nodes().all(|node| node.label(key) != Some(name))
        };
        self.ties(pod).into_iter().any(is_missing)
    }

    /// Whether no node of the flavor, present or to come, could run the pod.
    fn rules_out(&self, pod: &Template, flavor: &Labels) -> bool {
        self.ties(pod)
            .into_iter()
            .any(|(key, value)| match is_about_one_node(key) {
                true => {
                    (self.nodes()).any(|node| node.label(key) == Some(value) && !node.has(flavor))
                }
                false => flavor.get(key).is_some_and(|own| own != value),
            })
    }
}

pub fn check_flavors(decision: &Decision, oracle: &Oracle) -> Result<(), String> {
    for (pod, flavors) in &decision.sets {
        let labels = Vec::from_iter(flavors.iter().filter_map(|name| oracle.labels_of(name)));
        let agree = |one: &&Labels| {
            (labels.iter().copied().flatten())
                .all(|(key, value)| one.get(key).is_none_or(|own| own == value))
        };
        ensure(labels.iter().all(agree), || {
            format!("no node can be in all of {flavors:?}")
        })?;
        ensure(
            !labels
                .iter()
                .any(|flavor| oracle.sites.rules_out(pod, flavor)),
            || format!("it cannot run in {flavors:?}"),
        )?;
    }
    Ok(())
}

/// Each running pod is charged to a flavor that its node belongs to, if its queue has one.
pub fn check_charges(sim: &Simulation) -> Result<(), String> {
    let oracle = Oracle::new(sim);
    for (pod, _) in sim.pods().filter(|(pod, _)| occupies(sim, pod)) {
        let node = oracle
            .sites
            .nodes()
            .find(|node| pod.node.as_ref() == Some(&node.name));
        let queue = grant(pod).and_then(|own| Some((own, oracle.queues.get(&*own.cluster_queue)?)));
        let Some((node, (granted, queue))) = node.zip(queue) else {
            continue;
        };
        let belongs = |flavor: &Name| oracle.labels_of(flavor).map(|labels| node.has(labels));
        for (resource, flavor) in &granted.flavors {
            let mut listed = queue
                .resource_groups
                .iter()
                .flat_map(|group| &group.flavors);
            let has_better = listed.any(|other| {
                belongs(&other.name) == Some(true)
                    && other
                        .resources
                        .iter()
                        .any(|quota| quota.resource == *resource)
            });
            ensure(belongs(flavor) != Some(false) || !has_better, || {
                format!(
                    "{} runs on {}, and is charged to {flavor}",
                    pod.name, node.name
                )
            })?;
        }
    }
    Ok(())
}
