//! Runs podgate's client commands.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::{PATIENCE, Test, podgate_binary};

pub struct Output {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub async fn of(command: &mut tokio::process::Command) -> Result<Self> {
        let output = tokio::time::timeout(PATIENCE, command.output()).await??;
        Ok(Self {
            succeeded: output.status.success(),
            stdout: String::from_utf8(output.stdout)?,
            stderr: String::from_utf8(output.stderr)?,
        })
    }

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
    Output::of(&mut command(kubeconfig, words)?).await
}

/// Runs a command as the cluster's administrator.
pub async fn run(t: &Test, words: &str) -> Result<Output> {
    run_with(t.control_plane().kubeconfig(), words).await
}
