//! Hands each fact to the layer that keeps it, and marks what it affects. Nothing is decided here.

use std::sync::Arc;

use super::{Scheduler, owners, placement};
use crate::api::Name;
use crate::engine::facts::Fact;
use crate::engine::model::Model;
use crate::engine::outbox::Task;

/// Returns how many pods or items changed.
pub fn take_in(scheduler: &mut Scheduler, fact: Fact) -> usize {
    let model = &mut scheduler.model;
    let (roster, config) = (&mut model.roster, &mut model.config);
    match fact {
        Fact::Pod(pod) => return roster.take_pod(*pod),
        Fact::PodGone(uid) => return roster.take_loss(model.now, &uid),
        Fact::PodList { version, pods } => return roster.take_list(version, pods),
        Fact::UnlabelledPods { namespace, pods } => {
            let is_being_adopted = |id| model.outbox.is_in_flight(&Task::Adopt(id));
            return roster.take_sweep(&namespace, pods, is_being_adopted);
        }
        Fact::Namespace(name, labels) => {
            if config.namespaces_mut().store(&name, labels) {
                refresh_namespace(model, &name);
            }
        }
        Fact::LocalQueue {
            namespace,
            name,
            queue,
        } => {
            if config.namespaces_mut().store_queue(&namespace, name, queue) {
                refresh_namespace(model, &namespace);
            }
        }
        Fact::Owner(uid, owner) => owners::take_watched(model, uid, owner.map(|owner| *owner)),
        Fact::Reading(reading) => owners::take_reading(model, *reading),
        Fact::Budget {
            namespace,
            name,
            budget,
        } => {
            if roster.budgets_mut().store(&namespace, name, budget) {
                revisit_namespace(model, &namespace);
            }
        }
        Fact::ClusterQueue(name, spec) => config.store_queue(name, spec.map(Arc::from)),
        Fact::Cohort(name, spec) => config.store_cohort(name, spec),
        Fact::Flavor(name, spec) => config.store_flavor(name, spec),
        Fact::PriorityClass(name, value) => {
            if config.store_priority_class(name, value) {
                roster.mark(model.books.entries().map(|(id, _)| id));
            }
        }
        Fact::PodPriorityClass(name, class) => {
            if config.store_pod_priority(name, class) {
                roster.mark(Vec::from_iter(roster.suspended_jobs()));
            }
        }
        Fact::Item(key, item) => return placement::take_item(model, key, item).into(),
        Fact::Readable(kind, is_readable) => {
            let impact = model.inventory.set_readable(kind, is_readable);
            placement::follow(model, impact);
        }
        Fact::Record(record) => scheduler.claims.take_stored(*record),
        Fact::Usage(queue, checkpoint) => model.meter.take_stored(model.now, queue, checkpoint),
    }
    0
}

fn refresh_namespace(model: &mut Model, namespace: &Name) {
    revisit_namespace(model, namespace);
    let members = Vec::from_iter(model.roster.in_namespace(namespace));
    if members.is_empty() {
        model.books.forget_namespace(namespace);
    }
    model.roster.mark(members);
}

fn revisit_namespace(model: &mut Model, namespace: &Name) {
    model.books.mark_trees_of(namespace);
    model.touch();
}
