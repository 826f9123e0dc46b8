//! Events about trouble that no waiting reason can show.

use podgate_e2e::{Queue, Result, Workload, json, reference, shared};

use crate::assert_says;

#[test]
fn a_resource_quota_that_counts_gated_pods_gets_a_warning() -> Result<()> {
    shared(async |t| {
        let mut quota = reference("v1", "ResourceQuota", t.namespace(), "legacy");
        quota["spec"] = json!({"hard": {"requests.cpu": "200m"}});
        t.apply(&quota).await?;
        t.queue(&Queue::new("a", 100)).await?;
        t.deployment(&Workload::new("app", "a", 100).replicas(3))
            .await?;
        t.waiting("app", 1, "InsufficientQuota").await?;
        let event = t.warning("legacy").await?;
        assert_eq!(event["reason"], "CountsGatedPods");
        assert_says(event["message"].as_str().unwrap(), &["requests.cpu"]);
        Ok(())
    })
}

#[test]
fn a_released_pod_that_no_node_takes_gets_a_warning() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let nowhere = json!({"nodeSelector": {"example.com/zone": "moon"}});
        t.pod(&Workload::new("stranded", "a", 100).spec(nowhere))
            .await?;
        let event = t.warning("stranded").await?;
        assert_eq!(event["reason"], "HoldsQuotaUnscheduled");
        assert_says(event["message"].as_str().unwrap(), &["selector"]);
        Ok(())
    })
}
