//! The queues under a junction that a shortlist draws on.

use std::cmp::Reverse;

use super::rule::{self, Opening, Source};
use crate::engine::ids::NodeId;
use crate::engine::policy::View;
use crate::engine::quota::Charge;

/// Under fair sharing, a shortlist draws on at least this many queues under each junction.
const RICHEST_QUEUES: usize = 4;

#[derive(Default)]
pub(super) struct Sources {
    pub list: Vec<Source>,
    /// Queues with lower shares were left out.
    pub partial: bool,
}

impl Sources {
    /// Fair sharing takes from the highest shares first, so it needs only enough of those to fill
    /// a shortlist of `length`.
    pub fn add_borrowers(
        &mut self,
        view: &View,
        opening: Opening,
        contested: &Charge,
        length: usize,
    ) {
        let (own_side, settled) = (opening.own_side, &view.settled);
        // Victims nearer by may lower the preemptor's share, and so let it outrank more queues here.
        // That rarely decides and costs a look at every queue, so only the first try allows for it.
        let hopeful = opening.may_sink && length <= view.model.settings.shortlist;
        let floor = opening.floor.filter(|_| !hopeful);
        let borrowers_under = |node| {
            let children = settled.tree().children(node).iter().copied();
            let mut found: Vec<NodeId> = children
                .filter(|child| rule::gives_way(view, *child, contested).is_ok())
                .collect();
            if view.is_fair() {
                found.sort_by_cached_key(|child| (settled.share(*child), Reverse(*child)));
            }
            found
        };
        let mut open = borrowers_under(own_side.junction);
        open.retain(|node| {
            *node != own_side.queue && floor.is_none_or(|floor| settled.share(*node) > floor)
        });
        let (mut queues, mut holders) = (0, 0);
        while let Some(queue) = open.pop() {
            if view.is_fair() && queues >= RICHEST_QUEUES && holders >= length {
                self.partial = true;
                return;
            }
            if view.tree.queue(queue).is_none() {
                open.append(&mut borrowers_under(queue));
                continue;
            }
            self.list.push(Source { queue, ..own_side });
            queues += 1;
            if view.is_fair() {
                let reached = view
                    .books
                    .queue(queue)
                    .holders()
                    .up_to(own_side.max_priority);
                holders += reached.take(length).count();
            }
        }
    }
}
