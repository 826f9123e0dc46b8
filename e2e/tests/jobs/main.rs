//! Whole Jobs and other owners, with the real Job and CronJob controllers.

mod commands;
mod crashes;
mod frameworks;
mod guards;
mod life;
mod operators;
mod owners;
mod suspension;

use podgate_e2e::{Context, Result, Setup, Test, Value, Workload, eventually, json, shared_with};

fn with_jobs(test: impl AsyncFnOnce(&Test) -> Result<()>) -> Result<()> {
    shared_with(Setup::default().flags(&["--frameworks=all"]), test)
}

/// Pods of 100m in the queue `a`, written as Kueue's users write them.
fn job(name: &str, pods: u32) -> Workload {
    let metadata = json!({"labels": {podgate_e2e::QUEUE_LABEL: "a"}});
    Workload::unqueued(name, 100)
        .replicas(pods)
        .owner(json!({"metadata": metadata, "spec": {"suspend": true}}))
}

fn annotated(workload: Workload, key: &str, value: &str) -> Workload {
    workload.owner(json!({"metadata": {"annotations": {key: value}}}))
}

/// The Events from podgate with this reason, once there is one.
async fn events(t: &Test, reason: &str) -> Result<Vec<Value>> {
    eventually(&format!("podgate reports {reason}"), async || {
        let mut events = t.list("v1", "Event", Some(t.namespace())).await?;
        events.retain(|event| event["reason"] == reason && event["reportingInstance"] == "podgate");
        events.first().context("it has not")?;
        Ok(events)
    })
    .await
}

async fn event(t: &Test, reason: &str) -> Result<String> {
    let event = events(t, reason).await?.remove(0);
    Ok(format!(
        "{}: {}",
        event["involvedObject"]["name"], event["message"]
    ))
}
