//! Takes up stored records after a restart: claims resume with the same victims, and waiting seats
//! get their chains back.

use std::collections::HashSet;

use rustc_hash::FxHashMap;

use super::{Origin, RecordId};
use crate::api::Name;
use crate::api::preemption::{Action, Claimant, Phase};
use crate::engine::State;
use crate::engine::effects::Record;
use crate::engine::pods::{PodId, Stage};
use crate::engine::workloads::Ticket;

impl State {
    /// The pods are up to date, and their departures have not been dealt with yet.
    pub fn restore_records(&mut self) {
        let mut stored = std::mem::take(&mut self.work.stored_records);
        if stored.is_empty() {
            return;
        }
        // A sequence near the end of its range would leave no numbers for later records.
        stored.retain(|record| record.spec.sequence < i64::MAX / 2);
        stored.sort_by_key(|record| record.spec.sequence);
        let ids: Vec<RecordId> = stored
            .iter()
            .map(|record| self.records.insert(record.clone(), true))
            .collect();
        self.outdate_records();

        // A status may lag behind a later decision, so the last word on each pod counts.
        let mut last_claim = FxHashMap::default();
        let mut last_loss = FxHashMap::default();
        for (record, id) in stored.iter().zip(&ids) {
            last_claim.extend(
                record
                    .spec
                    .claimants
                    .iter()
                    .map(|claimant| (&claimant.pod.uid, *id)),
            );
            last_loss.extend(
                record
                    .spec
                    .victims
                    .iter()
                    .map(|victim| (&victim.pod.uid, *id)),
            );
        }
        let released = self.pods.iter().filter(|(_, pod)| !pod.fact.gated);
        let filled: HashSet<Name> = released
            .filter_map(|(_, pod)| pod.fact.reservation.as_ref()?.replaces.clone())
            .collect();

        let mut displaced = HashSet::new();
        let mut endings = Vec::new();
        for (record, &id) in stored.iter().zip(&ids) {
            let overridden = |by: &FxHashMap<&Name, RecordId>| {
                record
                    .spec
                    .claimants
                    .iter()
                    .any(|claimant| by.get(&claimant.pod.uid).is_some_and(|last| *last > id))
            };
            let ended = match record.status.phase {
                Phase::InProgress if overridden(&last_claim) => Some(Phase::Abandoned),
                Phase::InProgress if overridden(&last_loss) => Some(Phase::TakenOver),
                Phase::InProgress => self.resume_claim(record, id).err(),
                _ => None,
            };
            for (victim, entry) in (0..).zip(&record.spec.victims) {
                let origin = Origin { record: id, victim };
                let uid = &entry.pod.uid;
                let is_filled = self
                    .records
                    .seat_key(origin)
                    .is_some_and(|key| filled.contains(&key));
                if last_loss.get(uid) != Some(&id) || is_filled {
                    self.close_seat(origin);
                }
                if last_loss.get(uid) == Some(&id) && !record.status.spared.contains(uid) {
                    self.restore_victim(
                        origin,
                        record.status.waiting_seats.contains(uid) && !is_filled,
                    );
                    displaced.insert(uid);
                }
            }
            endings.push(ended);
        }
        // Only now is it known which victims the other claims count on.
        for ((record, &id), ended) in stored.iter().zip(&ids).zip(endings) {
            if self.records.get(id).is_some_and(|entry| entry.outdated) {
                self.spare_remaining_victims(id);
            }
            match ended {
                Some(phase) => self.end_claim(id, phase),
                None => self.wind_up(id, record.status.phase),
            }
            self.retire_record(id);
        }
        self.work
            .departures
            .retain(|departure| !displaced.contains(&departure.pod.uid));
    }

    /// The error is how the claim has ended in the meantime.
    fn resume_claim(&mut self, record: &Record, id: RecordId) -> Result<(), Phase> {
        let spec = &record.spec;
        if spec.claimants.is_empty() {
            return Ok(());
        }
        let queue = self
            .queues
            .find(&spec.cluster_queue)
            .ok_or(Phase::Abandoned)?;
        let mut waiting: Vec<(PodId, &Claimant)> = Vec::new();
        for claimant in &spec.claimants {
            let found = self
                .pods
                .find(&claimant.pod.uid)
                .map(|id| (id, &self.pods[id]));
            match found {
                Some((_, pod)) if !pod.fact.gated => {}
                Some((id, pod))
                    if pod.stage == Stage::InLine
                        && pod.queue == Some(queue)
                        && pod.demand.total == claimant.requests =>
                {
                    waiting.push((id, claimant));
                }
                Some(_) => return Err(Phase::Abandoned),
                None => {
                    self.hold_for_lost_claimant(queue, claimant, spec.decided_at);
                    return Err(Phase::Abandoned);
                }
            }
        }
        if waiting.is_empty() {
            return Err(Phase::Fulfilled);
        }
        for &(pod, claimant) in &waiting {
            let mut grant = self.draft_grant(pod, queue, claimant.flavors.clone());
            let room = self.room_in_parent(pod);
            self.apply_credit(pod, queue, &mut grant, &room, None);
            self.pods[pod].grant = Some(grant.into());
            self.pods[pod].claim = Some(id);
        }
        let pods: Vec<PodId> = waiting.iter().map(|(pod, _)| *pod).collect();
        self.take_place(&pods);
        if let Some(entry) = self.records.entries.get_mut(&id) {
            entry.claimants = pods;
        }
        self.queues.tree_mut(queue).unchecked = true;
        Ok(())
    }

    fn restore_victim(&mut self, origin: Origin, seat_waits: bool) {
        let Some(victim) = self.records.victim(origin).cloned() else {
            return;
        };
        let ticket = Ticket {
            history: victim.history,
            origin: Some(origin),
        };
        let present = self
            .pods
            .find(&victim.pod.uid)
            .filter(|id| !self.pods[*id].departed);
        match (present, victim.action) {
            (Some(id), Action::TakeOver) if seat_waits && self.pods[id].is_waiting() => {
                self.give_ticket(id, ticket)
            }
            (Some(_), Action::TakeOver) => self.close_seat(origin),
            (Some(id), _) if self.pods[id].stage == Stage::Running => self.doom(id, origin),
            (None, _) if seat_waits => self.offer_ticket(&victim.seat, ticket),
            _ => {}
        }
    }
}
