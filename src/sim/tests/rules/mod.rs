//! One rule of the engine per test.

mod admission;
mod advice;
mod devices;
mod edits;
mod faults;
mod flavors;
mod gangs;
mod history;
mod jobs;
mod kueue;
mod limits;
mod loops;
mod neighbours;
mod nodes;
mod operated;
mod owners;
mod preemption;
mod replicas;
mod rollouts;
mod scale;
mod services;
mod stages;
mod tampering;
mod usage;
mod victims;
mod youth;

use std::collections::BTreeMap;

use super::checker::Checker;
use super::fixtures::*;
use crate::api::{Reservation, Time};
use crate::engine::effects::Warning;
use crate::engine::facts::{Fact, Pod, PodPhase};
use crate::engine::settings::{FairStrategy, Settings};
use crate::engine::spec::{ClusterQueue, Cohort, Flavor, PreemptionPolicy, Reclaim, Within};
use crate::sim::{Event, Simulation, Workload};

/// The checker judges every step, unless the script does what only a bug could or is too large.
struct World(Simulation, Option<Checker>);

fn fair() -> Settings {
    Settings {
        fair_sharing: Some(FairStrategy::DEFAULT.to_vec()),
        ..Settings::default()
    }
}

impl ClusterQueue {
    fn within(self, within: Within) -> Self {
        Self {
            preemption: PreemptionPolicy {
                within,
                ..self.preemption
            },
            ..self
        }
    }

    fn preempting(self) -> Self {
        self.within(Within::LowerPriority)
    }

    fn reclaiming(self, reclaim: Reclaim) -> Self {
        Self {
            preemption: PreemptionPolicy {
                reclaim,
                ..self.preemption
            },
            ..self
        }
    }

    fn borrowing_up_to(self, threshold: i32) -> Self {
        Self {
            preemption: PreemptionPolicy {
                borrow_threshold: Some(threshold),
                ..self.preemption
            },
            ..self
        }
    }
}

impl World {
    fn new() -> Self {
        Self::with(Settings::default())
    }

    fn with(settings: Settings) -> Self {
        let mut sim = Simulation::new(settings, START);
        let checker = Checker::new(&mut sim);
        let mut world = Self(sim, Some(checker));
        world.0.configure(namespace(true));
        world.flavor(FLAVOR, Flavor::default());
        world
    }

    fn unchecked(mut self) -> Self {
        (self.0.driver.witness.is_attentive, self.1) = (false, None);
        self
    }

    /// The one queue `a`, outside any cohort.
    fn single(spec: ClusterQueue) -> Self {
        let mut world = Self::new();
        world.queue("a", spec);
        world
    }

    fn queue(&mut self, name: &str, spec: ClusterQueue) {
        self.0
            .configure(Fact::ClusterQueue(name.into(), Some(Box::new(spec))));
        self.0.configure(local_queue(name, name));
    }

    fn cohort(&mut self, name: &str, spec: Cohort) {
        self.0.configure(Fact::Cohort(name.into(), Some(spec)));
    }

    fn flavor(&mut self, name: &str, flavor: Flavor) {
        self.0.configure(Fact::Flavor(name.into(), Some(flavor)));
    }

    fn pass_millis(&mut self, millis: i64) {
        let limit = Time(self.0.now().0 + millis);
        for _ in 0..1_000_000 {
            if !self.0.step(limit) {
                self.0.cluster.now = limit;
                return;
            }
            if let Some(checker) = &mut self.1 {
                checker.check_step(&mut self.0).unwrap();
            }
        }
        panic!("the engine does not come to rest");
    }

    fn pass(&mut self, seconds: i64) {
        self.pass_millis(seconds * 1000);
    }

    /// Applies the workload, and lets enough time pass for preemptions and reasons.
    fn run(&mut self, workload: Workload) {
        self.0.apply(workload);
        self.pass(4);
    }

    fn pods(&self, workload: &str) -> Vec<&Pod> {
        self.0
            .pods()
            .filter(|(_, owner)| &*owner.name == workload)
            .map(|(pod, _)| pod)
            .collect()
    }

    fn running(&self, workload: &str) -> usize {
        let runs = |pod: &&Pod| pod.phase == PodPhase::Running && pod.deleted_at.is_none();
        self.pods(workload).into_iter().filter(runs).count()
    }

    fn record(&self, workload: &str) -> &Reservation {
        self.pods(workload)
            .into_iter()
            .rev()
            .find_map(|pod| pod.reservation.as_ref())
            .expect("a pod is released")
    }

    fn flavor_of(&self, workload: &str) -> &str {
        self.record(workload)
            .charged_to
            .as_ref()
            .unwrap()
            .flavors
            .get("cpu")
            .unwrap()
    }

    #[track_caller]
    fn assert_waits(&self, workload: &str, parts: &[&str]) {
        let gated = self
            .pods(workload)
            .into_iter()
            .rfind(|pod| pod.gated)
            .expect("a pod is gated");
        let text = gated.waiting.as_deref().unwrap_or_default();
        assert!(
            parts.iter().all(|part| text.contains(part)),
            "{parts:?} in {text:?}"
        );
    }

    #[track_caller]
    fn assert_warned(&self, object: &str, part: &str) {
        let warnings = self.0.warnings();
        let is_it =
            |one: &Warning| &*one.object.name == object && one.problem.to_string().contains(part);
        assert!(warnings.iter().any(is_it), "{part:?} in {warnings:?}");
    }

    fn count(&self, test: impl Fn(&Event) -> bool) -> usize {
        self.0
            .timeline()
            .iter()
            .filter(|entry| test(&entry.event))
            .count()
    }

    fn evictions(&self) -> usize {
        self.count(|event| matches!(event, Event::Evicted { .. }))
    }

    #[track_caller]
    fn assert_evicted(&self, expected: &[(&str, usize)]) {
        let mut counts = BTreeMap::new();
        for entry in self
            .0
            .timeline()
            .iter()
            .filter(|entry| matches!(entry.event, Event::Evicted { .. }))
        {
            *counts.entry(&*entry.workload).or_default() += 1;
        }
        assert_eq!(counts, expected.iter().copied().collect());
    }

    /// The oldest one that runs.
    fn delete_pod(&mut self, workload: &str) {
        let cluster = &mut self.0.cluster;
        let mut pods = cluster
            .pods
            .iter()
            .filter(|(_, stored)| !stored.pod.gated && stored.pod.deleted_at.is_none());
        let (&number, _) = pods
            .find(|(_, stored)| &*cluster.workloads[stored.workload].spec.name == workload)
            .unwrap();
        cluster.delete_pod(number, None, Event::Deleted);
    }

    fn index(&self, workload: &str) -> usize {
        let mut workloads = self.0.cluster.workloads.iter();
        workloads
            .position(|owned| &*owned.spec.name == workload)
            .unwrap()
    }

    fn delete(&mut self, workload: &str) {
        self.0.cluster.delete_workload(self.index(workload));
    }

    fn restart(&mut self) {
        self.0.driver.crash(self.0.now());
        self.pass(30);
    }

    fn used(&self, queue: &str) -> i128 {
        let report = self.0.report();
        let queue = report
            .cluster_queues
            .iter()
            .find(|entry| &*entry.name == queue)
            .unwrap();
        queue.usage.iter().map(|usage| usage.used.millis()).sum()
    }
}
