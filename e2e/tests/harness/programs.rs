//! Getting the control plane's programs. Scripts stand in for them and for the installer.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use podgate_e2e::programs::Sources;
use podgate_e2e::{Result, Sandbox, assert_says};

const VERSION: &str = "1.99.0";
const SERVERS: [&str; 4] = [
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
];

#[test]
fn the_programs_are_installed_once_and_a_failed_installation_is_not_used() -> Result<()> {
    let sandbox = Sandbox::new()?;
    let sources = sources(&sandbox);
    write_installer(&sandbox, 1)?;
    assert!(sources.obtain().is_err());
    assert!(sources.obtain().is_err());

    let installer = write_installer(&sandbox, 0)?;
    assert_eq!(sources.obtain()?.version()?, VERSION);
    fs::remove_file(installer)?;
    assert_eq!(sources.obtain()?.version()?, VERSION);
    Ok(())
}

#[test]
fn with_no_source_the_error_says_what_to_do() -> Result<()> {
    let error = sources(&Sandbox::new()?).obtain().unwrap_err();
    assert_says(
        &format!("{error:#}"),
        &["kube-apiserver is missing", "Install micromamba"],
    );
    Ok(())
}

#[test]
fn programs_on_the_path_are_used_unless_another_version_is_asked_for() -> Result<()> {
    let sandbox = Sandbox::new()?;
    let mut sources = sources(&sandbox);
    write_installer(&sandbox, 0)?;
    write_servers(Path::new(&sources.path), "1.50.0")?;
    assert_eq!(sources.obtain()?.version()?, VERSION);
    sources.version = None;
    assert_eq!(sources.obtain()?.version()?, "1.50.0");
    Ok(())
}

fn sources(sandbox: &Sandbox) -> Sources {
    Sources {
        path: sandbox.folder().join("path").into(),
        cache: sandbox.folder().join("cache"),
        version: Some(VERSION.into()),
    }
}

/// It puts the servers under its `--prefix`, and then exits with `status`.
fn write_installer(sandbox: &Sandbox, status: u8) -> Result<PathBuf> {
    let [package, installer] =
        ["package", "path/micromamba"].map(|name| sandbox.folder().join(name));
    write_servers(&package.join("bin"), VERSION)?;
    let script = format!(
        "until [ \"$1\" = --prefix ]; do shift; done\ncp -R '{}' \"$2\"\nexit {status}",
        package.display()
    );
    write_script(&installer, &script)?;
    Ok(installer)
}

fn write_servers(folder: &Path, version: &str) -> Result<()> {
    let script = format!("echo Kubernetes v{version}");
    (SERVERS.iter()).try_for_each(|name| write_script(&folder.join(name), &script))
}

fn write_script(path: &Path, script: &str) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap())?;
    // Copied into place by another process: a file that this one had open for writing while a
    // neighbouring test forked could not be run ("text file busy").
    let draft = path.with_extension("draft");
    fs::write(&draft, format!("#!/bin/sh\n{script}\n"))?;
    Command::new("cp").arg(draft).arg(path).status()?;
    Ok(fs::set_permissions(
        path,
        fs::Permissions::from_mode(0o755),
    )?)
}
