//! Loops that no chain can stop, and the choice of victims.

use podgate_e2e::*;

#[test]
fn runners_that_get_new_owners_settle() -> Result<()> {
    shared_with(Setup::fair_sharing(), async |t| {
        t.cohort(&Queue::new("all", 300)).await?;
        t.queue(&Queue::new("a", 0).cohort("all").reclaim("Any"))
            .await?;
        t.queue(&Queue::new("b", 100).cohort("all").reclaim("Any").weight(2))
            .await?;
        let runners = [
            ("small", "a", 100, 80),
            ("medium", "a", 300, 70),
            ("large", "b", 400, 80),
        ];
        let mut made = 0;
        for count in 1..=runners.len() {
            // As their controller does: a runner whose pod has ended is replaced, owner and all.
            while let Some(&(app, queue, size, priority)) = {
                let pods = t.settle().await?;
                runners[..count]
                    .iter()
                    .find(|runner| pods.of(runner.0).all().all(|pod| pod.stage == Stage::Gone))
            } {
                made += 1;
                ensure!(made <= runners.len() + 2, "they keep evicting each other");
                let name = format!("{app}-{made}");
                let owner = json!({"apiVersion": "example.com/v1", "kind": "Runner", "name": name, "uid": name, "controller": true});
                let runner = Workload::new(app, queue, size)
                    .priority(priority)
                    .named(&name);
                t.pod(&runner.template(json!({"metadata": {"ownerReferences": [owner]}})))
                    .await?;
            }
        }
        t.expect_peak(400)
    })
}

#[test]
fn a_preemptor_that_a_backlog_would_displace_evicts_nobody() -> Result<()> {
    shared(async |t| {
        let rival = |name| {
            Queue::new(name, 200)
                .cohort("all")
                .reclaim("Any")
                .borrow(100)
        };
        t.queue(&rival("a").within("LowerPriority")).await?;
        t.queue(&rival("b")).await?;
        t.deployment(&Workload::new("low", "a", 100).replicas(2))
            .await?;
        t.running("low", 2).await?;
        let high = t
            .deployment(&Workload::new("high", "b", 300).priority(90).replicas(10))
            .await?;
        t.waiting("high", 10, "InsufficientQuota").await?;
        t.deployment(&Workload::new("medium", "a", 400).priority(80))
            .await?;
        assert_says(
            &t.waiting("medium", 1, "WouldBeDisplaced").await?,
            &[&t.name("b")],
        );
        t.expect_evicted(&[])?;

        t.scale(&high, 0).await?;
        t.running("medium", 1).await?;
        t.expect_evicted(&["low", "low"])
    })
}

#[test]
fn a_pod_that_fits_no_node_goes_before_a_newer_one_at_work() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 200).within("LowerPriority"))
            .await?;
        let nowhere = json!({"nodeSelector": {"example.com/pool": "none"}});
        t.pod(&Workload::new("idle", "a", 100).spec(nowhere))
            .await?;
        t.reach("idle", 1, Stage::Released).await?;
        t.pod(&Workload::new("busy", "a", 100)).await?;
        t.running("busy", 1).await?;
        t.decided().await?;
        t.pod(&Workload::new("urgent", "a", 100).priority(102))
            .await?;
        t.running("urgent", 1).await?;
        t.gone("idle").await?;
        assert_eq!(t.pods().count("busy", Stage::Running), 1);
        Ok(())
    })
}
