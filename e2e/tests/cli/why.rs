use podgate_e2e::scenarios::reclaim_one_replica;
use podgate_e2e::{
    Queue, Result, Stage, Test, Value, Workload, assert_says, ensure, eventually, json, run,
    run_with, shared,
};

pub async fn why(t: &Test, words: &str) -> Result<String> {
    run(t, &format!("why -n {} {words}", t.namespace()))
        .await?
        .success()
}

#[test]
fn an_evicted_replica_gets_the_whole_story() -> Result<()> {
    shared(async |t| {
        reclaim_one_replica(t).await?;
        let answer: Value = serde_json::from_str(&why(t, "deploy/web -o json").await?)?;
        let (pod, shortage) = (&answer["pods"][0], &answer["pods"][0]["shortages"][0]);
        assert_eq!(
            json!([
                answer["released"],
                answer["waiting"],
                pod["position"],
                pod["evictions"]
            ]),
            json!([2, 1, 1, 1])
        );
        assert_eq!(pod["recentEvictions"][0]["claimant"]["name"], "urgent");
        assert_eq!(shortage["shortfall"], "100m");
        assert_eq!(shortage["limitedBy"]["name"], t.name("org"));
        assert_eq!(shortage["holders"][1]["protection"], "NotBorrowing");

        let recorded = t.waiting("web", 1, "InsufficientQuota").await?;
        assert_says(&recorded, &[pod["message"].as_str().unwrap_or("a message")]);
        assert_says(&why(t, "").await?, &["web-", "InsufficientQuota"]);
        assert_says(&why(t, "pod urgent").await?, &["does not wait", "released"]);
        let missing = run(t, "why nothing").await?.failure()?;
        assert_says(&missing, &["Pod default/nothing does not exist", "-n"]);
        Ok(())
    })
}

#[test]
fn a_tenant_gets_an_answer_from_their_own_namespace() -> Result<()> {
    shared(async |t| {
        reclaim_one_replica(t).await?;
        t.tenant().await?;
        let config = t.kubeconfig_as(&t.name("tenant"))?;

        let answer = run_with(&config, "why deployment/web").await?.success()?;
        let parts = [
            "2 released, 1 waiting",
            "InsufficientQuota",
            "uses 300m of 300m",
            "Held in this namespace",
            "200m cpu",
            "To unblock it",
            "only this namespace",
        ];
        assert_says(&answer, &parts);
        assert_says(
            &run_with(&config, "why").await?.success()?,
            &["InsufficientQuota"],
        );
        assert_says(
            &run_with(&config, "status -A").await?.failure()?,
            &["podgate-queue-admin"],
        );
        eventually("the status shows the queue's quota and use", async || {
            let status = run_with(&config, "status").await?.success()?;
            let parts = [
                "2 released, 1 waiting",
                "200m cpu in flavor",
                "nominal quota is 100m cpu",
            ];
            ensure!(parts.iter().all(|part| status.contains(part)), "{status}");
            Ok(())
        })
        .await?;
        assert_says(
            &run_with(&config, "why deployment/web").await?.success()?,
            &["nominal quota is 100m cpu"],
        );
        Ok(())
    })
}

#[test]
fn a_pod_outside_podgates_reach_is_told_so() -> Result<()> {
    shared(async |t| {
        let namespace = t.add_namespace("outside", false).await?;
        let mut pod = t.manifest("Pod", &Workload::unqueued("free", 100)).await?;
        pod["metadata"]["namespace"] = json!(namespace);
        t.create(&pod).await?;
        let answer = run(t, &format!("why free -n {namespace}"))
            .await?
            .success()?;
        assert_says(&answer, &["lacks the label podgate.dev/managed=true"]);
        Ok(())
    })
}

#[test]
fn a_stateful_sets_pod_that_its_template_has_outgrown_is_to_be_deleted() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        t.stateful_set(&Workload::new("database", "a", 500)).await?;
        t.waiting("database", 1, "ExceedsMaximumQuota").await?;
        let why = async || {
            run(t, &format!("why -n {} sts/database", t.namespace()))
                .await?
                .success()
        };
        assert_says(&why().await?, &["  - ask for less"]);

        t.stateful_set(&Workload::new("database", "a", 100)).await?;
        t.settle().await?;
        assert_says(&why().await?, &["kubectl delete pod", "database-0"]);
        t.delete(&t.pods().at("database", Stage::Gated)[0].reference())
            .await?;
        t.running("database", 1).await.map(drop)
    })
}
