//! What is kept of a queue's stored status, to tell whether it needs writing.

use std::hash::{Hash, Hasher};

use fnv::FnvHasher;
use jiff::Timestamp;
use kube::api::DynamicObject;
use serde_json::Value;

use crate::api::kueue::Kind;
use crate::api::names;

pub const ACTIVE: &str = "Active";
/// The conditions that keep their time of transition.
const TIMED: [&str; 3] = [
    ACTIVE,
    names::ALLOWANCE_CONDITION,
    names::RECORDED_CONDITION,
];
pub const CONSUMED: &str = "/fairSharing/admissionFairSharingStatus/consumedResources";

/// A digest stands in for the status itself, which can be large.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredStatus {
    digest: u64,
    generation: Option<i64>,
    /// For each of [`TIMED`], whether it holds and since when.
    conditions: [Option<(bool, Timestamp)>; 3],
    /// Of a LocalQueue's average. A merge patch would leave those that it does not name.
    consumed: Vec<String>,
}

impl StoredStatus {
    /// `None` for a kind without status.
    pub fn read(kind: Kind, object: &DynamicObject) -> Option<Self> {
        let status = &object.data["status"];
        let conditions = TIMED.map(|name| {
            let found = status["conditions"]
                .as_array()?
                .iter()
                .find(|c| c["type"] == name)?;
            let since = found["lastTransitionTime"].as_str()?.parse().ok()?;
            Some((found["status"] == "True", since))
        });
        let consumed = status.pointer(CONSUMED).and_then(Value::as_object);
        (!fields(kind).is_empty()).then(|| Self {
            digest: digest(kind, status),
            generation: object.metadata.generation,
            conditions,
            consumed: consumed
                .into_iter()
                .flat_map(|all| all.keys())
                .cloned()
                .collect(),
        })
    }

    pub fn is_recorded(&self) -> bool {
        self.condition(names::RECORDED_CONDITION).is_some()
    }

    /// Whether it holds, and since when.
    pub fn condition(&self, name: &str) -> Option<(bool, Timestamp)> {
        self.conditions[TIMED.iter().position(|timed| *timed == name)?]
    }

    pub fn digest(&self) -> u64 {
        self.digest
    }

    pub fn generation(&self) -> Option<i64> {
        self.generation
    }

    pub fn consumed(&self) -> &[String] {
        &self.consumed
    }
}

/// The fields that podgate owns. Any that it has nothing to say about are cleared.
pub fn fields(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::ClusterQueue | Kind::LocalQueue => &[
            "conditions",
            "pendingWorkloads",
            "reservingWorkloads",
            "admittedWorkloads",
            "flavorsReservation",
            "flavorsUsage",
            "fairSharing",
        ],
        Kind::Cohort => &["fairSharing"],
        Kind::ResourceFlavor | Kind::WorkloadPriorityClass => &[],
    }
}

/// Covers the owned fields, whichever version's spelling the CRD has kept.
pub fn digest(kind: Kind, status: &Value) -> u64 {
    let mut hasher = FnvHasher::default();
    for field in fields(kind) {
        match &status[field] {
            Value::Null if *field == "flavorsUsage" => hash(&status["flavorUsage"], &mut hasher),
            value => hash(value, &mut hasher),
        }
    }
    hasher.finish()
}

/// An empty list and an absent one are alike, and transition times are no change by themselves.
fn hash(value: &Value, hasher: &mut FnvHasher) {
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter().for_each(|item| hash(item, hasher)),
        Value::Object(entries) => {
            let mut entries: Vec<_> = entries.iter().collect();
            entries.retain(|(key, value)| *key != "lastTransitionTime" && !value.is_null());
            entries.sort_unstable_by_key(|(key, _)| *key);
            for (key, value) in entries {
                key.hash(hasher);
                hash(value, hasher);
            }
        }
        scalar => scalar.hash(hasher),
    }
    hasher.write_u8(0xff);
}
