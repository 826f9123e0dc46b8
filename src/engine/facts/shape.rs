//! The pods that an owner will make, and which of them start together.
//!
//! Some pods appear only once others run, so waiting for all would never end, and ignoring them
//! would let jobs fill a queue and starve their own later pods. A job is therefore cut into
//! *stages*. The first pods of a stage start together, and one of them, the *anchor*, holds room
//! for the later ones. Pods that have to end before others appear are a stage of their own.

use std::sync::Arc;

use super::{MAX_GANG_SIZE, Template};
use crate::api::{Name, Part, PartRole, Problem, Quantity, Resources, Table, names};

/// Every node has these, so room for them can be held wherever the anchor runs.
const COMMON_RESOURCES: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    sets: Vec<PodSet>,
    /// How many copies of all the sets the owner makes.
    replicas: u32,
    /// Empty if the pods are admitted one by one.
    stages: Vec<Stage>,
    /// Why they are, unless their author asked for it.
    fault: Option<Problem>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PodSet {
    /// Empty for the pods that name no other set.
    pub name: Name,
    pub count: u32,
    /// How many of those it needs to do any work.
    pub min: u32,
    /// More pods follow when these have succeeded.
    pub has_more: bool,
    /// An estimate.
    pub template: Arc<Template>,
    /// As in [`super::Job::priority_class`].
    pub priority_class: Option<Name>,
    /// The earlier sets that its pods wait for, by position.
    pub after: Vec<(usize, Milestone)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Milestone {
    Ready,
    Complete,
}

/// Sets are given by position.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Stage {
    first: Vec<usize>,
    later: Vec<usize>,
    /// The set that has the anchor.
    anchor: Option<usize>,
    minimums: Table<u32>,
    room: Resources,
}

impl Shape {
    pub fn whole(sets: Vec<PodSet>, replicas: u32) -> Self {
        let stages = stages(&sets);
        let size = |stage: &Stage| {
            let pods = stage.first.iter().chain(&stage.later);
            pods.map(|set| u64::from(sets[*set].min)).sum()
        };
        let largest: u64 = stages.iter().map(size).max().unwrap_or(0);
        if largest > MAX_GANG_SIZE as u64 {
            let annotation = names::GANG_ANNOTATION;
            let fault = Problem::new(
                format!("it needs {largest} pods at once, and a gang may have {MAX_GANG_SIZE}"),
                format!("ask for fewer, or annotate it with {annotation}=false"),
            );
            return Self::one_by_one(sets, replicas, Some(fault));
        }
        Self {
            sets,
            replicas,
            stages,
            fault: None,
        }
    }

    pub fn one_by_one(sets: Vec<PodSet>, replicas: u32, fault: Option<Problem>) -> Self {
        Self {
            sets,
            replicas,
            stages: Vec::new(),
            fault,
        }
    }

    pub fn sets(&self) -> &[PodSet] {
        &self.sets
    }

    pub fn replicas(&self) -> u32 {
        self.replicas
    }

    pub fn fault(&self) -> Option<&Problem> {
        self.fault.as_ref()
    }

    pub fn stage_count(&self) -> usize {
        self.stages.len()
    }

    /// Names a stage of the job that `job` identifies.
    pub fn gang(job: &str, stage: usize) -> Name {
        format!("{job}/{stage}").into()
    }

    /// What the job begins with: each template, with how many pods. The anchor's has its room.
    pub fn first_pods(&self) -> Vec<(Template, u32)> {
        let mut pods = Vec::new();
        let stages = self.stages.iter();
        for stage in stages
            .filter(|stage| stage.minimums.iter().any(|(_, min)| *min > 0))
            .take(1)
        {
            for &index in &stage.first {
                let (set, is_anchor) = (&self.sets[index], stage.anchor == Some(index));
                let mut anchor = Template::clone(&set.template);
                if anchor.reserve_for_children.is_empty() {
                    anchor.reserve_for_children = stage.room.clone();
                }
                pods.push((anchor, is_anchor.into()));
                pods.push((
                    Template::clone(&set.template),
                    set.min - u32::from(is_anchor),
                ));
            }
        }
        pods.retain(|(_, count)| *count > 0);
        pods
    }

    /// The first that a set names, or else the cluster's default.
    pub fn priority_class(&self) -> Option<&Name> {
        let classes = self
            .sets
            .iter()
            .filter_map(|set| set.priority_class.as_ref());
        classes.min_by_key(|name| name.is_empty())
    }

    /// The part of a pod that names this set, in the job that `job` identifies. If the pod could
    /// be its stage's anchor, also the room that it would hold.
    pub fn part(&self, job: &str, set: Option<&Name>) -> Option<(Part, Option<&Resources>)> {
        let named =
            |name: &str| (self.sets.iter()).position(|set| set.name.eq_ignore_ascii_case(name));
        let set = set.and_then(|name| named(name)).or_else(|| named(""))?;
        let mut stages = self.stages.iter().enumerate();
        let (number, stage) =
            stages.find(|(_, stage)| stage.first.contains(&set) || stage.later.contains(&set))?;
        let (role, minimums) = match (stage.later.contains(&set), self.sets[set].has_more) {
            (false, _) => (PartRole::First, stage.minimums.clone()),
            (true, false) => (PartRole::Later, Table::default()),
            (true, true) => (PartRole::LaterInWaves, Table::default()),
        };
        let part = Part {
            gang: Self::gang(job, number),
            set: self.sets[set].name.clone(),
            role,
            minimums,
            first_room: Resources::default(),
        };
        Some((
            part,
            Some(&stage.room).filter(|_| stage.anchor == Some(set)),
        ))
    }
}

fn stages(sets: &[PodSet]) -> Vec<Stage> {
    let (mut left, mut stages) = (Vec::from_iter(0..sets.len()), Vec::new());
    let must_end =
        |set: usize| (sets.iter()).any(|other| other.after.contains(&(set, Milestone::Complete)));
    while !left.is_empty() {
        // A set that waits for one of an earlier stage appears in its own time.
        let waits = |set: &usize| {
            let mut awaited = sets[*set].after.iter().map(|after| after.0);
            awaited.any(|other| other < *set && left.contains(&other) && sets[other].count > 0)
        };
        let (rest, first): (Vec<usize>, Vec<usize>) = left.iter().copied().partition(waits);
        let anchor = (first.iter().copied()).find(|set| sets[*set].min > 0 && !must_end(*set));
        // Room is held in the anchor's flavors. A set that needs others is a stage of its own, and
        // so is whatever waits for it.
        let mut later = Vec::new();
        for &set in &rest {
            let mut awaited = sets[set].after.iter().map(|after| after.0);
            if anchor.is_some_and(|anchor| fits_beside(&sets[set].template, &sets[anchor].template))
                && awaited.all(|other| !rest.contains(&other) || later.contains(&other))
            {
                later.push(set);
            }
        }
        let one_pod = Resources::from_iter([(names::PODS_RESOURCE, Quantity::ONE)]);
        let room = later
            .iter()
            .map(|set| &sets[*set])
            .fold(Resources::default(), |room, set| {
                match set.min.max(1).min(set.count) {
                    0 => room,
                    pods => room.plus(&set.template.requests.plus(&one_pod).times(pods)),
                }
            });
        left = rest
            .into_iter()
            .filter(|set| !later.contains(set))
            .collect();
        stages.push(Stage {
            minimums: (first
                .iter()
                .map(|set| (sets[*set].name.clone(), sets[*set].min)))
            .collect(),
            anchor: anchor.filter(|_| !room.is_empty()),
            first,
            later,
            room,
        });
    }
    stages
}

/// Whether any flavor that suits the anchor is likely to suit the pod.
fn fits_beside(pod: &Template, anchor: &Template) -> bool {
    let is_there = |resource: &Name| {
        COMMON_RESOURCES.contains(&&**resource) || anchor.requests.get(resource).is_some()
    };
    pod.requests.iter().all(|(resource, _)| is_there(resource))
        && pod.device_claims.is_empty()
        && (pod.node_selector.iter())
            .all(|(key, value)| anchor.node_selector.get(key) == Some(value))
        && (pod.node_affinity.is_empty() || pod.node_affinity == anchor.node_affinity)
}
