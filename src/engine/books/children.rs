//! Room that a parent pod reserves for the pods it will make.
//!
//! A running parent is charged for its room, and a child only for what does not fit in it. Once
//! the parent stops, each child pays in full, so no charge is lost.

use super::{Books, Sources};
use crate::api::Resources;
use crate::engine::ids::MemberId;
use crate::engine::quota::Charge;
use crate::engine::roster::Roster;

pub(super) fn any_waits(books: &Books, roster: &Roster, parent: MemberId) -> bool {
    (roster.children_of(parent)).any(|child| books[child].position.is_in_line())
}

/// The parent whose room the pod may draw on. Gangs and pods with room of their own pay in full.
pub fn parent_with_room(books: &Books, roster: &Roster, child: MemberId) -> Option<MemberId> {
    let may_draw = |_: &_| !roster[child].is_in_gang() && roster[child].demand().reserve.is_empty();
    paying_parent(books, roster, child).filter(may_draw)
}

fn paying_parent(books: &Books, roster: &Roster, child: MemberId) -> Option<MemberId> {
    let id = roster[child].parent()?;
    let parent = &books[id];
    let pays = parent.position.is_running() && parent.queue == books[child].queue;
    (pays && !parent.assignment()?.reserved_for_children.is_empty()).then_some(id)
}

/// What the child's parent is paying for.
pub fn drawn<'a>(books: &'a Books, roster: &Roster, child: MemberId) -> Option<&'a Resources> {
    let entry = &books[child];
    let (share, at) = (entry.grant.as_ref()?.from_parent.as_ref()?, &entry.position);
    let is_charged = at.is_placed() || at.is_running() || at.is_stopping();
    let parent = paying_parent(books, roster, child).filter(|_| is_charged)?;
    // The child or its parent may since have been found on a node of another flavor.
    let (own, theirs) = (
        &entry.assignment()?.flavors,
        &books[parent].assignment()?.flavors,
    );
    let is_in_room = (share.amounts.iter()).all(|(resource, _)| {
        theirs
            .get(resource)
            .is_none_or(|flavor| own.get(resource) == Some(flavor))
    });
    (roster[parent].fact().uid == share.parent && is_in_room).then_some(&share.amounts)
}

/// The part of the parent's room that no other child uses.
pub fn free_room(books: &Books, sources: Sources, child: MemberId) -> Charge {
    let Sources { config, roster, .. } = sources;
    let free = parent_with_room(books, roster, child).and_then(|parent| {
        let (queue, granted) = (
            config.queue(books[parent].queue?)?,
            books[parent].assignment()?,
        );
        let room = queue.price(
            config.pairs(),
            &granted.flavors,
            &granted.reserved_for_children,
        );
        Some(room.minus(&drawn_by(books, sources, roster.children_of(parent))))
    });
    free.unwrap_or_default()
}

/// What stays charged when these pods go: the share of their children that run on.
pub fn left_behind(books: &Books, sources: Sources, pods: &[MemberId]) -> Charge {
    let children = pods.iter().flat_map(|id| sources.roster.children_of(*id));
    let runs_on = |child: &MemberId| !pods.contains(child) && !books[*child].position.is_stopping();
    drawn_by(books, sources, children.filter(runs_on))
}

fn drawn_by(books: &Books, sources: Sources, children: impl Iterator<Item = MemberId>) -> Charge {
    let shares =
        children.filter_map(|id| drawn(books, sources.roster, id).zip(books[id].assignment()));
    let amounts = shares.flat_map(|(amounts, granted)| {
        amounts.iter().filter_map(move |(resource, amount)| {
            let flavor = granted.flavors.get(resource)?;
            Some((
                sources.config.pairs().find(flavor, resource)?,
                amount.millis(),
            ))
        })
    });
    amounts.collect()
}
