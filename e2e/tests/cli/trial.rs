//! The way in: observe a namespace, take the suggested queues, preview, and opt in.

use std::path::PathBuf;

use podgate_e2e::*;

/// Seven pods that ask for 1570m in all, under every kind of owner.
async fn run_services(t: &Test) -> Result<String> {
    let namespace = t.add_namespace("shop", false).await?;
    let service = |name, millicores| Workload::unqueued(name, millicores).in_namespace(&namespace);
    t.deployment(&service("web", 300).replicas(3)).await?;
    t.stateful_set(&service("database", 400).request("ephemeral-storage", "1Gi"))
        .await?;
    t.pod(&service("bare", 170)).await?;
    let mut agent = t.manifest("DaemonSet", &service("agent", 50)).await?;
    merge(&mut agent, json!({"spec": {"replicas": null}}));
    t.apply(&agent).await?;
    for (app, count) in [("web", 3), ("database", 1), ("bare", 1), ("agent", 2)] {
        t.running(app, count).await?;
    }
    Ok(namespace)
}

async fn answer(t: &Test, words: &str) -> Result<Value> {
    let output = run(t, &format!("{words} -o json")).await?;
    serde_json::from_str(&output.stdout).context(output.stderr)
}

/// In a file, which passes `check --strict`.
async fn suggestion(t: &Test, words: &str) -> Result<(String, PathBuf)> {
    let yaml = run(t, &format!("suggest {words}")).await?.success()?;
    let file = t
        .control_plane()
        .sandbox()
        .write(&t.name("queues.yaml"), &yaml)?;
    run(t, &format!("check --strict {}", file.display()))
        .await?
        .success()?;
    Ok((yaml, file))
}

#[test]
fn an_observed_namespace_is_counted_and_left_alone() -> Result<()> {
    exclusive(Setup::jobs().flags(&["--resync-interval=1s"]), async |t| {
        t.queue(&Queue::new("a", 1000).within("LowerPriority"))
            .await?;
        let shop = run_services(t).await?;
        t.label_namespace(&shop, Some("observe")).await?;
        let status = answer(t, "status").await?;
        let expected = json!([{
            "name": shop, "pods": 7, "withoutQueue": 7, "wouldWait": 0,
            "requests": {"cpu": "1570m", "ephemeral-storage": "1Gi"},
        }]);
        assert_eq!(status["observed"]["namespaces"], expected);

        t.local_queue(&shop, "default", "a").await?;
        let status = answer(t, "status").await?;
        assert_eq!(status["tree"][0]["resources"][0]["used"], "0");
        assert_eq!(
            status["observed"]["tree"][0]["resources"][0]["used"],
            "1570m"
        );
        let text = run(t, "status").await?.success()?;
        assert_says(
            &text,
            &[
                "Would have waited",
                "database",
                "ResourceNotCovered",
                "InsufficientQuota",
            ],
        );

        // It neither waits for them nor evicts them, and they do not wait for it.
        t.pod(&Workload::new("managed", "a", 1000).priority(102))
            .await?;
        t.running("managed", 1).await?;
        t.job(&Workload::new("late", "default", 100).in_namespace(&shop))
            .await?;
        t.running("late", 1).await?;
        let series =
            |name, value| format!("podgate_observed_{name}{{observed_namespace=\"{shop}\"{value}");
        let series = [
            series("pods", "} 8"),
            series("waiting_pods", "} 8"),
            series("requests", ",resource=\"cpu\"} 1.67"),
        ];
        t.podgate()
            .leader()
            .await?
            .exports(&series.each_ref().map(String::as_str))
            .await?;

        t.expect_evicted(&[])?;
        let log = t.control_plane().audit_log()?;
        let is_about_workloads = |entry: &&AuditEntry| {
            entry.is_write() && entry.uri.contains(&shop) && !entry.uri.contains("localqueues")
        };
        assert_eq!(log.iter().filter(is_about_workloads).count(), 0);
        assert!(!run(t, "check").await?.stdout.contains(&shop));
        Ok(())
    })
}

#[test]
fn the_suggested_queues_hold_what_runs_and_a_rollout() -> Result<()> {
    exclusive(Setup::default().without_crds(), async |t| {
        let shop = run_services(t).await?;
        let (pools, _) = suggestion(t, "-A --pool-label example.com/capacity").await?;
        assert_says(
            &pools,
            &[
                "pool-on-demand",
                "pool-spot",
                r#"{"example.com/capacity":"spot"}"#,
            ],
        );
        let (yaml, file) = suggestion(t, &format!("-n {shop}")).await?;
        assert_says(
            &yaml,
            &[r#""1870m" # 1570m for 7 pods + 300m for 1 new pod in a rollout of web"#],
        );
        assert_says(&run(t, "suggest").await?.failure()?, &["no pod", "-A"]);

        assert_says(
            &run(t, "crds --apply").await?.success()?,
            &["preemptions.podgate.dev is installed"],
        );
        let preview = format!(
            "check --strict --from-cluster --opt-in {shop} {}",
            file.display()
        );
        run(t, &preview).await?.success()?;
        for object in documents(&yaml)? {
            t.apply(&object).await?;
        }
        t.podgate().start().await?;
        assert_says(
            &run(t, &format!("migrate -n {shop}")).await?.success()?,
            &["has opted in"],
        );
        let queue = reference("kueue.x-k8s.io/v1beta2", "ClusterQueue", "", &shop);
        t.until_object(&queue, "all are charged", |queue| {
            queue["status"]["admittedWorkloads"] == 7
        })
        .await?;
        t.change_image(
            &t.get(&reference("apps/v1", "Deployment", &shop, "web"))
                .await?,
        )
        .await?;
        t.rolled_out("web", 3).await?;
        t.expect_evicted(&[])
    })
}

#[test]
fn a_preview_of_opting_in_counts_every_pod() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 1000)).await?;
        let shop = run_services(t).await?;
        t.local_queue(&shop, "default", "a").await?;
        let mut namespace = reference("v1", "Namespace", "", &shop);
        namespace["metadata"]["labels"] = json!({MANAGED_LABEL: "true"});
        let file = t
            .control_plane()
            .sandbox()
            .write(&t.name("shop.json"), namespace.to_string())?;
        for command in ["check", "simulate"] {
            for edit in [format!("--opt-in {shop}"), file.display().to_string()] {
                let findings =
                    answer(t, &format!("{command} --from-cluster {edit}")).await?["findings"]
                        .to_string();
                assert_says(
                    &findings,
                    &[
                        "Overdrawn",
                        "use 1570m cpu",
                        "ReplicasAtRisk",
                        "does not cover ephemeral-storage",
                    ],
                );
            }
        }
        Ok(())
    })
}
