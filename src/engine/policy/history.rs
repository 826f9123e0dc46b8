//! What past usage decides: whose turn it is, and whether an allowance is spent.
//!
//! It never chooses a victim. A score that drifts with time would evict for ever.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::View;
use crate::api::{Name, Time};
use crate::engine::ids::{LocalId, MemberId, NodeId, QueueId};
use crate::engine::model::Model;
use crate::engine::quota::Pair;
use crate::engine::report::Spent;
use crate::engine::roster::Rank;
use crate::engine::spec::{Weight, Within};
use crate::engine::usage::{FADED_AFTER, Local, remainder};

/// Weighted past usage. Lower goes first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Score(u64);

/// A workload's place in its queue's order. Lower goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    priority: Option<Reverse<i32>>,
    past: Score,
    pub rank: Rank,
}

impl From<Rank> for Turn {
    /// Where only the rank counts. No other turn of the same workload comes earlier.
    fn from(rank: Rank) -> Self {
        Self {
            priority: None,
            past: Score::default(),
            rank,
        }
    }
}

impl Score {
    fn new(usage: f64, weight: Weight) -> Self {
        let score = match weight.0 {
            0 => f64::INFINITY,
            weight => usage * Weight::default().0 as f64 / weight as f64,
        };
        // Positive floats sort as their bits do.
        Self(if score > 0.0 { score.to_bits() } else { 0 })
    }
}

pub fn turn(model: &Model, queue: QueueId, rank: Rank) -> Turn {
    let found = model
        .config
        .queue(queue)
        .filter(|found| found.spec.time.is_usage_based);
    let Some((found, local)) = found.and_then(|found| Some((found, local_of(model, rank.member)?)))
    else {
        return rank.into();
    };
    let books = model
        .books
        .tree(queue.tree)
        .map(|books| books.queue(queue.node));
    let held = books.and_then(|books| books.held_by(LocalId::of(&local.0, &local.1)));
    let averages = model
        .meter
        .averages(&found.name, Some(&local), model.now, &model.settings);
    let usage = outlook(
        model,
        averages,
        held.into_iter().flat_map(|held| held.iter()),
    );
    let spec = model.config.namespaces().local_queue(&local.0, &local.1);
    Turn {
        // Whoever went ahead of a higher priority would be evicted by it at once.
        priority: (found.spec.preemption.within != Within::Never).then_some(rank.priority),
        past: Score::new(
            weigh(model, queue, usage),
            spec.map(|spec| spec.weight).unwrap_or_default(),
        ),
        rank,
    }
}

fn local_of(model: &Model, id: MemberId) -> Option<Local> {
    let member = model.roster.get(id)?;
    Some((member.namespace().clone(), member.local_queue()?.clone()))
}

/// When the order of the queue's LocalQueues should be looked at again, if time can still change it.
pub fn next_look(model: &Model, queue: QueueId) -> Option<Time> {
    let found = model
        .config
        .queue(queue)
        .filter(|found| found.spec.time.is_usage_based)?;
    let heads = model
        .books
        .tree(queue.tree)?
        .queue(queue.node)
        .line()
        .heads();
    let locals = heads.filter_map(|head| local_of(model, head.member));
    let changed_at = locals
        .filter_map(|local| model.meter.rates(&found.name, &local).1)
        .max()?;
    let sharing = &model.settings.admission_sharing;
    (model.now < changed_at + sharing.half_life.saturating_mul(FADED_AFTER))
        .then(|| model.now.floor(sharing.horizon) + sharing.horizon)
}

/// What a child of a cohort has lately used beyond its own quota, if that cohort goes by it.
pub(super) fn of_child(view: &View, node: NodeId) -> Score {
    let (model, limits) = (view.model, view.tree.limits());
    let Some(cohort) = limits
        .parent(node)
        .filter(|cohort| view.tree.is_usage_based(*cohort))
    else {
        return Score::default();
    };
    let queues = || view.tree.queues_under(node);
    let averages = queues().flat_map(|(_, queue)| {
        model
            .meter
            .averages(&queue.name, None, model.now, &model.settings)
    });
    let held = queues().flat_map(|(queue, _)| {
        limits
            .pairs(queue)
            .map(move |pair| (pair, view.settled.used(queue, pair)))
    });
    let mut usage = outlook(model, averages, held);
    usage
        .iter_mut()
        .for_each(|(pair, amount)| *amount = (*amount - limits.quota(node, *pair) as f64).max(0.0));
    Score::new(
        weigh(
            model,
            QueueId {
                tree: view.id,
                node: cohort,
            },
            usage,
        ),
        limits.weight(node),
    )
}

/// The averages a short while from now, if what is held stays so. Each admission thus counts at
/// once, and the lightest user does not take every free place.
pub fn outlook(
    model: &Model,
    averages: impl IntoIterator<Item = (Pair, f64)>,
    held: impl Iterator<Item = (Pair, i128)>,
) -> BTreeMap<Pair, f64> {
    let sharing = &model.settings.admission_sharing;
    let kept = remainder(sharing.horizon, sharing.half_life);
    let old = averages
        .into_iter()
        .map(|(pair, average)| (pair, average * kept));
    let mut sums = BTreeMap::new();
    for (pair, part) in old.chain(held.map(|(pair, amount)| (pair, amount as f64 * (1.0 - kept)))) {
        *sums.entry(pair).or_default() += part;
    }
    sums
}

/// A resource without a weight counts as a share of the node's quota, so bytes do not drown GPUs.
fn weigh(model: &Model, of: QueueId, usage: BTreeMap<Pair, f64>) -> f64 {
    let Some(limits) = model.config.tree(of.tree).map(|tree| tree.limits()) else {
        return 0.0;
    };
    let pairs = model.config.pairs();
    let per_thousandth =
        |resource: &Name| match model.settings.admission_sharing.weights.get(resource) {
            Some(weight) => weight / 1000.0,
            None => {
                let flavors = || {
                    limits
                        .pairs(of.node)
                        .filter(|pair| pairs.resource(*pair) == resource)
                };
                let own: i128 = flavors().map(|pair| limits.quota(of.node, pair)).sum();
                let quota = if own > 0 {
                    own
                } else {
                    flavors().map(|pair| limits.potential(of.node, pair)).sum()
                };
                if quota > 0 { 1.0 / quota as f64 } else { 0.0 }
            }
        };
    usage
        .into_iter()
        .map(|(pair, amount)| amount * per_thousandth(pairs.resource(pair)))
        .sum()
}

/// The allowances of the queue and of the cohorts above it, each with what is used up of it.
pub fn allowances(model: &Model, queue: QueueId) -> impl Iterator<Item = &[Spent]> {
    let tree = model
        .config
        .tree(queue.tree)
        .filter(|tree| tree.time(queue.node).is_some());
    let path = tree
        .into_iter()
        .flat_map(move |tree| tree.limits().path(queue.node));
    path.filter_map(move |node| model.meter.allowances().spent(queue.tree, node))
}

/// Of the spent allowances that block these members, the one that ends last. A running parent's
/// child is exempt: blocking it would leave the parent holding its quota until the period ends.
pub(super) fn spent_for<'a>(
    model: &'a Model,
    queue: QueueId,
    quorum: &[MemberId],
) -> Option<&'a Spent> {
    let is_bound = |id: &MemberId, spent: &Spent| {
        let member = &model.roster[*id];
        let demand = member.demand();
        let shared = demand.circumstances.shared.iter().map(|claim| &claim.1);
        let mut asked = shared
            .chain([&demand.total])
            .filter_map(|amounts| amounts.get(&spent.resource));
        member.pods() > 0
            && asked.any(|amount| amount.millis() > 0)
            && !member
                .parent()
                .is_some_and(|parent| model.books[parent].position.is_running())
    };
    let binding = allowances(model, queue)
        .flatten()
        .filter(|spent| quorum.iter().any(|id| is_bound(id, spent)));
    binding.max_by_key(|spent| spent.until)
}
