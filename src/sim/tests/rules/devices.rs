//! Devices that pods claim are charged like any other resource.

use super::*;
use crate::api::usage::Period;
use crate::engine::items::{Allocation, DeviceClaim, ItemKind};
use crate::engine::spec::Allowance;

/// The classes `gpu` and `spare` both count as `gpu`. The checker knows nothing of devices, so the
/// random test of them has a judge of its own.
fn with_gpus(count: i128) -> World {
    let device_classes = labels(&[(GPU, GPU), ("spare", GPU)]);
    let mut world = World::with(Settings {
        device_classes,
        ..Settings::default()
    })
    .unchecked();
    world.queue("a", gpu_queue(None, count).preempting());
    world
        .0
        .configure(device_class(GPU, Some("example.com/gpu")));
    world.0.configure(device_class("spare", None));
    world
}

fn pods(name: &str, count: u32) -> Workload {
    bare(name, "a", count, 0)
}

fn allocated(count: u32) -> DeviceClaim {
    let allocation = Allocation {
        devices: [(GPU, count)].into_iter().collect(),
        affinity: Vec::new(),
    };
    DeviceClaim {
        allocation: Some(allocation),
        ..devices(&[(GPU, count)])
    }
}

impl World {
    fn template(&mut self, name: &str, alternatives: &[(&str, u32)]) {
        self.0
            .configure(claim(ItemKind::ClaimTemplate, name, devices(alternatives)));
    }

    fn claim(&mut self, name: &str, devices: DeviceClaim) {
        self.0.configure(claim(ItemKind::Claim, name, devices));
        self.pass(4);
    }

    /// The pod's status names the claim `made` for its entry.
    fn note_claim(&mut self, workload: &str, entry: &str) {
        let name = self.pods(workload)[0].name.clone();
        self.0.cluster.edit_pod(&name, |pod| {
            pod.scheduling.get_or_insert_default().claims = labels(&[(entry, "made")]);
        });
    }

    fn gpus(&mut self) -> i128 {
        self.0.driver.engine().unwrap().audit().unwrap();
        self.used("a") / 1000
    }
}

#[test]
fn claims_from_a_template_are_charged_to_each_pod() {
    let mut world = with_gpus(6);
    world.template("four", &[(GPU, 4)]);
    world.run(pods("train", 2).claiming("four"));
    world.restart();
    assert_eq!((world.running("train"), world.gpus()), (1, 4));
    world.assert_waits("train", &["InsufficientQuota", "gpu"]);
}

#[test]
fn alternatives_are_charged_at_their_most_until_one_is_allocated() {
    let mut world = with_gpus(6);
    world.template("either", &[(GPU, 1), ("spare", 4)]);
    world.run(pods("train", 1).claiming("either"));
    assert_eq!(world.gpus(), 4);
    world.note_claim("train", "either");
    world.claim("made", allocated(1));
    assert_eq!(world.gpus(), 1);
}

#[test]
fn a_claim_that_is_swapped_after_the_release_is_charged_for_what_it_got() {
    let mut world = with_gpus(6);
    world.template("two", &[(GPU, 2)]);
    world.run(pods("sly", 1).claiming("two"));
    world.note_claim("sly", "two");
    // Until it has devices it could be swapped again, so a smaller one frees nothing.
    world.claim("made", devices(&[(GPU, 1)]));
    assert_eq!(world.gpus(), 2);
    world.claim("made", allocated(5));
    world.restart();
    world.run(pods("honest", 1).claiming("two"));
    assert_eq!((world.running("honest"), world.gpus()), (0, 5));
}

#[test]
fn an_extended_resource_counts_as_the_class_behind_it() {
    let mut world = with_gpus(3);
    for (name, resource) in [
        ("named", "example.com/gpu"),
        ("implied", "deviceclass.resource.kubernetes.io/spare"),
    ] {
        world.run(pods(name, 1).with(|own| own.requests = resources(&[(resource, 2000)])));
    }
    assert_eq!(world.gpus(), 2);
    world.assert_waits("implied", &["InsufficientQuota", "gpu"]);
}

#[test]
fn a_shared_claim_is_charged_once_until_its_last_user_has_stopped() {
    let mut world = with_gpus(4);
    world.claim("common", devices(&[(GPU, 4)]));
    world.template("one", &[(GPU, 1)]);
    world.run(pods("first", 2).sharing("common"));
    world.run(pods("last", 1).sharing("common"));
    world.run(pods("other", 1).claiming("one"));
    assert_eq!(
        (world.running("first"), world.running("last"), world.gpus()),
        (2, 1, 4)
    );

    world.delete("first");
    world.restart();
    assert_eq!((world.running("other"), world.gpus()), (0, 4));
    world.delete("last");
    world.pass(40);
    assert_eq!((world.running("other"), world.gpus()), (1, 1));
}

#[test]
fn the_users_of_a_shared_claim_are_evicted_together_or_not_at_all() {
    for (last_priority, evicted) in [(0, &[("first", 1), ("last", 1)][..]), (9, &[])] {
        let mut world = with_gpus(4);
        world.claim("common", devices(&[(GPU, 4)]));
        world.template("one", &[(GPU, 1)]);
        world.run(pods("first", 1).sharing("common"));
        world.run(pods("last", 1).sharing("common").priority(last_priority));
        world.run(pods("urgent", 1).claiming("one").priority(5));
        world.pass(40);
        world.assert_evicted(evicted);
        assert_eq!(world.running("urgent"), evicted.len() / 2);
    }
}

#[test]
fn a_pod_waits_for_a_missing_template_and_class() {
    let mut world = with_gpus(4);
    world.0.configure(item(ItemKind::DeviceClass, GPU, None));
    world.run(pods("early", 1).claiming("two"));
    world.assert_waits(
        "early",
        &["ResourceClaimNotFound", "ResourceClaimTemplate two"],
    );
    world.template("two", &[(GPU, 2)]);
    world.pass(4);
    world.assert_waits("early", &["DeviceClassNotFound", "DeviceClass gpu"]);
    world.0.configure(device_class(GPU, None));
    world.pass(4);
    assert_eq!((world.running("early"), world.gpus()), (1, 2));
}

#[test]
fn devices_that_cannot_be_charged_are_reported_and_block_nothing() {
    let mut world = with_gpus(0);
    world.0.configure(device_class("nic", None));
    world.template("network", &[("nic", 2)]);
    world.run(deployment("unmapped", "a", 1, 0).claiming("network"));
    world
        .0
        .configure(Fact::Readable(ItemKind::ClaimTemplate, false));
    world.run(deployment("unread", "a", 1, 0).claiming("hidden"));
    for (name, cause) in [("unmapped", "DeviceClass nic"), ("unread", "may not read")] {
        assert_eq!(world.running(name), 1);
        let owner = world.pods(name)[0].template.controller.clone().unwrap();
        world.assert_warned(&owner.name, cause);
    }
}

#[test]
fn a_spent_allowance_keeps_out_the_users_of_a_shared_claim() {
    let (mut world, mut spec) = (with_gpus(4), gpu_queue(None, 4));
    spec.time.allowance = Some(Allowance {
        hours: resources(&[(GPU, 0)]),
        period: Period::Day,
    });
    world.queue("a", spec);
    world.claim("common", devices(&[(GPU, 2)]));
    world.run(pods("user", 1).sharing("common"));
    world.assert_waits("user", &["AllowanceSpent"]);
}
