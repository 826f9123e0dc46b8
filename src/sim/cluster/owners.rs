//! Owners, and the Deployment controller as far as it matters for quota.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::mem::discriminant;
use std::sync::Arc;
use std::time::Duration;

use super::jobs::JobState;
use super::kubelet::{is_active, is_ready};
use super::ordinals::Ordinals;
use super::{Cluster, PodNumber, StoredPod, Task};
use crate::api::Name;
use crate::engine::facts::{Fact, Job, Milestone, Owner, OwnerKind, OwnerRef, Pod, Template};
use crate::sim::model::{Behaviour, Event, Kind, Workload};

const REACTION_TIME: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Owned {
    pub spec: Workload,
    pub uid: Name,
    /// One per version of the pod template, oldest first. A Deployment's are its ReplicaSets.
    pub(super) generations: Vec<Generation>,
    pub(super) pods: BTreeSet<PodNumber>,
    pub(super) ordinals: Ordinals,
    pub(super) created: u32,
    pub job: JobState,
    /// For an operator's pod set, by index: the sets that it waits for, and those that wait for it.
    pub(super) awaited: Vec<(usize, Milestone)>,
    pub(super) followers: Vec<usize>,
    /// The object that it is a set of, if that can be suspended.
    pub(super) operator: Option<usize>,
    /// Those that it waits for have got far enough in this run.
    pub(super) has_begun: bool,
    reconcile_is_due: bool,
    deleted: bool,
}

#[derive(Clone)]
pub(super) struct Generation {
    pub template: Arc<Template>,
    pub behaviour: Behaviour,
    replicas: u32,
}

impl Owned {
    pub fn reference(&self) -> Option<OwnerRef> {
        if let Some((own, _)) = &self.spec.behaviour.stands_for {
            return Some(own.clone());
        }
        let kind = match self.spec.kind {
            Kind::Pod => return None,
            Kind::Deployment { .. } if self.spec.behaviour.has_unwatched_owner => OwnerKind::Other,
            Kind::Deployment { .. } => OwnerKind::Deployment,
            Kind::StatefulSet { .. } => OwnerKind::StatefulSet,
            Kind::Job { .. } => OwnerKind::Job,
        };
        Some(OwnerRef::new(
            kind,
            self.spec.name.clone(),
            self.uid.clone(),
        ))
    }

    /// Whether it is a Job that has yet to end.
    pub fn is_open_job(&self) -> bool {
        let Kind::Job { completions, .. } = self.spec.kind else {
            return false;
        };
        !self.deleted && !self.job.has_failed && self.job.succeeded < completions
    }

    /// For a Job, whenever it is not suspended.
    pub(super) fn wanted(&self) -> u32 {
        match self.spec.kind {
            Kind::Job { .. } if self.job.has_failed => 0,
            Kind::Job { completions, .. } => self
                .spec
                .replicas
                .min(completions.saturating_sub(self.job.succeeded)),
            _ => self.spec.replicas,
        }
    }

    fn add_generation(&mut self) {
        let revision = self.generations.len() + 1;
        let controller = self.reference().map(|top| match self.spec.kind {
            Kind::Deployment { .. } => OwnerRef::new(
                OwnerKind::ReplicaSet,
                format!("{}-{revision}", top.name).into(),
                format!("{}-{revision}", top.uid).into(),
            ),
            _ => top,
        });
        let unwatched = self
            .spec
            .template
            .controller
            .clone()
            .filter(|own| !own.kind.is_watched());
        let template = Arc::new(Template {
            controller: controller.or(unwatched),
            ..Template::clone(&self.spec.template)
        });
        self.generations.push(Generation {
            template,
            behaviour: self.spec.behaviour.clone(),
            replicas: 0,
        });
    }

    pub(super) fn facts(&self) -> Vec<Fact> {
        let Some(top) = self.reference() else {
            return Vec::new();
        };
        let namespace = &self.spec.template.namespace;
        let mut owner = Owner {
            namespace: namespace.clone(),
            kind: top.kind,
            labels: self.spec.labels.clone(),
            terms: self.spec.terms.clone(),
            replicas: self.wanted(),
            shape: (self.spec.behaviour.stands_for.as_ref()).map(|own| own.1.clone()),
            ..Owner::default()
        };
        match self.spec.kind {
            Kind::Deployment {
                max_surge,
                max_unavailable,
            } => (owner.max_surge, owner.max_unavailable) = (max_surge, max_unavailable),
            Kind::Job { gang, .. } => {
                owner.gang = gang;
                owner.job = self.is_open_job().then(|| Arc::new(self.job.fact.clone()));
                owner.replicas *= u32::from(!self.job.fact.suspended);
            }
            _ => {}
        }
        let is_watched = top.kind.is_watched() || owner.shape.is_some();
        let mut owners = Vec::from_iter(is_watched.then(|| (top.uid.clone(), owner)));
        for (revision, generation) in (1..).zip(&self.generations) {
            let set = generation
                .template
                .controller
                .as_ref()
                .filter(|set| set.kind == OwnerKind::ReplicaSet);
            let owner = Owner {
                namespace: namespace.clone(),
                kind: OwnerKind::ReplicaSet,
                controller: Some(top.clone()),
                replicas: generation.replicas,
                revision,
                ..Owner::default()
            };
            owners.extend(set.map(|set| (set.uid.clone(), owner)));
        }
        owners
            .into_iter()
            .map(|(uid, owner)| Fact::Owner(uid, (!self.deleted).then(|| Box::new(owner))))
            .collect()
    }
}

impl Cluster {
    /// Returns the workload's index.
    pub fn apply(&mut self, spec: Workload) -> usize {
        let known = self
            .named(&spec.template.namespace, &spec.name)
            .find(|index| {
                let owned = &self.workloads[*index];
                !owned.deleted && discriminant(&owned.spec.kind) == discriminant(&spec.kind)
            });
        let Some(index) = known else {
            let uid = match &spec.behaviour.stands_for {
                Some((own, _)) => own.uid.clone(),
                None => format!("owner-{}", self.next_number()).into(),
            };
            let job = self.admit_job(&spec);
            return self.add_workload(spec, uid, job);
        };
        let owned = &mut self.workloads[index];
        let old = std::mem::replace(&mut owned.spec, spec);
        if (&old.template, old.version) != (&owned.spec.template, owned.spec.version) {
            owned.add_generation();
        }
        for number in &owned.pods {
            self.budgets.note_scaled(&self.pods[number].pod);
        }
        if matches!(old.kind, Kind::Job { .. }) {
            self.edit_job(index, &old);
        }
        self.publish_owner(index);
        self.schedule_reconcile(index);
        index
    }

    /// Oldest first.
    pub(super) fn named(
        &self,
        namespace: &Name,
        name: &Name,
    ) -> impl Iterator<Item = usize> + use<'_> {
        let key = (namespace.clone(), name.clone());
        self.namesakes.get(&key).into_iter().flatten().copied()
    }

    pub fn import(&mut self, spec: Workload, uid: Name, pods: Vec<Pod>) {
        let job = spec.job.clone();
        let workload = self.add_workload(spec, uid, job);
        let owned = &mut self.workloads[workload];
        owned.generations[0].replicas = owned.spec.replicas;
        owned.created = pods.len() as u32;
        let (kind, controller) = (
            owned.spec.kind,
            owned.generations[0].template.controller.clone(),
        );
        for mut pod in pods {
            if kind != Kind::Pod {
                Arc::make_mut(&mut pod.template)
                    .controller
                    .clone_from(&controller);
            }
            let (number, managed) = (self.next_number(), pod.gated || pod.reservation.is_some());
            self.store_pod(
                number,
                StoredPod {
                    pod,
                    workload,
                    managed,
                    generation: 0,
                    parent: None,
                },
                None,
            );
        }
    }

    fn add_workload(&mut self, spec: Workload, uid: Name, job: Job) -> usize {
        let mut owned = Owned {
            spec,
            uid,
            generations: Vec::new(),
            pods: BTreeSet::new(),
            ordinals: Ordinals::default(),
            created: 0,
            job: JobState::new(job),
            awaited: Vec::new(),
            followers: Vec::new(),
            operator: None,
            has_begun: false,
            reconcile_is_due: false,
            deleted: false,
        };
        owned.add_generation();
        let index = self.workloads.len();
        let key = (
            owned.spec.template.namespace.clone(),
            owned.spec.name.clone(),
        );
        self.namesakes.entry(key).or_default().push(index);
        self.workloads.push(owned);
        self.follow_awaited(index);
        self.publish_owner(index);
        self.schedule_reconcile(index);
        index
    }

    #[cfg(test)]
    pub fn delete_workload(&mut self, index: usize) {
        self.workloads[index].deleted = true;
        self.publish_owner(index);
        for number in self.workloads[index].pods.clone() {
            self.delete_pod(number, None, Event::Deleted);
        }
    }

    pub(super) fn publish_owner(&mut self, index: usize) {
        self.version_job(index);
        for fact in self.workloads[index].facts() {
            self.configure(fact);
        }
    }

    pub(super) fn schedule_reconcile(&mut self, index: usize) {
        if !std::mem::replace(&mut self.workloads[index].reconcile_is_due, true) {
            self.agenda
                .add(self.now + REACTION_TIME, Task::Reconcile(index));
        }
    }

    pub(super) fn reconcile(&mut self, index: usize) {
        let owned = &mut self.workloads[index];
        owned.reconcile_is_due = false;
        let (newest, wanted) = (owned.generations.len() - 1, owned.wanted());
        match owned.spec.kind {
            _ if owned.deleted => {}
            Kind::Pod if owned.spec.behaviour.operated_after.is_some() => {
                self.reconcile_pod_set(index)
            }
            Kind::Pod => {
                let name = (wanted == 1).then(|| owned.spec.name.clone());
                for _ in owned.created..wanted {
                    self.create_pod(index, newest, name.clone(), None);
                }
            }
            Kind::Deployment {
                max_surge,
                max_unavailable,
            } => {
                self.roll(index, max_surge, max_unavailable);
                self.publish_owner(index);
                for generation in 0..=newest {
                    self.scale(
                        index,
                        generation,
                        self.workloads[index].generations[generation].replicas,
                    );
                }
            }
            Kind::StatefulSet { ordered } => self.reconcile_ordinals(index, ordered),
            Kind::Job { .. } => self.reconcile_job(index),
        }
    }

    pub(super) fn resubmit(&mut self, index: usize) {
        if !self.workloads[index].deleted {
            self.create_pod(index, 0, None, None);
        }
    }

    pub(super) fn active_pods(&self, index: usize) -> Vec<PodNumber> {
        let active = self
            .members(index)
            .filter(|(_, stored)| is_active(&stored.pod));
        active.map(|(number, _)| number).collect()
    }

    fn members(&self, index: usize) -> impl Iterator<Item = (PodNumber, &StoredPod)> {
        self.workloads[index]
            .pods
            .iter()
            .map(|number| (*number, &self.pods[number]))
    }

    pub(super) fn scale(&mut self, index: usize, generation: usize, replicas: u32) {
        let active = self
            .members(index)
            .filter(|(_, stored)| stored.generation == generation && is_active(&stored.pod));
        let mut active: Vec<_> = active
            .map(|(number, stored)| (!stored.pod.gated, is_ready(&stored.pod), Reverse(number)))
            .collect();
        active.sort_unstable();
        let extra = active.len().saturating_sub(replicas as usize);
        for &(_, _, Reverse(number)) in &active[..extra] {
            self.stop_pod(number, None, Event::Deleted);
        }
        for _ in active.len()..replicas as usize {
            self.create_pod(index, generation, None, None);
        }
    }

    /// Sizes the ReplicaSets for one step of a rollout.
    fn roll(&mut self, index: usize, max_surge: u32, max_unavailable: u32) {
        let mut ready = vec![0; self.workloads[index].generations.len()];
        for (_, stored) in self
            .members(index)
            .filter(|(_, stored)| is_ready(&stored.pod))
        {
            ready[stored.generation] += 1;
        }
        let old_pods_remain = self
            .members(index)
            .any(|(_, stored)| stored.generation + 1 < ready.len());
        let owned = &mut self.workloads[index];
        let desired = owned.spec.replicas;
        let (Some((new, old)), Some(&new_ready)) =
            (owned.generations.split_last_mut(), ready.last())
        else {
            return;
        };
        if max_surge == 0 && max_unavailable == 0 {
            old.iter_mut().for_each(|set| set.replicas = 0);
            new.replicas = if old_pods_remain { 0 } else { desired };
            return;
        }
        let old_total = |old: &[Generation]| old.iter().map(|set| set.replicas).sum::<u32>();
        let room = |old: &[Generation]| {
            desired
                .saturating_add(max_surge)
                .saturating_sub(old_total(old))
        };
        new.replicas = new.replicas.max(room(old)).min(desired);

        let must_stay = desired.saturating_sub(max_unavailable);
        let mut may_go = (old_total(old) + new_ready.min(new.replicas)).saturating_sub(must_stay);
        for healthy in [false, true] {
            for (set, ready) in old.iter_mut().zip(&ready) {
                let going = may_go.min(if healthy {
                    set.replicas
                } else {
                    set.replicas.saturating_sub(*ready)
                });
                set.replicas -= going;
                may_go -= going;
            }
        }
        new.replicas = new.replicas.max(room(old)).min(desired);
    }
}
