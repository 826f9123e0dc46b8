//! Drains and time limits.

use super::*;
use crate::api::names;
use crate::engine::settings::ReadyTimeout;
use crate::engine::spec::StopPolicy;
use crate::sim::BudgetLimit;

#[test]
fn a_drain_honours_budgets_and_unpreemptible_pods() {
    let mut world = World::single(queue(None, 400));
    world
        .0
        .apply_budget(budget("guarded", BudgetLimit::MinAvailable(1)));
    world.run(deployment("guarded", "a", 2, 100));
    world.run(deployment("plain", "a", 1, 100));
    world.run(bare("precious", "a", 1, 100).with(|template| template.never_preempt = true));
    world.queue(
        "a",
        ClusterQueue {
            stop: StopPolicy::HoldAndDrain,
            ..queue(None, 400)
        },
    );
    world.pass(60);
    world.assert_evicted(&[("guarded", 1), ("plain", 1)]);
    world
        .0
        .apply_budget(budget("guarded", BudgetLimit::MinAvailable(0)));
    world.pass(4);
    assert_eq!(world.used("a"), 100);
}

#[test]
fn the_execution_time_counts_from_the_release_across_a_restart() {
    let mut world = World::single(queue(None, 100));
    world.run(bare("first", "a", 1, 100).runs_for(104));
    world.run(bare("limited", "a", 1, 100).label(names::MAX_EXEC_TIME_LABEL, "60"));
    world.run(bare("typo", "a", 1, 0).label(names::MAX_EXEC_TIME_LABEL, "1h"));
    world.assert_waits("typo", &["InvalidPod", "\"1h\""]);
    world.pass(100);
    world.restart();
    world.pass(20);
    world.assert_evicted(&[]);
    world.pass(4);
    world.assert_evicted(&[("limited", 1)]);
}

#[test]
fn an_unready_replica_backs_off_and_is_given_up_even_in_a_rollout() {
    let limit = ReadyTimeout {
        timeout: secs(60),
        backoff_base: secs(30),
        backoff_max: secs(600),
        backoff_limit: Some(2),
        keep_place: false,
    };
    let mut world = World::with(Settings {
        ready_timeout: Some(limit),
        ..Settings::default()
    });
    world.queue("a", queue(None, 200));
    let service = deployment("service", "a", 1, 100);
    world.run(service.clone());
    world.run(service.next_version().never_ready());
    world.pass(65);
    world.assert_waits("service", &["ReadyBackoff", "tried again at"]);
    world.pass(3600);
    world.assert_evicted(&[("service", 3)]);
    world.assert_waits("service", &["ReadyBackoff", "not tried again"]);
}
