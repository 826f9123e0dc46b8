//! Single pods through a queue, in turn with single pods that are created and ungated by hand.

use std::time::{Duration, Instant};

use podgate_e2e::Result;

use crate::floor::ungate;
use crate::load::Route;
use crate::progress::Milestone;
use crate::report::{against, millis, row};
use crate::stage::Stage;

/// Lets the scheduler and the kubelet finish with one pod before the next is timed.
const PAUSE: Duration = Duration::from_millis(40);

#[derive(Default)]
pub struct Probes {
    queued: Vec<Duration>,
    bare: Vec<Duration>,
    /// From the answer to the bare patch until the watch shows it.
    watch_delays: Vec<Duration>,
}

impl Probes {
    pub async fn take(&mut self, stage: &mut Stage, queue: &'static str) -> Result<()> {
        let name = format!("probe{}", self.queued.len());
        let pod = Route::Queue(queue).manifest(stage, "Pod", &name, 1).await?;
        let began = Instant::now();
        stage.scene.create(&pod).await?;
        let released = stage.progress.nth(&name, Milestone::Released, 1).await?;
        self.queued.push(released - began);
        tokio::time::sleep(PAUSE).await;

        let name = format!("bare{}", self.bare.len());
        let pod = Route::PlainGate.manifest(stage, "Pod", &name, 1).await?;
        let began = Instant::now();
        stage.scene.create(&pod).await?;
        ungate(&stage.plain_client, &stage.plain_namespace, &name).await?;
        let answered = Instant::now();
        self.bare.push(answered - began);
        let seen = stage.progress.nth(&name, Milestone::Released, 1).await?;
        self.watch_delays.push(seen - answered);
        tokio::time::sleep(PAUSE).await;
        Ok(())
    }

    /// Needs at least one probe.
    pub fn report(mut self) {
        self.queued.sort();
        self.bare.sort();
        let count = self.queued.len();
        row("samples", count);
        self.watch_delays.sort();
        row(
            "delay of a watch event, median",
            millis(self.watch_delays[count / 2]),
        );
        for (name, rank) in [("median", count / 2), ("slowest", count - 1)] {
            let (queued, bare) = (self.queued[rank], self.bare[rank]);
            row(&format!("bare create and patch, {name}"), millis(bare));
            let value = format!("{} {}", millis(queued), against(queued, bare));
            row(&format!("create to release, {name}"), value);
        }
    }
}
