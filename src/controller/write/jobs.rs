//! Writes to Jobs. They change `spec.suspend` and podgate's annotations, and nothing else.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Writer, verdict};
use crate::api::preemption::PodRef;
use crate::api::{Reservation, names};
use crate::controller::api_server::{Failure, Verb, job_path};
use crate::controller::facts::Metadata;
use crate::engine::effects::{Outcome, Suspension};
use crate::engine::facts::Mark;

/// Resumes a Job that is still at `version`, and replaces its record.
pub fn resuming_patch(version: u64, record: Option<&Reservation>) -> Value {
    json!({
        "metadata": {
            "resourceVersion": version.to_string(),
            "annotations": {
                names::SUSPENDED_ANNOTATION: null,
                names::WAITING_ANNOTATION: null,
                names::RESERVATION_ANNOTATION: record.map(Reservation::to_annotation),
            },
        },
        "spec": {"suspend": false},
    })
}

#[derive(Deserialize)]
struct Job {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Deserialize)]
struct Spec {
    suspend: Option<bool>,
}

impl Writer {
    /// A running Job's status changes all the time, so its version is read just before the write.
    pub(super) async fn suspend(&self, suspension: &Suspension) -> Result<Outcome, Failure> {
        for rehearsal in &suspension.rehearsals {
            match self.evict(rehearsal).await? {
                Outcome::Done | Outcome::Gone => {}
                outcome => return Ok(outcome),
            }
        }
        let PodRef {
            namespace, name, ..
        } = &suspension.job;
        let path = job_path(namespace, name);
        let stored = self.reader.api.find_as::<Job>(&path).await?;
        let runs = |job: &Job| {
            suspension.job.job() == Some(&job.metadata.uid) && job.spec.suspend != Some(true)
        };
        let Some(Job { metadata, .. }) = stored.filter(runs) else {
            return Ok(Outcome::Gone);
        };
        if metadata.generation != suspension.generation {
            return Ok(Outcome::Stale);
        }
        let mark = match suspension.mark {
            Mark::Queued => names::QUEUED,
            Mark::OutOfTime => names::OUT_OF_TIME,
        };
        let patch = json!({
            "metadata": {
                "resourceVersion": metadata.resource_version.to_string(),
                "annotations": {
                    names::SUSPENDED_ANNOTATION: mark,
                    names::RESERVATION_ANNOTATION: suspension.reservation.to_annotation(),
                },
            },
            "spec": {"suspend": true},
        });
        verdict::conditional(self.write(Verb::Merge, &path, &patch).await)
    }
}
