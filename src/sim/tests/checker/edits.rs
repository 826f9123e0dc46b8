//! The promises about a tree that an edit or an adoption has changed under its pods.

use super::oracle::{Oracle, occupies, priced};
use super::waiters::{grant, route};
use super::{Checker, ensure};
use crate::api::{Name, Time};
use crate::engine::journal::{Amounts, Decision};
use crate::sim::{Entry, Kind, Simulation};

/// A queue that is over its own quota takes over no seat in an overdrawn tree.
pub fn check_heir(sim: &Simulation, decision: &Decision, before: &Oracle) -> Result<(), String> {
    let (uid, queue) = (&decision.claimant.uid, &*decision.claimant.queue);
    let is_replica = sim.pods().any(|(pod, workload)| {
        pod.uid == *uid
            && matches!(
                workload.kind,
                Kind::Deployment { .. } | Kind::StatefulSet { .. }
            )
    });
    let mut lacking = decision.request.clone();
    lacking
        .retain(|(flavor, resource, amount)| *amount > before.available(queue, (flavor, resource)));
    ensure(
        !is_replica || !decision.victims.is_empty() || before.within_nominal(queue, &lacking),
        || "its queue is over its own quota, and does not shrink".into(),
    )
}

impl Checker {
    /// Whether a queue object was edited or a pod adopted between those times, as podgate may have
    /// seen them.
    pub(super) fn spans_edit(&self, sim: &Simulation, from: Time, to: Time) -> bool {
        let edits = sim.cluster.edits.iter().map(|edit| edit.at);
        let adoptions = sim.driver.witness.adoptions.iter().map(|one| one.0);
        edits
            .chain(adoptions)
            .any(|at| from <= at + self.lag && at <= to)
    }

    /// Usage is highest just after a pod has been charged, or a Job resumed.
    pub(super) fn note_usage(&mut self, sim: &Simulation) {
        let adoptions = &sim.driver.witness.adoptions;
        let grants = self.released.len() + adoptions.len();
        let known = std::mem::replace(&mut self.grants, grants) + self.charged.len();
        let charged = sim.pods().filter(|(pod, _)| grant(pod).is_some());
        self.charged.extend(charged.map(|(pod, _)| pod.uid.clone()));
        if self.grants + self.charged.len() == known {
            return;
        }
        let mut in_use = self.in_use(sim, &Name::default(), sim.now());
        for owned in sim
            .cluster
            .workloads
            .iter()
            .filter(|owned| owned.is_open_job())
        {
            let job = &owned.job.fact;
            let run = job
                .admission()
                .and_then(|record| record.job.as_ref().zip(record.charged_to.as_ref()));
            if let Some((run, granted)) = run {
                let running = sim.pods().filter(|(pod, workload)| {
                    workload.name == owned.spec.name && occupies(sim, pod)
                });
                let missing = (run.quorum as usize).saturating_sub(running.count());
                in_use.post(
                    &granted.cluster_queue,
                    &priced(&granted.flavors, &job.template.requests, missing as i128),
                    1,
                );
            }
        }
        let charges = in_use.charges().clone();
        self.highs.push(charges);
    }

    /// Seats are in use too, and no pod shows them. `idle` has the limits that podgate knew.
    pub(super) fn note_seats(&mut self, decision: &Decision, mut idle: Oracle) {
        for (holder, amounts) in decision.holders.iter().filter(|one| !one.0.is_unpaid) {
            idle.post(&holder.queue, amounts, 1);
        }
        if idle.fits(&decision.claimant.queue, &decision.request) {
            idle.post(&decision.claimant.queue, &decision.request, 1);
            self.highs.push(idle.charges().clone());
        }
    }

    /// Whether it fits or, failing that, leaves the tree no more overdrawn than it has been.
    pub(super) fn may_run(
        &self,
        sim: &Simulation,
        in_use: &Oracle,
        queue: &str,
        amounts: &Amounts,
    ) -> bool {
        if in_use.fits(queue, amounts) {
            return true;
        }
        let mut in_use = in_use.clone();
        for record in self
            .released
            .values()
            .flatten()
            .chain(sim.driver.witness.adoptions.iter().map(|one| &one.2))
        {
            (record.charged_to.iter())
                .for_each(|own| in_use.keep_deleted(&own.cluster_queue, own.cohort.as_deref()));
        }
        let is_no_deeper = |amount| {
            let mut highs = self.highs.iter().rev();
            highs.any(|high| {
                in_use
                    .no_deeper_than(high)
                    .fits(queue, &vec![Clone::clone(amount)])
            })
        };
        amounts.iter().all(is_no_deeper)
    }

    pub(super) fn note_loss(&mut self, sim: &Simulation, entry: &Entry) {
        let Some(Some(record)) = self.released.get(&entry.pod.uid) else {
            return;
        };
        let workload = sim
            .cluster
            .workloads
            .iter()
            .rfind(|owned| owned.spec.name == entry.workload);
        // Until its owner has adopted it, a pod is no replica.
        let made_at = sim
            .timeline()
            .iter()
            .find(|other| other.pod == entry.pod)
            .map(|first| first.at);
        let adopted_at = made_at.zip(workload.and_then(|owned| owned.spec.behaviour.adopted_after));
        if adopted_at.is_some_and(|(at, pause)| entry.at <= at + pause + self.lag) {
            self.changed.insert(entry.workload.clone());
        }
        let is_within_nominal =
            record
                .charged_to
                .as_ref()
                .zip(workload)
                .is_some_and(|(granted, owned)| {
                    let amounts = priced(&granted.flavors, &owned.spec.template.requests, 1);
                    let is_within =
                        |others: Oracle| others.within_nominal(&granted.cluster_queue, &amounts);
                    is_within(self.in_use(sim, &entry.pod.uid, sim.now()))
                });
        self.borrowers
            .extend((!is_within_nominal).then(|| entry.workload.clone()));
    }

    /// Whether an edit may have cost the workload a replica: one of the way to its own quota or, if
    /// it was borrowing, any.
    pub(super) fn is_exposed_to_edits(&self, sim: &Simulation, name: &Name) -> bool {
        let own = self
            .workloads
            .iter()
            .filter(|(_, workload)| *workload == name);
        let grants = Vec::from_iter(own.filter_map(|(uid, _)| self.released.get(uid)?.as_ref()));
        let is_own = |kind: &str, object: &Name| {
            grants
                .iter()
                .any(|record| match (kind, &record.charged_to) {
                    ("ClusterQueue", Some(granted)) => granted.cluster_queue == *object,
                    ("LocalQueue", Some(granted)) => granted.local_queue == *object,
                    _ => kind != "Cohort",
                })
        };
        let mut adopted =
            (sim.driver.witness.adoptions.iter()).filter_map(|one| one.2.charged_to.as_ref());
        (self.borrowers.contains(name) && self.spans_edit(sim, Time(0), sim.now()))
            || (sim.cluster.edits.iter()).any(|edit| is_own(edit.object.0, &edit.object.2))
            || adopted.any(|granted| is_own("ClusterQueue", &granted.cluster_queue))
    }

    /// Every running pod that has a queue is charged.
    pub(super) fn check_books(&self, sim: &Simulation) -> Result<(), String> {
        let oracle = Oracle::new(sim);
        for (pod, _) in sim
            .pods()
            .filter(|(pod, _)| occupies(sim, pod) && grant(pod).is_none())
        {
            let queue =
                route(sim, &pod.template).filter(|queue| oracle.queues.contains_key(&***queue));
            ensure(queue.is_none(), || {
                format!("{} has a queue, and runs uncharged", pod.name)
            })?;
        }
        Ok(())
    }
}
