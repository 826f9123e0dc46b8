//! Many backlogged queues in one tree, where most lines are forecast and never scanned.

use std::time::Duration;

use fastrand::Rng;

use super::scenario::{Action, Dice, Scenario};
use super::{Run, failing_seeds, seeds};
use crate::sim::tests::fixtures::*;

const QUIET: Duration = Duration::from_secs(120);

fn generate(seed: u64) -> Scenario {
    let mut rng = Rng::with_seed(seed);
    let mut dice = Dice {
        cohorts: rng.usize(1..=3),
        queues: rng.usize(6..=10),
        memory: rng.bool(),
        flavors: rng.usize(1..=2),
        rng,
        ..Dice::default()
    };
    let mut scenario = dice.empty_scenario(seed);
    for number in 0..3 * dice.queues {
        let (name, queue) = (format!("w{number}"), format!("q{}", number % dice.queues));
        let (pods, requests) = (dice.pick(&[1, 3, 6]), dice.requests());
        let workload = bare(&name, &queue, pods, 0)
            .with(|template| template.requests = requests)
            .priority(dice.pick(&[0, 0, 1, 2]))
            .runs_for(dice.pick(&[3, 7, 11]));
        scenario
            .script
            .push((Duration::ZERO, Action::Apply(workload)));
    }
    scenario
}

#[test]
fn many_queues_take_their_turns_for_what_comes_free() {
    let failed = failing_seeds(seeds(0..16), |seed| {
        let scenario = generate(seed);
        let mut run = Run::new(&scenario);
        (scenario.script.iter()).for_each(|(_, action)| run.act(action));
        let outcome = run.come_to_rest(QUIET);
        outcome
            .inspect_err(|error| eprintln!("seed {seed}: {error}"))
            .is_err()
    });
    assert_eq!(failed, [0; 0], "rerun one with PODGATE_SEEDS");
}
