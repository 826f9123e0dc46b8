//! Stores facts and marks what they affect. Nothing is decided here.

use std::collections::{BTreeMap, VecDeque};
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::State;
use super::facts::{Fact, Owner, Pod};
use super::pods::PodId;
use super::requests::Task;
use crate::api::{Name, Time};

/// Longer than a list takes, so that a list cannot bring back a pod that ended while it was read.
const REMEMBER_GONE_FOR: Duration = Duration::from_secs(120);

/// Reconciles lists with the watch, which may be ahead of them or behind.
#[derive(Default)]
pub struct ListMemory {
    version: u64,
    /// Hashes of UIDs: a busy cluster loses many pods a minute.
    gone: FxHashSet<u64>,
    gone_in_order: VecDeque<(Time, u64)>,
}

impl ListMemory {
    fn remember_gone(&mut self, now: Time, uid: &Name) {
        while let Some((_, old)) = self.gone_in_order.pop_front_if(|entry| entry.0 <= now) {
            self.gone.remove(&old);
        }
        let hash = FxBuildHasher.hash_one(uid);
        if self.gone.insert(hash) {
            self.gone_in_order
                .push_back((now + REMEMBER_GONE_FOR, hash));
        }
    }

    fn is_gone(&self, uid: &Name) -> bool {
        self.gone.contains(&FxBuildHasher.hash_one(uid))
    }
}

impl State {
    /// Returns how many pods changed.
    pub fn take_in(&mut self, fact: Fact) -> usize {
        match fact {
            Fact::Pod(pod) => {
                let predates_list =
                    pod.version <= self.lists.version && self.pods.find(&pod.uid).is_none();
                let new_id = self.pods.next_id();
                return usize::from(!predates_list && self.store_pod(*pod, new_id, false));
            }
            Fact::PodGone(uid) => {
                self.lists.remember_gone(self.now, &uid);
                return self.lose_pods(self.pods.find(&uid).into_iter().collect());
            }
            Fact::PodList { version, pods } => return self.take_list(version, pods),
            Fact::UnlabelledPods { namespace, pods } => return self.take_sweep(&namespace, pods),
            Fact::Namespace(name, labels) => {
                let namespaces = &mut self.catalog.namespaces;
                let old = match labels.clone() {
                    Some(labels) => namespaces.insert(name.clone(), labels),
                    None => namespaces.remove(&name),
                };
                if old != labels {
                    self.refresh_namespace(&name);
                }
            }
            Fact::LocalQueue {
                namespace,
                name,
                queue,
            } => {
                let queues = self
                    .catalog
                    .local_queues
                    .entry(namespace.clone())
                    .or_default();
                let changed = store(queues, name, queue);
                if queues.is_empty() {
                    self.catalog.local_queues.remove(&namespace);
                }
                if changed {
                    self.refresh_namespace(&namespace);
                }
            }
            Fact::Owner(uid, owner) => self.store_owner(uid, owner.map(|owner| *owner)),
            Fact::Budget {
                namespace,
                name,
                budget,
            } => {
                if self.budgets.store(&namespace, name, budget) {
                    self.revisit_namespace(&namespace);
                }
            }
            Fact::ClusterQueue(name, spec) => {
                let catalog = &mut self.catalog;
                if spec.is_some() {
                    catalog.deleted_queues.remove(&name);
                } else if let Some(old) = catalog.cluster_queues.get(&name) {
                    catalog
                        .deleted_queues
                        .insert(name.clone(), old.cohort.clone());
                }
                self.work.configuration |=
                    store(&mut catalog.cluster_queues, name, spec.map(Arc::from));
            }
            Fact::Cohort(name, spec) => {
                self.work.configuration |= store(&mut self.catalog.cohorts, name, spec)
            }
            Fact::Flavor(name, spec) => {
                self.work.configuration |=
                    store(&mut self.catalog.flavors, name, spec.map(Arc::new));
            }
            Fact::PriorityClass(name, value) => {
                self.work.configuration |= store(&mut self.catalog.priority_classes, name, value);
            }
            Fact::Record(record) => self.work.stored_records.push(*record),
        }
        0
    }

    fn store_pod(&mut self, mut fact: Pod, new_id: PodId, unlabelled: bool) -> bool {
        let known = self.pods.find(&fact.uid);
        if known.is_some_and(|id| self.pods[id].fact.version >= fact.version) {
            return false;
        }
        let demand = (self.templates).intern(&mut fact.template, &self.settings, &mut self.parts);
        self.parts.share_state(&mut fact);
        let id = match known {
            Some(id) => {
                let pod = &mut self.pods[id];
                pod.reshaped |= pod.demand.number != demand.number;
                // The indexes share these strings.
                (fact.uid, fact.name) = (pod.fact.uid.clone(), pod.fact.name.clone());
                (pod.fact, pod.demand, pod.gone) = (fact, demand, false);
                id
            }
            None => {
                self.pods.insert(new_id, fact, demand);
                new_id
            }
        };
        self.pods[id].unlabelled = unlabelled;
        self.work.pods.insert(id);
        true
    }

    pub fn lose_pods(&mut self, ids: Vec<PodId>) -> usize {
        for id in &ids {
            self.pods[*id].gone = true;
        }
        self.work.pods.extend(&ids);
        ids.len()
    }

    fn take_list(&mut self, version: u64, pods: Vec<Pod>) -> usize {
        // Versions fall only when etcd is restored from a backup.
        if version < std::mem::replace(&mut self.lists.version, version) {
            self.pods
                .iter_mut()
                .for_each(|(_, pod)| pod.fact.version = 0);
        }
        let listed: FxHashSet<&Name> = pods.iter().map(|pod| &pod.uid).collect();
        let missing = self.pods.iter().filter(|(_, pod)| {
            !pod.gone
                && !pod.unlabelled
                && pod.fact.version <= version
                && !listed.contains(&pod.fact.uid)
        });
        let mut changed = self.lose_pods(missing.map(|(id, _)| id).collect());
        // Numbered by age but stored as listed, which keeps a namespace together in memory.
        let mut by_age: Vec<usize> = (0..pods.len()).collect();
        by_age.sort_by_cached_key(|index| (pods[*index].created_at, pods[*index].version));
        let mut ids = vec![PodId::MIN; pods.len()];
        for index in by_age {
            ids[index] = self.pods.next_id();
        }
        self.pods.reserve(pods.len());
        for (pod, new_id) in pods.into_iter().zip(ids) {
            let known = self
                .pods
                .find(&pod.uid)
                .is_some_and(|id| !self.pods[id].gone);
            if known || !self.lists.is_gone(&pod.uid) {
                changed += usize::from(self.store_pod(pod, new_id, false));
            }
        }
        changed
    }

    fn take_sweep(&mut self, namespace: &Name, pods: Vec<Pod>) -> usize {
        let listed: FxHashSet<&Name> = pods.iter().map(|pod| &pod.uid).collect();
        let missing = self.pods.in_namespace(namespace).filter(|id| {
            let pod = &self.pods[*id];
            pod.unlabelled
                && !listed.contains(&pod.fact.uid)
                && !self.outbox.is_in_flight(&Task::Adopt(*id))
        });
        let mut changed = self.lose_pods(missing.collect());
        for mut pod in pods {
            // Nothing has guarded the annotations of a pod without the label.
            pod.reservation = None;
            let new_id = self.pods.next_id();
            changed += usize::from(self.store_pod(pod, new_id, true));
        }
        changed
    }

    fn store_owner(&mut self, uid: Name, owner: Option<Owner>) {
        for id in self.awaited_owners.remove(&uid).unwrap_or_default() {
            if let Some(pod) = self.pods.get_mut(id) {
                pod.owner_missing |= owner.is_none();
                self.work.pods.insert(id);
            }
        }
        let old = match &owner {
            Some(owner) => self.owners.insert(uid.clone(), owner.clone()),
            None => self.owners.remove(&uid),
        };
        if old == owner {
            return;
        }
        // A rollback gives an old ReplicaSet, and so its pods, a new revision.
        let top = owner.as_ref().and_then(|owner| owner.controller.as_ref());
        let top = top
            .map(|top| &top.uid)
            .filter(|top| self.families.contains_key(*top));
        let key = top.unwrap_or(&uid);
        let Some(family) = self.families.get(key) else {
            return;
        };
        let inherited = |owner: &Option<Owner>| {
            owner
                .as_ref()
                .map(|o| (o.labels.clone(), o.gang, o.revision))
        };
        if inherited(&old) != inherited(&owner) {
            self.work.pods.extend(&family.members);
        }
        self.work.families.insert(key.clone());
        if self.gangs.contains_key(&uid) {
            self.work.gangs.insert(uid);
        }
    }

    fn refresh_namespace(&mut self, namespace: &Name) {
        self.work.pods.extend(self.pods.in_namespace(namespace));
        self.revisit_namespace(namespace);
    }

    /// Has the trees looked at again where the namespace's pods could be victims.
    fn revisit_namespace(&mut self, namespace: &Name) {
        let queues = self
            .pods
            .in_namespace(namespace)
            .filter_map(|id| self.pods[id].queue);
        self.work
            .trees
            .extend(queues.map(|queue| self.queues[queue].root));
        self.revision += 1;
    }
}

/// Returns whether anything changed.
fn store<K: Ord, V: PartialEq>(map: &mut BTreeMap<K, V>, key: K, value: Option<V>) -> bool {
    let changed = map.get(&key) != value.as_ref();
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
    changed
}
