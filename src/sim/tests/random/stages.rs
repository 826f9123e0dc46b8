//! Staged and elastic jobs in two queues that may evict each other's, with crashes and lag.
//!
//! What a job needs is worked out here from its pod sets alone.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::catch_unwind;
use std::time::Duration;

use fastrand::Rng;

use super::scenario::{Action, Dice, Scenario};
use super::{MAX_STEPS, Run, failing_seeds, seeds};
use crate::api::{Name, Time};
use crate::engine::facts::Milestone::{Complete, Ready};
use crate::engine::facts::{Fact, Pod, PodPhase, PodSet};
use crate::engine::settings::Settings;
use crate::engine::spec::{Flavor, Reclaim, Within};
use crate::sim::driver::Faults;
use crate::sim::tests::checker::{ensure, occupies};
use crate::sim::tests::fixtures::*;
use crate::sim::tests::operated::{frameworks, operated, set, suspendable};
use crate::sim::{Event, Simulation};

const QUEUES: [&str; 2] = ["a", "b"];
/// Of each queue.
const QUOTA: i128 = 500;

impl Dice {
    fn pod_sets(&mut self) -> Vec<PodSet> {
        let (workers, cpu) = (self.pick(&[1, 2, 3, 4]), self.pick(&[50, 100, 200]));
        let (head, worker) = (set("head", 1, 50), set("worker", workers, cpu));
        let sets = match self.rng.u32(0..7) {
            0 => vec![head, worker],
            1 => vec![head.ending(), worker.ending()],
            2 => vec![head, worker.at_least(self.rng.u32(0..=workers))],
            3 => vec![head, worker.after(0, Ready)],
            4 => vec![
                head,
                worker,
                set("submitter", 1, 100)
                    .after(0, Ready)
                    .after(1, Ready)
                    .ending(),
            ],
            5 => vec![head.ending(), worker.after(0, Complete).ending()],
            _ => vec![
                head.ending(),
                worker.after(0, Complete),
                set("launcher", 1, 100).after(1, Ready),
            ],
        };
        let priority = self.pick(&[0, 0, 1, 2]);
        sets.into_iter().map(|set| set.priority(priority)).collect()
    }
}

type Jobs = Vec<(String, Vec<PodSet>)>;

fn generate(seed: u64) -> (Scenario, Jobs) {
    let mut dice = Dice {
        rng: Rng::with_seed(seed),
        ..Dice::default()
    };
    let fair_sharing = dice.settings().fair_sharing;
    let mut configuration = vec![
        namespace(true),
        Fact::Flavor(FLAVOR.into(), Some(Flavor::default())),
    ];
    for name in QUEUES {
        let mut spec = queue(Some("all"), QUOTA);
        spec.preemption.within = dice.pick(&[Within::Never, Within::LowerPriority]);
        spec.preemption.reclaim = dice.pick(&[Reclaim::Never, Reclaim::Any]);
        configuration.extend([
            Fact::ClusterQueue(name.into(), Some(Box::new(spec))),
            local_queue(name, name),
        ]);
    }
    let (mut script, mut jobs) = (Vec::new(), Jobs::new());
    for number in 0..10 {
        let (name, queue) = (format!("w{number}"), dice.pick(&QUEUES));
        let actions = match dice.rng.u32(0..10) {
            0 => vec![Action::Crash],
            1 => vec![Action::DeletePod(dice.rng.usize(..100))],
            2 | 3 => vec![Action::Apply(
                bare(&name, queue, 2, 100)
                    .priority(dice.pick(&[0, 3]))
                    .runs_for(30),
            )],
            _ => {
                let sets = dice.pod_sets();
                let (owner, mut workloads) = operated(&name, queue, sets.clone());
                match dice.rng.bool() {
                    true => workloads = suspendable(&name, queue, sets.clone()),
                    false => configuration.push(owner),
                }
                jobs.push((name, sets));
                workloads.into_iter().map(Action::Apply).collect()
            }
        };
        let pause = Duration::from_millis(dice.pick(&[0, 20, 300, 1500, 6000, 40_000]));
        script.extend(
            [pause]
                .into_iter()
                .chain(std::iter::repeat(Duration::ZERO))
                .zip(actions),
        );
    }
    let faults = Faults {
        crashes: dice.pick(&[0, 0, 30]),
        dropped: dice.pick(&[0, 0, 50]),
        unanswered: dice.pick(&[0, 0, 50]),
        denied_suspensions: dice.pick(&[false, false, false, true]),
        ..Faults::default()
    };
    let mut lag = || Duration::from_millis(dice.pick(&[0, 0, 50, 2000]));
    let scenario = Scenario {
        seed,
        settings: Settings {
            fair_sharing,
            frameworks: frameworks(),
            ..Settings::default()
        },
        faults: Faults {
            watch_lag: lag(),
            write_lag: lag(),
            ..faults
        },
        configuration,
        script,
    };
    (scenario, jobs)
}

fn in_use(sim: &Simulation) -> i128 {
    let running = sim.pods().filter(|(pod, _)| occupies(sim, pod));
    running
        .map(|(pod, _)| pod.template.requests.get("cpu").unwrap().millis())
        .sum()
}

fn run_until(run: &mut Run, limit: Time) -> Result<(), String> {
    while run.sim.step(limit) {
        run.steps += 1;
        ensure(run.steps < MAX_STEPS, || "the run does not settle".into())?;
        (run.sim.driver.engine()).map_or(Ok(()), |engine| engine.audit())?;
        let used = in_use(&run.sim);
        ensure(used <= 2 * QUOTA, || format!("{used}m are in use"))?;
    }
    run.sim.cluster.now = limit;
    Ok(())
}

/// A job that can be suspended loses no pod that it needs in any other way, unless that is refused.
/// Returns the sets that users have deleted a pod of.
fn check_losses<'a>(sim: &'a Simulation, jobs: &Jobs) -> Result<BTreeSet<&'a Name>, String> {
    let (mut suspended_at, mut harmed) = (BTreeMap::new(), BTreeSet::new());
    for entry in sim.timeline() {
        let (job, set) = entry
            .workload
            .split_once('-')
            .unwrap_or((&entry.workload, ""));
        let is_needed = || {
            let mut sets = jobs
                .iter()
                .filter(|own| own.0 == job)
                .flat_map(|own| &own.1);
            sets.any(|own| *own.name == *set && own.min == own.count && own.after.is_empty())
        };
        match (&entry.event, suspended_at.get(job)) {
            (Event::Resumed(_), _) => _ = suspended_at.insert(job, None),
            (Event::Suspended { .. }, _) => _ = suspended_at.insert(job, Some(entry.at)),
            (Event::Deleted, None | Some(None)) => _ = harmed.insert(&entry.workload),
            (Event::Evicted { .. }, Some(since)) => {
                // Its operator gets some time to delete them, which the timeline shows alike.
                let asked = sim.driver.witness.evictions.get(&entry.pod.uid);
                let is_hasty = since.is_none_or(|since| {
                    asked.is_some_and(|at| (since..since + secs(30)).contains(at))
                });
                ensure(
                    !(is_hasty && is_needed())
                        || sim.driver.witness.was_denied_eviction(&job.into()),
                    || format!("{} was evicted where its job could be suspended", entry.pod),
                )?
            }
            _ => {}
        }
    }
    Ok(harmed)
}

fn check_at_rest(sim: &Simulation, jobs: &Jobs) -> Result<(), String> {
    let queues = sim.report().cluster_queues;
    let charged: i128 = (queues.iter().flat_map(|queue| &queue.usage))
        .map(|usage| usage.used.millis())
        .sum();
    let used = in_use(sim);
    // No quota is held for a pod that a user deletes, so its job may be left short of it.
    let harmed = check_losses(sim, jobs)?;
    ensure(
        charged == used || (charged > used && !harmed.is_empty()),
        || format!("{charged}m are charged, and {used}m in use"),
    )?;

    for (job, sets) in jobs {
        let name = |set: &PodSet| Name::from(format!("{job}-{}", set.name));
        let count = |set: &PodSet, test: fn(&Pod) -> bool| {
            let name = name(set);
            sim.pods()
                .filter(|(pod, own)| own.name == name && test(pod))
                .count() as u32
        };
        let finished = |set: &PodSet| {
            let name = name(set);
            let entries = sim.timeline().iter().filter(|entry| entry.workload == name);
            entries
                .filter(|entry| entry.event == Event::Finished)
                .count() as u32
        };
        let runs = |set| count(set, |pod| pod.phase == PodPhase::Running);
        let lacks = |set: &PodSet| {
            set.min.saturating_sub(
                count(set, |pod| !pod.gated && pod.phase != PodPhase::Succeeded) + finished(set),
            )
        };
        let is_idle = sets.iter().all(|set| runs(set) == 0);
        let is_whole = sets.iter().all(|set| lacks(set) == 0);
        let is_harmed = sets.iter().any(|set| harmed.contains(&name(set)));
        ensure(is_idle || is_whole || is_harmed, || {
            format!("{job} holds quota and cannot work")
        })?;

        // At most: a stage that has ended frees quota for the next.
        let needs = sets
            .iter()
            .map(|set| i128::from(set.min) * set.template.requests.get("cpu").unwrap().millis());
        let suspended = sim.suspended_jobs().find(|(own, _)| *own.name == **job);
        if let Some((own, _)) = suspended {
            let reason = own.waiting.as_deref().unwrap_or("AwaitingAReason");
            ensure(is_idle && !reason.starts_with("Awaiting"), || {
                format!("{job} is suspended: {reason}")
            })?;
        }
        let waits = suspended.is_some() || sets.iter().any(|set| count(set, |pod| pod.gated) > 0);
        let fits = charged + needs.sum::<i128>() <= 2 * QUOTA;
        ensure(!(waits && fits && !is_whole), || {
            format!("{job} waits although it fits")
        })?;
    }
    for (pod, _) in sim.pods().filter(|(pod, _)| pod.gated) {
        let reason = pod.waiting.as_deref().unwrap_or("AwaitingAReason");
        ensure(
            !reason.starts_with("Awaiting") && !reason.contains("ready to start"),
            || format!("{} waits: {reason}", pod.name),
        )?;
    }
    Ok(())
}

fn play(seed: u64) -> Option<String> {
    let (scenario, jobs) = generate(seed);
    let mut run = Run::new(&scenario);
    run.sim.driver.witness.is_attentive = false;
    let mut play = || {
        for (pause, action) in &scenario.script {
            let until = run.sim.now() + *pause;
            if !pause.is_zero() {
                run_until(&mut run, until)?;
            }
            run.act(action);
        }
        let until = run.sim.now() + secs(60);
        run_until(&mut run, until)?;
        let faults = &mut run.sim.driver.faults;
        (faults.crashes, faults.dropped, faults.unanswered) = (0, 0, 0);
        let until = run.sim.now() + secs(24 * 60 * 60);
        run_until(&mut run, until)?;
        check_at_rest(&run.sim, &jobs)
    };
    let error = play().err()?;
    Some(format!("seed {seed}: {error}\n{}", run.trace(&scenario, 0)))
}

#[test]
fn staged_and_elastic_jobs_run_whole_or_hold_nothing() {
    let failed = failing_seeds(seeds(0..200), |seed| {
        !matches!(catch_unwind(|| play(seed)), Ok(None))
    });
    if let Some(first) = failed.first() {
        panic!("{failed:?} fail; {}", play(*first).unwrap_or_default());
    }
}
