//! Updates of Deployments and StatefulSets in a full queue.

use podgate_e2e::{
    History, NEXT_IMAGE, PodState, Queue, Result, Scene, Stage, Workload, json, scenarios, shared,
};

use crate::assert_says;

const POLICY: &str = "podgate.dev/rollout";

#[test]
fn a_rollout_keeps_its_quota() -> Result<()> {
    shared(async |t| scenarios::a_rollout_keeps_its_quota(t).await)
}

#[test]
fn a_surge_pod_names_the_deadlock_and_the_ways_out() -> Result<()> {
    shared(async |t| {
        surge(t, Queue::new("a", 100)).await?;
        let why = t.waiting("web", 1, "RolloutDeadlock").await?;
        assert_says(&why, &["maxUnavailable", POLICY, "Swap", "Overdraft"]);
        assert_eq!(t.pods().count("web", Stage::Running), 1);
        t.expect_evicted(&[])
    })
}

#[test]
fn swap_evicts_the_old_replica_first() -> Result<()> {
    shared(async |t| {
        surge(t, Queue::new("a", 100).annotation(POLICY, "Swap")).await?;
        only_the_rollout_moves(t).await?;
        t.expect_evicted(&["web"])?;
        t.expect_peak(100)
    })
}

#[test]
fn overdraft_starts_the_new_replica_first() -> Result<()> {
    shared(async |t| {
        surge(t, Queue::new("a", 100).annotation(POLICY, "Overdraft")).await?;
        only_the_rollout_moves(t).await?;
        assert_eq!(t.pods().peak(), 200);
        t.reports_usage("a", "100m").await?;
        t.expect_evicted(&[])
    })
}

#[test]
fn a_successor_of_another_size_takes_the_seat() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 300)).await?;
        let web = |size| {
            Workload::new("web", "a", size)
                .owner(json!({"spec": {"strategy": {"type": "Recreate"}}}))
        };
        t.deployment(&web(200)).await?;
        t.running("web", 1).await?;
        t.pod(&Workload::new("rival", "a", 200)).await?;
        t.waiting("rival", 1, "InsufficientQuota").await?;

        t.deployment(&web(300)).await?;
        t.reach("web", 1, Stage::Gone).await?;
        assert_eq!(t.running("web", 1).await?[0].millicores, 300);
        t.expect_peak(300)
    })
}

#[test]
fn a_stateful_set_scales_and_rolls_pod_by_pod() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 400)).await?;
        let set = t
            .stateful_set(&Workload::new("db", "a", 100).replicas(3))
            .await?;
        t.running("db", 3).await?;
        t.scale(&set, 5).await?;
        t.running("db", 4).await?;
        t.waiting("db", 1, "InsufficientQuota").await?;
        assert_eq!(t.pods().all().count(), 5, "no pod was restarted");

        t.scale(&set, 2).await?;
        t.reach("db", 3, Stage::Gone).await?;
        t.reports_usage("a", "200m").await?;
        t.change_image(&set).await?;
        t.rolled_out("db", 2).await?;
        t.expect_peak(400)
    })
}

/// Changes the image of one replica that fills the queue, while a bystander waits.
async fn surge(t: &Scene, queue: Queue) -> Result<()> {
    t.queue(&queue).await?;
    let web = t.deployment(&Workload::new("web", "a", 100)).await?;
    t.running("web", 1).await?;
    t.pod(&Workload::new("bystander", "a", 100)).await?;
    t.waiting("bystander", 1, "InsufficientQuota").await?;
    t.change_image(&web).await
}

async fn only_the_rollout_moves(t: &Scene) -> Result<()> {
    t.rolled_out("web", 1).await?;
    assert_eq!(t.settle().await?.count("bystander", Stage::Gated), 1);
    Ok(())
}

#[test]
fn a_service_that_is_larger_than_its_quota_rolls_out() -> Result<()> {
    shared(async |t| {
        let cases = ["Swap", "Overdraft", "Wait"]
            .into_iter()
            .flat_map(|policy| [(policy, 0), (policy, 1)]);
        let rollouts = cases.map(async |(policy, surge)| {
            let name = format!("{}-{surge}", policy.to_lowercase());
            t.queue(&Queue::new(&name, 300).annotation(POLICY, policy)).await?;
            let strategy = json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": 1}}}});
            let web = t.deployment(&Workload::new(&name, &name, 100).replicas(4).owner(strategy)).await?;
            t.running(&name, 3).await?;
            t.change_image(&web).await?;
            if policy == "Wait" {
                return t.waiting(&name, 1 + surge, "RolloutDeadlock").await.map(drop);
            }
            let is_new = |pod: &PodState| pod.object.spec.iter().any(|spec| spec.containers[0].image.as_deref() == Some(NEXT_IMAGE));
            let is_over = |pods: &History| {
                let running = pods.at(&name, Stage::Running);
                running.len() == 3 && running.iter().all(is_new)
            };
            t.until(&format!("{name} has three new replicas"), is_over).await.map(drop)
        });
        futures::future::try_join_all(rollouts).await.map(drop)
    })
}
