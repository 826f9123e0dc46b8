//! The simulated kubelet and the observer, on a cluster with no podgate.

use std::time::Duration;

use podgate_e2e::{Result, Setup, Stage, Workload, condition, json, refusal, shared_with};

fn bare_cluster() -> Setup {
    Setup::default().without_crds()
}

#[test]
fn pods_end_as_they_are_told() -> Result<()> {
    shared_with(bare_cluster(), async |t| {
        t.job(&Workload::unqueued("good", 10).replicas(2).finishes_after(1))
            .await?;
        t.pod(&Workload::unqueued("bad", 10).fails_after(1)).await?;
        t.pod(&Workload::unqueued("unready", 10).never_ready())
            .await?;
        t.reach("good", 2, Stage::Succeeded).await?;
        t.reach("bad", 1, Stage::Failed).await?;
        let unready = t.running("unready", 1).await?[0].json();
        assert_eq!(condition(&unready, "Ready")["status"], "False");
        assert_eq!(t.pods().in_use(), 10);
        Ok(())
    })
}

#[test]
fn an_evicted_pod_counts_until_its_grace_period_ends() -> Result<()> {
    shared_with(bare_cluster(), async |t| {
        let stubborn = Workload::unqueued("app", 100).stops_after(600);
        t.deployment(&stubborn.spec(json!({"terminationGracePeriodSeconds": 5})))
            .await?;
        let victim = t.running("app", 1).await?.remove(0);
        let pods =
            kube::Api::<k8s_openapi::api::core::v1::Pod>::namespaced(t.client(), t.namespace());
        let asked = std::time::Instant::now();
        pods.evict(&victim.name, &Default::default()).await?;
        t.reach("app", 1, Stage::Gone).await?;
        assert!(asked.elapsed() >= Duration::from_secs(5));
        assert_eq!(t.pods().peak(), 200, "the successor overlaps the victim");
        assert!(t.expect_peak(199).is_err());
        assert!(t.expect_evicted(&[]).is_err());
        t.expect_evicted(&["app"])
    })
}

#[test]
fn a_tenant_has_rights_in_its_own_namespace_only() -> Result<()> {
    shared_with(bare_cluster(), async |t| {
        let tenant = t.through(t.tenant().await?);
        tenant
            .create(&t.manifest("Pod", &Workload::unqueued("own", 10)).await?)
            .await?;
        let message = refusal(tenant.list("v1", "Pod", None).await)?;
        assert!(message.contains("forbidden"), "{message}");
        Ok(())
    })
}
