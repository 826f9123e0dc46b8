//! What past usage decides: whose turn it is, and allowances.

use super::*;
use crate::api::usage::Period;
use crate::engine::report::AllowanceState;
use crate::engine::spec::{Allowance, LocalQueue, ResourceGroup, TimePolicy, Weight};

fn remembering() -> TimePolicy {
    TimePolicy {
        is_usage_based: true,
        ..TimePolicy::default()
    }
}

/// In thousandths of a core-hour.
fn allowing(hours: i128) -> TimePolicy {
    let allowance = Some(Allowance {
        hours: resources(&[("cpu", hours)]),
        period: Period::Day,
    });
    TimePolicy {
        allowance,
        ..TimePolicy::default()
    }
}

/// The LocalQueues `heavy` and `light` lead to `a`.
fn shared(spec: ClusterQueue) -> World {
    let mut settings = Settings::default();
    (
        settings.admission_sharing.half_life,
        settings.admission_sharing.horizon,
    ) = (secs(600), secs(10));
    let mut world = World::with(settings);
    world.queue(
        "a",
        ClusterQueue {
            time: remembering(),
            ..spec
        },
    );
    ["heavy", "light"]
        .into_iter()
        .for_each(|name| world.0.configure(local_queue(name, "a")));
    world
}

#[test]
fn the_lighter_user_goes_first_also_after_a_restart() {
    let mut world = shared(queue(None, 100));
    world.run(bare("first", "heavy", 1, 100).runs_for(200));
    world.run(bare("again", "heavy", 1, 100).priority(9));
    world.run(bare("newcomer", "light", 1, 100));
    world.restart();
    world.pass(200);
    assert_eq!((world.running("newcomer"), world.running("again")), (1, 0));
    let report = world.0.report();
    let heavy = report
        .local_queues
        .iter()
        .find(|local| &*local.name == "heavy")
        .unwrap();
    assert_eq!(
        heavy
            .consumed
            .as_ref()
            .unwrap()
            .0
            .get("cpu")
            .unwrap()
            .millis(),
        20
    );
}

#[test]
fn each_admission_counts_at_once_and_weights_divide() {
    let mut world = shared(queue(None, 0));
    let queue_of_three = LocalQueue {
        cluster_queue: "a".into(),
        weight: Weight(3 * Weight::default().0),
        ..LocalQueue::default()
    };
    world.0.configure(Fact::LocalQueue {
        namespace: NAMESPACE.into(),
        name: "heavy".into(),
        queue: Some(queue_of_three),
    });
    world.run(bare("one", "light", 20, 100));
    world.run(bare("three", "heavy", 20, 100));
    world.queue(
        "a",
        ClusterQueue {
            time: remembering(),
            ..queue(None, 800)
        },
    );
    world.pass(4);
    assert_eq!((world.running("one"), world.running("three")), (2, 6));
}

#[test]
fn bytes_do_not_drown_cores_unless_a_weight_says_so() {
    for (weight, winner) in [(None, "bytes"), (Some(1.0), "cores")] {
        let quotas = flavor_quotas(FLAVOR, vec![quota("cpu", 1000), quota("memory", 1 << 40)]);
        let mut world = shared(ClusterQueue {
            resource_groups: vec![ResourceGroup {
                flavors: vec![quotas],
            }],
            ..queue(None, 0)
        });
        world.0.driver.settings.admission_sharing.weights = weight
            .map(|weight| ("memory", weight))
            .into_iter()
            .collect();
        world
            .0
            .apply(bare("many-cores", "heavy", 1, 900).runs_for(100));
        let requests = resources(&[("cpu", 100), ("memory", 1 << 36)]);
        world.run(
            bare("many-bytes", "light", 1, 0)
                .with(|template| template.requests = requests)
                .runs_for(100),
        );
        world.run(bare("cores", "heavy", 1, 1000));
        world.run(bare("bytes", "light", 1, 1000));
        world.pass(120);
        assert_eq!(world.running(winner), 1, "{winner}");
    }
}

#[test]
fn nobody_goes_first_only_to_be_evicted() {
    for (within, winner) in [
        (Within::LowerPriority, "again"),
        (Within::LowerOrNewerEqualPriority, "newcomer"),
    ] {
        let mut world = shared(queue(None, 100).within(within));
        let priority = i32::from(within == Within::LowerPriority);
        world.run(bare("first", "heavy", 1, 100).priority(9).runs_for(100));
        world.run(bare("again", "heavy", 1, 100).priority(priority));
        world.run(bare("newcomer", "light", 1, 100));
        world.pass(3600);
        assert_eq!(
            (world.running(winner), world.evictions()),
            (1, 0),
            "{winner}"
        );
    }
}

#[test]
fn a_strict_line_gets_a_new_head_as_usage_fades() {
    let mut world = shared(ClusterQueue {
        strict_fifo: true,
        ..queue(None, 400)
    });
    world.run(bare("past", "heavy", 1, 400).runs_for(600));
    world.pass(600);
    world.run(deployment("steady", "light", 1, 200));
    world.run(bare("large", "light", 1, 400));
    world.run(bare("small", "heavy", 1, 100));
    world.assert_waits("small", &["BehindEarlierPod"]);
    world.pass(700);
    assert_eq!(world.running("small"), 1);
}

#[test]
fn a_cohort_remembers_which_queue_has_borrowed() {
    for (time, winner) in [
        (TimePolicy::default(), "again"),
        (remembering(), "newcomer"),
    ] {
        let mut world = World::new();
        world.cohort(
            "org",
            Cohort {
                time,
                ..cohort(None, 100)
            },
        );
        ["a", "b"]
            .into_iter()
            .for_each(|name| world.queue(name, queue(Some("org"), 0)));
        world.run(bare("first", "a", 1, 100).runs_for(100));
        world.run(bare("again", "a", 1, 100));
        world.run(bare("newcomer", "b", 1, 100));
        world.pass(100);
        assert_eq!(world.running(winner), 1, "{winner}");
    }
}

#[test]
fn a_spent_allowance_admits_nothing_until_its_next_period_and_evicts_nothing() {
    let mut world = World::single(ClusterQueue {
        time: allowing(100),
        ..queue(None, 3000)
    });
    world.0.apply(deployment("web", "a", 1, 1000));
    world.pass(359);
    assert_eq!(
        world.0.report().cluster_queues[0].allowance,
        AllowanceState::Open
    );
    world.pass(2);
    world.run(bare("late", "a", 1, 100));
    world.assert_waits(
        "late",
        &[
            "AllowanceSpent",
            "ClusterQueue a",
            "100m cpu hours per day",
            "until 2027-01-16T00:00:00Z",
        ],
    );

    world.restart();
    world.delete_pod("web");
    world.run(bare("no-cpu", "a", 1, 0));
    assert_eq!(
        ["web", "no-cpu", "late"].map(|name| world.running(name)),
        [1, 1, 0]
    );
    world.pass(16 * 3600);
    assert_eq!((world.running("late"), world.evictions()), (1, 0));
}

#[test]
fn the_queues_of_a_cohort_share_its_allowance_and_admitted_work_goes_on() {
    let mut world = World::new();
    world.cohort(
        "org",
        Cohort {
            time: allowing(10),
            ..cohort(None, 3000)
        },
    );
    ["a", "b"]
        .into_iter()
        .for_each(|name| world.queue(name, queue(Some("org"), 0)));
    world.run(deployment("web", "a", 1, 1000));
    world.run(bare("runner", "b", 1, 100));
    world.pass(40);
    world.run(bare("late", "b", 1, 100));
    world.assert_waits("late", &["AllowanceSpent", "Cohort org"]);
    let parent = world.pods("runner")[0].name.clone();
    world.run(bare("step", "b", 1, 100).with(|template| template.parent = Some(parent)));
    assert_eq!(world.running("step"), 1);

    world.cohort(
        "org",
        Cohort {
            time: allowing(1000),
            ..cohort(None, 3000)
        },
    );
    world.pass(4);
    assert_eq!(world.running("late"), 1);
}
