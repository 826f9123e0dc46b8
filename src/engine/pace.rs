//! Slows a burst of releases while it delays the watch that other queues depend on.
//!
//! An API server can take writes faster than it reports them. Every new pod then reaches podgate
//! late, whichever queue it is in.

use std::collections::VecDeque;
use std::time::Duration;

use super::ids::MemberId;
use super::lanes::Lane;
use crate::api::Time;

/// A healthy watch shows a write within a few milliseconds.
const MAX_LAG: Duration = Duration::from_millis(50);
/// For this long after two lanes have had releases, more are expected. No lag is measured beyond it.
const MEMORY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Pace {
    /// The releases that have landed, from the oldest that the watch has yet to show.
    answered: VecDeque<(Time, MemberId)>,
    last: Option<(Time, Lane)>,
    shared_until: Time,
}

impl Pace {
    /// A release has landed. Returns whether its lane should have fewer in flight. A lane that is
    /// alone never should, since nobody would gain.
    pub fn note_release(
        &mut self,
        now: Time,
        (lane, id): (Lane, MemberId),
        is_seen: impl Fn(MemberId) -> bool,
    ) -> bool {
        let earlier = self.last.replace((now, lane));
        if earlier.is_some_and(|(at, other)| other != lane && now < at + MEMORY) {
            self.shared_until = now + MEMORY;
        }
        let is_over = |(at, id): &mut (Time, MemberId)| now >= *at + MEMORY || is_seen(*id);
        while self.answered.pop_front_if(is_over).is_some() {}
        self.answered.push_back((now, id));
        now < self.shared_until
            && (self.answered.front()).is_some_and(|first| now > first.0 + MAX_LAG)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One release every 20 ms, in these lanes, of which the watch has shown all but the last `lag`.
    fn slowed(lanes: &str, lag: u64) -> String {
        let mut pace = Pace::default();
        let answers = (1..).zip(lanes.chars()).map(|(order, lane)| {
            let release = (Lane::of(lane, None), MemberId::new(order, 0));
            let is_seen = |id| id < MemberId::new(order.saturating_sub(lag), 0);
            pace.note_release(Time(20 * order as i64), release, is_seen)
        });
        answers
            .map(|is_slowed| if is_slowed { 'x' } else { '.' })
            .collect()
    }

    #[test]
    fn releases_slow_down_only_while_the_watch_lags_and_another_lane_is_in_use() {
        assert_eq!(slowed("aaaaaaaa", 5), "........");
        assert_eq!(slowed("aaaabaaa", 2), "........");
        assert_eq!(slowed("aaaabaaa", 5), "....xxxx");
    }
}
