//! Whether podgate itself is at work in the cluster.

use std::time::Duration;

use tokio::time::timeout;

use super::finding::{Code, Finding};
use crate::api::names::LEASE;
use crate::cli::live::{Live, installed};
use crate::controller::kueue;
use crate::webhook::Registration;

/// Longer than an API server waits for a webhook.
const PROBE_TIMEOUT: Duration = Duration::from_secs(35);

pub async fn check(live: &Live) -> Vec<Finding> {
    let api = &live.reader.api;
    let mut found = Vec::new();
    match kueue::detect(api).await {
        Ok(Some(sign)) => {
            let text =
                format!("Kueue is running ({sign}), so podgate decides nothing; stop one of them");
            found.push(Finding::advised(Code::KueueRunning, None, &text));
        }
        Ok(None) => {}
        Err(failure) => found.push(not_checked("the absence of Kueue", &failure.to_string())),
    }

    let configuration = installed::webhook_configuration(api).await;
    let namespace = installed::own_namespace(configuration.as_ref().ok().and_then(Option::as_ref));
    found.extend(match &configuration {
        Ok(None) => Some(unreachable(
            "no MutatingWebhookConfiguration podgate exists, so pods start without quota; install podgate",
        )),
        _ => probe(live, namespace).await,
    });

    found.extend(match installed::lease(api, namespace).await {
        Ok(Some(lease)) if kueue::is_held(&lease) => None,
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

/// A dry run, which stores nothing.
async fn probe(live: &Live, namespace: &str) -> Option<Finding> {
    let dry_run = async {
        let client = kube::Client::try_from(live.config.clone())?;
        Registration::new(client, namespace).probe().await
    };
    let Ok(answer) = timeout(PROBE_TIMEOUT, dry_run).await else {
        return Some(not_checked("the webhook", "the API server does not answer"));
    };
    let problem = match answer {
        Ok(Some(_)) => return None,
        Err(kube::Error::Api(status)) if status.code == 403 => {
            return Some(not_checked("the webhook", &status.message));
        }
        Ok(None) => "a dry run was not sent to it".into(),
        Err(kube::Error::Api(status)) => status.message,
        Err(error) => error.to_string(),
    };
    Some(unreachable(&format!(
        "the webhook does not answer, so no pod can be created in an opted-in namespace ({problem}); {}",
        look_at(namespace)
    )))
}

fn look_at(namespace: &str) -> String {
    format!("look at podgate's pods and logs in namespace {namespace}")
}

fn unreachable(text: &str) -> Finding {
    Finding::advised(Code::WebhookUnreachable, None, text)
}

pub fn not_checked(part: &str, cause: &str) -> Finding {
    let text = format!("{part} was not checked: {cause}; run the check as an administrator");
    Finding::advised(Code::NotChecked, None, &text).warning()
}
