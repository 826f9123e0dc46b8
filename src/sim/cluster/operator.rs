//! An operator: it keeps up the pod sets of an owner's shape, each once those that it waits for
//! are ready or complete.

use std::sync::Arc;

use super::Cluster;
use super::kubelet::is_ready;
use crate::api::{Description, Name};
use crate::engine::facts::{Milestone, PodSet, Reading, Template};
use crate::sim::model::{Behaviour, Workload};

/// One for each set of each replica, those that others wait for first.
pub fn workloads_of(reading: &Reading, description: &Description) -> Vec<Workload> {
    let Some(shape) = reading
        .found
        .as_ref()
        .ok()
        .and_then(|owner| owner.shape.as_ref())
    else {
        return Vec::new();
    };
    let name = |replica: u32, set: &PodSet| {
        let replica = description
            .replica_label
            .as_ref()
            .map(|_| format!("-{replica}"));
        let set = if set.name.is_empty() {
            "other"
        } else {
            &set.name
        };
        Name::from(format!(
            "{}{}-{set}",
            reading.owner.name,
            replica.unwrap_or_default()
        ))
    };
    let workload = |replica: u32, set: &PodSet| {
        let own = description
            .set_labels()
            .next()
            .map(|key| (key.into(), set.name.clone()));
        let copy = description
            .replica_label
            .clone()
            .map(|key| (key, replica.to_string().into()));
        let template = Arc::new(Template {
            namespace: reading.namespace.clone(),
            controller: Some(reading.owner.clone()),
            labels: set
                .template
                .labels
                .iter()
                .cloned()
                .chain(own)
                .chain(copy)
                .collect(),
            ..Template::clone(&set.template)
        });
        let after = set
            .after
            .iter()
            .map(|(other, milestone)| (name(replica, &shape.sets()[*other]), *milestone));
        let bare = Workload::bare(&name(replica, set), template);
        Workload {
            replicas: set.count,
            behaviour: Behaviour {
                operated_after: Some(after.collect()),
                ..bare.behaviour.clone()
            },
            ..bare
        }
    };
    let sets = (0..shape.replicas())
        .flat_map(|replica| shape.sets().iter().map(move |set| (replica, set)));
    sets.map(|(replica, set)| workload(replica, set)).collect()
}

impl Cluster {
    /// Has its object, and the sets that this new one waits for, wake it.
    pub(super) fn follow_awaited(&mut self, index: usize) {
        let spec = &self.workloads[index].spec;
        let (namespace, after) = (
            spec.template.namespace.clone(),
            spec.behaviour.operated_after.clone(),
        );
        let controller = spec
            .template
            .controller
            .as_ref()
            .filter(|_| after.is_some());
        let operator = controller.and_then(|own| {
            self.workloads
                .iter()
                .rposition(|other| other.uid == own.uid)
        });
        self.workloads[index].operator = operator;
        operator.inspect(|operator| self.workloads[*operator].followers.push(index));
        for (name, milestone) in after.into_iter().flatten() {
            if let Some(other) = self.named(&namespace, &name).last() {
                self.workloads[other].followers.push(index);
                self.workloads[index].awaited.push((other, milestone));
            }
        }
    }

    pub(super) fn reconcile_pod_set(&mut self, index: usize) {
        if let Some(job) =
            (self.workloads[index].operator).filter(|job| self.workloads[*job].job.fact.suspended)
        {
            self.workloads[index].has_begun = false;
            return self.stop_pods_for(index, job);
        }
        let is_reached = |(other, milestone): &(usize, Milestone)| {
            let owned = &self.workloads[*other];
            let ready = owned
                .pods
                .iter()
                .filter(|pod| is_ready(&self.pods[*pod].pod));
            let ready = if *milestone == Milestone::Ready {
                ready.count() as u32
            } else {
                0
            };
            owned.job.succeeded + ready >= owned.spec.replicas
        };
        let owned = &self.workloads[index];
        if owned.has_begun || owned.awaited.iter().all(is_reached) {
            let wanted = owned.spec.replicas.saturating_sub(owned.job.succeeded);
            self.scale(index, owned.generations.len() - 1, wanted);
            self.workloads[index].has_begun = true;
        }
    }
}
