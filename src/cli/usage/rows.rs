//! Adds up the days of a period.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use crate::api::usage::{Checkpoint, Date, Day, Series, UnitTime};
use crate::api::{Name, Quantity, Time};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Grouping {
    #[value(alias = "cluster-queue")]
    Queue,
    LocalQueue,
    Namespace,
}

pub struct Selection<'a> {
    pub from: Date,
    /// Inclusive.
    pub to: Date,
    pub by: Grouping,
    pub is_daily: bool,
    pub namespace: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub time: Time,
    pub from: Date,
    pub to: Date,
    pub rows: Vec<Row>,
    /// The ClusterQueues whose record began within the period or after it.
    pub recorded_since: BTreeMap<Name, Time>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Key {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date: Option<Date>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_queue: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local_queue: Option<Name>,
    pub flavor: Name,
    pub resource: Name,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    #[serde(flatten)]
    pub key: Key,
    #[serde(serialize_with = "in_hours")]
    pub hours: UnitTime,
    #[serde(serialize_with = "in_hours")]
    pub borrowed_hours: UnitTime,
    /// Where a row has several LocalQueues, the highest daily sum of their peaks.
    pub peak: Quantity,
}

fn in_hours<S: Serializer>(amount: &UnitTime, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&amount.hours())
}

impl Selection<'_> {
    /// `None` for a series that does not count.
    fn key(&self, queue: &Name, series: &Series, date: Date) -> Option<Key> {
        let wants_total = self.by == Grouping::Queue && self.namespace.is_none();
        let counts = series.is_total() == wants_total
            && self.namespace.is_none_or(|name| name == &*series.namespace)
            && (self.from..=self.to).contains(&date);
        counts.then(|| Key {
            date: self.is_daily.then_some(date),
            cluster_queue: (self.by != Grouping::Namespace).then(|| queue.clone()),
            namespace: (!wants_total).then(|| series.namespace.clone()),
            local_queue: (self.by == Grouping::LocalQueue).then(|| series.local_queue.clone()),
            flavor: series.flavor.clone(),
            resource: series.resource.clone(),
        })
    }
}

impl Usage {
    pub fn new(history: &BTreeMap<Name, Checkpoint>, time: Time, selection: &Selection) -> Self {
        let mut sums = BTreeMap::<Key, BTreeMap<Date, Day>>::new();
        let mut recorded_since = BTreeMap::new();
        for (queue, checkpoint) in history {
            for series in &checkpoint.series {
                for day in series.days.iter() {
                    if let Some(key) = selection.key(queue, series, day.date) {
                        sums.entry(key)
                            .or_default()
                            .entry(day.date)
                            .or_default()
                            .add(&day);
                    }
                }
            }
            let is_asked_for = |series: &Series| {
                selection
                    .namespace
                    .is_none_or(|name| name == &*series.namespace)
            };
            if checkpoint.since > selection.from.start()
                && checkpoint.series.iter().any(is_asked_for)
            {
                recorded_since.insert(queue.clone(), checkpoint.since);
            }
        }
        let row = |(key, days): (Key, BTreeMap<Date, Day>)| Row {
            key,
            hours: days.values().map(|day| day.used).sum(),
            borrowed_hours: days.values().map(|day| day.borrowed).sum(),
            peak: days.values().map(|day| day.peak).max().unwrap_or_default(),
        };
        Self {
            time,
            from: selection.from,
            to: selection.to,
            rows: sums.into_iter().map(row).collect(),
            recorded_since,
        }
    }
}
