//! Writes the suggestion as YAML, by hand since it is mostly comments.
//!
//! Each value from the cluster goes in as JSON, which YAML reads as the same text.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

use serde_json::json;

use super::needs::{Figure, Needs};
use super::pools::{PoolKey, Pools};
use crate::api::{Name, Quantity, Time, kueue, names};
use crate::cli::shared::output::printable;
use crate::cli::shared::words::{amount, count};

pub fn manifests(
    all: &BTreeMap<Name, Needs>,
    pools: &Pools,
    time: Time,
) -> Result<String, fmt::Error> {
    let mut out = format!(
        "# Queues for the pods that ran at {time}, with room for one rollout at a time.\n\
         # Where podgate has recorded a higher peak, that counts. Elsewhere, add to them for what\n\
         # was not running then: CronJobs, and the peaks of autoscalers.\n\
         # To let queues lend each other idle quota, give them the same spec.cohortName.\n"
    );
    for pool in BTreeSet::from_iter(all.values().flat_map(|needs| needs.figures.keys())) {
        flavor(&mut out, pools, pool)?;
    }
    for (namespace, needs) in all {
        cluster_queue(&mut out, namespace, needs, pools)?;
        for name in &needs.local_queues {
            let whom = match &**name {
                names::DEFAULT_NAME => "name no queue",
                _ => "name it in their label",
            };
            header(
                &mut out,
                &format!("For the pods that {whom}."),
                "LocalQueue",
                name,
            )?;
            writeln!(
                out,
                "  namespace: {0}\nspec:\n  clusterQueue: {0}",
                json!(namespace)
            )?;
        }
    }
    Ok(out)
}

fn header(out: &mut String, comment: &str, kind: &str, name: &str) -> fmt::Result {
    let (group, name) = (kueue::GROUP, json!(name));
    writeln!(
        out,
        "---\n# {comment}\napiVersion: {group}/v1beta2\nkind: {kind}\nmetadata:\n  name: {name}"
    )
}

fn flavor(out: &mut String, pools: &Pools, pool: &PoolKey) -> fmt::Result {
    let name = pools.flavor_name(pool);
    let Some((label, value)) = pools.label.as_ref().zip(pool.as_ref()) else {
        let comment = match pools.label {
            Some(_) => "For the pods that have no node, or one without the label.",
            None => "Any node. With --pool-label, each pool of nodes gets a flavor.",
        };
        return header(out, comment, "ResourceFlavor", &name);
    };
    header(
        out,
        "One pool, with the taints that all its nodes have.",
        "ResourceFlavor",
        &name,
    )?;
    writeln!(out, "spec:\n  nodeLabels: {}", json!({label: value}))?;
    match pools.taints(value) {
        [] => Ok(()),
        taints => writeln!(out, "  nodeTaints: {}", json!(taints)),
    }
}

fn cluster_queue(out: &mut String, namespace: &Name, needs: &Needs, pools: &Pools) -> fmt::Result {
    header(
        out,
        "The label keeps it podgate's if Kueue runs too.",
        "ClusterQueue",
        namespace,
    )?;
    writeln!(out, "  labels:\n    {}: \"true\"", names::MANAGED_LABEL)?;
    writeln!(
        out,
        "spec:\n  namespaceSelector:\n    matchLabels:\n      {}: {}",
        names::NAMESPACE_NAME_LABEL,
        json!(namespace)
    )?;
    writeln!(
        out,
        "  resourceGroups:\n    - coveredResources: {}\n      flavors:",
        json!(needs.resources)
    )?;
    // Every node is in a flavor without labels, so that one comes last.
    let (any, labelled): (Vec<_>, Vec<_>) =
        needs.figures.iter().partition(|(pool, _)| pool.is_none());
    for (pool, figures) in labelled.into_iter().chain(any) {
        writeln!(
            out,
            "        - name: {}\n          resources:",
            json!(pools.flavor_name(pool))
        )?;
        for resource in &needs.resources {
            let (quota, origin) = quota(&figures.get(resource).cloned().unwrap_or_default());
            writeln!(out, "            - name: {}", json!(resource))?;
            writeln!(
                out,
                "              nominalQuota: {} # {}",
                json!(quota),
                printable(&origin)
            )?;
        }
    }
    Ok(())
}

/// With how it comes about.
fn quota(
    Figure {
        running,
        pods,
        surge,
        peak,
    }: &Figure,
) -> (Quantity, String) {
    let shown = |millis: &i128| amount(Quantity::from_millis(*millis));
    let mut origin = match pods {
        0 => "no pod asks for it, and one that does would wait".into(),
        _ => format!("{} for {}", shown(running), count(*pods, "pod")),
    };
    if let Some((millis, deployment, pods)) = surge {
        let pods = count(*pods as usize, "new pod");
        origin += &format!(
            " + {} for {pods} in a rollout of {deployment}",
            shown(millis)
        );
    }
    let present = running + surge.as_ref().map_or(0, |own| own.0);
    match peak.filter(|(peak, _)| *peak > present) {
        Some((peak, date)) => (
            Quantity::from_millis(peak),
            format!("the peak of {date}; {} is in use now", shown(running)),
        ),
        None => (Quantity::from_millis(present), origin),
    }
}
