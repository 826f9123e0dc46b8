//! What the engine knows about each pod.
//!
//! A pod's [`Stage`] and grant are the truth. Ledgers, lines and every other index follow from
//! them through [`State::relink`](super::State::relink), and from nowhere else.

mod charges;
mod demand;
mod identity;
mod lifecycle;
mod links;
mod route;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::num::NonZeroU64;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

pub use demand::{Demand, Mismatch, SharedDemand, Templates, conflict};
pub use identity::Identity;
pub use lifecycle::DEAD_NODE_PATIENCE;
pub use links::{Links, Role, Standing};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Seq;
use super::claims::{Doom, RecordId};
use super::facts::Pod;
use super::queues::Rank;
use super::quota::NodeId;
use super::waiting::{Explained, Wait};
use super::workloads::{HoldId, Ticket};
use crate::api::preemption::PodRef;
use crate::api::{Assignment, History, Name, Reservation, Time};

/// Grows in the order in which pods were first seen. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodId(NonZeroU64);

impl PodId {
    pub const MIN: Self = Self(NonZeroU64::MIN);
    pub const MAX: Self = Self(NonZeroU64::MAX);
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    /// Not looked at yet.
    New,
    /// Gated, and kept out of the line by something other than quota.
    Parked(Box<Wait>),
    InLine,
    /// Gated, with a place in the settled ledger since the given step.
    Placed(Seq),
    /// Released. While the pod still shows the gate, the release is on its way.
    Running,
    /// Being deleted, or chosen as a victim, since the given step.
    Stopping(Seq),
    Over,
}

pub struct PodEntry {
    pub fact: Pod,
    pub demand: SharedDemand,
    /// Seen only by a sweep, so the watch will not report its end.
    pub unlabelled: bool,
    pub adoption_refused: bool,
    pub gone: bool,
    /// The demand has changed since the pod was last looked at.
    pub reshaped: bool,
    pub stage: Stage,
    /// `None` while an owner is still unknown.
    pub identity: Option<Identity>,
    /// The owner that was looked up and does not exist.
    pub owner_missing: bool,
    pub queue: Option<NodeId>,
    pub local_queue: Option<Name>,
    pub priority: i32,
    pub ticket: Ticket,
    /// What the pod holds or, once a release was refused, what it was offered.
    pub grant: Option<Arc<Reservation>>,
    /// The grant has changed since the release and is yet to be written.
    pub grant_unsaved: bool,
    /// The version that the release on its way is conditional on.
    pub judged: u64,
    /// Until then, a release whose answer was lost may still land.
    pub uncertain_until: Time,
    /// A dry run of the release has passed.
    pub rehearsed: bool,
    pub claim: Option<RecordId>,
    pub doom: Option<Box<Doom>>,
    /// The last refusal of a release or, for a running pod, of an eviction.
    pub refusal: Option<Box<Refusal>>,
    /// The pod has given up its seat.
    pub departed: bool,
    pub hold: Option<HoldId>,
    pub explained: Explained,
    pub links: Links,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub message: String,
    pub count: u32,
    /// When to try a dry run; `None` once one has passed.
    pub retry_at: Option<Time>,
    /// Even a plain deletion was refused.
    pub absolute: bool,
}

impl PodEntry {
    fn new(fact: Pod, demand: SharedDemand) -> Self {
        let history = History {
            queued_at: fact.created_at,
            ..History::default()
        };
        Self {
            priority: fact.template.priority,
            fact,
            demand,
            unlabelled: false,
            adoption_refused: false,
            gone: false,
            reshaped: false,
            stage: Stage::New,
            identity: None,
            owner_missing: false,
            queue: None,
            local_queue: None,
            ticket: Ticket {
                history,
                origin: None,
            },
            grant: None,
            grant_unsaved: false,
            judged: 0,
            uncertain_until: Time::default(),
            rehearsed: false,
            claim: None,
            doom: None,
            refusal: None,
            departed: false,
            hold: None,
            explained: Explained::default(),
            links: Links::default(),
        }
    }

    pub fn namespace(&self) -> &Name {
        &self.fact.template.namespace
    }

    pub fn reference(&self) -> PodRef {
        PodRef {
            namespace: self.namespace().clone(),
            name: self.fact.name.clone(),
            uid: self.fact.uid.clone(),
        }
    }

    pub fn rank(&self, id: PodId) -> Rank {
        Rank {
            priority: Reverse(self.priority),
            queued_at: self.ticket.history.queued_at,
            pod: id,
        }
    }

    pub fn owner(&self) -> &Name {
        self.identity
            .as_ref()
            .map_or(&self.fact.uid, |identity| &identity.owner)
    }

    pub fn gang(&self) -> Option<&Name> {
        self.identity.as_ref()?.gang.as_ref()
    }

    pub fn parent(&self) -> Option<PodId> {
        self.identity.as_ref()?.parent
    }

    pub fn assignment(&self) -> Option<&Assignment> {
        self.grant.as_ref()?.charged_to.as_deref()
    }

    pub fn is_placed(&self) -> bool {
        matches!(self.stage, Stage::Placed(_))
    }

    /// Gated, and no release is on its way.
    pub fn is_waiting(&self) -> bool {
        matches!(
            self.stage,
            Stage::Parked(_) | Stage::InLine | Stage::Placed(_)
        )
    }

    pub fn is_pinned(&self) -> bool {
        self.assignment()
            .is_some_and(|assignment| assignment.never_preempt)
    }

    /// The refusal that stands until a dry run passes.
    pub fn standing_refusal(&self) -> Option<&Refusal> {
        self.refusal
            .as_deref()
            .filter(|refusal| refusal.retry_at.is_some())
    }
}

#[derive(Default)]
pub struct Pods {
    entries: FxHashMap<PodId, Box<PodEntry>>,
    by_uid: FxHashMap<Name, PodId>,
    /// By namespace and the hash of the name.
    by_name: FxHashMap<Name, BTreeSet<(u64, PodId)>>,
    last_id: u64,
}

impl Pods {
    pub fn next_id(&mut self) -> PodId {
        self.last_id += 1;
        PodId(NonZeroU64::MIN.saturating_add(self.last_id))
    }

    pub fn reserve(&mut self, total: usize) {
        let more = total.saturating_sub(self.entries.len());
        self.entries.reserve(more);
        self.by_uid.reserve(more);
    }

    pub fn insert(&mut self, id: PodId, fact: Pod, demand: SharedDemand) {
        self.by_uid.insert(fact.uid.clone(), id);
        let names = self.by_name.entry(fact.template.namespace.clone());
        names
            .or_default()
            .insert((FxBuildHasher.hash_one(&fact.name), id));
        self.entries
            .insert(id, Box::new(PodEntry::new(fact, demand)));
    }

    pub fn remove(&mut self, id: PodId) {
        if let Some(pod) = self.entries.remove(&id) {
            self.by_uid.remove(&pod.fact.uid);
            if let Some(names) = self.by_name.get_mut(pod.namespace()) {
                names.remove(&(FxBuildHasher.hash_one(&pod.fact.name), id));
                if names.is_empty() {
                    self.by_name.remove(pod.namespace());
                }
            }
        }
    }

    pub fn get(&self, id: PodId) -> Option<&PodEntry> {
        self.entries.get(&id).map(|pod| &**pod)
    }

    pub fn get_mut(&mut self, id: PodId) -> Option<&mut PodEntry> {
        self.entries.get_mut(&id).map(|pod| &mut **pod)
    }

    pub fn find(&self, uid: &str) -> Option<PodId> {
        self.by_uid.get(uid).copied()
    }

    /// The newest pod of that name.
    pub fn named(&self, namespace: &Name, name: &Name) -> Option<PodId> {
        let hash = FxBuildHasher.hash_one(name);
        let names = self.by_name.get(namespace)?;
        let alike = names.range((hash, PodId::MIN)..=(hash, PodId::MAX));
        alike
            .map(|entry| entry.1)
            .rfind(|id| self[*id].fact.name == *name)
    }

    /// Released pods first: they are the parents and predecessors of the gated ones. Keeping each
    /// namespace together keeps its queues in the processor's cache.
    pub fn in_working_order(&self, ids: BTreeSet<PodId>) -> impl Iterator<Item = PodId> + use<> {
        let key = |id| {
            let pod = self.get(id)?;
            Some((pod.fact.gated, FxBuildHasher.hash_one(pod.namespace()), id))
        };
        let mut keys: Vec<_> = ids.into_iter().filter_map(key).collect();
        keys.sort_unstable();
        keys.into_iter().map(|key| key.2)
    }

    pub fn in_namespace(&self, namespace: &Name) -> impl Iterator<Item = PodId> + use<'_> {
        let names = self.by_name.get(namespace).into_iter().flatten();
        names.map(|entry| entry.1)
    }

    /// In no particular order, but the same one in every run.
    pub fn iter(&self) -> impl Iterator<Item = (PodId, &PodEntry)> {
        self.entries.iter().map(|(id, pod)| (*id, &**pod))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (PodId, &mut PodEntry)> {
        self.entries.iter_mut().map(|(id, pod)| (*id, &mut **pod))
    }
}

impl Index<PodId> for Pods {
    type Output = PodEntry;

    fn index(&self, id: PodId) -> &PodEntry {
        self.get(id)
            .expect("a pod is unlinked before it is removed")
    }
}

impl IndexMut<PodId> for Pods {
    fn index_mut(&mut self, id: PodId) -> &mut PodEntry {
        self.get_mut(id)
            .expect("a pod is unlinked before it is removed")
    }
}
