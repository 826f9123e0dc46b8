//! `podgate why -f`: the outcome of a simulation, as the author of the files wants to hear it.

use serde::Serialize;

use super::outcome::{Change, Ending, Event, Outcome};
use super::{World, read_whole};
use crate::cli::live::{Live, installed, now};
use crate::cli::manifests::Inputs;
use crate::cli::shared::page::{BOLD, Cell, GOOD, Page, WARNING};
use crate::cli::shared::words::count;
use crate::cli::shared::{Answer, ObjectId};

#[derive(Serialize)]
pub struct Prospects {
    /// Those of the files.
    workloads: Vec<Ending>,
    evictions: Vec<Event>,
    #[serde(skip_serializing_if = "Option::is_none")]
    standstill: Option<String>,
    notes: Vec<String>,
}

impl Prospects {
    pub async fn of(live: &Live, inputs: &Inputs) -> anyhow::Result<Self> {
        let sources = read_whole(inputs, live.namespace())?;
        let mut world = World::new(live.settings.clone(), now());
        world.import(live, &[]).await?;
        // What is under way already is not the files' doing.
        world.settle(None, 0);
        let steps = sources.iter().map(|source| world.apply(source));
        let steps = steps.collect::<Result<_, _>>()?;
        let Outcome {
            steps,
            mut workloads,
            notes,
            ..
        } = Outcome::new(world, steps, Vec::new());
        let is_ours = |id: &ObjectId| {
            sources
                .iter()
                .flat_map(|source| &source.manifests)
                .any(|one| one.id == *id)
        };
        workloads.retain(|ending| is_ours(&ending.workload));
        let events = steps.into_iter().flat_map(|step| step.events);
        Ok(Self {
            workloads,
            evictions: events
                .filter(|event| matches!(event.change, Change::Evicted { .. }))
                .collect(),
            standstill: installed::standstill(&live.reader.api).await,
            notes: Vec::from_iter(notes),
        })
    }
}

impl Answer for Prospects {
    const KIND: &str = "Prospects";

    fn render(&self, page: &mut Page) {
        page.warn(self.standstill.as_deref());
        if self.workloads.is_empty() {
            page.line("The files hold no workload that can be simulated.");
        }
        for Ending { workload, tally } in &self.workloads {
            let title = Cell::styled(BOLD, workload);
            page.line(match (tally.released as usize, tally.waiting) {
                (0, 0) => title.then(" would have no pods"),
                (released, 0) => title
                    .and(GOOD, " would start")
                    .then(format!(" with {}", count(released, "pod"))),
                (0, _) => title.and(WARNING, " would wait"),
                (released, waiting) => title
                    .and(WARNING, " would start in part")
                    .then(format!(": {released} released, {waiting} waiting")),
            });
            if let Some(cause) = &tally.cause {
                page.line(format!("  {}: {}", cause.reason, cause.message));
            }
        }
        page.heading(match self.evictions.len() {
            0 => "Nobody would be evicted".into(),
            pods => format!("{} would be evicted", count(pods, "pod")),
        });
        let rows = self
            .evictions
            .iter()
            .filter_map(|event| match &event.change {
                Change::Evicted { rule, .. } => Some(vec![
                    format!("{}/{}", event.namespace, event.pod).into(),
                    format!("{rule:?}").into(),
                ]),
                _ => None,
            });
        page.table("  ", &["POD", "RULE"], rows.collect());
        for note in &self.notes {
            page.line(Cell::styled(WARNING, "note: ").then(note));
        }
    }
}
