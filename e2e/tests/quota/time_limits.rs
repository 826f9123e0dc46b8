//! Quota that comes back by the clock. Only lower bounds are checked: a slow machine keeps them.

use std::time::{Duration, Instant};

use podgate_e2e::{Queue, Result, Setup, Workload, exclusive, shared};

#[test]
fn a_silent_node_keeps_quota_for_thirty_seconds_past_the_deadline() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let stuck = Workload::new("stuck", "a", 100)
            .stops_after(3)
            .node_never_answers();
        let stuck = t.pod(&stuck).await?;
        t.running("stuck", 1).await?;
        t.pod(&Workload::new("next", "a", 100)).await?;

        let deleted = Instant::now();
        t.delete(&stuck).await?;
        t.waiting("next", 1, "AwaitingStoppingPods").await?;
        t.running("next", 1).await?;
        // A second less, because the deadline is rounded down.
        assert!(t.pods().of("next").releases()[0].seen - deleted >= Duration::from_secs(32));
        t.get(&stuck).await.map(drop)
    })
}

#[test]
fn a_pod_is_evicted_after_its_maximum_execution_time() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let created = Instant::now();
        let limited = Workload::new("limited", "a", 100);
        t.pod(&limited.label("kueue.x-k8s.io/max-exec-time-seconds", "5"))
            .await?;
        t.until("it is released", |pods| !pods.releases().is_empty())
            .await?;
        t.pod(&Workload::new("next", "a", 100)).await?;
        t.running("next", 1).await?;
        t.expect_evicted(&["limited"])?;
        assert!(t.pods().evictions()[0].seen - created >= Duration::from_secs(5));
        t.expect_peak(100)
    })
}

#[test]
fn a_pod_that_never_becomes_ready_gives_way_and_backs_off() -> Result<()> {
    let config = "waitForPodsReady: {timeout: 10s, requeuingStrategy: {backoffBaseSeconds: 600}}";
    exclusive(Setup::default().config(config), async |t| {
        t.queue(&Queue::new("a", 200)).await?;
        for workload in [
            Workload::new("healthy", "a", 100),
            Workload::new("broken", "a", 100).never_ready(),
        ] {
            t.deployment(&workload).await?;
        }
        t.until("both are released", |pods| pods.releases().len() == 2)
            .await?;
        t.pod(&Workload::new("next", "a", 100)).await?;
        t.running("next", 1).await?;
        t.waiting("broken", 1, "ReadyBackoff").await?;
        t.expect_evicted(&["broken"])?;
        t.expect_peak(200)
    })
}
