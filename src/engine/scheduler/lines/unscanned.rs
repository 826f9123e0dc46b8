//! The queues that a pass has not scanned yet. In each cohort, the best forecast bids for them all.

use std::collections::BTreeSet;

use super::scan::is_stalled;
use crate::engine::ids::{FixedMap, NodeId};
use crate::engine::policy::assess::assess;
use crate::engine::policy::forecast::{Bid, Forecast, Free};
use crate::engine::policy::{Ask, Entrant, Mode, Offer, Verdict, View};

/// A forecast costs about as much as this many proofs that a line is stalled.
const PROOFS_PER_FORECAST: u8 = 8;
/// A cohort that has to bid more often in one pass has quota for many, and scans them all.
const MAX_BIDS: usize = 8;

/// By queue, for one tree. They outlast a pass.
#[derive(Default)]
pub struct Forecasts(Vec<Memo>);

#[derive(Default)]
struct Memo {
    /// The editions of the queue and of its branch, and the tree's lowest priority.
    basis: (u64, u64, Option<i32>),
    /// How often the line has been found stalled on this basis.
    proofs: u8,
    /// `Some(None)` for a line that cannot have one.
    forecast: Option<Option<Forecast>>,
}

pub struct Unscanned {
    /// By the node above the queues.
    cohorts: FixedMap<NodeId, Siblings>,
    /// Those whose last bid left out queues that can only withhold.
    with_starving: BTreeSet<NodeId>,
}

#[derive(Default)]
struct Siblings {
    queues: Vec<NodeId>,
    /// They can only withhold quota, and were left out of the last bid.
    starving: Vec<NodeId>,
    /// The one that is in the tournament, and whether its bid is certain.
    bidder: Option<(NodeId, bool)>,
    bids: usize,
}

/// What changes in the tournament when a cohort bids again.
#[derive(Default)]
pub struct Change {
    pub withdrawn: Option<NodeId>,
    pub bid: Option<(NodeId, Entrant)>,
    pub to_scan: Vec<NodeId>,
}

impl Forecasts {
    /// Makes the forecast current. Returns false, and makes none, if the line is stalled anyway.
    fn update(&mut self, view: &View, queue: NodeId, branch: NodeId, lowest: Option<i32>) -> bool {
        let basis = (
            view.books.edition(queue),
            view.books.edition(branch),
            lowest,
        );
        let memo = &mut self.0[queue.0 as usize];
        if memo.basis != basis {
            *memo = Memo {
                basis,
                ..Memo::default()
            };
        }
        if memo.forecast.is_none() {
            if memo.proofs < PROOFS_PER_FORECAST && is_stalled(view, queue) {
                memo.proofs += 1;
                return false;
            }
            memo.forecast = Some(Forecast::of(view, queue));
        }
        true
    }

    fn get(&self, queue: NodeId) -> Option<&Forecast> {
        self.0[queue.0 as usize].forecast.as_ref()?.as_ref()
    }
}

impl Unscanned {
    pub fn new(view: &View, forecasts: &mut Forecasts) -> Self {
        (forecasts.0).resize_with(view.tree.queues().len(), Memo::default);
        let mut cohorts = FixedMap::<NodeId, Siblings>::default();
        for &queue in view.books.queues_with_line() {
            let siblings = cohorts.entry(above(view, queue)).or_default();
            siblings.queues.push(queue);
        }
        Self {
            cohorts,
            with_starving: BTreeSet::new(),
        }
    }

    pub fn cohorts(&self) -> Vec<NodeId> {
        self.cohorts.keys().copied().collect()
    }

    pub fn take_cohorts_with_starving(&mut self) -> BTreeSet<NodeId> {
        std::mem::take(&mut self.with_starving)
    }

    /// With whether its bid is certain.
    pub fn bidder(&self, cohort: NodeId) -> Option<(NodeId, bool)> {
        self.cohorts.get(&cohort)?.bidder
    }

    /// The cohort's bidder is about to be scanned.
    pub fn take_bidder(&mut self, forecasts: &mut Forecasts, cohort: NodeId) {
        if let Some(siblings) = self.cohorts.get_mut(&cohort)
            && let Some((queue, is_certain)) = siblings.bidder.take()
        {
            siblings.queues.retain(|other| *other != queue);
            // An uncertain forecast may date from when another share was higher. Kept, it would
            // cause a needless scan in every pass.
            forecasts.0[queue.0 as usize]
                .forecast
                .take_if(|_| !is_certain);
        }
    }

    /// Queues that can neither move nor withhold drop out for the rest of the pass.
    pub fn bid(
        &mut self,
        view: &View,
        forecasts: &mut Forecasts,
        cohort: NodeId,
        heeds_starving: bool,
    ) -> Change {
        let mut change = Change::default();
        let Some(siblings) = self.cohorts.get_mut(&cohort) else {
            return change;
        };
        change.withdrawn = siblings.bidder.take().map(|(queue, _)| queue);
        let mut queues = std::mem::take(&mut siblings.queues);
        if heeds_starving {
            queues.append(&mut siblings.starving);
        }
        let (limits, lowest) = (view.tree.limits(), view.books.lowest_priority());
        // A queue with no cohort has nobody to compete with.
        if view.tree.queue(cohort).is_some() || queues.is_empty() {
            change.to_scan = queues;
            return change;
        }
        let branch = limits.parent(cohort).map(|_| limits.branch(cohort));
        queues.retain(|queue| forecasts.update(view, *queue, branch.unwrap_or(*queue), lowest));

        siblings.bids += 1;
        let (free, mut best) = (Free::of(view), None::<(NodeId, Bid)>);
        for queue in queues {
            let Some(forecast) = forecasts.get(queue) else {
                change.to_scan.push(queue);
                continue;
            };
            let bid = forecast.bid(view, &free);
            debug_assert!(is_borne_out(view, queue, bid.as_ref()));
            match bid {
                None => {}
                Some(bid) if !bid.may_move() && !heeds_starving => siblings.starving.push(queue),
                Some(_) if siblings.bids > MAX_BIDS => change.to_scan.push(queue),
                Some(bid) => {
                    siblings.queues.push(queue);
                    if best.as_ref().is_none_or(|best| bid.beats(&best.1)) {
                        best = Some((queue, bid));
                    }
                }
            }
        }
        (self.with_starving).extend((!siblings.starving.is_empty()).then_some(cohort));
        siblings.bidder = best.as_ref().map(|(queue, bid)| (*queue, bid.is_certain()));
        change.bid = best.map(|(queue, bid)| (queue, bid.entrant()));
        change
    }
}

/// The queue's cohort, or the queue itself if it has none.
pub fn above(view: &View, queue: NodeId) -> NodeId {
    view.tree.limits().parent(queue).unwrap_or(queue)
}

/// Whether assessing every head shows nothing that the bid has ruled out.
fn is_borne_out(view: &View, queue: NodeId, bid: Option<&Bid>) -> bool {
    let mut heads = view.books.queue(queue).line().heads();
    let first_offer = heads.find_map(|head| {
        match assess(view, &Ask::new(view, head.member, queue, Mode::InTurn)) {
            Verdict::Fits(offer) | Verdict::Preempts(offer, _) => Some((head, offer)),
            Verdict::Blocked(_) => None,
        }
    });
    let is_expected = |(head, offer): (_, Offer)| {
        bid.filter(|bid| bid.may_move()).is_some_and(|bid| {
            let expected = bid.entrant();
            let is_same = (expected.height, &expected.charge) == (offer.height, &offer.charge);
            !bid.is_certain() || expected.rank < head || (expected.rank == head && is_same)
        })
    };
    first_offer.is_none_or(is_expected) || view.model.roster.has_met_stale_id()
}
