//! Random clusters under random faults. The promises are checked after every step; then the faults
//! stop, and the run must settle in a state that keeps them.
//!
//! `PODGATE_SEEDS=FIRST..END` picks the seeds, and `PODGATE_TRACE=1` prints a failure's timeline.

mod checker;
mod jobs;
mod oracle;
mod scenario;
mod script;
mod settled;
mod waiters;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use checker::Checker;
use scenario::{Action, PodEdit, Scenario};

use super::fixtures::{START, secs};
use crate::api::{Time, names};
use crate::sim::cluster::{Cluster, PodNumber};
use crate::sim::driver::Faults;
use crate::sim::{Event, Kind, Simulation};

const DEFAULT_SEEDS: Range<u64> = 0..2000;
/// Far more than any run that settles needs.
const MAX_STEPS: usize = 30_000;
const MAX_STEPS_PER_INSTANT: usize = 200;
/// Odd, so that it keeps in step with no pattern of cause and effect.
const AUDIT_EVERY: usize = 3;
const MAX_RECORDS: usize = 300;

struct Run {
    sim: Simulation,
    checker: Checker,
    steps: usize,
}

impl Run {
    fn new(scenario: &Scenario) -> Self {
        let mut sim = Simulation::new(scenario.settings.clone(), START);
        sim.driver.rng.seed(scenario.seed);
        sim.driver.faults = scenario.faults.clone();
        scenario
            .configuration
            .iter()
            .for_each(|fact| sim.configure(fact.clone()));
        Self {
            sim,
            checker: Checker::new(scenario),
            steps: 0,
        }
    }

    fn play(&mut self, scenario: &Scenario) -> Result<(), String> {
        for (pause, action) in &scenario.script {
            self.run_until(self.sim.now() + *pause)?;
            self.act(action);
        }
        self.run_until(self.sim.now() + secs(30))?;
        self.sim.driver.faults = Faults::default();
        self.run_until(self.sim.now() + secs(24 * 60 * 60))?;
        if self.sim.step(Time(i64::MAX)) {
            return Err("the engine is still busy a day after the last change".into());
        }
        self.checker.check_settled(&self.sim)
    }

    fn run_until(&mut self, limit: Time) -> Result<(), String> {
        let mut instant = (self.sim.now(), self.steps);
        while self.sim.step(limit) {
            if instant.0 != self.sim.now() {
                instant = (self.sim.now(), self.steps);
            } else if self.steps - instant.1 > MAX_STEPS_PER_INSTANT {
                return Err("the engine spins".into());
            }
            self.checker.check_step(&self.sim)?;
            if let Some(engine) = self
                .sim
                .driver
                .engine()
                .filter(|_| self.steps.is_multiple_of(AUDIT_EVERY))
            {
                engine.audit()?;
            }
            self.steps += 1;
            if self.steps > MAX_STEPS || self.checker.records.len() > MAX_RECORDS {
                return Err("the run does not settle".into());
            }
        }
        self.sim.cluster.now = limit;
        Ok(())
    }

    fn act(&mut self, action: &Action) {
        let Simulation { cluster, driver } = &mut self.sim;
        self.checker.note(action, cluster);
        let find = |name: &str| {
            cluster
                .workloads
                .iter()
                .rposition(|owned| &*owned.spec.name == name)
        };
        match action {
            Action::Apply(workload) => _ = cluster.apply(workload.clone()),
            Action::Protect(budget) => cluster.apply_budget(budget.clone()),
            Action::Configure(fact) => cluster.configure(fact.clone()),
            Action::Delete(name) => find(name)
                .into_iter()
                .for_each(|index| cluster.delete_workload(index)),
            Action::DeletePod(pick) => {
                if let Some(number) = pick_pod(cluster, *pick) {
                    cluster.delete_pod(number, None, Event::Deleted);
                }
            }
            Action::EditPod(pick, edit) => {
                let Some(number) = pick_pod(cluster, *pick) else {
                    return;
                };
                let is_gated = cluster.pods[&number].pod.gated;
                match edit {
                    // The admission policy refuses these.
                    PodEdit::Queue(_) | PodEdit::Group(_) if !is_gated => {}
                    PodEdit::Queue(name) => cluster.edit(number, |pod| {
                        let labels = &mut Arc::make_mut(&mut pod.template).labels;
                        let queue = (names::QUEUE_LABEL.into(), name.clone());
                        *labels = labels.iter().cloned().chain([queue]).collect();
                    }),
                    PodEdit::Group(group) => cluster.edit(number, |pod| {
                        Arc::make_mut(&mut pod.template).group = group.clone()
                    }),
                    // A controller would replace a pod that it has lost, which the model does not.
                    PodEdit::Controller(name) => {
                        let is_bare = cluster.workloads[cluster.pods[&number].workload].spec.kind
                            == Kind::Pod;
                        if let Some(index) = find(name).filter(|_| is_bare) {
                            cluster.forge_controller(number, index);
                        }
                    }
                }
            }
            Action::Suspend(name, suspended) => {
                if let Some(index) = find(name) {
                    cluster.set_suspended(index, *suspended);
                }
            }
            Action::Crash => driver.crash(cluster.now),
            Action::CutWatch(span) => driver.cut_pod_watch(cluster.now, *span),
        }
    }
}

fn pick_pod(cluster: &Cluster, pick: usize) -> Option<PodNumber> {
    cluster
        .pods
        .keys()
        .nth(pick % cluster.pods.len().max(1))
        .copied()
}

fn failure(scenario: &Scenario) -> Option<(String, Run)> {
    let mut run = Run::new(scenario);
    let result = catch_unwind(AssertUnwindSafe(|| run.play(scenario)));
    result
        .unwrap_or_else(|_| Err("the engine panicked".into()))
        .err()
        .map(|error| (error, run))
}

/// Drops steps and faults one at a time for as long as the scenario still fails.
fn shrink(mut scenario: Scenario) -> Scenario {
    while let Some(smaller) = scenario
        .simplifications()
        .find(|smaller| failure(smaller).is_some())
    {
        scenario = smaller;
    }
    scenario
}

fn describe(seed: u64) -> String {
    let scenario = shrink(Scenario::generate(seed));
    let Some((error, run)) = failure(&scenario) else {
        return format!("seed {seed} failed once and then passed: the run is not deterministic");
    };
    let mut text = format!(
        "seed {seed}: {error}\nrerun with PODGATE_SEEDS={seed}..{}\n",
        seed + 1
    );
    if std::env::var_os("PODGATE_TRACE").is_some() {
        text += &scenario.to_string();
        for record in run.checker.records.values() {
            let claimants: Vec<_> = record
                .spec
                .claimants
                .iter()
                .map(|claimant| &claimant.pod.name)
                .collect();
            let victims: Vec<_> = record
                .spec
                .victims
                .iter()
                .map(|victim| (&victim.pod.name, victim.action))
                .collect();
            text += &format!(
                "{} {:?}: {claimants:?} against {victims:?}\n",
                record.name, record.status.phase
            );
        }
        for entry in run.sim.timeline().iter().take(300) {
            text += &format!(
                "{:>9.3} {} {:?}\n",
                entry.at.since(START).as_secs_f64(),
                entry.pod.name,
                entry.event
            );
        }
    }
    text
}

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("PODGATE_SEEDS") else {
        return DEFAULT_SEEDS;
    };
    let bounds = text
        .split_once("..")
        .and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    bounds.expect("PODGATE_SEEDS is FIRST..END, such as 0..1000000")
}

#[test]
fn the_promises_hold_under_random_faults() {
    let seeds = seeds();
    let next = AtomicU64::new(seeds.start);
    let worker = || {
        let taken = std::iter::from_fn(|| {
            Some(next.fetch_add(1, Ordering::Relaxed)).filter(|seed| *seed < seeds.end)
        });
        taken
            .filter(|seed| failure(&Scenario::generate(*seed)).is_some())
            .inspect(|seed| eprintln!("seed {seed} fails"))
            .take(8)
            .collect::<Vec<_>>()
    };
    let mut failed: Vec<u64> = std::thread::scope(|scope| {
        let count = std::thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..count).map(|_| scope.spawn(worker)).collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap())
            .collect()
    });
    failed.sort_unstable();
    if let Some(first) = failed.first() {
        panic!("{}", describe(*first));
    }
}

#[test]
fn a_seed_gives_the_same_run_every_time() {
    let timeline = |seed| {
        let scenario = Scenario::generate(seed);
        let mut run = Run::new(&scenario);
        run.play(&scenario).unwrap();
        run.sim.timeline().to_vec()
    };
    for seed in 0..20 {
        let first = timeline(seed);
        assert!(!first.is_empty(), "seed {seed}");
        assert_eq!(first, timeline(seed), "seed {seed}");
    }
}
