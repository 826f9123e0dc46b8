//! Downloads the projects' official releases and checks them against their published checksums.

use std::env::consts::{ARCH, OS};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ring::digest::{SHA256, digest};

use super::{ETCD, KUBERNETES, Sources};
use crate::host::output_of;

const ETCD_VERSION: &str = "3.6.4";

pub fn install(sources: &Sources, version: &str, folder: &Path) -> Result<PathBuf> {
    ensure!(OS == "linux", "the servers are released for Linux only");
    let arch = match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    fs::create_dir_all(folder)?;

    let base = format!(
        "{}/v{version}/bin/linux/{arch}",
        sources.kubernetes_releases
    );
    for name in KUBERNETES.into_iter().chain(["kubectl"]) {
        let program = download(&base, name, &format!("{name}.sha256"), folder)?;
        fs::set_permissions(program, Permissions::from_mode(0o755))?;
    }

    let base = format!("{}/v{ETCD_VERSION}", sources.etcd_releases);
    let stem = format!("etcd-v{ETCD_VERSION}-linux-{arch}");
    let archive = download(&base, &format!("{stem}.tar.gz"), "SHA256SUMS", folder)?;
    output_of(
        Command::new("tar")
            .current_dir(folder)
            .args(["--no-same-owner", "--strip-components=1", "-xzf"])
            .arg(&archive)
            .arg(format!("{stem}/{ETCD}")),
    )?;
    fs::remove_file(archive)?;
    Ok(folder.to_owned())
}

/// `checksums` holds either one bare digest or lines of a digest and a file name.
fn download(base: &str, name: &str, checksums: &str, folder: &Path) -> Result<PathBuf> {
    let listing = output_of(&mut curl(base, checksums))
        .with_context(|| format!("cannot download {base}/{checksums}"))?;
    let published = listing
        .lines()
        .find_map(|line| {
            let mut words = line.split_whitespace();
            let digest = words.next()?;
            let file = words.next().unwrap_or(name);
            (file.trim_start_matches('*') == name).then_some(digest)
        })
        .with_context(|| format!("{base}/{checksums} has no checksum for {name}"))?;

    let file = folder.join(name);
    output_of(curl(base, name).arg("--output").arg(&file))
        .with_context(|| format!("cannot download {base}/{name}"))?;
    let actual = digest(&SHA256, &fs::read(&file)?);
    let actual: String = actual.as_ref().iter().map(|b| format!("{b:02x}")).collect();
    ensure!(
        actual.eq_ignore_ascii_case(published),
        "{base}/{name} has the checksum {actual}, but {published} is published"
    );
    Ok(file)
}

/// curl, unlike a client of our own, already knows the user's proxies and certificates.
fn curl(base: &str, name: &str) -> Command {
    let mut command = Command::new("curl");
    command
        .args(["--fail", "--silent", "--show-error", "--location"])
        .args(["--connect-timeout", "20", "--speed-time", "60"])
        .args(["--proto-redir", "=https", "--noproxy", "127.0.0.1"])
        .arg(format!("{base}/{name}"));
    command
}
