//! From the watches to the engine.

use std::time::Instant;

use tracing::{debug, error, info, warn};

use super::Session;
use super::versions::LookUp;
use crate::api::{Name, Time};
use crate::cluster::facts::{Kind, Object};
use crate::cluster::read::{Change, Listing, Update};
use crate::controller::observe::warnings;
use crate::controller::write::Found;
use crate::engine::facts::{Fact, OwnerRef};

impl Session {
    /// Returns whether the update calls for a pass, which a node's heartbeat does not. Fails with
    /// the cause if the engine must be discarded.
    pub(super) fn take_in(&mut self, now: Time, update: Update) -> Result<bool, String> {
        let (kind, mut calls_for_pass) = (update.kind, true);
        let position = match update.change {
            Change::Put(object) => {
                let version = object.identity.version;
                let changed = self.put(now, kind, &kind.key(&object.identity), object);
                calls_for_pass = !matches!(kind, Kind::Item(_)) || changed > Some(0);
                version
            }
            Change::Delete(object) => {
                self.waiters.leave(&object.identity, Instant::now());
                self.remove(now, kind, &kind.key(&object.identity));
                object.identity.version
            }
            Change::Bookmark(version) => version,
            Change::List { listing, is_check } => {
                let version = listing.version;
                let versions = self.versions.entry(kind).or_default();
                let is_older = |object: &Object| {
                    versions.has_gone_back(
                        &kind.key(&object.identity),
                        object.identity.version,
                        version,
                    )
                };
                if kind != Kind::Pod && listing.objects.iter().any(is_older) {
                    return Err("the cluster has gone back to an earlier state".into());
                }
                if let Kind::Item(kind) = kind {
                    self.engine
                        .handle(now, Fact::Readable(kind, !listing.is_unavailable));
                }
                if kind == Kind::Usage {
                    self.checkpoints.note_listing(&listing)?;
                }
                let changed = self.replace(now, kind, listing);
                if is_check && changed > 0 {
                    warn!(
                        kind = kind.name(),
                        changed, "a watch had missed changes; mended"
                    );
                    self.context.metrics.drift_mended(kind, changed);
                }
                self.unlisted.retain(|other| *other != kind);
                if self.failing.extract_if(.., |other| other.0 == kind).count() > 0 {
                    info!(kind = kind.name(), "it can be read again");
                }
                version
            }
            Change::Failing(cause) => {
                match self.failing.iter_mut().find(|other| other.0 == kind) {
                    Some(known) => known.1 = cause,
                    None => {
                        error!(cause, "not deciding");
                        self.failing.push((kind, cause));
                    }
                }
                if kind == Kind::Pod {
                    self.context.health.note_outage(now);
                }
                return Ok(true);
            }
            Change::Void(cause) => return Err(cause),
        };
        self.versions.entry(kind).or_default().advance(position);
        for fact in update.unlabelled {
            self.engine.handle(now, fact);
        }
        Ok(calls_for_pass)
    }

    pub(super) fn take_in_owner(&mut self, now: Time, wanted: &OwnerRef, found: Found) {
        let found = match found {
            Found::Nothing => None,
            Found::Watched(owner) => Some(owner),
            Found::Unwatched(reading, remarks) => {
                for event in warnings::remarks(&reading.namespace, wanted, &remarks) {
                    self.events.push(event);
                }
                return self.tell(now, Some(Fact::Reading(Box::new(reading))));
            }
        };
        if let (Some(kind), Some(owner)) = (Kind::of_owner(wanted.kind), found) {
            let versions = self.versions.entry(kind).or_default();
            match versions.judge(&wanted.uid, owner.identity.version) {
                LookUp::Outdated => return,
                LookUp::Deleted => {}
                LookUp::Current => {
                    versions.admit(&wanted.uid, owner.identity.version);
                    self.warnings.put(kind, &wanted.uid, &owner);
                    return self.tell(now, owner.fact);
                }
            }
        }
        // A pod may name the UID of a live owner under a wrong name. That must not erase the owner.
        if !self
            .versions
            .values()
            .any(|versions| versions.knows(&wanted.uid))
        {
            self.tell(now, Some(Fact::Owner(wanted.uid.clone(), None)));
        }
    }

    /// Returns how many objects differed.
    fn replace(&mut self, now: Time, kind: Kind, listing: Listing) -> usize {
        if kind == Kind::Pod {
            self.warnings.replace_pods(&listing.objects);
            self.waiters.replace_pods(&listing.objects, Instant::now());
            let facts = listing.into_facts(kind).into_iter();
            return facts.map(|fact| self.engine.handle(now, fact)).sum();
        }
        let keys: Vec<Name> = (listing.objects.iter().map(|o| kind.key(&o.identity))).collect();
        let versions = self.versions.entry(kind).or_default();
        let missing = versions.missing_from(&keys, listing.version);
        for key in &missing {
            self.waiters.remove(key, Instant::now());
            self.remove(now, kind, key);
        }
        let listed = keys.iter().zip(listing.objects);
        let news =
            listed.map(|(key, object)| usize::from(self.put(now, kind, key, object).is_some()));
        missing.len() + news.sum::<usize>()
    }

    /// `None` if this version is known. Otherwise, how many pods or items it has changed.
    fn put(&mut self, now: Time, kind: Kind, key: &Name, object: Object) -> Option<usize> {
        let versions = self.versions.entry(kind).or_default();
        if kind != Kind::Pod && !versions.admit(key, object.identity.version) {
            return None;
        }
        self.warnings.put(kind, key, &object);
        self.statuses.put(kind, key, &object);
        if kind == Kind::Usage {
            self.checkpoints.put(key, &object);
        }
        self.waiters.put(kind, &object, Instant::now());
        note_arrival(&object);
        Some(object.fact.map_or(0, |fact| self.engine.handle(now, fact)))
    }

    fn remove(&mut self, now: Time, kind: Kind, key: &Name) {
        self.versions.entry(kind).or_default().forget(key);
        self.warnings.remove(kind, key);
        self.statuses.remove(kind, key);
        if kind == Kind::Usage {
            self.checkpoints.remove(key);
        }
        self.tell(now, kind.gone(key));
    }

    fn tell(&mut self, now: Time, fact: Option<Fact>) {
        if let Some(fact) = fact {
            self.engine.handle(now, fact);
        }
    }
}

/// A pod or a job has no reason for its first two seconds.
fn note_arrival(object: &Object) {
    let is_new = match &object.fact {
        Some(Fact::Pod(pod)) => pod.gated && pod.waiting.is_none(),
        Some(Fact::Owner(_, Some(owner))) => owner
            .job
            .as_ref()
            .is_some_and(|job| job.mark.is_some() && job.waiting.is_none()),
        _ => false,
    };
    if is_new {
        let id = &object.identity;
        debug!(workload = %format_args!("{}/{}", id.namespace, id.name), "arrived");
    }
}
