//! The objects of the model cluster. Every change is published as the fact that a watch would give.

mod api;
mod budgets;
mod jobs;
mod kubelet;
mod operator;
mod ordinals;
mod owners;
mod scheduler;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

#[cfg(test)]
use std::time::Duration;

pub use operator::workloads_of;
pub use owners::Owned;

use super::agenda::Agenda;
use super::model::{Entry, Event, Workload};
use crate::api::preemption::PodRef;
use crate::api::{Name, Time, names};
use crate::engine::facts::{Fact, OwnerRef, Pod};
use crate::engine::items::ItemKind;

/// Numbers pods in the order of their creation.
pub type PodNumber = u64;

/// The kind, the namespace and the name (or UID) of anything but a pod.
pub type Key = (&'static str, Name, Name);

#[derive(Clone)]
pub struct Cluster {
    pub now: Time,
    version: u64,
    /// Whether the webhook suspends new Jobs.
    pub(super) suspends_jobs: bool,
    pub(super) pods: BTreeMap<PodNumber, StoredPod>,
    numbers: HashMap<Name, PodNumber>,
    by_namespace: HashMap<Name, BTreeSet<PodNumber>>,
    pub(super) objects: BTreeMap<Key, Fact>,
    pub(super) workloads: Vec<Owned>,
    /// The workloads of each namespace and name.
    namesakes: HashMap<(Name, Name), Vec<usize>>,
    budgets: budgets::Budgets,
    agenda: Agenda<Task>,
    /// Changes that the driver has yet to pick up.
    pub published: Vec<Fact>,
    pub timeline: Vec<Entry>,
    /// Each time that a queue object was changed, or made after the first pod.
    #[cfg(test)]
    pub edits: Vec<Edit>,
}

#[cfg(test)]
#[derive(Clone)]
pub struct Edit {
    pub at: Time,
    pub object: Key,
    pub was: Option<Fact>,
}

#[derive(Clone)]
pub(super) struct StoredPod {
    pub pod: Pod,
    pub workload: usize,
    /// Carries the managed label.
    managed: bool,
    /// Which of the workload's templates it was made from.
    generation: usize,
    parent: Option<PodNumber>,
}

#[derive(Clone)]
enum Task {
    Reconcile(usize),
    CountBudgets,
    Start(PodNumber),
    Finish(PodNumber),
    Remove(PodNumber),
    Resubmit(usize),
    SetController(PodNumber, Option<OwnerRef>),
}

impl Cluster {
    pub fn new(now: Time, suspends_jobs: bool) -> Self {
        Self {
            now,
            suspends_jobs,
            version: 0,
            pods: BTreeMap::new(),
            numbers: HashMap::default(),
            objects: BTreeMap::new(),
            workloads: Vec::new(),
            namesakes: HashMap::default(),
            by_namespace: HashMap::default(),
            budgets: Default::default(),
            agenda: Agenda::default(),
            published: Vec::new(),
            timeline: Vec::new(),
            #[cfg(test)]
            edits: Vec::new(),
        }
    }

    pub fn next_due(&self) -> Option<Time> {
        self.agenda.next_due()
    }

    pub fn step(&mut self) {
        match self.agenda.pop_due(self.now) {
            Some(Task::Reconcile(workload)) => self.reconcile(workload),
            Some(Task::CountBudgets) => self.count_budgets(),
            Some(Task::Start(number)) => self.start(number),
            Some(Task::Finish(number)) => self.finish(number),
            Some(Task::Remove(number)) => self.remove(number),
            Some(Task::Resubmit(workload)) => self.resubmit(workload),
            Some(Task::SetController(number, owner)) => self.update(number, None, |stored| {
                Arc::make_mut(&mut stored.pod.template).controller = owner
            }),
            None => {}
        }
    }

    pub fn configure(&mut self, fact: Fact) {
        let Some((key, present)) = key(&fact) else {
            return;
        };
        #[cfg(test)]
        if [
            "ClusterQueue",
            "Cohort",
            "LocalQueue",
            "Flavor",
            "PriorityClass",
            "Node",
        ]
        .contains(&key.0)
            && (self.objects.contains_key(&key) || !self.timeline.is_empty())
        {
            self.edits.push(Edit {
                at: self.now,
                object: key.clone(),
                was: self.objects.get(&key).cloned(),
            });
        }
        let changed = if present {
            self.objects.insert(key, fact.clone()).as_ref() != Some(&fact)
        } else {
            self.objects.remove(&key).is_some()
        };
        match fact {
            // podgate reads its records only when it starts, and these owners only when it asks.
            Fact::Record(_) | Fact::Reading(_) | Fact::Usage(_, Some(_)) => {}
            Fact::Namespace(ref name, _) if changed => {
                self.published.extend(self.sweep(name));
                self.published.push(fact);
            }
            Fact::Item(ref key, _) if changed && key.kind == ItemKind::Node => {
                self.published.push(fact);
                self.retry_unschedulable();
            }
            _ => self.published.extend(changed.then_some(fact)),
        }
    }

    pub(super) fn object(&self, kind: &'static str, namespace: &str, name: &str) -> Option<&Fact> {
        self.objects.get(&(kind, namespace.into(), name.into()))
    }

    fn opted_in(&self, namespace: &str) -> bool {
        let Some(Fact::Namespace(_, Some(labels))) = self.object("Namespace", "", namespace) else {
            return false;
        };
        labels
            .get(names::MANAGED_LABEL)
            .is_some_and(|value| &**value == "true")
    }

    fn pods_in(&self, namespace: &Name) -> impl Iterator<Item = PodNumber> + use<'_> {
        self.by_namespace
            .get(namespace)
            .into_iter()
            .flatten()
            .copied()
    }

    fn sweep(&self, namespace: &Name) -> Option<Fact> {
        let pods = self.pods_in(namespace).map(|number| &self.pods[&number]);
        let unlabelled = pods.filter(|stored| !stored.managed);
        let pods = unlabelled.map(|stored| stored.pod.clone()).collect();
        self.opted_in(namespace).then(|| Fact::UnlabelledPods {
            namespace: namespace.clone(),
            pods,
        })
    }

    pub fn pod_list(&self) -> Fact {
        let managed = self.pods.values().filter(|stored| stored.managed);
        Fact::PodList {
            version: self.version,
            pods: managed.map(|stored| stored.pod.clone()).collect(),
        }
    }

    /// What a controller reads when it starts.
    pub fn list_everything(&self) -> impl Iterator<Item = Fact> + '_ {
        let namespaces = self.objects.keys().filter(|key| key.0 == "Namespace");
        let sweeps = namespaces.filter_map(|key| self.sweep(&key.2));
        self.objects
            .values()
            .filter(|fact| !matches!(fact, Fact::Reading(_)))
            .cloned()
            .chain([self.pod_list()])
            .chain(sweeps)
    }

    pub fn pods(&self) -> impl Iterator<Item = (&Pod, &Workload)> {
        self.pods
            .values()
            .map(|stored| (&stored.pod, &self.workloads[stored.workload].spec))
    }

    fn next_number(&mut self) -> u64 {
        self.version += 1;
        self.version
    }

    /// As a user would, with the rights to.
    #[cfg(test)]
    pub fn edit_pod(&mut self, name: &str, change: impl FnOnce(&mut Pod)) {
        let found = self
            .pods
            .iter()
            .find(|(_, stored)| &*stored.pod.name == name);
        let number = *found.expect("the pod exists").0;
        self.edit(number, change);
    }

    #[cfg(test)]
    pub fn edit(&mut self, number: PodNumber, change: impl FnOnce(&mut Pod)) {
        if self.pods.contains_key(&number) {
            self.update(number, None, |stored| change(&mut stored.pod));
            self.schedule_start(number);
        }
    }

    /// Names the controller of another workload's pods as this pod's. One in the same namespace
    /// soon finds that the pod does not match its selector, and disowns it.
    #[cfg(test)]
    pub fn forge_controller(&mut self, number: PodNumber, workload: usize) {
        let Some(theirs) = self.workloads[workload].generations.last() else {
            return;
        };
        let theirs = theirs.template.clone();
        self.edit(number, |pod| {
            Arc::make_mut(&mut pod.template).controller = theirs.controller.clone()
        });
        if self.pods[&number].pod.template.namespace == theirs.namespace {
            self.agenda.add(
                self.now + Duration::from_secs(5),
                Task::SetController(number, None),
            );
        }
    }

    /// Writes the pod, and tells the watch, its owner and its budgets.
    fn update(
        &mut self,
        number: PodNumber,
        event: Option<Event>,
        change: impl FnOnce(&mut StoredPod),
    ) {
        let version = self.next_number();
        let Some(stored) = self.pods.get_mut(&number) else {
            return;
        };
        let was_managed = stored.managed;
        let (budgets, ordinals) = (
            self.budgets.covering(&stored.pod),
            &mut self.workloads[stored.workload].ordinals,
        );
        ordinals.remove(number, stored);
        change(stored);
        ordinals.insert(number, stored);
        self.budgets.follow(&budgets, number, Some(&stored.pod));
        stored.pod.version = version;
        let (pod, workload) = (&stored.pod, stored.workload);
        if stored.managed {
            self.published.push(Fact::Pod(Box::new(pod.clone())));
        } else if was_managed {
            self.published.push(Fact::PodGone(pod.uid.clone()));
        }
        if let Some(event) = event {
            let pod = PodRef {
                namespace: pod.template.namespace.clone(),
                name: pod.name.clone(),
                uid: pod.uid.clone(),
            };
            let name = self.workloads[workload].spec.name.clone();
            self.timeline.push(Entry {
                at: self.now,
                pod,
                workload: name,
                event,
            });
        }
        self.schedule_reconcile(workload);
        for follower in self.workloads[workload].followers.clone() {
            self.schedule_reconcile(follower);
        }
        self.schedule_count();
    }

    fn schedule_count(&mut self) {
        if self.budgets.any_is_outdated() {
            self.agenda.add(self.now, Task::CountBudgets);
        }
    }
}

/// Also whether the fact says that the object exists. `None` for facts about pods.
pub fn key(fact: &Fact) -> Option<(Key, bool)> {
    let (kind, namespace, name, present) = match fact {
        Fact::Namespace(name, value) => ("Namespace", None, name, value.is_some()),
        Fact::Owner(uid, value) => ("Owner", None, uid, value.is_some()),
        Fact::Budget {
            namespace,
            name,
            budget,
        } => ("Budget", Some(namespace), name, budget.is_some()),
        Fact::ClusterQueue(name, value) => ("ClusterQueue", None, name, value.is_some()),
        Fact::Cohort(name, value) => ("Cohort", None, name, value.is_some()),
        Fact::LocalQueue {
            namespace,
            name,
            queue,
        } => ("LocalQueue", Some(namespace), name, queue.is_some()),
        Fact::Flavor(name, value) => ("Flavor", None, name, value.is_some()),
        Fact::PriorityClass(name, value) => ("PriorityClass", None, name, value.is_some()),
        Fact::PodPriorityClass(name, value) => ("PodPriorityClass", None, name, value.is_some()),
        Fact::Reading(reading) => (
            "Reading",
            Some(&reading.namespace),
            &reading.owner.uid,
            true,
        ),
        Fact::Item(key, item) => (
            key.kind.name(),
            Some(&key.namespace),
            &key.name,
            item.is_some(),
        ),
        Fact::Readable(kind, is_readable) => {
            return Some((
                ("Readable", Name::default(), kind.name().into()),
                !is_readable,
            ));
        }
        Fact::Usage(queue, value) => ("Usage", None, queue, value.is_some()),
        Fact::Record(record) => ("Record", None, &record.name, true),
        Fact::Pod(_) | Fact::PodGone(_) | Fact::PodList { .. } | Fact::UnlabelledPods { .. } => {
            return None;
        }
    };
    Some((
        (kind, namespace.cloned().unwrap_or_default(), name.clone()),
        present,
    ))
}
