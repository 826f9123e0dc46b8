//! What classic and fair preemption share: taking candidates out of a trial, choosing among
//! equals, and trimming.

use super::Plan;
use super::candidate::{Basis, Candidate};
use super::loss::{self, Loss, Tactic};
use crate::api::Name;
use crate::api::preemption::Rule;
use crate::engine::ids::{MemberId, NodeId};
use crate::engine::quota::{Charge, Trial};
use crate::engine::roster::Spending;

/// Keeps a `Preemption` well below the size that etcd accepts.
const MAX_VICTIMS: usize = 1000;
/// How often a search starts over without a victim that would come straight back.
const MAX_RETRIES: usize = 4;

#[derive(Clone, Copy, Default)]
pub struct Latitude {
    pub ignore_chain: bool,
    pub ignore_youth: bool,
    pub end_within_nominal: bool,
    /// Only to give borrowed quota back to its owner.
    pub override_budgets: bool,
}

pub struct Search<'a> {
    start: &'a Trial<'a>,
    /// `start` without the removed candidates.
    pub(super) trial: Trial<'a>,
    pub(super) queue: NodeId,
    pub(super) charge: &'a Charge,
    /// By how much each pair fell short at the start.
    pub(super) contested: Charge,
    pub(super) candidates: &'a mut [Candidate],
    /// By candidate: see [`loss::sizes`].
    pub(super) sizes: Vec<i128>,
    pub(super) tactic: Tactic,
    pub(super) latitude: Latitude,
    /// The preemptor's queue must end within its nominal quota.
    pub(super) strict: bool,
    /// Out of the trial, in the order of their removal.
    pub(super) removed: Vec<usize>,
    spent: Vec<Spending>,
    banned: Vec<usize>,
    budget_in_the_way: Option<(Name, Name)>,
    refused_in_the_way: Vec<MemberId>,
}

impl<'a> Search<'a> {
    pub fn new(
        start: &'a Trial<'a>,
        queue: NodeId,
        charge: &'a Charge,
        contested: Charge,
        candidates: &'a mut [Candidate],
    ) -> Self {
        Self {
            start,
            trial: start.fork(),
            queue,
            charge,
            contested,
            sizes: loss::sizes(start.tree(), candidates),
            tactic: Tactic::LargestFirst,
            candidates,
            latitude: Latitude::default(),
            strict: false,
            removed: Vec::new(),
            spent: Vec::new(),
            banned: Vec::new(),
            budget_in_the_way: None,
            refused_in_the_way: Vec::new(),
        }
    }

    /// `run` leaves a sufficient, trimmed and legal set removed, or returns false.
    pub fn attempt(&mut self, latitude: Latitude, run: impl Fn(&mut Self) -> bool) -> Option<Plan> {
        self.latitude = latitude;
        let (plan, loss) = self.attempt_by(Tactic::LargestFirst, &run)?;
        let frees: Charge = plan
            .victims
            .iter()
            .flat_map(|victim| victim.frees.iter())
            .collect();
        let has_excess = frees.among(&self.contested).exceeds(&self.contested)
            || plan
                .victims
                .iter()
                .any(|victim| victim.collateral.is_some());
        let has_choice = loss.cuts_deep()
            || (has_excess && self.sizes.iter().any(|size| *size != self.sizes[0]));
        let other = has_choice
            .then(|| self.attempt_by(Tactic::SmallestFirst, &run))
            .flatten();
        Some(
            other
                .filter(|other| other.1 < loss)
                .map_or(plan, |other| other.0),
        )
    }

    fn attempt_by(
        &mut self,
        tactic: Tactic,
        run: impl Fn(&mut Self) -> bool,
    ) -> Option<(Plan, Loss)> {
        self.tactic = tactic;
        self.banned.clear();
        for _ in 0..=MAX_RETRIES {
            let found = run(self);
            let boomerang = self
                .removed
                .iter()
                .copied()
                .find(|index| found && self.comes_straight_back(*index));
            let plan = (found && boomerang.is_none()).then(|| Some((self.plan()?, self.loss())));
            self.restore_all();
            match boomerang {
                Some(index) => self.banned.push(index),
                None => return plan.flatten(),
            }
        }
        None
    }

    /// Evicting for a borrower is pointless when the victim's queue may reclaim from it at once.
    fn comes_straight_back(&self, index: usize) -> bool {
        let victim = &self.candidates[index];
        let (queue, contested) = (self.queue, &self.contested);
        victim.retaliates && self.trial.within_nominal(victim.queue, &victim.frees) && {
            let admitted = self.trial.with(queue, self.charge);
            let mut path = admitted.tree().path_below(queue, victim.junction);
            path.all(|node| admitted.borrows_any(node, contested))
        }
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
        let is_spent = |one: &&Candidate| one.members.len() == 1 && !one.is_within_budget();
        Some(Plan {
            out_of_budget: Vec::from_iter(
                self.candidates
                    .iter()
                    .filter(is_spent)
                    .map(|one| one.members[0]),
            ),
            spares_own_queue: victims.iter().all(|victim| victim.basis != Basis::OwnQueue),
            height: self.trial.borrow_height(self.queue, self.charge),
            victims,
        })
    }

    pub fn take_obstacles(&mut self) -> (Option<(Name, Name)>, Vec<MemberId>) {
        (
            self.budget_in_the_way.take(),
            std::mem::take(&mut self.refused_in_the_way),
        )
    }

    pub fn is_within_nominal(&self) -> bool {
        self.trial.within_nominal(self.queue, self.charge)
    }

    /// What must still be freed. Only victims in the preemptor's own queue bring it down to nominal.
    fn lacking(&self, own_queue: bool) -> Charge {
        let mut lacking = self.trial.shortfall(self.queue, self.charge);
        if self.strict && own_queue {
            let over = self.trial.overshoot(self.queue, self.charge);
            lacking.add_all(&over.minus(&lacking));
        }
        lacking
    }

    pub(super) fn is_satisfied(&self) -> bool {
        self.trial.fits(self.queue, self.charge) && (!self.strict || self.is_within_nominal())
    }

    /// A queue gives up quota only while it, and each cohort up to the junction, borrows `pairs`.
    pub(super) fn is_borrower(&self, index: usize, pairs: Option<&Charge>) -> bool {
        let Candidate {
            queue, junction, ..
        } = self.candidates[index];
        self.trial
            .tree()
            .path_below(queue, junction)
            .all(|node| match pairs {
                Some(pairs) => self.trial.borrows_any(node, pairs),
                None => self
                    .trial
                    .tree()
                    .pairs(node)
                    .any(|pair| self.trial.borrows(node, pair)),
            })
    }

    /// Takes the best of `tier` out of it, having dropped those that are of no use any more.
    pub(super) fn take_best(&mut self, tier: &mut Vec<usize>) -> Option<usize> {
        let own_queue = self.candidates[*tier.first()?].basis == Basis::OwnQueue;
        let lacking = self.lacking(own_queue);
        let victims: usize = self
            .removed
            .iter()
            .map(|index| self.candidates[*index].pods)
            .sum();
        tier.retain(|&index| {
            let candidate = &self.candidates[index];
            candidate.frees.overlaps(&lacking)
                && victims + candidate.pods <= MAX_VICTIMS
                && self.is_allowed(index)
        });
        // The tier is sorted newest first, and the first of equals wins.
        let lost = self.lost_replicas();
        let position = (0..tier.len())
            .min_by_key(|position| self.preference(tier[*position], &lacking, &lost))?;
        Some(tier.remove(position))
    }

    fn is_allowed(&mut self, index: usize) -> bool {
        let candidate = &self.candidates[index];
        if self.banned.contains(&index)
            || (candidate.chained && !self.latitude.ignore_chain)
            || (candidate.young_until.is_some() && !self.latitude.ignore_youth)
        {
            return false;
        }
        let overridable = self.latitude.override_budgets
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
        self.trial.remove(candidate.queue, &candidate.frees);
        candidate
            .spending
            .iter()
            .for_each(|one| one.clone().add_to(&mut self.spent));
        self.removed.push(index);
    }

    /// Returns what was removed.
    pub(super) fn restore_all(&mut self) -> Vec<usize> {
        self.trial = self.start.fork();
        self.spent.clear();
        std::mem::take(&mut self.removed)
    }

    /// Puts back every victim that is not needed, the last chosen first.
    pub(super) fn trim(&mut self) {
        for position in (0..self.removed.len()).rev() {
            let candidate = &self.candidates[self.removed[position]];
            self.trial.add(candidate.queue, &candidate.frees);
            if self.is_satisfied() {
                self.removed.remove(position);
            } else {
                self.trial.remove(candidate.queue, &candidate.frees);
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
