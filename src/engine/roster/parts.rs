//! A pod's part in a job whose owner has a [`Shape`].

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::ancestry;
use super::{Kind, Member, Role, Roster};
use crate::api::{Description, Name, Part, PartRole, Resources, names};
use crate::engine::facts::{OwnerKey, OwnerRef, PodPhase, Shape};
use crate::engine::ids::{MemberId, file};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Casting {
    Part(Part),
    /// It goes by itself. This names its job as far as that can be told without a look-up.
    Alone(Name),
    /// The PodGroup that it names does not exist.
    AwaitsGroup,
}

/// The pods of such jobs that are in no gang.
#[derive(Default, PartialEq)]
pub(super) struct Outsiders {
    /// By gang, those that appear later; by job, those that run alone.
    members: HashMap<OwnerKey, BTreeSet<MemberId>>,
}

impl Outsiders {
    pub fn file(&mut self, id: MemberId, member: &Member, casting: &Casting, present: bool) {
        let key = match casting {
            Casting::Part(part) if part.role.is_later() => member.key_of(&part.gang),
            Casting::Alone(job) if member.role == Role::Running => member.key_of(job),
            _ => return,
        };
        let members = self.members.entry(key.clone()).or_default();
        file(members, id, present);
        if members.is_empty() {
            self.members.remove(&key);
        }
    }

    pub fn of(&self, key: &OwnerKey) -> impl Iterator<Item = MemberId> + use<'_> {
        self.members.get(key).into_iter().flatten().copied()
    }
}

impl Roster {
    /// Of the stage that the pod has a part in.
    pub fn first_pods(&self, id: MemberId) -> &[MemberId] {
        let gang = self
            .stage_key(id)
            .and_then(|key| self.relations.gangs.get(&key));
        gang.map_or(&[], |gang| &gang.members)
    }

    pub fn later_pods(&self, id: MemberId) -> impl Iterator<Item = MemberId> + '_ {
        (self.stage_key(id).into_iter()).flat_map(|key| self.relations.outsiders.of(&key))
    }

    /// The PodGroup that the pod names, if that does not exist.
    pub fn missing_group(&self, id: MemberId) -> Option<&OwnerRef> {
        let is_missing = *self[id].identity()?.casting.as_deref()? == Casting::AwaitsGroup;
        self[id]
            .template()
            .scheduler_group
            .as_deref()
            .filter(|_| is_missing)
    }

    pub fn mark_stage_of(&mut self, id: MemberId) {
        let key = self.stage_key(id);
        self.relations.changed_gangs.extend(key);
    }

    fn stage_key(&self, id: MemberId) -> Option<OwnerKey> {
        Some(self[id].key_of(&self[id].part()?.gang))
    }
}

/// The pod's part in its job, and the room that it holds if it is the anchor. `shaped` is its
/// highest owner that has a shape.
pub(super) fn cast<'a>(
    roster: &Roster,
    id: MemberId,
    shaped: Option<(&OwnerRef, &'a Shape)>,
) -> Option<(Casting, Option<&'a Resources>)> {
    let member = &roster[id];
    if member.kind != Kind::Pod {
        return None;
    }
    let record = member
        .fact
        .reservation
        .as_ref()
        .filter(|_| member.is_released_charged());
    if let Some(part) = record.and_then(|record| record.part.as_deref()) {
        return Some((Casting::Part(part.clone()), None));
    }
    let nearest = roster.frameworks.describes_any().then(|| {
        let nearest =
            ancestry::controllers(roster, member).find(|owner| !owner.kind.is_watched())?;
        describe(roster, nearest).map(|_| nearest)
    });
    let site = job_name(
        roster,
        member,
        nearest
            .flatten()
            .or_else(|| scheduler_group(roster, member))?,
    );
    // Pods that were released one by one would never be counted, so the others follow them.
    let is_split = || {
        roster
            .relations
            .outsiders
            .of(&member.key_of(&site))
            .next()
            .is_some()
    };
    let found =
        shaped.filter(|_| member.fact.gated && member.template().group.is_none() && !is_split());
    let found = found.and_then(|(owner, shape)| {
        let labels = &member.template().labels;
        let set = describe(roster, owner).map_or(labels.get(names::VOLCANO_TASK_LABEL), |own| {
            own.set_of(labels)
        });
        shape.part(&job_name(roster, member, owner), set)
    });
    let Some((mut part, room)) = found else {
        return Some((Casting::Alone(site), None));
    };
    let room = room.filter(|_| is_anchor(roster, id, &part));
    if room.is_some() {
        part.role = PartRole::Anchor;
    }
    Some((Casting::Part(part), room))
}

fn describe<'a>(roster: &'a Roster, owner: &OwnerRef) -> Option<&'a Description> {
    (roster.frameworks).description(&owner.api_version, &owner.kind_name)
}

/// The PodGroup that the pod names, if its kind is turned on.
pub(super) fn scheduler_group<'a>(roster: &Roster, member: &'a Member) -> Option<&'a OwnerRef> {
    let group = member.template().scheduler_group.as_deref()?;
    (member.kind == Kind::Pod
        && roster
            .frameworks
            .covers(&group.api_version, &group.kind_name))
    .then_some(group)
}

fn job_name(roster: &Roster, member: &Member, owner: &OwnerRef) -> Name {
    let label = describe(roster, owner).and_then(|own| own.replica_label.as_ref());
    match label.and_then(|key| member.template().labels.get(key)) {
        Some(replica) => format!("{}.{replica}", owner.uid).into(),
        None if owner.uid.is_empty() => format!("podgroup.{}", owner.name).into(),
        None => owner.uid.clone(),
    }
}

/// Whether the pod is its stage's anchor: the first pod of the anchor's set to be seen. A successor
/// is no anchor once later pods have run, since those then pay for themselves.
fn is_anchor(roster: &Roster, id: MemberId, part: &Part) -> bool {
    let member = &roster[id];
    if matches!(member.role, Role::Placed | Role::Running) {
        return member
            .part()
            .is_some_and(|own| own.role == PartRole::Anchor);
    }
    let has_come = |pod: MemberId| {
        roster[pod].role == Role::Running || roster[pod].fact.phase == PodPhase::Succeeded
    };
    let key = member.key_of(&part.gang);
    anchor_of(roster, &key).is_none_or(|anchor| anchor == id)
        && !roster.relations.outsiders.of(&key).any(has_come)
}

pub(super) fn anchor_of(roster: &Roster, gang: &OwnerKey) -> Option<MemberId> {
    let mut members = roster.relations.gangs.get(gang)?.members.iter().copied();
    members.find(|id| {
        let pod = &roster[*id];
        !pod.departed
            && pod.role != Role::Stopping
            && pod.part().is_some_and(|own| own.role == PartRole::Anchor)
    })
}
