//! Sets podgate up for failovers, and reads its metrics.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use podgate_e2e::{Context, Replica, Result, Setup, Test, Value, ensure, eventually, json};

/// Short enough to keep failovers quick, long enough for a loaded machine to renew.
pub fn replicated() -> Setup {
    Setup::default().replicas(2).flags(&["--lease-duration=8s"])
}

/// The sum of the series whose name and labels begin with `series`.
pub async fn metric(replica: &Replica, series: &str) -> Result<f64> {
    let (_, page) = replica.admin("/metrics").await?;
    let lines = page.lines().filter(|line| line.starts_with(series));
    lines
        .map(|line| Ok(line.rsplit(' ').next().unwrap_or_default().parse::<f64>()?))
        .sum()
}

pub async fn until_metric(replica: &Replica, series: &str, holds: fn(f64) -> bool) -> Result<()> {
    eventually(&format!("{series} is as expected"), async || {
        let value = metric(replica, series).await?;
        ensure!(holds(value), "it is {value}");
        Ok(())
    })
    .await
}

pub async fn deciding(replica: &Replica) -> Result<()> {
    until_metric(replica, "podgate_deciding", |value| value == 1.0).await
}

/// The replica that decides, and another that is running.
pub async fn leader_and_standby(t: &Test) -> Result<(Arc<Replica>, Arc<Replica>)> {
    let leader = t.podgate().leader().await?;
    deciding(&leader).await?;
    let mut replicas = t.podgate().replicas().into_iter();
    let standby = replicas.find(|r| r.id() != leader.id() && r.exit_status().is_none());
    Ok((leader, standby.context("no replica stands by")?))
}

pub async fn create_all(t: &Test, pod: &Value, names: impl Iterator<Item = String>) -> Result<()> {
    let creations = names.map(async |name| {
        let mut pod = pod.clone();
        pod["metadata"]["name"] = json!(name);
        t.create(&pod).await.map(drop)
    });
    // All at once, large pods can keep a small API server from answering anybody.
    let creations = futures::stream::iter(creations).buffer_unordered(8);
    creations.try_collect().await
}
