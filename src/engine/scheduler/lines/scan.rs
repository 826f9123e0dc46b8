//! Walks one queue's line, and offers each workload in turn that can move or must withhold quota.

use std::collections::BTreeSet;

use super::clocks::{be_patient, look_again, wait_for_age};
use super::withholding::withhold;
use crate::engine::books::{Needs, Notes, Position};
use crate::engine::ids::{NodeId, QueueId};
use crate::engine::model::Model;
use crate::engine::policy::assess::assess;
use crate::engine::policy::history::{self, Turn};
use crate::engine::policy::preemption::{Obstacles, objection, rule};
use crate::engine::policy::withholding::withholds;
use crate::engine::policy::{Ask, Block, Entrant, Mode, Verdict, View, stall};
use crate::engine::quota::Charge;
use crate::engine::roster::Rank;
use crate::engine::scheduler::Scheduler;
use crate::engine::scheduler::places::{accept, rehearse_eviction};

/// How far a pass has come in one queue's line.
pub(super) struct Scan {
    queue: QueueId,
    cursor: Option<Rank>,
    /// Pods that do not head their class but deserve a look of their own.
    /// Where past usage sets the order, every head is among them.
    extra: BTreeSet<Turn>,
    /// The verdict on the queue's entrant, and how far the pass had come by then.
    pending: Option<(Verdict, Moves)>,
    /// The workload whose plan the look ahead rejected. That is costly, so only a winner gets one.
    objected_to: Option<Rank>,
    /// Why it failed. This holds only until the next move.
    objection: Option<Box<(Charge, Obstacles)>>,
    kept_waiting: bool,
}

/// What a pass has done so far.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Moves {
    places: usize,
    withholdings: usize,
}

impl Moves {
    pub fn count(&mut self, verdict: &Verdict) {
        match verdict {
            Verdict::Blocked(_) => self.withholdings += 1,
            _ => self.places += 1,
        }
    }

    /// What other queues withhold does not bear on a workload that is short anyway.
    fn outdate(self, verdict: &Verdict, then: Self) -> bool {
        match verdict {
            Verdict::Blocked(_) => self.places != then.places,
            _ => self != then,
        }
    }
}

/// Whether provably nothing in the queue can move, or needs quota withheld for it.
pub(super) fn is_stalled(view: &View, queue: NodeId) -> bool {
    // A clock of patience is stopped by the scan that finds no cause for it.
    let is_stalled =
        view.books.queue(queue).kept_waiting().is_empty() && stall::is_stalled(view, queue);
    debug_assert!(!is_stalled || is_blocked_but_for_newcomers(view, queue));
    is_stalled
}

fn is_blocked_but_for_newcomers(view: &View, queue: NodeId) -> bool {
    let needs = view.books.notes().stall(queue).needs();
    let newcomers = BTreeSet::from_iter(
        needs
            .into_iter()
            .flat_map(|needs| needs.newcomers_after(None)),
    );
    let mut others = view
        .books
        .queue(queue)
        .line()
        .heads()
        .filter(|head| !newcomers.contains(head));
    let is_blocked = |head: Rank| {
        let verdict = assess(view, &Ask::new(view, head.member, queue, Mode::Scan));
        matches!(&verdict, Verdict::Blocked(block) if withholds(view, head.member, queue, block).is_none())
    };
    others.all(is_blocked) || view.model.roster.has_met_stale_id()
}

impl Scan {
    pub fn new(queue: QueueId) -> Self {
        Self {
            queue,
            cursor: None,
            extra: BTreeSet::new(),
            pending: None,
            objected_to: None,
            objection: None,
            kept_waiting: false,
        }
    }

    /// Moves on to the queue's next workload that can move or must withhold quota.
    pub fn next_entrant(&mut self, scheduler: &mut Scheduler, moves: Moves) -> Option<Entrant> {
        let QueueId { tree, node } = self.queue;
        let newcomers_only = scheduler.view(tree).is_some_and(|view| {
            let is_bound = view.books.queue(node).kept_waiting().is_empty()
                && stall::binds_all_but_newcomers(&view, node);
            debug_assert!(!is_bound || is_blocked_but_for_newcomers(&view, node));
            is_bound
        });
        while let Some(rank) = self.advance(&scheduler.model, newcomers_only) {
            let objection = (self.objection.take()).filter(|_| self.objected_to == Some(rank));
            let ask = |view: &View| Ask {
                objection,
                ..self.ask(view, rank)
            };
            let stands_in_line = scheduler.model.books.line_of(rank.member).is_some();
            let view = scheduler.view(tree).filter(|_| stands_in_line);
            let Some(verdict) = view.map(|view| assess(&view, &ask(&view))) else {
                scheduler.model.roster.vouch_for(rank.member);
                continue;
            };
            let (charge, height) = match &verdict {
                Verdict::Fits(offer) => (offer.charge.clone(), offer.height),
                Verdict::Preempts(offer, plan) => {
                    self.kept_waiting |= plan.overrides_budget();
                    (offer.charge.clone(), offer.height)
                }
                Verdict::Blocked(block) => {
                    let entry = scheduler.view(tree).and_then(|view| {
                        let charge = withholds(&view, rank.member, node, block)?;
                        Some((charge.clone(), view.settled.borrow_height(node, charge)))
                    });
                    let Some(entry) = entry else {
                        self.pass_over(scheduler, rank, block);
                        continue;
                    };
                    entry
                }
            };
            self.pending = Some((verdict, moves));
            return Some(Entrant {
                rank,
                charge,
                height,
            });
        }
        self.finish(scheduler, newcomers_only);
        None
    }

    /// The verdict on the entrant, and whether it still holds after these moves.
    pub fn verdict(&self, moves: Moves) -> Option<(&Verdict, bool)> {
        let (verdict, then) = self.pending.as_ref()?;
        Some((verdict, !moves.outdate(verdict, *then)))
    }

    /// The entrant's turn has come. Without a verdict that may be acted on, it enters again.
    pub fn take_verdict(
        &mut self,
        scheduler: &Scheduler,
        rank: Rank,
        moves: Moves,
    ) -> Option<Verdict> {
        let pending = self.pending.take().filter(|(verdict, then)| {
            !moves.outdate(verdict, *then) && self.is_sound(scheduler, rank, verdict)
        });
        self.extra
            .extend(pending.is_none().then(|| Turn::from(rank)));
        Some(pending?.0)
    }

    fn ask(&self, view: &View, rank: Rank) -> Ask {
        Ask {
            looks_ahead: self.objected_to == Some(rank),
            ..Ask::new(view, rank.member, self.queue.node, Mode::Scan)
        }
    }

    fn is_sound(&mut self, scheduler: &Scheduler, rank: Rank, verdict: &Verdict) -> bool {
        let (Verdict::Preempts(offer, plan), Some(view)) =
            (verdict, scheduler.view(self.queue.tree))
        else {
            return true;
        };
        let ask = self.ask(&view, rank);
        if !ask.looks_ahead
            && let Some(obstacles) = objection(&view, &ask, &offer.charge, plan)
        {
            self.objected_to = Some(rank);
            self.objection = Some(Box::new((offer.charge.clone(), obstacles)));
            return false;
        }
        true
    }

    fn advance(&mut self, model: &Model, newcomers_only: bool) -> Option<Rank> {
        let (books, node) = (model.books.tree(self.queue.tree)?, self.queue.node);
        let (line, needs) = (books.queue(node).line(), books.notes().stall(node).needs());
        let head_after = |cursor| match needs.filter(|_| newcomers_only) {
            Some(needs) => needs.newcomers_after(cursor).next(),
            None => line.head_after(cursor),
        };
        if self.cursor.is_none()
            && model
                .config
                .tree(self.queue.tree)?
                .is_usage_based(self.queue.node)
        {
            self.extra.extend(line.heads().map(Turn::from));
            self.cursor = Some(Rank::LAST);
        }
        loop {
            let head = head_after(self.cursor).map(Turn::from);
            let next = head.into_iter().chain(self.extra.first().copied()).min()?;
            self.extra.remove(&next);
            self.cursor = self.cursor.max(Some(next.rank));
            // Each admission sends its LocalQueue further back.
            match history::turn(model, self.queue, next.rank) {
                turn if turn == next => return Some(next.rank),
                turn => self.extra.insert(turn),
            };
        }
    }

    /// The rest of the line is blocked.
    fn finish(&self, scheduler: &mut Scheduler, newcomers_only: bool) {
        let QueueId { tree, node } = self.queue;
        let books = scheduler
            .model
            .books
            .tree(tree)
            .filter(|_| !self.kept_waiting);
        for id in books
            .map(|books| books.queue(node).kept_waiting().clone())
            .unwrap_or_default()
        {
            scheduler.model.move_to(id, Position::IN_LINE);
        }
        let stall = scheduler.view(tree).and_then(|view| {
            let stall = view.books.notes().stall(node);
            let is_due = stall.is_outdated()
                || (!newcomers_only && stall.needs().is_some_and(Needs::is_carried_over));
            is_due.then(|| stall::examine(&view, node, newcomers_only))
        });
        if let Some(stall) = stall {
            (scheduler.model.books).note(tree, |notes| *notes.stall_mut(node) = stall);
        }
    }

    /// Returns the queues that lost usage.
    pub fn make_move(
        &mut self,
        scheduler: &mut Scheduler,
        rank: Rank,
        verdict: Verdict,
    ) -> Vec<NodeId> {
        let lightened = match &verdict {
            Verdict::Preempts(offer, plan) => {
                let QueueId { tree, node } = self.queue;
                scheduler
                    .model
                    .books
                    .note(tree, |notes| match plan.spares_budgets() {
                        true => notes.end_budget_run(node),
                        false => {
                            (notes.budget_run_mut(node)).extend(&offer.charge, &plan.out_of_budget)
                        }
                    });
                plan.victims.iter().map(|victim| victim.queue).collect()
            }
            Verdict::Fits(_) => Vec::new(),
            Verdict::Blocked(block) => {
                withhold(scheduler, rank.member, self.queue, block);
                self.pass_over(scheduler, rank, block);
                return Vec::new();
            }
        };
        // The next of its class becomes a head behind the cursor, unless a blocked head stays in front.
        self.extra.extend(
            classmates_after(&scheduler.model, rank)
                .next()
                .map(Turn::from),
        );
        accept(scheduler, verdict);
        lightened
    }

    fn pass_over(&mut self, scheduler: &mut Scheduler, rank: Rank, block: &Block) {
        let (model, id) = (&mut scheduler.model, rank.member);
        if !block.is_about_amounts() {
            model.books.note(self.queue.tree, Notes::heed_details);
        }
        if let Block::Short { obstacles, .. } = block {
            (obstacles.refused.iter()).for_each(|victim| rehearse_eviction(model, *victim));
            if obstacles.owed {
                self.kept_waiting = true;
                be_patient(model, self.queue, rank);
            }
            if let Some(origin) = model.roster[id]
                .ticket()
                .origin
                .as_ref()
                .filter(|_| obstacles.chain)
            {
                scheduler.claims.count_prevented_loop(origin);
            }
        }
        let QueueId { tree, node } = self.queue;
        let is_strict =
            (model.config.queue(self.queue)).is_some_and(|queue| queue.spec.strict_fifo);
        wait_for_age(model, id, block);
        if is_strict && block.halts_line() {
            look_again(model, self.queue, history::next_look(model, self.queue));
            (model.books).note(tree, |notes| notes.set_halted_by(node, Some(id)));
            self.extra.clear();
            self.cursor = Some(Rank::LAST);
        } else if block.is_personal() {
            let (roster, chain) = (&model.roster, rule::chain(model, id));
            let differs = |other: &Rank| {
                !roster[other.member].has_owner_of(&roster[id])
                    || rule::chain(model, other.member) != chain
            };
            self.extra
                .extend(classmates_after(model, rank).find(differs).map(Turn::from));
        }
    }
}

pub(super) fn classmates_after(
    model: &Model,
    rank: Rank,
) -> impl DoubleEndedIterator<Item = Rank> + '_ {
    let classmates = model.books.line_of(rank.member).and_then(|(queue, class)| {
        let line = model.books.tree(queue.tree)?.queue(queue.node).line();
        Some(line.classmates_after(class, rank))
    });
    classmates.into_iter().flatten()
}
