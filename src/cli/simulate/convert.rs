//! Manifests as the model cluster's workloads and budgets.

use std::hash::BuildHasher;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use foldhash::fast::FixedState;
use serde_json::Value;

use crate::api::{Name, Quantity};
use crate::cli::manifests::{Content, Defaults, Manifest, Node};
use crate::engine::facts::{Fact, Job, Owner, OwnerKind};
use crate::engine::items::ItemKind;
use crate::sim::{BudgetLimit, BudgetSpec, Kind, Workload};

/// `None` for a CronJob or a DaemonSet: how many pods they make is not in the manifest.
pub fn workload(manifest: &Manifest, defaults: &Defaults) -> anyhow::Result<Option<Workload>> {
    let (Content::Pods(pods), id) = (&manifest.content, &manifest.id) else {
        return Ok(None);
    };
    if pods.unwatched.is_some() || (pods.owner.is_none() && &*id.kind != "Pod") {
        return Ok(None);
    }
    let template = defaults.admit(id, pods).map_err(|text| anyhow!(text))?;
    let mut workload = Workload::bare(&id.name, Arc::new(template));
    workload.version = FixedState::default().hash_one(pods.template.to_value());
    if let Some(owner) = &pods.owner {
        let policy = manifest.node.find(&["spec", "podManagementPolicy"]);
        let ordered = policy.and_then(Node::text) != Some("Parallel");
        workload.kind = kind(owner, ordered);
        (workload.labels, workload.terms) = (owner.labels.clone(), owner.terms.clone());
        workload.replicas = wanted(owner);
        let volumes = manifest
            .node
            .find(&["spec", "volumeClaimTemplates"])
            .and_then(Node::items);
        let names = volumes
            .into_iter()
            .flatten()
            .filter_map(|one| one.find(&["metadata", "name"])?.text());
        workload.behaviour.volume_templates = names.map(Name::from).collect();
        if let Some(job) = &owner.job {
            // The template has been given its priority above.
            workload.job = Job {
                priority_class: None,
                ..Job::clone(job)
            };
            if workload.template.fault.is_none() && job.template.fault.is_some() {
                Arc::make_mut(&mut workload.template).fault = job.template.fault.clone();
            }
        }
    }
    Ok(Some(workload))
}

/// For a Job, once it is not suspended.
fn wanted(owner: &Owner) -> u32 {
    owner.job.as_ref().map_or(owner.replicas, |job| job.wanted)
}

fn kind(owner: &Owner, ordered: bool) -> Kind {
    match owner.kind {
        OwnerKind::StatefulSet => Kind::StatefulSet { ordered },
        OwnerKind::Job => Kind::Job {
            completions: wanted(owner),
            gang: owner.gang,
        },
        _ => Kind::Deployment {
            max_surge: owner.max_surge,
            max_unavailable: owner.max_unavailable,
        },
    }
}

/// What the model does not do with such an object.
pub fn left_out(manifest: &Manifest) -> Option<String> {
    let Content::Fact(Fact::Item(key, _)) = &manifest.content else {
        return None;
    };
    Some(limits_of(key.kind).into())
}

pub fn limits_of(kind: ItemKind) -> &'static str {
    match kind {
        ItemKind::Node => {
            "nodes count by their names and labels: their size and taints are not simulated, and none is added"
        }
        ItemKind::Volume | ItemKind::VolumeClaim => {
            "only a PersistentVolumeClaim with a volumeName ties a pod to nodes: no volume is bound or made"
        }
        ItemKind::DeviceClass | ItemKind::ClaimTemplate | ItemKind::Claim => {
            "claims are charged as they are written: no device is allocated, and selectors and ResourceSlices are not simulated"
        }
    }
}

pub fn budget(manifest: &Manifest) -> anyhow::Result<BudgetSpec> {
    let Content::Fact(Fact::Budget {
        namespace,
        name,
        budget: Some(budget),
    }) = &manifest.content
    else {
        bail!("it is no PodDisruptionBudget");
    };
    let spec = &manifest.node.to_value()["spec"];
    let pods = |value: &Value| value.as_u64()?.try_into().ok();
    let percent = |value: &Value| value.as_str()?.strip_suffix('%')?.parse().ok();
    let limit = match (&spec["minAvailable"], &spec["maxUnavailable"]) {
        (Value::Null, Value::Null) => Some(BudgetLimit::MinAvailable(0)),
        (least, Value::Null) => (pods(least).map(BudgetLimit::MinAvailable))
            .or(percent(least).map(BudgetLimit::MinAvailablePercent)),
        (Value::Null, most) => (pods(most).map(BudgetLimit::MaxUnavailable))
            .or(percent(most).map(BudgetLimit::MaxUnavailablePercent)),
        _ => None,
    };
    Ok(BudgetSpec {
        namespace: namespace.clone(),
        name: name.clone(),
        selector: budget.selector.clone(),
        limit: limit.context("set minAvailable or maxUnavailable, to a number or a percentage")?,
    })
}

/// What applying a file leaves as it is in the cluster. The stored template has the API server's
/// defaults besides, which must not look like a change and start a rollout.
pub fn carry_over(stored: &Manifest, running: &Workload, file: &Manifest, new: &mut Workload) {
    let template = |manifest: &Manifest| {
        manifest
            .node
            .find(&["spec", "template"])
            .map(Node::to_value)
    };
    let templates = template(file).zip(template(stored));
    if templates.is_some_and(|(file, stored)| is_part_of(&file, &stored))
        && new.template.requests == running.template.requests
    {
        (new.template, new.version) = (running.template.clone(), running.version);
    }
    let is_job = matches!(new.kind, Kind::Job { .. });
    // Applying the same file again leaves `suspend` to podgate.
    if running.job.mark.is_some() || running.job.reservation.is_some() {
        new.job.suspended = running.job.suspended;
    }
    if !is_job && file.node.find(&["spec", "replicas"]).is_none() {
        new.replicas = running.replicas;
    }
}

fn is_part_of(part: &Value, whole: &Value) -> bool {
    let quantity = |value: &Value| serde_json::from_value::<Quantity>(value.clone()).ok();
    match (part, whole) {
        (Value::Object(fields), _) => (fields.iter()).all(|(key, v)| is_part_of(v, &whole[key])),
        (Value::Array(parts), Value::Array(wholes)) => {
            parts.len() == wholes.len() && parts.iter().zip(wholes).all(|(p, w)| is_part_of(p, w))
        }
        // The API server leaves out empty values.
        (_, Value::Null) => {
            part == "" || part == false || part.as_array().is_some_and(Vec::is_empty)
        }
        _ => part == whole || quantity(part).is_some_and(|amount| Some(amount) == quantity(whole)),
    }
}
