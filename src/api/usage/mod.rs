//! The `QueueUsage` resource: the checkpoint of one ClusterQueue's past usage.

mod date;
mod days;
#[cfg(test)]
mod tests;
mod unit_time;

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use date::{Date, Period};
pub use days::{Day, Days};
pub use unit_time::UnitTime;

use super::{Name, Quantity, Time};

pub const KIND: &str = "QueueUsage";
pub const PLURAL: &str = "queueusages";
pub const API_VERSION: &str = "podgate.dev/v1alpha1";
/// Of the checkpoint's format.
pub const VERSION: u32 = 1;
/// The least time between two checkpoints of one queue.
pub const INTERVAL: Duration = Duration::from_secs(60);
/// The longest history that can be asked for.
pub const MAX_DAYS: u16 = 400;
/// A third of what etcd accepts.
pub const MAX_BYTES: usize = 512 << 10;
/// Stands for the LocalQueues that did not fit a checkpoint. No object can have this name.
pub const OTHERS: &str = "(others)";

/// What the pods of one ClusterQueue have used. Only podgate writes these.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Checkpoint {
    /// The version of this format.
    pub version: u32,
    /// When the record began. Of earlier times it has only the pods that were still running then.
    pub since: Time,
    /// The figures go up to this time. From then on, each series grows by its rate.
    pub at: Time,
    /// One for each flavor and resource, for the whole queue and for each of its LocalQueues.
    #[serde(default)]
    pub series: Vec<Series>,
}

/// The use of one resource in one flavor.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Series {
    /// The LocalQueue's namespace. Absent for the whole ClusterQueue.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub namespace: Name,
    /// The LocalQueue. Absent for the whole ClusterQueue.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub local_queue: Name,
    /// The flavor.
    pub flavor: Name,
    /// The resource.
    pub resource: Name,
    /// What was in use at the time of the checkpoint.
    pub rate: Quantity,
    /// The fading average of the rate, for admission fair sharing.
    pub average: Quantity,
    /// A line for each day in UTC: the date, the unit-seconds used, those among them that were
    /// borrowed, the peak and, for the whole ClusterQueue, the nominal quota.
    pub days: Days,
}

impl Series {
    pub fn is_total(&self) -> bool {
        self.namespace.is_empty()
    }

    /// No less than it takes as JSON.
    fn size(&self) -> usize {
        let names = [
            &self.namespace,
            &self.local_queue,
            &self.flavor,
            &self.resource,
        ];
        160 + names.iter().map(|name| name.len()).sum::<usize>() + self.days.size()
    }
}

impl Checkpoint {
    /// Adds up the LocalQueues that have used the least as one, until it fits [`MAX_BYTES`]. If
    /// that is not enough, the oldest days go.
    pub fn fitted(mut self) -> Self {
        let size = |all: &[Series]| all.iter().map(Series::size).sum::<usize>();
        if size(&self.series) <= MAX_BYTES {
            return self;
        }
        let (totals, mut locals): (Vec<_>, Vec<_>) =
            self.series.into_iter().partition(Series::is_total);
        // The sums of the others take no more room than the totals.
        let mut room = MAX_BYTES.saturating_sub(2 * size(&totals) + 32 * totals.len());
        let weights = weights(&totals, &locals);
        locals.sort_by(|a, b| {
            weights[&owner(b)]
                .total_cmp(&weights[&owner(a)])
                .then(owner(a).cmp(&owner(b)))
        });
        self.series = totals;
        let mut others = BTreeMap::<_, BTreeMap<Date, Day>>::new();
        for own in locals.chunk_by(|a, b| owner(a) == owner(b)) {
            if &*own[0].namespace != OTHERS
                && let Some(left) = room.checked_sub(size(own))
            {
                room = left;
                self.series.extend_from_slice(own);
                continue;
            }
            for series in own {
                let days = others
                    .entry((series.flavor.clone(), series.resource.clone()))
                    .or_default();
                for day in series.days.iter() {
                    days.entry(day.date).or_insert(Day::on(day.date)).add(&day);
                }
            }
        }
        self.series
            .extend(others.into_iter().map(|((flavor, resource), days)| Series {
                namespace: OTHERS.into(),
                local_queue: OTHERS.into(),
                flavor,
                resource,
                days: days.into_values().collect(),
                ..Series::default()
            }));
        let mut first = Date::of(self.at) - MAX_DAYS;
        while size(&self.series) > MAX_BYTES && first <= Date::of(self.at) {
            first = first + 1;
            self.since = self.since.max(first.start());
            self.series
                .iter_mut()
                .for_each(|series| series.days.drop_before(first));
        }
        self
    }
}

fn owner(series: &Series) -> (Name, Name) {
    (series.namespace.clone(), series.local_queue.clone())
}

/// For each LocalQueue, the sum of its shares of what was used.
fn weights(totals: &[Series], locals: &[Series]) -> BTreeMap<(Name, Name), f64> {
    let used = |series: &Series| {
        series
            .days
            .iter()
            .map(|day| day.used.seconds())
            .sum::<f64>()
    };
    let totals = BTreeMap::from_iter(
        totals
            .iter()
            .map(|one| ((&one.flavor, &one.resource), used(one))),
    );
    let mut weights = BTreeMap::new();
    for series in locals {
        let total = totals
            .get(&(&series.flavor, &series.resource))
            .copied()
            .unwrap_or_default();
        *weights.entry(owner(series)).or_default() += used(series) / total.max(1.0);
    }
    weights
}
