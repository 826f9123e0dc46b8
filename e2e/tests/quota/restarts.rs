//! podgate can be killed at any moment.

use podgate_e2e::{
    MANAGED_LABEL, Queue, Result, Setup, Workload, exclusive, json, refusal, scenarios,
};

use crate::assert_says;

#[test]
fn a_restart_resumes_a_preemption_and_picks_no_new_victims() -> Result<()> {
    exclusive(Setup::default(), async |t| {
        let leader = t.podgate().leader().await?;
        scenarios::preempt_slow_and_quick_victims(t).await?;
        t.until("the first eviction", |pods| !pods.evictions().is_empty())
            .await?;
        leader.kill();
        t.note("podgate is killed");
        t.podgate().start().await?;
        scenarios::only_the_preemptor_runs(t).await?;
        assert_eq!(t.preemptions().await?.len(), 1);
        Ok(())
    })
}

#[test]
fn deleting_needs_no_podgate() -> Result<()> {
    exclusive(Setup::default(), async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let running = t.pod(&Workload::new("running", "a", 100)).await?;
        t.running("running", 1).await?;
        let gated = t.pod(&Workload::new("gated", "a", 100)).await?;
        t.waiting("gated", 1, "InsufficientQuota").await?;
        t.reports_usage("a", "100m").await?;

        t.podgate().leader().await?.kill();
        for (pod, app) in [(running, "running"), (gated, "gated")] {
            t.delete(&pod).await?;
            t.gone(app).await?;
        }
        t.podgate().start().await?;
        assert_eq!(
            t.reports_usage("a", "0").await?["status"]["pendingWorkloads"],
            0
        );
        Ok(())
    })
}

#[test]
fn other_namespaces_are_never_touched_even_while_podgate_is_down() -> Result<()> {
    exclusive(Setup::default(), async |t| {
        let outside = t.add_namespace("outside", false).await?;
        t.queue(&Queue::new("a", 0)).await?;
        t.local_queue(&outside, "a", "a").await?;
        let inside = Workload::new("app", "a", 100);
        let stranger = inside
            .clone()
            .template(json!({"metadata": {"namespace": outside}}));
        t.pod(&stranger.clone().named("while-up")).await?;
        t.decided().await?;

        t.podgate().leader().await?.kill();
        t.pod(&stranger.named("while-down")).await?;
        assert_says(&refusal(t.pod(&inside).await)?, &["failed calling webhook"]);
        for pod in t.running("app", 2).await? {
            let metadata = &pod.json()["metadata"];
            assert!(
                metadata["labels"][MANAGED_LABEL].is_null() && metadata["annotations"].is_null()
            );
        }
        let log = t.control_plane().audit_log()?;
        assert!(
            !log.iter()
                .any(|e| e.namespace == outside && e.resource.starts_with("pods"))
        );
        Ok(())
    })
}
