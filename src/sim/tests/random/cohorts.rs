//! Counts needless evictions: those beyond the replicas that a change costs in the end.
//!
//! Each cohort gets its changes one at a time, and comes to rest after each. `PODGATE_SEEDS` picks
//! the seeds, and `--nocapture` prints the figures.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;

use super::scenario::{Action, Dice, Scenario};
use super::{Run, failing_seeds, seeds};
use crate::api::Name;
use crate::sim::tests::fixtures::*;
use crate::sim::{Event, Simulation, Workload};

/// Longer than it takes any pod to stop and be submitted again, and than a seat is held.
const QUIET: Duration = Duration::from_secs(120);
const MOST_NEEDLESS: usize = 8;

#[derive(Debug, Default)]
struct Tally {
    evictions: usize,
    replicas_lost: usize,
    /// After one change, with the seed.
    most_needless: (usize, u64),
    /// The runs that end with a preemption withheld by the look ahead.
    withheld: usize,
}

fn generate(seed: u64) -> Scenario {
    let mut rng = Rng::with_seed(seed);
    let mut dice = Dice {
        cohorts: [1, 1, 2, 3][rng.usize(..4)],
        queues: rng.usize(2..=4),
        memory: rng.u32(0..4) == 0,
        rivals: rng.bool(),
        flavors: 1,
        rng,
        ..Dice::default()
    };
    let mut scenario = dice.empty_scenario(seed);
    scenario.settings.shortlist = 128;
    scenario
        .settings
        .fair_sharing
        .take_if(|_| seed.is_multiple_of(2));
    for number in 0..dice.rng.usize(3..=8) {
        let (name, queue) = (
            format!("w{number}"),
            format!("q{}", dice.rng.usize(..dice.queues)),
        );
        let (replicas, requests) = (dice.pick(&[1, 1, 2, 3, 5, 30]), dice.requests());
        let workload = match dice.rng.u32(0..3) {
            0 => deployment(&name, &queue, replicas, 0),
            kind => bare(&name, &queue, replicas, 0)
                .resubmitted_after(dice.pick(&[0, 1, 10]), kind == 1),
        };
        let workload = workload
            .with(|template| template.requests = requests)
            .priority(dice.pick(&[0, 0, 1, 2, 3]));
        scenario.script.push((
            QUIET,
            Action::Apply(workload.stops_after(dice.pick(&[0, 1, 5]))),
        ));
    }
    scenario
}

fn running(sim: &Simulation) -> BTreeMap<Name, usize> {
    let mut counts = BTreeMap::new();
    for (_, Workload { name, .. }) in sim.pods().filter(|(pod, _)| !pod.gated) {
        *counts.entry(name.clone()).or_default() += 1;
    }
    counts
}

fn play(scenario: &Scenario, tally: &Mutex<Tally>) -> Result<(), String> {
    let mut run = Run::new(scenario);
    for (_, action) in &scenario.script {
        let (before, seen) = (running(&run.sim), run.sim.timeline().len());
        run.act(action);
        run.come_to_rest(QUIET)?;
        let after = running(&run.sim);
        let lost: usize = before
            .iter()
            .map(|(name, count)| count.saturating_sub(after.get(name).copied().unwrap_or(0)))
            .sum();
        let events = run.sim.timeline()[seen..].iter();
        let evictions = events
            .filter(|entry| matches!(entry.event, Event::Evicted { .. }))
            .count();
        let (needless, mut tally) = (evictions.saturating_sub(lost), tally.lock().unwrap());
        (tally.evictions, tally.replicas_lost) =
            (tally.evictions + evictions, tally.replicas_lost + lost);
        tally.most_needless = tally.most_needless.max((needless, scenario.seed));
        if needless > 0 && std::env::var_os("PODGATE_TRACE").is_some() {
            eprintln!(
                "seed {}: {evictions} evictions for {lost} replicas\n{}",
                scenario.seed,
                run.trace(scenario, seen)
            );
        }
        if needless > MOST_NEEDLESS {
            return Err(format!("{evictions} evictions for {lost} replicas"));
        }
    }
    let mut reasons = run.sim.pods().filter_map(|(pod, _)| pod.waiting.as_ref());
    tally.lock().unwrap().withheld +=
        usize::from(reasons.any(|text| text.starts_with("WouldBeDisplaced")));
    Ok(())
}

#[test]
fn few_evictions_are_needless_in_random_cohorts() {
    // Few cohorts need the look ahead. Four of these fail without it, and none of the first 5,000.
    assert_few_are_needless(seeds(5000..7000), generate);
}

#[test]
fn few_evictions_are_needless_where_time_counts() {
    assert_few_are_needless(seeds(0..500), |seed| generate(seed).with_time());
}

fn assert_few_are_needless(seeds: Range<u64>, draw: fn(u64) -> Scenario) {
    let tally = Mutex::default();
    let failed = failing_seeds(seeds, |seed| {
        play(&draw(seed), &tally)
            .inspect_err(|error| eprintln!("{error}"))
            .is_err()
    });
    let tally: Tally = tally.into_inner().unwrap();
    eprintln!("{tally:?}");
    assert_eq!(
        failed, [0; 0],
        "rerun one with PODGATE_SEEDS and PODGATE_TRACE=1"
    );
    assert!(
        tally.evictions * 100 <= tally.replicas_lost * 105,
        "{tally:?}"
    );
}
