//! Weighted dominant shares, compared as exact fractions.

use std::cmp::Ordering;

use num_bigint::BigInt;

use super::{Ledger, Trial};
use crate::engine::ids::NodeId;
use crate::engine::spec::Weight;

/// `borrowed / lendable / weight`, for the resource where that is highest.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    borrowed: i128,
    lendable: i128,
    weight: i128,
}

impl Share {
    pub const ZERO: Self = Self {
        borrowed: 0,
        lendable: 1,
        weight: 1,
    };

    fn is_infinite(self) -> bool {
        self.weight == 0
    }

    /// In thousandths and rounded up, as a queue's status shows it.
    pub fn reported(self) -> i64 {
        if self.is_infinite() {
            return i64::MAX;
        }
        let numerator = BigInt::from(self.borrowed) * 1000 * Weight::default().0;
        let denominator = BigInt::from(self.lendable) * self.weight;
        i64::try_from((numerator + &denominator - 1) / denominator).unwrap_or(i64::MAX)
    }
}

impl Ord for Share {
    fn cmp(&self, other: &Self) -> Ordering {
        if self.weight == other.weight && self.lendable == other.lendable {
            return self.borrowed.cmp(&other.borrowed);
        }
        self.is_infinite().cmp(&other.is_infinite()).then_with(|| {
            // Equal weights cancel, which also orders two infinite shares by their ratios.
            let (mine, theirs) = if self.weight == other.weight {
                (1, 1)
            } else {
                (self.weight, other.weight)
            };
            let left = [self.borrowed, other.lendable, theirs];
            let right = [other.borrowed, self.lendable, mine];
            let small = |[a, b, c]: [i128; 3]| a.checked_mul(b)?.checked_mul(c);
            let large = |[a, b, c]: [i128; 3]| BigInt::from(a) * b * c;
            match (small(left), small(right)) {
                (Some(left), Some(right)) => left.cmp(&right),
                _ => large(left).cmp(&large(right)),
            }
        })
    }
}

impl PartialOrd for Share {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Share {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Share {}

impl Trial<'_> {
    pub fn highest_share_under(&self, cohort: NodeId) -> Share {
        let children = self.tree().children(cohort).iter();
        let highest = || children.map(|child| self.share(*child)).max();
        let highest = if self.is_plain(Ledger::Settled) {
            let cache = &self.tree().node(cohort).highest_share;
            cache.set(cache.get().or_else(highest));
            cache.get()
        } else {
            highest()
        };
        highest.unwrap_or(Share::ZERO)
    }

    pub fn share(&self, id: NodeId) -> Share {
        let tree = self.tree();
        let Some(parent) = tree.parent(id) else {
            return Share::ZERO;
        };
        let (node, lendable) = (tree.node(id), &tree.node(parent).lendable);
        node.cells
            .chunk_by(|a, b| a.pair.resource == b.pair.resource)
            .filter_map(|flavors| {
                let over = flavors
                    .iter()
                    .map(|c| self.used_in(id, c.pair, Some(c)) - c.quota);
                let borrowed: i128 = over.filter(|over| *over > 0).sum();
                let resource = flavors[0].pair.resource;
                let &(_, lendable) = lendable.iter().find(|entry| entry.0 == resource)?;
                (borrowed > 0 && lendable > 0).then_some(Share {
                    borrowed,
                    lendable,
                    weight: node.weight.0,
                })
            })
            .max()
            .unwrap_or(Share::ZERO)
    }
}
