//! Fresh reads, for conclusions that watches racing each other cannot support.

use super::{Found, Writer};
use crate::api::{Name, kueue, names};
use crate::cluster::api_server::Failure;
use crate::cluster::facts::{Kind, Object};
use crate::engine::MAX_OWNERS;
use crate::engine::effects::{Exemption, Outcome};
use crate::engine::facts::{Fact, OwnerRef, Reading};

impl Writer {
    pub(super) async fn look_up(
        &self,
        namespace: &Name,
        owner: &OwnerRef,
    ) -> Result<Found, Failure> {
        let Some(kind) = Kind::of_owner(owner.kind).filter(|_| owner.kind.is_watched()) else {
            let (reading, remarks) = self
                .reader
                .read_owner(namespace, owner, &self.frameworks)
                .await?;
            return Ok(Found::Unwatched(reading, remarks));
        };
        let found = self.reader.get(kind, Some(namespace), &owner.name).await?;
        let found = found.filter(|object| object.identity.uid == owner.uid);
        Ok(found.map_or(Found::Nothing, Found::Watched))
    }

    pub(super) async fn confirm(
        &self,
        namespace: &Name,
        exemption: &Exemption,
    ) -> Result<Outcome, Failure> {
        let holds = match exemption {
            Exemption::OptedOut => {
                let stored = self.reader.get(Kind::Namespace, None, namespace).await?;
                !stored.is_some_and(|namespace| namespace.is_opted_in())
            }
            Exemption::NoQueue { controller } => {
                !self.has_queue(namespace, controller.clone()).await?
            }
        };
        Ok(if holds { Outcome::Done } else { Outcome::Stale })
    }

    async fn has_queue(
        &self,
        namespace: &Name,
        mut controller: Option<OwnerRef>,
    ) -> Result<bool, Failure> {
        let mut lower = Vec::new();
        for _ in 0..MAX_OWNERS {
            let Some(reference) = controller.filter(|owner| {
                owner.is_always_read(&lower)
                    || self.frameworks.covers(&owner.api_version, &owner.kind_name)
            }) else {
                break;
            };
            let owner = match self.look_up(namespace, &reference).await? {
                Found::Watched(Object {
                    fact: Some(Fact::Owner(_, Some(owner))),
                    ..
                }) => *owner,
                Found::Unwatched(
                    Reading {
                        found: Ok(owner), ..
                    },
                    _,
                ) => owner,
                _ => break,
            };
            lower.push(reference.kind);
            if owner.labels.get(names::QUEUE_LABEL).is_some() {
                return Ok(true);
            }
            controller = owner.controller;
        }
        let kind = Kind::Queue(kueue::Kind::LocalQueue);
        let default = self.reader.get(kind, Some(namespace), names::DEFAULT_NAME);
        Ok(default.await?.is_some())
    }
}
