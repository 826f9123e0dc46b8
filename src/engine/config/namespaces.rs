//! Namespaces and their LocalQueues. No tree depends on them.

use std::collections::BTreeMap;

use super::catalog::stopped_fault;
use super::store;
use crate::api::{Labels, Name, names};
use crate::engine::ids::FixedMap;
use crate::engine::spec::{Fault, LocalQueue, StopPolicy};

#[derive(Default)]
pub struct Namespaces {
    /// Each namespace's labels, and whether it has opted in. That is cached, since a preemption
    /// asks it of every candidate.
    labels: FixedMap<Name, (Labels, bool)>,
    /// By namespace and name.
    local_queues: FixedMap<Name, BTreeMap<Name, LocalQueue>>,
}

/// Whether a namespace with these labels has its pods counted, and no more.
pub fn is_observed(labels: &Labels) -> bool {
    labels
        .get(names::MANAGED_LABEL)
        .is_some_and(|value| &**value == names::OBSERVE)
}

impl Namespaces {
    /// Each with its labels and whether it has opted in, in no useful order.
    pub fn all(&self) -> impl Iterator<Item = (&Name, &Labels, bool)> {
        self.labels
            .iter()
            .map(|(name, (labels, opted_in))| (name, labels, *opted_in))
    }

    /// Returns whether anything changed.
    pub fn store(&mut self, name: &Name, labels: Option<Labels>) -> bool {
        let old = match labels.clone() {
            Some(labels) => {
                let opts_in =
                    (labels.get(names::MANAGED_LABEL)).is_some_and(|value| &**value == "true");
                self.labels.insert(name.clone(), (labels, opts_in))
            }
            None => self.labels.remove(name),
        };
        old.map(|old| old.0) != labels
    }

    /// Returns whether anything changed.
    pub fn store_queue(&mut self, namespace: &Name, name: Name, queue: Option<LocalQueue>) -> bool {
        let queues = self.local_queues.entry(namespace.clone()).or_default();
        let changed = store(queues, name, queue);
        if queues.is_empty() {
            self.local_queues.remove(namespace);
        }
        changed
    }

    pub fn labels(&self, namespace: &str) -> Option<&Labels> {
        Some(&self.labels.get(namespace)?.0)
    }

    /// `None` until the namespace has been seen.
    pub fn opted_in(&self, namespace: &str) -> Option<bool> {
        Some(self.labels.get(namespace)?.1)
    }

    pub fn local_queue(&self, namespace: &str, name: &str) -> Option<&LocalQueue> {
        self.local_queues.get(namespace)?.get(name)
    }

    /// Each with its namespace and name, and sorted by those.
    pub fn local_queues(&self) -> impl Iterator<Item = (&Name, &Name, &LocalQueue)> {
        let namespaces: BTreeMap<_, _> = self.local_queues.iter().collect();
        namespaces.into_iter().flat_map(|(namespace, queues)| {
            (queues.iter()).map(move |(name, queue)| (namespace, name, queue))
        })
    }
}

impl LocalQueue {
    /// Why it admits nothing, whatever its ClusterQueue does.
    pub fn own_fault(&self) -> Option<Fault> {
        let stopped = || (self.stop != StopPolicy::None).then(stopped_fault);
        self.fault.clone().or_else(stopped)
    }
}
