//! Whom a pod belongs to: its top controller, its gang and its parent.

use super::ancestry::Inherited;
use super::parts::{self, Casting};
use super::{Kind, Member, Role, Roster};
use crate::api::{Name, Part, names};
use crate::engine::facts::{Owner, OwnerKey, OwnerKind, OwnerRef};
use crate::engine::ids::MemberId;

/// The owner and the gang are fixed while a pod holds quota, except that a service may adopt it.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub(super) owner: Name,
    pub(super) kind: Option<OwnerKind>,
    pub(super) index: Option<u32>,
    /// Of the pod's ReplicaSet.
    pub(super) revision: u64,
    pub(super) gang: Option<Box<Membership>>,
    pub(super) parent: Option<MemberId>,
    pub(super) inherited: Option<Box<Inherited>>,
    pub(super) casting: Option<Box<Casting>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Membership {
    pub key: OwnerKey,
    /// What a pod group declares. Any other gang has the size that its owner wants.
    pub size: Option<u32>,
}

/// `payer` is the UID of the parent that the pod's grant draws on. The error is the owner that has
/// not been seen yet.
pub(super) fn find(
    roster: &Roster,
    id: MemberId,
    payer: Option<&Name>,
    inherited: Option<Box<Inherited>>,
    casting: Option<Box<Casting>>,
) -> Result<Identity, OwnerRef> {
    let member = &roster[id];
    let (namespace, template) = (member.namespace(), member.template());
    let owners = roster.owners();
    let is_local = |owner: &&OwnerRef| !owners.is_foreign(namespace, &owner.uid);
    let read = |owner: &OwnerRef| match owners.get(namespace, &owner.uid) {
        None if owner.kind.is_watched() && !member.owner_missing => Err(owner.clone()),
        found => Ok(found),
    };
    let controller = template.controller.as_ref().filter(is_local);
    let direct = controller.map(read).transpose()?.flatten();
    let set = direct.filter(|owner| owner.kind == OwnerKind::ReplicaSet);
    let above = set.and_then(|set| set.controller.as_ref()).filter(is_local);
    above.map(read).transpose()?;
    let top = above.or(controller);

    let key = |uid| OwnerKey {
        namespace: namespace.clone(),
        uid,
    };
    let group = template.group.as_ref().map(|group| Membership {
        key: key(format!("{namespace}/{}", group.name).into()),
        size: Some(group.size),
    });
    // A suspended Job has no pods to start with, and stands in line like a single one.
    let is_suspended_job = member.kind == Kind::Job && member.fact.gated;
    let job = top.filter(|job| {
        !is_suspended_job && direct.is_some_and(|owner| roster.is_whole(&job.uid, owner))
    });
    let group = group.filter(|_| member.kind == Kind::Pod);
    let job = job.map(|job| Membership {
        key: key(job.uid.clone()),
        size: None,
    });
    let sets = Some(roster.job_members(id)).filter(|all| is_suspended_job && all.len() > 1);
    let sets = sets.map(|all| Membership {
        key: key(roster[all[0]].fact.uid.clone()),
        size: Some(all.len() as u32),
    });
    let part = part_of(&casting);
    let stage = part
        .filter(|part| !part.role.is_later())
        .map(|part| Membership {
            key: key(part.gang.clone()),
            size: None,
        });
    let anchor = || {
        parts::anchor_of(
            roster,
            &key(part.filter(|part| part.role.is_later())?.gang.clone()),
        )
    };
    let job = job.filter(|_| part.is_none());
    let owner = (top.map(|top| &top.uid)).or(group.as_ref().map(|group| &group.key.uid));
    let is_stood_in_for = |top: &OwnerRef| set.is_some() && !top.kind.is_watched();
    let kind = top.map(|top| {
        if is_stood_in_for(top) {
            OwnerKind::Deployment
        } else {
            top.kind
        }
    });
    let found = Identity {
        owner: owner.unwrap_or(&member.fact.uid).clone(),
        kind: kind.or(group.as_ref().map(|_| OwnerKind::Other)),
        index: member.fact.index,
        revision: direct.map_or(0, |owner| owner.revision),
        gang: group.or(stage).or(job).or(sets).map(Box::new),
        parent: find_parent(roster, member, payer, direct)
            .or_else(anchor)
            .filter(|parent| *parent != id && member.kind == Kind::Pod),
        inherited,
        casting,
    };
    Ok(match member.identity() {
        Some(fixed)
            if member.kind == Kind::Pod
                && !matches!(member.role, Role::Idle | Role::Waiting)
                && !(is_adoptable(member) && found.is_replica()) =>
        {
            Identity {
                revision: Some(found.revision)
                    .filter(|_| found.owner == fixed.owner)
                    .unwrap_or(fixed.revision),
                parent: found.parent,
                inherited: found.inherited,
                ..fixed.clone()
            }
        }
        _ => found,
    })
}

fn part_of(casting: &Option<Box<Casting>>) -> Option<&Part> {
    match casting.as_deref()? {
        Casting::Part(part) => Some(part),
        Casting::Alone(_) | Casting::AwaitsGroup => None,
    }
}

impl Identity {
    pub(super) fn part(&self) -> Option<&Part> {
        part_of(&self.casting)
    }

    fn is_replica(&self) -> bool {
        self.gang.is_none() && self.kind.is_some_and(OwnerKind::keeps_seats)
    }
}

/// Whether a service may yet take the running pod for its own, as when a backup is restored.
pub(super) fn is_adoptable(member: &Member) -> bool {
    let is_loose = |own: &Identity| {
        own.gang.is_none() && matches!(own.kind, None | Some(OwnerKind::ReplicaSet))
    };
    member.role == Role::Running && member.identity().is_some_and(is_loose)
}

fn find_parent(
    roster: &Roster,
    child: &Member,
    payer: Option<&Name>,
    controller: Option<&Owner>,
) -> Option<MemberId> {
    // A child that has its share cannot move to another parent's room by editing its labels.
    if let Some(uid) = payer {
        return roster.find(uid);
    }
    let inherited = |key| controller?.labels.get(key);
    let name = (child.template().parent.as_ref())
        .or(inherited(names::PARENT))
        .or(inherited(names::RUNNER_POD_LABEL))?;
    let parent = roster.store.named(child.namespace(), name)?;
    // A pod that reuses the name of the real parent is younger than the child.
    (roster[parent].fact.created_at <= child.fact.created_at).then_some(parent)
}
