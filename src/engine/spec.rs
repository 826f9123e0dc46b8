//! Queues, cohorts and flavors as the engine sees them: one spelling, defaults filled in.

use std::time::Duration;

use super::selector::{Selector, Taint, Toleration};
use crate::api::usage::Period;
use crate::api::{Labels, Name, Problem, Quantity, Resources};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ClusterQueue {
    pub cohort: Option<Name>,
    /// `None` matches no namespace.
    pub namespace_selector: Option<Selector>,
    pub strict_fifo: bool,
    pub resource_groups: Vec<ResourceGroup>,
    pub fungibility: Fungibility,
    pub preemption: PreemptionPolicy,
    pub stop: StopPolicy,
    pub weight: Weight,
    pub rollout: RolloutPolicy,
    pub max_bypass: MaxBypass,
    pub time: TimePolicy,
    /// It has the label that makes it podgate's although Kueue runs.
    pub is_managed: bool,
    /// Why the queue cannot be used as written. It still lends whatever quota could be read.
    pub fault: Option<Fault>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cohort {
    pub parent: Option<Name>,
    pub resource_groups: Vec<ResourceGroup>,
    pub weight: Weight,
    pub time: TimePolicy,
    /// Stops every queue below the cohort.
    pub fault: Option<Fault>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct LocalQueue {
    pub cluster_queue: Name,
    pub stop: StopPolicy,
    /// Divides its past usage.
    pub weight: Weight,
    pub fault: Option<Fault>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flavor {
    pub node_labels: Labels,
    pub taints: Vec<Taint>,
    pub tolerations: Vec<Toleration>,
    /// Stops every queue that lists the flavor.
    pub fault: Option<Fault>,
}

/// What a ClusterQueue or a cohort says about time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TimePolicy {
    /// `None` leaves it to the cohort above.
    pub min_run_time: Option<Duration>,
    pub allowance: Option<Allowance>,
    /// Of its LocalQueues or its children, the one that has lately used the least goes first.
    pub is_usage_based: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Allowance {
    /// Resource-hours, over all flavors.
    pub hours: Resources,
    pub period: Period,
}

/// The reason and message of an `Active=False` condition.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fault {
    pub reason: &'static str,
    pub message: Problem,
}

impl Fault {
    pub const KUEUE_RUNNING: &str = "KueueRunning";
}

/// Resources that must come from the same flavor. Every flavor lists the same resources.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ResourceGroup {
    pub flavors: Vec<FlavorQuotas>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FlavorQuotas {
    pub name: Name,
    pub resources: Vec<Quota>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Quota {
    pub resource: Name,
    pub nominal: Quantity,
    pub borrowing_limit: Option<Quantity>,
    pub lending_limit: Option<Quantity>,
}

/// All `false` is the API's default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fungibility {
    /// `whenCanBorrow: TryNextFlavor`
    pub try_next_before_borrowing: bool,
    /// `whenCanPreempt: MayStopSearch`
    pub stop_at_preemption: bool,
    /// `preference: PreemptionOverBorrowing`
    pub prefer_preemption: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PreemptionPolicy {
    pub within: Within,
    pub reclaim: Reclaim,
    /// The highest priority that may be evicted in order to borrow: `None` for the policy `Never`,
    /// `i32::MAX` where no threshold is set.
    pub borrow_threshold: Option<i32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Within {
    #[default]
    Never,
    LowerPriority,
    LowerOrNewerEqualPriority,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Reclaim {
    #[default]
    Never,
    LowerPriority,
    Any,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum StopPolicy {
    #[default]
    None,
    Hold,
    HoldAndDrain,
}

/// What a rollout's surge pod does when the quota is full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum RolloutPolicy {
    #[default]
    Wait,
    Swap,
    Overdraft,
}

/// A fair-sharing weight in billionths; see [`Quantity::parse_nanos`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Weight(pub i128);

impl Default for Weight {
    fn default() -> Self {
        Self(1_000_000_000)
    }
}

/// How long smaller pods may overtake a large one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MaxBypass(pub Duration);

impl Default for MaxBypass {
    fn default() -> Self {
        Self(Duration::from_secs(15 * 60))
    }
}
