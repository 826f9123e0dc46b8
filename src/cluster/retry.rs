//! Pauses between attempts, jittered so that replicas and watches do not return all at once.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

const FIRST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(4);

pub struct Backoff(ExponentialBackoff);

impl Default for Backoff {
    fn default() -> Self {
        let builder = ExponentialBuilder::new().with_jitter().without_max_times();
        Self(
            builder
                .with_min_delay(FIRST)
                .with_max_delay(LONGEST)
                .build(),
        )
    }
}

impl Backoff {
    pub async fn pause(&mut self) {
        self.pause_at_least(Duration::ZERO).await;
    }

    pub async fn pause_at_least(&mut self, least: Duration) {
        tokio::time::sleep(self.0.next().unwrap_or(LONGEST).max(least)).await;
    }
}

/// Between 80% and 100% of `span`.
pub fn jittered(span: Duration) -> Duration {
    span.mul_f64(1.0 - fastrand::f64() / 5.0)
}
