//! Builds the [`Report`].

use super::averages;
use super::census::Census;
use super::drain::stalled_drain;
use crate::api::{Name, Quantity};
use crate::engine::config::is_observed;
use crate::engine::ids::{FixedMap, MemberId, NodeId, QueueId, TreeId};
use crate::engine::model::Model;
use crate::engine::policy::history;
use crate::engine::quota::{Charge, Ledger, Overdraft, Pair};
use crate::engine::report::{
    AllowanceState, CohortReport, Counts, LocalQueueReport, OverdraftReport, QueueReport, Report,
    Usage,
};
use crate::engine::roster::Kind;
use crate::engine::spec::{Fault, Weight};

/// Of one LocalQueue, whose pods may be charged to several ClusterQueues.
#[derive(Default)]
struct LocalTotal {
    counts: Counts,
    used: Charge,
    reserved: Charge,
}

pub(super) fn runs_uncharged(model: &Model, id: MemberId) -> bool {
    let entry = &model.books[id];
    entry.queue.is_none()
        && entry.position.is_running()
        && model.roster[id].kind() == Kind::Pod
        && model.is_opted_in(id) == Some(true)
}

fn with_drain(
    model: &Model,
    queue: Option<QueueId>,
    fault: Option<Fault>,
    reader: Option<&Name>,
) -> Option<Fault> {
    fault.map(|mut fault| {
        let drain = queue.and_then(|queue| stalled_drain(model, queue, reader));
        fault.message = fault.message.before(drain.unwrap_or_default());
        fault
    })
}

pub fn summarize(model: &Model, census: &Census) -> Report {
    let mut by_queue = FixedMap::<QueueId, Counts>::default();
    let mut by_local = foldhash::HashMap::<(&Name, &Name), LocalTotal>::default();
    for (address, tally) in census.tallies() {
        if let Some(queue) = address.queue {
            by_queue.entry(queue).or_default().add(tally.counts());
        }
        if let Some(local) = &address.local_queue {
            let total = by_local.entry((&address.namespace, local)).or_default();
            total.counts.add(tally.counts());
            total.used.add_all(tally.used());
            total.reserved.add_all(tally.reserved());
        }
    }
    for (owner, replicas) in model.roster.all_replicas() {
        let maker = model.roster.owners().maker(owner);
        let wanted = maker
            .filter(|maker| maker.kind.keeps_seats())
            .map_or(0, |maker| maker.replicas);
        for id in replicas
            .waiting()
            .take(wanted.saturating_sub(replicas.holding()) as usize)
        {
            let counts = model.books[id]
                .queue
                .and_then(|queue| by_queue.get_mut(&queue));
            counts
                .into_iter()
                .for_each(|counts| counts.missing_replicas += 1);
        }
    }

    let mut report = Report {
        waiting: census.waiting(),
        uncharged: census.uncharged(),
        has_observed_namespaces: model
            .config
            .namespaces()
            .all()
            .any(|(_, labels, _)| is_observed(labels)),
        short_flavors: model.inventory.short_flavors().report(),
        ..Report::default()
    };
    for tree in model.config.tree_ids() {
        add_tree(&mut report, model, tree, &by_queue);
    }
    report.cluster_queues.sort_by(|a, b| a.name.cmp(&b.name));
    report.cohorts.sort_by(|a, b| a.name.cmp(&b.name));

    for (namespace, name, local) in model.config.namespaces().local_queues() {
        let tally = by_local.remove(&(namespace, name)).unwrap_or_default();
        let own = |pair| (tally.used.get(pair), tally.reserved.get(pair));
        let queue = model.config.find(&local.cluster_queue);
        let is_usage_based = queue.is_some_and(|(_, queue)| queue.spec.time.is_usage_based);
        let key = (namespace.clone(), name.clone());
        report.local_queues.push(LocalQueueReport {
            consumed: is_usage_based
                .then(|| averages::consumed(model, &local.cluster_queue, &key))
                .flatten(),
            has_idle_weight: local.weight != Weight::default() && !is_usage_based,
            allowance: queue
                .map(|(queue, _)| allowance(model, queue))
                .unwrap_or_default(),
            namespace: namespace.clone(),
            name: name.clone(),
            fault: with_drain(
                model,
                queue.map(|found| found.0),
                model.config.local_queue_fault(local),
                Some(namespace),
            ),
            counts: tally.counts,
            usage: (queue.map(|(queue, _)| usage(model, queue.tree, queue.node, own)))
                .unwrap_or_default(),
        });
    }
    report
}

fn add_tree(report: &mut Report, model: &Model, id: TreeId, counts: &FixedMap<QueueId, Counts>) {
    let Some((tree, books)) = model.config.tree(id).zip(model.books.tree(id)) else {
        return;
    };
    let (now, settled, limits) = (
        books.ledger(Ledger::Now),
        books.ledger(Ledger::Settled),
        tree.limits(),
    );
    for Overdraft {
        node,
        pair,
        used,
        limit,
    } in settled.overdrafts()
    {
        let queues = limits.ids().take(tree.queues().len());
        let owes = |queue: &NodeId| {
            settled.borrows(*queue, pair) && limits.path(*queue).any(|above| above == node)
        };
        report.overdrafts.push(OverdraftReport {
            kind: tree.queue(node).map_or("Cohort", |_| "ClusterQueue"),
            name: limits.name(node).clone(),
            flavor: model.config.pairs().flavor(pair).clone(),
            resource: model.config.pairs().resource(pair).clone(),
            used: Quantity::from_millis(used),
            limit: Quantity::from_millis(limit),
            debtors: queues
                .filter(owes)
                .map(|queue| limits.name(queue).clone())
                .collect(),
        });
    }
    for node in limits.ids() {
        let name = limits.name(node).clone();
        let fair = model.settings.fair_sharing.as_ref();
        let weighted_share = fair.map(|_| settled.share(node).reported());
        let usage = usage(model, id, node, |pair| {
            (now.used(node, pair), settled.used(node, pair))
        });
        match tree.queue(node) {
            Some(queue) if queue.deleted && !counts.contains_key(&QueueId { tree: id, node }) => {}
            Some(queue) => report.cluster_queues.push(QueueReport {
                name,
                cohort: queue.spec.cohort.clone(),
                fault: with_drain(
                    model,
                    Some(QueueId { tree: id, node }),
                    queue.fault.clone(),
                    None,
                ),
                counts: counts
                    .get(&QueueId { tree: id, node })
                    .copied()
                    .unwrap_or_default(),
                usage,
                weighted_share,
                allowance: allowance(model, QueueId { tree: id, node }),
            }),
            None => report.cohorts.push(CohortReport {
                name,
                parent: (limits.parent(node)).map(|parent| limits.name(parent).clone()),
                usage,
                weighted_share,
            }),
        }
    }
}

fn allowance(model: &Model, queue: QueueId) -> AllowanceState {
    let mut all = history::allowances(model, queue).peekable();
    match (
        all.peek().is_some(),
        all.flatten().max_by_key(|spent| spent.until),
    ) {
        (_, Some(spent)) => AllowanceState::Spent(spent.clone()),
        (true, None) => AllowanceState::Open,
        (false, None) => AllowanceState::Unlimited,
    }
}

/// `amounts` gives what is used and what is reserved.
fn usage(
    model: &Model,
    id: TreeId,
    node: NodeId,
    amounts: impl Fn(Pair) -> (i128, i128),
) -> Vec<Usage> {
    let Some((tree, books)) = model.config.tree(id).zip(model.books.tree(id)) else {
        return Vec::new();
    };
    let (ledgers, pairs) = (books.ledger(Ledger::Now).tree(), model.config.pairs());
    let groups = tree.queue(node).into_iter().flat_map(|queue| &queue.groups);
    let flavors = groups.flat_map(|group| &group.flavors);
    let listed: Vec<Pair> = flavors.flat_map(|flavor| &flavor.pairs).copied().collect();
    let matters = |pair: &Pair| ledgers.quota(node, *pair) > 0 || amounts(*pair) != (0, 0);
    let unlisted = ledgers.pairs(node).filter(|pair| !listed.contains(pair));
    let mut others: Vec<Pair> = unlisted.filter(matters).collect();
    others.sort_by_key(|pair| (pairs.flavor(*pair), pairs.resource(*pair)));
    let entry = |pair: Pair| Usage {
        flavor: pairs.flavor(pair).clone(),
        resource: pairs.resource(pair).clone(),
        nominal: Quantity::from_millis(ledgers.quota(node, pair)),
        borrowing_limit: (ledgers.borrowing_limit(node, pair)).map(Quantity::from_millis),
        used: Quantity::from_millis(amounts(pair).0),
        reserved: Quantity::from_millis(amounts(pair).1),
    };
    listed.into_iter().chain(others).map(entry).collect()
}
