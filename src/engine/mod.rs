//! All decisions. Facts and the time go in; requests and a wake-up come out.
//!
//! The engine does no I/O and reads no clock. Its caller loops:
//!
//! 1. [`Engine::handle`] for each fact and [`Engine::answer`] for each finished request;
//! 2. [`Engine::decide`], but not before every kind of fact has been listed once;
//! 3. [`Engine::poll_request`] and [`Engine::poll_explanation`] while it has room for more;
//! 4. [`Engine::poll_checkpoint`], at least once a second;
//! 5. sleep until something arrives, or until [`Engine::wake_at`].
//!
//! Time must not go backwards. After a restart or a failover, a new engine is given fresh lists.

// What the layers speak in.
pub mod effects;
pub mod facts;
mod ids;
pub mod items;
pub mod lanes;
mod outbox;
mod pace;
pub mod pool;
mod reason;
pub mod report;
pub mod selector;
pub mod settings;
pub mod spec;
mod timers;

// The layers. Each uses only those before it.
mod quota;

mod config;

mod inventory;

mod roster;

mod books;

mod usage;

mod model;

mod policy;

mod claims;

mod explain;

mod scheduler;

mod survey;

mod remedies;

#[cfg(test)]
mod tests;

pub use config::is_observed;
use effects::{Outcome, Request, RequestId, Warning};
pub use explain::{
    Diagnosis, Exposure, Hazard, Holder, KUEUE_EXCLUSION, Lack, Limit, Overlap, PodState, PodView,
    Shortage, WorkloadRef, eviction_message,
};
use facts::Fact;
pub use facts::MAX_GANG_SIZE;
pub use policy::preemption::rule::Protection;
pub use reason::{MAX_REASON_BYTES, Reason, Recorded, Wait, printable};
pub use remedies::{Remedy, Trials};
use report::{Counted, Report};
pub use roster::MAX_OWNERS;
#[cfg(test)]
pub use scheduler::journal;
use scheduler::{Scheduler, answers, intake, requests};
use settings::Settings;
pub use survey::Survey;

use crate::api::usage::Checkpoint;
use crate::api::{Name, Time};

pub struct Engine(Scheduler);

impl Engine {
    pub fn new(settings: Settings) -> Self {
        Self(Scheduler::new(settings))
    }

    /// Returns how many pods or items the fact changed. For a list on top of a healthy watch, that is drift.
    pub fn handle(&mut self, now: Time, fact: Fact) -> usize {
        intake::take_in(self.at(now), fact)
    }

    pub fn answer(&mut self, now: Time, id: RequestId, outcome: Outcome) {
        answers::take(self.at(now), id, outcome);
    }

    /// The API server may have taken no writes from `since` until now.
    pub fn note_outage(&mut self, now: Time, since: Time) {
        let since = self
            .outage_since(since)
            .map_or(since, |earlier| earlier.min(since));
        self.at(now).model.outage = Some((since, now));
    }

    /// When the last outage began, if it still bears on pods that are stopping.
    pub fn outage_since(&self, now: Time) -> Option<Time> {
        let (since, until) = self.0.model.outage?;
        (now < until + policy::limits::DEAD_NODE_PATIENCE).then_some(since)
    }

    /// The previous engine kept the checkpoints current until `at`. Call it before the first
    /// decision.
    pub fn note_handover(&mut self, at: Time) {
        self.0.model.meter.note_handover(at);
    }

    /// The next ClusterQueue whose checkpoint is due at or before `by`. `None` in place of the
    /// checkpoint means that the stored one is to be deleted.
    pub fn poll_checkpoint(&mut self, now: Time, by: Time) -> Option<(Name, Option<Checkpoint>)> {
        let model = &mut self.at(now).model;
        model
            .meter
            .poll_save(model.now, by, &model.config, &model.settings)
    }

    pub fn note_failed_checkpoint(&mut self, now: Time, queue: &Name) {
        self.at(now).model.meter.note_failed_save(now, queue);
    }

    #[cfg(test)]
    pub fn next_checkpoint(&self) -> Option<Time> {
        self.0.model.meter.next_save()
    }

    pub fn counters(&mut self, now: Time) -> Vec<Counted> {
        let model = &mut self.at(now).model;
        model.meter.counters(model.now, &model.config)
    }

    pub fn decide(&mut self, now: Time) {
        self.at(now).decide();
    }

    /// The next request. Queues take turns, and each namespace has a bound on those in flight.
    pub fn poll_request(&mut self, now: Time) -> Option<Request> {
        requests::next(self.at(now))
    }

    /// The next waiting reason to write. Poll only when no other request is ready.
    pub fn poll_explanation(&mut self, now: Time) -> Option<Request> {
        let Scheduler {
            model,
            claims,
            explainer,
            start,
            ..
        } = self.at(now);
        (!start.is_reading()).then(|| explainer.next_request(model, claims))?
    }

    /// It looks at every pair of queue and namespace, so ask seldom.
    pub fn overlaps(&self) -> Vec<Overlap> {
        explain::overlaps(&self.0.model)
    }

    /// What there has been to warn of since the last call.
    pub fn take_warnings(&mut self) -> Vec<Warning> {
        std::mem::take(&mut self.0.model.warnings)
    }

    pub fn wake_at(&self) -> Option<Time> {
        let model = &self.0.model;
        (model.timers.next().into_iter())
            .chain(model.outbox.next_due())
            .min()
    }

    /// Changes whenever [`Engine::report`] may have.
    pub fn revision(&self) -> u64 {
        self.0.model.revision()
    }

    /// Call it after a decision.
    pub fn report(&self) -> Report {
        self.0.report()
    }

    /// For commands that only look. Call it in place of the first [`Engine::decide`].
    pub fn survey(mut self, now: Time) -> Survey {
        self.at(now);
        Survey::new(self.0)
    }

    #[cfg(test)]
    pub fn audit(&self) -> Result<(), String> {
        self.0.audit()
    }

    /// The decisions since the last call. None is kept before the first.
    #[cfg(test)]
    pub fn take_journal(&mut self) -> journal::Journal {
        self.0
            .journal
            .replace(journal::Journal::default())
            .unwrap_or_default()
    }

    /// Loses a pod and leaves its id in every index, as only a bug could.
    #[cfg(test)]
    pub fn mislay(&mut self, uid: &str) {
        let roster = &mut self.0.model.roster;
        roster.mislay(roster.find(uid).expect("the pod is known"));
    }

    fn at(&mut self, now: Time) -> &mut Scheduler {
        self.0.model.now = self.0.model.now.max(now);
        &mut self.0
    }
}
