//! Who is evicted, and who gets the freed quota.

use podgate_e2e::{
    Queue, Result, Scene, Setup, Stage, Workload, ensure, eventually, exclusive, json, scenarios,
    shared,
};

use crate::{LONG, assert_says};

#[test]
fn the_preemption_loop_ends_after_two_evictions() -> Result<()> {
    shared(async |t| {
        scenarios::the_preemption_loop_ends(t).await?;
        t.expect_evicted(&["b2", "a2"])
    })
}

#[test]
fn freed_quota_goes_to_the_preemptor() -> Result<()> {
    shared(async |t| scenarios::freed_quota_goes_to_the_preemptor(t).await)
}

#[test]
fn the_smallest_sufficient_victim_goes_and_is_told_why() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 300).within("LowerPriority"))
            .await?;
        for (app, size) in [("small", 50), ("large", 250)] {
            t.deployment(&Workload::new(app, "a", size)).await?;
            t.running(app, 1).await?;
        }
        t.deployment(&Workload::new("urgent", "a", 50).priority(102))
            .await?;
        let urgent = t.running("urgent", 1).await?.remove(0);
        let pods = t.settle().await?;
        t.expect_evicted(&["small"])?;

        let victim = &pods.evictions()[0].name;
        let event = t.warning(victim).await?;
        assert_says(event["message"].as_str().unwrap(), &[&urgent.name]);
        let record = t.preemptions().await?.remove(0);
        assert_eq!(record["spec"]["victims"][0]["pod"]["name"], *victim);
        assert_eq!(record["spec"]["victims"][0]["rule"], "InClusterQueue");
        t.expect_peak(300)
    })
}

#[test]
fn a_hundred_preemptions_share_one_grace_period() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 10_000).within("LowerPriority"))
            .await?;
        t.deployment(
            &Workload::new("low", "a", 100)
                .replicas(100)
                .stops_after(LONG),
        )
        .await?;
        t.running("low", 100).await?;
        t.deployment(
            &Workload::new("urgent", "a", 100)
                .replicas(100)
                .priority(102),
        )
        .await?;
        // No victim has stopped yet, so no preemption has waited for another.
        t.reach("low", 100, Stage::Stopping).await?;
        t.let_stop("low").await?;
        t.running("urgent", 100).await?;
        t.decided().await?;
        t.expect_evicted(&["low"; 100])?;
        t.expect_peak(10_000)
    })
}

#[test]
fn planning_again_picks_no_further_victim() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("g", 400).cohort("all").reclaim("Any"))
            .await?;
        for app in ["x", "y"] {
            t.queue(&Queue::new(app, 0).cohort("all")).await?;
            t.deployment(&Workload::new(app, app, 100).replicas(2).stops_after(LONG))
                .await?;
            t.running(app, 2).await?;
        }
        t.deployment(&Workload::new("owner", "g", 100)).await?;
        t.waiting("owner", 1, "AwaitingStoppingPods").await?;
        for round in 0..5 {
            let name = format!("noise-{round}");
            t.queue(&Queue::new(&name, 0).cohort("all")).await?;
            t.delete(&t.pod(&Workload::new(&name, &name, 100)).await?)
                .await?;
        }
        t.decided().await?;

        let victim = t.pods().evictions()[0].app.clone();
        t.let_stop(&victim).await?;
        t.running("owner", 1).await?;
        t.expect_evicted(&[&victim])?;
        t.expect_peak(400)
    })
}

#[test]
fn a_more_urgent_pod_takes_a_claim_over() -> Result<()> {
    shared(async |t| {
        fill_with_a_slow_pod(t).await?;
        for (app, priority) in [("urgent", 80), ("critical", 90)] {
            t.pod(&Workload::new(app, "a", 100).priority(priority))
                .await?;
            t.waiting(app, 1, "AwaitingStoppingPods").await?;
        }
        t.let_stop("slow").await?;
        t.running("critical", 1).await?;
        t.waiting("urgent", 1, "InsufficientQuota").await?;
        eventually("the records tell the story", async || {
            let records = t.preemptions().await?;
            let phases: Vec<_> = records
                .iter()
                .map(|record| &record["status"]["phase"])
                .collect();
            ensure!(
                phases == ["TakenOver", "Fulfilled"],
                "the phases are {phases:?}"
            );
            Ok(())
        })
        .await?;
        t.expect_evicted(&["slow"])?;
        t.expect_peak(100)
    })
}

#[test]
fn a_victims_grace_period_is_capped() -> Result<()> {
    exclusive(
        Setup::default().flags(&["--max-grace-period=2s"]),
        async |t| {
            fill_with_a_slow_pod(t).await?;
            t.pod(&Workload::new("urgent", "a", 100).priority(102))
                .await?;
            t.running("urgent", 1).await?;
            let pods = t.pods();
            let victim = pods.firsts(|pod| pod.stage == Stage::Stopping)[0];
            assert_eq!(
                victim.object.metadata.deletion_grace_period_seconds,
                Some(2)
            );
            t.expect_peak(100)
        },
    )
}

#[test]
fn release_on_delete_does_not_wait_for_the_victim() -> Result<()> {
    exclusive(
        Setup::default().flags(&["--release-on=delete"]),
        async |t| {
            fill_with_a_slow_pod(t).await?;
            t.pod(&Workload::new("urgent", "a", 100).priority(102))
                .await?;
            t.running("urgent", 1).await?;
            t.waiting("slow", 1, "InsufficientQuota").await?;
            assert_eq!(t.pods().count("slow", Stage::Stopping), 1);
            t.expect_peak(200)
        },
    )
}

#[test]
fn a_workload_priority_class_outranks_the_pods_own_priority() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100).within("LowerPriority"))
            .await?;
        t.pod(&Workload::new("low", "a", 100)).await?;
        t.running("low", 1).await?;
        let classed = Workload::new("classed", "a", 100).priority(1);
        t.pod(&classed.label("kueue.x-k8s.io/priority-class", &t.name("gold")))
            .await?;
        assert_says(
            &t.waiting("classed", 1, "PriorityClassNotFound").await?,
            &[&t.name("gold")],
        );

        let mut class = t.kueue_object("WorkloadPriorityClass", "gold");
        class["value"] = json!(1000);
        t.apply(&class).await?;
        assert_eq!(
            t.running("classed", 1).await?[0].json()["spec"]["priority"],
            1
        );
        t.expect_evicted(&["low"])?;
        t.expect_peak(100)
    })
}

async fn fill_with_a_slow_pod(t: &Scene) -> Result<()> {
    t.queue(&Queue::new("a", 100).within("LowerPriority"))
        .await?;
    t.deployment(&Workload::new("slow", "a", 100).stops_after(LONG))
        .await?;
    t.running("slow", 1).await.map(drop)
}
