//! The usage as CSV. Its columns are the same whatever the rows are about.

use super::rows::Usage;
use crate::cli::shared::output::printable;

const HEADER: [&str; 10] = [
    "from",
    "to",
    "clusterQueue",
    "namespace",
    "localQueue",
    "flavor",
    "resource",
    "hours",
    "borrowedHours",
    "peak",
];
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

pub fn csv(usage: &Usage) -> anyhow::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(HEADER)?;
    for row in &usage.rows {
        let key = &row.key;
        let days = [usage.from, usage.to].map(|end| key.date.unwrap_or(end).to_string());
        let queues = [&key.cluster_queue, &key.namespace, &key.local_queue]
            .map(|name| name.as_deref().unwrap_or_default());
        let names = queues
            .into_iter()
            .chain([&*key.flavor, &key.resource])
            .map(as_text);
        let figures = [
            row.hours.hours(),
            row.borrowed_hours.hours(),
            (row.peak.millis() as f64 / 1000.0).to_string(),
        ];
        writer.write_record(days.into_iter().chain(names).chain(figures))?;
    }
    Ok(writer.into_inner()?)
}

/// An apostrophe keeps a spreadsheet from taking a name for a formula, a number, a date or a truth value.
pub(super) fn as_text(name: &str) -> String {
    let lower = name.to_ascii_lowercase();
    let (word, rest) = lower.split_at(
        lower
            .find(|c: char| !c.is_ascii_alphabetic())
            .unwrap_or(lower.len()),
    );
    let is_date = word.len() >= 3
        && MONTHS.iter().any(|month| month.starts_with(word))
        && !rest.is_empty()
        && !rest.contains(|c: char| c.is_ascii_alphabetic());
    let is_taken_for_more =
        (word.is_empty() && !rest.is_empty()) || is_date || ["true", "false"].contains(&&*lower);
    // Where the separator is a semicolon, one would begin a new cell.
    format!(
        "{}{}",
        if is_taken_for_more { "'" } else { "" },
        printable(name).replace(';', " ")
    )
}
