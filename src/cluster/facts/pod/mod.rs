//! Pods. Whatever cannot be read becomes the pod's own fault and troubles no other.

mod claims;
pub(super) mod limits;

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{NodeSelector, PodSchedulingGate, Toleration};
use serde::Deserialize;

use self::claims::{DeviceClaim, DeviceClaimStatus, Volume};
use super::keys::{self, Place};
use super::metadata::timestamp;
use super::requests::{Container, ContainerStatus, Demand, RawAmounts, Requirements};
use super::{Metadata, Note, Object, queues};
use crate::api::names::MIRROR_ANNOTATION;
use crate::api::{Labels, Name, Problem, Quantity, Reservation, Resources, Time, names};
use crate::engine::facts::{
    Fact, Group, OwnerKind, Pod, PodPhase, Readiness, Scheduling, Template,
};
use crate::engine::printable;
use crate::engine::selector::Selector;

const DEFAULT_GRACE_SECONDS: i64 = 30;
const MAX_RESERVED_RESOURCES: usize = 64;
const MAX_RESOURCE_NAME: usize = 317;
const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawPod<S: Default> {
    metadata: Metadata,
    spec: S,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    resources: Requirements,
    overhead: RawAmounts,
    priority: Option<i32>,
    priority_class_name: Option<Name>,
    preemption_policy: Option<String>,
    node_name: Option<Name>,
    volumes: Option<Vec<Volume>>,
    resource_claims: Option<Vec<DeviceClaim>>,
    node_selector: Labels,
    affinity: Affinity,
    tolerations: Vec<Toleration>,
    scheduling_gates: Vec<PodSchedulingGate>,
    termination_grace_period_seconds: Option<i64>,
    restart_policy: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: NodeAffinity,
}

#[derive(Default, Deserialize)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Option<NodeSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: String,
    conditions: Vec<Condition>,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
    resources: Option<Requirements>,
    resource_claim_statuses: Vec<DeviceClaimStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    r#type: String,
    status: String,
    reason: String,
    message: String,
    #[serde(deserialize_with = "timestamp")]
    last_transition_time: Option<Time>,
}

pub fn translate(json: &str) -> serde_json::Result<Object> {
    Ok(serde_json::from_str::<RawPod<Spec>>(json)?.into_object(None))
}

/// The pods that a template will make, its metadata, and the name of its PriorityClass.
pub(super) fn estimate(json: &str) -> (Template, Metadata, Name) {
    let (pod, fault) = match serde_json::from_str::<RawPod<Spec>>(json) {
        Ok(pod) => (pod, None),
        Err(error) => (
            RawPod::default(),
            Some(Problem::new(
                format!("spec.template cannot be read ({error})"),
                "correct it",
            )),
        ),
    };
    // Other controllers remove their gates from pods, so a Job cannot wait for that.
    let template = Template {
        other_gates: Vec::new(),
        ..pod.unbound_template(Faults(fault))
    };
    (
        template,
        pod.metadata,
        pod.spec.priority_class_name.unwrap_or_default(),
    )
}

/// A pod whose spec does not parse. It is still known to be gated, and says what is wrong.
pub fn unreadable(json: &str, error: &serde_json::Error) -> serde_json::Result<Object> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Gates {
        scheduling_gates: Vec<PodSchedulingGate>,
    }

    let raw: RawPod<Gates> = serde_json::from_str(json)?;
    let pod = RawPod {
        metadata: raw.metadata,
        spec: Spec {
            scheduling_gates: raw.spec.scheduling_gates,
            ..Spec::default()
        },
        status: raw.status,
    };
    let fault = Problem::new(
        format!("the pod's spec cannot be read ({error})"),
        "correct it and recreate the pod",
    );
    Ok(pod.into_object(Some(fault)))
}

impl RawPod<Spec> {
    fn into_object(self, fault: Option<Problem>) -> Object {
        let Self {
            metadata,
            spec,
            status,
        } = &self;
        let annotation = |key| metadata.annotations.get(key);
        let created_at = metadata.creation_timestamp.unwrap_or_default();
        let template = self.template(Faults(fault));
        let scheduling = Scheduling {
            failure: (status.condition("PodScheduled"))
                .filter(|scheduled| scheduled.reason == "Unschedulable")
                .map(|scheduled| printable(&scheduled.message).into()),
            claims: claims::made_for_pod(&status.resource_claim_statuses),
        };
        let pod = Pod {
            node: spec.node_name.clone().filter(|name| !name.is_empty()),
            scheduling: (scheduling != Scheduling::default()).then(|| Box::new(scheduling)),
            uid: metadata.uid.clone(),
            name: metadata.name.clone(),
            version: metadata.resource_version,
            created_at,
            index: (template.controller.as_ref()).and_then(|owner| index(metadata, owner.kind)),
            template: Arc::new(template),
            gated: (spec.scheduling_gates.iter()).any(|gate| self.is_ours(gate)),
            reservation: annotation(names::RESERVATION_ANNOTATION)
                .and_then(|text| Reservation::from_annotation(text).map(Arc::new)),
            waiting: annotation(names::WAITING_ANNOTATION).cloned(),
            phase: match status.phase.as_str() {
                "Succeeded" => PodPhase::Succeeded,
                "Failed" => PodPhase::Failed,
                "Running" | "Unknown" => PodPhase::Running,
                _ => PodPhase::Pending,
            },
            readiness: match status.condition("Ready") {
                None => Readiness::Unreported,
                Some(ready) if ready.status == "True" => Readiness::Ready,
                Some(ready) => {
                    Readiness::UnreadySince(ready.last_transition_time.unwrap_or(created_at))
                }
            },
            deleted_at: metadata.deletion_timestamp,
        };

        let holds_quota = (pod.reservation.as_ref()).is_some_and(|r| r.charged_to.is_some());
        let failure = pod.scheduling_failure().filter(|_| holds_quota);
        let note = failure.cloned().map(Note::Unschedulable);
        // A static pod's mirror never meets the gate, and evicting it would stop nothing.
        let is_mirror =
            annotation(MIRROR_ANNOTATION).is_some() && !super::is_managed(&metadata.labels);
        let is_jobs =
            (pod.template.controller.as_ref()).is_some_and(|own| own.kind == OwnerKind::Job);
        Object {
            remarks: keys::review(if is_jobs { Place::JobPod } else { Place::Pod }, metadata),
            identity: metadata.identity(),
            fact: (!is_mirror).then(|| Fact::Pod(Box::new(pod))),
            note,
        }
    }

    fn is_ours(&self, gate: &PodSchedulingGate) -> bool {
        gate.name == names::GATE
            || (gate.name.starts_with(names::KUEUE_PREFIX)
                && self.metadata.is_set(names::MIGRATED_ANNOTATION))
    }

    /// The webhook will turn a node's name into an affinity.
    fn unbound_template(&self, faults: Faults) -> Template {
        let mut template = self.template(faults);
        self.spec
            .node_name
            .iter()
            .for_each(|node| template.pin_to(node));
        template
    }

    fn template(&self, mut faults: Faults) -> Template {
        let Self {
            metadata,
            spec,
            status,
        } = self;
        let (requests, fault) = Demand {
            containers: &spec.containers,
            init_containers: &spec.init_containers,
            pod_level: &spec.resources,
            overhead: &spec.overhead,
            statuses: [&status.container_statuses, &status.init_container_statuses],
            granted: status.resources.as_ref(),
            resize_infeasible: status
                .condition("PodResizePending")
                .is_some_and(|pending| pending.reason == "Infeasible"),
        }
        .total();
        faults.check(fault.map_or(Ok(()), Err));
        faults.check(check_time_limit(metadata));
        faults.check(limits::check(metadata, spec, &requests));
        let grace = (spec.termination_grace_period_seconds).unwrap_or(DEFAULT_GRACE_SECONDS);

        Template {
            namespace: metadata.namespace.clone(),
            labels: metadata.labels.clone(),
            controller: metadata.controller(),
            requests,
            priority: spec.priority.unwrap_or(0),
            never_evicts: spec.preemption_policy.as_deref() == Some("Never"),
            node_selector: spec.node_selector.clone(),
            node_affinity: faults.check(node_affinity(&spec.affinity)),
            tolerations: spec.tolerations.iter().map(queues::toleration).collect(),
            volume_claims: claims::of_volumes(spec.volumes.as_deref().unwrap_or_default()),
            device_claims: faults.check(claims::of_devices(
                spec.resource_claims.as_deref().unwrap_or_default(),
            )),
            other_gates: (spec.scheduling_gates.iter())
                .filter(|gate| !self.is_ours(gate))
                .map(|gate| gate.name.as_str().into())
                .collect(),
            grace: Duration::from_secs(grace.try_into().unwrap_or(1)),
            finite: (spec.restart_policy.as_ref()).is_some_and(|policy| policy != "Always"),
            never_preempt: faults.check_key(names::PREEMPTIBLE_ANNOTATION, never_preempt(metadata)),
            declared_preemptible: metadata.is_set(names::PREEMPTIBLE_ANNOTATION),
            reserve_for_children: faults
                .check_key(names::RESERVE_ANNOTATION, reserve_for_children(metadata)),
            parent: (metadata.label_or_annotation(names::PARENT))
                .or_else(|| metadata.labels.get(names::RUNNER_POD_LABEL))
                .or_else(|| metadata.owning_pod())
                .filter(|parent| {
                    (1..=limits::MAX_NAME_LEN).contains(&parent.len()) && **parent != metadata.name
                })
                .cloned(),
            group: faults.check(group(metadata)),
            scheduler_group: super::shape::group::named_by(metadata),
            fault: faults.0,
        }
    }
}

impl Status {
    fn condition(&self, name: &str) -> Option<&Condition> {
        (self.conditions.iter()).find(|condition| condition.r#type == name)
    }
}

/// Keeps the first fault, and lets the default stand in for each faulty value.
struct Faults(Option<Problem>);

impl Faults {
    fn check_key<T: Default>(&mut self, key: &str, result: Result<T, Problem>) -> T {
        self.check(result.map_err(|fault| fault.at(key)))
    }

    fn check<T: Default>(&mut self, result: Result<T, Problem>) -> T {
        result.unwrap_or_else(|fault| {
            self.0.get_or_insert(fault);
            T::default()
        })
    }
}

fn index(metadata: &Metadata, controller: OwnerKind) -> Option<u32> {
    let text = match controller {
        OwnerKind::StatefulSet => metadata.name.rsplit_once('-')?.1,
        OwnerKind::Job => metadata.label_or_annotation(COMPLETION_INDEX)?,
        _ => return None,
    };
    text.parse().ok()
}

fn node_affinity(affinity: &Affinity) -> Result<Vec<Selector>, Problem> {
    queues::node_terms(affinity.node_affinity.required.as_ref()).map_err(|error| {
        error
            .after("spec.affinity.nodeAffinity: ")
            .at("spec.affinity.nodeAffinity")
    })
}

fn never_preempt(metadata: &Metadata) -> Result<bool, Problem> {
    let key = names::PREEMPTIBLE_ANNOTATION;
    match metadata.label_or_annotation(key).map(|value| &**value) {
        None | Some("true") => Ok(false),
        Some("false") => Ok(true),
        Some(other) => Err(Problem::new(
            format!("{key} is \"{other:.64}\""),
            "write \"true\" or \"false\"",
        )),
    }
}

pub(super) fn reserve_for_children(metadata: &Metadata) -> Result<Resources, Problem> {
    let key = names::RESERVE_ANNOTATION;
    let text = metadata.annotations.get(key).map_or("", |text| &**text);
    let mut amounts: Vec<(&str, _)> = Vec::new();
    for entry in text.split(',').map(str::trim).filter(|e| !e.is_empty()) {
        let (name, amount) = entry
            .split_once('=')
            .map(|(name, amount)| (name.trim(), amount.trim()))
            .filter(|(name, _)| !name.is_empty() && name.len() <= MAX_RESOURCE_NAME)
            .ok_or_else(|| {
                Problem::new(
                    format!("{key} holds \"{entry:.64}\""),
                    "write it as cpu=2,memory=4Gi",
                )
            })?;
        let parsed = amount.parse::<Quantity>().map_err(|error| {
            Problem::from(error).after(format!("{name:.64}={amount:.64} in {key} "))
        })?;
        if amounts.iter().any(|(other, _)| *other == name) {
            return Err(Problem::new(
                format!("{key} names {name:.64} twice"),
                "keep one",
            ));
        }
        if amounts.len() == MAX_RESERVED_RESOURCES {
            return Err(Problem::new(
                format!("{key} names more than {MAX_RESERVED_RESOURCES} resources"),
                "name fewer",
            ));
        }
        amounts.push((name, parsed));
    }
    Ok(amounts.into_iter().collect())
}

fn group(metadata: &Metadata) -> Result<Option<Group>, Problem> {
    let name = metadata.label_or_annotation(names::GROUP_NAME);
    let Some(name) = name.filter(|name| name.len() <= limits::MAX_NAME_LEN) else {
        return Ok(None);
    };
    // The mark of a group whose members appear one after the other, such as a StatefulSet under
    // Kueue. Waiting for all of them would never end.
    if metadata.is_set(names::FAST_ADMISSION_ANNOTATION) {
        return Ok(None);
    }
    let key = names::GROUP_SIZE_ANNOTATION;
    let text = metadata.annotations.get(key).ok_or_else(|| {
        Problem::new(
            format!("the pod is in group {name:.64} but lacks the annotation {key}"),
            "add it",
        )
        .at(names::GROUP_NAME)
    })?;
    Ok(Some(Group {
        name: name.clone(),
        size: positive(key, text)?,
    }))
}

fn check_time_limit(metadata: &Metadata) -> Result<(), Problem> {
    let key = names::MAX_EXEC_TIME_LABEL;
    let limit = metadata.labels.get(key);
    limit.map_or(Ok(()), |text| positive(key, text).map(drop))
}

pub(super) fn positive(key: &str, text: &str) -> Result<u32, Problem> {
    let number = text.parse().ok().filter(|number| *number > 0);
    number.ok_or_else(|| {
        Problem::new(
            format!("{key} is \"{text:.64}\""),
            "write a whole number, 1 or more",
        )
        .at(key)
    })
}

#[cfg(test)]
pub(super) mod tests;
