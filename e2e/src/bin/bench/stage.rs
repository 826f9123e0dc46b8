//! Where one workload runs: a new local control plane, or new namespaces in a given cluster.

use std::sync::Arc;

use kube::Client;
use podgate_e2e::{
    Cluster, Context, ControlPlane, Podgate, Replica, Result, Scene, Setup, read_audit_log,
    reference,
};

use crate::Given;
use crate::load::{Load, Route};
use crate::meter::{Meter, Requests, Usage};
use crate::progress::{Milestone, Progress};

pub struct Stage {
    pub scene: Scene,
    pub progress: Progress,
    /// A namespace that has not opted in.
    pub plain_namespace: String,
    /// Does by hand what a controller does.
    pub plain_client: Client,
    /// The controller's process, if it is known.
    pub process: Option<u32>,
    requests: Option<Requests>,
    podgate: Option<Podgate>,
    control_plane: Option<Arc<ControlPlane>>,
}

impl Stage {
    pub async fn open(given: &Given, with_podgate: bool) -> Result<Self> {
        let Some(kubeconfig) = &given.kubeconfig else {
            return Self::local(with_podgate).await;
        };
        let requests = given.audit_log.clone().map(|log| -> Requests {
            Arc::new(move || {
                read_audit_log(&log).with_context(|| format!("--audit-log {}", log.display()))
            })
        });
        // Fails before anything is created.
        Meter::start(given.controller_pid, requests.clone())?;
        let cluster = Cluster::connect(kubeconfig).await;
        let cluster = cluster.with_context(|| format!("--kubeconfig {}", kubeconfig.display()))?;
        Ok(Self {
            process: given.controller_pid,
            requests,
            ..Self::on(&cluster).await?
        })
    }

    async fn local(with_podgate: bool) -> Result<Self> {
        let control_plane = Arc::new(ControlPlane::start().await?);
        control_plane.install_crds().await?;
        let mut stage = Self::on(control_plane.cluster()).await?;
        stage.plain_client = control_plane.podgate_client().await?;
        stage.control_plane = Some(control_plane.clone());
        if with_podgate {
            let setup = Setup::default().direct();
            let podgate = Podgate::install(control_plane.clone(), &setup).await?;
            let leader = podgate.leader().await?.id();
            let version = "admissionregistration.k8s.io/v1";
            let binding = reference(version, "ValidatingAdmissionPolicyBinding", "", "podgate");
            let bound = stage.scene.get(&binding).await;
            bound.context("the admission policy is not on")?;
            stage.process = Usage::AVAILABLE.then_some(leader);
            stage.podgate = Some(podgate);
            stage.requests = Some(Arc::new(move || control_plane.audit_log()));
        }
        Ok(stage)
    }

    async fn on(cluster: &Cluster) -> Result<Self> {
        let scene = Scene::open(cluster).await?;
        Ok(Self {
            progress: Progress::of(&scene),
            plain_namespace: scene.add_namespace("plain", false).await?,
            plain_client: cluster.client(),
            scene,
            process: None,
            requests: None,
            podgate: None,
            control_plane: None,
        })
    }

    /// Keeps the control plane's own start out of the figures.
    pub async fn warm_up(&mut self) -> Result<()> {
        let load = Load::prepare(self, "warmup", Route::Unmanaged, 10).await?;
        load.reach(self, Milestone::Created).await?;
        self.progress.quiet().await
    }

    /// `None` on a given cluster, whose controller is not ours to restart or scrape.
    pub fn podgate(&self) -> Option<&Podgate> {
        self.podgate.as_ref()
    }

    pub fn replica(&self) -> Option<Arc<Replica>> {
        self.podgate()?.replicas().pop()
    }

    pub fn meter(&self) -> Result<Meter> {
        Meter::start(self.process, self.requests.clone())
    }

    /// A local control plane is simply dropped. A given cluster is left as it was found.
    pub async fn close(mut self) -> Result<()> {
        if self.control_plane.is_none() {
            self.scene.close().await?;
            self.progress.quiet().await?;
        }
        Ok(())
    }
}
