//! Room, borrowing and shares, worked out from the whole tree each time.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use num_bigint::BigInt;

use super::{Oracle, Pair, pairs};
use crate::engine::journal::Amounts;
use crate::engine::spec::Quota;

/// A fraction. With a weight of zero it is infinite, and then compared without the weight.
#[derive(Clone, Debug)]
pub struct Share {
    is_infinite: bool,
    numerator: BigInt,
    denominator: BigInt,
}

impl PartialEq for Share {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for Share {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let scaled = |one: &Self, by: &Self| (one.is_infinite, &one.numerator * &by.denominator);
        scaled(self, other).partial_cmp(&scaled(other, self))
    }
}

impl<'a> Oracle<'a> {
    fn children(&self, node: &str) -> impl Iterator<Item = &'a str> {
        (self.nodes.iter())
            .filter(move |(_, own)| own.parent == Some(node))
            .map(|(name, _)| *name)
    }

    fn entry(&self, node: &str, (flavor, resource): Pair) -> Option<&'a Quota> {
        let mut flavors = self
            .nodes
            .get(node)?
            .groups
            .iter()
            .flat_map(|group| &group.flavors);
        let quotas = &flavors.find(|entry| &*entry.name == flavor)?.resources;
        quotas.iter().find(|quota| &*quota.resource == resource)
    }

    /// The node's quota with its children's, the part of that which it keeps, and its usage.
    fn figures(&self, node: &str, pair: Pair) -> (i128, i128, i128) {
        let entry = self.entry(node, pair);
        let mut own = self.charges.iter();
        let own = own.find(|(key, _)| &*key.0 == node && (&*key.1, &*key.2) == pair);
        let (mut quota, mut used) = (
            entry.map_or(0, |entry| entry.nominal.millis()),
            own.map_or(0, |own| *own.1),
        );
        for child in self.children(node) {
            let (child_quota, kept, child_used) = self.figures(child, pair);
            quota += child_quota - kept;
            used += (child_used - kept).max(0);
        }
        let lent = entry.and_then(|entry| entry.lending_limit);
        (
            quota,
            lent.map_or(0, |limit| (quota - limit.millis()).max(0)),
            used,
        )
    }

    pub fn quota(&self, node: &str, pair: Pair) -> i128 {
        self.figures(node, pair).0
    }

    /// Of the node's own quota. Negative where it borrows.
    pub fn unused(&self, node: &str, pair: Pair) -> i128 {
        let (quota, _, used) = self.figures(node, pair);
        quota - used
    }

    pub fn available(&self, node: &str, pair: Pair) -> i128 {
        let (quota, kept, used) = self.figures(node, pair);
        let excused = (self.excused.as_ref()).map_or(0, |earlier| earlier.figures(node, pair).2);
        let Some(parent) = self.parent(node) else {
            return quota.max(excused) - used;
        };
        let limit = self
            .entry(node, pair)
            .and_then(|entry| entry.borrowing_limit);
        let own = limit.map_or(i128::MAX, |limit| {
            (quota + limit.millis()).max(excused) - used.max(kept)
        });
        let above = self.available(parent, pair).min(own);
        if used < kept {
            kept - used + above.max(0)
        } else {
            above
        }
    }

    pub fn fits(&self, queue: &str, amounts: &Amounts) -> bool {
        pairs(amounts).all(|(pair, amount)| amount <= self.available(queue, pair).max(0))
    }

    pub fn within_nominal(&self, queue: &str, amounts: &Amounts) -> bool {
        pairs(amounts).all(|(pair, amount)| amount <= self.unused(queue, pair).max(0))
    }

    /// Whether the own quota of each node on the queue's path has room for what reaches it.
    pub fn covers(&self, queue: &str, pair: Pair, mut amount: i128) -> Vec<bool> {
        let covers = |node| {
            let (quota, kept, used) = self.figures(node, pair);
            let has_room = amount <= 0 || used + amount <= quota;
            amount -= (kept - used).max(0);
            has_room
        };
        self.path(queue).into_iter().map(covers).collect()
    }

    pub fn borrow_height(&self, queue: &str, amounts: &Amounts) -> usize {
        let path = self.path(queue);
        let steps = |(pair, amount)| {
            self.covers(queue, pair, amount)
                .iter()
                .position(|covers| *covers)
        };
        let most = pairs(amounts)
            .map(|entry| steps(entry).unwrap_or(path.len() - 1))
            .max();
        self.height(path[most.unwrap_or(0)])
    }

    fn height(&self, node: &str) -> usize {
        self.children(node)
            .map(|child| self.height(child) + 1)
            .max()
            .unwrap_or(0)
    }

    /// Every pair that has quota or is charged anywhere.
    pub fn all_pairs(&self) -> BTreeSet<Pair<'_>> {
        let flavors = self
            .nodes
            .values()
            .flat_map(|node| node.groups)
            .flat_map(|group| &group.flavors);
        let listed = flavors.flat_map(|flavor| {
            flavor
                .resources
                .iter()
                .map(|quota| (&*flavor.name, &*quota.resource))
        });
        listed
            .chain(self.charges.keys().map(|key| (&*key.1, &*key.2)))
            .collect()
    }

    pub fn share(&self, node: &str) -> Share {
        let mut highest = Share {
            is_infinite: false,
            numerator: 0.into(),
            denominator: 1.into(),
        };
        let Some(parent) = self.parent(node) else {
            return highest;
        };
        let (idle, weight) = (self.idle(), self.nodes[node].weight.0);
        let mut totals = BTreeMap::<&str, (i128, i128)>::new();
        for pair in self.all_pairs() {
            let (borrowed, lendable) = totals.entry(pair.1).or_default();
            *borrowed += (-self.unused(node, pair)).max(0);
            *lendable += idle.available(parent, pair);
        }
        for (borrowed, lendable) in totals
            .into_values()
            .filter(|total| total.0 > 0 && total.1 > 0)
        {
            let share = Share {
                is_infinite: weight == 0,
                numerator: borrowed.into(),
                denominator: BigInt::from(lendable) * weight.max(1),
            };
            if share > highest {
                highest = share;
            }
        }
        highest
    }
}
