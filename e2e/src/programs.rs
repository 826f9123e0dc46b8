//! Finds or installs etcd and the Kubernetes control plane's programs.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::host::output_of;

const DEFAULT_VERSION: &str = "1.34.3";
const ETCD_VERSION: &str = "3.4.16";
const VERSION_VARIABLE: &str = "PODGATE_E2E_KUBERNETES";
const CACHE_VARIABLE: &str = "PODGATE_E2E_CACHE";
const ETCD: &str = "etcd";
const KUBERNETES: [&str; 3] = [
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
];

/// Where the programs may come from, in the order of the fields.
pub struct Sources {
    /// Searched for the programs, then for a conda installer.
    pub path: OsString,
    pub cache: PathBuf,
    /// `None` accepts any Kubernetes on the path, and otherwise installs the pinned one.
    pub version: Option<String>,
}

/// A search path that holds every program.
#[derive(Clone, Debug)]
pub struct Programs {
    path: OsString,
}

impl Programs {
    fn within(path: impl Into<OsString>) -> Result<Self> {
        let programs = Self { path: path.into() };
        for name in KUBERNETES.into_iter().chain([ETCD]) {
            programs.locate(name)?;
        }
        Ok(programs)
    }

    /// As the API server reports it, without the `v`.
    pub fn version(&self) -> Result<String> {
        let answer = output_of(Command::new(self.locate(KUBERNETES[0])?).arg("--version"))?;
        Ok(answer.trim().trim_start_matches("Kubernetes v").to_owned())
    }

    pub fn locate(&self, name: &str) -> Result<PathBuf> {
        which(&self.path, name).with_context(|| format!("{name} is missing"))
    }
}

impl Sources {
    pub fn from_environment() -> Self {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let user_cache = variable("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".cache")))
            .unwrap_or_else(env::temp_dir);
        Self {
            path: variable("PATH").unwrap_or_default(),
            cache: variable(CACHE_VARIABLE)
                .map_or_else(|| user_cache.join("podgate-e2e"), PathBuf::from),
            version: variable(VERSION_VARIABLE)
                .map(|version| version.to_string_lossy().trim_start_matches('v').to_owned()),
        }
    }

    /// Takes the programs on the path, or else installs conda-forge's builds once.
    pub fn obtain(&self) -> Result<Programs> {
        let version = self.version.as_deref().unwrap_or(DEFAULT_VERSION);
        ensure!(
            version.split('.').count() == 3 && version.split('.').all(|n| n.parse::<u32>().is_ok()),
            "{VERSION_VARIABLE} is {version:?}; give a full version, such as {DEFAULT_VERSION}"
        );
        self.on_path().or_else(|missing| {
            self.cached(version).with_context(|| {
                format!(
                    "cannot get Kubernetes {version} ({missing:#}). Install micromamba, mamba or \
                     conda, or put {ETCD}, {} on PATH",
                    KUBERNETES.join(", ")
                )
            })
        })
    }

    fn cached(&self, version: &str) -> Result<Programs> {
        let home = std::path::absolute(self.cache.join(version))?;
        fs::create_dir_all(&home)
            .with_context(|| format!("cannot create {}; set {CACHE_VARIABLE}", home.display()))?;
        let lock = File::create(home.join("lock"))?;
        lock.lock()?;
        // The link is made last, so an interrupted installation is never taken for a whole one.
        let (bin, folder) = (home.join("bin"), home.join("conda-forge"));
        if let Ok(programs) = Programs::within(&bin) {
            return Ok(programs);
        }

        let mut installers = ["micromamba", "mamba", "conda"].into_iter();
        let conda = installers.find_map(|name| which(&self.path, name));
        let mut command = Command::new(conda.context("no installer is on PATH")?);
        eprintln!("Installing Kubernetes {version} into {}", home.display());
        let _ = fs::remove_file(&bin);
        let _ = fs::remove_dir_all(&folder);
        command
            .args(["create", "--yes", "--quiet", "--override-channels"])
            .args(["--channel", "conda-forge", "--prefix"])
            .arg(&folder)
            .arg(format!("kubernetes-server=={version}"))
            .arg(format!("kubernetes-client=={version}"))
            .arg(format!("{ETCD}=={ETCD_VERSION}"));
        output_of(&mut command)?;
        std::os::unix::fs::symlink(folder.join("bin"), &bin)?;
        Programs::within(&bin)
    }

    fn on_path(&self) -> Result<Programs> {
        let programs = Programs::within(&self.path)?;
        if let Some(wanted) = &self.version {
            let found = programs.version()?;
            ensure!(found == *wanted, "it has Kubernetes {found}");
        }
        Ok(programs)
    }
}

fn which(path: &OsString, name: &str) -> Option<PathBuf> {
    let found = env::split_paths(path)
        .map(|folder| folder.join(name))
        .find(|file| file.is_file())?;
    std::path::absolute(found).ok()
}
