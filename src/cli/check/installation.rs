//! Whether podgate itself is at work in the cluster.

use std::time::Duration;

use kube::ResourceExt;
use tokio::time::timeout;

use super::finding::{Code, Finding};
use crate::api::names::{LEASE, NOT_DECIDING_ANNOTATION};
use crate::cli::live::{Live, installed};
use crate::controller::kueue;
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
                Ok(None) => Some(Finding::advised(Code::WebhookUnreachable, None,
                    "no MutatingWebhookConfiguration podgate exists, so pods start without quota; install podgate")),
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

    found.extend(match installed::lease(api, namespace).await {
        Ok(Some(lease)) if kueue::is_held(&lease) => lease.annotations().get(NOT_DECIDING_ANNOTATION).map(|cause| {
            let text = format!("podgate does not decide ({}), so no pod is released; mend that, and it goes on by itself", cause.replace(';', ","));
            Finding::advised(Code::NotDeciding, None, &text)
        }),
        Ok(_) => {
            let text = format!(
                "no replica renews the Lease {namespace}/{LEASE}, so no pod is released; {}",
                look_at(namespace)
            );
            Some(Finding::advised(Code::ControllerNotRunning, None, &text))
        }
        Err(failure) => Some(not_checked("the controller", &failure.to_string())),
    });
    found
}

async fn look(
    part: &str,
    code: Code,
    fault: impl Future<Output = kube::Result<Option<String>>>,
) -> Option<Finding> {
    match timeout(PROBE_TIMEOUT, fault).await {
        Ok(Ok(fault)) => fault.map(|text| Finding::advised(code, None, &text)),
        Ok(Err(kube::Error::Api(status))) => Some(not_checked(part, &status.message)),
        Ok(Err(error)) => Some(not_checked(part, &error.to_string())),
        Err(_) => Some(not_checked(part, "the API server does not answer")),
    }
}

fn look_at(namespace: &str) -> String {
    format!("look at podgate's pods and logs in namespace {namespace}")
}

pub fn not_checked(part: &str, cause: &str) -> Finding {
    let text = format!("{part} was not checked: {cause}; run the check as an administrator");
    Finding::advised(Code::NotChecked, None, &text).warning()
}
