//! All decisions. Facts and the time go in; requests and a wake-up come out.
//!
//! The engine does no I/O and reads no clock. Its caller loops:
//!
//! 1. [`Engine::handle`] for each fact and [`Engine::answer`] for each finished request;
//! 2. [`Engine::decide`], but not before every kind of fact has been listed once;
//! 3. [`Engine::poll_request`] and [`Engine::poll_explanation`] while it has room for more;
//! 4. sleep until something arrives, or until [`Engine::wake_at`].
//!
//! Time must not go backwards. After a restart or a failover, a new engine is given fresh lists.

pub mod config;
pub mod effects;
pub mod facts;
pub mod report;
pub mod selector;
pub mod settings;
mod waiting;

use effects::{Outcome, Request, RequestId};
use facts::Fact;
use report::Report;
use settings::Settings;
pub use waiting::Reason;

use crate::api::Time;

pub struct Engine {}

impl Engine {
    pub fn new(_settings: Settings) -> Self {
        Self {}
    }

    /// Returns how many pods the fact changed. For a list on top of a healthy watch, that is drift.
    pub fn handle(&mut self, _now: Time, _fact: Fact) -> usize {
        0
    }

    pub fn answer(&mut self, _now: Time, _id: RequestId, _outcome: Outcome) {}

    pub fn decide(&mut self, _now: Time) {}

    /// The next request. Queues take turns, so a burst in one does not hold up another.
    pub fn poll_request(&mut self, _now: Time) -> Option<Request> {
        None
    }

    /// The next waiting reason to write. Poll only when no other request is ready.
    pub fn poll_explanation(&mut self, _now: Time) -> Option<Request> {
        None
    }

    pub fn wake_at(&self) -> Option<Time> {
        None
    }

    /// Changes whenever [`Engine::report`] may have.
    pub fn revision(&self) -> u64 {
        0
    }

    pub fn report(&self) -> Report {
        Report::default()
    }
}
