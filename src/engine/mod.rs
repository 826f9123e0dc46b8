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

pub mod effects;
pub mod facts;
pub mod pool;
pub mod report;
pub mod selector;
pub mod settings;
pub mod spec;

mod admission;
mod claims;
mod intake;
mod pods;
mod preemption;
mod queues;
mod quota;
mod reason;
mod requests;
mod state;
mod summary;
mod timers;
mod waiting;
mod workloads;

use effects::{Outcome, Request, RequestId};
use facts::Fact;
use report::Report;
use settings::Settings;
use state::{Seq, State};
pub use waiting::{
    Diagnosis, Holder, PodState, PodView, Protection, Reason, Shortage, Survey, Workload,
};
pub use workloads::MAX_GANG_SIZE;

use crate::api::Time;

pub struct Engine(State);

impl Engine {
    pub fn new(settings: Settings) -> Self {
        Self(State::new(settings))
    }

    /// Returns how many pods the fact changed. For a list on top of a healthy watch, that is drift.
    pub fn handle(&mut self, now: Time, fact: Fact) -> usize {
        self.at(now).take_in(fact)
    }

    pub fn answer(&mut self, now: Time, id: RequestId, outcome: Outcome) {
        self.at(now).take_answer(id, outcome);
    }

    pub fn decide(&mut self, now: Time) {
        self.at(now).decide();
    }

    /// The next request. Queues take turns, so a burst in one does not hold up another.
    pub fn poll_request(&mut self, now: Time) -> Option<Request> {
        self.at(now).next_request()
    }

    /// The next waiting reason to write. Poll only when no other request is ready.
    pub fn poll_explanation(&mut self, now: Time) -> Option<Request> {
        self.at(now).next_explanation()
    }

    pub fn wake_at(&self) -> Option<Time> {
        self.0
            .timers
            .next()
            .into_iter()
            .chain(self.0.outbox.next_due())
            .min()
    }

    /// Changes whenever [`Engine::report`] may have.
    pub fn revision(&self) -> u64 {
        self.0.revision
    }

    pub fn report(&self) -> Report {
        self.0.summarize()
    }

    /// For commands that only look. Call it in place of the first [`Engine::decide`].
    pub fn survey(mut self, now: Time) -> Survey {
        self.0.advance(now);
        self.0.survey()
    }

    fn at(&mut self, now: Time) -> &mut State {
        self.0.advance(now);
        &mut self.0
    }
}
