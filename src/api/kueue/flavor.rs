use k8s_openapi::api::core::v1::{Taint, Toleration};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use super::schema::{add_rule, key_pattern, label_key, label_value, reference};
use crate::api::{Labels, Name};

const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

/// The nodes that the flavor stands for. Leave it out to stand for any node.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ResourceFlavorSpec {
    /// Added to a pod's nodeSelector at release. A pod that rules them out gets another flavor.
    #[schemars(schema_with = "node_labels")]
    pub node_labels: Labels,
    /// A pod gets this flavor only if it, or the flavor itself, tolerates these.
    #[schemars(schema_with = "taints")]
    pub node_taints: Vec<Taint>,
    /// Added to a pod's tolerations at release.
    #[schemars(schema_with = "tolerations")]
    pub tolerations: Vec<Toleration>,
    /// Not supported: makes every queue that lists the flavor inactive.
    #[schemars(transform = reference)]
    pub topology_name: Option<Name>,
}

fn node_labels(_: &mut SchemaGenerator) -> Schema {
    let mut schema = json_schema!({
        "type": "object",
        "maxProperties": 8,
        "x-kubernetes-map-type": "atomic",
        "additionalProperties": label_value(),
    });
    add_rule(
        &mut schema,
        "",
        "",
        &format!("self.all(key, key.matches('^{}$'))", key_pattern()),
        "every key must be a valid label key, such as example.com/pool",
    );
    schema
}

fn taints(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "array",
        "maxItems": 8,
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["key", "effect"],
        "items": {
            "type": "object",
            "required": ["key", "effect"],
            "properties": {
                "key": label_key(),
                "value": label_value(),
                "effect": {"type": "string", "enum": EFFECTS},
                "timeAdded": {"type": "string", "format": "date-time"},
            },
        },
    })
}

fn tolerations(_: &mut SchemaGenerator) -> Schema {
    let effects = [&[""][..], &EFFECTS].concat();
    let mut schema = json_schema!({
        "type": "array",
        "maxItems": 8,
        "items": {
            "type": "object",
            "properties": {
                "key": {"type": "string", "maxLength": 317, "pattern": format!("^({})?$", key_pattern())},
                "operator": {"type": "string", "enum": ["", "Equal", "Exists"]},
                "value": label_value(),
                "effect": {"type": "string", "enum": effects},
                "tolerationSeconds": {"type": "integer", "format": "int64"},
            },
        },
    });
    for (field, rule, message) in [
        (
            "key",
            "self.?key.orValue('') != '' || self.?operator.orValue('') == 'Exists'",
            "give a key, or use the operator Exists to tolerate every key",
        ),
        (
            "value",
            "self.?operator.orValue('') != 'Exists' || self.?value.orValue('') == ''",
            "the operator Exists takes no value; remove it or use Equal",
        ),
        (
            "tolerationSeconds",
            "!has(self.tolerationSeconds) || self.?effect.orValue('') == 'NoExecute'",
            "tolerationSeconds needs the effect NoExecute",
        ),
    ] {
        add_rule(&mut schema, "/items", field, rule, message);
    }
    schema
}
