//! Installs conda-forge's builds.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{Sources, which};
use crate::host::output_of;

const CHANNEL: &str = "conda-forge";
const ETCD_VERSION: &str = "3.4.16";

pub fn install(sources: &Sources, version: &str, folder: &Path) -> Result<PathBuf> {
    let packages = [
        format!("kubernetes-server=={version}"),
        format!("kubernetes-client=={version}"),
        format!("etcd=={ETCD_VERSION}"),
    ];
    let find = |name| which(&sources.path, name);
    if let Some(conda) = ["micromamba", "mamba", "conda"].into_iter().find_map(find) {
        output_of(
            Command::new(conda)
                .args(["create", "--yes", "--quiet", "--override-channels"])
                .args(["--channel", CHANNEL, "--prefix"])
                .arg(folder)
                .args(packages),
        )?;
        return Ok(folder.join("bin"));
    }
    let pixi = find("pixi").context("none of micromamba, mamba, conda and pixi is on PATH")?;
    output_of(
        Command::new(&pixi)
            .args(["init", "--channel", CHANNEL])
            .arg(folder),
    )?;
    output_of(
        Command::new(&pixi)
            .args(["add", "--manifest-path"])
            .arg(folder.join("pixi.toml"))
            .args(packages),
    )?;
    Ok(folder.join(".pixi/envs/default/bin"))
}
