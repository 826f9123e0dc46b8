//! Gangs, and parents with children.

use super::*;
use crate::engine::spec::StopPolicy;
use crate::sim::Kind;

#[test]
fn a_gang_starts_whole_or_holds_nothing() {
    let mut world = World::single(queue(None, 300));
    let gang = bare("gang", "a", 2, 100).in_group("g", 3);
    world.run(gang.clone());
    world.assert_waits("gang", &["GangIncomplete", "2 of 3"]);
    world.run(bare("other", "a", 1, 100).runs_for(20));
    world.run(gang.scaled(3));
    world.pass(4);
    world.assert_waits("gang", &["InsufficientQuota", "needs 300m"]);
    assert_eq!(world.running("gang"), 0);
    world.pass(20);
    assert_eq!(world.running("gang"), 3);
}

#[test]
fn a_gang_is_evicted_whole() {
    let job = workload(
        Kind::Job {
            completions: 3,
            gang: true,
        },
        "gang",
        "a",
        3,
        100,
    )
    .runs_for(600);
    for gang in [bare("gang", "a", 3, 100).in_group("g", 3), job] {
        let mut world = World::single(queue(None, 300).preempting());
        world.run(gang);
        world.run(bare("urgent", "a", 1, 100).priority(1));
        world.pass(60);
        world.assert_evicted(&[("gang", 3)]);
        assert_eq!(world.running("gang"), 0);
    }
}

#[test]
fn a_lost_members_replacement_goes_ahead_of_the_line() {
    let mut world = World::single(queue(None, 200));
    let gang = bare("gang", "a", 2, 100).in_group("g", 2).stops_after(0);
    world.run(gang.clone());
    world.run(bare("rival", "a", 1, 100));
    world.run(gang.scaled(3));
    world.assert_waits("gang", &["extra"]);
    world.delete_pod("gang");
    world.pass(4);
    assert_eq!((world.running("gang"), world.running("rival")), (2, 0));
}

#[test]
fn members_that_disagree_are_named() {
    let mut world = World::single(queue(None, 300));
    world.run(bare("one", "a", 1, 100).in_group("g", 2));
    world.run(bare("two", "a", 1, 100).in_group("g", 3));
    world.assert_waits("two", &["InvalidPod", "one and two"]);
}

#[test]
fn one_member_that_cannot_be_released_keeps_all_gated() {
    let mut world = World::single(queue(None, 300));
    world.0.driver.faults.denied.push("denied".into());
    world.run(bare("fine", "a", 2, 100).in_group("g", 3));
    world.run(bare("denied", "a", 1, 100).in_group("g", 3));
    assert_eq!(world.running("fine"), 0);
}

#[test]
fn children_start_at_once_in_their_parents_room() {
    let mut world = World::single(queue(None, 600));
    world
        .0
        .apply(bare("runner", "a", 10, 100).with_child(200, 200));
    world.pass(1);
    assert_eq!(
        (
            world.running("runner"),
            world.running("runner-1-child"),
            world.used("a")
        ),
        (2, 1, 600)
    );
    world.pass(60);
    assert_eq!(world.count(|event| *event == Event::Finished), 20);
}

#[test]
fn a_child_stays_charged_when_its_parent_goes() {
    let mut world = World::single(queue(None, 300));
    world
        .0
        .apply(bare("runner", "a", 1, 100).with_child(200, 200));
    world.pass(1);
    world.delete_pod("runner");
    world.pass(2);
    assert_eq!(world.used("a"), 200);
}

#[test]
fn a_child_without_room_names_the_deadlock_and_spares_its_parent() {
    let mut world = World::single(queue(None, 200).preempting());
    let mut runner = bare("runner", "a", 1, 100).with_child(200, 0);
    runner.behaviour.child = runner
        .behaviour
        .child
        .map(|child| Box::new(child.priority(9)));
    world.run(runner);
    world.assert_waits("runner-child", &["ParentDeadlock", "reserve-for-children"]);
    world.assert_evicted(&[]);
}

#[test]
fn a_child_that_outgrows_its_room_is_counted_once_as_a_victim() {
    let mut world = World::single(queue(None, 300).preempting());
    world.run(bare("peer", "a", 1, 100).priority(1));
    world
        .0
        .apply(bare("runner", "a", 1, 100).with_child(100, 50));
    world.pass(1);
    world.0.apply(bare("too-large", "a", 1, 250).priority(1));
    world.0.apply(bare("urgent", "a", 1, 200).priority(1));
    world.pass(3);
    world.assert_waits("too-large", &["InsufficientQuota"]);
    world.assert_evicted(&[("runner", 1), ("runner-child", 1)]);
}

#[test]
fn a_child_with_room_of_its_own_is_not_placed_beyond_the_quota() {
    let reserving = |workload: Workload, cpu| {
        workload.with(|t| t.reserve_for_children = resources(&[("cpu", cpu)]))
    };
    let mut world = World::single(queue(None, 300));
    world.run(reserving(bare("parent", "a", 1, 100), 200));
    world.run(
        reserving(bare("child", "a", 1, 100), 100)
            .with(|template| template.parent = Some("parent".into())),
    );
    world.assert_waits("child", &["needs 200m cpu"]);
}

#[test]
fn a_stateful_gang_gets_all_its_seats_back() {
    let mut world = World::single(queue(None, 300));
    let kind = Kind::StatefulSet { ordered: false };
    world.run(workload(kind, "gang", "a", 3, 100).in_group("g", 3));
    world.run(bare("rival", "a", 1, 100));
    world.delete_pod("gang");
    world.pass_millis(500);
    world.delete_pod("gang");
    world.pass(60);
    assert_eq!((world.running("gang"), world.running("rival")), (3, 0));
}

#[test]
fn an_earlier_run_under_the_same_name_does_not_block_a_replacement() {
    let member = |name, count| bare(name, "a", count, 100).in_group("g", 2);
    let mut world = World::single(queue(None, 200));
    world.run(member("earlier", 2).runs_for(1));
    world.0.apply(member("quick", 1).runs_for(1));
    world.run(member("lost", 1));
    world.delete_pod("lost");
    world.run(member("replacement", 1));
    assert_eq!(world.running("replacement"), 1);
}

#[test]
fn a_gang_keeps_its_turn_while_its_release_is_rehearsed() {
    let strict = |stop| ClusterQueue {
        strict_fifo: true,
        stop,
        ..queue(None, 400)
    };
    let mut world = World::single(strict(StopPolicy::Hold));
    world.run(bare("gang", "a", 2, 200).in_group("g", 2).priority(1));
    world.run(bare("low", "a", 1, 100));
    world.queue("a", strict(StopPolicy::None));
    world.pass(4);
    assert_eq!((world.running("gang"), world.running("low")), (2, 0));
}
