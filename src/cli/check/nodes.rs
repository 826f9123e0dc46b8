//! Quotas and pods against the nodes that they are to run on.

use std::collections::{BTreeMap, BTreeSet};

use super::finding::{Code, Finding};
use super::installation::not_checked;
use crate::api::{Name, Problem, Quantity};
use crate::cli::live::{Config, Pool, Snapshot};
use crate::cli::shared::ObjectId;
use crate::cli::shared::words::{amount, count};
use crate::engine::PodView;
use crate::engine::items::ItemKind;

/// Each finding is about a ResourceFlavor.
pub fn quotas(config: &Config) -> Vec<Finding> {
    let queues = config
        .cluster_queues
        .values()
        .map(|queue| &queue.resource_groups);
    let groups = queues.chain(
        config
            .cohorts
            .values()
            .map(|cohort| &cohort.resource_groups),
    );
    let mut nominal = BTreeMap::<&Name, BTreeMap<&Name, i128>>::new();
    for flavor in groups.flatten().flat_map(|group| &group.flavors) {
        for quota in flavor
            .resources
            .iter()
            .filter(|quota| quota.nominal > Quantity::ZERO)
        {
            *nominal
                .entry(&flavor.name)
                .or_default()
                .entry(&quota.resource)
                .or_default() += quota.nominal.millis();
        }
    }
    let finding = |(flavor, quotas): (&Name, BTreeMap<&Name, i128>)| {
        let pool = Pool::of(config, [flavor])?;
        let excess = quotas.into_iter().filter_map(|(resource, millis)| {
            let (quota, total) = (Quantity::from_millis(millis), pool.total(resource)?);
            (quota > total)
                .then(|| format!("{} {resource} against {}", amount(quota), amount(total)))
        });
        let excess = Vec::from_iter(excess).join(", ");
        let text = match pool.nodes.len() {
            0 => Problem::new(
                "queues have quota in it, and no node has its nodeLabels",
                "correct the labels, unless its pool scales from zero",
            ),
            _ if excess.is_empty() => return None,
            nodes => Problem::new(
                format!(
                    "its nominal quota is more than its {} can hold ({excess}), so released pods may find no node",
                    count(nodes, "node")
                ),
                "lower the quota, unless an autoscaler adds nodes",
            ),
        };
        let id = ObjectId::new("ResourceFlavor", "", flavor);
        Some(
            Finding::new(Code::QuotaAboveNodes, Some(&id), &text)
                .warning()
                .at("nodeLabels"),
        )
    };
    nominal.into_iter().filter_map(finding).collect()
}

/// Pods that have no node yet, and are larger than each node of the flavors that they get.
pub fn oversized(snapshot: &Snapshot, blame: impl Fn(&PodView) -> ObjectId) -> Vec<Finding> {
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    for view in snapshot
        .survey
        .pods
        .iter()
        .filter(|view| view.node.is_none())
    {
        let Some((flavors, requests)) = snapshot.survey.destination(&view.pod.uid) else {
            continue;
        };
        let id = blame(view);
        let pool = seen
            .insert((id.clone(), Vec::from_iter(flavors.iter().cloned())))
            .then(|| Pool::of(&snapshot.config, flavors.iter().map(|(_, flavor)| flavor)));
        if let Some(problem) = pool
            .flatten()
            .and_then(|pool| pool.too_small_for(&requests))
        {
            let text = Problem::new(
                format!("{problem}, so it would hold quota and never run"),
                "request less, add larger nodes, or select another flavor",
            );
            let finding = Finding::new(Code::LargerThanNodes, Some(&id), &text);
            found.push(finding.warning().at("containers").at("resources"));
        }
    }
    found
}

pub fn unread(config: &Config) -> Option<Finding> {
    let cause = "these credentials may not list nodes";
    (config.unreadable.contains(&ItemKind::Node)).then(|| not_checked("quota against nodes", cause))
}
