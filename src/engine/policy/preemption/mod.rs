//! Chooses victims. Plans are made against the settled ledger and change nothing.

mod candidate;
mod classic;
mod fair;
mod foresight;
mod loss;
pub mod rule;
mod search;
mod shared;
mod shortlist;
pub mod size;
mod sources;
mod youth;

pub use candidate::{Candidate, is_evictable};
pub use foresight::Supposed;
use search::{Latitude, Search};
use shortlist::{Bounds, Shortlist};

use super::{Ask, Mode, View, rollouts, route};
use crate::api::{Name, Time};
use crate::engine::ids::{MemberId, NodeId};
use crate::engine::quota::Charge;

/// A look ahead asks who would go, and not whether a cheaper set exists.
const SUPPOSED_SHORTLIST: usize = 8;

pub struct Plan {
    pub victims: Vec<Candidate>,
    /// The preemptor's borrow height once the victims are gone.
    pub height: u32,
    pub spares_own_queue: bool,
    /// The pods that were passed over because their budgets allow no eviction.
    pub out_of_budget: Vec<MemberId>,
}

/// Why no plan was found.
#[derive(Clone, Default)]
pub struct Obstacles {
    /// The request is one that may preempt at all.
    pub entitled: bool,
    /// Pods of the same owner, or a parent, were passed over; or the pod is a rollout's surplus.
    pub kinship: bool,
    /// Only the chain stands in the way.
    pub chain: bool,
    /// The namespace and name of a budget that stands in the way.
    pub budget: Option<(Name, Name)>,
    /// Pods that were passed over because their eviction was refused.
    pub refused: Vec<MemberId>,
    /// Budgets are keeping borrowed quota from its owner.
    pub owed: bool,
    /// There is a plan, but a workload of this queue would then displace the preemptor.
    pub displacer: Option<NodeId>,
    /// There is a plan, but its record would be too large.
    pub unrecordable: bool,
    /// There is a plan, but its victims are too young until then.
    pub too_young_until: Option<Time>,
    /// When the next young candidate comes of age.
    pub next_of_age: Option<Time>,
}

impl Obstacles {
    pub fn are_about_amounts(&self) -> bool {
        let is_personal =
            self.kinship || self.chain || self.unrecordable || self.next_of_age.is_some();
        !is_personal && !self.owed && self.budget.is_none() && self.refused.is_empty()
    }

    pub fn absorb(&mut self, other: Self) {
        self.kinship |= other.kinship;
        self.chain |= other.chain;
        self.owed |= other.owed;
        self.unrecordable |= other.unrecordable;
        let earlier = |one: Option<Time>, other| one.into_iter().chain(other).min();
        self.too_young_until = earlier(self.too_young_until, other.too_young_until);
        self.next_of_age = earlier(self.next_of_age, other.next_of_age);
        self.displacer = self.displacer.or(other.displacer);
        self.budget = self.budget.take().or(other.budget);
        self.refused.extend(other.refused);
    }
}

impl Plan {
    pub fn overrides_budget(&self) -> bool {
        self.victims.iter().any(|victim| victim.over_budget)
    }

    pub fn spares_budgets(&self) -> bool {
        self.victims.iter().all(|victim| victim.spending.is_empty())
    }
}

/// `contested` is the part of `charge` that does not fit.
pub fn plan(
    view: &View,
    ask: &Ask,
    charge: &Charge,
    contested: &Charge,
) -> Result<Plan, Obstacles> {
    if let Some((_, obstacles)) = ask.objection.as_deref().filter(|known| known.0 == *charge) {
        return Err(obstacles.clone());
    }
    let plan = find_victims(view, ask, charge, contested)?;
    // A plan with a victim in flux is deferred, and made again before it is used.
    match ask.looks_ahead && !plan.victims.iter().any(|victim| victim.in_flux) {
        true => objection(view, ask, charge, &plan).map_or(Ok(plan), Err),
        false => Ok(plan),
    }
}

/// Why a plan that the policies allow is not to be carried out.
pub fn objection(view: &View, ask: &Ask, charge: &Charge, plan: &Plan) -> Option<Obstacles> {
    let longest_name = view.tree.longest_name();
    let unrecordable = !size::is_recordable(view.model, &ask.quorum, &plan.victims, longest_name);
    let displacer = foresight::displacer(view, ask, charge, plan);
    (unrecordable || displacer.is_some()).then(|| Obstacles {
        entitled: true,
        unrecordable,
        displacer,
        ..Obstacles::default()
    })
}

fn find_victims(
    view: &View,
    ask: &Ask,
    charge: &Charge,
    contested: &Charge,
) -> Result<Plan, Obstacles> {
    if !rule::may_preempt(view, ask.queue, charge, contested) {
        return Err(Obstacles::default());
    }
    if route::never_evicts(view.model, ask.leader) {
        return Err(Obstacles {
            // Jobs are in one class whatever their pods' policy will be.
            kinship: !view.model.roster[ask.leader].demand().never_evicts,
            ..Obstacles::default()
        });
    }
    let first_length = match ask.mode {
        Mode::Supposed => view.model.settings.shortlist.min(SUPPOSED_SHORTLIST),
        _ => view.model.settings.shortlist,
    };
    let run = view.books.notes().budget_run(ask.queue);
    let mut left_out = run
        .filter(|_| ask.mode == Mode::Scan)
        .and_then(|run| run.shortcut(charge));
    let mut length = first_length;
    loop {
        let mut obstacles = Obstacles {
            entitled: true,
            ..Obstacles::default()
        };
        let bounds = Bounds { length, left_out };
        let shortlist = shortlist::make(view, ask, charge, contested, bounds, &mut obstacles);
        let is_complete = shortlist.is_complete();
        if !shortlist.candidates.is_empty() && rollouts::is_surplus(view, ask.leader, ask.queue) {
            obstacles.kinship = true;
            return Err(obstacles);
        }
        let outcome = plan_among(view, ask, charge, contested, shortlist, obstacles);
        if left_out.take().is_some() {
            match outcome {
                Ok(plan) if !plan.overrides_budget() => return Ok(plan),
                _ => continue,
            }
        }
        // A shortlist never decides that a pod must wait or that a budget must give way, and
        // it grows once in search of victims that no budget covers.
        let will_do = |plan: &Plan| {
            plan.spares_budgets() || (length > first_length && !plan.overrides_budget())
        };
        if is_complete || outcome.as_ref().is_ok_and(will_do) {
            return outcome;
        }
        length = length.saturating_mul(8);
    }
}

fn plan_among(
    view: &View,
    ask: &Ask,
    charge: &Charge,
    contested: &Charge,
    shortlist: Shortlist,
    mut obstacles: Obstacles,
) -> Result<Plan, Obstacles> {
    let mut candidates = shortlist.candidates;
    if candidates.is_empty() {
        return Err(obstacles);
    }

    let patient = view.model.books[ask.leader].position.kept_waiting_since();
    let out_of_patience =
        patient.is_some_and(|since| view.model.now >= since + view.model.settings.budget_patience);
    let chained = candidates.iter().any(|candidate| candidate.chained);
    let next_of_age = candidates
        .iter()
        .filter_map(|candidate| candidate.young_until)
        .min();
    let budgeted = candidates
        .iter()
        .any(|candidate| !candidate.spending.is_empty());
    let mut search = Search::new(
        &view.settled,
        ask.queue,
        charge,
        contested.clone(),
        &mut candidates,
    );
    let strategies = view.model.settings.fair_sharing.as_deref();
    let policy = view.queue(ask.queue).spec.preemption;
    let attempt = |search: &mut Search, latitude: Latitude| {
        let run = |search: &mut Search| match strategies {
            Some(strategies) => search.fair(strategies),
            None => search.classic(policy, shortlist.more_elsewhere),
        };
        // A queue that ends within its nominal quota is bound by no chain.
        let unbound = Latitude {
            ignore_chain: true,
            end_within_nominal: true,
            ..latitude
        };
        if chained && search.is_within_nominal() {
            return search.attempt(unbound, run);
        }
        search
            .attempt(latitude, run)
            .or_else(|| chained.then(|| search.attempt(unbound, run)).flatten())
    };

    if let Some(plan) = attempt(&mut search, Latitude::default()) {
        return Ok(plan);
    }
    (obstacles.budget, obstacles.refused) = search.take_obstacles();
    if budgeted
        && let Some(plan) = attempt(
            &mut search,
            Latitude {
                override_budgets: true,
                ..Latitude::default()
            },
        )
    {
        if out_of_patience {
            return Ok(plan);
        }
        obstacles.owed = true;
    }
    if next_of_age.is_some() {
        let plan = attempt(
            &mut search,
            Latitude {
                ignore_youth: true,
                ..Latitude::default()
            },
        );
        obstacles.too_young_until = plan.and_then(|plan| {
            plan.victims
                .iter()
                .filter_map(|victim| victim.young_until)
                .max()
        });
        obstacles.next_of_age = next_of_age;
    }
    if chained {
        obstacles.chain = attempt(
            &mut search,
            Latitude {
                ignore_chain: true,
                ..Latitude::default()
            },
        )
        .is_some();
        obstacles.kinship = true;
    }
    Err(obstacles)
}
