//! `podgate run`

mod observer;

use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use k8s_openapi::api::core::v1::Namespace;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use self::observer::Observer;
use super::shared::{Cluster, Logging, SettingsFlags};
use crate::api::{duration, names};
use crate::cluster::Access;
use crate::cluster::api_server::ApiServer;
use crate::cluster::paths;
use crate::cluster::read::Catalog;
use crate::controller::observe::admin::Admin;
use crate::controller::observe::{Health, Metrics};
use crate::controller::{self, Context, Timing};
use crate::webhook;

/// For the webhook and the probes. More would only cost memory on a large node.
const WORKERS: usize = 2;
/// The manifests' start-up probe waits a little longer, so that the log names the cause.
const START_TIMEOUT: Duration = Duration::from_secs(90);

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    webhook: webhook::Options,
    /// Where to serve /healthz, /readyz and /metrics, in plain HTTP. Of several, the first that works
    #[arg(
        long,
        value_name = "ADDR",
        value_delimiter = ',',
        default_value = "[::]:8080,0.0.0.0:8080"
    )]
    admin_listen: Vec<SocketAddr>,
    /// How long a dead leader delays its successor
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = duration::within(3, Timing::LONGEST))]
    lease_duration: Duration,
    /// How often watches are checked against a fresh list, and unlabelled pods are looked for
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration::at_least(1))]
    resync_interval: Duration,
    #[command(flatten)]
    logging: Logging,
    #[command(flatten)]
    settings: SettingsFlags,
}

impl Run {
    pub fn run(self, cluster: &Cluster) -> ExitCode {
        self.logging.start();
        let served = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(WORKERS)
            .enable_all()
            .build()
            .map_err(anyhow::Error::from)
            .and_then(|runtime| {
                let served = runtime.block_on(self.serve(cluster));
                runtime.shutdown_background();
                served
            });
        match served {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                error!("{error:#}");
                ExitCode::FAILURE
            }
        }
    }

    async fn serve(self, cluster: &Cluster) -> anyhow::Result<()> {
        let lease = Timing(self.lease_duration);
        let mut settings = self
            .settings
            .load_noting(|note| warn!("--config: {note}"))?;
        settings.write_timeout = lease.write_timeout();
        let namespace = cluster.own_namespace();
        let access = cluster.access().await?;
        let shutdown = on_termination()?;

        let mut registry = Registry::with_prefix("podgate");
        let metrics = Arc::new(Metrics::register(&mut registry));
        let health = Arc::<Health>::default();
        let observer = Observer::register(&mut registry);
        let admin = TcpListener::bind(&self.admin_listen[..])
            .await
            .with_context(|| {
                let address = self.admin_listen[0];
                format!("cannot listen on {address}; choose another address with --admin-listen")
            })?;
        let starting = async {
            check_cluster(&access, &namespace).await?;
            let client = access.client()?;
            webhook::start(
                self.webhook,
                client,
                &namespace,
                &settings.frameworks,
                self.resync_interval,
                &mut registry,
                shutdown.clone(),
            )
            .await
        };
        let Some(started) = shutdown
            .run_until_cancelled(timeout(START_TIMEOUT, starting))
            .await
        else {
            return Ok(());
        };
        let started = started.context(
            "the API server is too slow to start podgate; check its health and that of etcd",
        )?;
        let webhook::Webhook { ready, task } = started?;
        let routes = Admin {
            health: health.clone(),
            ready,
            registry,
        };
        let (version, address) = (env!("CARGO_PKG_VERSION"), admin.local_addr()?);
        info!(version, admin = %address, "started");
        tokio::spawn(routes.serve(admin));

        let context = Context {
            cluster: access,
            namespace,
            settings,
            lease,
            resync: self.resync_interval,
            metrics,
            health,
            is_observing: tokio::sync::watch::Sender::new(false),
        };
        observer.start(&context)?;
        let serving = async {
            let was_asked = task.await.is_ok() && shutdown.is_cancelled();
            shutdown.cancel();
            was_asked
        };
        let (_, was_asked) = tokio::try_join!(controller::run(context, shutdown.clone()), async {
            Ok(serving.await)
        })?;
        ensure!(was_asked, "the webhook has stopped by itself");
        info!("stopped");
        Ok(())
    }
}

async fn check_cluster(access: &Access, namespace: &str) -> anyhow::Result<()> {
    let api = ApiServer::connect(access)?;
    let at = || format!("at {}", access.config.cluster_url);
    Catalog::discover(&api).await.with_context(at)?;
    let path = paths::object::<Namespace>(None, namespace);
    match api.find(&path).await {
        Ok(Some(_)) => Ok(()),
        Ok(None) => bail!(
            "the namespace {namespace} does not exist. Create it with `kubectl create namespace \
             {namespace}`, or choose another with --namespace"
        ),
        Err(failure) => bail!(
            "cannot read the namespace {namespace} ({failure}). podgate needs the rights of the \
             ClusterRole {} in its manifests",
            names::FIELD_MANAGER
        ),
    }
}

/// Cancelled by SIGTERM or Ctrl-C.
fn on_termination() -> anyhow::Result<CancellationToken> {
    #[cfg(unix)]
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminate = tokio::signal::windows::ctrl_shutdown()?;

    let shutdown = CancellationToken::new();
    let cancel = shutdown.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            Ok(()) = tokio::signal::ctrl_c() => {}
        }
        info!("shutting down");
        cancel.cancel();
    });
    Ok(shutdown)
}
