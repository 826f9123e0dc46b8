//! News that does not arrive.

use podgate_e2e::{Queue, Result, Setup, Test, Value, Workload, ensure, exclusive, reference};

use crate::support::{deciding, metric, until_metric};

/// The lease outlasts every fault here, so it is the same engine that must recover.
fn patient() -> Setup {
    Setup::default().flags(&["--lease-duration=5m"])
}

/// Returns the running pod that `second` waits for.
async fn fill_the_queue(t: &Test) -> Result<Value> {
    t.queue(&Queue::new("a", 100)).await?;
    let first = t.pod(&Workload::new("first", "a", 100)).await?;
    t.running("first", 1).await?;
    t.pod(&Workload::new("second", "a", 100)).await?;
    t.waiting("second", 1, "InsufficientQuota").await?;
    Ok(first)
}

fn expect_one_engine(log: &str) -> Result<()> {
    ensure!(log.matches("the cluster has been read").count() == 1);
    Ok(())
}

#[test]
fn a_silent_watch_is_noticed_and_resumed() -> Result<()> {
    exclusive(
        Setup::default().flags(&["--lease-duration=45s"]),
        async |t| {
            let first = fill_the_queue(t).await?;
            let leader = t.podgate().leader().await?;
            leader.link().stall();
            t.force_delete(&first).await?;

            t.running("second", 1).await?;
            // A watch that was just reconnecting fails to open instead, so any kind will do.
            let (_, page) = leader.admin("/metrics").await?;
            ensure!(page.contains(r#"cause="silent"} 1"#), "{page}");
            expect_one_engine(&leader.log())
        },
    )
}

#[test]
fn a_relist_reports_what_was_deleted_meanwhile() -> Result<()> {
    exclusive(patient().disposable(), async |t| {
        let first = fill_the_queue(t).await?;
        t.queue(&Queue::new("b", 100)).await?;
        let leader = t.podgate().leader().await?;

        leader.link().partition();
        t.force_delete(&first).await?;
        let queue = reference("kueue.x-k8s.io/v1beta2", "LocalQueue", t.namespace(), "b");
        t.delete(&queue).await?;
        // A new API server has no history to resume a watch from.
        t.control_plane().restart_api_server().await?;
        leader.link().cut();
        leader.link().heal();

        t.running("second", 1).await?;
        for kind in ["Pod", "LocalQueue"] {
            let expired = format!(r#"podgate_watch_restarts_total{{kind="{kind}",cause="expired""#);
            until_metric(&leader, &expired, |count| count > 0.0).await?;
        }
        let nominal = format!(
            r#"podgate_cluster_queue_nominal_quota{{cluster_queue="{}""#,
            t.name("b")
        );
        until_metric(&leader, &nominal, |quota| quota > 0.0).await?;
        t.decided().await?;
        t.pod(&Workload::new("orphan", "b", 100)).await?;
        t.waiting("orphan", 1, "LocalQueueNotFound").await?;
        expect_one_engine(&leader.log())
    })
}

#[test]
fn the_periodic_check_counts_no_drift_on_healthy_watches() -> Result<()> {
    exclusive(patient().flags(&["--resync-interval=1s"]), async |t| {
        let leader = t.podgate().leader().await?;
        deciding(&leader).await?;
        t.queue(&Queue::new("a", 500)).await?;
        let job = Workload::new("work", "a", 100)
            .replicas(30)
            .finishes_after(1);
        t.job(&job).await?;
        t.reach("work", 30, podgate_e2e::Stage::Succeeded).await?;

        let requests = t.control_plane().audit_log()?.into_iter();
        let checks = requests.filter(|r| r.verb == "list" && r.resource == "jobs");
        ensure!(checks.count() > 2);
        assert_eq!(metric(&leader, "podgate_drift_mended_total").await?, 0.0);
        t.expect_peak(500)
    })
}

#[test]
fn the_periodic_check_mends_and_counts_what_a_watch_has_missed() -> Result<()> {
    let setup = Setup::default().flags(&["--lease-duration=45s", "--resync-interval=3s"]);
    exclusive(setup, async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let leader = t.podgate().leader().await?;
        // Where the stall catches the watch reconnecting, that mends it first; then try again.
        for round in 0..5 {
            let app = format!("round{round}");
            leader.link().stall();
            let pod = t.pod(&Workload::new(&app, "a", 100)).await?;
            t.running(&app, 1).await?;
            if metric(&leader, r#"podgate_drift_mended_total{kind="Pod""#).await? > 0.0 {
                return expect_one_engine(&leader.log());
            }
            t.force_delete(&pod).await?;
        }
        podgate_e2e::bail!("no drift was counted")
    })
}
