//! Runs podgate's commands, and reads its metrics.

use std::path::Path;
use std::sync::Arc;

use podgate_e2e::{
    Context, Replica, Result, Setup, Test, Value, ensure, eventually, json, podgate_binary,
};

/// Short enough to keep failovers quick, long enough for a loaded machine to renew.
pub fn replicated() -> Setup {
    Setup::default().replicas(2).flags(&["--lease-duration=8s"])
}

pub struct Output {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn success(self) -> Result<String> {
        ensure!(self.succeeded, "it failed: {}{}", self.stdout, self.stderr);
        Ok(self.stdout)
    }

    pub fn failure(self) -> Result<String> {
        ensure!(!self.succeeded, "it succeeded: {}", self.stdout);
        Ok(self.stderr)
    }
}

pub fn command(kubeconfig: &Path, words: &str) -> Result<tokio::process::Command> {
    let mut command = tokio::process::Command::new(podgate_binary()?);
    command.args(words.split_whitespace()).kill_on_drop(true);
    command.env("KUBECONFIG", kubeconfig);
    command.env_remove("HTTPS_PROXY").env_remove("https_proxy");
    Ok(command)
}

pub async fn run_with(kubeconfig: &Path, words: &str) -> Result<Output> {
    let output = command(kubeconfig, words)?.output();
    let output = tokio::time::timeout(podgate_e2e::PATIENCE, output).await??;
    Ok(Output {
        succeeded: output.status.success(),
        stdout: String::from_utf8(output.stdout)?,
        stderr: String::from_utf8(output.stderr)?,
    })
}

/// Runs a command as the cluster's administrator.
pub async fn run(t: &Test, words: &str) -> Result<Output> {
    run_with(t.control_plane().kubeconfig(), words).await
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
        t.create(&pod).await
    });
    futures::future::try_join_all(creations).await.map(drop)
}
