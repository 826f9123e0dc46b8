//! Nobody is evicted for a workload that would not keep its place, whoever recreates the pods.

use super::*;
use crate::engine::spec::Weight;

fn weighing(halves: i128, spec: ClusterQueue) -> ClusterQueue {
    let weight = Weight(halves * Weight::default().0 / 2);
    ClusterQueue { weight, ..spec }
}

#[test]
fn runners_that_get_new_owners_do_not_evict_each_other_for_ever() {
    let mut world = World::with(fair());
    world.cohort("c", cohort(None, 300));
    world.queue("a", queue(Some("c"), 0).reclaiming(Reclaim::Any));
    world.queue(
        "b",
        weighing(4, queue(Some("c"), 100).reclaiming(Reclaim::Any)),
    );
    for (name, queue, cpu, priority) in [
        ("small", "a", 100, 1),
        ("medium", "a", 300, 0),
        ("large", "b", 400, 1),
    ] {
        world.run(
            bare(name, queue, 1, cpu)
                .priority(priority)
                .resubmitted_after(0, true),
        );
    }
    world.pass(600);
    assert!(world.evictions() <= 2, "{}", world.evictions());
}

#[test]
fn a_backlog_costs_no_more_evictions_than_one_replica() {
    for replicas in [1, 10, 100] {
        let mut world = World::new();
        let rival = || {
            queue(Some("c"), 200)
                .reclaiming(Reclaim::Any)
                .borrowing_up_to(i32::MAX)
        };
        world.queue("a", rival().preempting());
        world.queue("b", rival());
        world.run(deployment("low", "a", 2, 100));
        world.run(deployment("high", "b", replicas, 300).priority(2));
        world.run(deployment("medium", "a", 1, 400).priority(1));
        world.pass(600);
        world.assert_waits("medium", &["WouldBeDisplaced", "ClusterQueue b would"]);
        world.assert_evicted(&[]);

        world.delete("high");
        world.pass(10);
        assert_eq!(world.running("medium"), 1);
    }
}

#[test]
fn nobody_is_evicted_for_quota_that_its_own_successor_would_get() {
    let mut world = World::with(fair());
    world.cohort("c", cohort(None, 6000));
    world.queue(
        "a",
        weighing(
            1,
            queue(Some("c"), 2000)
                .preempting()
                .reclaiming(Reclaim::LowerPriority),
        ),
    );
    world.queue(
        "b",
        weighing(4, queue(Some("c"), 6000).reclaiming(Reclaim::Any)),
    );
    world.run(deployment("first", "b", 2, 3000));
    world.run(deployment("second", "a", 1, 1000).priority(1));
    world.0.apply(deployment("third", "b", 1, 4000));
    world.run(deployment("fourth", "a", 2, 2000).priority(3));
    world.pass(60);
    let before = world.evictions();
    world.run(deployment("last", "b", 1, 2000));
    world.pass(60);
    assert!(world.running("last") == 1 || world.evictions() == before);
}

#[test]
fn a_claimant_that_is_displaced_soon_after_is_counted() {
    for (pause, expected) in [(60, 1), (3600, 0)] {
        let mut world = World::single(queue(None, 100).preempting());
        world.run(bare("low", "a", 1, 100));
        world.run(bare("medium", "a", 1, 100).priority(1));
        world.pass(pause);
        world.restart();
        world.run(bare("high", "a", 1, 100).priority(2));
        assert_eq!(world.0.report().claimants_displaced, expected);
    }
}
