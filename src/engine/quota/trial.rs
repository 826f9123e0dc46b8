//! "What if": changes laid over a ledger, which itself stays as it is.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::tree::{Cell, passed_up};
use super::{Charge, Ledger, Overdraft, Pair, Tree};
use crate::engine::ids::NodeId;

/// Every question about usage is put to a trial, be it one without changes.
pub struct Trial<'a> {
    tree: &'a Tree,
    ledger: Ledger,
    /// The trial that this one was forked from.
    below: Option<&'a Trial<'a>>,
    changes: Cow<'a, Changes>,
    /// A charge fits if it makes no overdraft deeper.
    tolerates: bool,
}

/// By how much usage differs, sorted by node and pair. It holds only while the ledger stands still.
#[derive(Clone, Default)]
pub struct Changes(SmallVec<[((NodeId, Pair), i128); 6]>);

static NO_CHANGES: Changes = Changes(SmallVec::new_const());

impl Changes {
    fn find(&self, key: (NodeId, Pair)) -> Result<usize, usize> {
        self.0.binary_search_by_key(&key, |entry| entry.0)
    }
}

impl<'a> Trial<'a> {
    pub(super) fn new(tree: &'a Tree, ledger: Ledger) -> Self {
        Self {
            tree,
            ledger,
            below: None,
            changes: Cow::Borrowed(&NO_CHANGES),
            // An overdraft is paid back as pods end.
            tolerates: ledger != Ledger::Lasting,
        }
    }

    /// A trial on top of this one.
    pub fn fork(&self) -> Trial<'_> {
        Trial {
            below: if self.changes.0.is_empty() {
                self.below
            } else {
                Some(self)
            },
            tolerates: self.tolerates,
            ..Trial::new(self.tree, self.ledger)
        }
    }

    /// The same usage, against the limits as they are written.
    pub fn strictly(&self) -> Trial<'_> {
        Trial {
            tolerates: false,
            ..self.fork()
        }
    }

    pub fn overdrafts(&self) -> Vec<Overdraft> {
        let of = |node| {
            let own = self.tree.node(node);
            own.cells.iter().filter_map(move |cell| {
                let (pair, limit) = (cell.pair, own.limit(cell)?);
                let used = self.used_in(node, pair, Some(cell));
                (used > limit).then_some(Overdraft {
                    node,
                    pair,
                    used,
                    limit,
                })
            })
        };
        self.tree.ids().flat_map(of).collect()
    }

    /// As if `charge` had been admitted too.
    pub fn with(&self, id: NodeId, charge: &Charge) -> Trial<'_> {
        let mut trial = self.fork();
        trial.add(id, charge);
        trial
    }

    /// As if `charge` were gone.
    pub fn without(&self, id: NodeId, charge: &Charge) -> Trial<'_> {
        let mut trial = self.fork();
        trial.remove(id, charge);
        trial
    }

    /// Takes up a trial again that was put aside with [`Trial::into_changes`].
    pub fn resume(self, changes: Cow<'a, Changes>) -> Self {
        Self { changes, ..self }
    }

    pub fn into_changes(self) -> Changes {
        self.changes.into_owned()
    }

    pub fn add(&mut self, id: NodeId, charge: &Charge) {
        self.shift(id, charge, 1);
    }

    pub fn remove(&mut self, id: NodeId, charge: &Charge) {
        self.shift(id, charge, -1);
    }

    fn shift(&mut self, id: NodeId, charge: &Charge, sign: i128) {
        let tree = self.tree;
        for (pair, amount) in charge.iter() {
            let mut delta = sign * amount;
            for node in tree.path(id) {
                let cell = tree.node(node).cell(pair);
                let passed = match cell.map_or(0, Cell::kept) {
                    0 => delta,
                    kept => passed_up(kept, self.used_in(node, pair, cell), delta),
                };
                let changes = self.changes.to_mut();
                match changes.find((node, pair)) {
                    Ok(index) => changes.0[index].1 += delta,
                    Err(index) => changes.0.insert(index, ((node, pair), delta)),
                }
                delta = passed;
            }
        }
    }

    pub fn tree(&self) -> &'a Tree {
        self.tree
    }

    pub(super) fn is_plain(&self, ledger: Ledger) -> bool {
        self.ledger == ledger && self.below.is_none() && self.changes.0.is_empty()
    }

    #[inline]
    pub(super) fn used_in(&self, id: NodeId, pair: Pair, cell: Option<&Cell>) -> i128 {
        let mut used = cell.map_or(0, |cell| cell.used[self.ledger as usize]);
        let mut layer = Some(self).filter(|own| !own.is_plain(self.ledger));
        while let Some(Trial { changes, below, .. }) = layer {
            used += changes.find((id, pair)).map_or(0, |at| changes.0[at].1);
            layer = *below;
        }
        used
    }

    pub fn used(&self, id: NodeId, pair: Pair) -> i128 {
        self.used_in(id, pair, self.tree.node(id).cell(pair))
    }

    fn room(&self, id: NodeId, pair: Pair) -> (i128, NodeId) {
        let used = |node, cell: Option<&Cell>| self.used_in(node, pair, cell);
        self.tree.room(id, pair, self.tolerates, &used)
    }

    /// Negative where usage is past a limit, and past what is tolerated.
    pub fn available(&self, id: NodeId, pair: Pair) -> i128 {
        self.room(id, pair).0
    }

    /// The root, or the node whose borrowing limit is reached first.
    pub fn bottleneck(&self, id: NodeId, pair: Pair) -> NodeId {
        self.room(id, pair).1
    }

    pub fn fits(&self, id: NodeId, charge: &Charge) -> bool {
        (charge.iter()).all(|(pair, amount)| amount <= self.available(id, pair))
    }

    /// What the root has left.
    pub fn free(&self) -> Charge {
        let root = self.tree.root();
        let left = |pair| (pair, self.available(root, pair));
        self.tree.pairs(root).map(left).collect()
    }

    /// How much of [`Trial::free`] the charge would take: it fits exactly if that much is there.
    /// `None` if a borrowing limit on the way is too low. It depends on no usage outside the
    /// root's child that the node is under.
    pub fn draw(&self, id: NodeId, charge: &Charge) -> Option<Charge> {
        let root = self.tree.root();
        let passed_to_root = |(pair, amount)| {
            let through = |amount: i128, node| {
                let own = self.tree.node(node);
                let Some(cell) = own.cell(pair).filter(|_| amount > 0) else {
                    return Some(amount);
                };
                let used = self.used_in(node, pair, Some(cell));
                (own.limit(cell).is_none_or(|limit| used + amount <= limit))
                    .then(|| passed_up(cell.kept(), used, amount))
            };
            Some((
                pair,
                (self.tree.path_below(id, root)).try_fold(amount, through)?,
            ))
        };
        charge.iter().map(passed_to_root).collect()
    }

    /// How much of `charge` does not fit.
    pub fn shortfall(&self, id: NodeId, charge: &Charge) -> Charge {
        let short = |(pair, amount)| (pair, amount - self.available(id, pair));
        charge.iter().map(short).collect()
    }

    /// How far `charge` would take the node past its own quota.
    pub fn overshoot(&self, id: NodeId, charge: &Charge) -> Charge {
        let over = |(pair, amount)| (pair, amount - self.unused(id, pair));
        charge.iter().map(over).collect()
    }

    pub fn within_nominal(&self, id: NodeId, charge: &Charge) -> bool {
        (charge.iter()).all(|(pair, amount)| amount <= self.unused(id, pair))
    }

    /// Whether the node's own quota is used up for some pair.
    pub fn at_nominal(&self, id: NodeId, among: &Charge) -> bool {
        among.iter().any(|(pair, _)| self.unused(id, pair) <= 0)
    }

    /// Of the node's own quota. Negative where it borrows.
    pub fn unused(&self, id: NodeId, pair: Pair) -> i128 {
        let cell = self.tree.node(id).cell(pair);
        cell.map_or(0, |cell| cell.quota) - self.used_in(id, pair, cell)
    }

    pub fn borrows(&self, id: NodeId, pair: Pair) -> bool {
        self.unused(id, pair) < 0
    }

    pub fn borrows_any(&self, id: NodeId, among: &Charge) -> bool {
        among.iter().any(|(pair, _)| self.borrows(id, pair))
    }

    /// The lowest node on the path whose own quota has room for all of `charge`.
    pub fn lowest_cover(&self, id: NodeId, charge: &Charge) -> Option<NodeId> {
        let mut rest = Cow::Borrowed(charge);
        self.tree.path(id).find(|&node| {
            let covers = self.within_nominal(node, &rest);
            if !covers && self.tree.node(node).keeps_any {
                let unpaid = |(pair, amount)| (pair, amount - self.kept_unused(node, pair));
                rest = Cow::Owned(rest.iter().map(unpaid).collect());
            }
            covers
        })
    }

    fn kept_unused(&self, id: NodeId, pair: Pair) -> i128 {
        let cell = self.tree.node(id).cell(pair);
        (cell.map_or(0, Cell::kept) - self.used_in(id, pair, cell)).max(0)
    }

    /// How far up the tree the queue must reach for `charge`; 0 when it borrows nothing.
    pub fn borrow_height(&self, id: NodeId, charge: &Charge) -> u32 {
        let height = |entry| {
            let cover = self.lowest_cover(id, &Charge::from_iter([entry]));
            let node = cover.unwrap_or_else(|| self.tree.root());
            self.tree.node(node).height
        };
        charge.iter().map(height).max().unwrap_or(0)
    }
}
