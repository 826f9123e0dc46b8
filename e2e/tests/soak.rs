//! Long runs under outages, which the default tests have no time for. `cargo soak` runs them.

use std::cell::Cell;
use std::time::{Duration, Instant};

use podgate_e2e::{
    History, Queue, Result, Setup, Stage, Test, Value, Workload, ensure, eventually, exclusive,
    json, run,
};
use tokio::time::sleep;

const SPAN: Duration = Duration::from_secs(180);
const REPLICAS: u32 = 4;

fn batch(quota: u64) -> Queue {
    Queue::new("batch", quota)
        .cohort("all")
        .within("LowerPriority")
        .limit("borrowingLimit", "0")
}

/// The length of an outage is its input, so here the test sleeps.
async fn stall_etcd(t: &Test, seconds: u64) -> Result<()> {
    t.note("stall etcd");
    t.control_plane().etcd().signal("STOP")?;
    sleep(Duration::from_secs(seconds)).await;
    t.control_plane().etcd().signal("CONT")
}

async fn create(t: &Test, pod: &Value, name: String) -> Result<()> {
    let mut pod = pod.clone();
    pod["metadata"]["name"] = json!(name);
    eventually("the pod is created", async || match t.create(&pod).await {
        Err(error) if !format!("{error:#}").contains("already exists") => Err(error),
        _ => Ok(()),
    })
    .await
}

async fn inject(t: &Test, round: usize) -> Result<()> {
    let leader = t.podgate().leader().await?;
    match round % 4 {
        0 => t.control_plane().restart_api_server().await,
        1 => stall_etcd(t, 12).await,
        2 => {
            leader.kill();
            t.podgate().start().await.map(drop)
        }
        _ => {
            leader.pause()?;
            eventually("another leads", async || {
                ensure!(t.podgate().leader().await?.id() != leader.id(), "not yet");
                Ok(())
            })
            .await?;
            leader.resume()
        }
    }
}

#[test]
fn every_promise_holds_through_churn_edits_and_outages() -> Result<()> {
    let setup = Setup::default().replicas(2).flags(&["--lease-duration=8s"]);
    exclusive(setup.disposable(), async |t| {
        t.queue(
            &Queue::new("shop", 400)
                .cohort("all")
                .limit("borrowingLimit", "0"),
        )
        .await?;
        t.queue(&batch(800)).await?;
        let default = t.local_queue(t.namespace(), "default", "batch").await?;
        t.deployment(&Workload::new("shop", "shop", 100).replicas(REPLICAS))
            .await?;
        t.deployment(
            &Workload::new("filler", "batch", 100)
                .replicas(8)
                .priority(1),
        )
        .await?;
        t.running("shop", REPLICAS as usize).await?;
        t.running("filler", 8).await?;
        t.deployment(&Workload::unqueued("backlog", 100).replicas(5).priority(0))
            .await?;
        t.waiting("backlog", 5, "InsufficientQuota").await?;
        let work = t
            .manifest(
                "Pod",
                &Workload::new("work", "batch", 100).finishes_after(1),
            )
            .await?;

        let (began, made, is_over) = (Instant::now(), Cell::new(0), Cell::new(false));
        let churn = async {
            while !is_over.get() {
                create(t, &work, format!("work-{}", made.replace(made.get() + 1))).await?;
                let short = |pods: &History| pods.count("work", Stage::Gated) < 3;
                t.until("the backlog is short", short).await?;
                sleep(Duration::from_millis(500)).await;
            }
            Ok(())
        };
        let trouble = async {
            let mut round = 0;
            while round < 4 || began.elapsed() < SPAN {
                // The cut leaves the tree overdrawn, and the shop must not pay for it.
                eventually("the quota is cut", async || t.queue(&batch(300)).await).await?;
                t.lose_replica("shop").await?;
                t.running("shop", REPLICAS as usize).await?;
                t.delete(&default).await?;
                t.decided().await?;
                t.local_queue(t.namespace(), "default", "batch").await?;
                t.queue(&batch(800)).await?;
                t.note(format!("fault {round}"));
                inject(t, round).await?;
                eventually("podgate decides again", async || t.decided().await).await?;
                round += 1;
            }
            is_over.set(true);
            Result::<_>::Ok(round)
        };
        let ((), rounds) = tokio::try_join!(churn, trouble)?;

        let has_ended = |pods: &History| pods.count("work", Stage::Succeeded) == made.get();
        t.until("all work is done", has_ended).await?;
        let pods = t.settle().await?;
        let evictions = pods.evictions();
        println!(
            "{rounds} faults, {} pods, {} evictions",
            made.get(),
            evictions.len()
        );
        ensure!(pods.count("shop", Stage::Running) == REPLICAS as usize);
        // After an API server's restart, the fillers' successors can be half a minute late. The
        // backlog runs meanwhile, and gives way to the work in their place.
        let ranks_lower = |app: &str| ["filler", "backlog"].contains(&app);
        ensure!(evictions.iter().all(|pod| ranks_lower(&pod.app)) && evictions.len() <= made.get());
        ensure!(pods.of("shop").peak() <= 400);
        t.reports_usage(
            "batch",
            &format!(
                "{}m",
                100 * (pods.count("filler", Stage::Running)
                    + pods.count("backlog", Stage::Running))
            ),
        )
        .await?;
        ensure!(!run(t, "check").await?.stdout.contains("Uncharged"));
        ensure!(
            t.podgate()
                .replicas()
                .iter()
                .all(|replica| !replica.log().contains("rebuilding"))
        );
        t.expect_peak(1200)
    })
}

#[test]
fn a_stalled_etcd_gets_no_pod_written_off() -> Result<()> {
    exclusive(Setup::default().disposable(), async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let slow = t
            .pod(&Workload::new("slow", "a", 100).node_never_answers())
            .await?;
        t.running("slow", 1).await?;
        t.pod(&Workload::new("next", "a", 100)).await?;
        t.delete(&slow).await?;
        t.waiting("next", 1, "AwaitingStoppingPods").await?;
        stall_etcd(t, 35).await?;
        let healed = Instant::now();
        let pods = t
            .until_within(SPAN, "the next pod runs", |pods| {
                pods.count("next", Stage::Running) == 1
            })
            .await?;
        let waited = pods.of("next").releases()[0].seen - healed;
        ensure!(
            waited >= Duration::from_secs(30),
            "its node had only {waited:?} to report"
        );
        Ok(())
    })
}
