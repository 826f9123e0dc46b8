//! Jobs of other kinds that podgate suspends and resumes, and the pod groups of gang schedulers.

use std::sync::Arc;

use super::*;
use crate::api::Frameworks;
use crate::engine::facts::Milestone::Ready;
use crate::engine::facts::{Owner, OwnerKind, OwnerRef, PodSet, Reading, Shape};
use crate::sim::tests::operated::{set, suspendable};

fn world(spec: ClusterQueue) -> World {
    let settings = Settings {
        frameworks: Frameworks::all(),
        ..Settings::default()
    };
    let mut world = World::with(settings).unchecked();
    world.queue("a", spec.preempting());
    world
}

impl World {
    fn submit(&mut self, name: &str, sets: Vec<PodSet>) {
        suspendable(name, "a", sets)
            .into_iter()
            .for_each(|own| self.0.apply(own));
        self.pass(4);
    }

    fn waits_suspended(&self, name: &str) -> Option<&str> {
        let (job, _) = self
            .0
            .suspended_jobs()
            .find(|(job, _)| &*job.name == name)?;
        job.waiting.as_deref()
    }
}

#[test]
fn a_job_waits_without_pods_for_all_its_sets_and_its_room() {
    let mut world = world(queue(None, 600));
    world.run(bare("first", "a", 1, 200).runs_for(20));
    let submitter = set("submitter", 1, 150).after(1, Ready);
    world.submit(
        "x",
        vec![set("head", 1, 50), set("worker", 3, 100), submitter],
    );
    assert!(
        world
            .waits_suspended("x")
            .unwrap()
            .contains("needs 500m cpu")
    );
    assert_eq!(
        (
            world.pods("x-head").len(),
            world.0.report().cluster_queues[0].counts.pending
        ),
        (0, 1)
    );
    world.pass(30);
    assert_eq!(
        ["x-head", "x-worker", "x-submitter"].map(|set| world.running(set)),
        [1, 3, 1]
    );
    assert_eq!(
        (
            world.used("a"),
            world.count(|event| matches!(event, Event::Resumed(_)))
        ),
        (500, 1)
    );
}

#[test]
fn each_sets_room_has_its_own_flavor_also_after_a_restart_and_expires() {
    let mut world = world(ClusterQueue {
        resource_groups: cpu_group(&[("small", 50), ("large", 300)]),
        ..queue(None, 0)
    });
    ["small", "large"]
        .iter()
        .for_each(|name| world.flavor(name, Flavor::default()));
    let top = suspendable("x", "a", vec![set("head", 1, 50), set("worker", 3, 100)]).remove(0);
    world.run(top);
    world.restart();
    world.run(bare("rival", "a", 1, 50));
    assert_eq!((world.used("a"), world.running("rival")), (350, 0));
    world.pass(30);
    assert_eq!((world.used("a"), world.running("rival")), (50, 1));
}

#[test]
fn a_job_shrinks_and_is_then_suspended_whole_and_comes_back() {
    let mut world = world(queue(None, 450));
    world.submit(
        "x",
        vec![set("head", 1, 50), set("worker", 4, 100).at_least(2)],
    );
    world.run(bare("small", "a", 1, 100).priority(1).runs_for(30));
    assert_eq!(
        (world.running("x-worker"), world.waits_suspended("x")),
        (3, None)
    );
    world.run(bare("large", "a", 1, 300).priority(1).runs_for(20));
    world.pass(2);
    assert!(world.waits_suspended("x").is_some() && world.pods("x-worker").is_empty());
    world.pass(60);
    assert_eq!((world.running("x-head"), world.running("x-worker")), (1, 4));
}

#[test]
fn a_refused_resumption_holds_no_quota_for_any_set() {
    let mut world = world(queue(None, 400));
    world.0.driver.faults.denied = vec!["x".into()];
    world.submit("x", vec![set("head", 1, 100), set("worker", 3, 100)]);
    assert!(
        world
            .waits_suspended("x")
            .unwrap()
            .starts_with("ReleaseRefused")
    );
    assert_eq!(world.used("a"), 0);
    world.0.driver.faults.denied.clear();
    world.pass(70);
    assert_eq!(world.running("x-worker"), 3);
}

#[test]
fn a_pause_is_never_undone() {
    let mut world = world(queue(None, 400));
    world.submit("x", vec![set("head", 1, 100), set("worker", 3, 100)]);
    world.0.cluster.set_suspended(world.index("x"), true);
    world.pass(120);
    assert_eq!(world.used("a"), 0);
    world.assert_warned("x", "did not suspend the JobSet");
}

#[test]
fn a_pod_groups_minimum_starts_together_and_the_rest_singly() {
    let mut world = world(queue(None, 400));
    let group = |name: &str| OwnerRef {
        api_version: "scheduling.x-k8s.io/v1alpha1".into(),
        kind_name: "PodGroup".into(),
        ..OwnerRef::new(OwnerKind::Other, name.into(), "".into())
    };
    let members = |name: &str, count| {
        bare(name, "a", count, 100).with(|pod| pod.scheduler_group = Some(Box::new(group(name))))
    };
    world.run(members("early", 1));
    world.assert_waits("early", &["PodGroup early", "does not exist"]);

    let shape = Some(Arc::new(Shape::whole(vec![set("", 3, 0)], 1)));
    let found = Ok(Owner {
        shape,
        ..Owner::default()
    });
    world.0.configure(Fact::Reading(Box::new(Reading {
        namespace: NAMESPACE.into(),
        owner: group("g"),
        found,
    })));
    world.run(members("g", 2));
    world.assert_waits("g", &["2 of 3"]);
    world.run(members("g", 5));
    assert_eq!(world.running("g"), 4);
}
