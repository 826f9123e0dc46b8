//! The work that a controller is given, and what is measured of each.

use std::time::{Duration, Instant};

use podgate_e2e::{Context, Queue, Result, Workload, ensure, eventually};

use crate::floor::Floor;
use crate::load::{Load, Route};
use crate::meter::{Usage, report_histograms};
use crate::probe::Probes;
use crate::progress::Milestone::{Created, Evicted, Released, Running};
use crate::report::{against, mebibytes, millis, row, seconds};
use crate::stage::Stage;

const QUEUE: &str = "main";
/// More than any workload asks for.
const PLENTY: u64 = 1_000_000;
const LATENCY_SAMPLES: usize = 101;
const PREEMPTIONS: u32 = 100;
const GRACE_SECONDS: u32 = 5;

pub async fn burst(stage: &mut Stage, pods: u32, floor: &Floor) -> Result<()> {
    stage.scene.queue(&Queue::new(QUEUE, PLENTY)).await?;
    let load = Load::prepare(stage, "burst", Route::Queue(QUEUE), pods).await?;
    let meter = stage.meter()?;
    let took = load.reach(stage, Released).await?;
    report_time("create and release", took, floor.create + floor.ungate);
    stage.progress.quiet().await?;
    meter.report(pods)?;
    if let Some(replica) = stage.replica() {
        report_histograms(&replica).await?;
        replica.terminate().await?;
        cold_start(stage).await?;
    }
    Ok(())
}

async fn cold_start(stage: &mut Stage) -> Result<()> {
    let began = Instant::now();
    let podgate = stage.podgate().context("podgate is not ours to start")?;
    let replica = podgate.spawn(&[]).await?;
    eventually("the new podgate decides", async || {
        let (_, metrics) = replica.admin("/metrics").await?;
        ensure!(metrics.contains("\npodgate_deciding 1"), "it still reads");
        Ok(())
    })
    .await?;
    row("cold start, until it decides", seconds(began.elapsed()));
    replica.ready().await?;
    Probes::default().take(stage, QUEUE).await?;
    if stage.process.is_some() {
        let peak = Usage::of(replica.id())?.peak_kib;
        row("cold start, peak memory", mebibytes(peak));
    }
    Ok(())
}

pub async fn drain(stage: &mut Stage, pods: u32, floor: &Floor) -> Result<()> {
    let meter = stage.meter()?;
    let (load, opened) = open_over_backlog(stage, pods).await?;
    let took = load.all(stage, Released).await? - opened;
    report_time("raise the quota and release", took, floor.ungate);
    stage.progress.quiet().await?;
    meter.report(pods)
}

/// Fills a queue that has no quota, lets the controller finish with it, and raises the quota.
async fn open_over_backlog(stage: &mut Stage, pods: u32) -> Result<(Load, Instant)> {
    stage.scene.queue(&Queue::new(QUEUE, 0)).await?;
    let load = Load::prepare(stage, "backlog", Route::Queue(QUEUE), pods).await?;
    load.reach(stage, Created).await?;
    stage.progress.quiet().await?;
    let early = stage.progress.arrived("backlog", Released).len();
    ensure!(early == 0, "{early} pods were released with no quota");
    let opened = Instant::now();
    stage.scene.apply_queue(&Queue::new(QUEUE, PLENTY)).await?;
    Ok((load, opened))
}

pub async fn latency(stage: &mut Stage) -> Result<()> {
    stage.scene.queue(&Queue::new(QUEUE, PLENTY)).await?;
    let mut probes = Probes::default();
    for _ in 0..LATENCY_SAMPLES {
        probes.take(stage, QUEUE).await?;
    }
    probes.report();
    match stage.replica() {
        Some(replica) => report_histograms(&replica).await,
        None => Ok(()),
    }
}

pub async fn isolation(stage: &mut Stage, pods: u32) -> Result<()> {
    stage.scene.queue(&Queue::new("other", PLENTY)).await?;
    let (load, opened) = open_over_backlog(stage, pods).await?;
    let mut probes = Probes::default();
    stage.progress.nth("backlog", Released, 1).await?;
    loop {
        probes.take(stage, "other").await?;
        if stage.progress.arrived("backlog", Released).len() >= pods as usize {
            break;
        }
    }
    let took = load.all(stage, Released).await? - opened;
    row("the other queue's drain", seconds(took));
    probes.report();
    Ok(())
}

pub async fn preemption(stage: &mut Stage) -> Result<()> {
    let queue = Queue::new(QUEUE, 100 * u64::from(PREEMPTIONS)).within("LowerPriority");
    stage.scene.queue(&queue).await?;
    let workload = |name| Workload::new(name, QUEUE, 100).replicas(PREEMPTIONS);
    let low = workload("low").stops_after(GRACE_SECONDS);
    stage.scene.deployment(&low).await?;
    stage.progress.nth("low", Running, PREEMPTIONS).await?;
    let urgent = workload("urgent").priority(102);
    let urgent = stage.scene.manifest("Deployment", &urgent).await?;
    stage.progress.quiet().await?;

    let began = Instant::now();
    stage.scene.create(&urgent).await?;
    for (name, milestone) in [("all released", Released), ("all running", Running)] {
        let reached = stage.progress.nth("urgent", milestone, PREEMPTIONS).await?;
        row(name, seconds(reached - began));
    }
    stage.progress.quiet().await?;
    row("evictions", stage.progress.arrived("low", Evicted).len());
    Ok(())
}

pub async fn unmanaged(stage: &mut Stage, pods: u32) -> Result<()> {
    let process = process_of(stage)?;
    let load = Load::prepare(stage, "unmanaged", Route::Unmanaged, pods).await?;
    let (began, before) = (Instant::now(), Usage::of(process)?);
    load.reach(stage, Created).await?;
    stage.progress.quiet().await?;
    let (took, after) = (began.elapsed(), Usage::of(process)?);
    tokio::time::sleep(took).await;
    let idle = Usage::of(process)?.cpu - after.cpu;
    row(&format!("{pods} pods start in"), seconds(took));
    row("CPU meanwhile", millis(after.cpu - before.cpu));
    row("CPU when idle for as long", millis(idle));
    row("memory before", mebibytes(before.resident_kib));
    row("memory after", mebibytes(after.resident_kib));
    Ok(())
}

pub async fn churn(stage: &mut Stage, pods: u32, rounds: u32) -> Result<()> {
    let process = process_of(stage)?;
    stage.scene.queue(&Queue::new(QUEUE, PLENTY)).await?;
    let meter = stage.meter()?;
    for round in 1..=rounds {
        let group = format!("round{round}");
        let load = Load::prepare(stage, &group, Route::Queue(QUEUE), pods).await?;
        load.reach(stage, Released).await?;
        load.delete(stage).await?;
        let memory = mebibytes(Usage::of(process)?.resident_kib);
        row(&format!("memory after {} pods", round * pods), memory);
    }
    meter.report(rounds * pods)
}

fn process_of(stage: &Stage) -> Result<u32> {
    let need =
        "this workload reads /proc, so it needs Linux, and --controller-pid with --kubeconfig";
    stage.process.context(need)
}

fn report_time(name: &str, took: Duration, floor: Duration) {
    row(name, format!("{} {}", seconds(took), against(took, floor)));
}
