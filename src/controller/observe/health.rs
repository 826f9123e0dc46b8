//! Whether the decision loop still turns.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const STALL: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub struct Health {
    /// `None` on a replica that has no loop to run.
    last_turn: Mutex<Option<Instant>>,
}

impl Health {
    pub fn turned(&self, at: Instant) {
        *self.last_turn() = Some(at);
    }

    pub fn rest(&self) {
        *self.last_turn() = None;
    }

    pub fn is_alive(&self) -> bool {
        self.last_turn().is_none_or(|at| at.elapsed() < STALL)
    }

    fn last_turn(&self) -> MutexGuard<'_, Option<Instant>> {
        (self.last_turn.lock()).unwrap_or_else(PoisonError::into_inner)
    }
}
