//! A Deployment's surge pod at full quota: the old replica goes only once the new one runs, and the
//! new one runs only once the old one has gone. A Deployment that is larger than its quota is in
//! the same state at every step, since it has fewer replicas than it wants to keep available.

use std::cmp::Reverse;

use super::assess::assess;
use super::preemption::{Candidate, rule};
use super::{Ask, Mode, Offer, Verdict, View, limits};
use crate::api::preemption::Rule;
use crate::engine::books::Position;
use crate::engine::facts::{Owner, OwnerKind, Readiness};
use crate::engine::ids::{MemberId, NodeId};
use crate::engine::model::Model;
use crate::engine::quota::Charge;
use crate::engine::roster::{Replicas, Spending};
use crate::engine::spec::RolloutPolicy;

fn deployment_of(model: &Model, id: MemberId) -> Option<(&Owner, &Replicas)> {
    let key = model.roster[id].owner_key();
    let deployment = model
        .roster
        .owners()
        .maker(&key)
        .filter(|owner| owner.kind == OwnerKind::Deployment)?;
    Some((deployment, model.roster.replicas(&key)?))
}

/// Whether the pod's Deployment has all its replicas without the pod.
fn is_extra(model: &Model, id: MemberId) -> bool {
    let (roster, key) = (&model.roster, model.roster[id].owner_key());
    roster.surging().contains(&key)
        && deployment_of(model, id).is_some_and(|(deployment, replicas)| {
            // A stand-in's count includes its surge.
            let surge = roster.owners().of(&key).map_or(deployment.max_surge, |_| 0);
            replicas.holding().saturating_add(surge) >= deployment.replicas
        })
}

/// The Deployment removes a running replica only while more than this many are available.
fn must_keep(deployment: &Owner) -> usize {
    deployment
        .replicas
        .saturating_sub(deployment.max_unavailable) as usize
}

/// Where the queue has its own way through a rollout, the extra pods evict no bystander.
pub fn is_surplus(view: &View, id: MemberId, queue: NodeId) -> bool {
    view.queue(queue).spec.rollout != RolloutPolicy::Wait && is_extra(view.model, id)
}

/// Whether no old replica will leave before this pod runs.
pub fn blocks_rollout(model: &Model, id: MemberId) -> bool {
    deployment_of(model, id).is_some_and(|(deployment, replicas)| {
        let holding = replicas.holding() as usize + replicas.held_seats().count();
        model
            .roster
            .surging()
            .contains(&model.roster[id].owner_key())
            && (deployment.max_unavailable == 0 || holding <= must_keep(deployment))
            && !old_replicas(model, replicas, id).is_empty()
    })
}

fn live<'a>(model: &'a Model, replicas: &'a Replicas) -> impl Iterator<Item = MemberId> + 'a {
    (replicas.members()).filter(|id| !model.roster[*id].has_departed())
}

fn is_ready(model: &Model, id: MemberId) -> bool {
    model.roster[id].fact().readiness == Readiness::Ready
}

/// Those that the Deployment would remove first come first.
fn old_replicas(model: &Model, replicas: &Replicas, id: MemberId) -> Vec<MemberId> {
    let (roster, books) = (&model.roster, &model.books);
    let is_old = |other: &MemberId| {
        books[*other].position.is_running()
            && books[*other].queue == books[id].queue
            && roster[*other].revision() < roster[id].revision()
    };
    let mut old: Vec<MemberId> = live(model, replicas).filter(is_old).collect();
    old.sort_by_key(|id| (is_ready(model, *id), Reverse(*id)));
    old
}

/// The pod's offer, and the old replica whose seat it takes. One replica at a time, and only while
/// the new ones come up: a broken image costs one.
pub fn swap(view: &View, id: MemberId, queue: NodeId) -> Option<(Offer, Candidate)> {
    let (model, roster) = (view.model, &view.model.roster);
    let (deployment, replicas) = deployment_of(model, id).filter(|_| blocks_rollout(model, id))?;
    let revision = roster[id].revision();
    let is_under_way = |other: MemberId| match &model.books[other].position {
        at if at.is_running() => roster[other].revision() == revision && !is_ready(model, other),
        Position::Parked(_) | Position::InLine { .. } => false,
        _ => true,
    };
    // With more than it must keep, the Deployment is about to remove an old pod by itself.
    let counts = |other: &MemberId| {
        roster[*other].revision() < revision || model.books[*other].position.is_running()
    };
    let is_old_and_waits = |other: MemberId| {
        roster[other].revision() < revision && model.books[other].position.is_waiting()
    };
    if live(model, replicas).filter(counts).count() > must_keep(deployment)
        && live(model, replicas).any(is_old_and_waits)
    {
        return None;
    }
    // A new replica that others have displaced would only be displaced again.
    let is_displaced =
        |other| (rule::chain(model, other).iter()).any(|owner| owner != roster[id].owner());
    if replicas.waiting_at(None).any(is_displaced) || live(model, replicas).any(is_under_way) {
        return None;
    }
    let victim = evictable_old_replica(view, replicas, id, queue)?;
    let ask = Ask::new(view, id, queue, Mode::Ahead).with_credit(Charge::default());
    match assess(
        &view.supposing(view.settled.without(queue, &victim.frees)),
        &ask,
    ) {
        Verdict::Fits(offer) => Some((offer, victim)),
        _ => None,
    }
}

fn evictable_old_replica(
    view: &View,
    replicas: &Replicas,
    id: MemberId,
    queue: NodeId,
) -> Option<Candidate> {
    let is_free = |old: &Candidate| {
        old.preemptible && old.is_within_budget() && old.refused.is_none() && !old.in_flux
    };
    let old = old_replicas(view.model, replicas, id).into_iter();
    let victim = old
        .map(|old| Candidate::of(view, old, queue))
        .find(is_free)?;
    Some(Candidate {
        rule: Rule::RolloutSwap,
        ..victim
    })
}

/// The disruption budget that keeps every old replica from being swapped.
pub fn budget_in_the_way(view: &View, id: MemberId, queue: NodeId) -> Option<Spending> {
    let (_, replicas) = deployment_of(view.model, id)?;
    let old = old_replicas(view.model, replicas, id).into_iter();
    let mut spending = old.flat_map(|old| Candidate::of(view, old, queue).spending);
    let spent = spending.find(|spending| spending.pods > spending.allowed);
    spent.filter(|_| evictable_old_replica(view, replicas, id, queue).is_none())
}

/// The old replica that must go for a ready pod's loan to end, if its Deployment is too short of
/// replicas to remove one.
pub fn outstayed_replica(view: &View, id: MemberId) -> Option<Candidate> {
    let (model, queue) = (view.model, view.node(view.model.books[id].queue)?);
    let (deployment, replicas) = deployment_of(model, id).filter(|_| is_ready(model, id))?;
    let is_short = replicas.holding() as usize <= must_keep(deployment);
    let victim = is_short.then(|| evictable_old_replica(view, replicas, id, queue))??;
    let without = view.supposing(view.settled.without(queue, &victim.frees));
    (can_repay(&without, id)? && !model.books[victim.members[0]].has_overdraft()).then_some(victim)
}

/// The seat that an old replica has left, which this pod's loan was made against.
pub fn vacated_seat(model: &Model, id: MemberId) -> Option<MemberId> {
    let (roster, books) = (&model.roster, &model.books);
    let is_old = |seat: &MemberId| {
        books[*seat].queue == books[id].queue && roster[*seat].revision() < roster[id].revision()
    };
    deployment_of(model, id)?.1.held_seats().find(is_old)
}

/// The pod is charged only for what it needs beyond an old replica, so bystanders see no change.
pub fn overdraw(view: &View, id: MemberId, queue: NodeId) -> Option<Offer> {
    let (model, demand) = (view.model, view.model.roster[id].demand());
    let (deployment, replicas) =
        deployment_of(model, id).filter(|_| is_extra(model, id) || blocks_rollout(model, id))?;
    let has_loan = |other: &MemberId| {
        let entry = &model.books[*other];
        entry.has_overdraft() && (entry.position.is_placed() || entry.position.is_running())
    };
    let loans = live(model, replicas).filter(has_loan).count();
    let is_barred =
        |other| limits::follows_eviction(model, other, Rule::OverdraftExpired).is_some();
    if loans >= deployment.max_surge.max(1) as usize
        || replicas.waiting_at(None).any(is_barred)
        || demand.never_preempt
        || !demand.reserve.is_empty()
    {
        return None;
    }
    let old = old_replicas(model, replicas, id).into_iter();
    let old = old.filter(|old| !has_loan(old)).nth(loans)?;
    let ask = Ask::new(view, id, queue, Mode::Ahead).with_credit(model.books.charge_of(&[old]));
    match assess(view, &ask) {
        Verdict::Fits(offer) => Some(offer),
        _ => None,
    }
}

/// A loan is the first to get the quota that an old replica frees.
pub fn can_repay(view: &View, id: MemberId) -> Option<bool> {
    let (model, entry) = (view.model, &view.model.books[id]);
    let loan = entry.grant.as_ref()?.overdraft.as_ref()?;
    let queue = view
        .node(entry.queue)
        .filter(|_| !model.roster[id].fact().gated)?;
    let owed = (view.queue(queue)).price(
        model.config.pairs(),
        &entry.assignment()?.flavors,
        &loan.amounts,
    );
    Some(view.settled.fits(queue, &owed))
}
