//! Nodes, volumes and devices: what decides where a pod can run, and what it holds there.

use std::sync::Arc;

use super::selector::Selector;
use crate::api::{Labels, Name, Resources, Table, Time, names};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ItemKind {
    Node,
    Volume,
    VolumeClaim,
    DeviceClass,
    ClaimTemplate,
    Claim,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ItemKey {
    pub kind: ItemKind,
    /// Empty for a cluster-scoped kind.
    pub namespace: Name,
    pub name: Name,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Node(Node),
    /// The terms of its node affinity, of which one must match. Empty for none.
    Volume(Vec<Selector>),
    /// The volume that it is bound to.
    VolumeClaim(Option<Name>),
    DeviceClass(DeviceClass),
    /// A ResourceClaim, or a template for one.
    Claim(Box<DeviceClaim>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub name: Name,
    /// Kept apart from the other labels, which the nodes of one pool have in common.
    pub hostname: Option<Name>,
    pub labels: NodeLabels,
    /// Empty unless a command has read whole nodes. No decision depends on it.
    pub allocatable: Resources,
}

/// Sorted by key. Each label is a pointer, so that nodes which differ in one share the rest.
pub type NodeLabels = Arc<[Arc<(Name, Name)>]>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeviceClass {
    /// Pods may ask for its devices under this name, with no claim.
    pub extended_resource: Option<Name>,
    pub created_at: Time,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeviceClaim {
    /// Each with its alternatives. Administrative access takes no device, and is left out.
    pub requests: Vec<Vec<DeviceRequest>>,
    pub allocation: Option<Allocation>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DeviceRequest {
    pub class: Name,
    pub count: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Allocation {
    /// How many of each class.
    pub devices: Table<u32>,
    /// The nodes that reach them. Empty for all.
    pub affinity: Vec<Selector>,
}

/// An entry of a pod's `resourceClaims`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ClaimSource {
    /// The pod gets a claim of its own, which its status lists under `entry`.
    Template { entry: Name, template: Name },
    /// Other pods may use the same.
    Shared(Name),
}

impl ItemKind {
    pub const ALL: [Self; 6] = [
        Self::Node,
        Self::Volume,
        Self::VolumeClaim,
        Self::DeviceClass,
        Self::ClaimTemplate,
        Self::Claim,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Node => "Node",
            Self::Volume => "PersistentVolume",
            Self::VolumeClaim => "PersistentVolumeClaim",
            Self::DeviceClass => "DeviceClass",
            Self::ClaimTemplate => "ResourceClaimTemplate",
            Self::Claim => "ResourceClaim",
        }
    }

    pub fn is_namespaced(self) -> bool {
        matches!(self, Self::VolumeClaim | Self::ClaimTemplate | Self::Claim)
    }

    /// `namespace` counts only for a kind that has one.
    pub fn key(self, namespace: &Name, name: &Name) -> ItemKey {
        ItemKey {
            kind: self,
            namespace: match self.is_namespaced() {
                true => namespace.clone(),
                false => Name::default(),
            },
            name: name.clone(),
        }
    }
}

impl Node {
    pub fn new(name: Name, labels: &Labels, allocatable: Resources) -> Self {
        let shared = |own: &Name| if *own == name { &name } else { own }.clone();
        let others = labels
            .iter()
            .filter(|(key, _)| &**key != names::HOSTNAME_LABEL);
        Self {
            hostname: labels.get(names::HOSTNAME_LABEL).map(shared),
            labels: others.cloned().map(Arc::new).collect(),
            name,
            allocatable,
        }
    }

    pub fn label(&self, key: &str) -> Option<&Name> {
        match key {
            names::NODE_NAME_KEY => Some(&self.name),
            names::HOSTNAME_LABEL => self.hostname.as_ref(),
            _ => {
                let found = self.labels.binary_search_by(|label| (*label.0).cmp(key));
                Some(&self.labels[found.ok()?].1)
            }
        }
    }

    /// Whether it belongs to the flavor with these labels, or suits this node selector.
    pub fn has(&self, labels: &Labels) -> bool {
        labels
            .iter()
            .all(|(key, value)| self.label(key) == Some(value))
    }

    pub fn satisfies(&self, affinity: &[Selector]) -> bool {
        let matches = |term: &Selector| term.0.iter().all(|one| one.accepts(self.label(&one.key)));
        affinity.is_empty() || affinity.iter().any(matches)
    }
}
