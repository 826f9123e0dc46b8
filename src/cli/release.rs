//! `podgate release`

use super::shared::Cluster;
use super::shared::editor::{Edit, Editor, say};
use crate::controller::api_server::{ApiServer, Failure, escape, pod_path};
use crate::controller::facts::{Kind, Translator};
use crate::controller::read::Catalog;
use crate::controller::ungating_patch;

#[derive(clap::Args)]
#[command(
    after_help = "The pods keep their label, so a running podgate charges them to their queues, \
                  even past the limit. They get no flavor's node selector or tolerations."
)]
pub struct Release {
    /// The pods to release, as NAME or pod/NAME
    #[arg(value_name = "POD", required_unless_present = "all")]
    pods: Vec<String>,
    /// Release every gated pod in the namespace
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
        let config = cluster.config().await?;
        let namespace = &*config.default_namespace;
        let scope = Some(namespace).filter(|_| !self.all_namespaces);
        let pods = Catalog::default().collection(Kind::Pod, scope);
        let mut editor = Editor::new(ApiServer::connect(&config)?, self.dry_run);

        if self.all {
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
            let name = (name.strip_prefix("pod/").or(name.strip_prefix("pods/"))).unwrap_or(name);
            anyhow::ensure!(
                !name.is_empty(),
                "a pod's name is empty; write POD or pod/POD"
            );
            let subject = format!("pod {namespace}/{name}");
            let found = editor.api.find(&pod_path(namespace, name)).await;
            match found.map_err(Failure::with_advice)? {
                None => editor.leave(subject, "not found; is the namespace (-n) right?".into()),
                Some(json) if plan(&json).is_none() => say(&format!("{subject} is not gated")),
                Some(_) => {
                    let one = format!("{pods}?fieldSelector=metadata.name%3D{}", escape(name));
                    editor.edit_all(&one, plan).await?;
                }
            }
        }
        editor.finish("nothing was released")
    }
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
