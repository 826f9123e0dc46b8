//! The rules. Everything here reads the model and returns a verdict; nothing writes.

pub mod assess;
pub mod circumstances;
pub mod flavors;
pub mod forecast;
pub mod grant;
pub mod history;
pub mod jobs;
pub mod limits;
pub mod lineup;
pub mod places;
pub mod preemption;
pub mod rollouts;
pub mod route;
pub mod stages;
pub mod stall;
mod tournament;
pub mod withholding;

pub use assess::{Ask, Block, Mode, Offer, Verdict};
pub use tournament::{Entrant, Tournament};

use super::books::TreeBooks;
use super::config::{Queue, Tree};
use super::ids::{NodeId, QueueId, RecordId, TreeId};
use super::model::Model;
use super::quota::{Ledger, Trial};

/// What the rules need to know about claims, which the next layer keeps.
pub trait Progress {
    /// Whether the claim still stands.
    fn is_open(&self, claim: RecordId) -> bool;
    /// Whether nothing is left to do but wait for the victims to stop.
    fn is_carried_out(&self, claim: RecordId) -> bool;
    /// Whether one of its victims runs on.
    fn has_spared(&self, claim: RecordId) -> bool;
}

/// One tree, as it is or as it would be.
pub struct View<'a> {
    pub model: &'a Model,
    pub claims: &'a dyn Progress,
    pub id: TreeId,
    pub tree: &'a Tree,
    pub books: &'a TreeBooks,
    /// The settled ledger, with whatever is being supposed.
    pub settled: Trial<'a>,
    /// The holders that differ from the books, in a look ahead.
    pub supposed: Option<&'a preemption::Supposed>,
}

impl<'a> View<'a> {
    /// `None` for a tree that an edit has replaced.
    pub fn new(model: &'a Model, claims: &'a dyn Progress, id: TreeId) -> Option<Self> {
        let books = model.books.tree(id)?;
        Some(Self {
            model,
            claims,
            id,
            tree: model.config.tree(id)?,
            books,
            settled: books.ledger(Ledger::Settled),
            supposed: None,
        })
    }

    pub fn supposing<'b>(&'b self, settled: Trial<'b>) -> View<'b> {
        View { settled, ..*self }
    }

    /// The node must be one of the tree's queues.
    pub fn queue(&self, node: NodeId) -> &'a Queue {
        &self.tree.queues()[node.0 as usize]
    }

    /// The node of a queue, if it is in this tree.
    pub fn node(&self, queue: Option<QueueId>) -> Option<NodeId> {
        Some(queue.filter(|queue| queue.tree == self.id)?.node)
    }

    pub fn lasting(&self) -> Trial<'a> {
        self.books.ledger(Ledger::Lasting)
    }

    pub fn is_fair(&self) -> bool {
        self.model.settings.fair_sharing.is_some()
    }
}
