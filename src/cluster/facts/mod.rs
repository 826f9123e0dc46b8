//! Turns one Kubernetes object, as JSON, into what the engine is told about it.
//!
//! Nothing here does I/O, so manifests from files take the same path as objects from a watch.
//! The types that are parsed name only the fields in use: whole objects cost too much at scale.

mod budget;
mod checkpoint;
mod items;
mod job;
pub mod keys;
mod kind;
mod metadata;
mod operated;
mod owner;
mod pod;
pub mod queues;
mod requests;
pub mod shape;
mod sharing;
pub mod status;

use kube::api::DynamicObject;
use serde::Deserialize;
use serde::de::IgnoredAny;

use keys::{Place, Remark};
pub use kind::Kind;
pub use metadata::{Identity, Metadata};
pub use owner::from_metadata as unwatched_owner;
pub use sharing::Sharing;
use status::StoredStatus;

use crate::api::preemption::Preemption;
use crate::api::{Labels, Name, Table, kueue, names};
use crate::engine::effects::Record;
use crate::engine::facts::{Fact, OwnerRef, PodPriority};

#[derive(Clone, Debug, Default)]
pub struct Object {
    pub identity: Identity,
    /// `None` for what the engine has no use for.
    pub fact: Option<Fact>,
    pub note: Option<Note>,
    pub remarks: Vec<Remark>,
}

/// What the controller itself needs to know about an object.
#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    /// The pod holds quota, and the scheduler finds no node for this reason.
    Unschedulable(Name),
    /// The ResourceQuota limits this resource, which gated pods use up.
    CountsGatedPods(Name),
    Status(Box<StoredStatus>),
    /// Why the object has no fact.
    Unreadable(Name),
    /// A checkpoint has this format, which only a later release knows.
    LaterFormat(u32),
}

#[derive(Clone, Debug)]
pub struct Translator {
    own_namespace: Name,
}

impl Translator {
    pub fn new(own_namespace: &str) -> Self {
        Self {
            own_namespace: own_namespace.into(),
        }
    }

    /// Fails only if not even the object's metadata can be read.
    pub fn translate(&self, kind: Kind, json: &str) -> serde_json::Result<Object> {
        self.translate_whole(kind, json).or_else(|error| {
            let identity = Metadata::of(json)?.identity();
            if kind == Kind::Pod {
                return pod::unreadable(json, &error);
            }
            Ok(Object {
                fact: kind.gone(&kind.key(&identity)),
                note: Some(Note::Unreadable(error.to_string().into())),
                identity,
                remarks: Vec::new(),
            })
        })
    }

    fn translate_whole(&self, kind: Kind, json: &str) -> serde_json::Result<Object> {
        match kind {
            Kind::Pod => pod::translate(json),
            Kind::Namespace => self.namespace(json),
            Kind::Deployment | Kind::ReplicaSet | Kind::StatefulSet | Kind::Job | Kind::Runner => {
                owner::translate(kind.as_owner(), json)
            }
            Kind::Operated(description) => operated::translate(description, json),
            Kind::Definition => Ok(Object {
                identity: Metadata::of(json)?.identity(),
                ..Object::default()
            }),
            Kind::Budget => budget::translate(json),
            Kind::ResourceQuota => resource_quota(json),
            Kind::PriorityClass => priority_class(json),
            Kind::Item(kind) => items::translate(kind, json),
            Kind::Preemption => record(json),
            Kind::Usage => checkpoint::translate(json),
            Kind::Queue(kind) => {
                let object: DynamicObject = serde_json::from_str(json)?;
                let status = StoredStatus::read(kind, &object);
                let metadata = Metadata::of(json)?;
                let place = match kind {
                    kueue::Kind::ClusterQueue => Place::ClusterQueue,
                    kueue::Kind::Cohort => Place::Cohort,
                    _ => Place::QueueObject,
                };
                Ok(Object {
                    remarks: keys::review(place, &metadata),
                    identity: metadata.identity(),
                    fact: Some(queues::fact(kind, &object)),
                    note: status.map(|status| Note::Status(Box::new(status))),
                })
            }
        }
    }

    fn namespace(&self, json: &str) -> serde_json::Result<Object> {
        let metadata = Metadata::of(json)?;
        // The webhook never sees pods here, so adopting them would charge pods that no gate holds.
        let exempt = names::exempt_namespaces(&self.own_namespace).contains(&&*metadata.name);
        let labels = metadata
            .labels
            .iter()
            .filter(|(key, _)| !(exempt && &**key == names::MANAGED_LABEL))
            .cloned();
        let fact = Fact::Namespace(metadata.name.clone(), Some(labels.collect()));
        let remarks = keys::review(Place::Namespace, &metadata);
        Ok(Object {
            remarks,
            ..Object::new(&metadata, fact)
        })
    }
}

impl Object {
    fn new(metadata: &Metadata, fact: Fact) -> Self {
        Self {
            identity: metadata.identity(),
            fact: Some(fact),
            ..Self::default()
        }
    }

    /// Whom the remarks are for. The pods of one controller all have the same, so it gets them.
    pub fn author(&self, kind: Kind) -> OwnerRef {
        let controller = match &self.fact {
            Some(Fact::Pod(pod)) => pod.template.controller.clone(),
            _ => None,
        };
        controller.unwrap_or_else(|| kind.reference(&self.identity))
    }

    /// Whether this is a namespace that has opted in.
    pub fn is_opted_in(&self) -> bool {
        matches!(&self.fact, Some(Fact::Namespace(_, Some(labels))) if is_managed(labels))
    }

    pub fn into_pod(self) -> Option<crate::engine::facts::Pod> {
        match self.fact? {
            Fact::Pod(pod) => Some(*pod),
            _ => None,
        }
    }
}

pub fn is_managed(labels: &Labels) -> bool {
    labels
        .get(names::MANAGED_LABEL)
        .is_some_and(|value| &**value == "true")
}

fn resource_quota(json: &str) -> serde_json::Result<Object> {
    #[derive(Deserialize)]
    struct ResourceQuota {
        metadata: Metadata,
        #[serde(default)]
        spec: Spec,
    }
    #[derive(Default, Deserialize)]
    struct Spec {
        #[serde(default)]
        hard: Table<IgnoredAny>,
    }

    let quota: ResourceQuota = serde_json::from_str(json)?;
    let counts_pods = |name: &&Name| match &***name {
        "pods" | "count/pods" | "cpu" | "memory" | "ephemeral-storage" => true,
        "requests.storage" => false,
        name => ["requests.", "limits.", "hugepages-"]
            .iter()
            .any(|prefix| name.starts_with(prefix)),
    };
    let mut limited = quota.spec.hard.iter().map(|(name, _)| name);
    Ok(Object {
        identity: quota.metadata.identity(),
        fact: None,
        remarks: Vec::new(),
        note: limited
            .find(counts_pods)
            .cloned()
            .map(Note::CountsGatedPods),
    })
}

fn priority_class(json: &str) -> serde_json::Result<Object> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct PriorityClass {
        metadata: Metadata,
        value: i32,
        global_default: bool,
        preemption_policy: String,
    }

    let PriorityClass {
        metadata,
        value,
        global_default: is_default,
        preemption_policy,
    } = serde_json::from_str(json)?;
    let never_evicts = preemption_policy == "Never";
    let fact = Fact::PodPriorityClass(
        metadata.name.clone(),
        Some(PodPriority {
            value,
            never_evicts,
            is_default,
        }),
    );
    Ok(Object::new(&metadata, fact))
}

fn record(json: &str) -> serde_json::Result<Object> {
    let metadata = Metadata::of(json)?;
    let Preemption { spec, status, .. } = serde_json::from_str(json)?;
    let marks = metadata.annotations.get(names::SHORT_FLAVORS_ANNOTATION);
    let record = Record {
        short_flavors: (marks.and_then(|text| serde_json::from_str(text).ok())).unwrap_or_default(),
        name: metadata.name.clone(),
        spec,
        status: status.ok_or_else(|| serde::de::Error::missing_field("status"))?,
    };
    Ok(Object::new(&metadata, Fact::Record(Box::new(record))))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    pub fn translate(kind: Kind, object: &Value) -> Object {
        Translator::new("podgate-system")
            .translate(kind, &object.to_string())
            .unwrap()
    }

    #[test]
    fn system_namespaces_never_count_as_opted_in() {
        for (name, value, opted_in) in [
            ("team", "true", true),
            ("team", "false", false),
            ("kube-system", "true", false),
            ("podgate-system", "true", false),
        ] {
            let namespace =
                json!({"metadata": {"name": name, "labels": {names::MANAGED_LABEL: value}}});
            let object = translate(Kind::Namespace, &namespace);
            assert_eq!(object.is_opted_in(), opted_in, "{name}={value}");
        }
    }

    #[test]
    fn only_quotas_on_pods_overlap() {
        let note = |hard: Value| {
            let quota = json!({"metadata": {"name": "q"}, "spec": {"hard": hard}});
            translate(Kind::ResourceQuota, &quota).note
        };
        assert_eq!(note(json!({"secrets": 9, "requests.storage": "1Ti"})), None);
        assert_eq!(
            note(json!({"secrets": 9, "requests.nvidia.com/gpu": "4"})),
            Some(Note::CountsGatedPods("requests.nvidia.com/gpu".into()))
        );
    }

    #[test]
    fn an_unreadable_record_is_skipped_with_its_cause() {
        let record = json!({"metadata": {"name": "p", "resourceVersion": "7"}, "spec": {}});
        let object = translate(Kind::Preemption, &record);
        assert_eq!((object.identity.version, object.fact), (7, None));
        assert!(matches!(object.note, Some(Note::Unreadable(why)) if why.contains("sequence")));
    }
}
