//! 2,000 pods in five waves, each with a fault in its midst and a preemption under way.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use podgate_e2e::{
    History, PODGATE_NAMESPACE, Queue, Result, Stage, Test, Value, Workload, ensure, eventually,
    exclusive, json, reference,
};

use crate::support::{deciding, leader_and_standby, replicated};

const WAVE: usize = 400;
const BATCH_QUEUES: [&str; 2] = ["left", "right"];
/// For each batch queue; they lend to each other.
const BATCH_QUOTA: u64 = 6000;
const SERVICE_QUOTA: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    RotateCa,
    CutWatches,
    KillLeader,
    PauseLeader,
    RestartApiServer,
}

const FAULTS: [Fault; 5] = [
    Fault::RotateCa,
    Fault::CutWatches,
    Fault::KillLeader,
    Fault::PauseLeader,
    Fault::RestartApiServer,
];

#[test]
fn no_overdraft_no_stranded_pod_and_no_needless_eviction() -> Result<()> {
    let setup = replicated().flags(&["--ca-overlap=3s"]).disposable();
    exclusive(setup, async |t| {
        let mut batch = Vec::new();
        for queue in BATCH_QUEUES {
            t.queue(&Queue::new(queue, BATCH_QUOTA).cohort("batch"))
                .await?;
            let pod = Workload::new("batch", queue, 100).finishes_after(1);
            batch.push(t.manifest("Pod", &pod).await?);
        }
        let services = Queue::new("services", SERVICE_QUOTA).within("LowerPriority");
        t.queue(&services).await?;
        let low = Workload::new("low", "services", 100).replicas(10);
        t.deployment(&low.stops_after(3)).await?;
        t.running("low", 10).await?;
        let urgent = Workload::new("urgent", "services", 100).priority(102);
        let urgent = t.manifest("Pod", &urgent).await?;

        for (wave, fault) in FAULTS.into_iter().enumerate() {
            let pods = futures::stream::iter(wave * WAVE..(wave + 1) * WAVE)
                .map(|n| create(t, &batch[n % batch.len()], format!("batch-{n}"), fault))
                .buffer_unordered(8);
            let trouble = async {
                until_started(t, wave * WAVE + WAVE / 8).await?;
                create(t, &urgent, format!("urgent-{wave}"), fault).await?;
                t.note(format!("{fault:?}"));
                inject(t, fault, wave).await
            };
            tokio::try_join!(pods.try_collect::<()>(), trouble)?;
        }

        let all = FAULTS.len() * WAVE;
        let finished = |pods: &History| pods.count("batch", Stage::Succeeded) == all;
        let patience = Duration::from_secs(300);
        t.until_within(patience, "all have run", finished).await?;
        t.running("urgent", FAULTS.len()).await?;
        t.running("low", 10 - FAULTS.len()).await?;
        t.waiting("low", FAULTS.len(), "InsufficientQuota").await?;

        let pods = t.settle().await?;
        t.expect_evicted(&["low"; FAULTS.len()])?;
        let (batch, services) = (
            pods.of("batch").peak(),
            pods.only(|p| p.app != "batch").peak(),
        );
        ensure!(batch <= 2 * BATCH_QUOTA, "batch pods used {batch}m");
        ensure!(services <= SERVICE_QUOTA, "services used {services}m");
        for queue in BATCH_QUEUES {
            t.reports_usage(queue, "0").await?;
        }
        Ok(())
    })
}

/// Clients retry through an outage. A rotation is none, so there the first attempt must succeed.
async fn create(t: &Test, pod: &Value, name: String, fault: Fault) -> Result<()> {
    let mut pod = pod.clone();
    pod["metadata"]["name"] = json!(name);
    if fault == Fault::RotateCa {
        return t.create(&pod).await.map(drop);
    }
    eventually("the pod is created", async || match t.create(&pod).await {
        Err(error) if !format!("{error:#}").contains("already exists") => Err(error),
        _ => Ok(()),
    })
    .await
}

async fn until_started(t: &Test, count: usize) -> Result<()> {
    let what = format!("{count} pods have started");
    let enough =
        |pods: &History| pods.all().filter(|pod| pod.stage != Stage::Gated).count() >= count;
    t.until(&what, enough).await.map(drop)
}

async fn inject(t: &Test, fault: Fault, wave: usize) -> Result<()> {
    let (leader, standby) = leader_and_standby(t).await?;
    match fault {
        Fault::RotateCa => rotate_ca(t).await?,
        Fault::CutWatches => {
            for eighth in 2..6 {
                leader.link().cut();
                until_started(t, wave * WAVE + WAVE * eighth / 8).await?;
            }
        }
        Fault::KillLeader => {
            leader.kill();
            t.podgate().start().await?;
        }
        Fault::PauseLeader => {
            leader.pause()?;
            deciding(&standby).await?;
            leader.resume()?;
        }
        Fault::RestartApiServer => t.control_plane().restart_api_server().await?,
    }
    Ok(())
}

async fn rotate_ca(t: &Test) -> Result<()> {
    use base64::Engine;

    let authorities = |secret: &Value| {
        let encoded = secret["data"]["ca.crt"].as_str().unwrap_or_default();
        let pem = base64::engine::general_purpose::STANDARD.decode(encoded);
        String::from_utf8(pem.unwrap()).unwrap()
    };
    let secret = reference("v1", "Secret", PODGATE_NAMESPACE, "podgate-webhook-tls");
    let request = json!({"metadata": {"annotations": {"podgate.dev/rotate-ca": "now"}}});
    let old = authorities(&t.patch(&secret, request).await?);
    t.until_object(&secret, "the old CA is gone", |secret| {
        !authorities(secret).contains(old.trim())
    })
    .await
    .map(drop)
}
