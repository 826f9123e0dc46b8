//! The alerts, the dashboard and the manual name only metrics that exist.

use std::collections::BTreeSet;
use std::fs;

use podgate_e2e::{Queue, Result, Setup, Workload, ensure, eventually, exclusive, repository};

use crate::support::metric;

fn read(path: &str) -> Result<String> {
    Ok(fs::read_to_string(repository().join(path))?)
}

fn metric_names(text: &str) -> BTreeSet<String> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let names = words.filter(|word| word.starts_with("podgate_"));
    names.map(String::from).collect()
}

#[test]
fn every_metric_that_is_named_is_in_a_real_scrape() -> Result<()> {
    exclusive(Setup::fair_sharing(), async |t| {
        let leader = t.podgate().leader().await?;
        t.cohort(&Queue::new("org", 0)).await?;
        let queue = Queue::new("a", 100).limit("borrowingLimit", "0");
        t.queue(&queue.cohort("org").within("LowerPriority"))
            .await?;
        t.deployment(&Workload::new("low", "a", 100)).await?;
        t.running("low", 1).await?;
        t.pod(&Workload::new("urgent", "a", 100).priority(102))
            .await?;
        t.running("urgent", 1).await?;
        t.waiting("low", 1, "InsufficientQuota").await?;
        t.queue(
            &Queue::new("a", 0)
                .limit("borrowingLimit", "0")
                .annotation("podgate.dev/allowance", "cpu=1 per day")
                .cohort("org"),
        )
        .await?;
        leader.link().cut();

        let mut named = metric_names(&read("manifests/chart/monitoring/alerts.yaml")?);
        named.extend(metric_names(&read(
            "manifests/chart/monitoring/dashboard.json",
        )?));
        named.extend(metric_names(&read("docs/operations.md")?));
        // The tests of observing and of short flavors read these.
        named.retain(|name| {
            !name.starts_with("podgate_observed_") && !name.starts_with("podgate_flavor_")
        });
        ensure!(named.len() > 20);
        eventually("the scrape has them all", async || {
            let (_, page) = leader.admin("/metrics").await?;
            let samples: String = page
                .split_inclusive('\n')
                .filter(|l| !l.starts_with('#'))
                .collect();
            let scraped = metric_names(&samples);
            let has = |name: &String| {
                scraped.contains(name) || scraped.contains(&format!("{name}_bucket"))
            };
            let missing: Vec<_> = named.iter().filter(|name| !has(name)).collect();
            ensure!(missing.is_empty(), "it lacks {missing:?}");

            for (series, expected) in [
                ("podgate_cluster_queue_usage", 0.1),
                ("podgate_cluster_queue_pending_pods", 1.0),
                (r#"podgate_waiting_pods{reason="ExceedsMaximumQuota"}"#, 1.0),
                ("podgate_evictions_total", 1.0),
                ("podgate_wait_duration_seconds_count", 2.0),
            ] {
                let value = metric(&leader, series).await?;
                ensure!(value == expected, "{series} is {value}");
            }
            Ok(())
        })
        .await
    })
}

#[test]
fn every_alert_has_a_runbook_entry_and_a_rule_test() -> Result<()> {
    let manual = read("docs/operations.md")?;
    let tests = read("manifests/monitoring/alerts-test.yaml")?;
    let rules = read("manifests/chart/monitoring/alerts.yaml")?;
    let alerts: Vec<_> = rules
        .lines()
        .filter_map(|line| line.trim().strip_prefix("- alert: "))
        .collect();
    ensure!(!alerts.is_empty());
    for alert in alerts {
        ensure!(manual.contains(&format!("### {alert}\n")), "{alert}");
        ensure!(
            tests.contains(&format!("- alertname: {alert}\n")),
            "{alert}"
        );
    }
    Ok(())
}
