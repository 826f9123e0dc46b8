//! The integral of one step function: a resource in a flavor, as one queue uses it.

use std::time::Duration;

use crate::api::usage::{self, Date, Day, Days, UnitTime};
use crate::api::{Quantity, Time};

/// After this many half-lives an average counts as having reached its rate, so that nothing needs
/// another look for ever.
pub const FADED_AFTER: u32 = 10;

pub(super) struct Series {
    /// In thousandths.
    rate: i128,
    /// `today` goes up to this time.
    at: Time,
    today: Day,
    past: Days,
    /// The average when the rate last changed, and that time.
    anchor: (f64, Time),
    /// Used and borrowed, since the engine started.
    counted: (UnitTime, UnitTime),
}

/// How much of an average is left after this long.
pub fn remainder(span: Duration, half_life: Duration) -> f64 {
    match span >= half_life.saturating_mul(FADED_AFTER) {
        true => 0.0,
        false => (-span.div_duration_f64(half_life)).exp2(),
    }
}

impl Series {
    pub fn new(at: Time) -> Self {
        Self::restored(&usage::Series::default(), at)
    }

    pub fn restored(stored: &usage::Series, at: Time) -> Self {
        let mut past = stored.days.clone();
        Self {
            rate: stored.rate.millis(),
            at,
            today: past.reopen(Date::of(at)),
            past,
            anchor: (stored.average.millis() as f64, at),
            counted: Default::default(),
        }
    }

    /// Without its names.
    pub fn stored(&self, half_life: Duration) -> usage::Series {
        let mut days = self.past.clone();
        days.push(&self.today);
        usage::Series {
            rate: Quantity::from_millis(self.rate),
            average: Quantity::from_millis(self.average(self.at, half_life).round() as i128),
            days,
            ..usage::Series::default()
        }
    }

    pub fn rate(&self) -> i128 {
        self.rate
    }

    pub fn changed_at(&self) -> Time {
        self.anchor.1
    }

    pub fn counted(&self) -> (UnitTime, UnitTime) {
        self.counted
    }

    pub fn reset_counters(&mut self) {
        self.counted = Default::default();
    }

    /// In thousandths.
    pub fn average(&self, now: Time, half_life: Duration) -> f64 {
        let (rate, (then, at)) = (self.rate as f64, self.anchor);
        rate + (then - rate) * remainder(now.since(at), half_life)
    }

    pub fn used_from(&self, first: Date) -> UnitTime {
        let days = self.past.iter().chain([self.today]);
        days.filter(|day| day.date >= first)
            .map(|day| day.used)
            .sum()
    }

    /// How long it is until `now`.
    pub fn lag(&self, now: Time) -> Duration {
        now.since(self.at)
    }

    /// `now` must not be past the end of the open day. A rate that lasted no time is no peak.
    pub fn advance(&mut self, now: Time, borrowed: UnitTime, quota: i128) {
        let used = UnitTime::of(self.rate, self.lag(now));
        self.at = self.at.max(now);
        if used > UnitTime::ZERO {
            let (today, borrowed) = (&mut self.today, borrowed.min(used));
            today.used += used;
            today.borrowed += borrowed;
            today.peak = today.peak.max(Quantity::from_millis(self.rate));
            today.quota = Quantity::from_millis(quota);
            self.counted = (self.counted.0 + used, self.counted.1 + borrowed);
        }
    }

    /// From the time that it has been advanced to.
    pub fn shift(&mut self, by: i128, half_life: Duration) {
        self.anchor = (self.average(self.at, half_life), self.at);
        self.rate = (self.rate + by).max(0);
    }

    pub fn open_day(&mut self, date: Date) {
        self.past
            .push(&std::mem::replace(&mut self.today, Day::on(date)));
        self.at = date.start();
    }

    /// Returns whether anything is left to remember.
    pub fn drop_before(&mut self, first: Date) -> bool {
        self.past.drop_before(first);
        self.rate > 0 || !self.past.is_empty() || self.today.used > UnitTime::ZERO
    }
}
