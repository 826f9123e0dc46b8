//! Carries out a record's evictions, and spares the victims that are no longer needed.

use std::collections::BTreeSet;

use super::{Claims, origin, suspend};
use crate::api::preemption::{Action, Phase, Victim};
use crate::engine::books::Position;
use crate::engine::effects::Record;
use crate::engine::ids::{MemberId, RecordId, file};
use crate::engine::model::Model;
use crate::engine::outbox::Task;
use crate::engine::policy::{Progress, lineup};
use crate::engine::quota::Ledger;
use crate::engine::roster::{Kind, Spending, Ticket};

/// A running pod that has been chosen as a victim.
pub(super) struct Chosen {
    record: RecordId,
    /// Among the record's victims.
    index: usize,
    /// What the eviction takes from a disruption budget, until the API server has counted it.
    spending: Option<Spending>,
    /// Once sent, an eviction may have landed, so it is carried through.
    sent: bool,
}

impl Claims {
    pub(super) fn choose(
        &mut self,
        model: &mut Model,
        id: MemberId,
        record: RecordId,
        index: usize,
    ) {
        let Some(entry) = self.entries.get_mut(&record) else {
            return;
        };
        let victim = entry.record.spec.victims.get(index);
        let evicts = victim.is_some_and(|victim| victim.action == Action::Evict);
        let spending =
            (model.roster.budgets().spending(model.roster[id].fact())).filter(|_| evicts);
        if let Some(spending) = &spending {
            model.roster.budgets_mut().promise(spending);
        }
        entry.pending.insert(id);
        let sent = false;
        self.victims.insert(
            id,
            Chosen {
                record,
                index,
                spending,
                sent,
            },
        );
        let since = model.books.next_step();
        model.move_to(id, Position::Stopping { since });
    }

    pub fn is_victim(&self, id: MemberId) -> bool {
        self.victims.contains_key(&id)
    }

    /// Whether the victim's eviction has yet to be granted by a disruption budget.
    pub fn is_under_budget(&self, id: MemberId) -> bool {
        (self.victims.get(&id)).is_some_and(|chosen| chosen.spending.is_some())
    }

    pub fn victim(&self, id: MemberId) -> Option<(&Record, &Victim)> {
        let chosen = self.victims.get(&id)?;
        let record = self.record(chosen.record)?;
        Some((record, record.spec.victims.get(chosen.index)?))
    }

    /// What a victim leaves to its successor.
    pub fn ticket_of(&self, id: MemberId) -> Option<Ticket> {
        self.victim(id).map(|(record, victim)| Ticket {
            history: victim.history,
            origin: Some(origin(record, victim)),
        })
    }

    /// The member is gone, or runs on although it had been evicted.
    pub fn forget(&mut self, model: &mut Model, id: MemberId) {
        self.note_evicted(model, id);
        self.victims.remove(&id);
    }

    /// Whether the eviction is still called for. From here on it is carried through.
    pub fn commit_to_eviction(&mut self, id: MemberId) -> bool {
        let Some(chosen) = self.victims.get_mut(&id) else {
            return false;
        };
        let is_due = (self.entries.get(&chosen.record))
            .is_some_and(|entry| entry.saved && entry.pending.contains(&id));
        chosen.sent |= is_due;
        is_due
    }

    pub(super) fn wind_up(&mut self, model: &mut Model, id: RecordId, phase: Phase) {
        match phase {
            Phase::InProgress => self.send_evictions(model, id),
            Phase::Fulfilled => self.spare_needless(model, id),
            Phase::TakenOver | Phase::Abandoned => self.spare_remaining(model, id),
        }
    }

    /// Whether the member has a claim with evictions to come, which wait for a dry run of its release.
    pub fn awaits_rehearsal(&self, model: &Model, id: MemberId) -> bool {
        let claim = model.books[id]
            .position
            .place()
            .and_then(|place| place.claim);
        let entry = claim
            .filter(|claim| self.is_open(*claim))
            .and_then(|claim| self.entries.get(&claim));
        entry.is_some_and(|entry| !entry.pending.is_empty())
    }

    /// Pods under a budget go first: if one is refused, the others need not go at all.
    pub fn send_evictions(&mut self, model: &mut Model, id: RecordId) {
        if !self.entries.get(&id).is_some_and(|entry| entry.saved) {
            return;
        }
        let is_in_turn = self.is_in_turn(model, id);
        file(&mut self.held_up, id, !is_in_turn);
        let placed = self.placed_for(model, id);
        let evicts = placed
            .first()
            .is_some_and(|first| self.awaits_rehearsal(model, *first));
        let unrehearsed = lineup::unrehearsed(model, &placed, true);
        if evicts && !unrehearsed.is_empty() {
            let tasks = unrehearsed.into_iter().map(Task::RehearseRelease);
            return tasks.for_each(|task| model.submit_at(task, model.now));
        }
        let Some(entry) = self.entries.get(&id).filter(|_| is_in_turn) else {
            return;
        };
        let jobs = Vec::from_iter(suspend::jobs(&entry.record));
        let job_of = |id: MemberId| {
            let pod = Some(&model.roster[id]).filter(|member| member.kind() == Kind::Pod)?;
            // Not the head's identity: a head that the suspension has just renewed has none yet.
            let head = model.roster.head(id);
            let top = head.and_then(|head| model.roster[head].controller());
            Some(
                jobs.iter()
                    .find(|job| job.0 == top.unwrap_or(pod.owner()))?
                    .1,
            )
        };
        // Each victim with the member whose request stops it. That is none for the pods of a Job
        // that has been suspended.
        let agents = entry.pending.iter().map(|&id| {
            let job = job_of(id).map(|job| model.roster.find(&job.pod.uid));
            let agent = job
                .unwrap_or(Some(id))
                .filter(|agent| entry.pending.contains(agent));
            (id, agent)
        });
        let agents = Vec::from_iter(agents);
        let agents_of = |test: &dyn Fn(MemberId) -> bool| {
            let own = agents.iter().filter(|(id, _)| test(*id));
            BTreeSet::from_iter(own.filter_map(|(_, agent)| *agent))
        };
        // Victims under a budget go first, and then those whose eviction was once refused. A
        // deletion that overrides a budget would otherwise use up what the budget allows for the
        // evictions.
        let mut risky = agents_of(&|id| self.is_under_budget(id));
        if risky.is_empty() {
            risky = agents_of(&|id| model.roster[id].last_refusal().is_some());
        }
        let mut must_wait = false;
        for (victim, agent) in agents {
            let task = Task::Evict(victim);
            let is_next = agent == Some(victim) && (risky.is_empty() || risky.contains(&victim));
            if agent.is_none() {
                model.submit_at(task, model.now + suspend::DELETION_PATIENCE);
            } else if is_next && !model.outbox.is_pending(&task) {
                // Evictions that race for one budget conflict in the API server.
                let spending = self
                    .victims
                    .get(&victim)
                    .and_then(|chosen| chosen.spending.as_ref());
                match spending
                    .is_none_or(|spending| model.roster.budgets_mut().take_turn(spending, victim))
                {
                    true => model.submit(task),
                    false => must_wait = true,
                }
            }
        }
        file(&mut self.awaiting_budget, id, must_wait);
        let Record { spec, status, .. } = &entry.record;
        if entry.pending.is_empty() && spec.claimants.is_empty() {
            let phase = match status.spared.len() < spec.victims.len() {
                true => Phase::Fulfilled,
                false => Phase::Abandoned,
            };
            self.end(model, id, phase);
        }
    }

    /// Sends the evictions whose turn under a budget has come.
    pub fn send_awaiting_budget(&mut self, model: &mut Model) {
        if model.roster.budgets_mut().take_ended_turn() {
            for id in std::mem::take(&mut self.awaiting_budget) {
                self.send_evictions(model, id);
            }
        }
    }

    /// The eviction was accepted, or the pod is seen to be leaving.
    pub fn note_evicted(&mut self, model: &mut Model, id: MemberId) {
        let Some(chosen) = self.victims.get_mut(&id) else {
            return;
        };
        chosen.sent = true;
        if let Some(spending) = chosen.spending.take() {
            model.roster.budgets_mut().discharge(&spending, id, true);
        }
        let record = chosen.record;
        if model.roster.get(id).is_some() {
            suspend::cap_grace(model, id);
        }
        if (self.entries.get_mut(&record)).is_some_and(|entry| entry.pending.remove(&id)) {
            self.send_evictions(model, record);
            self.retire(model, record);
            model.revisit(id);
        }
    }

    /// The rest of the record waits for a new plan, which will do without this pod.
    pub fn note_eviction_refused(&mut self, model: &mut Model, id: MemberId) {
        if let Some(record) = self.victims.get(&id).map(|chosen| chosen.record) {
            self.spare(model, id);
            self.spare_remaining(model, record);
        }
    }

    /// The Job's pods are evicted instead, if they are still needed.
    pub fn note_suspension_refused(&mut self, model: &mut Model, id: MemberId) {
        if let Some(record) = self.victims.get(&id).map(|chosen| chosen.record) {
            self.spare(model, id);
            model.drop_room(id);
            if let Some(phase) = self.record(record).map(|record| record.status.phase) {
                self.wind_up(model, record, phase);
            }
        }
    }

    pub(super) fn spare_remaining(&mut self, model: &mut Model, id: RecordId) {
        self.spare_unsent(model, id, |_, _, _| true);
    }

    /// Spares the victims that the claimant turned out not to need, unless another place counts on
    /// their quota.
    pub fn spare_needless(&mut self, model: &mut Model, id: RecordId) {
        self.spare_unsent(model, id, |claims, model, victim| {
            let mut chosen = model.pods_of_job(victim, |mate| mate.position.is_stopping());
            let head = model.roster.head(victim);
            chosen.extend(head.or(model.roster.job_member(victim)));
            chosen.retain(|id| claims.is_victim(*id) && !model.roster[*id].has_departed());
            // A head that has no room is in no queue.
            let first = chosen.first().filter(|_| head.is_some()).unwrap_or(&victim);
            let fits = model.books[*first].queue.and_then(|queue| {
                let settled = model.books.tree(queue.tree)?.ledger(Ledger::Settled);
                Some(settled.fits(queue.node, &model.books.charge_of(&chosen)))
            });
            fits.unwrap_or(true)
        });
    }

    fn spare_unsent(
        &mut self,
        model: &mut Model,
        id: RecordId,
        test: impl Fn(&Self, &Model, MemberId) -> bool,
    ) {
        let pending = self
            .entries
            .get(&id)
            .map(|entry| entry.pending.clone())
            .unwrap_or_default();
        // A gang that has lost one member is evicted whole, with the children that live in its room.
        let doomed = BTreeSet::from_iter(
            pending
                .iter()
                .copied()
                .filter(|victim| self.gang_is_broken(model, *victim)),
        );
        for victim in pending {
            let unsent = self.victims.get(&victim).is_some_and(|chosen| !chosen.sent);
            // The parent is found through the grant, since a restarted engine gives no room to a
            // parent that is stopping.
            let share =
                (model.books[victim].grant.as_ref()).and_then(|own| own.from_parent.as_ref());
            let payer = share.and_then(|share| model.roster.find(&share.parent));
            let is_doomed = [victim].iter().chain(&payer).any(|id| doomed.contains(id));
            if unsent && !is_doomed && test(self, model, victim) {
                self.spare(model, victim);
            }
        }
        self.send_evictions(model, id);
    }

    /// Whether the same record has evicted another member of the victim's gang, or the parent
    /// whose room it lives in, or has suspended its job.
    fn gang_is_broken(&self, model: &Model, id: MemberId) -> bool {
        let roster = &model.roster;
        // Pods also end by themselves, and none is evicted before the record is stored.
        let is_saved = |(record, _): &(&Record, _)| {
            self.entries
                .get(&RecordId(record.spec.sequence))
                .is_some_and(|entry| entry.saved)
        };
        let Some((record, own)) = self.victim(id).filter(is_saved) else {
            return false;
        };
        let is_sent = |mate| (self.victims.get(&mate)).is_some_and(|chosen| chosen.sent);
        // The pods of an operated job are in several gangs, and all stop through its head.
        let own_job = roster.head(id).and_then(|head| {
            suspend::jobs(record).find(|job| Some(job.0) == roster[head].controller())
        });
        if let Some((_, job)) = own_job {
            return roster.find(&job.pod.uid).is_none_or(is_sent);
        }
        let share = model.books[id]
            .grant
            .as_ref()
            .and_then(|grant| grant.from_parent.as_ref());
        let mut evicted =
            (record.spec.victims.iter()).filter(|victim| victim.action != Action::TakeOver);
        evicted.any(|victim| {
            let mate = roster.find(&victim.pod.uid);
            let is_mate = mate.map_or(victim.seat.owner == own.seat.owner, |mate| {
                roster.workload(id).has(mate)
            });
            let is_parent = share.is_some_and(|share| share.parent == victim.pod.uid);
            (is_parent || (is_mate && roster[id].is_in_gang()))
                && mate.is_none_or(|mate| roster[mate].has_departed() || is_sent(mate))
        })
    }

    /// The victim runs on and counts as settled again, so the tree's places are checked anew.
    fn spare(&mut self, model: &mut Model, id: MemberId) {
        let Some(chosen) = self.victims.remove(&id) else {
            return;
        };
        if let Some(spending) = &chosen.spending {
            model.roster.budgets_mut().discharge(spending, id, false);
        }
        let uid = model.roster[id].fact().uid.clone();
        self.amend(model, chosen.record, |entry| {
            entry.pending.remove(&id);
            (entry.record.status.waiting_seats).retain(|seat| *seat != uid);
            entry.record.status.spared.push(uid);
        });
        model.move_to(
            id,
            match model.roster[id].kind() {
                Kind::Job => Position::Held { until: None },
                _ => Position::RUNNING,
            },
        );
        model.roster.mark([id]);
        // A Job's waiting pods were deferred while it was a victim, so their trees need a pass.
        let job = Some(&model.roster[id]).filter(|member| member.kind() == Kind::Job);
        let pods = job.and_then(|job| model.roster.replicas(&job.owner_key()));
        let pods = pods.into_iter().flat_map(|pods| pods.members());
        for pod in
            Vec::from_iter(pods.chain(job.into_iter().flat_map(|_| model.roster.job_pods(id))))
        {
            model.revisit(pod);
        }
    }

    /// The members that records wait for, although they are gone.
    pub fn stale_victims(&self, model: &Model) -> Vec<MemberId> {
        let mut stale: Vec<MemberId> = self.victims.keys().copied().collect();
        stale.retain(|id| model.roster.get(*id).is_none());
        stale.sort_unstable();
        stale
    }

    /// Whether the records and the members agree on who is a victim.
    #[cfg(test)]
    pub fn audit(&self, model: &Model) -> Result<(), String> {
        let is_chosen = |record: RecordId, id: &MemberId| {
            (self.victims.get(id)).is_some_and(|chosen| chosen.record == record)
                && model.books[*id].position.is_stopping()
        };
        let mut entries = self.entries.iter();
        let wrong =
            entries.find(|(record, entry)| !entry.pending.iter().all(|id| is_chosen(**record, id)));
        match wrong {
            Some((_, entry)) => Err(format!(
                "{} waits for a pod that is no victim",
                entry.record.name
            )),
            None if self.stale_victims(model).is_empty() => Ok(()),
            None => Err("a victim is remembered although it is gone".into()),
        }
    }
}
