//! The books of one quota tree: its ledgers, and who waits for or holds what in each queue.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::posting::{Filing, Posting};
use super::{Holders, Holding, Line, Notes};
use crate::engine::config;
use crate::engine::facts::PodPhase;
use crate::engine::ids::{LocalId, MemberId, NodeId, Step, file};
use crate::engine::quota::{self, Charge, Ledger, Trial};
use crate::engine::roster::Rank;

pub struct TreeBooks {
    ledgers: quota::Tree,
    indexes: Indexes,
    /// By node: see [`TreeBooks::edition`].
    editions: Vec<u64>,
    pub(super) doubt: Option<Doubt>,
    pub(super) notes: Notes,
}

/// Why places may no longer fit: settled usage has grown without a check, or limits have changed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// By podgate's own doing, as when a victim is spared. That must overdraw nothing.
    Own,
    /// By an edit, an adoption or a release by hand, which may leave the tree overdrawn.
    Imposed,
}

#[derive(Default, PartialEq)]
struct Indexes {
    /// By node.
    queues: Vec<QueueBooks>,
    queues_with_line: BTreeSet<NodeId>,
    /// How many holders have each priority.
    priorities: BTreeMap<i32, usize>,
    places: BTreeSet<(Step, MemberId)>,
    stopping: BTreeSet<(Step, MemberId)>,
    rooms: BTreeSet<MemberId>,
    favoured: BTreeSet<MemberId>,
    overdrafts: BTreeSet<MemberId>,
}

#[derive(Default, PartialEq)]
pub struct QueueBooks {
    line: Line,
    holders: Holders,
    placed: BTreeSet<Rank>,
    kept_waiting: BTreeSet<MemberId>,
    pinned: Charge,
    by_local: BTreeMap<LocalId, Charge>,
}

impl TreeBooks {
    pub(super) fn new(tree: &config::Tree) -> Self {
        Self {
            ledgers: tree.limits().clone(),
            indexes: Indexes {
                queues: tree.queues().iter().map(|_| Default::default()).collect(),
                ..Indexes::default()
            },
            editions: tree.limits().ids().map(|_| 0).collect(),
            doubt: Some(Doubt::Imposed),
            notes: Notes::new(tree.queues().len()),
        }
    }

    /// Whether the change could give a pass anything to do. The two commonest cannot, as a rule: a
    /// pod joins a backlog behind others like it, and a released pod starts.
    pub(super) fn is_affected(&self, old: Option<&Posting>, new: &Posting) -> bool {
        let Indexes {
            rooms, overdrafts, ..
        } = &self.indexes;
        if self.notes.hangs_on_details() || !rooms.is_empty() || !overdrafts.is_empty() {
            return true;
        }
        match (old, new.filing) {
            (
                None,
                Filing::Line {
                    class,
                    rank,
                    favoured: false,
                    ..
                },
            ) => (self.queue(new.queue.node).line.head_of(class)).is_none_or(|head| head >= rank),
            (
                Some(old),
                Filing::Run {
                    priority,
                    overdraft,
                    ..
                },
            ) => {
                let is_same_run = matches!(old.filing, Filing::Run { priority: p, overdraft: o, .. } if (p, o) == (priority, overdraft));
                !is_same_run
                    || *new
                        != Posting {
                            filing: new.filing,
                            ..old.clone()
                        }
            }
            _ => true,
        }
    }

    pub(super) fn file(&mut self, id: MemberId, posting: &Posting, present: bool) {
        let (node, tree) = (posting.queue.node, &mut self.indexes);
        let Some(queue) = tree.queues.get_mut(node.0 as usize) else {
            return;
        };
        self.editions[node.0 as usize] += 1;
        if present {
            self.ledgers.post(node, &posting.charge, posting.ledgers);
        } else {
            self.ledgers.unpost(node, &posting.charge, posting.ledgers);
        }
        match (posting.pinned, present) {
            (true, true) => queue.pinned.add_all(&posting.charge),
            (true, false) => queue.pinned.remove_all(&posting.charge),
            (false, _) => {}
        }
        if posting.local != LocalId::default() && posting.ledgers.contains(Ledger::Settled) {
            let held = queue.by_local.entry(posting.local).or_default();
            match present {
                true => held.add_all(&posting.charge),
                false => held.remove_all(&posting.charge),
            }
            if held.is_empty() {
                queue.by_local.remove(&posting.local);
            }
        }
        let (running, priority) = match posting.filing {
            Filing::Line {
                class,
                rank,
                favoured,
                kept_waiting,
            } => {
                let head = queue.line.head_of(class);
                if present {
                    queue.line.insert(class, rank);
                } else {
                    queue.line.remove(class, rank);
                }
                file(&mut queue.kept_waiting, id, present && kept_waiting);
                file(&mut tree.queues_with_line, node, !queue.line.is_empty());
                file(&mut tree.favoured, id, present && favoured);
                return (self.notes.stall_mut(node)).follow_head(head, queue.line.head_of(class));
            }
            Filing::Stop { since } => return file(&mut tree.stopping, (since, id), present),
            Filing::Place { since, rank } => {
                file(&mut queue.placed, rank, present);
                file(&mut tree.places, (since, id), present);
                (false, rank.priority.0)
            }
            Filing::Run {
                priority,
                overdraft,
                ..
            } => {
                file(&mut tree.overdrafts, id, present && overdraft);
                (true, priority)
            }
            Filing::Room { priority } => {
                file(&mut tree.rooms, id, present);
                (false, priority)
            }
        };
        let holding = Holding {
            running,
            priority,
            has_started: matches!(
                posting.filing,
                Filing::Run {
                    condition: (_, _, PodPhase::Running),
                    ..
                }
            ),
            member: Reverse(id),
        };
        queue.holders.set(holding, present);
        let count = tree.priorities.entry(priority).or_default();
        *count = count.saturating_add_signed(if present { 1 } else { -1 });
        if *count == 0 {
            tree.priorities.remove(&priority);
        }
        self.notes.stall_mut(node).outdate();
        self.notes.outdate_withheld();
    }

    /// The queue's settled or lasting usage has changed.
    pub(super) fn note_usage(&mut self, queue: NodeId) {
        self.editions[self.ledgers.branch(queue).0 as usize] += 1;
    }

    /// For a queue, it grows with each change to its line or its holders. For a child of the root,
    /// it also does when the settled or the lasting usage under it changes.
    pub fn edition(&self, node: NodeId) -> u64 {
        self.editions[node.0 as usize]
    }

    #[cfg(test)]
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        self.ledgers.has_usage_of(&other.ledgers) && self.indexes == other.indexes
    }

    pub(super) fn ledgers_mut(&mut self) -> &mut quota::Tree {
        &mut self.ledgers
    }

    pub(super) fn split(&mut self) -> (&quota::Tree, &mut Notes) {
        (&self.ledgers, &mut self.notes)
    }

    pub fn ledger(&self, ledger: Ledger) -> Trial<'_> {
        self.ledgers.ledger(ledger)
    }

    pub fn notes(&self) -> &Notes {
        &self.notes
    }

    /// The node must be one of the tree's queues.
    pub fn queue(&self, node: NodeId) -> &QueueBooks {
        &self.indexes.queues[node.0 as usize]
    }

    pub fn queues_with_line(&self) -> &BTreeSet<NodeId> {
        &self.indexes.queues_with_line
    }

    pub fn lowest_priority(&self) -> Option<i32> {
        self.indexes.priorities.keys().next().copied()
    }

    /// Oldest first.
    pub fn places(&self) -> &BTreeSet<(Step, MemberId)> {
        &self.indexes.places
    }

    pub fn stopping_after(&self, step: Step) -> impl Iterator<Item = MemberId> + '_ {
        let later = self.indexes.stopping.range((step, MemberId::MAX)..);
        later.map(|entry| entry.1)
    }

    pub fn rooms(&self) -> &BTreeSet<MemberId> {
        &self.indexes.rooms
    }

    /// Children with reserved room, and the replacements for members that a running gang has lost.
    pub fn favoured(&self) -> &BTreeSet<MemberId> {
        &self.indexes.favoured
    }

    pub fn overdrafts(&self) -> &BTreeSet<MemberId> {
        &self.indexes.overdrafts
    }
}

impl QueueBooks {
    pub fn line(&self) -> &Line {
        &self.line
    }

    pub fn holders(&self) -> &Holders {
        &self.holders
    }

    pub fn first_placed(&self) -> Option<MemberId> {
        Some(self.placed.first()?.member)
    }

    /// Those in line that a disruption budget keeps from the queue's own quota.
    pub fn kept_waiting(&self) -> &BTreeSet<MemberId> {
        &self.kept_waiting
    }

    /// A LocalQueue's part of the settled usage, in a queue that goes by past usage.
    pub fn held_by(&self, local: LocalId) -> Option<&Charge> {
        self.by_local.get(&local)
    }

    /// The part of the settled usage that may never be preempted.
    pub fn pinned(&self) -> &Charge {
        &self.pinned
    }
}
