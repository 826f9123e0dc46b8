//! The promises about whole Jobs.

use super::oracle::{is_in_doubt, occupies, priced};
use super::{Checker, ensure};
use crate::api::Reservation;
use crate::engine::facts::Pod;
use crate::sim::cluster::Owned;
use crate::sim::{Entry, Kind, Simulation};

pub fn is_whole(sim: &Simulation, owned: &Owned) -> bool {
    let by_default = sim.cluster.suspends_jobs && !owned.job.fact.pod_by_pod;
    matches!(owned.spec.kind, Kind::Job { gang, .. } if gang || by_default)
}

/// Those that run and are not being deleted.
pub fn running<'a>(sim: &'a Simulation, owned: &'a Owned) -> impl Iterator<Item = &'a Pod> {
    sim.pods().map(|(pod, _)| pod).filter(move |pod| {
        let is_own = (pod.template.controller.as_ref()).is_some_and(|owner| owner.uid == owned.uid);
        is_own && occupies(sim, pod) && pod.deleted_at.is_none()
    })
}

fn named<'a>(sim: &'a Simulation, name: &str) -> Option<&'a Owned> {
    (sim.cluster.workloads.iter()).rfind(|owned| &*owned.spec.name == name)
}

impl Checker {
    /// Never against its author's wish, and only when all of it can run at once.
    pub(super) fn check_resumption(
        &self,
        sim: &Simulation,
        entry: &Entry,
        record: Option<&Reservation>,
    ) -> Result<(), String> {
        let (name, Some(owned)) = (&entry.workload, named(sim, &entry.workload)) else {
            return Ok(());
        };
        let job = &owned.job.fact;
        ensure(sim.cluster.suspends_jobs, || {
            format!("{name} was resumed unasked")
        })?;
        ensure(!job.held && !self.paused.contains(&owned.uid), || {
            format!("{name} was resumed against a pause")
        })?;
        let Some((record, granted)) =
            record.and_then(|record| Some((record, record.charged_to.as_ref()?)))
        else {
            return Ok(());
        };
        let pods = if is_whole(sim, owned) {
            job.quorum()
        } else {
            0
        };
        let amounts = priced(&granted.flavors, &job.template.requests, pods.into());
        let in_use = self.in_use(sim, &owned.uid, record.released_at);
        let fits = self.may_run(sim, &in_use, &granted.cluster_queue, &amounts);
        ensure(
            fits || is_in_doubt(sim) || self.spans_edit(sim, record.released_at, sim.now()),
            || format!("{name} was resumed without room"),
        )
    }

    pub(super) fn check_suspension(&self, entry: &Entry) -> Result<(), String> {
        let mut victims = self
            .records
            .values()
            .flat_map(|record| &record.spec.victims);
        ensure(victims.any(|victim| victim.pod == entry.pod), || {
            format!("{} was suspended off the record", entry.pod)
        })
    }

    /// An eviction spends a retry, so a whole Job is suspended instead unless that is refused.
    pub(super) fn check_job_is_not_evicted(
        &self,
        sim: &Simulation,
        entry: &Entry,
    ) -> Result<(), String> {
        let name = &entry.workload;
        let is_evicted = named(sim, name).is_some_and(|owned| {
            let job = &owned.job.fact;
            let may_have_extras = job.min_parallelism.is_some() && !owned.job.has_failed;
            let could_fail = (owned.is_open_job() || owned.job.has_failed) && !job.suspended;
            sim.cluster.suspends_jobs && is_whole(sim, owned) && could_fail && !may_have_extras
        });
        ensure(
            !is_evicted
                || self.edited.contains(name)
                || sim.driver.witness.was_denied_eviction(name),
            || format!("{} was evicted where its Job could be suspended", entry.pod),
        )
    }

    /// A Job ends up whole or holds nothing, and one that stays suspended says why.
    pub(super) fn check_jobs(&self, sim: &Simulation) -> Result<(), String> {
        for owned in sim
            .cluster
            .workloads
            .iter()
            .filter(|owned| owned.is_open_job())
        {
            let (name, job) = (&owned.spec.name, &owned.job.fact);
            let pods = running(sim, owned).count();
            let is_judged = !self.was_disturbed(sim, name)
                && is_whole(sim, owned)
                && !self.edited.contains(name);
            let is_charged = running(sim, owned)
                .all(|pod| pod.reservation.iter().any(|own| own.charged_to.is_some()));
            ensure(
                !is_judged || !is_charged || pods == 0 || pods >= job.quorum() as usize,
                || format!("{pods} of the {} pods of {name} run", job.quorum()),
            )?;
            let has_queue = super::waiters::queue_of(sim, &job.template).is_some();
            let is_warned = sim
                .warnings()
                .iter()
                .any(|warning| warning.object.uid == owned.uid);
            ensure(
                !job.suspended || !has_queue || job.waiting.is_some() || is_warned,
                || format!("{name} stays suspended in silence"),
            )?;
        }
        Ok(())
    }
}
