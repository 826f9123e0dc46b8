//! What the decision loop and the Lease tell each other.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::api::Time;

const STALL: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub struct Health(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    /// `None` on a replica that has no loop to run.
    last_turn: Option<Instant>,
    obstacle: Option<String>,
    outage_since: Option<Time>,
    counted_until: Time,
}

impl Health {
    pub fn turned(&self, at: Instant) {
        self.state().last_turn = Some(at);
    }

    pub fn rest(&self) {
        self.state().last_turn = None;
    }

    pub fn is_alive(&self) -> bool {
        self.state().last_turn.is_none_or(|at| at.elapsed() < STALL)
    }

    /// Why the leader does not decide, if it does not.
    pub fn obstacle(&self) -> Option<String> {
        self.state().obstacle.clone()
    }

    pub fn set_obstacle(&self, obstacle: Option<String>) {
        self.state().obstacle = obstacle;
    }

    /// No write is known to have landed from `since` until now.
    pub fn note_outage(&self, since: Time) {
        let known = &mut self.state().outage_since;
        *known = Some(known.map_or(since, |known| known.min(since)));
    }

    /// When the outages that were noted since the last call began.
    pub fn take_outage(&self) -> Option<Time> {
        self.state().outage_since.take()
    }

    /// An engine, of this replica or another, has kept the checkpoints current until then.
    pub fn note_counted(&self, until: Time) {
        self.state().counted_until = until;
    }

    pub fn counted_until(&self) -> Time {
        self.state().counted_until
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
