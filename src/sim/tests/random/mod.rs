//! Random clusters under random faults. The promises are checked after every step; then the faults
//! stop, and the run must settle in a state that keeps them.
//!
//! `PODGATE_SEEDS=FIRST..END` picks the seeds, and `PODGATE_TRACE=1` prints a failure's timeline.

mod actions;
mod advice;
mod cohorts;
mod crowds;
mod devices;
mod nodes;
mod scenario;
mod script;
mod stages;
mod time;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use scenario::Scenario;

use super::checker::Checker;
use super::fixtures::{START, secs};
use crate::api::Time;
use crate::sim::Simulation;
use crate::sim::cluster::Cluster;
use crate::sim::driver::Faults;

/// Longer than any pod runs, and than any patience lasts.
const LONGEST_WAIT: Duration = Duration::from_secs(2100);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Far more than any run that settles needs, although each refused pod is tried every minute.
const MAX_STEPS: usize = 100_000;
const MAX_STEPS_PER_INSTANT: usize = 200;
const MAX_RECORDS: usize = 300;

struct Run {
    sim: Simulation,
    checker: Checker,
    steps: usize,
    backup: Option<(Cluster, Checker)>,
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
            checker: Checker::new(&mut sim),
            sim,
            steps: 0,
            backup: None,
        }
    }

    fn play(&mut self, scenario: &Scenario) -> Result<(), String> {
        for (pause, action) in &scenario.script {
            self.run_until(self.sim.now() + *pause)?;
            self.act(action);
        }
        self.run_until(self.sim.now() + secs(30))?;
        // What is refused for ever must hold up nothing else.
        let faults = std::mem::take(&mut self.sim.driver.faults);
        let refused_records = faults.refused_records / 1000 * 1000;
        if !faults.denied.is_empty() || faults.denied_suspensions || refused_records > 0 {
            let (denied, denied_suspensions) = (faults.denied, faults.denied_suspensions);
            self.sim.driver.faults = Faults {
                denied,
                denied_suspensions,
                refused_records,
                ..Faults::default()
            };
            self.come_to_rest(LONGEST_WAIT)?;
            self.checker.check_waiters(&self.sim)?;
            self.sim.driver.faults = Faults::default();
        }
        let lifting = self.without_allowances();
        if !lifting.is_empty() {
            self.come_to_rest(LONGEST_WAIT)?;
            self.checker.check_waiters(&self.sim)?;
            // Into the allowances' next period.
            self.run_until(self.sim.now() + DAY)?;
            lifting.iter().for_each(|edit| self.act(edit));
        }
        self.run_until(self.sim.now() + DAY)?;
        if self.sim.step(Time(i64::MAX)) {
            return Err("the engine is still busy a day after the last change".into());
        }
        self.checker.check_settled(&self.sim)
    }

    /// Until nothing has happened to any pod for that long.
    fn come_to_rest(&mut self, quiet: Duration) -> Result<(), String> {
        let mut until = self.sim.now() + quiet;
        while self.sim.now() < until {
            self.run_until(until)?;
            until = until.max(
                self.sim
                    .timeline()
                    .last()
                    .map_or(until, |last| last.at + quiet),
            );
        }
        Ok(())
    }

    /// With the timeline from its entry `first` on.
    fn trace(&self, scenario: &Scenario, first: usize) -> String {
        let mut text = scenario.to_string();
        for record in self.checker.records() {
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
        for entry in self.sim.timeline()[first..].iter().take(300) {
            text += &format!(
                "{:>9.3} {} {} {:?}\n",
                entry.at.since(START).as_secs_f64(),
                entry.pod.name,
                entry.pod.uid,
                entry.event
            );
        }
        text
    }

    fn run_until(&mut self, limit: Time) -> Result<(), String> {
        let mut instant = (self.sim.now(), self.steps);
        while self.sim.step(limit) {
            if instant.0 != self.sim.now() {
                instant = (self.sim.now(), self.steps);
            } else if self.steps - instant.1 > MAX_STEPS_PER_INSTANT {
                return Err("the engine spins".into());
            }
            self.checker.check_step(&mut self.sim)?;
            self.steps += 1;
            if self.steps > MAX_STEPS || self.checker.records().len() > MAX_RECORDS {
                return Err("the run does not settle".into());
            }
        }
        self.sim.cluster.now = limit;
        Ok(())
    }
}

fn draw(seed: u64) -> Scenario {
    let scenario = Scenario::generate(seed);
    if seed % 3 == 1 {
        scenario.with_time()
    } else {
        scenario
    }
}

fn failure(scenario: &Scenario) -> Option<(String, Run)> {
    let mut run = Run::new(scenario);
    let result = catch_unwind(AssertUnwindSafe(|| run.play(scenario)));
    result
        .unwrap_or_else(|_| Err("the engine panicked".into()))
        .err()
        .map(|error| (error, run))
}

fn describe(seed: u64) -> String {
    let scenario = draw(seed).shrunk(|smaller| failure(smaller).is_some());
    let Some((error, run)) = failure(&scenario) else {
        return format!("seed {seed} failed once and then passed: the run is not deterministic");
    };
    let mut text = format!(
        "seed {seed}: {error}\nrerun with PODGATE_SEEDS={seed}..{}\n",
        seed + 1
    );
    if std::env::var_os("PODGATE_TRACE").is_some() {
        text += &run.trace(&scenario, 0);
    }
    text
}

fn seeds(default: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("PODGATE_SEEDS") else {
        return default;
    };
    let bounds = text
        .split_once("..")
        .and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    bounds.expect("PODGATE_SEEDS is FIRST..END, such as 0..1000000")
}

/// The first few, tried on every core.
fn failing_seeds(seeds: Range<u64>, fails: impl Fn(u64) -> bool + Sync) -> Vec<u64> {
    let next = AtomicU64::new(seeds.start);
    let worker = || {
        let taken = std::iter::from_fn(|| {
            Some(next.fetch_add(1, Ordering::Relaxed)).filter(|seed| *seed < seeds.end)
        });
        taken
            .filter(|seed| fails(*seed))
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
    failed
}

#[test]
fn the_promises_hold_under_random_faults() {
    let failed = failing_seeds(seeds(0..2000), |seed| failure(&draw(seed)).is_some());
    if let Some(first) = failed.first() {
        panic!("{}", describe(*first));
    }
}

#[test]
fn a_seed_gives_the_same_run_every_time() {
    let timeline = |seed| {
        let scenario = draw(seed);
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
