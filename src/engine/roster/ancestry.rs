//! What a pod inherits from the controllers above it. A higher one overrides a lower one.

use smallvec::SmallVec;

use super::parts::{self, Casting};
use super::{Kind, Member, ReadingKey, Roster};
use crate::api::{Labels, Name, names};
use crate::engine::facts::{Owner, OwnerKind, OwnerRef, Terms, Unread};
use crate::engine::ids::MemberId;

/// Tenants write owner references, so a chain may be of any length.
pub const MAX_OWNERS: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Inherited {
    /// From the owners that only `--frameworks` makes podgate read.
    pub labels: Labels,
    pub terms: Terms,
}

/// Why a chain of owners was not followed to its top.
#[derive(Clone, Debug, PartialEq)]
pub enum Break {
    Gone(OwnerRef),
    InOtherNamespace(OwnerRef),
    /// A cycle, or too long a chain.
    Endless,
}

#[derive(Default)]
pub(super) struct Ancestry {
    pub inherited: Option<Box<Inherited>>,
    pub casting: Option<Box<Casting>>,
    /// The owners that must be looked up, the lowest first.
    pub looked_up: Vec<ReadingKey>,
    /// One of them has not been read yet, and the pod must wait for it.
    pub is_incomplete: bool,
    pub broken: Option<Break>,
}

pub(super) fn trace(roster: &Roster, id: MemberId) -> Ancestry {
    let member = &roster[id];
    let (fact, namespace) = (member.fact(), member.namespace());
    let mut ancestry = Ancestry::default();
    // A released pod keeps what it was released under.
    if member.is_released_charged() || (!fact.gated && member.kind() == Kind::Job) {
        let labels = fact
            .reservation
            .as_ref()
            .and_then(|record| record.inherited.as_deref());
        ancestry.inherited = labels.map(|labels| {
            Box::new(Inherited {
                labels: labels.clone(),
                terms: Terms::default(),
            })
        });
        ancestry.casting = parts::cast(roster, id, None).map(|cast| Box::new(cast.0));
        return ancestry;
    }

    let mut inherited = Inherited::default();
    let mut names_queue = names_queue(&fact.template.labels);
    let (mut uids, mut kinds) = (
        SmallVec::<[&Name; 4]>::new(),
        SmallVec::<[OwnerKind; 4]>::new(),
    );
    let (mut next, mut shaped) = (fact.template.controller.as_ref(), None);
    while let Some(reference) = next.take() {
        if uids.len() == MAX_OWNERS || uids.contains(&&reference.uid) {
            ancestry.broken = Some(Break::Endless);
            break;
        }
        let is_always_read = reference.is_always_read(&kinds);
        let is_covered = is_always_read
            || (roster.frameworks).covers(&reference.api_version, &reference.kind_name);
        uids.push(&reference.uid);
        kinds.push(reference.kind);

        let is_own = member.kind() == Kind::Job && uids.len() == 1;
        let owner = if reference.kind.is_watched() || is_own {
            if roster.owners().is_foreign(namespace, &reference.uid) {
                ancestry.broken = Some(Break::InOtherNamespace(reference.clone()));
            }
            roster.owners().get(namespace, &reference.uid)
        } else if is_covered {
            let key = (namespace.clone(), reference.clone());
            let found = roster.readings().get(&key);
            ancestry.looked_up.push(key);
            // A running pod is charged as soon as its queue is known.
            ancestry.is_incomplete = found.is_none() && (fact.gated || !names_queue);
            if matches!(found, Some(Err(Unread::Gone))) {
                ancestry.broken = Some(Break::Gone(reference.clone()));
            }
            found.and_then(|found| found.as_ref().ok())
        } else {
            // It is read only to tell its author that its queue label has no effect.
            if fact.gated && !names_queue && &*reference.kind_name != "Secret" {
                ancestry
                    .looked_up
                    .push((namespace.clone(), reference.clone()));
            }
            None
        };
        if let Some(owner) = owner.filter(|_| is_covered) {
            names_queue |= self::names_queue(&owner.labels);
            inherited.add(owner, !is_always_read);
            shaped = owner
                .shape
                .as_deref()
                .map(|shape| (reference, shape))
                .or(shaped);
            next = above(roster, owner);
        }
    }
    let group = parts::scheduler_group(roster, member).filter(|_| fact.gated && shaped.is_none());
    if let Some(reference) = group {
        let key = (namespace.clone(), reference.clone());
        match roster.readings().get(&key) {
            None => ancestry.is_incomplete = true,
            Some(Ok(found)) => shaped = found.shape.as_deref().map(|shape| (reference, shape)),
            Some(Err(Unread::Gone)) => ancestry.casting = Some(Box::new(Casting::AwaitsGroup)),
            Some(Err(_)) => {}
        }
        ancestry.looked_up.push(key);
    }
    let cast = parts::cast(roster, id, shaped).filter(|_| ancestry.casting.is_none());
    if let Some((casting, room)) = cast {
        let reserve = &mut inherited.terms.reserve_for_children;
        if let Some(room) = room.filter(|_| reserve.is_empty()) {
            reserve.clone_from(room);
        }
        ancestry.casting = Some(Box::new(casting));
    }
    let is_empty = inherited.labels.is_empty() && inherited.terms == Terms::default();
    ancestry.inherited = (!is_empty).then(|| Box::new(inherited));
    ancestry
}

/// The owner's controller or, if a pod owns it, that pod's.
fn above<'a>(roster: &'a Roster, owner: &'a Owner) -> Option<&'a OwnerRef> {
    owner.controller.as_ref().or_else(|| {
        let pod = roster
            .store
            .named(&owner.namespace, owner.owning_pod.as_ref()?)?;
        roster[pod].template().controller.as_ref()
    })
}

pub(super) fn controllers<'a>(
    roster: &'a Roster,
    member: &'a Member,
) -> impl Iterator<Item = &'a OwnerRef> {
    let next = move |lower: &&'a OwnerRef| {
        let owner = match lower.kind.is_watched() {
            true => roster.owners().get(member.namespace(), &lower.uid),
            false => (roster
                .readings()
                .get(&(member.namespace().clone(), (*lower).clone()))?
                .as_ref())
            .ok(),
        };
        above(roster, owner?)
    };
    std::iter::successors(member.template().controller.as_ref(), next).take(MAX_OWNERS)
}

fn names_queue(labels: &Labels) -> bool {
    (labels.get(names::QUEUE_LABEL)).is_some_and(|name| !name.is_empty())
}

impl Inherited {
    fn add(&mut self, owner: &Owner, with_labels: bool) {
        if with_labels {
            self.labels = self.labels.iter().chain(&owner.labels).cloned().collect();
        }
        let (own, higher) = (&mut self.terms, &owner.terms);
        own.preemptible = higher.preemptible.or(own.preemptible);
        if !higher.reserve_for_children.is_empty() {
            own.reserve_for_children = higher.reserve_for_children.clone();
        }
    }
}

/// The pod's own label, or else that of its highest controller which has it.
pub(super) fn label<'a>(roster: &'a Roster, member: &'a Member, key: &str) -> Option<&'a Name> {
    let of_owner = |uid| {
        roster
            .owners()
            .get(member.namespace(), uid)?
            .labels
            .get(key)
    };
    let own = (member.template().labels.get(key)).filter(|value| !value.is_empty());
    own.or_else(|| member.inherited_labels()?.get(key))
        .or_else(|| of_owner(member.owner()))
        .or_else(|| of_owner(member.controller()?))
}
