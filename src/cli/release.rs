//! `podgate release`

use std::collections::HashSet;

use super::shared::Cluster;
use super::shared::editor::{Edit, Editor, say};
use super::shared::output::printable;
use crate::controller::api_server::{ApiServer, Failure, escape, job_path, pod_path};
use crate::controller::facts::{Kind, Metadata, Translator};
use crate::controller::read::{Catalog, for_each_item};
use crate::controller::{resuming_patch, ungating_patch};
use crate::engine::facts::{Fact, Mark, OwnerRef};

#[derive(clap::Args)]
#[command(
    after_help = "The pods keep their label, so a running podgate charges them to their queues, \
                  even past the limit. They get no flavor's node selector or tolerations. A Job is \
                  resumed, and the pods that it then makes still meet the gate."
)]
pub struct Release {
    /// What to release: NAME or pod/NAME, a queued Job as job/NAME, or the gated pods of an owner
    /// such as deployment/NAME
    #[arg(value_name = "POD", required_unless_present = "all")]
    pods: Vec<String>,
    /// Resume every queued Job in the namespace, and release every gated pod
    #[arg(long, conflicts_with = "pods")]
    all: bool,
    /// With --all, do so in every namespace
    #[arg(short = 'A', long, conflicts_with = "pods")]
    all_namespaces: bool,
    /// Print what would be released, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Release {
    pub async fn run(self, cluster: &Cluster) -> anyhow::Result<()> {
        let access = cluster.access().await?;
        let namespace = &*access.config.default_namespace;
        let scope = Some(namespace).filter(|_| !self.all_namespaces);
        let pods = Catalog::default().collection(Kind::Pod, scope);
        let jobs = Catalog::default().collection(Kind::Job, scope);
        let mut editor = Editor::new(ApiServer::connect(&access)?, self.dry_run);

        if self.all {
            match editor.edit_all(&jobs, resume).await {
                // Whoever may release only pods still can.
                Err(failure) if failure.code() == Some(403) => eprintln!(
                    "warning: no Job is resumed: {}",
                    printable(&failure.to_string())
                ),
                edited => edited.map_err(Failure::with_advice)?,
            }
            // Not by label: a pod that has lost its label is as stuck as any other.
            let unscheduled = format!("{pods}?fieldSelector=spec.nodeName%3D");
            let edited = editor.edit_all(&unscheduled, plan).await;
            edited.map_err(Failure::with_advice)?;
            return editor.finish(&match scope {
                Some(namespace) => format!("no pod is gated in namespace {namespace}"),
                None => "no pod is gated".into(),
            });
        }
        for name in &self.pods {
            let (kind, name) = match name.split_once('/') {
                Some(("job" | "jobs" | "job.batch", name)) => ("job", name),
                Some(("pod" | "pods", name)) => ("pod", name),
                Some((kind, name)) => {
                    release_owned(&mut editor, namespace, kind, name)
                        .await
                        .map_err(Failure::with_advice)?;
                    continue;
                }
                None => ("pod", &**name),
            };
            anyhow::ensure!(
                !name.is_empty(),
                "a {kind}'s name is empty; write POD, pod/POD or job/JOB"
            );
            let (list, plan, state): (_, fn(&str) -> _, _) = match kind {
                "job" => (&jobs, resume, "queued"),
                _ => (&pods, plan, "gated"),
            };
            let subject = format!("{kind} {namespace}/{name}");
            let found = editor.api.find(&format!("{list}/{}", escape(name))).await;
            match found.map_err(Failure::with_advice)? {
                None => editor.leave(subject, "not found; is the namespace (-n) right?".into()),
                Some(json) if plan(&json).is_none() => say(&format!("{subject} is not {state}")),
                Some(_) => {
                    let one = format!("{list}?fieldSelector=metadata.name%3D{}", escape(name));
                    editor
                        .edit_all(&one, plan)
                        .await
                        .map_err(Failure::with_advice)?;
                }
            }
        }
        editor.finish("nothing was released")
    }
}

/// Goes by owner references, so it serves any kind that makes pods or ReplicaSets.
async fn release_owned(
    editor: &mut Editor,
    namespace: &str,
    kind: &str,
    name: &str,
) -> Result<(), Failure> {
    let word = match kind.split('.').next().unwrap_or(kind) {
        "deploy" => "deployment",
        "sts" => "statefulset",
        "rs" => "replicaset",
        "ds" => "daemonset",
        word => word.trim_end_matches('s'),
    };
    let is_meant = |owner: &OwnerRef| {
        &*owner.name == name
            && owner
                .kind_name
                .trim_end_matches('s')
                .eq_ignore_ascii_case(word)
    };
    let collection = |kind| Catalog::default().collection(kind, Some(namespace));
    let mut sets = HashSet::new();
    for_each_item(&editor.api, &collection(Kind::ReplicaSet), |json| {
        let set = Metadata::of(json).ok();
        sets.extend(
            set.filter(|set| set.controller().as_ref().is_some_and(is_meant))
                .map(|set| set.uid),
        );
    })
    .await?;

    let (mut owned, mut gated) = (0, 0);
    let plan_owned = |json: &str| {
        let controller = Metadata::of(json).ok()?.controller();
        controller.filter(|owner| is_meant(owner) || sets.contains(&owner.uid))?;
        owned += 1;
        plan(json).inspect(|_| gated += 1)
    };
    editor.edit_all(&collection(Kind::Pod), plan_owned).await?;
    let subject = format!("{kind} {namespace}/{name}");
    match (owned, gated) {
        (0, _) => editor.leave(
            subject,
            "it owns no pod; are its kind, name and namespace (-n) right?".into(),
        ),
        (_, 0) => say(&format!("{subject} has no gated pod")),
        _ => {}
    }
    Ok(())
}

fn plan(json: &str) -> Option<Edit> {
    let object = Translator::new("").translate(Kind::Pod, json).ok()?;
    let pod = object.into_pod().filter(|pod| pod.gated)?;
    let (namespace, others) = (&pod.template.namespace, &pod.template.other_gates);
    Some(Edit {
        subject: format!("pod {namespace}/{}", pod.name),
        result: match others.as_slice() {
            [] => "released".into(),
            others => format!("released, but still behind {}", others.join(", ")),
        },
        path: pod_path(namespace, &pod.name),
        patch: ungating_patch(pod.version, others),
    })
}

/// A Job that is held, paused or out of time is suspended by its author's wish.
fn resume(json: &str) -> Option<Edit> {
    let Fact::Owner(_, Some(owner)) = Translator::new("").translate(Kind::Job, json).ok()?.fact?
    else {
        return None;
    };
    let job = owner
        .job
        .filter(|job| job.mark == Some(Mark::Queued) && !job.held)?;
    Some(Edit {
        subject: format!("job {}/{}", owner.namespace, job.name),
        result: "resumed".into(),
        path: job_path(&owner.namespace, &job.name),
        patch: resuming_patch(job.version, job.reservation.as_deref()),
    })
}
