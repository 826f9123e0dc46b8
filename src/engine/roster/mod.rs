//! Pods, their owners and their disruption budgets, and the workloads that they form.
//!
//! The roster decides nothing. It notes which members, replicas and gangs have changed, and the
//! scheduler asks for those.

mod ancestry;
mod budgets;
mod demand;
mod identity;
mod jobs;
mod member;
mod operated;
mod owners;
mod parts;
mod pods;
mod readings;
mod relations;
mod replicas;
mod seats;
mod store;
mod workload;

use std::collections::BTreeSet;
use std::iter::successors;
use std::ops::Index;
use std::sync::Arc;

pub use ancestry::{Break, MAX_OWNERS};
pub use budgets::{Budgets, Spending};
use demand::Templates;
pub use demand::{Circumstances, Demand, Mismatch, SharedDemand, Tie, add as add_amount, conflict};
pub use identity::Identity;
use jobs::JobState;
pub use member::{Kind, Member, Rank, Refusal, Role, Sighting};
use operated::Operated;
pub use owners::Owners;
use pods::ListMemory;
pub use readings::{ReadingKey, Readings};
use relations::Relations;
pub use replicas::Replicas;
pub use seats::{Departure, EMPTY_SEAT_LIMIT, Origin, Ticket, seat_of, seat_of_claimant};
use store::Store;
pub use workload::{Lineup, Workload};

use super::facts::{Owner, OwnerKey, OwnerKind, OwnerRef};
use super::ids::{FixedMap, MemberId, hash_of};
use super::pool::Parts;
use super::settings::Settings;
use crate::api::{Assignment, Frameworks, History, Name};

/// Parents are named by labels, so they can form a cycle.
const MAX_ANCESTORS: usize = 16;

#[derive(Default)]
pub struct Roster {
    store: Store,
    frameworks: Frameworks,
    owners: Owners,
    readings: Readings,
    /// By UID, those that have not finished.
    jobs: FixedMap<Name, JobState>,
    operated: Operated,
    budgets: Budgets,
    relations: Relations,
    lists: ListMemory,
    templates: Templates,
    parts: Parts,
    /// Deployments with a pod that waits beside all their replicas, or beside an older one.
    surging: BTreeSet<OwnerKey>,

    changed: BTreeSet<MemberId>,
    /// Gated pods that may be somebody's successor.
    newcomers: Vec<MemberId>,
    departures: Vec<Departure>,
    closed: Vec<Arc<Origin>>,
    breaks: Vec<(MemberId, Break)>,
}

/// Questions.
impl Roster {
    pub fn get(&self, id: MemberId) -> Option<&Member> {
        self.store.get(id)
    }

    pub fn find(&self, uid: &str) -> Option<MemberId> {
        self.store.find(uid)
    }

    /// In no useful order, but the same one in every run.
    pub fn iter(&self) -> impl Iterator<Item = (MemberId, &Member)> {
        self.store.iter()
    }

    pub fn in_namespace(&self, namespace: &Name) -> impl Iterator<Item = MemberId> + use<'_> {
        self.store.in_namespace(namespace)
    }

    pub fn owners(&self) -> &Owners {
        &self.owners
    }

    pub fn readings(&self) -> &Readings {
        &self.readings
    }

    pub fn budgets(&self) -> &Budgets {
        &self.budgets
    }

    pub fn replicas(&self, owner: &OwnerKey) -> Option<&Replicas> {
        self.relations.replicas.get(owner)
    }

    /// In no useful order.
    pub fn all_replicas(&self) -> impl Iterator<Item = (&OwnerKey, &Replicas)> {
        self.relations.replicas.iter()
    }

    pub fn surging(&self) -> &BTreeSet<OwnerKey> {
        &self.surging
    }

    pub fn workload(&self, member: MemberId) -> Workload<'_> {
        let gang = (self.gang_key(member)).and_then(|key| self.relations.gangs.get(key));
        Workload { member, gang }
    }

    fn gang_key(&self, member: MemberId) -> Option<&OwnerKey> {
        Some(&self[member].identity()?.gang.as_ref()?.key)
    }

    /// How many pods the member's pod group declares.
    pub fn group_size(&self, member: MemberId) -> Option<u32> {
        self[member].identity()?.gang.as_ref()?.size
    }

    pub fn children_of(&self, parent: MemberId) -> impl Iterator<Item = MemberId> + '_ {
        let range = (parent, MemberId::MIN)..=(parent, MemberId::MAX);
        self.relations.children.range(range).map(|entry| entry.1)
    }

    pub fn ancestors(&self, id: MemberId) -> impl Iterator<Item = MemberId> + '_ {
        successors(self[id].parent(), |id| self.get(*id)?.parent()).take(MAX_ANCESTORS)
    }

    /// From the member itself or from an owner.
    pub fn label(&self, id: MemberId, key: &str) -> Option<&Name> {
        ancestry::label(self, &self[id], key)
    }

    /// The member's controllers as far as they are known, the lowest first.
    pub fn controllers(&self, id: MemberId) -> impl Iterator<Item = &OwnerRef> {
        ancestry::controllers(self, &self[id])
    }

    /// Whether nothing is left for the scheduler to look at.
    pub fn is_settled(&self) -> bool {
        self.changed.is_empty()
            && self.relations.changed_replicas.is_empty()
            && self.relations.changed_gangs.is_empty()
    }

    pub fn has_changed(&self, id: MemberId) -> bool {
        self.changed.contains(&id)
    }

    /// Whether an id that ought to be current is. If not, it is noted as stale.
    pub fn vouch_for(&self, id: MemberId) -> bool {
        _ = &self[id];
        self.get(id).is_some()
    }

    pub fn has_met_stale_id(&self) -> bool {
        self.store.has_met_stale_id()
    }

    /// Whether the relations are what the members' identities and roles make them.
    #[cfg(test)]
    pub fn audit(&self) -> Result<(), String> {
        let fresh = self.relations.rebuilt(self.iter());
        match fresh.has_members_of(&self.relations) {
            true => Ok(()),
            false => Err("replicas, gangs or children do not match their members".into()),
        }
    }
}

/// Changes.
impl Roster {
    pub fn new(settings: &Settings) -> Self {
        Self {
            templates: Templates::new(settings),
            frameworks: settings.frameworks.clone(),
            ..Self::default()
        }
    }

    pub fn take_owner(&mut self, uid: Name, owner: Option<Owner>) {
        for id in self.owners.take_waiters(&uid) {
            self.edit(id, |member| member.owner_missing |= owner.is_none());
            self.changed.insert(id);
        }
        let old = self.owners.replace(&uid, owner.clone());
        let Some(either) = owner.as_ref().or(old.as_ref()).filter(|_| old != owner) else {
            return;
        };
        match either.kind {
            OwnerKind::Job => self.follow_job(&uid, owner.as_ref()),
            OwnerKind::Other => self.follow_operated(&uid, either),
            _ => {}
        }
        let key = |uid: &Name| OwnerKey {
            namespace: either.namespace.clone(),
            uid: uid.clone(),
        };
        // What such a controller wants follows from its ReplicaSets.
        let former = old.as_ref().and_then(owners::unwatched_controller);
        (self.relations.changed_replicas).extend(former);
        // A rollback gives an old ReplicaSet, and so its pods, a new revision.
        let set = owner
            .as_ref()
            .filter(|owner| owner.kind == OwnerKind::ReplicaSet);
        let top = set.and_then(|set| set.controller.as_ref());
        let top = (top.map(|top| key(&top.uid))).filter(|top| self.replicas(top).is_some());
        let top = top.unwrap_or(key(&uid));
        let Some(replicas) = self.relations.replicas.get(&top) else {
            return;
        };
        let inherited = |o: &Owner| {
            let is_whole = self.is_whole(&uid, o);
            (
                o.labels.clone(),
                o.terms.clone(),
                o.controller.clone(),
                is_whole,
                o.job.as_ref().map(|job| job.suspended),
                o.revision,
            )
        };
        if old.as_ref().map(inherited) != owner.as_ref().map(inherited) {
            self.changed.extend(replicas.members());
        }
        self.relations.changed_replicas.insert(top);
        if self.relations.gangs.contains_key(&key(&uid)) {
            self.relations.changed_gangs.insert(key(&uid));
        }
    }

    /// Whether any member still waits to learn of this owner. If none does, the wait is forgotten.
    pub fn still_awaits(&mut self, key: &ReadingKey) -> bool {
        let (owner, exists) = (&key.1, |id| self.store.get(id).is_some());
        let is_awaited = match owner.kind.is_watched() {
            true => self.owners.waiters(&owner.uid).any(exists),
            false => self.readings.is_awaited(key, exists),
        };
        if !is_awaited && owner.kind.is_watched() {
            self.owners.take_waiters(&owner.uid);
        }
        if !is_awaited && self.readings.get(key).is_none() {
            self.readings.forget(key);
        }
        is_awaited
    }

    pub fn budgets_mut(&mut self) -> &mut Budgets {
        &mut self.budgets
    }

    pub fn readings_mut(&mut self) -> &mut Readings {
        &mut self.readings
    }

    /// Works out whom the member belongs to. `payer` is the parent that its grant draws on.
    /// Returns whether that has changed. The error is the watched owner that must be seen first.
    pub fn identify(&mut self, id: MemberId, payer: Option<&Name>) -> Result<bool, OwnerRef> {
        self.note_if_released_alone(id);
        let ancestry = ancestry::trace(self, id);
        for (depth, key) in ancestry.looked_up.into_iter().enumerate() {
            self.readings.want(key, depth, Some(id));
        }
        self.breaks
            .extend(ancestry.broken.map(|broken| (id, broken)));
        let member = &self.store[id];
        let known = member.identity().map(|own| own.inherited.clone());
        let had_inherited = known.as_ref().is_some_and(Option::is_some);
        let (inherited, casting) = match (ancestry.is_incomplete, known) {
            (true, Some(known)) => (known, member.identity().and_then(|own| own.casting.clone())),
            (true, None) => return Ok(false),
            (false, _) => (ancestry.inherited, ancestry.casting),
        };
        let is_changed = match identity::find(self, id, payer, inherited, casting) {
            Ok(identity) if member.identity() == Some(&identity) => false,
            Ok(identity) => {
                if member.identity.is_none() && member.fact.gated && identity.kind.is_some() {
                    self.newcomers.push(id);
                }
                self.refile(id, |member| member.identity = Some(identity));
                true
            }
            // An owner that goes away does not change who its pods are. But one that adopts a
            // pod may bring a queue and a seat.
            Err(_)
                if member.identity.is_some()
                    && (member.departed
                        || !(member.role == Role::Idle || identity::is_adoptable(member))) =>
            {
                false
            }
            Err(owner) => {
                self.owners.await_owner(&owner.uid, id);
                return Err(owner);
            }
        };
        if let Some(member) = self
            .store
            .get_mut(id)
            .filter(|member| !member.is_released_charged())
        {
            let inherited = member
                .identity
                .as_ref()
                .and_then(|own| own.inherited.as_ref());
            if had_inherited || inherited.is_some() {
                let terms = inherited.map(|own| own.terms.clone()).unwrap_or_default();
                member.demand =
                    self.templates
                        .under(&member.fact.template, &terms, &mut self.parts);
            }
        }
        Ok(is_changed)
    }

    /// The members whose chains of owners have been found broken since the last call.
    pub fn take_breaks(&mut self) -> Vec<(MemberId, Break)> {
        std::mem::take(&mut self.breaks)
    }

    pub fn set_role(&mut self, id: MemberId, role: Role) {
        if self[id].role != role {
            self.refile(id, |member| member.role = role);
        }
    }

    /// Returns what it was.
    pub fn set_departed(&mut self, id: MemberId, departed: bool) -> bool {
        let before = self[id].departed;
        if before != departed {
            self.refile(id, |member| member.departed = departed);
        }
        before
    }

    pub fn set_route(&mut self, id: MemberId, local_queue: Option<Name>, priority: i32) {
        self.edit(id, |own| {
            (own.local_queue, own.priority) = (local_queue, priority)
        });
    }

    pub fn set_history(&mut self, id: MemberId, history: History) {
        self.edit(id, |member| member.ticket.history = history);
    }

    pub fn set_sighting(&mut self, id: MemberId, sighting: Sighting) {
        self.edit(id, |member| member.sighting = sighting);
    }

    pub fn set_refusal(&mut self, id: MemberId, refusal: Option<Refusal>) {
        self.edit(id, |member| {
            member.rehearsed &= refusal.is_none();
            member.refusal = refusal.map(Box::new);
        });
    }

    /// The member's release will be another patch than the one that was tried.
    pub fn forget_rehearsal(&mut self, id: MemberId) {
        self.edit(id, |member| member.rehearsed = false);
    }

    /// A dry run has passed, which ends a refusal.
    pub fn note_rehearsed(&mut self, id: MemberId) {
        self.edit(id, |member| {
            member.rehearsed = true;
            (member.refusal.iter_mut()).for_each(|refusal| refusal.retry_at = None);
        });
    }

    /// Whether the member's demand has changed since the last call.
    pub fn take_reshaped(&mut self, id: MemberId) -> bool {
        self.store.get_mut(id).is_some_and(|member| {
            let shape = (member.demand.number, member.pods);
            std::mem::replace(&mut member.known_shape, shape) != shape
        })
    }

    pub fn share(&mut self, assignment: Arc<Assignment>) -> Arc<Assignment> {
        self.parts.assignments.intern(assignment)
    }

    pub fn remove(&mut self, id: MemberId) {
        self.refile(id, |member| member.identity = None);
        self.store.remove(id);
    }

    pub fn mark(&mut self, ids: impl IntoIterator<Item = MemberId>) {
        self.changed.extend(ids);
    }

    pub fn mark_replicas(&mut self, owner: OwnerKey) {
        self.relations.changed_replicas.insert(owner);
    }

    pub fn mark_gang_of(&mut self, id: MemberId) {
        (self.relations.changed_gangs).extend(self.gang_key(id).cloned());
    }

    /// Released pods first: they are the parents and predecessors of the gated ones. Keeping each
    /// namespace together keeps its queues in the processor's cache.
    pub fn take_changed(&mut self) -> impl Iterator<Item = MemberId> + use<> {
        let changed = std::mem::take(&mut self.changed).into_iter();
        let key = |id| {
            let pod = self.get(id)?;
            Some((pod.fact.gated, hash_of(pod.namespace()), id))
        };
        let mut keys: Vec<_> = changed.filter_map(key).collect();
        keys.sort_unstable();
        keys.into_iter().map(|key| key.2)
    }

    /// A member of the next gang that has changed. It stays the next until it is [lined up](Self::line_up).
    pub fn next_changed_gang(&mut self) -> Option<MemberId> {
        let Relations {
            gangs,
            changed_gangs,
            ..
        } = &mut self.relations;
        loop {
            let key = changed_gangs.first()?;
            if let Some(member) = gangs.get(key).and_then(|gang| gang.members.first()) {
                return Some(*member);
            }
            gangs.remove(key);
            changed_gangs.pop_first();
        }
    }

    /// Returns whether the lineup of the member's gang has changed.
    pub fn line_up(&mut self, member: MemberId, lineup: Lineup) -> bool {
        let key = self.gang_key(member).cloned();
        let gang = key.and_then(|key| self.relations.gangs.get_mut(&key));
        gang.is_some_and(|gang| std::mem::replace(&mut gang.lineup, lineup) != gang.lineup)
    }

    pub fn unmark_gang_of(&mut self, member: MemberId) {
        if let Some(key) = self.gang_key(member).cloned() {
            self.relations.changed_gangs.remove(&key);
        }
    }

    /// The ids that were used although their members are gone. No relation holds them afterwards.
    pub fn take_stale_ids(&mut self) -> BTreeSet<MemberId> {
        let stale = self.store.take_stale_ids();
        if !stale.is_empty() {
            self.relations = self.relations.rebuilt(self.store.iter());
        }
        stale
    }

    /// Loses a member without telling anybody, as only a bug could.
    #[cfg(test)]
    pub fn mislay(&mut self, id: MemberId) {
        self.store.remove(id);
    }

    fn edit(&mut self, id: MemberId, change: impl FnOnce(&mut Member)) {
        self.store.get_mut(id).map(change);
    }

    /// For a change that the relations depend on.
    fn refile(&mut self, id: MemberId, change: impl FnOnce(&mut Member)) {
        if let Some(member) = self.store.get_mut(id) {
            self.relations.file(id, member, false);
            change(member);
            self.relations.file(id, member, true);
        }
    }
}

impl Index<MemberId> for Roster {
    type Output = Member;

    fn index(&self, id: MemberId) -> &Member {
        &self.store[id]
    }
}
