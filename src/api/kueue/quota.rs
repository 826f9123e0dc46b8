//! Quotas and weights, as ClusterQueues and Cohorts declare them.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::schema::{add_rule, qualified_name, reference};
use crate::api::{Name, Quantity};

/// A quantity as it was written. Anything deserializes, so one bad amount spoils nothing else.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Amount(Value);

impl Amount {
    pub fn text(&self) -> Cow<'_, str> {
        match &self.0 {
            Value::String(text) => text.into(),
            other => other.to_string().into(),
        }
    }
}

impl From<Quantity> for Amount {
    fn from(quantity: Quantity) -> Self {
        Self(quantity.to_string().into())
    }
}

impl JsonSchema for Amount {
    fn schema_name() -> Cow<'static, str> {
        "Amount".into()
    }

    // CEL cannot see a field that also takes floats. The exponent is kept short because the API
    // server's own comparison of `1e999999999` would take minutes.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "minimum": 0,
            "maxLength": 64,
            "pattern": "^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$",
        })
    }
}

/// Resources that a pod must take from one and the same flavor.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(transform = group_rules)]
pub struct ResourceGroup {
    /// Resource names, such as cpu, memory, nvidia.com/gpu or pods.
    #[schemars(length(min = 1, max = 64), extend("x-kubernetes-list-type" = "set"))]
    pub covered_resources: Vec<ResourceName>,
    /// The flavors that offer these resources, in the order in which they are tried.
    #[schemars(
        length(min = 1, max = 64),
        extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"])
    )]
    pub flavors: Vec<FlavorQuotas>,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[schemars(transform = qualified_name)]
pub struct ResourceName(pub Name);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FlavorQuotas {
    /// The name of a ResourceFlavor.
    #[schemars(transform = reference)]
    pub name: Name,
    /// One entry for each of coveredResources, in the same order.
    #[schemars(
        length(min = 1, max = 64),
        extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"])
    )]
    pub resources: Vec<ResourceQuota>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ResourceQuota {
    /// One of coveredResources.
    pub name: ResourceName,
    /// The amount owned, such as 8, 64Gi or 500m. Put a fraction in quotes: "0.5".
    pub nominal_quota: Amount,
    /// The most that may be used above nominalQuota. Unlimited if absent.
    pub borrowing_limit: Option<Amount>,
    /// The most that others in the cohort may use while it is idle. Unlimited if absent.
    pub lending_limit: Option<Amount>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FairSharing {
    /// The share relative to siblings; 1 if absent. Put a fraction in quotes: "0.5".
    #[schemars(transform = weight_rule)]
    pub weight: Option<Amount>,
}

fn weight_rule(schema: &mut Schema) {
    add_rule(
        schema,
        "",
        "",
        "type(self) == int || quantity(self).compareTo(quantity('0')) == 0 || \
         quantity(self).isGreaterThan(quantity('1n'))",
        "a weight is 0, or more than 1e-9",
    );
}

fn group_rules(schema: &mut Schema) {
    add_rule(
        schema,
        "",
        "flavors",
        "self.flavors.all(f, f.resources.map(r, r.name) == self.coveredResources)",
        "every flavor's resources must list exactly the coveredResources, in the same order",
    );
}

/// The rules of a list of resource groups.
pub(super) fn group_list_rules(schema: &mut Schema) {
    schema.insert("maxItems".into(), 16.into());
    add_rule(
        schema,
        "",
        "",
        "self.all(g, g.coveredResources.all(r, self.exists_one(h, r in h.coveredResources)))",
        "a resource is in the coveredResources of two groups; keep it in one",
    );
    add_rule(
        schema,
        "",
        "",
        "self.all(g, self.exists_one(h, \
         sets.intersects(g.flavors.map(f, f.name), h.flavors.map(f, f.name))))",
        "a flavor is in two groups; keep it in one",
    );
}
