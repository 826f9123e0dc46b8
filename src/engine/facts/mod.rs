//! What the engine is told about a cluster. `None` in place of an object means that it is gone.

mod shape;

use std::sync::Arc;
use std::time::Duration;

pub use shape::{Milestone, PodSet, Shape};

use super::items::{ClaimSource, Item, ItemKey, ItemKind};
use super::selector::{Requirement, Selector, Test, Toleration};
use super::spec::{ClusterQueue, Cohort, Flavor, LocalQueue};
use crate::api::preemption::{PreemptionSpec, PreemptionStatus};
use crate::api::usage::Checkpoint;
use crate::api::{JobRun, Labels, Name, Problem, Reservation, Resources, Table, Time, names};

/// A gang is evicted through one record, which holds at most this many victims.
pub const MAX_GANG_SIZE: usize = 1000;

/// Repeating a fact is cheap and changes nothing.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    /// A pod with the managed label. Ignored unless newer than what is known.
    Pod(Box<Pod>),
    /// By UID. Losing the managed label counts as gone.
    PodGone(Name),
    /// Every pod with the managed label, as of `version`.
    PodList {
        version: u64,
        pods: Vec<Pod>,
    },
    /// Every ungated pod in the namespace that lacks the label. Give it together with the
    /// namespace's opt-in, so that nothing is released before these pods are charged.
    UnlabelledPods {
        namespace: Name,
        pods: Vec<Pod>,
    },
    Namespace(Name, Option<Labels>),
    /// By UID. Also the answer to a look-up, where `None` ends the wait for this owner.
    Owner(Name, Option<Box<Owner>>),
    /// The answer to the look-up of an owner whose kind is not watched.
    Reading(Box<Reading>),
    Budget {
        namespace: Name,
        name: Name,
        budget: Option<Budget>,
    },
    ClusterQueue(Name, Option<Box<ClusterQueue>>),
    Cohort(Name, Option<Cohort>),
    LocalQueue {
        namespace: Name,
        name: Name,
        queue: Option<LocalQueue>,
    },
    Flavor(Name, Option<Flavor>),
    /// A WorkloadPriorityClass and its value.
    PriorityClass(Name, Option<i32>),
    /// A PriorityClass of Kubernetes. It gives the priority of pods that do not exist yet.
    PodPriorityClass(Name, Option<PodPriority>),
    Item(ItemKey, Option<Item>),
    /// Whether the kind is served and may be read. If not, a missing item proves nothing.
    Readable(ItemKind, bool),
    /// A stored `Preemption`. Only before the first decision: after it the engine is the writer.
    Record(Box<Record>),
    /// By ClusterQueue. After the first decision only its loss matters, and has it written again.
    Usage(Name, Option<Arc<Checkpoint>>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub uid: Name,
    pub name: Name,
    /// The `resourceVersion`, which grows with every write.
    pub version: u64,
    pub created_at: Time,
    /// The ordinal of a StatefulSet pod or the completion index of a Job pod.
    pub index: Option<u32>,
    pub template: Arc<Template>,
    /// Whether podgate's own gate is on the pod.
    pub gated: bool,
    pub reservation: Option<Arc<Reservation>>,
    /// The current text of the waiting annotation.
    pub waiting: Option<Name>,
    pub phase: PodPhase,
    pub readiness: Readiness,
    /// The `deletionTimestamp`, which includes the grace period.
    pub deleted_at: Option<Time>,
    /// The node that it is bound to.
    pub node: Option<Name>,
    pub scheduling: Option<Box<Scheduling>>,
}

/// The parts of a pod's status that few pods have.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scheduling {
    /// Why the scheduler finds no node.
    pub failure: Option<Name>,
    /// The claims that were made for it, by their entry in its spec.
    pub claims: Table<Name>,
}

/// The part of a pod that replicas usually have in common. The engine keeps one copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Template {
    pub namespace: Name,
    /// All labels. The engine reads the queue, priority class and time limit from them.
    pub labels: Labels,
    pub controller: Option<OwnerRef>,
    /// The effective request by the scheduler's formula. While a resize is under way, the larger
    /// of the old and the new amount.
    pub requests: Resources,
    /// `spec.priority`
    pub priority: i32,
    /// `preemptionPolicy: Never`
    pub never_evicts: bool,
    pub node_selector: Labels,
    /// The terms of the required node affinity, of which one must match. Empty for none.
    pub node_affinity: Vec<Selector>,
    pub tolerations: Vec<Toleration>,
    /// The names of its PersistentVolumeClaims.
    pub volume_claims: Vec<Name>,
    pub device_claims: Vec<ClaimSource>,
    /// Gates other than podgate's.
    pub other_gates: Vec<Name>,
    pub grace: Duration,
    /// Whether the pod ends by itself: its restart policy is not `Always`.
    pub finite: bool,
    pub never_preempt: bool,
    /// The pod itself says that it may be preempted, whatever its owners say.
    pub declared_preemptible: bool,
    pub reserve_for_children: Resources,
    /// The name of the parent pod, from an owner reference, a label or an annotation.
    pub parent: Option<Name>,
    pub group: Option<Group>,
    /// A gang scheduler's PodGroup. It is named without a UID.
    pub scheduler_group: Option<Box<OwnerRef>>,
    /// What could not be read, naming the field and the way out. A gated pod waits with this
    /// text; a running one is charged for whatever could be read.
    pub fault: Option<Problem>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Group {
    pub name: Name,
    pub size: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PodPhase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Readiness {
    /// The pod has no `Ready` condition yet.
    #[default]
    Unreported,
    UnreadySince(Time),
    Ready,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PodPriority {
    pub value: i32,
    pub never_evicts: bool,
    pub is_default: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OwnerRef {
    pub kind: OwnerKind,
    pub api_version: Name,
    pub kind_name: Name,
    pub name: Name,
    pub uid: Name,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum OwnerKind {
    Deployment,
    ReplicaSet,
    StatefulSet,
    Job,
    /// An EphemeralRunner of actions-runner-controller. No pod waits for its fact.
    Runner,
    /// A kind that podgate does not watch. A pod that owns a pod is a parent, not a controller.
    #[default]
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Owner {
    pub namespace: Name,
    pub kind: OwnerKind,
    pub controller: Option<OwnerRef>,
    /// The labels that pods inherit: queue, priority class, time limit and parent.
    pub labels: Labels,
    pub terms: Terms,
    /// `spec.replicas`. For a Job, how many pods it still wants at once: the lesser of its
    /// parallelism and its missing completions. Zero once finished, suspended or being deleted.
    pub replicas: u32,
    /// A StatefulSet's first ordinal.
    pub first_index: u32,
    /// Orders the ReplicaSets of one controller: the newest has the highest.
    pub revision: u64,
    /// A Deployment's rolling update, in pods. Both are zero for the strategy `Recreate`.
    pub max_surge: u32,
    pub max_unavailable: u32,
    /// A Job that asks for its pods to start together, whether or not its kind is turned on.
    pub gang: bool,
    /// For a Job that has not finished, or an object of another kind that can be suspended.
    pub job: Option<Arc<Job>>,
    /// For a kind that has a description.
    pub shape: Option<Arc<Shape>>,
    /// The name of the pod that owns a StatefulSet, as a LeaderWorkerSet's leader does.
    pub owning_pod: Option<Name>,
    /// A runner that has no job.
    pub idle: bool,
}

/// The annotations that pods inherit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Terms {
    pub preemptible: Option<bool>,
    pub reserve_for_children: Resources,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Job {
    pub name: Name,
    pub version: u64,
    pub generation: i64,
    pub created_at: Time,
    /// An estimate of its pods, with the Job as their controller. Other kinds have theirs in a shape.
    pub template: Arc<Template>,
    /// Empty for the cluster's default. `None` if the template's priority is known already.
    pub priority_class: Option<Name>,
    /// How many pods it wants at once whenever it is not suspended.
    pub wanted: u32,
    pub min_parallelism: Option<u32>,
    /// A work queue that has had its first success: it starts no pod, and waits for those it has.
    pub is_winding_down: bool,
    /// How many evicted pods it can bear without failing. `None` if it does not count them.
    pub retries_left: Option<u32>,
    pub suspended: bool,
    pub mark: Option<Mark>,
    pub held: bool,
    /// Its pods are not to be admitted together.
    pub pod_by_pod: bool,
    /// The other owner or controller that alone may suspend and resume it.
    pub left_to: Option<Name>,
    pub reservation: Option<Arc<Reservation>>,
    pub waiting: Option<Name>,
}

/// Why podgate has suspended a Job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Queued,
    OutOfTime,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub namespace: Name,
    pub owner: OwnerRef,
    pub found: Result<Owner, Unread>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unread {
    Gone,
    Forbidden,
    Malformed(Name),
}

/// A `Preemption`.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub name: Name,
    pub spec: PreemptionSpec,
    pub status: PreemptionStatus,
    /// The flavors that gave its victims no node, and until when they count as short.
    pub short_flavors: Table<Time>,
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Budget {
    /// `None` matches no pod.
    pub selector: Option<Selector>,
    /// `disruptionsAllowed`, or zero while the status lags behind the spec.
    pub allowed: u32,
    /// Whether an unready pod goes without spending the budget: the policy is `AlwaysAllow`, or
    /// enough pods are healthy.
    pub unready_is_free: bool,
}

/// Tenants write owner references, so a UID means something only within its namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OwnerKey {
    pub namespace: Name,
    pub uid: Name,
}

impl Template {
    /// As the webhook does with a `nodeName`.
    pub fn pin_to(&mut self, node: &Name) {
        if node.is_empty() {
            return;
        }
        if self.node_affinity.is_empty() {
            self.node_affinity.push(Selector::default());
        }
        let (key, test) = (names::NODE_NAME_KEY.into(), Test::In(vec![node.clone()]));
        let on_node = Requirement { key, test };
        (self.node_affinity.iter_mut()).for_each(|term| term.0.push(on_node.clone()));
    }
}

impl Pod {
    /// Why the scheduler finds no node, if it has tried and the pod has none.
    pub fn scheduling_failure(&self) -> Option<&Name> {
        let failure = self.scheduling.as_ref()?.failure.as_ref();
        failure.filter(|_| self.node.is_none() && !self.gated)
    }
}

impl OwnerRef {
    pub fn new(kind: OwnerKind, name: Name, uid: Name) -> Self {
        let (api_version, kind_name) = match kind {
            OwnerKind::Deployment => ("apps/v1", "Deployment"),
            OwnerKind::ReplicaSet => ("apps/v1", "ReplicaSet"),
            OwnerKind::StatefulSet => ("apps/v1", "StatefulSet"),
            OwnerKind::Job => ("batch/v1", "Job"),
            OwnerKind::Runner => ("actions.github.com/v1alpha1", "EphemeralRunner"),
            OwnerKind::Other => ("v1", "Pod"),
        };
        Self {
            kind,
            api_version: api_version.into(),
            kind_name: kind_name.into(),
            name,
            uid,
        }
    }

    /// Whether its labels count without `--frameworks`, given the owners between it and the pod.
    pub fn is_always_read(&self, lower: &[OwnerKind]) -> bool {
        self.kind.is_watched() && matches!(lower, [] | [OwnerKind::ReplicaSet])
    }
}

impl Job {
    /// Whether another operator than the Job controller runs it.
    pub fn is_operated(&self) -> bool {
        (self.template.controller.as_ref()).is_some_and(|own| own.kind != OwnerKind::Job)
    }

    /// How many pods must start together.
    pub fn quorum(&self) -> u32 {
        self.wanted.min(self.min_parallelism.unwrap_or(u32::MAX))
    }

    /// The record that podgate resumed the Job with, if nobody has edited its spec since.
    pub fn admission(&self) -> Option<&Arc<Reservation>> {
        self.reservation.as_ref().filter(|record| {
            let is_current = |run: &JobRun| run.generation.checked_add(1) == Some(self.generation);
            record.charged_to.is_some() && record.job.as_deref().is_some_and(is_current)
        })
    }
}

impl OwnerKind {
    /// Whether every cluster serves the kind, so that an owner that is not seen does not exist.
    pub fn is_watched(self) -> bool {
        !matches!(self, Self::Runner | Self::Other)
    }

    /// Jobs and runners are left out: with one pod after another, they would keep quota for ever.
    pub fn keeps_seats(self) -> bool {
        matches!(
            self,
            Self::Deployment | Self::ReplicaSet | Self::StatefulSet
        )
    }
}
