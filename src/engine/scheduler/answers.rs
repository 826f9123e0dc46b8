//! What each outcome means for the task that was sent.

use std::time::Duration;

use super::{Scheduler, places};
use crate::api::preemption::{Action, Phase};
use crate::engine::books::{Position, Release};
use crate::engine::effects::{Outcome, RequestId};
use crate::engine::ids::{MemberId, RecordId};
use crate::engine::model::Model;
use crate::engine::outbox::{Subjects, Task};
use crate::engine::reason::printable;
use crate::engine::roster::{Kind, Refusal, Sighting};
use crate::engine::timers::Timer;

const FIRST_REHEARSAL: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_secs(10);
/// A refusal stands until somebody changes a policy.
const SLOWEST_AFTER_REFUSAL: Duration = Duration::from_secs(60);
/// A Job that keeps being edited does not escape its preemption that way.
const MAX_CONFLICTS: u32 = 6;
const MAX_SILENCES: u32 = 2;

enum Next {
    Finish,
    Retry,
}

pub fn take(scheduler: &mut Scheduler, id: RequestId, outcome: Outcome) {
    let (now, patience) = (scheduler.model.now, scheduler.model.settings.write_timeout);
    let is_prompt =
        |sent_at| now.since(sent_at) < patience && !matches!(outcome, Outcome::Unknown(_));
    let Model { books, outbox, .. } = &mut scheduler.model;
    let is_seen = |id| !matches!(books[id].position, Position::Releasing(_));
    let Some((task, subjects)) = outbox.receive(now, id, &outcome, is_prompt, is_seen) else {
        return;
    };
    let slowest = match (&task, &outcome) {
        (Task::SaveRecord(_), Outcome::Refused(_)) => SLOWEST_AFTER_REFUSAL,
        _ => SLOWEST_RETRY,
    };
    let next = digest(scheduler, &task, &subjects, outcome);
    let model = &mut scheduler.model;
    match next {
        Next::Finish => model.outbox.finish(task),
        Next::Retry => model.outbox.retry(task, model.now, slowest),
    }
}

fn digest(scheduler: &mut Scheduler, task: &Task, subjects: &Subjects, outcome: Outcome) -> Next {
    let model = &mut scheduler.model;
    if let Task::Explain(id) = *task {
        scheduler.explainer.note_written(model, id, &outcome);
        return Next::Finish;
    }
    if task
        .member()
        .is_some_and(|id| model.roster.get(id).is_none())
    {
        return Next::Finish;
    }
    match (task, outcome) {
        (&Task::Release(id), outcome) => return release(scheduler, id, subjects, outcome),
        (&Task::SaveRecord(id), outcome) => return save(scheduler, id, outcome),
        (Task::Confirm(asked), Outcome::Done) => {
            for &(id, version) in subjects {
                places::release_uncharged(model, id, version, &asked.1);
            }
        }
        (Task::Confirm(..), _) => {
            // Each pod asks again if the caches still say the same.
            model.roster.mark(subjects.iter().map(|subject| subject.0));
            return Next::Retry;
        }
        // A claimant must not keep its victims from everybody else for as long as a webhook hangs.
        (&Task::RehearseRelease(id), Outcome::Unknown(error))
            if model.outbox.failures(task) >= MAX_SILENCES
                && scheduler.claims.awaits_rehearsal(model, id) =>
        {
            refuse(model, id, &error, false);
        }
        (_, Outcome::Unknown(_)) => return Next::Retry,
        (&Task::RehearseRelease(id), outcome) => {
            let next = rehearsal(model, id, outcome, false);
            if let Some(claim) = model.books[id].position.claim() {
                scheduler.claims.send_evictions(model, claim);
            }
            return next;
        }
        (&Task::RehearseEviction(id), outcome) => return rehearsal(model, id, outcome, true),
        (&Task::Evict(id), outcome) if model.roster[id].kind() == Kind::Job => {
            return suspension(scheduler, id, outcome);
        }
        (&Task::Evict(id), outcome) => return eviction(scheduler, id, outcome),
        (&Task::Adopt(id), outcome) => return adoption(model, id, outcome),
        (Task::DeleteRecord(_), Outcome::Gone)
        | (Task::Hasten(_) | Task::Explain(_), _)
        | (_, Outcome::Done) => {}
        (Task::DeleteRecord(_) | Task::LookUpOwner(..), _) => return Next::Retry,
    }
    Next::Finish
}

/// After `Done`, `Stale` or `Gone` the pod stays counted, and the watch says what became of it.
fn release(scheduler: &mut Scheduler, id: MemberId, subjects: &Subjects, outcome: Outcome) -> Next {
    let model = &mut scheduler.model;
    let fact = model.roster[id].fact();
    let is_current = fact.gated && subjects.contains(&(id, fact.version));
    let (Position::Releasing(release), true) = (&model.books[id].position, is_current) else {
        return Next::Finish;
    };
    let uncertain_until = match (outcome, release.uncertain_until) {
        (Outcome::Unknown(_), _) => Some(model.now + model.settings.write_timeout),
        // An earlier attempt may have landed after the read that this refusal rests on.
        (Outcome::Refused(_), Some(until)) => Some(until).filter(|until| model.now < *until),
        (Outcome::Refused(error), None) => {
            refuse(model, id, &error, false);
            (scheduler.claims).give_up_place(model, id, Phase::Abandoned);
            return Next::Finish;
        }
        _ => return Next::Finish,
    };
    model.move_to(
        id,
        Position::Releasing(Release {
            uncertain_until,
            ..*release
        }),
    );
    Next::Retry
}

fn save(scheduler: &mut Scheduler, id: RecordId, outcome: Outcome) -> Next {
    let Scheduler { model, claims, .. } = scheduler;
    match outcome {
        Outcome::Done => {
            claims.note_saved(model, id, None);
            return Next::Finish;
        }
        Outcome::Refused(error) => claims.note_saved(model, id, Some(printable(&error))),
        Outcome::Unknown(error) => {
            claims.note_saved(model, id, Some(printable(&error)));
            (model.timers).set(Timer::Resave(id), model.now + model.settings.write_timeout);
        }
        Outcome::Stale | Outcome::Gone => {}
    }
    Next::Retry
}

fn rehearsal(model: &mut Model, id: MemberId, outcome: Outcome, of_eviction: bool) -> Next {
    let waits = model.books[id].position.is_waiting();
    match outcome {
        Outcome::Done => {
            let is_early = !of_eviction && awaits_last_rehearsal(model, id);
            model.roster.note_rehearsed(id);
            if is_early {
                return Next::Finish;
            }
            model.roster.mark_gang_of(id);
            model.roster.mark([id]);
            model.revisit(id);
        }
        Outcome::Refused(error) if of_eviction || waits => {
            let last = model.roster[id].last_refusal();
            refuse(
                model,
                id,
                &error,
                last.is_some_and(|refusal| refusal.absolute),
            );
        }
        Outcome::Stale if !of_eviction && waits => return Next::Retry,
        _ => {}
    }
    Next::Finish
}

/// Whether the member's place waits for another dry run anyway. Looking at a gang after each of
/// them would cost the square of its size.
fn awaits_last_rehearsal(model: &Model, id: MemberId) -> bool {
    let (workload, place) = (model.roster.workload(id), model.books[id].position.place());
    let is_awaited = |last: &MemberId| {
        *last != id
            && model.books[*last].position.place() == place
            && !model.roster[*last].is_rehearsed()
            && model.outbox.is_pending(&Task::RehearseRelease(*last))
    };
    place.is_some()
        && model.roster[id].last_refusal().is_none()
        && workload.members().last().is_some_and(is_awaited)
}

fn eviction(scheduler: &mut Scheduler, id: MemberId, outcome: Outcome) -> Next {
    let Scheduler { model, claims, .. } = scheduler;
    let has_departed = model.roster[id].has_departed();
    match outcome {
        Outcome::Refused(error) if !has_departed => {
            let absolute =
                (claims.victim(id)).is_some_and(|(_, victim)| victim.action == Action::Delete);
            refuse(model, id, &error, absolute);
            claims.note_eviction_refused(model, id);
        }
        Outcome::Stale if !has_departed => return Next::Retry,
        _ => claims.note_evicted(model, id),
    }
    Next::Finish
}

fn suspension(scheduler: &mut Scheduler, id: MemberId, outcome: Outcome) -> Next {
    let Scheduler { model, claims, .. } = scheduler;
    match outcome {
        Outcome::Stale if model.outbox.failures(&Task::Evict(id)) < MAX_CONFLICTS => {
            return Next::Retry;
        }
        Outcome::Stale | Outcome::Refused(_) => claims.note_suspension_refused(model, id),
        _ => claims.note_evicted(model, id),
    }
    Next::Finish
}

fn adoption(model: &mut Model, id: MemberId, outcome: Outcome) -> Next {
    let is_unlabelled = model.roster[id].is_unlabelled();
    let (sighting, next) = match outcome {
        Outcome::Done => (Sighting::Watched, Next::Finish),
        Outcome::Refused(_) => (Sighting::Unwatchable, Next::Retry),
        // No watch will report its end.
        _ if is_unlabelled => (Sighting::Gone, Next::Finish),
        Outcome::Gone => return Next::Finish,
        _ => return Next::Retry,
    };
    if is_unlabelled {
        model.roster.set_sighting(id, sighting);
        model
            .roster
            .mark((sighting == Sighting::Gone).then_some(id));
    }
    model.revisit(id);
    next
}

/// Keeps the member from being released, or evicted, until a dry run passes.
pub(super) fn refuse(model: &mut Model, id: MemberId, error: &str, absolute: bool) {
    let count = (model.roster[id].last_refusal()).map_or(1, |last| last.count.saturating_add(1));
    let pause = (model.outbox).backoff(FIRST_REHEARSAL, SLOWEST_AFTER_REFUSAL, count);
    let refusal = Refusal {
        message: printable(error),
        count,
        retry_at: Some(model.now + pause),
        absolute,
    };
    model.roster.set_refusal(id, Some(refusal));
    model.roster.mark([id]);
    model.revisit(id);
}
