//! A Job with no pods, as the commands and the metrics show it.

use podgate_e2e::*;

use crate::{annotated, job};

#[test]
fn a_queued_job_shows_everywhere_and_can_be_released() -> Result<()> {
    exclusive(Setup::jobs(), async |t| {
        t.queue(&Queue::new("a", 300)).await?;
        t.job(&job("first", 2)).await?;
        t.running("first", 2).await?;
        let second = t.job(&job("second", 2)).await?;
        let held = t
            .job(&annotated(job("held", 1), "podgate.dev/hold", "true"))
            .await?;
        t.queued(&second, "InsufficientQuota").await?;
        t.queued(&held, "Held").await?;
        let (namespace, says) = (t.namespace(), async |words: &str| {
            run(t, words).await?.success()
        });

        let why = says(&format!("why -n {namespace} job/second")).await?;
        assert_says(
            &why,
            &[
                "/second waits: InsufficientQuota",
                "200m cpu",
                "1 of 1",
                "/first",
            ],
        );
        assert_says(&says("why -A").await?, &["/second (Job)", "Held"]);
        let status: Value = says("status -o json").await?.parse()?;
        assert_eq!(
            (
                &status["tree"][0]["waiting"],
                &status["tree"][0]["released"]
            ),
            (&json!(1), &json!(2))
        );
        let _tenant = t.tenant().await?;
        let own = run_with(&t.kubeconfig_as(&t.name("tenant"))?, "why job/second")
            .await?
            .success()?;
        assert_says(&own, &["waits: InsufficientQuota"]);

        let urgent = t.manifest("Job", &job("third", 1)).await?;
        let file = t
            .control_plane()
            .sandbox()
            .write("third.json", urgent.to_string())?;
        let simulated = says(&format!("simulate --from-cluster {}", file.display())).await?;
        assert_says(&simulated, &["/third", "resumed"]);

        let leader = t.podgate().leader().await?;
        eventually("the metrics count it", async || {
            let page = leader.admin("/metrics").await?.1;
            let mut counts = page
                .lines()
                .filter(|line| line.starts_with("podgate_cluster_queue_pending_jobs"));
            ensure!(
                counts.any(|line| line.ends_with(" 1.0")) && page.contains(r#"{reason="Held"} 1"#),
                "{page}"
            );
            Ok(())
        })
        .await?;

        leader.terminate().await?;
        assert_says(
            &says(&format!("release --all -n {namespace}")).await?,
            &["/second resumed"],
        );
        assert_eq!(t.get(&second).await?["spec"]["suspend"], false);
        assert_eq!(t.get(&held).await?["spec"]["suspend"], true);
        Ok(())
    })
}
