//! Short ways to write a job that an operator runs.

use std::sync::Arc;

use super::fixtures::{NAMESPACE, bare, job, labels, secs};
use crate::api::{Frameworks, names};
use crate::engine::facts::{Fact, Milestone, Owner, OwnerKind, OwnerRef, PodSet, Reading, Shape};
use crate::sim::{Workload, workloads_of};

pub fn frameworks() -> Frameworks {
    "jobset.x-k8s.io/jobset".parse().unwrap()
}

pub fn set(name: &str, count: u32, cpu: i128) -> PodSet {
    PodSet {
        name: name.into(),
        count,
        min: count,
        template: bare(name, "", 1, cpu).without_queue().template,
        ..PodSet::default()
    }
}

impl PodSet {
    pub fn at_least(self, min: u32) -> Self {
        Self { min, ..self }
    }

    pub fn after(mut self, other: usize, milestone: Milestone) -> Self {
        self.after.push((other, milestone));
        self
    }

    /// Its pods succeed after [`RUN_SECONDS`].
    pub fn ending(mut self) -> Self {
        Arc::make_mut(&mut self.template).finite = true;
        self
    }

    pub fn priority(mut self, priority: i32) -> Self {
        Arc::make_mut(&mut self.template).priority = priority;
        self
    }
}

pub const RUN_SECONDS: u64 = 20;

/// The owner, and a workload `NAME-SET` for each set.
pub fn operated(name: &str, queue: &str, sets: Vec<PodSet>) -> (Fact, Vec<Workload>) {
    let owner = OwnerRef {
        api_version: "jobset.x-k8s.io/v1alpha2".into(),
        kind_name: "JobSet".into(),
        ..OwnerRef::new(OwnerKind::Other, name.into(), name.into())
    };
    let found = Ok(Owner {
        labels: labels(&[(names::QUEUE_LABEL, queue)]),
        shape: Some(Arc::new(Shape::whole(sets, 1))),
        ..Owner::default()
    });
    let (frameworks, namespace) = (frameworks(), NAMESPACE.into());
    let description = frameworks
        .description(&owner.api_version, &owner.kind_name)
        .unwrap();
    let reading = Reading {
        namespace,
        owner,
        found,
    };
    let mut workloads = workloads_of(&reading, description);
    for workload in &mut workloads {
        workload.behaviour.stops_after = Some(secs(1));
        workload.behaviour.runs_for = workload.template.finite.then_some(secs(RUN_SECONDS));
    }
    (Fact::Reading(Box::new(reading)), workloads)
}

/// The same, but podgate watches the owner and suspends it. That is the first workload, `NAME`.
pub fn suspendable(name: &str, queue: &str, sets: Vec<PodSet>) -> Vec<Workload> {
    let (Fact::Reading(reading), mut workloads) = operated(name, queue, sets) else {
        unreachable!("it is an owner that is looked up");
    };
    let mut top = job(name, queue, 1, 0).scaled(0);
    top.behaviour.stands_for = Some((reading.owner, reading.found.unwrap().shape.unwrap()));
    workloads.insert(0, top);
    workloads
}
