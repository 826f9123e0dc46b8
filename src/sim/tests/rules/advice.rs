//! The raise of quota that `why` advises.

use std::sync::Arc;

use super::*;
use crate::engine::spec::{MaxBypass, ResourceGroup};
use crate::engine::{Engine, Remedy, Trials};

impl World {
    /// For the workload's last gated pod, as in `100m cpu in standard`.
    fn advised_raise(&self, workload: &str) -> Vec<String> {
        let (facts, now) = (self.0.facts(), self.0.now());
        let settings = self.0.driver.settings.clone();
        let mut engine = Engine::new(settings.clone());
        (facts.iter()).for_each(|fact| _ = engine.handle(now, fact.clone()));
        let survey = engine.survey(now);
        let pod = self.pods(workload).into_iter().rfind(|pod| pod.gated);
        let uid = &pod.expect("a pod is gated").uid;
        let view = survey.pods.iter().find(|view| view.pod.uid == *uid);
        let remedies = Trials::new(facts, settings, now).remedies(&survey, view.unwrap());
        let lacks = remedies.into_iter().flat_map(|remedy| match remedy {
            Remedy::Raise { amounts, .. } => amounts,
            _ => Vec::new(),
        });
        lacks
            .map(|lack| format!("{} {} in {}", lack.amount, lack.resource, lack.flavor))
            .collect()
    }
}

#[test]
fn a_pod_behind_another_is_advised_the_flavors_that_it_would_get() {
    let mut world = World::new();
    for (name, zone) in [(FLAVOR, "east"), ("far", "west"), ("near", "east")] {
        let flavor = Flavor {
            node_labels: labels(&[("zone", zone)]),
            ..Flavor::default()
        };
        world.flavor(name, flavor);
    }
    let mut spec = queue(None, 1000);
    let flavors = ["far", "near"].map(|name| flavor_quotas(name, vec![quota("memory", 200)]));
    spec.resource_groups.push(ResourceGroup {
        flavors: flavors.into(),
    });
    spec.max_bypass = MaxBypass(secs(1));
    world.queue("a", spec);
    for (name, memory) in [("holder", 100), ("earlier", 200), ("later", 100)] {
        let requests = resources(&[("cpu", 100), ("memory", memory)]);
        let pod = bare(name, "a", 1, 100).with(|pod| (pod.requests, pod.finite) = (requests, true));
        world.run(pod);
    }
    world.assert_waits("later", &["BehindEarlierPod"]);
    let raise = world.advised_raise("later");
    assert!(raise.contains(&"200m memory in near".into()), "{raise:?}");
}

#[test]
fn a_raise_covers_whoever_would_use_it_to_preempt_the_pods_job() {
    let mut world = jobs::world(queue(None, 200).preempting());
    let train = job("train", "a", 3, 100);
    world.run(train.scaled(2));
    world.run(train);
    world.run(bare("urgent", "a", 1, 300).priority(1));
    world.assert_waits("train", &["InsufficientQuota"]);
    let raise = world.advised_raise("train");
    assert_eq!(raise, [format!("400m cpu in {FLAVOR}")]);
}

#[test]
fn a_raise_covers_a_pod_that_has_inherited_the_same_place_in_line() {
    let mut world = jobs::world(queue(None, 200));
    let both = ["one", "other"].map(|name| job(name, "a", 2, 100));
    both.iter().for_each(|job| world.0.apply(job.scaled(1)));
    world.pass(4);
    both.into_iter().for_each(|job| world.run(job));
    for name in ["one", "other"] {
        assert_eq!(world.advised_raise(name), [format!("200m cpu in {FLAVOR}")]);
    }
}

#[test]
fn a_raise_counts_on_no_room_that_a_job_has_lost() {
    let mut world = jobs::world(queue(None, 200));
    world.0.apply(job("job", "a", 1, 100));
    world.0.driver.faults.write_lag = secs(2);
    while world.pods("job").is_empty() {
        world.pass_millis(1);
    }
    world.0.cluster.edit_pod("job-1", |pod| {
        Arc::make_mut(&mut pod.template).requests = resources(&[("cpu", 250)])
    });
    world.run(bare("urgent", "a", 1, 250).priority(1));
    world.pass(20);
    let raise = world.advised_raise("job");
    assert_eq!(raise, [format!("300m cpu in {FLAVOR}")]);
}
