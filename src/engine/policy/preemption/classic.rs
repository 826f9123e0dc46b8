//! Preemption by class and priority.

use super::candidate::Basis;
use super::search::Search;
use crate::engine::spec::PreemptionPolicy;

impl Search<'_> {
    pub(super) fn classic(&mut self, policy: PreemptionPolicy, more_elsewhere: bool) -> bool {
        let has = |basis: Basis| {
            self.candidates
                .iter()
                .any(|candidate| candidate.basis == basis)
        };
        let elsewhere = has(Basis::Hierarchy) || has(Basis::Borrowing) || has(Basis::Reclaim);
        let may_borrow = policy.borrow_threshold.is_some();
        let at_nominal = self.trial.at_nominal(self.queue, &self.contested);
        let passes: &[bool] = if !elsewhere || (!may_borrow && at_nominal) {
            &[false]
        } else if !may_borrow && !has(Basis::Hierarchy) {
            &[true, false]
        } else {
            &[false, true]
        };
        passes
            .iter()
            .any(|&reclaiming| self.classic_pass(reclaiming, more_elsewhere))
    }

    /// A reclaiming pass may use every candidate, but must end within nominal quota.
    fn classic_pass(&mut self, reclaiming: bool, more_elsewhere: bool) -> bool {
        self.restore_all();
        self.strict = reclaiming || self.latitude.end_within_nominal;
        let usable = |index: &usize| reclaiming || self.candidates[*index].basis != Basis::Reclaim;
        let order: Vec<usize> = (0..self.candidates.len()).filter(usable).collect();
        let same_tier =
            |a: &usize, b: &usize| self.candidates[*a].tier() == self.candidates[*b].tier();
        let tiers: Vec<Vec<usize>> = order.chunk_by(same_tier).map(<[usize]>::to_vec).collect();
        for mut tier in tiers {
            let first = &self.candidates[tier[0]];
            let own_turn = first.basis == Basis::OwnQueue && !first.idle;
            // Borrowers that missed the shortlist go before the preemptor's own queue.
            if more_elsewhere && own_turn && !self.trial.fits(self.queue, self.charge) {
                return false;
            }
            while let Some(index) = self.take_best(&mut tier) {
                if !self.is_borrower(index, Some(&self.contested)) {
                    let queue = self.candidates[index].queue;
                    tier.retain(|other| self.candidates[*other].queue != queue);
                    continue;
                }
                self.remove(index);
                if self.is_satisfied() {
                    // Putting a victim back only adds usage, so the others remain borrowers.
                    self.trim();
                    return true;
                }
            }
        }
        false
    }
}
