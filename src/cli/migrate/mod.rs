//! `podgate migrate`

mod definitions;
mod jobs;
mod scope;
mod workloads;

use anyhow::ensure;
use serde_json::{Value, json};

use self::scope::{Scope, Wish};
use super::shared::Cluster;
use super::shared::editor::{Editor, say};
use crate::api::names;
use crate::cluster::api_server::{ApiServer, Failure};
use crate::cluster::kueue;
use crate::cluster::paths::Endpoint;
use crate::cluster::read::for_each_item;
use crate::engine::settings::Kueue;

#[derive(clap::Args)]
#[command(
    after_help = "With -n or --tree, opts those namespaces in and labels their queues, while Kueue may run on. \
                  Once Kueue is stopped, it also turns off the conversion webhook of Kueue's CRDs. Either way it \
                  clears Kueue's finalizers, and hands the pods and Jobs that wait for Kueue to podgate. \
                  It deletes nothing, and may be run again."
)]
pub struct Migrate {
    /// Move the tree that this ClusterQueue or Cohort is in, with every namespace that uses it
    #[arg(long, value_name = "NAME")]
    tree: Option<String>,
    /// Print what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also clear the finalizers of queues and flavors that are being deleted, so that they go
    #[arg(long)]
    finish_deletions: bool,
}

impl Migrate {
    pub async fn run(self, cluster: &Cluster) -> anyhow::Result<()> {
        let api = ApiServer::connect(&cluster.access().await?)?;
        let running = kueue::detect(&api).await.map_err(Failure::with_advice)?;
        let wish = Wish::new(cluster.named_namespace(), self.tree.as_deref())?;
        let scope = match (&wish, &running) {
            (Some(wish), Some(_)) => Some(Scope::find(&api, wish).await?),
            _ => None,
        };
        let obstacles = match scope.as_ref().zip(running.as_ref()) {
            Some((scope, running)) => scope.obstacles(&api, running).await,
            None => obstacles(&api, running.as_ref())
                .await
                .map_err(Failure::with_advice)?,
        };
        ensure!(
            self.dry_run || obstacles.is_empty(),
            "nothing was changed:\n  {}",
            obstacles.join("\n  ")
        );
        for obstacle in obstacles {
            say(&format!("before a real run: {obstacle}"));
        }

        let mut editor = Editor::new(api, self.dry_run);
        if let Some(scope) = scope {
            // Nobody admits in between: Kueue lets go first, and podgate begins last.
            let moving = scope.namespaces().map(str::to_owned).collect();
            for namespace in scope.namespaces() {
                jobs::hold_deactivated(&mut editor, Some(namespace), &moving).await?;
            }
            scope.opt_in(&mut editor).await?;
            for namespace in scope.namespaces() {
                workloads::migrate(&mut editor, Some(namespace)).await?;
                definitions::free_workloads(&mut editor, namespace).await?;
            }
            scope.claim_queues(&mut editor).await?;
        } else {
            // Queues cannot be read until their CRDs no longer call Kueue.
            definitions::migrate(&mut editor, self.finish_deletions).await?;
            let scope = match &wish {
                Some(wish) => Some(Scope::find(&editor.api, wish).await?),
                None => None,
            };
            let mut moving = workloads::opted_in(&editor.api).await?;
            moving.extend(scope.iter().flat_map(Scope::namespaces).map(str::to_owned));
            jobs::hold_deactivated(&mut editor, None, &moving).await?;
            if let Some(scope) = scope {
                scope.opt_in(&mut editor).await?;
            }
            workloads::migrate(&mut editor, None).await?;
        }
        editor.finish("nothing needed changing")
    }
}

/// What is left of Kueue itself. Removing that is for the administrator.
async fn obstacles(api: &ApiServer, running: Option<&Kueue>) -> Result<Vec<String>, Failure> {
    let mut obstacles = Vec::from_iter(running.map(|Kueue { sign, .. }| {
        format!("Kueue is running ({sign}); move a part with -n or --tree, or scale its Deployment to zero")
    }));
    for kind in ["mutating", "validating"] {
        let plural = format!("{kind}webhookconfigurations");
        let path = Endpoint::new("admissionregistration.k8s.io", "v1", &plural).collection(None);
        for configuration in list(api, &path).await? {
            let is_kueue = items(&configuration["webhooks"]).any(|webhook| {
                matches!(
                    text(&webhook["name"]),
                    kueue::MUTATING_WEBHOOK | "vclusterqueue.kb.io"
                )
            });
            if is_kueue {
                obstacles.push(format!(
                    "Kueue's webhooks would refuse pods and queues once it is stopped; run \
                     `kubectl delete {plural} {}`",
                    text(&configuration["metadata"]["name"])
                ));
            }
        }
    }
    Ok(obstacles)
}

async fn list(api: &ApiServer, path: &str) -> Result<Vec<Value>, Failure> {
    let mut objects = Vec::new();
    for_each_item(api, path, |json| objects.push(parse(json))).await?;
    Ok(objects)
}

/// The start of a patch for the object, and whether it clears any finalizer of Kueue's.
fn without_finalizers(object: &Value) -> (Value, bool) {
    let metadata = &object["metadata"];
    let (ours, others): (Vec<_>, Vec<_>) =
        items(&metadata["finalizers"]).partition(|f| is_kueues(f));
    let patch = json!({"metadata": {
        "resourceVersion": metadata["resourceVersion"],
        "finalizers": others,
    }});
    (patch, !ours.is_empty())
}

fn is_kueues(name: &Value) -> bool {
    text(name).starts_with(names::KUEUE_PREFIX)
}

/// Such as `pod team/web-0`.
fn subject(kind: &str, object: &Value) -> String {
    let (kind, name) = (kind.to_lowercase(), text(&object["metadata"]["name"]));
    match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("{kind} {namespace}/{name}"),
        None => format!("{kind} {name}"),
    }
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
