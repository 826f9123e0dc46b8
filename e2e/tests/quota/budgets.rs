//! Preemption and PodDisruptionBudgets.

use std::time::{Duration, Instant};

use podgate_e2e::{Queue, Result, Setup, Stage, Workload, exclusive, shared};

use crate::assert_says;

#[test]
fn an_unprotected_victim_goes_first() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 200).within("LowerPriority"))
            .await?;
        for app in ["older", "newer"] {
            t.deployment(&Workload::new(app, "a", 100)).await?;
            t.running(app, 1).await?;
        }
        t.protect("newer", 1).await?;
        t.deployment(&Workload::new("urgent", "a", 100).priority(102))
            .await?;
        t.running("urgent", 1).await?;
        t.expect_evicted(&["older"])?;
        t.expect_peak(200)
    })
}

#[test]
fn a_pod_that_a_budget_blocks_names_it_and_holds_up_nobody() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 500).within("LowerPriority"))
            .await?;
        for (app, size, priority) in [("guarded", 400, 0), ("exposed", 100, 5)] {
            t.deployment(&Workload::new(app, "a", size).priority(priority))
                .await?;
            t.running(app, 1).await?;
        }
        let budget = t.protect("guarded", 1).await?;
        t.deployment(&Workload::new("blocked", "a", 200).priority(3))
            .await?;
        t.waiting("blocked", 1, "BlockedByBudget").await?;
        t.deployment(&Workload::new("urgent", "a", 100).priority(9))
            .await?;
        t.running("urgent", 1).await?;
        t.settle().await?;
        assert_says(
            &t.waiting("blocked", 1, "BlockedByBudget").await?,
            &["guarded"],
        );
        t.expect_evicted(&["exposed"])?;

        t.delete(&budget).await?;
        t.running("blocked", 1).await?;
        t.expect_peak(500)
    })
}

#[test]
fn a_budget_keeps_borrowed_quota_only_for_a_while() -> Result<()> {
    exclusive(
        Setup::default().flags(&["--budget-patience=6s"]),
        async |t| {
            t.queue(&Queue::new("owner", 100).cohort("all").reclaim("Any"))
                .await?;
            t.queue(&Queue::new("borrower", 0).cohort("all")).await?;
            t.deployment(&Workload::new("guarded", "borrower", 100))
                .await?;
            t.protect("guarded", 1).await?;

            let asked = Instant::now();
            t.pod(&Workload::new("owner", "owner", 100)).await?;
            t.running("owner", 1).await?;
            let stopping = t.pods().firsts(|pod| pod.stage == Stage::Stopping)[0].seen;
            // A second less, because a pod's creation time is rounded down.
            assert!(stopping - asked >= Duration::from_secs(5));
            assert_eq!(
                t.preemptions().await?.pop().unwrap()["spec"]["victims"][0]["action"],
                "Delete"
            );
            t.expect_peak(100)
        },
    )
}

#[test]
fn patience_begins_anew_for_each_pod_that_waits() -> Result<()> {
    exclusive(
        Setup::default().flags(&["--budget-patience=12s"]),
        async |t| {
            t.queue(&Queue::new("owner", 200).cohort("all").reclaim("Any"))
                .await?;
            t.queue(&Queue::new("guest", 0).cohort("all")).await?;
            t.deployment(&Workload::new("guarded", "guest", 100).replicas(2))
                .await?;
            t.protect("guarded", 2).await?;
            let first = t.deployment(&Workload::new("first", "owner", 100)).await?;
            t.waiting("first", 1, "BlockedByBudget").await?;
            t.scale(&first, 0).await?;
            t.gone("first").await?;
            t.decided().await?;

            let asked = Instant::now();
            t.deployment(&Workload::new("second", "owner", 100)).await?;
            t.running("second", 1).await?;
            let is_victim =
                |pod: &podgate_e2e::PodState| pod.app == "guarded" && pod.stage == Stage::Stopping;
            assert!(t.pods().firsts(is_victim)[0].seen - asked >= Duration::from_secs(11));
            Ok(())
        },
    )
}
