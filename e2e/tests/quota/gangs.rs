//! Pods that start together or not at all.

use podgate_e2e::{QUEUE_LABEL, Queue, Result, Scene, Workload, json, shared};

use crate::assert_says;

const GROUP: &str = "kueue.x-k8s.io/pod-group-name";
const GROUP_SIZE: &str = "kueue.x-k8s.io/pod-group-total-count";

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

fn in_pair(workload: Workload) -> Workload {
    workload.label(GROUP, "pair").annotation(GROUP_SIZE, "2")
}

#[test]
fn a_gang_keeps_its_turn_in_a_strict_queue_that_was_on_hold() -> Result<()> {
    shared(async |t| {
        let strict = |stop| {
            Queue::new("a", 400).spec(json!({"queueingStrategy": "StrictFIFO", "stopPolicy": stop}))
        };
        t.apply_queue(&strict("Hold")).await?;
        for name in ["g1", "g2"] {
            t.pod(&in_pair(Workload::new("gang", "a", 200).priority(102)).named(name))
                .await?;
        }
        t.pod(&Workload::new("small", "a", 100)).await?;
        t.waiting("small", 1, "QueueInactive").await?;
        t.queue(&strict("None")).await?;
        t.running("gang", 2).await?;
        t.waiting("small", 1, "InsufficientQuota").await.map(drop)
    })
}

#[test]
fn claimants_can_be_relabelled_across_gangs_and_queues() -> Result<()> {
    shared(async |t| {
        for name in ["a", "b", "c"] {
            t.queue(&Queue::new(name, 200).within("LowerPriority"))
                .await?;
            t.pod(&Workload::new(name, name, 200).stops_after(600))
                .await?;
            t.running(name, 1).await?;
        }
        let urgent = |name, queue| Workload::new(name, queue, 100).priority(102);
        let solo = t.pod(&urgent("solo", "b")).await?;
        let g1 = t.pod(&in_pair(urgent("g1", "a"))).await?;
        let g2 = t.pod(&in_pair(urgent("g2", "a"))).await?;
        for name in ["solo", "g1", "g2"] {
            t.waiting(name, 1, "AwaitingStoppingPods").await?;
        }
        for (pod, queue, group) in [(&solo, "a", Some("pair")), (&g1, "c", None)] {
            let metadata = json!({"labels": {QUEUE_LABEL: queue, GROUP: group}, "annotations": {GROUP_SIZE: group.map(|_| "2")}});
            t.patch(pod, json!({"metadata": metadata})).await?;
        }
        for pod in [&g1, &g2] {
            t.delete(pod).await?;
            t.decided().await?;
        }
        t.pod(&in_pair(urgent("g3", "a"))).await?;
        t.let_stop("a").await?;
        t.running("solo", 1).await?;
        t.running("g3", 1).await.map(drop)
    })
}

async fn members(t: &Scene, indices: std::ops::Range<u32>) -> Result<()> {
    let member = Workload::new("gang", "a", 100)
        .label(GROUP, "gang")
        .annotation(GROUP_SIZE, "3");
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
