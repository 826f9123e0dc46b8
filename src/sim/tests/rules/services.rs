//! What services bring: other owners, canaries, budgets, and a policy of their own.

use super::*;
use crate::engine::spec::{RolloutPolicy, StopPolicy};
use crate::sim::BudgetLimit;

fn rollout(replicas: u32) -> Workload {
    let mut workload = deployment("web", "a", replicas, 100);
    workload.behaviour.has_unwatched_owner = true;
    workload
}

#[test]
fn a_replica_set_keeps_its_seats_whoever_owns_it() {
    let mut world = World::single(queue(None, 200));
    world.run(rollout(2));
    world.run(bare("rival", "a", 1, 100).priority(1));
    world.delete_pod("web");
    world.pass(5);
    assert_eq!((world.running("web"), world.running("rival")), (2, 0));
}

#[test]
fn its_new_version_follows_the_queues_rollout_policy() {
    for policy in [
        RolloutPolicy::Wait,
        RolloutPolicy::Swap,
        RolloutPolicy::Overdraft,
    ] {
        let mut world = World::single(ClusterQueue {
            rollout: policy,
            ..queue(None, 200)
        });
        world.run(rollout(2));
        world.run(rollout(2).next_version().label("version", "2"));
        world.pass(60);
        if policy == RolloutPolicy::Wait {
            world.assert_waits("web", &["RolloutDeadlock"]);
            continue;
        }
        let is_new = |pod: &&Pod| !pod.gated && pod.template.labels.get("version").is_some();
        assert_eq!(
            (
                world.pods("web").into_iter().filter(is_new).count(),
                world.used("a")
            ),
            (2, 200),
            "{policy:?}"
        );
    }
}

#[test]
fn a_lone_canary_outlasts_one_of_five_under_a_budget() {
    let mut world = World::new();
    world.queue("shop", queue(Some("c"), 300));
    world.queue("lender", queue(Some("c"), 300).reclaiming(Reclaim::Any));
    world.run(deployment("canary", "shop", 1, 100));
    world
        .0
        .apply_budget(budget("stable", BudgetLimit::MaxUnavailable(1)));
    world.run(deployment("stable", "shop", 5, 100));
    world.run(bare("owner", "lender", 1, 100));
    world.assert_evicted(&[("stable", 1)]);
}

#[test]
fn a_pod_that_never_preempts_waits_first_in_line() {
    let mut world = World::single(queue(None, 100).preempting());
    world.run(deployment("low", "a", 2, 100));
    world.run(
        bare("polite", "a", 1, 100)
            .priority(1)
            .with(|own| own.never_evicts = true),
    );
    world.assert_waits(
        "polite",
        &["InsufficientQuota", "preemptionPolicy is Never"],
    );
    world.run(bare("early", "a", 1, 100));
    world.delete("low");
    world.pass(5);
    assert_eq!((world.running("polite"), world.evictions()), (1, 0));
}

#[test]
fn a_strict_head_collects_nothing_if_its_way_will_not_clear() {
    for (holder, borrowed) in [
        (deployment("holder", "a", 1, 300), 1),
        (bare("holder", "a", 1, 300).runs_for(60), 0),
    ] {
        let mut world = World::new();
        world.queue(
            "a",
            ClusterQueue {
                strict_fifo: true,
                ..queue(Some("c"), 400)
            },
        );
        world.queue("b", queue(Some("c"), 0));
        world.run(holder);
        world.run(bare("head", "a", 1, 200));
        world.run(bare("guest", "b", 1, 100));
        assert_eq!(world.running("guest"), borrowed);
    }
}

#[test]
fn a_drain_or_a_swap_that_stalls_names_the_budget() {
    let start = || {
        let mut world = World::single(ClusterQueue {
            rollout: RolloutPolicy::Swap,
            ..queue(None, 400)
        });
        world
            .0
            .apply_budget(budget("web", BudgetLimit::MaxUnavailable(1)));
        world.run(deployment("web", "a", 4, 100));
        world
    };
    let mut world = start();
    world.queue(
        "a",
        ClusterQueue {
            stop: StopPolicy::HoldAndDrain,
            ..queue(None, 400)
        },
    );
    world.pass(20);
    world.assert_waits("web", &["QueueInactive", "PodDisruptionBudget team/web"]);
    let fault = world.0.report().cluster_queues[0].fault.clone().unwrap();
    assert!(
        fault
            .message
            .to_string()
            .contains("PodDisruptionBudget team/web"),
        "{fault:?}"
    );

    let mut world = start();
    world
        .0
        .apply_budget(budget("web", BudgetLimit::MaxUnavailable(0)));
    world.run(deployment("web", "a", 4, 100).next_version());
    world.assert_waits("web", &["RolloutDeadlock", "PodDisruptionBudget team/web"]);
}

#[test]
fn victims_under_one_budget_are_evicted_in_turn() {
    for preemptor in [bare("urgent", "a", 1, 400), bare("urgent", "a", 4, 100)] {
        let mut world = World::single(queue(None, 400).preempting());
        world
            .0
            .apply_budget(budget("web", BudgetLimit::MinAvailable(0)));
        world.run(deployment("web", "a", 4, 100));
        world.run(preemptor.priority(1));
        let evictions = world
            .0
            .timeline()
            .iter()
            .filter(|entry| matches!(entry.event, Event::Evicted { .. }));
        let times = std::collections::BTreeSet::from_iter(evictions.map(|entry| entry.at));
        assert_eq!(times.len(), 4);
    }
}
