//! `podgate why`

mod account;
mod advice;
mod list;
mod nodeless;
mod outdated;
#[cfg(test)]
mod tests;
mod text;

use anyhow::{Context, bail};

use account::{Scope, Why};
pub use list::WaitingPods;

use super::live::{Config, Live, Snapshot, is_forbidden};
use super::shared::{Cluster, Format, ObjectId, SettingsFlags};
use crate::api::kueue;
use crate::controller::api_server::Failure;
use crate::controller::facts::{Kind, Object};
use crate::controller::read::is_dispensable;
use crate::engine::facts::Fact;

#[derive(clap::Args)]
pub struct Command {
    /// POD, or KIND/NAME for any owner of pods, such as deployment/web or rayjob/train [default: list all that wait]
    #[arg(value_name = "NAME", num_args = 0..=2)]
    target: Vec<String>,
    /// List the waiting pods and Jobs of every namespace
    #[arg(short = 'A', long, conflicts_with = "target")]
    all_namespaces: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    settings: SettingsFlags,
}

impl Command {
    pub async fn run(self, cluster: &Cluster) -> anyhow::Result<()> {
        let target = (!self.target.is_empty()).then(|| parse(&self.target.join("/")));
        let target = target.transpose()?;
        let live = Live::connect(cluster, &self.settings).await?;
        let namespace = live.namespace();
        if self.all_namespaces {
            let list = WaitingPods::new(&mut live.snapshot().await?, Scope::Cluster, None);
            return self.format.print(&list);
        }
        let Some(target) = target else {
            let (mut snapshot, scope) = look(&live, None).await?;
            let list = WaitingPods::new(&mut snapshot, scope, Some(namespace));
            return self.format.print(&list);
        };

        let (kind, name) = match target {
            Target::Watched(kind, name) => (kind, name),
            Target::Owner(word, name) => {
                let (mut snapshot, scope) = look(&live, None).await?;
                let why = Why::of_owner(&mut snapshot, scope, namespace, &word, &name);
                return self.format.print(&why.with_context(|| {
                    format!(
                        "no pod in namespace {namespace} belongs to a {word:?} named {name:?}; \
                     it has made none, or its kind is not in --frameworks; give a namespace with -n"
                    )
                })?);
            }
        };
        let id = ObjectId::new(kind.name(), namespace, &name);
        let found = live.reader.get(kind, Some(namespace), &name).await;
        let object = (found.map_err(Failure::with_advice)?)
            .with_context(|| format!("{id} does not exist; is the namespace (-n) right?"))?;
        let (mut snapshot, scope) = look(&live, Some(&object)).await?;
        let mut why = Why::new(&mut snapshot, scope, id, &object);
        outdated::advise(&live, &snapshot, &mut why).await;
        self.format.print(&why)
    }
}

enum Target {
    Watched(Kind, String),
    /// Any other kind, as it was typed but in lower case.
    Owner(String, String),
}

fn parse(target: &str) -> anyhow::Result<Target> {
    let (kind, name) = target.split_once('/').unwrap_or(("pod", target));
    if name.is_empty() || name.contains('/') {
        bail!("{target:?} names no object; write POD or KIND/NAME");
    }
    let lowercase = kind.to_ascii_lowercase();
    let kind = match lowercase.split('.').next().unwrap_or_default() {
        "pod" | "pods" | "po" => Kind::Pod,
        "deployment" | "deployments" | "deploy" => Kind::Deployment,
        "statefulset" | "statefulsets" | "sts" => Kind::StatefulSet,
        "job" | "jobs" => Kind::Job,
        word => return Ok(Target::Owner(word.into(), name.into())),
    };
    Ok(Target::Watched(kind, name.into()))
}

/// The whole cluster or, for a user who may not read that, as much of the namespace as they may.
async fn look(live: &Live, target: Option<&Object>) -> anyhow::Result<(Snapshot, Scope)> {
    match live.snapshot().await {
        Err(error) if is_forbidden(&error) => {}
        snapshot => return Ok((snapshot?, Scope::Cluster)),
    }
    let namespace = live.namespace();
    let mut facts = vec![Config::assumed_namespace(&namespace.into())];
    for kind in [
        Kind::Pod,
        Kind::Deployment,
        Kind::ReplicaSet,
        Kind::StatefulSet,
        Kind::Job,
        Kind::Queue(kueue::Kind::LocalQueue),
    ]
    .into_iter()
    .chain(live.operated_kinds())
    {
        let known = target.and_then(|target| target.fact.clone());
        let known = known.filter(|fact| matches!(fact, Fact::Pod(_)));
        match live.reader.list(kind, Some(namespace)).await {
            Ok(listing) => facts.extend(listing.into_facts(kind)),
            Err(failure) if is_dispensable(kind, &failure) => {}
            Err(failure) if failure.code() == Some(403) && kind != Kind::Pod => {}
            Err(failure) if failure.code() == Some(403) && known.is_some() => facts.extend(known),
            Err(failure) => return Err(failure.with_advice()),
        }
    }
    live.add_owners(&mut facts, |pod| pod.gated).await;
    Ok((live.snapshot_of(facts), Scope::Namespace))
}
