//! The past usage of one ClusterQueue and of its LocalQueues.
//!
//! A change costs only the series that it touches. The others catch up when they are read.

use std::collections::BTreeMap;
use std::time::Duration;

use super::series::Series;
use crate::api::usage::{self, Checkpoint, Date, MAX_DAYS, UnitTime};
use crate::api::{Name, Time};
use crate::engine::config::Config;
use crate::engine::quota::{Charge, Pair, Pairs};

/// A LocalQueue's namespace and name.
pub type Local = (Name, Name);

pub(super) struct Account {
    since: Time,
    /// The open day of every series.
    date: Date,
    half_life: Duration,
    totals: Vec<Total>,
    locals: BTreeMap<Local, Vec<Part>>,
}

struct Total {
    pair: Pair,
    series: Series,
    quota: i128,
    /// For how many seconds of the open day one unit in use has been a borrowed one. By this
    /// clock LocalQueues share the borrowing in proportion to what they use.
    borrowing: f64,
}

/// A LocalQueue's part of a total.
struct Part {
    pair: Pair,
    series: Series,
    /// The total's `borrowing` when the series was last advanced.
    borrowing: f64,
}

impl Total {
    fn advance(&mut self, now: Time) {
        let (rate, span) = (self.series.rate(), self.series.lag(now));
        let over = (rate - self.quota).max(0);
        self.borrowing += span.as_secs_f64() * over as f64 / rate.max(1) as f64;
        self.series
            .advance(now, UnitTime::of(over, span), self.quota);
    }
}

impl Part {
    fn advance(&mut self, now: Time, totals: &[Total]) {
        let total = totals.iter().find(|total| total.pair == self.pair);
        let clock = total.map_or(0.0, |total| total.borrowing);
        let seconds = clock - std::mem::replace(&mut self.borrowing, clock);
        let borrowed = UnitTime::from_seconds(seconds * self.series.rate() as f64 / 1000.0);
        self.series.advance(now, borrowed, 0);
    }
}

impl Account {
    /// `since` is when the record begins, and `at` when its series may.
    pub fn new(since: Time, at: Time, half_life: Duration) -> Self {
        Self {
            since,
            date: Date::of(at),
            half_life,
            totals: Vec::new(),
            locals: BTreeMap::new(),
        }
    }

    /// As of `at`, which is the checkpoint's time unless the clock has gone back.
    pub fn restored(
        stored: &Checkpoint,
        at: Time,
        half_life: Duration,
        config: &mut Config,
    ) -> Self {
        let mut account = Self::new(stored.since, at, half_life);
        for one in &stored.series {
            let (pair, series) = (
                config.learn_pair(&one.flavor, &one.resource),
                Series::restored(one, at),
            );
            let borrowing = 0.0;
            if one.is_total() {
                account.totals.push(Total {
                    pair,
                    series,
                    quota: 0,
                    borrowing,
                });
            } else {
                let local = (one.namespace.clone(), one.local_queue.clone());
                account.locals.entry(local).or_default().push(Part {
                    pair,
                    series,
                    borrowing,
                });
            }
        }
        // A checkpoint that was cut to size lacks some parts, whose pods are counted anew.
        for total in &mut account.totals {
            let parts = account
                .locals
                .values()
                .flatten()
                .filter(|part| part.pair == total.pair);
            let rate: i128 = parts.map(|part| part.series.rate()).sum();
            total.series.shift(rate - total.series.rate(), half_life);
        }
        account
    }

    pub fn checkpoint(&mut self, now: Time, pairs: &Pairs) -> Checkpoint {
        self.advance(now);
        let series = self.series().map(|(local, pair, series)| {
            let (namespace, local_queue) = local.cloned().unwrap_or_default();
            usage::Series {
                namespace,
                local_queue,
                flavor: pairs.flavor(pair).clone(),
                resource: pairs.resource(pair).clone(),
                ..series.stored(self.half_life)
            }
        });
        Checkpoint {
            version: usage::VERSION,
            since: self.since,
            at: now,
            series: series.collect(),
        }
    }

    /// The totals come first.
    pub fn series(&self) -> impl Iterator<Item = (Option<&Local>, Pair, &Series)> {
        let parts = self.locals.iter().flat_map(|(local, parts)| {
            parts
                .iter()
                .map(move |part| (Some(local), part.pair, &part.series))
        });
        self.totals()
            .map(|(pair, series)| (None, pair, series))
            .chain(parts)
    }

    pub fn totals(&self) -> impl Iterator<Item = (Pair, &Series)> {
        self.totals.iter().map(|total| (total.pair, &total.series))
    }

    pub fn parts(&self, local: &Local) -> impl Iterator<Item = (Pair, &Series)> + use<'_> {
        let parts = self.locals.get(local).into_iter().flatten();
        parts.map(|part| (part.pair, &part.series))
    }

    /// The LocalQueue's pods begin to use `charge` or, with a `sign` of -1, cease to.
    pub fn shift(
        &mut self,
        now: Time,
        local: &Local,
        charge: &Charge,
        sign: i128,
        quota: impl Fn(Pair) -> i128,
    ) {
        self.reach_day_of(now);
        let parts = self.locals.entry(local.clone()).or_default();
        for (pair, amount) in charge.iter() {
            let total = find_or_add(
                &mut self.totals,
                |total| total.pair == pair,
                || Total {
                    pair,
                    series: Series::new(now),
                    quota: quota(pair),
                    borrowing: 0.0,
                },
            );
            total.advance(now);
            total.series.shift(sign * amount, self.half_life);
            let part = find_or_add(
                parts,
                |part| part.pair == pair,
                || Part {
                    pair,
                    series: Series::new(now),
                    borrowing: 0.0,
                },
            );
            part.advance(now, &self.totals);
            part.series.shift(sign * amount, self.half_life);
        }
    }

    /// Returns whether the quota of something in use has changed.
    pub fn set_quota(&mut self, now: Time, quota: impl Fn(Pair) -> i128) -> bool {
        self.reach_day_of(now);
        let mut matters = false;
        for total in self
            .totals
            .iter_mut()
            .filter(|total| total.quota != quota(total.pair))
        {
            total.advance(now);
            total.quota = quota(total.pair);
            matters |= total.series.rate() > 0;
        }
        matters
    }

    pub fn advance(&mut self, now: Time) {
        self.reach_day_of(now);
        self.advance_within_day(now);
    }

    pub fn reset_counters(&mut self) {
        self.all_mut().for_each(Series::reset_counters);
    }

    /// Returns whether anything is left.
    pub fn drop_before(&mut self, first: Date) -> bool {
        self.since = self.since.max(first.start());
        self.totals
            .retain_mut(|total| total.series.drop_before(first));
        self.locals.retain(|_, parts| {
            parts.retain_mut(|part| part.series.drop_before(first));
            !parts.is_empty()
        });
        !self.totals.is_empty()
    }

    fn all_mut(&mut self) -> impl Iterator<Item = &mut Series> {
        let parts = self
            .locals
            .values_mut()
            .flatten()
            .map(|part| &mut part.series);
        self.totals
            .iter_mut()
            .map(|total| &mut total.series)
            .chain(parts)
    }

    fn advance_within_day(&mut self, now: Time) {
        self.totals.iter_mut().for_each(|total| total.advance(now));
        (self.locals.values_mut().flatten()).for_each(|part| part.advance(now, &self.totals));
    }

    fn reach_day_of(&mut self, now: Time) {
        while self.date < Date::of(now) {
            self.advance_within_day((self.date + 1).start());
            // A clock that leaps ahead must not cost a step for each day.
            self.date = (self.date + 1).max(Date::of(now) - MAX_DAYS);
            let date = self.date;
            self.all_mut().for_each(|series| series.open_day(date));
            self.totals
                .iter_mut()
                .for_each(|total| total.borrowing = 0.0);
            self.locals
                .values_mut()
                .flatten()
                .for_each(|part| part.borrowing = 0.0);
        }
    }
}

fn find_or_add<T>(all: &mut Vec<T>, is_it: impl Fn(&T) -> bool, new: impl FnOnce() -> T) -> &mut T {
    match all.iter().position(is_it) {
        Some(index) => &mut all[index],
        None => {
            all.reserve_exact(1);
            all.push_mut(new())
        }
    }
}
