//! Decides which queue's pod goes next. Queues compete within their cohort, and each cohort sends
//! its winner up, so a change in one queue costs one path of the tree.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::View;
use super::history::{self, Score};
use crate::engine::ids::{FixedMap, NodeId};
use crate::engine::quota::{Charge, Share};
use crate::engine::roster::Rank;

#[derive(Clone)]
pub struct Entrant {
    pub rank: Rank,
    pub charge: Charge,
    pub height: u32,
}

/// Lower goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Standing {
    height: u32,
    /// Past usage comes here, unless a borrower may evict and so undo that order.
    leading_past: Score,
    share: Share,
    priority: Reverse<i32>,
    past: Score,
    rank: Rank,
    queue: NodeId,
}

#[derive(Default)]
pub struct Tournament {
    entrants: FixedMap<NodeId, Entrant>,
    /// Per cohort, the winners of its children.
    rounds: FixedMap<NodeId, BTreeSet<Standing>>,
    /// Per node, what it sent up.
    sent: FixedMap<NodeId, Standing>,
}

impl Tournament {
    pub fn entrant(&self, queue: NodeId) -> Option<&Entrant> {
        self.entrants.get(&queue)
    }

    pub fn enter(&mut self, view: &View, queue: NodeId, entrant: Option<Entrant>) {
        let known = match entrant {
            Some(entrant) => {
                self.entrants.insert(queue, entrant);
                true
            }
            None => self.entrants.remove(&queue).is_some(),
        };
        if known {
            self.replay(view, queue);
        }
    }

    /// The queue whose entrant wins under `node`.
    pub fn winner(&self, node: NodeId) -> Option<NodeId> {
        match self.rounds.get(&node) {
            Some(round) => round.first().map(|standing| standing.queue),
            None => self.entrants.contains_key(&node).then_some(node),
        }
    }

    /// Plays the rounds above a queue again, after its entrant or its usage has changed.
    pub fn replay(&mut self, view: &View, queue: NodeId) {
        let mut node = queue;
        while let Some(parent) = view.tree.limits().parent(node) {
            let standing = self
                .winner(node)
                .map(|winner| Standing::of(view, node, winner, &self.entrants[&winner]));
            let round = self.rounds.entry(parent).or_default();
            if let Some(old) = self.sent.remove(&node) {
                round.remove(&old);
            }
            round.extend(standing);
            self.sent.extend(standing.map(|standing| (node, standing)));
            node = parent;
        }
    }
}

impl Standing {
    /// With fair sharing, the height that a plan would reach does not count.
    pub(super) fn lowered(self, view: &View, height: u32) -> Self {
        match view.is_fair() {
            true => self,
            false => Self { height, ..self },
        }
    }

    /// Of the queue's entrant, when `node` sends it up.
    pub(super) fn of(view: &View, node: NodeId, queue: NodeId, entrant: &Entrant) -> Self {
        let Entrant {
            rank,
            charge,
            height,
        } = entrant;
        let (height, share) = if view.is_fair() {
            let admitted = view.settled.with(queue, charge);
            (
                admitted.borrows_any(node, charge).into(),
                admitted.share(node),
            )
        } else {
            (*height, Share::ZERO)
        };
        let past = history::of_child(view, node);
        Self {
            height,
            leading_past: if view.tree.lets_borrowers_evict(view.is_fair()) {
                Score::default()
            } else {
                past
            },
            share,
            priority: rank.priority,
            past,
            rank: *rank,
            queue,
        }
    }
}
