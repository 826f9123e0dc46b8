//! Looks ahead, so that nobody is evicted for a workload that would not keep its place.
//!
//! The victims are supposed back in line, whoever would recreate them, and the lines are played
//! forward by the same rules that decide. Nothing here depends on recognising a successor.

use std::cell::RefCell;

use super::Plan;
use super::candidate::{Basis, Candidate};
use crate::engine::ids::{FixedSet, MemberId, Members, NodeId};
use crate::engine::policy::assess::assess;
use crate::engine::policy::{Ask, Entrant, Mode, Tournament, Verdict, View, stall};
use crate::engine::quota::{Charge, Share, Trial};
use crate::engine::roster::Rank;

/// A claimant that lasts this many moves is taken to last.
const MAX_MOVES: usize = 16;
/// Besides the queues that a move touches, the lines of this many are played, the nearest first.
const MAX_BYSTANDERS: usize = 16;
/// How many different requests of each line are played.
const MAX_CLASSES: usize = 8;

/// How the holders of a supposed state differ from those in the books.
#[derive(Default)]
pub struct Supposed {
    pub gone: FixedSet<MemberId>,
    /// Oldest first.
    pub arrived: Vec<Candidate>,
    /// Under each cohort. Every workload in every line asks, and the answer holds for one move.
    highest_shares: RefCell<Vec<(NodeId, Share)>>,
}

impl Supposed {
    pub(super) fn highest_share_under(&self, settled: &Trial, cohort: NodeId) -> Share {
        let mut known = self.highest_shares.borrow_mut();
        let found = known.iter().find(|entry| entry.0 == cohort).copied();
        let entry =
            found.unwrap_or_else(|| *known.push_mut((cohort, settled.highest_share_under(cohort))));
        entry.1
    }
}

struct Line {
    queue: NodeId,
    /// By rank, each with its quorum.
    waiting: Vec<(Rank, Members)>,
    /// The books' proof that it is blocked no longer applies.
    is_touched: bool,
}

struct Game<'a> {
    view: &'a View<'a>,
    settled: Trial<'a>,
    holders: Supposed,
    lines: Vec<Line>,
}

struct Move {
    queue: NodeId,
    rank: Rank,
    quorum: Members,
    charge: Charge,
    victims: Vec<Candidate>,
}

/// The queue whose workload would displace this one, were the plan carried out.
pub fn displacer(view: &View, ask: &Ask, charge: &Charge, plan: &Plan) -> Option<NodeId> {
    if takes_back_its_own(plan) {
        return None;
    }
    let mut game = Game {
        view,
        settled: view.settled.fork(),
        holders: Supposed::default(),
        lines: Vec::new(),
    };
    for queue in bystanders(view, ask.queue) {
        game.line(queue);
    }
    game.play(Move {
        queue: ask.queue,
        rank: view.model.roster[ask.leader].rank(ask.leader),
        quorum: ask.quorum.clone(),
        charge: charge.clone(),
        victims: plan.victims.clone(),
    });
    for _ in 0..MAX_MOVES {
        let next = game.next_move()?;
        if (next.victims.iter()).any(|victim| victim.members.contains(&ask.leader)) {
            return Some(next.queue);
        }
        game.play(next);
    }
    None
}

/// Whether the plan only takes back what the queue or its cohort is guaranteed. A look ahead never
/// stops such a plan.
fn takes_back_its_own(plan: &Plan) -> bool {
    let mut others = (plan.victims.iter()).filter(|victim| victim.basis != Basis::OwnQueue);
    plan.height == 0
        || (others.clone().next().is_some()
            && others.all(|victim| victim.basis == Basis::Hierarchy))
}

fn bystanders(view: &View, own: NodeId) -> Vec<NodeId> {
    let (limits, with_line) = (view.tree.limits(), view.books.queues_with_line());
    let (mut found, mut side) = (Vec::new(), own);
    for junction in limits.path(own).skip(1) {
        let mut open = vec![limits.children(junction).iter()];
        while let Some(children) = open.last_mut().filter(|_| found.len() < MAX_BYSTANDERS) {
            match children.next() {
                None => _ = open.pop(),
                Some(child) if *child == side => {}
                Some(child) if with_line.contains(child) => found.push(*child),
                Some(child) => open.push(limits.children(*child).iter()),
            }
        }
        side = junction;
    }
    found
}

impl Game<'_> {
    fn line(&mut self, queue: NodeId) -> &mut Line {
        let known = self.lines.iter().position(|line| line.queue == queue);
        let index = known.unwrap_or(self.lines.len());
        if known.is_none() {
            let heads = self
                .view
                .books
                .queue(queue)
                .line()
                .heads()
                .take(MAX_CLASSES);
            self.lines.push(Line {
                queue,
                waiting: heads.map(|rank| in_line(self.view, rank)).collect(),
                is_touched: false,
            });
        }
        &mut self.lines[index]
    }

    fn join(&mut self, queue: NodeId, waiter: (Rank, Members)) {
        let line = self.line(queue);
        line.is_touched = true;
        if let Err(index) = line
            .waiting
            .binary_search_by_key(&waiter.0, |other| other.0)
        {
            line.waiting.insert(index, waiter);
        }
    }

    fn play(
        &mut self,
        Move {
            queue,
            rank,
            quorum,
            charge,
            victims,
        }: Move,
    ) {
        let (view, roster) = (self.view, &self.view.model.roster);
        self.holders.highest_shares.get_mut().clear();
        for victim in victims {
            self.settled.remove(victim.queue, &victim.frees);
            self.holders.gone.extend(victim.members.iter().copied());
            (self.holders.arrived).retain(|other| other.members != victim.members);
            let workload = roster.workload(victim.members[0]);
            let mut quorum = victim.members.clone();
            quorum.retain(|id| workload.has(*id) && roster[*id].pods() > 0);
            if let Some(&leader) = quorum.first() {
                self.join(victim.queue, (roster[leader].rank(leader), quorum));
            }
        }
        let line = self.line(queue);
        line.is_touched = true;
        line.waiting.retain(|waiter| waiter.0 != rank);
        // The backlog supplies the next of its kind, unless this one has had its turn before.
        let is_new = !self.holders.gone.contains(&rank.member);
        let class = view.model.books.line_of(rank.member).filter(|_| is_new);
        let behind = class.and_then(|(_, class)| {
            view.books
                .queue(queue)
                .line()
                .classmates_after(class, rank)
                .next()
        });
        if let Some(behind) = behind {
            self.join(queue, in_line(view, behind));
        }
        self.settled.add(queue, &charge);
        let order = self.holders.gone.len() + self.holders.arrived.len();
        (self.holders.arrived).push(Candidate::supposed(view, queue, quorum, charge, order));
    }

    fn next_move(&self) -> Option<Move> {
        let view = View {
            supposed: Some(&self.holders),
            ..self.view.supposing(self.settled.fork())
        };
        let mut tournament = Tournament::default();
        let mut moves = Vec::new();
        for line in &self.lines {
            if !line.is_touched && stall::cannot_move(&view, line.queue) {
                continue;
            }
            if let Some((next, height)) = first_move(&view, line) {
                let (rank, charge) = (next.rank, next.charge.clone());
                tournament.enter(
                    &view,
                    line.queue,
                    Some(Entrant {
                        rank,
                        charge,
                        height,
                    }),
                );
                moves.push(next);
            }
        }
        let winner = tournament.winner(view.tree.limits().root())?;
        moves.into_iter().find(|next| next.queue == winner)
    }
}

fn in_line(view: &View, rank: Rank) -> (Rank, Members) {
    let workload = view.model.roster.workload(rank.member);
    (rank, Members::from_slice(workload.quorum()))
}

/// The move of the first workload in the line that fits or can preempt, and its borrow height.
fn first_move(view: &View, line: &Line) -> Option<(Move, u32)> {
    let queue = line.queue;
    for (rank, quorum) in &line.waiting {
        let ask = Ask {
            quorum: quorum.clone(),
            leader: rank.member,
            ..Ask::new(view, rank.member, queue, Mode::Supposed)
        };
        let (offer, victims) = match assess(view, &ask) {
            Verdict::Fits(offer) => (offer, Vec::new()),
            Verdict::Preempts(offer, plan) => (offer, plan.victims),
            Verdict::Blocked(block) if view.queue(queue).spec.strict_fifo && block.halts_line() => {
                break;
            }
            Verdict::Blocked(_) => continue,
        };
        let next = Move {
            queue,
            rank: *rank,
            quorum: ask.quorum,
            charge: offer.charge,
            victims,
        };
        return Some((next, offer.height));
    }
    None
}
