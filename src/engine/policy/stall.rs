//! A quick proof that nothing in a queue's line can move, so that a pass may skip the queue.
//!
//! It errs on one side only: a queue that it cannot rule out is assessed as usual.

use smallvec::SmallVec;

use super::View;
use super::flavors::needs;
use super::preemption::rule;
use crate::engine::books::{Class, LeastRequest, Stall};
use crate::engine::config::FlavorGroup;
use crate::engine::ids::{MemberId, NodeId};
use crate::engine::quota::Charge;

/// Whether nothing in the line can move, or needs quota withheld for it.
pub fn is_stalled(view: &View, queue: NodeId) -> bool {
    is_blocked(view, queue, true)
}

pub fn cannot_move(view: &View, queue: NodeId) -> bool {
    is_blocked(view, queue, false)
}

fn is_blocked(view: &View, queue: NodeId, may_withhold: bool) -> bool {
    let Stall::Behind {
        least,
        starving_from,
    } = view.books.notes().stall(queue)
    else {
        return false;
    };
    let starving = may_withhold && view.model.now >= *starving_from;
    least.iter().all(
        |LeastRequest {
             charge,
             own,
             priority,
         }| {
            let contested = view.settled.shortfall(queue, charge);
            contested.exceeds(own)
                && !(starving && view.lasting().fits(queue, charge))
                && rule::reach(view, queue, *priority, charge, &contested, own).is_empty()
        },
    )
}

/// For a line that has been found blocked from end to end.
pub fn examine(view: &View, queue: NodeId) -> Stall {
    find(view, queue).unwrap_or(Stall::Unprovable)
}

fn find(view: &View, queue: NodeId) -> Option<Stall> {
    let spec = Some(&view.queue(queue).spec).filter(|spec| !spec.strict_fifo)?;
    let line = view.books.queue(queue).line();
    let is_at_most = |one: &LeastRequest, other: &LeastRequest| {
        one.priority >= other.priority && !one.charge.exceeds(&other.charge)
    };
    let mut least = SmallVec::<[LeastRequest; 1]>::new();
    for head in line.heads() {
        let priority = head.priority.0;
        for charge in tightest_charges(view, queue, head.member)? {
            let own = Charge::default();
            let mut request = LeastRequest {
                charge,
                own,
                priority,
            };
            if !least.iter().any(|other| is_at_most(other, &request)) {
                least.retain(|other| !is_at_most(&request, other));
                // Past a shortlist's length, adding up takes longer than a plan takes to make.
                let most = view.model.settings.shortlist;
                request.own = rule::held_within_reach(view, queue, priority, most)?;
                least.push(request);
            }
        }
    }
    let oldest = line.heads().map(|head| head.queued_at).min()?;
    Some(Stall::Behind {
        least,
        starving_from: oldest + spec.max_bypass.0,
    })
}

/// What the pod needs in each flavor of one resource group, preferably one that is full.
fn tightest_charges(view: &View, queue: NodeId, id: MemberId) -> Option<SmallVec<[Charge; 1]>> {
    let (_, Class::Alike { pods, .. }) = view.model.books.line_of(id)? else {
        return None;
    };
    let demand = view.model.roster[id].demand();
    let in_group = |group: &FlavorGroup| -> SmallVec<[Charge; 1]> {
        let flavors = group.flavors.iter();
        flavors
            .map(|flavor| needs(group, flavor, &demand.total, pods as usize))
            .collect()
    };
    let groups = view.queue(queue).groups.iter().map(in_group);
    groups
        .filter(|charges| charges.first().is_some_and(|charge| !charge.is_empty()))
        .min_by_key(|charges| charges.iter().any(|one| view.settled.fits(queue, one)))
}
