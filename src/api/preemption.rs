//! The `Preemption` resource: written before any eviction, kept afterwards as the audit trail.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{History, Name, Resources, Table, Time};

/// One decision to take quota away from pods. Only podgate writes these.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "podgate.dev",
    version = "v1alpha1",
    kind = "Preemption",
    status = "PreemptionStatus",
    doc = "One decision to take quota away from pods. Only podgate writes these."
)]
#[serde(rename_all = "camelCase")]
pub struct PreemptionSpec {
    /// Orders the decisions: a later one overrides an earlier one about the same pod.
    pub sequence: i64,
    /// When the decision was made.
    pub decided_at: Time,
    /// The ClusterQueue of the claimants or, if there are none, of the victims.
    pub cluster_queue: Name,
    /// A digest of the quota tree's configuration. Chains hold only while it is current.
    pub configuration: String,
    /// The pod, or the members of the gang, that the freed quota belongs to. Empty when pods are
    /// evicted for another cause, such as a time limit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub claimants: Vec<Claimant>,
    /// The pods that lose their quota.
    pub victims: Vec<Victim>,
}

/// A pod that quota is freed for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Claimant {
    /// The waiting pod.
    pub pod: PodRef,
    /// The replica that the pod stands for.
    pub seat: Seat,
    /// The pod's priority in its queue.
    pub priority: i32,
    /// The amounts claimed.
    pub requests: Resources,
    /// The flavor of each resource.
    pub flavors: Table<Name>,
}

/// A pod that loses its quota.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Victim {
    /// The displaced pod.
    pub pod: PodRef,
    /// The replica that the pod stands for.
    pub seat: Seat,
    /// The UID of the pod's direct controller, such as its ReplicaSet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub controller: Option<Name>,
    /// Where the pod was charged.
    pub cluster_queue: Name,
    /// The pod's priority in its queue.
    pub priority: i32,
    /// The amounts freed.
    pub requests: Resources,
    /// The rule that allowed it.
    pub rule: Rule,
    /// How the quota is taken.
    pub action: Action,
    /// What the pod's successor inherits.
    pub history: History,
    /// The owners that the successor may not evict, unless its queue stays within nominal quota.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chain: Vec<Name>,
}

/// Identifies one pod. Names are reused, so the UID decides.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PodRef {
    /// The pod's namespace.
    pub namespace: Name,
    /// The pod's name.
    pub name: Name,
    /// The pod's UID. For a whole Job, its UID, a slash, and a number that tells its runs apart.
    pub uid: Name,
}

impl PodRef {
    /// Stands for one run of a whole Job. The released schema has no field for a kind, so the UID
    /// says it: no pod's has a slash.
    pub fn job_uid(job: &str, generation: i64) -> Name {
        format!("{job}/{generation}").into()
    }

    /// The same for one pod set, counted from 0, of a job of another kind.
    pub fn set_uid(job: &str, generation: i64, set: usize, kind: &str, api_version: &str) -> Name {
        format!("{job}/{generation}/{set}/{kind}/{api_version}").into()
    }

    /// The UID of the job, if this stands for one.
    pub fn job(&self) -> Option<&str> {
        Some(self.uid.split_once('/')?.0)
    }

    /// The `apiVersion` and the kind of what it stands for.
    pub fn kind(&self) -> (&str, &str) {
        let mut rest = self.uid.splitn(5, '/').skip(3);
        match (self.job(), rest.next(), rest.next()) {
            (None, ..) => ("v1", "Pod"),
            (_, Some(kind), Some(api_version)) => (api_version, kind),
            _ => ("batch/v1", "Job"),
        }
    }

    /// `pod`, `Job`, `RayJob` and so on.
    pub fn noun(&self) -> &str {
        self.job().map_or("pod", |_| self.kind().1)
    }

    /// Such as `pod team/web-0` or `Job team/train`.
    pub fn with_kind(&self) -> String {
        format!("{} {}/{}", self.noun(), self.namespace, self.name)
    }
}

impl std::fmt::Display for PodRef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)?;
        self.job()
            .map_or(Ok(()), |_| write!(f, " ({})", self.noun()))
    }
}

/// One replica's identity, which outlives its pods.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Seat {
    /// The UID of the top controller. A pod without one is its own owner, and a pod group is
    /// `namespace/name`.
    pub owner: Name,
    /// The ordinal of a StatefulSet pod or the completion index of a Job pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Rule {
    InClusterQueue,
    InCohortReclamation,
    InCohortReclaimWhileBorrowing,
    InCohortFairSharing,
    RolloutSwap,
    OverdraftExpired,
    QueueDrained,
    MaxExecTimeExceeded,
    PodsReadyTimeout,
}

// `TakeOver` displaces a pod that has not started, or a held seat. `Delete` overrides a budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Action {
    Evict,
    Delete,
    TakeOver,
}

/// How far the decision has been carried out. It is written together with the spec.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreemptionStatus {
    /// InProgress until the claimants are released (Fulfilled), lose the claim to another pod
    /// (TakenOver), or go away or no longer fit (Abandoned).
    pub phase: Phase,
    /// When the phase left InProgress.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Time>,
    /// The UIDs of the victims whose seats still wait. The record stays while there are any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting_seats: Vec<Name>,
    /// The UIDs of the victims that kept running after all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spared: Vec<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    InProgress,
    Fulfilled,
    TakenOver,
    Abandoned,
}
