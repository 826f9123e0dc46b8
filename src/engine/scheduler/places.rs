//! Acts on verdicts: takes places, releases them, gives up those that no longer fit, and expels.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Scheduler, jobs, operated, placement, stages};
use crate::api::preemption::{Phase, Rule};
use crate::api::{Reservation, Time};
use crate::engine::books::{Doubt, Entry, Position, Release};
use crate::engine::claims::Claims;
use crate::engine::effects::Exemption;
use crate::engine::ids::{MemberId, Members, TreeId};
use crate::engine::model::Model;
use crate::engine::outbox::Task;
use crate::engine::policy::assess::assess;
use crate::engine::policy::preemption::{Candidate, is_evictable};
use crate::engine::policy::{Ask, Mode, Offer, Progress, Verdict, grant, limits, lineup, places};
use crate::engine::reason::Reason;
use crate::engine::roster::Member;

pub fn accept(scheduler: &mut Scheduler, verdict: Verdict) {
    match verdict {
        Verdict::Fits(offer) => place(scheduler, &offer, &[], None),
        Verdict::Preempts(offer, plan) => place(scheduler, &offer, &plan.victims, None),
        Verdict::Blocked(_) => {}
    }
}

pub fn place(
    scheduler: &mut Scheduler,
    offer: &Offer,
    victims: &[Candidate],
    overdraft_until: Option<Time>,
) {
    let is_paid = (scheduler.view(offer.queue.tree))
        .is_some_and(|view| places::is_paid(&view, offer, victims));
    let model = &mut scheduler.model;
    let grants = grant::for_offer(model, offer, overdraft_until);
    // A verdict that rests on a stale id is not acted on.
    let Some(&(leader, _)) = grants.first().filter(|_| !model.roster.has_met_stale_id()) else {
        return;
    };
    #[cfg(test)]
    if let Some(journal) = &mut scheduler.journal {
        journal
            .decisions
            .push(super::journal::describe(model, offer, victims));
    }
    let claim =
        (!victims.is_empty()).then(|| scheduler.claims.open(model, offer.queue, &grants, victims));
    model.take_place(grants, claim.flatten(), is_paid);
    release(scheduler, leader);
    rehearse(&mut scheduler.model, &scheduler.claims, leader);
}

pub fn release_all(scheduler: &mut Scheduler, tree: TreeId) {
    let places = scheduler
        .model
        .books
        .tree(tree)
        .map(|books| books.places().clone());
    // The first of those that share a place speaks for them.
    let mut spoken_for = BTreeSet::new();
    for (_, id) in places.unwrap_or_default() {
        if !spoken_for.remove(&id) {
            spoken_for.extend(scheduler.model.placed_with(id).into_iter().skip(1));
            release(scheduler, id);
        }
    }
}

/// Releases the member, and those that share its place, if that is due.
fn release(scheduler: &mut Scheduler, id: MemberId) {
    let Scheduler { model, claims, .. } = &*scheduler;
    let (claim, queue) = (model.books[id].position.claim(), model.books[id].queue);
    let tree = queue
        .map(|queue| queue.tree)
        .filter(|tree| !claims.holds_back(model, *tree, claim));
    let Some(members) = tree.and_then(|tree| places::due(&scheduler.view(tree)?, id)) else {
        return;
    };
    let model = &mut scheduler.model;
    for id in members {
        let entry = Entry {
            grant: grant::seal(model, id),
            ..model.books[id].clone()
        };
        let first = Release {
            claim,
            ..Release::default()
        };
        let entry = releasing(model, id, entry, first);
        model.transition(id, entry);
    }
    if let Some(claim) = claim.filter(|claim| scheduler.claims.is_open(*claim)) {
        scheduler.claims.spare_needless(model, claim);
    }
}

/// Sends the release for the member's present version, and returns the entry that says so.
pub fn releasing(model: &mut Model, id: MemberId, entry: Entry, earlier: Release) -> Entry {
    if !model.roster[id].is_further_set() {
        model.submit(Task::Release(id));
    }
    let version = model.roster[id].fact().version;
    let position = Position::Releasing(Release { version, ..earlier });
    Entry { position, ..entry }
}

/// The API server has confirmed that the pod, as it stood when asked, needs no quota.
pub fn release_uncharged(model: &mut Model, id: MemberId, version: u64, exemption: &Exemption) {
    let is_unchanged =
        |member: &&Member| member.fact().version == version && !model.roster.has_changed(id);
    let Some(member) = model.roster.get(id).filter(is_unchanged) else {
        return;
    };
    if !matches!(&model.books[id].position, Position::Parked(wait) if wait.reason == Reason::AwaitingLookUp)
    {
        return;
    }
    let grant = (*exemption != Exemption::OptedOut).then(|| Reservation {
        released_at: model.now,
        priority: member.priority(),
        history: member.ticket().history,
        replaces: member.ticket().origin.as_ref().map(|origin| origin.key()),
        ..Reservation::default()
    });
    let entry = Entry {
        grant: grant.map(Arc::new),
        ..Entry::default()
    };
    let entry = releasing(model, id, entry, Release::default());
    model.transition(id, entry);
}

/// After settled usage has grown unchecked, or the limits have changed, gives up the places and
/// the room that no longer fit.
pub fn recheck(scheduler: &mut Scheduler, tree: TreeId) {
    let mut claimants = Members::new();
    while let Some(doubt) = scheduler.model.books.take_doubt(tree) {
        let view = scheduler.view(tree).filter(|_| doubt == Doubt::Imposed);
        let imposed = view.map(|view| match scheduler.has_decided {
            true => places::imposed_overdrafts(&view),
            false => places::overdrafts_at_start(&view, &scheduler.claims.paid(view.model, tree)),
        });
        scheduler.model.books.tolerate(tree, imposed.as_deref());
        let doubt = if scheduler.has_decided {
            doubt
        } else {
            Doubt::Own
        };
        let unfit = scheduler.view(tree).map(|view| places::unfit(&view, doubt));
        let Scheduler { model, claims, .. } = scheduler;
        for id in unfit.unwrap_or_default() {
            match model.books[id].position {
                Position::Placed(place) => {
                    if place.claim.is_some_and(|claim| claims.is_open(claim)) {
                        claimants.extend(model.placed_with(id));
                    }
                    claims.give_up_place(model, id, Phase::Abandoned);
                }
                Position::Held { .. } => model.drop_room(id),
                _ => {}
            }
        }
    }
    // They plan again before the successors of their victims can take the room back.
    for id in claimants {
        if scheduler.model.roster[id].is_in_gang() {
            review_gang(scheduler, id);
        }
        if let Some(verdict) = verdict_on(scheduler, id, Mode::AheadPreempting) {
            accept(scheduler, verdict);
        }
    }
}

/// `None` unless the member stands in a line.
pub fn verdict_on(scheduler: &Scheduler, id: MemberId, mode: Mode) -> Option<Verdict> {
    let (queue, _) = scheduler.model.books.line_of(id)?;
    let view = scheduler.view(queue.tree)?;
    Some(assess(&view, &Ask::new(&view, id, queue.node, mode)))
}

/// Decides who stands in line for the gang of `any`.
pub fn review_gang(scheduler: &mut Scheduler, any: MemberId) {
    let Scheduler { model, claims, .. } = scheduler;
    while let Some(member) = lineup::broken_place(model, any) {
        claims.give_up_place(model, member, Phase::Abandoned);
    }
    if let Some(room) = model.roster.job_member(any) {
        jobs::review_room(scheduler, room);
    }
    let Scheduler { model, claims, .. } = scheduler;
    let lineup = lineup::review(model, any, |id| claims.is_victim(id));
    let is_changed = model.roster.line_up(any, lineup);
    if let Some(placed) = model.mates(any, |mate| mate.position.is_placed()).first() {
        rehearse(model, claims, *placed);
    }
    for id in model.mates(any, |mate| mate.position.is_in_line()) {
        model.repost(id);
        if is_changed {
            model.timers.set_deadline(id, limits::deadline(model, id));
            model.revisit(id);
        }
    }
    stages::review_later_pods(model, any);
    model.roster.unmark_gang_of(any);
    stages::review_room(model, any);
    operated::review_room(model, any);
}

/// Sends the dry runs that the member's place needs before it is released or anybody is evicted.
fn rehearse(model: &mut Model, claims: &Claims, id: MemberId) {
    let evicts = claims.awaits_rehearsal(model, id);
    for id in lineup::unrehearsed(model, &model.placed_with(id), evicts) {
        if !model.outbox.is_pending(&Task::RehearseRelease(id)) {
            model.submit(Task::RehearseRelease(id));
        }
    }
}

/// A pod that a budget protects stays overdue until the budget allows its eviction.
pub fn expel_overdue(scheduler: &mut Scheduler) {
    for id in scheduler.overdue.clone() {
        let model = &scheduler.model;
        let due = limits::expulsion(model, id).filter(|(due, _)| *due <= model.now);
        let found = due
            .zip(model.books[id].queue)
            .and_then(|((_, rule), queue)| {
                // A time limit or a drain ends a whole Job, so its extras go with it.
                let is_with_job =
                    model.roster.workload(id).is_extra(id) && rule != Rule::PodsReadyTimeout;
                let alike = |pod: &Entry| {
                    is_with_job && pod.position.is_running() && pod.queue == Some(queue)
                };
                let core = model.mates(id, alike).first().copied();
                let candidate =
                    Candidate::of(&scheduler.view(queue.tree)?, core.unwrap_or(id), queue.node);
                Some((queue, Candidate { rule, ..candidate }))
            });
        let Some((queue, candidate)) = found else {
            scheduler.overdue.remove(&id);
            continue;
        };
        let may_go = candidate.members.iter().all(|id| is_evictable(model, *id));
        if !may_go || candidate.in_flux || !candidate.is_within_budget() {
            continue;
        }
        if let Some((refused, _)) = candidate.refused {
            rehearse_eviction(&mut scheduler.model, refused);
        } else {
            scheduler.overdue.remove(&id);
            for id in candidate
                .members
                .iter()
                .filter(|_| candidate.rule == Rule::PodsReadyTimeout)
            {
                placement::note_timeout(&mut scheduler.model, *id);
            }
            (scheduler.claims).open(&mut scheduler.model, queue, &[], &[candidate]);
        }
    }
}

/// Finds out, in due time, whether a refusal still stands.
pub fn rehearse_eviction(model: &mut Model, id: MemberId) {
    if let Some(at) = (model.roster[id].standing_refusal()).and_then(|refusal| refusal.retry_at) {
        model.submit_at(Task::RehearseEviction(id), at);
    }
}
