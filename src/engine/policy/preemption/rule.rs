//! Who may be displaced. This one rule serves the plan, the proof that a line may be skipped, and
//! the explanation of why a holder is safe.

use serde::Serialize;
use smallvec::SmallVec;

use super::candidate::{Basis, Candidate};
use super::youth;
use crate::api::Name;
use crate::api::preemption::Rule;
use crate::engine::ids::{MemberId, NodeId};
use crate::engine::model::Model;
use crate::engine::policy::{Ask, View, route};
use crate::engine::quota::{Charge, Share};
use crate::engine::spec::{Reclaim, Within};

/// What rules a holder out as a victim, whichever others are chosen. The names appear in output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Protection {
    SameWorkload,
    NotPreemptible,
    WithinClusterQueueNever,
    ReclaimWithinCohortNever,
    NotBorrowing,
    PriorityNotLower,
    NoPayback,
    QueueInactive,
    BorrowWithinCohortNever,
    ShareNotHigher,
    DisruptionBudget,
    PreemptionPolicyNever,
    MinRunTime,
}

/// A queue that a preemptor may take from.
#[derive(Clone, Copy)]
pub struct Source {
    pub queue: NodeId,
    /// The lowest node above both this queue and the preemptor's.
    pub junction: NodeId,
    /// The preemptor's side of the junction has room for the whole request.
    pub covered: bool,
    pub max_priority: i32,
}

/// The terms on which a preemptor may take from the other children of one junction.
pub struct Opening {
    /// Its `queue` is the child of the junction that the preemptor is under.
    pub(super) own_side: Source,
    /// Only a higher share than this can be made to give way.
    pub(super) floor: Option<Share>,
    /// Victims under a lower junction would lower the floor.
    pub(super) may_sink: bool,
}

/// A request that must borrow may preempt only where a policy says so.
pub(super) fn may_preempt(view: &View, queue: NodeId, charge: &Charge, contested: &Charge) -> bool {
    let (policy, limits) = (view.queue(queue).spec.preemption, view.tree.limits());
    let owned = |(pair, _)| {
        let amount = charge.get(pair);
        let cover = || (view.settled).lowest_cover(queue, &Charge::from_iter([(pair, amount)]));
        amount <= limits.quota(queue, pair)
            || cover().is_some_and(|node| limits.parent(node).is_some())
    };
    (view.is_fair() && policy.reclaim != Reclaim::Never)
        || policy.borrow_threshold.is_some()
        || contested.iter().all(owned)
}

pub(super) fn own_source(view: &View, queue: NodeId, priority: i32) -> Result<Source, Protection> {
    let max_priority = match view.queue(queue).spec.preemption.within {
        Within::Never => return Err(Protection::WithinClusterQueueNever),
        Within::LowerPriority => priority.checked_sub(1),
        Within::LowerOrNewerEqualPriority => Some(priority),
    };
    Ok(Source {
        queue,
        junction: queue,
        covered: false,
        max_priority: max_priority.ok_or(Protection::PriorityNotLower)?,
    })
}

/// The most that victims in the preemptor's own queue could free, unless there are over `most`.
pub fn held_within_reach(view: &View, queue: NodeId, priority: i32, most: usize) -> Option<Charge> {
    let mut held = Charge::default();
    let Ok(source) = own_source(view, queue, priority) else {
        return Some(held);
    };
    let mut holdings = view.books.queue(queue).holders().up_to(source.max_priority);
    for holding in holdings.by_ref().take(most) {
        held.add_all(&view.model.books.charge_of(&[holding.member.0]));
    }
    holdings.next().is_none().then_some(held)
}

/// Where the preemptor may look beyond its own queue, from the nearest junction up. `own` is the
/// most that victims in its own queue could free.
pub fn reach(
    view: &View,
    queue: NodeId,
    priority: i32,
    charge: &Charge,
    contested: &Charge,
    own: &Charge,
) -> SmallVec<[Opening; 2]> {
    let mut openings = SmallVec::new();
    let keep = |_, opening: Result<Opening, _>| openings.extend(opening.ok());
    _ = junctions(view, (queue, priority), (charge, contested, own), keep);
    openings
}

/// Visits each junction with its terms, or with what closes it. The error closes them all.
fn junctions(
    view: &View,
    (queue, priority): (NodeId, i32),
    (charge, contested, own): (&Charge, &Charge, &Charge),
    mut visit: impl FnMut(NodeId, Result<Opening, Protection>),
) -> Result<(), Protection> {
    let (policy, settled) = (view.queue(queue).spec.preemption, &view.settled);
    let limit = match policy.reclaim {
        Reclaim::Never => return Err(Protection::ReclaimWithinCohortNever),
        Reclaim::LowerPriority => priority.checked_sub(1),
        Reclaim::Any => Some(i32::MAX),
    };
    let arrived = view
        .supposed
        .into_iter()
        .flat_map(|supposed| &supposed.arrived);
    let lowest = (arrived.map(|holder| holder.priority))
        .chain(view.books.lowest_priority())
        .min();
    let reaching_anybody = |limit: Option<i32>| {
        let limit = limit.filter(|limit| lowest.is_some_and(|lowest| lowest <= *limit));
        limit.ok_or(Protection::PriorityNotLower)
    };
    let limit = reaching_anybody(limit)?;
    let while_borrowing = match policy.borrow_threshold {
        Some(most) => reaching_anybody(
            priority
                .checked_sub(1)
                .map(|lower| lower.min(most).min(limit)),
        ),
        None => Err(Protection::BorrowWithinCohortNever),
    };

    let net = charge.minus(own);
    let may_end_within_nominal = !own.is_empty()
        && settled.within_nominal(queue, &net)
        && (policy.borrow_threshold.is_some() || !settled.at_nominal(queue, contested));
    // Unless it may be owed the quota, the preemptor's share rules out the smaller sides.
    let by_share = view.is_fair()
        && !own.exceeds(charge)
        && !settled.within_nominal(queue, &net.among(contested));
    let admitted = by_share.then(|| settled.with(queue, &net));

    let cover = settled.lowest_cover(queue, charge);
    let (mut side, mut covered, mut may_sink) = (queue, false, false);
    while let Some(junction) = settled.tree().parent(side) {
        covered |= cover == Some(side);
        let reclaims = view.is_fair() || covered || may_end_within_nominal;
        let opening =
            (if reclaims { Ok(limit) } else { while_borrowing }).and_then(|max_priority| {
                let floor = admitted.as_ref().map(|admitted| admitted.share(side));
                let highest = || match view.supposed {
                    Some(supposed) => supposed.highest_share_under(settled, junction),
                    None => settled.highest_share_under(junction),
                };
                if !may_sink && floor.is_some_and(|floor| highest() <= floor) {
                    return Err(Protection::ShareNotHigher);
                }
                let own_side = Source {
                    queue: side,
                    junction,
                    covered,
                    max_priority,
                };
                Ok(Opening {
                    own_side,
                    floor,
                    may_sink,
                })
            });
        may_sink |= opening.is_ok();
        visit(junction, opening);
        side = junction;
    }
    Ok(())
}

/// Quota is taken from another queue only if that, and each cohort on the way to it, passes this.
pub(super) fn gives_way(view: &View, node: NodeId, contested: &Charge) -> Result<(), Protection> {
    if !view.settled.borrows_any(node, contested) {
        return Err(Protection::NotBorrowing);
    }
    // A deleted queue's pods are borrowers with no quota of their own.
    let queue = view.tree.queue(node).filter(|queue| !queue.deleted);
    let fault = queue.and_then(|queue| queue.fault.as_ref());
    fault.map_or(Ok(()), |_| Err(Protection::QueueInactive))
}

/// Among equal priorities in one queue, only a later arrival can be displaced. One senior member
/// makes its whole workload senior, so a shortlist asks this before it builds a candidate.
pub(super) fn is_senior(view: &View, ask: &Ask, source: &Source, holder: MemberId) -> bool {
    let (leader, holder) = (&view.model.roster[ask.leader], &view.model.roster[holder]);
    // Where past usage orders the LocalQueues, arrival counts only within one.
    let is_of_other_local_queue = || {
        view.tree.is_usage_based(ask.queue)
            && (holder.namespace(), holder.local_queue())
                != (leader.namespace(), leader.local_queue())
    };
    source.queue == ask.queue
        && holder.priority() == leader.priority()
        && (holder.ticket().history.queued_at <= leader.ticket().history.queued_at
            || is_of_other_local_queue())
}

/// The owners that the member may not evict. An edit of the tree ends every chain in it.
pub fn chain(model: &Model, id: MemberId) -> &[Name] {
    let origin = model.roster[id].ticket().origin.as_deref();
    let current = origin.filter(|origin| {
        model.config.digest_of(&origin.cluster_queue) == Some(&origin.configuration)
    });
    current.map_or(&[], |origin| &origin.chain)
}

fn is_kin(view: &View, ask: &Ask, candidate: &Candidate) -> bool {
    let roster = &view.model.roster;
    ask.quorum.iter().any(|id| {
        let (own, mut theirs) = (
            &roster[*id],
            candidate.members.iter().map(|id| &roster[*id]),
        );
        let is_in_stage =
            |other: &MemberId| own.part().is_some() && roster.workload(*id).has(*other);
        candidate.members.iter().any(is_in_stage)
            || theirs.any(|other| {
                other.has_owner_of(own) || own.demand().shares_claim_with(other.demand())
            })
            || (roster.ancestors(*id)).any(|ancestor| candidate.members.contains(&ancestor))
    })
}

/// The candidate as this preemptor sees it, if it may displace it. Whether a chain or a budget
/// gives way depends on the other victims, so those are left to the search.
pub(super) fn judge(
    view: &View,
    ask: &Ask,
    source: &Source,
    candidate: Candidate,
) -> Result<Candidate, Protection> {
    let (roster, own_queue) = (&view.model.roster, source.queue == ask.queue);
    let leader = &roster[ask.leader];
    if !candidate.preemptible {
        return Err(Protection::NotPreemptible);
    }
    let is_senior = |member: &MemberId| is_senior(view, ask, source, *member);
    if candidate.priority > source.max_priority || candidate.members.iter().any(is_senior) {
        return Err(Protection::PriorityNotLower);
    }
    if is_kin(view, ask, &candidate) {
        return Err(Protection::SameWorkload);
    }
    let threshold = view.queue(ask.queue).spec.preemption.borrow_threshold;
    let yields_to_borrower = threshold.is_some_and(|most| candidate.priority <= most)
        && candidate.priority < leader.priority()
        && !view.is_fair();
    let (basis, rule) = match (own_queue, source.covered) {
        (true, _) => (Basis::OwnQueue, Rule::InClusterQueue),
        (_, true) => (Basis::Hierarchy, Rule::InCohortReclamation),
        _ if yields_to_borrower => (Basis::Borrowing, Rule::InCohortReclaimWhileBorrowing),
        _ => (Basis::Reclaim, Rule::InCohortReclamation),
    };
    let retaliates = match view.queue(source.queue).spec.preemption.reclaim {
        Reclaim::Never => false,
        Reclaim::LowerPriority => leader.priority() < candidate.priority,
        Reclaim::Any => true,
    };
    let is_owner = |owner: &Name| {
        candidate
            .members
            .iter()
            .any(|id| roster[*id].owner() == owner)
    };
    Ok(Candidate {
        junction: source.junction,
        basis,
        rule,
        young_until: youth::protected_until(view, ask, source, &candidate),
        chained: (ask.quorum.iter()).any(|id| chain(view.model, *id).iter().any(is_owner)),
        retaliates: retaliates
            && !own_queue
            && !leader.demand().never_preempt
            && !route::never_evicts(view.model, candidate.members[0]),
        ..candidate
    })
}

/// For one blocked request, a function that says why a holder is safe from it.
pub fn protections<'a>(
    view: &'a View,
    ask: &'a Ask,
    charge: &Charge,
) -> impl Fn(&Candidate) -> Option<Protection> + 'a {
    let (queue, priority) = (ask.queue, view.model.roster[ask.leader].priority());
    let contested = view.settled.shortfall(queue, charge);
    let own = held_within_reach(view, queue, priority, usize::MAX).unwrap_or_default();
    let mut openings = Vec::new();
    let keep = |junction, opening| openings.push((junction, opening));
    let reclaims = junctions(view, (queue, priority), (charge, &contested, &own), keep);

    let source = move |theirs: NodeId| {
        if theirs == queue {
            return own_source(view, queue, priority);
        }
        let limits = view.tree.limits();
        let junction = limits
            .path(theirs)
            .find(|node| limits.path(queue).any(|own| own == *node));
        let path = || {
            limits
                .path(theirs)
                .take_while(|node| Some(*node) != junction)
        };
        path().try_for_each(|node| gives_way(view, node, &contested))?;
        reclaims?;
        let found = openings.iter().find(|opening| Some(opening.0) == junction);
        let opening = found
            .ok_or(Protection::NotBorrowing)?
            .1
            .as_ref()
            .map_err(|why| *why)?;
        let share = view.settled.share(path().last().unwrap_or(theirs));
        match opening.floor.filter(|_| !opening.may_sink) {
            Some(floor) if share <= floor => Err(Protection::ShareNotHigher),
            _ => Ok(Source {
                queue: theirs,
                ..opening.own_side
            }),
        }
    };
    // What holds whatever the policies say is named first.
    move |candidate| match source(candidate.queue)
        .and_then(|source| judge(view, ask, &source, candidate.clone()))
    {
        _ if is_kin(view, ask, candidate) => Some(Protection::SameWorkload),
        _ if !candidate.preemptible => Some(Protection::NotPreemptible),
        _ if route::never_evicts(view.model, ask.leader) => Some(Protection::PreemptionPolicyNever),
        Err(protection) => Some(protection),
        Ok(victim) if victim.chained => Some(Protection::NoPayback),
        Ok(victim) if victim.young_until.is_some() => Some(Protection::MinRunTime),
        Ok(victim) => (!victim.is_within_budget()).then_some(Protection::DisruptionBudget),
    }
}
