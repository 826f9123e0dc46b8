//! What the last pass found out about a tree's lines. The next pass and the reasons build on it.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::budget_run::BudgetRun;
use super::{Class, Stall};
use crate::api::Time;
use crate::engine::ids::{FixedMap, MemberId, NodeId};
use crate::engine::quota::{self, Changes, Charge, Ledger, Trial};

pub struct Notes {
    /// By node.
    queues: Vec<QueueNotes>,
    /// The queues that withhold quota, in the order in which they began to.
    withholding: Vec<NodeId>,
    /// All that is withheld, as a trial over the settled ledger. Made when first needed.
    overlay: OnceCell<Changes>,
    hangs_on_details: bool,
    /// Since when young victims have kept each class waiting, and whether this pass found it so.
    held_off: FixedMap<(NodeId, Class), (Time, bool)>,
    budget_runs: FixedMap<NodeId, BudgetRun>,
}

#[derive(Default)]
struct QueueNotes {
    halted_by: Option<MemberId>,
    stall: Stall,
    withheld: Vec<Withheld>,
}

/// Free quota that is being collected for a blocked workload, and that later ones may not take.
pub struct Withheld {
    pub member: MemberId,
    pub charge: Charge,
    pub short: Charge,
}

impl Notes {
    pub(super) fn new(queues: usize) -> Self {
        Self {
            queues: (0..queues).map(|_| QueueNotes::default()).collect(),
            withholding: Vec::new(),
            overlay: OnceCell::new(),
            hangs_on_details: true,
            held_off: FixedMap::default(),
            budget_runs: FixedMap::default(),
        }
    }

    fn of(&self, queue: NodeId) -> &QueueNotes {
        &self.queues[queue.0 as usize]
    }

    fn of_mut(&mut self, queue: NodeId) -> &mut QueueNotes {
        &mut self.queues[queue.0 as usize]
    }

    /// The blocked head of a StrictFIFO line.
    pub fn halted_by(&self, queue: NodeId) -> Option<MemberId> {
        self.of(queue).halted_by
    }

    pub fn set_halted_by(&mut self, queue: NodeId, head: Option<MemberId>) {
        self.of_mut(queue).halted_by = head;
    }

    pub fn stall(&self, queue: NodeId) -> &Stall {
        &self.of(queue).stall
    }

    pub fn stall_mut(&mut self, queue: NodeId) -> &mut Stall {
        &mut self.of_mut(queue).stall
    }

    pub(super) fn outdate_withheld(&mut self) {
        self.overlay.take();
    }

    /// The blocked member of this queue that lacks something of `charge`.
    pub fn withheld_for(&self, queue: NodeId, charge: &Charge) -> Option<MemberId> {
        let mut withheld = self.of(queue).withheld.iter();
        Some(withheld.find(|one| one.short.overlaps(charge))?.member)
    }

    pub fn all_withheld(&self) -> impl Iterator<Item = (NodeId, &Withheld)> {
        let of = |queue: &NodeId| std::iter::repeat(*queue).zip(&self.of(*queue).withheld);
        self.withholding.iter().flat_map(of)
    }

    /// The settled ledger as it would be if all that is withheld were in use.
    pub fn with_withheld<'a>(&'a self, ledgers: &'a quota::Tree) -> Trial<'a> {
        let changes = self.overlay.get_or_init(|| {
            let mut trial = ledgers.ledger(Ledger::Settled);
            (self.all_withheld()).for_each(|(queue, one)| trial.add(queue, &one.charge));
            trial.into_changes()
        });
        (ledgers.ledger(Ledger::Settled)).resume(Cow::Borrowed(changes))
    }

    pub(super) fn withhold(&mut self, ledgers: &quota::Tree, queue: NodeId, withheld: Withheld) {
        if let Some(changes) = self.overlay.take() {
            let mut trial = ledgers.ledger(Ledger::Settled).resume(Cow::Owned(changes));
            trial.add(queue, &withheld.charge);
            self.overlay = trial.into_changes().into();
        }
        if self.of(queue).withheld.is_empty() {
            self.withholding.push(queue);
        }
        self.of_mut(queue).withheld.push(withheld);
    }

    /// Whether some wait depends on more than amounts, such as who asks or whether a pod has
    /// started. If so, every change to a posting needs a pass.
    pub(super) fn hangs_on_details(&self) -> bool {
        self.hangs_on_details
    }

    pub fn heed_details(&mut self) {
        self.hangs_on_details = true;
    }

    pub fn held_off_since(&self, queue: NodeId, class: Class) -> Option<Time> {
        Some(self.held_off.get(&(queue, class))?.0)
    }

    pub fn hold_off(&mut self, queue: NodeId, class: Class, now: Time) {
        self.held_off.entry((queue, class)).or_insert((now, true)).1 = true;
    }

    pub fn budget_run(&self, queue: NodeId) -> Option<&BudgetRun> {
        self.budget_runs.get(&queue)
    }

    pub fn budget_run_mut(&mut self, queue: NodeId) -> &mut BudgetRun {
        self.budget_runs.entry(queue).or_default()
    }

    pub fn end_budget_run(&mut self, queue: NodeId) {
        self.budget_runs.remove(&queue);
    }

    /// Call it once a pass has been through every line.
    pub fn end_pass(&mut self) {
        self.held_off.retain(|_, (_, still_is)| *still_is);
    }

    pub fn begin_pass(&mut self) {
        self.held_off
            .values_mut()
            .for_each(|(_, still_is)| *still_is = false);
        self.hangs_on_details = false;
        self.budget_runs.clear();
        for queue in std::mem::take(&mut self.withholding) {
            self.of_mut(queue).withheld.clear();
        }
        self.outdate_withheld();
    }
}
