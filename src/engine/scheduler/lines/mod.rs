//! Serves the lines of one tree. Each queue offers its next workload that can move, and a
//! tournament decides whose turn it is.
//!
//! A queue first enters with a bid from its forecast, and is scanned only once that has won.

mod clocks;
mod scan;
mod unscanned;
mod withholding;

use std::collections::BTreeSet;

use scan::{Moves, Scan, is_stalled};
pub use unscanned::Forecasts;
use unscanned::{Unscanned, above};

use super::Scheduler;
use crate::engine::books::Notes;
use crate::engine::ids::{FixedMap, NodeId, QueueId, TreeId};
use crate::engine::policy::{Tournament, Verdict};

/// After starving queues have been called in this often in one pass, they stay in the tournament.
const MAX_CALLS_FOR_STARVING: usize = 8;

struct Pass<'a> {
    scheduler: &'a mut Scheduler,
    tree: TreeId,
    tournament: Tournament,
    scans: FixedMap<NodeId, Scan>,
    unscanned: Unscanned,
    forecasts: Forecasts,
    /// Every level of the tree ranks entrants alike, so a hopeful bid cannot hide a better entrant.
    has_one_order: bool,
    /// Whether queues that can only withhold quota take part. They matter only to a borrower.
    heeds_starving: bool,
    calls_for_starving: usize,
    moves: Moves,
    has_preempted: bool,
    /// The queues in which somebody has lost a place.
    requeued: BTreeSet<NodeId>,
}

pub fn serve(scheduler: &mut Scheduler, tree: TreeId) {
    let mut forecasts = scheduler.forecasts.remove(&tree).unwrap_or_default();
    let Some(view) = scheduler.view(tree) else {
        return;
    };
    let root = view.tree.limits().root();
    let has_one_order = !view.is_fair() && view.tree.time(root).is_none();
    let unscanned = Unscanned::new(&view, &mut forecasts);
    drop(view);
    let mut pass = Pass {
        scheduler,
        tree,
        tournament: Tournament::default(),
        scans: FixedMap::default(),
        unscanned,
        forecasts,
        has_one_order,
        heeds_starving: false,
        calls_for_starving: 0,
        moves: Moves::default(),
        has_preempted: false,
        requeued: BTreeSet::new(),
    };
    if pass.run(root).is_some() {
        pass.scheduler.model.books.note(tree, Notes::end_pass);
    }
    pass.scheduler.forecasts.insert(tree, pass.forecasts);
}

impl Pass<'_> {
    /// `None` if it has stopped early. The tree has changed then, so it gets another pass.
    fn run(&mut self, root: NodeId) -> Option<()> {
        for cohort in self.unscanned.cohorts() {
            self.bid(cohort)?;
            self.settle_round(cohort)?;
        }
        while let Some(queue) = self.tournament.winner(root) {
            let cohort = above(&self.scheduler.view(self.tree)?, queue);
            if self.scans.contains_key(&queue) {
                self.take_turn(queue)?;
            } else {
                self.follow_up_bid(cohort, queue)?;
            }
            self.settle_round(cohort)?;
        }
        Some(())
    }

    /// Enters the best bid of the cohort's unscanned queues, in place of the last.
    fn bid(&mut self, cohort: NodeId) -> Option<()> {
        let view = self.scheduler.view(self.tree)?;
        let change = (self.unscanned).bid(&view, &mut self.forecasts, cohort, self.heeds_starving);
        let bidder = change.bid.as_ref().map(|bid| bid.0);
        if let Some(queue) = change.withdrawn.filter(|queue| Some(*queue) != bidder) {
            self.tournament.enter(&view, queue, None);
        }
        if let Some((queue, entrant)) = change.bid {
            self.tournament.enter(&view, queue, Some(entrant));
        }
        drop(view);
        (change.to_scan.into_iter()).try_for_each(|queue| self.scan_on(queue))
    }

    /// The queue's bid has won. It is scanned unless the moves since then have changed that.
    fn follow_up_bid(&mut self, cohort: NodeId, queue: NodeId) -> Option<()> {
        let bid_of = |pass: &Self| {
            let (bidder, _) = pass.unscanned.bidder(cohort)?;
            let entrant = pass.tournament.entrant(bidder)?;
            Some((bidder, entrant.rank, entrant.height))
        };
        let winning = bid_of(self);
        self.bid(cohort)?;
        match bid_of(self) == winning {
            true => self.scan_bidder(cohort, queue),
            false => Some(()),
        }
    }

    /// An uncertain bid must not stand for its cohort where the next round goes by another order.
    fn settle_round(&mut self, cohort: NodeId) -> Option<()> {
        while !self.has_one_order
            && let Some((queue, false)) = self.unscanned.bidder(cohort)
            && self.tournament.winner(cohort) == Some(queue)
        {
            self.scan_bidder(cohort, queue)?;
        }
        Some(())
    }

    fn scan_bidder(&mut self, cohort: NodeId, queue: NodeId) -> Option<()> {
        self.unscanned.take_bidder(&mut self.forecasts, cohort);
        self.scan_on(queue)?;
        self.bid(cohort)
    }

    /// Enters the queue's next workload, if it has one.
    fn scan_on(&mut self, node: NodeId) -> Option<()> {
        let (tree, mut entrant) = (self.tree, None);
        if !is_stalled(&self.scheduler.view(tree)?, node) {
            let scan = self.scans.entry(node).or_insert_with(|| {
                (self.scheduler.model.books).note(tree, |notes| notes.set_halted_by(node, None));
                Scan::new(QueueId { tree, node })
            });
            entrant = scan.next_entrant(self.scheduler, self.moves);
        }
        (self.tournament).enter(&self.scheduler.view(tree)?, node, entrant);
        Some(())
    }

    fn take_turn(&mut self, queue: NodeId) -> Option<()> {
        let (verdict, is_current) = self.scans.get(&queue)?.verdict(self.moves)?;
        let fits = matches!(verdict, Verdict::Fits(_));
        // Those that were passed over come first for what the victims leave, and one that lost its
        // place is back in front.
        if (fits && self.has_preempted) || self.requeued.contains(&queue) {
            return None;
        }
        let view = self.scheduler.view(self.tree)?;
        let offer = match verdict {
            Verdict::Fits(offer) => Some(offer),
            // One part of a request may take free quota while another preempts.
            Verdict::Preempts(offer, _) => {
                Some(offer).filter(|own| own.sets.len() > 1 || view.queue(queue).groups.len() > 1)
            }
            Verdict::Blocked(_) => None,
        };
        let borrows = offer.is_some_and(|own| !view.settled.within_nominal(queue, &own.charge));
        drop(view);
        if borrows && is_current && !self.heeds_starving {
            let cohorts = self.unscanned.take_cohorts_with_starving();
            if !cohorts.is_empty() {
                (self.heeds_starving, self.calls_for_starving) =
                    (true, self.calls_for_starving + 1);
                return cohorts.into_iter().try_for_each(|cohort| {
                    self.bid(cohort)?;
                    self.settle_round(cohort)
                });
            }
        }

        let (scan, rank) = (
            self.scans.get_mut(&queue)?,
            self.tournament.entrant(queue)?.rank,
        );
        let mut lightened = Vec::new();
        if let Some(verdict) = scan.take_verdict(self.scheduler, rank, self.moves) {
            self.moves.count(&verdict);
            self.heeds_starving &= self.calls_for_starving >= MAX_CALLS_FOR_STARVING;
            if let Verdict::Preempts(_, plan) = &verdict {
                self.has_preempted = true;
                let displaced = plan.victims.iter().filter(|one| one.idle);
                self.requeued.extend(displaced.map(|one| one.queue));
            }
            lightened = scan.make_move(self.scheduler, rank, verdict);
        }
        self.scan_on(queue)?;
        let view = self.scheduler.view(self.tree)?;
        (lightened.into_iter()).for_each(|other| self.tournament.replay(&view, other));
        Some(())
    }
}
