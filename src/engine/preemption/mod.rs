//! Chooses victims. Plans are made against the settled ledger and change nothing.

mod budgets;
mod candidate;
mod classic;
mod eligibility;
mod fair;
mod search;
mod shortlist;
mod sources;

pub use budgets::{Budgets, Spending};
pub use candidate::{Candidate, Target};
use search::{Leeway, Search};
use shortlist::Shortlist;

use super::State;
use super::pods::PodId;
use super::quota::{Charge, Ledger, NodeId};
use super::spec::Reclaim;
use super::timers::Timer;
use crate::api::Name;

pub struct Ask<'a> {
    pub queue: NodeId,
    /// The pod whose priority and age count.
    pub leader: PodId,
    pub members: &'a [PodId],
}

pub struct Plan {
    pub victims: Vec<Candidate>,
    /// The preemptor's borrow height once the victims are gone.
    pub height: u32,
    pub spares_own_queue: bool,
}

/// Why no plan was found.
#[derive(Clone, Default)]
pub struct Hindrance {
    /// The request is one that may preempt at all.
    pub entitled: bool,
    /// Pods of the same owner, or a parent, were passed over; or the pod is a rollout's surplus.
    pub kinship: bool,
    /// Only the chain stands in the way.
    pub chain: bool,
    /// The namespace and name of a budget that stands in the way.
    pub budget: Option<(Name, Name)>,
    /// Pods that were passed over because their eviction was refused.
    pub refused: Vec<PodId>,
    /// Budgets are keeping borrowed quota from its owner.
    pub owed: bool,
}

impl Hindrance {
    pub fn absorb(&mut self, other: Self) {
        self.kinship |= other.kinship;
        self.chain |= other.chain;
        self.owed |= other.owed;
        self.budget = self.budget.take().or(other.budget);
        self.refused.extend(other.refused);
    }
}

impl Plan {
    pub fn overrides_budget(&self) -> bool {
        self.victims.iter().any(|victim| victim.over_budget)
    }

    fn spares_budgets(&self) -> bool {
        self.victims.iter().all(|victim| victim.spending.is_empty())
    }
}

impl State {
    pub fn plan(&mut self, ask: &Ask, charge: &Charge) -> Result<Plan, Hindrance> {
        let contested = self.forest.shortfall(ask.queue, charge, Ledger::Settled);
        if !self.may_preempt(ask.queue, charge, &contested) {
            return Err(Hindrance::default());
        }
        let mut length = self.settings.shortlist;
        loop {
            let mut hindrance = Hindrance {
                entitled: true,
                ..Hindrance::default()
            };
            let shortlist = self.shortlist(ask, charge, &contested, length, &mut hindrance);
            let is_complete = shortlist.is_complete();
            if !shortlist.candidates.is_empty() && self.is_surplus(ask.leader, ask.queue) {
                hindrance.kinship = true;
                return Err(hindrance);
            }
            let outcome = self.plan_among(ask, charge, &contested, shortlist, hindrance);
            // A shortlist never decides that a pod must wait or that a budget must give way, and
            // it grows once in search of victims that no budget covers.
            let will_do = |plan: &Plan| {
                plan.spares_budgets()
                    || (length > self.settings.shortlist && !plan.overrides_budget())
            };
            if is_complete || outcome.as_ref().is_ok_and(will_do) {
                return outcome;
            }
            length = length.saturating_mul(8);
        }
    }

    fn plan_among(
        &mut self,
        ask: &Ask,
        charge: &Charge,
        contested: &Charge,
        shortlist: Shortlist,
        mut hindrance: Hindrance,
    ) -> Result<Plan, Hindrance> {
        let mut candidates = shortlist.candidates;
        if candidates.is_empty() {
            return Err(hindrance);
        }

        let patient = self.kept_waiting_since.get(&self.queues[ask.queue].name);
        let out_of_patience =
            patient.is_some_and(|since| self.now >= *since + self.settings.budget_patience);
        let chained = candidates.iter().any(|candidate| candidate.chained);
        let budgeted = candidates
            .iter()
            .any(|candidate| !candidate.spending.is_empty());
        let mut search = Search::new(
            &mut self.forest,
            ask.queue,
            charge,
            contested.clone(),
            &mut candidates,
        );
        let strategies = self.settings.fair_sharing.as_deref();
        let policy = self.queues[ask.queue].spec.preemption;
        let attempt = |search: &mut Search, leeway: Leeway| {
            let run = |search: &mut Search| match strategies {
                Some(strategies) => search.fair(strategies),
                None => search.classic(policy, shortlist.more_elsewhere),
            };
            // A queue that ends within its nominal quota is bound by no chain.
            let unbound = Leeway {
                ignore_chain: true,
                end_within_nominal: true,
                ..leeway
            };
            if chained && search.is_within_nominal() {
                return search.attempt(unbound, run);
            }
            search
                .attempt(leeway, run)
                .or_else(|| chained.then(|| search.attempt(unbound, run)).flatten())
        };

        if let Some(plan) = attempt(&mut search, Leeway::default()) {
            return Ok(plan);
        }
        (hindrance.budget, hindrance.refused) = search.take_obstacles();
        if budgeted
            && let Some(plan) = attempt(
                &mut search,
                Leeway {
                    override_budgets: true,
                    ..Leeway::default()
                },
            )
        {
            if out_of_patience {
                return Ok(plan);
            }
            hindrance.owed = true;
        }
        if chained {
            hindrance.chain = attempt(
                &mut search,
                Leeway {
                    ignore_chain: true,
                    ..Leeway::default()
                },
            )
            .is_some();
            hindrance.kinship = true;
        }
        Err(hindrance)
    }

    /// A request that must borrow may preempt only where a policy says so.
    fn may_preempt(&self, queue: NodeId, charge: &Charge, contested: &Charge) -> bool {
        let policy = self.queues[queue].spec.preemption;
        let fair = self.settings.fair_sharing.is_some() && policy.reclaim != Reclaim::Never;
        let owned = |(pair, _)| {
            let amount = charge.get(pair);
            let cover = || {
                self.forest
                    .lowest_cover(queue, &Charge::from_iter([(pair, amount)]))
            };
            amount <= self.forest.quota(queue, pair)
                || cover().is_some_and(|node| self.forest.parent(node).is_some())
        };
        fair || policy.borrow_threshold.is_some() || contested.iter().all(owned)
    }

    /// Starts the clock on a budget that keeps borrowed quota from this queue.
    pub fn be_patient(&mut self, queue: NodeId) {
        let name = &self.queues[queue].name;
        if !self.kept_waiting_since.contains_key(name) {
            self.kept_waiting_since.insert(name.clone(), self.now);
            self.timers.set(
                Timer::Patience(name.clone()),
                self.now + self.settings.budget_patience,
            );
        }
    }
}
