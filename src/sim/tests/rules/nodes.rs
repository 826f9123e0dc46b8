//! A pod's flavor agrees with where it must run.

use super::*;
use crate::api::{Frameworks, names};
use crate::engine::items::ItemKind;
use crate::engine::settings::ReadyTimeout;
use crate::engine::spec::ResourceGroup;
use crate::sim::Kind;

const POOL: &str = "pool";

/// The flavors `x` and `y`, in this order and with that much quota each, and no node yet.
fn pools(settings: Settings, quota: i128) -> World {
    let mut world = World::with(settings);
    for name in ["x", "y"] {
        let node_labels = labels(&[(POOL, name)]);
        world.flavor(
            name,
            Flavor {
                node_labels,
                ..Flavor::default()
            },
        );
    }
    world.quotas(quota, quota);
    world
}

fn two_nodes(quota: i128) -> World {
    let mut world = pools(Settings::default(), quota);
    world.add_node("x");
    world.add_node("y");
    world
}

fn only_y_has_a_node(settings: Settings) -> World {
    let mut world = pools(settings, 300);
    world.add_node("y");
    world
}

impl World {
    fn quotas(&mut self, x: i128, y: i128) {
        let resource_groups = cpu_group(&[("x", x), ("y", y)]);
        self.queue(
            "a",
            ClusterQueue {
                resource_groups,
                ..queue(None, 0)
            },
        );
    }

    fn add_node(&mut self, pool: &str) {
        self.0
            .configure(node(&format!("{pool}-1"), &[(POOL, pool)]));
    }

    /// Its newest pod runs there, and is charged there.
    #[track_caller]
    fn assert_runs_in(&self, workload: &str, pool: &str) {
        let node = self.pods(workload).last().and_then(|pod| pod.node.clone());
        assert_eq!(
            (node, self.flavor_of(workload)),
            (Some(format!("{pool}-1").into()), pool)
        );
    }

    fn short_flavors(&self) -> Vec<String> {
        let marks = self.0.report().short_flavors;
        Vec::from_iter(
            marks
                .iter()
                .map(|mark| format!("{}/{}", mark.namespace, mark.flavor)),
        )
    }
}

#[test]
fn a_child_that_names_its_parents_node_runs_from_the_room() {
    for may_read_nodes in [true, false] {
        let mut world = pools(Settings::default(), 300);
        for pool in ["x", "y"].into_iter().filter(|_| may_read_nodes) {
            world.add_node(pool);
        }
        world.run(bare("filler", "a", 1, 300));
        world.run(
            bare("runner", "a", 1, 100)
                .with(|own| own.reserve_for_children = resources(&[("cpu", 200)])),
        );
        world.delete("filler");
        world.pass(40);

        let parent = world.pods("runner")[0].name.clone();
        let child = bare("child", "", 1, 200).without_queue().pinned_to("y-1");
        world.run(child.with(|own| own.parent = Some(parent)));
        assert_eq!((world.running("child"), world.flavor_of("child")), (1, "y"));
        assert_eq!(world.used("a"), 300);
    }
}

#[test]
fn a_pinned_pod_waits_for_its_nodes_flavor_or_for_the_node() {
    let mut world = two_nodes(100);
    world.run(bare("first", "a", 1, 100).pinned_to("y-1"));
    world.assert_runs_in("first", "y");
    world.run(bare("second", "a", 1, 100).pinned_to("y-1"));
    world.assert_waits("second", &["InsufficientQuota"]);

    world.run(bare("early", "a", 1, 100).pinned_to("x-2"));
    world.assert_waits("early", &["NodeNotFound", "node x-2"]);
    world.0.configure(node("x-2", &[(POOL, "x")]));
    world.pass(4);
    assert_eq!((world.running("early"), world.flavor_of("early")), (1, "x"));
}

#[test]
fn a_replica_returns_to_its_volume() {
    for reach in [names::HOSTNAME_LABEL, POOL] {
        let mut world = two_nodes(100);
        world.run(bare("filler", "a", 1, 100));
        let kind = Kind::StatefulSet { ordered: true };
        let database = workload(kind, "database", "a", 1, 100).with_volumes_by(reach);
        world.run(database.clone());
        world.delete("filler");
        world.delete_pod("database");
        world.pass(60);
        world.assert_runs_in("database", "y");

        // Now neither a seat nor the engine's memory is left.
        world.run(database.scaled(0));
        world.pass(600);
        world.restart();
        world.run(database);
        world.assert_runs_in("database", "y");
    }
}

#[test]
fn a_volume_that_no_flavor_reaches_is_named() {
    let mut world = two_nodes(100);
    volume("data", only(POOL, "z"))
        .into_iter()
        .for_each(|fact| world.0.configure(fact));
    world.run(bare("lost", "a", 1, 100).mounting("data"));
    world.assert_waits("lost", &["NoMatchingFlavor", "reaches the pod's volume"]);
}

#[test]
fn a_recreated_replica_keeps_its_flavor() {
    let mut world = two_nodes(100);
    world.run(bare("filler", "a", 1, 100));
    world.run(deployment("web", "a", 1, 100));
    world.delete("filler");
    world.pass(40);
    world.delete_pod("web");
    world.pass(40);
    world.assert_runs_in("web", "y");
}

#[test]
fn a_running_pod_is_charged_where_its_node_belongs() {
    let mut world = only_y_has_a_node(Settings::default());
    world.run(bare("early", "", 1, 100).without_queue());
    world.0.configure(local_queue(names::DEFAULT_NAME, "a"));
    world.pass(4);
    world.assert_runs_in("early", "y");

    world.0.configure(node("y-1", &[(POOL, "x")]));
    world.pass(4);
    assert_eq!((world.flavor_of("early"), world.used("a")), ("x", 100));
    world.assert_evicted(&[]);
}

#[test]
fn the_flavors_of_two_groups_are_chosen_together() {
    let mut world = two_nodes(100);
    let node_labels = labels(&[(POOL, "y")]);
    world.flavor(
        "cards",
        Flavor {
            node_labels,
            ..Flavor::default()
        },
    );
    let mut resource_groups = cpu_group(&[("x", 100), ("y", 100)]);
    resource_groups.push(ResourceGroup {
        flavors: vec![flavor_quotas("cards", vec![quota(GPU, 1000)])],
    });
    world.queue(
        "a",
        ClusterQueue {
            resource_groups,
            ..queue(None, 0)
        },
    );
    world.run(
        bare("both", "a", 1, 0).with(|own| own.requests = resources(&[("cpu", 100), (GPU, 1000)])),
    );
    world.assert_runs_in("both", "y");
}

#[test]
fn the_successor_of_a_pod_that_found_no_node_takes_the_next_flavor() {
    let ready_timeout = Some(ReadyTimeout {
        timeout: secs(60),
        backoff_base: secs(10),
        backoff_max: secs(10),
        backoff_limit: None,
        keep_place: true,
    });
    let mut world = only_y_has_a_node(Settings {
        ready_timeout,
        ..Settings::default()
    });
    world.run(deployment("web", "a", 1, 100));
    assert_eq!(world.flavor_of("web"), "x");
    world.pass(60);
    // The witness is gone by now, and its successor has not been released.
    world.restart();
    world.assert_runs_in("web", "y");
    world.assert_evicted(&[("web", 1)]);
}

#[test]
fn a_mark_holds_for_one_namespace_and_for_a_while() {
    let mut world = only_y_has_a_node(Settings::default());
    world.0.configure(elsewhere(namespace(true)));
    world.0.configure(elsewhere(local_queue("a", "a")));
    world.run(bare("stranded", "a", 1, 50));
    world.pass(290);
    assert!(world.short_flavors().is_empty());
    world.pass(10);
    assert_eq!(world.short_flavors(), ["team/x"]);
    world.assert_warned(&world.pods("stranded")[0].name, "no node in flavor x");

    world.run(bare("next", "a", 1, 50));
    world.assert_runs_in("next", "y");
    world.run(bare("neighbour", "a", 1, 50).with(|own| own.namespace = OTHER_NAMESPACE.into()));
    assert_eq!(world.flavor_of("neighbour"), "x");

    world.delete("stranded");
    world.delete("neighbour");
    world.restart();
    assert_eq!(world.short_flavors(), ["team/x"]);
    world.pass(900);
    world.run(bare("later", "a", 1, 50));
    assert_eq!(world.flavor_of("later"), "x");
}

#[test]
fn a_pool_that_scales_from_zero_gets_its_first_pod() {
    let mut world = only_y_has_a_node(Settings::default());
    world.quotas(200, 0);
    world.run(bare("first", "a", 1, 100));
    world.pass(400);
    // A short flavor is still better than none.
    world.run(bare("second", "a", 1, 100));
    assert_eq!(
        (world.flavor_of("second"), world.short_flavors().len()),
        ("x", 1)
    );

    world.add_node("x");
    world.pass(4);
    world.assert_runs_in("first", "x");
    assert!(world.short_flavors().is_empty());
}

#[test]
fn a_pod_whose_node_has_gone_keeps_its_charge_until_the_node_is_back() {
    let mut world = two_nodes(100);
    world.run(bare("orphan", "a", 1, 100));
    world.0.configure(item(ItemKind::Node, "x-1", None));
    world.pass(4);
    assert_eq!((world.flavor_of("orphan"), world.used("a")), ("x", 100));
    world.0.configure(node("x-1", &[(POOL, "y")]));
    world.pass(4);
    assert_eq!(world.flavor_of("orphan"), "y");
}

#[test]
fn a_jobs_room_stays_in_the_flavor_where_its_pods_freed_quota() {
    let mut world = pools(
        Settings {
            frameworks: Frameworks::jobs(),
            ..Settings::default()
        },
        0,
    );
    world.quotas(200, 100);
    let kind = Kind::Job {
        completions: 4,
        gang: false,
    };
    let sweep = workload(kind, "sweep", "a", 3, 100).with_job(|job| job.min_parallelism = Some(2));
    // Its extra goes to `y`, which has no node, and so outlasts the others.
    world.add_node("x");
    world.run(sweep.runs_for(10));
    world.run(bare("rival", "a", 1, 200));
    world.pass(6);
    assert_eq!((world.running("sweep"), world.running("rival")), (1, 0));
}
