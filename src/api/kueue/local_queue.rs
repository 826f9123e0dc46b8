use schemars::{JsonSchema, Schema};
use serde::Deserialize;

use super::schema::{add_rule, reference};
use super::{FairSharing, StopPolicy};
use crate::api::Name;

/// Where this queue's pods are charged.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[schemars(transform = rules, extend("required" = ["clusterQueue"]))]
pub struct LocalQueueSpec {
    /// The name of a ClusterQueue. It cannot be changed.
    #[schemars(transform = reference)]
    pub cluster_queue: Option<Name>,
    /// Hold releases no more pods. HoldAndDrain also evicts the released ones.
    #[schemars(extend("default" = "None"))]
    pub stop_policy: StopPolicy,
    /// Divides its past usage, where the ClusterQueue has the mode UsageBasedAdmissionFairSharing.
    pub fair_sharing: FairSharing,
}

fn rules(schema: &mut Schema) {
    add_rule(
        schema,
        "/properties/clusterQueue",
        "",
        "self == oldSelf",
        "clusterQueue is immutable; delete this LocalQueue and create it again",
    );
}
