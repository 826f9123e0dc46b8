//! The folders under `examples/`, and how each must end.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::{History, Scene, Setup, Stage, manifest, repository};

pub struct Example {
    pub name: &'static str,
    /// In the order in which they are applied.
    pub files: &'static [&'static str],
    /// For `podgate run` and `podgate simulate`.
    pub flags: &'static [&'static str],
    /// An app, with how many of its pods run and how many wait.
    pub ending: &'static [(&'static str, usize, usize)],
    pub evictions: usize,
    /// The millicores that real use never passes.
    pub quota: u64,
}

pub const PREEMPTION_LOOP: Example = Example {
    name: "preemption-loop",
    files: &[
        "01-queues",
        "02-a1",
        "03-a2",
        "04-b1",
        "05-b2",
        "06-g1",
        "07-g2",
    ],
    flags: &[],
    ending: &[("g1", 1, 0), ("g2", 1, 0)],
    evictions: 2,
    quota: 300,
};

pub const ALL: [Example; 11] = [
    PREEMPTION_LOOP,
    Example {
        name: "basic",
        files: &["01-queue", "02-web"],
        flags: &[],
        ending: &[("web", 3, 1)],
        evictions: 0,
        quota: 300,
    },
    Example {
        name: "borrowing",
        files: &["01-queues", "02-reports", "03-search"],
        flags: &[],
        ending: &[("reports", 3, 2), ("search", 2, 0)],
        evictions: 1,
        quota: 500,
    },
    Example {
        name: "priority",
        files: &["01-queue", "02-background", "03-hotfix"],
        flags: &[],
        ending: &[("background", 1, 2), ("hotfix", 1, 0)],
        evictions: 2,
        quota: 300,
    },
    Example {
        name: "flavors",
        files: &["01-queue", "02-workers", "03-database", "04-inference"],
        flags: &[],
        ending: &[("workers", 3, 0), ("database", 0, 1), ("inference", 1, 1)],
        evictions: 0,
        quota: 400,
    },
    Example {
        name: "gpu-pools",
        files: &["01-queues", "02-workers", "03-model"],
        flags: &[],
        ending: &[("workers", 3, 0), ("model", 2, 0)],
        evictions: 1,
        quota: 500,
    },
    Example {
        name: "fair-sharing",
        files: &["01-queues", "02-teaching", "03-research"],
        flags: &["--fair-sharing"],
        ending: &[("teaching", 2, 4), ("research", 4, 2)],
        evictions: 4,
        quota: 600,
    },
    Example {
        name: "services",
        files: &["01-queue", "02-shop", "03-preview", "04-shop-update"],
        flags: &[],
        ending: &[("shop", 2, 0), ("preview", 0, 1)],
        evictions: 2,
        quota: 200,
    },
    Example {
        name: "jobs",
        files: &["01-queue", "02-train", "03-tune", "04-sweep", "05-urgent"],
        flags: &["--frameworks=batch/job"],
        ending: &[
            ("train", 0, 0),
            ("tune", 0, 0),
            ("sweep", 2, 2),
            ("urgent", 3, 0),
        ],
        evictions: 0,
        quota: 500,
    },
    Example {
        name: "actions-runner-controller",
        files: &["01-queue", "02-runners", "03-third-runner", "04-workflow"],
        flags: &[],
        ending: &[("runner", 2, 1), ("workflow", 1, 0)],
        evictions: 0,
        quota: 600,
    },
    Example {
        name: "awx",
        files: &["01-queue", "02-jobs", "03-urgent-job"],
        flags: &[],
        ending: &[("playbook", 2, 0), ("urgent-playbook", 0, 1)],
        evictions: 0,
        quota: 500,
    },
];

pub fn folder() -> PathBuf {
    repository().join("examples")
}

impl Example {
    pub fn named(name: &str) -> Result<Self> {
        let found = ALL.into_iter().find(|example| example.name == name);
        found.with_context(|| format!("there is no example {name:?}"))
    }

    pub fn setup(&self) -> Setup {
        Setup::default().flags(self.flags)
    }

    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let folder = folder().join(self.name);
        self.files
            .iter()
            .map(move |file| folder.join(format!("{file}.yaml")))
    }

    /// Applies the files unchanged, settling after each, and fails if the ending is wrong.
    pub async fn play(&self, scene: &Scene) -> Result<History> {
        let mut suspended = BTreeSet::new();
        for (file, path) in self.files.iter().zip(self.paths()) {
            scene.note(format!("apply {file}.yaml"));
            for object in manifest::read(&path)? {
                scene.apply(&object).await?;
            }
            scene.settle().await?;
            for (name, why) in scene.suspended_jobs().await? {
                if suspended.insert(name.clone()) {
                    scene.note(format!("Job {name} is suspended: {why}"));
                }
            }
        }
        let pods = scene.pods();
        for &(app, running, waiting) in self.ending {
            let found = (
                pods.count(app, Stage::Running),
                pods.count(app, Stage::Gated),
            );
            ensure!(
                found == (running, waiting),
                "{app} has {found:?} running and waiting, expected ({running}, {waiting})"
            );
        }
        let (evictions, expected) = (pods.evictions().len(), self.evictions);
        ensure!(
            evictions == expected,
            "{evictions} evictions, expected {expected}"
        );
        scene.expect_peak(self.quota)?;
        Ok(pods)
    }
}
