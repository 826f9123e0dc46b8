//! Services keep their replicas through other teams' edits, and no pod slips out of the books.

use podgate_e2e::{
    QUEUE_LABEL, Queue, RESERVATION_ANNOTATION, Result, Scene, Value, Workload, condition, json,
    reference, shared,
};

use crate::assert_says;

#[test]
fn an_overdraft_falls_on_the_queue_that_caused_it() -> Result<()> {
    shared(async |t| {
        let (a, b) = (
            |quota| Queue::new("a", quota).cohort("all"),
            |quota| Queue::new("b", quota).cohort("all"),
        );
        t.queue(&a(200)).await?;
        t.queue(&b(400)).await?;
        t.deployment(&Workload::new("within", "a", 100).replicas(2))
            .await?;
        t.deployment(&Workload::new("over", "b", 100).replicas(4))
            .await?;
        t.running("within", 2).await?;
        t.running("over", 4).await?;
        t.queue(&b(0)).await?;
        for _ in 0..2 {
            t.lose_replica("within").await?;
            t.running("within", 2).await?;
        }
        t.lose_replica("over").await?;
        t.waiting("over", 1, "InsufficientQuota").await?;

        t.queue(&a(300).reclaim("Any")).await?;
        t.pod(&Workload::new("owner", "a", 100)).await?;
        t.running("owner", 1).await?;
        t.expect_evicted(&["over"])?;
        t.expect_peak(600)
    })
}

#[test]
fn a_backlog_waits_on_while_its_local_queue_is_made_again() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let default = t.local_queue(t.namespace(), "default", "a").await?;
        t.deployment(&Workload::unqueued("web", 100).replicas(4))
            .await?;
        t.waiting("web", 3, "InsufficientQuota").await?;
        t.delete(&default).await?;
        t.waiting("web", 3, "LocalQueueNotFound").await?;
        t.local_queue(t.namespace(), "default", "a").await?;
        t.waiting("web", 3, "InsufficientQuota").await?;
        t.expect_peak(100)
    })
}

async fn replica_set(t: &Scene, name: &str, workload: Workload, owner: &Value) -> Result<Value> {
    let mut set = t.manifest("ReplicaSet", &workload.named(name)).await?;
    set["metadata"]["ownerReferences"] = json!([{
        "apiVersion": "v1", "kind": "ConfigMap", "name": "rollout", "uid": owner["metadata"]["uid"], "controller": true,
    }]);
    t.apply(&set).await
}

#[test]
fn restored_pods_are_charged_once_their_queue_is_known() -> Result<()> {
    shared(async |t| {
        let web = Workload::unqueued("web", 100).replicas(2);
        for name in ["web-1", "web-2"] {
            t.pod(&web.clone().named(name)).await?;
        }
        t.running("web", 2).await?;
        let labelled = web.owner(json!({"metadata": {"labels": {QUEUE_LABEL: "a"}}}));
        t.apply(&t.manifest("ReplicaSet", &labelled).await?).await?;
        t.queue(&Queue::new("a", 200)).await?;
        t.until("both records name the queue", |pods| {
            let records = pods
                .all()
                .filter_map(|pod| pod.annotation(RESERVATION_ANNOTATION));
            records
                .filter(|record| record.contains(&t.name("a")))
                .count()
                == 2
        })
        .await?;

        t.pod(&Workload::new("rival", "a", 100).priority(102))
            .await?;
        t.waiting("rival", 1, "InsufficientQuota").await?;
        t.lose_replica("web").await?;
        t.running("web", 2).await?;
        t.expect_peak(200)
    })
}

#[test]
fn a_deleted_queues_pods_can_be_reclaimed() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("owner", 200).cohort("all").reclaim("Any"))
            .await?;
        let ci = t.queue(&Queue::new("ci", 0).cohort("all")).await?;
        t.deployment(&Workload::new("runner", "ci", 100).replicas(2))
            .await?;
        t.running("runner", 2).await?;
        t.delete(&ci).await?;
        let status = podgate_e2e::run(t, &format!("status -n {}", t.namespace()))
            .await?
            .success()?;
        assert_says(&status, &[&format!("{} (inactive)", t.name("ci"))]);

        t.deployment(&Workload::new("web", "owner", 100).replicas(2))
            .await?;
        t.running("web", 2).await?;
        t.expect_peak(200)
    })
}

#[test]
fn replica_sets_of_any_owner_keep_their_seats_and_follow_the_rollout_policy() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 200)).await?;
        let rollout = t
            .apply(&reference("v1", "ConfigMap", t.namespace(), "rollout"))
            .await?;
        let version = |app, replicas, revision: &str| {
            let annotations = json!({"rollout.argoproj.io/revision": revision});
            Workload::new(app, "a", 100)
                .replicas(replicas)
                .owner(json!({"metadata": {"annotations": annotations}}))
        };
        replica_set(t, "stable", version("stable", 2, "1"), &rollout).await?;
        t.running("stable", 2).await?;
        t.pod(&Workload::new("rival", "a", 100)).await?;
        t.waiting("rival", 1, "InsufficientQuota").await?;
        t.lose_replica("stable").await?;
        t.running("stable", 2).await?;

        replica_set(t, "canary", version("canary", 1, "2"), &rollout).await?;
        t.waiting("canary", 1, "RolloutDeadlock").await?;
        t.queue(&Queue::new("a", 200).annotation("podgate.dev/rollout", "Swap"))
            .await?;
        t.running("canary", 1).await?;
        t.expect_evicted(&["stable"])?;
        t.expect_peak(200)
    })
}

#[test]
fn a_class_that_never_preempts_evicts_nobody() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100).within("LowerPriority"))
            .await?;
        t.pod(&Workload::new("low", "a", 100)).await?;
        t.running("low", 1).await?;
        let mut class = reference(
            "scheduling.k8s.io/v1",
            "PriorityClass",
            "",
            &t.name("polite"),
        );
        (class["value"], class["preemptionPolicy"]) = (json!(1000), json!("Never"));
        t.apply(&class).await?;
        let polite =
            Workload::new("polite", "a", 100).spec(json!({"priorityClassName": t.name("polite")}));
        t.deployment(&polite).await?;
        assert_says(
            &t.waiting("polite", 1, "InsufficientQuota").await?,
            &["preemptionPolicy"],
        );
        t.expect_evicted(&[])
    })
}

#[test]
fn a_last_replica_goes_last_and_a_stalled_drain_names_its_budget() -> Result<()> {
    shared(async |t| {
        let shop = || Queue::new("shop", 200).cohort("all");
        t.queue(&shop()).await?;
        t.queue(&Queue::new("lender", 200).cohort("all").reclaim("Any"))
            .await?;
        t.deployment(&Workload::new("canary", "shop", 100)).await?;
        t.deployment(&Workload::new("stable", "shop", 100).replicas(3))
            .await?;
        t.running("canary", 1).await?;
        t.running("stable", 3).await?;
        let budget = t.protect("stable", 2).await?;
        t.until_object(&budget, "one may go", |budget| {
            budget["status"]["disruptionsAllowed"] == 1
        })
        .await?;
        t.decided().await?;
        t.pod(&Workload::new("owner", "lender", 100)).await?;
        t.running("owner", 1).await?;
        t.expect_evicted(&["stable"])?;

        let queue = t
            .apply_queue(&shop().spec(json!({"stopPolicy": "HoldAndDrain"})))
            .await?;
        let named = format!("PodDisruptionBudget {}/stable", t.namespace());
        let names_it = |queue: &Value| {
            condition(queue, "Active")["message"]
                .as_str()
                .is_some_and(|text| text.contains(&named))
        };
        t.until_object(&queue, "the queue names the budget", names_it)
            .await?;
        let why =
            podgate_e2e::run(t, &format!("why -n {} deployment/stable", t.namespace())).await?;
        assert_says(&why.success()?, &[&named]);
        Ok(())
    })
}
