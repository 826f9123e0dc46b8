//! A `QueueUsage`, as the checkpoint that it holds.

use std::sync::Arc;

use serde::Deserialize;

use super::{Metadata, Note, Object};
use crate::api::usage::{Checkpoint, VERSION};
use crate::engine::facts::Fact;

#[derive(Deserialize)]
struct Stored<Spec> {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

pub(super) fn translate(json: &str) -> serde_json::Result<Object> {
    let Stored {
        metadata,
        spec: Versioned { version },
    } = serde_json::from_str(json)?;
    if version > VERSION {
        return Ok(Object {
            identity: metadata.identity(),
            note: Some(Note::LaterFormat(version)),
            ..Object::default()
        });
    }
    let Stored::<Checkpoint> { spec, .. } = serde_json::from_str(json)?;
    Ok(Object::new(
        &metadata,
        Fact::Usage(metadata.name.clone(), Some(Arc::new(spec))),
    ))
}
