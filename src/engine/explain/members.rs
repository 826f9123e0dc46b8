//! Each pod and suspended Job as the commands that only look show it.

use serde::Serialize;

use crate::api::preemption::{PodRef, Seat};
use crate::api::{History, Name, Resources, Time};
use crate::engine::books::Position;
use crate::engine::facts::OwnerKind;
use crate::engine::ids::MemberId;
use crate::engine::model::Model;
use crate::engine::policy::history;
use crate::engine::roster::{Kind, Member};

#[derive(Clone, Debug)]
pub struct PodView {
    pub pod: PodRef,
    pub workload: WorkloadRef,
    pub seat: Seat,
    pub state: PodState,
    pub local_queue: Option<Name>,
    pub cluster_queue: Option<Name>,
    pub priority: i32,
    pub created_at: Time,
    pub history: History,
    /// One, or how many pods a Job needs to start.
    pub pods: u32,
    /// Of all those pods.
    pub requests: Resources,
    /// The waiting annotation.
    pub recorded: Option<Name>,
    /// From 1, among the pods of its ClusterQueue that wait for quota.
    pub position: Option<u32>,
    pub node: Option<Name>,
    /// Why the scheduler finds no node for it.
    pub scheduling_failure: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum PodState {
    Waiting,
    Released,
    Stopping,
}

/// A pod's top controller, or the pod itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct WorkloadRef {
    pub namespace: Name,
    pub kind: Name,
    pub name: Name,
}

/// The pods that have not ended. Each ClusterQueue's line is in order.
pub fn views(model: &Model) -> Vec<PodView> {
    let present = model.roster.iter().filter_map(|(id, member)| {
        let entry = &model.books[id];
        let queue = entry.queue.and_then(|queue| model.config.queue(queue));
        let key = (
            queue.map(|queue| &queue.name),
            !entry.position.is_placed(),
            match entry.queue.filter(|_| entry.position.is_in_line()) {
                Some(queue) => history::turn(model, queue, member.rank(id)),
                None => member.rank(id).into(),
            },
        );
        let is_shown = member.kind() == Kind::Pod
            || (member.kind() == Kind::Job && member.fact().gated && !member.is_further_set());
        (is_shown && entry.position != Position::Over).then_some((key, member, &entry.position))
    });
    let mut present: Vec<_> = present.collect();
    present.sort_by_key(|one| one.0);
    let mut last = (None, 0);
    let mut views = Vec::new();
    for ((queue, _, turn), member, position) in present {
        let id = turn.rank.member;
        if last.0 != queue {
            last = (queue, 0);
        }
        let in_line = position.is_in_line() || position.is_placed();
        last.1 += u32::from(in_line);
        let fact = member.fact();
        // A Job that is not admitted whole asks for nothing itself.
        let job = model.roster.job(id).filter(|_| member.pods() == 0);
        let own = job.map_or(member.pods(), |job| job.wanted);
        let (mut pods, mut requests) = (own, fact.template.requests.times(own));
        for set in further_sets(model, id) {
            pods += set.pods();
            requests = requests.plus(&set.template().requests.times(set.pods()));
        }
        views.push(PodView {
            pod: member.reference(),
            workload: workload_of(model, member),
            seat: member.seat(),
            state: match position {
                _ if fact.gated => PodState::Waiting,
                Position::Stopping { .. } => PodState::Stopping,
                _ => PodState::Released,
            },
            local_queue: member.local_queue().cloned(),
            cluster_queue: queue.cloned(),
            priority: member.priority(),
            created_at: fact.created_at,
            history: member.ticket().history,
            pods,
            requests,
            node: fact.node.clone(),
            scheduling_failure: fact.scheduling_failure().cloned(),
            recorded: fact.waiting.clone(),
            position: in_line.then_some(last.1),
        });
    }
    views
}

/// Those that the member speaks for beside itself.
pub(super) fn further_sets(model: &Model, id: MemberId) -> impl Iterator<Item = &Member> {
    let all = model
        .roster
        .job_members(id)
        .strip_prefix(&[id])
        .unwrap_or_default();
    all.iter().map(|set| &model.roster[*set])
}

pub(super) fn workload_of(model: &Model, member: &Member) -> WorkloadRef {
    let direct = member.template().controller.as_ref();
    let owner =
        direct.and_then(|direct| model.roster.owners().get(member.namespace(), &direct.uid));
    let set = owner.filter(|owner| owner.kind == OwnerKind::ReplicaSet);
    let top = set.and_then(|set| set.controller.as_ref()).or(direct);
    WorkloadRef {
        namespace: member.namespace().clone(),
        kind: top.map_or("Pod".into(), |top| top.kind_name.clone()),
        name: top.map_or(&member.fact().name, |top| &top.name).clone(),
    }
}
