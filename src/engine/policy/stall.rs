//! A quick proof that nothing in a queue's line can move, so that a pass may skip the queue.
//!
//! It errs on one side only: a queue that it cannot rule out is assessed as usual.

use smallvec::SmallVec;

use super::View;
use super::flavors::needs;
use super::preemption::rule;
use crate::engine::books::{Class, LeastRequest, Needs, Stall};
use crate::engine::config::FlavorGroup;
use crate::engine::ids::{MemberId, NodeId};
use crate::engine::quota::Charge;
use crate::engine::roster::Rank;

/// Bounds the list of smallest requests. Requests that trade one resource for another are all in
/// it, and each new one is compared with every entry.
const MAX_LEAST: usize = 64;

/// Whether nothing in the line can move, or needs quota withheld for it.
pub fn is_stalled(view: &View, queue: NodeId) -> bool {
    is_blocked(view, queue, true)
}

pub fn cannot_move(view: &View, queue: NodeId) -> bool {
    is_blocked(view, queue, false)
}

fn is_blocked(view: &View, queue: NodeId, may_withhold: bool) -> bool {
    let stall = view.books.notes().stall(queue);
    !stall.is_outdated() && are_unmet(view, queue, stall, may_withhold)
}

/// As [`is_stalled`], for a line that has changed since it was examined, and leaving out its newcomers.
pub fn binds_all_but_newcomers(view: &View, queue: NodeId) -> bool {
    let stall = view.books.notes().stall(queue);
    stall.is_outdated() && are_unmet(view, queue, stall, true)
}

fn are_unmet(view: &View, queue: NodeId, stall: &Stall, may_withhold: bool) -> bool {
    let Some(needs) = stall.needs() else {
        return false;
    };
    let starving = may_withhold && view.model.now >= needs.starving_from();
    needs.least().iter().all(
        |LeastRequest {
             charge,
             own,
             priority,
         }| {
            let contested = view.settled.shortfall(queue, charge);
            let is_unmet = |own: &Charge| {
                contested.exceeds(own)
                    && !(starving && view.lasting().fits(queue, charge))
                    && rule::reach(view, queue, *priority, charge, &contested, own).is_empty()
            };
            match stall.is_outdated() {
                true => {
                    !contested.is_empty()
                        && within_reach(view, queue, *priority).is_some_and(|own| is_unmet(&own))
                }
                false => is_unmet(own),
            }
        },
    )
}

/// Past a shortlist's length, adding up takes longer than a plan takes to make.
pub(super) fn within_reach(view: &View, queue: NodeId, priority: i32) -> Option<Charge> {
    rule::held_within_reach(view, queue, priority, view.model.settings.shortlist)
}

/// For a line that has been found blocked from end to end. What is known of it is kept if that
/// `has_sufficed` to pass over all but the newcomers.
pub fn examine(view: &View, queue: NodeId, has_sufficed: bool) -> Stall {
    let known = view
        .books
        .notes()
        .stall(queue)
        .needs()
        .filter(|_| has_sufficed);
    let needs = match known {
        Some(known) => find(view, queue, Some(known), known.newcomers_after(None)),
        None => find(view, queue, None, view.books.queue(queue).line().heads()),
    };
    needs.map_or(Stall::Unprovable, |needs| Stall::Behind(needs.into()))
}

fn find(
    view: &View,
    queue: NodeId,
    known: Option<&Needs>,
    heads: impl Iterator<Item = Rank>,
) -> Option<Needs> {
    let spec = Some(&view.queue(queue).spec).filter(|spec| !spec.strict_fifo)?;
    let is_at_most = |one: &LeastRequest, other: &LeastRequest| {
        one.priority >= other.priority && !one.charge.exceeds(&other.charge)
    };
    let mut least = SmallVec::<[LeastRequest; 1]>::from(known.map_or(&[][..], Needs::least));
    let mut starving_from = known.map(Needs::starving_from);
    for head in heads {
        let priority = head.priority.0;
        for charge in tightest_charges(view, queue, head.member)? {
            let own = Charge::default();
            let request = LeastRequest {
                charge,
                own,
                priority,
            };
            if !least.iter().any(|other| is_at_most(other, &request)) {
                least.retain(|other| !is_at_most(&request, other));
                least.push(request);
            }
            if least.len() > MAX_LEAST {
                return None;
            }
        }
        starving_from = starving_from
            .into_iter()
            .chain([head.queued_at + spec.max_bypass.0])
            .min();
    }
    for request in &mut least {
        request.own = within_reach(view, queue, request.priority)?;
    }
    Some(Needs::new(least, starving_from?, known.is_some()))
}

/// What the pod needs in each flavor of one resource group, preferably one that is full.
pub(super) fn tightest_charges(
    view: &View,
    queue: NodeId,
    id: MemberId,
) -> Option<SmallVec<[Charge; 1]>> {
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
