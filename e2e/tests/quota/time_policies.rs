//! Order by past usage, minimum run times and allowances.

use std::time::{Duration, Instant};

use podgate_e2e::*;

#[test]
fn of_two_local_queues_the_lighter_user_goes_first() -> Result<()> {
    let config = "admissionFairSharing: {usageHalfLifeTime: 10m, usageSamplingInterval: 1s}";
    exclusive(Setup::default().config(config), async |t| {
        let mode = json!({"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}});
        t.queue(&Queue::new("heavy", 2000).spec(mode)).await?;
        let heavy = t.local_queue(t.namespace(), "heavy", "heavy").await?;
        t.local_queue(t.namespace(), "light", "heavy").await?;
        let first = t.pod(&Workload::new("first", "heavy", 2000)).await?;
        t.running("first", 1).await?;
        for (name, queue) in [("again", "heavy"), ("newcomer", "light")] {
            t.pod(&Workload::new(name, queue, 2000)).await?;
            t.waiting(name, 1, "InsufficientQuota").await?;
        }
        let has_consumed = |queue: &Value| {
            let status = &queue["status"]["fairSharing"]["admissionFairSharingStatus"];
            status["consumedResources"]["cpu"]
                .as_str()
                .is_some_and(|cpu| cpu != "0")
                && status["lastUpdate"].is_string()
        };
        t.until_object(&heavy, "its status has its usage", has_consumed)
            .await?;
        let why = run(t, &format!("why -n {} newcomer", t.namespace()))
            .await?
            .success()?;
        assert_says(&why, &["1 of 2"]);

        t.finish(&first).await?;
        t.running("newcomer", 1).await?;
        assert_eq!(t.settle().await?.of("again").releases().len(), 0);
        Ok(())
    })
}

#[test]
fn a_pod_is_evicted_after_its_minimum_run_time_and_not_before() -> Result<()> {
    shared(async |t| {
        let queue = Queue::new("a", 100).within("LowerPriority");
        t.queue(&queue.annotation("podgate.dev/min-run-time", "10s"))
            .await?;
        let created = Instant::now();
        t.pod(&Workload::new("young", "a", 100)).await?;
        t.until("it is released", |pods| !pods.releases().is_empty())
            .await?;
        t.pod(&Workload::new("urgent", "a", 100).priority(102))
            .await?;
        t.running("urgent", 1).await?;
        t.expect_evicted(&["young"])?;
        assert!(t.pods().evictions()[0].seen - created >= Duration::from_secs(10));
        Ok(())
    })
}

#[test]
fn a_spent_allowance_admits_no_more_says_until_when_and_evicts_nothing() -> Result<()> {
    shared(async |t| {
        let allowing = |text| Queue::new("a", 3000).annotation("podgate.dev/allowance", text);
        let queue = t.queue(&allowing("cpu=1m per month")).await?;
        t.pod(&Workload::new("first", "a", 2000)).await?;
        let is_spent = |queue: &Value| condition(queue, "WithinAllowance")["status"] == "False";
        let spent = t
            .until_object(&queue, "the allowance is spent", is_spent)
            .await?;
        let until = "-01T00:00:00Z";
        assert_says(&condition(&spent, "WithinAllowance").to_string(), &[until]);
        t.pod(&Workload::new("late", "a", 100)).await?;
        assert_says(&t.waiting("late", 1, "AllowanceSpent").await?, &[until]);
        assert_says(
            &run(t, "status").await?.success()?,
            &["Out of allowance", until],
        );

        t.apply_queue(&allowing("a lot")).await?;
        assert_says(
            &t.waiting("late", 1, "QueueInactive").await?,
            &["podgate.dev/allowance", "per week"],
        );
        t.apply_queue(&allowing("cpu=100 per month")).await?;
        t.running("late", 1).await?;
        t.expect_evicted(&[])
    })
}
