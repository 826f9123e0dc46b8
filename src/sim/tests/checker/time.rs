//! Whether minimum run times, allowances and the order by past usage were kept.

use std::time::Duration;

use super::oracle::Oracle;
use super::usage::Account;
use super::{Checker, ensure};
use crate::api::preemption::Rule;
use crate::api::usage::Date;
use crate::api::{Name, Time};
use crate::engine::facts::Fact;
use crate::engine::journal::{Decision, Displaced, Party};
use crate::engine::spec::Weight;
use crate::sim::{Event, Simulation};

/// An average is rounded in a checkpoint, and comes to rest a little early.
const ROUNDING: f64 = 5.0;

/// What has been used, as far as podgate can know it.
pub struct Past<'a> {
    pub checker: &'a Checker,
    pub sim: &'a Simulation,
    pub oracle: &'a Oracle<'a>,
}

impl Past<'_> {
    /// Whether an allowance above the queue must be spent, and whether one may be.
    pub fn is_spent(&self, queue: &str) -> (bool, bool) {
        let (mut must, mut may) = (false, false);
        for node in self.oracle.path(queue) {
            let Some(allowance) = self
                .oracle
                .time(node)
                .and_then(|time| time.allowance.as_ref())
            else {
                continue;
            };
            let since = allowance.period.around(Date::of(self.sim.now())).0.start();
            for (resource, hours) in &allowance.hours {
                let counts = |account: &Account| {
                    account.resource == *resource
                        && self.oracle.queues.contains_key(&*account.queue)
                        && self.oracle.path(&account.queue).contains(&node)
                };
                let (least, most) = self.checker.used(self.sim, since, counts);
                let limit = hours.millis() as f64 * 3600.0;
                (must, may) = (must || least > limit, may || most >= limit);
            }
        }
        (must, may)
    }

    /// Whether the one's LocalQueue has clearly used less than the other's, however resources are weighed.
    pub fn is_lighter(&self, decision: &Decision, one: &Party, other: &Party) -> bool {
        let compare = |resource: &str| {
            (
                self.outlook(decision, one, resource).1,
                self.outlook(decision, other, resource).0,
            )
        };
        let ((cpu, their_cpu), (memory, their_memory)) = (compare("cpu"), compare("memory"));
        cpu + ROUNDING < their_cpu && (memory == 0.0 || memory + ROUNDING < their_memory)
    }

    /// The least and the most that the LocalQueue's weighted average can be.
    fn outlook(&self, decision: &Decision, party: &Party, resource: &str) -> (f64, f64) {
        let sharing = &self.sim.driver.settings.admission_sharing;
        let left = |span: Duration| {
            if sharing.half_life.is_zero() {
                0.0
            } else {
                0.5_f64.powf(span.div_duration_f64(sharing.half_life))
            }
        };
        let (mut average, mut doubt) = (0.0, 0.0);
        for (stretch, own_doubt) in self.checker.stretches(self.sim) {
            let account = &stretch.account;
            if (&account.queue, &account.local, &*account.resource)
                == (&party.queue, &party.local, resource)
            {
                let since_end = stretch
                    .until
                    .map_or(Duration::ZERO, |until| decision.at.since(until));
                average +=
                    stretch.amount * (left(since_end) - left(decision.at.since(stretch.from)));
                doubt += own_doubt / sharing.half_life.as_secs_f64().max(1.0);
            }
        }
        let own = decision
            .holders
            .iter()
            .filter(|(holder, _)| (&holder.queue, &holder.local) == (&party.queue, &party.local));
        let held: i128 = own
            .flat_map(|(_, amounts)| amounts)
            .filter(|entry| &*entry.1 == resource)
            .map(|entry| entry.2)
            .sum();
        let weight = self.sim.driver.witness.told().find_map(|fact| match fact {
            Fact::LocalQueue {
                namespace,
                name,
                queue,
            } if (namespace, name) == (&party.local.0, &party.local.1) => {
                Some(queue.as_ref()?.weight)
            }
            _ => None,
        });
        let (weight, kept) = (
            weight.unwrap_or_default().0 as f64 / Weight::default().0 as f64,
            left(sharing.horizon),
        );
        let weighed = |average: f64| {
            if weight == 0.0 {
                f64::INFINITY
            } else {
                (average * kept + held as f64 * (1.0 - kept)) / weight
            }
        };
        (weighed(average - doubt), weighed(average + doubt))
    }

    /// Whether somebody in the tree may be waiting for a holder to come of age.
    pub fn has_young_holder(&self, decision: &Decision) -> bool {
        decision.holders.iter().any(|(holder, _)| {
            let span = self.oracle.min_run_time(&holder.queue);
            !span.is_zero()
                && self
                    .started_at(&holder.uid)
                    .is_none_or(|at| decision.at < at + span)
        })
    }

    /// `None` while the release is on its way, and for a holder that is no pod.
    fn started_at(&self, uid: &Name) -> Option<Time> {
        let record = self.checker.released.get(uid)?.as_ref()?;
        record.charged_to.as_ref().map(|_| record.released_at)
    }

    pub fn check(&self, decision: &Decision) -> Result<(), String> {
        let claimant = &decision.claimant;
        let is_child = decision
            .sets
            .iter()
            .all(|(template, _)| template.parent.is_some());
        let asks_for_cpu = decision.request.iter().any(|entry| &*entry.1 == "cpu");
        ensure(
            decision.is_ahead || is_child || !asks_for_cpu || !self.is_spent(&claimant.queue).0,
            || "its allowance was spent".into(),
        )?;
        let mut preempted = decision
            .victims
            .iter()
            .filter(|victim| victim.runs && victim.rule != Rule::RolloutSwap);
        preempted.try_for_each(|victim| {
            ensure(!self.is_too_young(decision, victim), || {
                format!("victim {} was too young", victim.members[0].uid)
            })
        })
    }

    fn is_too_young(&self, decision: &Decision, victim: &Displaced) -> bool {
        let (ours, theirs) = (
            self.oracle.path(&decision.claimant.queue),
            &victim.members[0].queue,
        );
        let junction = self
            .oracle
            .path(theirs)
            .into_iter()
            .find(|node| ours.contains(node));
        let limit = junction.map_or(Duration::ZERO, |junction| {
            self.oracle.min_run_time(junction)
        });
        let span = self.oracle.min_run_time(theirs).min(limit);
        let resumed_at = |uid: &Name| {
            let job = uid.split_once('/')?.0;
            self.sim
                .timeline()
                .iter()
                .rev()
                .find_map(|entry| match &entry.event {
                    Event::Resumed(record) if entry.pod.job() == Some(job) => {
                        Some(record.as_ref()?.released_at)
                    }
                    _ => None,
                })
        };
        let is_young = |member: &Party| {
            self.started_at(&member.uid)
                .or_else(|| resumed_at(&member.uid))
                .is_some_and(|at| decision.at < at + span)
        };
        // Nobody waits for longer than the limit. One like it may have begun that wait.
        let mut waiters = self.sim.timeline().iter().filter(|entry| matches!(&entry.event, Event::Waiting(text) if text.starts_with("AwaitingMinRunTime")));
        let has_waited = decision.claimant.queued_at + limit <= decision.at
            || waiters.any(|entry| {
                entry.at + limit <= decision.at + self.checker.lag + Duration::from_secs(5)
            });
        victim.members.iter().all(is_young) && !has_waited
    }
}
