//! The patches that suspend a new Job, and that take podgate's mark off one that others edit.

use json_patch::Patch;
use serde::Deserialize;
use serde_json::{Value, json};

use super::bounded::{Keys, List};
use super::edits::Edits;
use crate::api::Description;
use crate::api::names::{self, RECORD_ANNOTATIONS, SUSPENDED_ANNOTATION};

/// A larger object of a described kind is not parsed whole. Its pods wait at the gate instead.
const MAX_DESCRIBED_BYTES: usize = 256 << 10;

/// The parts of a job that the patches depend on.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Job {
    metadata: Option<Metadata>,
    spec: Spec,
    /// For another kind than Job.
    #[serde(skip)]
    switch: Option<Switch>,
}

/// Where the field `suspend` is.
struct Switch {
    path: Vec<&'static str>,
    /// Which of the steps on the way exist.
    parents: Vec<bool>,
    is_podgates: bool,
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
    pub fn described(description: &'static Description, json: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Option<Metadata>,
        }
        let Object { metadata } = serde_json::from_str(json)?;
        let whole = (json.len() <= MAX_DESCRIBED_BYTES).then(|| serde_json::from_str(json).ok());
        let object: Value = whole.flatten().unwrap_or_default();
        let (found, field) = (
            description.switch(&object).filter(|_| object.is_object()),
            description.suspend.as_deref().unwrap_or_default(),
        );
        let parents = field
            .match_indices('/')
            .skip(1)
            .map(|(end, _)| object.pointer(&field[..end]).is_some_and(Value::is_object));
        Ok(Self {
            metadata,
            spec: Spec {
                suspend: found.as_ref().map(|own| own.is_suspended),
                ..Spec::default()
            },
            switch: Some(Switch {
                path: field.split('/').skip(1).collect(),
                parents: parents.collect(),
                is_podgates: found.is_some_and(|own| own.managed_elsewhere.is_none()),
            }),
        })
    }

    /// Empty for a Job that has already been patched.
    pub fn queue(&self) -> Patch {
        let mut edits = Edits::default();
        self.remove(&RECORD_ANNOTATIONS, &mut edits);
        if !self.waits_for_quota() {
            self.remove(&[SUSPENDED_ANNOTATION], &mut edits);
            return edits.into();
        }
        if !self.is_suspended() {
            match &self.switch {
                Some(own) => edits.set(&own.path, &own.parents, json!(true)),
                None => edits.set(&["spec", "suspend"], &[true], json!(true)),
            }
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
            .filter(|_| self.switch.is_none())
            .is_some_and(|owner| (&*owner.api_version, &*owner.kind) == ("batch/v1", "CronJob"));
        let is_others = (controller.is_some() && !is_scheduled)
            || self.switch.as_ref().is_some_and(|own| !own.is_podgates)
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
    use super::*;
    use crate::api::Frameworks;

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
    fn another_kind_is_suspended_by_its_own_field_if_its_operator_allows() {
        let (ray, torch) = (("ray.io/v1", "RayJob"), ("kubeflow.org/v1", "PyTorchJob"));
        for ((version, kind), spec, expected) in [
            (
                torch,
                json!({}),
                Some(json!({"runPolicy": {"suspend": true}})),
            ),
            (
                torch,
                json!({"runPolicy": {"managedBy": "kueue.x-k8s.io/multikueue"}}),
                None,
            ),
            (
                torch,
                json!({"notes": "x".repeat(MAX_DESCRIBED_BYTES)}),
                None,
            ),
            (ray, json!({"rayClusterSpec": {}}), None),
            (
                ray,
                json!({"rayClusterSpec": {}, "shutdownAfterJobFinishes": true}),
                Some(
                    json!({"rayClusterSpec": {}, "shutdownAfterJobFinishes": true, "suspend": true}),
                ),
            ),
        ] {
            let mut job = json!({"metadata": {"labels": {names::QUEUE_LABEL: "a"}}, "spec": spec});
            let description = Frameworks::all().description(version, kind).unwrap();
            let patch = Job::described(description, &job.to_string())
                .unwrap()
                .queue();
            json_patch::patch(&mut job, &patch).unwrap();
            assert_eq!(
                job["metadata"]["annotations"].is_object(),
                expected.is_some()
            );
            assert_eq!(job["spec"], expected.unwrap_or(spec));
        }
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
