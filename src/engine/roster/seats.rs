//! A seat is one replica's identity, and outlives its pod. Its place in line, its history and its
//! chain pass to the next pod as a ticket.

use std::sync::Arc;
use std::time::Duration;

use super::{Identity, Kind, Member, Role, Roster, Sighting};
use crate::api::preemption::{Claimant, Rule};
use crate::api::{History, Name, Reservation, Time};
use crate::engine::facts::{OwnerKey, OwnerKind, Pod, Template};
use crate::engine::ids::{MemberId, RecordId};

/// Counted from the pod's end: a StatefulSet makes the successor only then.
pub const EMPTY_SEAT_LIMIT: Duration = Duration::from_secs(15);
/// How long a seat waits for a successor when podgate cannot see whether its owner still exists.
const UNWATCHED_OWNER_PATIENCE: Duration = Duration::from_secs(60 * 60);

#[derive(Clone, PartialEq)]
pub struct Ticket {
    pub history: History,
    /// Set from the seat's displacement until its next release.
    pub origin: Option<Arc<Origin>>,
}

/// How a seat was displaced: a copy of its entry in a `Preemption`.
#[derive(PartialEq)]
pub struct Origin {
    pub record: RecordId,
    /// The displaced pod.
    pub uid: Name,
    pub controller: Option<Name>,
    pub rule: Rule,
    pub decided_at: Time,
    /// The owners that the successor may not evict, for as long as the tree of `cluster_queue`
    /// has the digest `configuration`.
    pub chain: Vec<Name>,
    pub cluster_queue: Name,
    pub configuration: String,
}

#[derive(Clone, PartialEq)]
pub(super) struct Vacancy {
    index: Option<u32>,
    ticket: Ticket,
    since: Time,
}

/// A pod that has left its seat.
pub struct Departure {
    pub uid: Name,
    pub owner: OwnerKey,
    pub index: Option<u32>,
    pub ticket: Ticket,
    /// The quota that it leaves to its successor.
    pub seat: Option<Member>,
}

/// What a look at one owner's replicas calls for.
#[derive(Default)]
pub struct Review {
    /// When vacancies expire.
    pub look_again: Vec<Time>,
    /// Held seats that the owner no longer wants filled.
    pub unwanted: Vec<MemberId>,
    /// A waiting pod of a Deployment that is, or has just been, surging.
    pub surge: Option<MemberId>,
}

impl Origin {
    /// What a successor's reservation holds to show that the seat has been released.
    pub fn key(&self) -> Name {
        format!("{}/{}", self.record.0, self.uid).into()
    }
}

impl Vacancy {
    /// Lower is passed on first.
    fn precedence(&self) -> (bool, Time) {
        (self.ticket.origin.is_none(), self.ticket.history.queued_at)
    }
}

/// Room like the member, to be charged as `grant` says.
pub fn seat_of(member: &Member, grant: Arc<Reservation>) -> Member {
    let mut seat = member.clone();
    (seat.kind, seat.role, seat.sighting) = (Kind::Seat, Role::Idle, Sighting::Watched);
    (seat.departed, seat.refusal, seat.ticket.origin) = (false, None, None);
    seat.fact.reservation = Some(grant);
    if let Some(identity) = &mut seat.identity {
        (identity.gang, identity.parent, identity.casting) = (None, None, None);
    }
    seat
}

/// Room for the successor of a claimant that only a record tells of.
pub fn seat_of_claimant(claimant: &Claimant, kind: OwnerKind, grant: Reservation) -> Member {
    let template = Template {
        namespace: claimant.pod.namespace.clone(),
        priority: claimant.priority,
        ..Template::default()
    };
    let fact = Pod {
        uid: claimant.pod.uid.clone(),
        name: claimant.pod.name.clone(),
        created_at: grant.history.queued_at,
        template: Arc::new(template),
        reservation: Some(Arc::new(grant)),
        ..Pod::default()
    };
    let identity = Identity {
        owner: claimant.seat.owner.clone(),
        kind: Some(kind),
        index: claimant.seat.index,
        revision: 0,
        gang: None,
        parent: None,
        inherited: None,
        casting: None,
    };
    Member {
        identity: Some(identity),
        ..Member::new(Kind::Seat, fact, super::demand::exactly(&claimant.requests))
    }
}

impl Roster {
    pub fn note_departure(&mut self, departure: Departure) {
        self.departures.push(departure);
    }

    pub fn take_departures(&mut self) -> Vec<Departure> {
        std::mem::take(&mut self.departures)
    }

    /// Enrols room from [`seat_of`]. Returns whether its predecessor is still stopping.
    pub fn add_seat(&mut self, seat: Member) -> (MemberId, bool) {
        let predecessor = self.find(&seat.fact.uid);
        let predecessor = predecessor.filter(|id| self[*id].role == Role::Stopping);
        let order = MemberId::LATE + self.store.next_order();
        let id = self.store.insert(order, seat);
        self.relations.file(id, &self.store[id], true);
        predecessor.inspect(|pod| self.edit(*pod, |pod| pod.successors_seat = Some(id)));
        (id, predecessor.is_some())
    }

    pub fn take_successors_seat(&mut self, id: MemberId) -> Option<MemberId> {
        self.store.get_mut(id)?.successors_seat.take()
    }

    /// Leaves a ticket for the seat's next pod. One that carries a chain replaces a plain one.
    pub fn offer_ticket(&mut self, owner: OwnerKey, index: Option<u32>, ticket: Ticket, now: Time) {
        let replicas = self.relations.replicas.entry(owner.clone()).or_default();
        let plain = Ticket {
            history: ticket.history,
            origin: None,
        };
        let is_plain = |vacancy: &Vacancy| vacancy.index == index && vacancy.ticket == plain;
        let position = replicas.vacancies.iter().position(is_plain);
        if let Some(position) = position.filter(|_| ticket.origin.is_some()) {
            replicas.vacancies.remove(position);
        }
        replicas.vacancies.push(Vacancy {
            index,
            ticket,
            since: now,
        });
        self.relations.changed_replicas.insert(owner);
    }

    pub fn give_ticket(&mut self, id: MemberId, ticket: Ticket) {
        let own = self[id].ticket.history;
        let history = History {
            queued_at: own.queued_at.min(ticket.history.queued_at),
            evictions: own.evictions.max(ticket.history.evictions),
            ..ticket.history
        };
        self.set_history(id, history);
        self.set_origin(id, ticket.origin);
        self.changed.insert(id);
    }

    /// Closes the origin that the member had, if it had one.
    pub fn set_origin(&mut self, id: MemberId, origin: Option<Arc<Origin>>) {
        let earlier = self.replace_origin(id, origin);
        self.closed.extend(earlier);
    }

    pub fn replace_origin(
        &mut self,
        id: MemberId,
        origin: Option<Arc<Origin>>,
    ) -> Option<Arc<Origin>> {
        std::mem::replace(&mut self.store.get_mut(id)?.ticket.origin, origin)
    }

    /// The displaced seats that have been released since the last call, or will never be filled.
    pub fn take_closed_origins(&mut self) -> Vec<Arc<Origin>> {
        std::mem::take(&mut self.closed)
    }

    pub fn seat_newcomers(&mut self) {
        // After a restart every gated pod is a newcomer, and the newest are the successors.
        for id in std::mem::take(&mut self.newcomers).into_iter().rev() {
            let pod = self.store.get(id);
            let Some(pod) = pod.filter(|pod| pod.is_waiting() && pod.ticket.origin.is_none())
            else {
                continue;
            };
            let Some(replicas) = self.relations.replicas.get_mut(&pod.owner_key()) else {
                continue;
            };
            // In a rollout each ReplicaSet replaces its own pods.
            let is_foreign = |vacancy: &Vacancy| {
                let origin = vacancy.ticket.origin.as_ref();
                origin.is_none_or(|origin| origin.controller.as_ref() != pod.controller())
            };
            let (index, open) = (pod.seat().index, replicas.vacancies.iter().enumerate());
            let best = (open.filter(|(_, vacancy)| vacancy.index == index))
                .min_by_key(|(_, vacancy)| (is_foreign(vacancy), vacancy.precedence()));
            if let Some((position, _)) = best {
                let ticket = replicas.vacancies.remove(position).ticket;
                self.give_ticket(id, ticket);
            }
        }
    }

    /// Looks at the next owner whose replicas have changed.
    pub fn review_replicas(&mut self, now: Time) -> Option<(OwnerKey, Review)> {
        let key = self.relations.changed_replicas.pop_first()?;
        let mut review = Review::default();
        let Some(kind) = self.replicas(&key).map(|replicas| replicas.kind) else {
            return Some((key, review));
        };
        let wanted = self.owners.wanted(&key, kind);
        review.look_again = self.settle_vacancies(&key, wanted, now);

        let replicas = self.relations.replicas.get(&key)?;
        let mut room = wanted.unwrap_or(0).saturating_sub(replicas.holding());
        for seat in replicas.held_seats() {
            if room == 0 || self.owners.is_retired(&key, self[seat].seat().index) {
                review.unwanted.push(seat);
            } else {
                room -= 1;
            }
        }
        let full = wanted.is_some_and(|wanted| wanted > 0 && replicas.holding() >= wanted);
        let first = replicas.waiting_at(None).next();
        let surges =
            kind == OwnerKind::Deployment && (full || replicas.is_rolling()) && first.is_some();
        if surges {
            self.surging.insert(key.clone());
        }
        review.surge = first.filter(|_| surges || self.surging.contains(&key));
        if !surges {
            self.surging.remove(&key);
        }
        // A suspended Job waits for the last of its pods to leave.
        let jobs = first.filter(|id| replicas.present == 0 && self[*id].kind == Kind::Job);
        self.changed.extend(jobs);
        // A Job's room depends on all its pods, also on one that has left its gang.
        if self.relations.gangs.contains_key(&key) {
            self.relations.changed_gangs.insert(key.clone());
        }
        if replicas.is_empty() {
            self.relations.replicas.remove(&key);
        }
        Some((key, review))
    }

    /// Returns when the vacancies that stay open expire.
    fn settle_vacancies(&mut self, key: &OwnerKey, wanted: Option<u32>, now: Time) -> Vec<Time> {
        let Some(replicas) = self.relations.replicas.get_mut(key) else {
            return Vec::new();
        };
        let mut vacancies = std::mem::take(&mut replicas.vacancies);
        vacancies.sort_by_key(Vacancy::precedence);
        let mut room = wanted.map_or(u32::MAX, |wanted| wanted.saturating_sub(replicas.present));
        let (mut kept, mut expiries) = (Vec::new(), Vec::new());
        for vacancy in vacancies {
            let wanted_back = room > 0 && !self.owners.is_retired(key, vacancy.index);
            let expires = match (wanted_back, wanted, &vacancy.ticket.origin) {
                (true, Some(_), _) => None,
                (true, None, _) => Some(vacancy.since + UNWATCHED_OWNER_PATIENCE),
                // In a rollout the owner also replaces pods beyond its replica count.
                (false, _, Some(_)) => Some(vacancy.since + EMPTY_SEAT_LIMIT),
                (false, _, None) => Some(vacancy.since),
            };
            let expected = expires.is_none_or(|expires| now < expires);
            // A seat that will get no new pod goes to one that came early.
            let heir = self.replicas(key).and_then(|replicas| {
                let mut waiting = replicas.waiting_at(vacancy.index).rev();
                waiting.find(|id| self[*id].ticket.origin.is_none())
            });
            match heir.filter(|_| vacancy.index.is_some() || !expected) {
                Some(heir) => self.give_ticket(heir, vacancy.ticket),
                None if expected => {
                    room = room.saturating_sub(1);
                    expiries.extend(expires);
                    kept.push(vacancy);
                }
                None => self.closed.extend(vacancy.ticket.origin),
            }
        }
        if let Some(replicas) = self.relations.replicas.get_mut(key) {
            replicas.vacancies = kept;
        }
        expiries
    }
}
