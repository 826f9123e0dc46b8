//! Large backlogs, and more candidates than a shortlist holds.

use super::*;
use crate::engine::spec::MaxBypass;
use crate::sim::BudgetLimit;

const GPU: &str = "example.com/gpu";

fn with_shortlist(shortlist: usize, settings: Settings) -> World {
    World::with(Settings {
        shortlist,
        ..settings
    })
}

#[test]
fn a_gpu_backlog_neither_delays_cpu_pods_nor_costs_writes() {
    let mut spec = queue(None, 20_000);
    spec.resource_groups[0].flavors[0]
        .resources
        .push(quota(GPU, 1000));
    let mut world = World::single(spec).unchecked();
    let requests = resources(&[("cpu", 100), (GPU, 1000)]);
    world.run(bare("gpu", "a", 10_001, 0).with(|template| template.requests = requests));
    world.pass(30);
    let reasons = |world: &World| world.count(|event| matches!(event, Event::Waiting(_)));
    assert_eq!(reasons(&world), 10_000);

    world.0.apply(bare("cpu", "a", 100, 100));
    world.pass_millis(200);
    assert!(world.pods("cpu").iter().all(|pod| !pod.gated));
    world.pass(600);
    assert_eq!((world.running("cpu"), reasons(&world)), (100, 10_000));
}

#[test]
fn a_shortlist_grows_until_there_are_enough_victims() {
    for settings in [Settings::default(), fair()] {
        let mut world = with_shortlist(2, settings);
        world.queue("a", queue(None, 4000).preempting());
        world.run(deployment("low", "a", 40, 100));
        world.run(bare("urgent", "a", 1, 3000).priority(1));
        world.assert_evicted(&[("low", 30)]);
    }
}

#[test]
fn a_shortlist_starts_with_the_lowest_priority_of_the_whole_tree() {
    for lowest in ["b", "c"] {
        let mut world = with_shortlist(2, Settings::default());
        world.queue("a", queue(Some("root"), 1000).reclaiming(Reclaim::Any));
        for name in ["b", "c"] {
            world.queue(name, queue(Some("root"), 0));
            world.run(deployment(name, name, 5, 100).priority(i32::from(name != lowest)));
        }
        world.run(bare("owner", "a", 1, 100));
        world.assert_evicted(&[(lowest, 1)]);
    }
}

#[test]
fn a_shortlist_under_fair_sharing_starts_with_the_highest_share() {
    let mut world = with_shortlist(1, fair());
    world.queue("a", queue(Some("root"), 1000).reclaiming(Reclaim::Any));
    for name in ["b", "c", "d", "e", "f", "g", "h", "i", "j"] {
        world.queue(name, queue(Some("root"), 0));
        world.run(deployment(name, name, 1 + u32::from(name == "f"), 100));
    }
    world.run(bare("owner", "a", 1, 100));
    world.assert_evicted(&[("f", 1)]);
}

#[test]
fn an_unprotected_pod_beyond_the_shortlist_goes_first() {
    let mut world = with_shortlist(2, Settings::default());
    world.queue("a", queue(None, 500).preempting());
    world
        .0
        .apply_budget(budget("newer", BudgetLimit::MaxUnavailable(1)));
    world.run(deployment("older", "a", 2, 50));
    world.run(deployment("newer", "a", 4, 100));
    world.run(bare("urgent", "a", 1, 50).priority(1));
    world.assert_evicted(&[("older", 1)]);
}

#[test]
fn borrowers_beyond_the_shortlist_go_before_the_own_queue() {
    let mut world = with_shortlist(1, Settings::default());
    let policy = queue(Some("root"), 500).preempting();
    world.queue("a", policy.reclaiming(Reclaim::Any));
    world.queue("b", queue(Some("root"), 0));
    world.run(deployment("own", "a", 1, 200));
    world.run(deployment("borrower", "b", 3, 100));
    world.run(bare("urgent", "a", 1, 300).priority(1));
    world.assert_evicted(&[("borrower", 3)]);
}

#[test]
fn a_poorer_borrower_pays_when_the_richest_are_out_of_reach() {
    let mut world = with_shortlist(2, fair());
    let policy = queue(Some("root"), 1000).preempting();
    world.queue("a", policy.reclaiming(Reclaim::LowerPriority));
    world.run(deployment("own", "a", 1, 100));
    for name in ["b", "c", "d", "e"] {
        world.queue(name, queue(Some("root"), 0));
        world.run(deployment(name, name, 2, 100).priority(2));
    }
    world.queue("f", queue(Some("root"), 0));
    world.run(deployment("f", "f", 1, 100));
    world.run(bare("urgent", "a", 1, 100).priority(1));
    world.assert_evicted(&[("f", 1)]);
}

#[test]
fn a_long_run_of_preemptions_takes_one_pod_from_each_budget_and_the_lowest_priorities() {
    let mut world = with_shortlist(2, Settings::default());
    world.queue("a", queue(None, 3000).preempting());
    let names = Vec::from_iter((0..15).map(|number| format!("web-{number:02}")));
    for (priority, name) in (0..).zip(&names) {
        (world.0).apply_budget(budget(name, BudgetLimit::MaxUnavailable(1)));
        world.run(deployment(name, "a", 2, 100).priority(priority));
    }
    world.run(bare("urgent", "a", 12, 100).priority(100));
    world.pass(10);
    world.assert_evicted(&Vec::from_iter(names[..12].iter().map(|name| (&**name, 1))));
}

#[test]
fn a_pod_behind_a_starving_one_says_so_although_no_pass_scans_its_queue() {
    let mut world = World::new();
    let max_bypass = MaxBypass(secs(0));
    world.queue(
        "a",
        ClusterQueue {
            max_bypass,
            ..queue(Some("root"), 300)
        },
    );
    world.run(bare("holder", "a", 1, 200).runs_for(600));
    world.run(bare("large", "a", 1, 200));
    world.run(bare("small", "a", 1, 100));
    world.pass(5);
    world.assert_waits("small", &["BehindEarlierPod"]);
}
