//! A read-only view of the engine, for status, metrics and the command line.

use std::fmt;

use serde::Serialize;

use super::reason::Reason;
use super::spec::Fault;
use crate::api::usage::{Period, UnitTime};
use crate::api::{Name, Quantity, Resources, Time};

/// Each list is sorted by name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// Includes deleted queues that pods are still charged to.
    pub cluster_queues: Vec<QueueReport>,
    /// Includes cohorts that are only named and have no object.
    pub cohorts: Vec<CohortReport>,
    pub local_queues: Vec<LocalQueueReport>,
    /// Every gated pod and suspended Job, with or without a queue, by the reason that it was last given.
    pub waiting: Vec<(Reason, u32)>,
    /// Pods that run in an opted-in namespace, and are charged to no queue.
    pub uncharged: u32,
    pub has_observed_namespaces: bool,
    pub overdrafts: Vec<OverdraftReport>,
    pub short_flavors: Vec<ShortFlavor>,
    /// How often a chain has kept a pod from evicting, since this engine started.
    pub loops_prevented: u64,
    /// How often a workload was displaced soon after it had evicted others, since then.
    pub claimants_displaced: u64,
    /// How often an inconsistency has made this engine rebuild a tree.
    pub rebuilds: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct QueueReport {
    pub name: Name,
    pub cohort: Option<Name>,
    /// `None` while the queue is active.
    pub fault: Option<Fault>,
    pub counts: Counts,
    /// In the order of the spec, followed by anything that is charged but no longer listed.
    pub usage: Vec<Usage>,
    /// `None` without fair sharing.
    pub weighted_share: Option<i64>,
    pub allowance: AllowanceState,
}

/// Of a ClusterQueue and the cohorts above it.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum AllowanceState {
    #[default]
    Unlimited,
    Open,
    Spent(Spent),
}

/// An allowance that is used up.
#[derive(Clone, Debug, PartialEq)]
pub struct Spent {
    pub kind: &'static str,
    pub name: Name,
    pub resource: Name,
    pub hours: Quantity,
    pub period: Period,
    pub until: Time,
}

impl fmt::Display for Spent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            kind,
            name,
            resource,
            hours,
            period,
            until,
        } = self;
        write!(
            f,
            "{kind} {name} has spent its allowance of {hours} {resource} hours per {period}, and admits nothing that asks for {resource} until {until}"
        )
    }
}

/// What this engine has counted since it started.
#[derive(Clone, Debug, PartialEq)]
pub struct Counted {
    pub cluster_queue: Name,
    /// By namespace and name. `None` for the whole ClusterQueue.
    pub local_queue: Option<(Name, Name)>,
    pub flavor: Name,
    pub resource: Name,
    pub used: UnitTime,
    pub borrowed: UnitTime,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CohortReport {
    pub name: Name,
    pub parent: Option<Name>,
    /// Here `nominal` includes what the children lend, and `used` what they draw.
    pub usage: Vec<Usage>,
    pub weighted_share: Option<i64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LocalQueueReport {
    pub namespace: Name,
    pub name: Name,
    pub fault: Option<Fault>,
    pub counts: Counts,
    /// This queue's part of each entry of its ClusterQueue. The limits are the ClusterQueue's, so
    /// [`Usage::borrowed`] does not apply.
    pub usage: Vec<Usage>,
    /// The fading average and the time that it is of, if the ClusterQueue goes by past usage.
    pub consumed: Option<(Resources, Time)>,
    /// It has a weight, and its ClusterQueue does not go by past usage.
    pub has_idle_weight: bool,
    pub allowance: AllowanceState,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Gated pods and queued Jobs that hold nothing.
    pub pending: u32,
    /// The Jobs among them.
    pub pending_jobs: u32,
    /// Admitted pods, plus gated ones whose quota is being freed.
    pub reserving: u32,
    /// Released pods that are still charged.
    pub admitted: u32,
    /// When the oldest gated pod was created.
    pub oldest_waiting: Option<Time>,
    /// The replicas that services want and do not have, because their pods wait.
    pub missing_replicas: u32,
}

/// A flavor that has given a pod of the namespace no node, and that its pods try last.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ShortFlavor {
    pub namespace: Name,
    pub flavor: Name,
    pub until: Time,
}

/// A root's quota, or a borrowing limit, that will be exceeded once all under way has finished.
#[derive(Clone, Debug, PartialEq)]
pub struct OverdraftReport {
    pub kind: &'static str,
    pub name: Name,
    pub flavor: Name,
    pub resource: Name,
    pub used: Quantity,
    pub limit: Quantity,
    /// The ClusterQueues there that are over their own quota. They shrink as their pods end.
    pub debtors: Vec<Name>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub flavor: Name,
    pub resource: Name,
    pub nominal: Quantity,
    pub borrowing_limit: Option<Quantity>,
    /// Running and stopping pods.
    pub used: Quantity,
    /// Once everything under way has finished.
    pub reserved: Quantity,
}

impl Counts {
    pub(super) fn add(&mut self, other: Self) {
        self.pending += other.pending;
        self.pending_jobs += other.pending_jobs;
        self.reserving += other.reserving;
        self.admitted += other.admitted;
        self.missing_replicas += other.missing_replicas;
        let both = self.oldest_waiting.into_iter().chain(other.oldest_waiting);
        self.oldest_waiting = both.min();
    }
}

impl QueueReport {
    pub fn is_left_to_kueue(&self) -> bool {
        self.fault
            .as_ref()
            .is_some_and(|fault| fault.reason == Fault::KUEUE_RUNNING)
    }
}

impl Usage {
    /// How much of `amount`, which is `used` or `reserved`, is borrowed.
    pub fn borrowed(&self, amount: Quantity) -> Quantity {
        Quantity::from_millis(amount.millis() - self.nominal.millis())
    }
}
