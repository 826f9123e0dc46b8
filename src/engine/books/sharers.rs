//! Claims of devices that several pods use.
//!
//! One user bears each claim's charge: the first that was released, for as long as it runs. Then the
//! next does, so the charge lasts until the last has stopped.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::{Books, Posting, Sources};
use crate::api::Time;
use crate::engine::ids::{FixedMap, MemberId};
use crate::engine::items::ItemKey;
use crate::engine::quota::{Charge, Ledger};
use crate::engine::roster::Kind;

#[derive(Default)]
pub struct Sharers {
    by_claim: HashMap<ItemKey, BTreeSet<(Standing, MemberId)>>,
    by_member: FixedMap<MemberId, (Standing, Vec<ItemKey>)>,
}

/// Lower bears the charge first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Standing {
    presence: Presence,
    is_room: bool,
    released_at: Time,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Presence {
    /// In both the ledgers Now and Settled.
    Present,
    /// Only in Settled.
    Coming,
    /// Only in Now.
    Leaving,
    Waiting,
}

/// What follows from a change in one member's use of its claims.
#[derive(Default)]
pub(super) struct Ripple {
    /// They may have gained or lost a charge.
    pub bearers: Vec<MemberId>,
    /// They may need more or less quota than they did, or be due for release.
    pub waiters: Vec<MemberId>,
}

impl Sharers {
    pub(super) fn involves(&self, sources: Sources, id: MemberId) -> bool {
        let member = sources.roster.get(id);
        self.by_member.contains_key(&id)
            || member.is_some_and(|member| !member.demand().circumstances.shared.is_empty())
    }

    pub(super) fn file(
        &mut self,
        sources: Sources,
        id: MemberId,
        posting: Option<&Posting>,
        released_at: Time,
    ) -> Ripple {
        let new = posting.map(|posting| {
            let member = &sources.roster[id];
            let is_in = |ledger| posting.ledgers.contains(ledger);
            let presence = match (is_in(Ledger::Now), is_in(Ledger::Settled)) {
                (true, true) => Presence::Present,
                (false, true) => Presence::Coming,
                (true, false) => Presence::Leaving,
                (false, false) => Presence::Waiting,
            };
            let standing = Standing {
                presence,
                is_room: member.kind() != Kind::Pod,
                released_at,
            };
            let claims = member.demand().circumstances.shared.iter();
            (
                standing,
                Vec::from_iter(claims.map(|claim| claim.0.clone())),
            )
        });
        let new = new.filter(|(_, claims)| !claims.is_empty());
        let (old, mut ripple) = (self.by_member.remove(&id), Ripple::default());
        self.by_member.extend(new.clone().map(|new| (id, new)));
        if old == new {
            return ripple;
        }
        let claims = old.iter().chain(&new).flat_map(|(_, claims)| claims);
        for claim in BTreeSet::from_iter(claims) {
            let before = self.presence(claim);
            ripple.bearers.extend(self.bearers(claim));
            let entry = |filed: &Option<(Standing, Vec<ItemKey>)>| {
                Some((
                    filed.as_ref().filter(|filed| filed.1.contains(claim))?.0,
                    id,
                ))
            };
            let users = self.by_claim.entry(claim.clone()).or_default();
            entry(&old).inspect(|old| _ = users.remove(old));
            users.extend(entry(&new));
            if users.is_empty() {
                self.by_claim.remove(claim);
            }
            ripple.bearers.extend(self.bearers(claim));
            if self.presence(claim) != before {
                ripple
                    .waiters
                    .extend(self.from(claim, Presence::Coming).map(|user| user.1));
            }
        }
        ripple.bearers.retain(|other| *other != id);
        ripple
    }

    fn from(
        &self,
        claim: &ItemKey,
        presence: Presence,
    ) -> impl Iterator<Item = (Presence, MemberId)> + use<'_> {
        let first = Standing {
            presence,
            is_room: false,
            released_at: Time(i64::MIN),
        };
        let users = self.by_claim.get(claim).into_iter();
        let users = users.flat_map(move |users| users.range((first, MemberId::MIN)..));
        users.map(|(standing, id)| (standing.presence, *id))
    }

    fn presence(&self, claim: &ItemKey) -> Option<Presence> {
        Some(self.from(claim, Presence::Present).next()?.0)
    }

    /// With no user in both ledgers, each ledger has a bearer of its own.
    fn bearers(&self, claim: &ItemKey) -> impl Iterator<Item = MemberId> + use<> {
        let first = |presence| {
            Some(
                self.from(claim, presence)
                    .next()
                    .filter(|user| user.0 == presence)?
                    .1,
            )
        };
        let bearers = match first(Presence::Present) {
            Some(present) => [Some(present), None],
            None => [first(Presence::Coming), first(Presence::Leaving)],
        };
        bearers.into_iter().flatten()
    }

    /// The users that run or have a place, with the bearer first.
    pub fn holders(&self, claim: &ItemKey) -> impl Iterator<Item = MemberId> + use<'_> {
        let users = self.from(claim, Presence::Present);
        users
            .take_while(|user| user.0 <= Presence::Coming)
            .map(|user| user.1)
    }

    /// Whether releasing these members would leave the claim charged in the ledger Now.
    pub fn is_borne_with(&self, claim: &ItemKey, members: &[MemberId]) -> bool {
        let first = self.from(claim, Presence::Present).next();
        first.is_none_or(|(presence, id)| presence == Presence::Present || members.contains(&id))
    }
}

impl Books {
    pub fn sharers(&self) -> &Sharers {
        &self.sharers
    }

    /// The shared claims that the member is charged for, each with that charge.
    pub fn borne_by<'a>(
        &'a self,
        sources: Sources<'a>,
        id: MemberId,
    ) -> impl Iterator<Item = (&'a ItemKey, Charge)> {
        let claims = sources.roster[id].demand().circumstances.shared.iter();
        let borne =
            claims.filter(move |claim| self.sharers.bearers(&claim.0).any(|bearer| bearer == id));
        borne.filter_map(move |(claim, amounts)| {
            let (queue, granted) = (
                sources.config.queue(self[id].queue?)?,
                self[id].assignment()?,
            );
            Some((
                claim,
                queue.price(sources.config.pairs(), &granted.flavors, amounts),
            ))
        })
    }

    /// The member's charge without the shared claims that it bears.
    pub fn own_charge(&self, sources: Sources, id: MemberId) -> Charge {
        let borne = self.borne_by(sources, id);
        borne.fold(self.charge_of(&[id]), |rest, (_, charge)| {
            rest.minus(&charge)
        })
    }
}
