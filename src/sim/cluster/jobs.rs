//! The Job controller, and the writes that suspend and resume a Job.

use std::sync::Arc;
use std::time::Duration;

use super::{Cluster, Task};
use crate::api::preemption::PodRef;
use crate::api::{Name, Time, names};
use crate::engine::effects::{Outcome, Release, Suspension};
use crate::engine::facts::{Job, Mark};
use crate::sim::model::{Entry, Event, Kind, Workload};

const BACKOFF: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub struct JobState {
    pub fact: Job,
    pub succeeded: u32,
    /// How many pods it has lost other than through a suspension.
    pub failed: u32,
    pub has_failed: bool,
    lost_pod_at: Option<Time>,
    /// What becomes of its running pods while podgate has it suspended.
    eviction: Option<Event>,
}

impl JobState {
    pub(super) fn new(fact: Job) -> Self {
        Self {
            fact,
            ..Self::default()
        }
    }

    pub(super) fn note_lost_pod(&mut self, now: Time) {
        if !self.fact.suspended {
            (self.lost_pod_at, self.failed) = (Some(now), self.failed + 1);
            self.has_failed |= self.fact.retries_left == Some(0);
            self.fact.retries_left = self.fact.retries_left.map(|left| left.saturating_sub(1));
        }
    }
}

impl Cluster {
    pub fn suspended_jobs(&self) -> impl Iterator<Item = (&Job, &Workload)> {
        let suspended = self
            .workloads
            .iter()
            .filter(|owned| owned.is_open_job() && owned.job.fact.suspended);
        suspended.map(|owned| (&owned.job.fact, &owned.spec))
    }

    /// As podgate's webhook treats a new Job.
    pub(super) fn admit_job(&self, spec: &Workload) -> Job {
        let mut job = Job {
            generation: 1,
            created_at: Time(self.now.0 - self.now.0.rem_euclid(1000)),
            mark: None,
            reservation: None,
            waiting: None,
            ..spec.job.clone()
        };
        let names_queue = [&spec.labels, &spec.template.labels]
            .iter()
            .any(|labels| labels.get(names::QUEUE_LABEL).is_some());
        let is_on = self.suspends_jobs || spec.behaviour.stands_for.is_some();
        let is_seen = is_on && self.opted_in(&spec.template.namespace);
        if is_seen
            && names_queue
            && job.left_to.is_none()
            && (!job.pod_by_pod || job.held || job.suspended)
        {
            (job.suspended, job.mark) = (true, Some(Mark::Queued));
        }
        job
    }

    /// A user has replaced `old`. Only what they changed is written, as by `kubectl apply`.
    pub(super) fn edit_job(&mut self, index: usize, old: &Workload) {
        let owned = &mut self.workloads[index];
        let (new, job) = (&owned.spec, &mut owned.job.fact);
        (job.held, job.pod_by_pod, job.min_parallelism) =
            (new.job.held, new.job.pod_by_pod, new.job.min_parallelism);
        job.generation += i64::from(old.replicas != new.replicas);
        if old.job.suspended != new.job.suspended {
            let suspended = new.job.suspended;
            self.set_suspended(index, suspended);
        }
    }

    /// As a person would.
    pub fn set_suspended(&mut self, index: usize, suspended: bool) {
        let state = &mut self.workloads[index].job;
        if std::mem::replace(&mut state.fact.suspended, suspended) != suspended {
            state.fact.generation += 1;
            (state.fact.mark, state.fact.waiting, state.eviction) = (None, None, None);
            self.touch_job(index, None);
        }
    }

    pub(super) fn reconcile_job(&mut self, index: usize) {
        self.publish_owner(index);
        let owned = &mut self.workloads[index];
        if owned.job.fact.suspended || owned.job.has_failed {
            owned.job.lost_pod_at = None;
            return self.stop_pods_for(index, index);
        }
        let (wanted, lost_pod_at) = (owned.wanted(), owned.job.lost_pod_at);
        match lost_pod_at
            .map(|at| at + BACKOFF)
            .filter(|at| *at > self.now)
        {
            Some(at) => self.agenda.add(at, Task::Reconcile(index)),
            None => self.scale(index, 0, wanted),
        }
    }

    /// Deletes the workload's pods, since that job is suspended or has failed.
    pub(super) fn stop_pods_for(&mut self, index: usize, job: usize) {
        let eviction = self.workloads[job].job.eviction.clone();
        for number in self.active_pods(index) {
            let was_released = !self.pods[&number].pod.gated;
            let event = eviction.clone().filter(|_| was_released);
            self.delete_pod(number, None, event.unwrap_or(Event::Deleted));
        }
    }

    pub(super) fn resume(&mut self, release: Release) -> Result<(), Outcome> {
        let index = self.find_job(&release.pod, |job| job.version == release.version)?;
        if !release.dry_run {
            self.workloads[index].job.eviction = None;
            let job = &mut self.workloads[index].job.fact;
            (job.suspended, job.mark, job.waiting) = (false, None, None);
            (job.generation, job.reservation) = (job.generation + 1, release.reservation.clone());
            self.touch_job(
                index,
                Some((release.pod, Event::Resumed(release.reservation))),
            );
        }
        Ok(())
    }

    pub(super) fn suspend(&mut self, suspension: Suspension) -> Result<(), Outcome> {
        let index = self.find_job(&suspension.job, |job| {
            job.suspended || job.generation == suspension.generation
        })?;
        if self.workloads[index].job.fact.suspended {
            return Err(Outcome::Gone);
        }
        for rehearsal in suspension.rehearsals {
            if let Err(refusal @ Outcome::Refused(_)) = self.evict(rehearsal) {
                return Err(refusal);
            }
        }
        let Suspension { rule, message, .. } = suspension;
        let state = &mut self.workloads[index].job;
        state.eviction = Some(Event::Evicted {
            rule,
            message: message.clone(),
        });
        let job = &mut state.fact;
        (job.suspended, job.mark, job.generation) =
            (true, Some(suspension.mark), job.generation + 1);
        job.reservation = Some(Arc::new(suspension.reservation));
        self.touch_job(
            index,
            Some((suspension.job, Event::Suspended { rule, message })),
        );
        Ok(())
    }

    pub(super) fn explain_job(
        &mut self,
        job: PodRef,
        version: u64,
        text: Name,
        marks: bool,
    ) -> Result<(), Outcome> {
        let index = self.find_job(&job, |job| job.version == version)?;
        let fact = &mut self.workloads[index].job.fact;
        fact.waiting = Some(text.clone());
        fact.mark = fact.mark.or(marks.then_some(Mark::Queued));
        self.touch_job(index, Some((job, Event::Waiting(text))));
        Ok(())
    }

    fn find_job(&self, job: &PodRef, is_current: impl Fn(&Job) -> bool) -> Result<usize, Outcome> {
        let index = self.named(&job.namespace, &job.name).find(|index| {
            let owned = &self.workloads[*index];
            owned.is_open_job() && job.job() == Some(&owned.uid)
        });
        let index = index.ok_or(Outcome::Gone)?;
        is_current(&self.workloads[index].job.fact)
            .then_some(index)
            .ok_or(Outcome::Stale)
    }

    fn touch_job(&mut self, index: usize, event: Option<(PodRef, Event)>) {
        if let Some((pod, event)) = event {
            let workload = pod.name.clone();
            self.timeline.push(Entry {
                at: self.now,
                pod,
                workload,
                event,
            });
        }
        self.publish_owner(index);
        for index in [index]
            .into_iter()
            .chain(self.workloads[index].followers.clone())
        {
            self.schedule_reconcile(index);
        }
    }

    /// Fills in what follows from the workload, and gives a Job that has changed a new version.
    pub(super) fn version_job(&mut self, index: usize) {
        let owned = &mut self.workloads[index];
        if !matches!(owned.spec.kind, Kind::Job { .. }) {
            return;
        }
        owned.job.fact.wanted = owned.wanted();
        owned.job.fact.name = owned.spec.name.clone();
        owned.job.fact.template = owned.generations[0].template.clone();
        if !owned.job.fact.template.other_gates.is_empty() {
            Arc::make_mut(&mut owned.job.fact.template)
                .other_gates
                .clear();
        }
        let (fact, uid) = (owned.facts().pop(), owned.uid.clone());
        if fact.as_ref() != self.object("Owner", "", &uid) {
            self.workloads[index].job.fact.version = self.next_number();
        }
    }
}
