//! Gathers what there is to say about a pod, or about the pods of one owner.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::advice;
use super::cause::{Cause, Finding};
use super::evictions::{self, Eviction};
use super::inquiry::Target;
use super::nodeless::Nodeless;
use crate::api::preemption::{PodRef, Victim};
use crate::api::{Name, Resources, Time, names};
use crate::cli::live::{Config, OwnQueue, Snapshot};
use crate::cli::shared::ObjectId;
use crate::cluster::facts::{Note, Object, is_managed};
use crate::engine::facts::{Fact, OwnerRef, PodPhase};
use crate::engine::report::ShortFlavor;
use crate::engine::{PodState, PodView, Shortage, WorkloadRef};

const MAX_EVICTIONS: usize = 5;
const MAX_NEIGHBOURS: usize = 10;

/// How much the user may read.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Scope {
    Cluster,
    Namespace,
}

#[derive(Serialize)]
pub struct Why {
    pub time: Time,
    pub scope: Scope,
    pub target: ObjectId,
    pub waiting: usize,
    pub released: usize,
    pub stopping: usize,
    /// The pod that was asked about or, for an owner, the first to wait for each reason.
    pub pods: Vec<Account>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Those of the target's namespace.
    #[serde(rename = "shortFlavors", skip_serializing_if = "Vec::is_empty")]
    pub short_flavors: Vec<ShortFlavor>,
    /// All that are on record for an owner, or for a pod that has gone. Newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub evictions: Vec<Eviction>,
    /// Set if no controller is at work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standstill: Option<String>,
    /// For a user who may read only the namespace.
    #[serde(rename = "localQueues", skip_serializing_if = "Vec::is_empty")]
    pub own_queues: Vec<OwnQueue>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Account {
    pub pod: PodRef,
    /// Set if `pod` is a suspended Job: how many pods it needs to start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_pods: Option<u32>,
    pub state: PodState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local_queue: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_queue: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    pub requests: Resources,
    pub queued_at: Time,
    /// How often this replica has been evicted.
    pub evictions: u32,
    /// Those of its workload that are still on record, newest first.
    pub recent_evictions: Vec<Eviction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodeless: Option<Nodeless>,
    #[serde(flatten)]
    pub wait: Option<Wait>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Wait {
    pub reason: String,
    pub message: String,
    /// The waiting annotation, if the cluster's present state comes to another reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recorded: Option<Name>,
    /// That other reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worked_out: Option<Finding>,
    #[serde(skip)]
    pub cause: Cause,
    /// How many more of the target's pods wait for this reason.
    pub alike: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line_length: Option<u32>,
    pub shortages: Vec<Shortage>,
    /// In place of `shortages`, for a user who may read only the namespace.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub namespace_holders: Vec<Neighbour>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preemption: Option<String>,
    pub remedies: Vec<String>,
}

#[derive(Serialize)]
pub struct Neighbour {
    pub workload: WorkloadRef,
    pub pods: usize,
    pub requests: Resources,
}

pub fn cluster_queue(config: &Config, view: &PodView) -> Option<Name> {
    view.cluster_queue.clone().or_else(|| {
        let key = (view.pod.namespace.clone(), view.local_queue.clone()?);
        let local = config.local_queues.get(&key);
        let local = local.filter(|_| view.state == PodState::Waiting)?;
        Some(local.cluster_queue.clone())
    })
}

impl Why {
    pub fn new(snapshot: &Snapshot, scope: Scope, target: ObjectId, object: &Object) -> Self {
        let uid = &object.identity.uid;
        let is_pod = &*target.kind == "Pod";
        let belongs = |view: &&PodView| if is_pod { &view.pod.uid } else { &view.seat.owner } == uid;
        let views: Vec<_> = snapshot
            .survey
            .pods
            .iter()
            .filter(belongs)
            .cloned()
            .collect();
        let note = match &object.note {
            Some(Note::Unschedulable(message)) => Some(format!(
                "the pod has its quota, but the scheduler finds no node: {message}"
            )),
            _ => views.is_empty().then(|| absence(&snapshot.config, object)),
        };
        // A pod that is still there has an account, which tells of its replica's evictions.
        let is_meant = |victim: &Victim| match is_pod {
            true => views.is_empty() && victim.pod.uid == *uid,
            false => victim.seat.owner == *uid,
        };
        Self {
            note,
            evictions: evictions::on_record(snapshot, is_meant),
            ..Self::of_views(snapshot, scope, target, &views)
        }
    }

    /// For an owner that is known only through its pods.
    pub fn of_owner(
        snapshot: &Snapshot,
        scope: Scope,
        namespace: &str,
        target: &Target,
    ) -> Option<Self> {
        let is_meant =
            |owner: &&OwnerRef| *owner.name == target.name && target.is_of_kind(&owner.kind_name);
        let (survey, mut id, mut views) = (&snapshot.survey, None, Vec::new());
        for view in survey
            .pods
            .iter()
            .filter(|view| &*view.pod.namespace == namespace)
        {
            if let Some(owner) = survey.controllers(&view.pod.uid).find(is_meant) {
                id = Some(ObjectId::new(&owner.kind_name, namespace, &owner.name));
                views.push(view.clone());
            }
        }
        Some(Self::of_workload(snapshot, scope, id?, &views))
    }

    /// With the evictions of all the owners of these pods.
    pub fn of_workload(snapshot: &Snapshot, scope: Scope, id: ObjectId, views: &[PodView]) -> Self {
        let owners = BTreeSet::from_iter(views.iter().map(|view| &view.seat.owner));
        Self {
            evictions: evictions::on_record(snapshot, |victim| owners.contains(&victim.seat.owner)),
            ..Self::of_views(snapshot, scope, id, views)
        }
    }

    /// For a pod or a job that no longer exists.
    pub fn of_departed(snapshot: &Snapshot, scope: Scope, id: ObjectId) -> Self {
        let is_meant = |Victim { pod, .. }: &Victim| {
            pod.namespace == id.namespace && pod.name == id.name && *pod.kind().1 == *id.kind
        };
        Self {
            evictions: evictions::on_record(snapshot, is_meant),
            note: Some("it no longer exists".into()),
            ..Self::of_views(snapshot, scope, id, &[])
        }
    }

    pub fn waits(&self) -> impl Iterator<Item = &Wait> {
        self.pods.iter().filter_map(|pod| pod.wait.as_ref())
    }

    fn of_views(snapshot: &Snapshot, scope: Scope, target: ObjectId, views: &[PodView]) -> Self {
        let is_pod = &*target.kind == "Pod";
        let count = |state| views.iter().filter(|view| view.state == state).count();

        let mut pods = Vec::<Account>::new();
        for view in views {
            let waits = view.state == PodState::Waiting;
            let cause = waits.then(|| Cause::of(&snapshot.survey, scope, view));
            let is_nodeless = view.scheduling_failure.is_some();
            let first = pods
                .iter_mut()
                .find_map(|account| account.nodeless.as_mut());
            if let Some(first) = first.filter(|_| is_nodeless) {
                first.alike += 1;
                continue;
            }
            let mut told = pods.iter_mut().filter_map(|account| account.wait.as_mut());
            match told.find(|wait| cause.as_ref().is_some_and(|c| c.name == wait.reason)) {
                Some(wait) => wait.alike += 1,
                None if waits || is_pod || is_nodeless => {
                    pods.push(account(snapshot, scope, view, cause))
                }
                None => {}
            }
        }
        Self {
            time: snapshot.survey.time,
            scope,
            waiting: count(PodState::Waiting),
            released: count(PodState::Released),
            stopping: count(PodState::Stopping),
            note: None,
            evictions: Vec::new(),
            standstill: None,
            own_queues: Vec::new(),
            short_flavors: (snapshot.survey.report.short_flavors.iter())
                .filter(|mark| mark.namespace == target.namespace)
                .cloned()
                .collect(),
            target,
            pods,
        }
    }
}

/// Why the engine knows no pod of the target.
fn absence(config: &Config, object: &Object) -> String {
    let (namespace, label) = (&object.identity.namespace, names::MANAGED_LABEL);
    let opted_out = (config.namespaces.get(namespace)).is_some_and(|labels| !is_managed(labels));
    match &object.fact {
        Some(Fact::Pod(pod)) if pod.gated && !is_managed(&pod.template.labels) => format!(
            "the pod has the gate but not the label {label}=true, so podgate does not see it; recreate it, or use `podgate release`"
        ),
        _ if opted_out => {
            format!("namespace {namespace} lacks the label {label}=true, so podgate holds nothing there")
        }
        Some(Fact::Pod(pod))
            if pod.deleted_at.is_some()
                || matches!(pod.phase, PodPhase::Succeeded | PodPhase::Failed) =>
        {
            "the pod has ended, and holds no quota".into()
        }
        Some(Fact::Pod(_)) => "the pod did not pass podgate's webhook, and podgate does not hold it".into(),
        Some(Fact::Owner(_, Some(owner))) if owner.job.iter().any(|job| job.suspended) => {
            format!("it is suspended and names no queue, so podgate leaves it alone; set spec.suspend to false, and add the label {}", names::QUEUE_LABEL)
        }
        _ => "it has no pod that podgate accounts for; `kubectl describe` shows whether it can make any"
            .into(),
    }
}

fn account(snapshot: &Snapshot, scope: Scope, view: &PodView, cause: Option<Cause>) -> Account {
    let mut recent_evictions = evictions::on_record(snapshot, |victim| victim.seat == view.seat);
    recent_evictions.truncate(MAX_EVICTIONS);
    Account {
        pod: view.pod.clone(),
        job_pods: view.pod.job().map(|_| view.pods),
        state: view.state,
        local_queue: view.local_queue.clone(),
        cluster_queue: cluster_queue(&snapshot.config, view),
        priority: (scope == Scope::Cluster).then_some(view.priority),
        requests: view.requests.clone(),
        queued_at: view.history.queued_at,
        evictions: view.history.evictions,
        recent_evictions,
        nodeless: Nodeless::of(snapshot, view),
        wait: cause.map(|cause| wait(snapshot, scope, view, cause)),
    }
}

fn wait(snapshot: &Snapshot, scope: Scope, view: &PodView, cause: Cause) -> Wait {
    let peers = snapshot.survey.pods.iter();
    let peers = peers.filter(|other| other.cluster_queue == view.cluster_queue);
    let mut wait = Wait {
        recorded: view.recorded.clone().filter(|_| cause.worked_out.is_some()),
        worked_out: cause.worked_out.clone(),
        position: view.position,
        line_length: view.position.and(peers.filter_map(|p| p.position).max()),
        reason: cause.name.clone(),
        message: cause.problem.to_string(),
        cause,
        ..Wait::default()
    };
    let queue = view.cluster_queue.as_ref();
    let queue = queue.and_then(|name| snapshot.config.cluster_queues.get(name));
    if scope == Scope::Namespace {
        wait.namespace_holders = neighbours(snapshot, view);
    } else if let Some(diagnosis) = snapshot.survey.diagnose(&view.pod.uid) {
        wait.preemption = queue.and_then(|queue| advice::on_preemption(queue, &diagnosis));
        wait.shortages = diagnosis.shortages;
    }
    let trials = snapshot.trials.as_ref().filter(|_| scope == Scope::Cluster);
    let tried = trials.map(|trials| trials.remedies(&snapshot.survey, view));
    wait.remedies = advice::remedies(&wait.cause, &tried.unwrap_or_default(), view);
    wait
}

/// The namespace's released pods in the same ClusterQueue.
fn neighbours(snapshot: &Snapshot, view: &PodView) -> Vec<Neighbour> {
    let queue = cluster_queue(&snapshot.config, view);
    let mut totals = BTreeMap::<&WorkloadRef, (usize, Resources)>::new();
    for other in &snapshot.survey.pods {
        let shares_queue = match &queue {
            Some(_) => other.cluster_queue == queue,
            None => other.local_queue.is_some() && other.local_queue == view.local_queue,
        };
        if other.state != PodState::Waiting && shares_queue {
            let (pods, requests) = totals.entry(&other.workload).or_default();
            *pods += 1;
            *requests = requests.plus(&other.requests);
        }
    }
    let neighbours = totals
        .into_iter()
        .map(|(workload, (pods, requests))| Neighbour {
            workload: workload.clone(),
            pods,
            requests,
        });
    let mut neighbours: Vec<_> = neighbours.collect();
    neighbours.sort_by_key(|neighbour| std::cmp::Reverse(neighbour.pods));
    neighbours.truncate(MAX_NEIGHBOURS);
    neighbours
}
