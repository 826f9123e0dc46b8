//! Which members of a gang ask for quota together, and why the others wait.

use crate::api::names;
use crate::engine::facts::PodPhase;
use crate::engine::ids::{MemberId, Members};
use crate::engine::model::Model;
use crate::engine::reason::{Reason, Wait};
use crate::engine::roster::Lineup;

/// A gang is evicted through one record, which holds at most this many victims.
pub const MAX_GANG_SIZE: usize = 1000;

/// A placed member of the gang that has lost one of those that it took its place with.
pub fn broken_place(model: &Model, any: MemberId) -> Option<MemberId> {
    let placed = model.mates(any, |mate| mate.position.is_placed());
    let mut places: Vec<_> = (placed.iter())
        .filter_map(|id| Some((model.books[*id].position.place()?, *id)))
        .collect();
    places.sort_by_key(|(place, _)| place.since);
    let mut shared = places.chunk_by(|a, b| a.0.since == b.0.since);
    Some(shared.find(|all| all.len() < all[0].0.together as usize)?[0].1)
}

/// `was_evicted` says whether a member ended because podgate evicted it.
pub fn review(model: &Model, any: MemberId, was_evicted: impl Fn(MemberId) -> bool) -> Lineup {
    let roster = &model.roster;
    let running = model.mates(any, |mate| mate.position.is_running());
    let placed = model.mates(any, |mate| mate.position.is_placed());
    let mut in_line = model.mates(any, |mate| mate.position.is_in_line());
    in_line.sort_by_key(|id| roster[*id].rank(*id));
    let mut lineup = Lineup {
        replaces_lost: !running.is_empty(),
        ..Lineup::default()
    };
    let Some(&first) = placed.first().or(in_line.first()) else {
        return lineup;
    };

    let (size, is_group) = roster.gang_size(first);
    // A Job leaves the members that have done their part out of what it wants. In a group, each
    // full set of them is an earlier run under the same name.
    let has_finished =
        |id: &&MemberId| roster[**id].fact().phase == PodPhase::Succeeded && !was_evicted(**id);
    let finished = roster
        .workload(any)
        .members()
        .iter()
        .filter(has_finished)
        .count();
    let finished = finished.checked_rem(size).filter(|_| is_group).unwrap_or(0);
    let present = running.len() + finished + placed.len();
    let missing = size.saturating_sub(present);
    let peers: Members = in_line
        .iter()
        .take(missing)
        .chain(&running)
        .copied()
        .collect();

    let checked = check(model, first, &peers, present + in_line.len());
    if checked.is_ok() && placed.is_empty() {
        lineup.quorum = in_line.iter().copied().take(missing).collect();
    }
    lineup.wait = Some(checked.err().unwrap_or_else(|| {
        let text = format!("the pod's group already has its {size} pods, and this one is extra");
        Wait::new(Reason::GangIncomplete, text)
    }));
    lineup
}

fn check(model: &Model, first: MemberId, peers: &[MemberId], count: usize) -> Result<(), Wait> {
    let (roster, lead) = (&model.roster, &model.roster[first]);
    let (size, _) = roster.gang_size(first);
    let name = (lead.template().group.as_ref()).map_or("of its Job", |group| &group.name);
    if size > MAX_GANG_SIZE {
        let text =
            format!("group {name} has {size} pods, and a gang may have {MAX_GANG_SIZE}; split it");
        return Err(Wait::new(Reason::InvalidPod, text));
    }
    let terms = |id: MemberId| {
        (
            model.books[id].queue,
            roster.gang_size(id),
            roster[id].demand().never_preempt,
        )
    };
    if let Some(other) = peers.iter().find(|id| terms(**id) != terms(first)) {
        let (one, other) = (&lead.fact().name, &roster[*other].fact().name);
        let (size, preemptible) = (names::GROUP_SIZE_ANNOTATION, names::PREEMPTIBLE_ANNOTATION);
        let text = format!(
            "pods {one} and {other} of group {name} differ in their queue, {size} or {preemptible}; make them agree"
        );
        return Err(Wait::new(Reason::InvalidPod, text));
    }
    if count < size {
        let text = format!(
            "group {name} has {count} of {size} pods ready to start, and holds no quota until it is complete"
        );
        return Err(Wait::new(Reason::GangIncomplete, text));
    }
    Ok(())
}
