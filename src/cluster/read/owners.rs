//! Reads owners of any kind, one at a time.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use futures::StreamExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResource, APIResourceList};

use super::Reader;
use crate::api::{Frameworks, Labels, Name, names};
use crate::cluster::api_server::Failure;
use crate::cluster::facts::keys::Remark;
use crate::cluster::facts::{Metadata, shape, unwatched_owner};
use crate::cluster::paths::{self, Endpoint, escape};
use crate::engine::MAX_OWNERS;
use crate::engine::facts::{Fact, OwnerKind, OwnerRef, Pod, Reading, Unread};

const CONCURRENT_READS: usize = 8;

/// Where the kinds are served that have been asked for, by `apiVersion` and kind.
#[derive(Clone, Default)]
pub struct Served(Arc<Mutex<HashMap<(Name, Name), APIResource>>>);

impl Reader {
    /// An error may pass, so the caller tries again.
    pub async fn read_owner(
        &self,
        namespace: &Name,
        owner: &OwnerRef,
        frameworks: &Frameworks,
    ) -> Result<(Reading, Vec<Remark>), Failure> {
        let found = match self.fetch_owner(namespace, owner).await {
            Err(failure) if matches!(failure.code(), Some(403 | 405)) => Err(Unread::Forbidden),
            fetched => fetched?,
        };
        let translate = |(metadata, json): (Metadata, String)| {
            let (mut found, mut remarks) = unwatched_owner(owner.kind, &metadata);
            found.shape = shape::group::shape(owner, &json).map(Arc::new);
            if let Some(description) = frameworks.description(&owner.api_version, &owner.kind_name)
            {
                let object = serde_json::from_str(&json).unwrap_or_default();
                shape::attach(
                    description,
                    &object,
                    &shape::as_written,
                    &mut found,
                    &mut remarks,
                );
            }
            (found, remarks)
        };
        let (found, remarks) = match found.map(translate) {
            Ok((found, remarks)) => (Ok(found), remarks),
            Err(unread) => (Err(unread), Vec::new()),
        };
        Ok((
            Reading {
                namespace: namespace.clone(),
                owner: owner.clone(),
                found,
            },
            remarks,
        ))
    }

    async fn fetch_owner(
        &self,
        namespace: &str,
        owner: &OwnerRef,
    ) -> Result<Result<(Metadata, String), Unread>, Failure> {
        let malformed = |why: String| Ok(Err(Unread::Malformed(why.into())));
        // Tenants write these, and they become part of a path.
        let is_segment = |part: &str| !part.trim_matches('.').is_empty() && escape(part) == part;
        let (group, version) = match owner.api_version.split_once('/') {
            None if &*owner.kind_name == "Secret" => return Ok(Err(Unread::Forbidden)),
            None if is_segment(&owner.api_version) => ("", &*owner.api_version),
            Some((group, version)) if is_segment(group) && is_segment(version) => (group, version),
            _ => return malformed("its apiVersion is invalid".into()),
        };
        let Some(resource) = self
            .resource(&paths::discovery(group, version), owner)
            .await?
        else {
            return malformed(format!("{} serves no such kind", owner.api_version));
        };
        if owner.name.trim_matches('.').is_empty() {
            return Ok(Err(Unread::Gone));
        }
        let path = Endpoint::new(group, version, &resource.name)
            .object(resource.namespaced.then_some(namespace), &owner.name);
        Ok(
            match self
                .api
                .find(&path)
                .await?
                .map(|json| (Metadata::of(&json), json))
            {
                Some((Ok(metadata), json)) if metadata.uid == owner.uid || owner.uid.is_empty() => {
                    Ok((metadata, json))
                }
                Some((Err(error), _)) => return malformed(error.to_string()),
                _ => Err(Unread::Gone),
            },
        )
    }

    async fn resource(
        &self,
        prefix: &str,
        owner: &OwnerRef,
    ) -> Result<Option<APIResource>, Failure> {
        let served = || self.served.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (owner.api_version.clone(), owner.kind_name.clone());
        if let Some(known) = served().get(&key) {
            return Ok(Some(known.clone()));
        }
        let list = self.api.find_as::<APIResourceList>(prefix).await?;
        let mut resources = list.unwrap_or_default().resources.into_iter();
        let found = resources.find(|one| one.kind == *owner.kind_name && !one.name.contains('/'));
        served().extend(found.clone().map(|found| (key, found)));
        Ok(found)
    }

    /// What an engine that has these facts would look up, for the pods that pass `matters` and for
    /// suspended Jobs. Commands that only look send none of the engine's requests.
    pub async fn read_owners(
        &self,
        facts: &[Fact],
        frameworks: &Frameworks,
        matters: fn(&Pod) -> bool,
    ) -> Vec<Fact> {
        let (mut owners, mut templates) = (HashMap::default(), Vec::new());
        for fact in facts {
            match fact {
                Fact::PodList { pods, .. } | Fact::UnlabelledPods { pods, .. } => {
                    templates.extend(
                        pods.iter()
                            .filter(|pod| matters(pod))
                            .map(|pod| &pod.template),
                    );
                }
                Fact::Owner(uid, Some(owner)) => {
                    owners.insert(uid, &**owner);
                    templates.extend(
                        owner
                            .job
                            .iter()
                            .filter(|job| job.suspended)
                            .map(|job| &job.template),
                    );
                }
                _ => {}
            }
        }
        // Each owner with whether a queue is named below it. If not, even one that is not covered
        // is read, to say so.
        let step =
            |namespace: &Name, labels: &Labels, above: &Option<OwnerRef>, has_queue: bool| {
                let has_queue = has_queue || labels.get(names::QUEUE_LABEL).is_some();
                Some((namespace.clone(), above.clone()?, has_queue))
            };
        let first = templates
            .iter()
            .filter_map(|own| step(&own.namespace, &own.labels, &own.controller, false));
        let groups = templates.iter().filter_map(|own| {
            Some((
                own.namespace.clone(),
                (**own.scheduler_group.as_ref()?).clone(),
                true,
            ))
        });
        let (mut next, mut seen, mut readings) = (
            BTreeSet::from_iter(first.chain(groups)),
            BTreeSet::new(),
            Vec::new(),
        );
        for _ in 0..MAX_OWNERS {
            let mut unwatched = Vec::new();
            for (namespace, owner, has_queue) in std::mem::take(&mut next) {
                let is_covered = frameworks.covers(&owner.api_version, &owner.kind_name);
                if owner.kind.is_watched()
                    || owners
                        .get(&owner.uid)
                        .is_some_and(|own| own.kind == OwnerKind::Other)
                {
                    let found = owners.get(&owner.uid);
                    next.extend(
                        found.and_then(|own| {
                            step(&namespace, &own.labels, &own.controller, has_queue)
                        }),
                    );
                } else if (is_covered || !has_queue)
                    && seen.insert((namespace.clone(), owner.clone()))
                {
                    unwatched.push(async move {
                        let (reading, _) =
                            self.read_owner(&namespace, &owner, frameworks).await.ok()?;
                        (is_covered || reading.found.is_ok()).then_some((reading, has_queue))
                    });
                }
            }
            let reads = futures::stream::iter(unwatched).buffered(CONCURRENT_READS);
            for (reading, has_queue) in reads.collect::<Vec<_>>().await.into_iter().flatten() {
                let found = reading.found.as_ref().ok();
                next.extend(found.and_then(|own| {
                    step(&reading.namespace, &own.labels, &own.controller, has_queue)
                }));
                readings.push(Fact::Reading(Box::new(reading)));
            }
        }
        readings
    }
}
