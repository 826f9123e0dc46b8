//! Decides which queue's pod goes next. Queues compete within their cohort, and each cohort sends
//! its winner up, so a change in one queue costs one path of the tree.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::engine::ids::NodeId;
use crate::engine::quota::{Charge, Share, Trial};
use crate::engine::roster::Rank;

pub struct Entrant {
    pub rank: Rank,
    pub charge: Charge,
    pub height: u32,
}

/// Lower goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Standing {
    height: u32,
    share: Share,
    rank: Rank,
    queue: NodeId,
}

pub struct Tournament {
    fair: bool,
    entrants: FxHashMap<NodeId, Entrant>,
    /// Per cohort, the winners of its children.
    rounds: FxHashMap<NodeId, BTreeSet<Standing>>,
    /// Per node, what it sent up.
    sent: FxHashMap<NodeId, Standing>,
}

impl Tournament {
    pub fn new(fair: bool) -> Self {
        Self {
            fair,
            entrants: Default::default(),
            rounds: Default::default(),
            sent: Default::default(),
        }
    }

    pub fn entrant(&self, queue: NodeId) -> Option<&Entrant> {
        self.entrants.get(&queue)
    }

    pub fn enter(&mut self, settled: &Trial, queue: NodeId, entrant: Option<Entrant>) {
        let known = match entrant {
            Some(entrant) => {
                self.entrants.insert(queue, entrant);
                true
            }
            None => self.entrants.remove(&queue).is_some(),
        };
        if known {
            self.replay(settled, queue);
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
    pub fn replay(&mut self, settled: &Trial, queue: NodeId) {
        let mut node = queue;
        while let Some(parent) = settled.tree().parent(node) {
            let standing = self
                .winner(node)
                .map(|winner| self.standing(settled, node, winner));
            let round = self.rounds.entry(parent).or_default();
            if let Some(old) = self.sent.remove(&node) {
                round.remove(&old);
            }
            round.extend(standing);
            self.sent.extend(standing.map(|standing| (node, standing)));
            node = parent;
        }
    }

    fn standing(&self, settled: &Trial, node: NodeId, queue: NodeId) -> Standing {
        let Entrant {
            rank,
            charge,
            height,
        } = &self.entrants[&queue];
        let (height, share) = if self.fair {
            let admitted = settled.with(queue, charge);
            (
                admitted.borrows_any(node, charge).into(),
                admitted.share(node),
            )
        } else {
            (*height, Share::ZERO)
        };
        Standing {
            height,
            share,
            rank: *rank,
            queue,
        }
    }
}
