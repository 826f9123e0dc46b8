//! The devices of a shared claim come free only when all its users go.

use super::Candidate;
use crate::engine::ids::MemberId;
use crate::engine::items::ItemKey;
use crate::engine::model::Model;
use crate::engine::policy::View;
use crate::engine::quota::Charge;

/// Kubernetes lets no more pods use one claim.
const MAX_USERS: usize = 256;

/// The claims that these members are charged for, and that others would go on using.
pub(super) fn kept_by_others<'a>(
    model: &'a Model,
    members: &'a [MemberId],
) -> impl Iterator<Item = (&'a ItemKey, Charge)> {
    let books = &model.books;
    let borne = members
        .iter()
        .flat_map(|id| books.borne_by(model.sources(), *id));
    borne.filter(|(claim, _)| {
        books
            .sharers()
            .holders(claim)
            .any(|id| !members.contains(&id))
    })
}

/// For each such claim of the candidate, all its users as one candidate that frees the devices.
pub(super) fn with_other_users(view: &View, bearer: &Candidate) -> Vec<Candidate> {
    let claims = kept_by_others(view.model, &bearer.members);
    claims
        .filter_map(|(claim, charge)| all_users(view, bearer, claim, charge))
        .collect()
}

/// `None` unless they all run in one queue. A candidate suspends at most one Job, which comes last.
fn all_users(view: &View, bearer: &Candidate, claim: &ItemKey, frees: Charge) -> Option<Candidate> {
    let books = &view.model.books;
    let mut all = Candidate {
        frees,
        service: None,
        ..bearer.clone()
    };
    for (count, id) in books.sharers().holders(claim).enumerate() {
        if all.members.contains(&id) {
            continue;
        }
        let queue = view
            .node(books[id].queue)
            .filter(|queue| *queue == all.queue)?;
        let other = Candidate::of(view, id, queue);
        if count >= MAX_USERS
            || all.idle
            || other.idle
            || all.suspends.and(other.suspends).is_some()
        {
            return None;
        }
        all.pods += other.pods;
        all.suspends = all.suspends.or(other.suspends);
        all.preemptible &= other.preemptible;
        all.priority = all.priority.max(other.priority);
        all.has_started |= other.has_started;
        all.in_flux |= other.in_flux;
        all.recreated &= other.recreated;
        all.refused = all
            .refused
            .into_iter()
            .chain(other.refused)
            .max_by_key(|refusal| refusal.1);
        (other.spending.into_iter()).for_each(|one| one.add_to(&mut all.spending));
        all.members.extend(other.members);
    }
    all.members.sort_by_key(|id| all.suspends == Some(*id));
    all.collateral = Some(Box::new(books.charge_of(&all.members).minus(&all.frees)));
    Some(all)
}
