//! The commands that only look: why, status, check, simulate and dashboard.

mod browser;
mod check;
mod dashboard;
mod habits;
mod simulate;
mod status;
mod why;

use podgate_e2e::{Queue, Result, Scene, Workload};

/// `borrower` runs 300m against its 100m, until `urgent` takes 100m back for `lender`.
async fn reclaim_one_replica(t: &Scene) -> Result<()> {
    t.queue(&Queue::new("lender", 200).cohort("org").reclaim("Any"))
        .await?;
    t.queue(&Queue::new("borrower", 100).cohort("org")).await?;
    t.deployment(&Workload::new("web", "borrower", 100).replicas(3))
        .await?;
    t.running("web", 3).await?;
    t.pod(&Workload::new("urgent", "lender", 100)).await?;
    t.running("urgent", 1).await?;
    t.waiting("web", 1, "InsufficientQuota").await.map(drop)
}
