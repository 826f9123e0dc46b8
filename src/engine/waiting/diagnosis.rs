//! The figures behind a waiting reason: what is short, who holds it, and why they keep it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::{Survey, Wait, Workload};
use crate::api::{Name, Quantity};
use crate::engine::State;
use crate::engine::admission::{Block, Verdict};
use crate::engine::pods::{PodEntry, PodId, Stage};
use crate::engine::quota::{Charge, Ledger, NodeId, Pair};
use crate::engine::spec::{Reclaim, Within};

const MAX_HOLDERS: usize = 10;

#[derive(Clone, Debug)]
pub struct Diagnosis {
    pub wait: Wait,
    pub shortages: Vec<Shortage>,
    /// Whether the queue's policies let a request of this size preempt at all.
    pub may_preempt: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Shortage {
    pub flavor: Name,
    pub resource: Name,
    pub needed: Quantity,
    pub available: Quantity,
    pub shortfall: Quantity,
    pub limited_by: Limit,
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
    pub workload: Workload,
    pub cluster_queue: Name,
    pub priority: i32,
    pub pods: u32,
    pub amount: Quantity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protection: Option<Protection>,
}

/// What rules a holder out as a victim, whichever others are chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Protection {
    SameWorkload,
    NotPreemptible,
    WithinClusterQueueNever,
    ReclaimWithinCohortNever,
    NotBorrowing,
    PriorityNotLower,
    NoPayback,
}

impl Survey {
    /// `None` for a pod that does not wait, or whose release is due.
    pub fn diagnose(&mut self, uid: &str) -> Option<Diagnosis> {
        let mut diagnosis = Diagnosis {
            wait: self.wait(uid)?,
            shortages: Vec::new(),
            may_preempt: false,
        };
        let state = &mut self.state;
        let id = state.pods.find(uid)?;
        let Some((leader, queue)) = state.contender(id) else {
            return Some(diagnosis);
        };
        if let Verdict::Blocked(Block::Short { charge, hindrance }) =
            state.assess_in_turn(leader, queue)
        {
            let short = state.forest.shortfall(queue, &charge, Ledger::Settled);
            let pairs = short.iter().map(|(pair, _)| pair);
            diagnosis.shortages = pairs
                .map(|pair| state.measure(leader, queue, pair, &charge))
                .collect();
            diagnosis.may_preempt = hindrance.entitled;
        }
        Some(diagnosis)
    }
}

impl State {
    /// The pod that asks for quota on this one's behalf, and where.
    fn contender(&self, id: PodId) -> Option<(PodId, NodeId)> {
        let pod = &self.pods[id];
        let queue = pod.queue.filter(|_| pod.stage == Stage::InLine)?;
        match pod.gang().and_then(|key| self.gangs.get(key)) {
            Some(gang) => gang.ready.contains(&id).then(|| (gang.ready[0], queue)),
            None => Some((id, queue)),
        }
    }

    fn measure(&self, id: PodId, queue: NodeId, pair: Pair, charge: &Charge) -> Shortage {
        let (forest, quantity) = (&self.forest, Quantity::from_millis);
        let node = forest.bottleneck(queue, pair, Ledger::Settled);
        let available = forest.available(queue, pair, Ledger::Settled);
        let mut holders = self.holders(id, queue, node, pair);
        let other_holders = holders.len().saturating_sub(MAX_HOLDERS);
        holders.truncate(MAX_HOLDERS);
        Shortage {
            flavor: self.pairs.flavor(pair).clone(),
            resource: self.pairs.resource(pair).clone(),
            needed: quantity(charge.get(pair)),
            available: quantity(available),
            shortfall: quantity(charge.get(pair) - available),
            limited_by: Limit {
                kind: if node == queue {
                    "ClusterQueue"
                } else {
                    "Cohort"
                },
                name: forest.name(node).clone(),
                used: quantity(forest.used(node, pair, Ledger::Settled)),
                quota: quantity(forest.quota(node, pair)),
                borrowing_limit: (forest.parent(node))
                    .and(forest.borrowing_limit(node, pair))
                    .map(quantity),
            },
            holders,
            other_holders,
        }
    }

    fn holders(&self, id: PodId, queue: NodeId, below: NodeId, pair: Pair) -> Vec<Holder> {
        let mut totals = BTreeMap::<_, (u32, i128)>::new();
        for (_, pod) in self.pods.iter() {
            let Some(link) = &pod.links.quota else {
                continue;
            };
            let amount = link.charge.get(pair);
            if amount == 0
                || !link.ledgers.contains(Ledger::Settled)
                || !self.forest.path(link.queue).any(|node| node == below)
            {
                continue;
            }
            let protection = self.protection(id, queue, pod, link.queue, pair);
            let key = (self.workload(pod), link.queue, pod.priority, protection);
            let total = totals.entry(key).or_default();
            *total = (total.0 + 1, total.1 + amount);
        }
        let holders = totals.into_iter().map(|(key, (pods, amount))| Holder {
            workload: key.0,
            cluster_queue: self.forest.name(key.1).clone(),
            priority: key.2,
            protection: key.3,
            pods,
            amount: Quantity::from_millis(amount),
        });
        let mut holders: Vec<_> = holders.collect();
        holders.sort_by_key(|holder| Reverse(holder.amount));
        holders
    }

    fn protection(
        &self,
        id: PodId,
        queue: NodeId,
        holder: &PodEntry,
        held_in: NodeId,
        pair: Pair,
    ) -> Option<Protection> {
        let (pod, policy) = (&self.pods[id], self.queues[queue].spec.preemption);
        let own_queue = held_in == queue;
        let outranked = match (own_queue, policy.within, policy.reclaim) {
            (true, Within::LowerOrNewerEqualPriority, _) if holder.priority == pod.priority => {
                holder.ticket.history.queued_at > pod.ticket.history.queued_at
            }
            (false, _, Reclaim::Any) => true,
            _ => holder.priority < pod.priority,
        };
        Some(if holder.owner() == pod.owner() {
            Protection::SameWorkload
        } else if !self.is_preemptible(holder) {
            Protection::NotPreemptible
        } else if own_queue && policy.within == Within::Never {
            Protection::WithinClusterQueueNever
        } else if !own_queue && !self.forest.borrows(held_in, pair) {
            Protection::NotBorrowing
        } else if !own_queue && policy.reclaim == Reclaim::Never {
            Protection::ReclaimWithinCohortNever
        } else if !outranked {
            Protection::PriorityNotLower
        } else if self.chain(id).contains(holder.owner()) {
            Protection::NoPayback
        } else {
            return None;
        })
    }
}
