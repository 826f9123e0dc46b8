//! The ledger of past usage: what is reported, stored and exported, and what a loss costs.

use std::time::{Duration, Instant};

use podgate_e2e::*;

fn checkpoint(t: &Test, queue: &str) -> Value {
    reference("podgate.dev/v1alpha1", "QueueUsage", "", &t.name(queue))
}

async fn restart(t: &Test) -> Result<()> {
    assert!(t.podgate().leader().await?.terminate().await?.success());
    t.podgate().start().await?;
    t.decided().await
}

async fn core_seconds(t: &Test, words: &str, queue: &str) -> Result<f64> {
    let report: Value =
        serde_json::from_str(&run(t, &format!("usage -o json {words}")).await?.success()?)?;
    let rows = report["rows"].as_array().context("there are rows")?.iter();
    let own = rows.filter(|row| row["clusterQueue"] == t.name(queue) && row["resource"] == "cpu");
    own.map(|row| {
        Ok(row["hours"]
            .as_str()
            .context("hours are text")?
            .parse::<f64>()?
            * 3600.0)
    })
    .sum()
}

async fn run_once(t: &Test, name: &str, queue: &str) -> Result<()> {
    t.pod(&Workload::new(name, queue, 2000).finishes_after(1))
        .await?;
    t.reach(name, 1, Stage::Succeeded).await.map(drop)
}

#[test]
fn two_cores_for_ten_seconds_are_reported_across_graceful_restarts() -> Result<()> {
    exclusive(Setup::default(), async |t| {
        t.queue(&Queue::new("a", 1000).cohort("org")).await?;
        t.cohort(&Queue::new("org", 1000)).await?;
        let pod = t.pod(&Workload::new("work", "a", 2000)).await?;
        t.running("work", 1).await?;
        restart(t).await?;
        restart(t).await?;
        let released = t.pods().of("work").releases()[0].seen;
        let has_run = async || {
            ensure!(released.elapsed() >= Duration::from_secs(10), "not yet");
            Ok(())
        };
        eventually("it has run for ten seconds", has_run).await?;
        let counter = format!(
            "podgate_local_queue_borrowed_seconds_total{{cluster_queue=\"{}\"",
            t.name("a")
        );
        t.podgate()
            .leader()
            .await?
            .exports(&[&counter, "podgate_usage_stored 1"])
            .await?;
        t.force_delete(&pod).await?;
        let ran = Instant::now().duration_since(released).as_secs_f64();
        t.decided().await?;
        restart(t).await?;

        for words in ["", "--by local-queue", &format!("-n {}", t.namespace())] {
            let reported = core_seconds(t, words, "a").await?;
            assert!(
                (reported / (2.0 * ran) - 1.0).abs() < 0.1,
                "{reported} core-seconds in {ran} s"
            );
        }
        let sheet = run(t, "usage -o csv --by namespace").await?.success()?;
        let row = sheet
            .lines()
            .find(|line| line.contains(t.namespace()))
            .context("it has a row")?;
        let figures: Vec<f64> = row
            .rsplit(',')
            .take(3)
            .map(str::parse)
            .collect::<Result<_, _>>()?;
        assert!(
            figures[0] == 2.0 && (figures[2] / figures[1] - 2.0).abs() < 0.01,
            "{row}"
        );
        let suggested = run(t, &format!("suggest -n {}", t.namespace()))
            .await?
            .success()?;
        assert_says(&suggested, &["nominalQuota: \"2\" # the peak of"]);
        Ok(())
    })
}

#[test]
fn a_busy_queue_is_written_once_a_minute() -> Result<()> {
    exclusive(Setup::default(), async |t| {
        let queue = t.queue(&Queue::new("a", 2000)).await?;
        let began = Instant::now();
        for number in 0..6 {
            run_once(t, &format!("short-{number}"), "a").await?;
        }
        t.until_object(&queue, "it is stored", |queue| {
            condition(queue, "UsageRecorded")["status"] == "True"
        })
        .await?;
        let log = t.control_plane().audit_log()?;
        let writes = log.iter().filter(|entry| {
            entry.is_write() && entry.resource == "queueusages" && entry.name == t.name("a")
        });
        assert!((1..=1 + began.elapsed().as_secs() / 60).contains(&(writes.count() as u64)));
        Ok(())
    })
}

#[test]
fn a_damaged_or_deleted_checkpoint_is_reported_and_stops_nothing() -> Result<()> {
    exclusive(Setup::default(), async |t| {
        let names = ["damaged", "deleted", "later", "kept"];
        for name in names {
            let queue = t.queue(&Queue::new(name, 2000)).await?;
            run_once(t, name, name).await?;
            t.until_object(&queue, "it is stored", |queue| {
                condition(queue, "UsageRecorded")["status"] == "True"
            })
            .await?;
        }
        t.podgate().leader().await?.terminate().await?;
        let mut series = t.get(&checkpoint(t, "damaged")).await?["spec"]["series"].take();
        series[0]["days"] = "yesterday: a lot".into();
        t.patch(
            &checkpoint(t, "damaged"),
            json!({"spec": {"series": series}}),
        )
        .await?;
        t.delete(&checkpoint(t, "deleted")).await?;
        let later = t
            .patch(&checkpoint(t, "later"), json!({"spec": {"version": 2}}))
            .await?;
        assert_says(
            &run(t, "usage").await?.stderr,
            &[&format!("QueueUsage {} cannot be read", t.name("damaged"))],
        );

        let replica = t.podgate().start().await?;
        for (name, fate) in [
            ("damaged", "yesterday: a lot"),
            ("deleted", "has been deleted"),
            ("later", "its version is 2"),
        ] {
            eventually("the loss is reported", async || {
                let events = t.list("v1", "Event", None).await?;
                let is_it = |event: &Value| {
                    event["reason"] == "UsageHistoryLost"
                        && event["involvedObject"]["name"] == t.name(name)
                        && event["message"].to_string().contains(fate)
                };
                ensure!(events.iter().any(is_it), "no Event says {fate:?}");
                Ok(())
            })
            .await?;
            run_once(t, &format!("{name}-again"), name).await?;
        }
        replica
            .exports(&["podgate_usage_histories_lost_total 3"])
            .await?;
        restart(t).await?;
        for name in ["damaged", "deleted", "kept"] {
            assert!(core_seconds(t, "", name).await? > 0.0, "{name}");
        }
        assert_eq!(t.get(&checkpoint(t, "later")).await?["spec"], later["spec"]);
        Ok(())
    })
}

#[test]
fn a_checkpoint_of_the_first_version_is_carried_on() -> Result<()> {
    exclusive(Setup::default(), async |t| {
        t.queue(&Queue::new("a", 2000)).await?;
        t.podgate().leader().await?.terminate().await?;
        // Its days are moved to the present, since old ones are dropped.
        let today = jiff::Timestamp::now();
        let text = std::fs::read_to_string(repository().join("src/api/usage/stored-v1.json"))?;
        let day = |back: i64| {
            (today - jiff::SignedDuration::from_hours(24 * back))
                .strftime("%F")
                .to_string()
        };
        let mut stored = checkpoint(t, "a");
        stored["spec"] = serde_json::from_str(
            &text
                .replace("2026-11-30", "@")
                .replace("2026-12-01", &day(1))
                .replace('@', &day(2)),
        )?;
        t.apply(&stored).await?;

        t.podgate().start().await?;
        run_once(t, "new", "a").await?;
        restart(t).await?;
        assert_ne!(t.get(&stored).await?["spec"]["at"], stored["spec"]["at"]);
        let first_day = core_seconds(t, &format!("-n research --to {}", day(2)), "a").await?;
        assert_eq!(first_day.round(), 133_090.0);
        Ok(())
    })
}
