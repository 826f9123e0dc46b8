//! Keeps the room of a running Job: the quota for the pods of its quorum that it does not have.

use std::sync::Arc;

use super::Scheduler;
use super::places::accept;
use crate::api::{History, Reservation};
use crate::engine::books::{Entry, Position};
use crate::engine::facts::Readiness;
use crate::engine::ids::MemberId;
use crate::engine::model::Model;
use crate::engine::policy::assess::assess;
use crate::engine::policy::{Ask, Block, Mode, Verdict, View, jobs};
use crate::engine::quota::{Charge, Ledger};

/// Sizes the room for what the Job lacks now. It follows from the pods, so a restart finds it.
pub fn review_room(scheduler: &mut Scheduler, room: MemberId) {
    let Scheduler { model, claims, .. } = scheduler;
    let Position::Held { until } = model.books[room].position else {
        return;
    };
    let running = model.mates(room, |pod| pod.position.is_running() && pod.queue.is_some());
    let holding = running.len() + model.mates(room, |pod| pod.position.is_placed()).len();
    let missing = jobs::quorum(model, room).saturating_sub(supplied(model, room, running.first()));
    let until = (holding == 0).then(|| until.unwrap_or(model.now + jobs::patience(missing)));

    let lead = running.first().copied();
    let Entry { queue, grant, .. } = model.books[lead.unwrap_or(room)].clone();
    let is_open = queue
        .and_then(|queue| model.config.queue(queue))
        .is_some_and(|queue| queue.fault.is_none());
    let is_kept = match lead {
        Some(lead) => model.books[room].queue == queue || fits(model, lead, missing),
        None => {
            let is_evicted =
                |pod: &MemberId| claims.is_victim(*pod) && !model.roster[*pod].has_departed();
            let stopping = model.mates(room, |pod| pod.position.is_stopping());
            // A Job that was resumed with a parallelism of 0 has never been given quota.
            let is_granted = jobs::current_run(model, room).is_none_or(|run| run.quorum > 0);
            until.is_none_or(|until| model.now < until)
                && !stopping.iter().any(is_evicted)
                && (is_granted || missing == 0)
        }
    };
    if let Some(lead) = lead {
        take_after_pods(model, room, lead, &running);
    }
    if !(is_open && is_kept) {
        return model.drop_room(room);
    }
    let demand = lead.map(|lead| model.roster[lead].demand().clone());
    let grant = lead
        .and_then(|lead| in_own_flavors(model, room, lead))
        .or(grant);
    model.roster.set_room(room, missing, demand);
    model.timers.set_deadline(room, until);
    model.transition(
        room,
        Entry {
            position: Position::Held { until },
            queue,
            grant,
        },
    );
}

/// The lead's grant with the room's flavors, if those differ and would do. An extra may run in
/// another flavor, which need not have quota for more.
fn in_own_flavors(model: &Model, room: MemberId, lead: MemberId) -> Option<Arc<Reservation>> {
    let (own, other) = (&model.books[room], &model.books[lead]);
    let (flavors, theirs) = (&own.assignment()?.flavors, &other.assignment()?.flavors);
    let is_kept = own.queue == other.queue
        && flavors != theirs
        && (theirs.iter()).all(|(resource, _)| flavors.get(resource).is_some());
    is_kept.then(|| Some(Arc::new(other.grant.as_ref()?.in_flavors(flavors.clone()))))?
}

/// Points an empty room at the flavors in which the pod of `entry` is about to free quota.
pub fn note_departure(model: &mut Model, pod: MemberId, entry: &Entry) {
    let is_empty = |room: &MemberId| {
        let own = &model.books[*room];
        own.position.is_held() && own.queue == entry.queue && model.roster[*room].pods() == 0
    };
    let room = model.roster.job_member(pod).filter(is_empty);
    if let Some((room, granted)) = room.zip(entry.assignment()) {
        let own = model.books[room].clone();
        let grant =
            (own.grant.as_ref()).map(|own| Arc::new(own.in_flavors(granted.flavors.clone())));
        model.transition(room, Entry { grant, ..own });
    }
}

/// How many of the Job's pods need no room. Once one runs, those include any that an edit has put
/// in another queue or gang: the Job will not replace them.
fn supplied(model: &Model, room: MemberId, lead: Option<&MemberId>) -> u32 {
    let Some(replicas) = model.roster.replicas(&model.roster[room].owner_key()) else {
        return 0;
    };
    let Some(lead) = lead.map(|lead| &model.books[*lead]) else {
        return replicas.holding();
    };
    let mut heirs = model.mates(room, |pod| {
        pod.position.is_in_line() && pod.queue == lead.queue
    });
    heirs.retain(|pod| model.roster[*pod].demand().never_preempt == lead.is_pinned());
    replicas.present().saturating_sub(heirs.len() as u32)
}

/// Whether there is quota for that many more pods like this one.
fn fits(model: &Model, pod: MemberId, count: u32) -> bool {
    model.books.posting(pod).is_some_and(|posting| {
        let (queue, charge) = (
            posting.queue,
            model.books.own_charge(model.sources(), pod).times(count),
        );
        (model.books.tree(queue.tree))
            .is_some_and(|books| books.ledger(Ledger::Settled).fits(queue.node, &charge))
    })
}

/// The template was only an estimate of what the pods now show.
fn take_after_pods(model: &mut Model, room: MemberId, lead: MemberId, running: &[MemberId]) {
    let roster = &mut model.roster;
    roster.set_route(
        room,
        roster[lead].local_queue().cloned(),
        roster[lead].priority(),
    );
    if running
        .iter()
        .all(|pod| roster[*pod].fact().readiness == Readiness::Ready)
    {
        let history = roster[room].ticket().history;
        roster.set_history(
            room,
            History {
                ready_timeouts: 0,
                ..history
            },
        );
    }
}

/// Gives the Job's pods the room that was kept for them. They pay what they really ask for.
pub fn serve_from_room(scheduler: &mut Scheduler, room: MemberId) {
    let model = &scheduler.model;
    let Some(lineup) = model.roster.workload(room).lineup() else {
        return;
    };
    let (queue, pods) = (model.books[room].queue, model.roster[room].pods());
    let is_in_line = |pod: &&MemberId| model.books.line_of(**pod).map(|line| line.0) == queue;
    let leader = lineup.quorum.first().filter(is_in_line).copied();
    let (Some(leader), Some(view), 1..) = (
        leader,
        queue.and_then(|queue| scheduler.view(queue.tree)),
        pods,
    ) else {
        return;
    };
    let is_start = !lineup.replaces_lost;
    let used = if is_start {
        pods
    } else {
        pods.min(lineup.quorum.len() as u32)
    };
    let verdict = in_room(&view, room, leader, used);
    drop(view);

    let model = &mut scheduler.model;
    match verdict {
        Some(Verdict::Blocked(Block::Deferred)) => {}
        // The pods are larger than their template. They wait whole, and hold nothing meanwhile.
        Some(Verdict::Blocked(_)) if is_start => model.drop_room(room),
        Some(Verdict::Blocked(_)) | None => {}
        Some(verdict) => {
            model.roster.set_room(room, pods - used, None);
            model.repost(room);
            accept(scheduler, verdict);
        }
    }
}

/// The verdict on the leader's quorum, were the room of that many pods free.
fn in_room(view: &View, room: MemberId, leader: MemberId, pods: u32) -> Option<Verdict> {
    let (model, books) = (view.model, &view.model.books);
    let (queue, all) = (
        view.node(books[room].queue)?,
        i128::from(model.roster[room].pods()),
    );
    let share = |(pair, amount)| (pair, amount / all * i128::from(pods));
    let freed: Charge = books
        .own_charge(model.sources(), room)
        .iter()
        .map(share)
        .collect();
    let ask = Ask::new(view, leader, queue, Mode::Ahead).succeeding(view, room);
    Some(in_place_of(view, ask, freed, books[room].is_pinned()))
}

/// The verdict, were `freed` given back. Only if that is not enough may it preempt.
pub fn in_place_of(view: &View, mut ask: Ask, freed: Charge, is_pinned: bool) -> Verdict {
    let view = view.supposing(view.settled.without(ask.queue, &freed));
    ask.inherited = freed.clone();
    if is_pinned {
        ask.unpinned = freed;
    }
    match assess(&view, &ask) {
        Verdict::Blocked(_) => {
            ask.mode = Mode::AheadPreempting;
            assess(&view, &ask)
        }
        verdict => verdict,
    }
}
