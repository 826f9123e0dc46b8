//! A whole Job is a member of its own workload, beside its pods.
//!
//! While the Job is suspended, that member stands for the pods that it would make, and counts as
//! gated. Resuming the Job releases it, and from then on it is the room for the pods that the Job
//! lacks. Like a pod, it is released once and evicted once: each suspension makes a new member.

use std::sync::Arc;

use super::{Kind, Roster, SharedDemand, Sighting};
use crate::api::Name;
use crate::api::preemption::PodRef;
use crate::engine::facts::{Job, Owner, Pod};
use crate::engine::ids::MemberId;

#[derive(Default)]
pub(super) struct JobState {
    member: Option<MemberId>,
    /// A pod was released by itself, so the others cannot wait to start together with it.
    is_split: bool,
}

impl Roster {
    /// The job that the member stands for, or the unfinished Job that it is a pod of.
    pub fn job(&self, id: MemberId) -> Option<&Arc<Job>> {
        let member = &self[id];
        let owner = self.owners.get(member.namespace(), member.controller()?)?;
        (owner.job.as_ref()).filter(|job| member.kind == Kind::Job || !job.is_operated())
    }

    /// The member that stands for the Job whose gang this member is in.
    pub fn job_member(&self, id: MemberId) -> Option<MemberId> {
        self.jobs.get(&self.gang_key(id)?.uid)?.member
    }

    /// The same for the job that controls it, whatever gang an edit has put it in.
    pub fn controlling_job(&self, id: MemberId) -> Option<MemberId> {
        self.head(id).or_else(|| {
            self.job(id)?;
            self.jobs.get(self[id].controller()?)?.member
        })
    }

    pub fn suspended_jobs(&self) -> impl Iterator<Item = MemberId> + '_ {
        let members = self.jobs.values().filter_map(|state| state.member);
        (members.filter(|id| self[*id].fact.gated)).chain(self.suspended_operated())
    }

    pub fn may_suspend(&self, job: &Job) -> bool {
        (job.is_operated() || self.frameworks.suspends_jobs()) && job.left_to.is_none()
    }

    /// Whether the owner is a Job whose pods start together.
    pub(super) fn is_whole(&self, uid: &Name, owner: &Owner) -> bool {
        let is_split = || self.jobs.get(uid).is_some_and(|state| state.is_split);
        let by_default = |job: &Arc<Job>| {
            !job.is_operated() && self.may_suspend(job) && !job.pod_by_pod && !is_split()
        };
        owner.gang || owner.job.as_ref().is_some_and(by_default)
    }

    /// Sizes a Job's room, for pods like the one with `demand`.
    pub fn set_room(&mut self, id: MemberId, pods: u32, demand: Option<SharedDemand>) {
        self.edit(id, |member| {
            member.pods = pods;
            member.demand = demand.unwrap_or(member.demand.clone());
        });
    }

    /// Takes note of a running pod that was not admitted as part of its Job.
    pub(super) fn note_if_released_alone(&mut self, id: MemberId) {
        let member = &self[id];
        let is_new = member.kind == Kind::Pod && !member.fact.gated && member.identity.is_none();
        let is_alone = member.fact.reservation.is_none() || member.was_admitted_alone();
        let job = member.controller().filter(|_| is_new && is_alone);
        let key = job.map(|uid| member.key_of(uid));
        // A pod may name a Job of another namespace, and must not affect it.
        let Some(key) = key.filter(|key| self.owners.get(&key.namespace, &key.uid).is_some())
        else {
            return;
        };
        let state = self.jobs.get_mut(&key.uid);
        if state.is_some_and(|state| !std::mem::replace(&mut state.is_split, true)) {
            let replicas = self.relations.replicas.get(&key);
            self.changed
                .extend(replicas.into_iter().flat_map(|all| all.members()));
            // No pod will use the room of a Job that is no longer whole.
            let owner = self.owners.get(&key.namespace, &key.uid);
            let runs = |owner: &&Owner| owner.job.as_ref().is_some_and(|job| !job.suspended);
            if (owner.filter(runs)).is_some_and(|owner| !self.is_whole(&key.uid, owner)) {
                let room = (self.jobs.get_mut(&key.uid)).and_then(|state| state.member.take());
                self.lose(Vec::from_iter(room));
            }
        }
    }

    /// Gives the Job the member that its present state calls for, if any.
    pub(super) fn follow_job(&mut self, uid: &Name, owner: Option<&Owner>) {
        let job = owner.and_then(|owner| owner.job.as_ref());
        let mut state = self.jobs.remove(uid).unwrap_or_default();
        let earlier = state.member.take();
        if let Some((owner, job)) = owner.zip(job) {
            state.is_split &= !job.suspended;
            let is_whole = self.is_whole(uid, owner);
            if job.suspended || is_whole {
                let fact = as_pod(uid, job);
                let (own_uid, order) = (fact.uid.clone(), self.store.next_order());
                self.put(Kind::Job, fact, order, Sighting::Watched);
                state.member = self.find(&own_uid);
            }
            if let Some(id) = state.member.filter(|_| job.suspended) {
                self.set_room(id, if is_whole { job.quorum() } else { 0 }, None);
            }
            let history = job.reservation.as_ref().map(|record| record.history);
            if let Some((id, history)) = state
                .member
                .filter(|_| state.member != earlier)
                .zip(history)
            {
                self.set_history(id, history);
            }
        }
        self.lose(Vec::from_iter(earlier.filter(|_| earlier != state.member)));
        self.jobs.extend(job.map(|_| (uid.clone(), state)));
    }
}

/// Tells the Job's runs apart, each with the wait before it.
pub(super) fn run_number(job: &Job) -> i64 {
    let last_run = job
        .reservation
        .as_ref()
        .and_then(|record| record.job.as_ref());
    match job.suspended {
        true => job.generation,
        false => last_run.map_or(0, |run| run.generation),
    }
}

pub(super) fn as_pod(uid: &Name, job: &Job) -> Pod {
    Pod {
        uid: PodRef::job_uid(uid, run_number(job)),
        name: job.name.clone(),
        version: job.version,
        created_at: job.created_at,
        template: job.template.clone(),
        gated: job.suspended,
        reservation: job.admission().filter(|_| !job.suspended).cloned(),
        waiting: job.waiting.clone(),
        ..Pod::default()
    }
}
