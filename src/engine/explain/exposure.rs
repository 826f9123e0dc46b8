//! What an edit has left behind for the pods that run: a charge in the wrong place, or no way back.

use std::collections::BTreeMap;

use super::WorkloadRef;
use super::members::workload_of;
use super::summary::runs_uncharged;
use crate::api::{Name, Problem};
use crate::engine::claims::Claims;
use crate::engine::facts::OwnerKind;
use crate::engine::ids::MemberId;
use crate::engine::model::Model;
use crate::engine::policy::assess::assess;
use crate::engine::policy::{Ask, Block, Mode, Verdict, View, route};
use crate::engine::roster::Kind;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exposure {
    pub workload: WorkloadRef,
    pub hazard: Hazard,
    pub pods: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hazard {
    Uncharged,
    /// Charged to this ClusterQueue, which has been deleted.
    QueueDeleted(Name),
    /// Charged to the first ClusterQueue, while a new pod would go to the second.
    Rerouted(Name, Name),
    /// Charged to a flavor that the ClusterQueue no longer lists.
    FlavorUnlisted {
        queue: Name,
        flavor: Name,
    },
    /// Released on the quota of this cohort, which the ClusterQueue has left.
    CohortLeft {
        queue: Name,
        cohort: Name,
    },
    /// A replica that is lost would not be released again, for this reason.
    NoReturn(Problem),
}

pub fn exposures(model: &Model, claims: &Claims) -> Vec<Exposure> {
    let mut counts = BTreeMap::<(WorkloadRef, Hazard), u32>::new();
    // Replicas that are alike fare alike.
    let mut judged = BTreeMap::new();
    for (id, member) in model.roster.iter() {
        if member.kind() != Kind::Pod || !model.books[id].position.is_running() {
            continue;
        }
        let is_replica = member.owner_kind().is_some_and(OwnerKind::keeps_seats);
        let fate = is_replica.then(|| {
            let likeness = (member.owner_key(), member.demand().number);
            let fate = judged
                .entry(likeness)
                .or_insert_with(|| bar_to_return(model, claims, id));
            fate.clone().map(Hazard::NoReturn)
        });
        for hazard in misplacement(model, id).into_iter().chain(fate.flatten()) {
            *counts
                .entry((workload_of(model, member), hazard))
                .or_default() += 1;
        }
    }
    let exposure = |((workload, hazard), pods)| Exposure {
        workload,
        hazard,
        pods,
    };
    counts.into_iter().map(exposure).collect()
}

fn misplacement(model: &Model, id: MemberId) -> Option<Hazard> {
    if runs_uncharged(model, id) {
        return Some(Hazard::Uncharged);
    }
    let entry = &model.books[id];
    let (granted, own) = (entry.assignment()?, model.config.queue(entry.queue?)?);
    let queue = own.name.clone();
    if own.deleted {
        return Some(Hazard::QueueDeleted(queue));
    }
    let next = route::queues(model, id)
        .1
        .and_then(|next| model.config.queue(next));
    if let Some(next) = next.filter(|next| next.name != queue) {
        return Some(Hazard::Rerouted(queue, next.name.clone()));
    }
    let is_unlisted = |(resource, flavor): &&(Name, Name)| {
        let group = own.group_of(resource);
        group.is_none_or(|group| group.flavors.iter().all(|entry| entry.name != *flavor))
    };
    if let Some((_, flavor)) = granted.flavors.iter().find(is_unlisted) {
        let flavor = flavor.clone();
        return Some(Hazard::FlavorUnlisted { queue, flavor });
    }
    let cohort = granted
        .cohort
        .clone()
        .filter(|_| granted.cohort != own.spec.cohort)?;
    Some(Hazard::CohortLeft { queue, cohort })
}

/// What would keep a successor of this replica waiting.
fn bar_to_return(model: &Model, claims: &Claims, id: MemberId) -> Option<Problem> {
    let local = route::queues(model, id)
        .0
        .filter(|_| model.is_opted_in(id) == Some(true))?;
    let opened = route::open_queue(&model.config, model.roster[id].namespace(), &local);
    let queue = match route::priority(model, id).and(opened) {
        Ok(queue) => queue,
        Err(wait) => return Some(wait.problem),
    };
    let (view, entry) = (View::new(model, claims, queue.tree)?, &model.books[id]);
    let (mut trial, charge) = (view.settled.fork(), model.books.charge_of(&[id]));
    view.node(entry.queue)
        .inspect(|own| trial.remove(*own, &charge));
    let mut ask = Ask::new(&view, id, queue.node, Mode::AheadPreempting);
    ask.quorum = [id].into();
    let is_at_home = entry.queue == Some(queue);
    if is_at_home && entry.is_pinned() {
        ask.unpinned = charge.clone();
    }
    // In an overdrawn tree, only a queue within its own quota keeps the replica's seat.
    let keeps_seat = is_at_home && trial.within_nominal(queue.node, &charge);
    let trial = if keeps_seat {
        trial.fork()
    } else {
        trial.strictly()
    };
    let name = &view.queue(queue.node).name;
    match assess(&view.supposing(trial), &ask) {
        // The release has added its flavor's labels to this pod, which its successor will lack.
        Verdict::Blocked(Block::NoFlavor { .. } | Block::Deferred) => None,
        Verdict::Blocked(Block::NotCovered(resource)) => Some(Problem::new(
            format!("ClusterQueue {name} does not cover {resource}"),
            "add it to spec.resourceGroups",
        )),
        Verdict::Blocked(_) => Some(Problem::new(
            format!("ClusterQueue {name} has no quota for it"),
            "raise the quota, or scale down",
        )),
        Verdict::Fits(_) | Verdict::Preempts(..) => None,
    }
}
