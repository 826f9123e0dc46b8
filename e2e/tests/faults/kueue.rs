//! Two engines cannot share a quota.

use podgate_e2e::{
    Queue, Result, Setup, Test, Value, Workload, assert_says, exclusive, json, reference,
};

use crate::support::{metric, until_metric};

fn watchful() -> Setup {
    Setup::default().flags(&["--resync-interval=1s"])
}

/// Kueue's leader-election Lease, good for an hour after `renewed`.
pub fn lease(namespace: &str, renewed: jiff::Timestamp) -> Value {
    let name = "c1f6bfd2.kueue.x-k8s.io";
    let mut lease = reference("coordination.k8s.io/v1", "Lease", namespace, name);
    lease["spec"] = json!({
        "holderIdentity": "kueue-controller-manager-0",
        "leaseDurationSeconds": 3600,
        "renewTime": format!("{renewed:.6}"),
    });
    lease
}

/// Makes a namespace, and a webhook configuration like Kueue's that names it.
pub async fn kueues_home(t: &Test) -> Result<String> {
    let (home, kind) = (
        t.add_namespace("system", false).await?,
        "MutatingWebhookConfiguration",
    );
    let mut configuration = reference(
        "admissionregistration.k8s.io/v1",
        kind,
        "",
        &t.name("kueue"),
    );
    configuration["webhooks"] = json!([{
        "name": "mclusterqueue.kb.io",
        "clientConfig": {"service": {"namespace": home, "name": "webhook"}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }]);
    t.apply(&configuration).await?;
    Ok(home)
}

async fn run_like_kueue(t: &Test, namespace: &str) -> Result<Value> {
    let labels = json!({"app.kubernetes.io/name": "kueue", "control-plane": "controller-manager"});
    let metadata = json!({"metadata": {"namespace": namespace, "labels": labels}});
    let kueue = t
        .deployment(&Workload::unqueued("kueue", 100).owner(metadata))
        .await?;
    t.until_object(&kueue, "it is ready", |kueue| {
        kueue["status"]["readyReplicas"] == 1
    })
    .await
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
    t.waiting("web", 1, "KueueRunning").await.map(drop)
}

#[test]
fn podgate_leaves_an_unlabelled_tree_alone_while_kueues_lease_is_renewed() -> Result<()> {
    exclusive(watchful(), async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let home = kueues_home(t).await?;
        t.apply(&lease(&home, jiff::Timestamp::now())).await?;
        nothing_is_decided(t, "Lease").await?;

        t.apply(&lease(&home, jiff::Timestamp::UNIX_EPOCH)).await?;
        t.running("web", 1).await.map(drop)
    })
}

#[test]
fn podgate_does_not_begin_while_kueues_deployment_is_ready() -> Result<()> {
    exclusive(watchful().replicas(0), async |t| {
        t.apply_queue(&Queue::new("a", 100)).await?;
        let kueue = run_like_kueue(t, &kueues_home(t).await?).await?;

        t.podgate().start().await?;
        nothing_is_decided(t, "Deployment").await?;
        t.scale(&kueue, 0).await?;
        t.running("web", 1).await.map(drop)
    })
}

#[test]
fn a_tenant_cannot_pass_for_kueue() -> Result<()> {
    exclusive(watchful().replicas(0), async |t| {
        kueues_home(t).await?;
        let outside = t.add_namespace("outside", false).await?;
        for namespace in [t.namespace(), &outside] {
            t.apply(&lease(namespace, "2099-01-01T00:00:00Z".parse()?))
                .await?;
        }
        run_like_kueue(t, &outside).await?;
        t.podgate().start().await?;
        crate::neighbours::others_go_on(t).await
    })
}
