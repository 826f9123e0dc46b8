//! What podgate reports on queues and cohorts. A workload is one pod.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Amount;
use super::schema::conditions;
use crate::api::{Name, Time};

/// The queue's state, as podgate last saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterQueueStatus {
    /// Active says whether the queue releases pods and, if not, why.
    #[schemars(schema_with = "conditions")]
    pub conditions: Vec<Condition>,
    /// Gated pods that hold no quota.
    pub pending_workloads: u32,
    /// Released pods, plus gated ones whose quota is being freed.
    pub reserving_workloads: u32,
    /// Released pods that have not stopped.
    pub admitted_workloads: u32,
    /// What will be in use once every preemption under way has finished.
    pub flavors_reservation: Vec<FlavorUsage>,
    /// What running and stopping pods use now.
    pub flavors_usage: Vec<FlavorUsage>,
    /// Present when podgate runs with --fair-sharing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fair_sharing: Option<FairSharingStatus>,
}

/// This queue's part of its ClusterQueue, as podgate last saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LocalQueueStatus {
    /// Active is False while this queue or its ClusterQueue releases nothing.
    #[schemars(schema_with = "conditions")]
    pub conditions: Vec<Condition>,
    /// This queue's gated pods that hold no quota.
    pub pending_workloads: u32,
    /// This queue's released pods, plus gated ones whose quota is being freed.
    pub reserving_workloads: u32,
    /// This queue's released pods that have not stopped.
    pub admitted_workloads: u32,
    /// What this queue will use once every preemption under way has finished.
    pub flavors_reservation: Vec<FlavorUsage>,
    /// What this queue's running and stopping pods use now.
    pub flavors_usage: Vec<FlavorUsage>,
    /// The v1beta1 spelling of flavorsUsage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flavor_usage: Option<Vec<FlavorUsage>>,
    /// Present when the ClusterQueue has the mode UsageBasedAdmissionFairSharing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fair_sharing: Option<LocalFairSharingStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LocalFairSharingStatus {
    /// Always 0: only ClusterQueues and cohorts borrow.
    pub weighted_share: i64,
    /// What this queue's turn depends on.
    pub admission_fair_sharing_status: PastUsageStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PastUsageStatus {
    /// The fading average of what this queue's pods have used.
    pub consumed_resources: BTreeMap<Name, Amount>,
    /// The time that the average is of.
    pub last_update: Time,
}

/// The cohort's state, as podgate last saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CohortStatus {
    /// Not written: each ClusterQueue reports the faults of the cohorts above it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "conditions")]
    pub conditions: Vec<Condition>,
    /// Present when podgate runs with --fair-sharing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fair_sharing: Option<FairSharingStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FlavorUsage {
    /// The flavor.
    pub name: Name,
    /// One entry for each resource.
    pub resources: Vec<ResourceUsage>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ResourceUsage {
    /// The resource.
    pub name: Name,
    /// The whole amount, borrowed or not.
    pub total: Amount,
    /// The part above nominalQuota. Only a ClusterQueue reports it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub borrowed: Option<Amount>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FairSharingStatus {
    /// Thousandths of the most borrowed resource, divided by the weight. Higher is evicted first.
    pub weighted_share: i64,
}
