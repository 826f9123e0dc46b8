//! The first candidates in the order of their use, so that a plan need not read a whole tree.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;

use super::rule::{self, Protection, Source};
use super::sources::Sources;
use super::{Candidate, Obstacles, shared};
use crate::engine::ids::{FixedSet, MemberId};
use crate::engine::policy::{Ask, View};
use crate::engine::quota::Charge;

#[derive(Default)]
pub(super) struct Shortlist {
    /// Sorted by tier, then newest first. Empty if no plan can be made from them.
    pub candidates: Vec<Candidate>,
    pub more_in_own_queue: bool,
    pub more_elsewhere: bool,
}

impl Shortlist {
    pub fn is_complete(&self) -> bool {
        !self.more_in_own_queue && !self.more_elsewhere
    }

    fn frees(&self) -> Charge {
        let amounts = self.candidates.iter().flat_map(|one| one.frees.iter());
        amounts.collect()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Bounds<'a> {
    /// Up to this many candidates come from the preemptor's own queue, and as many from the others.
    pub length: usize,
    pub left_out: Option<&'a FixedSet<MemberId>>,
}

pub(super) fn make(
    view: &View,
    ask: &Ask,
    charge: &Charge,
    contested: &Charge,
    bounds: Bounds,
    obstacles: &mut Obstacles,
) -> Shortlist {
    let (mut list, length) = (Shortlist::default(), bounds.length);
    let (queue, priority) = (ask.queue, view.model.roster[ask.leader].priority());
    let own = rule::own_source(view, queue, priority).ok();
    let found = &mut list.candidates;
    list.more_in_own_queue = gather(
        view,
        ask,
        own.as_slice(),
        contested,
        bounds,
        obstacles,
        found,
    );

    let mut sources = Sources::default();
    for opening in rule::reach(view, queue, priority, charge, contested, &list.frees()) {
        sources.add_borrowers(view, opening, contested, length);
    }
    let (own, found) = (list.candidates.len(), &mut list.candidates);
    list.more_elsewhere = gather(
        view,
        ask,
        &sources.list,
        contested,
        bounds,
        obstacles,
        found,
    ) || sources.partial;

    // The queues with the highest shares gave too few candidates. Emptying the list makes the
    // caller try a longer one, which reaches the queues that were left out.
    let too_few = sources.partial && 2 * (list.candidates.len() - own) < length;
    if too_few || contested.exceeds(&list.frees()) {
        list.candidates.clear();
    }
    list.candidates
        .sort_by_cached_key(|candidate| (candidate.tier(), Reverse(candidate.started)));
    list
}

/// Merges the holders of the sources: by tier, or under fair sharing one from each in turn.
/// Returns whether it stopped short of the last.
fn gather(
    view: &View,
    ask: &Ask,
    sources: &[Source],
    contested: &Charge,
    Bounds { length, left_out }: Bounds,
    obstacles: &mut Obstacles,
    found: &mut Vec<Candidate>,
) -> bool {
    if sources.is_empty() {
        return false;
    }
    let holders = |source: &Source| {
        view.books
            .queue(source.queue)
            .holders()
            .up_to(source.max_priority)
    };
    let mut streams: SmallVec<[_; 1]> = sources.iter().map(holders).collect();
    let mut next_of = |index: usize, taken: usize| {
        let holding = streams[index]
            .find(|next| !left_out.is_some_and(|set| set.contains(&next.member.0)))?;
        let turn = match view.model.settings.fair_sharing {
            Some(_) => taken,
            None => usize::from(!sources[index].covered),
        };
        Some(Reverse((holding.running, turn, holding, index)))
    };
    let mut heads: BinaryHeap<_> = (0..sources.len()).filter_map(|i| next_of(i, 0)).collect();
    if !heads.is_empty() {
        // Candidates are large, and growing the list would copy them again and again.
        found.reserve(length.min(64));
    }
    let mut seen = FixedSet::default();
    let enough = found.len().saturating_add(length);
    let is_gone = |id| {
        view.supposed
            .is_some_and(|supposed| supposed.gone.contains(&id))
    };
    while found.len() < enough
        && let Some(Reverse((_, turn, holding, index))) = heads.pop()
    {
        let source = &sources[index];
        let id = holding.member.0;
        let before = found.len();
        if !seen.contains(&id) && !is_gone(id) && !rule::is_senior(view, ask, source, id) {
            let candidate = Candidate::of(view, id, source.queue);
            seen.extend(candidate.mates(view, id));
            let larger = shared::with_other_users(view, &candidate);
            let mut offer = |candidate: Candidate| {
                if candidate.frees.overlaps(contested) {
                    let judged = rule::judge(view, ask, source, candidate);
                    obstacles.kinship |= matches!(judged, Err(Protection::SameWorkload));
                    found.extend(judged.ok());
                }
            };
            offer(candidate);
            larger.into_iter().for_each(offer);
        }
        heads.extend(next_of(index, turn + usize::from(found.len() > before)));
    }
    let arrived = view
        .supposed
        .into_iter()
        .flat_map(|supposed| &supposed.arrived);
    for holder in arrived.filter(|holder| holder.frees.overlaps(contested)) {
        let source = sources.iter().find(|source| source.queue == holder.queue);
        found.extend(source.and_then(|source| rule::judge(view, ask, source, holder.clone()).ok()));
    }
    !heads.is_empty()
}
