//! Fresh reads, for conclusions that watches racing each other cannot support.

use super::Writer;
use crate::api::{kueue, names};
use crate::controller::api_server::Failure;
use crate::controller::facts::{Kind, Object};
use crate::engine::effects::{Exemption, Outcome};
use crate::engine::facts::{Fact, OwnerRef};

/// A ReplicaSet and its Deployment. Tenants write owner references, so there may be a cycle.
const MAX_OWNERS: usize = 2;

impl Writer {
    pub(super) async fn look_up(
        &self,
        namespace: &str,
        owner: &OwnerRef,
    ) -> Result<Option<Object>, Failure> {
        let Some(kind) = Kind::of_owner(owner.kind) else {
            return Ok(None);
        };
        let found = match self.reader.get(kind, Some(namespace), &owner.name).await {
            Err(failure) if kind.is_optional() && failure.code() == Some(403) => None,
            found => found?,
        };
        Ok(found.filter(|object| object.identity.uid == owner.uid))
    }

    pub(super) async fn confirm(
        &self,
        namespace: &str,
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
        namespace: &str,
        mut controller: Option<OwnerRef>,
    ) -> Result<bool, Failure> {
        for _ in 0..MAX_OWNERS {
            let Some(reference) = controller else { break };
            let found = self.look_up(namespace, &reference).await?;
            let Some(Fact::Owner(_, Some(owner))) = found.and_then(|object| object.fact) else {
                break;
            };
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
