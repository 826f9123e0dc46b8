//! A seat outlives its pod. This passes on its place in line, its history and its chain.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

use super::holds::{EMPTY_SEAT_LIMIT, Hold, HoldId};
use crate::api::preemption::{Phase, PodRef, Seat};
use crate::api::{History, Name, Time};
use crate::engine::State;
use crate::engine::claims::Origin;
use crate::engine::facts::{OwnerKind, PodPhase};
use crate::engine::pods::{PodId, Role, Stage};
use crate::engine::timers::Timer;

/// How long a seat waits for a successor when podgate cannot see whether its owner still exists.
const UNWATCHED_OWNER_PATIENCE: Duration = Duration::from_secs(60 * 60);

/// What a pod has from its seat.
#[derive(Clone, Copy)]
pub struct Ticket {
    pub history: History,
    /// Set from the seat's displacement until its next release.
    pub origin: Option<Origin>,
}

/// The pods of one owner.
#[derive(Default)]
pub struct Family {
    pub kind: OwnerKind,
    pub members: BTreeSet<PodId>,
    /// By index, then the newest revision first.
    pub(super) waiting: BTreeSet<(Option<u32>, Reverse<u64>, PodId)>,
    pub(super) holding: u32,
    /// Members that the owner counts as replicas.
    present: u32,
    vacancies: Vec<Vacancy>,
    pub(super) holds: Vec<HoldId>,
}

struct Vacancy {
    index: Option<u32>,
    ticket: Ticket,
    since: Time,
}

/// A pod that has left its seat.
pub struct Departure {
    pub pod: PodRef,
    seat: Seat,
    ticket: Ticket,
    hold: Option<Hold>,
}

impl Family {
    pub fn file(&mut self, id: PodId, kind: OwnerKind, role: Role, present: bool) {
        let step = |count: &mut u32| *count = if present { *count + 1 } else { *count - 1 };
        self.kind = kind;
        match role {
            Role::Waiting { index, revision } if present => {
                _ = self.waiting.insert((index, Reverse(revision), id))
            }
            Role::Waiting { index, revision } => {
                _ = self.waiting.remove(&(index, Reverse(revision), id))
            }
            Role::Holding => step(&mut self.holding),
            Role::Present | Role::Departed => {}
        }
        if role != Role::Departed {
            step(&mut self.present);
        }
        if present {
            self.members.insert(id);
        } else {
            self.members.remove(&id);
        }
    }

    pub(super) fn waiting_at(
        &self,
        index: Option<u32>,
    ) -> impl DoubleEndedIterator<Item = PodId> + '_ {
        let range = (index, Reverse(u64::MAX), PodId::MIN)..=(index, Reverse(0), PodId::MAX);
        self.waiting.range(range).map(|entry| entry.2)
    }
}

impl OwnerKind {
    /// Jobs and runners are left out: with one pod after another, they would keep quota for ever.
    pub(super) fn keeps_seats(self) -> bool {
        matches!(
            self,
            Self::Deployment | Self::ReplicaSet | Self::StatefulSet
        )
    }
}

impl State {
    /// The pod is stopping, has ended or is gone. Its links still show what it held.
    pub fn depart(&mut self, id: PodId) {
        let pod = &mut self.pods[id];
        // A pod that ended before podgate saw it has been replaced long since.
        let unseen_end = pod.stage == Stage::New
            && (pod.fact.gated || pod.gone || pod.fact.deleted_at.is_none());
        if std::mem::replace(&mut pod.departed, true) || unseen_end {
            return;
        }
        let displaced_by = pod.doom.as_ref().map(|doom| doom.origin);
        let victim = displaced_by.and_then(|origin| self.records.victim(origin));
        let ticket = match victim {
            Some(victim) => Ticket {
                history: victim.history,
                origin: displaced_by,
            },
            None => pod.ticket,
        };
        pod.ticket.origin = None;
        let (kind, succeeded) = (
            pod.identity.as_ref().and_then(|identity| identity.kind),
            pod.fact.phase == PodPhase::Succeeded,
        );
        let keeps_seat = kind.is_some_and(OwnerKind::keeps_seats);
        let hold = (keeps_seat && displaced_by.is_none())
            .then(|| self.draft_hold(id))
            .flatten();
        self.note_evicted(id);
        self.leave_claim(id, Phase::Abandoned);

        // An evicted Job pod that exits with 0 counts as a success and is not replaced.
        if keeps_seat
            || (kind.is_some() && ticket.origin.is_some() && (!succeeded || displaced_by.is_some()))
        {
            let pod = &self.pods[id];
            self.work.departures.push(Departure {
                pod: pod.reference(),
                seat: pod.seat(),
                ticket,
                hold,
            });
        } else if let Some(origin) = ticket.origin {
            self.close_seat(origin);
        }
    }

    /// Leaves a ticket for the seat's next pod. One that carries a chain replaces a plain one.
    pub fn offer_ticket(&mut self, seat: &Seat, ticket: Ticket) {
        let family = self.families.entry(seat.owner.clone()).or_default();
        let plain = |vacancy: &Vacancy| {
            vacancy.index == seat.index
                && vacancy.ticket.origin.is_none()
                && vacancy.ticket.history == ticket.history
        };
        if let Some(position) = family
            .vacancies
            .iter()
            .position(plain)
            .filter(|_| ticket.origin.is_some())
        {
            family.vacancies.remove(position);
        }
        family.vacancies.push(Vacancy {
            index: seat.index,
            ticket,
            since: self.now,
        });
        self.work.families.insert(seat.owner.clone());
    }

    pub fn give_ticket(&mut self, id: PodId, ticket: Ticket) {
        let own = &mut self.pods[id].ticket;
        let queued_at = own.history.queued_at.min(ticket.history.queued_at);
        let evictions = own.history.evictions.max(ticket.history.evictions);
        own.history = History {
            queued_at,
            evictions,
            ..ticket.history
        };
        if let Some(earlier) = std::mem::replace(&mut own.origin, ticket.origin) {
            self.close_seat(earlier);
        }
        self.work.pods.insert(id);
    }

    pub fn pass_on_seats(&mut self) {
        for Departure {
            seat, ticket, hold, ..
        } in std::mem::take(&mut self.work.departures)
        {
            self.offer_ticket(&seat, ticket);
            if let Some(hold) = hold {
                self.add_hold(hold);
            }
        }
        // After a restart every gated pod is a newcomer, and the newest are the successors.
        for id in std::mem::take(&mut self.work.newcomers).into_iter().rev() {
            let Some(pod) = self
                .pods
                .get(id)
                .filter(|pod| pod.is_waiting() && pod.ticket.origin.is_none())
            else {
                continue;
            };
            let Some(family) = self.families.get_mut(pod.owner()) else {
                continue;
            };
            let open = family
                .vacancies
                .iter()
                .enumerate()
                .filter(|(_, vacancy)| vacancy.index == pod.fact.index);
            // In a rollout each ReplicaSet replaces its own pods.
            let controller = pod
                .fact
                .template
                .controller
                .as_ref()
                .map(|owner| &owner.uid);
            let is_foreign = |vacancy: &Vacancy| {
                let victim = vacancy
                    .ticket
                    .origin
                    .and_then(|origin| self.records.victim(origin));
                victim.is_none_or(|victim| victim.controller.as_ref() != controller)
            };
            if let Some((position, _)) =
                open.min_by_key(|(_, vacancy)| (is_foreign(vacancy), vacancy.precedence()))
            {
                let ticket = family.vacancies.remove(position).ticket;
                self.give_ticket(id, ticket);
            }
        }
        while let Some(owner) = self.work.families.pop_first() {
            self.review_family(&owner);
        }
    }

    /// How many replicas the owner wants, if podgate can tell.
    pub(super) fn wanted(&self, owner: &Name, kind: OwnerKind) -> Option<u32> {
        match self.owners.get(owner) {
            Some(owner) if owner.kind != OwnerKind::Runner => Some(owner.replicas),
            None if kind.is_watched() => Some(0),
            _ => None,
        }
    }

    /// Whether a StatefulSet has been scaled past this ordinal.
    pub(super) fn is_retired(&self, owner: &Name, index: Option<u32>) -> bool {
        let set = self
            .owners
            .get(owner)
            .filter(|owner| owner.kind == OwnerKind::StatefulSet);
        set.zip(index).is_some_and(|(set, index)| {
            index
                .checked_sub(set.first_index)
                .is_none_or(|n| n >= set.replicas)
        })
    }

    fn review_family(&mut self, owner: &Name) {
        let Some(family) = self.families.get_mut(owner) else {
            return;
        };
        let mut vacancies = std::mem::take(&mut family.vacancies);
        let (kind, present) = (family.kind, family.present);
        let wanted = self.wanted(owner, kind);
        vacancies.sort_by_key(Vacancy::precedence);

        let mut room = wanted.map_or(u32::MAX, |wanted| wanted.saturating_sub(present));
        let mut kept = Vec::new();
        for vacancy in vacancies {
            let wanted_back = room > 0 && !self.is_retired(owner, vacancy.index);
            let expires = match (wanted_back, wanted) {
                (true, Some(_)) => None,
                (true, None) => Some(vacancy.since + UNWATCHED_OWNER_PATIENCE),
                // In a rollout the owner also replaces pods beyond its replica count.
                (false, _) if vacancy.ticket.origin.is_some() => {
                    Some(vacancy.since + EMPTY_SEAT_LIMIT)
                }
                (false, _) => Some(vacancy.since),
            };
            let expected = expires.is_none_or(|expires| self.now < expires);
            // A seat that will get no new pod goes to one that came early.
            let heir = self.families[owner]
                .waiting_at(vacancy.index)
                .rev()
                .find(|id| self.pods[*id].ticket.origin.is_none());
            match heir.filter(|_| vacancy.index.is_some() || !expected) {
                Some(heir) => self.give_ticket(heir, vacancy.ticket),
                None if expected => {
                    room = room.saturating_sub(1);
                    self.timers
                        .reset(Timer::Family(owner.clone()), None, expires);
                    kept.push(vacancy);
                }
                None => vacancy
                    .ticket
                    .origin
                    .into_iter()
                    .for_each(|origin| self.close_seat(origin)),
            }
        }
        self.trim_holds(owner, wanted.unwrap_or(0));

        let Some(family) = self.families.get_mut(owner) else {
            return;
        };
        family.vacancies = kept;
        let full = wanted.is_some_and(|wanted| wanted > 0 && family.holding >= wanted);
        let first = family.waiting_at(None).next();
        let is_empty =
            family.members.is_empty() && family.vacancies.is_empty() && family.holds.is_empty();
        let matters = if kind == OwnerKind::Deployment && full && first.is_some() {
            self.surging.insert(owner.clone());
            true
        } else {
            self.surging.remove(owner)
        };
        if let Some(id) = first.filter(|_| matters) {
            self.revisit(id);
        }
        if is_empty {
            self.families.remove(owner);
        }
    }
}

impl Vacancy {
    /// Lower is passed on first.
    fn precedence(&self) -> (bool, Time) {
        (self.ticket.origin.is_none(), self.ticket.history.queued_at)
    }
}
