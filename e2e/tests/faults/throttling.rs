//! A saturated API server is left alone for as long as it asks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use podgate_e2e::{
    Queue, Result, Setup, StubWebhook, Test, Workload, ensure, eventually, exclusive, json,
    reference,
};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;

const FLOW_CONTROL: &str = "flowcontrol.apiserver.k8s.io/v1";
/// The API server doubles its `Retry-After` for as long as it keeps turning requests away.
const ASKED: u64 = 8;
const PACE: Duration = Duration::from_millis(50);

/// Puts podgate's patches of pods, and its user's new ConfigMaps, in a level with a single seat.
async fn narrow(t: &Test) -> Result<podgate_e2e::Value> {
    let mut level = reference(FLOW_CONTROL, "PriorityLevelConfiguration", "", "narrow");
    level["spec"] = json!({"type": "Limited", "limited": {
        "nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"},
    }});
    t.apply(&level).await?;
    let rule = |verb, resource| json!({"verbs": [verb], "apiGroups": [""], "resources": [resource], "namespaces": ["*"]});
    let mut schema = reference(FLOW_CONTROL, "FlowSchema", "", "narrow");
    schema["spec"] = json!({
        "matchingPrecedence": 2,
        "priorityLevelConfiguration": {"name": "narrow"},
        "rules": [{
            "subjects": [{"kind": "User", "user": {"name": "podgate"}}],
            "resourceRules": [rule("patch", "pods"), rule("create", "configmaps")],
        }],
    });
    t.apply(&schema).await
}

/// A request for a ConfigMap keeps its seat until the semaphore is closed.
async fn hold_config_maps(t: &Test, door: Arc<Semaphore>) -> Result<StubWebhook> {
    let server = StubWebhook::start(move |_| {
        let wait = || {
            tokio::runtime::Handle::current()
                .block_on(door.acquire())
                .is_err()
        };
        json!({"allowed": tokio::task::block_in_place(wait)})
    })
    .await?;
    let version = "admissionregistration.k8s.io/v1";
    let mut hook = reference(version, "ValidatingWebhookConfiguration", "", "slow");
    hook["webhooks"] = json!([server.entry("slow.example.com", json!({
        "timeoutSeconds": 30,
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}],
    }))]);
    t.apply(&hook).await?;
    Ok(server)
}

/// Reports the last `Retry-After` that it got, and never returns.
async fn flood(t: &Test, asked: watch::Sender<u64>) -> Result<()> {
    let (client, mut requests) = (t.control_plane().podgate_client().await?, JoinSet::new());
    let path = format!("/api/v1/namespaces/{}/configmaps?dryRun=All", t.namespace());
    loop {
        let body = json!({"metadata": {"name": "flood"}})
            .to_string()
            .into_bytes();
        let request = http::Request::post(&path).body(body.into())?;
        let (client, asked) = (client.clone(), asked.clone());
        requests.spawn(async move {
            let answer = client.send(request).await.ok()?;
            let seconds = answer.headers().get("retry-after")?.to_str().ok()?;
            asked.send(seconds.parse().ok()?).ok()
        });
        tokio::time::sleep(PACE).await;
    }
}

#[test]
fn a_throttled_release_waits_as_long_as_it_is_told() -> Result<()> {
    exclusive(Setup::default().disposable(), async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let door = Arc::new(Semaphore::new(0));
        let _webhook = hold_config_maps(t, door.clone()).await?;
        let schema = narrow(t).await?;

        let (sender, asked) = watch::channel(0);
        let throttled = async {
            eventually("the API server asks for a long pause", async || {
                ensure!(
                    *asked.borrow() >= ASKED,
                    "it asks for {} s",
                    *asked.borrow()
                );
                Ok(())
            })
            .await?;
            let began = Instant::now();
            t.pod(&Workload::new("web", "a", 100)).await?;
            eventually("the release is turned away", async || {
                let log = t.control_plane().audit_log()?;
                ensure!(
                    log.iter()
                        .any(|entry| entry.resource == "pods" && entry.code == 429)
                );
                Ok(began)
            })
            .await
        };
        let began = tokio::select! {
            began = throttled => began,
            failed = flood(t, sender) => failed.map(|()| Instant::now()),
        };
        door.close();
        t.delete(&schema).await?;

        t.running("web", 1).await?;
        let waited = t.pods().releases()[0].seen - began?;
        ensure!(waited.as_secs() >= ASKED, "it tried again after {waited:?}");
        Ok(())
    })
}
