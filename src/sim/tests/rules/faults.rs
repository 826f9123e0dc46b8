//! Crashes, refusals and lost events at chosen moments.

use super::preemption::guaranteed_tree;
use super::*;
use crate::engine::spec::RolloutPolicy;
use crate::sim::BudgetLimit;

/// Plays the scene once for each millisecond of its first 100, with a crash at that moment.
fn with_a_crash_at_every_moment(set_up: impl Fn() -> World, check: impl Fn(&World)) {
    for moment in 0..100 {
        let mut world = set_up();
        world.pass_millis(moment);
        world.restart();
        world.pass(60);
        check(&world);
    }
}

#[test]
fn a_claim_survives_a_crash_with_the_same_victims() {
    let set_up = || {
        let mut world = guaranteed_tree(Settings::default());
        world.run(deployment("slow", "a", 1, 100).stops_after(50));
        world.run(deployment("quick", "b", 4, 50));
        world
            .0
            .apply(deployment("urgent", "g", 1, 300).priority(102));
        world
    };
    with_a_crash_at_every_moment(set_up, |world| {
        world.assert_evicted(&[("quick", 4), ("slow", 1)]);
        assert_eq!(world.running("urgent"), 1);
    });
}

#[test]
fn a_gang_that_a_crash_split_is_completed_before_a_more_urgent_pod() {
    let mut split = 0;
    for seed in 0..40 {
        let mut world = World::single(queue(None, 300));
        world.0.driver.rng.seed(seed);
        world.0.driver.faults.dropped = 500;
        world.0.apply(bare("gang", "a", 3, 100).in_group("g", 3));
        while world.count(|event| matches!(event, Event::Released(_))) == 0 {
            world.pass_millis(20);
        }
        world.0.driver.faults.dropped = 0;
        world.0.driver.crash(world.0.now());
        world.pass(1);
        split += usize::from(world.running("gang") < 3);
        world.0.apply(bare("urgent", "a", 1, 100).priority(9));
        world.pass(60);
        assert_eq!(world.running("gang"), 3, "seed {seed}");
    }
    assert!(split > 0);
}

#[test]
fn a_pod_whose_release_is_refused_gives_way_and_evicts_nobody() {
    let mut world = World::single(queue(None, 100).preempting());
    world.0.driver.faults.denied.push("denied".into());
    world.run(deployment("low", "a", 1, 100));
    world.run(bare("denied", "a", 1, 100).priority(1));
    world.pass(600);
    world.restart();
    world.assert_waits("denied", &["ReleaseRefused", "denied by another policy"]);
    world.assert_evicted(&[]);
    assert_eq!(world.running("low"), 1);

    world.0.driver.faults.denied.clear();
    world.pass(70);
    assert_eq!(world.running("denied"), 1);
}

#[test]
fn a_claim_plans_again_without_a_victim_that_cannot_be_evicted() {
    let mut world = World::single(queue(None, 200).preempting());
    world.run(deployment("older", "a", 1, 100));
    world.run(deployment("newer", "a", 1, 100));
    world.0.driver.faults.denied.push("newer".into());
    world.run(bare("urgent", "a", 1, 100).priority(1));
    assert_eq!(world.running("urgent"), 1);
    world.assert_evicted(&[("older", 1)]);
}

#[test]
fn a_deletion_that_the_watch_lost_is_found_by_the_relist() {
    let mut world = World::single(queue(None, 100));
    world.run(bare("first", "a", 1, 100));
    world.run(bare("second", "a", 1, 100));
    world.0.driver.cut_pod_watch(world.0.now(), secs(5));
    world.delete_pod("first");
    world.pass(4);
    world.0.driver.cut_pod_watch(world.0.now(), secs(5));
    world.pass(6);
    assert_eq!(world.running("second"), 1);
}

#[test]
fn a_lagging_owner_watch_releases_no_pod_uncharged() {
    for seed in 0..40 {
        let mut world = World::single(queue(None, 100));
        world.pass(1);
        world.0.driver.rng.seed(seed);
        world.0.driver.faults.watch_lag = secs(10);
        world
            .0
            .apply(deployment("service", "a", 2, 100).queue_on_owner());
        world.pass(60);
        assert_eq!(world.running("service"), 1, "seed {seed}");
    }
}

#[test]
fn records_go_when_their_seats_have_been_filled() {
    let records = |world: &World| {
        world
            .0
            .cluster
            .objects
            .keys()
            .filter(|key| key.0 == "Record")
            .count()
    };
    let mut world = World::single(queue(None, 100).preempting());
    world.run(deployment("low", "a", 1, 100));
    world.run(bare("urgent", "a", 1, 100).priority(1));
    world.pass(10 * 3600);
    assert_eq!(records(&world), 1);
    world.delete("urgent");
    world.pass(10);
    assert_eq!((world.running("low"), records(&world)), (1, 0));
}

#[test]
fn a_scale_up_that_is_seen_after_its_pod_lets_that_pod_preempt() {
    for seed in 0..20 {
        let spec = ClusterQueue {
            rollout: RolloutPolicy::Swap,
            ..queue(None, 200).preempting()
        };
        let service = deployment("service", "a", 1, 100).priority(1);
        let mut world = World::single(spec);
        world.run(service.clone());
        world.run(bare("low", "a", 1, 100));
        world.0.driver.rng.seed(seed);
        world.0.driver.faults.watch_lag = secs(10);
        world.0.apply(service.scaled(2));
        world.pass(60);
        assert_eq!(world.running("service"), 2, "seed {seed}");
    }
}

#[test]
fn no_eviction_rests_on_an_earlier_claim_that_a_crash_could_lose() {
    for seed in 0..40 {
        let mut world = World::single(queue(None, 300).preempting());
        world.run(bare("large", "a", 1, 150));
        world.run(bare("larger", "a", 3, 50).priority(1));
        world.0.driver.rng.seed(seed);
        world.0.driver.faults.dropped = 500;
        world.0.apply(bare("urgent", "a", 2, 100).priority(2));
        world.pass_millis(100);
        let records = world
            .0
            .cluster
            .objects
            .keys()
            .filter(|key| key.0 == "Record")
            .count();
        let second_victim = world
            .pods("larger")
            .iter()
            .any(|pod| pod.deleted_at.is_some());
        assert!(records == 2 || !second_victim, "seed {seed}");
    }
}

#[test]
fn a_stale_id_costs_its_tree_a_rebuild_and_nobody_a_pod() {
    for lost in ["low", "waiter"] {
        let mut world = World::single(queue(None, 200).preempting()).unchecked();
        world.queue("other", queue(None, 100));
        world.run(bare("low", "a", 1, 100));
        world.run(bare("peer", "a", 1, 100).priority(1));
        world.run(bare("waiter", "a", 1, 100));
        let uid = world.pods(lost)[0].uid.clone();
        world.0.driver.engine().unwrap().mislay(&uid);
        world.delete(lost);
        world.0.apply(bare("elsewhere", "other", 1, 100));
        world.run(bare("urgent", "a", 1, 100).priority(1));
        assert_eq!(world.0.report().rebuilds, 1, "{lost}");
        assert_eq!(
            (world.running("urgent"), world.running("elsewhere")),
            (1, 1)
        );
        assert_eq!((world.running("peer"), world.used("a")), (1, 200));
    }
}

#[test]
fn a_crash_just_after_a_take_over_costs_no_claimant_its_quota() {
    let mut world = World::single(queue(None, 300).preempting());
    world.run(bare("quick", "a", 1, 100));
    world.run(bare("slow", "a", 1, 200).stops_after(60));
    world.run(bare("claimant", "a", 1, 300).priority(1));
    world.run(bare("bystander", "a", 1, 100));
    // The take-over leaves 100m free, but only in podgate's memory.
    world.0.driver.faults.refused_records = 1000;
    world.0.apply(bare("urgent", "a", 1, 200).priority(2));
    world.pass_millis(100);
    world.0.driver.faults.refused_records = 0;
    world.0.driver.crash(world.0.now());
    world.delete("urgent");
    world.pass(90);
    assert_eq!(
        (
            world.running("claimant"),
            world.count(|event| matches!(event, Event::Evicted { .. }))
        ),
        (1, 2)
    );
}

#[test]
fn a_budgets_patience_starts_anew_for_each_claimant() {
    let mut world = World::new();
    world.queue("owner", queue(Some("c"), 200).reclaiming(Reclaim::Any));
    world.queue("guest", queue(Some("c"), 0));
    world.run(deployment("guest", "guest", 2, 100));
    world
        .0
        .apply_budget(budget("guest", BudgetLimit::MaxUnavailable(0)));
    let first = deployment("first", "owner", 1, 100);
    world.run(first.clone());
    world.pass(200);
    world.run(first.scaled(0));
    world.pass(200);
    world.run(deployment("second", "owner", 1, 100));
    world.pass(290);
    world.assert_evicted(&[]);
    world.pass(10);
    world.assert_evicted(&[("guest", 1)]);
}
