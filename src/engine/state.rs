//! Everything that the engine holds, and the order in which it is brought up to date.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::take;

use rustc_hash::FxHashMap;

use super::claims::Records;
use super::effects::{Exemption, Record};
use super::facts::Owner;
use super::intake::ListMemory;
use super::pods::{PodId, Pods, Templates};
use super::pool::{Parts, Pool};
use super::preemption::Budgets;
use super::queues::{Catalog, Queues};
use super::quota::{Charge, Forest, NodeId, Pairs};
use super::requests::{Outbox, Task};
use super::settings::Settings;
use super::timers::{Timer, Timers};
use super::waiting::Explainer;
use super::workloads::{Departure, Family, Gang, Holds};
use crate::api::{Name, Time};

/// Orders events within one engine's life.
pub type Seq = u64;

/// After this many rounds a decision yields to its caller, which keeps the loop responsive.
const MAX_ROUNDS: usize = 64;

#[derive(Default)]
pub struct State {
    pub settings: Settings,
    pub now: Time,
    pub revision: u64,
    last_seq: Seq,

    // What the cluster says.
    pub catalog: Catalog,
    pub pods: Pods,
    pub owners: FxHashMap<Name, Owner>,
    pub budgets: Budgets,
    pub lists: ListMemory,

    // Derived from the above.
    pub forest: Forest,
    pub queues: Queues,
    pub families: FxHashMap<Name, Family>,
    pub gangs: HashMap<Name, Gang>,
    /// (parent, child)
    pub children: BTreeSet<(PodId, PodId)>,
    /// Deployments that have all their replicas and a pod waiting besides.
    pub surging: BTreeSet<Name>,
    /// Running pods that are past a time limit or in a draining queue.
    pub overdue: BTreeSet<PodId>,

    // What is under way.
    pub holds: Holds,
    pub records: Records,
    /// Since when a budget has kept each ClusterQueue from quota that is its own.
    pub kept_waiting_since: BTreeMap<Name, Time>,
    pub awaited_owners: FxHashMap<Name, BTreeSet<PodId>>,
    pub unconfirmed: HashMap<(Name, Exemption), BTreeSet<PodId>>,
    pub outbox: Outbox,
    pub explainer: Explainer,
    pub timers: Timers,
    pub work: Work,
    pub loops_prevented: u64,

    // Shared copies.
    pub pairs: Pairs,
    pub templates: Templates,
    pub parts: Parts,
    pub charges: Pool<Charge>,
}

/// What needs another look.
#[derive(Default)]
pub struct Work {
    pub configuration: bool,
    pub pods: BTreeSet<PodId>,
    pub stored_records: Vec<Record>,
    pub departures: Vec<Departure>,
    /// Gated pods that may be somebody's successor.
    pub newcomers: Vec<PodId>,
    pub families: BTreeSet<Name>,
    pub gangs: BTreeSet<Name>,
    pub trees: BTreeSet<NodeId>,
}

impl Work {
    /// Whether the ledgers and lines reflect every fact, so that a pass may rely on them.
    fn is_current(&self) -> bool {
        !self.configuration
            && self.pods.is_empty()
            && self.families.is_empty()
            && self.gangs.is_empty()
    }

    pub fn is_done(&self) -> bool {
        self.is_current() && self.trees.is_empty()
    }
}

impl State {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            ..Self::default()
        }
    }

    pub fn advance(&mut self, now: Time) {
        self.now = self.now.max(now);
    }

    pub fn next_seq(&mut self) -> Seq {
        self.last_seq += 1;
        self.last_seq
    }

    pub fn decide(&mut self) {
        self.fire_timers();
        self.outbox.release_due(self.now);
        for _ in 0..MAX_ROUNDS {
            self.catch_up();
            self.expel_overdue();
            if self.work.is_done() {
                return self.schedule_review();
            }
            self.catch_up();
            for root in take(&mut self.work.trees) {
                self.run_pass(root);
            }
        }
        self.timers.set(Timer::Resume, self.now);
    }

    pub fn catch_up(&mut self) {
        loop {
            if take(&mut self.work.configuration) {
                self.recompile();
            }
            for id in self.pods.in_working_order(take(&mut self.work.pods)) {
                self.refresh(id);
            }
            if self.work.configuration {
                continue;
            }
            self.restore_records();
            self.pass_on_seats();
            while let Some(key) = self.work.gangs.pop_first() {
                self.review_gang(&key);
            }
            if self.work.is_current() {
                return;
            }
        }
    }

    /// Builds the forest anew and files every pod and held seat in it again.
    fn recompile(&mut self) {
        if !self.catalog.deleted_queues.is_empty() {
            let granted = self.pods.iter().filter_map(|(_, pod)| pod.assignment());
            let in_use: BTreeSet<&Name> = granted
                .map(|assignment| &assignment.cluster_queue)
                .collect();
            self.catalog
                .deleted_queues
                .retain(|name, _| in_use.contains(name));
        }
        (self.forest, self.queues) = self.catalog.compile(&mut self.pairs);
        self.work.trees.clear();
        for (id, pod) in self.pods.iter_mut() {
            pod.links.quota = None;
            pod.queue = pod
                .assignment()
                .and_then(|granted| self.queues.find(&granted.cluster_queue));
            self.work.pods.insert(id);
        }
        self.refile_holds();
        self.outdate_records();
        self.revision += 1;
    }

    fn fire_timers(&mut self) {
        while let Some(timer) = self.timers.pop_due(self.now) {
            match timer {
                Timer::Pod(id) => _ = self.work.pods.insert(id),
                Timer::Hold(id) => self.drop_hold(id),
                Timer::Family(owner) => _ = self.work.families.insert(owner),
                Timer::Record(id) => self.retire_record(id),
                Timer::Resave(id) => self.outbox.submit(Task::SaveRecord(id)),
                Timer::Patience(queue) => self.revisit_queue(&queue),
                Timer::Explain(id) => self.explainer.enqueue(id),
                Timer::Review => self.review_reasons(),
                Timer::Resume => {}
            }
        }
    }

    pub fn revisit_queue(&mut self, name: &str) {
        let root = self.queues.find(name).map(|queue| self.queues[queue].root);
        self.work.trees.extend(root);
        self.revision += 1;
    }

    /// Has the pod's tree looked at again, for a change that moves no quota.
    pub fn revisit(&mut self, id: PodId) {
        let queue = self.pods.get(id).and_then(|pod| pod.queue);
        self.work
            .trees
            .extend(queue.map(|queue| self.queues[queue].root));
        self.revision += 1;
    }
}
