//! `podgate suggest`

mod needs;
mod peaks;
mod pools;
mod text;

use std::io::Write;

use anyhow::ensure;

use super::live::{Snapshot, now};
use super::shared::{Cluster, SettingsFlags};
use crate::api::names;
use crate::cluster::api_server::{ApiServer, Failure};
use crate::cluster::facts::Kind;
use crate::cluster::read::{Catalog, Listing, Reader, adoptable, is_dispensable};
use crate::engine::facts::Fact;
use crate::engine::items::ItemKind;

#[derive(clap::Args)]
pub struct Command {
    /// Suggest a queue for every namespace that has pods, but for kube-system and podgate's own
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Make a flavor for each value of this node label, in place of one for all nodes
    #[arg(long, value_name = "KEY")]
    pool_label: Option<String>,
    #[command(flatten)]
    settings: SettingsFlags,
}

impl Command {
    pub async fn run(self, cluster: &Cluster) -> anyhow::Result<()> {
        let (settings, access) = (self.settings.load()?, cluster.access().await?);
        let api = ApiServer::connect(&access)?;
        let (catalog, _) = Catalog::as_far_as_served(&api).await?;
        let reader = Reader::new(catalog, api, names::DEFAULT_NAMESPACE);
        let only = Some(&*access.config.default_namespace).filter(|_| !self.all_namespaces);

        let pools = pools::Pools::read(&reader, self.pool_label).await?;
        let facts = read(&reader, only).await.map_err(Failure::with_advice)?;
        let snapshot = Snapshot::take(facts, &settings, now());
        let mut needs = needs::by_namespace(&snapshot, &pools);
        peaks::add(
            &mut needs,
            &peaks::read(&reader).await.map_err(Failure::with_advice)?,
            &pools,
            only,
        );
        needs.retain(|name, _| {
            !names::exempt_namespaces(names::DEFAULT_NAMESPACE).contains(&&**name)
        });
        needs.retain(|_, own| !own.figures.is_empty());
        ensure!(
            !needs.is_empty(),
            "no pod that podgate could manage runs in {}; name a namespace with -n, or all with -A",
            only.map_or("the cluster".into(), |name| format!("namespace {name}"))
        );
        let text = text::manifests(&needs, &pools, snapshot.survey.time)?;
        Ok(std::io::stdout().write_all(text.as_bytes())?)
    }
}

/// The pods, and what bears on their charges and rollouts.
async fn read(reader: &Reader, namespace: Option<&str>) -> Result<Vec<Fact>, Failure> {
    let devices = [
        ItemKind::DeviceClass,
        ItemKind::ClaimTemplate,
        ItemKind::Claim,
    ];
    let owners = [
        Kind::Deployment,
        Kind::ReplicaSet,
        Kind::StatefulSet,
        Kind::Job,
        Kind::Pod,
    ];
    let mut facts = Vec::new();
    for kind in devices.map(Kind::Item).into_iter().chain(owners) {
        let scope = namespace.filter(|_| kind != Kind::Item(ItemKind::DeviceClass));
        let listing = match reader.list(kind, scope).await {
            Err(failure) if is_dispensable(kind, &failure) => Listing::unavailable(),
            listed => listed?,
        };
        facts.extend(listing.into_facts(kind));
    }
    let others = reader
        .of_unlabelled_pods()
        .list(Kind::Pod, namespace)
        .await?;
    if let Some(Fact::PodList { pods, .. }) = facts.last_mut() {
        pods.extend(others.objects.into_iter().filter_map(adoptable));
    }
    Ok(facts)
}
