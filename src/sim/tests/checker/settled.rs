//! The promises that must hold once a run has come to rest.

use super::oracle::{Oracle, occupies};
use super::time::Past;
use super::{Checker, ensure, nodes, waiters};
use crate::api::Name;
use crate::engine::facts::{Fact, Pod};
use crate::sim::cluster::Owned;
use crate::sim::{Event, Kind, Simulation};

impl Checker {
    pub fn check_settled(&self, sim: &Simulation) -> Result<(), String> {
        self.check_claims(sim)?;
        self.check_seats(sim)?;
        self.check_gangs(sim)?;
        self.check_held_quota(sim)?;
        self.check_jobs(sim)?;
        self.check_books(sim)?;
        nodes::check_charges(sim)?;
        self.check_waiters(sim)?;
        self.check_usage(sim)?;
        self.check_records(sim)
    }

    /// This also holds while refusals go on.
    pub fn check_waiters(&self, sim: &Simulation) -> Result<(), String> {
        let mut oracle = Oracle::new(sim);
        let running: Vec<&Pod> = sim
            .pods()
            .map(|(pod, _)| pod)
            .filter(|pod| occupies(sim, pod))
            .collect();
        for pod in &running {
            let record = pod
                .reservation
                .as_ref()
                .ok_or_else(|| format!("{} runs without a record", pod.name))?;
            let protected = sim.cluster.objects.keys().any(|key| key.0 == "Budget");
            ensure(
                record.overdraft.is_none()
                    || protected
                    || waiters::is_denied(sim, pod)
                    || sim.driver.faults.refused_records > 0,
                || format!("{} overdraws for ever", pod.name),
            )?;
            oracle.charge(pod, &pod.template.requests, 1);
            oracle.charge(pod, &pod.template.reserve_for_children, 1);
            record
                .overdraft
                .iter()
                .for_each(|loan| oracle.charge(pod, &loan.amounts, -1));
        }
        let gated = waiters::all(sim);
        for waiter in &gated {
            waiter.check(
                &Past {
                    checker: self,
                    sim,
                    oracle: &oracle,
                },
                &running,
                &gated,
            )?;
        }
        Ok(())
    }

    fn check_records(&self, sim: &Simulation) -> Result<(), String> {
        let stored = sim.cluster.objects.values().filter_map(|fact| match fact {
            Fact::Record(record) => Some(record.status.waiting_seats.len()),
            _ => None,
        });
        // An owner that waits for a lower ordinal, or for a dead node, has seats without pods.
        let unfilled = |owned: &Owned| {
            let live = sim.pods().filter(|(pod, workload)| {
                workload.name == owned.spec.name && pod.deleted_at.is_none()
            });
            (owned.spec.replicas as usize).saturating_sub(live.count())
        };
        let replicated = |owned: &&Owned| {
            matches!(
                owned.spec.kind,
                Kind::Deployment { .. } | Kind::StatefulSet { .. }
            )
        };
        let seats = sim.pods().filter(|(pod, _)| pod.gated).count()
            + sim.suspended_jobs().count()
            + sim
                .cluster
                .workloads
                .iter()
                .filter(replicated)
                .map(unfilled)
                .sum::<usize>();
        ensure(
            stored.clone().all(|waiting| waiting > 0) && stored.sum::<usize>() <= seats,
            || "a record is kept for ever".into(),
        )
    }

    /// Whether an eviction of the workload was refused, or the limits changed once it had quota.
    pub(super) fn was_disturbed(&self, sim: &Simulation, name: &Name) -> bool {
        let (witness, mut events) = (
            &sim.driver.witness,
            sim.timeline()
                .iter()
                .filter(|entry| entry.workload == *name),
        );
        let first = events.find_map(|entry| match &entry.event {
            Event::Released(record) | Event::Resumed(record) => Some(record.as_ref()?.released_at),
            _ => None,
        });
        witness.was_denied_eviction(name)
            || first.is_some_and(|at| self.spans_edit(sim, at, sim.now()))
    }

    /// All members are released or none, unless one was lost or the rules changed in between.
    fn check_gangs(&self, sim: &Simulation) -> Result<(), String> {
        for owned in &sim.cluster.workloads {
            let (name, Some(group)) = (&owned.spec.name, &owned.spec.template.group) else {
                continue;
            };
            let events = || {
                sim.timeline()
                    .iter()
                    .filter(|entry| entry.workload == *name)
                    .map(|entry| &entry.event)
            };
            let released = events()
                .filter(|event| matches!(event, Event::Released(_)))
                .count();
            let disturbed = events().any(|event| *event == Event::Deleted)
                || self.edited.contains(name)
                || self.was_disturbed(sim, name);
            ensure(
                released == 0 || released == group.size as usize || disturbed,
                || format!("half of gang {name} was released"),
            )?;
            let evicted = events().any(|event| matches!(event, Event::Evicted { .. }));
            let survives = sim
                .pods()
                .any(|(pod, workload)| workload.name == *name && occupies(sim, pod));
            ensure(!evicted || !survives || disturbed, || {
                format!("half of gang {name} was evicted")
            })?;
        }
        Ok(())
    }

    /// Replicas that were only deleted, never displaced, all run again, whatever other queues do.
    fn check_held_quota(&self, sim: &Simulation) -> Result<(), String> {
        if sim.driver.crashes > 0 || self.watch_was_cut {
            return Ok(());
        }
        for owned in &sim.cluster.workloads {
            let name = &owned.spec.name;
            let displaced = self
                .records
                .values()
                .flat_map(|record| &record.spec.victims)
                .any(|victim| {
                    victim.seat.owner == owned.uid
                        || self.workloads.get(&victim.pod.uid) == Some(name)
                });
            let spared = self
                .records
                .values()
                .any(|record| !record.status.spared.is_empty());
            if !matches!(owned.spec.kind, Kind::Deployment { .. })
                || self.changed.contains(name)
                || displaced
                || sim.driver.witness.was_denied_eviction(name)
                || self.is_exposed_to_edits(sim, name)
                || spared
            {
                continue;
            }
            let (mut running, mut peak) = (0, 0);
            for entry in sim
                .timeline()
                .iter()
                .filter(|entry| entry.workload == *name)
            {
                match entry.event {
                    Event::Released(_) => running += 1,
                    Event::Deleted if self.released.contains_key(&entry.pod.uid) => running -= 1,
                    _ => {}
                }
                peak = peak.max(running);
            }
            ensure(running == peak, || {
                format!("a replica of {name} lost its quota when it was recreated")
            })?;
        }
        Ok(())
    }
}
