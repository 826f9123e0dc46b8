//! The jobs that Kueue was keeping suspended.

use anyhow::{Context, ensure};
use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};

use super::{items, list, parse, subject, text};
use crate::api::{kueue, names};
use crate::cli::live::installed;
use crate::cli::shared::editor::{Edit, Editor, say};
use crate::cli::shared::job_kinds::{JobKind, suspended_by};
use crate::cluster::api_server::Failure;
use crate::cluster::patches::patch_setting;
use crate::cluster::paths::{Endpoint, escape};

/// Holds the jobs in these namespaces whose Workloads were deactivated. It must come before the
/// opt-in, since a running podgate could resume them at once.
pub async fn hold_deactivated(
    editor: &mut Editor,
    only: Option<&str>,
    namespaces: &HashSet<String>,
) -> anyhow::Result<()> {
    let active = match active_owners(editor, only).await {
        // `migrate` says so.
        Err(failure) if may_be_conversion(editor, &failure) => return Ok(()),
        active => (active.map_err(Failure::with_advice))
            .context("cannot tell which jobs Kueue has deactivated, and they must not start")?,
    };
    let left_before = editor.left();
    if active.values().all(|is_active| *is_active) {
        return Ok(());
    }
    for kind in JobKind::served(&editor.api, &[]).await? {
        let plan = |json: &str| {
            let job = parse(json);
            let (metadata, hold) = (&job["metadata"], names::HOLD_ANNOTATION);
            let is_due = suspended_by(&job).is_some()
                && namespaces.contains(text(&metadata["namespace"]))
                && active.get(text(&metadata["uid"])) == Some(&false)
                // With a mark or a record it is podgate's already, and its owner may have lifted the hold.
                && [hold, names::SUSPENDED_ANNOTATION, names::RESERVATION_ANNOTATION].iter().all(|key| metadata["annotations"][key].is_null());
            let result = format!("was deactivated, and now has the annotation {hold}");
            is_due.then(|| annotating(&kind, &job, (hold, "true"), result))
        };
        match editor.edit_all(&queued(&kind, only), plan).await {
            // `migrate` says so.
            Err(failure) if failure.code() == Some(403) && kind.word != "job" => {}
            held => held?,
        }
    }
    ensure!(
        editor.left() == left_before,
        "a deactivated job could not be held, and would start if this went on. Mend this and migrate again:{}",
        editor.left()
    );
    Ok(())
}

/// The jobs that name a queue.
fn queued(kind: &JobKind, only: Option<&str>) -> String {
    format!(
        "{}?labelSelector={}",
        kind.collection(only),
        escape(names::QUEUE_LABEL)
    )
}

fn annotating(kind: &JobKind, job: &Value, (key, value): (&str, &str), result: String) -> Edit {
    let metadata = &job["metadata"];
    Edit {
        subject: subject(&kind.word, job),
        result,
        path: kind.object(text(&metadata["namespace"]), text(&metadata["name"])),
        patch: json!({"metadata": {
            "resourceVersion": metadata["resourceVersion"],
            "annotations": {key: value},
        }}),
    }
}

pub async fn migrate(
    editor: &mut Editor,
    only: Option<&str>,
    opted_in: &HashSet<String>,
) -> Result<(), Failure> {
    let frameworks = installed::flags(&editor.api)
        .await
        .frameworks
        .unwrap_or_default();
    // Read again, since a running Kueue made Workloads until the opt-in.
    let active = match active_owners(editor, only).await {
        Err(failure) if may_be_conversion(editor, &failure) => {
            say(&format!(
                "this dry run leaves out the jobs, since it cannot list Kueue's Workloads: {failure}"
            ));
            return Ok(());
        }
        active => active?,
    };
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
    opted_in: &HashSet<String>,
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

    let path = queued(kind, only);
    let plan = |json: &str| {
        let job = Some(parse(json)).filter(|job| is_unmarked(job) && can_take(job))?;
        Some(annotating(
            kind,
            &job,
            (names::SUSPENDED_ANNOTATION, names::QUEUED),
            "now waits for podgate".into(),
        ))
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

/// A dry run leaves on the conversion webhook of a stopped Kueue, which a real run turns off first.
fn may_be_conversion(editor: &Editor, failure: &Failure) -> bool {
    editor.dry_run && failure.code() == Some(500)
}

/// By the UID of each owner of one of Kueue's Workloads, whether that is meant to run.
async fn active_owners(
    editor: &Editor,
    only: Option<&str>,
) -> Result<HashMap<String, bool>, Failure> {
    let mut owners = HashMap::default();
    for workload in workloads(editor, only).await? {
        let uids = items(&workload["metadata"]["ownerReferences"])
            .map(|owner| text(&owner["uid"]).to_owned());
        owners.extend(uids.map(|uid| (uid, workload["spec"]["active"] != false)));
    }
    Ok(owners)
}

/// Without Kueue's conversion webhook, only the version that is stored can be listed.
async fn workloads(editor: &Editor, only: Option<&str>) -> Result<Vec<Value>, Failure> {
    let mut outcome = Ok(Vec::new());
    for version in ["v1beta2", "v1beta1"] {
        let path = Endpoint::new(kueue::GROUP, version, "workloads").collection(only);
        match list(&editor.api, &path).await {
            Err(failure) if failure.code() == Some(404) => {}
            Err(failure) => outcome = Err(failure),
            listed => return listed,
        }
    }
    outcome
}
