//! The figures of past days. They stay in their stored form, which takes half the memory.

use std::fmt::{self, Write};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Date, UnitTime};
use crate::api::Quantity;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Day {
    pub date: Date,
    pub used: UnitTime,
    /// The part of `used` that was above the ClusterQueue's nominal quota.
    pub borrowed: UnitTime,
    pub peak: Quantity,
    /// The nominal quota when it was last used that day. Zero for a LocalQueue.
    pub quota: Quantity,
}

/// A line for each day on which something was used. After the clock has gone back, a date may come twice.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Days(String);

impl Day {
    pub fn on(date: Date) -> Self {
        Self {
            date,
            ..Self::default()
        }
    }

    /// Two peaks need not have met, so their sum is an upper bound.
    pub fn add(&mut self, other: &Self) {
        self.used += other.used;
        self.borrowed += other.borrowed;
        self.peak = Quantity::from_millis(self.peak.millis() + other.peak.millis());
        self.quota = Quantity::from_millis(self.quota.millis() + other.quota.millis());
    }

    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split(' ');
        let day = Self {
            date: fields.next()?.parse().ok()?,
            used: UnitTime::parse(fields.next()?)?,
            borrowed: UnitTime::parse(fields.next()?)?,
            peak: fields.next()?.parse().ok()?,
            quota: fields.next().unwrap_or("0").parse().ok()?,
        };
        fields.next().is_none().then_some(day)
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} {} {}",
            self.date, self.used, self.borrowed, self.peak
        )?;
        match self.quota {
            Quantity::ZERO => Ok(()),
            quota => write!(f, " {quota}"),
        }
    }
}

impl Days {
    pub fn iter(&self) -> impl Iterator<Item = Day> + '_ {
        self.0.lines().filter_map(Day::parse)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, day: &Day) {
        if day.used > UnitTime::ZERO {
            _ = writeln!(self.0, "{day}");
            self.0.shrink_to_fit();
        }
    }

    /// Takes out the last line if it is of that date.
    pub fn reopen(&mut self, date: Date) -> Day {
        let start = self.0.trim_end().rfind('\n').map_or(0, |end| end + 1);
        let last = Day::parse(self.0[start..].trim_end()).filter(|last| last.date == date);
        last.inspect(|_| self.0.truncate(start))
            .unwrap_or(Day::on(date))
    }

    pub fn drop_before(&mut self, first: Date) {
        // Dates sort as their text does.
        let first = first.to_string();
        if self.0.lines().any(|line| *line < *first) {
            self.0 = self
                .0
                .split_inclusive('\n')
                .filter(|line| **line >= *first)
                .collect();
        }
    }

    /// As JSON, where a line break takes two bytes.
    pub(super) fn size(&self) -> usize {
        self.0.len() + self.0.lines().count()
    }
}

impl FromIterator<Day> for Days {
    fn from_iter<I: IntoIterator<Item = Day>>(all: I) -> Self {
        let mut days = Self::default();
        all.into_iter().for_each(|day| days.push(&day));
        days
    }
}

impl TryFrom<String> for Days {
    type Error = String;

    fn try_from(mut text: String) -> Result<Self, String> {
        if let Some(line) = text.lines().find(|line| Day::parse(line).is_none()) {
            return Err(format!(
                "spec.series[].days has the line {:?}",
                format!("{line:.80}")
            ));
        }
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        Ok(Self(text))
    }
}
