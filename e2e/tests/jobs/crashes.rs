//! podgate is killed between each two writes of a suspension and of a resumption.

use podgate_e2e::*;

use crate::job;

const SHARDS: usize = 3;

/// Returns once it has played a round with too few writes to be killed in.
fn kill_before_writes(first: usize) -> Result<()> {
    exclusive(Setup::jobs().flags(&["--lease-duration=4s"]), async |t| {
        t.queue(&Queue::new("a", 200).within("LowerPriority"))
            .await?;
        let fragile = job("job", 2).owner(json!({"spec": {"backoffLimit": 0}}));
        let job = t.job(&fragile).await?;
        t.running("job", 2).await?;
        let tripwire = Tripwire::install(t).await?;
        let mut rounds = 0;
        while tripwire.stopped().len() == rounds {
            let writes = first + rounds * SHARDS;
            rounds += 1;
            t.note(format!("kill podgate after {writes} writes"));
            tripwire.arm(t.podgate().leader().await?, writes);
            let restart = async {
                tripwire.tripped().await;
                t.podgate().start().await?;
                std::future::pending().await
            };
            tokio::select! {
                played = preempt_and_resume(t, rounds, &tripwire) => played?,
                failed = restart => return failed,
            }
        }
        t.note(format!("lost: {:?}", tripwire.stopped()));
        assert!(rounds > 2, "a suspension and a resumption take more writes");
        let job = t.get(&job).await?;
        assert!(job["status"]["failed"].is_null(), "{}", job["status"]);
        // Once at its creation, and then twice in each round.
        assert_eq!(job["metadata"]["generation"], 2 + 2 * rounds);
        t.expect_evicted(&[])?;
        t.expect_peak(200)
    })
}

async fn preempt_and_resume(t: &Test, round: usize, tripwire: &Tripwire) -> Result<()> {
    let name = format!("urgent-{round}");
    let urgent = t.pod(&Workload::new(&name, "a", 100).priority(102)).await?;
    t.running(&name, 1).await?;
    t.finish(&urgent).await?;
    t.running("job", 2).await?;
    eventually("the records are closed", async || {
        let is_closed = |record: &Value| {
            record["status"]["phase"] == "Fulfilled" && record["status"]["waitingSeats"].is_null()
        };
        let records = t.preemptions().await?;
        ensure!(
            records.len() == round && records.iter().all(is_closed),
            "{records:?}"
        );
        Ok(())
    })
    .await?;
    tripwire.disarm();
    // A replica that was killed only now has a successor by the time that this returns.
    eventually("podgate decides", async || t.decided().await).await
}

#[test]
fn before_the_first_write_and_every_third() -> Result<()> {
    kill_before_writes(0)
}

#[test]
fn before_the_second_write_and_every_third() -> Result<()> {
    kill_before_writes(1)
}

#[test]
fn before_the_third_write_and_every_third() -> Result<()> {
    kill_before_writes(2)
}
