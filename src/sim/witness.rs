//! What the checker needs and the cluster does not show: what podgate was told, decided and denied.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::cluster::{Cluster, Key, key};
use crate::api::{Name, Reservation, Time};
use crate::engine::Engine;
use crate::engine::effects::Effect;
use crate::engine::facts::Fact;
use crate::engine::journal::Decision;

#[derive(Default)]
pub struct Witness {
    /// By UID, when podgate first asked to evict each pod.
    pub evictions: BTreeMap<Name, Time>,
    /// Without it no decision is kept, which a large cluster could not afford.
    pub is_attentive: bool,
    told: BTreeMap<Key, Fact>,
    /// Those that the checker has yet to take.
    pub decisions: Vec<Decision>,
    /// Each workload, with whether it was a release that was refused.
    refusals: Vec<(Name, bool)>,
    /// The ClusterQueues of the records that were refused.
    pub unrecorded: BTreeSet<Name>,
    /// When podgate set out to charge a running pod, with the pod's UID.
    pub adoptions: Vec<(Time, Name, Arc<Reservation>)>,
}

impl Witness {
    /// The queue objects and the budgets, as the engine knows them.
    pub fn told(&self) -> impl Iterator<Item = &Fact> {
        self.told.values()
    }

    /// The engine keeps its decisions from the first call on.
    pub fn listen(&mut self, engine: &mut Engine) {
        if self.is_attentive {
            let journal = engine.take_journal();
            self.decisions.extend(journal.decisions);
            self.adoptions.extend(journal.adoptions);
        }
    }

    pub fn note_start(&mut self) {
        self.told.clear();
    }

    pub fn note_fact(&mut self, fact: &Fact) {
        match key(fact).filter(|(key, _)| !["Owner", "Record"].contains(&key.0)) {
            Some((key, true)) => _ = self.told.insert(key, fact.clone()),
            Some((key, false)) => _ = self.told.remove(&key),
            None => {}
        }
    }

    /// An adoption takes effect in the cluster only with this write.
    pub fn note_request(&mut self, now: Time, effect: &Effect) {
        if let Effect::Evict(eviction) = effect
            && !eviction.dry_run
        {
            self.evictions
                .entry(eviction.pod.uid.clone())
                .or_insert(now);
        }
        if let Effect::Adopt { pod, reservation } = effect
            && reservation.adopted
        {
            self.adoptions
                .push((now, pod.uid.clone(), reservation.clone()));
        }
    }

    pub fn note_refusal(&mut self, cluster: &Cluster, effect: &Effect) {
        let (subject, is_release) = match effect {
            Effect::Release(release) => (&release.pod, true),
            Effect::Evict(eviction) => (&eviction.pod, false),
            Effect::Suspend(suspension) => (&suspension.job, false),
            Effect::SaveRecord(record) => {
                self.unrecorded.insert(record.spec.cluster_queue.clone());
                return;
            }
            _ => return,
        };
        let found = cluster.pods().find(|(pod, _)| pod.uid == subject.uid);
        let refusal = (
            found
                .map_or(&subject.name, |(_, workload)| &workload.name)
                .clone(),
            is_release,
        );
        if !self.refusals.contains(&refusal) {
            self.refusals.push(refusal);
        }
    }

    pub fn was_denied_release(&self, workload: &Name) -> bool {
        self.refusals.contains(&(workload.clone(), true))
    }

    pub fn was_denied_eviction(&self, workload: &Name) -> bool {
        self.refusals.contains(&(workload.clone(), false))
    }
}
