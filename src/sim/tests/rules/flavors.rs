//! Which flavor a pod gets.

use super::*;
use crate::engine::selector::{Requirement, Selector, Taint, Test, Toleration};
use crate::engine::spec::{Fungibility, ResourceGroup};

fn pool(name: &str) -> Flavor {
    Flavor {
        node_labels: labels(&[("pool", name)]),
        ..Flavor::default()
    }
}

fn two_pools(first: Flavor) -> World {
    let mut world = World::single(ClusterQueue {
        resource_groups: cpu_group(&[("spot", 100), ("steady", 100)]),
        ..queue(None, 0)
    });
    world.flavor("spot", first);
    world.flavor("steady", pool("steady"));
    world
}

fn term(key: &str, value: &str) -> Selector {
    Selector(vec![Requirement {
        key: key.into(),
        test: Test::In(vec![value.into()]),
    }])
}

#[test]
fn flavors_fill_in_order_and_pin_the_pod() {
    let mut world = two_pools(pool("spot"));
    world.run(bare("first", "a", 1, 100));
    world.run(bare("second", "a", 1, 100));
    assert_eq!(
        (world.flavor_of("first"), world.flavor_of("second")),
        ("spot", "steady")
    );
    assert_eq!(
        world.pods("second")[0].template.node_selector,
        labels(&[("pool", "steady")])
    );
}

#[test]
fn affinity_is_judged_only_on_the_flavors_keys() {
    let mut world = two_pools(pool("spot"));
    world.run(bare("picky", "a", 1, 10).with(|t| t.node_affinity = vec![term("pool", "steady")]));
    world.run(
        bare("either", "a", 1, 10)
            .with(|t| t.node_affinity = vec![term("pool", "steady"), term("disk", "ssd")]),
    );
    world.run(bare("nowhere", "a", 1, 10).with(|t| t.node_selector = labels(&[("pool", "other")])));
    assert_eq!(
        (world.flavor_of("picky"), world.flavor_of("either")),
        ("steady", "spot")
    );
    world.assert_waits("nowhere", &["NoMatchingFlavor", "spot has another pool"]);
}

#[test]
fn a_taint_needs_the_pods_toleration_or_the_flavors_own() {
    let taints = vec![Taint {
        key: "spot".into(),
        value: "yes".into(),
        effect: "NoSchedule".into(),
    }];
    let toleration = Toleration {
        key: "spot".into(),
        value: None,
        effect: "".into(),
        seconds: None,
    };
    let mut world = two_pools(Flavor {
        taints: taints.clone(),
        ..pool("spot")
    });
    world.run(bare("wary", "a", 1, 10));
    world.run(bare("tolerant", "a", 1, 10).with(|t| t.tolerations.push(toleration.clone())));
    assert_eq!(
        (world.flavor_of("wary"), world.flavor_of("tolerant")),
        ("steady", "spot")
    );

    world.flavor(
        "spot",
        Flavor {
            taints,
            tolerations: vec![toleration.clone()],
            ..pool("spot")
        },
    );
    world.run(bare("helped", "a", 1, 10));
    world.run(bare("twice", "a", 1, 10).with(|t| t.tolerations.push(toleration.clone())));
    for name in ["helped", "twice"] {
        assert_eq!(
            world.pods(name)[0].template.tolerations,
            std::slice::from_ref(&toleration)
        );
    }
}

#[test]
fn flavors_of_different_groups_must_agree_on_node_labels() {
    let mut spec = ClusterQueue {
        resource_groups: cpu_group(&[("steady", 100)]),
        ..queue(None, 0)
    };
    let counted = |name| flavor_quotas(name, vec![quota("pods", 1000)]);
    spec.resource_groups.push(ResourceGroup {
        flavors: vec![counted("spot"), counted(FLAVOR)],
    });
    let mut world = two_pools(pool("spot"));
    world.queue("a", spec);
    world.run(bare("pair", "a", 2, 10));
    assert_eq!(
        &**world
            .record("pair")
            .charged_to
            .as_ref()
            .unwrap()
            .flavors
            .get("pods")
            .unwrap(),
        FLAVOR
    );
    world.assert_waits("pair", &["needs 1 pods"]);
}

/// `spot` needs a victim, `shared` needs borrowing, and `steady` (if listed) is free.
fn choice(fungibility: Fungibility, order: &[&str]) -> String {
    let mut world = World::new();
    order.iter().for_each(|name| world.flavor(name, pool(name)));
    let quotas: Vec<_> = order
        .iter()
        .map(|name| (*name, if *name == "shared" { 0 } else { 100 }))
        .collect();
    world.cohort(
        "c",
        Cohort {
            resource_groups: cpu_group(&[("shared", 100)]),
            ..Cohort::default()
        },
    );
    world.queue(
        "a",
        ClusterQueue {
            resource_groups: cpu_group(&quotas),
            fungibility,
            ..queue(Some("c"), 0).preempting()
        },
    );
    world.run(bare("low", "a", 1, 100).with(|t| t.node_selector = labels(&[("pool", "spot")])));
    world.run(bare("pod", "a", 1, 100).priority(1));
    world.flavor_of("pod").into()
}

#[test]
fn fungibility_decides_between_borrowing_preempting_and_the_next_flavor() {
    let default = Fungibility::default();
    let next = Fungibility {
        try_next_before_borrowing: true,
        ..default
    };
    assert_eq!(choice(default, &["spot", "shared", "steady"]), "shared");
    assert_eq!(choice(next, &["spot", "shared", "steady"]), "steady");
    assert_eq!(
        choice(
            Fungibility {
                stop_at_preemption: true,
                ..default
            },
            &["spot", "shared"]
        ),
        "spot"
    );
    assert_eq!(choice(next, &["spot", "shared"]), "shared");
    assert_eq!(
        choice(
            Fungibility {
                prefer_preemption: true,
                ..next
            },
            &["shared", "spot"]
        ),
        "spot"
    );
}
