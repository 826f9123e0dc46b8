//! What a victim costs its owner. Among those that the policies rank alike, the least is lost.

use smallvec::SmallVec;

use super::candidate::{Basis, Candidate};
use super::search::Search;
use crate::engine::ids::MemberId;
use crate::engine::quota::{Charge, Pair, Tree};

/// Resources differ in scale, so each counts as a fraction of a whole.
const WHOLE_TREE: i128 = 1 << 90;
const WHOLE_NEED: i128 = 1 << 20;

/// No one order finds the cheapest set, so a search tries both.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tactic {
    /// The fewest pods.
    LargestFirst,
    /// The least quota, sparing last replicas and nominal quota.
    SmallestFirst,
}

/// Each counts before the next, and `false` is better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Harm {
    takes_last_replica: bool,
    spends_budget: bool,
    is_final: bool,
    is_core: bool,
    goes_below_nominal: bool,
}

/// Of a whole plan. Lower is better.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Loss {
    worst_tier: Option<(bool, u8, i32)>,
    harm: Harm,
    work: i128,
    quota: i128,
    pods: usize,
}

impl Harm {
    /// What does not depend on the other victims.
    fn of(candidate: &Candidate) -> Self {
        Self {
            spends_budget: !candidate.spending.is_empty(),
            is_final: !candidate.recreated,
            is_core: !candidate.extra,
            ..Self::default()
        }
    }
}

impl Loss {
    /// Whether other victims might have spared a last replica or a queue's nominal quota.
    pub fn cuts_deep(&self) -> bool {
        self.harm.takes_last_replica || self.harm.goes_below_nominal
    }
}

/// For each candidate, the part of the tree's quota that it and whatever dies with it use.
pub(super) fn sizes(tree: &Tree, candidates: &[Candidate]) -> Vec<i128> {
    let (root, mut weights) = (tree.root(), SmallVec::<[(Pair, i128); 4]>::new());
    let size = |candidate: &Candidate| {
        let amounts = candidate
            .frees
            .iter()
            .chain(candidate.collateral.iter().flat_map(|more| more.iter()));
        amounts.fold(0_i128, |sum, (pair, amount)| {
            let known = weights.iter().find(|entry| entry.0 == pair);
            let weight = known.map(|entry| entry.1).unwrap_or_else(|| {
                let whole = tree
                    .quota(root, pair)
                    .max(tree.quota(candidate.queue, pair));
                weights.push((pair, WHOLE_TREE / whole.max(amount)));
                WHOLE_TREE / whole.max(amount)
            });
            sum.saturating_add(amount.saturating_mul(weight))
        })
    };
    candidates.iter().map(size).collect()
}

impl Search<'_> {
    /// How many pods each service has lost so far.
    pub(super) fn lost_replicas(&self) -> SmallVec<[(MemberId, usize); 4]> {
        let mut lost = SmallVec::<[(MemberId, usize); 4]>::new();
        for victim in self.removed.iter().map(|index| &self.candidates[*index]) {
            if let Some((service, _)) = victim.service {
                match lost.binary_search_by_key(&service, |entry| entry.0) {
                    Ok(index) => lost[index].1 += victim.pods,
                    Err(index) => lost.insert(index, (service, victim.pods)),
                }
            }
        }
        lost
    }

    /// `is_removed` says whether the trial and `lost` count the candidate as gone already.
    fn harm(&self, candidate: &Candidate, lost: &[(MemberId, usize)], is_removed: bool) -> Harm {
        let is_last = |(service, replicas): (MemberId, usize)| {
            let found = lost.binary_search_by_key(&service, |entry| entry.0);
            found.map_or(0, |index| lost[index].1) + if is_removed { 0 } else { candidate.pods }
                >= replicas
        };
        let idles = |(pair, _)| {
            let frees = candidate.frees.get(pair);
            frees > 0
                && self.trial.unused(candidate.queue, pair) + if is_removed { 0 } else { frees } > 0
        };
        Harm {
            takes_last_replica: candidate.service.is_some_and(is_last),
            goes_below_nominal: candidate.basis != Basis::OwnQueue
                && self.contested.iter().any(idles),
            ..Harm::of(candidate)
        }
    }

    /// Lower is taken first.
    pub(super) fn preference(
        &self,
        index: usize,
        lacking: &Charge,
        lost: &[(MemberId, usize)],
    ) -> impl Ord + use<> {
        let candidate = &self.candidates[index];
        let (mut covered, mut suffices) = (0_i128, true);
        for (pair, amount) in lacking
            .iter()
            .filter(|_| self.tactic == Tactic::LargestFirst)
        {
            let frees = candidate.frees.get(pair);
            suffices &= frees >= amount;
            covered += if frees >= amount {
                WHOLE_NEED
            } else {
                frees.saturating_mul(WHOLE_NEED) / amount
            };
        }
        let per_pod = covered as i64 / candidate.pods.max(1) as i64;
        let harm = match self.tactic {
            Tactic::LargestFirst => Harm::of(candidate),
            Tactic::SmallestFirst => self.harm(candidate, lost, false),
        };
        (
            candidate.has_started,
            harm,
            -per_pod,
            !suffices,
            self.sizes[index],
        )
    }

    /// Of the candidates that are removed.
    pub(super) fn loss(&self) -> Loss {
        let (lost, mut loss) = (self.lost_replicas(), Loss::default());
        for &index in &self.removed {
            let (victim, size) = (&self.candidates[index], self.sizes[index]);
            loss.worst_tier = loss.worst_tier.max(Some(victim.tier()));
            (loss.quota, loss.pods) = (loss.quota.saturating_add(size), loss.pods + victim.pods);
            if victim.has_started {
                loss.harm = loss.harm.max(self.harm(victim, &lost, true));
                loss.work = loss.work.saturating_add(size);
            }
        }
        loss
    }
}
