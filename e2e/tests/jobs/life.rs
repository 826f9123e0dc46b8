//! A whole Job from its first pod to its last.

use podgate_e2e::*;

use crate::{annotated, job, with_jobs};

#[test]
fn a_time_limit_stops_a_job_once() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let rule = json!({"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]});
        let limited = job("job", 1).owner(json!({
            "metadata": {"labels": {"kueue.x-k8s.io/max-exec-time-seconds": "3"}},
            "spec": {"podFailurePolicy": {"rules": [rule]}},
        }));
        let job = t.job(&limited).await?;
        t.queued(&job, "TimeLimitExceeded").await?;
        t.pod(&Workload::new("next", "a", 100).finishes_after(1))
            .await?;
        t.reach("next", 1, Stage::Succeeded).await?;
        assert_eq!(t.settle().await?.of("job").all().count(), 1);
        Ok(())
    })
}

#[test]
fn the_last_index_runs_after_one_failed_and_one_succeeded() -> Result<()> {
    let test = async |t: &Test| {
        t.queue(&Queue::new("a", 200)).await?;
        let spec = json!({"completionMode": "Indexed", "completions": 3, "backoffLimitPerIndex": 0, "suspend": false});
        let job = t
            .job(&annotated(job("job", 2), "podgate.dev/gang", "true").owner(json!({"spec": spec})))
            .await?;
        let first = t.running("job", 2).await?;
        t.patch_status(&first[0].reference(), json!({"phase": "Failed"}))
            .await?;
        t.finish(&first[1].reference()).await?;
        let has_third =
            |pods: &History| pods.all().count() == 3 && pods.count("job", Stage::Running) == 1;
        let third = t
            .until("the third runs alone", has_third)
            .await?
            .at("job", Stage::Running);
        t.finish(&third[0].reference()).await?;
        assert_eq!(t.ended(&job, "Failed").await?["status"]["succeeded"], 2);
        Ok(())
    };
    with_jobs(test)?;
    shared(test)
}

#[test]
fn a_job_keeps_its_quota_from_wave_to_wave() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 200)).await?;
        let job = t
            .job(
                &job("job", 2)
                    .finishes_after(1)
                    .owner(json!({"spec": {"completions": 5}})),
            )
            .await?;
        t.until("it has started", |pods| pods.releases().len() >= 2)
            .await?;
        t.pod(&Workload::new("rival", "a", 200)).await?;
        t.ended(&job, "Complete").await?;
        t.running("rival", 1).await?;
        assert_eq!(t.pods().releases()[5].app, "rival");
        t.expect_peak(200)
    })
}

#[test]
fn a_drained_or_failed_member_gets_its_quota_back() -> Result<()> {
    let test = async |t: &Test, drains: bool| {
        t.queue(&Queue::new("a", 200)).await?;
        let gang = annotated(job("gang", 2), "podgate.dev/gang", "true");
        t.job(&gang.owner(json!({"spec": {"suspend": false}})))
            .await?;
        let lost = t.running("gang", 2).await?.remove(0);
        t.pod(&Workload::new("rival", "a", 100)).await?;
        t.waiting("rival", 1, "InsufficientQuota").await?;
        if drains {
            let pods =
                kube::Api::<k8s_openapi::api::core::v1::Pod>::namespaced(t.client(), t.namespace());
            pods.evict(&lost.name, &Default::default()).await?;
        } else {
            t.patch_status(&lost.reference(), json!({"phase": "Failed"}))
                .await?;
        }
        let is_whole = |pods: &History| {
            pods.of("gang").all().count() == 3 && pods.count("gang", Stage::Running) == 2
        };
        assert_eq!(
            t.until("the gang is whole again", is_whole)
                .await?
                .count("rival", Stage::Gated),
            1
        );
        t.expect_peak(200)
    };
    with_jobs(async |t| test(t, true).await)?;
    with_jobs(async |t| test(t, false).await)?;
    shared(async |t| test(t, true).await)
}

#[test]
fn a_job_may_start_in_part() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 300).within("LowerPriority"))
            .await?;
        let whole = t.job(&job("whole", 5)).await?;
        assert_says(
            &t.queued(&whole, "ExceedsMaximumQuota").await?,
            &["podgate.dev/gang=false"],
        );
        t.job(&annotated(
            job("least", 5),
            "kueue.x-k8s.io/job-min-parallelism",
            "2",
        ))
        .await?;
        t.running("least", 3).await?;
        t.pod(&Workload::new("urgent", "a", 100).priority(102))
            .await?;
        t.running("urgent", 1).await?;
        t.expect_evicted(&["least"])?;
        t.expect_peak(300)
    })
}

#[test]
fn a_job_that_is_no_gang_completes_in_a_small_queue() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 200)).await?;
        let job = t
            .job(&annotated(
                job("job", 6).finishes_after(1),
                "podgate.dev/gang",
                "false",
            ))
            .await?;
        t.ended(&job, "Complete").await?;
        t.expect_peak(200)
    })
}

#[test]
fn pods_that_get_their_requests_from_a_limit_range_still_start_together() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 300)).await?;
        let mut range = reference("v1", "LimitRange", t.namespace(), "defaults");
        range["spec"] =
            json!({"limits": [{"type": "Container", "defaultRequest": {"cpu": "100m"}}]});
        t.apply(&range).await?;
        let holder = t.pod(&Workload::new("holder", "a", 100)).await?;
        t.running("holder", 1).await?;
        t.decided().await?;
        t.job(&job("job", 3).container(json!({"resources": null})))
            .await?;
        t.waiting("job", 3, "InsufficientQuota").await?;
        t.finish(&holder).await?;
        t.running("job", 3).await?;
        t.expect_peak(300)
    })
}
