//! Wall-clock time that never goes backwards, and never stands still.

use std::time::{Duration, Instant};

use crate::api::Time;

/// Smaller disagreements are rounding, and following them would make the time run fast.
const TOLERANCE: Duration = Duration::from_millis(100);

pub struct Clock {
    anchor: (Instant, Time),
}

impl Clock {
    pub fn new() -> Self {
        Self {
            anchor: (Instant::now(), jiff::Timestamp::now().into()),
        }
    }

    pub fn now(&mut self) -> Time {
        let steady = self.anchor.1 + self.anchor.0.elapsed();
        let wall = Self::new();
        if wall.anchor.1.since(steady) < TOLERANCE {
            return steady;
        }
        *self = wall;
        self.anchor.1
    }

    /// `None` for a time too far off to wait for.
    pub fn instant(&self, time: Time) -> Option<Instant> {
        self.anchor.0.checked_add(time.since(self.anchor.1))
    }
}
