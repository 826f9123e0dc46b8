//! What a pod is charged for.

use podgate_e2e::{IMAGE, Queue, Result, Setup, Workload, exclusive, json, shared};

use crate::assert_says;

#[test]
fn gpus_huge_pages_and_pods_count_like_cpu() -> Result<()> {
    shared(async |t| {
        for (app, resource, quota, request) in [
            ("gpus", "nvidia.com/gpu", "4", Some("2")),
            ("pages", "hugepages-2Mi", "9Mi", Some("4Mi")),
            ("count", "pods", "2", None),
        ] {
            t.queue(&Queue::new(app, 1000).group("extra", &[(resource, quota)]))
                .await?;
            let mut workload = Workload::new(app, app, 10).replicas(3);
            if let Some(request) = request {
                workload = workload.request(resource, request);
            }
            t.deployment(&workload).await?;
            t.running(app, 2).await?;
            assert_says(&t.waiting(app, 1, "InsufficientQuota").await?, &[resource]);
        }
        Ok(())
    })
}

#[test]
fn a_request_that_the_queue_does_not_cover_waits() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        t.pod(&Workload::new("app", "a", 100).request("memory", "1Mi"))
            .await?;
        assert_says(
            &t.waiting("app", 1, "ResourceNotCovered").await?,
            &["memory"],
        );
        Ok(())
    })
}

#[test]
fn init_containers_and_sidecars_count_as_the_scheduler_counts_them() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 1000)).await?;
        let helper = |name, cpu, restart: Option<&str>| json!({"name": name, "image": IMAGE, "restartPolicy": restart, "resources": {"requests": {"cpu": cpu}}});
        let helpers = [
            helper("sidecar", "50m", Some("Always")),
            helper("setup", "300m", None),
        ];
        t.pod(&Workload::new("app", "a", 100).spec(json!({"initContainers": helpers})))
            .await?;
        t.reports_usage("a", "350m").await.map(drop)
    })
}

#[test]
fn resources_can_be_excluded_and_transformed() -> Result<()> {
    let config = "
resources:
  excludeResourcePrefixes: [ephemeral-]
  transformations:
    - {input: nvidia.com/gpu, strategy: Replace, outputs: {example.com/credits: 10}}
";
    exclusive(Setup::default().config(config), async |t| {
        t.queue(&Queue::new("a", 1000).group("budget", &[("example.com/credits", "50")]))
            .await?;
        let app = Workload::new("app", "a", 10)
            .replicas(3)
            .request("nvidia.com/gpu", "2");
        t.deployment(&app.request("ephemeral-storage", "1Gi"))
            .await?;
        t.running("app", 2).await?;
        assert_says(
            &t.waiting("app", 1, "InsufficientQuota").await?,
            &["example.com/credits", "20"],
        );
        Ok(())
    })
}
