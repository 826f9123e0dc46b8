//! Whether podgate and a running Kueue are kept apart.

use super::finding::{Code, Finding};
use super::installation::not_checked;
use crate::api::Name;
use crate::cli::live::{Live, Snapshot, kueue_config};
use crate::cli::shared::ObjectId;
use crate::cluster::facts::is_managed;
use crate::cluster::kueue;

pub fn overlaps(snapshot: &Snapshot) -> Vec<Finding> {
    let findings = snapshot.survey.overlaps().into_iter().map(|overlap| {
        let id = ObjectId::new(overlap.kind, "", &overlap.name);
        let finding = Finding::new(Code::KueueRunning, Some(&id), &overlap.problem);
        if overlap.is_latent {
            finding.warning()
        } else {
            finding
        }
    });
    findings.collect()
}

/// Kueue's controllers go by its configuration, whatever its webhooks select.
pub async fn controllers(live: &Live, snapshot: &Snapshot) -> Vec<Finding> {
    let api = &live.reader.api;
    let running = match kueue::detect(api).await {
        Ok(Some(running)) => running,
        Ok(None) => return Vec::new(),
        Err(failure) => return vec![not_checked("the absence of Kueue", &failure.to_string())],
    };
    let ours = Vec::from_iter(
        snapshot
            .config
            .namespaces
            .iter()
            .filter(|(_, labels)| is_managed(labels)),
    );
    match kueue_config::managed_namespaces(api, &running).await {
        Ok(selector) => {
            let shared = ours
                .into_iter()
                .filter(|(_, labels)| selector.matches(labels));
            let finding = |(name, _): (&Name, _)| {
                let id = ObjectId::new("Namespace", "", name);
                Finding::new(
                    Code::KueueRunning,
                    Some(&id),
                    &kueue_config::objection(name),
                )
            };
            shared.map(finding).collect()
        }
        Err(_) if ours.is_empty() => Vec::new(),
        Err(error) => vec![not_checked(
            "Kueue's managedJobsNamespaceSelector",
            &format!("{error:#}"),
        )],
    }
}
