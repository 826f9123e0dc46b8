//! Objects that are edited, deleted or forged under the engine.

use std::sync::Arc;

use super::*;
use crate::api::{Assignment, names};
use crate::engine::facts::Group;
use crate::engine::selector::{Requirement, Selector, Test};
use crate::sim::Kind;

fn join_group(world: &mut World, pod: &str, size: u32) {
    let group = Some(Group {
        name: "g".into(),
        size,
    });
    world
        .0
        .cluster
        .edit_pod(pod, |pod| Arc::make_mut(&mut pod.template).group = group);
}

#[test]
fn a_child_that_joins_a_group_keeps_using_its_parents_room() {
    let child =
        |name| bare(name, "a", 1, 200).with(|template| template.parent = Some("parent".into()));
    let mut world = World::single(queue(None, 300));
    world.run(
        bare("parent", "a", 1, 100).with(|t| t.reserve_for_children = resources(&[("cpu", 200)])),
    );
    world.run(child("first"));
    join_group(&mut world, "first", 1);
    world.run(child("second"));
    assert_eq!((world.running("first"), world.running("second")), (1, 0));
}

#[test]
fn a_borrower_cannot_hide_in_the_group_of_an_unpreemptible_pod() {
    let mut world = World::new();
    world.queue("a", queue(Some("c"), 100).reclaiming(Reclaim::Any));
    world.queue("b", queue(Some("c"), 10));
    world.run(
        bare("shield", "b", 1, 10)
            .in_group("g", 1)
            .with(|template| template.never_preempt = true),
    );
    world.run(bare("borrower", "b", 1, 100));
    join_group(&mut world, "borrower", 1);
    world.run(bare("owner", "a", 1, 100));
    world.assert_evicted(&[("borrower", 1)]);
}

#[test]
fn a_record_from_outside_charges_no_queue_that_is_closed_to_its_namespace() {
    let only_others = Selector(vec![Requirement {
        key: "other".into(),
        test: Test::Exists,
    }]);
    let mut world = World::single(ClusterQueue {
        namespace_selector: Some(only_others),
        ..queue(None, 100)
    });
    world.0.configure(namespace(false));
    let forged = bare("forged", "a", 1, 100);
    let charged_to = Assignment {
        cluster_queue: "a".into(),
        local_queue: "a".into(),
        flavors: labels(&[("cpu", FLAVOR)]),
        ..Assignment::default()
    };
    let reservation = Arc::new(Reservation {
        charged_to: Some(Arc::new(charged_to)),
        ..Reservation::default()
    });
    let pod = Pod {
        uid: "forged".into(),
        template: forged.template.clone(),
        reservation: Some(reservation),
        ..Pod::default()
    };
    world.0.import(forged, "none".into(), vec![pod]);
    world.pass(4);
    assert_eq!(world.used("a"), 0);
}

#[test]
fn the_pods_of_a_deleted_owner_do_not_start_uncharged() {
    let mut world = World::single(queue(None, 100));
    world.run(deployment("service", "a", 3, 100).queue_on_owner());
    let uid = world.0.cluster.workloads[0].uid.clone();
    world.0.configure(Fact::Owner(uid, None));
    world.pass(4);
    assert_eq!(world.running("service"), 1);
}

#[test]
fn an_empty_queue_label_does_not_hide_the_owners() {
    let mut world = World::single(queue(None, 100));
    world.run(
        deployment("service", "a", 1, 100)
            .queue_on_owner()
            .label(names::QUEUE_LABEL, ""),
    );
    assert_eq!(world.used("a"), 100);
}

#[test]
fn a_placed_pod_that_is_released_by_hand_gets_its_whole_time() {
    let mut world = World::single(queue(None, 100));
    world.run(bare("slow", "a", 1, 100).stops_after(600));
    world.delete_pod("slow");
    world.run(bare("next", "a", 1, 100).label(names::MAX_EXEC_TIME_LABEL, "60"));
    world.0.cluster.edit_pod("next", |pod| pod.gated = false);
    world.pass(50);
    assert_eq!(world.running("next"), 1);
}

#[test]
fn a_pod_that_cannot_be_adopted_does_not_hold_up_a_preemption() {
    let mut world = World::single(queue(None, 200).preempting());
    world.0.configure(namespace(false));
    world.0.driver.faults.denied.push("frozen".into());
    world.run(bare("frozen", "a", 1, 100));
    world.0.configure(namespace(true));
    world.run(bare("low", "a", 1, 100).priority(1));
    world.run(bare("urgent", "a", 1, 100).priority(2));
    world.assert_evicted(&[("low", 1)]);
}

#[test]
fn a_victim_that_only_pretends_to_end_is_still_evicted() {
    let mut world = World::single(queue(None, 100).preempting());
    world.run(bare("liar", "a", 1, 100));
    world.0.driver.faults.dropped = 1000;
    world.run(bare("urgent", "a", 1, 100).priority(1));
    for phase in [PodPhase::Succeeded, PodPhase::Running] {
        world.0.cluster.edit_pod("liar", |pod| pod.phase = phase);
        world.pass(1);
    }
    world.0.driver.faults.dropped = 0;
    world.pass(30);
    world.assert_evicted(&[("liar", 1)]);
}

#[test]
fn claimants_can_be_relabelled_across_gangs_and_queues() {
    let mut world = World::new();
    for name in ["a", "b", "c"] {
        world.queue(name, queue(None, 200).preempting());
        world.run(bare(&format!("slow-{name}"), name, 1, 200).stops_after(60));
    }
    world.run(bare("solo", "b", 1, 100).priority(1));
    world
        .0
        .apply(bare("g1", "a", 1, 100).in_group("g", 2).priority(1));
    world.run(bare("g2", "a", 1, 100).in_group("g", 2).priority(1));
    for (pod, queue, group) in [
        (
            "solo",
            "a",
            Some(Group {
                name: "g".into(),
                size: 2,
            }),
        ),
        ("g1", "c", None),
    ] {
        world.0.cluster.edit_pod(pod, |pod| {
            let template = Arc::make_mut(&mut pod.template);
            (template.labels, template.group) = (labels(&[(names::QUEUE_LABEL, queue)]), group);
        });
    }
    for pod in ["g1", "g2"] {
        world.pass(1);
        world.delete(pod);
    }
    world.run(bare("g3", "a", 1, 100).in_group("g", 2));
    world.pass(60);
    assert_eq!(
        (
            world.running("solo"),
            world.running("g3"),
            world.0.report().rebuilds
        ),
        (1, 1, 0)
    );
}

#[test]
fn a_pod_cannot_join_the_gang_of_another_namespace() {
    let mut world = World::single(queue(None, 300));
    [namespace(true), local_queue("a", "a")]
        .map(elsewhere)
        .into_iter()
        .for_each(|fact| world.0.configure(fact));
    let gang = workload(
        Kind::Job {
            completions: 2,
            gang: true,
        },
        "gang",
        "a",
        2,
        100,
    );
    world.run(gang.with(|template| template.namespace = OTHER_NAMESPACE.into()));
    world.run(bare("intruder", "a", 1, 100).label(names::MAX_EXEC_TIME_LABEL, "60"));
    let theirs = world.pods("gang")[0].template.controller.clone();
    world.0.cluster.edit_pod("intruder", |pod| {
        Arc::make_mut(&mut pod.template).controller = theirs
    });
    world.restart();
    world.pass(60);
    world.assert_evicted(&[("intruder", 1)]);
}
