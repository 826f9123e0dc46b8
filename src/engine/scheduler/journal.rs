//! For the simulation's checker: what was held and what waited when each decision was made.
//! Plain names and amounts, so that the checker can judge with arithmetic and rules of its own.

use std::sync::Arc;

use crate::api::preemption::Rule;
use crate::api::{Name, Reservation, Resources, Time};
use crate::engine::facts::Template;
use crate::engine::ids::MemberId;
use crate::engine::model::Model;
use crate::engine::policy::preemption::Candidate;
use crate::engine::policy::{Mode, Offer, lineup};
use crate::engine::quota::{Charge, Ledger};

/// Flavor, resource and amount.
pub type Amounts = Vec<(Name, Name, i128)>;

#[derive(Default)]
pub struct Journal {
    pub decisions: Vec<Decision>,
    /// When a running pod was charged, with its UID.
    pub adoptions: Vec<(Time, Name, Arc<Reservation>)>,
}

pub struct Decision {
    pub at: Time,
    pub claimant: Party,
    pub request: Amounts,
    /// Each kind of pod in it, with its flavors.
    pub sets: Vec<(Arc<Template>, Vec<Name>)>,
    /// The seats or the room that it took over, which are no longer among the holders.
    pub inherited: Amounts,
    /// It did not wait its turn, on the ground that the quota was its own already.
    pub is_ahead: bool,
    pub never_evicts: bool,
    /// In the order in which they were chosen.
    pub victims: Vec<Displaced>,
    pub holders: Vec<(Party, Amounts)>,
    pub waiters: Vec<Waiter>,
    /// Deleted queues that are still charged, each with the cohort that it counts in.
    pub deleted_queues: Vec<(Name, Option<Name>)>,
}

pub struct Party {
    pub uid: Name,
    pub queue: Name,
    /// Its namespace and LocalQueue.
    pub local: (Name, Name),
    pub priority: i32,
    pub queued_at: Time,
    /// The order in which podgate first saw them.
    pub arrival: MemberId,
    pub never_preempt: bool,
    /// It has a place that no predecessor or victim has paid for.
    pub is_unpaid: bool,
}

pub struct Waiter {
    pub party: Party,
    /// What each pod of its quorum is charged for.
    pub pods: Vec<(Resources, Arc<Template>)>,
    /// A Job that goes pod by pod has no quorum, and only this.
    pub template: Arc<Template>,
    /// It has a parent's flavor to try first, or a short one to try last.
    pub has_preference: bool,
}

pub struct Displaced {
    pub members: Vec<Party>,
    pub frees: Amounts,
    pub rule: Rule,
    pub runs: bool,
    pub overrides_budget: bool,
}

pub fn describe(model: &Model, offer: &Offer, victims: &[Candidate]) -> Decision {
    let (roster, books, pairs) = (&model.roster, &model.books, model.config.pairs());
    let amounts = |charge: &Charge| -> Amounts {
        let named = |(pair, amount)| {
            (
                pairs.flavor(pair).clone(),
                pairs.resource(pair).clone(),
                amount,
            )
        };
        charge.iter().map(named).collect()
    };
    let party = |id: MemberId| Party {
        uid: roster[id].fact().uid.clone(),
        queue: (books[id].queue.and_then(|queue| model.config.queue(queue)))
            .map(|queue| queue.name.clone())
            .unwrap_or_default(),
        local: (
            roster[id].namespace().clone(),
            roster[id].local_queue().cloned().unwrap_or_default(),
        ),
        priority: roster[id].priority(),
        queued_at: roster[id].ticket().history.queued_at,
        arrival: id,
        is_unpaid: (books[id].position.place()).is_some_and(|place| !place.is_paid),
        never_preempt: match books[id].position.is_in_line() {
            true => roster[id].demand().never_preempt,
            false => books[id].is_pinned(),
        },
    };
    let pods_of = |id: &MemberId| {
        let pod = (
            roster[*id].demand().total.clone(),
            roster[*id].fact().template.clone(),
        );
        std::iter::repeat_n(pod, roster[*id].pods() as usize)
    };
    let in_tree = || {
        let own = books.entries().filter(|(_, entry)| {
            entry
                .queue
                .is_some_and(|queue| queue.tree == offer.queue.tree)
        });
        own.map(|(id, _)| id)
    };
    let queues = model
        .config
        .tree(offer.queue.tree)
        .into_iter()
        .flat_map(|tree| tree.queues());
    Decision {
        at: model.now,
        claimant: party(offer.sets[0].members[0]),
        request: amounts(&offer.charge),
        sets: Vec::from_iter(offer.sets.iter().filter_map(|set| {
            let groups = &model.config.queue(offer.queue)?.groups;
            let flavors = set
                .flavors
                .iter()
                .map(|(group, flavor)| groups[*group].flavors[*flavor].name.clone());
            Some((
                roster[set.members[0]].fact().template.clone(),
                flavors.collect(),
            ))
        })),
        inherited: amounts(&offer.inherited),
        is_ahead: offer.mode != Mode::Scan,
        never_evicts: roster[offer.sets[0].members[0]].template().never_evicts,
        victims: Vec::from_iter(victims.iter().map(|victim| Displaced {
            members: victim.members.iter().copied().map(party).collect(),
            frees: amounts(&victim.frees),
            rule: victim.rule,
            runs: !victim.idle,
            overrides_budget: victim.over_budget,
        })),
        holders: (in_tree().filter(|id| books.is_in(*id, Ledger::Settled)))
            .map(|id| (party(id), amounts(&books.charge_of(&[id]))))
            .collect(),
        waiters: (in_tree()
            .filter(|id| books.line_of(*id).is_some() && !lineup::is_outdated(model, *id)))
        .map(|id| Waiter {
            party: party(id),
            template: roster[id].fact().template.clone(),
            has_preference: roster[id].parent().is_some()
                || (model.inventory.short_flavors().of(roster[id].namespace())).is_some(),
            pods: roster
                .workload(id)
                .quorum()
                .iter()
                .flat_map(pods_of)
                .collect(),
        })
        .collect(),
        deleted_queues: (queues.filter(|queue| queue.deleted))
            .map(|queue| (queue.name.clone(), queue.spec.cohort.clone()))
            .collect(),
    }
}
