//! `podgate usage`

mod rows;
mod spreadsheet;
#[cfg(test)]
mod tests;
mod text;

use std::io::Write;

use anyhow::{bail, ensure};

use self::rows::{Grouping, Selection, Usage};
use super::live::{Live, installed, now};
use super::shared::{Cluster, Format, SettingsFlags, output};
use crate::api::usage::{Date, Period};
use crate::cluster::api_server::Failure;
use crate::cluster::facts::{Kind, Note};

const DEFAULT_DAYS: u16 = 30;

#[derive(clap::Args)]
pub struct Command {
    /// The first day, in UTC [default: 29 days before the last]
    #[arg(long, value_name = "DATE")]
    from: Option<Date>,
    /// The last day, in UTC [default: today]
    #[arg(long, value_name = "DATE")]
    to: Option<Date>,
    /// A whole month, such as 2026-01
    #[arg(long, value_name = "MONTH", value_parser = first_of_month, conflicts_with_all = ["from", "to"])]
    month: Option<Date>,
    /// What each row is about. With -n, only that namespace's part counts
    #[arg(long, value_name = "WHAT", default_value = "queue")]
    by: Grouping,
    /// A row for each day
    #[arg(long)]
    daily: bool,
    /// The output format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Style,
    /// Has no effect: all namespaces count unless -n is given
    #[arg(short = 'A', long, hide = true)]
    all_namespaces: bool,
    #[command(flatten)]
    settings: SettingsFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Style {
    Text,
    Json,
    Yaml,
    Csv,
}

fn first_of_month(text: &str) -> Result<Date, &'static str> {
    format!("{text}-01")
        .parse()
        .map_err(|_| "write a month such as 2026-01")
}

impl Command {
    pub async fn run(self, cluster: &Cluster) -> anyhow::Result<()> {
        let (from, to) = self.days(Date::of(now()))?;
        let live = Live::connect(cluster, &self.settings).await?;
        ensure_stored(&live).await?;
        let facts = live.facts(|kind, object| {
            if let (Kind::Usage, Some(Note::Unreadable(_) | Note::LaterFormat(_))) =
                (kind, &object.note)
            {
                let name = &object.identity.name;
                output::warn(&format!(
                    "QueueUsage {name} cannot be read, so only the running pods of that queue count"
                ));
            }
        });
        let mut survey = live.snapshot_of(facts.await?).survey;
        if let Some(standstill) = installed::standstill(&live.reader.api).await {
            output::warn(&format!(
                "pods that have ended meanwhile still count, because {standstill}"
            ));
        }
        let selection = Selection {
            from,
            to,
            by: self.by,
            is_daily: self.daily,
            namespace: cluster.named_namespace().filter(|_| !self.all_namespaces),
        };
        let usage = Usage::new(&survey.history(), survey.time, &selection);
        match self.output {
            Style::Text => Format::TEXT.print(&usage),
            Style::Json => Format::JSON.print(&usage),
            Style::Yaml => Format::YAML.print(&usage),
            Style::Csv => {
                usage.gaps().for_each(|gap| output::warn(&gap));
                Ok(std::io::stdout().write_all(&spreadsheet::csv(&usage)?)?)
            }
        }
    }

    /// The first and the last.
    fn days(&self, today: Date) -> anyhow::Result<(Date, Date)> {
        if let Some(month) = self.month {
            return Ok((month, Period::Month.around(month).1 - 1));
        }
        let to = self.to.unwrap_or(today);
        let from = self.from.unwrap_or(to + 1 - DEFAULT_DAYS);
        ensure!(
            from <= to,
            "--from {from} is after the last day, {to}; name an earlier day, or a later one with --to"
        );
        Ok((from, to))
    }
}

/// The other commands do without the checkpoints, but here that would give a wrong answer.
async fn ensure_stored(live: &Live) -> anyhow::Result<()> {
    let path = format!(
        "{}?limit=1",
        live.reader.catalog.collection(Kind::Usage, None)
    );
    match live.reader.api.get(&path).await {
        Err(failure) if failure.code() == Some(404) => {
            bail!(
                "no usage is stored, since the cluster lacks the CRD queueusages.podgate.dev. Install it with `podgate crds --apply`"
            )
        }
        listed => listed.map(drop).map_err(Failure::with_advice),
    }
}
