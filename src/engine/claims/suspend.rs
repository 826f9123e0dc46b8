//! A whole Job is suspended in place of evicting its pods, which would spend its retries.
//!
//! The record lists the pods as victims all the same. They are evicted if the suspension is
//! refused, or if they outlast it.

use std::time::Duration;

use crate::api::Name;
use crate::api::preemption::{Action, Victim};
use crate::engine::effects::Record;
use crate::engine::ids::MemberId;
use crate::engine::model::Model;
use crate::engine::outbox::Task;

/// How long the Job controller gets to delete the pods of a suspended Job.
pub(super) const DELETION_PATIENCE: Duration = Duration::from_secs(30);
/// A deletion time is rounded, and the API server's clock is not podgate's.
const CLOCK_MARGIN: Duration = Duration::from_secs(2);

/// The record's Jobs that are suspended or will be, each with its entry.
pub(super) fn jobs(record: &Record) -> impl Iterator<Item = (&Name, &Victim)> {
    let suspended = record.spec.victims.iter().filter(|victim| {
        victim.pod.job().is_some()
            && victim.action != Action::TakeOver
            && !record.status.spared.contains(&victim.pod.uid)
    });
    suspended.map(|victim| (&victim.seat.owner, victim))
}

/// The Job controller deletes a victim with the pod's own grace period, however long that is.
pub(super) fn cap_grace(model: &mut Model, id: MemberId) {
    if outlasts_cap(model, id) {
        model.submit(Task::Hasten(id));
    }
}

pub fn outlasts_cap(model: &Model, id: MemberId) -> bool {
    let (pod, cap) = (model.roster[id].fact(), model.settings.max_grace);
    pod.template.grace > cap
        && pod
            .deleted_at
            .is_some_and(|end| end > model.now + cap + CLOCK_MARGIN)
}
