//! Notes what is wrong with an object while the rest of it is read.

use std::fmt::Display;

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api::Problem;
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
                    .map_err(|error| faults.unreadable(field, &error.to_string()))
                    .is_ok()
            }),
            Value::Null => {}
            _ => faults.invalid(
                "spec",
                Problem::new("is not a mapping", "write its fields as `name: value`"),
            ),
        }
        let spec = spec.is_object().then(|| serde_json::from_value(spec).ok());
        (spec.flatten().unwrap_or_default(), faults)
    }

    /// `problem` continues a sentence that starts with the field's name.
    pub fn invalid(&mut self, field: impl Display, problem: impl Into<Problem>) {
        let problem = problem.into().after(format!("{field} ")).at(field);
        self.note("InvalidSpec", problem);
    }

    /// The same, with the text that the field holds.
    pub fn invalid_text(&mut self, field: impl Display, text: &str, problem: impl Into<Problem>) {
        self.invalid(field, problem.into().after(format!("({text:.64}) ")));
    }

    pub fn invalid_annotation(&mut self, key: &str, problem: Problem) {
        self.note(
            "InvalidSpec",
            problem.after(format!("annotation {key} ")).at(key),
        );
    }

    pub fn unsupported(&mut self, field: &str, feature: &str) {
        let what = format!("{field} asks for {feature}, which podgate lacks");
        self.note(
            "UnsupportedFeature",
            Problem::new(what, "remove the field").at(field),
        );
    }

    fn unreadable(&mut self, field: &str, error: &str) {
        let field = format!("spec.{field:.64}");
        let problem = Problem::new(
            format!("{field} cannot be read"),
            format!("correct or remove it: {error}"),
        );
        // serde's errors have no fields, and quote the value at fault.
        let value = error.split('`').nth(1);
        self.note(
            "InvalidSpec",
            value.into_iter().fold(problem.at(field), Problem::at),
        );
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
            message: message.after(format!("{} {}: ", kind.name(), object.name_any())),
        })
    }

    fn note(&mut self, reason: &'static str, message: Problem) {
        // The message quotes the object, and ends up on every waiting pod.
        let message = message.bounded(250);
        self.0.get_or_insert(Fault { reason, message });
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
