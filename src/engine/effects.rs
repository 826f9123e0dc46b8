//! What the engine asks for, and the answers that it expects.

use std::sync::Arc;
use std::time::Duration;

pub use super::facts::Record;
use super::facts::{Mark, OwnerRef};
use super::selector::Toleration;
use crate::api::preemption::{Action, PodRef, Rule};
use crate::api::{Labels, Name, Problem, Reservation};

/// Every request gets exactly one [`Outcome`]. The engine retries; the caller does not.
/// Requests may be carried out concurrently and in any order.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub id: RequestId,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(pub(super) u64);

#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
pub enum Effect {
    /// Of a pod. For a whole Job, the patch resumes it and removes the mark.
    Release(Box<Release>),
    /// Puts the managed label and the record on a running pod, conditional on its UID alone.
    Adopt {
        pod: PodRef,
        reservation: Arc<Reservation>,
    },
    Evict(Box<Eviction>),
    Suspend(Box<Suspension>),
    /// Shortens the grace period of a pod that is being deleted, conditional on its UID.
    Hasten {
        pod: PodRef,
        grace: Duration,
    },
    /// Sets the waiting annotation, conditional on `version`.
    Explain {
        pod: PodRef,
        version: u64,
        text: Name,
        /// Marks a Job that is queued although the webhook missed it.
        marks: bool,
    },
    /// Creates or replaces a `Preemption`, status included, in one write.
    SaveRecord(Box<Record>),
    DeleteRecord(Name),
    /// Reads an owner from the API server and reports it as a fact before answering `Done`.
    /// An object of that name with another UID counts as gone.
    LookUpOwner {
        namespace: Name,
        owner: OwnerRef,
    },
    /// Asks the API server, not a cache, whether pods go uncharged. `Done` confirms it; `Stale`
    /// says that the watches have yet to catch up.
    Confirm {
        namespace: Name,
        exemption: Exemption,
    },
}

impl Effect {
    /// The pod or the job that it is about. For a record, that is the first claimant.
    pub fn subject(&self) -> Option<&PodRef> {
        match self {
            Self::Release(release) => Some(&release.pod),
            Self::Evict(eviction) => Some(&eviction.pod),
            Self::Suspend(suspension) => Some(&suspension.job),
            Self::Adopt { pod, .. } | Self::Hasten { pod, .. } | Self::Explain { pod, .. } => {
                Some(pod)
            }
            Self::SaveRecord(record) => record.spec.claimants.first().map(|first| &first.pod),
            Self::DeleteRecord(_) | Self::LookUpOwner { .. } | Self::Confirm { .. } => None,
        }
    }
}

/// One patch, conditional on `version`: removes the gate and the waiting annotation, and adds the
/// record, the node selector keys and the tolerations.
#[derive(Clone, Debug, PartialEq)]
pub struct Release {
    pub pod: PodRef,
    pub version: u64,
    /// `None` when the namespace has opted out: the patch then removes the managed label too.
    pub reservation: Option<Arc<Reservation>>,
    /// Keys to merge into the pod's own.
    pub node_selector: Labels,
    /// Tolerations to append to the pod's own; none of them is there yet.
    pub tolerations: Vec<Toleration>,
    /// How many tolerations the pod has at `version`.
    pub own_tolerations: usize,
    /// The pod's scheduling gates other than podgate's, at `version`.
    pub other_gates: Vec<Name>,
    pub dry_run: bool,
    /// Since this pod, not its seat, was created.
    pub waited: Duration,
}

/// Conditional on the pod's UID.
#[derive(Clone, Debug, PartialEq)]
pub struct Eviction {
    pub pod: PodRef,
    /// `Evict` goes through the Eviction API; `Delete` overrides a disruption budget.
    pub action: Action,
    /// Set when the pod's own grace period is over the cap.
    pub grace: Option<Duration>,
    pub dry_run: bool,
    pub rule: Rule,
    pub cluster_queue: Name,
    /// For the Event on the victim.
    pub message: String,
}

/// One patch that suspends and marks a Job, conditional on its generation. `Gone` also says that
/// the Job is suspended already.
#[derive(Clone, Debug, PartialEq)]
pub struct Suspension {
    pub job: PodRef,
    pub generation: i64,
    pub mark: Mark,
    /// What the Job's next run inherits.
    pub reservation: Reservation,
    /// Suspending asks no disruption budget, so a dry run of each of these must pass first.
    pub rehearsals: Vec<Eviction>,
    /// How many pods stop.
    pub pods: usize,
    pub rule: Rule,
    pub cluster_queue: Name,
    /// For the Event on the Job.
    pub message: String,
}

/// Something that a user wrote and podgate will not act on. The same one may be given repeatedly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pub namespace: Name,
    pub object: OwnerRef,
    pub concern: Concern,
    pub problem: Problem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Concern {
    DevicesNotCharged,
    FlavorShort,
    FrameworkOff,
    InvalidPod,
    KueueRunning,
    OwnerNotRead,
    Paused,
    ResumedWithoutQuota,
    TimeLimitExceeded,
}

impl Concern {
    /// The reason of the Event.
    pub fn name(self) -> &'static str {
        match self {
            Self::DevicesNotCharged => "DevicesNotCharged",
            Self::FlavorShort => "FlavorShort",
            Self::FrameworkOff => "FrameworkOff",
            Self::OwnerNotRead => "OwnerNotRead",
            Self::InvalidPod => "InvalidPod",
            Self::KueueRunning => "KueueRunning",
            Self::Paused => "Paused",
            Self::ResumedWithoutQuota => "ResumedWithoutQuota",
            Self::TimeLimitExceeded => "TimeLimitExceeded",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Exemption {
    /// The namespace does not carry the managed label.
    OptedOut,
    /// There is no LocalQueue `default`, and no owner from `controller` up has a queue label.
    NoQueue { controller: Option<OwnerRef> },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// The object has changed since it was judged. The watch will bring the news.
    Stale,
    Gone,
    /// The API server said no and nothing was written. For a release, a fresh read has also shown
    /// the pod still at the judged version. An eviction that a budget forbids belongs here.
    Refused(String),
    /// No clear answer (a time-out, a lost connection, throttling): it may or may not have landed.
    Unknown(String),
}
