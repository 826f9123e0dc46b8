//! Kueue's CRDs and their objects.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{items, parse, subject, text, without_finalizers};
use crate::api::{crds, kueue};
use crate::cli::crds::PATH as CRDS;
use crate::cli::shared::editor::{Edit, Editor, say};
use crate::cluster::api_server::Failure;
use crate::cluster::paths::Endpoint;
use crate::cluster::retry::Backoff;

/// A CRD serves its objects a moment after it was edited.
const LIST_ATTEMPTS: usize = 6;

pub async fn migrate(editor: &mut Editor, finish_deletions: bool) -> Result<(), Failure> {
    let own: Vec<Value> = crds::all().iter().map(|crd| json!(crd)).collect();
    let mut found = BTreeMap::new();
    let plan = |json: &str| {
        let crd = parse(json);
        if crd["spec"]["group"] != kueue::GROUP {
            return None;
        }
        let name = text(&crd["metadata"]["name"]).to_owned();
        let ours = own.iter().find(|ours| ours["metadata"]["name"] == *name);
        let edit = stop_converting(&crd, ours);
        found.insert(name, Definition::new(&crd, ours.is_some()));
        edit
    };
    editor.edit_all(CRDS, plan).await?;

    for (name, definition) in found {
        let mut backoff = Backoff::default();
        for attempt in 1..=LIST_ATTEMPTS {
            match definition
                .clear_finalizers(editor, None, finish_deletions)
                .await
            {
                Ok(()) => break,
                Err(failure) if failure.code() == Some(404) => break,
                Err(_) if editor.dry_run && definition.converts => {
                    say(&format!("{name} cannot be listed while their CRD converts"));
                    break;
                }
                Err(failure) if attempt == LIST_ATTEMPTS => {
                    editor.leave(name.clone(), failure.to_string());
                }
                Err(_) => backoff.pause().await,
            }
        }
    }
    Ok(())
}

/// Lets the Workloads of a namespace that Kueue has let go of be deleted with their owners.
pub async fn free_workloads(editor: &mut Editor, namespace: &str) -> Result<(), Failure> {
    let path = format!("{CRDS}/workloads.{}", kueue::GROUP);
    match editor.api.find_as(&path).await? {
        Some(crd) => {
            Definition::new(&crd, false)
                .clear_finalizers(editor, Some(namespace), false)
                .await
        }
        None => Ok(()),
    }
}

/// With conversion simply off, each version's schema would hide the other's spelling of a renamed
/// field, and a queue stored as `v1beta1` would lose its cohort. podgate's schema holds both.
fn stop_converting(crd: &Value, ours: Option<&Value>) -> Option<Edit> {
    if !converts(crd) {
        return None;
    }
    let mut patch = json!({
        "metadata": {"resourceVersion": crd["metadata"]["resourceVersion"]},
        "spec": {"conversion": {"strategy": "None", "webhook": null}},
    });
    let mut result = "no longer calls a conversion webhook".to_owned();
    if let Some(ours) = ours {
        patch["spec"]["versions"] = ours["spec"]["versions"].clone();
        result.push_str(", and has podgate's schema");
    }
    Some(Edit {
        subject: subject("crd", crd),
        result,
        path: format!("{CRDS}/{}", text(&crd["metadata"]["name"])),
        patch,
    })
}

fn converts(crd: &Value) -> bool {
    crd["spec"]["conversion"]["strategy"] == "Webhook"
}

struct Definition {
    kind: String,
    endpoint: Endpoint,
    converts: bool,
    /// Its objects are configuration that podgate reads.
    is_read: bool,
}

impl Definition {
    fn new(crd: &Value, is_read: bool) -> Self {
        let spec = &crd["spec"];
        let stored = items(&spec["versions"]).find(|version| version["storage"] == true);
        let version = stored.map_or("", |version| text(&version["name"]));
        Self {
            kind: text(&spec["names"]["kind"]).into(),
            endpoint: Endpoint::new(kueue::GROUP, version, text(&spec["names"]["plural"])),
            converts: converts(crd),
            is_read,
        }
    }

    async fn clear_finalizers(
        &self,
        editor: &mut Editor,
        only: Option<&str>,
        finish_deletions: bool,
    ) -> Result<(), Failure> {
        let mut spared = Vec::new();
        let plan = |json: &str| {
            let object = parse(json);
            let (patch, true) = without_finalizers(&object) else {
                return None;
            };
            let (metadata, subject) = (&object["metadata"], subject(&self.kind, &object));
            // Uninstalling Kueue deletes its CRDs. This finalizer may be all that saves the queue.
            if self.is_read && metadata["deletionTimestamp"].is_string() && !finish_deletions {
                spared.push(subject);
                return None;
            }
            let path =
                (self.endpoint).object(metadata["namespace"].as_str(), text(&metadata["name"]));
            Some(Edit {
                subject,
                result: "has lost Kueue's finalizer".into(),
                path,
                patch,
            })
        };
        editor
            .edit_all(&self.endpoint.collection(only), plan)
            .await?;
        for subject in spared {
            let why = "it is being deleted, and only Kueue's finalizer keeps it. Save it with \
                       `kubectl get -o yaml` if you need it, then pass --finish-deletions";
            editor.leave(subject, why.into());
        }
        Ok(())
    }
}
