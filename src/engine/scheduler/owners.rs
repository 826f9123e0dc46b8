//! Takes in owners, and has those looked up whose kinds are not watched.

use crate::api::Name;
use crate::engine::explain::warnings;
use crate::engine::facts::{Owner, OwnerKind, Reading};
use crate::engine::model::Model;
use crate::engine::outbox::Task;
use crate::engine::roster::{MAX_OWNERS, ReadingKey};
use crate::engine::timers::Timer;

pub fn take_watched(model: &mut Model, uid: Name, owner: Option<Owner>) {
    let warning = owner.as_ref().and_then(|new| {
        let (job, namespace) = (new.job.as_ref()?, &new.namespace);
        let old = model.roster.owners().get(namespace, &uid)?.job.as_ref()?;
        let is_opted_in = model.config.namespaces().opted_in(namespace) == Some(true);
        warnings::on_job_change(namespace, old, job).filter(|_| is_opted_in)
    });
    model.warnings.extend(warning);
    model.roster.take_owner(uid, owner);
}

pub fn take_reading(model: &mut Model, reading: Reading) {
    let frameworks = &model.settings.frameworks;
    let warning = warnings::on_reading(frameworks, &reading);
    let Reading {
        namespace,
        owner,
        found,
    } = reading;
    // No pod follows the chain past an owner that is not covered, but the label may lie above it.
    let is_passed_over =
        warning.is_none() && !frameworks.covers(&owner.api_version, &owner.kind_name);
    let above = found
        .as_ref()
        .ok()
        .and_then(|found| found.controller.clone());
    let above = above.filter(|above| is_passed_over && !above.kind.is_watched());

    // A PodGroup, which alone is named without a UID, may come after its pods.
    if let Some(life) = model
        .settings
        .reading_life
        .filter(|_| owner.uid.is_empty() && found.is_err())
    {
        let key = Box::new((namespace.clone(), owner.clone()));
        model.timers.set(Timer::Reading(key), model.now + life / 6);
    }

    let readings = model.roster.readings_mut();
    let (readers, depth) = readings.store((namespace.clone(), owner), found);
    if let Some(above) = above.filter(|_| depth < MAX_OWNERS) {
        readings.want((namespace, above), depth + 1, None);
    }
    model.roster.mark(readers);
    model.warnings.extend(warning);
}

/// Asks for the owners that members have come to need, and reports broken chains.
pub fn follow_up(model: &mut Model) {
    for key in model
        .roster
        .readings_mut()
        .take_new()
        .into_iter()
        .map(Box::new)
    {
        if let Some(life) = model.settings.reading_life {
            model
                .timers
                .set(Timer::Reading(key.clone()), model.now + life);
        }
        // The kinds that are suspended have a watch, which may have brought it already.
        let watched = model.roster.owners().get(&key.0, &key.1.uid);
        match watched
            .filter(|owner| owner.kind == OwnerKind::Other)
            .cloned()
        {
            Some(found) => take_reading(
                model,
                Reading {
                    namespace: key.0,
                    owner: key.1,
                    found: Ok(found),
                },
            ),
            None => model.submit(Task::LookUpOwner(key)),
        }
    }
    for (id, broken) in model.roster.take_breaks() {
        let member = model.roster.get(id);
        model
            .warnings
            .extend(member.map(|member| warnings::on_break(member, &broken)));
    }
}

/// Those who still wait have the owner read again, so that they follow an edit of its labels.
pub fn expire(model: &mut Model, key: &ReadingKey) {
    let mut readers = model.roster.readings_mut().forget(key);
    readers.retain(|id| model.books[*id].position.is_waiting());
    model.roster.mark(readers);
}
