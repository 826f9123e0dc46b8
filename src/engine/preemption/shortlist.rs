//! The first candidates in the order of their use, so that a plan need not read a whole tree.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::sources::{Source, Sources};
use super::{Ask, Candidate, Hindrance};
use crate::engine::State;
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

impl State {
    /// Up to `length` candidates from the preemptor's own queue, and as many from the others.
    pub(super) fn shortlist(
        &mut self,
        ask: &Ask,
        charge: &Charge,
        contested: &Charge,
        length: usize,
        hindrance: &mut Hindrance,
    ) -> Shortlist {
        let mut list = Shortlist::default();
        let (queue, priority) = (ask.queue, self.pods[ask.leader].priority);
        let own = self.own_source(queue, priority);
        let found = &mut list.candidates;
        list.more_in_own_queue =
            self.gather(ask, own.as_slice(), contested, length, hindrance, found);

        let mut sources = Sources::default();
        for opening in self.reach(queue, priority, charge, contested, &list.frees()) {
            self.add_borrowers(opening, contested, length, &mut sources);
        }
        let (own, found) = (list.candidates.len(), &mut list.candidates);
        list.more_elsewhere =
            self.gather(ask, &sources.list, contested, length, hindrance, found) || sources.partial;

        // The richest queues have little to give, so it is the turn of those that were left out.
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
        &self,
        ask: &Ask,
        sources: &[Source],
        contested: &Charge,
        length: usize,
        hindrance: &mut Hindrance,
        found: &mut Vec<Candidate>,
    ) -> bool {
        if sources.is_empty() {
            return false;
        }
        let holders =
            |source: &Source| self.queues[source.queue].holders.up_to(source.max_priority);
        let mut streams: SmallVec<[_; 1]> = sources.iter().map(holders).collect();
        let mut next_of = |index: usize, taken: usize| {
            let holding = streams[index].next()?;
            let turn = match self.settings.fair_sharing {
                Some(_) => taken,
                None => usize::from(!sources[index].covered),
            };
            Some(Reverse((holding.running, turn, holding, index)))
        };
        let mut heads: BinaryHeap<_> = (0..sources.len()).filter_map(|i| next_of(i, 0)).collect();
        let mut seen = FxHashSet::default();
        let enough = found.len().saturating_add(length);
        while found.len() < enough
            && let Some(Reverse((_, turn, holding, index))) = heads.pop()
        {
            let source = &sources[index];
            let candidate = Some(holding)
                .filter(|holding| !self.is_senior(ask, source, *holding))
                .and_then(|holding| self.displaceable(holding.holder.0, source.queue, &mut seen))
                .filter(|candidate| candidate.frees.overlaps(contested))
                .and_then(|candidate| self.eligible(ask, source, candidate, hindrance));
            heads.extend(next_of(index, turn + usize::from(candidate.is_some())));
            found.extend(candidate);
        }
        !heads.is_empty()
    }
}
