//! A Deployment's surge pod at full quota: the old replica goes only once the new one runs, and the
//! new one runs only once the old one has gone.

use std::cmp::Reverse;

use super::assess::assess;
use super::preemption::{Candidate, rule};
use super::{Ask, Mode, Offer, Verdict, View, limits};
use crate::api::preemption::Rule;
use crate::engine::books::Position;
use crate::engine::facts::{Owner, Readiness};
use crate::engine::ids::{MemberId, NodeId};
use crate::engine::model::Model;
use crate::engine::quota::Charge;
use crate::engine::roster::Replicas;
use crate::engine::spec::RolloutPolicy;

/// The pod's Deployment, if that has all its replicas without the pod.
fn full_deployment(model: &Model, id: MemberId) -> Option<(&Owner, &Replicas)> {
    let (roster, key) = (&model.roster, model.roster[id].owner_key());
    let deployment = roster.surging().get(&key).and(roster.owners().of(&key))?;
    let replicas = roster.replicas(&key)?;
    (replicas.holding() >= deployment.replicas).then_some((deployment, replicas))
}

/// Where the queue has its own way through a rollout, the extra pods evict no bystander.
pub fn is_surplus(view: &View, id: MemberId, queue: NodeId) -> bool {
    view.queue(queue).spec.rollout != RolloutPolicy::Wait
        && full_deployment(view.model, id).is_some()
}

/// Whether no old replica will leave before this pod runs.
pub fn blocks_rollout(model: &Model, id: MemberId) -> bool {
    full_deployment(model, id).is_some_and(|(deployment, replicas)| {
        deployment.max_unavailable == 0 && !old_replicas(model, replicas, id).is_empty()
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
    let (_, replicas) = full_deployment(model, id).filter(|_| blocks_rollout(model, id))?;
    let revision = roster[id].revision();
    let is_under_way = |other: MemberId| match &model.books[other].position {
        at if at.is_running() => roster[other].revision() == revision && !is_ready(model, other),
        Position::Parked(_) | Position::InLine { .. } => roster[other].revision() < revision,
        _ => true,
    };
    // A new replica that others have displaced would only be displaced again.
    let is_displaced =
        |other| (rule::chain(model, other).iter()).any(|owner| owner != roster[id].owner());
    if replicas.waiting_at(None).any(is_displaced) || live(model, replicas).any(is_under_way) {
        return None;
    }
    let is_free = |old: &Candidate| {
        old.preemptible && old.is_within_budget() && old.refused.is_none() && !old.in_flux
    };
    let old = old_replicas(model, replicas, id).into_iter();
    let victim = old
        .map(|old| Candidate::of(view, old, queue))
        .find(is_free)?;
    let ask = Ask::new(view, id, queue, Mode::Ahead).with_credit(Charge::default());
    let rule = Rule::RolloutSwap;
    match assess(
        &view.supposing(view.settled.without(queue, &victim.frees)),
        &ask,
    ) {
        Verdict::Fits(offer) => Some((offer, Candidate { rule, ..victim })),
        _ => None,
    }
}

/// The pod is charged only for what it needs beyond an old replica, so bystanders see no change.
pub fn overdraw(view: &View, id: MemberId, queue: NodeId) -> Option<Offer> {
    let (model, demand) = (view.model, view.model.roster[id].demand());
    let (deployment, replicas) = full_deployment(model, id)?;
    let has_loan = |other: &MemberId| {
        let entry = &model.books[*other];
        entry.has_overdraft() && (entry.position.is_placed() || entry.position.is_running())
    };
    let loans = live(model, replicas).filter(has_loan).count();
    let is_barred =
        |other| limits::follows_eviction(model, other, Rule::OverdraftExpired).is_some();
    if loans >= deployment.max_surge as usize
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
