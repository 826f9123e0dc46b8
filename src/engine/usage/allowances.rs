//! How much of each allowance is spent, kept up as usage changes.

use std::collections::{BTreeMap, BTreeSet};

use super::account::Account;
use crate::api::usage::{Date, UnitTime};
use crate::api::{Name, Time};
use crate::engine::config::Config;
use crate::engine::ids::{NodeId, QueueId, TreeId};
use crate::engine::quota::Charge;
use crate::engine::report::Spent;
use crate::engine::timers::{Timer, Timers};

type Key = (TreeId, NodeId);

#[derive(Default)]
pub struct Allowances {
    gauges: BTreeMap<Key, Gauge>,
    due: BTreeSet<Key>,
}

/// One allowance in its current period.
#[derive(Default)]
struct Gauge {
    /// The end of the period.
    until: Time,
    at: Time,
    lines: Vec<Line>,
    spent: Vec<Spent>,
    alarm: Option<Time>,
}

struct Line {
    resource: Name,
    used: UnitTime,
    rate: i128,
}

impl Gauge {
    fn advance(&mut self, now: Time) {
        let span = now.since(std::mem::replace(&mut self.at, now));
        (self.lines.iter_mut()).for_each(|line| line.used += UnitTime::of(line.rate, span));
    }
}

impl Allowances {
    /// The allowances of this node that are used up, if it has any at all.
    pub fn spent(&self, tree: TreeId, node: NodeId) -> Option<&[Spent]> {
        Some(&self.gauges.get(&(tree, node))?.spent)
    }

    pub fn look_at(&mut self, tree: TreeId, node: NodeId) {
        self.due.insert((tree, node));
    }

    pub(super) fn follow(&mut self, config: &Config, added: &[TreeId]) {
        self.gauges.retain(|key, _| config.tree(key.0).is_some());
        for (id, tree) in added.iter().filter_map(|id| Some((*id, config.tree(*id)?))) {
            let has_one =
                |node: &NodeId| tree.time(*node).is_some_and(|own| own.allowance.is_some());
            for node in tree.limits().ids().filter(has_one) {
                self.gauges.insert((id, node), Gauge::default());
                self.look_at(id, node);
            }
        }
    }

    pub(super) fn shift(
        &mut self,
        now: Time,
        config: &Config,
        queue: QueueId,
        charge: &Charge,
        sign: i128,
    ) {
        let tree = config.tree(queue.tree).filter(|_| !self.gauges.is_empty());
        for node in tree
            .into_iter()
            .flat_map(|tree| tree.limits().path(queue.node))
        {
            let Some(gauge) = self.gauges.get_mut(&(queue.tree, node)) else {
                continue;
            };
            gauge.advance(now);
            for (pair, amount) in charge.iter() {
                let resource = config.pairs().resource(pair);
                let line = gauge
                    .lines
                    .iter_mut()
                    .find(|line| line.resource == *resource);
                line.into_iter().for_each(|line| line.rate += sign * amount);
            }
            self.due.insert((queue.tree, node));
        }
    }

    /// Returns the trees in which an allowance has run out or begun anew.
    pub(super) fn review(
        &mut self,
        now: Time,
        config: &Config,
        accounts: &mut BTreeMap<Name, Account>,
        timers: &mut Timers,
    ) -> Vec<TreeId> {
        let mut changed = Vec::new();
        for (id, node) in std::mem::take(&mut self.due) {
            let Some((tree, gauge)) = config.tree(id).zip(self.gauges.get_mut(&(id, node))) else {
                continue;
            };
            let Some(allowance) = tree.time(node).and_then(|own| own.allowance.as_ref()) else {
                continue;
            };
            gauge.advance(now);
            if now >= gauge.until {
                let (first, next) = allowance.period.around(Date::of(now));
                let line = |(resource, _): &(Name, _)| Line {
                    resource: resource.clone(),
                    used: UnitTime::ZERO,
                    rate: 0,
                };
                (gauge.until, gauge.lines) =
                    (next.start(), allowance.hours.iter().map(line).collect());
                for (_, queue) in tree.queues_under(node).filter(|(_, queue)| !queue.deleted) {
                    let account = accounts.get_mut(&queue.name);
                    account
                        .into_iter()
                        .for_each(|account| add_up(&mut gauge.lines, account, first, now, config));
                }
            }
            let (mut spent, mut next) = (Vec::new(), None::<Time>);
            for (line, (resource, hours)) in gauge.lines.iter().zip(&allowance.hours) {
                let limit = UnitTime::from_hours(*hours);
                let mut look_at = line
                    .used
                    .time_to(limit, line.rate)
                    .map(|span| gauge.until.min(now + span));
                if line.used >= limit {
                    look_at = Some(gauge.until);
                    spent.push(Spent {
                        kind: tree.queue(node).map_or("Cohort", |_| "ClusterQueue"),
                        name: tree.limits().name(node).clone(),
                        resource: resource.clone(),
                        hours: *hours,
                        period: allowance.period,
                        until: gauge.until,
                    });
                }
                next = next.into_iter().chain(look_at).min();
            }
            // An alarm that comes too early only leads here again.
            gauge.alarm.take_if(|alarm| *alarm <= now);
            if let Some(next) = next.filter(|next| gauge.alarm.is_none_or(|alarm| *next < alarm)) {
                gauge.alarm = Some(next);
                timers.set(Timer::Allowance(id, node), next);
            }
            if std::mem::replace(&mut gauge.spent, spent) != gauge.spent {
                changed.push(id);
            }
        }
        changed
    }
}

fn add_up(lines: &mut [Line], account: &mut Account, first: Date, now: Time, config: &Config) {
    account.advance(now);
    for (pair, series) in account.totals() {
        let resource = config.pairs().resource(pair);
        if let Some(line) = lines.iter_mut().find(|line| line.resource == *resource) {
            line.used += series.used_from(first);
            line.rate += series.rate();
        }
    }
}
