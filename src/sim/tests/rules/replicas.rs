//! Seats and rollouts.

use super::*;
use crate::engine::spec::RolloutPolicy;
use crate::sim::Kind;

fn full_with_rival(service: &Workload, quota: ClusterQueue) -> World {
    let mut world = World::single(quota);
    world.run(service.clone());
    world.run(bare("rival", "a", 1, 100));
    world
}

fn rolling(rollout: RolloutPolicy, nominal: i128) -> ClusterQueue {
    ClusterQueue {
        rollout,
        ..queue(None, nominal)
    }
}

fn stateful(replicas: u32) -> Workload {
    workload(
        Kind::StatefulSet { ordered: true },
        "service",
        "a",
        replicas,
        100,
    )
}

#[test]
fn a_lost_replica_leaves_its_quota_to_its_successor() {
    for service in [
        deployment("service", "a", 2, 100),
        stateful(2).stops_after(25),
    ] {
        let mut world = full_with_rival(&service, queue(None, 200));
        world.delete_pod("service");
        world.pass(60);
        assert_eq!((world.running("service"), world.running("rival")), (2, 0));
    }
}

#[test]
fn a_scale_down_holds_nothing() {
    for service in [deployment("service", "a", 2, 100), stateful(2)] {
        let mut world = full_with_rival(&service, queue(None, 200));
        world.0.apply(service.scaled(1));
        world.pass(2);
        assert_eq!(world.running("rival"), 1);
    }
}

#[test]
fn an_empty_seat_is_given_up_after_fifteen_seconds() {
    let service = workload(
        Kind::Deployment {
            max_surge: 0,
            max_unavailable: 1,
        },
        "service",
        "a",
        1,
        100,
    );
    let mut world = full_with_rival(&service, queue(None, 100));
    world
        .0
        .apply(service.with(|template| template.other_gates.push("example.com/hold".into())));
    world.pass(15);
    assert_eq!(world.running("rival"), 0);
    world.pass(2);
    assert_eq!(world.running("rival"), 1);
}

#[test]
fn a_job_holds_nothing_but_an_evicted_one_keeps_its_place() {
    let job = workload(
        Kind::Job {
            completions: 1,
            gang: false,
        },
        "job",
        "a",
        1,
        100,
    )
    .runs_for(100);
    let mut world = full_with_rival(&job, queue(None, 100));
    world.delete_pod("job");
    world.pass(2);
    assert_eq!(world.running("rival"), 1);

    let mut world = full_with_rival(&job, queue(None, 100).preempting());
    world.run(bare("urgent", "a", 1, 100).priority(1).runs_for(60));
    world.restart();
    world.pass(40);
    assert_eq!((world.running("job"), world.running("rival")), (1, 0));
    assert_eq!(world.record("job").history.evictions, 1);
}

#[test]
fn seats_pass_through_a_rollout_also_when_the_size_changes() {
    for (cpu, rival_runs) in [(100, 0), (110, 0), (50, 1)] {
        let service = workload(
            Kind::Deployment {
                max_surge: 0,
                max_unavailable: 1,
            },
            "service",
            "a",
            3,
            100,
        );
        let mut world = full_with_rival(&service, queue(None, 330));
        world.0.apply(
            service
                .next_version()
                .with(|template| template.requests = resources(&[("cpu", cpu)])),
        );
        world.pass(60);
        assert_eq!(
            (world.running("service"), world.running("rival")),
            (3, rival_runs)
        );
        assert_eq!(world.used("a"), 3 * cpu + 100 * rival_runs as i128);
    }
}

#[test]
fn a_surge_pod_at_full_quota_names_the_deadlock() {
    let service = deployment("service", "a", 1, 100);
    let mut world = full_with_rival(&service, queue(None, 100));
    world.run(service.next_version());
    world.assert_waits(
        "service",
        &["RolloutDeadlock", "maxUnavailable", "Swap", "Overdraft"],
    );
}

#[test]
fn swap_and_overdraft_finish_a_rollout_and_disturb_no_bystander() {
    for (policy, evicted) in [
        (RolloutPolicy::Swap, &[("service", 3)][..]),
        (RolloutPolicy::Overdraft, &[]),
    ] {
        let service = deployment("service", "a", 3, 100).priority(1);
        let mut world = World::single(rolling(policy, 400).preempting());
        world.run(bare("bystander", "a", 1, 100));
        world.run(service.clone());
        world.run(bare("rival", "a", 1, 100));
        world.0.apply(service.next_version());
        world.pass(60);
        let names: Vec<_> = world
            .pods("service")
            .iter()
            .map(|pod| pod.template.controller.clone().unwrap().name)
            .collect();
        assert_eq!(names, ["service-2"; 3].map(Into::into));
        assert_eq!(
            (
                world.running("service"),
                world.running("rival"),
                world.used("a")
            ),
            (3, 0, 400)
        );
        world.assert_evicted(evicted);
    }
}

#[test]
fn a_broken_version_costs_a_swap_one_replica() {
    let service = deployment("service", "a", 3, 100);
    let mut world = full_with_rival(&service, rolling(RolloutPolicy::Swap, 300));
    world.0.apply(service.next_version().never_ready());
    world.pass(3600);
    world.assert_evicted(&[("service", 1)]);
}

#[test]
fn an_overdraft_ends_and_is_not_renewed() {
    let service = deployment("service", "a", 1, 100);
    let mut world = full_with_rival(&service, rolling(RolloutPolicy::Overdraft, 100));
    world.run(service.next_version().never_ready());
    assert_eq!(world.running("service"), 2);
    world.pass(700);
    world.restart();
    world.pass(3600);
    assert_eq!(world.running("service"), 1);
    world.assert_evicted(&[("service", 1)]);
    world.assert_waits("service", &["RolloutDeadlock"]);
}
