//! Jobs of several pod sets. The checker knows nothing of their shapes, so `random/stages.rs` judges those.

use super::*;
use crate::engine::facts::Milestone::{Complete, Ready};
use crate::engine::facts::PodSet;
use crate::sim::tests::operated::{frameworks, operated, set};

fn world(nominal: i128) -> World {
    let mut world = World::with(Settings {
        frameworks: frameworks(),
        ..Settings::default()
    })
    .unchecked();
    world.queue("a", queue(Some("all"), nominal).preempting());
    world
}

impl World {
    fn operate(&mut self, name: &str, sets: Vec<PodSet>) -> Vec<Workload> {
        let (owner, workloads) = operated(name, "a", sets);
        self.0.configure(owner);
        workloads.iter().for_each(|set| self.0.apply(set.clone()));
        workloads
    }

    fn counts<const N: usize>(&self, workloads: [&str; N]) -> [usize; N] {
        workloads.map(|workload| self.running(workload))
    }
}

#[test]
fn of_two_jobs_that_do_not_both_fit_one_runs_whole() {
    let mut world = world(600);
    for name in ["x", "y"] {
        world.operate(name, vec![set("head", 1, 100), set("worker", 3, 100)]);
    }
    world.pass(5);
    assert_eq!(
        world.counts(["x-head", "x-worker", "y-head", "y-worker"]),
        [1, 3, 0, 0]
    );
    world.assert_waits("y-worker", &["InsufficientQuota", "400m"]);
}

#[test]
fn a_set_that_lacks_pods_is_named_and_holds_nothing_until_patience_ends() {
    let mut world = world(600);
    let sets = world.operate("x", vec![set("head", 1, 100), set("worker", 3, 100)]);
    world.run(sets[1].scaled(2));
    world.assert_waits(
        "x-head",
        &["GangIncomplete", "2 of 3 pods in its set worker"],
    );
    world.pass(590);
    assert_eq!(world.used("a"), 0);
    world.pass(10);
    assert_eq!(world.counts(["x-head", "x-worker"]), [1, 2]);
}

#[test]
fn extras_go_first_and_the_head_only_with_the_rest() {
    let mut world = world(0);
    world.queue("b", queue(Some("all"), 450).reclaiming(Reclaim::Any));
    world.operate(
        "ray",
        vec![set("head", 1, 50), set("worker", 4, 100).at_least(2)],
    );
    world.pass(5);
    world.restart();
    for (name, cpu, left) in [
        ("one", 50, [1, 3]),
        ("two", 100, [1, 2]),
        ("three", 100, [0, 0]),
    ] {
        world.run(bare(name, "b", 1, cpu));
        assert_eq!(
            (
                world.running(name),
                world.counts(["ray-head", "ray-worker"])
            ),
            (1, left)
        );
    }
    world.assert_evicted(&[("ray-head", 1), ("ray-worker", 4)]);
}

#[test]
fn room_for_a_later_pod_outlasts_a_restart_and_is_given_back() {
    let mut world = world(400);
    let mut sets = Vec::new();
    for name in ["x", "y"] {
        let submitter = set("submitter", 1, 50).after(0, Ready).ending();
        let (owner, own) = operated(name, "a", vec![set("cluster", 2, 100), submitter]);
        world.0.configure(owner);
        world.run(own[0].clone());
        sets.push(own);
    }
    world.restart();
    assert_eq!(
        (world.counts(["x-cluster", "y-cluster"]), world.used("a")),
        ([2, 0], 250)
    );

    world.run(sets[0][1].clone());
    assert_eq!((world.running("x-submitter"), world.used("a")), (1, 250));
    world.pass(20);
    assert_eq!(world.used("a"), 200);
    world.restart();
    assert_eq!(world.used("a"), 200);
}

#[test]
fn room_that_no_pod_comes_for_is_given_up() {
    let mut world = world(400);
    let (owner, sets) = operated(
        "x",
        "a",
        vec![set("leader", 1, 100), set("worker", 3, 100).after(0, Ready)],
    );
    world.0.configure(owner);
    world.run(sets[0].clone());
    world.pass(590);
    assert_eq!(world.used("a"), 400);
    world.pass(10);
    assert_eq!(world.used("a"), 100);
}

#[test]
fn a_jobs_claim_outlasts_a_restart_although_its_owner_must_be_read_again() {
    let mut world = world(400);
    world.run(deployment("low", "a", 4, 100).stops_after(100));
    world.operate("x", vec![set("worker", 4, 100).priority(1)]);
    world.pass(5);
    world.run(bare("rival", "a", 1, 100).priority(1));
    world.restart();
    world.pass(100);
    assert_eq!(world.counts(["x-worker", "rival"]), [4, 0]);
}

#[test]
fn an_anchor_that_is_replaced_reserves_nothing_for_pods_that_have_come() {
    let mut world = world(400);
    world.operate(
        "x",
        vec![set("leader", 1, 100), set("worker", 3, 100).after(0, Ready)],
    );
    world.pass(5);
    world.delete_pod("x-leader");
    world.pass(5);
    assert_eq!(
        (world.counts(["x-leader", "x-worker"]), world.used("a")),
        ([1, 3], 400)
    );
}

#[test]
fn later_pods_that_are_made_again_after_an_eviction_wait_for_the_first() {
    let mut world = world(400);
    world.operate(
        "x",
        vec![set("leader", 1, 100), set("worker", 3, 100).after(0, Ready)],
    );
    world.pass(5);
    world.run(bare("urgent", "a", 1, 100).priority(1).runs_for(10));
    world.assert_waits("x-worker", &["GangIncomplete"]);
    assert_eq!(world.used("a"), 100);
    world.pass(10);
    assert_eq!(
        (world.counts(["x-leader", "x-worker"]), world.used("a")),
        ([1, 3], 400)
    );
}

#[test]
fn pods_that_must_end_first_are_a_stage_of_their_own() {
    let mut world = world(400);
    for name in ["x", "y"] {
        let trainers = set("node", 3, 100).after(0, Complete).ending();
        world.operate(name, vec![set("data", 1, 100).ending(), trainers]);
    }
    world.pass(30);
    assert_eq!(world.counts(["x-node", "y-node"]), [3, 0]);
    world.pass(20);
    assert_eq!(world.counts(["x-node", "y-node"]), [0, 3]);
}

#[test]
fn a_job_that_was_released_one_by_one_gets_its_lost_pod_back() {
    let mut world = world(400);
    let (Fact::Reading(whole), sets) = operated("x", "a", vec![set("worker", 4, 100)]) else {
        unreachable!()
    };
    let mut shapeless = whole.clone();
    shapeless.found.as_mut().unwrap().shape = None;
    world.0.configure(Fact::Reading(shapeless));
    world.run(sets[0].clone());
    world.0.configure(Fact::Reading(whole));
    world.restart();
    world.delete_pod("x-worker");
    world.pass(5);
    assert_eq!(world.running("x-worker"), 4);
}

#[test]
fn a_driver_with_executors_at_work_is_not_deadlocked_and_goes_last() {
    let mut world = world(0);
    world.queue("b", queue(Some("all"), 700).reclaiming(Reclaim::Any));
    world.run(bare("driver", "a", 1, 100));
    let executors = bare("executor", "", 10, 200).without_queue();
    world.run(executors.with(|template| template.parent = Some("driver".into())));
    world.assert_waits("executor", &["InsufficientQuota"]);
    world.run(bare("owner", "b", 1, 100));
    world.assert_evicted(&[("executor", 1)]);
}
