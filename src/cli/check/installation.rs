//! Whether podgate itself is at work in the cluster.

use std::time::Duration;

use tokio::time::timeout;

use super::finding::{Code, Finding};
use crate::api::Problem;
use crate::cli::live::installed::Standstill;
use crate::cli::live::{Live, installed};
use crate::webhook::Registration;

/// Longer than an API server waits for a webhook.
const PROBE_TIMEOUT: Duration = Duration::from_secs(35);

pub async fn check(live: &Live) -> Vec<Finding> {
    let api = &live.reader.api;
    let mut found = Vec::new();
    let configuration = installed::webhook_configuration(api).await;
    let namespace = installed::own_namespace(configuration.as_ref().ok().and_then(Option::as_ref));
    match live.access.client() {
        Ok(client) => {
            let registration = Registration::new(client, namespace);
            found.extend(match &configuration {
                Ok(None) => Some(Finding::new(Code::WebhookUnreachable, None, &Problem::new("no MutatingWebhookConfiguration podgate exists, so pods start without quota", "install podgate"))),
                _ => look("the webhook", Code::WebhookUnreachable, registration.webhook_fault()).await,
            });
            found.extend(
                look(
                    "the admission policy",
                    Code::PolicyMissing,
                    registration.policy_fault(),
                )
                .await,
            );
        }
        Err(error) => found.push(not_checked("the webhook", &error.to_string())),
    }

    found.extend(match Standstill::find(api, namespace).await {
        Ok(standstill) => standstill.map(|standstill| match standstill {
            Standstill::NotDeciding(problem) => Finding::new(Code::NotDeciding, None, &problem),
            Standstill::NotRunning(problem) => {
                Finding::new(Code::ControllerNotRunning, None, &problem)
            }
        }),
        Err(failure) => Some(not_checked("the controller", &failure.to_string())),
    });
    found
}

async fn look(
    part: &str,
    code: Code,
    fault: impl Future<Output = kube::Result<Option<Problem>>>,
) -> Option<Finding> {
    match timeout(PROBE_TIMEOUT, fault).await {
        Ok(Ok(fault)) => fault.map(|text| Finding::new(code, None, &text)),
        Ok(Err(kube::Error::Api(status))) => Some(not_checked(part, &status.message)),
        Ok(Err(error)) => Some(not_checked(part, &error.to_string())),
        Err(_) => Some(not_checked(part, "the API server does not answer")),
    }
}

pub fn not_checked(part: &str, cause: &str) -> Finding {
    let text = Problem::new(
        format!("{part} was not checked: {cause}"),
        "run the check as an administrator",
    );
    Finding::new(Code::NotChecked, None, &text).warning()
}
