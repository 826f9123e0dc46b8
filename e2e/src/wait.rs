//! Polling, for conditions that no watch reports.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

/// How long a wait lasts before it fails. Generous, because speed is not what tests judge.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Calls `attempt` until it succeeds. After [`PATIENCE`], fails with its last error.
pub async fn eventually<T>(what: &str, mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    let mut pause = Duration::from_millis(20);
    loop {
        let error = match tokio::time::timeout(PATIENCE, attempt()).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => error,
            Err(_) => anyhow!("no answer"),
        };
        if Instant::now() >= deadline {
            return Err(error.context(format!("gave up waiting until {what}")));
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(300));
    }
}
