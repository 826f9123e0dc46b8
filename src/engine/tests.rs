//! The engine's shape. Its behaviour is tested in `sim`.

use std::fs;
use std::path::{Path, PathBuf};

/// Each may use only those before it.
const ORDER: [&str; 27] = [
    "ids",
    "selector",
    "spec",
    "settings",
    "reason",
    "report",
    "items",
    "facts",
    "effects",
    "pool",
    "lanes",
    "pace",
    "outbox",
    "timers",
    "quota",
    "config",
    "inventory",
    "roster",
    "books",
    "usage",
    "model",
    "policy",
    "claims",
    "explain",
    "scheduler",
    "survey",
    "remedies",
];

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| files(&entry.unwrap().path()))
            .collect(),
        Err(_) => vec![path.into()],
    }
}

#[test]
fn the_layers_depend_one_way() {
    let engine = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/engine");
    for file in files(&engine) {
        let path = file.strip_prefix(&engine).unwrap().with_extension("");
        let mut parts: Vec<_> = path.iter().map(|part| part.to_str().unwrap()).collect();
        parts.retain(|part| *part != "mod");
        if matches!(parts[..], [] | ["tests"]) {
            continue;
        }
        let own = ORDER.iter().position(|layer| *layer == parts[0]);
        let own = own.unwrap_or_else(|| panic!("give {} its place in ORDER", parts[0]));
        let text = fs::read_to_string(&file).unwrap();
        for root in ["crate::engine::".into(), "super::".repeat(parts.len())] {
            // A group of imports from the root would hide its layers from this test.
            for later in ORDER[own + 1..].iter().chain(&["{"]) {
                let import = format!(" {root}{later}");
                assert!(!text.contains(&import), "{} uses{import}", file.display());
            }
        }
    }
}
