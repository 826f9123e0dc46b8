//! The controllers that make pods. One shape covers all their kinds.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;

use super::keys::{self, Place, Remark};
use super::{Metadata, Object, job, pod};
use crate::api::{Labels, names};
use crate::engine::facts::{Fact, Owner, OwnerKind, Terms};

const REVISION_ANNOTATIONS: [&str; 2] = [
    "deployment.kubernetes.io/revision",
    "rollout.argoproj.io/revision",
];
const DEFAULT_PERCENT: u64 = 25;

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawOwner {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    replicas: Option<u32>,
    strategy: Strategy,
    ordinals: Ordinals,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Strategy {
    r#type: String,
    rolling_update: RollingUpdate,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RollingUpdate {
    max_surge: Option<IntOrString>,
    max_unavailable: Option<IntOrString>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ordinals {
    start: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    job_id: String,
    /// What older versions of actions-runner-controller set instead of `jobId`.
    job_request_id: i64,
}

pub fn translate(kind: OwnerKind, json: &str) -> serde_json::Result<Object> {
    let RawOwner {
        metadata,
        spec,
        status,
    } = serde_json::from_str(json)?;
    let (mut owner, mut remarks) = from_metadata(kind, &metadata);
    owner.replicas = spec.replicas.unwrap_or(1);
    match kind {
        OwnerKind::Deployment => {
            (owner.max_surge, owner.max_unavailable) = spec.strategy.resolve(owner.replicas);
        }
        OwnerKind::ReplicaSet => {
            // A Deployment copies its own keys, and gets the remarks on them itself.
            remarks.retain(|_| owner.controller.is_none());
            let revision = REVISION_ANNOTATIONS
                .iter()
                .find_map(|key| metadata.annotations.get(key)?.parse().ok());
            let is_under_stranger =
                (owner.controller.as_ref()).is_some_and(|above| !above.kind.is_watched());
            let age = metadata.creation_timestamp.filter(|_| is_under_stranger);
            owner.revision = revision
                .or(age.and_then(|at| at.0.try_into().ok()))
                .unwrap_or(0);
        }
        OwnerKind::StatefulSet => {
            owner.first_index = spec.ordinals.start;
            owner.owning_pod = metadata.owning_pod().cloned();
        }
        OwnerKind::Job => remarks.extend(job::translate(json, &metadata, &mut owner)?),
        OwnerKind::Runner | OwnerKind::Other => {
            // No pod waits for this fact, so a label on it would apply only by luck.
            (owner.labels, remarks) = (Labels::default(), Vec::new());
            owner.idle = status.job_id.is_empty() && status.job_request_id == 0;
        }
    }
    if metadata.deletion_timestamp.is_some() {
        owner.replicas = 0;
    }
    let fact = Fact::Owner(metadata.uid.clone(), Some(Box::new(owner)));
    Ok(Object {
        remarks,
        ..Object::new(&metadata, fact)
    })
}

/// All that is read of an owner whose kind is not watched.
pub fn from_metadata(kind: OwnerKind, metadata: &Metadata) -> (Owner, Vec<Remark>) {
    let place = if kind == OwnerKind::Job {
        Place::Job
    } else {
        Place::Owner
    };
    let mut remarks = keys::review(place, metadata);
    let reserve_for_children = pod::reserve_for_children(metadata).unwrap_or_else(|fault| {
        remarks.push(Remark {
            key: names::RESERVE_ANNOTATION.into(),
            problem: fault.at(names::RESERVE_ANNOTATION),
        });
        Default::default()
    });
    let owner = Owner {
        namespace: metadata.namespace.clone(),
        kind,
        controller: metadata.controller(),
        labels: inherited_labels(metadata),
        terms: Terms {
            preemptible: metadata.switch(names::PREEMPTIBLE_ANNOTATION),
            reserve_for_children,
        },
        ..Owner::default()
    };
    (owner, remarks)
}

fn inherited_labels(metadata: &Metadata) -> Labels {
    let keys = [
        names::QUEUE_LABEL,
        names::PRIORITY_CLASS_LABEL,
        names::MAX_EXEC_TIME_LABEL,
        names::RUNNER_POD_LABEL,
    ];
    keys.map(|key| (key, metadata.labels.get(key)))
        .into_iter()
        .chain([(names::PARENT, metadata.label_or_annotation(names::PARENT))])
        .filter_map(|(key, value)| Some((key, value.filter(|v| !v.is_empty())?.clone())))
        .collect()
}

impl Strategy {
    /// The surge and the unavailable pods, rounded as by the Deployment controller.
    fn resolve(&self, replicas: u32) -> (u32, u32) {
        if self.r#type == "Recreate" {
            return (0, 0);
        }
        let hundredths = |value: &Option<IntOrString>| match value {
            Some(IntOrString::Int(pods)) => u64::try_from(*pods).unwrap_or(0) * 100,
            Some(IntOrString::String(text)) => {
                let percent = text.trim_end_matches('%').parse::<u32>().unwrap_or(0);
                u64::from(percent) * u64::from(replicas)
            }
            None => DEFAULT_PERCENT * u64::from(replicas),
        };
        let pods = |count: u64| u32::try_from(count).unwrap_or(u32::MAX);
        let surge = pods(hundredths(&self.rolling_update.max_surge).div_ceil(100));
        let unavailable = pods(hundredths(&self.rolling_update.max_unavailable) / 100);
        // With neither, the rollout could never take a step.
        let least = u32::from(surge == 0);
        (surge, unavailable.max(least).min(replicas))
    }
}

#[cfg(test)]
pub(super) mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::cluster::facts::Kind;
    use crate::cluster::facts::tests::translate;

    pub fn owner(kind: Kind, object: Value) -> Owner {
        match translate(kind, &object).fact {
            Some(Fact::Owner(_, Some(owner))) => *owner,
            other => panic!("not an owner: {other:?}"),
        }
    }

    #[test]
    fn surge_rounds_up_and_unavailable_down() {
        let rolling = |surge: Value, unavailable: Value| json!({"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}});
        for (replicas, strategy, expected) in [
            (1, json!({}), (1, 0)),
            (10, json!({}), (3, 2)),
            (10, json!({"type": "Recreate"}), (0, 0)),
            (3, rolling(json!(0), json!("10%")), (0, 1)),
            (3, rolling(json!("200%"), json!(9)), (6, 3)),
            (0, rolling(json!(0), json!(1)), (0, 0)),
        ] {
            let spec = json!({"replicas": replicas, "strategy": strategy});
            let owner = owner(Kind::Deployment, json!({"spec": spec}));
            assert_eq!((owner.max_surge, owner.max_unavailable), expected, "{spec}");
        }
    }

    #[test]
    fn only_what_pods_inherit_is_kept() {
        let job = json!({"metadata": {
            "labels": {"app": "x", "runner-pod": "r", names::QUEUE_LABEL: ""},
            "annotations": {names::PARENT: "p"},
        }});
        assert_eq!(
            json!(owner(Kind::Job, job).labels),
            json!({"runner-pod": "r", names::PARENT: "p"})
        );
    }

    #[test]
    fn a_runner_with_a_job_is_busy() {
        let idle = |status: Value| owner(Kind::Runner, json!({"status": status})).idle;
        assert!(idle(json!({})));
        assert!(!idle(json!({"jobId": "4f"})));
        assert!(!idle(json!({"jobRequestId": 12})));
    }
}
