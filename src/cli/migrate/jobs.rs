//! The jobs that Kueue was keeping suspended.

use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};

use super::{collection, items, list, parse, subject, text};
use crate::api::{kueue, names};
use crate::cli::live::installed;
use crate::cli::shared::editor::{Edit, Editor, say};
use crate::cli::shared::job_kinds::{JobKind, suspended_by};
use crate::cluster::api_server::{ApiServer, Failure, escape};
use crate::cluster::patches::patch_setting;

pub async fn migrate(
    editor: &mut Editor,
    only: Option<&str>,
    opted_in: &HashSet<&str>,
) -> Result<(), Failure> {
    let frameworks = installed::flags(&editor.api)
        .await
        .frameworks
        .unwrap_or_default();
    let active = active_owners(&editor.api, only).await?;
    for kind in JobKind::served(&editor.api, &[]).await? {
        let is_on = match &*kind.word {
            "job" => frameworks.suspends_jobs(),
            word => {
                (frameworks.suspended_kinds()).any(|own| own.names()[0].eq_ignore_ascii_case(word))
            }
        };
        match migrate_kind(editor, &kind, is_on, only, opted_in, &active).await {
            Err(failure) if failure.code() == Some(403) && kind.word != "job" => {
                editor.leave(format!("each {}", kind.word), failure.to_string())
            }
            migrated => migrated?,
        }
    }
    Ok(())
}

async fn migrate_kind(
    editor: &mut Editor,
    kind: &JobKind,
    is_on: bool,
    only: Option<&str>,
    opted_in: &HashSet<&str>,
    active: &HashMap<String, bool>,
) -> Result<(), Failure> {
    let is_unmarked = |job: &Value| {
        suspended_by(job).is_some()
            && job["metadata"]["annotations"][names::SUSPENDED_ANNOTATION].is_null()
    };
    // Kueue's Workload shows that a suspension is no pause. Nor is one that a Job was written with.
    let can_take = |job: &Value| {
        let metadata = &job["metadata"];
        let is_new = is_on && metadata["generation"] == 1;
        opted_in.contains(text(&metadata["namespace"]))
            && (is_new || active.contains_key(text(&metadata["uid"])))
    };

    let path = format!(
        "{}?labelSelector={}",
        kind.collection(only),
        escape(names::QUEUE_LABEL)
    );
    let plan = |json: &str| {
        let job = Some(parse(json)).filter(|job| is_unmarked(job) && can_take(job))?;
        let metadata = &job["metadata"];
        let mut annotations = json!({names::SUSPENDED_ANNOTATION: names::QUEUED});
        let mut result = "now waits for podgate".to_owned();
        if active.get(text(&metadata["uid"])) == Some(&false) {
            annotations[names::HOLD_ANNOTATION] = "true".into();
            result = format!(
                "was deactivated, and now has the annotation {}",
                names::HOLD_ANNOTATION
            );
        }
        Some(Edit {
            subject: subject(&kind.word, &job),
            result,
            path: kind.object(text(&metadata["namespace"]), text(&metadata["name"])),
            patch: json!({"metadata": {
                "resourceVersion": metadata["resourceVersion"],
                "annotations": annotations,
            }}),
        })
    };
    editor.edit_all(&path, plan).await?;

    let jobs = list(&editor.api, &path).await?;
    for job in jobs.iter().filter(|job| is_unmarked(job) && !can_take(job)) {
        let field = suspended_by(job).unwrap_or_default();
        let patch = patch_setting(field, false);
        let style = if kind.word == "job" {
            ""
        } else {
            " --type=merge"
        };
        say(&format!(
            "{} stays suspended; to queue its pods, run: kubectl patch {} -n {} {}{style} -p '{patch}'",
            subject(&kind.word, job),
            kind.word,
            text(&job["metadata"]["namespace"]),
            text(&job["metadata"]["name"]),
        ));
    }
    match &*kind.word {
        _ if jobs.is_empty() || is_on => {}
        "job" => say("to queue Jobs whole as Kueue did, run podgate with --frameworks=batch/job"),
        word => say(&format!(
            "to queue each {word} whole as Kueue did, run podgate with --frameworks=all"
        )),
    }
    Ok(())
}

/// By the UID of each owner of one of Kueue's Workloads, whether that is meant to run.
async fn active_owners(
    api: &ApiServer,
    only: Option<&str>,
) -> Result<HashMap<String, bool>, Failure> {
    let mut owners = HashMap::default();
    for version in ["v1beta2", "v1beta1"] {
        let workloads = match list(
            api,
            &collection(
                &format!("/apis/{}/{version}", kueue::GROUP),
                only,
                "workloads",
            ),
        )
        .await
        {
            Err(failure) if failure.code().is_some() => continue,
            listed => listed?,
        };
        for workload in workloads {
            let uids = items(&workload["metadata"]["ownerReferences"])
                .map(|owner| text(&owner["uid"]).to_owned());
            owners.extend(uids.map(|uid| (uid, workload["spec"]["active"] != false)));
        }
        break;
    }
    Ok(owners)
}
