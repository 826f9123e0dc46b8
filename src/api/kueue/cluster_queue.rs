use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::quota::{FairSharing, ResourceGroup, group_list_rules};
use super::schema::{add_parent_rules, add_rule, as_quantity, label_selector, opaque, reference};
use crate::api::Name;

/// The quota, who may use it, and how it is shared.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[schemars(transform = rules)]
pub struct ClusterQueueSpec {
    /// The cohort to borrow from and lend to. It needs no Cohort object.
    #[schemars(transform = reference)]
    pub cohort_name: Option<Name>,
    /// The v1beta1 spelling of cohortName.
    #[schemars(transform = reference)]
    pub cohort: Option<Name>,
    /// The namespaces whose pods may use this queue: none if absent, all if {}.
    #[schemars(schema_with = "label_selector")]
    pub namespace_selector: Option<LabelSelector>,
    /// Whether later pods may pass one that does not fit (BestEffortFIFO) or not (StrictFIFO).
    #[schemars(extend("default" = "BestEffortFIFO"))]
    pub queueing_strategy: QueueingStrategy,
    /// The quota. A pod that requests a resource outside every group waits.
    #[schemars(transform = group_list_rules)]
    pub resource_groups: Vec<ResourceGroup>,
    /// When to settle for a flavor, and when to look at the next one.
    pub flavor_fungibility: FlavorFungibility,
    /// Whom this queue's pods may evict to make room.
    pub preemption: Preemption,
    /// Hold releases no more pods. HoldAndDrain also evicts the released ones.
    #[schemars(extend("default" = "None"))]
    pub stop_policy: StopPolicy,
    /// Counts only when podgate runs with --fair-sharing.
    pub fair_sharing: FairSharing,
    /// Whether past usage decides which LocalQueue goes first.
    pub admission_scope: AdmissionScope,
    /// Not supported: any check makes the queue inactive.
    pub admission_checks: Vec<String>,
    /// Not supported: any check makes the queue inactive.
    #[schemars(schema_with = "opaque")]
    pub admission_checks_strategy: Map<String, Value>,
    /// Not supported: makes the queue inactive.
    #[schemars(schema_with = "opaque")]
    pub concurrent_admission_policy: Option<Value>,
}

#[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub enum QueueingStrategy {
    #[default]
    #[serde(rename = "BestEffortFIFO")]
    BestEffort,
    #[serde(rename = "StrictFIFO")]
    Strict,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
pub enum StopPolicy {
    #[default]
    None,
    Hold,
    HoldAndDrain,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct FlavorFungibility {
    /// For a flavor that fits by borrowing. Borrow is the v1beta1 spelling of MayStopSearch.
    #[schemars(extend("default" = "MayStopSearch"))]
    pub when_can_borrow: WhenCanBorrow,
    /// For a flavor that fits by evicting. Preempt is the v1beta1 spelling of MayStopSearch.
    #[schemars(extend("default" = "TryNextFlavor"))]
    pub when_can_preempt: WhenCanPreempt,
    /// What to choose once every flavor has been tried; BorrowingOverPreemption if absent.
    pub preference: Option<Preference>,
}

#[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub enum WhenCanBorrow {
    #[default]
    MayStopSearch,
    TryNextFlavor,
    Borrow,
}

#[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub enum WhenCanPreempt {
    MayStopSearch,
    #[default]
    TryNextFlavor,
    Preempt,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
pub enum Preference {
    BorrowingOverPreemption,
    PreemptionOverBorrowing,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Preemption {
    /// Which pods of this same queue.
    #[schemars(extend("default" = "Never"))]
    pub within_cluster_queue: WithinClusterQueue,
    /// Which pods of other queues in the tree, while those queues borrow.
    #[schemars(extend("default" = "Never"))]
    pub reclaim_within_cohort: ReclaimWithinCohort,
    /// Whether a pod that has to borrow may evict pods of other queues too.
    pub borrow_within_cohort: BorrowWithinCohort,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub enum WithinClusterQueue {
    #[default]
    Never,
    LowerPriority,
    LowerOrNewerEqualPriority,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub enum ReclaimWithinCohort {
    #[default]
    Never,
    LowerPriority,
    Any,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct BorrowWithinCohort {
    /// LowerPriority needs a reclaimWithinCohort other than Never.
    #[schemars(extend("default" = "Never"))]
    pub policy: BorrowPolicy,
    /// Pods above this priority are never evicted for the sake of borrowing.
    #[schemars(range(min = i32::MIN, max = i32::MAX))]
    pub max_priority_threshold: Option<i32>,
}

#[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub enum BorrowPolicy {
    #[default]
    Never,
    LowerPriority,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct AdmissionScope {
    /// With UsageBasedAdmissionFairSharing, the LocalQueue that has lately used the least goes first.
    pub admission_mode: Option<AdmissionMode>,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
pub enum AdmissionMode {
    UsageBasedAdmissionFairSharing,
    NoAdmissionFairSharing,
}

fn rules(schema: &mut Schema) {
    const GROUPS: &str = "/properties/resourceGroups";
    add_parent_rules(schema, "cohortName", "cohort");
    for list in ["coveredResources", "flavors"] {
        add_rule(
            schema,
            GROUPS,
            "",
            &format!("self.map(g, size(g.{list})).sum() <= 256"),
            &format!("the groups hold more than 256 {list} in all; split the queue"),
        );
    }
    add_rule(
        schema,
        &format!("{GROUPS}/items"),
        "flavors",
        "size(self.flavors) * size(self.coveredResources) <= 512",
        "flavors times coveredResources is more than 512; split the group",
    );
    // Before 1.34 the cost estimate disregards an amount's maxLength, and refuses the CRD unless
    // the amounts reach `quantity` through variables.
    add_rule(
        schema,
        &format!("{GROUPS}/items/properties/flavors/items/properties/resources/items"),
        "lendingLimit",
        &format!(
            "!has(self.lendingLimit) || [self.lendingLimit].all(limit, \
             [self.nominalQuota].all(nominal, !{}.isGreaterThan({})))",
            as_quantity("limit"),
            as_quantity("nominal")
        ),
        "a queue cannot lend more than its nominalQuota; lower the limit or remove it",
    );
    add_rule(
        schema,
        "/properties/flavorFungibility",
        "preference",
        "!has(self.preference) || \
         self.whenCanBorrow == 'TryNextFlavor' && self.whenCanPreempt == 'TryNextFlavor'",
        "set whenCanBorrow and whenCanPreempt to TryNextFlavor, or remove preference",
    );
    add_rule(
        schema,
        "/properties/preemption",
        "borrowWithinCohort",
        "!has(self.borrowWithinCohort) || self.borrowWithinCohort.policy == 'Never' || \
         self.reclaimWithinCohort != 'Never'",
        "set reclaimWithinCohort to LowerPriority or Any, or this policy to Never",
    );
}
