//! Takes in pods from the watch, from lists and from sweeps, which may each be ahead or behind.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::{Circumstances, Kind, Member, Roster, Sighting};
use crate::api::{Name, Time};
use crate::engine::facts::Pod;
use crate::engine::ids::{FixedSet, MemberId, hash_of};

/// Longer than a list takes, so that a list cannot bring back a pod that ended while it was read.
const REMEMBER_GONE_FOR: Duration = Duration::from_secs(120);

#[derive(Default)]
pub(super) struct ListMemory {
    version: u64,
    /// Hashes of UIDs: a busy cluster loses many pods a minute.
    gone: FixedSet<u64>,
    gone_in_order: VecDeque<(Time, u64)>,
}

impl ListMemory {
    fn remember_gone(&mut self, now: Time, uid: &Name) {
        while let Some((_, old)) = self.gone_in_order.pop_front_if(|entry| entry.0 <= now) {
            self.gone.remove(&old);
        }
        let hash = hash_of(uid);
        if self.gone.insert(hash) {
            (self.gone_in_order).push_back((now + REMEMBER_GONE_FOR, hash));
        }
    }

    fn is_gone(&self, uid: &Name) -> bool {
        self.gone.contains(&hash_of(uid))
    }
}

/// Each of these returns how many pods changed.
impl Roster {
    pub fn take_pod(&mut self, pod: Pod) -> usize {
        let predates_list = pod.version <= self.lists.version && self.find(&pod.uid).is_none();
        let order = self.store.next_order();
        usize::from(!predates_list && self.put(Kind::Pod, pod, order, Sighting::Watched))
    }

    pub fn take_loss(&mut self, now: Time, uid: &Name) -> usize {
        self.lists.remember_gone(now, uid);
        self.lose(self.find(uid).into_iter().collect())
    }

    pub fn take_list(&mut self, version: u64, pods: Vec<Pod>) -> usize {
        let watched = |(id, member): (MemberId, &Member)| {
            (member.kind == Kind::Pod && member.sighting == Sighting::Watched).then_some(id)
        };
        let mut missing: Vec<MemberId> = self.store.iter().filter_map(watched).collect();
        // Versions fall only when etcd is restored from a backup.
        if version < std::mem::replace(&mut self.lists.version, version) {
            for id in &missing {
                self.edit(*id, |pod| pod.fact.version = 0);
            }
        }
        let listed: FixedSet<&Name> = pods.iter().map(|pod| &pod.uid).collect();
        missing.retain(|id| {
            let fact = &self[*id].fact;
            fact.version <= version && !listed.contains(&fact.uid)
        });
        let mut changed = self.lose(missing);

        // Numbered by age but stored as listed, which keeps a namespace together in memory.
        let mut by_age: Vec<usize> = (0..pods.len()).collect();
        by_age.sort_by_cached_key(|index| (pods[*index].created_at, pods[*index].version));
        let mut orders = vec![0; pods.len()];
        for index in by_age {
            orders[index] = self.store.next_order();
        }
        self.store.reserve(pods.len());
        for (pod, order) in pods.into_iter().zip(orders) {
            // A restored etcd may have taken as many writes again, but not to this pod.
            let is_undone = |id: &MemberId| {
                (pod.version.saturating_add(1)..=version).contains(&self[*id].fact.version)
            };
            if let Some(id) = self.find(&pod.uid).filter(is_undone) {
                self.edit(id, |known| known.fact.version = 0);
            }
            let is_live = |id| self[id].sighting != Sighting::Gone;
            if !self.lists.is_gone(&pod.uid) || self.find(&pod.uid).is_some_and(is_live) {
                changed += usize::from(self.put(Kind::Pod, pod, order, Sighting::Watched));
            }
        }
        changed
    }

    /// A pod that `is_being_adopted` may have the label by now, which no sweep lists.
    pub fn take_sweep(
        &mut self,
        namespace: &Name,
        pods: Vec<Pod>,
        is_being_adopted: impl Fn(MemberId) -> bool,
    ) -> usize {
        let listed: FixedSet<&Name> = pods.iter().map(|pod| &pod.uid).collect();
        let missing = self.in_namespace(namespace).filter(|id| {
            let pod = &self[*id];
            pod.is_unlabelled() && !listed.contains(&pod.fact.uid) && !is_being_adopted(*id)
        });
        let mut changed = self.lose(missing.collect());
        for mut pod in pods {
            // Nothing has guarded the annotations of a pod without the label.
            pod.reservation = None;
            let order = self.store.next_order();
            changed += usize::from(self.put(Kind::Pod, pod, order, Sighting::Unlabelled));
        }
        changed
    }

    pub fn lose(&mut self, ids: Vec<MemberId>) -> usize {
        for id in &ids {
            self.set_sighting(*id, Sighting::Gone);
        }
        self.changed.extend(&ids);
        ids.len()
    }

    pub fn set_circumstances(&mut self, id: MemberId, circumstances: Circumstances) {
        let member = self.store.get_mut(id);
        if let Some(member) = member.filter(|own| own.demand.circumstances != circumstances) {
            member.demand =
                (self.templates).amend(&member.demand, &member.fact.template, circumstances);
        }
    }

    /// Returns whether the fact was news.
    pub(super) fn put(&mut self, kind: Kind, mut fact: Pod, order: u64, seen: Sighting) -> bool {
        let known = self.find(&fact.uid);
        if kind == Kind::Pod && known.is_some_and(|id| self[id].fact.version >= fact.version) {
            return false;
        }
        let demand = self.templates.intern(&mut fact.template, &mut self.parts);
        self.parts.share_state(&mut fact);
        let id = match known {
            Some(id) => {
                self.edit(id, |member| {
                    // An unchanged template leaves alone what the member has inherited.
                    if !Arc::ptr_eq(&member.fact.template, &fact.template) {
                        member.demand = demand;
                    }
                    // The indexes share these strings.
                    (fact.uid, fact.name) = (member.fact.uid.clone(), member.fact.name.clone());
                    member.fact = fact;
                    if (member.sighting, seen) != (Sighting::Unwatchable, Sighting::Unlabelled) {
                        member.sighting = seen;
                    }
                });
                id
            }
            None => {
                let member = Member {
                    sighting: seen,
                    ..Member::new(kind, fact, demand)
                };
                self.store.insert(order, member)
            }
        };
        self.changed.insert(id);
        true
    }
}
