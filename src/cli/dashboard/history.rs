//! A ClusterQueue's use against its quota, day by day.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use crate::api::usage::{Checkpoint, Date, Day, MAX_DAYS, Series, UnitTime};
use crate::api::{Name, Quantity};
use crate::cli::shared::words::{amount, hours};

/// So that a new queue's first day does not fill the plot.
const LEAST_DAYS: u16 = 14;
const MAX_PLOTS: usize = 24;

#[derive(Serialize)]
pub struct Plot {
    flavor: Name,
    resource: Name,
    /// What the full height stands for.
    top: String,
    total: String,
    days: Vec<Bar>,
}

/// Each figure is a fraction of the plot's height.
#[derive(Serialize)]
struct Bar {
    date: Date,
    /// The day's average, in two parts.
    own: f64,
    borrowed: f64,
    peak: f64,
    /// `None` before the first use.
    quota: Option<f64>,
    text: String,
}

pub fn plots(checkpoint: &Checkpoint) -> Vec<Plot> {
    let totals = checkpoint
        .series
        .iter()
        .filter(|series| series.is_total() && !series.days.is_empty());
    totals
        .take(MAX_PLOTS)
        .map(|series| plot(series, checkpoint))
        .collect()
}

fn plot(series: &Series, checkpoint: &Checkpoint) -> Plot {
    let (today, resource) = (Date::of(checkpoint.at), &series.resource);
    let mut days = BTreeMap::<Date, Day>::new();
    for day in series
        .days
        .iter()
        .filter(|day| (today + 1 - MAX_DAYS..=today).contains(&day.date))
    {
        days.entry(day.date).or_default().add(&day);
    }
    let top = days
        .values()
        .map(|day| day.peak.max(day.quota))
        .max()
        .unwrap_or(Quantity::ONE);
    let scale = top.millis().max(1) as f64;
    let first = days.keys().copied().chain([today + 1 - LEAST_DAYS]).min();
    let mut quota = None;
    let bars = std::iter::successors(first, |date| Some(*date + 1).filter(|next| *next <= today))
        .map(|date| {
            let day = days.get(&date).copied().unwrap_or_default();
            quota = days.get(&date).map(|day| day.quota).or(quota);
            let length = checkpoint
                .at
                .min((date + 1).start())
                .since(date.start())
                .max(Duration::from_millis(1));
            let average =
                |amount: UnitTime| amount.seconds() / length.as_secs_f64() * 1000.0 / scale;
            let against = quota
                .map(|quota| format!(", quota {}", amount(quota)))
                .unwrap_or_default();
            Bar {
                date,
                own: average(day.used) - average(day.borrowed),
                borrowed: average(day.borrowed),
                peak: day.peak.millis() as f64 / scale,
                quota: quota.map(|quota| quota.millis() as f64 / scale),
                text: format!(
                    "{date}: {} hours, {} of them borrowed; peak {}{against}",
                    hours(day.used, resource),
                    hours(day.borrowed, resource),
                    amount(day.peak)
                ),
            }
        });
    Plot {
        flavor: series.flavor.clone(),
        resource: resource.clone(),
        top: amount(top),
        total: hours(days.values().map(|day| day.used).sum(), resource),
        days: bars.collect(),
    }
}
