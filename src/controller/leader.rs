//! What the holder of the lease does, on a thread of its own so that no pass delays the webhook.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, debug_span, error, info, warn};

use super::Context;
use super::session::Session;
use super::write::{Complaints, Writer};
use crate::cluster::api_server::ApiServer;
use crate::cluster::fence::Fence;
use crate::cluster::kueue;
use crate::cluster::read::Reader;
use crate::cluster::retry::{Backoff, jittered};
use crate::engine::settings::Kueue;

const LOOK_FOR_KUEUE: Duration = Duration::from_secs(10);

/// Resolves after `stop`, once no write of this term can land any more.
pub async fn lead(
    context: Arc<Context>,
    fence: Fence,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let (sender, ended) = tokio::sync::oneshot::channel();
    let span = debug_span!("term", since = %jiff::Timestamp::now());
    let term = move || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let result = runtime.block_on(serve_term(context, fence, stop).instrument(span));
        // Takes every watch and connection of the term with it.
        runtime.shutdown_background();
        result
    };
    let thread = std::thread::Builder::new().name("decide".into());
    thread.spawn(move || sender.send(term()))?;
    ended.await?
}

async fn serve_term(
    context: Arc<Context>,
    fence: Fence,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let reads = ApiServer::connect_fenced(&context.cluster, fence.clone())?;
    let writes = ApiServer::connect_fenced(&context.cluster, fence)?;
    let writes = writes.with_timeout(context.settings.write_timeout);
    while let Some((reader, writer, kueue)) = stop
        .run_until_cancelled(prepare(&context, &reads, &writes))
        .await
    {
        context.metrics.kueue_detected.set(kueue.is_some().into());
        if let Some(Kueue { sign, .. }) = &kueue {
            warn!(
                "Kueue is running ({sign}), so podgate serves only labelled trees, and writes no status"
            );
        }
        let mut session = Session::new(context.clone(), &reader, writer, kueue.clone());
        tokio::select! {
            biased;
            () = stop.cancelled() => {}
            () = kueue_changes(&context, &reads, kueue.as_ref()) => info!("Kueue has started, stopped or changed"),
            cause = session.run() => warn!(cause, "reading the cluster afresh"),
        }
        session.close().await;
    }
    context.metrics.kueue_detected.set(0);
    Ok(())
}

/// Waits until the CRDs are there.
async fn prepare(
    context: &Context,
    reads: &ApiServer,
    writes: &ApiServer,
) -> (Reader, Arc<Writer>, Option<Kueue>) {
    let mut backoff = Backoff::default();
    loop {
        let attempt = async {
            let reader = Reader::discover(reads.clone(), &context.namespace).await?;
            let reader = reader.with_frameworks(&context.settings.frameworks);
            let writer = Arc::new(Writer {
                reader: reader.through(writes.clone()),
                metrics: context.metrics.clone(),
                complaints: Complaints::default(),
                frameworks: context.settings.frameworks.clone(),
            });
            let kueue = kueue::detect(&reader.api).await?;
            anyhow::Ok((reader, writer, kueue))
        };
        match attempt.await {
            Ok(prepared) => return prepared,
            Err(error) => {
                error!(error = format!("{error:#}"), "cannot begin to decide");
                context.health.set_obstacle(Some(format!("{error:#}")));
            }
        }
        backoff.pause().await;
    }
}

/// Which sign gives it away makes no difference.
async fn kueue_changes(context: &Context, api: &ApiServer, known: Option<&Kueue>) {
    loop {
        sleep(jittered(LOOK_FOR_KUEUE.min(context.resync))).await;
        if let Ok(found) = kueue::detect(api).await
            && found.as_ref().map(|own| &own.selectors) != known.map(|own| &own.selectors)
        {
            return;
        }
    }
}
