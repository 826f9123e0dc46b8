//! The StatefulSet controller.

use std::collections::BTreeSet;

use super::kubelet::is_ready;
use super::{Cluster, PodNumber, StoredPod};
use crate::sim::model::Event;

/// A workload's pods that have an ordinal. A set that starts one by one is reconciled for each
/// pod, so that must not look at them all.
#[derive(Clone, Default)]
pub(super) struct Ordinals {
    pods: BTreeSet<(u32, PodNumber)>,
    by_generation: BTreeSet<(usize, u32, PodNumber)>,
    /// Every lower ordinal has a ready pod.
    ready_below: u32,
}

impl Ordinals {
    pub fn insert(&mut self, number: PodNumber, stored: &StoredPod) {
        if let Some(ordinal) = stored.pod.index {
            self.pods.insert((ordinal, number));
            self.by_generation
                .insert((stored.generation, ordinal, number));
            self.ready_below = self.ready_below.min(ordinal);
        }
    }

    pub fn remove(&mut self, number: PodNumber, stored: &StoredPod) {
        if let Some(ordinal) = stored.pod.index {
            self.pods.remove(&(ordinal, number));
            self.by_generation
                .remove(&(stored.generation, ordinal, number));
            self.ready_below = self.ready_below.min(ordinal);
        }
    }

    fn find(&self, ordinal: u32) -> Option<PodNumber> {
        Some(
            self.pods
                .range((ordinal, 0)..=(ordinal, PodNumber::MAX))
                .next()?
                .1,
        )
    }

    /// Of the generations before that one.
    fn highest_before(&self, newest: usize) -> Option<PodNumber> {
        let highest = |generation| {
            self.by_generation
                .range(..(generation + 1, 0, 0))
                .next_back()
        };
        let found = (0..newest)
            .filter_map(highest)
            .max_by_key(|pod| (pod.1, pod.2));
        found.map(|pod| pod.2)
    }
}

impl Cluster {
    pub(super) fn reconcile_ordinals(&mut self, index: usize, ordered: bool) {
        let owned = &self.workloads[index];
        let (name, replicas, newest) = (
            owned.spec.name.clone(),
            owned.spec.replicas,
            owned.generations.len() - 1,
        );
        let has_ready_pod = |ordinal| {
            (owned.ordinals.find(ordinal)).is_some_and(|pod| is_ready(&self.pods[&pod].pod))
        };
        let unready =
            (owned.ordinals.ready_below..replicas).find(|ordinal| !has_ready_pod(*ordinal));
        let first = unready.unwrap_or(replicas);
        self.workloads[index].ordinals.ready_below = first;
        for ordinal in (first..replicas).take(if ordered { 1 } else { usize::MAX }) {
            if self.workloads[index].ordinals.find(ordinal).is_none() {
                self.create_pod(
                    index,
                    newest,
                    Some(format!("{name}-{ordinal}").into()),
                    Some(ordinal),
                );
            }
        }
        let ordinals = &self.workloads[index].ordinals;
        let mut beyond = ordinals.pods.range((replicas, 0)..).map(|pod| pod.1);
        let surplus = beyond.rfind(|pod| self.pods[pod].pod.deleted_at.is_none());
        let outdated = ordinals
            .highest_before(newest)
            .filter(|_| unready.is_none());
        if let Some(number) = surplus.or(outdated) {
            self.delete_pod(number, None, Event::Deleted);
        }
    }
}
