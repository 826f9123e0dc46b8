//! Where an object of some kind says which pods it will make.
//!
//! A *field* is a JSON Pointer: from the top of the object if it begins with `/`, or else from the
//! pod set. `a|b|1` takes the first that is present. A *test* is `field=value`, or a field that is
//! present and not `false`; a list of tests holds if any does.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::api::{Labels, Name};

/// The admission policy knows these, and holds podgate's edits to them.
pub const SUSPEND_FIELDS: [&str; 2] = ["/spec/suspend", "/spec/runPolicy/suspend"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Description {
    /// As `Kind.version.group`. Objects of every version are read, and those of this one suspended.
    pub kind: String,
    /// Its plural in the API.
    pub resource: String,
    /// One of [`SUSPEND_FIELDS`].
    pub suspend: Option<String>,
    /// The operator suspends only an object in which all these fields are set.
    suspend_needs: Vec<String>,
    /// The operator's own name, in the field `managedBy` beside `suspend`.
    managed_by: Option<String>,
    /// It has no sets of its own, but controls an object that has.
    pub sized_by_child: bool,
    /// The label, or `one|another`, whose value names a pod's set.
    set_label: String,
    /// For an owner that makes several copies of all its sets: the label that tells them apart.
    pub replica_label: Option<Name>,
    /// How many copies.
    pub replicas: Option<String>,
    pub pod_sets: Vec<SetDescription>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct SetDescription {
    /// The field that is one set, or `each` for a list or a mapping of sets.
    pub at: Option<String>,
    pub each: Option<String>,
    /// Or the field `name_from`, or the key in `each`. A set with no name has all other pods.
    pub name: Option<Name>,
    pub name_from: Option<String>,
    /// The set has (`count` − `less`), kept between `at_least` and `at_most`, × `times` pods.
    pub count: Option<String>,
    pub less: u32,
    pub at_least: Option<String>,
    pub at_most: Option<String>,
    pub times: Option<String>,
    /// It can start with `min` × `times`: always, or if `elastic_if` has tests and one holds.
    pub min: Option<String>,
    pub elastic_if: Vec<String>,
    pub template: Option<String>,
    /// What a pod asks for if there is no template.
    pub requests: BTreeMap<String, String>,
    /// In place of a template, the set has Spark's `cores`, `memory` and so on.
    pub spark: bool,
    /// Its pods are made once those of the sets before it are ready.
    pub later: bool,
    pub later_if: Vec<String>,
    /// A list whose entries have a set's `name`, and the `status` `Ready` or `Complete`.
    pub depends_on: Option<String>,
    pub skip_if: Vec<String>,
    /// Its pods appear one after another, so waiting for all of them would never end.
    pub one_by_one_if: Vec<String>,
}

/// What an object says about its suspension.
pub struct Switch {
    pub is_suspended: bool,
    /// The controller that runs it, if that is not its kind's own.
    pub managed_elsewhere: Option<Name>,
}

impl Description {
    /// The kind, the version and the group.
    pub fn names(&self) -> [&str; 3] {
        let mut parts = self.kind.splitn(3, '.');
        std::array::from_fn(|_| parts.next().unwrap_or_default())
    }

    /// `None` for an object that cannot be suspended.
    pub fn switch(&self, object: &Value) -> Option<Switch> {
        let field = self.suspend.as_ref()?;
        let is_set = |field: &String| object.pointer(field).is_some_and(|value| *value != false);
        let manager = object.pointer(&field.replace("/suspend", "/managedBy"));
        let manager = manager
            .and_then(Value::as_str)
            .filter(|name| !name.is_empty());
        (self.suspend_needs.iter().all(is_set)).then(|| Switch {
            is_suspended: object.pointer(field).is_some_and(|value| *value == true),
            managed_elsewhere: manager
                .filter(|name| Some(*name) != self.managed_by.as_deref())
                .map(|name| format!("{name:.64}").into()),
        })
    }

    pub fn set_labels(&self) -> impl Iterator<Item = &str> {
        self.set_label.split('|').map(str::trim)
    }

    /// The name of the set that a pod with these labels is in.
    pub fn set_of<'a>(&self, labels: &'a Labels) -> Option<&'a Name> {
        self.set_labels().find_map(|key| labels.get(key))
    }

    /// The error names the field.
    pub(super) fn check(&self) -> Result<(), String> {
        if let Some(field) = &self.suspend {
            if !SUSPEND_FIELDS.contains(&&**field) {
                return Err(format!(
                    "suspend is {field:?}; write {}, or leave it out",
                    SUSPEND_FIELDS.join(" or ")
                ));
            }
            if self.replica_label.is_some() {
                return Err(
                    "suspend would stop all that replicaLabel tells apart; remove one of them"
                        .into(),
                );
            }
        }
        if !self
            .resource
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
        {
            return Err("resource is no plural; write it as `kubectl api-resources` does".into());
        }
        if self.sized_by_child && self.pod_sets.is_empty() {
            return Ok(());
        }
        if self.set_labels().any(str::is_empty) {
            return Err("setLabel is empty; name the label that tells a pod's set".into());
        }
        if self.pod_sets.is_empty() {
            return Err("podSets is empty; describe at least one".into());
        }
        for (index, set) in self.pod_sets.iter().enumerate() {
            let problem = match (&set.at, &set.each) {
                (Some(_), Some(_)) | (None, None) => "needs either at or each; write one of them",
                (Some(place), _) | (_, Some(place)) if !place.starts_with('/') => {
                    "does not begin with /; write a JSON Pointer such as /spec/workers"
                }
                (_, Some(_)) if set.name.is_some() => {
                    "gives one name to each of its sets; write nameFrom"
                }
                _ if set.min.is_none() && !set.elastic_if.is_empty() => {
                    "has elasticIf without min; add that"
                }
                _ => continue,
            };
            return Err(format!("podSets[{index}] {problem}"));
        }
        Ok(())
    }
}
