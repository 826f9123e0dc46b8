//! The status that a report calls for.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde_json::{Value, json};

use crate::api::kueue::{
    ClusterQueueStatus, CohortStatus, FairSharingStatus, FlavorUsage, Kind, LocalFairSharingStatus,
    LocalQueueStatus, PastUsageStatus, ResourceUsage,
};
use crate::api::{Quantity, names};
use crate::cluster::facts::Identity;
use crate::cluster::facts::status::{ACTIVE, CONSUMED, StoredStatus, fields};
use crate::engine::report::{AllowanceState, Report, Usage};
use crate::engine::spec::Fault;

const MAX_MESSAGE_BYTES: usize = 32_768;

/// Writes what is to follow that status.
pub(super) struct Renderer<'a>(pub &'a StoredStatus);

impl Renderer<'_> {
    /// The status as a merge patch.
    pub(super) fn render(
        &self,
        kind: Kind,
        id: &Identity,
        report: &Report,
        is_recorded: bool,
    ) -> Option<Value> {
        let share =
            |share: Option<i64>| share.map(|weighted_share| FairSharingStatus { weighted_share });
        let mut status = match kind {
            Kind::ClusterQueue => {
                let queue = find(&report.cluster_queues, |q| q.name.cmp(&id.name))?;
                let recorded = is_recorded.then(|| {
                    let message = "`podgate usage` shows what its pods have used.";
                    self.condition(names::RECORDED_CONDITION, true, "CheckpointStored", message)
                });
                let active = self.active(queue.fault.as_ref());
                json!(ClusterQueueStatus {
                    conditions: [Some(active), self.allowance(&queue.allowance), recorded]
                        .into_iter()
                        .flatten()
                        .collect(),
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
                let mut active = self.active(queue.fault.as_ref());
                if queue.has_idle_weight && queue.fault.is_none() {
                    active.message += " spec.fairSharing.weight has no effect, since the ClusterQueue's admissionMode is not UsageBasedAdmissionFairSharing.";
                }
                let quota = quota(&queue.usage, &active);
                json!(LocalQueueStatus {
                    conditions: [Some(active), quota, self.allowance(&queue.allowance)]
                        .into_iter()
                        .flatten()
                        .collect(),
                    fair_sharing: queue.consumed.as_ref().map(|(amounts, at)| {
                        LocalFairSharingStatus {
                            weighted_share: 0,
                            admission_fair_sharing_status: PastUsageStatus {
                                consumed_resources: amounts
                                    .iter()
                                    .map(|(name, amount)| (name.clone(), (*amount).into()))
                                    .collect(),
                                last_update: at.floor(Duration::from_secs(1)),
                            },
                        }
                    }),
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
        if let Some(consumed) = status.pointer_mut(CONSUMED).and_then(Value::as_object_mut) {
            self.0
                .consumed()
                .iter()
                .for_each(|name| _ = consumed.entry(name).or_insert(Value::Null));
        }
        let entries = status.as_object_mut()?;
        for field in fields(kind) {
            entries.entry(*field).or_insert(Value::Null);
        }
        Some(status)
    }

    fn active(&self, fault: Option<&Fault>) -> Condition {
        match fault {
            Some(fault) => self.condition(ACTIVE, false, fault.reason, &fault.message.to_string()),
            None => self.condition(ACTIVE, true, "Ready", "The queue admits pods."),
        }
    }

    fn allowance(&self, state: &AllowanceState) -> Option<Condition> {
        let name = names::ALLOWANCE_CONDITION;
        match state {
            AllowanceState::Unlimited => None,
            AllowanceState::Open => {
                Some(self.condition(name, true, "AllowanceLeft", "No allowance is spent."))
            }
            AllowanceState::Spent(spent) => {
                Some(self.condition(name, false, "AllowanceSpent", &format!("{spent}.")))
            }
        }
    }

    fn condition(&self, name: &str, holds: bool, reason: &str, message: &str) -> Condition {
        let unchanged = self.0.condition(name).filter(|(held, _)| *held == holds);
        Condition {
            type_: name.into(),
            status: if holds { "True" } else { "False" }.into(),
            reason: reason.into(),
            message: message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].into(),
            observed_generation: self.0.generation(),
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
