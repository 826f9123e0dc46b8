//! Nodes, their limits and their usage. `docs/queues.md` states the formulas.
//!
//! Every amount is a sum of bounded quantities, so plain `i128` arithmetic cannot overflow.

use std::iter::successors;

use super::{Charge, Ledger, Ledgers, Pair, Share, Trial};
use crate::api::Name;
use crate::engine::ids::NodeId;
use crate::engine::spec::{Quota, Weight};

/// One root with its cohorts and queues.
#[derive(Clone, Default)]
pub struct Tree {
    nodes: Vec<Node>,
    /// The cells whose overdraft is tolerated.
    tolerating: Vec<(NodeId, Pair)>,
}

/// A root's quota, or a borrowing limit, that usage has passed.
pub struct Overdraft {
    pub node: NodeId,
    pub pair: Pair,
    pub used: i128,
    pub limit: i128,
}

#[derive(Clone)]
pub(super) struct Node {
    name: Name,
    parent: Option<NodeId>,
    children: Vec<NodeId>,
    pub height: u32,
    pub weight: Weight,
    /// Sorted by pair. A missing cell has no quota and no limits.
    pub cells: Vec<Cell>,
    /// Some cell has a lending limit.
    pub keeps_any: bool,
    /// Per resource, what this node could give its children if the tree were idle.
    pub lendable: Vec<(u32, i128)>,
    /// Among the children. Forgotten whenever their usage changes.
    pub highest_share: std::cell::Cell<Option<Share>>,
}

#[derive(Clone)]
pub(super) struct Cell {
    pub pair: Pair,
    /// The node's own quota plus what its children lend.
    pub quota: i128,
    lending_limit: Option<i128>,
    borrowing_limit: Option<i128>,
    pub used: [i128; Ledger::COUNT],
    /// How high an edit or an adoption has left usage, where that is past the limit.
    tolerated: i128,
}

impl Cell {
    fn empty(pair: Pair) -> Self {
        Self {
            pair,
            quota: 0,
            lending_limit: None,
            borrowing_limit: None,
            used: [0; Ledger::COUNT],
            tolerated: 0,
        }
    }

    /// The usage that a move may keep up although it is past the limit. It sinks with the usage,
    /// so only one who frees quota can take any.
    pub fn ceiling(&self) -> i128 {
        self.tolerated.min(self.used[Ledger::Settled as usize])
    }

    /// The part of the quota that is never lent.
    pub fn kept(&self) -> i128 {
        self.lending_limit
            .map_or(0, |lent| (self.quota - lent).max(0))
    }
}

impl Node {
    /// The most that it may use, if it has a limit of its own.
    pub fn limit(&self, cell: &Cell) -> Option<i128> {
        let borrowable = self.parent.map_or(Some(0), |_| cell.borrowing_limit)?;
        Some(cell.quota + borrowable)
    }

    pub fn cell(&self, pair: Pair) -> Option<&Cell> {
        if self.cells.len() <= 4 {
            return self.cells.iter().find(|cell| cell.pair == pair);
        }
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

impl Tree {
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
            children: Vec::new(),
            height: 0,
            weight,
            cells: Vec::new(),
            keeps_any: false,
            lendable: Vec::new(),
            highest_share: None.into(),
        };
        for (pair, quota) in quotas {
            node.keeps_any |= quota.lending_limit.is_some();
            let cell = node.cell_mut(pair);
            cell.quota = quota.nominal.millis();
            cell.lending_limit = quota.lending_limit.map(|limit| limit.millis());
            cell.borrowing_limit = quota.borrowing_limit.map(|limit| limit.millis());
        }
        self.nodes.push(node);
        id
    }

    /// Joins the nodes, once and before any usage. `edges` are acyclic (child, parent).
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
        let cells = &self.node(self.root()).cells;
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

    pub fn weight(&self, id: NodeId) -> Weight {
        self.node(id).weight
    }

    pub fn parent(&self, id: NodeId) -> Option<NodeId> {
        self.node(id).parent
    }

    pub fn root(&self) -> NodeId {
        self.path(NodeId(0)).last().unwrap_or(NodeId(0))
    }

    /// The child of the root that the node is, or is under. A root is its own.
    pub fn branch(&self, id: NodeId) -> NodeId {
        let below_root = self.path(id).filter(|node| self.parent(*node).is_some());
        below_root.last().unwrap_or(id)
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

    pub fn post(&mut self, id: NodeId, charge: &Charge, ledgers: Ledgers) {
        self.shift(id, charge, ledgers, 1);
        self.forget_shares(id, charge);
    }

    pub fn unpost(&mut self, id: NodeId, charge: &Charge, ledgers: Ledgers) {
        self.shift(id, charge, ledgers, -1);
        self.forget_shares(id, charge);
    }

    fn forget_shares(&mut self, mut id: NodeId, charge: &Charge) {
        while let Some(parent) = self.parent(id).filter(|_| !charge.is_empty()) {
            self.node(parent).highest_share.set(None);
            id = parent;
        }
    }

    fn shift(&mut self, id: NodeId, charge: &Charge, ledgers: Ledgers, sign: i128) {
        for (pair, amount) in charge.iter() {
            let (mut next, mut deltas) = (Some(id), [0; Ledger::COUNT]);
            ledgers
                .indexes()
                .for_each(|ledger| deltas[ledger] = sign * amount);
            while let Some(id) = next {
                let node = self.node_mut(id);
                next = node.parent;
                let cell = node.cell_mut(pair);
                let kept = cell.kept();
                for (used, delta) in cell.used.iter_mut().zip(&mut deltas) {
                    let passed = if kept == 0 {
                        *delta
                    } else {
                        passed_up(kept, *used, *delta)
                    };
                    *used += std::mem::replace(delta, passed);
                }
            }
        }
    }

    /// The ledger as it stands, and the start of any "what if".
    pub fn ledger(&self, ledger: Ledger) -> Trial<'_> {
        Trial::new(self, ledger)
    }

    /// For a queue, its nominal quota.
    pub fn quota(&self, id: NodeId, pair: Pair) -> i128 {
        self.node(id).cell(pair).map_or(0, |cell| cell.quota)
    }

    pub fn borrowing_limit(&self, id: NodeId, pair: Pair) -> Option<i128> {
        self.node(id).cell(pair)?.borrowing_limit
    }

    /// What would be available if the tree were idle.
    pub fn potential(&self, id: NodeId, pair: Pair) -> i128 {
        self.room(id, pair, false, &|_, _| 0).0
    }

    /// What is available to the node given each node's usage, and where it runs out first.
    pub(super) fn room(
        &self,
        id: NodeId,
        pair: Pair,
        tolerates: bool,
        used: &impl Fn(NodeId, Option<&Cell>) -> i128,
    ) -> (i128, NodeId) {
        let node = self.node(id);
        let cell = node.cell(pair);
        let raised = |limit: i128| limit.max(cell.filter(|_| tolerates).map_or(0, Cell::ceiling));
        let Some(parent) = node.parent else {
            return (
                raised(cell.map_or(0, |cell| cell.quota)) - used(id, cell),
                id,
            );
        };
        let (mut above, mut bottleneck) = self.room(parent, pair, tolerates, used);
        let Some(cell) = cell else {
            return (above, bottleneck);
        };
        let (kept, used) = (cell.kept(), used(id, Some(cell)));
        if let Some(limit) = cell.borrowing_limit {
            let allowed = raised(cell.quota + limit) - used.max(kept);
            if allowed <= above {
                (above, bottleneck) = (allowed, id);
            }
        }
        // What is never lent is no part of an overdraft above.
        match used < kept {
            true => (kept - used + above.max(0), bottleneck),
            false => (above, bottleneck),
        }
    }

    /// Tolerates these overdrafts, in place of any earlier ones.
    pub fn tolerate(&mut self, overdrafts: &[Overdraft]) {
        for (node, pair) in std::mem::take(&mut self.tolerating) {
            self.node_mut(node).cell_mut(pair).tolerated = 0;
        }
        for &Overdraft {
            node, pair, used, ..
        } in overdrafts
        {
            let cell = self.node_mut(node).cell_mut(pair);
            cell.tolerated = cell.tolerated.max(used);
            self.tolerating.push((node, pair));
        }
    }

    /// What has been paid back of an overdraft is not tolerated again.
    pub fn lower_tolerance(&mut self) {
        let nodes = &mut self.nodes;
        self.tolerating.retain(|&(node, pair)| {
            let node = &mut nodes[node.0 as usize];
            let limit = node.cell(pair).and_then(|cell| node.limit(cell));
            let cell = node.cell_mut(pair);
            let used = cell.used[Ledger::Now as usize].max(cell.used[Ledger::Settled as usize]);
            cell.tolerated = cell.tolerated.min(used);
            limit.is_some_and(|limit| cell.tolerated > limit)
        });
    }

    pub fn tolerates_overdraft(&self) -> bool {
        !self.tolerating.is_empty()
    }

    /// Whether the two hold the same usage. Cells come into being on first use, so they may differ.
    #[cfg(test)]
    pub fn has_usage_of(&self, other: &Self) -> bool {
        let usage = |tree: &Self, id| {
            let cells = tree
                .node(id)
                .cells
                .iter()
                .map(|cell| (cell.pair, cell.used));
            Vec::from_iter(cells.filter(|cell| cell.1 != [0; Ledger::COUNT]))
        };
        self.ids().all(|id| usage(self, id) == usage(other, id))
    }
}

/// How much more a node draws on its parent once its own usage has changed by `delta`.
pub(super) fn passed_up(kept: i128, used: i128, delta: i128) -> i128 {
    (used + delta - kept).max(0) - (used - kept).max(0)
}
