//! Drives the layers: takes in facts, asks the policy, and writes down what it says.
//!
//! This file has the order in which things are brought up to date. The others each do one of its
//! steps, as functions over the [`Scheduler`].

pub mod answers;
mod heirs;
pub mod intake;
mod jobs;
#[cfg(test)]
pub mod journal;
mod lifecycle;
mod lines;
mod operated;
mod owners;
mod placement;
mod places;
pub mod requests;
mod stages;
pub mod start;

use std::collections::BTreeSet;

use foldhash::HashMap;

use self::start::Start;
use super::claims::Claims;
use super::effects::Exemption;
use super::explain::{self, Averages, Explainer};
use super::ids::{FixedMap, MemberId, TreeId};
use super::model::Model;
use super::outbox::Task;
use super::policy::View;
use super::report::Report;
use super::settings::Settings;
use super::timers::Timer;
use crate::api::Name;

/// After this many rounds a decision yields to its caller, which keeps the loop responsive.
const MAX_ROUNDS: usize = 64;

#[derive(Default)]
pub struct Scheduler {
    pub model: Model,
    pub claims: Claims,
    pub explainer: Explainer,
    pub start: Start,
    averages: Averages,
    forecasts: FixedMap<TreeId, lines::Forecasts>,
    /// Running pods that are past a time limit or in a draining queue.
    overdue: BTreeSet<MemberId>,
    /// By namespace, the pods that go uncharged if the API server confirms it.
    unconfirmed: HashMap<(Name, Exemption), BTreeSet<MemberId>>,
    /// False until the first passes have run. Before that, places and room are only what records
    /// and pods suggest, and have not been checked against the quota.
    has_decided: bool,
    rebuilds: u64,
    #[cfg(test)]
    pub journal: Option<journal::Journal>,
}

impl Scheduler {
    pub fn new(settings: Settings) -> Self {
        Self {
            model: Model::new(settings),
            ..Self::default()
        }
    }

    pub fn view(&self, tree: TreeId) -> Option<View<'_>> {
        View::new(&self.model, &self.claims, tree)
    }

    /// Its counts are those of the last decision.
    pub fn report(&self) -> Report {
        Report {
            loops_prevented: self.claims.loops_prevented(),
            claimants_displaced: self.claims.claimants_displaced(),
            rebuilds: self.rebuilds,
            ..explain::summarize(&self.model, self.explainer.census())
        }
    }

    /// Recomputes all that each layer derives, and compares. Call it after a decision.
    #[cfg(test)]
    pub fn audit(&self) -> Result<(), String> {
        let model = &self.model;
        if self.rebuilds > 0 || model.roster.has_met_stale_id() {
            return Err("an id has outlived its member".into());
        }
        if !model.is_settled() || self.start.is_reading() {
            return Ok(());
        }
        model.config.audit()?;
        model.roster.audit()?;
        model.books.audit(model.sources())?;
        self.explainer.audit(model)?;
        self.claims.audit(model)
    }

    pub fn decide(&mut self) {
        self.settle();
        self.explainer.recount(&mut self.model);
    }

    fn settle(&mut self) {
        self.fire_timers();
        self.model.outbox.release_due(self.model.now);
        for _ in 0..MAX_ROUNDS {
            self.catch_up();
            if self.start.is_reading() {
                return;
            }
            self.claims.send_awaiting_budget(&mut self.model);
            places::expel_overdue(self);
            self.repair(None);
            if self.model.is_settled() {
                return self.explainer.schedule_review(&mut self.model);
            }
            self.catch_up();
            for tree in self.model.books.take_changed() {
                self.pass(tree);
                self.repair(Some(tree));
            }
            self.has_decided = true;
        }
        self.model.timers.set(Timer::Resume, self.model.now);
    }

    /// Makes the books reflect every fact. Each step relies on those before it.
    pub fn catch_up(&mut self) {
        loop {
            if self.model.config.is_edited() {
                self.recompile();
            }
            for id in self.model.roster.take_changed() {
                lifecycle::refresh(self, id);
            }
            owners::follow_up(&mut self.model);
            // A pod's record has named a deleted queue, which needs its node in a tree.
            if self.model.config.is_edited() {
                continue;
            }
            self.start.advance(&mut self.model);
            if self.start.is_reading() {
                return;
            }
            let displaced = self.claims.restore(&mut self.model);
            heirs::pass_on_seats(self, &displaced);
            while let Some(member) = self.model.roster.next_changed_gang() {
                places::review_gang(self, member);
            }
            self.repair(None);
            if self.model.is_current() {
                if self.model.count_usage() {
                    self.averages.note_change(&mut self.model);
                }
                return;
            }
        }
    }

    /// For an engine whose requests go nowhere: the owners that came with the facts are all there will be.
    pub fn catch_up_without_look_ups(&mut self) {
        self.start = Start::Over;
        self.catch_up();
    }

    /// Whoever has the older right to quota comes first.
    fn pass(&mut self, tree: TreeId) {
        self.model.books.note(tree, |notes| notes.begin_pass());
        self.model.books.tolerate(tree, None);
        heirs::repay_overdrafts(self, tree);
        places::recheck(self, tree);
        places::release_all(self, tree);
        heirs::serve_favoured(self, tree);
        heirs::serve_from_room(self, tree);
        lines::serve(self, tree);
        heirs::serve_surges(self, tree);
    }

    fn recompile(&mut self) {
        let model = &mut self.model;
        let books = &model.books;
        let is_charged = |queue: &Name, tree: Option<TreeId>| {
            let members = [tree, None]
                .into_iter()
                .flat_map(|tree| books.members_of(tree));
            let mut granted = members.filter_map(|id| books[id].assignment());
            granted.any(|granted| granted.cluster_queue == *queue)
        };
        let edit = model.config.compile(is_charged);
        // The edit may have created the queue that a member without one names.
        model.roster.mark(books.members_of(None));
        (edit.removed.iter()).for_each(|tree| _ = self.forecasts.remove(tree));
        model.follow(&edit);
        self.claims.follow_edit(model);
    }

    /// An id that outlived its member is a bug. The trees that it may have spoilt are rebuilt from
    /// the facts, and no other is touched.
    fn repair(&mut self, in_pass: Option<TreeId>) {
        let model = &mut self.model;
        let mut stale = model.roster.take_stale_ids();
        if stale.is_empty() {
            return;
        }
        tracing::error!(
            ids = stale.len(),
            "the engine's books name pods that are gone; rebuilding their quota tree"
        );
        self.rebuilds += 1;
        model.touch();
        stale.extend(self.claims.stale_victims(model));
        let spoilt = stale
            .iter()
            .filter_map(|id| Some(model.books[*id].queue?.tree));
        for tree in spoilt.chain(in_pass) {
            model.config.discard(tree);
        }
        for id in stale {
            model.remove(id);
            self.claims.forget(model, id);
            self.overdue.remove(&id);
        }
    }

    fn fire_timers(&mut self) {
        let model = &mut self.model;
        while let Some(timer) = model.timers.pop_due(model.now) {
            match timer {
                Timer::Member(id) => model.roster.mark([id]),
                Timer::Replicas(owner) => model.roster.mark_replicas(owner),
                Timer::Reading(key) => owners::expire(model, &key),
                Timer::Record(id) => self.claims.retire(model, id),
                Timer::Resave(id) => model.submit(Task::SaveRecord(id)),
                Timer::Queue(queue) => model.revisit_queue(&queue),
                Timer::Allowance(tree, node) => model.meter.allowances_mut().look_at(tree, node),
                Timer::Averages => self.averages.refresh(model),
                Timer::ShortFlavors => {
                    model.inventory.short_flavors_mut().expire(model.now);
                    model.touch();
                }
                Timer::Newcomers => self.explainer.enqueue_newcomers(model),
                Timer::Explain(id) => self.explainer.enqueue(model, id),
                Timer::Review => self.explainer.review(model),
                Timer::Resume => {}
            }
        }
    }
}
