//! Builds a JSON patch for an object whose parents may be missing.

use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, Patch, PatchOperation, RemoveOperation};
use serde_json::{Value, json};

#[derive(Default)]
pub struct Edits(Vec<PatchOperation>);

impl Edits {
    /// `parents` says which steps on the way to `path` exist; the others are created. A final
    /// `-` appends to a list.
    pub fn set(&mut self, path: &[&str], parents: &[bool], value: Value) {
        let existing = parents.iter().take_while(|exists| **exists).count();
        let (path, missing) = path.split_at(existing + 1);
        let value = missing.iter().rfold(value, |inner, &step| match step {
            "-" => json!([inner]),
            key => json!({key: inner}),
        });
        let path = PointerBuf::from_tokens(path.iter().copied());
        self.0
            .push(PatchOperation::Add(AddOperation { path, value }));
    }

    pub fn remove(&mut self, path: &[&str]) {
        let path = PointerBuf::from_tokens(path.iter().copied());
        self.0
            .push(PatchOperation::Remove(RemoveOperation { path }));
    }
}

impl From<Edits> for Patch {
    fn from(edits: Edits) -> Self {
        Self(edits.0)
    }
}
