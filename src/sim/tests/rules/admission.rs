//! Order, the two ledgers, and the reasons for waiting.

use super::*;
use crate::api::{Quantity, names};
use crate::engine::settings::Transformation;
use crate::engine::spec::{MaxBypass, StopPolicy};

#[test]
fn priority_goes_first_and_then_age() {
    let mut world = World::single(queue(None, 100));
    for (name, priority) in [("holder", 0), ("old", 0), ("young", 0), ("urgent", 1)] {
        world.run(bare(name, "a", 1, 100).priority(priority).runs_for(30));
    }
    world.pass(200);
    let released = world
        .0
        .timeline()
        .iter()
        .filter(|entry| matches!(entry.event, Event::Released(_)));
    assert_eq!(
        released.map(|entry| &*entry.workload).collect::<Vec<_>>(),
        ["holder", "urgent", "old", "young"]
    );
}

#[test]
fn only_a_strict_queue_stops_behind_a_blocked_pod() {
    for (strict_fifo, small_runs) in [(false, 1), (true, 0)] {
        let mut world = World::single(ClusterQueue {
            strict_fifo,
            ..queue(None, 300)
        });
        world.run(bare("holder", "a", 1, 200));
        world.run(bare("large", "a", 1, 200));
        world.run(bare("small", "a", 1, 100));
        assert_eq!(world.running("small"), small_runs);
        world.assert_waits("large", &["InsufficientQuota", "needs 200m cpu", "of 300m"]);
    }
}

#[test]
fn a_pod_that_can_never_fit_does_not_halt_a_strict_queue() {
    let mut world = World::single(ClusterQueue {
        strict_fifo: true,
        ..queue(None, 100)
    });
    world.run(bare("huge", "a", 1, Quantity::MAX.millis()));
    world
        .run(bare("gpu", "a", 1, 0).with(|t| t.requests = resources(&[("example.com/gpu", 1000)])));
    world.run(bare("plain", "a", 1, 100));
    assert_eq!(world.running("plain"), 1);
    world.assert_waits("huge", &["ExceedsMaximumQuota", "100m"]);
    world.assert_waits("gpu", &["ResourceNotCovered", "example.com/gpu"]);
}

#[test]
fn a_strict_head_keeps_borrowers_off_its_nominal_quota() {
    let mut world = World::new();
    world.queue(
        "a",
        ClusterQueue {
            strict_fifo: true,
            ..queue(Some("c"), 200)
        },
    );
    world.queue("b", queue(Some("c"), 0));
    world.run(bare("first", "b", 1, 100).runs_for(30));
    world.run(bare("owner", "a", 1, 200));
    world.run(bare("second", "b", 1, 100));
    world.assert_waits("second", &["BehindEarlierPod", "ClusterQueue a"]);
    world.pass(30);
    assert_eq!((world.running("owner"), world.running("second")), (1, 0));
}

#[test]
fn steady_churn_does_not_starve_a_pod_that_waits_for_stopping_pods() {
    let mut world = World::single(queue(None, 400));
    world.run(deployment("churn", "a", 1, 100).stops_after(30));
    for round in 0..12 {
        if round == 3 {
            world.0.apply(bare("large", "a", 1, 300));
        }
        if world.running("churn") == 1 {
            world.delete_pod("churn");
        }
        world.pass(5);
    }
    assert_eq!(world.running("large"), 1);
}

#[test]
fn a_pod_that_waits_for_stopping_pods_does_not_block_a_bystander() {
    let mut world = World::new();
    world.queue("a", queue(Some("c"), 300));
    world.queue("b", queue(Some("c"), 100));
    world.run(bare("slow", "a", 1, 300).stops_after(600));
    world.delete_pod("slow");
    world.run(bare("next", "a", 1, 300));
    world.run(bare("bystander", "b", 1, 100));
    world.assert_waits("next", &["AwaitingStoppingPods"]);
    assert_eq!(world.running("bystander"), 1);
}

#[test]
fn overtaking_ends_only_if_the_pods_in_the_way_will_end() {
    for (finite, small_runs) in [(true, 0), (false, 1)] {
        let mut world = World::single(ClusterQueue {
            max_bypass: MaxBypass(secs(5)),
            ..queue(None, 1000)
        });
        world.run(bare("holder", "a", 2, 300).with(|template| template.finite = finite));
        world.run(bare("large", "a", 1, 500));
        world.pass(5);
        world.run(bare("small", "a", 1, 100));
        world.run(bare("free", "a", 1, 0));
        assert_eq!(
            (world.running("small"), world.running("free")),
            (small_runs, 1)
        );
    }
}

#[test]
fn a_pod_on_a_dead_node_is_written_off_after_its_deadline() {
    let mut world = World::single(queue(None, 100));
    let mut lost = bare("lost", "a", 1, 100);
    lost.behaviour.stops_after = None;
    world.run(lost);
    world.run(bare("next", "a", 1, 100));
    world.delete_pod("lost");
    world.pass(59);
    assert_eq!(world.running("next"), 0);
    world.pass(2);
    assert_eq!(world.running("next"), 1);
}

#[test]
fn release_on_delete_does_not_wait_for_the_stop() {
    let mut world = World::with(Settings {
        release_on_delete: true,
        ..Settings::default()
    });
    world.queue("a", queue(None, 100).preempting());
    world.run(bare("slow", "a", 1, 100).stops_after(600));
    world.run(bare("urgent", "a", 1, 100).priority(1));
    assert_eq!((world.running("urgent"), world.pods("slow").len()), (1, 1));
}

#[test]
fn a_reason_is_written_once_however_the_numbers_change() {
    let mut world = World::single(queue(None, 300));
    world.run(bare("holder", "a", 1, 200));
    world.run(bare("large", "a", 1, 200));
    for name in ["one", "two", "three"] {
        world.run(bare(name, "a", 1, 50).runs_for(6));
    }
    world.restart();
    assert_eq!(world.count(|event| matches!(event, Event::Waiting(_))), 1);
}

#[test]
fn each_fault_stops_only_its_own_queue() {
    let mut world = World::single(queue(None, 100));
    world.cohort("x", cohort(Some("y"), 100));
    world.cohort("y", cohort(Some("x"), 100));
    world.queue("cyclic", queue(Some("x"), 100));
    world.queue(
        "tasteless",
        ClusterQueue {
            resource_groups: cpu_group(&[("absent", 100)]),
            ..queue(None, 0)
        },
    );
    world.queue(
        "held",
        ClusterQueue {
            stop: StopPolicy::Hold,
            ..queue(None, 100)
        },
    );
    world.queue(
        "closed",
        ClusterQueue {
            namespace_selector: None,
            ..queue(None, 100)
        },
    );
    world.0.configure(local_queue("dangling", "absent"));
    for level in 0..40 {
        world.cohort(
            &format!("level{level}"),
            cohort(Some(&format!("level{}", level + 1)), 0),
        );
    }
    world.queue("deep", queue(Some("level0"), 100));
    for (name, part) in [
        ("cyclic", "x -> y -> x"),
        ("tasteless", "ResourceFlavor absent"),
        ("held", "stopPolicy"),
        ("closed", "NamespaceNotSelected"),
        ("dangling", "ClusterQueueNotFound"),
        ("missing", "LocalQueueNotFound"),
        ("deep", "32 levels"),
    ] {
        world.run(bare(name, name, 1, 100));
        world.assert_waits(name, &[part]);
    }
    world.run(bare("plain", "a", 1, 100));
    assert_eq!(world.running("plain"), 1);
}

#[test]
fn a_priority_class_overrides_the_pods_priority_and_must_exist() {
    let mut world = World::single(queue(None, 100).preempting());
    world.run(bare("low", "a", 1, 100).priority(50));
    world.run(bare("classy", "a", 1, 100).label(names::PRIORITY_CLASS_LABEL, "gold"));
    world.assert_waits("classy", &["PriorityClassNotFound", "gold"]);
    world
        .0
        .configure(Fact::PriorityClass("gold".into(), Some(51)));
    world.pass(4);
    assert_eq!(world.record("classy").priority, 51);
    world.assert_evicted(&[("low", 1)]);
}

#[test]
fn a_pod_without_a_queue_goes_to_the_default_one_or_uncharged() {
    let mut world = World::single(queue(None, 100));
    world.run(bare("free", "", 1, 900).without_queue());
    assert_eq!(world.record("free").charged_to, None);
    world.delete("free");
    world.pass(2);
    world.0.configure(local_queue(names::DEFAULT_NAME, "a"));
    world.run(bare("charged", "", 1, 100).without_queue());
    assert_eq!((world.running("charged"), world.used("a")), (1, 100));
}

#[test]
fn only_listed_gates_are_disregarded() {
    let mut world = World::with(Settings {
        ignored_gates: vec!["example.com/late".into()],
        ..Settings::default()
    });
    world.queue("a", queue(None, 200).preempting());
    world.run(bare("low", "a", 1, 100));
    world.run(
        bare("held", "a", 1, 200)
            .priority(9)
            .with(|t| t.other_gates.push("example.com/hold".into())),
    );
    world.run(bare("late", "a", 1, 100).with(|t| t.other_gates.push("example.com/late".into())));
    world.assert_waits("held", &["OtherGate", "example.com/hold"]);
    world.assert_evicted(&[]);
    assert_eq!(world.used("a"), 200);
}

#[test]
fn exclusions_come_before_transformations() {
    let slices = Transformation {
        allowances: Default::default(),
        input: "example.com/slice".into(),
        replace: true,
        multiply_by: Some("example.com/cards".into()),
        outputs: resources(&[("cpu", 50)]),
    };
    let cards = Transformation {
        input: "example.com/cards".into(),
        multiply_by: None,
        outputs: resources(&[]),
        ..slices.clone()
    };
    let hidden = Transformation {
        input: "noise.io/x".into(),
        ..slices.clone()
    };
    let mut world = World::with(Settings {
        excluded_resource_prefixes: vec!["noise.io/".into()],
        transformations: vec![slices, cards, hidden],
        ..Settings::default()
    });
    world.queue("a", queue(None, 1000));
    let requests = resources(&[
        ("cpu", 100),
        ("example.com/slice", 3000),
        ("example.com/cards", 2000),
        ("noise.io/x", 1000),
    ]);
    world.run(bare("mixed", "a", 1, 0).with(|template| template.requests = requests));
    assert_eq!(world.used("a"), 100 + 3 * 2 * 50);
}

#[test]
fn a_negative_output_offsets_other_outputs_and_never_a_request() {
    let rule = |input: &str, outputs, allowances| Transformation {
        input: input.into(),
        replace: true,
        multiply_by: None,
        outputs: resources(outputs),
        allowances: resources(allowances),
    };
    let transformations = vec![
        rule("dear", &[("cpu", 50)], &[]),
        rule("free", &[], &[("cpu", 30)]),
    ];
    for (free, charged) in [(1000, 120), (5000, 100)] {
        let mut world = World::with(Settings {
            transformations: transformations.clone(),
            ..Settings::default()
        });
        world.queue("a", queue(None, 1000));
        let requests = resources(&[("cpu", 100), ("dear", 1000), ("free", free)]);
        world.run(bare("mixed", "a", 1, 0).with(|template| template.requests = requests));
        assert_eq!(world.used("a"), charged);
    }
}

#[test]
fn running_pods_are_adopted_at_opt_in_and_gated_ones_freed_at_opt_out() {
    let mut world = World::single(queue(None, 100));
    world.0.configure(namespace(false));
    world.run(bare("early", "a", 2, 100));
    world.0.configure(namespace(true));
    world.run(bare("late", "a", 1, 100));
    assert!(world.record("early").adopted);
    assert_eq!(
        (
            world.used("a"),
            world.running("early"),
            world.running("late")
        ),
        (200, 2, 0)
    );
    world.0.configure(namespace(false));
    world.pass(4);
    assert_eq!((world.used("a"), world.running("late")), (200, 1));
}

#[test]
fn edits_under_running_pods_lose_no_charge_and_evict_nobody() {
    let edits: [fn(&mut World); 3] = [
        |world| {
            world.queue(
                "a",
                ClusterQueue {
                    resource_groups: Vec::new(),
                    ..queue(Some("c"), 0)
                },
            )
        },
        |world| world.0.configure(Fact::ClusterQueue("a".into(), None)),
        |world| {
            world.queue(
                "a",
                ClusterQueue {
                    resource_groups: cpu_group(&[("absent", 0)]),
                    ..queue(Some("c"), 0)
                },
            )
        },
    ];
    for edit in edits {
        let mut world = World::new();
        world.cohort("c", cohort(None, 100));
        world.queue("a", queue(Some("c"), 0));
        world.queue("b", queue(Some("c"), 0));
        world.run(bare("borrower", "a", 1, 100));
        edit(&mut world);
        world.restart();
        world.run(bare("next", "b", 1, 100));
        world.assert_waits("next", &["Cohort c uses 100m of 100m"]);
        world.assert_evicted(&[]);
    }
}

#[test]
fn an_unpreemptible_pod_above_the_nominal_quota_halts_no_strict_queue() {
    let mut world = World::new();
    world.cohort("c", cohort(None, 1000));
    world.queue(
        "a",
        ClusterQueue {
            strict_fifo: true,
            ..queue(Some("c"), 100)
        },
    );
    world.run(bare("large", "a", 1, 200).with(|template| template.never_preempt = true));
    world.run(bare("small", "a", 1, 10));
    assert_eq!(world.running("small"), 1);
    world.assert_waits("large", &["NominalQuotaOnly", "can never"]);
}
