//! A model cluster around the real engine, in simulated time. The same input gives the same run.
//!
//! [`cluster`] plays the API server, the workload controllers and the kubelets. [`driver`] plays
//! podgate's controller, with whatever delays, losses and crashes a test asks for.

mod agenda;
mod cluster;
mod driver;
mod model;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod witness;

use std::time::Duration;

use cluster::Cluster;
pub use cluster::workloads_of;
use driver::Driver;
#[cfg(test)]
use model::Behaviour;
pub use model::{BudgetLimit, BudgetSpec, Entry, Event, Kind, Workload};

use crate::api::{Name, Time};
use crate::engine::effects::Warning;
use crate::engine::facts::{Fact, Job, Pod};
use crate::engine::report::Report;
use crate::engine::settings::Settings;

pub struct Simulation {
    cluster: Cluster,
    driver: Driver,
}

impl Simulation {
    /// The engine starts, from a full list of whatever is there by then, with the first step.
    pub fn new(settings: Settings, start: Time) -> Self {
        Self {
            cluster: Cluster::new(start, settings.frameworks.suspends_jobs()),
            // Nobody edits the owners that are looked up, and reading them again would never end.
            driver: Driver::new(
                Settings {
                    reading_life: None,
                    ..settings
                },
                start,
            ),
        }
    }

    /// Stores a namespace, queue, cohort, flavor, priority class or record, or deletes one.
    pub fn configure(&mut self, fact: Fact) {
        self.cluster.configure(fact);
    }

    /// Creates the workload, or scales it and rolls out its new version. Its pods are gated only
    /// if its namespace has opted in.
    pub fn apply(&mut self, workload: Workload) {
        self.cluster.apply(workload);
    }

    /// Takes over a workload of a real cluster, with its UID and the pods that it has.
    pub fn import(&mut self, workload: Workload, uid: Name, pods: Vec<Pod>) {
        self.cluster.import(workload, uid, pods);
    }

    pub fn apply_budget(&mut self, budget: BudgetSpec) {
        self.cluster.apply_budget(budget);
    }

    pub fn now(&self) -> Time {
        self.cluster.now
    }

    /// Runs until nothing is due within `quiet`. Returns false if that takes over `max_steps`.
    pub fn settle(&mut self, quiet: Duration, max_steps: usize) -> bool {
        (0..=max_steps).any(|_| !self.step(self.now() + quiet))
    }

    /// Does the next thing that is due by `limit`, if there is one.
    fn step(&mut self, limit: Time) -> bool {
        self.driver.watch(&mut self.cluster);
        let (ours, theirs) = (self.driver.next_due(), self.cluster.next_due());
        let Some(due) = ours
            .into_iter()
            .chain(theirs)
            .min()
            .filter(|due| *due <= limit)
        else {
            return false;
        };
        self.cluster.now = self.cluster.now.max(due);
        if theirs == Some(due) {
            self.cluster.step();
        } else {
            self.driver.step(&mut self.cluster);
        }
        true
    }

    pub fn timeline(&self) -> &[Entry] {
        &self.cluster.timeline
    }

    /// The pods that exist, oldest first, each with the workload that made it.
    pub fn pods(&self) -> impl Iterator<Item = (&Pod, &Workload)> {
        self.cluster.pods()
    }

    /// Each with the workload that it is.
    pub fn suspended_jobs(&self) -> impl Iterator<Item = (&Job, &Workload)> {
        self.cluster.suspended_jobs()
    }

    /// Each thing that the engine has warned of, once.
    pub fn warnings(&self) -> &[Warning] {
        &self.driver.warnings
    }

    /// What a controller would read if it started now.
    pub fn facts(&self) -> Vec<Fact> {
        self.cluster.list_everything().collect()
    }

    /// The real time that the engine has taken.
    pub fn engine_time(&self) -> std::time::Duration {
        self.driver.stopwatch.0
    }

    pub fn report(&self) -> Report {
        self.driver.report()
    }
}
