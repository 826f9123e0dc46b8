//! Which queues a preemptor may take from, and up to which priority.

use std::cmp::Reverse;

use super::Ask;
use crate::engine::State;
use crate::engine::config::{Reclaim, Within};
use crate::engine::quota::{Charge, NodeId, Share};

/// Under fair sharing, a shortlist draws on at least this many queues under each junction.
const RICHEST_QUEUES: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Source {
    pub queue: NodeId,
    /// The lowest node above both this queue and the preemptor's.
    pub junction: NodeId,
    /// The preemptor's side of the junction has room for the whole request.
    pub covered: bool,
    pub max_priority: i32,
}

#[derive(Default)]
pub(super) struct Sources {
    pub list: Vec<Source>,
    /// Queues with lower shares were left out.
    pub partial: bool,
}

impl State {
    pub(super) fn own_source(&self, ask: &Ask) -> Option<Source> {
        let max_priority = match self.queues[ask.queue].spec.preemption.within {
            Within::Never => None,
            Within::LowerPriority => ask.priority.checked_sub(1),
            Within::LowerOrNewerEqualPriority => Some(ask.priority),
        }?;
        Some(Source {
            queue: ask.queue,
            junction: ask.queue,
            covered: false,
            max_priority,
        })
    }

    /// `own` is the most that victims in the preemptor's own queue could free.
    pub(super) fn sources_elsewhere(
        &mut self,
        ask: &Ask,
        charge: &Charge,
        contested: &Charge,
        own: &Charge,
        length: usize,
    ) -> Sources {
        let mut sources = Sources::default();
        let queue = ask.queue;
        let policy = self.queues[queue].spec.preemption;
        let limit = match policy.reclaim {
            Reclaim::Never => None,
            Reclaim::LowerPriority => ask.priority.checked_sub(1),
            Reclaim::Any => Some(i32::MAX),
        };
        let Some(limit) = limit else {
            return sources;
        };
        let while_borrowing = policy.borrow_threshold.zip(ask.priority.checked_sub(1));
        let while_borrowing = while_borrowing.map(|(a, b)| a.min(b).min(limit));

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
            if let Some(max_priority) = reclaims.then_some(limit).or(while_borrowing)
                && floor.is_none_or(|floor| self.forest.highest_share_under(junction) > floor)
            {
                let source = Source {
                    queue: side,
                    junction,
                    covered,
                    max_priority,
                };
                self.add_borrowers(source, floor, contested, length, &mut sources);
            }
            side = junction;
        }
        sources
    }

    /// Adds the borrowing queues beside `own_side`. Fair sharing takes from the highest shares
    /// first, so it needs only enough of those to fill a shortlist.
    fn add_borrowers(
        &self,
        own_side: Source,
        floor: Option<Share>,
        contested: &Charge,
        length: usize,
        sources: &mut Sources,
    ) {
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
                    (queues, holders) = (queues + 1, holders + queue.holders.len());
                }
                Some(_) => {}
                None => open.append(&mut borrowers_under(node)),
            }
        }
    }
}
