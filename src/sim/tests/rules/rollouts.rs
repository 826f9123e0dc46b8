//! Rollouts of a service that is larger than its quota.

use super::*;
use crate::engine::spec::RolloutPolicy;
use crate::sim::Kind;

/// Replicas, `maxSurge` and `maxUnavailable`, in a quota for three.
const SHAPES: [(u32, u32, u32); 4] = [(4, 1, 1), (4, 0, 1), (4, 1, 0), (10, 3, 2)];

fn roll_out(
    rollout: RolloutPolicy,
    (replicas, max_surge, max_unavailable): (u32, u32, u32),
    becomes_ready: bool,
) -> World {
    let mut world = World::single(ClusterQueue {
        rollout,
        ..queue(None, 300)
    });
    let web = workload(
        Kind::Deployment {
            max_surge,
            max_unavailable,
        },
        "web",
        "a",
        replicas,
        100,
    );
    world.run(web.clone());
    let mut next = web.next_version().label("version", "2");
    next.behaviour.becomes_ready = becomes_ready;
    world.run(next);
    world.pass(120);
    world
}

/// How many pods of the old and of the new version run.
fn versions(world: &World) -> (usize, usize) {
    let released = world.pods("web").into_iter().filter(|pod| !pod.gated);
    let new = released
        .filter(|pod| pod.template.labels.get("version").is_some())
        .count();
    (world.running("web") - new, new)
}

#[test]
fn the_replicas_that_fit_are_replaced() {
    for policy in [RolloutPolicy::Swap, RolloutPolicy::Overdraft] {
        for shape in SHAPES {
            let world = roll_out(policy, shape, true);
            assert_eq!(versions(&world), (0, 3), "{policy:?} {shape:?}");
            assert!(world.evictions() <= 3, "{policy:?} {shape:?}");
            assert_eq!(world.used("a"), 300);
        }
    }
}

#[test]
fn a_broken_image_costs_one_replica_or_none() {
    for (policy, old) in [(RolloutPolicy::Swap, 2), (RolloutPolicy::Overdraft, 3)] {
        for shape in SHAPES {
            assert_eq!(
                versions(&roll_out(policy, shape, false)).0,
                old,
                "{policy:?} {shape:?}"
            );
        }
    }
}

#[test]
fn a_queue_that_waits_names_the_deadlock() {
    for shape in SHAPES {
        let world = roll_out(RolloutPolicy::Wait, shape, true);
        world.assert_waits("web", &["RolloutDeadlock"]);
        assert_eq!(versions(&world), (3, 0));
    }
}
