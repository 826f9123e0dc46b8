//! What a scan of a queue's line would find, for any amount of free quota at the root.
//!
//! All queues of a tree compete for what comes free, but only one gets it. A forecast is read in a
//! few comparisons, so a pass need scan only the queue that is about to win. It holds until the
//! queue changes, or the usage of the root's child that it is under, or the tree's lowest priority.

use super::preemption::rule;
use super::stall::{tightest_charges, within_reach};
use super::tournament::Standing;
use super::{Entrant, View, flavors, history};
use crate::api::Time;
use crate::engine::books::Class;
use crate::engine::ids::{NodeId, QueueId};
use crate::engine::quota::{Charge, Share};
use crate::engine::roster::Rank;

/// A line with more requests than this has only the coarser proof of [`super::stall`].
pub(super) const MAX_REQUESTS: usize = 16;

/// In the order of the line.
pub struct Forecast(Vec<Request>);

/// The head of one class, or its part in one of the flavors that it may get.
///
/// Each `Option<Charge>` is an amount of the root's quota. `None` is more than there can ever be.
struct Request {
    /// With less than this free, it can neither fit nor preempt.
    to_move: Option<Charge>,
    /// That holds only while no child of the root has a higher share than this.
    share_floor: Option<Share>,
    starves_at: Time,
    /// Quota is withheld for it only if this much is free once all pods that can end have ended.
    to_withhold: Option<Charge>,
    /// With this much free it surely fits. `None` also where more than amounts decide.
    to_fit: Option<Charge>,
    /// The part of that which is borrowed, and so must not be withheld for others.
    to_borrow: Charge,
    entrant: Entrant,
    standing: Standing,
    /// No plan brings its borrow height below this.
    least_height: u32,
}

/// What the root has left at one moment.
pub struct Free {
    root: NodeId,
    settled: Charge,
    unwithheld: Charge,
    lasting: Charge,
}

/// The entrant that a scan would give, or one that it could not beat.
pub struct Bid<'a> {
    request: &'a Request,
    height: u32,
    standing: Standing,
    is_certain: bool,
    may_move: bool,
}

impl Free {
    pub fn of(view: &View) -> Self {
        let ledgers = view.settled.tree();
        Self {
            root: ledgers.root(),
            settled: view.settled.free(),
            unwithheld: view.books.notes().with_withheld(ledgers).free(),
            lasting: view.lasting().free(),
        }
    }
}

impl Forecast {
    /// `None` if more than ranks and amounts decide the line's order, or if it is too varied.
    pub fn of(view: &View, queue: NodeId) -> Option<Self> {
        let (model, books, own) = (view.model, view.books.queue(queue), view.queue(queue));
        let cohort = view.tree.limits().parent(queue)?;
        let is_plain = !own.spec.strict_fifo
            && books.kept_waiting().is_empty()
            && !view.tree.is_usage_based(queue)
            && !view.tree.is_usage_based(cohort)
            && books.line().heads().nth(MAX_REQUESTS).is_none();
        let mut requests = is_plain.then(Vec::new)?;
        let id = QueueId {
            tree: view.id,
            node: queue,
        };
        let has_allowance = history::allowances(model, id).next().is_some();
        let mut victims = None;
        for head in books.line().heads() {
            let (_, Class::Alike { pods, priority, .. }) = model.books.line_of(head.member)? else {
                return None;
            };
            victims.take_if(|(known, _)| *known != priority);
            let (_, frees) =
                &*victims.get_or_insert_with(|| (priority, within_reach(view, queue, priority)));
            let request = |charge, is_whole| {
                Request::new(view, queue, head, charge, frees.as_ref(), is_whole)
            };
            let demand = model.roster[head.member].demand();
            match flavors::only_charge(&model.settings, own, demand, pods as usize) {
                Some(charge) => requests.push(request(charge, !has_allowance)),
                None => {
                    let parts = tightest_charges(view, queue, head.member)?.into_iter();
                    requests.extend(parts.map(|part| request(part, false)));
                }
            }
        }
        requests.shrink_to_fit();
        (requests.len() <= MAX_REQUESTS).then_some(Self(requests))
    }

    /// `None` if nothing in the line can move, or needs quota withheld for it.
    pub fn bid(&self, view: &View, free: &Free) -> Option<Bid<'_>> {
        let (mut best, mut is_certain, mut may_move) = (None::<Bid>, true, false);
        // A scan stops at the first request that withholds or fits.
        let mut has_stopped = false;
        for request in &self.0 {
            if has_stopped
                && is_certain
                && best
                    .as_ref()
                    .is_some_and(|first| first.request.blocks(request))
            {
                continue;
            }
            let (height, stops) = if request.is_short(view, free) {
                let withholds = view.model.now >= request.starves_at
                    && is_within(&request.to_withhold, &free.lasting);
                if !withholds {
                    continue;
                }
                (request.entrant.height, request.to_fit.is_some())
            } else if is_within(&request.to_fit, &free.settled) {
                if request.to_borrow.exceeds(&free.unwithheld) {
                    continue;
                }
                may_move = true;
                (request.entrant.height, true)
            } else {
                may_move = true;
                (request.least_height, false)
            };
            if !has_stopped {
                let standing = request.standing.lowered(view, height);
                if best.as_ref().is_none_or(|best| standing < best.standing) {
                    best = Some(Bid {
                        request,
                        height,
                        standing,
                        is_certain,
                        may_move,
                    });
                }
                is_certain &= stops;
                has_stopped = stops;
            }
            if has_stopped && may_move {
                break;
            }
        }
        best.map(|best| Bid {
            is_certain,
            may_move,
            ..best
        })
    }
}

impl Request {
    /// `frees` is the most that victims in its own queue could free, if that is known.
    fn new(
        view: &View,
        queue: NodeId,
        rank: Rank,
        charge: Charge,
        frees: Option<&Charge>,
        is_whole: bool,
    ) -> Self {
        let (settled, limits) = (&view.settled, view.tree.limits());
        let own = frees.unwrap_or(&charge);
        let stays_home = |contested: &Charge| {
            rule::reach(view, queue, rank.priority.0, &charge, contested, own).is_empty()
        };
        let net = charge.minus(own);
        // The fewer pairs are contested, the further it may reach.
        let always_stays_home = stays_home(&Charge::default());
        let decisive: Charge = (net.iter())
            .filter(|entry| always_stays_home || stays_home(&Charge::from_iter([*entry])))
            .collect();
        let to_fit = settled.draw(queue, &charge).filter(|_| is_whole);
        let borrowed = settled.overshoot(queue, &charge);
        let least_height = match always_stays_home {
            true => settled.borrow_height(queue, &net),
            false => 0,
        };
        let height = settled.borrow_height(queue, &charge);
        let to_withhold = view.lasting().draw(queue, &charge);
        let entrant = Entrant {
            rank,
            charge,
            height,
        };
        Self {
            to_move: settled.draw(queue, &decisive),
            share_floor: (view.is_fair() && !always_stays_home)
                .then(|| settled.with(queue, &net).share(limits.branch(queue))),
            starves_at: rank.queued_at + view.queue(queue).spec.max_bypass.0,
            to_withhold,
            to_borrow: to_fit
                .as_ref()
                .map(|all| all.among(&borrowed))
                .unwrap_or_default(),
            to_fit,
            standing: Standing::of(view, queue, queue, &entrant),
            entrant,
            least_height,
        }
    }

    /// Whether `later` needs every pair that this request does, and so must wait behind it.
    fn blocks(&self, later: &Self) -> bool {
        (self.entrant.charge.iter()).all(|(pair, _)| later.entrant.charge.get(pair) > 0)
    }

    fn is_short(&self, view: &View, free: &Free) -> bool {
        !is_within(&self.to_move, &free.settled)
            && (self.share_floor)
                .is_none_or(|floor| view.settled.highest_share_under(free.root) <= floor)
    }
}

fn is_within(needed: &Option<Charge>, free: &Charge) -> bool {
    needed.as_ref().is_some_and(|needed| !needed.exceeds(free))
}

impl Bid<'_> {
    pub fn entrant(&self) -> Entrant {
        Entrant {
            height: self.height,
            ..self.request.entrant.clone()
        }
    }

    /// Among queues of one cohort.
    pub fn beats(&self, other: &Self) -> bool {
        self.standing < other.standing
    }

    /// If not, a scan may give an entrant that does worse, or none.
    pub fn is_certain(&self) -> bool {
        self.is_certain
    }

    /// If not, all that a scan could do is withhold quota.
    pub fn may_move(&self) -> bool {
        self.may_move
    }
}
