//! What the page shows. It is filtered and cut into pages here, so the browser's work does not
//! grow with the cluster.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use serde_json::{Value, json};

use crate::cli::live::Snapshot;
use crate::cli::shared::ObjectId;
use crate::cli::status::{Node, Observation, Preemption, Status};
use crate::cli::why::WaitingPods;

const QUEUES_PER_PAGE: usize = 50;
const PODS_PER_PAGE: usize = 50;
const PREEMPTIONS_PER_PAGE: usize = 20;

pub struct View {
    server: String,
    status: Status,
    waiting: WaitingPods,
    preemptions: Vec<Preemption>,
    /// Why the view is no longer current.
    pub error: Option<String>,
}

pub struct Query {
    /// In lower case. A row must hold them all.
    words: Vec<String>,
    parameters: HashMap<String, String>,
}

impl Query {
    pub fn parse(query: &str) -> Self {
        let pairs = form_urlencoded::parse(query.as_bytes()).into_owned();
        let parameters: HashMap<_, _> = pairs.collect();
        let words = parameters.get("filter").into_iter();
        let words = words.flat_map(|filter| filter.split_whitespace().take(16));
        Self {
            words: words.map(str::to_lowercase).collect(),
            parameters,
        }
    }

    fn matches(&self, text: impl FnOnce() -> String) -> bool {
        self.words.is_empty() || {
            let text = text().to_lowercase();
            self.words.iter().all(|word| text.contains(word))
        }
    }

    fn page<T: Serialize>(&self, list: &str, size: usize, rows: &[T]) -> Value {
        let asked = self.parameters.get(list).and_then(|page| page.parse().ok());
        let last = rows.len().saturating_sub(1) / size;
        let page = asked.map_or(0, |page: usize| page.min(last));
        let shown = rows.chunks(size).nth(page).unwrap_or_default();
        json!({"total": rows.len(), "page": page, "size": size, "rows": shown})
    }
}

impl View {
    pub fn new(server: &str, mut snapshot: Snapshot) -> Self {
        Self {
            server: server.into(),
            status: Status::new(&snapshot, None),
            waiting: WaitingPods::of_cluster(&mut snapshot),
            preemptions: snapshot.records.iter().map(Preemption::from).collect(),
            error: None,
        }
    }

    pub fn select(&self, query: &Query) -> Value {
        let mut reasons = BTreeMap::<&str, usize>::new();
        let mut pods = Vec::from_iter(&self.waiting.pods);
        pods.retain(|p| {
            let queue = p.cluster_queue.as_deref().unwrap_or_default();
            query.matches(|| format!("{} {queue} {} {}", p.pod, p.reason, p.message))
        });
        for pod in &pods {
            *reasons.entry(&pod.reason).or_default() += 1;
        }
        if let Some(reason) = query.parameters.get("reason").filter(|r| !r.is_empty()) {
            reasons.entry(reason).or_default();
            pods.retain(|pod| pod.reason == *reason);
        }
        let mut preemptions = Vec::from_iter(&self.preemptions);
        preemptions.retain(|p| {
            query.matches(|| {
                let claimants = p.claimants.iter().map(ToString::to_string);
                let victims = p
                    .victims
                    .iter()
                    .map(|v| format!("{} {}", v.pod, v.cluster_queue));
                let pods: Vec<_> = claimants.chain(victims).collect();
                format!("{} {} {}", p.name, p.cluster_queue, pods.join(" "))
            })
        });
        let queues = self.status.tree.iter().filter(|node| !node.is_cohort());
        json!({
            "server": self.server,
            "time": self.status.time,
            "error": self.error,
            "fairSharing": self.status.fair_sharing,
            "totals": {
                "queues": queues.clone().count(),
                "released": queues.map(|queue| queue.released).sum::<u32>(),
                "waiting": self.waiting.pods.len(),
                "claims": self.status.claims.len(),
            },
            "reasons": reasons,
            "observed": self.status.observed.as_ref().map(|observed| select_observed(observed, query)),
            "tree": query.page("tree", QUEUES_PER_PAGE, &branches(&self.status.tree, query)),
            "waiting": query.page("waiting", PODS_PER_PAGE, &pods),
            "preemptions": query.page("preemptions", PREEMPTIONS_PER_PAGE, &preemptions),
        })
    }
}

fn select_observed(observed: &Observation, query: &Query) -> Value {
    let namespaces =
        (observed.namespaces.iter()).filter(|own| query.matches(|| own.name.to_string()));
    let waiters = observed.would_wait.iter().filter(|own| {
        query.matches(|| {
            format!(
                "{} {} {}",
                ObjectId::from(&own.workload),
                own.reason,
                own.message
            )
        })
    });
    json!({
        "namespaces": query.page("namespaces", QUEUES_PER_PAGE, &Vec::from_iter(namespaces)),
        "charged": query.page("charged", QUEUES_PER_PAGE, &branches(&observed.tree, query)),
        "held": query.page("held", PODS_PER_PAGE, &Vec::from_iter(waiters)),
    })
}

/// The nodes that match, with all that lies above and below them.
fn branches<'a>(nodes: &'a [Node], query: &Query) -> Vec<&'a Node> {
    let mut shown = vec![false; nodes.len()];
    let mut path = Vec::<usize>::new();
    for (index, node) in nodes.iter().enumerate() {
        path.truncate(node.depth);
        path.push(index);
        let names = || Vec::from_iter(path.iter().map(|i| &*nodes[*i].name)).join(" ");
        if query.matches(names) {
            path.iter().for_each(|index| shown[*index] = true);
        }
    }
    let nodes = nodes.iter().zip(shown);
    nodes
        .filter_map(|(node, shown)| shown.then_some(node))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_is_cut_into_pages() {
        let rows = Vec::from_iter(0..10_001);
        let page = |query: &str| Query::parse(query).page("waiting", 2, &rows);
        assert_eq!(page("waiting=1")["rows"], json!([2, 3]));
        assert_eq!(page("waiting=1")["total"], 10_001);
        assert_eq!(page("waiting=999999")["rows"], json!([10_000]));
        assert_eq!(page("waiting=-1&tree=3")["rows"], json!([0, 1]));
    }
}
