//! What a preview supposes beside its files: queue objects deleted, and namespaces opted in.

use std::collections::BTreeSet;

use anyhow::{Context, bail};

use super::Source;
use crate::api::Name;
use crate::cli::live::{Config, Live};
use crate::cli::shared::output::warn;
use crate::cli::shared::{Cluster, SettingsFlags};
use crate::cluster::api_server::Failure;
use crate::cluster::facts::Kind;
use crate::engine::facts::Fact;

#[derive(clap::Args)]
pub struct Suppositions {
    /// Take this queue object as deleted before the files are applied, such as clusterqueue/ci
    #[arg(long, value_name = "KIND/NAME", requires = "from_cluster", value_parser = parse)]
    delete: Vec<(Kind, String)>,
    /// Take this namespace as opted in once the files are applied, with every pod that runs there
    #[arg(
        long,
        value_name = "NAMESPACE",
        requires = "from_cluster",
        value_delimiter = ','
    )]
    opt_in: Vec<String>,
}

fn parse(text: &str) -> Result<(Kind, String), String> {
    let kinds = || Kind::all().filter(|kind| matches!(kind, Kind::Queue(_)));
    let found = text
        .split_once('/')
        .filter(|(_, name)| !name.is_empty())
        .and_then(|(word, name)| {
            let is_meant = |kind: &Kind| {
                [kind.name(), kind.plural()]
                    .iter()
                    .any(|own| own.eq_ignore_ascii_case(word))
            };
            Some((kinds().find(is_meant)?, name.into()))
        });
    found.ok_or_else(|| {
        let names = Vec::from_iter(kinds().map(|kind| kind.name().to_lowercase()));
        format!("write KIND/NAME, where KIND is one of {}", names.join(", "))
    })
}

impl Suppositions {
    pub fn is_empty(&self) -> bool {
        self.delete.is_empty() && self.opt_in.is_empty()
    }

    /// Beside Kueue a namespace is of no use without its queues, so the preview moves those too.
    pub async fn connect(&self, cluster: &Cluster, flags: &SettingsFlags) -> anyhow::Result<Live> {
        let mut live = Live::connect(cluster, flags).await?;
        if live
            .settings
            .kueue
            .take_if(|_| !self.opt_in.is_empty())
            .is_some()
        {
            warn(
                "Kueue is running, so this supposes that the queues move too; `podgate migrate -n NAMESPACE --dry-run` says whether they can",
            );
        }
        Ok(live)
    }

    /// Fails if one of them does not exist.
    pub async fn opt_ins(&self, live: &Live) -> anyhow::Result<Vec<Fact>> {
        let mut facts = Vec::new();
        for name in &self.opt_in {
            let found = live
                .reader
                .get(Kind::Namespace, None, name)
                .await
                .map_err(Failure::with_advice)?;
            let Some(Fact::Namespace(name, Some(labels))) = found.and_then(|object| object.fact)
            else {
                bail!("--opt-in: there is no namespace {name:.253}; correct its name");
            };
            facts.push(Config::opted_in(&name, &labels));
        }
        Ok(facts)
    }

    /// The namespaces whose labels this or the files would change.
    pub fn relabelled(&self, sources: &[Source]) -> Vec<Name> {
        let ids = sources
            .iter()
            .flat_map(|source| &source.manifests)
            .map(|manifest| &manifest.id);
        let in_files = ids
            .filter(|id| &*id.kind == "Namespace")
            .map(|id| id.name.clone());
        let all = BTreeSet::from_iter(
            in_files.chain(self.opt_in.iter().map(|name| name.as_str().into())),
        );
        all.into_iter().collect()
    }

    /// Fails if one of them does not exist.
    pub async fn deletions(&self, live: &Live) -> anyhow::Result<Vec<Fact>> {
        let mut facts = Vec::new();
        for (kind, name) in &self.delete {
            let is_namespaced = matches!(kind, Kind::Queue(kind) if kind.namespaced());
            let namespace = is_namespaced.then_some(live.namespace());
            let found = live
                .reader
                .get(*kind, namespace, name)
                .await
                .map_err(Failure::with_advice)?;
            let object = found.with_context(|| {
                let advice = namespace.map_or("correct its name".into(), |own| {
                    format!("is {own} its namespace (-n)?")
                });
                format!(
                    "--delete: there is no {} {name:.253}; {advice}",
                    kind.name()
                )
            })?;
            facts.extend(kind.gone(&kind.key(&object.identity)));
        }
        Ok(facts)
    }
}
