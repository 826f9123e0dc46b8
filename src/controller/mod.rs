//! Connects the engine to a cluster: watches become facts, effects become writes.
//!
//! ```text
//! lease -> leader -> session:  cluster -> engine -> write
//!                                           \---> observe
//! ```

mod leader;
mod lease;
pub mod observe;
mod session;
mod write;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

pub use lease::Timing;

use self::lease::Election;
use self::observe::{Health, Metrics};
use crate::api::names;
use crate::cluster::Access;
use crate::cluster::api_server::ApiServer;
use crate::engine::settings::Settings;

pub struct Context {
    pub cluster: Access,
    /// podgate's own namespace.
    pub namespace: String,
    pub settings: Settings,
    pub lease: Timing,
    /// How often watches are checked and namespaces swept.
    pub resync: Duration,
    pub metrics: Arc<Metrics>,
    pub health: Arc<Health>,
    /// Whether this replica leads, and some namespace is labelled for observation.
    pub is_observing: watch::Sender<bool>,
}

/// Stands for election until `shutdown`. Each term begins with a new engine and a fresh read.
pub async fn run(context: Context, shutdown: CancellationToken) -> anyhow::Result<()> {
    let context = Arc::new(context);
    let api = ApiServer::connect(&context.cluster)?;
    let settings = &context.settings;
    let election = Election::new(api, &context.namespace, context.lease)
        .announcing(
            names::FRAMEWORKS_ANNOTATION,
            settings.frameworks.to_string(),
        )
        .announcing(
            names::FAIR_SHARING_ANNOTATION,
            settings.fair_sharing.is_some().to_string(),
        )
        .announcing(
            names::REQUIRE_QUEUE_ANNOTATION,
            settings.require_queue.to_string(),
        )
        .announcing(
            names::ADMISSION_SHARING_ANNOTATION,
            serde_json::to_string(&settings.admission_sharing)?,
        );
    while let Some(mut term) = shutdown.run_until_cancelled(election.acquire()).await {
        info!(identity = election.identity, "leading");
        context.metrics.leader.set(1);
        context.health.note_outage(term.last_contact);
        context.health.note_counted(term.last_renewal);
        let stop = shutdown.child_token();
        let fence = term.fence.clone();
        let mut leading = pin!(leader::lead(context.clone(), fence, stop.clone()));
        let ended = tokio::select! {
            result = &mut leading => Some(result),
            () = election.keep(&mut term, &context.health) => None,
        };
        context.metrics.leader.set(0);
        match ended {
            Some(result) => result?,
            None => {
                warn!("the lease is lost; no longer deciding");
                stop.cancel();
                leading.await?;
            }
        }
    }
    if let Err(failure) = election.resign().await {
        let error = failure.to_string();
        warn!(error, "cannot give up the lease; it will run out");
    }
    Ok(())
}
