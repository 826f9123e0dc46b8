//! Carries out the engine's requests, and says what came of each.

mod complaints;
mod events;
mod jobs;
mod lookups;
mod pods;

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tracing::{debug, warn};

pub use complaints::Complaints;
pub use events::{Event, Events, REMINDER};

use super::observe::Metrics;
use crate::api::preemption::Preemption;
use crate::api::usage::{self, Checkpoint};
use crate::api::{Frameworks, names};
use crate::cluster::api_server::{Failure, Verb};
use crate::cluster::facts::keys::Remark;
use crate::cluster::facts::{Kind, Object};
use crate::cluster::read::Reader;
use crate::cluster::retry::jittered;
use crate::cluster::verdict;
use crate::engine::effects::{Effect, Outcome, Record};
use crate::engine::facts::Reading;
use crate::engine::printable;

/// A request that gets no answer keeps its slot this long, or for its `Retry-After`. That slows
/// all writes while the API server is down or throttling.
const COOL_DOWN: Duration = Duration::from_secs(1);

/// Its reader has connections of its own, so writes never queue behind lists.
pub struct Writer {
    pub reader: Reader,
    pub metrics: Arc<Metrics>,
    pub frameworks: Frameworks,
    pub complaints: Complaints,
}

pub struct Answer {
    pub outcome: Outcome,
    pub found: Found,
}

/// What a look-up has brought.
pub enum Found {
    Nothing,
    Watched(Object),
    Unwatched(Reading, Vec<Remark>),
}

impl Writer {
    pub async fn carry_out(&self, effect: &Effect) -> Answer {
        let mut found = Found::Nothing;
        let (action, outcome) = match effect {
            Effect::Release(release) if release.pod.job().is_some() => {
                ("resume", self.release(release).await)
            }
            Effect::Release(release) => ("release", self.release(release).await),
            Effect::Adopt { pod, reservation } => ("adopt", self.adopt(pod, reservation).await),
            Effect::Evict(eviction) => ("evict", self.evict(eviction).await),
            Effect::Suspend(suspension) => ("suspend", self.suspend(suspension).await),
            Effect::Hasten { pod, grace } => ("evict", self.hasten(pod, *grace).await),
            Effect::Explain {
                pod,
                version,
                text,
                marks,
            } => ("explain", self.explain(pod, *version, text, *marks).await),
            Effect::SaveRecord(record) => ("record", self.save_record(record).await),
            Effect::DeleteRecord(name) => ("record", self.delete_record(name).await),
            Effect::LookUpOwner { namespace, owner } => {
                let answer = self.look_up(namespace, owner).await;
                (
                    "look_up",
                    answer.map(|answer| found = answer).map(|()| Outcome::Done),
                )
            }
            Effect::Confirm {
                namespace,
                exemption,
            } => ("look_up", self.confirm(namespace, exemption).await),
        };
        let outcome = self.conclude(action, subject(effect), outcome).await;
        Answer { outcome, found }
    }

    pub async fn publish(&self, event: &Event) -> Outcome {
        let (path, body) = event.request();
        let outcome = match self.write(Verb::Create, &path, &body).await {
            // An earlier leader has said it, or the namespace is on its way out.
            Err(failure) if matches!(failure.code(), Some(404 | 409)) => Ok(Outcome::Done),
            written => verdict::plain(written),
        };
        self.conclude("event", (&event.namespace, &event.regarding.name), outcome)
            .await
    }

    pub async fn patch_status(&self, namespace: &str, path: &str, status: Value) -> Outcome {
        let patch = json!({"status": status});
        let outcome = verdict::plain(self.write(Verb::Merge, path, &patch).await);
        self.conclude("status", (namespace, path), outcome).await
    }

    /// Without a checkpoint, the stored one is deleted.
    pub async fn save_checkpoint(&self, queue: &str, checkpoint: Option<Checkpoint>) -> Outcome {
        let path = self.reader.catalog.object(Kind::Usage, None, queue);
        let outcome = match checkpoint {
            Some(spec) => {
                let metadata = json!({"name": queue});
                let object = json!({"apiVersion": usage::API_VERSION, "kind": usage::KIND, "metadata": metadata, "spec": spec});
                self.apply(&path, &object).await
            }
            None => verdict::plain(self.write(Verb::Delete, &path, &json!({})).await),
        };
        self.conclude("checkpoint", ("", queue), outcome).await
    }

    async fn save_record(&self, record: &Record) -> Result<Outcome, Failure> {
        let mut object = Preemption::new(&record.name, record.spec.clone());
        object.status = Some(record.status.clone());
        // A new field would be refused under the CRD of an earlier release.
        if !record.short_flavors.is_empty() {
            let marks = (
                names::SHORT_FLAVORS_ANNOTATION.into(),
                json!(record.short_flavors).to_string(),
            );
            object.metadata.annotations = Some([marks].into());
        }
        self.apply(&self.record_path(&record.name), &object).await
    }

    async fn apply(&self, path: &str, object: &impl serde::Serialize) -> Result<Outcome, Failure> {
        match self
            .write(Verb::Apply, &format!("{path}?force=true"), object)
            .await
        {
            // Not the object but its CRD is missing.
            Err(failure) if failure.code() == Some(404) => {
                Ok(Outcome::Refused(failure.to_string()))
            }
            written => verdict::plain(written),
        }
    }

    async fn delete_record(&self, name: &str) -> Result<Outcome, Failure> {
        let path = self.record_path(name);
        verdict::plain(self.write(Verb::Delete, &path, &json!({})).await)
    }

    fn record_path(&self, name: &str) -> String {
        self.reader.catalog.object(Kind::Preemption, None, name)
    }

    async fn write(
        &self,
        verb: Verb,
        path: &str,
        body: &impl serde::Serialize,
    ) -> Result<(), Failure> {
        self.reader.api.write(verb, path, body).await.map(drop)
    }

    async fn conclude(
        &self,
        action: &'static str,
        (namespace, object): (&str, &str),
        outcome: Result<Outcome, Failure>,
    ) -> Outcome {
        let asked = outcome
            .as_ref()
            .map_or_else(Failure::retry_after, |_| Duration::ZERO);
        let outcome = outcome.unwrap_or_else(|failure| Outcome::Unknown(failure.to_string()));
        self.metrics.request_finished(action, &outcome);
        let complaint = match &outcome {
            Outcome::Refused(error) => Some(("a request was refused", error)),
            Outcome::Unknown(error) => Some(("a request got no clear answer", error)),
            _ => None,
        };
        match complaint.filter(|_| self.complaints.admit(namespace, Instant::now())) {
            Some((what, error)) => warn!(
                action,
                namespace,
                object,
                error = printable(error),
                "{what}"
            ),
            None => debug!(
                action,
                namespace,
                object,
                ?outcome,
                "a request has finished"
            ),
        }
        if matches!(outcome, Outcome::Unknown(_)) {
            tokio::time::sleep(jittered(COOL_DOWN).max(asked)).await;
        }
        outcome
    }
}

/// Its namespace and name.
fn subject(effect: &Effect) -> (&str, &str) {
    match effect {
        Effect::SaveRecord(record) => ("", &record.name),
        Effect::DeleteRecord(name) => ("", name),
        Effect::LookUpOwner { namespace, owner } => (namespace, &owner.name),
        Effect::Confirm { namespace, .. } => (namespace, namespace),
        _ => effect
            .subject()
            .map_or(("", ""), |pod| (&pod.namespace, &pod.name)),
    }
}
