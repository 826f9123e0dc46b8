//! Who is evicted, and who is not.

use std::sync::Arc;

use super::*;
use crate::engine::facts::{Owner, OwnerKind, OwnerRef};
use crate::engine::spec::Weight;
use crate::sim::BudgetLimit;

/// `g` has a cohort's quota behind it; `a` and `b` only borrow.
pub(super) fn guaranteed_tree(settings: Settings) -> World {
    let mut world = World::with(settings);
    world.cohort("guaranteed", cohort(Some("root"), 300));
    world.queue(
        "g",
        queue(Some("guaranteed"), 0)
            .reclaiming(Reclaim::LowerPriority)
            .borrowing_up_to(100),
    );
    world.queue("a", queue(Some("root"), 0));
    world.queue("b", queue(Some("root"), 0));
    world
}

#[test]
fn recreated_victims_do_not_start_a_loop() {
    for settings in [Settings::default(), fair()] {
        let mut world = guaranteed_tree(settings);
        for (name, cpu) in [("a1", 100), ("a2", 100), ("b1", 50), ("b2", 50)] {
            world.run(deployment(name, &name[..1], 1, cpu).priority(70));
        }
        world.run(deployment("g1", "g", 1, 50).priority(102));
        world.run(deployment("g2", "g", 1, 100).priority(102));
        world.pass(3600);
        assert_eq!(
            (world.running("g1"), world.running("g2"), world.evictions()),
            (1, 1, 2)
        );
    }
}

#[test]
fn a_tie_goes_to_the_unprotected_the_recreated_the_fewest_the_smallest_and_the_newest() {
    let victim = |older: Workload, newer: Workload, protect_newer: bool| {
        let total = [&older, &newer]
            .map(|w| w.template.requests.get("cpu").unwrap().millis() * i128::from(w.replicas));
        let mut world = World::single(queue(None, total.iter().sum()).preempting());
        if protect_newer {
            world
                .0
                .apply_budget(budget("newer", BudgetLimit::MaxUnavailable(1)));
        }
        world.run(older);
        world.run(newer);
        world.run(bare("urgent", "a", 1, 100).priority(1));
        let evicted = world
            .0
            .timeline()
            .iter()
            .filter(|entry| matches!(entry.event, Event::Evicted { .. }));
        evicted
            .map(|entry| entry.workload.to_string())
            .collect::<Vec<_>>()
    };
    let older = || deployment("older", "a", 1, 100);
    assert_eq!(
        victim(older(), deployment("newer", "a", 1, 100), true),
        ["older"]
    );
    assert_eq!(
        victim(older().scaled(2), bare("newer", "a", 1, 100), false),
        ["older"]
    );
    assert_eq!(
        victim(older(), deployment("newer", "a", 2, 50), false),
        ["older"]
    );
    assert_eq!(
        victim(older(), deployment("newer", "a", 1, 250), false),
        ["older"]
    );
    assert_eq!(
        victim(older(), deployment("newer", "a", 1, 100), false),
        ["newer"]
    );
}

#[test]
fn a_victim_that_turns_out_needless_is_trimmed() {
    let mut world = World::single(queue(None, 300).preempting());
    world.run(bare("lowest", "a", 1, 50));
    world.run(bare("low", "a", 1, 250).priority(1));
    world.run(bare("urgent", "a", 1, 200).priority(2));
    world.assert_evicted(&[("low", 1)]);
}

#[test]
fn preemptions_run_side_by_side() {
    let mut world = World::single(queue(None, 10_000).preempting());
    world.run(deployment("low", "a", 100, 100).stops_after(5));
    world
        .0
        .apply(deployment("urgent", "a", 100, 100).priority(1));
    world.pass(6);
    assert_eq!(world.running("urgent"), 100);
    world.assert_evicted(&[("low", 100)]);
}

#[test]
fn an_older_pod_preempts_a_newer_equal_and_never_the_reverse() {
    let mut world = World::single(queue(None, 200).within(Within::LowerOrNewerEqualPriority));
    world.run(bare("blocker", "a", 1, 100).priority(1).runs_for(20));
    world.run(deployment("older", "a", 1, 200));
    world.run(deployment("newer", "a", 1, 100));
    world.pass(600);
    assert_eq!(world.running("older"), 1);
    world.assert_evicted(&[("newer", 1)]);
}

#[test]
fn reclaiming_respects_the_policy_and_stops_at_nominal_quota() {
    for (reclaim, runs) in [
        (Reclaim::Never, 0),
        (Reclaim::LowerPriority, 0),
        (Reclaim::Any, 1),
    ] {
        let mut world = World::new();
        world.queue("a", queue(Some("c"), 100).reclaiming(reclaim));
        world.queue("b", queue(Some("c"), 100));
        world.run(deployment("borrower", "b", 2, 100));
        world.run(deployment("owner", "a", 2, 100));
        assert_eq!((world.running("owner"), world.evictions()), (runs, runs));
    }
}

#[test]
fn preempting_to_borrow_stops_at_the_threshold() {
    let mut world = World::new();
    world.cohort("c", cohort(None, 200));
    world.queue(
        "a",
        queue(Some("c"), 0)
            .reclaiming(Reclaim::LowerPriority)
            .borrowing_up_to(5),
    );
    world.queue("b", queue(Some("c"), 0));
    world.run(bare("below", "b", 1, 100).priority(5));
    world.run(bare("above", "b", 1, 100).priority(6));
    world.run(bare("urgent", "a", 2, 100).priority(9));
    world.assert_evicted(&[("below", 1)]);
}

#[test]
fn a_pod_never_evicts_its_own_owners_pods() {
    let mut world = World::single(queue(None, 100).preempting());
    let service = deployment("service", "a", 1, 100);
    world.run(service.clone());
    world.run(service.priority(1));
    world.assert_evicted(&[]);
}

#[test]
fn a_more_urgent_pod_takes_a_claim_over_instead_of_evicting() {
    let mut world = World::single(queue(None, 200).preempting());
    world.run(deployment("low", "a", 2, 100).stops_after(20));
    world.run(bare("claimant", "a", 1, 100).priority(1));
    world
        .0
        .apply_budget(budget("low", BudgetLimit::MinAvailable(1)));
    world.run(bare("taker", "a", 1, 100).priority(2));
    world.pass(20);
    assert_eq!((world.running("taker"), world.running("claimant")), (1, 0));
    world.assert_evicted(&[("low", 1)]);
}

#[test]
fn a_budget_caps_the_victims_and_is_named() {
    let mut world = World::single(queue(None, 300).preempting());
    world
        .0
        .apply_budget(budget("low", BudgetLimit::MaxUnavailable(1)));
    world.run(deployment("low", "a", 3, 100));
    world.run(bare("urgent", "a", 3, 100).priority(1));
    world.pass(3600);
    world.assert_evicted(&[("low", 1)]);
    world.assert_waits("urgent", &["BlockedByBudget", "team/low"]);
    assert!(!world.0.driver.witness.was_denied_eviction(&"low".into()));
}

#[test]
fn a_budget_keeps_borrowed_quota_only_for_a_while() {
    let mut world = World::new();
    world.queue("a", queue(Some("c"), 100).reclaiming(Reclaim::Any));
    world.queue("b", queue(Some("c"), 0));
    world
        .0
        .apply_budget(budget("borrower", BudgetLimit::MaxUnavailable(0)));
    world.run(deployment("borrower", "b", 1, 100));
    world.run(bare("owner", "a", 1, 100));
    world.pass(290);
    world.assert_waits("owner", &["BlockedByBudget", "300 s"]);
    world.pass(10);
    assert_eq!(world.running("owner"), 1);
}

#[test]
fn what_a_budget_allows_is_used_before_it_is_overridden() {
    let mut world = World::new();
    world.queue("a", queue(Some("c"), 200).reclaiming(Reclaim::Any));
    world.queue("b", queue(Some("c"), 0));
    let borrower = bare("borrower", "b", 2, 100).stops_after(25);
    world.run(borrower.resubmitted_after(0, false));
    // The budget comes between the plan and its evictions, so that one of them is refused.
    world.0.driver.faults.refused_records = 1000;
    world.run(bare("owner", "a", 1, 200));
    (world.0).apply_budget(budget("borrower", BudgetLimit::MinAvailable(1)));
    world.0.driver.faults.refused_records = 0;
    world.pass(3600);
    assert_eq!(world.running("owner"), 1);
    world.assert_evicted(&[("borrower", 3)]);
}

#[test]
fn a_victims_grace_period_is_capped() {
    let mut world = World::single(queue(None, 100).preempting());
    world.run(bare("clinging", "a", 1, 100).stops_after(1_000_000));
    world.run(bare("urgent", "a", 1, 100).priority(1));
    world.pass(15 * 60);
    assert_eq!(world.running("urgent"), 1);
}

#[test]
fn unpreemptible_pods_stay_within_nominal_quota_and_are_never_victims() {
    let mut world = World::new();
    world.cohort("c", cohort(None, 100));
    world.queue("a", queue(Some("c"), 100).preempting());
    world.run(bare("precious", "a", 2, 100).with(|template| template.never_preempt = true));
    world.assert_waits("precious", &["NominalQuotaOnly", "100m of 100m"]);
    world.run(bare("urgent", "a", 1, 200).priority(9));
    world.assert_evicted(&[]);
}

#[test]
fn fair_sharing_splits_the_surplus_by_weight() {
    let mut world = World::with(fair());
    world.cohort("c", cohort(None, 900));
    world.queue("a", queue(Some("c"), 0).reclaiming(Reclaim::Any));
    world.queue(
        "b",
        ClusterQueue {
            weight: Weight(2 * Weight::default().0),
            ..queue(Some("c"), 0).reclaiming(Reclaim::Any)
        },
    );
    world.run(deployment("light", "a", 9, 100));
    world.run(deployment("heavy", "b", 9, 100));
    world.pass(3600);
    assert_eq!((world.running("light"), world.running("heavy")), (3, 6));
    world.assert_evicted(&[("light", 6)]);
}

#[test]
fn only_the_initial_share_strategy_lets_a_borrower_end_above_its_victim() {
    for (strategy, runs) in [
        (FairStrategy::LessThanOrEqualToFinalShare, 0),
        (FairStrategy::LessThanInitialShare, 1),
    ] {
        let mut world = World::with(Settings {
            fair_sharing: Some(vec![strategy]),
            ..Settings::default()
        });
        world.cohort("c", cohort(None, 300));
        world.queue("a", queue(Some("c"), 0).reclaiming(Reclaim::Any));
        world.queue("b", queue(Some("c"), 0).reclaiming(Reclaim::Any));
        world.run(deployment("whole", "b", 1, 300));
        world.run(deployment("part", "a", 1, 100));
        world.pass(3600);
        assert_eq!((world.running("part"), world.evictions()), (runs, runs));
    }
}

#[test]
fn a_trimmed_set_must_still_be_fair() {
    let mut world = World::with(fair());
    world.cohort("c", cohort(None, 700));
    world.queue(
        "a",
        queue(Some("c"), 0).preempting().reclaiming(Reclaim::Any),
    );
    world.queue("b", queue(Some("c"), 0));
    world.run(deployment("own", "a", 1, 200));
    world.run(deployment("other", "b", 1, 500));
    world.run(deployment("urgent", "a", 1, 400).priority(1));
    world.assert_evicted(&[]);
}

#[test]
fn a_borrower_leaves_alone_a_pod_that_would_reclaim_at_once() {
    let mut world = World::with(fair());
    world.queue(
        "a",
        ClusterQueue {
            weight: Weight(2 * Weight::default().0),
            ..queue(Some("c"), 300).reclaiming(Reclaim::Any)
        },
    );
    world.queue("b", queue(Some("c"), 100).reclaiming(Reclaim::Any));
    world.run(deployment("own", "b", 1, 100));
    world.run(deployment("borrowed", "b", 1, 200));
    world.run(deployment("all", "a", 1, 400));
    world.assert_evicted(&[]);
}

#[test]
fn an_idle_runner_goes_before_a_newer_busy_one() {
    let mut world = World::single(queue(None, 200).preempting());
    for (name, idle) in [("idle", true), ("busy", false)] {
        world.run(bare(name, "a", 1, 100));
        let kind = OwnerKind::Runner;
        let runner = Owner {
            namespace: NAMESPACE.into(),
            kind,
            idle,
            ..Owner::default()
        };
        world
            .0
            .configure(Fact::Owner(name.into(), Some(Box::new(runner))));
        let controller = Some(OwnerRef::new(kind, name.into(), name.into()));
        world.0.cluster.edit_pod(name, |pod| {
            Arc::make_mut(&mut pod.template).controller = controller
        });
    }
    world.run(bare("urgent", "a", 1, 100).priority(1));
    world.assert_evicted(&[("idle", 1)]);
}
