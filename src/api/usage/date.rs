//! Days, weeks and months, all in UTC.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use jiff::tz::Offset;
use serde::{Serialize, Serializer};

use crate::api::Time;

const DAY_MILLIS: i64 = 86_400_000;

/// Days since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Date(i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Period {
    Day,
    /// From Monday.
    Week,
    Month,
}

impl Date {
    pub fn of(time: Time) -> Self {
        Self(time.0.div_euclid(DAY_MILLIS))
    }

    pub fn start(self) -> Time {
        Time(self.0.saturating_mul(DAY_MILLIS))
    }

    fn civil(self) -> jiff::civil::Date {
        let start =
            jiff::Timestamp::from_millisecond(self.start().0).unwrap_or(jiff::Timestamp::MAX);
        Offset::UTC.to_datetime(start).date()
    }
}

impl Period {
    /// The first day of the period that `date` is in, and the first of the next.
    pub fn around(self, date: Date) -> (Date, Date) {
        let civil = date.civil();
        let (passed, length) = match self {
            Self::Day => (0, 1),
            Self::Week => (civil.weekday().to_monday_zero_offset(), 7),
            Self::Month => (civil.day() - 1, civil.days_in_month()),
        };
        let first = date - passed as u16;
        (first, first + length as u16)
    }
}

impl Add<u16> for Date {
    type Output = Self;

    fn add(self, days: u16) -> Self {
        Self(self.0 + i64::from(days))
    }
}

impl Sub<u16> for Date {
    type Output = Self;

    fn sub(self, days: u16) -> Self {
        Self(self.0 - i64::from(days))
    }
}

impl FromStr for Date {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let civil = text
            .parse::<jiff::civil::Date>()
            .ok()
            .filter(|_| text.len() == "2026-01-31".len());
        let start = civil.and_then(|civil| Offset::UTC.to_timestamp(civil.into()).ok());
        start
            .map(|start| Self::of(start.into()))
            .ok_or("write a date such as 2026-01-31")
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.civil().fmt(f)
    }
}

impl Serialize for Date {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
