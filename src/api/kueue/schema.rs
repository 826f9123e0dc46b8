//! Schema pieces that several kinds share, or that describe a type from Kubernetes.

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

const SUBDOMAIN: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*";
const LABEL_WORD: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";

/// Constrains a string to the name of another object.
pub fn reference(schema: &mut Schema) {
    schema.insert("maxLength".into(), 253.into());
    schema.insert("pattern".into(), format!("^{SUBDOMAIN}$").into());
}

/// Constrains a string to a resource name or a label key.
pub fn qualified_name(schema: &mut Schema) {
    schema.insert("maxLength".into(), 317.into());
    schema.insert("pattern".into(), format!("^{}$", key_pattern()).into());
}

pub fn key_pattern() -> String {
    format!("({SUBDOMAIN}/)?{LABEL_WORD}")
}

pub fn label_key() -> Schema {
    let mut schema = json_schema!({"type": "string"});
    qualified_name(&mut schema);
    schema
}

pub fn label_value() -> Value {
    json!({"type": "string", "maxLength": 63, "pattern": format!("^({LABEL_WORD})?$")})
}

/// Any object, for a feature that podgate lacks.
pub fn opaque(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

pub fn label_selector(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "x-kubernetes-map-type": "atomic",
        "properties": {
            "matchLabels": {
                "description": "Labels that must all be present, with these values.",
                "type": "object",
                "additionalProperties": label_value(),
            },
            "matchExpressions": {
                "description": "Tests that must all pass.",
                "type": "array",
                "maxItems": 256,
                "items": {
                    "type": "object",
                    "required": ["key", "operator"],
                    "properties": {
                        "key": label_key(),
                        "operator": {"type": "string", "enum": ["In", "NotIn", "Exists", "DoesNotExist"]},
                        "values": {"type": "array", "items": label_value()},
                    },
                    "x-kubernetes-validations": [{
                        "rule": "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
                        "fieldPath": ".values",
                        "message": "In and NotIn need values; Exists and DoesNotExist take none",
                    }],
                },
            },
        },
    })
}

pub fn conditions(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": {
            "type": "object",
            "required": ["type", "status"],
            "properties": {
                "type": {"type": "string"},
                "status": {"type": "string", "enum": ["True", "False", "Unknown"]},
                "reason": {"type": "string"},
                "message": {"type": "string"},
                "observedGeneration": {"type": "integer", "format": "int64"},
                "lastTransitionTime": {"type": "string", "format": "date-time"},
            },
        },
    })
}

/// CEL for an int-or-string as a quantity. Going through `string` would defeat the cost estimate.
pub fn as_quantity(amount: &str) -> String {
    format!("(type({amount}) == int ? quantity('0').add(int({amount})) : quantity({amount}))")
}

/// Adds a CEL rule to the schema at `pointer`. A refusal names `field`, unless that is empty.
pub fn add_rule(schema: &mut Schema, pointer: &str, field: &str, rule: &str, message: &str) {
    let mut entry = json!({"rule": rule, "message": message});
    if !field.is_empty() {
        entry["fieldPath"] = format!(".{field}").into();
    }
    let node = schema
        .pointer_mut(pointer)
        .expect("subschemas are inlined, so the path follows the type");
    match &mut node["x-kubernetes-validations"] {
        Value::Array(rules) => rules.push(entry),
        absent => *absent = json!([entry]),
    }
}

/// The rules of a spec that names the cohort above it in a field that was once called `old`.
pub fn add_parent_rules(schema: &mut Schema, new: &str, old: &str) {
    add_rule(
        schema,
        "",
        old,
        &format!("!has(self.{new}) || !has(self.{old}) || self.{new} == self.{old}"),
        &format!("{old} is the older spelling of {new} and they disagree; remove {old}"),
    );
    for limit in ["borrowingLimit", "lendingLimit"] {
        add_rule(
            schema,
            "",
            "resourceGroups",
            &format!(
                "has(self.{new}) || has(self.{old}) || !has(self.resourceGroups) || \
                 self.resourceGroups.all(g, g.flavors.all(f, f.resources.all(r, !has(r.{limit}))))"
            ),
            &format!("{limit} needs a cohort to share with; set {new} or remove the limit"),
        );
    }
}
