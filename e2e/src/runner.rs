//! Gives each test a cluster. Starting one costs more than most tests, so they are reused.

use std::ops::Deref;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::{Result, anyhow};
use futures::FutureExt;
use serde_json::Value;
use tokio::runtime::Runtime;
use tokio::sync::{OnceCell, Semaphore};

use crate::{ControlPlane, Podgate, Scene, Setup};

/// How many exclusive tests run at once.
const POOL_SIZE: usize = 3;

/// Dereferences to its [`Scene`].
pub struct Test {
    scene: Scene,
    podgate: Arc<Podgate>,
}

impl Test {
    /// A kubeconfig that acts as the user, in the test's namespace.
    pub fn kubeconfig_as(&self, user: &str) -> Result<PathBuf> {
        let plane = self.control_plane();
        let mut config: Value = serde_json::from_slice(&std::fs::read(plane.kubeconfig())?)?;
        config["users"][0]["user"]["as"] = user.into();
        config["contexts"][0]["context"]["namespace"] = self.namespace().into();
        plane
            .sandbox()
            .write(&format!("{user}.kubeconfig"), config.to_string())
    }

    /// Applies the objects of these kinds from a file of the repository.
    pub async fn apply_shipped(&self, file: &str, kinds: &[&str]) -> Result<()> {
        for object in crate::documents(&std::fs::read_to_string(crate::repository().join(file))?)? {
            if kinds.iter().any(|kind| object["kind"] == *kind) {
                self.apply(&object).await?;
            }
        }
        Ok(())
    }

    /// Only an [`exclusive`] test may disturb it.
    pub fn podgate(&self) -> &Podgate {
        &self.podgate
    }

    /// Only an [`exclusive`] test may disturb it.
    pub fn control_plane(&self) -> &ControlPlane {
        self.podgate.control_plane()
    }
}

impl Deref for Test {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

/// Runs a future on the runtime that outlives every test, as shared clusters need.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Runtime::new().expect("threads can start"));
    RUNTIME.block_on(future)
}

/// Runs a test beside others, on one cluster and one podgate with default settings.
pub fn shared(test: impl AsyncFnOnce(&Test) -> Result<()>) -> Result<()> {
    shared_with(Setup::default(), test)
}

/// Runs a test beside the others that have the same setup. Each setup keeps a cluster running
/// until the process ends, so one that few tests need belongs with [`exclusive`].
pub fn shared_with(setup: Setup, test: impl AsyncFnOnce(&Test) -> Result<()>) -> Result<()> {
    type Installation = Arc<OnceCell<Result<Arc<Podgate>>>>;
    static INSTALLATIONS: Mutex<Vec<(Setup, Installation)>> = Mutex::new(Vec::new());
    let installation = {
        let mut all = INSTALLATIONS.lock().unwrap();
        let known = all.iter().find(|(other, _)| *other == setup);
        known.map(|(_, cell)| cell.clone()).unwrap_or_else(|| {
            let cell = Installation::default();
            all.push((setup.clone(), cell.clone()));
            cell
        })
    };
    block_on(async {
        let install = async || install(None, &setup).await;
        match installation.get_or_init(install).await {
            Ok(podgate) => run(podgate.clone(), test).await,
            Err(error) => Err(anyhow!("{error:#}")),
        }
    })
}

/// Runs a test with a podgate of its own, alone on a cluster that a later test may use again.
pub fn exclusive(setup: Setup, test: impl AsyncFnOnce(&Test) -> Result<()>) -> Result<()> {
    static TURNS: Semaphore = Semaphore::const_new(POOL_SIZE);
    static IDLE: Mutex<Vec<Arc<ControlPlane>>> = Mutex::new(Vec::new());
    block_on(async {
        let _turn = TURNS.acquire().await?;
        let used = setup.crds.then(|| IDLE.lock().unwrap().pop()).flatten();
        let podgate = install(used, &setup).await?;
        let control_plane = podgate.control_plane().clone();
        run(podgate, test).await?;
        if !setup.disposable {
            control_plane.forget_podgate().await?;
            IDLE.lock().unwrap().push(control_plane);
        }
        Ok(())
    })
}

async fn install(used: Option<Arc<ControlPlane>>, setup: &Setup) -> Result<Arc<Podgate>> {
    let control_plane = match used {
        Some(used) => used,
        None => {
            let control_plane = ControlPlane::start().await?;
            if setup.crds {
                control_plane.install_crds().await?;
            }
            Arc::new(control_plane)
        }
    };
    Ok(Arc::new(Podgate::install(control_plane, setup).await?))
}

async fn run(podgate: Arc<Podgate>, body: impl AsyncFnOnce(&Test) -> Result<()>) -> Result<()> {
    let scene = Scene::open(podgate.control_plane().cluster()).await?;
    let test = Test { scene, podgate };
    let outcome = AssertUnwindSafe(body(&test)).catch_unwind().await;
    if !matches!(outcome, Ok(Ok(()))) {
        println!("--- the pods of {} ---", test.namespace());
        println!(
            "{}\n{}",
            test.timeline().join("\n"),
            test.podgate.log_tails()
        );
    }
    let closed = test.close().await;
    outcome
        .unwrap_or_else(|panic| resume_unwind(panic))
        .and(closed)
}
