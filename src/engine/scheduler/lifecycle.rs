//! Moves a member to the position that its facts call for. New, changed, relisted and adopted pods
//! all come through [`refresh`].

use std::sync::Arc;
use std::time::Duration;

use super::{Scheduler, answers, jobs, operated, placement, places};
use crate::api::preemption::Phase;
use crate::api::{History, Reservation, Time};
use crate::engine::books::{Entry, Position, Release};
use crate::engine::effects::Exemption;
use crate::engine::explain::warnings;
use crate::engine::facts::{OwnerKind, PodPhase, Readiness};
use crate::engine::ids::{MemberId, QueueId};
use crate::engine::model::Model;
use crate::engine::outbox::Task;
use crate::engine::policy::limits::{self, DEAD_NODE_PATIENCE};
use crate::engine::policy::route::{self, Route};
use crate::engine::policy::{flavors, grant};
use crate::engine::reason::{self, Reason, Wait};
use crate::engine::roster::{self, Departure, EMPTY_SEAT_LIMIT, Kind, Member, Sighting};

/// How long the owner's watch gets to catch up before the owner is read directly.
const LOOK_UP_AFTER: Duration = Duration::from_secs(1);

pub fn refresh(scheduler: &mut Scheduler, id: MemberId) {
    let model = &mut scheduler.model;
    let Some(member) = model.roster.get(id) else {
        return;
    };
    if member.kind() == Kind::Seat {
        return model.refresh_seat(id, model.books[id].clone());
    }
    let (fact, gone) = (member.fact(), member.sighting() == Sighting::Gone);
    let ended = gone || matches!(fact.phase, PodPhase::Succeeded | PodPhase::Failed);
    let was_over = model.books[id].position == Position::Over;
    let written_off =
        |at: Time| fact.gated || was_over || model.now >= limits::write_off(model, at);
    let (over, gated) = (
        ended || fact.deleted_at.is_some_and(written_off),
        fact.gated,
    );
    let (former_parent, is_job) = (member.parent(), member.kind() == Kind::Job);

    let (earlier, has_left) = (member.demand().clone(), over || fact.deleted_at.is_some());

    let was_filed = model.books.posting(id).is_some();
    let is_reidentified = !gone && identify(model, id);
    let missing = (!over).then(|| placement::shape(model, id, &earlier.circumstances));
    let mut entry = model.books[id].clone();
    if !gated && (entry.position.is_waiting() || matches!(entry.position, Position::Releasing(_))) {
        note_release(scheduler, id, &mut entry);
    }
    if !gated {
        placement::judge_delivery(&mut scheduler.model, id, &entry, has_left);
    }
    let entry = match (over, gated) {
        (true, _) => ended_entry(scheduler, id, entry),
        (false, true) => gated_entry(scheduler, id, entry, missing.flatten()),
        (false, false) if is_job => resumed_entry(scheduler, id, entry),
        (false, false) => released_entry(scheduler, id, entry),
    };

    let model = &mut scheduler.model;
    model.transition(id, entry);
    model.roster.mark_stage_of(id);
    // A suspended job waits for the last of its pods to leave.
    if has_left
        && !is_job
        && model
            .roster
            .head(id)
            .is_some_and(|head| model.roster[head].fact().gated)
    {
        model.roster.mark(model.roster.job_members(id).to_vec());
    }
    if is_reidentified {
        if was_filed {
            model.revisit(id);
        }
        let parents = former_parent.into_iter().chain(model.roster[id].parent());
        parents.for_each(|parent| model.repost(parent));
    }
    (model.timers).set_deadline(id, limits::deadline(model, id));
    if limits::expulsion(model, id).is_some_and(|(due, _)| due <= model.now) {
        scheduler.overdue.insert(id);
    }
    if gone {
        scheduler.overdue.remove(&id);
        scheduler.claims.forget(model, id);
        model.remove(id);
    }
}

/// Returns whether the member's identity has changed.
fn identify(model: &mut Model, id: MemberId) -> bool {
    let (entry, fact) = (&model.books[id], model.roster[id].fact());
    let grant = match entry.position.is_placed() || entry.position.is_running() {
        true => entry.grant.as_ref(),
        false => fact.reservation.as_ref().filter(|_| !fact.gated),
    };
    let payer = grant.and_then(|grant| Some(grant.from_parent.as_ref()?.parent.clone()));
    (model.roster.identify(id, payer.as_ref())).unwrap_or_else(|owner| {
        let task = Task::LookUpOwner(Box::new((model.roster[id].namespace().clone(), owner)));
        model.submit_at(task, model.now + LOOK_UP_AFTER);
        false
    })
}

/// The gate is seen to be gone, by podgate's patch or by an administrator's.
fn note_release(scheduler: &mut Scheduler, id: MemberId, entry: &mut Entry) {
    let Scheduler { model, claims, .. } = scheduler;
    match entry.position {
        Position::Releasing(_) => {}
        Position::Placed(_) => entry.grant = grant::seal(model, id),
        _ => entry.grant = None,
    }
    model.roster.set_refusal(id, None);
    model.roster.set_origin(id, None);
    claims.close_seats(model);
    if let Some(claim) = entry.position.claim() {
        claims.note_released(model, claim);
    }
}

fn ended_entry(scheduler: &mut Scheduler, id: MemberId, entry: Entry) -> Entry {
    depart(scheduler, id, &entry);
    let model = &mut scheduler.model;
    let seat = model.roster.take_successors_seat(id);
    if let Some(seat) = seat.filter(|seat| model.books[*seat].position.is_held()) {
        let position = Position::Held {
            until: Some(model.now + EMPTY_SEAT_LIMIT),
        };
        let held = model.books[seat].clone();
        model.refresh_seat(seat, Entry { position, ..held });
    }
    Entry {
        position: Position::Over,
        ..entry
    }
}

/// A running Job is its room, which [`jobs::review_room`] sizes.
fn resumed_entry(scheduler: &mut Scheduler, id: MemberId, mut entry: Entry) -> Entry {
    let Scheduler { model, claims, .. } = scheduler;
    let is_first_look = entry.position == Position::New;
    if !entry.position.is_held() && !claims.is_victim(id) {
        entry.position = Position::Held { until: None };
        entry.grant = entry.grant.or(model.roster[id].fact().reservation.clone());
        let local = model.roster[id].local_queue().cloned();
        model.roster.set_route(
            id,
            local,
            entry.grant.as_ref().map_or(0, |grant| grant.priority),
        );
    }
    let granted = entry.assignment().filter(|granted| {
        model
            .config
            .gives_access(model.roster[id].namespace(), granted)
    });
    entry.queue = granted.and_then(|granted| Some(model.config.find(&granted.cluster_queue)?.0));
    model.roster.mark_gang_of(id);
    operated::with_room(model, id, entry, is_first_look)
}

fn released_entry(scheduler: &mut Scheduler, id: MemberId, mut entry: Entry) -> Entry {
    let unsaved = settle_grant(scheduler, id, &mut entry);
    let roster = &mut scheduler.model.roster;
    let (fact, history) = (roster[id].fact(), roster[id].ticket().history);
    let is_deleted = fact.deleted_at.is_some();
    if fact.readiness == Readiness::Ready {
        let ready_timeouts = 0;
        roster.set_history(
            id,
            History {
                ready_timeouts,
                ..history
            },
        );
    }
    if is_deleted {
        depart(scheduler, id, &entry);
        if !entry.position.is_stopping() {
            let since = scheduler.model.books.next_step();
            entry.position = Position::Stopping { since };
        }
    } else if !scheduler.claims.is_victim(id) || entry.position == Position::Over {
        // A status writer can take back the end of a pod, also that of a victim.
        scheduler.claims.forget(&mut scheduler.model, id);
        scheduler.model.roster.set_departed(id, false);
        entry.position = Position::Running { unsaved };
    }
    entry
}

/// Takes the grant from the pod's record, or adopts a pod that runs uncharged. Returns whether the
/// engine's own grant is newer than the record.
fn settle_grant(scheduler: &mut Scheduler, id: MemberId, entry: &mut Entry) -> bool {
    let model = &mut scheduler.model;
    let record = model.roster[id].fact().reservation.clone();
    let is_adopted = entry.assignment().is_some()
        && record
            .as_ref()
            .is_some_and(|record| record.charged_to.is_none());
    let mut unsaved = is_adopted
        || (entry.position == Position::Running { unsaved: true } && record != entry.grant);
    if let Some(record) = record.as_ref().filter(|_| !unsaved) {
        if entry.grant.as_ref() != Some(record) {
            model.roster.set_history(id, record.history);
        }
        entry.grant = Some(record.clone());
    }
    let opted_in = model.is_opted_in(id) == Some(true);
    // A pod that runs uncharged is adopted as soon as it has a queue.
    if entry.assignment().is_none() && opted_in && model.roster[id].identity().is_some() {
        let grant = adoption(scheduler, id).map(Arc::new);
        #[cfg(test)]
        if let Some((journal, grant)) = scheduler.journal.as_mut().zip(grant.clone()) {
            let uid = scheduler.model.roster[id].fact().uid.clone();
            journal.adoptions.push((scheduler.model.now, uid, grant));
        }
        entry.grant = grant.or(entry.grant.take());
    }
    unsaved |= opted_in && placement::follow_node(scheduler, id, entry);
    let model = &mut scheduler.model;
    let member = &model.roster[id];
    let unwritten = entry.grant.is_some() && (member.is_unlabelled() || entry.grant != record);
    if unwritten && opted_in && member.fact().deleted_at.is_none() {
        model.submit(Task::Adopt(id));
    }
    follow_grant(model, id, entry);
    unsaved
}

fn adoption(scheduler: &mut Scheduler, id: MemberId) -> Option<Reservation> {
    let queue = find_queue(&mut scheduler.model, id)?;
    let view = scheduler.view(queue.tree)?;
    let member = &view.model.roster[id];
    let flavors = flavors::running::likely(&view, queue.node, id);
    Some(Reservation {
        released_at: view.model.now,
        priority: member.priority(),
        history: member.ticket().history,
        adopted: true,
        ..grant::draft(view.model, id, view.queue(queue.node), flavors)
    })
}

/// Gives the member the LocalQueue and the priority that its labels name.
fn find_queue(model: &mut Model, id: MemberId) -> Option<QueueId> {
    let (local, queue) = route::queues(model, id);
    let priority = route::priority(model, id).unwrap_or(model.roster[id].template().priority);
    model.roster.set_route(id, local, priority);
    queue
}

/// Points the pod at the queue in its grant, whatever its labels say by now.
fn follow_grant(model: &mut Model, id: MemberId, entry: &mut Entry) {
    entry.queue = None;
    let Some(grant) = entry.grant.clone() else {
        return;
    };
    let member = &model.roster[id];
    // No webhook strips a forged record from a pod outside the opted-in namespaces.
    let granted = grant.charged_to.as_ref().filter(|granted| {
        model.is_opted_in(id) != Some(false)
            || model.config.gives_access(member.namespace(), granted)
    });
    let local = (granted.map(|granted| &granted.local_queue))
        .or(member.local_queue())
        .cloned();
    let priority = route::priority(model, id).unwrap_or(grant.priority);
    model.roster.set_route(id, local, priority);
    if let Some(granted) = granted {
        entry.queue = model
            .config
            .find(&granted.cluster_queue)
            .map(|found| found.0);
        if entry.queue.is_none() {
            model.config.remember_deleted_queue(granted);
        }
    }
}

/// `missing` is a node, claim or class that the member needs.
fn gated_entry(
    scheduler: &mut Scheduler,
    id: MemberId,
    mut entry: Entry,
    missing: Option<Wait>,
) -> Entry {
    let model = &mut scheduler.model;
    model.roster.set_departed(id, false);
    let is_reshaped = model.roster.take_reshaped(id);
    let fact = model.roster[id].fact();
    match entry.position {
        Position::New => {
            // A claim is newer than the refusal that the pod still shows.
            let annotation = (fact.waiting.clone()).filter(|text| {
                reason::stored_refusal(text).is_some()
                    && !scheduler.claims.has_stored_claim(&fact.uid)
            });
            scheduler.explainer.welcome(model, id);
            if let Some(refusal) = annotation.as_deref().and_then(reason::stored_refusal) {
                answers::refuse(model, id, refusal, false);
            }
        }
        // The patch may land until a newer version shows that it cannot.
        Position::Releasing(release) if release.version == fact.version => {
            follow_grant(model, id, &mut entry);
            return entry;
        }
        _ => {}
    }

    entry.queue = find_queue(model, id);
    let route = match (route::route(model, id), missing) {
        (Ok(Route::Line(_)), Some(wait)) => Err(wait),
        (route, _) => route,
    };
    let has_same_terms = |queue| {
        (entry.assignment().zip(model.config.queue(queue))).is_some_and(|(granted, queue)| {
            granted.cluster_queue == queue.name
                && model.roster[id].local_queue() == Some(&granted.local_queue)
        })
    };
    let is_unchanged =
        !is_reshaped && matches!(route, Ok(Route::Line(queue)) if has_same_terms(queue));
    match &entry.position {
        Position::Placed(_) if is_unchanged => return entry,
        at if at.is_running() && is_unchanged => {
            let earlier = match *at {
                Position::Releasing(release) => release,
                _ => Release::default(),
            };
            return places::releasing(model, id, entry, earlier);
        }
        at if at.is_placed() || at.is_running() => {
            (scheduler.claims).give_up_place(model, id, Phase::Abandoned);
        }
        _ => {}
    }

    entry.position = match route {
        Ok(Route::Line(_)) => {
            inherit_place(model, id);
            let kept_waiting_since = entry.position.kept_waiting_since();
            Position::InLine { kept_waiting_since }
        }
        Ok(Route::Exempt(exemption)) => confirm_exemption(scheduler, id, exemption),
        Ok(Route::Nowhere) => Position::Over,
        Err(wait) => {
            let job = model.roster.job(id).map(|job| &**job);
            model
                .warnings
                .extend(warnings::on_wait(&model.roster[id], job, &wait));
            Position::Parked(Box::new(wait))
        }
    };
    let model = &mut scheduler.model;
    if let Some(at) = (model.roster[id].standing_refusal()).and_then(|refusal| refusal.retry_at) {
        model.submit_at(Task::RehearseRelease(id), at);
    }
    model.roster.mark_gang_of(id);
    model.touch();
    entry
}

fn confirm_exemption(scheduler: &mut Scheduler, id: MemberId, exemption: Exemption) -> Position {
    let model = &mut scheduler.model;
    let key = (model.roster[id].namespace().clone(), exemption);
    model.submit(Task::Confirm(Box::new(key.clone())));
    scheduler.unconfirmed.entry(key).or_default().insert(id);
    let text = "podgate is checking with the API server that the pod needs no quota";
    Position::Parked(Box::new(Wait::new(Reason::AwaitingLookUp, text)))
}

/// A child goes ahead of the pods that came after its parent. A whole Job's pods have its history.
fn inherit_place(model: &mut Model, id: MemberId) {
    let roster = &mut model.roster;
    let history = |id| Some(roster.get(id)?.ticket().history);
    let (parent, job) = (
        roster[id].parent().and_then(history),
        roster.job_member(id).or(roster.head(id)).and_then(history),
    );
    let mut own = roster[id].ticket().history;
    for earlier in parent.iter().chain(&job) {
        own.queued_at = own.queued_at.min(earlier.queued_at);
    }
    own.evictions = own.evictions.max(job.map_or(0, |job| job.evictions));
    roster.set_history(id, own);
}

/// The pod is stopping, has ended or is gone. `entry` still shows what it held.
fn depart(scheduler: &mut Scheduler, id: MemberId, entry: &Entry) {
    let Scheduler { model, claims, .. } = scheduler;
    let (member, fact) = (&model.roster[id], model.roster[id].fact());
    // A pod that ended before podgate saw it has been replaced long since.
    let unseen_end = entry.position == Position::New
        && (fact.gated || member.sighting() == Sighting::Gone || fact.deleted_at.is_none());
    let was_released = !fact.gated;
    let is_own_end = fact.phase == PodPhase::Succeeded && fact.deleted_at.is_none();
    if model.roster.set_departed(id, true) || unseen_end {
        return;
    }
    jobs::note_departure(model, id, entry);
    let mut evicted = claims.ticket_of(id);
    // It finished before its eviction could land, so it leaves nothing to a successor.
    if let Some(origin) = (evicted.take_if(|_| is_own_end)).and_then(|ticket| ticket.origin) {
        claims.close_seat(model, origin.record, &origin.uid);
    }
    let is_evicted = evicted.is_some();
    let ticket = evicted.unwrap_or_else(|| model.roster[id].ticket().clone());
    model.roster.replace_origin(id, None);
    claims.note_evicted(model, id);
    if let Some(claim) = entry.position.claim().filter(|_| !was_released) {
        claims.end(model, claim, Phase::Abandoned);
    }

    let member = &model.roster[id];
    let keeps_seat = member.owner_kind().is_some_and(OwnerKind::keeps_seats);
    // An outage can keep a long-deleted pod charged, but the time for holding its seat has passed.
    let is_long_gone = entry.position == Position::New
        && (member.fact().deleted_at).is_some_and(|at| model.now >= at + DEAD_NODE_PATIENCE);
    // An evicted Job pod that exits with 0 counts as a success and is not replaced.
    let is_done = member.fact().phase == PodPhase::Succeeded && !is_evicted;
    if keeps_seat || (member.owner_kind().is_some() && ticket.origin.is_some() && !is_done) {
        let departure = Departure {
            uid: member.fact().uid.clone(),
            owner: member.owner_key(),
            index: member.seat().index,
            seat: (keeps_seat && !is_evicted && !is_long_gone)
                .then(|| seat_left_by(member, entry))
                .flatten(),
            ticket,
        };
        model.roster.note_departure(departure);
    } else if let Some(origin) = ticket.origin {
        claims.close_seat(model, origin.record, &origin.uid);
    }
}

/// Only quota that the replica paid for itself passes to its successor.
fn seat_left_by(member: &Member, entry: &Entry) -> Option<Member> {
    let at = &entry.position;
    let held = entry.queue.is_some() && (*at == Position::New || at.is_placed() || at.is_running());
    let grant = entry
        .grant
        .as_ref()
        .filter(|_| held && entry.assignment().is_some())?;
    (grant.overdraft.is_none() && grant.from_parent.is_none())
        .then(|| roster::seat_of(member, grant.clone()))
}
