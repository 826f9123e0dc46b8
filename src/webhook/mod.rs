//! The admission webhook: TLS server, patches and certificates.
//!
//! Answering a review needs nothing but the request. Beside the server runs a keeper, which keeps
//! the certificate current and the API server trusting it.

mod bounded;
mod certificates;
mod edits;
mod job;
mod keeper;
mod metrics;
mod mutation;
mod options;
mod registration;
mod review;
mod server;
mod watchdog;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use keeper::Keeper;
use metrics::Metrics;
pub use options::Options;
pub use registration::Registration;
use review::Reviewer;
use server::Server;

use crate::api::Frameworks;

pub struct Webhook {
    /// True from when the API server can call this replica until shutdown begins.
    pub ready: watch::Receiver<bool>,
    /// Ends once the last review has been answered.
    pub task: JoinHandle<()>,
}

/// Binds, gets a certificate and registers. After `shutdown` it serves on for the shutdown delay.
pub async fn start(
    options: Options,
    client: kube::Client,
    namespace: &str,
    frameworks: &Frameworks,
    resync: Duration,
    registry: &mut Registry,
    shutdown: CancellationToken,
) -> anyhow::Result<Webhook> {
    let listener = TcpListener::bind(&options.listen[..])
        .await
        .with_context(|| {
            let address = options.listen[0];
            format!("cannot listen on {address}; choose another address with --listen")
        })?;
    let metrics = Metrics::register(registry);
    let watchdog = watchdog::run(
        Registration::new(client.clone(), namespace),
        metrics.clone(),
        resync,
    );
    let keeper = Keeper::start(&options, client, namespace, frameworks, metrics.clone()).await?;
    let reviewer = Reviewer {
        own_namespace: namespace.into(),
        frameworks: frameworks.clone(),
        url: options.webhook_url.as_ref().map(ToString::to_string),
    };
    let server = Arc::new(Server::new(
        reviewer,
        keeper.certificate(),
        metrics,
        shutdown.clone(),
    ));
    tracing::info!(address = %listener.local_addr()?, "serving the webhook");

    let (set_ready, ready) = watch::channel(false);
    let task = tokio::spawn(async move {
        let keep = async {
            let both = futures::future::join(keeper.run(&set_ready), watchdog);
            shutdown.run_until_cancelled(both).await;
            set_ready.send_replace(false);
        };
        tokio::join!(keep, server.run(listener, options.shutdown_delay()));
    });
    Ok(Webhook { ready, task })
}
