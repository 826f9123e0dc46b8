//! What the holder of the lease does, on a thread of its own so that no pass delays the webhook.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use super::api_server::ApiServer;
use super::facts::{Kind, Object};
use super::lease::Fence;
use super::read::Reader;
use super::retry::{Backoff, jittered};
use super::session::Session;
use super::write::{Complaints, Event, Events, Writer};
use super::{Context, kueue};
use crate::engine::effects::Outcome;

const LOOK_FOR_KUEUE: Duration = Duration::from_secs(10);

/// Resolves after `stop`, once no write of this term can land any more.
pub async fn lead(
    context: Arc<Context>,
    fence: Fence,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let (sender, ended) = tokio::sync::oneshot::channel();
    let term = move || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let result = runtime.block_on(serve_term(context, fence, stop));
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
    while let Some((reader, writer)) = stop
        .run_until_cancelled(prepare(&context, &reads, &writes))
        .await
    {
        let mut session = Session::new(context.clone(), &reader, writer);
        tokio::select! {
            biased;
            () = stop.cancelled() => {}
            () = kueue_appears(&context, &reads) => {}
            cause = session.run() => warn!(cause, "reading the cluster afresh"),
        }
        session.close().await;
    }
    context.metrics.kueue_detected.set(0);
    Ok(())
}

/// Waits until the CRDs are there and Kueue is not.
async fn prepare(
    context: &Context,
    reads: &ApiServer,
    writes: &ApiServer,
) -> (Reader, Arc<Writer>) {
    let mut backoff = Backoff::default();
    loop {
        let attempt = async {
            let reader = Reader::discover(reads.clone(), &context.namespace).await?;
            let writer = Arc::new(Writer {
                reader: Reader {
                    api: writes.clone(),
                    ..reader.clone()
                },
                metrics: context.metrics.clone(),
                complaints: Complaints::default(),
                frameworks: context.settings.frameworks.clone(),
            });
            outwait_kueue(context, &reader, &writer).await?;
            anyhow::Ok((reader, writer))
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

async fn outwait_kueue(context: &Context, reader: &Reader, writer: &Writer) -> anyhow::Result<()> {
    let detected = &context.metrics.kueue_detected;
    let mut events = Events::default();
    while let Some(sign) = kueue::detect(&reader.api).await? {
        let message = format!(
            "Kueue is running ({sign}), and two engines cannot share a quota. podgate decides \
             nothing until Kueue is stopped; then run `podgate migrate`"
        );
        if detected.set(1) == 0 {
            error!("{message}");
        }
        for object in reader.list(Kind::Pod, None).await?.objects {
            let pod = (&object.identity).into();
            if Object::into_pod(object).is_some_and(|pod| pod.gated) {
                events.push(Event::on_pod(
                    &pod,
                    "KueueRunning",
                    "Release",
                    message.clone(),
                ));
            }
        }
        while let Some(event) = events.pop() {
            let outcome = writer.publish(&event).await;
            events.finish(event, !matches!(outcome, Outcome::Unknown(_)));
        }
        sleep(kueue_interval(context)).await;
    }
    if detected.set(0) == 1 {
        info!("Kueue has stopped");
    }
    Ok(())
}

async fn kueue_appears(context: &Context, api: &ApiServer) {
    loop {
        sleep(kueue_interval(context)).await;
        if let Ok(Some(_)) = kueue::detect(api).await {
            return;
        }
    }
}

fn kueue_interval(context: &Context) -> Duration {
    jittered(LOOK_FOR_KUEUE.min(context.resync))
}
