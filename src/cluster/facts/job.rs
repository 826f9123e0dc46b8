//! What a Job adds to any other owner: its size, its suspension and an estimate of its pods.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::keys::{self, Place, Remark};
use super::{Metadata, pod};
use crate::api::{Name, Reservation, names};
use crate::engine::facts::{Job, Mark, Owner, OwnerKind, OwnerRef};

const DEFAULT_BACKOFF_LIMIT: u32 = 6;

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawJob<'a> {
    #[serde(borrow)]
    spec: Spec<'a>,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec<'a> {
    parallelism: Option<u32>,
    completions: Option<u32>,
    suspend: Option<bool>,
    managed_by: Option<Name>,
    backoff_limit: Option<u32>,
    backoff_limit_per_index: Option<u32>,
    pod_failure_policy: FailurePolicy,
    #[serde(borrow)]
    template: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FailurePolicy {
    rules: Vec<FailureRule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FailureRule {
    action: String,
    on_pod_conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    succeeded: u32,
    failed: u32,
    failed_indexes: String,
    uncounted_terminated_pods: Uncounted,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Uncounted {
    succeeded: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
}

/// Completes `owner`, and returns the remarks on the pod template.
pub fn translate(
    json: &str,
    metadata: &Metadata,
    owner: &mut Owner,
) -> serde_json::Result<Vec<Remark>> {
    let RawJob { spec, status } = serde_json::from_str(json)?;
    let is_ending = status.conditions.iter().any(|condition| {
        let ends = ["Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"];
        condition.status == "True" && ends.contains(&condition.r#type.as_str())
    });
    if is_ending || metadata.deletion_timestamp.is_some() {
        owner.replicas = 0;
        return Ok(Vec::new());
    }

    let (mut template, of_template, priority_class) =
        pod::estimate(spec.template.map_or("{}", RawValue::get));
    template.namespace = metadata.namespace.clone();
    template.controller = Some(OwnerRef::new(
        OwnerKind::Job,
        metadata.name.clone(),
        metadata.uid.clone(),
    ));
    let annotation = |key| metadata.annotations.get(key);
    let min_parallelism = annotation(names::MIN_PARALLELISM_ANNOTATION)
        .map(|text| pod::positive(names::MIN_PARALLELISM_ANNOTATION, text));
    if let Some(Err(fault)) = &min_parallelism {
        template.fault.get_or_insert(fault.clone());
    }
    let gang = [metadata, &of_template]
        .iter()
        .find_map(|own| own.switch(names::GANG_ANNOTATION));
    // A pod group and a parent's room are each a way of their own to admit pods together.
    let has_other_way = template.group.is_some()
        || template.parent.is_some()
        || [names::PARENT, names::RUNNER_POD_LABEL]
            .iter()
            .any(|key| owner.labels.get(key).is_some());

    let succeeded = status
        .succeeded
        .saturating_add(status.uncounted_terminated_pods.succeeded.len() as u32);
    let (parallelism, suspended) = (spec.parallelism.unwrap_or(1), spec.suspend == Some(true));
    let is_winding_down = spec.completions.is_none() && succeeded > 0;
    let wanted = match spec.completions {
        Some(all) => parallelism.min(
            all.saturating_sub(succeeded)
                .saturating_sub(count(&status.failed_indexes)),
        ),
        None if is_winding_down => 0,
        None => parallelism,
    };
    owner.replicas = if suspended { 0 } else { wanted };
    owner.gang = gang == Some(true);
    let other_owner = (owner.controller.as_ref())
        .filter(|own| (&*own.api_version, &*own.kind_name) != ("batch/v1", "CronJob"));
    owner.job = Some(Arc::new(Job {
        template: Arc::new(template),
        priority_class: Some(priority_class),
        wanted,
        min_parallelism: min_parallelism.and_then(Result::ok),
        is_winding_down,
        retries_left: spec.retries_left(&status),
        pod_by_pod: gang.map_or(has_other_way, |gang| !gang),
        left_to: (spec
            .managed_by
            .filter(|name| &**name != names::JOB_CONTROLLER))
        .or_else(|| other_owner.map(describe)),
        ..from_metadata(metadata, suspended)
    }));
    Ok(keys::review(Place::JobPod, &of_template))
}

/// What jobs of every kind have.
pub(super) fn from_metadata(metadata: &Metadata, suspended: bool) -> Job {
    let annotation = |key| metadata.annotations.get(key);
    Job {
        name: metadata.name.clone(),
        version: metadata.resource_version,
        generation: metadata.generation,
        created_at: metadata.creation_timestamp.unwrap_or_default(),
        suspended,
        mark: annotation(names::SUSPENDED_ANNOTATION)
            .filter(|_| suspended)
            .map(|value| match &**value {
                names::OUT_OF_TIME => Mark::OutOfTime,
                _ => Mark::Queued,
            }),
        held: metadata.is_set(names::HOLD_ANNOTATION),
        reservation: annotation(names::RESERVATION_ANNOTATION)
            .and_then(|text| Reservation::from_annotation(text).map(Arc::new)),
        waiting: annotation(names::WAITING_ANNOTATION).cloned(),
        ..Job::default()
    }
}

pub(super) fn describe(owner: &OwnerRef) -> Name {
    format!("{:.64} {:.253}", owner.kind_name, owner.name).into()
}

impl Spec<'_> {
    fn retries_left(&self, status: &Status) -> Option<u32> {
        let is_about_eviction = |rule: &&FailureRule| {
            (rule.on_pod_conditions.iter()).any(|condition| condition.r#type == "DisruptionTarget")
        };
        match self
            .pod_failure_policy
            .rules
            .iter()
            .find(is_about_eviction)
            .map(|rule| &*rule.action)
        {
            Some("Ignore") => None,
            Some("FailJob" | "FailIndex") => Some(0),
            // Which index would pay is not known.
            _ if self.backoff_limit_per_index.is_some() => Some(0),
            _ => Some(
                self.backoff_limit
                    .unwrap_or(DEFAULT_BACKOFF_LIMIT)
                    .saturating_sub(status.failed),
            ),
        }
    }
}

/// How many indexes a list such as `1,3-5` has.
fn count(indexes: &str) -> u32 {
    let length = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        last.parse::<u32>()
            .ok()?
            .checked_sub(first.parse().ok()?)?
            .checked_add(1)
    };
    indexes
        .split(',')
        .filter_map(length)
        .fold(0, u32::saturating_add)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::Kind;
    use super::super::owner::tests::owner;
    use super::*;

    fn job(object: Value) -> Arc<Job> {
        owner(Kind::Job, object).job.unwrap()
    }

    #[test]
    fn a_job_wants_no_more_pods_than_it_lacks_completions() {
        let indexed = json!({"parallelism": 4, "completions": 10});
        let uncounted = json!({"succeeded": 7, "uncountedTerminatedPods": {"succeeded": ["a"]}});
        let failing = json!({"conditions": [{"type": "FailureTarget", "status": "True"}]});
        for (spec, status, expected) in [
            (&indexed, json!({}), 4),
            (&indexed, uncounted, 2),
            (
                &indexed,
                json!({"succeeded": 3, "failedIndexes": "0,2-4"}),
                3,
            ),
            (&indexed, json!({"failedIndexes": "9-1,x,0-4294967295"}), 4),
            (&indexed, failing, 0),
            (&json!({}), json!({}), 1),
            (&json!({"suspend": true}), json!({}), 0),
            (&json!({"parallelism": 4}), json!({"succeeded": 1}), 0),
        ] {
            let job = json!({"spec": spec, "status": status});
            assert_eq!(owner(Kind::Job, job.clone()).replicas, expected, "{job}");
        }
    }

    #[test]
    fn only_a_cron_job_leaves_its_jobs_to_podgate() {
        let left_to = |version: &str, kind: &str| {
            let owner =
                json!({"apiVersion": version, "kind": kind, "name": "o", "controller": true});
            job(json!({"metadata": {"ownerReferences": [owner]}}))
                .left_to
                .clone()
        };
        assert_eq!(left_to("batch/v1", "CronJob"), None);
        assert_eq!(
            left_to("jobset.x-k8s.io/v1alpha2", "JobSet"),
            Some("JobSet o".into())
        );
        let managed = |name: &str| job(json!({"spec": {"managedBy": name}})).left_to.is_some();
        assert!(managed("kueue.x-k8s.io/multikueue") && !managed(names::JOB_CONTROLLER));
    }

    #[test]
    fn an_eviction_costs_a_retry_unless_the_policy_ignores_it() {
        let rule = json!({"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]});
        for (spec, expected) in [
            (json!({}), Some(4)),
            (json!({"backoffLimit": 0}), Some(0)),
            (json!({"podFailurePolicy": {"rules": [rule]}}), None),
        ] {
            assert_eq!(
                job(json!({"spec": spec, "status": {"failed": 2}})).retries_left,
                expected
            );
        }
    }
}
