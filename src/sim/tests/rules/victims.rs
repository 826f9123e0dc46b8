//! Among victims that the policies rank alike, the least is lost.

use super::*;

#[test]
fn small_pods_go_before_one_that_leaves_its_queues_own_quota_idle() {
    for kind in [bare, deployment] {
        let mut world = World::new();
        world.queue("a", queue(Some("c"), 10_000));
        world.queue("b", queue(Some("c"), 200).reclaiming(Reclaim::Any));
        world.run(kind("large", "a", 1, 10_000));
        world.run(kind("small", "a", 2, 100));
        world.run(kind("owner", "b", 1, 200));
        world.assert_evicted(&[("small", 2)]);
    }
}

#[test]
fn the_set_that_frees_the_least_goes() {
    for kind in [bare, deployment] {
        let mut world = World::single(queue(None, 700).preempting());
        world.run(kind("large", "a", 1, 300));
        world.run(kind("small", "a", 2, 200));
        world.run(kind("urgent", "a", 1, 400).priority(1));
        world.assert_evicted(&[("small", 2)]);
    }
}

#[test]
fn a_pod_that_never_started_goes_first_even_from_beyond_the_shortlist() {
    let mut world = World::with(Settings {
        shortlist: 1,
        ..Settings::default()
    });
    world.queue("a", queue(None, 300).preempting());
    world.run(bare("unscheduled", "a", 1, 100));
    world.0.cluster.edit_pod("unscheduled", |pod| {
        pod.phase = PodPhase::Pending;
        std::sync::Arc::make_mut(&mut pod.template)
            .other_gates
            .push("example.com/no-node".into());
    });
    world.run(deployment("working", "a", 2, 100));
    world.run(bare("urgent", "a", 1, 100).priority(1));
    world.assert_evicted(&[("unscheduled", 1)]);
}

#[test]
fn a_services_last_replica_goes_last() {
    let mut world = World::single(queue(None, 400).preempting());
    world.run(deployment("many", "a", 3, 100));
    world.run(deployment("single", "a", 1, 100));
    world.run(bare("urgent", "a", 1, 200).priority(1));
    world.assert_evicted(&[("many", 2)]);
}

#[test]
fn a_parent_counts_with_the_child_that_would_die_with_it() {
    let mut world = World::single(queue(None, 550).preempting());
    world.run(bare("plain", "a", 1, 150));
    let mut parent = bare("parent", "a", 1, 100).with_child(300, 0);
    parent.behaviour.child = Some(Box::new(bare("child", "a", 1, 300)));
    world.run(parent);
    world.run(bare("urgent", "a", 1, 100).priority(1));
    world.assert_evicted(&[("plain", 1)]);
}

/// Under fair sharing, which of the pods go when a third queue takes back `need`. Each is its
/// queue, its size and its priority, and they start in that order.
fn fair_victims(need: i128, pods: &[(&str, i128, i32)]) -> Vec<usize> {
    let mut world = World::with(fair());
    world.cohort(
        "c",
        cohort(None, pods.iter().map(|pod| pod.1).sum::<i128>() - need),
    );
    for (name, nominal) in [("a", 0), ("b", 0), ("own", need)] {
        world.queue(name, queue(Some("c"), nominal).reclaiming(Reclaim::Any));
    }
    for (number, &(queue, cpu, priority)) in pods.iter().enumerate() {
        world.run(bare(&number.to_string(), queue, 1, cpu).priority(priority));
    }
    world.run(bare("new", "own", 1, need));
    Vec::from_iter((0..pods.len()).filter(|number| world.running(&number.to_string()) == 0))
}

const A: (&str, i128, i32) = ("a", 100, 0);
const B: (&str, i128, i32) = ("b", 100, 0);

#[test]
fn each_victim_comes_from_whoever_is_then_the_richest() {
    assert_eq!(fair_victims(200, &[A, A, A, A, A, A, B, B, B]), [4, 5]);
    assert_eq!(
        fair_victims(200, &[A, A, A, A, B, B, B, ("b", 50, 1)]),
        [3, 6]
    );
}

#[test]
fn one_borrower_pays_or_two_whichever_loses_less() {
    assert_eq!(
        fair_victims(200, &[("a", 200, 0), A, A, B, B, B, ("b", 50, 1)]),
        [0]
    );
    assert_eq!(
        fair_victims(200, &[A, A, ("a", 300, 0), B, B, B, ("b", 150, 1)]),
        [1, 5]
    );
}

#[test]
fn between_equal_shares_the_lowest_and_newest_pod_goes() {
    assert_eq!(fair_victims(100, &[A, A, B, B]), [3]);
    assert_eq!(fair_victims(100, &[B, B, A, A]), [3]);
    assert_eq!(
        fair_victims(100, &[A, A, ("b", 100, 1), ("b", 100, 1)]),
        [1]
    );
    assert_eq!(fair_victims(200, &[A, A, B, B]), [1, 3]);
}
