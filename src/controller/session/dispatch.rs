//! From the engine to the API server and back. Decisions go first; the rest takes what is left.

use std::time::Instant;

use tracing::{Instrument, debug, debug_span, info};

use super::Session;
use crate::api::preemption::Action;
use crate::api::{Name, Time};
use crate::controller::observe::status;
use crate::controller::write::{Answer, Event};
use crate::engine::effects::{Effect, Outcome, Request};

/// One namespace can take a quarter of each, so there are slots left when its requests hang.
const DECISION_SLOTS: usize = 64;
pub const CHORE_SLOTS: usize = 16;

pub enum Finished {
    Request(Request, Box<Answer>),
    Event(Event, Outcome),
    Status(status::Key, Outcome),
    Checkpoint(Name, Outcome),
}

impl Session {
    pub(super) fn dispatch(&mut self, now: Time) {
        while self.decisions.len() < DECISION_SLOTS {
            let Some(request) = self.engine.poll_request(now) else {
                while self.chores.len() < CHORE_SLOTS && self.start_chore(now) {}
                return;
            };
            self.decisions.spawn(self.carry_out(request));
        }
    }

    /// Reasons take turns with the rest, so that neither thousands of reasons nor writes that
    /// keep failing hold up the other kind.
    fn start_chore(&mut self, now: Time) -> bool {
        self.is_reasons_turn = !self.is_reasons_turn;
        (self.is_reasons_turn && self.start_reason(now))
            || self.start_checkpoint(now, now)
            || self.start_status()
            || self.start_event()
            || (!self.is_reasons_turn && self.start_reason(now))
    }

    fn start_reason(&mut self, now: Time) -> bool {
        let Some(request) = self.engine.poll_explanation(now) else {
            return false;
        };
        self.chores.spawn(self.carry_out(request));
        true
    }

    fn start_status(&mut self) -> bool {
        let Some(patch) = self.statuses.next_patch(Instant::now()) else {
            return false;
        };
        let writer = self.writer.clone();
        self.chores.spawn(async move {
            let namespace = Some(&*patch.identity.namespace).filter(|name| !name.is_empty());
            let catalog = &writer.reader.catalog;
            let path = catalog.object(patch.key.0, namespace, &patch.identity.name) + "/status";
            let outcome = writer
                .patch_status(&patch.identity.namespace, &path, patch.status)
                .await;
            Finished::Status(patch.key, outcome)
        });
        true
    }

    pub(super) fn start_event(&mut self) -> bool {
        let Some(event) = self.events.pop() else {
            return false;
        };
        let writer = self.writer.clone();
        self.chores.spawn(async move {
            let outcome = writer.publish(&event).await;
            Finished::Event(event, outcome)
        });
        true
    }

    fn carry_out(&self, request: Request) -> impl Future<Output = Finished> + use<> {
        let writer = self.writer.clone();
        let (name, pass) = (<&str>::from(&request.effect), self.passes);
        let span = debug_span!(
            "request",
            name,
            pass,
            workload = request.effect.subject().map(display)
        );
        async move {
            let answer = writer.carry_out(&request.effect).await;
            debug!(outcome = ?answer.outcome, detail = detail(&request.effect), "answered");
            Finished::Request(request, Box::new(answer))
        }
        .instrument(span)
    }

    pub(super) fn finish(&mut self, now: Time, finished: Finished) {
        match finished {
            Finished::Request(request, answer) => {
                let Answer { outcome, found } = *answer;
                match (&request.effect, &outcome) {
                    (Effect::LookUpOwner { owner, .. }, Outcome::Done) => {
                        self.take_in_owner(now, owner, found)
                    }
                    (effect, outcome) => self.announce(effect, outcome),
                }
                self.engine.answer(now, request.id, outcome);
            }
            Finished::Event(event, outcome) => self
                .events
                .finish(event, !matches!(outcome, Outcome::Unknown(_))),
            Finished::Checkpoint(queue, outcome) => self.finish_checkpoint(now, &queue, outcome),
            Finished::Status(key, outcome) => {
                let landed = matches!(outcome, Outcome::Done | Outcome::Gone);
                self.statuses.finished(&key, landed);
            }
        }
    }

    fn announce(&mut self, effect: &Effect, outcome: &Outcome) {
        let metrics = &self.context.metrics;
        match (effect, outcome) {
            (Effect::Explain { .. }, _) => {}
            (_, Outcome::Unknown(_)) => self.last_doubt = Some(Instant::now()),
            (Effect::Release(release), Outcome::Done) if !release.dry_run => {
                let charge = (release.reservation.as_ref()).and_then(|r| r.charged_to.as_ref());
                let cluster_queue = charge.map_or("", |charge| &charge.cluster_queue);
                debug!(pod = %release.pod, cluster_queue, "released");
                metrics.released(cluster_queue, release.waited);
            }
            (Effect::Release(release), Outcome::Refused(why)) => {
                let what = match release.pod.job() {
                    Some(_) => format!("The {} could not be resumed", release.pod.noun()),
                    None => "The gate could not be removed".into(),
                };
                let note = format!("{what}; podgate will try again: {why}");
                let event = Event::on_pod(&release.pod, "ReleaseRefused", "Release", note);
                self.events.push(event);
            }
            (Effect::Evict(eviction), Outcome::Done) if !eviction.dry_run => {
                let (rule, why) = (eviction.rule, eviction.message.clone());
                info!(pod = %eviction.pod, ?rule, why, "evicted");
                metrics.evicted(&eviction.cluster_queue, rule, 1);
                metrics
                    .budget_overrides
                    .inc_by((eviction.action == Action::Delete).into());
                let event = Event::on_pod(&eviction.pod, "Preempted", "Evict", why);
                self.events.push(event);
            }
            (Effect::Suspend(suspension), Outcome::Done) => {
                let (rule, why) = (suspension.rule, suspension.message.clone());
                info!(job = %suspension.job, ?rule, why, "suspended");
                metrics.evicted(&suspension.cluster_queue, rule, suspension.pods);
                self.events
                    .push(Event::on_pod(&suspension.job, "Preempted", "Suspend", why));
            }
            (Effect::Suspend(suspension), Outcome::Refused(why)) => {
                let note = format!(
                    "The {} could not be suspended, so podgate turns to evicting its pods: {why}",
                    suspension.job.noun()
                );
                self.events.push(Event::on_pod(
                    &suspension.job,
                    "SuspensionRefused",
                    "Suspend",
                    note,
                ));
            }
            (Effect::Adopt { pod, .. }, Outcome::Done) => info!(%pod, "adopted"),
            _ => {}
        }
    }
}

fn detail(effect: &Effect) -> Option<&str> {
    match effect {
        Effect::Release(release) if release.dry_run => Some("a dry run"),
        Effect::Evict(eviction) if eviction.dry_run => Some("a dry run"),
        Effect::Explain { text, .. } => Some(text),
        Effect::SaveRecord(record) => Some(&record.name),
        Effect::DeleteRecord(name) => Some(name),
        _ => None,
    }
}
