use podgate_e2e::{
    Queue, Result, Setup, Workload, assert_says, ensure, eventually, examples, exclusive, json,
    reference, run, run_with,
};

#[test]
fn a_cluster_is_checked_from_its_queues_to_its_webhook() -> Result<()> {
    exclusive(Setup::default().disposable(), async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        t.podgate().leader().await?;
        assert_says(&run(t, "check").await?.success()?, &["No problem found"]);

        let huge = t.manifest("Pod", &Workload::new("huge", "a", 500)).await?;
        let file = t
            .control_plane()
            .sandbox()
            .write("huge.json", huge.to_string())?;
        let output = run(t, &format!("check --from-cluster {}", file.display())).await?;
        assert_says(
            &output.stdout,
            &["huge.json:1: error[NeverFits]", "1 error,"],
        );

        t.create(&huge).await?;
        t.deployment(&Workload::new("web", "a", 100)).await?;
        t.running("web", 1).await?;
        t.local_queue(t.namespace(), "lost", "missing").await?;
        let mut quota = reference("v1", "ResourceQuota", t.namespace(), "legacy");
        quota["spec"] = json!({"hard": {"pods": 10}});
        t.apply(&quota).await?;
        let output = run(t, "check").await?;
        let codes = [
            "NeverFits",
            "RolloutDeadlock",
            "DanglingReference",
            "ResourceQuotaOverlap",
        ];
        assert_says(&output.stdout, &codes);
        assert_says(&output.failure()?, &["found 2 problems"]);

        t.podgate().leader().await?.terminate().await?;
        eventually("the check misses podgate", async || {
            let found = run(t, "check").await?.stdout;
            let codes = ["error[WebhookUnreachable]", "error[ControllerNotRunning]"];
            ensure!(codes.iter().all(|code| found.contains(code)), "{found}");
            Ok(())
        })
        .await
    })
}

#[tokio::test]
async fn the_examples_have_no_errors_and_need_no_cluster() -> Result<()> {
    let words = format!("check -R {}", examples::folder().display());
    let output = run_with("/nonexistent".as_ref(), &words).await?;
    assert_says(&output.success()?, &["0 errors"]);
    let strict = run_with("/nonexistent".as_ref(), &format!("{words} --strict")).await?;
    assert_says(&strict.stdout, &["warning[RolloutDeadlock]"]);
    strict.failure().map(drop)
}
