//! Names an object in output.

use std::fmt;

use serde::Serialize;

use crate::api::Name;
use crate::engine::WorkloadRef;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct ObjectId {
    /// Empty for a cluster-scoped object.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub namespace: Name,
    pub kind: Name,
    pub name: Name,
}

impl ObjectId {
    pub fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
        }
    }
}

impl From<&WorkloadRef> for ObjectId {
    fn from(workload: &WorkloadRef) -> Self {
        Self::new(&workload.kind, &workload.namespace, &workload.name)
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.namespace {
            "" => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}
