//! The engine's report as a tree, with what each node borrows and lends.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::api::{Name, Quantity, Time};
use crate::cli::live::Config;
use crate::engine::report::{AllowanceState, Report, Usage};
use crate::engine::spec::ResourceGroup;

const COHORT: &str = "Cohort";

#[derive(Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    pub kind: &'static str,
    pub name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<Name>,
    pub depth: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inactive: Option<Inactive>,
    /// Says which allowance, and until when.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allowance_spent: Option<String>,
    /// For a cohort, these three cover every queue below it.
    pub released: u32,
    pub waiting: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_since: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weighted_share: Option<i64>,
    pub resources: Vec<Resource>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Inactive {
    pub reason: &'static str,
    pub message: String,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    pub flavor: Name,
    pub resource: Name,
    pub quota: Quantity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub borrowing_limit: Option<Quantity>,
    pub used: Quantity,
    pub reserved: Quantity,
    pub borrowed: Quantity,
    pub lent: Quantity,
    /// Unused, and not held back by a lending limit.
    #[serde(skip)]
    offered: i128,
}

/// By the name of the cohort above.
type Families = BTreeMap<Option<Name>, Vec<Node>>;

impl Node {
    pub fn is_cohort(&self) -> bool {
        self.kind == COHORT
    }
}

pub fn tree(report: &Report, config: &Config) -> Vec<Node> {
    let cohorts = report.cohorts.iter().map(|cohort| {
        let spec = config.cohorts.get(&cohort.name);
        Node {
            kind: COHORT,
            name: cohort.name.clone(),
            parent: cohort.parent.clone(),
            weighted_share: cohort.weighted_share,
            resources: resources(&cohort.usage, spec.map(|spec| &spec.resource_groups)),
            ..Node::default()
        }
    });
    let queues = report.cluster_queues.iter().map(|queue| {
        let (spec, counts) = (config.cluster_queues.get(&queue.name), queue.counts);
        Node {
            kind: "ClusterQueue",
            name: queue.name.clone(),
            parent: queue.cohort.clone(),
            depth: 0,
            inactive: queue.fault.as_ref().map(|fault| Inactive {
                reason: fault.reason,
                message: fault.message.to_string(),
            }),
            allowance_spent: match &queue.allowance {
                AllowanceState::Spent(spent) => Some(spent.to_string()),
                _ => None,
            },
            released: counts.admitted,
            waiting: counts.pending + counts.reserving - counts.admitted,
            waiting_since: counts.oldest_waiting,
            weighted_share: queue.weighted_share,
            resources: resources(&queue.usage, spec.map(|spec| &spec.resource_groups)),
        }
    });
    let mut families = Families::new();
    for node in cohorts.chain(queues) {
        families.entry(node.parent.clone()).or_default().push(node);
    }
    let mut nodes = Vec::new();
    for root in families.remove(&None).unwrap_or_default() {
        descend(root, &mut families, &mut nodes);
    }
    nodes
}

/// The trees that the LocalQueues of some namespaces lead to.
pub fn entered_from(
    nodes: &[Node],
    config: &Config,
    is_wanted: impl Fn(&str) -> bool,
) -> Vec<Node> {
    let local = config
        .local_queues
        .iter()
        .filter(|(key, _)| is_wanted(&key.0));
    let used = BTreeSet::from_iter(local.map(|(_, queue)| &queue.cluster_queue));
    let is_used = |node: &Node| !node.is_cohort() && used.contains(&node.name);
    let trees = nodes.chunk_by(|_, next| next.depth > 0);
    trees
        .filter(|nodes| nodes.iter().any(is_used))
        .flatten()
        .cloned()
        .collect()
}

fn resources(usage: &[Usage], groups: Option<&Vec<ResourceGroup>>) -> Vec<Resource> {
    let resource = |usage: &Usage| {
        let flavors = groups
            .into_iter()
            .flatten()
            .flat_map(|group| &group.flavors);
        let mut quotas = flavors
            .filter(|f| f.name == usage.flavor)
            .flat_map(|f| &f.resources);
        let quota = quotas.find(|quota| quota.resource == usage.resource);
        let limit = quota.and_then(|quota| quota.lending_limit);
        let unused = Quantity::from_millis(usage.nominal.millis() - usage.used.millis());
        Resource {
            flavor: usage.flavor.clone(),
            resource: usage.resource.clone(),
            quota: usage.nominal,
            borrowing_limit: usage.borrowing_limit,
            used: usage.used,
            reserved: usage.reserved,
            borrowed: usage.borrowed(usage.used),
            lent: Quantity::ZERO,
            offered: limit.map_or(unused, |limit| limit.min(unused)).millis(),
        }
    };
    usage.iter().map(resource).collect()
}

/// The engine cuts off cohorts that are nested too deeply, which bounds the recursion.
fn descend(node: Node, families: &mut Families, nodes: &mut Vec<Node>) {
    let family = node
        .is_cohort()
        .then(|| families.remove(&Some(node.name.clone())));
    let mut children = family.flatten().unwrap_or_default();
    for pool in &node.resources {
        share_out_loans(pool, &mut children);
    }
    let (index, depth) = (nodes.len(), node.depth + 1);
    nodes.push(node);
    for child in children {
        let position = nodes.len();
        descend(Node { depth, ..child }, families, nodes);
        let (above, below) = nodes.split_at_mut(position);
        let (cohort, child) = (&mut above[index], &below[0]);
        cohort.released += child.released;
        cohort.waiting += child.waiting;
        let oldest = cohort.waiting_since.into_iter().chain(child.waiting_since);
        cohort.waiting_since = oldest.min();
    }
}

/// Borrowers draw on a pool, not on one lender, so each lender is shown a share in proportion to
/// what it offers. The cohort's own quota is one of the lenders.
fn share_out_loans(pool: &Resource, children: &mut [Node]) {
    let entries = children.iter_mut().flat_map(|child| &mut child.resources);
    let entries = entries.filter(|e| e.flavor == pool.flavor && e.resource == pool.resource);
    let entries: Vec<_> = entries.collect();
    let borrowed: i128 = entries.iter().map(|entry| entry.borrowed.millis()).sum();
    let supply = pool.quota.millis() - pool.used.millis() + borrowed;
    let demand = (borrowed + pool.lent.millis()).min(supply);
    for entry in entries.into_iter().filter(|_| demand > 0) {
        let share = match entry.offered.checked_mul(demand) {
            Some(product) => product / supply,
            None => (entry.offered as f64 * (demand as f64 / supply as f64)) as i128,
        };
        entry.lent = Quantity::from_millis(share);
    }
}
