//! The timeline and the end state.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::World;
use crate::api::preemption::Rule;
use crate::api::{Name, Table, Time};
use crate::cli::check::Finding;
use crate::cli::shared::page::{BAD, Cell, DIM, GOOD, Page, WARNING};
use crate::cli::shared::words::count;
use crate::cli::shared::{Answer, ObjectId};
use crate::cli::status::{Node, render_tree, tree};
use crate::engine::Recorded;
use crate::engine::effects::Warning;
use crate::sim::{self, Entry, Kind};

#[derive(Serialize)]
pub struct Outcome {
    pub(super) steps: Vec<Step>,
    evictions: usize,
    /// With `--from-cluster`, only those that something happened to.
    pub(super) workloads: Vec<Ending>,
    tree: Vec<Node>,
    /// What the end state means for the pods that run, unless it was so before.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    findings: Vec<Finding>,
    pub(super) notes: BTreeSet<String>,
}

#[derive(Serialize)]
pub struct Step {
    /// Absent for what was already under way in the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<Name>,
    /// False if the simulation was cut short, as when a time limit evicts a replica for ever.
    settled: bool,
    pub(super) events: Vec<Event>,
}

#[derive(Serialize)]
pub(super) struct Event {
    /// Since the file was applied.
    seconds: f64,
    pub(super) namespace: Name,
    pub(super) pod: Name,
    workload: Name,
    #[serde(flatten)]
    pub(super) change: Change,
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all_fields = "camelCase")]
pub(super) enum Change {
    Created,
    Waiting(Cause),
    Released {
        #[serde(skip_serializing_if = "Option::is_none")]
        cluster_queue: Option<Name>,
        flavors: Table<Name>,
    },
    Evicted {
        rule: Rule,
        message: String,
    },
    /// Of a whole Job.
    Resumed,
    /// Of a whole Job. Its pods then count as evicted.
    Suspended {
        rule: Rule,
        message: String,
    },
    Deleted,
    Stopped,
}

#[derive(Serialize)]
pub(super) struct Cause {
    pub(super) reason: String,
    pub(super) message: String,
}

#[derive(Serialize)]
pub(super) struct Ending {
    pub(super) workload: ObjectId,
    #[serde(flatten)]
    pub(super) tally: Tally,
}

#[derive(Default, Serialize)]
pub(super) struct Tally {
    pub(super) released: u32,
    /// Includes the pods that a suspended Job would make.
    pub(super) waiting: u32,
    stopping: u32,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    suspended: bool,
    /// Why its oldest waiting pod waits.
    #[serde(flatten)]
    pub(super) cause: Option<Cause>,
}

impl Cause {
    fn new(annotation: &str) -> Self {
        let Recorded { name, sentence } = Recorded::read(annotation);
        Self {
            reason: name.into(),
            message: sentence.into(),
        }
    }
}

impl Step {
    pub fn new(file: Option<Name>, settled: bool, began: Time, entries: &[Entry]) -> Self {
        let events = entries.iter().map(|entry| Event {
            seconds: entry.at.since(began).as_millis() as f64 / 1000.0,
            namespace: entry.pod.namespace.clone(),
            pod: entry.pod.name.clone(),
            workload: entry.workload.clone(),
            change: match &entry.event {
                sim::Event::Created => Change::Created,
                sim::Event::Waiting(text) => Change::Waiting(Cause::new(text)),
                sim::Event::Released(grant) => {
                    let grant = grant.as_ref().and_then(|grant| grant.charged_to.as_ref());
                    Change::Released {
                        cluster_queue: grant.map(|grant| grant.cluster_queue.clone()),
                        flavors: grant.map(|grant| grant.flavors.clone()).unwrap_or_default(),
                    }
                }
                sim::Event::Evicted { rule, message } => Change::Evicted {
                    rule: *rule,
                    message: message.clone(),
                },
                sim::Event::Resumed(_) => Change::Resumed,
                sim::Event::Suspended { rule, message } => Change::Suspended {
                    rule: *rule,
                    message: message.clone(),
                },
                sim::Event::Deleted => Change::Deleted,
                sim::Event::Finished | sim::Event::Gone => Change::Stopped,
            },
        });
        Self {
            file,
            settled,
            events: events.collect(),
        }
    }
}

impl Outcome {
    pub(super) fn new(world: World, steps: Vec<Step>, findings: Vec<Finding>) -> Self {
        let events = || steps.iter().flat_map(|step| &step.events);
        let touched: BTreeSet<_> = events().map(|e| (&e.namespace, &e.workload)).collect();
        let applied = world.replicas.keys().cloned();
        let mut endings: BTreeMap<_, _> = applied.map(|id| (id, Tally::default())).collect();
        let mut notes = world.notes.clone();
        for (pod, workload) in world.model.pods() {
            let (namespace, name) = (&pod.template.namespace, &workload.name);
            let set = ObjectId::new("ReplicaSet", namespace, name);
            let operator = (pod.template.controller.as_ref())
                .filter(|_| workload.behaviour.operated_after.is_some());
            let id = match workload.kind {
                _ if let Some(owner) = operator => {
                    ObjectId::new(&owner.kind_name, namespace, &owner.name)
                }
                Kind::Deployment { .. } if endings.contains_key(&set) => set,
                Kind::Deployment { .. } => ObjectId::new("Deployment", namespace, name),
                Kind::StatefulSet { .. } => ObjectId::new("StatefulSet", namespace, name),
                Kind::Job { .. } => ObjectId::new("Job", namespace, name),
                Kind::Pod => ObjectId::new("Pod", namespace, name),
            };
            if !endings.contains_key(&id) && !touched.contains(&(namespace, name)) {
                continue;
            }
            if pod.scheduling_failure().is_some() {
                notes.insert(format!(
                    "{id} has a released pod that none of the nodes suits"
                ));
            }
            let ending = endings.entry(id).or_default();
            match (pod.deleted_at, pod.gated) {
                (Some(_), _) => ending.stopping += 1,
                (None, false) => ending.released += 1,
                (None, true) => ending.waiting += 1,
            }
            if ending.cause.is_none() {
                ending.cause = pod.waiting.as_deref().map(Cause::new);
            }
        }
        for (job, workload) in world.model.suspended_jobs() {
            let (namespace, name) = (&workload.template.namespace, &workload.name);
            let id = ObjectId::new("Job", namespace, name);
            if endings.contains_key(&id) || touched.contains(&(namespace, name)) {
                let ending = endings.entry(id).or_default();
                (ending.waiting, ending.suspended) = (ending.waiting + job.wanted, true);
                ending.cause = job.waiting.as_deref().map(Cause::new);
            }
        }
        for Warning {
            namespace,
            object,
            concern,
            problem,
        } in world.model.warnings()
        {
            let id = ObjectId::new(&object.kind_name, namespace, &object.name);
            match endings
                .get_mut(&id)
                .filter(|ending| ending.cause.is_none() && ending.suspended)
            {
                Some(ending) => {
                    ending.cause = Some(Cause {
                        reason: concern.name().into(),
                        message: problem.to_string(),
                    })
                }
                None => _ = notes.insert(format!("{id}: {problem}")),
            }
        }
        let endings = endings
            .into_iter()
            .map(|(workload, tally)| Ending { workload, tally });
        let is_eviction = |event: &&Event| matches!(event.change, Change::Evicted { .. });
        Self {
            evictions: events().filter(is_eviction).count(),
            workloads: endings.collect(),
            tree: tree(&world.model.report(), &world.config),
            findings,
            notes,
            steps,
        }
    }
}

impl Event {
    /// A creation is left out: the next line about the pod says more.
    fn row(&self) -> Option<Vec<Cell>> {
        let (word, detail) = match &self.change {
            Change::Created => return None,
            Change::Waiting(cause) => (Cell::styled(WARNING, "waits"), cause.reason.clone()),
            Change::Released {
                cluster_queue,
                flavors,
            } => {
                let flavors: BTreeSet<&str> = flavors.iter().map(|(_, name)| &**name).collect();
                let flavors = Vec::from_iter(flavors).join(", ");
                let place = cluster_queue
                    .as_ref()
                    .map(|queue| format!("in {queue} ({flavors})"));
                (
                    Cell::styled(GOOD, "released"),
                    place.unwrap_or("uncharged".into()),
                )
            }
            Change::Evicted { message, .. } => (Cell::styled(BAD, "evicted"), message.clone()),
            Change::Resumed => (Cell::styled(GOOD, "resumed"), "the whole Job fits".into()),
            Change::Suspended { message, .. } => (Cell::styled(BAD, "suspended"), message.clone()),
            Change::Deleted => ("deleted".into(), "by its owner".into()),
            Change::Stopped => (Cell::styled(DIM, "stopped"), String::new()),
        };
        Some(vec![
            Cell::styled(DIM, format!("{:5.1}s", self.seconds)),
            format!("{}/{}", self.namespace, self.pod).into(),
            word,
            detail.into(),
        ])
    }
}

impl Answer for Outcome {
    const KIND: &str = "Simulation";

    fn render(&self, page: &mut Page) {
        for step in &self.steps {
            match &step.file {
                Some(file) => page.heading(file),
                None if step.events.is_empty() => {}
                None => page.heading("Already under way in the cluster"),
            }
            page.table("", &[], step.events.iter().filter_map(Event::row).collect());
            if !step.settled {
                page.line(Cell::styled(BAD, "  cut short: this does not settle"));
            }
        }
        let evictions = count(self.evictions, "eviction");
        page.heading(format!("End state, after {evictions}"));
        let rows = self.workloads.iter().map(|Ending { workload, tally }| {
            let cause = tally.cause.as_ref();
            vec![
                workload.into(),
                tally.released.into(),
                tally.waiting.into(),
                cause
                    .map(|c| Cell::styled(WARNING, &c.reason).then(": ").then(&c.message))
                    .unwrap_or_default(),
            ]
        });
        page.table(
            "",
            &["WORKLOAD", "RELEASED", "WAITING", "WHY"],
            rows.collect(),
        );
        page.gap();
        render_tree(&self.tree, page);
        if !self.findings.is_empty() {
            page.gap();
        }
        self.findings
            .iter()
            .for_each(|finding| finding.render(page));
        for note in &self.notes {
            page.line(Cell::styled(WARNING, "note: ").then(note));
        }
    }
}
