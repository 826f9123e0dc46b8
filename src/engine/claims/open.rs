//! Writes a decision down and takes its victims out of the settled ledger.

use std::collections::BTreeSet;

use super::{Origin, RecordId};
use crate::api::preemption::{
    Action, Claimant, Phase, PreemptionSpec, PreemptionStatus, Rule, Seat, Victim,
};
use crate::api::{History, Name};
use crate::engine::State;
use crate::engine::effects::Record;
use crate::engine::pods::{PodEntry, PodId};
use crate::engine::preemption::{Candidate, Target};
use crate::engine::quota::NodeId;
use crate::engine::requests::Task;
use crate::engine::workloads::{HoldId, Ticket};

enum Displaced {
    Pod(PodId),
    Seat(HoldId),
}

impl PodEntry {
    pub fn seat(&self) -> Seat {
        Seat {
            owner: self.owner().clone(),
            index: self.fact.index,
        }
    }
}

impl State {
    /// The claimants have their grants, and take their places after this.
    pub fn open_claim(&mut self, queue: NodeId, claimants: &[PodId], candidates: Vec<Candidate>) {
        let links = claimants
            .iter()
            .flat_map(|id| self.chain(*id).iter().chain([self.pods[*id].owner()]));
        let chain = merged(links);
        let mut victims = Vec::new();
        let mut displaced = Vec::new();
        let mut seen = BTreeSet::new();
        for candidate in &candidates {
            match &candidate.target {
                Target::Pods(pods) => {
                    // A child can be chosen both with its parent and by itself.
                    for &id in pods.iter().filter(|id| seen.insert(**id)) {
                        victims.push(self.describe_pod(id, candidate, &chain));
                        displaced.push(Displaced::Pod(id));
                    }
                }
                Target::Seat(id) => {
                    victims.push(self.describe_seat(*id, candidate, &chain));
                    displaced.push(Displaced::Seat(*id));
                }
            }
        }

        let id = self.write_down(queue, claimants, victims);
        for (victim, displaced) in (0..).zip(displaced) {
            let origin = Origin { record: id, victim };
            match displaced {
                Displaced::Seat(hold) => self.take_over_seat(hold, origin),
                Displaced::Pod(pod) if self.pods[pod].is_waiting() => {
                    self.take_over_place(pod, origin)
                }
                Displaced::Pod(pod) => self.doom(pod, origin),
            }
        }
        for claimant in claimants {
            self.pods[*claimant].claim = Some(id);
        }
    }

    fn write_down(&mut self, queue: NodeId, claimants: &[PodId], victims: Vec<Victim>) -> RecordId {
        let sequence = self.now.0.max(self.records.last_sequence.saturating_add(1));
        let describe = |id: &PodId| {
            let pod = &self.pods[*id];
            let flavors = pod.assignment().map(|granted| granted.flavors.clone());
            Claimant {
                pod: pod.reference(),
                seat: pod.seat(),
                priority: pod.priority,
                requests: pod.demand.total.clone(),
                flavors: flavors.unwrap_or_default(),
            }
        };
        // A pod without an owner has no successor once it is evicted.
        let has_heir = |victim: &&Victim| {
            victim.action == Action::TakeOver || victim.seat.owner != victim.pod.uid
        };
        let cluster_queue = self.queues[queue].name.clone();
        let stem: String = cluster_queue.chars().take(40).collect();
        let record = Record {
            name: format!("{}-{sequence}", stem.trim_end_matches(['.', '-'])).into(),
            status: PreemptionStatus {
                phase: Phase::InProgress,
                finished_at: None,
                waiting_seats: victims
                    .iter()
                    .filter(has_heir)
                    .map(|victim| victim.pod.uid.clone())
                    .collect(),
                spared: Vec::new(),
            },
            spec: PreemptionSpec {
                sequence,
                decided_at: self.now,
                cluster_queue,
                configuration: self.queues.tree(queue).digest.clone(),
                claimants: claimants.iter().map(describe).collect(),
                victims,
            },
        };
        let id = self.records.insert(record, false);
        if let Some(entry) = self.records.entries.get_mut(&id) {
            entry.claimants = claimants.to_vec();
        }
        self.outbox.submit(Task::SaveRecord(id));
        id
    }

    fn describe_pod(&self, id: PodId, candidate: &Candidate, chain: &[Name]) -> Victim {
        let pod = &self.pods[id];
        let action = match (candidate.idle, candidate.over_budget) {
            (true, _) => Action::TakeOver,
            (_, true) => Action::Delete,
            _ => Action::Evict,
        };
        let mut history: History = pod.ticket.history;
        history.evictions = history.evictions.saturating_add(u32::from(!candidate.idle));
        if candidate.rule == Rule::PodsReadyTimeout {
            history.ready_timeouts = history.ready_timeouts.saturating_add(1);
            if self
                .settings
                .ready_timeout
                .as_ref()
                .is_some_and(|limit| !limit.keep_place)
            {
                history.queued_at = self.now;
            }
        }
        Victim {
            pod: pod.reference(),
            seat: pod.seat(),
            controller: pod
                .fact
                .template
                .controller
                .as_ref()
                .map(|owner| owner.uid.clone()),
            cluster_queue: self.queues[candidate.queue].name.clone(),
            priority: pod.priority,
            requests: self.pairs.resources(&self.charge_of(&[id])),
            rule: candidate.rule,
            action,
            history,
            chain: merged(chain.iter().chain(self.chain(id))),
        }
    }

    fn describe_seat(&self, id: HoldId, candidate: &Candidate, chain: &[Name]) -> Victim {
        let hold = &self.holds[id];
        Victim {
            pod: hold.pod.clone(),
            seat: hold.seat.clone(),
            controller: None,
            cluster_queue: hold.assignment.cluster_queue.clone(),
            priority: hold.priority,
            requests: self.pairs.resources(&hold.charge),
            rule: candidate.rule,
            action: Action::TakeOver,
            history: hold.history,
            chain: chain.to_vec(),
        }
    }

    fn take_over_place(&mut self, id: PodId, origin: Origin) {
        if let Some(earlier) = self.pods[id].ticket.origin.replace(origin) {
            self.close_seat(earlier);
        }
        if self.pods[id].is_placed() {
            self.unplace(id, Phase::TakenOver);
        }
    }

    fn take_over_seat(&mut self, id: HoldId, origin: Origin) {
        let (seat, history) = (self.holds[id].seat.clone(), self.holds[id].history);
        self.drop_hold(id);
        self.offer_ticket(
            &seat,
            Ticket {
                history,
                origin: Some(origin),
            },
        );
    }
}

fn merged<'a>(owners: impl Iterator<Item = &'a Name>) -> Vec<Name> {
    let mut chain: Vec<Name> = owners.cloned().collect();
    chain.sort();
    chain.dedup();
    chain
}
