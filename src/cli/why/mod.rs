//! `podgate why`

mod account;
mod advice;
mod cause;
mod evictions;
mod inquiry;
mod list;
mod nodeless;
mod outdated;
#[cfg(test)]
mod tests;
mod text;

use std::path::PathBuf;

pub use account::{Scope, Why};
pub use inquiry::{Target, look_at_namespace};
pub use list::{WaitingPod, WaitingPods};

use super::live::{Live, installed};
use super::manifests::Inputs;
use super::shared::{Cluster, Format, SettingsFlags};
use super::simulate::Prospects;

#[derive(clap::Args)]
pub struct Command {
    /// POD, or KIND/NAME for any owner of pods, such as deployment/web or rayjob/train [default: list all that wait]
    #[arg(value_name = "NAME", num_args = 0..=2)]
    target: Vec<String>,
    /// List the waiting pods and Jobs of every namespace
    #[arg(short = 'A', long, conflicts_with = "target")]
    all_namespaces: bool,
    /// Say whether the workloads in this file would start now, and whom they would evict
    #[arg(short, long, value_name = "FILE|DIR", conflicts_with_all = ["target", "all_namespaces"])]
    filename: Vec<PathBuf>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    settings: SettingsFlags,
}

impl Command {
    pub async fn run(self, cluster: &Cluster) -> anyhow::Result<()> {
        let target = (!self.target.is_empty()).then(|| Target::parse(&self.target));
        let target = target.transpose()?;
        let live = Live::connect(cluster, &self.settings).await?;
        if let Some(target) = target {
            return self.format.print(&target.explain(&live).await?);
        }
        if !self.filename.is_empty() {
            return self
                .format
                .print(&Prospects::of(&live, &Inputs::files(self.filename)).await?);
        }
        let mut list = match self.all_namespaces {
            true => WaitingPods::of_cluster(&live.snapshot().await?),
            false => {
                let (snapshot, scope) = inquiry::look(&live, None).await?;
                WaitingPods::new(&snapshot, scope, Some(live.namespace()))
            }
        };
        if !list.pods.is_empty() {
            list.standstill = installed::standstill(&live.reader.api).await;
        }
        self.format.print(&list)
    }
}
