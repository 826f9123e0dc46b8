//! `podgate release`

use foldhash::HashSet;

use super::shared::Cluster;
use super::shared::editor::{Edit, Editor, say};
use super::shared::job_kinds::{JobKind, suspended_by};
use super::shared::output::printable;
use crate::api::{Reservation, names};
use crate::cluster::api_server::{ApiServer, Failure};
use crate::cluster::facts::{Kind, Metadata, Translator};
use crate::cluster::patches::{resuming_patch, ungating_patch};
use crate::cluster::paths::{self, escape};
use crate::cluster::read::{Catalog, for_each_item};
use crate::engine::facts::OwnerRef;

#[derive(clap::Args)]
#[command(
    after_help = "The pods keep their label, so a running podgate charges them to their queues, \
                  even past the limit. They get no flavor's node selector or tolerations. A Job is \
                  resumed, and the pods that it then makes still meet the gate."
)]
pub struct Release {
    /// What to release: NAME or pod/NAME, a queued job such as job/NAME or rayjob/NAME, or the gated pods of an owner
    /// such as deployment/NAME
    #[arg(value_name = "POD", required_unless_present = "all")]
    pods: Vec<String>,
    /// Resume every queued job in the namespace, and release every gated pod
    #[arg(long, conflicts_with = "pods")]
    all: bool,
    /// With --all, do so in every namespace
    #[arg(short = 'A', long, conflicts_with = "pods")]
    all_namespaces: bool,
    /// Also resume jobs of this kind, which the configuration file describes
    #[arg(long, value_name = "KIND.VERSION.GROUP")]
    kind: Vec<String>,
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
        let mut editor = Editor::new(ApiServer::connect(&access)?, self.dry_run);
        let kinds = JobKind::served(&editor.api, &self.kind)
            .await
            .map_err(Failure::with_advice)?;

        if self.all {
            for kind in &kinds {
                match editor
                    .edit_all(&kind.collection(scope), |json| resume(kind, json))
                    .await
                {
                    // Whoever may release only pods still can.
                    Err(failure) if matches!(failure.code(), Some(403 | 500)) => {
                        let kind = if kind.word == "job" {
                            "Job"
                        } else {
                            &kind.word
                        };
                        eprintln!(
                            "warning: no {kind} is resumed: {}",
                            printable(&failure.to_string())
                        );
                    }
                    edited => edited.map_err(Failure::with_advice)?,
                }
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
            let (word, name) = name.split_once('/').unwrap_or(("pod", name));
            let singular = word.split('.').next().unwrap_or(word).trim_end_matches('s');
            let job_kind = kinds
                .iter()
                .find(|kind| kind.word.eq_ignore_ascii_case(singular));
            let kind = job_kind.map_or(singular, |kind| &kind.word);
            anyhow::ensure!(
                !name.is_empty(),
                "a {kind}'s name is empty; write POD, pod/POD or job/JOB"
            );
            let (list, state) = job_kind.map_or((pods.clone(), "gated"), |kind| {
                (kind.collection(scope), "queued")
            });
            let plan = |json: &str| job_kind.map_or_else(|| plan(json), |kind| resume(kind, json));
            let found = match job_kind.is_some() || kind == "pod" {
                true => editor
                    .api
                    .find(&format!("{list}/{}", escape(name)))
                    .await
                    .map_err(Failure::with_advice)?,
                false => None,
            };
            // An operator's job that is not suspended has its pods at the gate.
            if !["pod", "job"].contains(&kind) && found.as_deref().and_then(plan).is_none() {
                release_owned(&mut editor, namespace, word, name)
                    .await
                    .map_err(Failure::with_advice)?;
                continue;
            }
            let subject = format!("{kind} {namespace}/{name}");
            match found {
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
    let mut sets = HashSet::default();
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
        path: paths::pod(namespace, &pod.name),
        patch: ungating_patch(pod.version, others),
    })
}

/// A job that is held, paused or out of time is suspended by its author's wish.
fn resume(kind: &JobKind, json: &str) -> Option<Edit> {
    let metadata = Metadata::of(json).ok()?;
    let annotation = |key| metadata.annotations.get(key).map(|text| &**text);
    let mark = annotation(names::SUSPENDED_ANNOTATION)?;
    if mark == names::OUT_OF_TIME || metadata.is_set(names::HOLD_ANNOTATION) {
        return None;
    }
    let field = suspended_by(&serde_json::from_str(json).ok()?)?;
    let record = annotation(names::RESERVATION_ANNOTATION).and_then(Reservation::from_annotation);
    Some(Edit {
        subject: format!("{} {}/{}", kind.word, metadata.namespace, metadata.name),
        result: "resumed".into(),
        path: kind.object(&metadata.namespace, &metadata.name),
        patch: resuming_patch(field, metadata.resource_version, record.as_ref()),
    })
}
