//! Preemption by weighted dominant share.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::candidate::{Basis, Candidate};
use super::search::Search;
use crate::api::preemption::Rule;
use crate::engine::ids::NodeId;
use crate::engine::quota::Share;
use crate::engine::settings::FairStrategy;

/// Each queue's candidates, in order.
type Pools = BTreeMap<NodeId, Vec<usize>>;

/// The shares of the two children of a junction that the preemptor and a candidate are under, with
/// the request counted.
#[derive(Clone, Copy)]
struct Sides {
    ours: Share,
    theirs: Share,
    their_side: NodeId,
}

impl Search<'_> {
    pub(super) fn fair(&mut self, strategies: &[FairStrategy]) -> bool {
        self.strict = self.latitude.end_within_nominal;
        let (idle, running): (Vec<_>, Vec<_>) =
            (0..self.candidates.len()).partition(|i| self.candidates[*i].idle);
        for mut open in [idle, running] {
            for (round, &strategy) in strategies.iter().enumerate() {
                open = self.fair_round(open, strategy, round > 0);
                if self.is_satisfied() {
                    self.trim();
                    return self.replay(strategies);
                }
            }
        }
        false
    }

    /// Returns the candidates that the strategy rejected.
    fn fair_round(
        &mut self,
        mut open: Vec<usize>,
        strategy: FairStrategy,
        one_per_queue: bool,
    ) -> Vec<usize> {
        open.sort_unstable();
        let mut pools = Pools::new();
        for index in open {
            pools
                .entry(self.candidates[index].queue)
                .or_default()
                .push(index);
        }
        let mut rejected = Vec::new();
        while !self.is_satisfied()
            && let Some((queue, mut pool)) = self
                .richest(&pools)
                .and_then(|queue| pools.remove_entry(&queue))
        {
            if !self.is_borrower(pool[0], None) {
                continue;
            }
            let first = self.candidates[pool[0]].tier();
            let length = pool.partition_point(|index| self.candidates[*index].tier() == first);
            let mut tier: Vec<usize> = pool.drain(..length).collect();
            if let Some(index) = self.take_best(&mut tier) {
                let sides = self.sides(index);
                let is_fair = |index| self.is_fair(index, sides, &[strategy]);
                if is_fair(index) {
                    self.remove(index);
                    if one_per_queue {
                        continue;
                    }
                } else {
                    // One sweep, where taking them one by one would cost the square of the tier.
                    rejected.push(index);
                    rejected.extend(tier.extract_if(.., |other| !is_fair(*other)));
                }
            }
            tier.append(&mut pool);
            if !tier.is_empty() {
                pools.insert(queue, tier);
            }
        }
        rejected
    }

    /// Descends from the root along the highest shares, with the request counted.
    fn richest(&self, pools: &Pools) -> Option<NodeId> {
        let own = self.queue;
        let (admitted, tree) = (self.trial.with(own, self.charge), self.trial.tree());
        let mut queues: Vec<NodeId> = pools.keys().copied().collect();
        let mut node = tree.root();
        while queues.len() > 1 {
            let branch = |queue: NodeId| tree.path_below(queue, node).last();
            let own_branch = branch(own);
            let branches = queues
                .iter()
                .filter_map(|queue| Some((branch(*queue)?, pools[queue][0], *queue)));
            // Between equal shares: a cohort, then the queue with the lowest and newest candidate.
            let (richest, ..) = branches.max_by_key(|(branch, first, queue)| {
                (
                    admitted.share(*branch),
                    Some(*branch) != own_branch,
                    branch != queue,
                    Reverse(*first),
                )
            })?;
            queues.retain(|queue| branch(*queue) == Some(richest));
            node = richest;
        }
        queues.pop()
    }

    /// Whether the preemptor's queue stays within nominal quota on the contested pairs.
    fn is_owed(&self) -> bool {
        let needed = self.charge.among(&self.contested);
        self.trial.within_nominal(self.queue, &needed)
    }

    /// They are the same for every candidate of one queue. `None` where shares do not decide.
    fn sides(&self, index: usize) -> Option<Sides> {
        let candidate = &self.candidates[index];
        if candidate.basis == Basis::OwnQueue || self.is_owed() {
            return None;
        }
        let (admitted, tree) = (self.trial.with(self.queue, self.charge), self.trial.tree());
        let side = |queue| (tree.path_below(queue, candidate.junction).last()).unwrap_or(queue);
        let their_side = side(candidate.queue);
        Some(Sides {
            ours: admitted.share(side(self.queue)),
            theirs: admitted.share(their_side),
            their_side,
        })
    }

    fn is_fair(&self, index: usize, sides: Option<Sides>, strategies: &[FairStrategy]) -> bool {
        let Some(sides) = sides else {
            return true;
        };
        let Candidate { queue, frees, .. } = &self.candidates[index];
        let theirs_after = || self.trial.without(*queue, frees).share(sides.their_side);
        strategies.iter().any(|strategy| match strategy {
            // Losing a victim never raises a share, so the first comparison often settles it.
            FairStrategy::LessThanOrEqualToFinalShare => {
                sides.ours <= sides.theirs && sides.ours <= theirs_after()
            }
            FairStrategy::LessThanInitialShare => sides.ours < sides.theirs,
        })
    }

    /// Trimming can put back a victim in the preemptor's own queue, which raises its share. So
    /// the set that is left is judged again, with those victims gone first.
    fn replay(&mut self, strategies: &[FairStrategy]) -> bool {
        let mut victims = self.restore_all();
        victims.sort_by_key(|index| self.candidates[*index].basis != Basis::OwnQueue);
        for index in victims {
            let is_fair = self.is_fair(index, self.sides(index), strategies);
            if !(is_fair && self.is_borrower(index, None)) {
                return false;
            }
            self.candidates[index].rule = match self.candidates[index].basis {
                Basis::OwnQueue => Rule::InClusterQueue,
                Basis::Hierarchy => Rule::InCohortReclamation,
                _ if self.is_owed() => Rule::InCohortReclamation,
                _ => Rule::InCohortFairSharing,
            };
            self.remove(index);
        }
        true
    }
}
