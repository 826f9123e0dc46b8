//! An amount held for a time, such as core-hours.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign};
use std::time::Duration;

use crate::api::Quantity;

const PER_SECOND: i128 = 1_000_000;

/// Thousandths of a unit times milliseconds, so that no sum is rounded. Never negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnitTime(i128);

impl UnitTime {
    pub const ZERO: Self = Self(0);

    /// `rate` is in thousandths.
    pub fn of(rate: i128, span: Duration) -> Self {
        Self(rate.max(0).saturating_mul(span.as_millis() as i128))
    }

    pub fn from_hours(hours: Quantity) -> Self {
        Self::of(hours.millis(), Duration::from_secs(3600))
    }

    /// Of a share that is not exact anyway.
    pub fn from_seconds(seconds: f64) -> Self {
        Self((seconds * PER_SECOND as f64).round().max(0.0) as i128)
    }

    pub fn seconds(self) -> f64 {
        self.0 as f64 / PER_SECOND as f64
    }

    /// A decimal number, rounded to six places.
    pub fn hours(self) -> String {
        Self(self.0.saturating_add(1800) / 3600).to_string()
    }

    /// How long it takes to reach `limit` at this rate.
    pub fn time_to(self, limit: Self, rate: i128) -> Option<Duration> {
        let rate = u128::try_from(rate).ok().filter(|rate| *rate > 0)?;
        let left = u128::try_from(limit.0 - self.0).unwrap_or(0);
        left.div_ceil(rate)
            .try_into()
            .ok()
            .map(Duration::from_millis)
    }

    /// Reads what `Display` writes.
    pub(super) fn parse(seconds: &str) -> Option<Self> {
        let (whole, fraction) = seconds.split_once('.').unwrap_or((seconds, "0"));
        let scale = 10_i128.pow(6_u32.checked_sub(fraction.len().try_into().ok()?)?);
        let number = |digits: &str| i128::try_from(digits.parse::<u128>().ok()?).ok();
        (number(whole)?.checked_mul(PER_SECOND)?)
            .checked_add(number(fraction)? * scale)
            .map(Self)
    }
}

/// In unit-seconds.
impl fmt::Display for UnitTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0 / PER_SECOND)?;
        match self.0 % PER_SECOND {
            0 => Ok(()),
            fraction => write!(f, ".{}", format!("{fraction:06}").trim_end_matches('0')),
        }
    }
}

impl Add for UnitTime {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for UnitTime {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for UnitTime {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::ZERO, Add::add)
    }
}
