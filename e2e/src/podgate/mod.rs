//! The program under test, as child processes behind one webhook address.

mod binary;
mod commands;
mod replica;

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

pub use binary::{build_release, podgate_binary};
pub use commands::{Output, command, run, run_with};
pub use replica::Replica;

use crate::cluster::text;
use crate::{ControlPlane, PODGATE_NAMESPACE, Proxy, eventually};

/// How a test wants podgate and its cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setup {
    flags: Vec<String>,
    config: Option<String>,
    direct: bool,
    pub(crate) replicas: usize,
    pub(crate) crds: bool,
    pub(crate) disposable: bool,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            flags: Vec::new(),
            config: None,
            direct: false,
            replicas: 1,
            crds: true,
            disposable: false,
        }
    }
}

impl Setup {
    pub fn fair_sharing() -> Self {
        Self::default().flags(&["--fair-sharing"])
    }

    pub fn jobs() -> Self {
        Self::default().flags(&["--frameworks=batch/job"])
    }

    /// Adds flags to `podgate run`.
    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(|&flag| flag.to_owned()));
        self
    }

    /// The text of the `--config` file.
    pub fn config(mut self, yaml: &str) -> Self {
        self.config = Some(yaml.to_owned());
        self
    }

    /// How many replicas are ready when the test begins. With none, the test starts its own.
    pub fn replicas(mut self, replicas: usize) -> Self {
        self.replicas = replicas;
        self
    }

    /// Leaves out the proxies between podgate and the API server. Only one replica can run at a time.
    pub fn direct(mut self) -> Self {
        self.direct = true;
        self
    }

    /// The test changes the cluster in a way that the next one must not find.
    pub fn disposable(mut self) -> Self {
        self.disposable = true;
        self
    }

    /// A new cluster with no CRDs and no podgate running.
    pub fn without_crds(mut self) -> Self {
        self.crds = false;
        self.replicas(0).disposable()
    }
}

/// All replicas of one installation. They are killed when it is dropped.
pub struct Podgate {
    replicas: Mutex<Vec<Arc<Replica>>>,
    service: Arc<Proxy>,
    setup: Setup,
    control_plane: Arc<ControlPlane>,
}

impl Podgate {
    /// Starts the replicas that `setup` asks for, and waits until they are ready.
    pub async fn install(control_plane: Arc<ControlPlane>, setup: &Setup) -> Result<Self> {
        let podgate = Self {
            replicas: Mutex::default(),
            service: Arc::new(Proxy::start(&[]).await?),
            setup: setup.clone(),
            control_plane,
        };
        for _ in 0..setup.replicas {
            podgate.start().await?;
        }
        Ok(podgate)
    }

    /// Starts one more replica and waits for its `/readyz`. It may not lead yet.
    pub async fn start(&self) -> Result<Arc<Replica>> {
        let replica = self.spawn(&[]).await?;
        replica.ready().await?;
        Ok(replica)
    }

    /// Starts one more replica, with further flags, and does not wait.
    pub async fn spawn(&self, flags: &[&str]) -> Result<Arc<Replica>> {
        let setup = self.setup.clone().flags(flags);
        let replica = Arc::new(Replica::spawn(&self.control_plane, &self.service, &setup).await?);
        self.replicas.lock().unwrap().push(replica.clone());
        Ok(replica)
    }

    /// Every replica that was ever started, in that order.
    pub fn replicas(&self) -> Vec<Arc<Replica>> {
        self.replicas.lock().unwrap().clone()
    }

    /// Waits until a running replica holds the Lease. Its identity holds its process id.
    pub async fn leader(&self) -> Result<Arc<Replica>> {
        let cluster = self.control_plane.cluster();
        eventually("a running replica leads", async || {
            let leases = cluster.list("coordination.k8s.io/v1", "Lease", Some(PODGATE_NAMESPACE));
            let leases = leases.await?;
            let holders: Vec<_> = leases
                .iter()
                .map(|l| text(&l["spec"]["holderIdentity"]))
                .collect();
            let mut running = self
                .replicas()
                .into_iter()
                .filter(|r| r.exit_status().is_none());
            running
                .find(|replica| {
                    holders
                        .iter()
                        .any(|holder| holder.contains(&format!("_{}_", replica.id())))
                })
                .with_context(|| format!("the Lease names {holders:?}"))
        })
        .await
    }

    /// What `--webhook-url` points at. It spreads connections over the replicas, as a Service does.
    pub fn service(&self) -> &Proxy {
        &self.service
    }

    pub fn control_plane(&self) -> &Arc<ControlPlane> {
        &self.control_plane
    }

    pub fn log_tails(&self) -> String {
        let tails: Vec<_> = self
            .replicas()
            .iter()
            .map(|replica| replica.log_tail())
            .collect();
        tails.join("\n")
    }
}

impl Drop for Podgate {
    fn drop(&mut self) {
        self.replicas().iter().for_each(|replica| replica.kill());
    }
}
