//! For whom free quota is collected, so that later workloads cannot starve it, and whom that binds.

use super::assess::assess;
use super::forecast::MAX_REQUESTS;
use super::{Ask, Block, Mode, Verdict, View};
use crate::engine::ids::{MemberId, NodeId};
use crate::engine::quota::Charge;
use crate::engine::spec::Reclaim;

/// The charge of a blocked workload that others may not overtake, provided that its way will clear
/// by itself: a strict queue's head that could not take back what others borrow, one that has
/// been overtaken for too long, or one that waits for its victims to come of age.
pub fn withholds<'a>(
    view: &View,
    id: MemberId,
    queue: NodeId,
    block: &'a Block,
) -> Option<&'a Charge> {
    let Block::Short { charge, obstacles } = block else {
        return None;
    };
    let (model, spec) = (view.model, &view.queue(queue).spec);
    let guards_nominal =
        spec.strict_fifo && obstacles.entitled && spec.preemption.reclaim != Reclaim::Any;
    let is_first = || view.books.notes().withheld_for(queue, charge).is_none();
    let starves = || {
        model.now.since(model.roster[id].ticket().history.queued_at) >= spec.max_bypass.0
            && is_first()
    };
    let awaits_end = (guards_nominal || starves()) && view.lasting().fits(queue, charge);
    (awaits_end || (obstacles.too_young_until.is_some() && is_first())).then_some(charge)
}

/// What another queue withholds binds this one only where it borrows.
pub(super) fn withheld_elsewhere(view: &View, queue: NodeId, charge: &Charge) -> Option<MemberId> {
    let notes = view.books.notes();
    let mut withheld = notes.all_withheld().peekable();
    let intrudes = withheld.peek().is_some()
        && !view.settled.within_nominal(queue, charge)
        && !notes.with_withheld(view.settled.tree()).fits(queue, charge);
    let (_, first) = intrudes.then(|| withheld.find(|(_, one)| one.charge.overlaps(charge)))??;
    Some(first.member)
}

/// The member ahead in the asker's line that a scan would withhold some of `charge` for. A pass
/// leaves no note of that in a queue which it had no need to scan.
pub(super) fn withheld_ahead(view: &View, ask: &Ask, charge: &Charge) -> Option<MemberId> {
    let (queue, own) = (ask.queue, view.model.roster[ask.leader].rank(ask.leader));
    let heads = view.books.queue(queue).line().heads().take(MAX_REQUESTS);
    let ahead = heads.take_while(|head| *head < own && !view.tree.is_usage_based(queue));
    ahead.map(|head| head.member).find(|id| {
        let Verdict::Blocked(block) = assess(view, &Ask::new(view, *id, queue, Mode::Scan)) else {
            return false;
        };
        withholds(view, *id, queue, &block)
            .is_some_and(|needs| view.settled.shortfall(queue, needs).overlaps(charge))
    })
}
