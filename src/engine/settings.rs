//! What flags and the configuration file decide, and whether Kueue runs. Fixed for the life of an engine.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::selector::Selector;
use crate::api::{Frameworks, Labels, Name, Resources, Table};

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub frameworks: Frameworks,
    /// The preemption strategies in order, or `None` without fair sharing.
    pub fair_sharing: Option<Vec<FairStrategy>>,
    pub admission_sharing: AdmissionSharing,
    /// How many days of past usage are kept, today included.
    pub usage_days: u16,
    /// A pod that names no queue waits for the LocalQueue `default`, and does not run uncharged.
    pub require_queue: bool,
    /// While it runs, only labelled trees are podgate's.
    pub kueue: Option<Kueue>,
    /// Frees a pod's quota when its deletion begins, while it may still run.
    pub release_on_delete: bool,
    /// The longest grace period that a victim gets.
    pub max_grace: Duration,
    /// How long a disruption budget may keep borrowed quota from its owner.
    pub budget_patience: Duration,
    /// Other controllers' gates that do not keep a pod from taking quota.
    pub ignored_gates: Vec<Name>,
    pub excluded_resource_prefixes: Vec<Name>,
    pub transformations: Vec<Transformation>,
    /// For each DeviceClass, the resource that its devices are charged as.
    pub device_classes: Table<Name>,
    /// Lets a pod request resources that its queue does not cover.
    pub ignore_undeclared: bool,
    pub ready_timeout: Option<ReadyTimeout>,
    /// How long a released pod may find no node before its flavor counts as short.
    pub unschedulable_timeout: Duration,
    /// How long it then does.
    pub short_flavor_duration: Duration,
    /// How long a surge pod may overdraw its queue.
    pub max_overdraft: Duration,
    /// How long a finished `Preemption` stays as the audit trail.
    pub record_retention: Duration,
    /// After this long, a write that was sent can no longer land.
    pub write_timeout: Duration,
    /// How long what was read of an owner holds, if its kind is not watched. `None` is for ever.
    pub reading_life: Option<Duration>,
    /// How many candidates a preemption compares, unless it needs more.
    pub shortlist: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FairStrategy {
    LessThanOrEqualToFinalShare,
    LessThanInitialShare,
}

/// How past usage is weighed, in the queues and cohorts that go by it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionSharing {
    /// With zero, only present usage counts.
    pub half_life: Duration,
    /// An admission counts at once, as if it had run for this long.
    pub horizon: Duration,
    /// For each unit. Any other resource counts as its share of the quota.
    pub weights: Table<f64>,
}

impl Default for AdmissionSharing {
    fn default() -> Self {
        Self {
            half_life: Duration::from_secs(7 * 24 * 3600),
            horizon: Duration::from_secs(5 * 60),
            weights: Table::default(),
        }
    }
}

/// A Kueue that runs in the same cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kueue {
    pub namespace: Name,
    /// What gives it away.
    pub sign: String,
    /// The `namespaceSelector` of each of its webhooks for workloads.
    pub selectors: Vec<Selector>,
}

/// Charges `input` times each factor in `outputs`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transformation {
    pub input: Name,
    /// Whether the input itself is no longer charged.
    pub replace: bool,
    pub multiply_by: Option<Name>,
    pub outputs: Resources,
    /// The negative factors. They offset what transformations charge, and never a request itself.
    pub allowances: Resources,
}

/// Evicts a released pod that stays unready.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReadyTimeout {
    pub timeout: Duration,
    pub backoff_base: Duration,
    pub backoff_max: Duration,
    /// After more time-outs in a row than this, the seat is not released again.
    pub backoff_limit: Option<u32>,
    /// Whether the seat keeps its place in line or goes to the back.
    pub keep_place: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            frameworks: Frameworks::default(),
            fair_sharing: None,
            admission_sharing: AdmissionSharing::default(),
            usage_days: 62,
            require_queue: false,
            kueue: None,
            release_on_delete: false,
            max_grace: Duration::from_secs(15 * 60),
            budget_patience: Duration::from_secs(5 * 60),
            ignored_gates: Vec::new(),
            excluded_resource_prefixes: Vec::new(),
            transformations: Vec::new(),
            device_classes: Table::default(),
            ignore_undeclared: false,
            unschedulable_timeout: Duration::from_secs(5 * 60),
            short_flavor_duration: Duration::from_secs(15 * 60),
            ready_timeout: None,
            max_overdraft: Duration::from_secs(10 * 60),
            record_retention: Duration::from_secs(60 * 60),
            write_timeout: Duration::from_secs(5),
            reading_life: Some(Duration::from_secs(30)),
            shortlist: 128,
        }
    }
}

impl Kueue {
    /// Whether it gates pods in a namespace with these labels.
    pub fn acts_in(&self, labels: &Labels) -> bool {
        self.selectors
            .iter()
            .any(|selector| selector.matches(labels))
    }
}

impl FairStrategy {
    pub const DEFAULT: [Self; 2] = [
        Self::LessThanOrEqualToFinalShare,
        Self::LessThanInitialShare,
    ];
}
