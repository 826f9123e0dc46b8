//! What the checker needs and the cluster does not show: what podgate was told, decided and denied.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::cluster::{Cluster, Key, key};
use crate::api::usage::INTERVAL;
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
    /// When the present engine started. It knows no earlier adoption that was not written.
    pub started_at: Time,
    pub blind_spots: Vec<BlindSpot>,
    /// The engine that is about to stop has written its last checkpoints.
    pub has_stored_all: bool,
    /// By queue, when this engine last wrote its checkpoint.
    checkpoints: BTreeMap<Name, Time>,
    /// A queue that got two within a minute.
    pub hasty_checkpoint: Option<Name>,
}

/// A time in which the manual does not promise exact usage.
#[derive(Clone, Copy)]
pub struct BlindSpot {
    pub from: Time,
    pub until: Time,
    pub cause: Blindness,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Blindness {
    /// With the time before it that no checkpoint need cover.
    Downtime,
    CutWatch,
    /// It matters only next to a downtime.
    FailedWrite,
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

    pub fn note_start(&mut self, now: Time) {
        self.told.clear();
        self.started_at = now;
        self.checkpoints.clear();
        let open = self
            .blind_spots
            .iter_mut()
            .filter(|spot| spot.until == Time(i64::MAX));
        open.for_each(|spot| spot.until = now);
    }

    pub fn note_stop(&mut self, now: Time) {
        let from = if std::mem::take(&mut self.has_stored_all) {
            now
        } else {
            now - INTERVAL
        };
        self.blind_spots.push(BlindSpot {
            from,
            until: Time(i64::MAX),
            cause: Blindness::Downtime,
        });
    }

    pub fn note_checkpoint(&mut self, now: Time, queue: &Name, is_last: bool, is_lost: bool) {
        if self
            .checkpoints
            .insert(queue.clone(), now)
            .is_some_and(|last| now < last + INTERVAL && !is_last)
        {
            self.hasty_checkpoint = Some(queue.clone());
        }
        self.blind_spots.extend(is_lost.then(|| BlindSpot {
            from: now - INTERVAL,
            until: now + INTERVAL,
            cause: Blindness::FailedWrite,
        }));
    }

    pub fn note_fact(&mut self, fact: &Fact) {
        match key(fact).filter(|(key, _)| !["Owner", "Record", "Usage"].contains(&key.0)) {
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
