//! Builds the [`Report`].

use std::collections::BTreeMap;

use super::State;
use super::pods::{PodEntry, Stage};
use super::quota::{Charge, Ledger, NodeId, Pair};
use super::report::{CohortReport, Counts, LocalQueueReport, QueueReport, Report, Usage};
use crate::api::{Name, Quantity};

#[derive(Default)]
struct Tally {
    counts: Counts,
    used: Charge,
    reserved: Charge,
}

impl Tally {
    fn add(&mut self, pod: &PodEntry) {
        let counts = &mut self.counts;
        match pod.stage {
            Stage::Parked(_) | Stage::InLine => counts.pending += 1,
            Stage::Placed(_) => counts.reserving += 1,
            Stage::Running | Stage::Stopping(_) if pod.queue.is_some() => {
                counts.reserving += 1;
                counts.admitted += 1;
            }
            _ => {}
        }
        if pod.is_waiting() {
            let created_at = pod.fact.created_at;
            counts.oldest_waiting = Some(
                counts
                    .oldest_waiting
                    .map_or(created_at, |oldest| oldest.min(created_at)),
            );
        }
        let Some(link) = &pod.links.quota else { return };
        for (ledger, total) in [
            (Ledger::Now, &mut self.used),
            (Ledger::Settled, &mut self.reserved),
        ] {
            if link.ledgers.contains(ledger) {
                total.add_all(&link.charge);
            }
        }
    }
}

impl State {
    pub fn summarize(&self) -> Report {
        let mut by_queue = BTreeMap::<NodeId, Tally>::new();
        let mut by_local = BTreeMap::<(&Name, &Name), Tally>::new();
        let mut waiting = BTreeMap::new();
        for (_, pod) in self.pods.iter() {
            if let Some(queue) = pod.queue {
                by_queue.entry(queue).or_default().add(pod);
            }
            if let Some(local) = &pod.local_queue {
                by_local
                    .entry((pod.namespace(), local))
                    .or_default()
                    .add(pod);
            }
            if pod.is_waiting() {
                *waiting.entry(pod.explained.reason).or_default() += 1;
            }
        }

        let mut report = Report {
            waiting: waiting.into_iter().collect(),
            loops_prevented: self.loops_prevented,
            ..Report::default()
        };
        for node in self.forest.ids() {
            let name = self.forest.name(node).clone();
            let weighted_share = self
                .settings
                .fair_sharing
                .as_ref()
                .map(|_| self.forest.share(node).reported());
            let usage = self.usage(node, |pair, ledger| self.forest.used(node, pair, ledger));
            match self.queues.get(node) {
                Some(queue) if queue.deleted => {}
                Some(queue) => report.cluster_queues.push(QueueReport {
                    name,
                    cohort: queue.spec.cohort.clone(),
                    fault: queue.fault.clone(),
                    counts: by_queue
                        .get(&node)
                        .map(|tally| tally.counts)
                        .unwrap_or_default(),
                    usage,
                    weighted_share,
                }),
                None => {
                    let parent = self
                        .forest
                        .parent(node)
                        .map(|parent| self.forest.name(parent).clone());
                    report.cohorts.push(CohortReport {
                        name,
                        parent,
                        usage,
                        weighted_share,
                    });
                }
            }
        }
        for (namespace, name, local) in self.catalog.local_queues_in_order() {
            let tally = by_local.remove(&(namespace, name)).unwrap_or_default();
            let own = |pair, ledger| {
                if ledger == Ledger::Now {
                    tally.used.get(pair)
                } else {
                    tally.reserved.get(pair)
                }
            };
            report.local_queues.push(LocalQueueReport {
                namespace: namespace.clone(),
                name: name.clone(),
                fault: self.local_queue_fault(local),
                counts: tally.counts,
                usage: self
                    .queues
                    .find(&local.cluster_queue)
                    .map(|queue| self.usage(queue, own))
                    .unwrap_or_default(),
            });
        }
        report
    }

    fn usage(&self, node: NodeId, amount: impl Fn(Pair, Ledger) -> i128) -> Vec<Usage> {
        let groups = self
            .queues
            .get(node)
            .into_iter()
            .flat_map(|queue| &queue.groups);
        let listed: Vec<Pair> = groups
            .flat_map(|group| &group.flavors)
            .flat_map(|flavor| &flavor.pairs)
            .copied()
            .collect();
        let matters = |pair: &Pair| {
            self.forest.quota(node, *pair) > 0
                || [Ledger::Now, Ledger::Settled]
                    .iter()
                    .any(|ledger| amount(*pair, *ledger) > 0)
        };
        let mut others: Vec<Pair> = self
            .forest
            .pairs(node)
            .filter(|pair| !listed.contains(pair))
            .filter(matters)
            .collect();
        others.sort_by_key(|pair| (self.pairs.flavor(*pair), self.pairs.resource(*pair)));
        let entry = |pair: Pair| Usage {
            flavor: self.pairs.flavor(pair).clone(),
            resource: self.pairs.resource(pair).clone(),
            nominal: Quantity::from_millis(self.forest.quota(node, pair)),
            borrowing_limit: self
                .forest
                .borrowing_limit(node, pair)
                .map(Quantity::from_millis),
            used: Quantity::from_millis(amount(pair, Ledger::Now)),
            reserved: Quantity::from_millis(amount(pair, Ledger::Settled)),
        };
        listed.into_iter().chain(others).map(entry).collect()
    }
}
