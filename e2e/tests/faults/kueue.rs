//! Two engines cannot share a quota.

use podgate_e2e::{
    Queue, Result, Setup, Stage, Test, Value, Workload, assert_says, exclusive, json, reference,
};

use crate::support::{metric, until_metric};

fn watchful() -> Setup {
    Setup::default().flags(&["--resync-interval=1s"])
}

/// Kueue's leader-election Lease, good for an hour after `renewed`.
pub fn lease(t: &Test, renewed: jiff::Timestamp) -> Value {
    let name = "c1f6bfd2.kueue.x-k8s.io";
    let mut lease = reference("coordination.k8s.io/v1", "Lease", t.namespace(), name);
    lease["spec"] = json!({
        "holderIdentity": "kueue-controller-manager-0",
        "leaseDurationSeconds": 3600,
        "renewTime": format!("{renewed:.6}"),
    });
    lease
}

async fn nothing_is_decided(t: &Test, sign: &str) -> Result<()> {
    let leader = t.podgate().leader().await?;
    until_metric(&leader, "podgate_kueue_detected", |seen| seen == 1.0).await?;
    t.pod(&Workload::new("web", "a", 100)).await?;

    let event = t.warning("web").await?;
    assert_says(
        event["message"].as_str().unwrap(),
        &["Kueue is running", sign],
    );
    assert_says(&leader.log(), &["Kueue is running", sign]);
    assert_eq!(metric(&leader, "podgate_deciding").await?, 0.0);
    assert_eq!(t.pods().count("web", Stage::Gated), 1);
    Ok(())
}

#[test]
fn podgate_stands_down_while_kueues_lease_is_renewed() -> Result<()> {
    exclusive(watchful(), async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        t.apply(&lease(t, jiff::Timestamp::now())).await?;
        nothing_is_decided(t, "Lease").await?;

        t.apply(&lease(t, jiff::Timestamp::UNIX_EPOCH)).await?;
        t.running("web", 1).await.map(drop)
    })
}

#[test]
fn podgate_does_not_begin_while_kueues_deployment_is_ready() -> Result<()> {
    exclusive(watchful().replicas(0), async |t| {
        t.apply_queue(&Queue::new("a", 100)).await?;
        let labels =
            json!({"app.kubernetes.io/name": "kueue", "control-plane": "controller-manager"});
        let metadata = json!({"metadata": {"labels": labels}});
        let kueue = Workload::unqueued("kueue", 100).owner(metadata);
        let mut kueue = t.manifest("Deployment", &kueue).await?;
        kueue["metadata"]["namespace"] = json!(t.add_namespace("system", false).await?);
        t.apply(&kueue).await?;
        let is_ready = |kueue: &Value| kueue["status"]["readyReplicas"] == 1;
        t.until_object(&kueue, "it is ready", is_ready).await?;

        t.podgate().start().await?;
        nothing_is_decided(t, "Deployment").await?;
        t.scale(&kueue, 0).await?;
        t.running("web", 1).await.map(drop)
    })
}
