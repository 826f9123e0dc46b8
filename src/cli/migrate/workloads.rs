//! The pods that Kueue was holding back.

use foldhash::HashSet;
use k8s_openapi::api::core::v1::{Namespace, Pod};
use serde_json::{Value, json};

use super::{is_kueues, items, list, parse, subject, text, without_finalizers};
use crate::api::names;
use crate::cli::shared::editor::{Edit, Editor};
use crate::cluster::api_server::{ApiServer, Failure};
use crate::cluster::paths::{self, escape};

pub async fn opted_in(api: &ApiServer) -> Result<HashSet<String>, Failure> {
    let selector = escape(&format!("{}=true", names::MANAGED_LABEL));
    let path = format!(
        "{}?labelSelector={selector}",
        paths::collection::<Namespace>(None)
    );
    let namespaces = list(api, &path).await?;
    Ok(namespaces
        .iter()
        .map(|own| text(&own["metadata"]["name"]).to_owned())
        .collect())
}

/// `only` has just opted in, or would have but for a dry run.
pub async fn migrate(editor: &mut Editor, only: Option<&str>) -> Result<(), Failure> {
    let mut opted_in = opted_in(&editor.api).await?;
    opted_in.extend(only.map(str::to_owned));

    let mut stranded = HashSet::default();
    let plan = |json: &str| {
        let pod = parse(json);
        let namespace = text(&pod["metadata"]["namespace"]);
        // With podgate's label but outside its namespaces, the pod would be released uncharged.
        let can_take = opted_in.contains(namespace);
        if awaits_kueue(&pod) && !can_take {
            stranded.insert(namespace.to_owned());
        }
        take_over(&pod, can_take)
    };
    editor
        .edit_all(&paths::collection::<Pod>(only), plan)
        .await?;
    for namespace in stranded {
        let why = format!(
            "it has pods behind Kueue's gate but has not opted in; run `kubectl label namespace \
             {namespace} {}=true` and migrate again",
            names::MANAGED_LABEL
        );
        editor.leave(format!("namespace {namespace}"), why);
    }

    super::jobs::migrate(editor, only, &opted_in).await
}

fn awaits_kueue(pod: &Value) -> bool {
    let metadata = &pod["metadata"];
    items(&pod["spec"]["schedulingGates"]).any(|gate| is_kueues(&gate["name"]))
        && metadata["deletionTimestamp"].is_null()
        && metadata["annotations"][names::MIGRATED_ANNOTATION] != "true"
}

fn take_over(pod: &Value, can_take: bool) -> Option<Edit> {
    let (mut patch, clears) = without_finalizers(pod);
    let result = if can_take && awaits_kueue(pod) {
        patch["metadata"]["labels"] = json!({names::MANAGED_LABEL: "true"});
        patch["metadata"]["annotations"] = json!({names::MIGRATED_ANNOTATION: "true"});
        "now waits for podgate"
    } else if clears {
        "has lost Kueue's finalizer"
    } else {
        return None;
    };
    let metadata = &pod["metadata"];
    Some(Edit {
        subject: subject("pod", pod),
        result: result.into(),
        path: paths::pod(text(&metadata["namespace"]), text(&metadata["name"])),
        patch,
    })
}
