//! Editing queues under running pods loses no charge and evicts nobody.

use podgate_e2e::{Queue, Result, Scene, Value, Workload, shared};

use crate::assert_says;

#[test]
fn lowering_a_quota_evicts_nobody_and_raising_it_releases() -> Result<()> {
    shared(async |t| {
        let queue = |quota| Queue::new("a", quota).within("LowerPriority");
        t.queue(&queue(300)).await?;
        let app = t
            .deployment(&Workload::new("app", "a", 100).replicas(2))
            .await?;
        t.running("app", 2).await?;
        t.queue(&queue(100)).await?;
        t.scale(&app, 3).await?;
        t.waiting("app", 1, "InsufficientQuota").await?;

        t.queue(&queue(300)).await?;
        t.running("app", 3).await?;
        t.expect_evicted(&[])
    })
}

#[test]
fn a_resource_that_is_no_longer_covered_stays_charged() -> Result<()> {
    shared(async |t| {
        let queue = |name, memory| {
            Queue::empty(name)
                .group("default", &[("cpu", "1"), ("memory", memory)])
                .cohort("all")
        };
        t.queue(&queue("lender", "1Gi")).await?;
        t.queue(&queue("borrower", "0")).await?;
        let borrower = t
            .pod(&Workload::new("borrower", "borrower", 100).request("memory", "1Gi"))
            .await?;
        t.running("borrower", 1).await?;

        t.queue(&Queue::new("borrower", 1000).cohort("all")).await?;
        t.pod(&Workload::new("owner", "lender", 100).request("memory", "512Mi"))
            .await?;
        assert_says(
            &t.waiting("owner", 1, "InsufficientQuota").await?,
            &["memory"],
        );
        owner_runs_after(t, &borrower).await
    })
}

#[test]
fn a_deleted_queues_pods_stay_charged_to_its_cohort() -> Result<()> {
    shared(async |t| {
        let borrower = borrow_everything(t).await?;
        t.delete(&t.kueue_object("ClusterQueue", "borrower"))
            .await?;
        t.decided().await?;
        t.pod(&Workload::new("owner", "lender", 100)).await?;
        t.waiting("owner", 1, "InsufficientQuota").await?;
        owner_runs_after(t, &borrower).await
    })
}

#[test]
fn a_flavor_that_is_deleted_and_restored_keeps_its_charges() -> Result<()> {
    shared(async |t| {
        let borrower = borrow_everything(t).await?;
        t.pod(&Workload::new("owner", "lender", 100)).await?;
        let flavor = t.kueue_object("ResourceFlavor", "default");
        t.delete(&flavor).await?;
        t.waiting("owner", 1, "QueueInactive").await?;
        t.apply(&flavor).await?;
        t.waiting("owner", 1, "InsufficientQuota").await?;
        owner_runs_after(t, &borrower).await
    })
}

#[test]
fn a_cohort_takes_its_charges_to_its_new_parent() -> Result<()> {
    shared(async |t| {
        let borrower = borrow_everything(t).await?;
        t.queue(&Queue::new("other", 100).cohort("elsewhere"))
            .await?;
        t.pod(&Workload::new("relieved", "lender", 100)).await?;
        t.waiting("relieved", 1, "InsufficientQuota").await?;

        t.cohort(&Queue::empty("branch").cohort("elsewhere"))
            .await?;
        t.running("relieved", 1).await?;
        t.pod(&Workload::new("owner", "other", 100)).await?;
        t.waiting("owner", 1, "InsufficientQuota").await?;
        owner_runs_after(t, &borrower).await
    })
}

async fn borrow_everything(t: &Scene) -> Result<Value> {
    t.cohort(&Queue::empty("branch").cohort("root")).await?;
    t.queue(&Queue::new("lender", 100).cohort("root")).await?;
    t.queue(&Queue::new("borrower", 0).cohort("branch")).await?;
    let pod = t.pod(&Workload::new("borrower", "borrower", 100)).await?;
    t.running("borrower", 1).await?;
    Ok(pod)
}

async fn owner_runs_after(t: &Scene, borrower: &Value) -> Result<()> {
    t.finish(borrower).await?;
    t.running("owner", 1).await?;
    t.expect_evicted(&[])
}
