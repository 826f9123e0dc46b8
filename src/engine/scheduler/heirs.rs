//! Serves those whose quota is theirs already: successors, children and a rollout's new pods.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashSet;

use super::places::{accept, place, verdict_on};
use super::{Scheduler, jobs, operated};
use crate::api::{History, Name};
use crate::engine::books::{Notes, Position, TreeBooks};
use crate::engine::ids::{MemberId, Members, NodeId, TreeId};
use crate::engine::outbox::Task;
use crate::engine::policy::assess::assess;
use crate::engine::policy::{Ask, Mode, Verdict, View, rollouts};
use crate::engine::quota::Charge;
use crate::engine::roster::Kind;
use crate::engine::spec::RolloutPolicy;
use crate::engine::timers::Timer;

/// `displaced` are the pods whose seats a stored record has dealt with.
pub fn pass_on_seats(scheduler: &mut Scheduler, displaced: &HashSet<Name>) {
    let Scheduler { model, claims, .. } = scheduler;
    for departure in model.roster.take_departures() {
        if !displaced.contains(&departure.uid) {
            (model.roster).offer_ticket(
                departure.owner,
                departure.index,
                departure.ticket,
                model.now,
            );
            departure
                .seat
                .into_iter()
                .for_each(|seat| model.hold_seat(seat));
        }
    }
    model.roster.seat_newcomers();
    while let Some((owner, review)) = model.roster.review_replicas(model.now) {
        for at in review.look_again {
            model.timers.set(Timer::Replicas(owner.clone()), at);
        }
        review
            .unwanted
            .into_iter()
            .for_each(|seat| model.remove(seat));
        review.surge.into_iter().for_each(|pod| model.revisit(pod));
    }
    claims.close_seats(model);
}

/// A copy of one of the tree's indexes, which serving its members will change.
fn listed(
    scheduler: &Scheduler,
    tree: TreeId,
    index: fn(&TreeBooks) -> &BTreeSet<MemberId>,
) -> Members {
    let books = scheduler.model.books.tree(tree);
    books.into_iter().flat_map(index).copied().collect()
}

pub fn repay_overdrafts(scheduler: &mut Scheduler, tree: TreeId) {
    for id in listed(scheduler, tree, TreeBooks::overdrafts) {
        let can_repay = |scheduler: &Scheduler, seat: Option<MemberId>| {
            let (view, books) = (scheduler.view(tree)?, &scheduler.model.books);
            let freed = books.charge_of(seat.as_slice());
            let trial = view.settled.without(view.node(books[id].queue)?, &freed);
            rollouts::can_repay(&view.supposing(trial), id)
        };
        let mut owes = can_repay(scheduler, None).map(|can| !can);
        if let Some(seat) =
            rollouts::vacated_seat(&scheduler.model, id).filter(|_| owes == Some(true))
        {
            owes = can_repay(scheduler, Some(seat)).map(|can| !can);
            scheduler.model.remove(seat);
        }
        let old = scheduler
            .view(tree)
            .filter(|_| owes == Some(true))
            .and_then(|view| rollouts::outstayed_replica(&view, id));
        if let Some((old, queue)) = old.zip(scheduler.model.books[id].queue) {
            (scheduler.claims).open(&mut scheduler.model, queue, &[], &[old]);
            owes = Some(false);
        }
        if owes == Some(false) {
            let model = &mut scheduler.model;
            let mut entry = model.books[id].clone();
            entry.position = Position::Running { unsaved: true };
            (entry.grant.iter_mut()).for_each(|grant| Arc::make_mut(grant).overdraft = None);
            model.submit(Task::Adopt(id));
            model.transition(id, entry);
        }
    }
}

/// The replacements for a running gang's lost members, and children that fit their parent's room.
pub fn serve_favoured(scheduler: &mut Scheduler, tree: TreeId) {
    for id in listed(scheduler, tree, TreeBooks::favoured) {
        let Some(Verdict::Fits(offer)) = verdict_on(scheduler, id, Mode::Ahead) else {
            continue;
        };
        // A child that needs more than its parent reserved waits its turn for the rest.
        let is_paid_for = !offer.credit.is_empty() && offer.charge.is_empty();
        if is_paid_for || scheduler.model.roster[id].is_in_gang() {
            place(scheduler, &offer, &[], None);
        }
    }
}

pub fn serve_from_room(scheduler: &mut Scheduler, tree: TreeId) {
    let mut refused = Members::new();
    for room in listed(scheduler, tree, TreeBooks::rooms) {
        if scheduler
            .model
            .roster
            .get(room)
            .is_some_and(|room| room.kind() == Kind::Job)
        {
            match scheduler.model.roster.head(room) {
                Some(_) => operated::serve_from_room(scheduler, room),
                None => jobs::serve_from_room(scheduler, room),
            }
            continue;
        }
        let Some(view) = scheduler.view(tree) else {
            return;
        };
        let heir = heir_of(&view, room).filter(|(heir, _)| !refused.contains(heir));
        let Some((heir, seats)) = heir else {
            continue;
        };
        match in_seats(&view, heir, &seats) {
            Some((verdict, used)) => {
                (seats[..used].iter()).for_each(|seat| scheduler.model.remove(*seat));
                accept(scheduler, verdict);
            }
            None => refused.push(heir),
        }
    }
}

/// The pod that waits for this seat, and all the held seats that it or its gang could use.
fn heir_of(view: &View, seat: MemberId) -> Option<(MemberId, Members)> {
    let (model, roster, books) = (view.model, &view.model.roster, &view.model.books);
    let (held, queue) = (roster.get(seat)?, books[seat].queue?);
    let replicas = roster.replicas(&held.owner_key())?;
    let is_in_line = |pod: &MemberId| books.line_of(*pod).is_some_and(|line| line.0 == queue);
    let heir = replicas.waiting_at(held.seat().index).find(is_in_line)?;
    let heirs = model.mates(heir, |mate| mate.position.is_in_line());
    let is_theirs = |other: &MemberId| {
        books[*other].queue == Some(queue)
            && (heirs.iter()).any(|heir| roster[*heir].seat() == roster[*other].seat())
    };
    Some((heir, replicas.held_seats().filter(is_theirs).collect()))
}

/// A successor that has grown may need several seats, and then victims besides. Returns how many.
fn in_seats(view: &View, heir: MemberId, seats: &[MemberId]) -> Option<(Verdict, usize)> {
    let books = &view.model.books;
    let queue = view.node(books[heir].queue)?;
    let mut ask = Ask::new(view, heir, queue, Mode::Ahead)
        .with_credit(Charge::default())
        .succeeding(view, *seats.first()?);
    let mut trial = view.settled.fork();
    for (used, &seat) in (1..).zip(seats) {
        let charge = books.own_charge(view.model.sources(), seat);
        trial.remove(queue, &charge);
        ask.inherited.add_all(&charge);
        if books[seat].is_pinned() {
            ask.unpinned.add_all(&charge);
        }
        if used == seats.len() {
            ask.mode = Mode::AheadPreempting;
        }
        match assess(&view.supposing(trial.fork()), &ask) {
            Verdict::Blocked(_) => {}
            verdict => return Some((verdict, used)),
        }
    }
    None
}

pub fn serve_surges(scheduler: &mut Scheduler, tree: TreeId) {
    for owner in scheduler.model.roster.surging().clone() {
        let Some(view) = scheduler.view(tree) else {
            return;
        };
        let (roster, books) = (&view.model.roster, &view.model.books);
        let newest =
            (roster.replicas(&owner)).and_then(|replicas| replicas.waiting_at(None).next());
        let surge = newest.filter(|id| !roster[*id].is_in_gang());
        let Some((id, queue)) =
            surge.and_then(|id| Some((id, view.node(Some(books.line_of(id)?.0))?)))
        else {
            continue;
        };
        drop(view);
        (scheduler.model.books).note(tree, Notes::heed_details);
        serve_surge(scheduler, tree, queue, id);
    }
}

fn serve_surge(scheduler: &mut Scheduler, tree: TreeId, queue: NodeId, id: MemberId) {
    let Some(view) = scheduler.view(tree) else {
        return;
    };
    let roster = &view.model.roster;
    match view.queue(queue).spec.rollout {
        RolloutPolicy::Wait => {}
        RolloutPolicy::Swap => {
            let Some((offer, victim)) = rollouts::swap(&view, id, queue) else {
                return;
            };
            // The seat passes to the new pod, and with it the place in line.
            let (own, old) = (
                roster[id].ticket().history,
                roster[victim.members[0]].ticket().history,
            );
            let queued_at = own.queued_at.min(old.queued_at);
            let victim = (!view.settled.fits(queue, &offer.charge)).then_some(victim);
            drop(view);
            (scheduler.model.roster).set_history(id, History { queued_at, ..own });
            place(scheduler, &offer, victim.as_slice(), None);
        }
        RolloutPolicy::Overdraft => {
            let until = view.model.now + view.model.settings.max_overdraft;
            let offer = rollouts::overdraw(&view, id, queue);
            drop(view);
            offer.inspect(|offer| place(scheduler, offer, &[], Some(until)));
        }
    }
}
