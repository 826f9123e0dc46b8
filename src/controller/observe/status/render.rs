//! The status that a report calls for, and how to tell it from the stored one.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::fields;
use crate::api::kueue::{
    ClusterQueueStatus, CohortStatus, FairSharingStatus, FlavorUsage, Kind, LocalQueueStatus,
    ResourceUsage,
};
use crate::api::{Quantity, names};
use crate::controller::facts::Identity;
use crate::engine::report::{Report, Usage};
use crate::engine::spec::Fault;

const ACTIVE: &str = "Active";
const MAX_MESSAGE_BYTES: usize = 32_768;

/// A digest stands in for the status itself, which can be large.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredStatus {
    pub(super) digest: u64,
    generation: Option<i64>,
    /// Whether the queue is active, and since when.
    active: Option<(bool, Timestamp)>,
}

impl StoredStatus {
    /// `None` for a kind without status.
    pub fn read(kind: Kind, object: &DynamicObject) -> Option<Self> {
        let status = &object.data["status"];
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        let active = conditions.find(|c| c["type"] == ACTIVE).and_then(|active| {
            let since = active["lastTransitionTime"].as_str()?.parse().ok()?;
            Some((active["status"] == "True", since))
        });
        (!fields(kind).is_empty()).then(|| Self {
            digest: digest(kind, status),
            generation: object.metadata.generation,
            active,
        })
    }

    /// The status as a merge patch.
    pub(super) fn render(&self, kind: Kind, id: &Identity, report: &Report) -> Option<Value> {
        let share =
            |share: Option<i64>| share.map(|weighted_share| FairSharingStatus { weighted_share });
        let mut status = match kind {
            Kind::ClusterQueue => {
                let queue = find(&report.cluster_queues, |q| q.name.cmp(&id.name))?;
                json!(ClusterQueueStatus {
                    conditions: vec![self.active(queue.fault.as_ref())],
                    pending_workloads: queue.counts.pending,
                    reserving_workloads: queue.counts.reserving,
                    admitted_workloads: queue.counts.admitted,
                    flavors_reservation: flavors(&queue.usage, |u| u.reserved, true),
                    flavors_usage: flavors(&queue.usage, |u| u.used, true),
                    fair_sharing: share(queue.weighted_share),
                })
            }
            Kind::LocalQueue => {
                let queue = find(&report.local_queues, |q| {
                    (&q.namespace, &q.name).cmp(&(&id.namespace, &id.name))
                })?;
                let usage = flavors(&queue.usage, |u| u.used, false);
                let active = self.active(queue.fault.as_ref());
                let quota = quota(&queue.usage, &active);
                json!(LocalQueueStatus {
                    conditions: std::iter::once(active).chain(quota).collect(),
                    pending_workloads: queue.counts.pending,
                    reserving_workloads: queue.counts.reserving,
                    admitted_workloads: queue.counts.admitted,
                    flavors_reservation: flavors(&queue.usage, |u| u.reserved, false),
                    flavor_usage: Some(usage.clone()),
                    flavors_usage: usage,
                })
            }
            Kind::Cohort => {
                let cohort = find(&report.cohorts, |c| c.name.cmp(&id.name))?;
                json!(CohortStatus {
                    conditions: Vec::new(),
                    fair_sharing: share(cohort.weighted_share),
                })
            }
            Kind::ResourceFlavor | Kind::WorkloadPriorityClass => return None,
        };
        let entries = status.as_object_mut()?;
        for field in fields(kind) {
            entries.entry(*field).or_insert(Value::Null);
        }
        Some(status)
    }

    fn active(&self, fault: Option<&Fault>) -> Condition {
        let unchanged = self.active.filter(|(active, _)| *active == fault.is_none());
        let message = fault.map_or("The queue admits pods.".into(), |fault| {
            fault.message.to_string()
        });
        Condition {
            type_: ACTIVE.into(),
            status: if fault.is_none() { "True" } else { "False" }.into(),
            reason: fault.map_or("Ready", |fault| fault.reason).into(),
            message: message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].into(),
            observed_generation: self.generation,
            last_transition_time: Time(unchanged.map_or_else(Timestamp::now, |(_, since)| since)),
        }
    }
}

/// Kueue's API has no field for it. Usage is left out, so that other namespaces cause no write.
fn quota(usage: &[Usage], active: &Condition) -> Option<Condition> {
    let parts = usage.iter().map(|entry| {
        let limit = entry
            .borrowing_limit
            .map(|limit| format!(" (borrowingLimit {limit})"));
        format!(
            "{} {} in flavor {}{}",
            entry.nominal,
            entry.resource,
            entry.flavor,
            limit.unwrap_or_default()
        )
    });
    let mut message = format!(
        "The ClusterQueue's nominal quota is {}.",
        Vec::from_iter(parts).join(", ")
    );
    message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
    (!usage.is_empty()).then(|| Condition {
        type_: names::QUOTA_CONDITION.into(),
        status: "True".into(),
        reason: "ClusterQueueFound".into(),
        message,
        ..active.clone()
    })
}

fn find<T>(sorted: &[T], order: impl FnMut(&T) -> std::cmp::Ordering) -> Option<&T> {
    sorted.get(sorted.binary_search_by(order).ok()?)
}

fn flavors(usage: &[Usage], total: fn(&Usage) -> Quantity, borrowed: bool) -> Vec<FlavorUsage> {
    let mut flavors = Vec::<FlavorUsage>::new();
    for entry in usage {
        let resource = ResourceUsage {
            name: entry.resource.clone(),
            total: total(entry).into(),
            borrowed: borrowed.then(|| entry.borrowed(total(entry)).into()),
        };
        match flavors.iter_mut().rfind(|f| f.name == entry.flavor) {
            Some(flavor) => flavor.resources.push(resource),
            None => flavors.push(FlavorUsage {
                name: entry.flavor.clone(),
                resources: vec![resource],
            }),
        }
    }
    flavors
}

/// Covers the owned fields, whichever version's spelling the CRD has kept.
pub fn digest(kind: Kind, status: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    for field in fields(kind) {
        match &status[field] {
            Value::Null if *field == "flavorsUsage" => hash(&status["flavorUsage"], &mut hasher),
            value => hash(value, &mut hasher),
        }
    }
    hasher.finish()
}

/// An empty list and an absent one are alike, and transition times are no change by themselves.
fn hash(value: &Value, hasher: &mut DefaultHasher) {
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter().for_each(|item| hash(item, hasher)),
        Value::Object(entries) => {
            let mut entries: Vec<_> = entries.iter().collect();
            entries.retain(|(key, _)| *key != "lastTransitionTime");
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
