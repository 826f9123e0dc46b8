//! The usage as a table.

use std::collections::BTreeMap;

use super::rows::{Row, Usage};
use crate::api::usage::{Date, UnitTime};
use crate::cli::shared::Answer;
use crate::cli::shared::page::{Cell, DIM, Page};
use crate::cli::shared::words::{amount, first_of, hours};

const HEADER: [&str; 9] = [
    "DATE",
    "QUEUE",
    "NAMESPACE",
    "LOCALQUEUE",
    "FLAVOR",
    "RESOURCE",
    "HOURS",
    "BORROWED",
    "PEAK",
];

impl Answer for Usage {
    const KIND: &str = "Usage";

    fn render(&self, page: &mut Page) {
        let (from, to) = (self.from, self.to);
        match self.rows.is_empty() {
            true => page.line(format!("No usage is on record from {from} to {to}.")),
            false => page.heading(format!("Resource-hours from {from} to {to}, in UTC")),
        }
        page.table("", &HEADER, self.rows.iter().map(cells).collect());
        if !self.recorded_since.is_empty() {
            page.gap();
        }
        self.gaps()
            .for_each(|gap| page.line(Cell::styled(DIM, gap)));
    }
}

impl Usage {
    /// A sentence for each day of the period on which some record began.
    pub(super) fn gaps(&self) -> impl Iterator<Item = String> {
        let mut by_day = BTreeMap::<_, Vec<_>>::new();
        for (queue, since) in &self.recorded_since {
            by_day.entry(Date::of(*since)).or_default().push(queue);
        }
        by_day.into_iter().map(|(day, queues)| {
            format!(
                "The record of {} begins on {day}.",
                first_of(queues.into_iter())
            )
        })
    }
}

fn cells(row: &Row) -> Vec<Cell> {
    let key = &row.key;
    let names = [&key.cluster_queue, &key.namespace, &key.local_queue];
    let mut cells = vec![key.date.map(Cell::from).unwrap_or_default()];
    cells.extend(names.map(|name| name.as_ref().map(Cell::from).unwrap_or_default()));
    cells.extend([
        (&key.flavor).into(),
        (&key.resource).into(),
        hours(row.hours, &key.resource).into(),
        match row.borrowed_hours {
            UnitTime::ZERO => Cell::default(),
            borrowed => hours(borrowed, &key.resource).into(),
        },
        amount(row.peak).into(),
    ]);
    cells
}
