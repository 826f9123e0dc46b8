use schemars::{JsonSchema, Schema};
use serde::Deserialize;

use super::quota::{FairSharing, ResourceGroup, group_list_rules};
use super::schema::{add_parent_rules, reference};
use crate::api::Name;

/// The cohort's place in the tree, and any quota of its own.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[schemars(transform = rules)]
pub struct CohortSpec {
    /// The cohort above this one. A root has none.
    #[schemars(transform = reference)]
    pub parent_name: Option<Name>,
    /// The v1alpha1 spelling of parentName.
    #[schemars(transform = reference)]
    pub parent: Option<Name>,
    /// Quota on top of what the members bring. Its limits apply to the whole subtree.
    #[schemars(transform = group_list_rules)]
    pub resource_groups: Vec<ResourceGroup>,
    /// Counts only when podgate runs with --fair-sharing.
    pub fair_sharing: FairSharing,
}

fn rules(schema: &mut Schema) {
    add_parent_rules(schema, "parentName", "parent");
}
