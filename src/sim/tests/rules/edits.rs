//! An overdraft falls on the queue that caused it, and no edit lets a pod slip out of the books.

use super::*;

/// `a` is within its quota, and `b` has been cut from 300 to 100.
fn overdrawn() -> World {
    let mut world = World::new();
    world.queue("a", queue(Some("c"), 200));
    world.queue("b", queue(Some("c"), 300));
    world.run(deployment("within", "a", 2, 100).stops_after(5));
    world.run(deployment("over", "b", 3, 100));
    world.queue("b", queue(Some("c"), 100));
    world.pass(1);
    world
}

#[test]
fn a_queue_within_its_quota_keeps_its_replicas() {
    for restarts in [false, true] {
        let mut world = overdrawn();
        for _ in 0..3 {
            if restarts {
                world.restart();
            }
            world.delete_pod("within");
            world.pass(1);
            world.cohort("c", cohort(None, 0));
            world.pass(10);
        }
        assert_eq!((world.running("within"), world.running("over")), (2, 3));
        let report = world.0.report();
        assert_eq!(report.overdrafts[0].debtors, ["b".into()]);
    }
}

#[test]
fn the_queue_that_is_over_shrinks_as_its_pods_end() {
    let mut world = overdrawn();
    world.run(bare("newcomer", "a", 1, 100));
    for left in [2, 1, 1] {
        world.delete_pod("over");
        world.pass(5);
        assert_eq!(
            (world.running("over"), world.running("newcomer")),
            (left, 0)
        );
    }
    assert_eq!(world.0.report().overdrafts, []);
}

#[test]
fn a_preemptor_evicts_only_for_itself() {
    for settings in [Settings::default(), fair()] {
        let mut world = World::with(settings);
        world.queue("a", queue(Some("c"), 100).reclaiming(Reclaim::Any));
        world.queue("b", queue(Some("c"), 1900).preempting());
        world.run(deployment("over", "b", 20, 100));
        world.queue("b", queue(Some("c"), 100).preempting());
        world.run(bare("owner", "a", 1, 100));
        world.run(bare("urgent", "b", 1, 100).priority(1));
        assert_eq!((world.running("owner"), world.running("urgent")), (1, 1));
        world.assert_evicted(&[("over", 2)]);
    }
}

#[test]
fn a_pod_that_has_waited_for_a_queue_never_fails_open() {
    for restarts in [false, true] {
        let mut world = World::single(queue(None, 100));
        world.0.configure(local_queue("default", "a"));
        world.run(deployment("web", "", 10, 100).without_queue());
        world.0.configure(no_local_queue("default"));
        if restarts {
            world.restart();
        }
        world.pass(10);
        world.assert_waits("web", &["LocalQueueNotFound", "default"]);
        world.0.configure(local_queue("default", "a"));
        world.pass(10);
        assert_eq!(world.running("web"), 1);
    }
}

#[test]
fn a_restored_service_is_charged_once_its_queue_is_known_and_keeps_its_seats() {
    let mut world = World::new();
    let mut web = deployment("web", "a", 2, 100).queue_on_owner();
    web.behaviour.adopted_after = Some(secs(5));
    world.run(web);
    world.pass(5);
    assert_eq!((world.running("web"), world.0.report().uncharged), (2, 2));

    world.queue("a", queue(None, 200));
    world.pass(1);
    world.run(bare("rival", "a", 1, 100).priority(1));
    assert_eq!((world.used("a"), world.0.report().uncharged), (200, 0));
    assert!(world.record("web").charged_to.is_some());
    world.delete_pod("web");
    world.pass(5);
    assert_eq!((world.running("web"), world.running("rival")), (2, 0));
}

#[test]
fn a_deleted_queues_pods_stay_visible_and_can_be_reclaimed() {
    let mut world = World::new();
    world.queue("owner", queue(Some("c"), 200).reclaiming(Reclaim::Any));
    world.queue("ci", queue(Some("c"), 0));
    world.run(bare("runner", "ci", 2, 100));
    world.0.configure(Fact::ClusterQueue("ci".into(), None));
    world.pass(1);
    assert_eq!(world.used("ci"), 200);
    world.run(deployment("web", "owner", 2, 100));
    assert_eq!(world.running("web"), 2);
    assert_eq!(world.0.report().cluster_queues.len(), 1);
}

#[test]
fn a_pod_is_written_off_only_if_it_could_have_reported() {
    let mut world = World::single(queue(None, 100));
    let mut silent = bare("silent", "a", 1, 100);
    silent.behaviour.stops_after = None;
    world.run(silent);
    world.run(bare("next", "a", 1, 100));
    world.delete_pod("silent");
    world.pass(55);
    world.0.driver.crash(world.0.now());
    world.pass(30);
    assert_eq!(world.running("next"), 0);
    world.pass(35);
    assert_eq!(world.running("next"), 1);
}

#[test]
fn claims_from_before_and_after_an_overdraft_both_outlast_a_restart() {
    let mut world = World::new();
    world.queue("a", queue(Some("c"), 200).preempting());
    world.queue("b", queue(Some("c"), 100).reclaiming(Reclaim::Any));
    world.queue("cut", queue(Some("c"), 200));
    world.run(bare("low", "a", 1, 200));
    world.run(bare("borrower", "cut", 3, 100).stops_after(25));
    world.run(bare("earlier", "b", 1, 100));
    world.queue("cut", queue(Some("c"), 0));
    world.0.apply(bare("later", "a", 1, 100).priority(1));
    world.pass_millis(100);
    world.restart();
    world.pass(60);
    assert_eq!((world.running("earlier"), world.running("later")), (1, 1));
    world.assert_evicted(&[("borrower", 1), ("low", 1)]);
}
