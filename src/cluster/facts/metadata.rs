//! The part of an object's metadata that podgate reads.

use serde::{Deserialize, Deserializer};

use super::Kind;
use super::pod::limits::MAX_NAME_LEN;
use crate::api::preemption::PodRef;
use crate::api::{Labels, Name, Problem, Time};
use crate::engine::facts::{OwnerKind, OwnerRef};

/// Of a kind, a version or a UID.
const MAX_WORD_LEN: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    /// Empty for a cluster-scoped object.
    pub namespace: Name,
    pub name: Name,
    pub uid: Name,
    pub version: u64,
}

impl From<&Identity> for PodRef {
    fn from(identity: &Identity) -> Self {
        Self {
            namespace: identity.namespace.clone(),
            name: identity.name.clone(),
            uid: identity.uid.clone(),
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub namespace: Name,
    pub name: Name,
    pub uid: Name,
    #[serde(deserialize_with = "version")]
    pub resource_version: u64,
    pub generation: i64,
    #[serde(deserialize_with = "timestamp")]
    pub creation_timestamp: Option<Time>,
    #[serde(deserialize_with = "timestamp")]
    pub deletion_timestamp: Option<Time>,
    pub labels: Labels,
    pub annotations: Labels,
    owner_references: Vec<OwnerReference>,
    /// Set on a list that has more pages.
    #[serde(rename = "continue")]
    pub next_page: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OwnerReference {
    api_version: String,
    kind: String,
    name: Name,
    uid: Name,
    controller: Option<bool>,
}

impl Metadata {
    /// Reads the metadata of a whole object.
    pub fn of(json: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Metadata,
        }
        serde_json::from_str(json).map(|object: Object| object.metadata)
    }

    pub fn identity(&self) -> Identity {
        Identity {
            namespace: self.namespace.clone(),
            name: self.name.clone(),
            uid: self.uid.clone(),
            version: self.resource_version,
        }
    }

    pub fn label_or_annotation(&self, key: &str) -> Option<&Name> {
        let mut values = self
            .labels
            .get(key)
            .into_iter()
            .chain(self.annotations.get(key));
        values.find(|value| !value.is_empty())
    }

    pub fn is_set(&self, key: &str) -> bool {
        (self.label_or_annotation(key)).is_some_and(|value| &**value == "true")
    }

    /// `None` unless the value is `true` or `false`.
    pub fn switch(&self, key: &str) -> Option<bool> {
        self.label_or_annotation(key)?.parse().ok()
    }

    fn controlling_reference(&self) -> Option<&OwnerReference> {
        (self.owner_references.iter())
            .find(|owner| owner.controller == Some(true) && !owner.is_pod())
    }

    /// The API server takes any text in a reference, also one that no object could match.
    pub fn check_controller(&self) -> Result<(), Problem> {
        let Some(owner) = self.controlling_reference() else {
            return Ok(());
        };
        let fields = [
            ("name", owner.name.len(), MAX_NAME_LEN),
            ("uid", owner.uid.len(), MAX_WORD_LEN),
            ("kind", owner.kind.len(), MAX_WORD_LEN),
            (
                "apiVersion",
                owner.api_version.len(),
                MAX_NAME_LEN + MAX_WORD_LEN,
            ),
        ];
        match fields.into_iter().find(|(_, length, limit)| length > limit) {
            Some((field, length, limit)) => Err(Problem::new(
                format!(
                    "the {field} in metadata.ownerReferences has {length} bytes, and podgate takes {limit}"
                ),
                "correct the reference",
            )),
            None => Ok(()),
        }
    }

    /// `None` also for one that fails [`Self::check_controller`].
    pub fn controller(&self) -> Option<OwnerRef> {
        let owner = (self.controlling_reference()).filter(|_| self.check_controller().is_ok())?;
        let kind = Kind::find(&owner.api_version, &owner.kind);
        Some(OwnerRef {
            kind: kind.map_or(OwnerKind::Other, Kind::as_owner),
            api_version: owner.api_version.as_str().into(),
            kind_name: owner.kind.as_str().into(),
            name: owner.name.clone(),
            uid: owner.uid.clone(),
        })
    }

    pub fn owning_pod(&self) -> Option<&Name> {
        let owner = self.owner_references.iter().find(|owner| owner.is_pod())?;
        Some(&owner.name)
    }
}

impl OwnerReference {
    fn is_pod(&self) -> bool {
        self.kind == "Pod" && self.api_version == "v1"
    }
}

fn version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let text = Option::<String>::deserialize(deserializer)?;
    Ok(text.and_then(|text| text.parse().ok()).unwrap_or(0))
}

/// A huge grace period puts a `deletionTimestamp` past the calendar's end. That reads as never.
pub(super) fn timestamp<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Time>, D::Error> {
    let text = Option::<String>::deserialize(deserializer)?;
    Ok(text.map(|text| text.parse().unwrap_or(jiff::Timestamp::MAX).into()))
}
