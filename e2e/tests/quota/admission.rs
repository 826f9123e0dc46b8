//! Which pod is released when, with no preemption.

use podgate_e2e::{
    QUEUE_LABEL, Queue, RESERVATION_ANNOTATION, Result, Scene, Setup, Stage, Value, Workload,
    assert_says, exclusive, json, run, shared,
};

use crate::LONG;

#[test]
fn a_pod_that_fits_costs_one_write() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        t.pod(&Workload::new("solo", "a", 100)).await?;
        let pod = t.running("solo", 1).await?.remove(0);
        t.decided().await?;

        let mut writes = t.control_plane().audit_log()?;
        writes.retain(|e| {
            e.is_write() && e.namespace == t.namespace() && e.resource != "localqueues/status"
        });
        let writes: Vec<_> = writes
            .iter()
            .map(|e| (&*e.verb, &*e.resource, e.code))
            .collect();
        assert_eq!(writes, [("patch", "pods", 200)]);
        assert_eq!(t.pods().states().next().unwrap().stage, Stage::Gated);
        assert_says(
            pod.annotation(RESERVATION_ANNOTATION).unwrap(),
            &[&t.name("a")],
        );
        Ok(())
    })
}

#[test]
fn a_waiting_pod_gives_numbers_and_starts_when_quota_is_free() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 300)).await?;
        let first = t.pod(&Workload::new("first", "a", 200)).await?;
        t.running("first", 1).await?;
        t.pod(&Workload::new("second", "a", 150)).await?;
        let why = t.waiting("second", 1, "InsufficientQuota").await?;
        assert_says(&why, &["cpu", "150m", &t.name("a")]);

        t.finish(&first).await?;
        assert_eq!(t.running("second", 1).await?[0].waiting(), None);
        t.expect_peak(300)
    })
}

#[test]
fn bad_pods_each_give_a_reason_and_hold_up_nobody() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        t.cohort(&Queue::empty("hen").cohort("egg")).await?;
        t.cohort(&Queue::empty("egg").cohort("hen")).await?;
        t.apply_queue(&Queue::new("circular", 100).cohort("hen"))
            .await?;
        t.pod(&Workload::new("vast", "a", 0).request("cpu", "9E"))
            .await?;
        t.pod(&Workload::new("wraps", "a", 0).request("cpu", "18446744073709552"))
            .await?;
        t.pod(&Workload::new("lost", "nowhere", 100)).await?;
        t.pod(&Workload::new("dizzy", "circular", 100)).await?;
        t.pod(&Workload::new("good", "a", 100)).await?;

        t.running("good", 1).await?;
        assert_says(
            &t.waiting("lost", 1, "LocalQueueNotFound").await?,
            &["nowhere"],
        );
        assert_says(&t.waiting("dizzy", 1, "QueueInactive").await?, &["cycle"]);
        let pods = t.settle().await?;
        for app in ["vast", "wraps"] {
            let pod = &pods.at(app, Stage::Gated)[0];
            assert!(matches!(
                pod.reason(),
                Some("InvalidPod" | "ExceedsMaximumQuota")
            ));
            assert_says(pod.waiting().unwrap(), &["cpu"]);
        }
        t.expect_peak(100)
    })
}

#[test]
fn a_pod_with_a_node_name_waits_and_then_runs_on_that_node() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let first = t.pod(&Workload::new("first", "a", 100)).await?;
        t.running("first", 1).await?;
        // The scheduler would never choose this tainted node by itself.
        t.pod(&Workload::new("pinned", "a", 100).spec(json!({"nodeName": "gpu-1"})))
            .await?;
        t.waiting("pinned", 1, "InsufficientQuota").await?;

        t.delete(&first).await?;
        assert_eq!(
            t.running("pinned", 1).await?[0].json()["spec"]["nodeName"],
            "gpu-1"
        );
        t.expect_peak(100)
    })
}

#[test]
fn fields_that_podgate_does_not_know_survive() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let modern = Workload::new("modern", "a", 100).spec(json!({
            "hostnameOverride": "kept.example.com",
            "nodeSelector": {"kubernetes.io/hostname": "node-1"},
        }));
        let gated = t.pod(&modern).await?;
        let outside = json!({"metadata": {"namespace": t.add_namespace("outside", false).await?}});
        let twin = t.pod(&modern.template(outside)).await?;
        let known = t.running("modern", 2).await?[0].json();
        assert!(
            known["spec"]["hostnameOverride"].is_null(),
            "pick a newer field"
        );

        let spec = t.get(&gated).await?["spec"].take();
        assert_eq!(spec, t.get(&twin).await?["spec"]);
        if t.client().apiserver_version().await?.minor.parse::<u32>()? >= 34 {
            assert_eq!(spec["hostnameOverride"], "kept.example.com");
        }
        Ok(())
    })
}

#[test]
fn the_line_goes_by_priority_and_then_by_age() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 0)).await?;
        // Creation times are in whole seconds, and a reason takes longer than that.
        for (app, priority) in [("old", 70), ("young", 70), ("important", 80)] {
            t.pod(
                &Workload::new(app, "a", 100)
                    .priority(priority)
                    .finishes_after(0),
            )
            .await?;
            t.waiting(app, 1, "ExceedsMaximumQuota").await?;
        }
        t.queue(&Queue::new("a", 100)).await?;
        t.reach("young", 1, Stage::Succeeded).await?;
        let pods = t.pods();
        let order: Vec<_> = pods.releases().iter().map(|pod| &*pod.app).collect();
        assert_eq!(order, ["important", "old", "young"]);
        t.expect_peak(100)
    })
}

#[test]
fn only_strict_fifo_lets_the_head_block_the_line() -> Result<()> {
    shared(async |t| {
        let strategy = |name| Queue::new("a", 300).spec(json!({"queueingStrategy": name}));
        t.queue(&strategy("StrictFIFO")).await?;
        t.pod(&Workload::new("first", "a", 200)).await?;
        t.running("first", 1).await?;
        t.pod(&Workload::new("head", "a", 200)).await?;
        t.waiting("head", 1, "InsufficientQuota").await?;
        t.pod(&Workload::new("small", "a", 100)).await?;
        t.waiting("small", 1, "BehindEarlierPod").await?;

        t.queue(&strategy("BestEffortFIFO")).await?;
        t.running("small", 1).await?;
        t.expect_peak(300)
    })
}

#[test]
fn a_stream_of_small_pods_cannot_starve_a_large_one() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 1000).annotation("podgate.dev/max-bypass", "4s"))
            .await?;
        let finite = Workload::new("finite", "a", 300).finishes_after(LONG);
        let first = t.pod(&finite.clone().named("finite-1")).await?;
        t.pod(&finite.named("finite-2")).await?;
        t.running("finite", 2).await?;
        let short = Workload::new("short", "a", 100)
            .replicas(12)
            .finishes_after(2);
        t.job(&short.owner(json!({"spec": {"completions": 10_000}})))
            .await?;
        t.until("short pods run", |pods| {
            pods.count("short", Stage::Running) > 0
        })
        .await?;
        t.pod(&Workload::new("large", "a", 500)).await?;

        t.until("the short pods stand back", |pods| {
            let waiting = pods.at("short", Stage::Gated);
            waiting.len() == 12
                && waiting
                    .iter()
                    .all(|pod| pod.reason() == Some("BehindEarlierPod"))
        })
        .await?;
        t.finish(&first).await?;
        t.running("large", 1).await?;
        t.until("short pods run again", |pods| {
            pods.count("short", Stage::Running) > 0
        })
        .await?;
        t.expect_evicted(&[])?;
        t.expect_peak(1000)
    })
}

#[test]
fn a_queue_serves_only_the_namespaces_that_it_selects() -> Result<()> {
    shared(async |t| {
        let selector = json!({"namespaceSelector": {"matchLabels": {"team": "red"}}});
        t.apply_queue(&Queue::new("a", 100).spec(selector)).await?;
        t.pod(&Workload::new("app", "a", 100)).await?;
        t.waiting("app", 1, "NamespaceNotSelected").await?;

        let namespace = podgate_e2e::reference("v1", "Namespace", "", t.namespace());
        t.patch(&namespace, json!({"metadata": {"labels": {"team": "red"}}}))
            .await?;
        t.running("app", 1).await.map(drop)
    })
}

#[test]
fn a_pod_without_a_label_takes_its_owners_queue_or_the_default_or_none() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("labelled", 100)).await?;
        let free = t.pod(&Workload::unqueued("free", 500)).await?;
        t.running("free", 1).await?;

        // It is also charged for the pod that runs.
        t.queue(&Queue::new("default", 500 + 200)).await?;
        t.until_object(&free, "it is charged", |pod| {
            pod.to_string().contains("adopted")
        })
        .await?;
        t.deployment(&Workload::unqueued("plain", 100).replicas(3))
            .await?;
        let label = json!({"metadata": {"labels": {QUEUE_LABEL: "labelled"}}});
        t.deployment(&Workload::unqueued("heir", 100).replicas(2).owner(label))
            .await?;
        for (app, running, queue) in [("plain", 2, "default"), ("heir", 1, "labelled")] {
            t.running(app, running).await?;
            assert_says(
                &t.waiting(app, 1, "InsufficientQuota").await?,
                &[&t.name(queue)],
            );
        }
        Ok(())
    })
}

#[test]
fn a_cluster_queue_can_be_held_and_drained() -> Result<()> {
    shared(async |t| hold_and_drain(t, &t.kueue_object("ClusterQueue", "a")).await)
}

#[test]
fn a_local_queue_can_be_held_and_drained() -> Result<()> {
    shared(async |t| hold_and_drain(t, &t.local_queue(t.namespace(), "a", "a").await?).await)
}

async fn hold_and_drain(t: &Scene, queue: &Value) -> Result<()> {
    let stop = async |policy| {
        t.patch(queue, json!({"spec": {"stopPolicy": policy}}))
            .await
    };
    t.queue(&Queue::new("a", 200)).await?;
    t.deployment(&Workload::new("early", "a", 100)).await?;
    t.running("early", 1).await?;

    stop("Hold").await?;
    let stopped = |queue: &Value| podgate_e2e::condition(queue, "Active")["reason"] == "Stopped";
    t.until_object(queue, "the queue is stopped", stopped)
        .await?;
    t.pod(&Workload::new("late", "a", 100)).await?;
    t.waiting("late", 1, "QueueInactive").await?;
    t.expect_evicted(&[])?;

    stop("HoldAndDrain").await?;
    t.waiting("early", 1, "QueueInactive").await?;
    t.expect_evicted(&["early"])?;

    stop("None").await?;
    t.running("early", 1).await?;
    t.running("late", 1).await?;
    t.expect_peak(200)
}

#[test]
fn v1beta1_queues_borrow_within_their_limits() -> Result<()> {
    shared(async |t| borrow_within_limits(t, "v1beta1").await)
}

#[test]
fn v1beta2_queues_borrow_within_their_limits() -> Result<()> {
    shared(async |t| borrow_within_limits(t, "v1beta2").await)
}

async fn borrow_within_limits(t: &Scene, version: &'static str) -> Result<()> {
    let queue = |name, quota, cohort| Queue::new(name, quota).cohort(cohort).version(version);
    t.cohort(&queue("branch", 0, "root")).await?;
    t.queue(
        &queue("lender", 400, "root")
            .limit("lendingLimit", "300m")
            .reclaim("Any"),
    )
    .await?;
    t.queue(&queue("capped", 0, "branch").limit("borrowingLimit", "100m"))
        .await?;
    t.queue(&queue("greedy", 0, "branch")).await?;
    for (app, running) in [("capped", 1), ("greedy", 2)] {
        t.deployment(&Workload::new(app, app, 100).replicas(3))
            .await?;
        t.running(app, running).await?;
        t.waiting(app, 3 - running, "InsufficientQuota").await?;
    }
    t.pod(&Workload::new("owner", "lender", 400)).await?;
    t.running("owner", 1).await?;
    t.expect_evicted(&["capped", "greedy", "greedy"])?;
    t.expect_peak(400)
}

#[test]
fn with_kueues_configuration_a_pod_without_a_queue_can_be_made_to_wait() -> Result<()> {
    let config = "{apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, manageJobsWithoutQueueName: true, webhook: {port: 1}}";
    exclusive(Setup::default().config(config), async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        t.pod(&Workload::unqueued("stray", 100)).await?;
        assert_says(
            &t.waiting("stray", 1, "LocalQueueNotFound").await?,
            &["default"],
        );
        let why = run(t, &format!("why -n {} stray", t.namespace())).await?;
        assert_says(&why.success()?, &["LocalQueueNotFound"]);
        let log = t.podgate().leader().await?.log();
        assert_eq!(log.matches("webhook has no effect").count(), 1);

        t.local_queue(t.namespace(), "default", "a").await?;
        t.running("stray", 1).await?;
        t.reports_usage("a", "100m").await.map(drop)
    })
}
