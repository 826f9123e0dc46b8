//! Every eviction is a record first. A record with claimants is a claim: the freed quota is theirs.
//!
//! This file keeps the records. [`open`] writes a decision down, [`evict`] carries it out, and
//! [`restore`] takes it up again after a restart.

mod evict;
mod open;
mod restore;
pub mod suspend;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use evict::Chosen;
use rustc_hash::FxHashMap;

use super::effects::Record;
use super::ids::{MemberId, RecordId, TreeId};
use super::model::Model;
use super::outbox::Task;
use super::policy::Progress;
use super::policy::limits::DEAD_NODE_PATIENCE;
use super::quota::Ledger;
use super::roster::Origin;
use super::timers::Timer;
use crate::api::Name;
use crate::api::preemption::{Action, Phase, Victim};

#[derive(Default)]
pub struct Claims {
    entries: BTreeMap<RecordId, Entry>,
    victims: FxHashMap<MemberId, Chosen>,
    /// Records that the cluster does not hold yet. A later plan in the same tree may count on what
    /// their victims free, so its evictions wait for them.
    awaited: BTreeSet<RecordId>,
    /// Those among them that take quota over. A crash would undo the take-over but not a release
    /// that counted on it, so the tree's releases wait for them.
    taking_over: BTreeSet<RecordId>,
    /// Read from the cluster, and not taken up yet.
    stored: Vec<Record>,
    last_sequence: i64,
    loops_prevented: u64,
}

struct Entry {
    record: Record,
    /// The cluster holds the record, though perhaps not its latest status.
    saved: bool,
    save_error: Option<String>,
    /// The tree's configuration has changed since.
    outdated: bool,
    /// How many claimants have not been seen released yet.
    unreleased: usize,
    /// Victims whose eviction has not been accepted yet.
    pending: BTreeSet<MemberId>,
    /// The victims whose chain has stopped a preemption, so that each counts once.
    restrained: BTreeSet<Name>,
}

impl Progress for Claims {
    fn is_open(&self, id: RecordId) -> bool {
        (self.record(id)).is_some_and(|record| record.status.phase == Phase::InProgress)
    }

    fn is_carried_out(&self, id: RecordId) -> bool {
        (self.entries.get(&id)).is_none_or(|entry| entry.saved && entry.pending.is_empty())
    }
}

impl Claims {
    pub fn record(&self, id: RecordId) -> Option<&Record> {
        Some(&self.entries.get(&id)?.record)
    }

    /// Why the record is not in the cluster yet, if an attempt has failed.
    pub fn save_error(&self, id: RecordId) -> Option<&str> {
        (self.entries.get(&id).filter(|entry| !entry.saved))?
            .save_error
            .as_deref()
    }

    /// A take-over's chain must be on record before the pod that caused it starts.
    pub fn holds_back(&self, model: &Model, tree: TreeId, claim: Option<RecordId>) -> bool {
        let is_unsaved =
            |id| self.is_open(id) && self.entries.get(&id).is_some_and(|entry| !entry.saved);
        claim.is_some_and(is_unsaved)
            || (self.taking_over.iter()).any(|id| self.tree_of(model, *id) == Some(tree))
    }

    pub fn loops_prevented(&self) -> u64 {
        self.loops_prevented
    }

    pub fn count_prevented_loop(&mut self, origin: &Origin) {
        if let Some(entry) = self.entries.get_mut(&origin.record) {
            self.loops_prevented += u64::from(entry.restrained.insert(origin.uid.clone()));
        }
    }

    fn tree_of(&self, model: &Model, id: RecordId) -> Option<TreeId> {
        Some(
            model
                .config
                .find(&self.record(id)?.spec.cluster_queue)?
                .0
                .tree,
        )
    }

    fn insert(&mut self, record: Record, saved: bool) -> RecordId {
        let id = RecordId(record.spec.sequence);
        self.last_sequence = self.last_sequence.max(id.0);
        if !saved {
            self.awaited.insert(id);
            let mut victims = record.spec.victims.iter();
            let takes_over = victims.any(|victim| victim.action == Action::TakeOver);
            self.taking_over.extend(takes_over.then_some(id));
        }
        let entry = Entry {
            unreleased: record.spec.claimants.len(),
            record,
            saved,
            save_error: None,
            outdated: false,
            pending: BTreeSet::new(),
            restrained: BTreeSet::new(),
        };
        self.entries.insert(id, entry);
        id
    }

    /// Takes note of the seats that the roster has closed.
    pub fn close_seats(&mut self, model: &mut Model) {
        for origin in model.roster.take_closed_origins() {
            self.close_seat(model, origin.record, &origin.uid);
        }
    }

    /// The victim's seat has been released, or will never be filled.
    pub fn close_seat(&mut self, model: &mut Model, id: RecordId, victim: &Name) {
        self.amend(model, id, |entry| {
            entry
                .record
                .status
                .waiting_seats
                .retain(|seat| seat != victim)
        });
    }

    /// One claimant has been released. The claim is fulfilled with the last.
    pub fn note_released(&mut self, model: &mut Model, id: RecordId) {
        if let Some(entry) = self.entries.get_mut(&id) {
            entry.unreleased = entry.unreleased.saturating_sub(1);
            if entry.unreleased == 0 {
                self.end(model, id, Phase::Fulfilled);
            }
        }
    }

    /// Does nothing to a claim that has ended already.
    pub fn end(&mut self, model: &mut Model, id: RecordId, phase: Phase) {
        if self.is_open(id) {
            let now = model.now;
            self.amend(model, id, |entry| {
                entry.record.status.phase = phase;
                entry.record.status.finished_at = Some(now);
            });
            self.wind_up(model, id, phase);
        }
    }

    fn amend(&mut self, model: &mut Model, id: RecordId, change: impl FnOnce(&mut Entry)) {
        let Some(entry) = self.entries.get_mut(&id) else {
            return;
        };
        let before = entry.record.status.clone();
        change(entry);
        if entry.record.status != before {
            model.outbox.submit(Task::SaveRecord(id));
            self.retire(model, id);
        }
    }

    /// Deletes the record once nothing depends on it and it has served as the audit trail.
    pub fn retire(&mut self, model: &mut Model, id: RecordId) {
        let Some(entry) = self.entries.get(&id) else {
            return;
        };
        let (status, task) = (&entry.record.status, Task::SaveRecord(id));
        if self.is_open(id) || !status.waiting_seats.is_empty() || !entry.pending.is_empty() {
            return;
        }
        if !entry.saved && entry.save_error.is_none() && !model.outbox.is_in_flight(&task) {
            // Nothing came of it, and the cluster has never heard of it.
            self.stop_awaiting_take_over(model, id);
            self.entries.remove(&id);
            return self.stop_awaiting_save(model, id);
        }
        // A victim that is still stopping must be recognised as one after a restart.
        let (settings, now) = (&model.settings, model.now);
        let keep = (settings.record_retention).max(settings.max_grace + DEAD_NODE_PATIENCE);
        let due = status.finished_at.unwrap_or(entry.record.spec.decided_at) + keep;
        if due > now {
            model.timers.set(Timer::Record(id), due);
        } else if model.outbox.is_pending(&task) {
            (model.timers).set(Timer::Record(id), now + settings.write_timeout);
        } else if let Some(entry) = self.entries.remove(&id) {
            self.awaited.remove(&id);
            model.outbox.submit(Task::DeleteRecord(entry.record.name));
        }
    }

    pub fn note_saved(&mut self, model: &mut Model, id: RecordId, error: Option<String>) {
        let Some(entry) = self.entries.get_mut(&id) else {
            return;
        };
        let first = error.is_none() && !entry.saved;
        entry.saved |= first;
        let failed_before = std::mem::replace(&mut entry.save_error, error).is_some();
        let queue = entry.record.spec.cluster_queue.clone();
        // A record that cannot be saved must not halt its tree.
        if first || failed_before {
            self.stop_awaiting_take_over(model, id);
        }
        model.touch();
        if first {
            self.stop_awaiting_save(model, id);
            self.send_evictions(model, id);
            model.revisit_queue(&queue);
        } else if self.awaited.contains(&id) {
            self.send_later_evictions(model, id);
        }
    }

    fn stop_awaiting_take_over(&mut self, model: &mut Model, id: RecordId) {
        if let Some(tree) = self
            .tree_of(model, id)
            .filter(|_| self.taking_over.contains(&id))
        {
            model.books.mark(tree);
        }
        self.taking_over.remove(&id);
    }

    fn stop_awaiting_save(&mut self, model: &mut Model, id: RecordId) {
        self.awaited.remove(&id);
        self.send_later_evictions(model, id);
    }

    fn send_later_evictions(&mut self, model: &mut Model, id: RecordId) {
        let later = self
            .entries
            .range(id..)
            .filter(|(later, entry)| self.is_open(**later) || !entry.pending.is_empty());
        for later in Vec::from_iter(later.map(|(later, _)| *later)) {
            self.send_evictions(model, later);
        }
    }

    /// Whether a crash would leave the record's claim standing. An earlier record that cannot be
    /// saved holds up only those that count on it.
    fn is_in_turn(&self, model: &Model, id: RecordId) -> bool {
        let Some((queue, _)) = self
            .record(id)
            .and_then(|own| model.config.find(&own.spec.cluster_queue))
        else {
            return true;
        };
        let earlier = self
            .awaited
            .range(..id)
            .filter(|earlier| self.tree_of(model, **earlier) == Some(queue.tree));
        let earlier = Vec::from_iter(
            earlier.filter_map(|earlier| Some((*earlier, self.entries.get(earlier)?))),
        );
        let Some(books) = model.books.tree(queue.tree).filter(|_| !earlier.is_empty()) else {
            return true;
        };
        let placed_for = |claim| {
            let places = books.places().iter().map(|place| place.1);
            places.filter(move |id| model.books[*id].position.claim() == Some(claim))
        };
        let mut undone = books.ledger(Ledger::Settled);
        for (record, entry) in &earlier {
            for victim in entry
                .pending
                .iter()
                .filter_map(|id| model.books.posting(*id))
            {
                undone.add(victim.queue.node, &victim.charge);
            }
            for place in placed_for(*record).filter_map(|id| model.books.posting(id)) {
                undone.remove(place.queue.node, &place.charge);
            }
        }
        let charge = model.books.charge_of(&Vec::from_iter(placed_for(id)));
        undone.remove(queue.node, &charge);
        earlier.iter().all(|(_, entry)| entry.save_error.is_some())
            && undone.fits(queue.node, &charge)
    }

    /// A changed configuration voids the evictions that have not been sent.
    pub fn follow_edit(&mut self, model: &mut Model) {
        let mut outdated = Vec::new();
        for (id, entry) in self.entries.iter_mut().filter(|(_, entry)| !entry.outdated) {
            let spec = &entry.record.spec;
            entry.outdated =
                model.config.digest_of(&spec.cluster_queue) != Some(&spec.configuration);
            outdated.extend(entry.outdated.then_some(*id));
        }
        for id in outdated {
            self.spare_remaining(model, id);
        }
    }
}

/// What the victim's successor is told of its displacement.
fn origin(record: &Record, victim: &Victim) -> Arc<Origin> {
    Arc::new(Origin {
        record: RecordId(record.spec.sequence),
        uid: victim.pod.uid.clone(),
        controller: victim.controller.clone(),
        rule: victim.rule,
        decided_at: record.spec.decided_at,
        chain: victim.chain.clone(),
        cluster_queue: record.spec.cluster_queue.clone(),
        configuration: record.spec.configuration.clone(),
    })
}
