//! Takes up stored records after a restart: claims resume with the same victims, and waiting seats
//! get their chains back.

use std::sync::Arc;

use foldhash::HashSet;

use super::{Claims, Entry, origin, suspend};
use crate::api::preemption::{Action, Claimant, Phase, PreemptionSpec};
use crate::api::{Assignment, History, Name, Reservation};
use crate::engine::books::children;
use crate::engine::effects::Record;
use crate::engine::facts::OwnerKey;
use crate::engine::ids::{FixedMap, RecordId, TreeId};
use crate::engine::model::Model;
use crate::engine::policy::places::Paid;
use crate::engine::policy::{Progress, grant};
use crate::engine::roster::{self, Ticket};

impl Claims {
    pub fn take_stored(&mut self, record: Record) {
        // A sequence near the end of its range would leave no numbers for later records.
        if record.spec.sequence < i64::MAX / 2 {
            self.stored.push(record);
        }
    }

    /// Whether a record that has yet to be taken up holds quota for the pod.
    pub fn has_stored_claim(&self, uid: &Name) -> bool {
        let open = (self.stored.iter()).filter(|record| record.status.phase == Phase::InProgress);
        open.flat_map(|record| &record.spec.claimants)
            .any(|claimant| claimant.pod.uid == *uid)
    }

    /// Call it once the members are up to date, and before their seats are passed on. Returns the
    /// UIDs of the victims, whose seats are dealt with here.
    pub fn restore(&mut self, model: &mut Model) -> HashSet<Name> {
        let (mut stored, mut displaced) = (std::mem::take(&mut self.stored), HashSet::default());
        if stored.is_empty() {
            return displaced;
        }
        stored.sort_by_key(|record| record.spec.sequence);
        let ids: Vec<RecordId> = (stored.iter())
            .map(|record| self.insert(record.clone(), true))
            .collect();
        self.follow_edit(model);

        // A status may lag behind a later decision, so the last word on each pod counts.
        let (mut last_claim, mut last_loss) = (FixedMap::default(), FixedMap::default());
        for (Record { spec, .. }, id) in stored.iter().zip(&ids) {
            last_claim.extend(spec.claimants.iter().map(|one| (&one.pod.uid, *id)));
            last_loss.extend(spec.victims.iter().map(|one| (&one.pod.uid, *id)));
        }
        let released = model.roster.iter().filter(|(_, pod)| !pod.fact().gated);
        let filled: HashSet<Name> = released
            .filter_map(|(_, pod)| pod.fact().reservation.as_ref()?.replaces.clone())
            .collect();

        let mut endings = Vec::new();
        for (record, &id) in stored.iter().zip(&ids) {
            let overridden = |by: &FixedMap<&Name, RecordId>| {
                let mut claimants = record.spec.claimants.iter();
                claimants.any(|one| by.get(&one.pod.uid).is_some_and(|last| *last > id))
            };
            endings.push(match record.status.phase {
                Phase::InProgress if overridden(&last_claim) => Some(Phase::Abandoned),
                Phase::InProgress if overridden(&last_loss) => Some(Phase::TakenOver),
                Phase::InProgress => self.resume(model, &record.spec, id).err(),
                _ => None,
            });
            if let Some(victim) = record.spec.victims.first() {
                for (flavor, until) in &record.short_flavors {
                    model.mark_short(&victim.pod.namespace, flavor, *until, None);
                }
            }
            for (index, victim) in record.spec.victims.iter().enumerate() {
                let (uid, is_filled) = (
                    &victim.pod.uid,
                    filled.contains(&origin(record, victim).key()),
                );
                let is_last = last_loss.get(uid) == Some(&id);
                if !is_last || is_filled {
                    self.close_seat(model, id, uid);
                }
                if is_last && !record.status.spared.contains(uid) {
                    let seat_waits = record.status.waiting_seats.contains(uid) && !is_filled;
                    self.restore_victim(model, record, index, seat_waits);
                    displaced.insert(uid.clone());
                }
            }
        }
        // Only now is it known which victims the other claims count on.
        for ((record, &id), ended) in stored.iter().zip(&ids).zip(endings) {
            if self.entries.get(&id).is_some_and(|entry| entry.outdated) {
                self.spare_remaining(model, id);
            }
            match ended {
                Some(phase) => self.end(model, id, phase),
                None => self.wind_up(model, id, record.status.phase),
            }
            self.retire(model, id);
        }
        displaced
    }

    /// For each of the tree's claims, the part of its charge that its victims pay for.
    pub fn paid(&self, model: &Model, tree: TreeId) -> Vec<Paid> {
        if (model.books.tree(tree)).is_none_or(|books| books.places().is_empty()) {
            return Vec::new();
        }
        let standing = self
            .entries
            .iter()
            .filter(|(id, _)| self.is_open(**id) && !self.has_spared(**id));
        let specs = self.entries.values().map(|entry| &entry.record.spec);
        let evicting = specs.filter(|spec| {
            spec.victims
                .iter()
                .any(|victim| victim.action != Action::TakeOver)
        });
        let evicted_for: HashSet<&Name> = evicting
            .flat_map(|spec| &spec.claimants)
            .map(|claimant| &claimant.pod.uid)
            .collect();
        let mut counted = HashSet::default();
        let paid = standing.rev().filter_map(
            |(
                id,
                Entry {
                    record, outdated, ..
                },
            )| {
                let placed = self.placed_for(model, *id);
                let queue = model.books[*placed.first()?]
                    .queue
                    .filter(|queue| queue.tree == tree)?;
                // A claim whose end was not saved may name the same victim as a later one.
                let mut victims = Vec::from_iter(&record.spec.victims);
                victims.retain(|victim| counted.insert(&victim.pod.uid));
                // A place that was taken over may have rested on a record that was never saved.
                victims.retain(|victim| {
                    victim.action != Action::TakeOver || evicted_for.contains(&victim.pod.uid)
                });
                let left = |(pair, amount): (_, i128)| {
                    let resource = model.config.pairs().resource(pair);
                    let amounts = (victims.iter())
                        .filter_map(|victim| Some(victim.requests.get(resource)?.millis()));
                    (pair, amount.min(amounts.sum()))
                };
                Some(Paid {
                    queue: queue.node,
                    charge: model.books.charge_of(&placed).iter().map(left).collect(),
                    predates_edit: *outdated,
                })
            },
        );
        paid.collect()
    }

    /// The error is how the claim has ended in the meantime.
    fn resume(
        &mut self,
        model: &mut Model,
        spec: &PreemptionSpec,
        id: RecordId,
    ) -> Result<(), Phase> {
        if spec.claimants.is_empty() {
            return Ok(());
        }
        let (queue_id, queue) = (model.config.find(&spec.cluster_queue)).ok_or(Phase::Abandoned)?;
        let mut grants = Vec::new();
        for claimant in &spec.claimants {
            let Some(member) = model.roster.find(&claimant.pod.uid) else {
                hold_for_successor(model, spec, claimant);
                return Err(Phase::Abandoned);
            };
            let (entry, known) = (&model.books[member], &model.roster[member]);
            if !known.fact().gated {
                continue;
            }
            if !entry.position.is_in_line()
                || entry.queue != Some(queue_id)
                || known.total() != claimant.requests
            {
                return Err(Phase::Abandoned);
            }
            let draft = grant::draft(model, member, queue, claimant.flavors.clone());
            let room = children::free_room(&model.books, model.sources(), member);
            grants.push((
                member,
                grant::with_credit(model, member, queue, draft, &room, None),
            ));
        }
        if grants.is_empty() {
            return Err(Phase::Fulfilled);
        }
        (self.entries.entry(id)).and_modify(|entry| entry.unreleased = grants.len());
        model.take_place(grants, Some(id), false);
        model.books.doubt_places(queue_id.tree);
        Ok(())
    }

    fn restore_victim(
        &mut self,
        model: &mut Model,
        record: &Record,
        index: usize,
        seat_waits: bool,
    ) {
        let (id, victim) = (RecordId(record.spec.sequence), &record.spec.victims[index]);
        let ticket = Ticket {
            history: victim.history,
            origin: Some(origin(record, victim)),
        };
        let present = model.roster.find(&victim.pod.uid);
        present.inspect(|pod| suspend::cap_grace(model, *pod));
        match (
            present.filter(|pod| !model.roster[*pod].has_departed()),
            victim.action,
        ) {
            (Some(pod), Action::TakeOver)
                if seat_waits && model.books[pod].position.is_waiting() =>
            {
                model.roster.give_ticket(pod, ticket);
                self.close_seats(model);
            }
            (Some(_), Action::TakeOver) => self.close_seat(model, id, &victim.pod.uid),
            (Some(pod), _)
                if model.books[pod].position.is_running()
                    || model.books[pod].position.is_held() =>
            {
                self.choose(model, pod, id, index)
            }
            (None, _) if seat_waits => {
                let owner = OwnerKey {
                    namespace: victim.pod.namespace.clone(),
                    uid: victim.seat.owner.clone(),
                };
                (model.roster).offer_ticket(owner, victim.seat.index, ticket, model.now);
            }
            _ => {}
        }
    }
}

/// The claimant was recreated while no engine was watching; the claim is its successor's.
fn hold_for_successor(model: &mut Model, spec: &PreemptionSpec, claimant: &Claimant) {
    let owner = model.roster.owners().maker(&OwnerKey {
        namespace: claimant.pod.namespace.clone(),
        uid: claimant.seat.owner.clone(),
    });
    let Some(kind) = owner
        .map(|owner| owner.kind)
        .filter(|kind| kind.keeps_seats())
    else {
        return;
    };
    let assignment = Assignment {
        cluster_queue: spec.cluster_queue.clone(),
        flavors: claimant.flavors.clone(),
        ..Assignment::default()
    };
    let grant = Reservation {
        charged_to: Some(Arc::new(assignment)),
        history: History {
            queued_at: spec.decided_at,
            ..History::default()
        },
        ..Reservation::default()
    };
    model.hold_seat(roster::seat_of_claimant(claimant, kind, grant));
}
