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
use crate::api::{Frameworks, kueue};
use crate::controller::api_server::Failure;
use crate::controller::facts::{Kind, Object};
use crate::engine::PodState;
use crate::engine::facts::{Fact, OwnerRef};

#[derive(clap::Args)]
pub struct Command {
    /// POD, or KIND/NAME with pod, deployment, statefulset, job, or a framework's kind such as rayjob [default: list all that wait]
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
            Target::Owner(kind, name) => (Kind::Pod, first_waiting(&live, &kind, &name).await?),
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
    /// A framework's kind, in lower case.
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
        word if Frameworks::knows_kind(word.trim_end_matches('s')) => {
            return Ok(Target::Owner(
                word.trim_end_matches('s').into(),
                name.into(),
            ));
        }
        _ => bail!(
            "{kind:?} is not pod, deployment, statefulset or job, nor a framework's kind; give a namespace with -n"
        ),
    };
    Ok(Target::Watched(kind, name.into()))
}

/// The name of the owner's pod that stands first in line. A gang's pods all have the same reason.
async fn first_waiting(live: &Live, kind: &str, name: &str) -> anyhow::Result<String> {
    let (Snapshot { survey, .. }, namespace) = (look(live, None).await?.0, live.namespace());
    let is_meant =
        |owner: &OwnerRef| &*owner.name == name && owner.kind_name.eq_ignore_ascii_case(kind);
    let found = survey.pods.iter().find(|view| {
        view.state == PodState::Waiting
            && view.pod.job().is_none()
            && &*view.pod.namespace == namespace
            && survey.controllers(&view.pod.uid).any(is_meant)
    });
    let found = found.with_context(|| format!("no pod of {kind} {namespace}/{name} waits; it runs, has made none, or is not in --frameworks"))?;
    Ok(found.pod.name.to_string())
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
    ] {
        let known = target.and_then(|target| target.fact.clone());
        let known = known.filter(|fact| matches!(fact, Fact::Pod(_)));
        match live.reader.list(kind, Some(namespace)).await {
            Ok(listing) => facts.extend(listing.into_facts(kind)),
            Err(failure) if failure.code() == Some(403) && kind != Kind::Pod => {}
            Err(failure) if failure.code() == Some(403) && known.is_some() => facts.extend(known),
            Err(failure) => return Err(failure.with_advice()),
        }
    }
    live.add_owners(&mut facts, |pod| pod.gated).await;
    Ok((live.snapshot_of(facts), Scope::Namespace))
}
