//! A control plane on loopback: real etcd, API server, controller manager and scheduler.

mod audit;
mod credentials;
mod etcd;
mod kubelet;
mod stub_webhook;
mod tripwire;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow, ensure};
use serde_json::json;
use tokio::sync::OnceCell;

pub use audit::{AuditEntry, read as read_audit_log};
use credentials::{ADMIN, CONTROLLER_MANAGER, Credentials, PODGATE, SCHEDULER};
use etcd::Etcd;
use kubelet::Kubelet;
pub use kubelet::node;
pub use stub_webhook::StubWebhook;
pub use tripwire::Tripwire;

use crate::manifest::{self, files_in};
use crate::programs::{Programs, Sources};
use crate::{Cluster, PODGATE_NAMESPACE, Process, Sandbox, eventually, free_address, repository};

/// Without the node controllers, simulated nodes need no heartbeat.
const CONTROLLERS: &str = "clusterrole-aggregation,cronjob,daemonset,deployment,disruption,\
    garbagecollector,job,namespace,persistentvolume-binder,podgc,replicaset,resourceclaim-controller,\
    resourcequota,serviceaccount,statefulset,ttl-after-finished";

/// Stops, and leaves nothing behind, when dropped.
pub struct ControlPlane {
    cluster: Cluster,
    address: SocketAddr,
    credentials: Credentials,
    kubeconfig: PathBuf,
    api_server: Mutex<Arc<Process>>,
    api_server_command: Mutex<Command>,
    _kubelet: Kubelet,
    _others: [Process; 2],
    etcd: Etcd,
    sandbox: Sandbox,
}

impl ControlPlane {
    /// Starts a cluster with the nodes that [`node`] describes and podgate's namespace.
    pub async fn start() -> Result<Self> {
        let programs = programs().await?;
        let sandbox = Sandbox::new()?;
        let credentials = Credentials::create(&sandbox)?;
        let (address, store) = (free_address()?, free_address()?);
        let etcd = Etcd::start(programs, &sandbox, store).await?;

        let mut command = api_server(programs, &sandbox, address, store)?;
        let api_server = sandbox.spawn("kube-apiserver", &mut command)?;
        let kubeconfig = sandbox.write("kubeconfig", credentials.kubeconfig(ADMIN, address))?;
        let client = crate::cluster::client_from(&kubeconfig).await?;
        api_server.serves(async || ready(&client).await).await?;

        let component = |name: &str, user: &str, flags: &[&str]| {
            let kubeconfig = credentials.kubeconfig(user, address);
            let mut command = Command::new(programs.locate(name)?);
            command
                .arg("--kubeconfig")
                .arg(sandbox.write(&format!("{name}.kubeconfig"), kubeconfig)?)
                .args(["--leader-elect=false", "--secure-port=0"])
                .args(["--kube-api-qps=2000", "--kube-api-burst=4000"]);
            sandbox.spawn(name, command.args(flags))
        };
        let controllers = format!("--controllers={CONTROLLERS}");
        let flags = [&controllers, "--use-service-account-credentials"];
        let manager = component("kube-controller-manager", CONTROLLER_MANAGER, &flags)?;
        let scheduler = component("kube-scheduler", SCHEDULER, &[])?;

        let cluster = Cluster::connect(&kubeconfig).await?;
        let kubelet = Kubelet::start(&cluster).await?;
        cluster
            .apply(&manifest::namespace(PODGATE_NAMESPACE, false))
            .await?;
        cluster.apply(&podgate_rights()).await?;
        let account = manifest::reference("v1", "ServiceAccount", PODGATE_NAMESPACE, "default");
        manager
            .serves(async || cluster.get(&account).await.map(drop))
            .await?;
        Ok(Self {
            cluster,
            address,
            credentials,
            kubeconfig,
            api_server: Mutex::new(Arc::new(api_server)),
            api_server_command: Mutex::new(command),
            _kubelet: kubelet,
            _others: [manager, scheduler],
            etcd,
            sandbox,
        })
    }

    /// Applies `manifests/crds/` and waits until every kind is served.
    pub async fn install_crds(&self) -> Result<()> {
        let mut crds = Vec::new();
        for file in files_in(&repository().join("manifests/crds"))? {
            for crd in manifest::read(&file)? {
                crds.push(self.cluster.apply(&crd).await?);
            }
        }
        for crd in &crds {
            self.cluster.established(crd).await?;
        }
        Ok(())
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The API server's address.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// The kubectl that came with the programs, if any did.
    pub async fn kubectl(&self) -> Result<PathBuf> {
        programs().await?.locate("kubectl")
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// The text of a kubeconfig for the user `podgate` that leads to `server`.
    pub fn podgate_kubeconfig(&self, server: SocketAddr) -> String {
        self.credentials.kubeconfig(PODGATE, server)
    }

    /// A client of the user `podgate`, so under the same rate limits and the same audit.
    pub async fn podgate_client(&self) -> Result<kube::Client> {
        let kubeconfig = self.podgate_kubeconfig(self.address);
        crate::cluster::client_from(&self.sandbox.write("client.kubeconfig", kubeconfig)?).await
    }

    /// Every request that the user `podgate` has completed, oldest first.
    pub fn audit_log(&self) -> Result<Vec<AuditEntry>> {
        audit::read(&self.sandbox.folder().join(audit::LOG))
    }

    /// Leaves podgate only these ClusterRoles, and what `--webhook-url` needs beyond the manifests.
    /// The test must be disposable.
    pub async fn restrict_podgate(&self, roles: &[&str]) -> Result<()> {
        let own = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRole",
            "metadata": {"name": "podgate-outside"},
            "rules": [
                {"apiGroups": ["admissionregistration.k8s.io"], "resources": ["*"], "verbs": ["*"]},
                {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["create", "get", "update"]},
                {"apiGroups": [""], "resources": ["secrets"], "verbs": ["create"]},
                {"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["podgate-webhook-tls"], "verbs": ["*"]},
            ],
        });
        self.cluster.apply(&own).await?;
        for role in roles.iter().chain(&["podgate-outside"]) {
            let mut binding = podgate_rights();
            (binding["metadata"]["name"], binding["roleRef"]["name"]) =
                (json!(format!("only-{role}")), json!(role));
            self.cluster.apply(&binding).await?;
        }
        self.cluster.delete(&podgate_rights()).await?;
        let podgate = self.cluster.through(self.podgate_client().await?);
        eventually("podgate has lost its other rights", async || {
            crate::refusal(podgate.list("v1", "ServiceAccount", None).await).map(drop)
        })
        .await
    }

    pub fn kill_api_server(&self) {
        self.api_server.lock().unwrap().kill();
    }

    /// Kills the API server if it runs, and returns when a new one serves at the same address.
    pub async fn restart_api_server(&self) -> Result<()> {
        self.kill_api_server();
        let process = {
            let mut command = self.api_server_command.lock().unwrap();
            Arc::new(self.sandbox.spawn("kube-apiserver", &mut command)?)
        };
        *self.api_server.lock().unwrap() = process.clone();
        process
            .serves(async || ready(&self.cluster.client()).await)
            .await
    }

    /// To stall with `STOP`, and to let go on with `CONT`.
    pub fn etcd(&self) -> Arc<Process> {
        self.etcd.process()
    }

    pub async fn back_up_etcd(&self) -> Result<()> {
        self.kill_api_server();
        self.etcd.back_up(&self.sandbox).await?;
        self.restart_api_server().await
    }

    /// Takes the cluster back to its backup. Other controllers may not notice.
    pub async fn restore_etcd(&self) -> Result<()> {
        self.kill_api_server();
        self.etcd.restore(&self.sandbox).await?;
        self.restart_api_server().await
    }

    /// Removes what podgate registers and records, so that the next one finds a new cluster.
    pub(crate) async fn forget_podgate(&self) -> Result<()> {
        let admission = "admissionregistration.k8s.io/v1";
        for (version, kind) in [
            (admission, "MutatingWebhookConfiguration"),
            (admission, "ValidatingAdmissionPolicyBinding"),
            (admission, "ValidatingAdmissionPolicy"),
            ("podgate.dev/v1alpha1", "Preemption"),
            ("podgate.dev/v1alpha1", "QueueUsage"),
            ("coordination.k8s.io/v1", "Lease"),
            ("v1", "Secret"),
        ] {
            self.cluster
                .delete_all(version, kind, PODGATE_NAMESPACE)
                .await?;
        }
        // The last test's namespaces may take many seconds yet to go.
        eventually("no pod or LocalQueue is left", async || {
            let mut left = self.cluster.list("v1", "Pod", None).await?;
            left.extend(
                self.cluster
                    .list("kueue.x-k8s.io/v1beta2", "LocalQueue", None)
                    .await?,
            );
            for object in &left {
                self.cluster.force_delete(object).await?;
            }
            ensure!(left.is_empty(), "{} are", left.len());
            Ok(())
        })
        .await
    }
}

async fn programs() -> Result<&'static Programs> {
    static PROGRAMS: OnceCell<Result<Programs>> = OnceCell::const_new();
    let obtain =
        || async { tokio::task::spawn_blocking(|| Sources::from_environment().obtain()).await? };
    let programs = PROGRAMS.get_or_init(obtain).await;
    programs.as_ref().map_err(|error| anyhow!("{error:#}"))
}

fn api_server(
    programs: &Programs,
    sandbox: &Sandbox,
    address: SocketAddr,
    etcd: SocketAddr,
) -> Result<Command> {
    let mut command = Command::new(programs.locate("kube-apiserver")?);
    command
        .arg(format!("--etcd-servers=http://{etcd}"))
        .arg(format!("--bind-address={}", address.ip()))
        .arg(format!("--advertise-address={}", address.ip()))
        .arg(format!("--secure-port={}", address.port()))
        .arg("--endpoint-reconciler-type=none")
        .arg("--service-cluster-ip-range=10.96.0.0/24")
        .arg("--authorization-mode=RBAC")
        // No node controller runs that would lift the taint from a new node.
        .arg("--disable-admission-plugins=TaintNodesByCondition")
        // Nor one that would lift the finalizer from a volume.
        .arg("--disable-admission-plugins=StorageObjectInUseProtection")
        .args(credentials::API_SERVER_FLAGS)
        .args(audit::api_server_flags(sandbox)?)
        // Trades memory for the CPU that a small machine is short of.
        .env("GOGC", "300");
    // Gives pods a field that is newer than podgate's types. Later versions have it by default.
    if programs.version()?.starts_with("1.34.") {
        command.arg("--feature-gates=HostnameOverride=true");
    }
    Ok(command)
}

async fn ready(client: &kube::Client) -> Result<()> {
    let request = http::Request::get("/readyz").body(Vec::new())?;
    Ok(client.request_text(request).await.map(drop)?)
}

/// By a binding, because `system:masters` would exempt podgate from the API server's rate limits.
fn podgate_rights() -> serde_json::Value {
    json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "podgate-under-test"},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "User", "name": PODGATE}],
    })
}
