//! What the page shows. It is filtered and cut into pages here, so the browser's work does not
//! grow with the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use foldhash::HashMap;
use serde_json::{Value, json};

use super::query::Query;
use super::{history, limits, tree};
use crate::api::usage::Checkpoint;
use crate::api::{Name, Resources};
use crate::cli::live::Snapshot;
use crate::cli::shared::page::Page;
use crate::cli::shared::words::amounts;
use crate::cli::shared::{Answer, ObjectId};
use crate::cli::status::{Node, Observation, Preemption, Status};
use crate::cli::why::{Scope, WaitingPod, WaitingPods, Why};
use crate::engine::effects::Record;
use crate::engine::{PodState, WorkloadRef};

const ROWS_PER_PAGE: usize = 50;
const PREEMPTIONS_PER_PAGE: usize = 20;

pub struct View {
    server: String,
    snapshot: Snapshot,
    taken_at: Instant,
    status: Status,
    waiting: WaitingPods,
    /// By the UID of their pods' top owner.
    workloads: HashMap<Name, WorkloadRef>,
    /// By ClusterQueue.
    history: BTreeMap<Name, Checkpoint>,
    standstill: Option<String>,
    /// Why the view is no longer current.
    error: Option<String>,
}

/// What one page is about.
enum Focus<'a> {
    All,
    Queues(BTreeSet<&'a Name>),
    Workload(&'a ObjectId),
}

#[derive(Default)]
struct Tally {
    released: u32,
    waiting: u32,
    held: Resources,
}

impl Focus<'_> {
    fn has(&self, queue: Option<&Name>, workload: Option<&WorkloadRef>) -> bool {
        match self {
            Self::All => true,
            Self::Queues(queues) => queue.is_some_and(|queue| queues.contains(queue)),
            Self::Workload(id) => workload.is_some_and(|workload| ObjectId::from(workload) == **id),
        }
    }
}

/// As kubectl spells it, and as podgate does.
fn search_words(
    WorkloadRef {
        namespace,
        kind,
        name,
    }: &WorkloadRef,
) -> String {
    format!("{kind}/{name} {namespace}/{name}")
}

impl View {
    pub fn new(server: &str, mut snapshot: Snapshot, standstill: Option<String>) -> Self {
        let history = snapshot.survey.history();
        let pods = snapshot.survey.pods.iter();
        Self {
            server: server.into(),
            taken_at: Instant::now(),
            status: Status::new(&snapshot, None),
            waiting: WaitingPods::of_cluster(&snapshot),
            workloads: pods
                .map(|view| (view.seat.owner.clone(), view.workload.clone()))
                .collect(),
            snapshot,
            history,
            standstill,
            error: None,
        }
    }

    pub fn outdate(&mut self, cause: String) {
        self.error = Some(cause);
    }

    pub fn select(&self, query: &Query) -> Value {
        let subject = query.subject();
        let lies_below = |path: &[&Node]| {
            subject
                .iter()
                .all(|id| path.iter().any(|node| tree::is(node, id)))
        };
        let nodes = tree::branches(&self.status.tree, |path| {
            lies_below(path) && tree::matches(path, query)
        });
        let mut details = Page::of_blocks();
        let focus = match &subject {
            None => Focus::All,
            Some(id) if id.namespace.is_empty() => {
                let below = tree::branches(&self.status.tree, lies_below);
                match below.is_empty() {
                    true => details.line("It does not exist."),
                    false => limits::render(&self.snapshot.config, id, &mut details),
                }
                Focus::Queues(
                    below
                        .into_iter()
                        .filter(|node| !node.is_cohort())
                        .map(|node| &node.name)
                        .collect(),
                )
            }
            Some(id) => {
                self.why(id).render(&mut details);
                Focus::Workload(id)
            }
        };
        let (reasons, pods) = self.line(&focus, query);
        let queues = self.status.tree.iter().filter(|node| !node.is_cohort());
        json!({
            "server": self.server,
            "time": self.status.time,
            "ageSeconds": self.taken_at.elapsed().as_secs_f64(),
            "error": self.error,
            "standstill": self.standstill,
            "fairSharing": self.status.fair_sharing,
            "subject": subject,
            "history": query.get("queue").and_then(|queue| self.history.get(queue)).map(history::plots).unwrap_or_default(),
            "details": details.into_blocks(),
            "totals": {
                "queues": queues.clone().count(),
                "released": queues.map(|queue| queue.released).sum::<u32>(),
                "waiting": self.waiting.pods.len(),
                "claims": self.status.claims.len(),
            },
            "reasons": reasons,
            "observed": self.status.observed.as_ref().filter(|_| subject.is_none()).map(|observed| select_observed(observed, query)),
            "tree": tree::page("tree", nodes, query),
            "waiting": query.page("waiting", ROWS_PER_PAGE, &pods, |pod| *pod),
            "holders": (matches!(focus, Focus::Queues(_)) || (subject.is_none() && query.is_search())).then(|| self.holders(&focus, query)),
            "preemptions": self.preemptions(&focus, query),
        })
    }

    fn why(&self, id: &ObjectId) -> Why {
        let views = self
            .snapshot
            .survey
            .pods
            .iter()
            .filter(|view| ObjectId::from(&view.workload) == *id);
        match &*Vec::from_iter(views.cloned()) {
            [] => Why::of_departed(&self.snapshot, Scope::Cluster, id.clone()),
            views => Why::of_workload(&self.snapshot, Scope::Cluster, id.clone(), views),
        }
    }

    /// With how many wait for each reason.
    fn line<'a>(
        &'a self,
        focus: &Focus,
        query: &'a Query,
    ) -> (BTreeMap<&'a str, usize>, Vec<&'a WaitingPod>) {
        let mut pods = Vec::from_iter(&self.waiting.pods);
        pods.retain(|p| {
            let queue = p.cluster_queue.as_deref().unwrap_or_default();
            focus.has(p.cluster_queue.as_ref(), Some(&p.workload))
                && query.matches(|| {
                    format!(
                        "{} {queue} {} {} {}",
                        p.pod,
                        search_words(&p.workload),
                        p.reason,
                        p.message
                    )
                })
        });
        let mut reasons = BTreeMap::<&str, usize>::new();
        for pod in &pods {
            *reasons.entry(&pod.reason).or_default() += 1;
        }
        if let Some(reason) = query.get("reason") {
            reasons.entry(reason).or_default();
            pods.retain(|pod| pod.reason == reason);
        }
        (reasons, pods)
    }

    fn holders(&self, focus: &Focus, query: &Query) -> Value {
        let mut tallies = BTreeMap::<(&WorkloadRef, &Name), Tally>::new();
        for view in &self.snapshot.survey.pods {
            if let Some(queue) = view
                .cluster_queue
                .as_ref()
                .filter(|queue| focus.has(Some(queue), None))
                && query.matches(|| format!("{queue} {}", search_words(&view.workload)))
            {
                let tally = tallies.entry((&view.workload, queue)).or_default();
                match view.state {
                    PodState::Waiting => tally.waiting += view.pods,
                    _ => {
                        (tally.released, tally.held) =
                            (tally.released + 1, tally.held.plus(&view.requests))
                    }
                }
            }
        }
        let mut rows = Vec::from_iter(tallies.into_iter().filter(|(_, tally)| tally.released > 0));
        rows.sort_by_key(|(_, tally)| std::cmp::Reverse(tally.released));
        query.page("holders", ROWS_PER_PAGE, &rows, |((workload, queue), tally)| {
            json!({"workload": workload, "clusterQueue": queue, "released": tally.released, "waiting": tally.waiting, "held": amounts(&tally.held)})
        })
    }

    fn preemptions(&self, focus: &Focus, query: &Query) -> Value {
        let words = |owner: &Name| {
            self.workloads
                .get(owner)
                .map(search_words)
                .unwrap_or_default()
        };
        // Whether it is the claimant that is looked for, and which of the victims.
        let hits = |Record { name, spec, .. }: &Record| {
            let claimant = spec.claimants.iter().any(|own| {
                focus.has(
                    Some(&spec.cluster_queue),
                    self.workloads.get(&own.seat.owner),
                ) && query.matches(|| {
                    format!(
                        "{name} {} {} {}",
                        spec.cluster_queue,
                        own.pod,
                        words(&own.seat.owner)
                    )
                })
            });
            let victims = spec.victims.iter().map(|own| {
                let is_the_pod = matches!(focus, Focus::Workload(id) if id.namespace == own.pod.namespace && id.name == own.pod.name);
                (is_the_pod || focus.has(Some(&own.cluster_queue), self.workloads.get(&own.seat.owner)))
                    && query.matches(|| format!("{name} {} {} {:?} {}", own.cluster_queue, own.pod, own.rule, words(&own.seat.owner)))
            });
            (claimant, Vec::from_iter(victims))
        };
        let records = self
            .snapshot
            .records
            .iter()
            .map(|record| (record, hits(record)));
        let found = Vec::from_iter(
            records.filter(|(_, (claimant, victims))| *claimant || victims.contains(&true)),
        );
        let shows_all = query.is_search() || !matches!(focus, Focus::All);
        query.page(
            "preemptions",
            PREEMPTIONS_PER_PAGE,
            &found,
            |(record, (is_claimant, hits))| {
                let (mut row, spec) = (json!(Preemption::from(*record)), &record.spec);
                row["workload"] = json!(
                    spec.claimants
                        .first()
                        .and_then(|first| self.workloads.get(&first.seat.owner))
                );
                for (index, victim) in spec.victims.iter().enumerate() {
                    row["victims"][index]["workload"] =
                        json!(self.workloads.get(&victim.seat.owner));
                    row["victims"][index]["isSought"] =
                        json!(shows_all && (hits[index] || *is_claimant));
                }
                row
            },
        )
    }
}

fn select_observed(observed: &Observation, query: &Query) -> Value {
    let namespaces =
        (observed.namespaces.iter()).filter(|own| query.matches(|| own.name.to_string()));
    let waiters = observed.would_wait.iter().filter(|own| {
        query.matches(|| {
            format!(
                "{} {} {}",
                search_words(&own.workload),
                own.reason,
                own.message
            )
        })
    });
    json!({
        "namespaces": query.page("namespaces", ROWS_PER_PAGE, &Vec::from_iter(namespaces), |own| {
            let mut row = json!(own);
            row["text"] = amounts(&own.requests).into();
            row
        }),
        "charged": tree::page("charged", tree::branches(&observed.tree, |path| tree::matches(path, query)), query),
        "held": query.page("held", ROWS_PER_PAGE, &Vec::from_iter(waiters), |own| *own),
    })
}
