//! Carries out a record's evictions, and spares the victims that are no longer needed.

use super::{Origin, RecordId};
use crate::api::preemption::{Action, Phase, Rule};
use crate::engine::State;
use crate::engine::effects::Eviction;
use crate::engine::pods::{PodId, Stage};
use crate::engine::preemption::Spending;
use crate::engine::quota::Ledger;
use crate::engine::requests::Task;

/// A running pod that has been chosen as a victim.
pub struct Doom {
    pub origin: Origin,
    /// Until the API server has counted the eviction.
    spending: Option<Spending>,
    /// Once sent, an eviction may have landed, so it is carried through.
    pub sent: bool,
}

impl State {
    pub(super) fn doom(&mut self, id: PodId, origin: Origin) {
        let evicts = self
            .records
            .victim(origin)
            .is_some_and(|victim| victim.action == Action::Evict);
        let spending = self
            .budgets
            .spending(&self.pods[id].fact)
            .filter(|_| evicts);
        if let Some(spending) = &spending {
            self.budgets.promise(spending);
        }
        if let Some(entry) = self.records.entries.get_mut(&origin.record) {
            entry.pending.insert(id);
        }
        self.pods[id].doom = Some(Box::new(Doom {
            origin,
            spending,
            sent: false,
        }));
        self.pods[id].stage = Stage::Stopping(self.next_seq());
        self.relink(id);
    }

    /// Pods under a budget go first: if one is refused, the others need not go at all.
    pub(super) fn send_evictions(&mut self, id: RecordId) {
        let in_turn = self.records.awaited.first().is_none_or(|first| *first > id);
        let Some(entry) = self.records.get(id).filter(|entry| entry.saved && in_turn) else {
            return;
        };
        let risky = |id: &PodId| {
            let pod = &self.pods[*id];
            pod.refusal.is_some()
                || pod
                    .doom
                    .as_ref()
                    .is_some_and(|doom| doom.spending.is_some())
        };
        let any_risky = entry.pending.iter().any(risky);
        for &victim in entry.pending.iter().filter(|id| risky(id) || !any_risky) {
            if !self.outbox.is_pending(&Task::Evict(victim)) {
                self.outbox
                    .submit_for(Task::Evict(victim), self.pods[victim].queue);
            }
        }
        if entry.pending.is_empty()
            && entry.record.spec.claimants.is_empty()
            && entry.record.status.phase == Phase::InProgress
        {
            let done = entry.record.status.spared.len() < entry.record.spec.victims.len();
            self.end_claim(
                id,
                if done {
                    Phase::Fulfilled
                } else {
                    Phase::Abandoned
                },
            );
        }
    }

    /// `None` if the pod need not be evicted any more.
    pub fn eviction(&self, id: PodId) -> Option<Eviction> {
        let pod = self.pods.get(id)?;
        let origin = pod.doom.as_ref()?.origin;
        let entry = self
            .records
            .get(origin.record)
            .filter(|entry| entry.saved && entry.pending.contains(&id))?;
        let (spec, victim) = (&entry.record.spec, self.records.victim(origin)?);
        let (claimant, ours, theirs) = (
            spec.claimants.first(),
            &spec.cluster_queue,
            &victim.cluster_queue,
        );
        let cause = match victim.rule {
            Rule::InClusterQueue => format!("it ranks higher in ClusterQueue {ours}"),
            Rule::InCohortReclamation => {
                format!("ClusterQueue {ours} takes back quota that {theirs} had borrowed")
            }
            Rule::InCohortReclaimWhileBorrowing => {
                format!("ClusterQueue {ours} borrows at a higher priority than {theirs}")
            }
            Rule::InCohortFairSharing => {
                format!("ClusterQueue {ours} has a smaller fair share than {theirs}")
            }
            Rule::RolloutSwap => "the rollout swaps this replica for a new one".into(),
            Rule::OverdraftExpired => {
                "its rollout did not finish within the time allowed for an overdraft".into()
            }
            Rule::QueueDrained => "its queue has the stopPolicy HoldAndDrain".into(),
            Rule::MaxExecTimeExceeded => "it has run for its maximum execution time".into(),
            Rule::PodsReadyTimeout => "it did not become ready in time".into(),
        };
        let lead = claimant.map_or("Evicted".into(), |claimant| {
            format!(
                "Preempted by pod {} (priority {} against {})",
                claimant.pod, claimant.priority, victim.priority
            )
        });
        let overridden = match victim.action {
            Action::Delete => {
                "; its disruption budget had kept the quota from its owner for too long"
            }
            _ => "",
        };
        Some(Eviction {
            action: victim.action,
            rule: victim.rule,
            message: format!(
                "{lead}: {cause}{overridden}. See Preemption {}",
                entry.record.name
            ),
            dry_run: false,
            ..self.rehearsal(id)?
        })
    }

    /// A dry run of the pod's eviction.
    pub fn rehearsal(&self, id: PodId) -> Option<Eviction> {
        let pod = self.pods.get(id)?;
        Some(Eviction {
            pod: pod.reference(),
            action: Action::Evict,
            grace: Some(self.settings.max_grace).filter(|cap| pod.fact.template.grace > *cap),
            dry_run: true,
            rule: Rule::InClusterQueue,
            cluster_queue: pod
                .assignment()
                .map(|granted| granted.cluster_queue.clone())
                .unwrap_or_default(),
            message: String::new(),
        })
    }

    /// The eviction was accepted, or the pod is seen to be leaving.
    pub fn note_evicted(&mut self, id: PodId) {
        let Some(doom) = self.pods.get_mut(id).and_then(|pod| pod.doom.as_mut()) else {
            return;
        };
        doom.sent = true;
        if let Some(spending) = doom.spending.take() {
            self.budgets.discharge(&spending, true);
        }
        let record = doom.origin.record;
        if self
            .records
            .entries
            .get_mut(&record)
            .is_some_and(|entry| entry.pending.remove(&id))
        {
            self.send_evictions(record);
            self.retire_record(record);
            self.revisit(id);
        }
    }

    pub fn spare_remaining_victims(&mut self, id: RecordId) {
        self.spare_unsent(id, |_, _| true);
    }

    /// The claimant did without them. Where another place counts on their quota, they still go.
    pub fn spare_needless_victims(&mut self, id: RecordId) {
        self.spare_unsent(id, |state, victim| {
            let doomed = state.gang_mates(victim, |pod| pod.doom.is_some() && !pod.departed);
            let fits = |queue| {
                state
                    .forest
                    .fits(queue, &state.charge_of(&doomed), Ledger::Settled)
            };
            state.pods[victim].queue.is_none_or(fits)
        });
    }

    fn spare_unsent(&mut self, id: RecordId, test: impl Fn(&Self, PodId) -> bool) {
        let pending = self.records.get(id).map(|entry| entry.pending.clone());
        for victim in pending.unwrap_or_default() {
            let unsent = self.pods[victim]
                .doom
                .as_ref()
                .is_some_and(|doom| !doom.sent);
            // A gang that has lost one member is evicted whole.
            if unsent && !self.gang_is_broken(victim) && test(self, victim) {
                self.spare(victim);
            }
        }
        self.send_evictions(id);
    }

    /// Whether another member of the victim's gang has been evicted by the same record.
    fn gang_is_broken(&self, id: PodId) -> bool {
        let pod = &self.pods[id];
        let (Some(doom), Some(_)) = (&pod.doom, pod.gang()) else {
            return false;
        };
        let Some(entry) = self.records.get(doom.origin.record) else {
            return false;
        };
        let victims = entry.record.spec.victims.iter();
        let mut evicted = victims.filter(|victim| victim.action != Action::TakeOver);
        evicted.any(
            |victim| match self.pods.find(&victim.pod.uid).map(|mate| &self.pods[mate]) {
                Some(mate) => {
                    mate.gang() == pod.gang()
                        && (mate.departed || mate.doom.as_ref().is_some_and(|doom| doom.sent))
                }
                None => victim.seat.owner == *pod.owner(),
            },
        )
    }

    /// The victim runs on and counts as settled again, so the tree's places are checked anew.
    pub fn spare(&mut self, id: PodId) {
        let Some(doom) = self.pods[id].doom.take() else {
            return;
        };
        if let Some(spending) = &doom.spending {
            self.budgets.discharge(spending, false);
        }
        let uid = self.pods[id].fact.uid.clone();
        self.amend(doom.origin.record, |entry| {
            entry.pending.remove(&id);
            entry
                .record
                .status
                .waiting_seats
                .retain(|seat| *seat != uid);
            entry.record.status.spared.push(uid);
        });
        self.pods[id].stage = Stage::Running;
        self.relink(id);
        self.work.pods.insert(id);
    }

    /// The rest of the record waits for a new plan, which will do without this pod.
    pub fn note_eviction_refused(&mut self, id: PodId) {
        let Some(record) = self.pods[id].doom.as_ref().map(|doom| doom.origin.record) else {
            return;
        };
        self.spare(id);
        self.spare_remaining_victims(record);
    }
}
