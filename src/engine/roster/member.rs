//! What is known of one member of a workload. Where it stands in a queue is in the books.

use std::cmp::Reverse;

use super::{Identity, SharedDemand, Ticket};
use crate::api::preemption::{PodRef, Seat};
use crate::api::{History, Labels, Name, Part, Resources, Time};
use crate::engine::facts::{OwnerKey, OwnerKind, Pod, Template};
use crate::engine::ids::MemberId;

#[derive(Clone)]
pub struct Member {
    pub(super) kind: Kind,
    /// Room is described like the pod that it stands for.
    pub(super) fact: Pod,
    /// Of one pod.
    pub(super) demand: SharedDemand,
    /// How many pods it stands for.
    pub(super) pods: u32,
    pub(super) identity: Option<Identity>,
    pub(super) role: Role,
    pub(super) local_queue: Option<Name>,
    pub(super) priority: i32,
    pub(super) ticket: Ticket,
    pub(super) refusal: Option<Box<Refusal>>,
    /// The seat that is held for this pod's successor, until the pod has ended.
    pub(super) successors_seat: Option<MemberId>,
    pub(super) sighting: Sighting,
    /// The number of its demand, and its pods, when the scheduler last asked.
    pub(super) known_shape: (u64, u32),
    pub(super) departed: bool,
    pub(super) rehearsed: bool,
    pub(super) owner_missing: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Pod,
    /// Room that a lost replica has left to its successor.
    Seat,
    /// A whole Job, or a pod set of another kind of job: see [`super::jobs`] and [`super::operated`].
    Job,
}

/// As much of a member's position as its relatives depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Neither asks for quota nor holds any.
    Idle,
    Waiting,
    Placed,
    Running,
    Stopping,
}

/// How podgate learns what becomes of the pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sighting {
    Watched,
    /// Found by a sweep. The watch reports on it once it has been given the label.
    Unlabelled,
    /// The API server has refused to give it the label.
    Unwatchable,
    Gone,
}

/// The API server has refused a release or, for a running pod, an eviction.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub message: String,
    pub count: u32,
    /// When to try a dry run; `None` once one has passed.
    pub retry_at: Option<Time>,
    /// Even a plain deletion was refused.
    pub absolute: bool,
}

/// A place in line; lower goes first. Creation times are whole seconds, so arrival breaks ties.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub priority: Reverse<i32>,
    pub queued_at: Time,
    pub member: MemberId,
}

impl Rank {
    pub const LAST: Self = Self {
        priority: Reverse(i32::MIN),
        queued_at: Time(i64::MAX),
        member: MemberId::MAX,
    };
}

impl Member {
    pub(super) fn new(kind: Kind, fact: Pod, demand: SharedDemand) -> Self {
        let history = History {
            queued_at: fact.created_at,
            ..History::default()
        };
        Self {
            kind,
            priority: fact.template.priority,
            fact,
            demand,
            identity: None,
            role: Role::Idle,
            local_queue: None,
            ticket: Ticket {
                history,
                origin: None,
            },
            refusal: None,
            successors_seat: None,
            sighting: Sighting::Watched,
            known_shape: (0, 0),
            pods: u32::from(kind != Kind::Job),
            departed: false,
            rehearsed: false,
            owner_missing: false,
        }
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Whether it stands for a pod set after its job's first. Nothing is written or shown for those.
    pub fn is_further_set(&self) -> bool {
        self.kind == Kind::Job && self.fact.index.is_some()
    }

    pub fn fact(&self) -> &Pod {
        &self.fact
    }

    pub fn template(&self) -> &Template {
        &self.fact.template
    }

    pub fn demand(&self) -> &SharedDemand {
        &self.demand
    }

    pub fn pods(&self) -> u32 {
        self.pods
    }

    /// What all its pods ask for, with the room for their children.
    pub fn total(&self) -> Resources {
        self.demand.total.times(self.pods)
    }

    /// What it has from the owners that only `--frameworks` makes podgate read.
    pub fn inherited_labels(&self) -> Option<&Labels> {
        let inherited = self.identity()?.inherited.as_ref()?;
        Some(&inherited.labels).filter(|labels| !labels.is_empty())
    }

    /// `None` while an owner is still unknown.
    pub fn identity(&self) -> Option<&Identity> {
        self.identity.as_ref()
    }

    pub fn local_queue(&self) -> Option<&Name> {
        self.local_queue.as_ref()
    }

    pub fn priority(&self) -> i32 {
        self.priority
    }

    pub fn ticket(&self) -> &Ticket {
        &self.ticket
    }

    pub fn sighting(&self) -> Sighting {
        self.sighting
    }

    pub fn is_unlabelled(&self) -> bool {
        matches!(self.sighting, Sighting::Unlabelled | Sighting::Unwatchable)
    }

    /// Whether its record shows that it was given quota by itself, and not as part of a Job.
    pub fn was_admitted_alone(&self) -> bool {
        let record = self.fact.reservation.as_ref().filter(|_| !self.fact.gated);
        record.is_some_and(|own| own.job.is_none() && own.charged_to.is_some() && !own.adopted)
    }

    /// Whether it has given up its seat: it is being deleted, has ended or is gone.
    pub fn has_departed(&self) -> bool {
        self.departed
    }

    /// Whether a dry run of its release has passed.
    pub fn is_rehearsed(&self) -> bool {
        self.rehearsed
    }

    pub fn last_refusal(&self) -> Option<&Refusal> {
        self.refusal.as_deref()
    }

    /// The refusal that stands until a dry run passes.
    pub fn standing_refusal(&self) -> Option<&Refusal> {
        (self.last_refusal()).filter(|refusal| refusal.retry_at.is_some())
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

    pub fn rank(&self, id: MemberId) -> Rank {
        Rank {
            priority: Reverse(self.priority),
            queued_at: self.ticket.history.queued_at,
            member: id,
        }
    }

    /// See [`Seat::owner`].
    pub fn owner(&self) -> &Name {
        self.identity().map_or(&self.fact.uid, |own| &own.owner)
    }

    pub fn owner_key(&self) -> OwnerKey {
        self.key_of(self.owner())
    }

    pub(super) fn key_of(&self, uid: &Name) -> OwnerKey {
        OwnerKey {
            namespace: self.namespace().clone(),
            uid: uid.clone(),
        }
    }

    /// `None` for a pod that is its own owner.
    pub fn owner_kind(&self) -> Option<OwnerKind> {
        self.identity()?.kind
    }

    pub fn has_owner_of(&self, other: &Self) -> bool {
        self.owner() == other.owner() && self.namespace() == other.namespace()
    }

    /// The UID of its direct controller.
    pub fn controller(&self) -> Option<&Name> {
        Some(&self.fact.template.controller.as_ref()?.uid)
    }

    pub fn seat(&self) -> Seat {
        Seat {
            owner: self.owner().clone(),
            index: self.identity().map_or(self.fact.index, |own| own.index),
        }
    }

    pub fn revision(&self) -> u64 {
        self.identity().map_or(0, |identity| identity.revision)
    }

    pub fn parent(&self) -> Option<MemberId> {
        self.identity()?.parent
    }

    /// For a pod of a job whose kind has a description.
    pub fn part(&self) -> Option<&Part> {
        self.identity()?.part()
    }

    pub fn is_in_gang(&self) -> bool {
        self.identity().is_some_and(|own| own.gang.is_some())
    }

    /// Whether its own record shows it released into a queue.
    pub(super) fn is_released_charged(&self) -> bool {
        !self.fact.gated
            && (self.fact.reservation.as_ref()).is_some_and(|record| record.charged_to.is_some())
    }

    /// Gated, and no release is on its way.
    pub(super) fn is_waiting(&self) -> bool {
        matches!(self.role, Role::Waiting | Role::Placed)
    }
}
