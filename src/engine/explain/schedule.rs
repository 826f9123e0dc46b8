//! When reasons are written: after a short wait, and again only when the cause changes.

use std::collections::VecDeque;
use std::time::Duration;

use super::census::Census;
use super::explain;
use super::warnings;
use crate::api::Time;
use crate::engine::books::Position;
use crate::engine::claims::Claims;
use crate::engine::effects::{Effect, Outcome, Request};
use crate::engine::ids::{Column, FixedMap, MemberId};
use crate::engine::lanes::{Lane, Lanes, Tenant};
use crate::engine::model::Model;
use crate::engine::outbox::{Subjects, Task};
use crate::engine::policy::jobs;
use crate::engine::reason::Reason;
use crate::engine::roster::Kind;
use crate::engine::timers::Timer;

/// Most pods are released sooner, and cost no second write.
const FIRST_REASON_AFTER: Duration = Duration::from_secs(2);
/// Reviews of a large backlog are spaced out to this much per pod.
const REVIEW_TIME_PER_POD: Duration = Duration::from_millis(2);
/// A cause that keeps changing is rewritten ever more slowly, down to this.
const SLOWEST_REWRITE: Duration = Duration::from_secs(120);
/// How many pods one poll looks at before it lets other work in.
const CHECKS_PER_POLL: usize = 16;
/// How many reasons are written at once in one namespace.
const WIDTH: usize = 4;

#[derive(Default)]
pub struct Explainer {
    told: Column<Told>,
    /// Whose first reason is due when, in that order. One timer serves them all.
    newcomers: VecDeque<(Time, MemberId)>,
    due: Lanes<MemberId, WIDTH>,
    /// The lane of each reason that is being written.
    writing: FixedMap<MemberId, Lane>,
    review_is_set: bool,
    reviewed_revision: u64,
    backlog: u32,
    /// The report's counts. They are kept here because they include each member's reason.
    census: Census,
}

struct Told {
    reason: Reason,
    tenant: Tenant,
    not_before: Time,
    writes: u8,
    is_due: bool,
}

impl Explainer {
    pub fn census(&self) -> &Census {
        &self.census
    }

    /// Brings the census up to date with the books.
    pub fn recount(&mut self, model: &mut Model) {
        let mut members = model.books.take_uncounted();
        members.sort_unstable_by_key(|id| (id.slot(), *id));
        members.dedup();
        (self.census).recount(model, &members, |id| last_reason(&self.told, id));
    }

    /// Counts every member anew, and compares.
    #[cfg(test)]
    pub fn audit(&self, model: &Model) -> Result<(), String> {
        let (mut fresh, all) = (Census::default(), model.books.entries().map(|(id, _)| id));
        fresh.recount(model, &Vec::from_iter(all), |id| {
            last_reason(&self.told, id)
        });
        match model.books.has_uncounted() || fresh.has_totals_of(&self.census) {
            true => Ok(()),
            false => Err("the report's counts do not match the members".into()),
        }
    }

    /// A gated member is seen for the first time.
    pub fn welcome(&mut self, model: &mut Model, id: MemberId) {
        if model.roster[id].is_further_set() {
            return;
        }
        let (reason, not_before) = (Reason::default(), model.now + FIRST_REASON_AFTER);
        self.told.insert(
            id,
            Told {
                reason,
                tenant: Lane::of(model.roster[id].namespace(), None).tenant,
                not_before,
                writes: 0,
                is_due: false,
            },
        );
        if self.newcomers.is_empty() {
            model.timers.set(Timer::Newcomers, not_before);
        }
        self.newcomers.push_back((not_before, id));
    }

    pub fn enqueue_newcomers(&mut self, model: &mut Model) {
        while let Some((_, id)) = self.newcomers.pop_front_if(|next| next.0 <= model.now) {
            self.enqueue(model, id);
        }
        match self.newcomers.front() {
            Some((at, _)) => model.timers.set(Timer::Newcomers, *at),
            None => self.newcomers = VecDeque::new(),
        }
    }

    pub fn enqueue(&mut self, model: &mut Model, id: MemberId) {
        if !model.books[id].position.is_waiting() {
            return;
        }
        match self.told.get_mut(id) {
            Some(Told { is_due: true, .. }) => {}
            Some(told) => {
                told.is_due = true;
                let (tenant, queue) = (told.tenant, None);
                self.due.push(Lane { tenant, queue }, id);
            }
            // A restored etcd can put the gate back on a pod that was first seen running.
            None => self.welcome(model, id),
        }
    }

    /// An idle cluster sets no timer.
    pub fn schedule_review(&mut self, model: &mut Model) {
        if !self.review_is_set && self.reviewed_revision != model.revision() {
            self.review_is_set = true;
            let pause = FIRST_REASON_AFTER.max(REVIEW_TIME_PER_POD * self.backlog);
            model.timers.set(Timer::Review, model.now + pause);
        }
    }

    pub fn review(&mut self, model: &mut Model) {
        self.review_is_set = false;
        let waiting = (model.books.entries()).filter(|(_, entry)| entry.position.is_waiting());
        let mut waiting: Vec<MemberId> = waiting.map(|(id, _)| id).collect();
        self.backlog = u32::try_from(waiting.len()).unwrap_or(u32::MAX);
        self.reviewed_revision = model.revision();
        // Those that are still due from the last review keep their turn.
        waiting.retain(|id| self.told.get(*id).is_none_or(|told| !told.is_due));
        waiting.sort_unstable();
        waiting.into_iter().for_each(|id| self.enqueue(model, id));
    }

    pub fn next_request(&mut self, model: &mut Model, claims: &Claims) -> Option<Request> {
        let request = self.find_request(model, claims);
        self.recount(model);
        request
    }

    fn find_request(&mut self, model: &mut Model, claims: &Claims) -> Option<Request> {
        for _ in 0..CHECKS_PER_POLL {
            if self.due.may_have_next() && !model.is_settled() {
                break;
            }
            let (lane, id) = self.due.pop()?;
            if let Some(effect) = self.new_reason(model, claims, id) {
                self.due.begin(lane);
                self.writing.insert(id, lane);
                let id = model
                    .outbox
                    .send(Task::Explain(id), Subjects::new(), model.now);
                return Some(Request { id, effect });
            }
        }
        model.timers.set(Timer::Resume, model.now);
        None
    }

    fn new_reason(&mut self, model: &mut Model, claims: &Claims, id: MemberId) -> Option<Effect> {
        let told = self.told.get_mut(id)?;
        told.is_due = false;
        if !model.books[id].position.is_waiting() || !model.roster.vouch_for(id) {
            return None;
        }
        if model.outbox.is_pending(&Task::Explain(id)) || model.now < told.not_before {
            model.timers.set(Timer::Explain(id), told.not_before);
            return None;
        }
        let wait = explain(model, claims, id)?;
        if std::mem::replace(&mut told.reason, wait.reason) != wait.reason {
            // Only the report has changed, which calls for no further review.
            self.reviewed_revision += u64::from(self.reviewed_revision == model.revision());
            model.touch();
            model.books.count_again(id);
        }
        let member = &model.roster[id];
        let size = model
            .roster
            .workload(id)
            .lineup()
            .map_or(0, |lineup| lineup.size);
        let made_by = member.fact().created_at + jobs::TIME_TO_MAKE_POD * size;
        if matches!(
            wait.reason,
            Reason::GangIncomplete | Reason::AwaitingStoppingPods
        ) && model.now < made_by
        {
            // A large gang takes a while to come, and its pods would all get a second write.
            told.not_before = made_by;
            model.timers.set(Timer::Explain(id), made_by);
            return None;
        }
        // A Job that is not podgate's to resume is not podgate's to edit either.
        let is_others = matches!(wait.reason, Reason::Paused | Reason::FrameworkOff);
        if is_others || (member.fact().waiting.as_ref()).is_some_and(|text| wait.is_told_by(text)) {
            return None;
        }
        told.not_before = model.now + model.settings.write_timeout;
        Some(Effect::Explain {
            pod: member.reference(),
            version: member.fact().version,
            text: wait.annotation().into(),
            marks: member.kind() == Kind::Job
                && (model.roster.job(id)).is_some_and(|job| job.mark.is_none()),
        })
    }

    pub fn note_written(&mut self, model: &mut Model, id: MemberId, outcome: &Outcome) {
        if let Some(lane) = self.writing.remove(&id) {
            self.due.end(lane, !matches!(outcome, Outcome::Unknown(_)));
        }
        let Some((told, member)) = self.told.get_mut(id).zip(model.roster.get(id)) else {
            return;
        };
        if let (Outcome::Refused(error), Position::Parked(wait)) =
            (outcome, &model.books[id].position)
        {
            model
                .warnings
                .extend(warnings::on_unwritten_reason(member, wait, error));
        }
        told.not_before =
            model.now + (FIRST_REASON_AFTER / 2 * (1 << told.writes)).min(SLOWEST_REWRITE);
        told.writes = (told.writes + 1).min(8);
        if !matches!(outcome, Outcome::Done | Outcome::Gone) {
            model.timers.set(Timer::Explain(id), told.not_before);
        }
    }
}

/// The reason that the member was last found to have.
fn last_reason(told: &Column<Told>, id: MemberId) -> Reason {
    told.get(id).map(|told| told.reason).unwrap_or_default()
}
