//! What pods inherit from owners of any kind.

use super::*;
use crate::api::names;
use crate::engine::facts::{Owner, OwnerKind, OwnerRef, Reading, Terms, Unread};

fn custom(name: &str) -> OwnerRef {
    OwnerRef {
        api_version: "example.com/v1".into(),
        kind_name: "Experiment".into(),
        ..OwnerRef::new(OwnerKind::Other, name.into(), name.into())
    }
}

fn owned(name: &str, owner: &str, count: u32) -> Workload {
    bare(name, "", count, 100)
        .without_queue()
        .with(|template| template.controller = Some(custom(owner)))
}

fn world(frameworks: &str) -> World {
    let frameworks = frameworks.parse().unwrap();
    let mut world = World::with(Settings {
        frameworks,
        ..Settings::default()
    });
    world.queue("a", queue(None, 100));
    world
}

impl World {
    fn owner(&mut self, name: &str, found: Result<Owner, Unread>) {
        let (namespace, owner) = (NAMESPACE.into(), custom(name));
        self.0.configure(Fact::Reading(Box::new(Reading {
            namespace,
            owner,
            found,
        })));
    }
}

fn with_labels(entries: &[(&str, &str)], above: Option<&str>) -> Result<Owner, Unread> {
    Ok(Owner {
        labels: labels(entries),
        controller: above.map(custom),
        ..Owner::default()
    })
}

#[test]
fn the_highest_owner_that_is_covered_names_the_queue() {
    let mut world = world("Experiment.v1.example.com");
    world.owner("top", with_labels(&[(names::QUEUE_LABEL, "a")], None));
    world.owner(
        "middle",
        with_labels(&[(names::QUEUE_LABEL, "other")], Some("top")),
    );
    world.run(owned("pods", "middle", 3));
    assert_eq!((world.running("pods"), world.used("a")), (1, 100));
}

#[test]
fn a_labelled_owner_that_is_not_covered_is_told_the_setting() {
    let mut world = world("batch/job");
    world.owner("top", with_labels(&[(names::QUEUE_LABEL, "a")], None));
    world.owner("middle", with_labels(&[], Some("top")));
    world.run(owned("pods", "middle", 3));
    assert_eq!((world.running("pods"), world.used("a")), (3, 0));
    world.assert_warned("top", "add Experiment.v1.example.com to --frameworks");
}

#[test]
fn a_broken_chain_troubles_only_its_own_pod() {
    let mut world = world("all");
    world.owner("forbidden", Err(Unread::Forbidden));
    world.owner("malformed", Err(Unread::Malformed("no such kind".into())));
    world.owner("hen", with_labels(&[], Some("egg")));
    world.owner("egg", with_labels(&[], Some("hen")));
    for (owner, warned, part) in [
        ("forbidden", "forbidden", "may not be read"),
        ("malformed", "malformed", "no such kind"),
        ("gone", "of-gone", "does not exist"),
        ("hen", "of-hen", "cycle"),
    ] {
        let name = format!("of-{owner}");
        world.run(
            owned(&name, owner, 1)
                .label(names::QUEUE_LABEL, "a")
                .runs_for(1),
        );
        assert_eq!(
            world
                .record(&name)
                .charged_to
                .as_ref()
                .unwrap()
                .cluster_queue,
            "a".into()
        );
        world.assert_warned(warned, part);
    }
}

#[test]
fn a_released_pod_keeps_the_limit_that_it_was_released_under() {
    let limit = |seconds| {
        with_labels(
            &[
                (names::QUEUE_LABEL, "a"),
                (names::MAX_EXEC_TIME_LABEL, seconds),
            ],
            None,
        )
    };
    let mut world = world("all");
    world.owner("owner", limit("100"));
    world.run(owned("pod", "owner", 1));
    world.owner("owner", limit("1"));
    world.restart();
    assert_eq!(world.running("pod"), 1);
    world.pass(70);
    world.assert_evicted(&[("pod", 1)]);
}

#[test]
fn an_owner_can_protect_its_pods_unless_they_say_otherwise() {
    let protected = |name| Workload {
        terms: Terms {
            preemptible: Some(false),
            ..Terms::default()
        },
        ..deployment(name, "a", 1, 100)
    };
    let mut world = World::single(queue(None, 200).preempting());
    world.run(protected("willing").with(|template| template.declared_preemptible = true));
    world.run(protected("safe"));
    world.run(bare("urgent", "a", 2, 100).priority(1));
    world.assert_evicted(&[("willing", 1)]);
}
