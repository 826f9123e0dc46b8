//! Writes to jobs of any kind. They change `suspend` and podgate's annotations, and nothing else.

use serde_json::{Value, json};

use super::Writer;
use crate::api::names;
use crate::api::preemption::PodRef;
use crate::cluster::api_server::{Failure, Verb};
use crate::cluster::facts::Metadata;
use crate::cluster::patches::switching_patch;
use crate::cluster::verdict;
use crate::engine::effects::{Outcome, Suspension};
use crate::engine::facts::Mark;

impl Writer {
    pub(super) fn suspend_field(&self, job: &PodRef) -> &'static str {
        let (api_version, kind) = job.kind();
        self.frameworks.suspend_field(api_version, kind)
    }

    /// A running Job's status changes all the time, so its version is read just before the write.
    pub(super) async fn suspend(&self, suspension: &Suspension) -> Result<Outcome, Failure> {
        for rehearsal in &suspension.rehearsals {
            match self.evict(rehearsal).await? {
                Outcome::Done | Outcome::Gone => {}
                outcome => return Ok(outcome),
            }
        }
        let (path, field) = (
            self.path(&suspension.job),
            self.suspend_field(&suspension.job),
        );
        let Some(json) = self.reader.api.find(&path).await? else {
            return Ok(Outcome::Gone);
        };
        let metadata = Metadata::of(&json).map_err(Failure::no_answer)?;
        let stored: Value = serde_json::from_str(&json).map_err(Failure::no_answer)?;
        if suspension.job.job() != Some(&metadata.uid)
            || stored.pointer(field) == Some(&json!(true))
        {
            return Ok(Outcome::Gone);
        }
        if metadata.generation != suspension.generation {
            return Ok(Outcome::Stale);
        }
        let mark = match suspension.mark {
            Mark::Queued => names::QUEUED,
            Mark::OutOfTime => names::OUT_OF_TIME,
        };
        let annotations = json!({
            names::SUSPENDED_ANNOTATION: mark,
            names::RESERVATION_ANNOTATION: suspension.reservation.to_annotation(),
        });
        let patch = switching_patch(field, true, metadata.resource_version, annotations);
        // The CRD of an older operator may lack the field, and would drop it in silence.
        let path = format!("{path}?fieldValidation=Strict");
        verdict::conditional(self.write(Verb::Merge, &path, &patch).await)
    }
}
