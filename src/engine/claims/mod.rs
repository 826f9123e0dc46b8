//! Every eviction is a record first. A record with claimants is a claim: the freed quota is theirs.

mod evict;
mod expel;
mod open;
mod restore;

use std::collections::{BTreeMap, BTreeSet};

pub use evict::Doom;

use super::State;
use super::effects::Record;
use super::pods::PodId;
use super::quota::NodeId;
use super::requests::Task;
use super::timers::Timer;
use crate::api::Name;
use crate::api::preemption::{Action, Phase, Victim};

/// A record's sequence number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordId(i64);

/// The entry of a record that a seat was displaced by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub record: RecordId,
    victim: u32,
}

#[derive(Default)]
pub struct Records {
    entries: BTreeMap<RecordId, Entry>,
    /// Records that are being written for the first time. A later plan may count on what their
    /// victims free, so its evictions wait for them.
    awaited: BTreeSet<RecordId>,
    /// Those among them that take quota over. A crash would undo the take-over but not a release
    /// that counted on it, so the tree's releases wait for them.
    taking_over: BTreeSet<RecordId>,
    last_sequence: i64,
}

pub struct Entry {
    pub record: Record,
    /// The cluster holds the record, though perhaps not its latest status.
    pub saved: bool,
    pub save_error: Option<String>,
    /// The tree's configuration has changed since, so the chains bind no more.
    outdated: bool,
    /// Those not yet seen released.
    claimants: Vec<PodId>,
    /// Victims whose eviction has not been accepted yet.
    pending: BTreeSet<PodId>,
    /// Seats whose chain has stopped a preemption, so that each counts once.
    restrained: BTreeSet<u32>,
}

impl Records {
    pub fn get(&self, id: RecordId) -> Option<&Entry> {
        self.entries.get(&id)
    }

    pub fn is_saved(&self, id: RecordId) -> bool {
        self.get(id).is_none_or(|entry| entry.saved)
    }

    /// Whether nothing is left to do but wait for the victims to stop.
    pub fn is_carried_out(&self, id: RecordId) -> bool {
        self.get(id)
            .is_none_or(|entry| entry.saved && entry.pending.is_empty())
    }

    pub fn victim(&self, origin: Origin) -> Option<&Victim> {
        self.get(origin.record)?
            .record
            .spec
            .victims
            .get(origin.victim as usize)
    }

    /// What a successor's reservation holds to show that the seat has been released.
    pub fn seat_key(&self, origin: Origin) -> Option<Name> {
        Some(format!("{}/{}", origin.record.0, self.victim(origin)?.pod.uid).into())
    }

    fn insert(&mut self, record: Record, saved: bool) -> RecordId {
        let id = RecordId(record.spec.sequence);
        self.last_sequence = self.last_sequence.max(id.0);
        let mut victims = record.spec.victims.iter();
        if !saved && victims.any(|victim| victim.action == Action::TakeOver) {
            self.taking_over.insert(id);
        }
        let entry = Entry {
            record,
            saved,
            save_error: None,
            outdated: false,
            claimants: Vec::new(),
            pending: BTreeSet::new(),
            restrained: BTreeSet::new(),
        };
        self.entries.insert(id, entry);
        self.awaited.extend((!saved).then_some(id));
        id
    }
}

impl State {
    /// The owners that the pod may not evict.
    pub fn chain(&self, id: PodId) -> &[Name] {
        let origin = self.pods[id].ticket.origin;
        let current = origin.filter(|origin| {
            self.records
                .get(origin.record)
                .is_some_and(|entry| !entry.outdated)
        });
        current
            .and_then(|origin| self.records.victim(origin))
            .map_or(&[], |victim| &victim.chain)
    }

    pub fn count_prevented_loop(&mut self, id: PodId) {
        if let Some(origin) = self.pods[id].ticket.origin
            && let Some(entry) = self.records.entries.get_mut(&origin.record)
        {
            self.loops_prevented += u64::from(entry.restrained.insert(origin.victim));
        }
    }

    /// The seat has been released, or will never be filled.
    pub fn close_seat(&mut self, origin: Origin) {
        let Some(uid) = self
            .records
            .victim(origin)
            .map(|victim| victim.pod.uid.clone())
        else {
            return;
        };
        self.amend(origin.record, |entry| {
            entry
                .record
                .status
                .waiting_seats
                .retain(|seat| *seat != uid)
        });
    }

    /// One claimant no longer waits. The claim ends with the last, or with any that goes away.
    pub fn leave_claim(&mut self, id: PodId, phase: Phase) {
        let Some(claim) = self.pods[id].claim.take() else {
            return;
        };
        let Some(entry) = self.records.entries.get_mut(&claim) else {
            return;
        };
        entry.claimants.retain(|claimant| *claimant != id);
        if entry.claimants.is_empty() || phase != Phase::Fulfilled {
            self.end_claim(claim, phase);
        }
    }

    pub fn end_claim(&mut self, id: RecordId, phase: Phase) {
        let Some(entry) = self.records.entries.get_mut(&id) else {
            return;
        };
        for claimant in std::mem::take(&mut entry.claimants) {
            self.pods[claimant].claim = None;
        }
        let now = self.now;
        self.amend(id, |entry| {
            entry.record.status.phase = phase;
            entry.record.status.finished_at = Some(now);
        });
        self.wind_up(id, phase);
    }

    fn wind_up(&mut self, id: RecordId, phase: Phase) {
        match phase {
            Phase::InProgress => self.send_evictions(id),
            Phase::Fulfilled => self.spare_needless_victims(id),
            Phase::TakenOver | Phase::Abandoned => self.spare_remaining_victims(id),
        }
    }

    fn amend(&mut self, id: RecordId, change: impl FnOnce(&mut Entry)) {
        let Some(entry) = self.records.entries.get_mut(&id) else {
            return;
        };
        let before = entry.record.status.clone();
        change(entry);
        if entry.record.status != before {
            self.outbox.submit(Task::SaveRecord(id));
            self.retire_record(id);
        }
    }

    /// Deletes the record once nothing depends on it and it has served as the audit trail.
    pub fn retire_record(&mut self, id: RecordId) {
        let Some(entry) = self.records.get(id) else {
            return;
        };
        let status = &entry.record.status;
        let unused = status.phase != Phase::InProgress
            && status.waiting_seats.is_empty()
            && entry.pending.is_empty();
        if !unused {
            return;
        }
        let task = Task::SaveRecord(id);
        if !entry.saved && entry.save_error.is_none() && !self.outbox.is_in_flight(&task) {
            // Nothing came of it, and the cluster has never heard of it.
            self.stop_awaiting_take_over(id);
            self.records.entries.remove(&id);
            return self.stop_awaiting_save(id);
        }
        // A victim that is still stopping must be recognised as one after a restart.
        let keep = self
            .settings
            .record_retention
            .max(self.settings.max_grace + super::pods::DEAD_NODE_PATIENCE);
        let due = status.finished_at.unwrap_or(entry.record.spec.decided_at) + keep;
        if due > self.now {
            self.timers.set(Timer::Record(id), due);
        } else if self.outbox.is_pending(&task) {
            self.timers
                .set(Timer::Record(id), self.now + self.settings.write_timeout);
        } else if let Some(entry) = self.records.entries.remove(&id) {
            self.outbox.submit(Task::DeleteRecord(entry.record.name));
        }
    }

    pub fn note_saved(&mut self, id: RecordId, error: Option<String>) {
        let Some(entry) = self.records.entries.get_mut(&id) else {
            return;
        };
        let first = error.is_none() && !entry.saved;
        entry.saved |= first;
        let failed_before = std::mem::replace(&mut entry.save_error, error).is_some();
        let queue = entry.record.spec.cluster_queue.clone();
        // A record that cannot be saved must not halt its tree.
        if first || failed_before {
            self.stop_awaiting_take_over(id);
        }
        self.revision += 1;
        if first {
            self.stop_awaiting_save(id);
            self.send_evictions(id);
            self.revisit_queue(&queue);
        }
    }

    pub fn awaits_take_over(&self, queue: NodeId) -> bool {
        let mut roots = self
            .records
            .taking_over
            .iter()
            .filter_map(|id| self.tree_of_record(*id));
        roots.any(|root| root == self.queues[queue].root)
    }

    fn stop_awaiting_take_over(&mut self, id: RecordId) {
        if self.records.taking_over.remove(&id) {
            self.work.trees.extend(self.tree_of_record(id));
        }
    }

    fn tree_of_record(&self, id: RecordId) -> Option<NodeId> {
        let queue = self
            .queues
            .find(&self.records.get(id)?.record.spec.cluster_queue)?;
        Some(self.queues[queue].root)
    }

    pub fn stop_awaiting_save(&mut self, id: RecordId) {
        let was_first = self.records.awaited.first() == Some(&id);
        self.records.awaited.remove(&id);
        let next = self.records.awaited.first().copied();
        let later = self.records.entries.range(id..).map(|(later, _)| *later);
        let cleared = later.take_while(|later| was_first && next.is_none_or(|next| *later < next));
        for later in cleared.collect::<Vec<_>>() {
            self.send_evictions(later);
        }
    }

    /// A changed configuration voids chains, and evictions that have not been sent.
    pub fn outdate_records(&mut self) {
        let mut outdated = Vec::new();
        for (id, entry) in self
            .records
            .entries
            .iter_mut()
            .filter(|(_, entry)| !entry.outdated)
        {
            let spec = &entry.record.spec;
            let tree = self
                .queues
                .find(&spec.cluster_queue)
                .map(|queue| self.queues.tree(queue));
            entry.outdated = tree.is_none_or(|tree| tree.digest != spec.configuration);
            outdated.extend(entry.outdated.then_some(*id));
        }
        for id in outdated {
            self.spare_remaining_victims(id);
        }
    }
}
