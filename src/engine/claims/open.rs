//! Writes a decision down and takes its victims out of the settled ledger.

use std::collections::BTreeSet;

use super::{Claims, origin};
use crate::api::Reservation;
use crate::api::preemption::{
    Action, Claimant, Phase, PreemptionSpec, PreemptionStatus, Rule, Victim,
};
use crate::engine::books::Position;
use crate::engine::effects::Record;
use crate::engine::ids::{MemberId, QueueId, RecordId};
use crate::engine::model::Model;
use crate::engine::outbox::Task;
use crate::engine::policy::preemption::{Candidate, size};
use crate::engine::roster::{Kind, Ticket};

impl Claims {
    /// The claimants take their places after this. A drain or a time limit has none.
    pub fn open(
        &mut self,
        model: &mut Model,
        queue: QueueId,
        claimants: &[(MemberId, Reservation)],
        candidates: &[Candidate],
    ) -> Option<RecordId> {
        let members = Vec::from_iter(claimants.iter().map(|(id, _)| *id));
        // A child can be chosen both with its parent and by itself.
        let mut seen = BTreeSet::new();
        let (displaced, victims): (Vec<MemberId>, Vec<Victim>) = (candidates.iter())
            .flat_map(|candidate| candidate.members.iter().map(move |id| (*id, candidate)))
            .filter(|(id, candidate)| {
                seen.insert(*id)
                    && (model.roster[*id].pods() > 0 || candidate.suspends == Some(*id))
            })
            .map(|(id, candidate)| (id, describe_victim(model, id, candidate, &members)))
            .unzip();

        let sequence = model.now.0.max(self.last_sequence.saturating_add(1));
        let claimants = claimants
            .iter()
            .map(|(id, grant)| describe_claimant(model, *id, grant));
        let record = write_down(model, queue, sequence, claimants.collect(), victims)?;
        self.setbacks.note_victims(&record.spec);
        let id = self.insert(record.clone(), false);
        model.submit(Task::SaveRecord(id));

        for (index, (member, victim)) in displaced.into_iter().zip(&record.spec.victims).enumerate()
        {
            let position = &model.books[member].position;
            if position.is_held() && victim.action == Action::TakeOver {
                let (owner, history) = (model.roster[member].owner_key(), victim.history);
                let origin = Some(origin(&record, victim));
                model.drop_room(member);
                (model.roster).offer_ticket(
                    owner,
                    victim.seat.index,
                    Ticket { history, origin },
                    model.now,
                );
            } else if position.is_waiting() {
                model
                    .roster
                    .set_origin(member, Some(origin(&record, victim)));
                self.close_seats(model);
                if model.books[member].position.is_placed() {
                    self.give_up_place(model, member, Phase::TakenOver);
                }
            } else {
                self.choose(model, member, id, index);
            }
        }
        Some(id)
    }

    /// Sends the member back to the line, with the others of its quorum that are not released yet.
    pub fn give_up_place(&mut self, model: &mut Model, id: MemberId, claim_ends_as: Phase) {
        let mut members = model.placed_with(id);
        if members.is_empty() {
            members.push(id);
        }
        if let Some(claim) = model.books[id].position.claim() {
            self.end(model, claim, claim_ends_as);
        }
        for member in members {
            model.move_to(member, Position::IN_LINE);
            // Its owner and gang were frozen while it had a place, so they are worked out again.
            model.roster.mark([member]);
        }
    }
}

fn write_down(
    model: &Model,
    queue: QueueId,
    sequence: i64,
    claimants: Vec<Claimant>,
    victims: Vec<Victim>,
) -> Option<Record> {
    let cluster_queue = model.config.queue(queue)?.name.clone();
    let stem: String = cluster_queue.chars().take(40).collect();
    // A pod without an owner has no successor once it is evicted.
    let has_heir =
        |victim: &&Victim| victim.action == Action::TakeOver || victim.seat.owner != victim.pod.uid;
    let waiting_seats = victims
        .iter()
        .filter(has_heir)
        .map(|victim| victim.pod.uid.clone());
    let timed_out = victims
        .first()
        .filter(|victim| victim.rule == Rule::PodsReadyTimeout);
    let marks = model.inventory.short_flavors();
    Some(Record {
        short_flavors: (timed_out.and_then(|victim| marks.of(&victim.pod.namespace)))
            .unwrap_or_default(),
        name: format!("{}-{sequence}", stem.trim_end_matches(['.', '-'])).into(),
        status: PreemptionStatus {
            phase: Phase::InProgress,
            finished_at: None,
            waiting_seats: waiting_seats.collect(),
            spared: Vec::new(),
        },
        spec: PreemptionSpec {
            sequence,
            decided_at: model.now,
            cluster_queue,
            configuration: model.config.tree(queue.tree)?.digest().into(),
            claimants,
            victims,
        },
    })
}

fn describe_claimant(model: &Model, id: MemberId, grant: &Reservation) -> Claimant {
    let member = &model.roster[id];
    let flavors = grant
        .charged_to
        .as_ref()
        .map(|granted| granted.flavors.clone());
    Claimant {
        pod: member.reference(),
        seat: member.seat(),
        priority: member.priority(),
        requests: member.total(),
        flavors: flavors.unwrap_or_default(),
    }
}

fn describe_victim(
    model: &Model,
    id: MemberId,
    candidate: &Candidate,
    claimants: &[MemberId],
) -> Victim {
    let (member, entry) = (&model.roster[id], &model.books[id]);
    let action = match (candidate.idle, candidate.over_budget) {
        _ if candidate.suspends == Some(id) => Action::Evict,
        _ if entry.position.is_held() => Action::TakeOver,
        (true, _) => Action::TakeOver,
        (_, true) => Action::Delete,
        _ => Action::Evict,
    };
    let mut history = member.ticket().history;
    history.evictions = history.evictions.saturating_add(u32::from(!candidate.idle));
    if candidate.rule == Rule::PodsReadyTimeout {
        history.ready_timeouts = history.ready_timeouts.saturating_add(1);
        if (model.settings.ready_timeout.as_ref()).is_some_and(|limit| !limit.keep_place) {
            history.queued_at = model.now;
        }
    }
    // A Job that has no room is charged only through its pods.
    let mut granted = [&id]
        .into_iter()
        .chain(&candidate.members)
        .filter_map(|id| model.books[*id].assignment());
    let cluster_queue = granted.next().map(|granted| granted.cluster_queue.clone());
    Victim {
        pod: member.reference(),
        seat: member.seat(),
        controller: member
            .controller()
            .filter(|_| member.kind() != Kind::Seat)
            .cloned(),
        cluster_queue: cluster_queue.unwrap_or_default(),
        // A job that runs is as urgent as its pods.
        priority: if candidate.suspends == Some(id) {
            candidate.priority
        } else {
            member.priority()
        },
        requests: (model.config.pairs()).resources(&model.books.charge_of(&[id])),
        rule: candidate.rule,
        action,
        history,
        chain: size::chain_for(model, claimants, id),
    }
}
