//! Every eviction is a record first. A record with claimants is a claim: the freed quota is theirs.
//!
//! This file keeps the records. [`open`] writes a decision down, [`evict`] carries it out, and
//! [`restore`] takes it up again after a restart.

mod evict;
mod open;
mod restore;
mod setbacks;
pub mod suspend;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use evict::Chosen;
use setbacks::Setbacks;

use super::effects::Record;
use super::ids::{FixedMap, MemberId, Members, RecordId, TreeId};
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
    victims: FixedMap<MemberId, Chosen>,
    /// Records that the cluster does not hold yet. A later plan in the same tree may count on what
    /// their victims free, so its evictions wait for them.
    awaited: BTreeSet<RecordId>,
    /// The saved records whose evictions wait for an `awaited` one.
    held_up: BTreeSet<RecordId>,
    /// The records with an eviction that waits for another under the same disruption budget.
    awaiting_budget: BTreeSet<RecordId>,
    /// The awaited records that take quota over. A crash would undo the take-over but not a
    /// release that counted on it, so the tree's releases wait for them.
    taking_over: BTreeSet<RecordId>,
    /// Read from the cluster, and not taken up yet.
    stored: Vec<Record>,
    last_sequence: i64,
    loops_prevented: u64,
    setbacks: Setbacks,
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

    fn has_spared(&self, id: RecordId) -> bool {
        (self.record(id)).is_some_and(|record| !record.status.spared.is_empty())
    }
}

impl Claims {
    pub fn record(&self, id: RecordId) -> Option<&Record> {
        Some(&self.entries.get(&id)?.record)
    }

    pub fn is_saved(&self, id: RecordId) -> bool {
        self.entries.get(&id).is_some_and(|entry| entry.saved)
    }

    /// The claim's record, or else the tree's first, that cannot be saved. With the error.
    pub fn unsaved(
        &self,
        model: &Model,
        tree: TreeId,
        claim: Option<RecordId>,
    ) -> Option<(&Name, &str)> {
        let failed = |id: &RecordId| {
            let entry = self.entries.get(id).filter(|entry| !entry.saved)?;
            Some((&entry.record.name, entry.save_error.as_deref()?))
        };
        let in_tree = |id: &RecordId| failed(id).filter(|_| self.tree_of(model, *id) == Some(tree));
        claim
            .as_ref()
            .and_then(failed)
            .or_else(|| self.awaited.iter().find_map(in_tree))
    }

    /// Whether a release must wait for a record to be saved: its own claim, or a take-over in its
    /// tree. A crash would otherwise lose the victims' chains.
    pub fn holds_back(&self, model: &Model, tree: TreeId, claim: Option<RecordId>) -> bool {
        let is_unsaved =
            |id| self.is_open(id) && self.entries.get(&id).is_some_and(|entry| !entry.saved);
        claim.is_some_and(is_unsaved)
            || (self.taking_over.iter()).any(|id| self.tree_of(model, *id) == Some(tree))
    }

    pub fn loops_prevented(&self) -> u64 {
        self.loops_prevented
    }

    pub fn claimants_displaced(&self) -> u64 {
        self.setbacks.count()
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
        self.setbacks.note_claim(&record.spec);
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
            model.submit(Task::SaveRecord(id));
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
            model.submit(Task::DeleteRecord(entry.record.name));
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
        for later in self.held_up.split_off(&id) {
            self.send_evictions(model, later);
        }
    }

    /// The claimants that still have the place which this record gave them.
    fn placed_for(&self, model: &Model, id: RecordId) -> Members {
        let claimants = self
            .record(id)
            .into_iter()
            .flat_map(|record| &record.spec.claimants);
        let known = claimants.filter_map(|claimant| model.roster.find(&claimant.pod.uid));
        let has_place = |member: &MemberId| {
            model.books[*member]
                .position
                .place()
                .is_some_and(|place| place.claim == Some(id))
        };
        let mut placed: Members = known.filter(has_place).collect();
        placed.sort_unstable();
        placed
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
        let earlier = earlier.filter_map(|earlier| Some((*earlier, self.entries.get(earlier)?)));
        let Some(books) = model
            .books
            .tree(queue.tree)
            .filter(|_| earlier.clone().next().is_some())
        else {
            return true;
        };
        // Suspending a Job also stops those of its pods that only the earlier record names.
        let jobs = Vec::from_iter(self.record(id).into_iter().flat_map(suspend::jobs));
        let shares_job = |entry: &Entry| {
            entry
                .pending
                .iter()
                .any(|pod| jobs.iter().any(|job| job.0 == model.roster[*pod].owner()))
        };
        if earlier
            .clone()
            .any(|(_, entry)| entry.save_error.is_none() || shares_job(entry))
        {
            return false;
        }
        let mut undone = books.ledger(Ledger::Settled);
        for (record, entry) in earlier {
            for victim in entry
                .pending
                .iter()
                .filter_map(|id| model.books.posting(*id))
            {
                undone.add(victim.queue.node, &victim.charge);
            }
            for place in self
                .placed_for(model, record)
                .iter()
                .filter_map(|id| model.books.posting(*id))
            {
                undone.remove(place.queue.node, &place.charge);
            }
        }
        let charge = model.books.charge_of(&self.placed_for(model, id));
        undone.remove(queue.node, &charge);
        undone.fits(queue.node, &charge)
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
