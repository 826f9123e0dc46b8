//! Doing what `why` advises starts the pod, in whatever state a random run has come to rest.

use std::panic::catch_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::scenario::{Action, Scenario};
use super::{LONGEST_WAIT, Run, failing_seeds, seeds};
use crate::api::{Quantity, names};
use crate::engine::facts::Fact;
use crate::engine::{Engine, PodView, Reason, Recorded, Remedy, Trials};
use crate::sim::{Event, Simulation};

/// How often each kind of remedy was followed, and how often pods ahead were part of one.
#[derive(Default)]
struct Counts([AtomicUsize; 4]);

fn follow(sim: &mut Simulation, view: &PodView, remedy: &Remedy, counts: &Counts) {
    let count = |kind: usize| _ = counts.0[kind].fetch_add(1, Ordering::Relaxed);
    let pod = sim
        .cluster
        .pods
        .iter()
        .find(|(_, stored)| stored.pod.uid == view.pod.uid);
    match (remedy, pod.map(|(number, _)| *number)) {
        (
            Remedy::Raise {
                cluster_queue,
                amounts,
                ahead,
            },
            _,
        ) => {
            count(usize::from(!ahead.is_empty()));
            let queue = sim.facts().into_iter().find_map(|fact| match fact {
                Fact::ClusterQueue(name, queue) if name == *cluster_queue => queue,
                _ => None,
            });
            let mut queue = queue.expect("advice names a queue that exists");
            for lack in amounts {
                let mut flavors = queue
                    .resource_groups
                    .iter_mut()
                    .flat_map(|group| &mut group.flavors);
                let quotas = &mut flavors
                    .find(|flavor| flavor.name == lack.flavor)
                    .expect("it lists the flavor")
                    .resources;
                let quota = quotas
                    .iter_mut()
                    .find(|quota| quota.resource == lack.resource)
                    .expect("and the resource");
                quota.nominal =
                    Quantity::from_millis(quota.nominal.millis() + lack.amount.millis());
            }
            sim.configure(Fact::ClusterQueue(cluster_queue.clone(), Some(queue)));
        }
        (Remedy::Shrink(most), Some(number)) => {
            count(2);
            sim.cluster.edit(number, |pod| {
                let requests = &mut Arc::make_mut(&mut pod.template).requests;
                *requests = requests
                    .iter()
                    .map(|(name, own)| (name.clone(), *most.get(name).unwrap_or(own).min(own)))
                    .collect();
            });
        }
        (Remedy::Priority(value), Some(number)) => {
            count(3);
            sim.configure(Fact::PriorityClass("advised".into(), Some(*value)));
            sim.cluster.edit(number, |pod| {
                let labels = &mut Arc::make_mut(&mut pod.template).labels;
                *labels = labels
                    .iter()
                    .cloned()
                    .chain([(names::PRIORITY_CLASS_LABEL.into(), "advised".into())])
                    .collect();
            });
        }
        (_, None) => unreachable!("only quota is raised for a job"),
    }
}

fn play(seed: u64, counts: &Counts) -> Option<String> {
    let (scenario, mut dice) = (Scenario::generate(seed), fastrand::Rng::with_seed(seed));
    let mut run = Run::new(&scenario);
    run.play(&scenario).ok()?;
    // Two things that order a line are in no object: who came first within a second, and a place
    // taken over from a replica that was not evicted. A restart leaves only what `why` can read.
    run.act(&Action::Crash);
    run.come_to_rest(LONGEST_WAIT).ok()?;
    let (facts, now) = (run.sim.facts(), run.sim.now());
    let mut engine = Engine::new(scenario.settings.clone());
    facts
        .iter()
        .for_each(|fact| _ = engine.handle(now, fact.clone()));
    let survey = engine.survey(now);
    let waits_for_quota = |view: &&PodView| {
        let recorded = view
            .recorded
            .as_deref()
            .and_then(|text| Recorded::read(text).reason());
        matches!(
            recorded,
            Some(
                Reason::InsufficientQuota
                    | Reason::ExceedsMaximumQuota
                    | Reason::NoPayback
                    | Reason::WouldBeDisplaced
            )
        ) && recorded == survey.wait(&view.pod.uid).map(|wait| wait.reason)
    };
    let view = dice.choice(Vec::from_iter(survey.pods.iter().filter(waits_for_quota)))?;
    let mut remedies = Trials::new(facts, scenario.settings.clone(), now).remedies(&survey, view);
    remedies.retain(|remedy| view.pod.job().is_none() || matches!(remedy, Remedy::Raise { .. }));
    let seen = run.sim.timeline().len();
    let Some(remedy) = dice.choice(remedies) else {
        return Some(format!(
            "seed {seed}: nothing is advised for {}: {:?}",
            view.pod, view.recorded
        ));
    };

    follow(&mut run.sim, view, &remedy, counts);
    while run.sim.step(now + LONGEST_WAIT) {}
    let mut news = run.sim.timeline()[seen..]
        .iter()
        .filter(|entry| entry.pod.uid == view.pod.uid);
    // Its owner may delete it once its other pods have started.
    let has_started = news.any(|entry| {
        matches!(
            entry.event,
            Event::Released(_) | Event::Resumed(_) | Event::Deleted
        )
    });
    (!has_started).then(|| {
        format!(
            "seed {seed}: {} still waits after {remedy:?}\n{}",
            view.pod,
            run.trace(&scenario, seen)
        )
    })
}

#[test]
fn doing_what_why_advises_starts_the_pod() {
    let counts = Counts::default();
    let failed = failing_seeds(seeds(0..400), |seed| {
        !matches!(catch_unwind(|| play(seed, &counts)), Ok(None))
    });
    if let Some(first) = failed.first() {
        panic!(
            "{failed:?} fail; {}",
            play(*first, &counts).unwrap_or_default()
        );
    }
    let counts = counts.0.map(AtomicUsize::into_inner);
    println!("followed: {counts:?}");
    assert!(
        !counts.contains(&0),
        "a kind of advice was never drawn: {counts:?}"
    );
}
