//! When a Job is suspended and resumed, and when it is left alone.

use podgate_e2e::*;

use crate::{annotated, event, job, with_jobs};

#[test]
fn one_job_runs_whole_and_the_other_waits_with_no_pods() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 1200)).await?;
        let first = t.job(&job("first", 8)).await?;
        let second = t
            .job(&job("second", 8).owner(json!({"spec": {"suspend": null}})))
            .await?;
        assert_eq!(second["spec"]["suspend"], true, "the webhook suspends it");
        let pods = t.running("first", 8).await?;
        assert_says(
            &t.queued(&second, "InsufficientQuota").await?,
            &["800m", "400m"],
        );
        assert_eq!(t.pods().of("second").all().count(), 0);

        let writes = |resource: &str, name: &str| {
            let log = t.control_plane().audit_log().unwrap();
            let own = log
                .iter()
                .filter(|entry| entry.namespace == t.namespace() && entry.name == name);
            own.filter(|entry| entry.is_write() && entry.resource == resource && entry.code == 200)
                .count()
        };
        assert_eq!(
            (writes("jobs", "first"), writes("pods", &pods[0].name)),
            (1, 1)
        );
        for pod in pods {
            t.finish(&pod.reference()).await?;
        }
        t.ended(&first, "Complete").await?;
        t.running("second", 8).await?;
        t.expect_peak(1200)
    })
}

#[test]
fn without_the_flag_a_suspended_job_stays_so_and_all_name_the_setting() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 1200)).await?;
        let job = t.job(&job("job", 8)).await?;
        let setting = ["--frameworks=batch/job"];
        assert_says(&event(t, "FrameworkOff").await?, &setting);
        let namespace = t.namespace();
        for words in [
            format!("why -n {namespace} job/job"),
            format!("check -n {namespace}"),
        ] {
            assert_says(&run(t, &words).await?.stdout, &setting);
        }
        t.decided().await?;
        let stored = t.get(&job).await?;
        assert_eq!(
            (&stored["spec"], &stored["metadata"]["annotations"]),
            (&job["spec"], &job["metadata"]["annotations"])
        );
        Ok(())
    })
}

#[test]
fn a_persons_pause_outlasts_a_restart_and_holds_no_quota() -> Result<()> {
    exclusive(Setup::jobs(), async |t| {
        t.queue(&Queue::new("a", 800)).await?;
        let job = t.job(&job("job", 8)).await?;
        t.running("job", 8).await?;
        t.set_suspend(&job, true).await?;
        t.gone("job").await?;
        t.podgate().leader().await?.terminate().await?;
        t.podgate().start().await?;
        assert_says(
            &event(t, "Paused").await?,
            &["spec.suspend to false", "ignoreDifferences"],
        );
        t.reports_usage("a", "0").await?;
        let other = t.pod(&Workload::new("other", "a", 100)).await?;
        t.running("other", 1).await?;
        assert_eq!(t.get(&job).await?["spec"]["suspend"], true);

        t.set_suspend(&job, false).await?;
        t.waiting("job", 8, "InsufficientQuota").await?;
        t.finish(&other).await?;
        t.running("job", 8).await?;
        t.expect_peak(800)
    })
}

#[test]
fn a_preempted_job_is_suspended_and_comes_back() -> Result<()> {
    with_jobs(async |t| {
        scenarios::a_preempted_job_is_suspended_and_comes_back(t).await?;
        assert_says(&event(t, "Preempted").await?, &["\"job\"", "/urgent"]);
        Ok(())
    })
}

#[test]
fn a_preempted_gang_of_eight_keeps_its_place_ahead_of_a_later_job() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 800).within("LowerPriority"))
            .await?;
        let gang = t
            .job(&annotated(job("gang", 8), "podgate.dev/gang", "true"))
            .await?;
        t.running("gang", 8).await?;
        t.decided().await?;
        let later = t.job(&job("later", 8)).await?;
        let urgent = t
            .job(&job("urgent", 1).priority(102).finishes_after(3))
            .await?;
        t.ended(&urgent, "Complete").await?;
        t.running("gang", 8).await?;
        assert!(t.get(&gang).await?["status"]["failed"].is_null());
        t.queued(&later, "InsufficientQuota").await?;
        t.expect_peak(800)
    })
}

#[test]
fn a_held_job_waits_until_the_hold_is_lifted() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let held = t
            .job(&annotated(job("held", 1), "podgate.dev/hold", "true"))
            .await?;
        t.queued(&held, "Held").await?;
        t.patch(
            &held,
            json!({"metadata": {"annotations": {"podgate.dev/hold": null}}}),
        )
        .await?;
        t.running("held", 1).await.map(drop)
    })
}

#[test]
fn a_job_that_somebody_else_resumes_waits_at_the_gate() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 200)).await?;
        let holder = t.pod(&Workload::new("holder", "a", 100)).await?;
        t.running("holder", 1).await?;
        let job = t.job(&job("job", 2)).await?;
        t.queued(&job, "InsufficientQuota").await?;
        let resumed = t.set_suspend(&job, false).await?;
        assert!(resumed["metadata"]["annotations"][SUSPENDED_ANNOTATION].is_null());
        assert_says(
            &event(t, "ResumedWithoutQuota").await?,
            &["Flux", "Argo CD"],
        );
        t.waiting("job", 2, "InsufficientQuota").await?;
        t.finish(&holder).await?;
        t.running("job", 2).await?;
        assert_eq!(t.get(&job).await?["metadata"]["generation"], 2);
        Ok(())
    })
}

#[test]
fn jobs_that_the_webhook_missed_are_still_admitted_whole() -> Result<()> {
    exclusive(Setup::jobs(), async |t| {
        t.queue(&Queue::new("a", 300)).await?;
        let (written, running) = (
            // Both are created in the same second, so that age would not decide.
            job("written", 2).priority(102),
            job("running", 2).owner(json!({"spec": {"suspend": false}})),
        );
        let manifests = [
            t.manifest("Job", &written).await?,
            t.manifest("Job", &running).await?,
        ];
        t.podgate().leader().await?.terminate().await?;
        for manifest in manifests {
            assert!(
                t.create(&manifest).await?["metadata"]["annotations"][SUSPENDED_ANNOTATION]
                    .is_null()
            );
        }
        t.podgate().start().await?;
        t.running("written", 2).await?;
        t.waiting("running", 2, "InsufficientQuota").await?;
        t.expect_peak(200)
    })
}

#[test]
fn a_job_that_another_manages_is_left_to_it() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let job = t
            .job(&job("job", 1).owner(json!({"spec": {"managedBy": "example.com/other"}})))
            .await?;
        assert_says(&event(t, "Paused").await?, &["example.com/other"]);
        assert_eq!(t.get(&job).await?["metadata"], job["metadata"]);
        Ok(())
    })
}

#[test]
fn a_budget_is_asked_and_the_cap_on_grace_holds() -> Result<()> {
    exclusive(Setup::jobs().flags(&["--max-grace-period=2s"]), async |t| {
        t.queue(&Queue::new("a", 200).within("LowerPriority"))
            .await?;
        let job = t.job(&job("job", 2).stops_after(600)).await?;
        t.running("job", 2).await?;
        let budget = t.protect("job", 2).await?;
        t.pod(&Workload::new("urgent", "a", 200).priority(102))
            .await?;
        t.waiting("urgent", 1, "BlockedByBudget").await?;
        t.patch(&budget, json!({"spec": {"minAvailable": 0}}))
            .await?;
        t.running("urgent", 1).await?;
        assert!(t.get(&job).await?["status"]["failed"].is_null());
        t.expect_peak(200)
    })
}
