//! Elects the one replica that decides.
//!
//! The leader-election crates report "leader or not", judged by comparing one machine's clock with
//! another's timestamp. Fencing needs a deadline that runs from the moment a renewal was *sent*, on
//! the holder's own clock, and that passes without any task having to notice.
//!
//! ```text
//! renewal sent      fence closes         writes have timed out    others may take over
//!      |--- validity ---|--- write time-out ---|------- margin -------|
//! ```

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use super::observe::Health;
use crate::api::Time;
use crate::api::names::{LEASE, NOT_DECIDING_ANNOTATION};
use crate::cluster::api_server::{ApiServer, Failure, Verb};
use crate::cluster::fence::{Fence, Moment};
use crate::cluster::paths;
use crate::cluster::retry::{Backoff, jittered};

const POLL: Duration = Duration::from_millis(500);
/// A term that was shorter says little about the outage before it.
const TELLING_TERM: Duration = Duration::from_secs(30);

/// How a lease's duration is divided.
#[derive(Clone, Copy)]
pub struct Timing(pub Duration);

impl Timing {
    /// In seconds. A Lease that claims more is not a replica's.
    pub const LONGEST: u64 = 300;

    pub fn write_timeout(self) -> Duration {
        self.0 / 3
    }

    fn validity(self) -> Duration {
        self.0 * 8 / 15
    }

    fn renewal(self) -> Duration {
        self.validity() / 4
    }
}

pub struct Election {
    api: ApiServer,
    namespace: String,
    pub identity: String,
    timing: Timing,
    annotations: BTreeMap<String, String>,
}

/// The lease as this replica last wrote it.
pub struct Term {
    lease: Lease,
    pub fence: Fence,
    /// Until when the last holder could write.
    pub last_contact: Time,
    /// When the last holder last renewed the lease, however short its term.
    pub last_renewal: Time,
}

/// Another holder's record, and when it was first seen. Only its changing shows life.
struct Sighting {
    version: Option<String>,
    since: Instant,
    duration: Duration,
}

impl Election {
    pub fn new(api: ApiServer, namespace: &str, timing: Timing) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| LEASE.into());
        Self {
            api: api.with_timeout(timing.validity() / 2),
            namespace: namespace.into(),
            identity: format!("{host}_{}_{:08x}", std::process::id(), fastrand::u32(..)),
            timing,
            annotations: BTreeMap::new(),
        }
    }

    /// Puts an annotation on the lease whenever this replica takes it.
    pub fn announcing(mut self, key: &str, value: String) -> Self {
        self.annotations.insert(key.into(), value);
        self
    }

    /// Waits for the lease. Writes of an earlier term of this process must have timed out.
    pub async fn acquire(&self) -> Term {
        let mut sighting = None;
        let mut backoff = Backoff::default();
        loop {
            match self.try_acquire(&mut sighting).await {
                Ok(Some(term)) => return term,
                Err(failure) if failure.code() != Some(409) => {
                    let (namespace, error) = (self.namespace.as_str(), failure.to_string());
                    warn!(namespace, error, "cannot reach the Lease");
                    backoff.pause_at_least(failure.retry_after()).await;
                }
                _ => {
                    backoff = Backoff::default();
                    sleep(jittered(POLL)).await;
                }
            }
        }
    }

    async fn try_acquire(&self, sighting: &mut Option<Sighting>) -> Result<Option<Term>, Failure> {
        let stored = self.read().await?;
        // A deleted Lease changes nothing: its last holder may not have noticed yet.
        if let Some(lease) = &stored {
            let version = &lease.metadata.resource_version;
            match holder(lease).filter(|holder| *holder != self.identity) {
                None => *sighting = None,
                Some(_) if sighting.as_ref().is_some_and(|s| s.version == *version) => {}
                Some(leader) => {
                    if sighting.is_none() {
                        info!(leader, "standing by");
                    }
                    let seconds = lease.spec.as_ref().and_then(|s| s.lease_duration_seconds);
                    let seconds = seconds
                        .and_then(|seconds| seconds.try_into().ok())
                        .filter(|seconds| *seconds <= Timing::LONGEST);
                    *sighting = Some(Sighting {
                        version: version.clone(),
                        since: Instant::now(),
                        duration: seconds.map_or(self.timing.0, Duration::from_secs),
                    });
                }
            }
        }
        if (sighting.as_ref()).is_some_and(|seen| seen.since.elapsed() < seen.duration) {
            return Ok(None);
        }

        let mut lease = stored.unwrap_or_default();
        let last_contact = last_contact(&lease).unwrap_or_default();
        let last_renewal = renewed_at(&lease).unwrap_or_default();
        annotate(&mut lease, None);
        lease.metadata.name = Some(LEASE.into());
        lease
            .metadata
            .annotations
            .get_or_insert_default()
            .extend(self.annotations.clone());
        let spec = lease.spec.get_or_insert_default();
        spec.holder_identity = Some(self.identity.clone());
        spec.lease_duration_seconds = Some(self.timing.0.as_secs_f64().ceil() as i32);
        spec.acquire_time = Some(MicroTime(jiff::Timestamp::now()));
        spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        let sent = Moment::now();
        Ok(Some(Term {
            lease: self.write(lease).await?,
            fence: Fence::new(sent, self.timing.validity()),
            last_contact,
            last_renewal,
        }))
    }

    /// Renews the lease until it is lost. A stalled decision loop lets it go.
    pub async fn keep(&self, term: &mut Term, health: &Health) {
        let (mut pause, mut has_failed) = (self.timing.renewal(), false);
        loop {
            sleep(pause).await;
            if !term.fence.is_open() || !health.is_alive() {
                return term.fence.close();
            }
            pause = self.timing.renewal();
            let sent = Moment::now();
            annotate(&mut term.lease, health.obstacle());
            let written = self.write(term.lease.clone()).await;
            if std::mem::replace(&mut has_failed, written.is_err()) || has_failed {
                health.note_outage(renewed_at(&term.lease).unwrap_or_default());
            }
            match written {
                Ok(lease) => {
                    term.lease = lease;
                    term.fence.extend(sent);
                    continue;
                }
                Err(failure) => warn!(error = failure.to_string(), "cannot renew the Lease"),
            }
            pause = jittered(pause / 4);
            // An earlier renewal may have landed with its answer lost.
            match self.read().await {
                Ok(Some(lease)) if version(&lease) < version(&term.lease) => {
                    warn!("the Lease has gone back to an earlier state, as when etcd is restored");
                    return term.fence.close();
                }
                Ok(Some(lease)) if holder(&lease) == Some(&self.identity) => term.lease = lease,
                Ok(_) => return term.fence.close(),
                Err(_) => {}
            }
        }
    }

    /// Lets another replica take over at once. No write may be under way.
    pub async fn resign(&self) -> Result<(), Failure> {
        let attempt = async || {
            let stored = self.read().await?;
            if let Some(mut lease) = stored.filter(|lease| holder(lease) == Some(&self.identity)) {
                lease.spec.get_or_insert_default().holder_identity = None;
                self.write(lease).await?;
            }
            Ok::<_, Failure>(())
        };
        match attempt().await {
            // The last renewal was still on its way.
            Err(failure) if failure.code() == Some(409) => attempt().await,
            result => result,
        }
    }

    fn collection(&self) -> String {
        paths::collection::<Lease>(Some(&self.namespace))
    }

    async fn read(&self) -> Result<Option<Lease>, Failure> {
        let path = format!("{}/{LEASE}", self.collection());
        self.api.find_as(&path).await
    }

    /// Conditional on the version that was read.
    async fn write(&self, mut lease: Lease) -> Result<Lease, Failure> {
        lease.metadata.managed_fields = None;
        lease.spec.get_or_insert_default().renew_time = Some(MicroTime(jiff::Timestamp::now()));
        let (verb, path) = match lease.metadata.resource_version {
            Some(_) => (Verb::Replace, format!("{}/{LEASE}", self.collection())),
            None => (Verb::Create, self.collection()),
        };
        let stored = self.api.write(verb, &path, &lease).await?;
        serde_json::from_slice(&stored).map_err(Failure::no_answer)
    }
}

fn holder(lease: &Lease) -> Option<&str> {
    let holder = lease.spec.as_ref()?.holder_identity.as_deref();
    holder.filter(|holder| !holder.is_empty())
}

fn version(lease: &Lease) -> Option<u64> {
    lease.metadata.resource_version.as_ref()?.parse().ok()
}

fn renewed_at(lease: &Lease) -> Option<Time> {
    Some(lease.spec.as_ref()?.renew_time.as_ref()?.0.into())
}

fn last_contact(lease: &Lease) -> Option<Time> {
    let acquired: Time = lease.spec.as_ref()?.acquire_time.as_ref()?.0.into();
    renewed_at(lease).filter(|renewed| renewed.since(acquired) >= TELLING_TERM)
}

fn annotate(lease: &mut Lease, obstacle: Option<String>) {
    let annotations = lease.metadata.annotations.get_or_insert_default();
    match obstacle {
        Some(obstacle) => annotations.insert(NOT_DECIDING_ANNOTATION.into(), obstacle),
        None => annotations.remove(NOT_DECIDING_ANNOTATION),
    };
}
