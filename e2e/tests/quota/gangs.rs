//! Pods that start together or not at all.

use podgate_e2e::{Queue, Result, Scene, Workload, json, shared};

use crate::assert_says;

#[test]
fn a_pod_group_starts_whole_or_not_at_all() -> Result<()> {
    shared(async |t| all_or_none(t, async || members(t, 0..3).await).await)
}

#[test]
fn a_gang_job_starts_whole_or_not_at_all() -> Result<()> {
    shared(async |t| {
        let gang = json!({"metadata": {"annotations": {"podgate.dev/gang": "true"}}});
        let job = Workload::new("gang", "a", 100).replicas(3).owner(gang);
        all_or_none(t, async || t.job(&job).await.map(drop)).await
    })
}

#[test]
fn a_group_is_evicted_whole_and_holds_nothing_while_incomplete() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 300).within("LowerPriority"))
            .await?;
        members(t, 0..3).await?;
        t.running("gang", 3).await?;
        let urgent = t
            .pod(&Workload::new("urgent", "a", 100).priority(102))
            .await?;
        t.running("urgent", 1).await?;
        t.gone("gang").await?;
        t.expect_evicted(&["gang"; 3])?;

        members(t, 0..2).await?;
        t.finish(&urgent).await?;
        t.pod(&Workload::new("whole", "a", 300)).await?;
        t.running("whole", 1).await?;
        assert_says(&t.waiting("gang", 2, "GangIncomplete").await?, &["2 of 3"]);
        t.expect_peak(300)
    })
}

async fn members(t: &Scene, indices: std::ops::Range<u32>) -> Result<()> {
    let member = Workload::new("gang", "a", 100)
        .label("kueue.x-k8s.io/pod-group-name", "gang")
        .annotation("kueue.x-k8s.io/pod-group-total-count", "3");
    for index in indices {
        t.pod(&member.clone().named(&format!("gang-{index}")))
            .await?;
    }
    Ok(())
}

/// `submit` creates a gang of three, for which there is at first room for only two.
async fn all_or_none(t: &Scene, submit: impl AsyncFnOnce() -> Result<()>) -> Result<()> {
    t.queue(&Queue::new("a", 300)).await?;
    let obstacle = t.pod(&Workload::new("obstacle", "a", 100)).await?;
    t.running("obstacle", 1).await?;
    submit().await?;
    t.waiting("gang", 3, "InsufficientQuota").await?;

    t.finish(&obstacle).await?;
    t.running("gang", 3).await?;
    t.expect_peak(300)
}
