//! The kinds of object that podgate reads.

use super::{Identity, queues};
use crate::api::{Description, Name, kueue, usage};
use crate::engine::facts::{Fact, OwnerKind, OwnerRef};
use crate::engine::items::ItemKind;

const DEVICES: &str = "resource.k8s.io";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Pod,
    Namespace,
    Deployment,
    ReplicaSet,
    StatefulSet,
    Job,
    Runner,
    Budget,
    ResourceQuota,
    PriorityClass,
    Preemption,
    Usage,
    Queue(kueue::Kind),
    Item(ItemKind),
    /// A described kind that podgate suspends.
    Operated(&'static Description),
    /// A CRD. Only its coming and going matters.
    Definition,
}

const OWNERS: [(Kind, OwnerKind); 5] = [
    (Kind::Deployment, OwnerKind::Deployment),
    (Kind::ReplicaSet, OwnerKind::ReplicaSet),
    (Kind::StatefulSet, OwnerKind::StatefulSet),
    (Kind::Job, OwnerKind::Job),
    (Kind::Runner, OwnerKind::Runner),
];

impl Kind {
    /// Those that are read whatever the settings.
    pub fn all() -> impl Iterator<Item = Self> {
        let queues = kueue::Kind::ALL.into_iter().map(Self::Queue);
        queues
            .chain([
                Self::Namespace,
                Self::ResourceQuota,
                Self::PriorityClass,
                Self::Budget,
            ])
            .chain(ItemKind::ALL.map(Self::Item))
            .chain(OWNERS.map(|(kind, _)| kind))
            .chain([Self::Pod, Self::Preemption, Self::Usage])
    }

    /// By an object's `apiVersion` and `kind`. The version itself does not matter.
    pub fn find(api_version: &str, name: &str) -> Option<Self> {
        let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
        Self::all().find(|kind| kind.name() == name && kind.group() == group)
    }

    pub fn group(self) -> &'static str {
        self.names().0
    }

    pub fn name(self) -> &'static str {
        self.names().1
    }

    pub fn plural(self) -> &'static str {
        self.names().2
    }

    fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Pod => ("", "Pod", "pods"),
            Self::Namespace => ("", "Namespace", "namespaces"),
            Self::Deployment => ("apps", "Deployment", "deployments"),
            Self::ReplicaSet => ("apps", "ReplicaSet", "replicasets"),
            Self::StatefulSet => ("apps", "StatefulSet", "statefulsets"),
            Self::Job => ("batch", "Job", "jobs"),
            Self::Runner => ("actions.github.com", "EphemeralRunner", "ephemeralrunners"),
            Self::Budget => ("policy", "PodDisruptionBudget", "poddisruptionbudgets"),
            Self::ResourceQuota => ("", "ResourceQuota", "resourcequotas"),
            Self::PriorityClass => ("scheduling.k8s.io", "PriorityClass", "priorityclasses"),
            Self::Preemption => ("podgate.dev", "Preemption", "preemptions"),
            Self::Usage => ("podgate.dev", usage::KIND, usage::PLURAL),
            Self::Definition => (
                "apiextensions.k8s.io",
                "CustomResourceDefinition",
                "customresourcedefinitions",
            ),
            Self::Operated(own) => (own.names()[2], own.names()[0], &own.resource),
            Self::Queue(kind) => (kueue::GROUP, kind.name(), kind.plural()),
            Self::Item(kind) => {
                let (group, plural) = match kind {
                    ItemKind::Node => ("", "nodes"),
                    ItemKind::Volume => ("", "persistentvolumes"),
                    ItemKind::VolumeClaim => ("", "persistentvolumeclaims"),
                    ItemKind::DeviceClass => (DEVICES, "deviceclasses"),
                    ItemKind::ClaimTemplate => (DEVICES, "resourceclaimtemplates"),
                    ItemKind::Claim => (DEVICES, "resourceclaims"),
                };
                (group, kind.name(), plural)
            }
        }
    }

    /// The versions that can be read, best first.
    pub fn versions(self) -> Vec<&'static str> {
        match self {
            Self::Queue(kind) => kind.versions().into(),
            Self::Operated(own) => vec![own.names()[1]],
            Self::Runner | Self::Preemption | Self::Usage => vec!["v1alpha1"],
            _ if self.group() == DEVICES => vec!["v1", "v1beta2", "v1beta1"],
            _ => vec!["v1"],
        }
    }

    pub fn api_version(self) -> String {
        let (group, version) = (self.group(), self.versions()[0]);
        format!("{group}/{version}").trim_start_matches('/').into()
    }

    /// Whether decisions are sound where the kind is not served or may not be read.
    pub fn is_optional(self) -> bool {
        matches!(
            self,
            Self::Runner
                | Self::ResourceQuota
                | Self::PriorityClass
                | Self::Item(_)
                | Self::Operated(_)
                | Self::Definition
                | Self::Usage
        )
    }

    pub fn as_owner(self) -> OwnerKind {
        let found = OWNERS.into_iter().find(|(kind, _)| *kind == self);
        found.map_or(OwnerKind::Other, |(_, owner)| owner)
    }

    pub fn reference(self, identity: &Identity) -> OwnerRef {
        OwnerRef {
            kind: self.as_owner(),
            api_version: self.api_version().into(),
            kind_name: self.name().into(),
            name: identity.name.clone(),
            uid: identity.uid.clone(),
        }
    }

    pub fn of_owner(owner: OwnerKind) -> Option<Self> {
        let found = OWNERS.into_iter().find(|(_, other)| *other == owner);
        found.map(|(kind, _)| kind)
    }

    /// What tells objects of this kind apart: the name where facts go by name, else the UID.
    pub fn key(self, identity: &Identity) -> Name {
        match self {
            Self::Item(kind) if !kind.is_namespaced() => identity.name.clone(),
            Self::Usage => identity.name.clone(),
            Self::Namespace
            | Self::Budget
            | Self::PriorityClass
            | Self::Queue(_)
            | Self::Item(_) => format!("{}/{}", identity.namespace, identity.name).into(),
            _ => identity.uid.clone(),
        }
    }

    /// The fact that the object with this [key](Self::key) no longer exists.
    pub fn gone(self, key: &Name) -> Option<Fact> {
        let (namespace, name) = key.split_once('/').unwrap_or(("", key));
        Some(match self {
            Self::Pod => Fact::PodGone(key.clone()),
            Self::Namespace => Fact::Namespace(name.into(), None),
            Self::Deployment
            | Self::ReplicaSet
            | Self::StatefulSet
            | Self::Job
            | Self::Runner
            | Self::Operated(_) => Fact::Owner(key.clone(), None),
            Self::Budget => Fact::Budget {
                namespace: namespace.into(),
                name: name.into(),
                budget: None,
            },
            Self::PriorityClass => Fact::PodPriorityClass(name.into(), None),
            Self::Queue(kind) => queues::gone(kind, namespace, name),
            Self::Item(kind) => Fact::Item(kind.key(&namespace.into(), &name.into()), None),
            Self::Usage => Fact::Usage(key.clone(), None),
            Self::ResourceQuota | Self::Preemption | Self::Definition => return None,
        })
    }
}
