//! Nodes, their limits and their usage. `docs/queues.md` states the formulas.
//!
//! Every amount is a sum of bounded quantities, so plain `i128` arithmetic cannot overflow.

use std::iter::successors;

use super::{Charge, Ledger, Ledgers, Pair, Share};
use crate::api::Name;
use crate::engine::spec::{Quota, Weight};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

#[derive(Default)]
pub struct Forest {
    nodes: Vec<Node>,
}

pub(super) struct Node {
    name: Name,
    parent: Option<NodeId>,
    root: NodeId,
    children: Vec<NodeId>,
    height: u32,
    pub weight: Weight,
    /// Sorted by pair. A missing cell has no quota and no limits.
    pub cells: Vec<Cell>,
    /// Per resource, what this node could give its children if the tree were idle.
    pub lendable: Vec<(u32, i128)>,
    /// Among the children. Forgotten whenever their usage changes.
    pub highest_share: Option<Share>,
}

#[derive(Clone)]
pub(super) struct Cell {
    pub pair: Pair,
    /// The node's own quota plus what its children lend.
    pub quota: i128,
    lending_limit: Option<i128>,
    borrowing_limit: Option<i128>,
    pub used: [i128; Ledger::COUNT],
}

impl Cell {
    fn empty(pair: Pair) -> Self {
        Self {
            pair,
            quota: 0,
            lending_limit: None,
            borrowing_limit: None,
            used: [0; Ledger::COUNT],
        }
    }

    /// The part of the quota that is never lent.
    fn kept(&self) -> i128 {
        self.lending_limit
            .map_or(0, |lent| (self.quota - lent).max(0))
    }

    fn kept_unused(&self) -> i128 {
        (self.kept() - self.used[Ledger::Settled as usize]).max(0)
    }
}

impl Node {
    fn cell(&self, pair: Pair) -> Option<&Cell> {
        let index = self.cells.binary_search_by_key(&pair, |c| c.pair).ok()?;
        Some(&self.cells[index])
    }

    fn cell_mut(&mut self, pair: Pair) -> &mut Cell {
        let found = self.cells.binary_search_by_key(&pair, |c| c.pair);
        let index = found.unwrap_or_else(|index| {
            self.cells.insert(index, Cell::empty(pair));
            index
        });
        &mut self.cells[index]
    }
}

impl Forest {
    pub fn add<'a>(
        &mut self,
        name: Name,
        weight: Weight,
        quotas: impl IntoIterator<Item = (Pair, &'a Quota)>,
    ) -> NodeId {
        let id = NodeId(self.nodes.len() as u32);
        let mut node = Node {
            name,
            parent: None,
            root: id,
            children: Vec::new(),
            height: 0,
            weight,
            cells: Vec::new(),
            lendable: Vec::new(),
            highest_share: None,
        };
        for (pair, quota) in quotas {
            let cell = node.cell_mut(pair);
            cell.quota = quota.nominal.millis();
            cell.lending_limit = quota.lending_limit.map(|limit| limit.millis());
            cell.borrowing_limit = quota.borrowing_limit.map(|limit| limit.millis());
        }
        self.nodes.push(node);
        id
    }

    /// Joins the nodes into trees, once and before any usage. `edges` are acyclic (child, parent).
    pub fn connect(&mut self, edges: &[(NodeId, NodeId)]) {
        for &(child, parent) in edges {
            self.node_mut(child).parent = Some(parent);
            self.node_mut(parent).children.push(child);
        }
        let mut top_down: Vec<_> = self.ids().filter(|id| self.parent(*id).is_none()).collect();
        let mut next = 0;
        while let Some(&id) = top_down.get(next) {
            next += 1;
            top_down.extend(self.children(id));
            self.node_mut(id).root = self.parent(id).map_or(id, |parent| self.root(parent));
        }
        for &id in top_down.iter().rev() {
            self.lend_to_parent(id);
        }
        for id in top_down {
            if !self.children(id).is_empty() {
                self.node_mut(id).lendable = self.lendable(id);
            }
        }
    }

    fn lend_to_parent(&mut self, id: NodeId) {
        let Some(parent) = self.parent(id) else {
            return;
        };
        let (cells, height) = (self.node(id).cells.clone(), self.node(id).height);
        let parent = self.node_mut(parent);
        parent.height = parent.height.max(height + 1);
        for cell in cells {
            parent.cell_mut(cell.pair).quota += cell.quota - cell.kept();
        }
    }

    fn lendable(&self, id: NodeId) -> Vec<(u32, i128)> {
        let cells = &self.node(self.root(id)).cells;
        let total = |flavors: &[Cell]| flavors.iter().map(|c| self.potential(id, c.pair)).sum();
        cells
            .chunk_by(|a, b| a.pair.resource == b.pair.resource)
            .map(|flavors| (flavors[0].pair.resource, total(flavors)))
            .collect()
    }

    pub(super) fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.0 as usize]
    }

    pub(super) fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.0 as usize]
    }

    pub fn ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.nodes.len() as u32).map(NodeId)
    }

    pub fn name(&self, id: NodeId) -> &Name {
        &self.node(id).name
    }

    pub fn parent(&self, id: NodeId) -> Option<NodeId> {
        self.node(id).parent
    }

    pub fn root(&self, id: NodeId) -> NodeId {
        self.node(id).root
    }

    pub fn children(&self, id: NodeId) -> &[NodeId] {
        &self.node(id).children
    }

    /// The node, then its ancestors.
    pub fn path(&self, id: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        successors(Some(id), |id| self.parent(*id))
    }

    /// The part of the node's path that lies strictly below `ancestor`.
    pub fn path_below(&self, id: NodeId, ancestor: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        self.path(id).take_while(move |node| *node != ancestor)
    }

    pub fn pairs(&self, id: NodeId) -> impl Iterator<Item = Pair> + '_ {
        self.node(id).cells.iter().map(|cell| cell.pair)
    }

    pub fn post(&mut self, id: NodeId, charge: &Charge, ledgers: impl Into<Ledgers>) {
        self.shift(id, charge, ledgers.into(), 1);
        self.forget_shares(id, charge);
    }

    pub fn unpost(&mut self, id: NodeId, charge: &Charge, ledgers: impl Into<Ledgers>) {
        self.shift(id, charge, ledgers.into(), -1);
        self.forget_shares(id, charge);
    }

    fn forget_shares(&mut self, mut id: NodeId, charge: &Charge) {
        while let Some(parent) = self.parent(id).filter(|_| !charge.is_empty()) {
            self.node_mut(parent).highest_share = None;
            id = parent;
        }
    }

    fn shift(&mut self, id: NodeId, charge: &Charge, ledgers: Ledgers, sign: i128) {
        for (pair, amount) in charge.iter() {
            for ledger in ledgers.indexes() {
                let (mut next, mut delta) = (Some(id), sign * amount);
                while let Some(id) = next {
                    let node = self.node_mut(id);
                    next = node.parent;
                    let cell = node.cell_mut(pair);
                    let (kept, used) = (cell.kept(), &mut cell.used[ledger]);
                    let drawn = (*used - kept).max(0);
                    *used += delta;
                    delta = (*used - kept).max(0) - drawn;
                }
            }
        }
    }

    /// Runs `look` as if `charge` had been admitted. It must not ask for a highest share.
    pub fn supposing<T>(
        &mut self,
        id: NodeId,
        charge: &Charge,
        look: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.shift(id, charge, Ledger::Settled.into(), 1);
        let seen = look(self);
        self.shift(id, charge, Ledger::Settled.into(), -1);
        seen
    }

    /// For a queue, its nominal quota.
    pub fn quota(&self, id: NodeId, pair: Pair) -> i128 {
        self.node(id).cell(pair).map_or(0, |cell| cell.quota)
    }

    pub fn borrowing_limit(&self, id: NodeId, pair: Pair) -> Option<i128> {
        self.node(id).cell(pair)?.borrowing_limit
    }

    pub fn used(&self, id: NodeId, pair: Pair, ledger: Ledger) -> i128 {
        let cell = self.node(id).cell(pair);
        cell.map_or(0, |cell| cell.used[ledger as usize])
    }

    /// Negative where a limit was lowered under running pods.
    pub fn available(&self, id: NodeId, pair: Pair, ledger: Ledger) -> i128 {
        self.room(id, pair, &|cell| cell.used[ledger as usize]).0
    }

    /// The root, or the node whose borrowing limit is reached first.
    pub fn bottleneck(&self, id: NodeId, pair: Pair, ledger: Ledger) -> NodeId {
        self.room(id, pair, &|cell| cell.used[ledger as usize]).1
    }

    /// What would be available if the tree were idle.
    pub fn potential(&self, id: NodeId, pair: Pair) -> i128 {
        self.room(id, pair, &|_| 0).0
    }

    fn room(&self, id: NodeId, pair: Pair, used: &impl Fn(&Cell) -> i128) -> (i128, NodeId) {
        let node = self.node(id);
        let cell = node.cell(pair);
        let Some(parent) = node.parent else {
            return (cell.map_or(0, |cell| cell.quota - used(cell)), id);
        };
        let (mut above, mut bottleneck) = self.room(parent, pair, used);
        let Some(cell) = cell else {
            return (above, bottleneck);
        };
        let (kept, used) = (cell.kept(), used(cell));
        if let Some(limit) = cell.borrowing_limit {
            let allowed = cell.quota - kept - (used - kept).max(0) + limit;
            if allowed <= above {
                (above, bottleneck) = (allowed, id);
            }
        }
        ((kept - used).max(0) + above, bottleneck)
    }

    pub fn fits(&self, id: NodeId, charge: &Charge, ledger: Ledger) -> bool {
        charge
            .iter()
            .all(|(pair, amount)| amount <= self.available(id, pair, ledger))
    }

    /// Whether a charge that is already in `ledger` would fit if it were not.
    pub fn still_fits(&mut self, id: NodeId, charge: &Charge, ledger: Ledger) -> bool {
        self.unpost(id, charge, ledger);
        let fits = self.fits(id, charge, ledger);
        self.post(id, charge, ledger);
        fits
    }

    /// How much of `charge` does not fit.
    pub fn shortfall(&self, id: NodeId, charge: &Charge, ledger: Ledger) -> Charge {
        let short = |(pair, amount)| (pair, amount - self.available(id, pair, ledger));
        charge.iter().map(short).collect()
    }

    /// How far `charge` would take the node past its own quota.
    pub fn overshoot(&self, id: NodeId, charge: &Charge, ledger: Ledger) -> Charge {
        let over = |(pair, amount)| {
            (
                pair,
                self.used(id, pair, ledger) + amount - self.quota(id, pair),
            )
        };
        charge.iter().map(over).collect()
    }

    pub fn within_nominal(&self, id: NodeId, charge: &Charge) -> bool {
        (charge.iter()).all(|(pair, amount)| amount <= self.unused(id, pair))
    }

    /// Whether the node's own quota is used up for some pair.
    pub fn at_nominal(&self, id: NodeId, among: &Charge) -> bool {
        among.iter().any(|(pair, _)| self.unused(id, pair) <= 0)
    }

    /// Of the node's own quota, once settled. Negative where it borrows.
    pub fn unused(&self, id: NodeId, pair: Pair) -> i128 {
        let cell = self.node(id).cell(pair);
        cell.map_or(0, |cell| cell.quota - cell.used[Ledger::Settled as usize])
    }

    pub fn borrows(&self, id: NodeId, pair: Pair) -> bool {
        self.unused(id, pair) < 0
    }

    pub fn borrows_any(&self, id: NodeId, among: &Charge) -> bool {
        among.iter().any(|(pair, _)| self.borrows(id, pair))
    }

    /// The lowest node on the path whose own quota has room for all of `charge`.
    pub fn lowest_cover(&self, id: NodeId, charge: &Charge) -> Option<NodeId> {
        let mut rest = charge.clone();
        self.path(id).find(|&node| {
            let covers = self.within_nominal(node, &rest);
            if !covers {
                let kept = |pair| self.node(node).cell(pair).map_or(0, Cell::kept_unused);
                rest = rest
                    .iter()
                    .map(|(pair, amount)| (pair, amount - kept(pair)))
                    .collect();
            }
            covers
        })
    }

    /// How far up the tree the queue must reach for `charge`; 0 when it borrows nothing.
    pub fn borrow_height(&self, id: NodeId, charge: &Charge) -> u32 {
        let height = |entry| {
            let cover = self.lowest_cover(id, &Charge::from_iter([entry]));
            self.node(cover.unwrap_or(self.root(id))).height
        };
        charge.iter().map(height).max().unwrap_or(0)
    }
}
