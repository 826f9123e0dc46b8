//! A pod that has its quota and finds no node.

use serde::Serialize;

use super::text::INDENT;
use crate::api::{Name, Table};
use crate::cli::live::{Pool, Snapshot};
use crate::cli::shared::page::Page;
use crate::cli::shared::words::count;
use crate::engine::PodView;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Nodeless {
    /// What the scheduler says.
    pub message: Name,
    /// How many more of the target's pods find none.
    pub alike: usize,
    /// The flavor of each resource.
    pub flavors: Table<Name>,
    /// What the nodes of those flavors show, if they may be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    pub remedies: Vec<String>,
}

impl Nodeless {
    pub fn of(snapshot: &Snapshot, view: &PodView) -> Option<Self> {
        let message = view.scheduling_failure.clone()?;
        let (flavors, requests) = snapshot
            .survey
            .destination(&view.pod.uid)
            .unwrap_or_default();
        let pool = Pool::of(&snapshot.config, flavors.iter().map(|(_, flavor)| flavor));
        let too_small = pool.as_ref().and_then(|pool| pool.too_small_for(&requests));
        let (cause, remedy) = match (pool, too_small) {
            (_, Some(cause)) => (
                Some(cause),
                "request less, add larger nodes, or select another flavor",
            ),
            (Some(pool), _) if pool.nodes.is_empty() => (
                Some(format!("{} has no node", pool.name)),
                "wait for an autoscaler to add one, or correct the flavor's nodeLabels",
            ),
            (pool, _) => (
                pool.map(|pool| format!("{} has {}", pool.name, count(pool.nodes.len(), "node"))),
                "add nodes, or lower the quota to what the nodes can hold",
            ),
        };
        let marks = snapshot.survey.report.short_flavors.iter();
        let mut marks = marks.filter(|mark| mark.namespace == view.pod.namespace);
        let is_marked = marks.any(|mark| flavors.iter().any(|(_, flavor)| *flavor == mark.flavor));
        let moving = is_marked
            .then_some("recreate the pod: a new one tries the queue's other flavors first");
        let remedies = [remedy]
            .into_iter()
            .chain(moving)
            .map(String::from)
            .collect();
        Some(Self {
            message,
            alike: 0,
            flavors,
            cause,
            remedies,
        })
    }

    pub fn render(&self, page: &mut Page) {
        page.heading("To give it a node");
        for remedy in &self.remedies {
            page.line(format!("{INDENT}- {remedy}"));
        }
    }
}
