//! Jobs and CronJobs, pod by pod.

use jiff::{SignedDuration, Timestamp};
use podgate_e2e::{
    QUEUE_LABEL, Queue, RESERVATION_ANNOTATION, Result, Stage, Value, Workload, condition, json,
    reference, shared,
};

#[test]
fn a_job_larger_than_its_queue_completes() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 200)).await?;
        let job = t
            .job(&Workload::new("job", "a", 100).replicas(6).finishes_after(1))
            .await?;
        let complete = |job: &Value| condition(job, "Complete")["status"] == "True";
        t.until_object(&job, "the Job is complete", complete)
            .await?;
        assert_eq!(t.pods().releases().len(), 6);
        t.expect_peak(200)
    })
}

#[test]
fn an_evicted_job_pods_successor_keeps_its_place_through_the_back_off() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100).within("LowerPriority"))
            .await?;
        t.job(&Workload::new("job", "a", 100)).await?;
        t.running("job", 1).await?;
        t.decided().await?;
        t.pod(&Workload::new("later", "a", 100)).await?;
        let urgent = t
            .pod(&Workload::new("urgent", "a", 100).priority(102))
            .await?;
        t.running("urgent", 1).await?;
        t.waiting("job", 1, "InsufficientQuota").await?;

        t.finish(&urgent).await?;
        let successor = t.running("job", 1).await?.remove(0);
        let record: Value = successor
            .annotation(RESERVATION_ANNOTATION)
            .unwrap()
            .parse()?;
        assert_eq!(record["history"]["evictions"], 1);
        assert_eq!(t.pods().count("later", Stage::Gated), 1);
        t.expect_peak(100)
    })
}

#[test]
fn a_cron_jobs_pods_use_the_queue_of_its_job_template() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let job = t
            .manifest("Job", &Workload::unqueued("report", 100).replicas(2))
            .await?;
        let mut cron = reference("batch/v1", "CronJob", t.namespace(), "report");
        cron["spec"] = json!({
            "schedule": "* * * * *",
            "concurrencyPolicy": "Forbid",
            "jobTemplate": {"metadata": {"labels": {QUEUE_LABEL: "a"}}, "spec": job["spec"]},
        });
        t.apply(&cron).await?;
        // A missed run starts at once.
        let earlier = Timestamp::now() - SignedDuration::from_mins(2);
        t.patch_status(&cron, json!({"lastScheduleTime": earlier.to_string()}))
            .await?;
        t.running("report", 1).await?;
        t.waiting("report", 1, "InsufficientQuota").await?;
        t.expect_peak(100)
    })
}
