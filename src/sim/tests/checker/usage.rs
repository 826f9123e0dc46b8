//! What has really run, pod by pod, and how far the manual lets podgate's figures be from that.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::oracle::{occupies, priced};
use super::{Checker, ensure};
use crate::api::{Name, Time};
use crate::engine::Engine;
use crate::engine::facts::Template;
use crate::sim::Simulation;
use crate::sim::witness::{BlindSpot, Blindness};

/// How long a start may wait for owners, and a dead node's pod stay charged after an outage.
const AFTER_DOWNTIME: Duration = Duration::from_secs(35);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Account {
    pub queue: Name,
    /// The namespace and the LocalQueue.
    pub local: (Name, Name),
    pub flavor: Name,
    pub resource: Name,
}

/// One pod's use of one resource.
#[derive(Clone)]
pub struct Stretch {
    pub account: Account,
    /// In thousandths.
    pub amount: f64,
    /// When podgate decided on it.
    granted_at: Time,
    /// An adoption may be made in memory, and again after a crash.
    is_adopted: bool,
    pub from: Time,
    pub until: Option<Time>,
}

#[derive(Clone, Default)]
pub struct Truth {
    stretches: Vec<Stretch>,
    /// By UID, of every pod that there has been.
    templates: BTreeMap<Name, Arc<Template>>,
    /// By pod, grant, account and amount.
    open: BTreeMap<(Name, Time, Account, i128), usize>,
}

impl Truth {
    pub fn observe(&mut self, sim: &Simulation) {
        let (witness, now, mut open) = (&sim.driver.witness, sim.now(), BTreeMap::new());
        for (pod, _) in sim.pods() {
            self.templates
                .entry(pod.uid.clone())
                .or_insert_with(|| pod.template.clone());
        }
        // podgate may adopt a pod that has just ended, and counts it until it hears of that.
        let newest = witness
            .adoptions
            .iter()
            .rev()
            .take_while(|one| one.0 == now);
        let adopted =
            newest.filter_map(|(_, uid, record)| Some((uid, self.templates.get(uid)?, record)));
        let running = sim
            .pods()
            .filter(|(pod, _)| occupies(sim, pod))
            .filter_map(|(pod, _)| {
                let adoption = witness
                    .adoptions
                    .iter()
                    .rfind(|one| one.1 == pod.uid && one.0 >= witness.started_at);
                // The move of a pod that is being deleted is never written, and lasts only while its node does.
                let has_node = pod
                    .node
                    .as_ref()
                    .is_some_and(|node| sim.cluster.object("Node", "", node).is_some());
                let adoption =
                    adoption.filter(|one| one.2.adopted || pod.deleted_at.is_none() || has_node);
                Some((
                    &pod.uid,
                    &pod.template,
                    adoption.map(|one| &one.2).or(pod.reservation.as_ref())?,
                ))
            });
        let all = running
            .map(|one| (one, true))
            .chain(adopted.map(|one| (one, false)));
        for ((uid, template, record), runs) in all {
            let Some(granted) = &record.charged_to else {
                continue;
            };
            for (flavor, resource, amount) in priced(&granted.flavors, &template.requests, 1) {
                let local = (template.namespace.clone(), granted.local_queue.clone());
                let account = Account {
                    queue: granted.cluster_queue.clone(),
                    local,
                    flavor,
                    resource,
                };
                let key = (uid.clone(), record.released_at, account.clone(), amount);
                if open.contains_key(&key) {
                    continue;
                }
                let index = self.open.remove(&key).unwrap_or_else(|| {
                    let (granted_at, is_adopted) = (record.released_at, record.adopted);
                    self.stretches.push(Stretch {
                        account,
                        amount: amount as f64,
                        granted_at,
                        is_adopted,
                        from: now,
                        until: None,
                    });
                    self.stretches.len() - 1
                });
                match runs {
                    true => _ = open.insert(key, index),
                    false => self.stretches[index].until = Some(now),
                }
            }
        }
        for index in std::mem::replace(&mut self.open, open).into_values() {
            self.stretches[index].until = Some(now);
        }
    }
}

/// Those that touch become one. Only a downtime makes a failed write matter.
fn blind_spots(sim: &Simulation) -> Vec<(BlindSpot, bool)> {
    let mut all = sim.driver.witness.blind_spots.clone();
    all.sort_by_key(|spot| spot.from);
    let mut merged = Vec::<(BlindSpot, bool)>::new();
    for mut spot in all {
        spot.until = spot.until.min(sim.now()) + AFTER_DOWNTIME;
        let hides_starts = spot.cause == Blindness::CutWatch;
        match merged.last_mut().filter(|last| spot.from <= last.0.until) {
            Some((last, hides)) => {
                (last.until, *hides) = (last.until.max(spot.until), *hides || hides_starts);
                last.cause = if spot.cause == Blindness::FailedWrite {
                    last.cause
                } else {
                    spot.cause
                };
            }
            None => merged.push((spot, hides_starts)),
        }
    }
    merged.retain(|(spot, _)| spot.cause != Blindness::FailedWrite);
    merged
}

impl Checker {
    /// Each stretch, with the thousandth-seconds by which podgate may be wrong about it.
    pub(super) fn stretches<'a>(
        &'a self,
        sim: &Simulation,
    ) -> impl Iterator<Item = (&'a Stretch, f64)> + use<'a> {
        let (spots, lag) = (blind_spots(sim), self.lag);
        self.truth.stretches.iter().map(move |stretch| {
            // The start of a pod that outlasts a downtime is in its record, and is never lost.
            let blind = |at: Time, is_end: bool| {
                let found = spots.iter().find(|(spot, hides_starts)| {
                    (spot.from - lag..=spot.until).contains(&at)
                        && (is_end || *hides_starts || stretch.is_adopted)
                });
                found.map_or(Duration::ZERO, |(spot, _)| {
                    spot.until.since(spot.from) + lag
                })
            };
            let start = lag + blind(stretch.from, false) + stretch.from.since(stretch.granted_at);
            let end = stretch
                .until
                .map_or(Duration::ZERO, |until| lag + blind(until, true));
            (stretch, stretch.amount * (start + end).as_secs_f64())
        })
    }

    /// The least and the most that podgate may have counted since then, in thousandth-seconds.
    pub(super) fn used(
        &self,
        sim: &Simulation,
        since: Time,
        counts: impl Fn(&Account) -> bool,
    ) -> (f64, f64) {
        let own = self
            .stretches(sim)
            .filter(|(stretch, _)| counts(&stretch.account));
        own.fold((0.0, 0.0), |(least, most), (stretch, doubt)| {
            let used = stretch.amount
                * stretch
                    .until
                    .unwrap_or(sim.now())
                    .since(stretch.from.max(since))
                    .as_secs_f64();
            (least + used - doubt, most + used + doubt)
        })
    }

    /// What `podgate usage` would print is the integral of what ran.
    pub fn check_usage(&self, sim: &Simulation) -> Result<(), String> {
        if let Some(queue) = &sim.driver.witness.hasty_checkpoint {
            return Err(format!("{queue} got two checkpoints within a minute"));
        }
        let mut engine = Engine::new(sim.driver.settings.clone());
        sim.facts()
            .into_iter()
            .for_each(|fact| _ = engine.handle(sim.now(), fact));
        let mut counted = BTreeMap::from_iter(
            self.truth
                .stretches
                .iter()
                .map(|one| (one.account.clone(), 0.0)),
        );
        for (queue, checkpoint) in engine.survey(sim.now()).history() {
            let mut balance = BTreeMap::<_, (f64, f64)>::new();
            for series in checkpoint.series {
                let sum = |figure: fn(&_) -> f64| {
                    series
                        .days
                        .iter()
                        .map(|day| figure(&day) * 1000.0)
                        .sum::<f64>()
                };
                let (used, borrowed) = (
                    sum(|day| day.used.seconds()),
                    sum(|day| day.borrowed.seconds()),
                );
                let sign = if series.is_total() { -1.0 } else { 1.0 };
                let own = balance
                    .entry((series.flavor.clone(), series.resource.clone()))
                    .or_default();
                *own = (own.0 + sign * used, own.1 + sign * borrowed);
                if !series.is_total() {
                    let local = (series.namespace, series.local_queue);
                    counted.insert(
                        Account {
                            queue: queue.clone(),
                            local,
                            flavor: series.flavor,
                            resource: series.resource,
                        },
                        used,
                    );
                }
            }
            let is_even = balance
                .values()
                .all(|(used, borrowed)| used.abs() + borrowed.abs() < 1.0);
            ensure(is_even, || {
                format!("the LocalQueues of {queue} do not add up to it: {balance:?}")
            })?;
        }
        for (account, counted) in counted {
            let (least, most) = self.used(sim, Time(0), |other| *other == account);
            ensure((least - 1.0..=most + 1.0).contains(&counted), || {
                format!("{account:?} has {counted}, and used {least} to {most}")
            })?;
        }
        Ok(())
    }
}
