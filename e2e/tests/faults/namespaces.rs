//! Opting in and out under running pods.

use podgate_e2e::{
    MANAGED_LABEL, PODGATE_NAMESPACE, Queue, RESERVATION_ANNOTATION, Result, Scene, Setup, Stage,
    Value, Workload, ensure, exclusive, json, reference, shared,
};

async fn pod_in(t: &Scene, namespace: &str, workload: &Workload) -> Result<Value> {
    let mut pod = t.manifest("Pod", workload).await?;
    pod["metadata"]["namespace"] = json!(namespace);
    t.create(&pod).await
}

async fn set_label(t: &Scene, object: &Value, value: Option<&str>) -> Result<Value> {
    let patch = json!({"metadata": {"labels": {MANAGED_LABEL: value}}});
    t.patch(object, patch).await
}

fn is_adopted(pod: &Value) -> bool {
    let metadata = &pod["metadata"];
    let record = metadata["annotations"][RESERVATION_ANNOTATION].as_str();
    metadata["labels"][MANAGED_LABEL] == "true"
        && record.is_some_and(|record| record.contains(r#""adopted":true"#))
}

#[test]
fn pods_that_run_at_opt_in_are_charged_and_left_alone() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let legacy = t.add_namespace("legacy", false).await?;
        t.local_queue(&legacy, "a", "a").await?;
        let large = pod_in(t, &legacy, &Workload::new("large", "a", 200)).await?;
        let ended = Workload::new("ended", "a", 100).finishes_after(0);
        let ended = pod_in(t, &legacy, &ended).await?;
        let gates = json!({"schedulingGates": [{"name": "example.com/approval"}]});
        let held = pod_in(t, &legacy, &Workload::new("held", "a", 100).spec(gates)).await?;
        t.running("large", 1).await?;
        t.reach("ended", 1, Stage::Succeeded).await?;

        t.add_namespace("legacy", true).await?;
        pod_in(t, &legacy, &Workload::new("new", "a", 100)).await?;
        t.waiting("new", 1, "InsufficientQuota").await?;
        t.until_object(&large, "it is adopted", is_adopted).await?;
        t.reports_usage("a", "200m").await?;
        for skipped in [ended, held] {
            ensure!(t.get(&skipped).await?["metadata"]["labels"][MANAGED_LABEL].is_null());
        }
        assert_eq!(t.pods().count("large", Stage::Running), 1);

        t.delete(&large).await?;
        t.running("new", 1).await.map(drop)
    })
}

#[test]
fn an_opt_in_while_podgate_is_down_is_swept_before_any_release() -> Result<()> {
    exclusive(Setup::default(), async |t| {
        t.queue(&Queue::new("a", 0)).await?;
        let legacy = t.add_namespace("legacy", false).await?;
        t.local_queue(&legacy, "a", "a").await?;
        let old = pod_in(t, &legacy, &Workload::new("old", "a", 100)).await?;
        t.pod(&Workload::new("new", "a", 100)).await?;
        t.running("old", 1).await?;

        t.podgate().leader().await?.terminate().await?;
        set_label(t, &reference("v1", "Namespace", "", &legacy), Some("true")).await?;
        t.apply_queue(&Queue::new("a", 100)).await?;
        t.podgate().start().await?;

        t.until_object(&old, "it is adopted", is_adopted).await?;
        t.waiting("new", 1, "InsufficientQuota").await?;
        t.expect_peak(100)
    })
}

#[test]
fn the_periodic_sweep_adopts_a_pod_that_lost_its_label_but_none_of_the_systems() -> Result<()> {
    let setup = Setup::default().flags(&["--resync-interval=1s"]);
    exclusive(setup.disposable(), async |t| {
        let mut exempt = Vec::new();
        for namespace in ["kube-system", PODGATE_NAMESPACE] {
            let account = reference("v1", "ServiceAccount", namespace, "default");
            t.apply(&account).await?;
            exempt.push(pod_in(t, namespace, &Workload::unqueued("system", 100)).await?);
            set_label(
                t,
                &reference("v1", "Namespace", "", namespace),
                Some("true"),
            )
            .await?;
        }
        t.queue(&Queue::new("a", 100)).await?;
        let pod = t.pod(&Workload::new("stray", "a", 100)).await?;
        t.running("stray", 1).await?;

        set_label(t, &pod, None).await?;
        let labelled = |pod: &Value| pod["metadata"]["labels"][MANAGED_LABEL] == "true";
        t.until_object(&pod, "it is labelled again", labelled)
            .await?;
        t.pod(&Workload::new("next", "a", 100)).await?;
        t.waiting("next", 1, "InsufficientQuota").await?;
        for pod in exempt {
            ensure!(!labelled(&t.get(&pod).await?));
        }
        Ok(())
    })
}

#[test]
fn opting_out_releases_the_gated_pods() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        t.deployment(&Workload::new("web", "a", 100).replicas(3))
            .await?;
        let gated = t.waiting("web", 2, "InsufficientQuota");
        let gated = gated.await.map(|_| t.pods().at("web", Stage::Gated))?;

        set_label(t, &reference("v1", "Namespace", "", t.namespace()), None).await?;
        t.running("web", 3).await?;
        for pod in gated {
            let metadata = t.get(&pod.reference()).await?["metadata"].take();
            ensure!(metadata["labels"][MANAGED_LABEL].is_null(), "{metadata}");
            ensure!(metadata["annotations"].is_null(), "{metadata}");
        }
        Ok(())
    })
}
