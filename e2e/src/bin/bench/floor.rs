//! What the same work costs with no controller at all.

use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use kube::Client;
use podgate_e2e::Result;

use crate::load::{Load, Route};
use crate::meter::Usage;
use crate::progress::Milestone;
use crate::report::{row, seconds};
use crate::stage::Stage;

const CLIENTS: usize = 16;

#[derive(Default)]
pub struct Floor {
    pub create: Duration,
    pub ungate: Duration,
}

impl Floor {
    pub async fn measure(stage: &mut Stage, pods: u32) -> Result<Self> {
        let load = Load::prepare(stage, "floor", Route::PlainGate, pods).await?;
        let create = load.reach(stage, Milestone::Created).await?;
        row(&format!("create {pods} gated pods"), seconds(create));
        stage.progress.quiet().await?;

        let own_cpu = || Some(Usage::of(std::process::id()).ok()?.cpu);
        let (began, cpu_before) = (Instant::now(), own_cpu());
        stream::iter(stage.progress.arrived("floor", Milestone::Created))
            .map(|pod| ungate(&stage.plain_client, &pod.namespace, &pod.name))
            .buffer_unordered(CLIENTS)
            .try_collect::<()>()
            .await?;
        let ungate = load.all(stage, Milestone::Released).await? - began;
        row(&format!("ungate with {CLIENTS} clients"), seconds(ungate));
        if let Some((before, after)) = cpu_before.zip(own_cpu()) {
            let cores = (after - before).div_duration_f64(ungate);
            row("the benchmark's own CPU", format!("{cores:.2} cores"));
        }
        Ok(Self { create, ungate })
    }
}

/// The least that a client can do: one patch, whose answer it does not parse.
pub async fn ungate(client: &Client, namespace: &str, name: &str) -> Result<()> {
    let request = http::Request::patch(format!("/api/v1/namespaces/{namespace}/pods/{name}"))
        .header("content-type", "application/merge-patch+json")
        .body(br#"{"spec":{"schedulingGates":[]}}"#.to_vec())?;
    Ok(client.request_text(request).await.map(drop)?)
}
