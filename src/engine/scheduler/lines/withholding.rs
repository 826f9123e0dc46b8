//! Notes what is withheld for a blocked workload, for the rest of the pass and for reasons.

use crate::engine::books::Withheld;
use crate::engine::ids::{MemberId, QueueId};
use crate::engine::policy::Block;
use crate::engine::quota::Ledger;
use crate::engine::scheduler::Scheduler;

pub fn withhold(scheduler: &mut Scheduler, member: MemberId, queue: QueueId, block: &Block) {
    let (Block::Short { charge, .. }, Some(books)) =
        (block, scheduler.model.books.tree(queue.tree))
    else {
        return;
    };
    let (settled, node) = (books.ledger(Ledger::Settled), queue.node);
    let borrows = !settled.within_nominal(node, charge);
    let capped = |(pair, amount): (_, i128)| {
        let limit = settled
            .tree()
            .borrowing_limit(node, pair)
            .filter(|_| borrows);
        (
            pair,
            limit.map_or(amount, |limit| {
                amount.min(settled.unused(node, pair) + limit)
            }),
        )
    };
    let withheld = Withheld {
        member,
        short: settled.shortfall(node, charge),
        charge: charge.iter().map(capped).collect(),
    };
    drop(settled);
    scheduler.model.books.withhold(queue, withheld);
}
