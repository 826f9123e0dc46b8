//! One pass over one tree: first the pods whose quota is theirs already, then the lines.

use std::collections::BTreeSet;
use std::mem::take;

use rustc_hash::FxHashMap;

use super::tournament::{Entrant, Tournament};
use super::{Block, Leave, Verdict};
use crate::engine::State;
use crate::engine::pods::{PodId, Standing};
use crate::engine::queues::{Rank, Withheld};
use crate::engine::quota::{Charge, Ledger, NodeId};
use crate::engine::requests::Task;
use crate::engine::spec::Reclaim;

/// How far a pass has come in one queue's line.
#[derive(Default)]
struct Scan {
    cursor: Option<Rank>,
    /// Pods that do not head their class but deserve a look of their own.
    extra: BTreeSet<Rank>,
    /// The queue's entrant, and how many moves the pass had made when it was assessed.
    pending: Option<(Verdict, usize)>,
    kept_waiting: bool,
}

impl State {
    pub fn run_pass(&mut self, root: NodeId) {
        for queue in take(&mut self.queues.tree_mut(root).withholding) {
            for withheld in take(&mut self.queues[queue].withheld) {
                self.forest
                    .unpost(queue, &withheld.charge, Ledger::Withheld);
            }
        }
        self.settle_overdrafts(root);
        self.recheck_places(root);
        self.release_places(root);
        self.serve_favoured(root);
        self.serve_heirs(root);
        self.serve_lines(root);
        self.serve_surges(root);
    }

    /// The queue in whose line the pod stands.
    pub fn line_of(&self, id: PodId) -> Option<NodeId> {
        let link = self.pods.get(id)?.links.quota.as_ref()?;
        matches!(link.standing, Standing::Line { .. }).then_some(link.queue)
    }

    fn serve_favoured(&mut self, root: NodeId) {
        for id in self.queues.tree(root).favoured.clone() {
            let Some(queue) = self.line_of(id) else {
                continue;
            };
            let leave = Leave {
                overtake: true,
                credit: self.room_in_parent(id),
                ..Leave::default()
            };
            // A child that needs more than its parent reserved waits its turn for the rest.
            if let Verdict::Fits(offer) = self.assess(id, queue, leave)
                && (offer.credit.is_empty() == self.pods[id].gang().is_some())
                && (offer.credit.is_empty() || offer.charge.is_empty())
            {
                self.place(&offer, None, None);
            }
        }
    }

    fn serve_lines(&mut self, root: NodeId) {
        let mut tournament = Tournament::new(self.settings.fair_sharing.is_some());
        let mut scans = FxHashMap::<NodeId, Scan>::default();
        let mut moves = 0;
        let queues: Vec<NodeId> = self
            .queues
            .tree(root)
            .queues_with_line
            .iter()
            .copied()
            .collect();
        for queue in queues {
            let mut scan = Scan::default();
            self.queues[queue].halted_by = None;
            if let Some(entrant) = self.scan_on(queue, &mut scan, moves) {
                tournament.enter(&mut self.forest, queue, Some(entrant));
                scans.insert(queue, scan);
            }
        }

        while let Some(queue) = tournament.winner(root) {
            let (Some(scan), Some(entrant)) = (scans.get_mut(&queue), tournament.entrant(queue))
            else {
                break;
            };
            let rank = entrant.rank;
            match scan.pending.take() {
                Some((verdict, assessed_at)) if assessed_at == moves => {
                    moves += 1;
                    for lightened in self.make_move(queue, scan, rank, verdict) {
                        tournament.replay(&mut self.forest, lightened);
                    }
                }
                // Others have moved since; the pod enters again with a fresh verdict.
                _ => _ = scan.extra.insert(rank),
            }
            let entrant = self.scan_on(queue, scan, moves);
            tournament.enter(&mut self.forest, queue, entrant);
        }
    }

    /// Returns the queues that lost usage.
    fn make_move(
        &mut self,
        queue: NodeId,
        scan: &mut Scan,
        rank: Rank,
        verdict: Verdict,
    ) -> Vec<NodeId> {
        let lightened = match &verdict {
            Verdict::Preempts(_, plan) => plan.victims.iter().map(|victim| victim.queue).collect(),
            Verdict::Fits(_) => Vec::new(),
            Verdict::Blocked(block) => {
                self.withhold(rank.pod, queue, block);
                self.pass_over(queue, scan, rank, block);
                return Vec::new();
            }
        };
        // The next of its class becomes a head behind the cursor, unless a blocked head stays in front.
        scan.extra
            .extend(self.next_classmate(queue, rank, |_| true));
        self.accept(verdict);
        lightened
    }

    /// Moves on to the queue's next pod that can move or must withhold quota.
    fn scan_on(&mut self, queue: NodeId, scan: &mut Scan, moves: usize) -> Option<Entrant> {
        if self.is_stalled(queue) {
            debug_assert!(
                self.next_entrant(queue, &mut Scan::default(), moves)
                    .is_none()
            );
        } else if let entrant @ Some(_) = self.next_entrant(queue, scan, moves) {
            return entrant;
        }
        self.examine_stall(queue);
        if !scan.kept_waiting && !self.kept_waiting_since.is_empty() {
            self.kept_waiting_since.remove(&self.queues[queue].name);
        }
        None
    }

    fn next_entrant(&mut self, queue: NodeId, scan: &mut Scan, moves: usize) -> Option<Entrant> {
        loop {
            let head = self.queues[queue].line.head_after(scan.cursor);
            let rank = head.into_iter().chain(scan.extra.first().copied()).min()?;
            scan.extra.remove(&rank);
            scan.cursor = scan.cursor.max(Some(rank));
            if self.line_of(rank.pod).is_none() {
                continue;
            }
            let leave = Leave {
                brief: true,
                ..Leave::in_turn(self.room_in_parent(rank.pod))
            };
            let verdict = self.assess(rank.pod, queue, leave);
            let (charge, height) = match &verdict {
                Verdict::Fits(offer) => (offer.charge.clone(), offer.height),
                Verdict::Preempts(offer, plan) => {
                    scan.kept_waiting |= plan.overrides_budget();
                    (offer.charge.clone(), offer.height)
                }
                Verdict::Blocked(block) => match self.withholds(rank.pod, queue, block) {
                    Some(charge) => (charge.clone(), self.forest.borrow_height(queue, charge)),
                    None => {
                        self.pass_over(queue, scan, rank, block);
                        continue;
                    }
                },
            };
            scan.pending = Some((verdict, moves));
            return Some(Entrant {
                rank,
                charge,
                height,
            });
        }
    }

    fn pass_over(&mut self, queue: NodeId, scan: &mut Scan, rank: Rank, block: &Block) {
        if let Block::Short { hindrance, .. } = block {
            for &id in &hindrance.refused {
                if let Some(at) = self.pods[id]
                    .standing_refusal()
                    .and_then(|refusal| refusal.retry_at)
                {
                    self.outbox.submit_at(Task::RehearseEviction(id), at);
                }
            }
            if hindrance.owed {
                scan.kept_waiting = true;
                self.be_patient(queue);
            }
            if hindrance.chain {
                self.count_prevented_loop(rank.pod);
            }
        }
        // A pod that can never run does not halt its queue, not even a strict one.
        if self.queues[queue].spec.strict_fifo && !block.is_permanent() {
            self.queues[queue].halted_by = Some(rank.pod);
            scan.extra.clear();
            scan.cursor = Some(Rank::LAST);
        } else if block.is_personal() {
            let (pod, chain) = (&self.pods[rank.pod], self.chain(rank.pod));
            let differs =
                |other| self.pods[other].owner() != pod.owner() || self.chain(other) != chain;
            scan.extra.extend(self.next_classmate(queue, rank, differs));
        }
    }

    fn next_classmate(
        &self,
        queue: NodeId,
        rank: Rank,
        wanted: impl Fn(PodId) -> bool,
    ) -> Option<Rank> {
        let Standing::Line { class, .. } = self.pods[rank.pod].links.quota.as_ref()?.standing
        else {
            return None;
        };
        self.queues[queue]
            .line
            .classmates_after(class, rank)
            .find(|other| wanted(other.pod))
    }

    /// The charge of a blocked pod that others may not overtake: a strict queue's head that could
    /// not take back what others borrow, or a pod that has been overtaken for too long and whose
    /// way will clear by itself.
    fn withholds<'a>(&self, id: PodId, queue: NodeId, block: &'a Block) -> Option<&'a Charge> {
        let Block::Short { charge, hindrance } = block else {
            return None;
        };
        let spec = &self.queues[queue].spec;
        let guards_nominal =
            spec.strict_fifo && hindrance.entitled && spec.preemption.reclaim != Reclaim::Any;
        let starves = || {
            self.now.since(self.pods[id].ticket.history.queued_at) >= spec.max_bypass.0
                && self.forest.fits(queue, charge, Ledger::Lasting)
                && self.queues[queue].withheld_for(charge).is_none()
        };
        (guards_nominal || starves()).then_some(charge)
    }

    fn withhold(&mut self, pod: PodId, queue: NodeId, block: &Block) {
        let Block::Short { charge, .. } = block else {
            return;
        };
        let forest = &self.forest;
        let borrows = !forest.within_nominal(queue, charge);
        let capped = |(pair, amount): (_, i128)| {
            let unused = forest.unused(queue, pair);
            let limit = forest.borrowing_limit(queue, pair).filter(|_| borrows);
            (
                pair,
                limit.map_or(amount, |limit| amount.min(unused + limit)),
            )
        };
        let short = forest.shortfall(queue, charge, Ledger::Settled);
        let charge: Charge = charge.iter().map(capped).collect();
        self.forest.post(queue, &charge, Ledger::Withheld);
        if self.queues[queue].withheld.is_empty() {
            self.queues.tree_mut(queue).withholding.push(queue);
        }
        self.queues[queue]
            .withheld
            .push(Withheld { pod, charge, short });
    }
}
