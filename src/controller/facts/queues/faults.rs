//! Notes what is wrong with an object while the rest of it is read.

use std::fmt::Display;

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api::kueue::Kind;
use crate::engine::spec::Fault;

/// Keeps the first fault: one is enough to stop a queue, and later ones often follow from it.
#[derive(Default)]
pub struct Faults(Option<Fault>);

impl Faults {
    /// Reads a spec field by field. An absent or unreadable field gets its default.
    pub fn read_spec<S: DeserializeOwned + Default>(object: &DynamicObject) -> (S, Self) {
        let mut faults = Self::default();
        let mut spec = object.data["spec"].clone();
        drop_nulls(&mut spec);
        match &mut spec {
            Value::Object(fields) => fields.retain(|field, value| {
                serde_json::from_value::<S>(json!({field: value}))
                    .map_err(|error| {
                        faults.invalid(
                            format_args!("spec.{field:.64}"),
                            format_args!("cannot be read; correct or remove it: {error}"),
                        );
                    })
                    .is_ok()
            }),
            Value::Null => {}
            _ => faults.invalid(
                "spec",
                "is not a mapping; write its fields as `name: value`",
            ),
        }
        let spec = spec.is_object().then(|| serde_json::from_value(spec).ok());
        (spec.flatten().unwrap_or_default(), faults)
    }

    pub fn invalid(&mut self, field: impl Display, problem: impl Display) {
        self.note("InvalidSpec", format!("{field} {problem}"));
    }

    pub fn unsupported(&mut self, field: &str, feature: &str) {
        let message = format!("{field} asks for {feature}, which podgate lacks; remove the field");
        self.note("UnsupportedFeature", message);
    }

    pub fn terminating(&mut self) {
        let message = "it is being deleted and waits for the entries of metadata.finalizers";
        self.note("Terminating", message.into());
    }

    pub fn first(self) -> Option<Fault> {
        self.0
    }

    /// For a fault that is shown on the queues that the object stops.
    pub fn first_naming(self, kind: Kind, object: &DynamicObject) -> Option<Fault> {
        self.0.map(|Fault { reason, message }| Fault {
            reason,
            message: format!("{} {}: {message}", kind.name(), object.name_any()),
        })
    }

    fn note(&mut self, reason: &'static str, message: String) {
        // The message quotes the object, and ends up on every waiting pod.
        let message = message.chars().filter(|c| !c.is_control()).take(512);
        self.0.get_or_insert_with(|| Fault {
            reason,
            message: message.collect(),
        });
    }
}

/// The API server prunes nulls, but a file may hold them.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
