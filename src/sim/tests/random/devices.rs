//! Pods that claim devices, some in common, in two queues that may evict each other's.
//!
//! The devices in use are counted from the pods and claims alone, each shared claim once.

use std::collections::BTreeMap;
use std::panic::catch_unwind;
use std::time::Duration;

use fastrand::Rng;

use super::scenario::{Action, Dice, Scenario};
use super::{MAX_STEPS, Run, failing_seeds, seeds};
use crate::api::Time;
use crate::engine::facts::{Fact, Pod};
use crate::engine::items::{ClaimSource, ItemKind};
use crate::engine::settings::Settings;
use crate::engine::spec::{Flavor, Reclaim, Within};
use crate::sim::driver::Faults;
use crate::sim::tests::checker::{ensure, occupies};
use crate::sim::tests::fixtures::*;
use crate::sim::{Simulation, Workload};

const QUEUES: [&str; 2] = ["a", "b"];
/// Of each queue.
const QUOTA: u32 = 3;
/// Each is both a template and a claim, for as many devices as its name says.
const CLAIMS: [&str; 3] = ["1", "2", "3"];

fn size(claim: &str) -> u32 {
    claim.parse().unwrap()
}

impl Dice {
    fn claimant(&mut self, name: &str) -> Workload {
        let (queue, replicas) = (self.pick(&QUEUES), self.pick(&[1, 1, 2, 3]));
        let mut workload = match self.rng.u32(0..6) {
            0 | 1 => deployment(name, queue, replicas, 0),
            2 => job(name, queue, replicas, 0).runs_for(20),
            3 => bare(name, queue, replicas, 0).in_group(name, replicas),
            4 => bare(name, queue, replicas, 0).runs_for(10),
            _ => bare(name, queue, replicas, 0),
        };
        if self.chance(40) {
            workload = workload.claiming(self.pick(&CLAIMS[..2]));
        }
        for _ in 0..self.pick(&[0, 1, 1, 1, 2]) {
            workload = workload.sharing(self.pick(&CLAIMS));
        }
        workload
            .priority(self.pick(&[0, 0, 1, 2]))
            .stops_after(self.pick(&[0, 1, 10]))
    }
}

fn generate(seed: u64) -> Scenario {
    let mut dice = Dice {
        rng: Rng::with_seed(seed),
        ..Dice::default()
    };
    let Settings {
        fair_sharing,
        frameworks,
        ..
    } = dice.settings();
    let mut configuration = vec![
        namespace(true),
        Fact::Flavor(FLAVOR.into(), Some(Flavor::default())),
        device_class(GPU, None),
    ];
    for name in QUEUES {
        let mut spec = gpu_queue(Some("all"), QUOTA.into());
        spec.preemption.within = dice.pick(&[Within::Never, Within::LowerPriority]);
        spec.preemption.reclaim = dice.pick(&[Reclaim::Never, Reclaim::Any]);
        configuration.extend([
            Fact::ClusterQueue(name.into(), Some(Box::new(spec))),
            local_queue(name, name),
        ]);
    }
    for name in CLAIMS {
        let kinds = [ItemKind::ClaimTemplate, ItemKind::Claim];
        configuration.extend(kinds.map(|kind| claim(kind, name, devices(&[(GPU, size(name))]))));
    }
    let step = |number: usize| {
        let action = match dice.rng.u32(0..10) {
            0 => Action::Crash,
            1 => Action::Delete(format!("w{}", dice.rng.usize(..=number)).into()),
            2 | 3 => Action::DeletePod(dice.rng.usize(..100)),
            _ => Action::Apply(dice.claimant(&format!("w{number}"))),
        };
        (
            Duration::from_millis(dice.pick(&[0, 20, 1500, 6000, 40_000])),
            action,
        )
    };
    let script = (0..12).map(step).collect();
    let mut lag = || Duration::from_millis(dice.pick(&[0, 0, 50, 2000]));
    Scenario {
        seed,
        settings: Settings {
            fair_sharing,
            frameworks,
            device_classes: labels(&[(GPU, GPU)]),
            ..Settings::default()
        },
        faults: Faults {
            watch_lag: lag(),
            write_lag: lag(),
            ..Faults::default()
        },
        configuration,
        script,
    }
}

/// What runs, with these pods besides.
fn in_use(sim: &Simulation, others: &[&Pod]) -> u32 {
    let running = sim
        .pods()
        .map(|(pod, _)| pod)
        .filter(|pod| occupies(sim, pod));
    let mut claims = BTreeMap::new();
    for pod in running.chain(others.iter().copied()) {
        claims.extend(
            pod.template
                .device_claims
                .iter()
                .map(|source| match source {
                    ClaimSource::Template { template, .. } => {
                        ((Some(&pod.uid), template), size(template))
                    }
                    ClaimSource::Shared(name) => ((None, name), size(name)),
                }),
        );
    }
    claims.values().sum()
}

fn run_until(run: &mut Run, limit: Time) -> Result<(), String> {
    while run.sim.step(limit) {
        run.steps += 1;
        ensure(run.steps < MAX_STEPS, || "the run does not settle".into())?;
        run.sim
            .driver
            .engine()
            .map_or(Ok(()), |engine| engine.audit())?;
        let used = in_use(&run.sim, &[]);
        ensure(used <= 2 * QUOTA, || format!("{used} devices are in use"))?;
    }
    run.sim.cluster.now = limit;
    Ok(())
}

fn check_at_rest(sim: &Simulation) -> Result<(), String> {
    let queues = sim.report().cluster_queues;
    let charged: i128 = (queues.iter().flat_map(|queue| &queue.usage))
        .map(|usage| usage.used.millis() / 1000)
        .sum();
    let used = in_use(sim, &[]);
    ensure(charged == used.into(), || {
        format!("{charged} devices are charged, and {used} in use")
    })?;
    for (pod, _) in sim.pods().filter(|(pod, _)| pod.gated) {
        let reason = pod.waiting.as_deref().unwrap_or("AwaitingAReason");
        let is_mate = |other: &&Pod| {
            other.gated
                && other.template.group.is_some()
                && other.template.group == pod.template.group
        };
        let gang = Vec::from_iter(
            sim.pods()
                .map(|(other, _)| other)
                .filter(is_mate)
                .chain([pod]),
        );
        let fits = in_use(sim, &gang) <= 2 * QUOTA && !reason.starts_with("GangIncomplete");
        ensure(!fits && !reason.starts_with("Awaiting"), || {
            format!("{} waits: {reason}", pod.name)
        })?;
    }
    Ok(())
}

fn play(scenario: &Scenario) -> Option<String> {
    let mut run = Run::new(scenario);
    run.sim.driver.witness.is_attentive = false;
    let mut play = || {
        for (pause, action) in &scenario.script {
            let until = run.sim.now() + *pause;
            run_until(&mut run, until)?;
            run.act(action);
        }
        let until = run.sim.now() + secs(24 * 60 * 60);
        run_until(&mut run, until)?;
        check_at_rest(&run.sim)
    };
    let error = play().err()?;
    Some(format!(
        "seed {}: {error}\n{}",
        scenario.seed,
        run.trace(scenario, 0)
    ))
}

#[test]
fn claimed_devices_are_never_overdrawn_or_left_idle() {
    let fails = |scenario: &Scenario| !matches!(catch_unwind(|| play(scenario)), Ok(None));
    let failed = failing_seeds(seeds(0..500), |seed| fails(&generate(seed)));
    if let Some(first) = failed.first() {
        panic!(
            "{}",
            play(&generate(*first).shrunk(fails)).unwrap_or_default()
        );
    }
}
