//! Which queues a preemptor may take from, and up to which priority.

use std::cmp::Reverse;

use smallvec::SmallVec;

use crate::engine::State;
use crate::engine::quota::{Charge, NodeId, Share};
use crate::engine::spec::{Reclaim, Within};

/// Under fair sharing, a shortlist draws on at least this many queues under each junction.
const RICHEST_QUEUES: usize = 4;

#[derive(Clone, Copy)]
pub struct Source {
    pub queue: NodeId,
    /// The lowest node above both this queue and the preemptor's.
    pub junction: NodeId,
    /// The preemptor's side of the junction has room for the whole request.
    pub covered: bool,
    pub max_priority: i32,
}

/// The other children of one junction.
pub struct Opening {
    own_side: Source,
    /// Only a higher share than this can be made to give way.
    floor: Option<Share>,
    /// Victims under a lower junction would lower the floor.
    may_sink: bool,
}

#[derive(Default)]
pub(super) struct Sources {
    pub list: Vec<Source>,
    /// Queues with lower shares were left out.
    pub partial: bool,
}

impl State {
    pub fn own_source(&self, queue: NodeId, priority: i32) -> Option<Source> {
        let max_priority = match self.queues[queue].spec.preemption.within {
            Within::Never => None,
            Within::LowerPriority => priority.checked_sub(1),
            Within::LowerOrNewerEqualPriority => Some(priority),
        }?;
        Some(Source {
            queue,
            junction: queue,
            covered: false,
            max_priority,
        })
    }

    /// Where the preemptor may look beyond its own queue, from the nearest junction up. `own` is
    /// the most that victims in its own queue could free.
    pub fn reach(
        &mut self,
        queue: NodeId,
        priority: i32,
        charge: &Charge,
        contested: &Charge,
        own: &Charge,
    ) -> SmallVec<[Opening; 2]> {
        let mut openings = SmallVec::new();
        let policy = self.queues[queue].spec.preemption;
        let limit = match policy.reclaim {
            Reclaim::Never => None,
            Reclaim::LowerPriority => priority.checked_sub(1),
            Reclaim::Any => Some(i32::MAX),
        };
        let lowest = self.queues.tree(queue).lowest_priority();
        let reaches_anybody = |limit: &i32| lowest.is_some_and(|lowest| lowest <= *limit);
        let Some(limit) = limit.filter(reaches_anybody) else {
            return openings;
        };
        let while_borrowing = policy.borrow_threshold.zip(priority.checked_sub(1));
        let while_borrowing = while_borrowing
            .map(|(a, b)| a.min(b).min(limit))
            .filter(reaches_anybody);

        let fair = self.settings.fair_sharing.is_some();
        let net = charge.minus(own);
        let may_end_within_nominal = !own.is_empty()
            && self.forest.within_nominal(queue, &net)
            && (policy.borrow_threshold.is_some() || !self.forest.at_nominal(queue, contested));
        // Unless it may be owed the quota, the preemptor's share rules out the smaller sides.
        let by_share = fair
            && !own.exceeds(charge)
            && !self.forest.within_nominal(queue, &net.among(contested));
        let cover = self.forest.lowest_cover(queue, charge);

        let (mut side, mut covered) = (queue, false);
        while let Some(junction) = self.forest.parent(side) {
            covered |= cover == Some(side);
            let reclaims = fair || covered || may_end_within_nominal;
            let floor = by_share.then(|| self.forest.supposing(queue, &net, |f| f.share(side)));
            let may_sink = !openings.is_empty();
            if let Some(max_priority) = reclaims.then_some(limit).or(while_borrowing)
                && (may_sink
                    || floor.is_none_or(|floor| self.forest.highest_share_under(junction) > floor))
            {
                let own_side = Source {
                    queue: side,
                    junction,
                    covered,
                    max_priority,
                };
                openings.push(Opening {
                    own_side,
                    floor,
                    may_sink,
                });
            }
            side = junction;
        }
        openings
    }

    /// Adds the borrowing queues of an opening. Fair sharing takes from the highest shares first,
    /// so it needs only enough of those to fill a shortlist.
    pub(super) fn add_borrowers(
        &self,
        opening: Opening,
        contested: &Charge,
        length: usize,
        sources: &mut Sources,
    ) {
        let own_side = opening.own_side;
        // A sinking floor rarely decides, and is too dear to try on every queue of a large tree.
        let hopeful = opening.may_sink && length == self.settings.shortlist;
        let floor = opening.floor.filter(|_| !hopeful);
        let (forest, fair) = (&self.forest, self.settings.fair_sharing.is_some());
        let borrowers_under = |node| {
            let children = forest.children(node).iter().copied();
            let mut found: Vec<NodeId> = children
                .filter(|child| forest.borrows_any(*child, contested))
                .collect();
            if fair {
                found.sort_by_cached_key(|child| (forest.share(*child), Reverse(*child)));
            }
            found
        };
        let mut open = borrowers_under(own_side.junction);
        open.retain(|node| {
            *node != own_side.queue && floor.is_none_or(|floor| forest.share(*node) > floor)
        });
        let (mut queues, mut holders) = (0, 0);
        while let Some(node) = open.pop() {
            if fair && queues >= RICHEST_QUEUES && holders >= length {
                sources.partial = true;
                return;
            }
            match self.queues.get(node) {
                Some(queue) if queue.fault.is_none() => {
                    sources.list.push(Source {
                        queue: node,
                        ..own_side
                    });
                    queues += 1;
                    if fair {
                        holders += queue
                            .holders
                            .up_to(own_side.max_priority)
                            .take(length)
                            .count();
                    }
                }
                Some(_) => {}
                None => open.append(&mut borrowers_under(node)),
            }
        }
    }
}
