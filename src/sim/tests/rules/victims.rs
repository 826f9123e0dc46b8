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

#[test]
fn under_fair_sharing_one_borrower_pays_or_two_as_their_shares_say() {
    // The richer borrower stays the richer without one small pod in the first case only.
    for (extra, expected) in [
        (4, &[("richer", 2)][..]),
        (1, &[("poorer", 1), ("richer", 1)]),
    ] {
        let mut world = World::with(fair());
        world.cohort("c", cohort(None, 650 + 100 * i128::from(extra)));
        for name in ["a", "b", "own"] {
            world.queue(name, queue(Some("c"), 0).reclaiming(Reclaim::Any));
        }
        world.run(bare("richer", "a", 3 + extra, 100));
        world.run(bare("poorer", "b", 3, 100));
        world.run(bare("settled", "b", 1, 50).priority(1));
        world.run(bare("new", "own", 1, 200));
        world.assert_evicted(expected);
    }
}
