//! What classic and fair preemption share: taking candidates out of the ledger, choosing among
//! equals, trimming, and leaving the ledger as it was.

use super::candidate::{Basis, Candidate};
use super::{Plan, Spending};
use crate::api::Name;
use crate::api::preemption::Rule;
use crate::engine::pods::PodId;
use crate::engine::quota::{Charge, Forest, Ledger, NodeId};

/// Keeps a `Preemption` well below the size that etcd accepts.
const MAX_VICTIMS: usize = 1000;
/// How often a search starts over without a victim that would come straight back.
const MAX_RETRIES: usize = 4;

#[derive(Clone, Copy, Default)]
pub struct Leeway {
    pub ignore_chain: bool,
    pub end_within_nominal: bool,
    /// Only to give borrowed quota back to its owner.
    pub override_budgets: bool,
}

pub struct Search<'a> {
    pub(super) forest: &'a mut Forest,
    pub(super) queue: NodeId,
    pub(super) charge: &'a Charge,
    /// By how much each pair fell short at the start.
    pub(super) contested: Charge,
    pub(super) candidates: &'a mut [Candidate],
    pub(super) leeway: Leeway,
    /// The preemptor's queue must end within its nominal quota.
    pub(super) strict: bool,
    /// Out of the ledger, in the order of their removal.
    pub(super) removed: Vec<usize>,
    spent: Vec<Spending>,
    banned: Vec<usize>,
    budget_in_the_way: Option<(Name, Name)>,
    refused_in_the_way: Vec<PodId>,
}

impl<'a> Search<'a> {
    pub fn new(
        forest: &'a mut Forest,
        queue: NodeId,
        charge: &'a Charge,
        contested: Charge,
        candidates: &'a mut [Candidate],
    ) -> Self {
        Self {
            forest,
            queue,
            charge,
            contested,
            candidates,
            leeway: Leeway::default(),
            strict: false,
            removed: Vec::new(),
            spent: Vec::new(),
            banned: Vec::new(),
            budget_in_the_way: None,
            refused_in_the_way: Vec::new(),
        }
    }

    /// `run` leaves a sufficient, trimmed and legal set removed, or returns false.
    pub fn attempt(&mut self, leeway: Leeway, run: impl Fn(&mut Self) -> bool) -> Option<Plan> {
        self.leeway = leeway;
        self.banned.clear();
        for _ in 0..=MAX_RETRIES {
            let found = run(self);
            let boomerang = self
                .removed
                .clone()
                .into_iter()
                .find(|index| found && self.comes_straight_back(*index));
            let plan = (found && boomerang.is_none()).then(|| self.plan());
            self.restore_all();
            match boomerang {
                Some(index) => self.banned.push(index),
                None => return plan.flatten(),
            }
        }
        None
    }

    /// Evicting for a borrower is pointless when the victim's queue may reclaim from it at once.
    fn comes_straight_back(&mut self, index: usize) -> bool {
        let victim = &self.candidates[index];
        let (queue, contested) = (self.queue, &self.contested);
        victim.retaliates
            && self.forest.within_nominal(victim.queue, &victim.frees)
            && self.forest.supposing(queue, self.charge, |forest| {
                forest
                    .path_below(queue, victim.junction)
                    .all(|node| forest.borrows_any(node, contested))
            })
    }

    fn plan(&self) -> Option<Plan> {
        let mut spent = Vec::new();
        let mut victims = Vec::new();
        for &index in &self.removed {
            let mut victim = self.candidates[index].clone();
            victim.over_budget = victim.refused.is_some() || overspent(&victim, &spent).is_some();
            if victim.over_budget && victim.rule != Rule::InCohortReclamation {
                return None;
            }
            if !victim.over_budget {
                victim
                    .spending
                    .iter()
                    .for_each(|one| one.clone().add_to(&mut spent));
            }
            victims.push(victim);
        }
        Some(Plan {
            spares_own_queue: victims.iter().all(|victim| victim.basis != Basis::OwnQueue),
            height: self.forest.borrow_height(self.queue, self.charge),
            victims,
        })
    }

    pub fn take_obstacles(&mut self) -> (Option<(Name, Name)>, Vec<PodId>) {
        (
            self.budget_in_the_way.take(),
            std::mem::take(&mut self.refused_in_the_way),
        )
    }

    pub fn is_within_nominal(&self) -> bool {
        self.forest.within_nominal(self.queue, self.charge)
    }

    /// What must still be freed. Only victims in the preemptor's own queue bring it down to nominal.
    fn lacking(&self, own_queue: bool) -> Charge {
        let mut lacking = self
            .forest
            .shortfall(self.queue, self.charge, Ledger::Settled);
        if self.strict && own_queue {
            let over = self
                .forest
                .overshoot(self.queue, self.charge, Ledger::Settled);
            lacking.add_all(&over.minus(&lacking));
        }
        lacking
    }

    pub(super) fn is_satisfied(&self) -> bool {
        self.forest.fits(self.queue, self.charge, Ledger::Settled)
            && (!self.strict || self.is_within_nominal())
    }

    /// A queue gives up quota only while it, and each cohort up to the junction, borrows `pairs`.
    pub(super) fn is_borrower(&self, index: usize, pairs: Option<&Charge>) -> bool {
        let Candidate {
            queue, junction, ..
        } = self.candidates[index];
        self.forest
            .path_below(queue, junction)
            .all(|node| match pairs {
                Some(pairs) => self.forest.borrows_any(node, pairs),
                None => self
                    .forest
                    .pairs(node)
                    .any(|pair| self.forest.borrows(node, pair)),
            })
    }

    /// Takes the best of `tier` out of it, having dropped those that are of no use any more.
    pub(super) fn take_best(&mut self, tier: &mut Vec<usize>) -> Option<usize> {
        let own_queue = self.candidates[*tier.first()?].basis == Basis::OwnQueue;
        let lacking = self.lacking(own_queue);
        let victims: usize = self
            .removed
            .iter()
            .map(|index| self.candidates[*index].size())
            .sum();
        tier.retain(|&index| {
            let candidate = &self.candidates[index];
            candidate.frees.overlaps(&lacking)
                && victims + candidate.size() <= MAX_VICTIMS
                && self.is_allowed(index)
        });
        // The tier is sorted newest first, and the first of equals wins.
        let position = (0..tier.len())
            .min_by_key(|position| preference(&self.candidates[tier[*position]], &lacking))?;
        Some(tier.remove(position))
    }

    fn is_allowed(&mut self, index: usize) -> bool {
        let candidate = &self.candidates[index];
        if self.banned.contains(&index) || (candidate.chained && !self.leeway.ignore_chain) {
            return false;
        }
        let overridable = self.leeway.override_budgets
            && matches!(candidate.basis, Basis::Hierarchy | Basis::Reclaim)
            && !candidate.spending.is_empty();
        if let Some(budget) = overspent(candidate, &self.spent).filter(|_| !overridable) {
            let name = || (budget.namespace.clone(), budget.name.clone());
            self.budget_in_the_way.get_or_insert_with(name);
            return false;
        }
        let refused = candidate
            .refused
            .filter(|(_, absolute)| *absolute || !overridable);
        if let Some((pod, _)) = refused.filter(|(pod, _)| !self.refused_in_the_way.contains(pod)) {
            self.refused_in_the_way.push(pod);
        }
        refused.is_none()
    }

    pub(super) fn remove(&mut self, index: usize) {
        let candidate = &self.candidates[index];
        self.forest
            .unpost(candidate.queue, &candidate.frees, Ledger::Settled);
        candidate
            .spending
            .iter()
            .for_each(|one| one.clone().add_to(&mut self.spent));
        self.removed.push(index);
    }

    /// Returns what was removed.
    pub(super) fn restore_all(&mut self) -> Vec<usize> {
        for &index in &self.removed {
            let candidate = &self.candidates[index];
            self.forest
                .post(candidate.queue, &candidate.frees, Ledger::Settled);
        }
        self.spent.clear();
        std::mem::take(&mut self.removed)
    }

    /// Puts back every victim that is not needed, the last chosen first.
    pub(super) fn trim(&mut self) {
        for position in (0..self.removed.len()).rev() {
            let candidate = &self.candidates[self.removed[position]];
            self.forest
                .post(candidate.queue, &candidate.frees, Ledger::Settled);
            if self.is_satisfied() {
                self.removed.remove(position);
            } else {
                self.forest
                    .unpost(candidate.queue, &candidate.frees, Ledger::Settled);
            }
        }
    }
}

fn overspent<'c>(candidate: &'c Candidate, spent: &[Spending]) -> Option<&'c Spending> {
    candidate.spending.iter().find(|own| {
        let earlier = spent.iter().find(|other| other.is_of_same_budget(own));
        own.pods + earlier.map_or(0, |other| other.pods) > own.allowed
    })
}

/// Lower is better: no budget, then recreated, then the fewest pods, then the least excess.
fn preference(candidate: &Candidate, lacking: &Charge) -> impl Ord + use<> {
    // Resources differ in scale, so each counts as a fraction of what is lacking.
    const WHOLE: i128 = 1 << 20;
    let (mut covered, mut excess, mut suffices) = (0_i128, 0_i128, true);
    for (pair, amount) in lacking.iter() {
        let frees = candidate.frees.get(pair);
        suffices &= frees >= amount;
        covered += frees.min(amount).saturating_mul(WHOLE) / amount;
        excess = excess.saturating_add((frees - amount).max(0).saturating_mul(WHOLE) / amount);
    }
    let per_pod = covered / candidate.size().max(1) as i128;
    (
        !candidate.spending.is_empty(),
        !candidate.recreated,
        -per_pod,
        !suffices,
        excess,
    )
}
