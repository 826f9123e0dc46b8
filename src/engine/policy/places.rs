//! When a place turns into a release, and which places survive an edit.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::assess::{assess, over_nominal};
use super::preemption::Candidate;
use super::{Ask, Mode, Offer, Verdict, View, flavors, lineup};
use crate::engine::books::{Doubt, Position};
use crate::engine::ids::{MemberId, Members, NodeId};
use crate::engine::quota::{Charge, Ledger, Overdraft, Trial};
use crate::engine::roster::Kind;

/// The members to release now, if `id` is the first of those that share its place and they also
/// fit beside the pods that are still stopping.
pub fn due(view: &View, id: MemberId) -> Option<Members> {
    let (model, books) = (view.model, view.books);
    let (place, queue) = (
        model.books[id].position.place()?,
        view.node(model.books[id].queue)?,
    );
    let members = model.placed_with(id);
    if members.first() != Some(&id) || !lineup::unrehearsed(model, &members, false).is_empty() {
        return None;
    }
    let mut claims =
        (members.iter()).flat_map(|id| &model.roster[*id].demand().circumstances.shared);
    if !claims.all(|(claim, _)| model.books.sharers().is_borne_with(claim, &members)) {
        return None;
    }
    let charge = model.books.charge_of(&members);
    let first = books.queue(queue).first_placed();
    let in_turn =
        !view.queue(queue).spec.strict_fifo || first.is_none_or(|first| members.contains(&first));
    if !(in_turn || charge.is_empty()) || !books.ledger(Ledger::Now).fits(queue, &charge) {
        return None;
    }
    // Steady churn would starve the oldest place, if later ones could use what it is waiting for.
    // So they must also fit beside every pod that began to stop after that place was taken.
    let (oldest, _) = *books.places().first()?;
    if oldest == place.since {
        return Some(members);
    }
    let mut trial = view.settled.without(queue, &charge);
    let stopping = books
        .stopping_after(oldest)
        .filter_map(|id| model.books.posting(id));
    for posting in stopping.filter(|posting| posting.ledgers.contains(Ledger::Now)) {
        trial.add(posting.queue.node, &posting.charge);
    }
    trial.fits(queue, &charge).then_some(members)
}

/// The places and the room that no longer fit. They are kept in this order: claims, what running
/// gangs lack, other places by age, room.
pub fn unfit(view: &View, doubt: Doubt) -> Members {
    let books = &view.model.books;
    let places = view.books.places().iter().map(|place| place.1);
    let (claimed, others): (Vec<_>, Vec<_>) = places.partition(|id| has_claim(view, *id));
    // A restart brings back the room of Jobs that had lost it, and that is the oldest.
    let mut rooms = Vec::from_iter(view.books.rooms().iter().copied());
    rooms.sort_by_key(
        |id| match (view.model.roster[*id].kind(), &books[*id].position) {
            (Kind::Job, Position::Held { until: Some(_) }) => books[*id]
                .grant
                .as_ref()
                .map(|grant| Reverse(grant.released_at)),
            _ => None,
        },
    );
    let rest = || others.iter().chain(&rooms);

    let mut trial = view.settled.fork();
    for posting in claimed
        .iter()
        .chain(rest())
        .filter_map(|id| books.posting(*id))
    {
        trial.remove(posting.queue.node, &posting.charge);
    }
    let (mut unfit, mut seen) = (Members::new(), BTreeSet::new());
    let mut keep = |trial: &mut Trial, id: MemberId| {
        let Some(posting) = books.posting(id).filter(|_| seen.insert(id)) else {
            return;
        };
        let queue = posting.queue.node;
        let is_valid =
            books[id].position.is_held() || grant_holds(view, id, queue, &posting.charge);
        let fits = trial.strictly().fits(queue, &posting.charge)
            || (trial.fits(queue, &posting.charge) && may_stay_overdrawn(view, trial, id, doubt));
        if is_valid && fits {
            trial.add(queue, &posting.charge);
        } else {
            unfit.push(id);
        }
    };
    // What stays in any case goes first, or the others would find room that is not there.
    if doubt == Doubt::Imposed && trial.tree().tolerates_overdraft() {
        for &id in claimed.iter().chain(rest()) {
            if may_stay_overdrawn(view, &trial, id, doubt) {
                keep(&mut trial, id);
            }
        }
    }
    claimed.iter().for_each(|id| keep(&mut trial, *id));
    for &id in view.books.favoured() {
        let queue = view
            .node(books[id].queue)
            .filter(|_| view.model.roster[id].is_in_gang());
        let verdict = queue.map(|queue| {
            assess(
                &view.supposing(trial.fork()),
                &Ask::new(view, id, queue, Mode::Ahead),
            )
        });
        if let Some(Verdict::Fits(offer)) = verdict {
            trial.add(offer.queue.node, &offer.charge);
        }
    }
    rest().for_each(|id| keep(&mut trial, *id));
    unfit
}

/// An overdraft falls on the queues that are over their own quota. The others keep what is held
/// for their replicas, and what has been freed for them.
fn may_stay_overdrawn(view: &View, others: &Trial, id: MemberId, doubt: Doubt) -> bool {
    let books = &view.model.books;
    let is_within_nominal =
        (books.posting(id)).is_some_and(|own| owes_nothing(others, own.queue.node, &own.charge));
    match books[id].position {
        // Resuming a Job was its release, so the room for its first pods is as good as running.
        Position::Held { .. } => {
            let run = books[id]
                .grant
                .as_ref()
                .and_then(|grant| grant.job.as_deref());
            is_within_nominal || run.is_some_and(|run| run.generation > 0)
        }
        Position::Placed(_) if doubt == Doubt::Own && has_claim(view, id) => true,
        Position::Placed(place) => {
            let has_spared = place
                .claim
                .is_some_and(|claim| view.claims.has_spared(claim));
            is_within_nominal && place.is_paid && !has_spared
        }
        _ => false,
    }
}

/// Whether the queue stays within its nominal quota of whatever the tree is short of.
fn owes_nothing(others: &Trial, queue: NodeId, charge: &Charge) -> bool {
    let contested = others.strictly().shortfall(queue, charge);
    others.within_nominal(queue, &charge.among(&contested))
}

/// See [`crate::engine::books::Place::is_paid`].
pub fn is_paid(view: &View, offer: &Offer, victims: &[Candidate]) -> bool {
    let mut freed = offer.inherited.clone();
    for victim in victims {
        let place = view.model.books[victim.members[0]].position.place();
        if place.is_none_or(|place| place.is_paid) {
            freed.add_all(&victim.frees);
        }
    }
    !offer.charge.exceeds(&freed)
        || (!freed.is_empty() && view.settled.tree().tolerates_overdraft())
}

/// What the tree owes once an edit or an adoption has been imposed on it.
pub fn imposed_overdrafts(view: &View) -> Vec<Overdraft> {
    let mut overdrafts = overdrafts_of_pods(view);
    overdrafts.extend(view.settled.overdrafts());
    overdrafts
}

/// The part of a stored claim that its victims pay for.
pub struct Paid {
    pub queue: NodeId,
    pub charge: Charge,
    /// The tree has been edited since the claim was made, so it counts only if its queue stays
    /// within nominal quota of whatever is short.
    pub predates_edit: bool,
}

/// What the tree is found to owe after a restart. That may have brought back places and room which
/// had been given up, so only pods count: those that are there, or else those that will be once
/// victims have `paid` for their claimants.
pub fn overdrafts_at_start(view: &View, paid: &[Paid]) -> Vec<Overdraft> {
    let places = view.books.places().iter().map(|place| &place.1);
    let mut later = without(view, Ledger::Settled, places.chain(view.books.rooms()));
    for claim in paid {
        if !claim.predates_edit || owes_nothing(&later, claim.queue, &claim.charge) {
            later.add(claim.queue, &claim.charge);
        }
    }
    let mut overdrafts = overdrafts_of_pods(view);
    overdrafts.extend(later.overdrafts());
    overdrafts
}

/// The overdrafts in the ledger Now, without room. Victims count, since they may yet be spared.
fn overdrafts_of_pods(view: &View) -> Vec<Overdraft> {
    without(view, Ledger::Now, view.books.rooms().iter()).overdrafts()
}

fn without<'a>(
    view: &View<'a>,
    ledger: Ledger,
    ids: impl Iterator<Item = &'a MemberId>,
) -> Trial<'a> {
    let mut trial = view.books.ledger(ledger);
    let postings = ids.filter_map(|id| view.model.books.posting(*id));
    for posting in postings.filter(|posting| posting.ledgers.contains(ledger)) {
        trial.remove(posting.queue.node, &posting.charge);
    }
    trial
}

pub fn has_claim(view: &View, id: MemberId) -> bool {
    let claim = view.model.books[id].position.claim();
    claim.is_some_and(|claim| view.claims.is_open(claim))
}

/// Whether the grant would still be given, quota apart.
fn grant_holds(view: &View, id: MemberId, node: NodeId, charge: &Charge) -> bool {
    let (model, queue) = (view.model, view.queue(node));
    model.roster[id].pods() == 0
        || model.books[id].assignment().is_some_and(|granted| {
            // Its own charge is among the pinned already.
            let is_over_nominal = || {
                over_nominal(view, node, charge)
                    .iter()
                    .any(|(pair, over)| over > charge.get(pair))
            };
            flavors::still_suit(
                &model.settings,
                queue,
                model.roster[id].demand(),
                &granted.flavors,
            ) && !(granted.never_preempt && is_over_nominal())
        })
}
