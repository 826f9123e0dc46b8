//! Lets a stage's later pods into the line while its first ones run, and gives their room back.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::api::{Name, PartRole, Quantity, Reservation, Resources};
use crate::engine::books::{Entry, Position};
use crate::engine::ids::MemberId;
use crate::engine::model::Model;
use crate::engine::outbox::Task;
use crate::engine::policy::limits;
use crate::engine::policy::stages::{has_room, has_started, has_succeeded, room_deadline};

/// For any of the first pods, when their gang has changed.
pub fn review_later_pods(model: &mut Model, first: MemberId) {
    let mut later = model.roster.later_pods(first).peekable();
    let may_go = later.peek().is_some() && has_started(model, first);
    let is_misplaced = |pod: &MemberId| match model.books[*pod].position {
        Position::Parked(_) => may_go,
        Position::InLine { .. } | Position::Placed(_) => !may_go,
        _ => false,
    };
    let misplaced = Vec::from_iter(later.filter(is_misplaced));
    model.roster.mark(misplaced);
}

/// The anchor keeps only the room that no finished set has used, and none once the time for its
/// later pods is over. That follows from the pods, so it is also found after a restart.
pub fn review_room(model: &mut Model, first: MemberId) {
    let holds_room = |id: &MemberId| {
        matches!(model.books[*id].position, Position::Running { .. }) && has_room(model, *id)
    };
    let Some(anchor) = model
        .roster
        .first_pods(first)
        .iter()
        .copied()
        .find(holds_room)
    else {
        return;
    };
    model
        .timers
        .set_deadline(anchor, limits::deadline(model, anchor));
    let entry = &model.books[anchor];
    let is_over = room_deadline(model, anchor).is_some_and(|until| until <= model.now);
    let used = (!is_over).then(|| used_up(model, anchor));
    if let Some(grant) = entry
        .grant
        .as_ref()
        .and_then(|grant| with_less_room(grant, used.as_ref()))
    {
        let entry = Entry {
            position: Position::Running { unsaved: true },
            queue: entry.queue,
            grant: Some(Arc::new(grant)),
        };
        model.submit(Task::Adopt(anchor));
        model.transition(anchor, entry);
    }
}

/// A set counts once all of it has ended, so that the anchor is written once for it.
fn used_up(model: &Model, anchor: MemberId) -> Resources {
    let roster = &model.roster;
    let later = || {
        roster
            .later_pods(anchor)
            .filter_map(|id| Some((&roster[id], roster[id].part()?)))
    };
    let at_work = BTreeSet::from_iter(
        later()
            .filter(|(pod, _)| !pod.has_departed())
            .map(|(_, part)| &part.set),
    );
    let done = later().filter(|(pod, part)| {
        has_succeeded(pod) && part.role == PartRole::Later && !at_work.contains(&part.set)
    });
    let shares = done.filter_map(|(pod, _)| pod.fact().reservation.as_ref()?.from_parent.as_ref());
    let own = shares.filter(|share| share.parent == roster[anchor].fact().uid);
    own.fold(Resources::default(), |sum, share| sum.plus(&share.amounts))
}

/// The grant with its room cut to the original size less `used`, or to nothing with `None`. Returns
/// `None` if the room is that small already.
fn with_less_room(grant: &Reservation, used: Option<&Resources>) -> Option<Reservation> {
    let mut smaller = grant.clone();
    let (part, room) = (
        smaller.part.as_mut()?,
        &mut Arc::make_mut(smaller.charged_to.as_mut()?).reserved_for_children,
    );
    if part.first_room.is_empty() {
        part.first_room = room.clone();
    }
    let of = |all: &Resources, resource: &Name| all.get(resource).map_or(0, |own| own.millis());
    let left = room.iter().filter_map(|(resource, amount)| {
        let left = amount
            .millis()
            .min(of(&part.first_room, resource) - of(used?, resource));
        (left > 0).then(|| (resource.clone(), Quantity::from_millis(left)))
    });
    let left: Resources = left.collect();
    let is_smaller = std::mem::replace(room, left) != *room;
    is_smaller.then_some(smaller)
}
