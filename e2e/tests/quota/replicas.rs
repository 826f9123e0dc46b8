//! A recreated pod is the same workload.

use std::collections::HashSet;

use podgate_e2e::{History, PodState, Queue, Result, Scene, Stage, Value, Workload, shared};

#[test]
fn a_deleted_replica_leaves_its_quota_to_its_successor() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 200)).await?;
        t.deployment(&two_replicas()).await?;
        lose_a_replica(t).await
    })
}

#[test]
fn a_stateful_set_keeps_a_lost_ordinals_quota() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 200)).await?;
        t.stateful_set(&two_replicas()).await?;
        lose_a_replica(t).await
    })
}

#[test]
fn a_scale_down_holds_nothing() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 200)).await?;
        let web = t.deployment(&two_replicas()).await?;
        queue_a_rival(t).await?;
        t.scale(&web, 1).await?;
        t.reach("web", 1, Stage::Gone).await?;
        t.decided().await?;
        assert_eq!(t.pods().of("rival").releases().len(), 1);
        t.expect_peak(200)
    })
}

#[test]
fn churn_leaks_no_quota() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 400)).await?;
        let web = t.deployment(&two_replicas()).await?;
        t.running("web", 2).await?;
        let mut deleted = HashSet::new();
        for round in 0..50 {
            // Most are caught at whatever stage they are; every fifth is left to start.
            let due = |pod: &&PodState| {
                !deleted.contains(&pod.uid) && (round % 5 > 0 || pod.stage == Stage::Running)
            };
            let next = |pods: &History| pods.all().find(due).cloned();
            let pod = next(
                &t.until("a pod is there", |pods| next(pods).is_some())
                    .await?,
            )
            .unwrap();
            t.delete(&pod.reference()).await?;
            deleted.insert(pod.uid);
        }
        assert_eq!(t.settle().await?.in_use(), 200);
        t.reports_usage("a", "200m").await?;

        t.delete(&web).await?;
        t.gone("web").await?;
        let idle = |queue: &Value| {
            let counts = [
                "pendingWorkloads",
                "reservingWorkloads",
                "admittedWorkloads",
            ];
            counts.iter().all(|count| queue["status"][count] == 0)
        };
        t.until_object(&t.reports_usage("a", "0").await?, "the queue is idle", idle)
            .await?;
        assert!(t.preemptions().await?.is_empty());
        t.pod(&Workload::new("whole", "a", 400)).await?;
        t.decided().await?;
        assert_eq!(t.pods().in_use(), 400, "nothing is still held");
        t.expect_peak(400)
    })
}

fn two_replicas() -> Workload {
    Workload::new("web", "a", 100).replicas(2)
}

async fn queue_a_rival(t: &Scene) -> Result<()> {
    t.running("web", 2).await?;
    t.pod(&Workload::new("rival", "a", 100)).await?;
    t.waiting("rival", 1, "InsufficientQuota").await.map(drop)
}

async fn lose_a_replica(t: &Scene) -> Result<()> {
    queue_a_rival(t).await?;
    t.delete(&t.running("web", 2).await?[0].reference()).await?;
    t.reach("web", 1, Stage::Gone).await?;
    t.running("web", 2).await?;
    assert_eq!(t.settle().await?.count("rival", Stage::Gated), 1);
    t.expect_peak(200)
}
