//! Serves the lines of one tree. Each queue offers its next workload that can move, and a
//! tournament decides whose turn it is.

use std::collections::BTreeSet;

use super::Scheduler;
use super::places::{accept, rehearse_eviction};
use crate::api::Time;
use crate::engine::books::{Needs, Notes, Position, Withheld};
use crate::engine::ids::{FixedMap, MemberId, NodeId, QueueId, TreeId};
use crate::engine::model::Model;
use crate::engine::policy::assess::assess;
use crate::engine::policy::history::{self, Turn};
use crate::engine::policy::preemption::{Obstacles, objection, rule};
use crate::engine::policy::{Ask, Block, Entrant, Mode, Tournament, Verdict, View, stall};
use crate::engine::quota::{Charge, Ledger};
use crate::engine::roster::Rank;
use crate::engine::spec::Reclaim;
use crate::engine::timers::Timer;

/// How far a pass has come in one queue's line.
struct Scan {
    queue: QueueId,
    cursor: Option<Rank>,
    /// Pods that do not head their class but deserve a look of their own.
    /// Where past usage sets the order, every head is among them.
    extra: BTreeSet<Turn>,
    /// The verdict on the queue's entrant, and how far the pass had come by then.
    pending: Option<(Verdict, Moves)>,
    /// Looking ahead is dear, so it is left until a plan's turn has come. This one's then failed.
    objected_to: Option<Rank>,
    /// Why it failed. This holds only until the next move.
    objection: Option<Box<(Charge, Obstacles)>>,
    kept_waiting: bool,
}

/// What a pass has done so far.
#[derive(Clone, Copy, Default, PartialEq)]
struct Moves {
    places: usize,
    withholdings: usize,
}

impl Moves {
    /// What other queues withhold does not bear on a workload that is short anyway.
    fn outdate(self, verdict: &Verdict, then: Self) -> bool {
        match verdict {
            Verdict::Blocked(_) => self.places != then.places,
            _ => self != then,
        }
    }
}

pub fn serve(scheduler: &mut Scheduler, tree: TreeId) {
    let Some(books) = scheduler.model.books.tree(tree) else {
        return;
    };
    let root = books.ledger(Ledger::Settled).tree().root();
    let queues: Vec<NodeId> = books.queues_with_line().iter().copied().collect();
    let mut tournament = Tournament::default();
    let mut scans = FixedMap::<NodeId, Scan>::default();
    let (mut moves, mut has_preempted, mut requeued) = (Moves::default(), false, BTreeSet::new());
    for node in skip_stalled(scheduler, tree, queues) {
        let mut scan = Scan::new(QueueId { tree, node });
        (scheduler.model.books).note(tree, |notes| notes.set_halted_by(node, None));
        if let Some(entrant) = scan.next_entrant(scheduler, moves)
            && let Some(view) = scheduler.view(tree)
        {
            tournament.enter(&view, node, Some(entrant));
            scans.insert(node, scan);
        }
    }
    while let Some(node) = tournament.winner(root)
        && let Some((scan, entrant)) = scans.get_mut(&node).zip(tournament.entrant(node))
    {
        let mut lightened = Vec::new();
        match scan.pending.take() {
            // Those that were passed over come first for what the victims leave, and one that lost
            // its place is back in front. The tree has changed, so it gets another pass.
            Some((Verdict::Fits(_), _)) if has_preempted => return,
            _ if requeued.contains(&node) => return,
            Some((verdict, then))
                if !moves.outdate(&verdict, then)
                    && scan.is_sound(scheduler, entrant.rank, &verdict) =>
            {
                match verdict {
                    Verdict::Blocked(_) => moves.withholdings += 1,
                    _ => moves.places += 1,
                }
                if let Verdict::Preempts(_, plan) = &verdict {
                    has_preempted = true;
                    requeued.extend(
                        plan.victims
                            .iter()
                            .filter(|one| one.idle)
                            .map(|one| one.queue),
                    );
                }
                lightened = scan.make_move(scheduler, entrant.rank, verdict);
            }
            // The workload enters again with a fresh verdict.
            _ => _ = scan.extra.insert(entrant.rank.into()),
        }
        let is_stalled = skip_stalled(scheduler, tree, vec![node]).is_empty();
        let entrant = match is_stalled {
            true => None,
            false => scan.next_entrant(scheduler, moves),
        };
        if let Some(view) = scheduler.view(tree) {
            (lightened.into_iter()).for_each(|queue| tournament.replay(&view, queue));
            tournament.enter(&view, node, entrant);
        }
    }
    scheduler.model.books.note(tree, Notes::end_pass);
}

/// Leaves out the queues in which provably nothing can move.
fn skip_stalled(scheduler: &Scheduler, tree: TreeId, mut queues: Vec<NodeId>) -> Vec<NodeId> {
    if let Some(view) = scheduler.view(tree) {
        queues.retain(|queue| {
            // A clock of patience is stopped by the scan that finds no cause for it.
            let is_stalled = view.books.queue(*queue).kept_waiting().is_empty()
                && stall::is_stalled(&view, *queue);
            debug_assert!(!is_stalled || is_blocked_but_for_newcomers(&view, *queue));
            !is_stalled
        });
    }
    queues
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
    fn new(queue: QueueId) -> Self {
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
    fn next_entrant(&mut self, scheduler: &mut Scheduler, moves: Moves) -> Option<Entrant> {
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
    fn make_move(
        &mut self,
        scheduler: &mut Scheduler,
        rank: Rank,
        verdict: Verdict,
    ) -> Vec<NodeId> {
        let lightened = match &verdict {
            Verdict::Preempts(_, plan) => plan.victims.iter().map(|victim| victim.queue).collect(),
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

fn classmates_after(model: &Model, rank: Rank) -> impl DoubleEndedIterator<Item = Rank> + '_ {
    let classmates = model.books.line_of(rank.member).and_then(|(queue, class)| {
        let line = model.books.tree(queue.tree)?.queue(queue.node).line();
        Some(line.classmates_after(class, rank))
    });
    classmates.into_iter().flatten()
}

/// Starts the clock on a budget that keeps the workload, and those like it behind it, from their
/// queue's own quota.
fn be_patient(model: &mut Model, queue: QueueId, rank: Rank) {
    let has_no_clock = |id: &MemberId| model.books[*id].position.kept_waiting_since().is_none();
    // Classmates join at the back, so those in front of one with a clock have theirs.
    let newcomers = classmates_after(model, rank).rev().map(|rank| rank.member);
    let mut waiting: Vec<MemberId> = newcomers.take_while(has_no_clock).collect();
    waiting.extend(Some(rank.member).filter(has_no_clock));
    if !waiting.is_empty() {
        let kept_waiting_since = Some(model.now);
        look_again(
            model,
            queue,
            Some(model.now + model.settings.budget_patience),
        );
        (waiting.into_iter())
            .for_each(|id| model.move_to(id, Position::InLine { kept_waiting_since }));
    }
}

/// Keeps the time for a workload whose victims are too young.
fn wait_for_age(model: &mut Model, id: MemberId, block: &Block) {
    let Some((queue, class)) = model.books.line_of(id) else {
        return;
    };
    let is_held_off = match block {
        Block::Short { obstacles, .. } => {
            look_again(model, queue, obstacles.next_of_age);
            obstacles.too_young_until.is_some()
        }
        // Its plan has to wait a moment, which must not make it begin again.
        Block::Deferred => (model.books.tree(queue.tree))
            .is_some_and(|books| books.notes().held_off_since(queue.node, class).is_some()),
        _ => false,
    };
    if is_held_off {
        let now = model.now;
        model
            .books
            .note(queue.tree, |notes| notes.hold_off(queue.node, class, now));
    }
}

fn look_again(model: &mut Model, queue: QueueId, at: Option<Time>) {
    if let Some((at, queue)) = at.and_then(|at| Some((at, model.config.queue(queue)?))) {
        model.timers.set(Timer::Queue(queue.name.clone()), at);
    }
}

/// The charge of a blocked workload that others may not overtake, provided that its way will clear
/// by itself: a strict queue's head that could not take back what others borrow, one that has
/// been overtaken for too long, or one that waits for its victims to come of age.
fn withholds<'a>(view: &View, id: MemberId, queue: NodeId, block: &'a Block) -> Option<&'a Charge> {
    let Block::Short { charge, obstacles } = block else {
        return None;
    };
    let (model, spec) = (view.model, &view.queue(queue).spec);
    let guards_nominal =
        spec.strict_fifo && obstacles.entitled && spec.preemption.reclaim != Reclaim::Any;
    let is_first = || view.books.notes().withheld_for(queue, charge).is_none();
    let starves = || {
        model.now.since(model.roster[id].ticket().history.queued_at) >= spec.max_bypass.0
            && is_first()
    };
    let awaits_end = (guards_nominal || starves()) && view.lasting().fits(queue, charge);
    (awaits_end || (obstacles.too_young_until.is_some() && is_first())).then_some(charge)
}

fn withhold(scheduler: &mut Scheduler, member: MemberId, queue: QueueId, block: &Block) {
    let (Block::Short { charge, .. }, Some(books)) =
        (block, scheduler.model.books.tree(queue.tree))
    else {
        return;
    };
    let (settled, node) = (books.ledger(Ledger::Settled), queue.node);
    let borrows = !settled.within_nominal(node, charge);
    let capped = |(pair, amount): (_, i128)| {
        let limit = settled
            .tree()
            .borrowing_limit(node, pair)
            .filter(|_| borrows);
        (
            pair,
            limit.map_or(amount, |limit| {
                amount.min(settled.unused(node, pair) + limit)
            }),
        )
    };
    let withheld = Withheld {
        member,
        short: settled.shortfall(node, charge),
        charge: charge.iter().map(capped).collect(),
    };
    drop(settled);
    scheduler.model.books.withhold(queue, withheld);
}
