//! A pod's life, from its creation to its removal.

use std::sync::Arc;
use std::time::Duration;

use super::{Cluster, PodNumber, StoredPod, Task};
use crate::api::{Name, Time};
use crate::engine::facts::{Pod, PodPhase, Readiness};
use crate::sim::model::{Behaviour, Event};

const START_TIME: Duration = Duration::from_millis(200);

/// Neither ended nor being deleted.
pub fn is_active(pod: &Pod) -> bool {
    pod.deleted_at.is_none() && matches!(pod.phase, PodPhase::Pending | PodPhase::Running)
}

pub fn is_ready(pod: &Pod) -> bool {
    is_active(pod) && pod.readiness == Readiness::Ready
}

impl Cluster {
    /// From the workload's template of that generation.
    pub(super) fn create_pod(
        &mut self,
        workload: usize,
        generation: usize,
        name: Option<Name>,
        index: Option<u32>,
    ) -> PodNumber {
        let number = self.next_number();
        let owned = &mut self.workloads[workload];
        owned.created += 1;
        let mut template = owned.generations[generation].template.clone();
        if owned.spec.behaviour.resubmitted_after.is_some()
            && let Some(owner) = &mut Arc::make_mut(&mut template).controller
        {
            owner.uid = format!("{}-{number}", owner.uid).into();
        }
        let is_restored = owned.created <= owned.spec.replicas && generation == 0;
        if let Some(pause) = owned.spec.behaviour.adopted_after.filter(|_| is_restored) {
            let owner = Arc::make_mut(&mut template).controller.take();
            self.agenda
                .add(self.now + pause, Task::SetController(number, owner));
        }
        let name = name.unwrap_or_else(|| format!("{}-{}", owned.spec.name, owned.created).into());
        for volume in &owned.spec.behaviour.volume_templates {
            (Arc::make_mut(&mut template).volume_claims).push(format!("{volume}-{name}").into());
        }
        let pod = Pod {
            uid: format!("pod-{number}").into(),
            name,
            // The API server keeps whole seconds.
            created_at: Time(self.now.0 - self.now.0.rem_euclid(1000)),
            index,
            gated: self.opted_in(&template.namespace),
            template,
            ..Pod::default()
        };
        let managed = pod.gated;
        self.store_pod(
            number,
            StoredPod {
                pod,
                workload,
                managed,
                generation,
                parent: None,
            },
            Some(Event::Created),
        );
        number
    }

    pub(super) fn store_pod(&mut self, number: PodNumber, stored: StoredPod, event: Option<Event>) {
        self.numbers.insert(stored.pod.uid.clone(), number);
        self.workloads[stored.workload].pods.insert(number);
        let namespace = stored.pod.template.namespace.clone();
        self.by_namespace
            .entry(namespace)
            .or_default()
            .insert(number);
        if let Some(deleted_at) = stored.pod.deleted_at {
            self.agenda.add(deleted_at, Task::Remove(number));
        }
        self.pods.insert(number, stored);
        self.update(number, event, |_| {});
        self.schedule_start(number);
    }

    pub(super) fn schedule_start(&mut self, number: PodNumber) {
        let pod = &self.pods[&number].pod;
        if !pod.gated && pod.template.other_gates.is_empty() && pod.phase == PodPhase::Pending {
            self.agenda.add(self.now + START_TIME, Task::Start(number));
        }
    }

    pub(super) fn behaviour(&self, number: PodNumber) -> &Behaviour {
        let stored = &self.pods[&number];
        &self.workloads[stored.workload].generations[stored.generation].behaviour
    }

    pub(super) fn start(&mut self, number: PodNumber) {
        if !self.pods.contains_key(&number) || !self.bind(number) {
            return;
        }
        let stored = &self.pods[&number];
        let node = stored.pod.node.clone();
        let (parent, behaviour) = (stored.pod.name.clone(), self.behaviour(number).clone());
        let readiness = if behaviour.becomes_ready {
            Readiness::Ready
        } else {
            Readiness::UnreadySince(self.now)
        };
        self.update(number, None, |stored| {
            (stored.pod.phase, stored.pod.readiness) = (PodPhase::Running, readiness)
        });
        let Some(mut child) = behaviour.child else {
            return self.schedule_finish(number);
        };
        child.name = format!("{parent}-{}", child.name).into();
        child.replicas = 0;
        Arc::make_mut(&mut child.template).parent = Some(parent);
        if let Some(node) = node.filter(|_| child.behaviour.follows_parent) {
            Arc::make_mut(&mut child.template).pin_to(&node);
        }
        let (name, workload) = (child.name.clone(), self.apply(*child));
        let child = self.create_pod(workload, 0, Some(name), None);
        self.pods
            .entry(child)
            .and_modify(|stored| stored.parent = Some(number));
    }

    fn schedule_finish(&mut self, number: PodNumber) {
        if let Some(span) = self
            .pods
            .get(&number)
            .and_then(|_| self.behaviour(number).runs_for)
        {
            self.agenda.add(self.now + span, Task::Finish(number));
        }
    }

    pub(super) fn finish(&mut self, number: PodNumber) {
        let Some(stored) = self
            .pods
            .get(&number)
            .filter(|stored| is_active(&stored.pod))
        else {
            return;
        };
        self.workloads[stored.workload].job.succeeded += 1;
        self.update(number, Some(Event::Finished), |stored| {
            stored.pod.phase = PodPhase::Succeeded
        });
        self.wake_parent(number);
    }

    fn wake_parent(&mut self, child: PodNumber) {
        if let Some(parent) = self
            .pods
            .get_mut(&child)
            .and_then(|stored| stored.parent.take())
        {
            self.schedule_finish(parent);
        }
    }

    /// By anybody but its owner.
    pub fn delete_pod(&mut self, number: PodNumber, grace: Option<Duration>, event: Event) {
        if let Some(stored) = self
            .pods
            .get(&number)
            .filter(|stored| is_active(&stored.pod))
        {
            self.workloads[stored.workload].job.note_lost_pod(self.now);
        }
        self.stop_pod(number, grace, event);
    }

    pub(super) fn hasten(&mut self, number: PodNumber, grace: Duration) {
        let end = self.now + grace;
        self.update(number, None, |stored| {
            stored.pod.deleted_at = stored.pod.deleted_at.min(Some(end))
        });
        if self.behaviour(number).stops_after.is_some() {
            self.agenda.add(end, Task::Remove(number));
        }
    }

    pub(super) fn stop_pod(&mut self, number: PodNumber, grace: Option<Duration>, event: Event) {
        let Some(stored) = self
            .pods
            .get(&number)
            .filter(|stored| stored.pod.deleted_at.is_none())
        else {
            return;
        };
        let pod = &stored.pod;
        let runs = pod.phase == PodPhase::Running;
        let grace = if runs {
            grace.unwrap_or(pod.template.grace)
        } else {
            Duration::ZERO
        };
        let deleted_at = self.now + grace;
        self.update(number, Some(event), |stored| {
            stored.pod.deleted_at = Some(deleted_at)
        });
        if !runs {
            self.remove(number);
        } else if let Some(span) = self.behaviour(number).stops_after {
            self.agenda
                .add(self.now + span.min(grace), Task::Remove(number));
        }
    }

    pub(super) fn remove(&mut self, number: PodNumber) {
        self.wake_parent(number);
        self.update(number, Some(Event::Gone), |stored| stored.managed = false);
        if let Some(stored) = self.pods.remove(&number) {
            self.numbers.remove(&stored.pod.uid);
            if let Some(pause) = self.workloads[stored.workload]
                .spec
                .behaviour
                .resubmitted_after
            {
                self.agenda
                    .add(self.now + pause, Task::Resubmit(stored.workload));
            }
            let (owned, pod) = (&mut self.workloads[stored.workload], &stored.pod);
            owned.pods.remove(&number);
            owned.ordinals.remove(number, &stored);
            (self.by_namespace.get_mut(&pod.template.namespace)).map(|pods| pods.remove(&number));
            self.budgets
                .follow(&self.budgets.covering(pod), number, None);
            self.schedule_count();
        }
    }
}
