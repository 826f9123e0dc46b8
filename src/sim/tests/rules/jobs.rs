//! Whole Jobs: suspension, resumption and room.

use std::sync::Arc;

use super::*;
use crate::api::{Frameworks, names};
use crate::engine::facts::{Job, Mark};
use crate::sim::{BudgetLimit, Kind};

fn settings() -> Settings {
    Settings {
        frameworks: Frameworks::jobs(),
        ..Settings::default()
    }
}

pub(super) fn world(spec: ClusterQueue) -> World {
    let mut world = World::with(settings());
    world.queue("a", spec);
    world
}

fn suspended(workload: Workload) -> Workload {
    workload.with_job(|job| job.suspended = true)
}

impl World {
    fn job(&self, name: &str) -> &Job {
        &self.0.cluster.workloads[self.index(name)].job.fact
    }

    fn failures(&self, name: &str) -> u32 {
        self.0.cluster.workloads[self.index(name)].job.failed
    }

    fn set_suspended(&mut self, name: &str, suspended: bool) {
        self.0.cluster.set_suspended(self.index(name), suspended);
        self.pass(4);
    }

    #[track_caller]
    fn assert_suspended(&self, name: &str, part: &str) {
        let job = self.job(name);
        let text = job.waiting.as_deref().unwrap_or_default();
        assert!(job.suspended && text.contains(part), "{part:?} in {job:?}");
        assert_eq!(self.pods(name).len(), 0);
    }
}

#[test]
fn a_job_waits_without_pods_until_all_of_it_fits() {
    let mut world = world(queue(None, 1200));
    world.run(suspended(job("first", "a", 8, 100)).runs_for(30));
    world.run(job("second", "a", 8, 100));
    assert_eq!(world.running("first"), 8);
    world.assert_suspended("second", "InsufficientQuota: needs 800m");
    let counts = world.0.report().cluster_queues[0].counts;
    assert_eq!(
        (counts.pending, counts.pending_jobs, counts.admitted),
        (1, 1, 8)
    );
    world.pass(30);
    assert_eq!(world.running("second"), 8);
}

#[test]
fn without_the_flag_a_suspended_job_stays_so_and_is_told_the_setting() {
    let mut world = World::single(queue(None, 1200));
    world.run(suspended(job("job", "a", 8, 100)));
    world.assert_suspended("job", "");
    assert_eq!(world.job("job").version, 2, "it was not written to");
    world.assert_warned("job", "--frameworks=batch/job");
}

#[test]
fn a_pause_is_never_undone_and_holds_no_quota() {
    let mut world = world(queue(None, 800));
    world.run(job("job", "a", 8, 100));
    world.set_suspended("job", true);
    world.restart();
    world.assert_suspended("job", "");
    world.assert_warned("job", "never undoes a pause");
    world.run(bare("other", "a", 1, 100).runs_for(20));
    world.set_suspended("job", false);
    world.assert_waits("job", &["InsufficientQuota", "800m"]);
    world.pass(20);
    assert_eq!(world.running("job"), 8);
}

#[test]
fn a_held_job_keeps_out_of_a_strict_line() {
    let mut world = world(ClusterQueue {
        strict_fifo: true,
        ..queue(None, 200)
    });
    let held = job("held", "a", 2, 100).with_job(|job| job.held = true);
    world.run(held.clone());
    world.assert_suspended("held", "Held");
    world.run(bare("later", "a", 1, 200).runs_for(5));
    assert_eq!(world.running("later"), 1);
    world.run(held.with_job(|job| job.held = false));
    assert_eq!(world.running("held"), 2);
}

#[test]
fn a_job_that_is_not_a_gang_is_resumed_and_admitted_pod_by_pod() {
    let mut world = world(queue(None, 200));
    world.run(suspended(job("job", "a", 6, 100)).with_job(|job| job.pod_by_pod = true));
    assert_eq!((world.running("job"), world.pods("job").len()), (2, 6));
}

#[test]
fn a_preempted_job_is_suspended_and_spends_no_retry() {
    let mut world = world(queue(None, 800).preempting());
    world.run(job("job", "a", 8, 100).with_job(|job| job.retries_left = Some(0)));
    world.run(job("later", "a", 8, 100));
    world.run(bare("urgent", "a", 1, 100).priority(1).runs_for(10));
    world.assert_suspended("job", "InsufficientQuota");
    world.restart();
    assert_eq!((world.running("job"), world.failures("job")), (8, 0));
    assert_eq!(world.record("job").history.evictions, 1);
}

#[test]
fn a_job_preempts_for_all_its_pods_at_once() {
    let mut world = world(queue(None, 400).preempting());
    world.run(deployment("low", "a", 4, 100).stops_after(5));
    world.run(job("job", "a", 3, 100).priority(1));
    world.assert_suspended("job", "AwaitingStoppingPods: 300m cpu is set aside");
    world.pass(4);
    assert_eq!((world.running("job"), world.running("low")), (3, 1));
    world.assert_evicted(&[("low", 3)]);
}

#[test]
fn a_refused_suspension_falls_back_on_eviction() {
    let mut world = world(queue(None, 200).preempting());
    world.run(job("job", "a", 2, 100));
    world.0.driver.faults.denied_suspensions = true;
    world.run(bare("urgent", "a", 1, 200).priority(1));
    assert_eq!((world.running("urgent"), world.failures("job")), (1, 2));
}

#[test]
fn a_refused_resumption_holds_no_quota_and_evicts_nobody() {
    let mut world = world(queue(None, 200).preempting());
    world.run(bare("low", "a", 1, 100));
    world.0.driver.faults.denied.push("job".into());
    world.run(job("job", "a", 2, 100).priority(1));
    world.run(bare("later", "a", 1, 100));
    world.assert_suspended("job", "ReleaseRefused");
    assert_eq!((world.running("low"), world.running("later")), (1, 1));
    world.0.driver.faults.denied.clear();
    world.pass(70);
    assert_eq!(world.running("job"), 2);
}

#[test]
fn a_budget_protects_a_job_from_suspension() {
    let mut world = world(queue(None, 200).preempting());
    world.run(job("job", "a", 2, 100).label("app", "job"));
    world
        .0
        .apply_budget(budget("job", BudgetLimit::MaxUnavailable(1)));
    world.run(bare("urgent", "a", 1, 100).priority(1));
    world.assert_waits("urgent", &["BlockedByBudget"]);
    assert_eq!(world.running("job"), 2);
}

#[test]
fn the_cap_on_grace_periods_holds_for_a_suspended_jobs_pods() {
    let mut world = World::with(Settings {
        max_grace: secs(10),
        ..settings()
    });
    world.queue("a", queue(None, 200).preempting());
    world.run(job("job", "a", 2, 100).stops_after(3600));
    world.run(bare("urgent", "a", 1, 200).priority(1));
    world.pass(8);
    assert_eq!((world.running("urgent"), world.failures("job")), (1, 0));
}

#[test]
fn a_job_that_somebody_keeps_resuming_is_not_fought_over() {
    let mut world = world(queue(None, 200));
    world.run(bare("holder", "a", 1, 100).runs_for(60));
    world.run(job("job", "a", 2, 100));
    world.set_suspended("job", false);
    world.assert_warned("job", "ignoreDifferences");
    world.assert_waits("job", &["InsufficientQuota"]);
    world.pass(60);
    assert_eq!((world.running("job"), world.job("job").generation), (2, 2));
}

#[test]
fn a_time_limit_stops_a_job_once_and_leaves_out_its_suspensions() {
    let mut world = world(queue(None, 200).preempting());
    let limited = job("job", "a", 2, 100).label(names::MAX_EXEC_TIME_LABEL, "60");
    world.run(limited.with_job(|job| job.retries_left = None));
    world.pass(36);
    world.run(bare("urgent", "a", 1, 200).priority(1).runs_for(100));
    world.pass(110);
    assert_eq!(world.running("job"), 2);
    world.pass(15);
    world.restart();
    world.assert_suspended("job", "TimeLimitExceeded");
    assert_eq!(world.job("job").mark, Some(Mark::OutOfTime));
    world.set_suspended("job", false);
    world.pass(50);
    assert_eq!(world.running("job"), 2);
}

#[test]
fn without_the_flag_a_job_that_ignores_evictions_still_meets_its_limit_once() {
    let mut world = World::single(queue(None, 200));
    let limited = job("job", "a", 1, 100).label(names::MAX_EXEC_TIME_LABEL, "3");
    world.run(limited.with_job(|job| job.retries_left = None));
    world.pass(600);
    world.assert_evicted(&[("job", 1)]);
    world.assert_waits("job", &["TimeLimitExceeded"]);
}

#[test]
fn a_gang_keeps_the_quota_of_a_drained_pod() {
    let kind = Kind::Job {
        completions: 2,
        gang: true,
    };
    for (settings, restarts) in [
        (settings(), false),
        (settings(), true),
        (Settings::default(), false),
    ] {
        let mut world = World::with(settings);
        world.queue("a", queue(None, 200));
        world.run(workload(kind, "gang", "a", 2, 100));
        world.run(bare("rival", "a", 1, 100));
        world.delete_pod("gang");
        if restarts {
            world.restart();
        }
        world.pass(30);
        assert_eq!((world.running("gang"), world.running("rival")), (2, 0));
    }
}

#[test]
fn a_job_keeps_its_quota_between_waves_and_frees_what_the_last_does_not_need() {
    let mut world = world(queue(None, 200));
    let kind = Kind::Job {
        completions: 5,
        gang: false,
    };
    world.run(workload(kind, "job", "a", 2, 100).runs_for(10));
    world.run(bare("rival", "a", 1, 100));
    world.pass(8);
    assert_eq!((world.running("job"), world.running("rival")), (2, 0));
    world.pass(8);
    assert_eq!((world.running("job"), world.running("rival")), (1, 1));
}

#[test]
fn a_job_starts_with_its_least_and_loses_its_extras_first() {
    for (retries, survivors, failures) in [(6, 2, 1), (0, 2, 0)] {
        let mut world = world(queue(None, 300).preempting());
        world.run(job("job", "a", 5, 100).with_job(|job| {
            (job.min_parallelism, job.retries_left) = (Some(2), Some(retries));
        }));
        assert_eq!(world.running("job"), 3);
        world.run(bare("urgent", "a", 1, 100).priority(1));
        assert_eq!(world.running("urgent"), 1);
        assert_eq!(
            (world.running("job"), world.failures("job")),
            (survivors, failures)
        );
    }
}

#[test]
fn pods_that_outgrow_their_template_wait_whole_and_hold_nothing() {
    let mut world = world(queue(None, 500));
    world.0.apply(job("job", "a", 4, 100));
    world.0.driver.faults.write_lag = secs(2);
    while world.pods("job").is_empty() {
        world.pass_millis(1);
    }
    for name in ["job-1", "job-2", "job-3", "job-4"] {
        world.0.cluster.edit_pod(name, |pod| {
            Arc::make_mut(&mut pod.template).requests = resources(&[("cpu", 150)])
        });
    }
    world.run(bare("other", "a", 1, 500));
    world.pass(20);
    assert_eq!((world.running("job"), world.running("other")), (0, 1));
    world.assert_waits(
        "job",
        &["ExceedsMaximumQuota", "600m", "job-min-parallelism"],
    );
}

#[test]
fn room_that_no_pod_comes_for_expires() {
    let mut world = world(queue(None, 200));
    world.run(
        job("job", "a", 2, 100)
            .with(|template| template.other_gates.push("example.com/wait".into())),
    );
    world.run(bare("other", "a", 1, 100));
    world.assert_waits("other", &["InsufficientQuota"]);
    world.pass(60);
    assert_eq!(world.running("other"), 1);
}

#[test]
fn a_job_that_runs_pod_by_pod_stays_so_when_the_flag_is_turned_on() {
    let mut world = World::single(queue(None, 200));
    world.run(job("job", "a", 6, 100).runs_for(60));
    world.0.driver.settings = settings();
    world.restart();
    world.pass(200);
    assert_eq!(world.count(|event| *event == Event::Finished), 6);
}

#[test]
fn a_job_is_spared_although_its_chosen_pods_have_finished_by_themselves() {
    let mut world = world(queue(None, 200).preempting());
    let mut waves = job("waves", "a", 2, 100).runs_for(10);
    waves.kind = Kind::Job {
        completions: 4,
        gang: false,
    };
    world.run(waves);
    world.0.driver.faults.refused_records = 1000;
    world.run(bare("urgent", "a", 1, 200).priority(1));
    world.pass(10);
    world.delete("urgent");
    world.pass(4);
    assert_eq!((world.running("waves"), world.evictions()), (2, 0));
}
