//! The patches that suspend a new Job, and that take podgate's mark off one that others edit.

use json_patch::Patch;
use serde::Deserialize;
use serde_json::json;

use super::bounded::{Keys, List};
use super::edits::Edits;
use crate::api::names::{self, RECORD_ANNOTATIONS, SUSPENDED_ANNOTATION};

/// The parts of a Job that the patches depend on.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Job {
    metadata: Option<Metadata>,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    labels: Option<Keys>,
    annotations: Option<Keys>,
    owner_references: Option<List<Owner>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Owner {
    api_version: String,
    kind: String,
    controller: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    suspend: Option<bool>,
    managed_by: Option<String>,
    template: Template,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    metadata: Option<Metadata>,
}

impl Metadata {
    fn label(&self, key: &str) -> Option<&str> {
        self.labels
            .as_ref()?
            .get(key)
            .filter(|value| !value.is_empty())
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.as_ref()?.get(key)
    }

    fn switch(&self, key: &str) -> Option<bool> {
        self.label(key).or(self.annotation(key))?.parse().ok()
    }
}

impl Job {
    /// Empty for a Job that has already been patched.
    pub fn queue(&self) -> Patch {
        let mut edits = Edits::default();
        self.remove(&RECORD_ANNOTATIONS, &mut edits);
        if !self.waits_for_quota() {
            self.remove(&[SUSPENDED_ANNOTATION], &mut edits);
            return edits.into();
        }
        if !self.is_suspended() {
            edits.set(&["spec", "suspend"], &[true], json!(true));
        }
        if self.annotation(SUSPENDED_ANNOTATION) != Some(names::QUEUED) {
            let annotations = self.metadata.as_ref().map(|own| own.annotations.is_some());
            let parents = [annotations.is_some(), annotations == Some(true)];
            edits.set(
                &["metadata", "annotations", SUSPENDED_ANNOTATION],
                &parents,
                json!(names::QUEUED),
            );
        }
        edits.into()
    }

    /// Once anybody else has set `suspend`, it is theirs. podgate's own edits change the record.
    pub fn unmark(&self, old: &Self) -> Patch {
        let (mut edits, record) = (Edits::default(), names::RESERVATION_ANNOTATION);
        if self.is_suspended() != old.is_suspended()
            && self.annotation(record) == old.annotation(record)
        {
            self.remove(
                &[SUSPENDED_ANNOTATION, names::WAITING_ANNOTATION],
                &mut edits,
            );
        }
        edits.into()
    }

    fn waits_for_quota(&self) -> bool {
        let both = || self.metadata.iter().chain(&self.spec.template.metadata);
        let owners = self
            .metadata
            .iter()
            .flat_map(|own| own.owner_references.as_deref().into_iter().flatten());
        let controller = owners
            .into_iter()
            .find(|owner| owner.controller == Some(true) && owner.kind != "Pod");
        let is_scheduled = controller
            .is_some_and(|owner| (&*owner.api_version, &*owner.kind) == ("batch/v1", "CronJob"));
        let is_others = (controller.is_some() && !is_scheduled)
            || (self.spec.managed_by.as_ref()).is_some_and(|name| name != names::JOB_CONTROLLER);
        // The queue may be named on the CronJob. If it is not, the Job is resumed at once.
        let has_queue = both().any(|own| own.label(names::QUEUE_LABEL).is_some())
            || (is_scheduled
                && (!self.is_suspended() || self.annotation(SUSPENDED_ANNOTATION).is_some()));
        let is_whole = both().find_map(|own| own.switch(names::GANG_ANNOTATION)) != Some(false);
        let is_held = self
            .metadata
            .iter()
            .any(|own| own.switch(names::HOLD_ANNOTATION) == Some(true));
        has_queue && !is_others && (is_whole || is_held || self.is_suspended())
    }

    fn is_suspended(&self) -> bool {
        self.spec.suspend == Some(true)
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.as_ref()?.annotation(key)
    }

    fn remove(&self, keys: &[&str], edits: &mut Edits) {
        for key in keys.iter().filter(|key| self.annotation(key).is_some()) {
            edits.remove(&["metadata", "annotations", key]);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    /// Whether a labelled Job with these changes ends up queued. A second pass must add nothing.
    fn is_queued(changes: Value) -> bool {
        let mut job = json!({"metadata": {"labels": {names::QUEUE_LABEL: "a"}}, "spec": {}});
        json_patch::merge(&mut job, &changes);
        let patch = Job::deserialize(&job).unwrap().queue();
        json_patch::patch(&mut job, &patch).unwrap();
        assert_eq!(Job::deserialize(&job).unwrap().queue(), Patch::default());
        let annotations = &job["metadata"]["annotations"];
        assert!(annotations[names::RESERVATION_ANNOTATION].is_null());
        let is_marked = annotations[SUSPENDED_ANNOTATION] == names::QUEUED;
        assert!(!is_marked || job["spec"]["suspend"] == true);
        is_marked
    }

    #[test]
    fn only_a_job_that_is_podgates_to_start_is_queued() {
        let owned = |version: &str, kind: &str| json!([{"apiVersion": version, "kind": kind, "controller": true}]);
        let (cron, set) = (
            owned("batch/v1", "CronJob"),
            owned("jobset.x-k8s.io/v1alpha2", "JobSet"),
        );
        let split = json!({"annotations": {names::GANG_ANNOTATION: "false"}});
        let copied = json!({names::RESERVATION_ANNOTATION: "{}", SUSPENDED_ANNOTATION: "x"});
        for (changes, expected) in [
            (json!({}), true),
            (json!({"spec": {"suspend": true}}), true),
            (json!({"metadata": {"annotations": copied}}), true),
            (
                json!({"metadata": {"labels": null, "annotations": copied}}),
                false,
            ),
            (
                json!({"metadata": null, "spec": {"template": {"metadata": {"labels": {names::QUEUE_LABEL: "a"}}}}}),
                true,
            ),
            (json!({"metadata": split}), false),
            (json!({"metadata": split, "spec": {"suspend": true}}), true),
            (json!({"metadata": {"ownerReferences": set}}), false),
            (
                json!({"metadata": {"ownerReferences": cron, "labels": null}}),
                true,
            ),
            (
                json!({"metadata": {"ownerReferences": cron, "labels": null}, "spec": {"suspend": true}}),
                false,
            ),
            (json!({"spec": {"managedBy": "example.com/other"}}), false),
        ] {
            assert_eq!(is_queued(changes.clone()), expected, "{changes}");
        }
    }
}
