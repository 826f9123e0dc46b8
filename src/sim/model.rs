//! What is put into a simulation, and what comes out.

use std::sync::Arc;
use std::time::Duration;

use crate::api::preemption::{PodRef, Rule};
use crate::api::{Labels, Name, Reservation, Time};
use crate::engine::facts::{Job, Milestone, OwnerRef, Shape, Template, Terms};
use crate::engine::selector::Selector;

/// Identified by its kind, its name and its template's namespace.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub kind: Kind,
    pub name: Name,
    /// The owner's own labels, which its pods inherit a queue from.
    pub labels: Labels,
    pub terms: Terms,
    /// What a Job says of itself. Its name, version, template and size are filled in.
    pub job: Job,
    /// A Job's parallelism. For bare pods, how many to make.
    pub replicas: u32,
    /// Its `controller` is filled in for each pod.
    pub template: Arc<Template>,
    /// Stands for the rest of the pod template, such as the image: a change starts a rollout.
    pub version: u64,
    pub behaviour: Behaviour,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Nothing recreates these.
    Pod,
    /// In pods. Both are zero for the strategy `Recreate`.
    Deployment {
        max_surge: u32,
        max_unavailable: u32,
    },
    StatefulSet {
        ordered: bool,
    },
    Job {
        completions: u32,
        gang: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Behaviour {
    /// `None` runs until deleted.
    pub runs_for: Option<Duration>,
    /// At most the grace period. `None` is a node that never answers.
    pub stops_after: Option<Duration>,
    pub becomes_ready: bool,
    /// A bare pod that is gone is followed by one with a new name and, if it has any, a new owner.
    pub resubmitted_after: Option<Duration>,
    /// A Deployment is of a kind that podgate does not watch, as an Argo Rollout is.
    pub has_unwatched_owner: bool,
    /// Its first pods come from a backup, and have no owner for this long.
    pub adopted_after: Option<Duration>,
    /// A StatefulSet's `volumeClaimTemplates`, by name.
    pub volume_templates: Vec<Name>,
    /// A claim that has no volume gets one that only nodes with the same value of this label reach.
    pub volumes_bind_to: Option<Name>,
    /// It is a child that names its parent's node.
    pub follows_parent: bool,
    /// These bare pods are a set that an operator keeps up, once those other sets have got so far.
    pub operated_after: Option<Vec<(Name, Milestone)>>,
    /// This Job makes no pods. It stands for an operator's object, whose sets stop while it is suspended.
    pub stands_for: Option<(OwnerRef, Arc<Shape>)>,
    /// A bare pod that each pod makes once it runs, and waits for before its own run time starts.
    pub child: Option<Box<Workload>>,
}

impl Workload {
    /// A pod runs until it is deleted, and then takes its whole grace period.
    pub fn bare(name: &Name, template: Arc<Template>) -> Self {
        Self {
            kind: Kind::Pod,
            name: name.clone(),
            labels: Labels::default(),
            terms: Terms::default(),
            job: Job::default(),
            replicas: 1,
            version: 0,
            behaviour: Behaviour {
                stops_after: Some(template.grace),
                ..Behaviour::default()
            },
            template,
        }
    }
}

impl Default for Behaviour {
    fn default() -> Self {
        Self {
            runs_for: None,
            stops_after: Some(Duration::from_secs(1)),
            becomes_ready: true,
            resubmitted_after: None,
            has_unwatched_owner: false,
            adopted_after: None,
            volume_templates: Vec::new(),
            volumes_bind_to: None,
            follows_parent: false,
            operated_after: None,
            stands_for: None,
            child: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct BudgetSpec {
    pub namespace: Name,
    pub name: Name,
    pub selector: Option<Selector>,
    pub limit: BudgetLimit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BudgetLimit {
    MinAvailable(u32),
    MaxUnavailable(u32),
    MinAvailablePercent(u32),
    MaxUnavailablePercent(u32),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub at: Time,
    pub pod: PodRef,
    pub workload: Name,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Created,
    /// The new text of the waiting annotation.
    Waiting(Name),
    /// `None` when the namespace has opted out.
    Released(Option<Arc<Reservation>>),
    Evicted {
        rule: Rule,
        message: String,
    },
    /// Of a whole Job, by podgate.
    Resumed(Option<Arc<Reservation>>),
    /// Of a whole Job, by podgate. Its running pods then count as evicted.
    Suspended {
        rule: Rule,
        message: String,
    },
    /// By its owner or by a user.
    Deleted,
    Finished,
    Gone,
}
