//! Notices when API servers no longer call the webhook, or the admission policies are gone.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::Registration;
use super::metrics::Metrics;

const SLOWEST: Duration = Duration::from_secs(30);
/// Longer than an API server waits for a webhook.
const PATIENCE: Duration = Duration::from_secs(35);

pub async fn run(registration: Registration, metrics: Metrics, interval: Duration) {
    let mut faults = [("webhook", None), ("policy", None)];
    loop {
        sleep(interval.min(SLOWEST)).await;
        let looks = async {
            [
                registration.webhook_fault().await,
                registration.policy_fault().await,
            ]
        };
        let Ok(found) = timeout(PATIENCE, looks).await else {
            continue;
        };
        // What cannot be looked at, for lack of a right or an answer, stays as it was.
        for ((part, known), fault) in faults.iter_mut().zip(found) {
            let Ok(fault) = fault else { continue };
            metrics.admission_fault(part, fault.is_some());
            match (&fault, &known) {
                (Some(fault), None) => tracing::error!("{fault}"),
                (None, Some(_)) => tracing::info!("the {part} is at work again"),
                _ => {}
            }
            *known = fault;
        }
    }
}
