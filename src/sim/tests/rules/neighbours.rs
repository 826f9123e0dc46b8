//! One tenant's trouble stays that tenant's.

use super::*;
use crate::engine::facts::{OwnerKind, OwnerRef};

/// A pod group whose pods each have a controller of their own, and names of that length.
fn apply_group(world: &mut World, size: u32, name_length: usize) {
    for number in 0..size {
        let name = format!("{number:x>name_length$}");
        let owner = OwnerRef::new(
            OwnerKind::Runner,
            name.as_str().into(),
            format!("{number:036}").into(),
        );
        let member = bare(&name, "a", 1, 1).in_group("group", size).priority(1);
        world
            .0
            .apply(member.with(|template| template.controller = Some(owner)));
    }
    world.pass(60);
}

#[test]
fn a_records_size_follows_its_pods_and_not_their_product() {
    let mut world = World::single(queue(None, 200).preempting()).unchecked();
    world.run(deployment("low", "a", 200, 1));
    apply_group(&mut world, 200, 8);
    assert_eq!(world.evictions(), 200);
    let sizes = world
        .0
        .cluster
        .objects
        .values()
        .filter_map(|fact| match fact {
            Fact::Record(record) => Some(serde_json::to_string(&record.spec).unwrap().len()),
            _ => None,
        });
    assert!(sizes.max().unwrap() < 200 << 10);
}

#[test]
fn a_preemption_that_could_not_be_recorded_names_the_limit() {
    let mut world = World::single(queue(None, 100).preempting()).unchecked();
    world.run(deployment("low", "a", 1, 100));
    apply_group(&mut world, 25, 60_000);
    world.assert_waits(&format!("{:x>60000}", 0), &["1280 KiB"]);
    world.assert_evicted(&[]);
}

#[test]
fn a_claimant_whose_release_would_be_refused_evicts_nobody() {
    for is_hung in [false, true] {
        let mut world = World::single(queue(None, 100).preempting());
        [namespace(true), local_queue("a", "a")]
            .map(elsewhere)
            .into_iter()
            .for_each(|fact| world.0.configure(fact));
        world.run(deployment("low", "a", 1, 100));
        match is_hung {
            true => world.0.driver.faults.hung = Some(OTHER_NAMESPACE.into()),
            false => world.0.driver.faults.denied.push("doomed".into()),
        }
        world.run(
            bare("doomed", "a", 1, 100)
                .priority(2)
                .with(|template| template.namespace = OTHER_NAMESPACE.into()),
        );
        world.pass(60);
        world.assert_evicted(&[]);
        world.run(bare("urgent", "a", 1, 100).priority(1));
        assert_eq!(world.running("urgent"), 1);
    }
}

#[test]
fn a_namespace_whose_writes_hang_holds_up_no_other() {
    let mut world = World::single(queue(None, 100).preempting());
    world.queue("hung", queue(None, 6000));
    [namespace(true), local_queue("hung", "hung")]
        .map(elsewhere)
        .into_iter()
        .for_each(|fact| world.0.configure(fact));
    world.0.driver.faults.hung = Some(OTHER_NAMESPACE.into());
    world.run(
        bare("stuck", "hung", 100, 100)
            .with(|template| template.namespace = OTHER_NAMESPACE.into()),
    );
    for round in 0..3 {
        let (fits, large) = (format!("fits-{round}"), format!("large-{round}"));
        world.0.apply(bare(&large, "a", 1, 500));
        world.0.apply(bare(&fits, "a", 1, 100).priority(round));
        world.pass_millis(2200);
        assert_eq!(world.running(&fits), 1);
        world.assert_waits(&large, &["ExceedsMaximumQuota"]);
    }
}
