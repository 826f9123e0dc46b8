//! The figures behind a waiting reason: what is short, who holds it, and why they keep it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::members::workload_of;
use super::{WorkloadRef, explain};
use crate::api::{Name, Quantity};
use crate::engine::claims::Claims;
use crate::engine::ids::{FixedMap, MemberId, NodeId};
use crate::engine::model::Model;
use crate::engine::policy::assess::{assess, over_nominal};
use crate::engine::policy::preemption::Candidate;
use crate::engine::policy::preemption::rule::{self, Protection};
use crate::engine::policy::{Ask, Block, Mode, Verdict, View};
use crate::engine::quota::{Charge, Pair};
use crate::engine::reason::Wait;
use crate::engine::roster::Kind;

const MAX_HOLDERS: usize = 10;

#[derive(Clone, Debug)]
pub struct Diagnosis {
    pub wait: Wait,
    pub shortages: Vec<Shortage>,
    /// Whether the queue's policies let a request of this size preempt at all.
    pub may_preempt: bool,
    /// The least that its queue would need in addition, if nobody else took a part of that.
    pub lacks: Vec<Lack>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Lack {
    pub flavor: Name,
    pub resource: Name,
    pub amount: Quantity,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Shortage {
    pub flavor: Name,
    pub resource: Name,
    pub needed: Quantity,
    pub available: Quantity,
    pub shortfall: Quantity,
    /// The one that is reached first.
    pub limited_by: Limit,
    /// The others that the request would pass.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also_limited_by: Vec<Limit>,
    /// The largest first.
    pub holders: Vec<Holder>,
    /// How many smaller holders are not listed.
    pub other_holders: usize,
}

/// The queue or cohort where a resource runs out.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Limit {
    pub kind: &'static str,
    pub name: Name,
    pub used: Quantity,
    pub quota: Quantity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub borrowing_limit: Option<Quantity>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    pub workload: WorkloadRef,
    pub cluster_queue: Name,
    pub priority: i32,
    pub pods: u32,
    pub amount: Quantity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protection: Option<Protection>,
}

/// `None` for a member that does not wait, or whose release is due.
pub fn diagnose(model: &Model, claims: &Claims, id: MemberId) -> Option<Diagnosis> {
    let mut diagnosis = Diagnosis {
        wait: explain(model, claims, id)?,
        shortages: Vec::new(),
        may_preempt: false,
        lacks: Vec::new(),
    };
    let leader = model.roster.workload(id).quorum().first().copied();
    let Some((queue, _)) = leader.and_then(|leader| model.books.line_of(leader)) else {
        return Some(diagnosis);
    };
    let view = View::new(model, claims, queue.tree)?;
    let ask = Ask::new(&view, id, queue.node, Mode::InTurn);
    let verdict = assess(&view, &ask);
    let ignores_head = matches!(&verdict, Verdict::Blocked(block) if !block.halts_line());
    if let Verdict::Blocked(Block::Short { charge, obstacles }) = verdict {
        let short = view.settled.shortfall(queue.node, &charge);
        let measure = |(pair, _)| measure(&view, &ask, pair, &charge);
        diagnosis.shortages = short.iter().map(measure).collect();
        diagnosis.may_preempt = obstacles.entitled;
    }
    let is_short = |head: &MemberId| {
        matches!(
            assess(&view, &Ask::new(&view, *head, queue.node, Mode::InTurn)),
            Verdict::Blocked(_)
        )
    };
    let head = view
        .books
        .notes()
        .halted_by(queue.node)
        .filter(|head| !ignores_head && is_short(head));
    diagnosis.lacks = lacks(&view, head.unwrap_or(id), queue.node);
    Some(diagnosis)
}

fn lacks(view: &View, id: MemberId, queue: NodeId) -> Vec<Lack> {
    let verdict_in = |mode| assess(view, &Ask::new(view, id, queue, mode));
    let verdict = match verdict_in(Mode::InTurn) {
        // These do not show which flavors it would get.
        Verdict::Blocked(Block::Behind(_) | Block::Deferred) => verdict_in(Mode::Supposed),
        verdict => verdict,
    };
    let charge = match verdict {
        Verdict::Blocked(Block::Short { charge, .. } | Block::TooLarge(charge)) => {
            view.settled.shortfall(queue, &charge)
        }
        Verdict::Blocked(Block::NominalOnly(charge) | Block::AboveNominal(charge)) => {
            over_nominal(view, queue, &charge)
        }
        Verdict::Blocked(_) => return Vec::new(),
        // Others come first, so all that it needs is lacking.
        Verdict::Fits(offer) | Verdict::Preempts(offer, _) => offer.charge,
    };
    let pairs = view.model.config.pairs();
    let named = charge.iter().map(|(pair, amount)| Lack {
        flavor: pairs.flavor(pair).clone(),
        resource: pairs.resource(pair).clone(),
        amount: Quantity::from_millis(amount),
    });
    named.collect()
}

fn measure(view: &View, ask: &Ask, pair: Pair, charge: &Charge) -> Shortage {
    let (settled, limits, quantity) = (
        view.settled.strictly(),
        view.tree.limits(),
        Quantity::from_millis,
    );
    let (node, available) = (
        settled.bottleneck(ask.queue, pair),
        settled.available(ask.queue, pair),
    );
    let mut holders = holders(view, ask, charge, node, pair);
    let other_holders = holders.len().saturating_sub(MAX_HOLDERS);
    holders.truncate(MAX_HOLDERS);
    let borrowable = |node| limits.parent(node).and(limits.borrowing_limit(node, pair));
    let limit = |node| Limit {
        kind: if node == ask.queue {
            "ClusterQueue"
        } else {
            "Cohort"
        },
        name: limits.name(node).clone(),
        used: quantity(settled.used(node, pair)),
        quota: quantity(limits.quota(node, pair)),
        borrowing_limit: borrowable(node).map(quantity),
    };
    let admitted = settled.with(ask.queue, charge);
    let binds = |node| {
        let beyond = borrowable(node).or(limits.parent(node).is_none().then_some(0));
        let used = admitted.used(node, pair);
        used > settled.used(node, pair)
            && beyond.is_some_and(|more| used > limits.quota(node, pair) + more)
    };
    let pairs = view.model.config.pairs();
    Shortage {
        flavor: pairs.flavor(pair).clone(),
        resource: pairs.resource(pair).clone(),
        needed: quantity(charge.get(pair)),
        available: quantity(available),
        shortfall: quantity(charge.get(pair) - available),
        limited_by: limit(node),
        also_limited_by: limits
            .path(ask.queue)
            .filter(|other| *other != node && binds(*other))
            .map(limit)
            .collect(),
        holders,
        other_holders,
    }
}

fn holders(view: &View, ask: &Ask, charge: &Charge, below: NodeId, pair: Pair) -> Vec<Holder> {
    let (model, limits) = (view.model, view.tree.limits());
    let protection_of = rule::protections(view, ask, charge);
    // A gang is judged once for all its members.
    let mut judged = FixedMap::<MemberId, Option<Protection>>::default();
    let mut totals = BTreeMap::<_, (u32, i128)>::new();
    let queues = limits.ids().take(view.tree.queues().len());
    for queue in queues.filter(|queue| limits.path(*queue).any(|node| node == below)) {
        for holding in view.books.queue(queue).holders().up_to(i32::MAX) {
            let id = holding.member.0;
            let (member, amount) = (&model.roster[id], model.books.charge_of(&[id]).get(pair));
            if amount == 0 {
                continue;
            }
            let protection = judged.remove(&id).unwrap_or_else(|| {
                let candidate = Candidate::of(view, id, queue);
                let protection = protection_of(&candidate);
                judged.extend(candidate.mates(view, id).map(|mate| (mate, protection)));
                protection
            });
            let key = (
                workload_of(model, member),
                queue,
                holding.priority,
                protection,
            );
            let total = totals.entry(key).or_default();
            *total = (
                total.0 + u32::from(member.kind() == Kind::Pod),
                total.1 + amount,
            );
        }
    }
    let holders = totals.into_iter().map(|(key, (pods, amount))| Holder {
        workload: key.0,
        cluster_queue: limits.name(key.1).clone(),
        priority: key.2,
        protection: key.3,
        pods,
        amount: Quantity::from_millis(amount),
    });
    let mut holders: Vec<_> = holders.collect();
    holders.sort_by_key(|holder| Reverse(holder.amount));
    holders
}
