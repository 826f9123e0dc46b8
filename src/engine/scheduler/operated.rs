//! The room of an operated job, which lasts from its resumption until its first pods have quota.

use super::places::accept;
use super::{Scheduler, jobs};
use crate::engine::books::{Entry, Position};
use crate::engine::ids::{MemberId, Members};
use crate::engine::model::Model;
use crate::engine::policy::jobs::patience;
use crate::engine::policy::{Ask, Block, Mode, Verdict};

/// The entry of a resumed job's member, with its time limit, or without room if that has no use.
pub fn with_room(model: &mut Model, id: MemberId, entry: Entry, is_first_look: bool) -> Entry {
    let (Position::Held { until }, Some(shape)) = (&entry.position, model.roster.job_shape(id))
    else {
        return entry;
    };
    // After a restart, the job's pods may have come and gone long since.
    let since = entry
        .grant
        .as_ref()
        .filter(|_| is_first_look)
        .map_or(model.now, |grant| grant.released_at);
    let pods = shape
        .sets()
        .iter()
        .fold(0_u32, |sum, set| sum.saturating_add(set.min));
    let until = until.unwrap_or(since + patience(pods));
    let queue = entry.queue.and_then(|queue| model.config.queue(queue));
    if model.roster[id].pods() > 0
        && model.now < until
        && queue.is_some_and(|queue| queue.fault.is_none())
        && !has_begun(model, id)
    {
        return Entry {
            position: Position::Held { until: Some(until) },
            ..entry
        };
    }
    model.roster.set_room(id, 0, None);
    Entry {
        position: Position::Held { until: None },
        ..Entry::default()
    }
}

fn has_begun(model: &Model, id: MemberId) -> bool {
    let holds = |pod: MemberId| {
        model.books[pod].position.is_placed() || model.books[pod].position.is_running()
    };
    model.roster.job_pods(id).any(holds)
}

fn rooms(model: &Model, id: MemberId) -> Members {
    let members = model.roster.job_members(id).iter().copied();
    members
        .filter(|room| model.books[*room].position.is_held() && model.roster[*room].pods() > 0)
        .collect()
}

/// For any pod of a stage that has changed.
pub fn review_room(model: &mut Model, pod: MemberId) {
    let rooms = rooms(model, pod);
    if !rooms.is_empty() && has_begun(model, pod) {
        rooms.into_iter().for_each(|room| model.drop_room(room));
    }
}

/// Gives the job's whole room to the first of its stages that is complete.
pub fn serve_from_room(scheduler: &mut Scheduler, room: MemberId) {
    let model = &scheduler.model;
    let (mut rooms, Some(queue)) = (rooms(model, room), model.books[room].queue) else {
        return;
    };
    rooms.retain(|other| model.books[*other].queue == Some(queue));
    let is_in_line = |pod: &MemberId| {
        model
            .books
            .line_of(*pod)
            .is_some_and(|line| line.0 == queue)
    };
    let leader = model.roster.stage_leaders(room).find(is_in_line);
    let verdict = leader
        .zip(scheduler.view(queue.tree))
        .map(|(leader, view)| {
            let ask = Ask::new(&view, leader, queue.node, Mode::Ahead);
            jobs::in_place_of(
                &view,
                ask,
                model.books.charge_of(&rooms),
                model.books[room].is_pinned(),
            )
        });
    // Pods that are larger than their templates wait whole, and hold nothing meanwhile.
    if let Some(verdict) =
        verdict.filter(|verdict| !matches!(verdict, Verdict::Blocked(Block::Deferred)))
    {
        rooms
            .into_iter()
            .for_each(|room| scheduler.model.drop_room(room));
        accept(scheduler, verdict);
    }
}
