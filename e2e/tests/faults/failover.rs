//! Every replica serves the webhook; one decides, and only for as long as it holds the lease.

use std::time::Instant;

use podgate_e2e::{
    Queue, Replica, Result, Setup, Stage, Test, Workload, condition, ensure, exclusive, reference,
};

use crate::support::{create_all, deciding, leader_and_standby, metric, replicated, until_metric};

#[test]
fn a_burst_survives_a_cut_watch_and_a_killed_leader() -> Result<()> {
    exclusive(replicated(), async |t| {
        t.queue(&Queue::new("a", 1000)).await?;
        let (leader, standby) = leader_and_standby(t).await?;
        let runner = Workload::new("runner", "a", 100).finishes_after(1);
        let runner = t.manifest("Pod", &runner).await?;
        let released = async |count| {
            let what = format!("{count} have started");
            t.until(&what, |pods| pods.releases().len() >= count).await
        };

        let burst = create_all(t, &runner, (0..100).map(|n| format!("runner-{n}")));
        let cut = async { released(5).await.map(|_| leader.link().cut()) };
        tokio::try_join!(burst, cut)?;
        for replica in [&leader, &standby] {
            let reviews = "podgate_webhook_review_duration_seconds_count";
            ensure!(metric(replica, reviews).await? > 0.0);
        }
        released(25).await?;
        leader.kill();

        t.reach("runner", 100, Stage::Succeeded).await?;
        assert_eq!(t.pods().all().count(), 100);
        t.expect_evicted(&[])?;
        t.expect_peak(1000)
    })
}

#[test]
fn sigterm_hands_the_lease_over_and_the_successor_rewrites_nothing() -> Result<()> {
    // So long that only a hand-over can bring a new leader within the test's patience.
    let setup = Setup::default().replicas(2).flags(&["--lease-duration=5m"]);
    exclusive(setup, async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        t.deployment(&Workload::new("web", "a", 100).replicas(2))
            .await?;
        t.running("web", 1).await?;
        t.waiting("web", 1, "InsufficientQuota").await?;
        let local = reference("kueue.x-k8s.io/v1beta2", "LocalQueue", t.namespace(), "a");
        for queue in [t.kueue_object("ClusterQueue", "a"), local] {
            t.until_object(&queue, "the status is final", |queue| {
                let status = &queue["status"];
                status["pendingWorkloads"] == 1 && status["admittedWorkloads"] == 1
            })
            .await?;
        }
        t.until_object(
            &t.kueue_object("ClusterQueue", "a"),
            "its usage is stored",
            |queue| condition(queue, "UsageRecorded")["status"] == "True",
        )
        .await?;
        let (leader, standby) = leader_and_standby(t).await?;
        let earlier = t.control_plane().audit_log()?.len();

        let began = Instant::now();
        ensure!(leader.terminate().await?.success());
        deciding(&standby).await?;
        println!("deciding {:.1?} after SIGTERM", began.elapsed());

        t.decided().await?;
        let mut requests = t.control_plane().audit_log()?.split_off(earlier);
        let namespace = t.namespace();
        requests.retain(|r| r.is_write() && (r.namespace == namespace || r.name == t.name("a")));
        ensure!(requests.is_empty(), "{requests:?}");
        Ok(())
    })
}

#[test]
fn a_killed_leaders_successor_keeps_the_ledger() -> Result<()> {
    exclusive(Setup::default().replicas(2), async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let first = t.pod(&Workload::new("first", "a", 100)).await?;
        t.running("first", 1).await?;
        let (leader, standby) = leader_and_standby(t).await?;

        let began = Instant::now();
        leader.kill();
        deciding(&standby).await?;
        println!("deciding {:.1?} after SIGKILL", began.elapsed());

        t.pod(&Workload::new("second", "a", 100)).await?;
        t.waiting("second", 1, "InsufficientQuota").await?;
        t.delete(&first).await?;
        t.running("second", 1).await?;
        t.expect_peak(100)
    })
}

#[test]
fn a_paused_leader_releases_nothing_stale() -> Result<()> {
    exclusive(replicated(), async |t| {
        lose_and_regain_the_leader(t, Replica::pause, Replica::resume).await
    })
}

#[test]
fn a_leader_that_was_cut_off_releases_nothing_stale() -> Result<()> {
    exclusive(replicated(), async |t| {
        let cut_off = |leader: &Replica| {
            leader.link().partition();
            Ok(())
        };
        let reconnect = |leader: &Replica| {
            leader.link().heal();
            Ok(())
        };
        lose_and_regain_the_leader(t, cut_off, reconnect).await
    })
}

/// The first news that reaches the old leader is that quota is free for `waiter`. By then its
/// successor has given that quota to `urgent`.
async fn lose_and_regain_the_leader(
    t: &Test,
    lose: fn(&Replica) -> Result<()>,
    regain: fn(&Replica) -> Result<()>,
) -> Result<()> {
    const RELEASES: &str = r#"podgate_requests_total{action="release""#;

    t.queue(&Queue::new("a", 100)).await?;
    let first = t.pod(&Workload::new("first", "a", 100)).await?;
    t.running("first", 1).await?;
    t.pod(&Workload::new("waiter", "a", 100)).await?;
    t.waiting("waiter", 1, "InsufficientQuota").await?;
    let (old, new) = leader_and_standby(t).await?;
    let releases = metric(&old, RELEASES).await?;

    lose(&old)?;
    // Held back too, or on a slow machine it could release `waiter` before `urgent` exists.
    new.link().partition();
    t.force_delete(&first).await?;
    t.gone("first").await?;
    // A paused leader has that news in its socket by now, and gets no more.
    old.link().partition();
    let urgent = t
        .pod(&Workload::new("urgent", "a", 100).priority(102))
        .await?;
    new.link().heal();
    t.running("urgent", 1).await?;

    regain(&old)?;
    until_metric(&old, "podgate_leader", |leads| leads == 0.0).await?;
    old.link().heal();
    t.decided().await?;
    assert_eq!(metric(&old, RELEASES).await?, releases);
    assert_eq!(metric(&old, "podgate_cluster_queue_").await?, 0.0);
    assert_eq!(t.pods().count("waiter", Stage::Gated), 1);

    ensure!(new.terminate().await?.success());
    deciding(&old).await?;
    t.delete(&urgent).await?;
    t.running("waiter", 1).await?;
    t.expect_peak(100)
}
