//! `podgate status`

mod observation;
mod preemptions;
mod tenant;
mod text;
mod tree;

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};

use serde::Serialize;

pub use observation::Observation;
pub use preemptions::Preemption;
pub use text::render_tree;
pub use tree::{Node, Resource, tree};

use super::live::{Live, Mirror, Snapshot, is_forbidden};
use super::shared::{Cluster, Format, SettingsFlags, output};
use crate::api::Time;
use crate::api::preemption::Phase;
use crate::engine::PodState;
use crate::engine::report::ShortFlavor;

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
#[command(after_help = "With -n, shows only the trees that the namespace's LocalQueues lead to.")]
pub struct Command {
    /// Print the status again whenever it changes
    #[arg(short, long)]
    watch: bool,
    /// Show every tree, which is the default
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    settings: SettingsFlags,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub time: Time,
    pub fair_sharing: bool,
    /// Each cohort is followed by what lies below it.
    pub tree: Vec<Node>,
    pub waiting_without_queue: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub short_flavors: Vec<ShortFlavor>,
    /// Preemptions under way, newest first.
    pub claims: Vec<Preemption>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed: Option<Observation>,
}

impl Command {
    pub async fn run(self, cluster: &Cluster) -> anyhow::Result<()> {
        let live = Live::connect(cluster, &self.settings).await?;
        let namespace = cluster.named_namespace().filter(|_| !self.all_namespaces);
        let mut shown = match live.overview().await {
            Err(error) if is_forbidden(&error) && !self.watch && !self.all_namespaces => {
                let queues = live.own_queues().await.map_err(|_| error)?;
                return self.format.print(&tenant::OwnQueues { queues });
            }
            overview => Status::new(&overview?, namespace),
        };
        if !self.watch {
            return self.format.print(&shown);
        }
        let mut mirror = Mirror::start(live);
        let separator = match (self.format.is_text(), io::stdout().is_terminal()) {
            (true, true) => [CLEAR_SCREEN, ""],
            (true, false) => ["", "\n"],
            _ => ["", ""],
        };
        loop {
            let text = separator.join(&self.format.encode(&shown)?);
            io::stdout().write_all(text.as_bytes())?;
            shown = next_change(&mut mirror, shown, namespace).await;
        }
    }
}

async fn next_change(mirror: &mut Mirror, mut shown: Status, namespace: Option<&str>) -> Status {
    let mut is_stale = false;
    loop {
        match mirror.next().await {
            Ok(snapshot) => {
                let status = Status::new(&snapshot, namespace);
                shown.time = status.time;
                if is_stale || status != shown {
                    return status;
                }
            }
            Err(_) if is_stale => {}
            Err(error) => {
                is_stale = true;
                output::warn(&format!("{error:#}; still trying"));
            }
        }
    }
}

impl Status {
    pub fn new(snapshot: &Snapshot, namespace: Option<&str>) -> Self {
        let (survey, config) = (&snapshot.survey, &snapshot.config);
        let is_wanted = |other: &str| namespace.is_none_or(|namespace| namespace == other);
        let mut tree = tree(&survey.report, config);
        if namespace.is_some() {
            tree = tree::entered_from(&tree, config, is_wanted);
        }
        let shown: BTreeSet<_> = tree.iter().map(|node| &node.name).collect();
        let claims = snapshot.records.iter().filter(|record| {
            record.status.phase == Phase::InProgress && shown.contains(&record.spec.cluster_queue)
        });
        let strays = survey.pods.iter().filter(|pod| {
            pod.state == PodState::Waiting
                && pod.cluster_queue.is_none()
                && is_wanted(&pod.pod.namespace)
        });
        Self {
            time: survey.time,
            fair_sharing: survey.has_fair_sharing(),
            waiting_without_queue: strays.count(),
            short_flavors: (survey.report.short_flavors.iter())
                .filter(|mark| is_wanted(&mark.namespace))
                .cloned()
                .collect(),
            claims: claims.map(Preemption::from).collect(),
            observed: (snapshot.observed.as_deref())
                .and_then(|observed| Observation::new(observed, namespace)),
            tree,
        }
    }
}
