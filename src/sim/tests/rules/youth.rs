//! Minimum run times.

use super::*;
use crate::api::Frameworks;
use crate::engine::spec::TimePolicy;

fn at_least(seconds: u64) -> TimePolicy {
    TimePolicy {
        min_run_time: Some(secs(seconds)),
        ..TimePolicy::default()
    }
}

/// `lender` owns 200m, and `borrower` nothing.
fn lending(cohorts: TimePolicy, borrowers: TimePolicy) -> World {
    let mut world = World::new();
    world.cohort(
        "org",
        Cohort {
            time: cohorts,
            ..cohort(None, 0)
        },
    );
    world.queue("lender", queue(Some("org"), 200).reclaiming(Reclaim::Any));
    world.queue(
        "borrower",
        ClusterQueue {
            time: borrowers,
            ..queue(Some("org"), 0)
        },
    );
    world
}

impl World {
    /// In whole seconds since the start.
    fn first_eviction(&self) -> Option<u64> {
        let mut timeline = self.0.timeline().iter();
        let found = timeline
            .find(|entry| matches!(entry.event, Event::Evicted { .. } | Event::Suspended { .. }))?;
        Some(found.at.since(START).as_secs())
    }
}

#[test]
fn a_young_pod_is_evicted_when_it_comes_of_age_also_across_a_restart() {
    let mut world = World::single(ClusterQueue {
        time: at_least(60),
        ..queue(None, 100).preempting()
    });
    world.run(bare("low", "a", 1, 100));
    world.run(bare("urgent", "a", 1, 100).priority(9));
    world.assert_waits(
        "urgent",
        &["AwaitingMinRunTime", "until 2027-01-15T08:01:01Z"],
    );
    world.restart();
    world.pass(60);
    assert_eq!(
        (world.first_eviction(), world.running("urgent")),
        (Some(60), 1)
    );
}

#[test]
fn an_older_pod_goes_in_place_of_a_young_one() {
    let mut world = World::single(ClusterQueue {
        time: at_least(60),
        ..queue(None, 200).preempting()
    });
    world.run(bare("old", "a", 1, 100));
    world.pass(60);
    world.run(bare("young", "a", 1, 100));
    world.run(bare("urgent", "a", 1, 100).priority(9));
    world.assert_evicted(&[("old", 1)]);
}

#[test]
fn a_borrower_has_no_longer_than_the_cohort_allows() {
    let unset = TimePolicy::default;
    for (cohorts, borrowers, evicted_at) in [
        (unset(), at_least(3600), 4),
        (at_least(30), at_least(3600), 30),
        (at_least(30), unset(), 30),
        (at_least(30), at_least(10), 10),
    ] {
        let mut world = lending(cohorts, borrowers);
        world.run(bare("guest", "borrower", 1, 200));
        world.run(bare("owner", "lender", 1, 200));
        world.pass(60);
        assert_eq!(world.first_eviction(), Some(evicted_at));
    }
}

#[test]
fn a_backlog_of_fresh_borrowers_does_not_starve_the_lender() {
    let mut world = lending(at_least(60), TimePolicy::default());
    world.run(bare("long", "borrower", 1, 100));
    world.run(bare("short", "borrower", 50, 100).runs_for(20));
    world.run(bare("owner", "lender", 1, 200));
    world.pass(52);
    assert_eq!(world.running("owner"), 1);
    world.assert_evicted(&[("long", 1)]);
}

#[test]
fn recreating_its_pods_gains_a_borrower_nothing() {
    let mut world = lending(at_least(60), TimePolicy::default());
    world.run(deployment("guest", "borrower", 2, 100).stops_after(0));
    world.0.apply(bare("owner", "lender", 1, 200));
    for _ in 0..3 {
        world.pass(18);
        world.delete_pod("guest");
    }
    world.pass(10);
    assert_eq!(
        (world.first_eviction(), world.running("owner")),
        (Some(64), 1)
    );
}

#[test]
fn a_job_is_as_old_as_its_run() {
    let mut world = World::with(Settings {
        frameworks: Frameworks::jobs(),
        ..Settings::default()
    });
    world.queue(
        "a",
        ClusterQueue {
            time: at_least(60),
            ..queue(None, 100).preempting()
        },
    );
    let mut waves = job("waves", "a", 1, 100).runs_for(25);
    waves.kind = crate::sim::Kind::Job {
        completions: 100,
        gang: false,
    };
    world.run(waves);
    world.pass(36);
    world.run(bare("urgent", "a", 1, 100).priority(9));
    world.pass(30);
    assert_eq!(world.first_eviction(), Some(60));
}
