//! The promises about what passes from one pod to another, judged once a run has come to rest.

use std::collections::BTreeSet;

use super::oracle::{Oracle, occupies};
use super::{Checker, ensure};
use crate::api::Name;
use crate::api::preemption::{Action as Method, Claimant, Phase};
use crate::engine::effects::Record;
use crate::sim::{Kind, Simulation};

/// A child has its queue from its parent, and loses it with the parent.
fn is_orphan(sim: &Simulation, uid: &Name) -> bool {
    let pods = || sim.pods().map(|(pod, _)| pod);
    let own = pods().find(|pod| pod.uid == *uid && pod.gated);
    let parent = own.and_then(|pod| pod.template.parent.as_ref());
    parent.is_some_and(|parent| !pods().any(|pod| pod.name == *parent && occupies(sim, pod)))
}

impl Checker {
    /// Freed quota goes to the pod that it was freed for, unless that pod or the rules changed.
    pub(super) fn check_claims(&self, sim: &Simulation) -> Result<(), String> {
        for (sequence, record) in &self.records {
            let (spec, status) = (&record.spec, &record.status);
            ensure(status.phase != Phase::InProgress, || {
                format!("{} never ends", record.name)
            })?;
            let cost_a_pod = spec.victims.iter().any(|victim| {
                self.evicted.contains(&victim.pod.uid) && victim.action != Method::TakeOver
            });
            let left = spec.claimants.iter().any(|Claimant { pod, .. }| {
                self.deleted.contains(&pod.uid)
                    || self.was_edited(&pod.uid)
                    || is_orphan(sim, &pod.uid)
                    || (pod.job().is_some() && self.edited.contains(&pod.name))
            });
            let later = || {
                self.records
                    .range(sequence + 1..)
                    .map(|(_, later)| &later.spec)
            };
            let claims = |uid: &Name| {
                spec.claimants
                    .iter()
                    .any(|claimant| claimant.pod.uid == *uid)
            };
            let taken_over = status.phase == Phase::TakenOver
                || later().any(|later| later.victims.iter().any(|victim| claims(&victim.pod.uid)));
            let is_refused = spec.claimants.iter().any(|Claimant { pod, .. }| {
                (sim.driver.witness)
                    .was_denied_release(self.workloads.get(&pod.uid).unwrap_or(&pod.name))
            });
            let ended_at = status.finished_at.unwrap_or(sim.now());
            if !cost_a_pod
                || left
                || taken_over
                || is_refused
                || self.spans_edit(sim, spec.decided_at, ended_at)
                || self.counted_on_the_spared(sim, record)
            {
                continue;
            }
            let served = spec
                .claimants
                .iter()
                .all(|claimant| self.released.contains_key(&claimant.pod.uid));
            let claimed_again = later().any(|later| {
                later
                    .claimants
                    .iter()
                    .any(|claimant| claims(&claimant.pod.uid))
            });
            ensure(served && !claimed_again, || {
                format!("the quota that {} freed went to somebody else", record.name)
            })?;
        }
        Ok(())
    }

    /// Whether it, or an earlier record of its tree that was still under way, spared a victim.
    fn counted_on_the_spared(&self, sim: &Simulation, record: &Record) -> bool {
        let (oracle, own) = (Oracle::new(sim), &record.spec);
        // After a restart, only the last record that names a victim says that it was spared.
        let is_spared = |from: i64, uid: &Name| {
            let mut since = self.records.range(from..);
            let (_, first) = since.clone().next()?;
            let is_given_up = first.status.phase == Phase::Abandoned;
            Some(
                first.status.spared.contains(uid)
                    || (is_given_up && since.any(|(_, later)| later.status.spared.contains(uid))),
            )
        };
        let mut earlier = self.records.range(..=own.sequence).map(|(_, other)| other);
        earlier.any(|Record { spec, status, .. }| {
            spec.victims
                .iter()
                .any(|victim| is_spared(spec.sequence, &victim.pod.uid) == Some(true))
                && status.finished_at.is_none_or(|at| at >= own.decided_at)
                && (oracle.have_same_root(&spec.cluster_queue, &own.cluster_queue)
                    || self.spans_edit(sim, own.decided_at, sim.now()))
        })
    }

    /// A recreated pod is the same workload: it inherits its seat's history and its quota.
    pub(super) fn check_seats(&self, sim: &Simulation) -> Result<(), String> {
        let steady = |owned: &&crate::sim::cluster::Owned| {
            matches!(
                owned.spec.kind,
                Kind::Deployment { .. } | Kind::StatefulSet { .. }
            ) && !self.changed.contains(&owned.spec.name)
        };
        let filled: BTreeSet<&Name> = self
            .released
            .values()
            .filter_map(|record| record.as_ref()?.replaces.as_ref())
            .collect();
        for owned in sim.cluster.workloads.iter().filter(steady) {
            let victims = self.records.values().flat_map(|record| {
                record
                    .spec
                    .victims
                    .iter()
                    .map(move |victim| (record, victim))
            });
            let losses: Vec<_> = victims
                .filter(|(_, victim)| victim.seat.owner == owned.uid)
                .collect();
            for (index, (record, victim)) in losses.iter().enumerate() {
                let key = Name::from(format!("{}/{}", record.spec.sequence, victim.pod.uid));
                let passed_on =
                    filled.contains(&key) || record.status.waiting_seats.contains(&victim.pod.uid);
                let superseded = losses[index + 1..]
                    .iter()
                    .any(|(_, later)| later.action == Method::TakeOver);
                let evicted = self.evicted.contains(&victim.pod.uid)
                    && !record.status.spared.contains(&victim.pod.uid);
                let again = losses[index + 1..]
                    .iter()
                    .any(|(_, later)| later.pod.uid == victim.pod.uid);
                let undisturbed = sim.driver.crashes == 0 && !self.watch_was_cut;
                ensure(
                    passed_on || !evicted || again || superseded || !undisturbed,
                    || format!("the successor of {} lost its history", victim.pod),
                )?;
            }
        }
        Ok(())
    }
}
