//! What can be displaced, and what displacing it would cost.

use std::collections::BTreeSet;

use super::shared;
use crate::api::Time;
use crate::api::preemption::Rule;
use crate::engine::books::{Entry, Position, children};
use crate::engine::facts::{OwnerKind, PodPhase};
use crate::engine::ids::{MemberId, Members, NodeId};
use crate::engine::model::Model;
use crate::engine::policy::View;
use crate::engine::quota::{Charge, Ledger};
use crate::engine::roster::{Kind, Member, Replicas, Sighting, Spending};

/// What goes together or not at all.
#[derive(Clone)]
pub struct Candidate {
    pub members: Members,
    /// How many of them are pods.
    pub pods: usize,
    /// The Job that is suspended in place of evicting them.
    pub suspends: Option<MemberId>,
    pub preemptible: bool,
    pub queue: NodeId,
    /// The lowest node above both the candidate and the preemptor.
    pub junction: NodeId,
    pub basis: Basis,
    pub rule: Rule,
    pub priority: i32,
    pub frees: Charge,
    /// What the pods use that would go too, or could not go on, and is not part of `frees`.
    pub collateral: Option<Box<Charge>>,
    /// Some pod of it has got past `Pending`.
    pub has_started: bool,
    /// If it is part of a service: one member that names it, and how many replicas hold quota.
    pub service: Option<(MemberId, usize)>,
    /// It holds only a place or room, so nothing that runs is lost.
    pub idle: bool,
    /// A pod beyond its gang's quorum, which runs on without it.
    pub extra: bool,
    pub spending: Vec<Spending>,
    pub over_budget: bool,
    /// A pod whose eviction was refused, and whether a deletion was too.
    pub refused: Option<(MemberId, bool)>,
    /// Its owner is in the preemptor's chain.
    pub chained: bool,
    /// Its minimum run time keeps it safe from the preemptor until then.
    pub young_until: Option<Time>,
    /// Its own release or claim is still on its way, so it cannot be displaced just yet.
    pub in_flux: bool,
    /// Its queue could evict the preemptor in turn.
    pub retaliates: bool,
    pub recreated: bool,
    pub started: (Time, MemberId),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    /// The preemptor's side of the junction has room for the whole request.
    Hierarchy,
    /// `borrowWithinCohort` allows it.
    Borrowing,
    /// Only if the preemptor's queue ends within its nominal quota; or by fair sharing.
    Reclaim,
    OwnQueue,
}

impl Candidate {
    /// Candidates are used tier by tier.
    pub fn tier(&self) -> (bool, u8, i32) {
        let class = match self.basis {
            Basis::Hierarchy => 0,
            Basis::Borrowing | Basis::Reclaim => 1,
            Basis::OwnQueue => 2,
        };
        (!self.idle, class, self.priority)
    }

    pub fn is_within_budget(&self) -> bool {
        self.spending
            .iter()
            .all(|spending| spending.pods <= spending.allowed)
    }

    /// What would go with the holder, as its own queue sees it.
    pub fn of(view: &View, holder: MemberId, queue: NodeId) -> Self {
        let (roster, books) = (&view.model.roster, &view.model.books);
        let member = &roster[holder];
        let is_alone = member.kind() == Kind::Pod
            && !member.is_in_gang()
            && member.demand().circumstances.shared.is_empty()
            && roster.children_of(holder).next().is_none();
        match is_alone && matches!(books[holder].position, Position::Running { .. }) {
            true => Self::of_lone_pod(view.model, holder, queue),
            false => Self::of_any(view, holder, queue),
        }
    }

    /// By far the commonest kind, and a plan looks at hundreds.
    fn of_lone_pod(model: &Model, id: MemberId, queue: NodeId) -> Self {
        let (pod, entry) = (&model.roster[id], &model.books[id]);
        let frees = model
            .books
            .posting(id)
            .map(|posting| Charge::clone(&posting.charge));
        Self {
            preemptible: !entry.is_pinned() && is_evictable(model, id),
            has_started: pod.fact().phase == PodPhase::Running,
            service: service_of(model, pod),
            spending: Vec::from_iter(model.roster.budgets().spending(pod.fact())),
            refused: pod.standing_refusal().map(|refusal| (id, refusal.absolute)),
            in_flux: pod.fact().gated || pod.is_unlabelled(),
            recreated: is_recreated(model, pod),
            started: (
                entry
                    .grant
                    .as_ref()
                    .map_or(model.now, |grant| grant.released_at),
                id,
            ),
            ..Self::plain(
                queue,
                [id].into(),
                pod.priority(),
                frees.unwrap_or_default(),
            )
        }
    }

    fn of_any(view: &View, holder: MemberId, queue: NodeId) -> Self {
        let model = view.model;
        let (roster, books) = (&model.roster, &model.books);
        let members = goes_with(model, holder);
        let first = members.first().copied().unwrap_or(holder);
        let idle = !books[first].position.is_running();
        let pods = || {
            members
                .iter()
                .copied()
                .filter(|id| roster[*id].kind() == Kind::Pod)
        };

        // An extra, and what a child needs beyond its parent's room, are candidates of their own.
        let workload = roster.workload(holder);
        let pays = |id: &MemberId| {
            let is_core = workload.has(*id) && !workload.is_extra(*id);
            *id == holder
                || roster[*id].kind() == Kind::Job
                || (is_core && children::drawn(books, roster, *id).is_none())
        };
        let payers: Members = members.iter().copied().filter(pays).collect();
        let mut left_behind = children::left_behind(books, model.sources(), &members);
        (shared::kept_by_others(model, &members))
            .for_each(|(_, charge)| left_behind.add_all(&charge));
        let orphans = members.iter().flat_map(|id| roster.children_of(*id));
        let orphans =
            orphans.filter(|id| !members.contains(id) && books[*id].position.is_running());
        let dependants: Members = members
            .iter()
            .copied()
            .filter(|id| !pays(id))
            .chain(orphans)
            .collect();
        let mut spending = Vec::new();
        for one in pods().filter_map(|id| roster.budgets().spending(roster[id].fact())) {
            one.add_to(&mut spending);
        }
        let refusal = |id| Some((id, roster[id].standing_refusal()?.absolute));
        let released_at = books[first]
            .grant
            .as_ref()
            .filter(|_| !idle)
            .map(|grant| grant.released_at);
        Self {
            pods: pods().count(),
            suspends: members
                .last()
                .copied()
                .filter(|job| is_suspended_with(model, *job, &members)),
            preemptible: (members.iter())
                .all(|id| !books[*id].is_pinned() && is_evictable(model, *id)),
            queue,
            junction: queue,
            basis: Basis::OwnQueue,
            rule: Rule::InClusterQueue,
            priority: members
                .iter()
                .filter(|id| **id == first || roster[**id].kind() == Kind::Pod)
                .map(|id| roster[*id].priority())
                .max()
                .unwrap_or(0),
            frees: books.charge_of(&payers).minus(&left_behind),
            collateral: (!dependants.is_empty()).then(|| Box::new(books.charge_of(&dependants))),
            has_started: pods().any(|id| roster[id].fact().phase == PodPhase::Running),
            service: service_of(model, &roster[first]),
            idle,
            extra: workload.is_extra(holder),
            spending,
            over_budget: false,
            refused: pods()
                .filter(|_| !idle)
                .filter_map(refusal)
                .max_by_key(|refusal| refusal.1),
            chained: false,
            young_until: None,
            in_flux: is_in_flux(view, first, &members),
            retaliates: false,
            recreated: pods().all(|id| is_recreated(model, &roster[id])),
            started: (released_at.unwrap_or(model.now), first),
            members,
        }
    }

    /// A workload that a look ahead supposes to run. A higher `order` is newer.
    pub(super) fn supposed(
        view: &View,
        queue: NodeId,
        members: Members,
        frees: Charge,
        order: usize,
    ) -> Self {
        let (model, first) = (view.model, members[0]);
        let leader = &model.roster[first];
        Self {
            pods: members
                .iter()
                .map(|id| model.roster[*id].pods() as usize)
                .sum(),
            preemptible: !leader.demand().never_preempt,
            started: (Time(model.now.0.saturating_add(1 + order as i64)), first),
            ..Self::plain(queue, members, leader.priority(), frees)
        }
    }

    /// One released pod that nothing protects.
    fn plain(queue: NodeId, members: Members, priority: i32, frees: Charge) -> Self {
        Self {
            started: (Time::default(), MemberId::MIN),
            members,
            pods: 1,
            suspends: None,
            preemptible: true,
            queue,
            junction: queue,
            basis: Basis::OwnQueue,
            rule: Rule::InClusterQueue,
            priority,
            frees,
            collateral: None,
            has_started: false,
            service: None,
            idle: false,
            extra: false,
            spending: Vec::new(),
            over_budget: false,
            refused: None,
            chained: false,
            young_until: None,
            in_flux: false,
            retaliates: false,
            recreated: true,
        }
    }

    /// The other members that would give this same candidate as `holder` did.
    pub fn mates<'a>(
        &'a self,
        view: &'a View,
        holder: MemberId,
    ) -> impl Iterator<Item = MemberId> + 'a {
        (self.members.iter().copied()).filter(move |id| {
            let workload = || view.model.roster.workload(holder);
            let is_room = view.model.roster[*id].kind() == Kind::Job;
            *id != holder && (is_room || (workload().has(*id) && !workload().is_extra(*id)))
        })
    }
}

/// The holder, its gang, the children that live in the room that these have reserved, and last
/// their Job.
fn goes_with(model: &Model, holder: MemberId) -> Members {
    let (roster, books) = (&model.roster, &model.books);
    let (workload, job) = (roster.workload(holder), roster.job_member(holder));
    let lead = match job == Some(holder) {
        true => {
            let holds = |mate: &Entry| {
                mate.queue == books[holder].queue
                    && (mate.position.is_running() || mate.position.is_placed())
            };
            model.mates(holder, holds).first().copied()
        }
        false => Some(holder),
    };
    let Some(own) = lead.map(|lead| &books[lead]) else {
        return [holder].into();
    };
    let mut members = match workload.is_extra(holder) {
        true => [holder].into(),
        false => model.mates(holder, |mate| {
            is_in_step(mate, own) && mate.queue == own.queue && mate.is_pinned() == own.is_pinned()
        }),
    };
    // The room goes with the gang, but not with a part of it.
    let job = job.filter(|job| {
        books[*job].position.is_held()
            && books[*job]
                .queue
                .is_none_or(|queue| own.queue == Some(queue))
            && !workload.is_extra(holder)
            && model.mates(holder, |mate| is_in_step(mate, own)).len() == members.len()
    });
    for parent in members.clone() {
        for child in roster.children_of(parent) {
            let depends = books[child].position.is_running()
                && children::drawn(books, roster, child).is_some()
                && !books[child].is_pinned()
                && is_evictable(model, child);
            if depends && !members.contains(&child) {
                members.push(child);
            }
        }
    }
    members.extend(job);
    add_operated_job(model, holder, &mut members);
    members
}

/// A running stage, or the room, takes the rest of an operated job with it, if all of that may go.
fn add_operated_job(model: &Model, holder: MemberId, members: &mut Members) {
    let (roster, books, own) = (&model.roster, &model.books, &model.books[holder]);
    let Some(head) = roster
        .head(holder)
        .filter(|head| books[*head].position.is_held())
    else {
        return;
    };
    let is_stage = own.position.is_running()
        && roster[holder].is_in_gang()
        && !roster.workload(holder).is_extra(holder);
    let running = model.pods_of_job(head, |pod| pod.position.is_running());
    let may_go = |pod: &MemberId| {
        books[*pod].queue == own.queue && books[*pod].is_pinned() == own.is_pinned()
    };
    if (is_stage || own.position.is_held()) && running.iter().all(may_go) {
        let rooms = roster
            .job_members(head)
            .iter()
            .filter(|room| roster[**room].pods() > 0);
        members.retain(|id| *id != head);
        let mut listed = BTreeSet::from_iter(members.iter().copied().chain([head]));
        members.extend(
            running
                .iter()
                .chain(rooms)
                .copied()
                .filter(|id| listed.insert(*id)),
        );
        members.push(head);
    }
}

/// Suspending a Job stops all its pods, so all must be among the victims.
fn is_suspended_with(model: &Model, job: MemberId, members: &[MemberId]) -> bool {
    let (roster, own) = (&model.roster, &model.roster[job]);
    if own.kind() != Kind::Job || !model.books[job].position.is_held() {
        return false;
    }
    let pods = members.iter().filter(|id| roster[**id].kind() == Kind::Pod);
    let has_all = match roster.head(job) {
        Some(head) => {
            let running = model.pods_of_job(job, |pod| pod.position.is_running());
            head == job
                && running.len() == pods.filter(|id| roster.head(**id) == Some(head)).count()
        }
        None => {
            let pods = pods.filter(|id| roster[**id].has_owner_of(own));
            roster.replicas(&own.owner_key()).map(Replicas::holding) == Some(pods.count() as u32)
        }
    };
    has_all && roster.job(job).is_some_and(|job| roster.may_suspend(job))
}

/// Whether both run, or both stand in the very same position.
fn is_in_step(one: &Entry, other: &Entry) -> bool {
    (one.position.is_running() && other.position.is_running()) || one.position == other.position
}

fn is_in_flux(view: &View, first: MemberId, members: &[MemberId]) -> bool {
    let (roster, books) = (&view.model.roster, &view.model.books);
    let is_under_way = |id: &MemberId| match books[*id].position.place() {
        Some(place) => (place.claim)
            .is_some_and(|claim| view.claims.is_open(claim) && !view.claims.is_carried_out(claim)),
        None => {
            roster[*id].kind() != Kind::Seat
                && (roster[*id].fact().gated || roster[*id].is_unlabelled())
        }
    };
    // Part of the gang runs, and the rest has a place.
    let is_starting = |mate: &MemberId| {
        books.is_in(*mate, Ledger::Settled)
            && roster[*mate].kind() == Kind::Pod
            && !is_in_step(&books[*mate], &books[first])
    };
    let workload = roster.workload(first);
    members.iter().any(is_under_way)
        || (!workload.is_extra(first) && workload.members().iter().any(is_starting))
}

pub fn is_evictable(model: &Model, id: MemberId) -> bool {
    let member = &model.roster[id];
    // No watch would report the end of a pod that cannot be given the label.
    member.sighting() != Sighting::Unwatchable
        && member.identity().is_some()
        && model.is_opted_in(id) == Some(true)
        && (model.settings.kueue.is_none()
            || !(model.books[id].queue)
                .and_then(|queue| model.config.queue(queue))
                .is_some_and(|queue| queue.is_left_to_kueue()))
}

fn service_of(model: &Model, pod: &Member) -> Option<(MemberId, usize)> {
    pod.owner_kind().filter(|kind| kind.keeps_seats())?;
    let replicas = model.roster.replicas(&pod.owner_key())?;
    Some((replicas.members().next()?, replicas.holding() as usize))
}

/// Whether evicting the pod loses no work that nobody will start again.
fn is_recreated(model: &Model, pod: &Member) -> bool {
    match pod.template().controller.as_ref() {
        Some(runner) if runner.kind == OwnerKind::Runner => {
            (model.roster.owners().get(pod.namespace(), &runner.uid))
                .is_some_and(|runner| runner.idle)
        }
        controller => controller.is_some(),
    }
}
