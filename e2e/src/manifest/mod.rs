//! Builds and reads Kubernetes objects as JSON.

mod behaviour;
mod queue;
mod workload;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

pub(crate) use behaviour::{Behaviour, TERMINATED};
pub use queue::Queue;
pub use workload::{IMAGE, NEXT_IMAGE, Workload};

use crate::MANAGED_LABEL;

/// Applies a JSON merge patch: objects merge, `null` removes, anything else replaces.
pub fn merge(target: &mut Value, patch: Value) {
    json_patch::merge(target, &patch);
}

/// The objects in a YAML text.
pub fn documents(yaml: &str) -> Result<Vec<Value>> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(yaml)?;
    Ok(documents.into_iter().filter(|d| !d.is_null()).collect())
}

pub(crate) fn read(file: &Path) -> Result<Vec<Value>> {
    let parse = || documents(&fs::read_to_string(file)?);
    parse().with_context(|| format!("cannot read {}", file.display()))
}

/// A folder's entries, sorted by name.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries =
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut files = entries
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    files.sort();
    Ok(files)
}

/// Enough of an object to get, patch or delete it. A cluster-scoped kind ignores `namespace`.
pub fn reference(version: &str, kind: &str, namespace: &str, name: &str) -> Value {
    json!({"apiVersion": version, "kind": kind, "metadata": {"namespace": namespace, "name": name}})
}

/// The status condition of that type, or `null`.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    conditions
        .find(|c| c["type"] == kind)
        .unwrap_or(&Value::Null)
}

pub(crate) fn namespace(name: &str, managed: bool) -> Value {
    let labels = if managed {
        json!({MANAGED_LABEL: "true"})
    } else {
        json!({})
    };
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
}
