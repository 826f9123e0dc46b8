//! Whom a pod belongs to: its top controller, its gang and its parent.

use std::time::Duration;

use super::{PodId, Stage};
use crate::api::{Name, names};
use crate::engine::State;
use crate::engine::facts::{Owner, OwnerKind, OwnerRef};
use crate::engine::requests::Task;

/// How long the owner's watch gets to catch up before the owner is read directly.
const LOOK_UP_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    /// See [`Seat::owner`](crate::api::preemption::Seat::owner).
    pub owner: Name,
    /// `None` for a pod that is its own owner.
    pub kind: Option<OwnerKind>,
    /// Of the pod's ReplicaSet.
    pub revision: u64,
    pub gang: Option<Name>,
    pub parent: Option<PodId>,
}

impl OwnerKind {
    /// Whether every cluster serves the kind, so that an owner that is not seen does not exist.
    pub fn is_watched(self) -> bool {
        !matches!(self, Self::Runner | Self::Other)
    }
}

impl State {
    pub fn identify(&mut self, id: PodId) {
        let identity = match self.find_identity(id) {
            Ok(identity) => identity,
            // An owner that goes away does not change who its pods are.
            Err(_) if self.pods[id].identity.is_some() => return,
            Err(owner) => {
                let namespace = self.pods[id].namespace().clone();
                self.awaited_owners
                    .entry(owner.uid.clone())
                    .or_default()
                    .insert(id);
                let task = Task::LookUpOwner(namespace, owner);
                return self.outbox.submit_at(task, self.now + LOOK_UP_AFTER);
            }
        };
        let pod = &mut self.pods[id];
        let first = pod.identity.is_none();
        if first && pod.fact.gated && identity.kind.is_some() {
            self.work.newcomers.push(id);
        }
        pod.identity = Some(identity);
    }

    /// The error is the owner that has not been seen yet.
    fn find_identity(&self, id: PodId) -> Result<Identity, OwnerRef> {
        let pod = &self.pods[id];
        let template = &pod.fact.template;
        let read = |owner: &OwnerRef| -> Result<Option<&Owner>, OwnerRef> {
            match self.owners.get(&owner.uid) {
                None if owner.kind.is_watched() && !pod.owner_missing => Err(owner.clone()),
                found => Ok(found),
            }
        };
        let direct = template
            .controller
            .as_ref()
            .map(read)
            .transpose()?
            .flatten();
        let above = direct.filter(|owner| owner.kind == OwnerKind::ReplicaSet);
        let above = above.and_then(|owner| owner.controller.as_ref());
        above.map(read).transpose()?;
        let top = above.or(template.controller.as_ref());

        let group: Option<Name> = template
            .group
            .as_ref()
            .map(|group| format!("{}/{}", template.namespace, group.name).into());
        let job_gang = top.filter(|_| direct.is_some_and(|owner| owner.gang));
        let owner = top
            .map(|top| &top.uid)
            .or(group.as_ref())
            .unwrap_or(&pod.fact.uid);
        Ok(Identity {
            owner: owner.clone(),
            kind: top
                .map(|top| top.kind)
                .or(group.as_ref().map(|_| OwnerKind::Other)),
            revision: direct.map_or(0, |owner| owner.revision),
            gang: group.or(job_gang.map(|job| job.uid.clone())),
            parent: self.find_parent(id, direct),
        })
    }

    fn find_parent(&self, id: PodId, controller: Option<&Owner>) -> Option<PodId> {
        let pod = &self.pods[id];
        // A child that has its share cannot move to another parent's room by editing its labels.
        let grant = match pod.stage {
            Stage::Placed(_) | Stage::Running => pod.grant.as_ref(),
            _ => pod.fact.reservation.as_ref().filter(|_| !pod.fact.gated),
        };
        if let Some(share) = grant.and_then(|grant| grant.from_parent.as_ref()) {
            return self.pods.find(&share.parent).filter(|parent| *parent != id);
        }
        let inherited = |key| controller?.labels.get(key);
        let name = pod.fact.template.parent.as_ref();
        let name = name
            .or(inherited(names::PARENT))
            .or(inherited(names::RUNNER_POD_LABEL))?;
        let parent = self.pods.named(pod.namespace(), name)?;
        // A pod that reuses the name of the real parent is younger than the child.
        (parent != id && self.pods[parent].fact.created_at <= pod.fact.created_at).then_some(parent)
    }

    /// The pod's own label, or else its top controller's, or else its direct controller's.
    pub fn label(&self, id: PodId, key: &str) -> Option<&Name> {
        let pod = &self.pods[id];
        let of_owner = |uid: &Name| self.owners.get(uid)?.labels.get(key);
        let template = &pod.fact.template;
        let own = template.labels.get(key).filter(|value| !value.is_empty());
        own.or_else(|| of_owner(pod.owner()))
            .or_else(|| of_owner(&template.controller.as_ref()?.uid))
    }

    /// Whether the pod relies on an owner for its queue, and that owner has been deleted.
    pub fn has_lost_its_queue(&self, id: PodId) -> bool {
        let pod = &self.pods[id];
        let kind = pod.identity.as_ref().and_then(|identity| identity.kind);
        kind.is_some_and(OwnerKind::is_watched)
            && !self.owners.contains_key(pod.owner())
            && self.label(id, names::QUEUE_LABEL).is_none()
    }
}
