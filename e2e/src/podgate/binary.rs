//! Builds the `podgate` program from the checkout.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;

use crate::host::output_of;
use crate::repository;

const BINARY_VARIABLE: &str = "PODGATE_E2E_BINARY";

/// The program that `PODGATE_E2E_BINARY` names, or else a current debug build.
pub fn podgate_binary() -> Result<&'static Path> {
    static BINARY: LazyLock<Result<PathBuf>> =
        LazyLock::new(|| match env::var_os(BINARY_VARIABLE) {
            Some(path) => (repository().join(&path).canonicalize())
                .with_context(|| format!("{BINARY_VARIABLE} names {}", path.display())),
            // With `--examples`, cargo picks the same features as for `cargo test --workspace`.
            None => build("podgate", &["--examples"]),
        });
    BINARY.as_deref().map_err(|error| anyhow!("{error:#}"))
}

/// A current release build of one of the workspace's programs.
pub fn build_release(program: &str) -> Result<PathBuf> {
    build(program, &["--release"])
}

fn build(program: &str, flags: &[&str]) -> Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // With `--workspace`, every program gets the same features, so no dependency is built twice.
    cargo
        .current_dir(repository())
        .args(["build", "--workspace", "--bin", program])
        .args(flags)
        .args(["--quiet", "--message-format=json-render-diagnostics"]);
    // Cargo set these for this process, and some build scripts run again when they change.
    for (name, _) in env::vars_os() {
        let starts = |prefix| name.to_string_lossy().starts_with(prefix);
        if starts("CARGO_PKG_") || starts("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    let messages = output_of(&mut cargo).with_context(|| format!("cannot build {program}"))?;
    let messages = messages.lines().flat_map(serde_json::from_str::<Value>);
    messages
        .filter(|message| message["target"]["name"] == program)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("cargo reported no executable")
}
