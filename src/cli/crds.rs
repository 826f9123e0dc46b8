//! `podgate crds`

use std::io::Write;

use anyhow::ensure;
use kube::ResourceExt;
use serde_json::Value;

use super::shared::Cluster;
use super::shared::editor::say;
use crate::api::{crds, kueue, names};
use crate::cluster::api_server::{ApiServer, Failure, Verb};
use crate::cluster::retry::Backoff;

pub const PATH: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
/// How often to look whether a new kind is served.
const LOOKS: usize = 10;

#[derive(clap::Args)]
pub struct Command {
    /// Install those that the cluster lacks and upgrade podgate's own. Kueue's stay as they are
    #[arg(long)]
    apply: bool,
}

impl Command {
    pub async fn run(self, cluster: &Cluster) -> anyhow::Result<()> {
        if !self.apply {
            return Ok(std::io::stdout().write_all(crds::yaml().as_bytes())?);
        }
        let api = ApiServer::connect(&cluster.access().await?)?;
        for crd in crds::all() {
            let name = crd.name_any();
            let path = format!("{PATH}/{name}");
            let stored = api
                .find_as::<Value>(&path)
                .await
                .map_err(Failure::with_advice)?;
            if stored
                .as_ref()
                .is_some_and(|stored| crd.spec.group == kueue::GROUP && !is_ours(stored))
            {
                say(&format!("{name} is not podgate's, and stays as it is"));
                continue;
            }
            // Helm or kubectl may have written the last version.
            let applied = api
                .write(Verb::Apply, &format!("{path}?force=true"), &crd)
                .await;
            applied.map_err(Failure::with_advice)?;
            ensure!(
                becomes_served(&api, &path).await?,
                "{name} is not served; `kubectl describe crd {name}` says why"
            );
            say(&format!(
                "{name} is {}",
                if stored.is_some() {
                    "up to date"
                } else {
                    "installed"
                }
            ));
        }
        Ok(())
    }
}

/// A Kueue that was installed later may have left the label, and has added its conversion webhook.
fn is_ours(crd: &Value) -> bool {
    crd["metadata"]["labels"][names::APP_LABEL] == "podgate"
        && crd["spec"]["conversion"]["strategy"] != "Webhook"
}

async fn becomes_served(api: &ApiServer, path: &str) -> Result<bool, Failure> {
    let mut backoff = Backoff::default();
    for _ in 0..LOOKS {
        let stored = api.find_as::<Value>(path).await?.unwrap_or_default();
        let mut conditions = stored["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        if conditions.any(|one| one["type"] == "Established" && one["status"] == "True") {
            return Ok(true);
        }
        backoff.pause().await;
    }
    Ok(false)
}
