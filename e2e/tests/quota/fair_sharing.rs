//! Preemption by weighted shares.

use podgate_e2e::{
    Queue, Result, Scene, Setup, Stage, Value, Workload, exclusive, scenarios, shared_with,
};

#[test]
fn the_preemption_loop_ends_after_two_evictions() -> Result<()> {
    shared_with(Setup::fair_sharing(), async |t| {
        scenarios::the_preemption_loop_ends(t).await
    })
}

#[test]
fn a_trimmed_set_of_victims_must_still_be_fair() -> Result<()> {
    shared_with(Setup::fair_sharing(), async |t| {
        t.cohort(&Queue::new("all", 700)).await?;
        t.queue(&member("a", 0).within("LowerPriority")).await?;
        t.queue(&Queue::new("b", 0).cohort("all")).await?;
        run(t, "own", "a", 200).await?;
        run(t, "other", "b", 500).await?;
        t.deployment(&Workload::new("urgent", "a", 400).priority(102))
            .await?;
        t.waiting("urgent", 1, "InsufficientQuota").await?;
        t.expect_evicted(&[])
    })
}

#[test]
fn two_queues_that_may_evict_each_other_settle() -> Result<()> {
    shared_with(Setup::fair_sharing(), async |t| {
        t.queue(&member("a", 100).weight(2)).await?;
        t.queue(&member("b", 200).within("LowerPriority")).await?;
        t.deployment(&Workload::new("low", "b", 100).replicas(2))
            .await?;
        t.running("low", 2).await?;
        t.deployment(&Workload::new("borrower", "a", 200)).await?;
        t.deployment(&Workload::new("urgent", "b", 200).priority(102))
            .await?;
        t.running("urgent", 1).await?;
        let evictions = t.settle().await?.evictions().len();
        assert_eq!(t.settle().await?.evictions().len(), evictions);
        assert!(evictions <= 2, "{evictions} evictions");
        t.expect_peak(300)
    })
}

#[test]
fn a_queue_ends_with_its_own_quota() -> Result<()> {
    shared_with(Setup::fair_sharing(), async |t| {
        t.queue(&member("a", 300).weight(2)).await?;
        t.queue(&member("b", 100)).await?;
        run(t, "own", "b", 100).await?;
        run(t, "borrowed", "b", 200).await?;
        t.deployment(&Workload::new("large", "a", 400)).await?;
        assert_eq!(t.settle().await?.count("own", Stage::Running), 1);
        t.expect_peak(400)
    })
}

#[test]
fn the_final_share_strategy_evicts_only_while_the_victim_stays_ahead() -> Result<()> {
    exclusive(strategy("LessThanOrEqualToFinalShare"), async |t| {
        let hog = challenge_one_large_pod(t).await?;
        t.waiting("challenger", 1, "InsufficientQuota").await?;
        t.expect_evicted(&[])?;

        t.delete(&hog).await?;
        t.running("challenger", 1).await?;
        t.deployment(&Workload::new("crumbs", "a", 50).replicas(2))
            .await?;
        t.running("crumbs", 2).await?;
        t.deployment(&Workload::new("modest", "b", 50)).await?;
        t.running("modest", 1).await?;
        t.settle().await?;
        t.expect_evicted(&["crumbs"])?;
        t.expect_peak(300)
    })
}

#[test]
fn the_initial_share_strategy_evicts_whoever_was_ahead() -> Result<()> {
    exclusive(strategy("LessThanInitialShare"), async |t| {
        challenge_one_large_pod(t).await?;
        t.running("challenger", 1).await?;
        t.settle().await?;
        t.expect_evicted(&["hog"])?;
        let share = |queue: &Value| queue["status"]["fairSharing"]["weightedShare"] == 667;
        t.until_object(
            &t.kueue_object("ClusterQueue", "a"),
            "the share is 667",
            share,
        )
        .await?;
        t.expect_peak(300)
    })
}

fn strategy(name: &str) -> Setup {
    Setup::default().config(&format!("fairSharing: {{preemptionStrategies: [{name}]}}"))
}

fn member(name: &str, quota: u64) -> Queue {
    Queue::new(name, quota).cohort("all").reclaim("Any")
}

async fn run(t: &Scene, app: &str, queue: &str, size: u64) -> Result<Value> {
    let deployment = t.deployment(&Workload::new(app, queue, size)).await?;
    t.running(app, 1).await?;
    Ok(deployment)
}

/// The challenger's share would lie between the victim's share before and after the eviction.
async fn challenge_one_large_pod(t: &Scene) -> Result<Value> {
    t.cohort(&Queue::new("all", 300)).await?;
    t.queue(&member("a", 0)).await?;
    t.queue(&member("b", 0)).await?;
    let hog = run(t, "hog", "b", 300).await?;
    t.deployment(&Workload::new("challenger", "a", 200)).await?;
    Ok(hog)
}
