//! What queues report about themselves.

use std::process::Command;

use podgate_e2e::{
    Queue, Result, Scene, Setup, Value, Workload, condition, ensure, eventually, exclusive, json,
    shared,
};

use crate::assert_says;

#[test]
fn queues_report_counts_usage_and_borrowing() -> Result<()> {
    shared(async |t| {
        let cluster_queue = borrow_and_wait(t).await?;
        let usage = json!([{
            "name": t.name("default"),
            "resources": [{"name": "cpu", "total": "300m", "borrowed": "200m"}],
        }]);
        assert_eq!(cluster_queue["status"]["flavorsUsage"], usage);
        assert_eq!(cluster_queue["status"]["flavorsReservation"], usage);
        let local = t.local_queue(t.namespace(), "a", "a").await?;
        let local = t
            .until_object(&local, "the LocalQueue counts", counts_three_and_one)
            .await?;
        assert_eq!(
            local["status"]["flavorsUsage"][0]["resources"][0]["total"],
            "300m"
        );

        let kubectl = Command::new(t.control_plane().kubectl().await?)
            .env("KUBECONFIG", t.control_plane().kubeconfig())
            .env("KUBECACHEDIR", t.control_plane().sandbox().folder())
            .args(["get", "cq", &t.name("a")])
            .output()?;
        let table = String::from_utf8(kubectl.stdout)?;
        assert_says(&table, &["COHORT", "PENDING WORKLOADS", &t.name("all")]);
        Ok(())
    })
}

#[test]
fn an_idle_cluster_causes_no_writes() -> Result<()> {
    exclusive(
        Setup::default().flags(&["--resync-interval=1s"]),
        async |t| {
            borrow_and_wait(t).await?;
            let local = t.local_queue(t.namespace(), "a", "a").await?;
            t.until_object(&local, "the LocalQueue counts", counts_three_and_one)
                .await?;
            let is_recorded = |queue: &Value| condition(queue, "UsageRecorded")["status"] == "True";
            t.until_object(
                &t.kueue_object("ClusterQueue", "a"),
                "its usage is stored",
                is_recorded,
            )
            .await?;
            eventually("the pod that waits has its Event", async || {
                let events = t.list("v1", "Event", Some(t.namespace())).await?;
                ensure!(events.iter().any(|event| event["reason"] == "Waiting"));
                Ok(())
            })
            .await?;
            let pass_resyncs = async |count| {
                let start = t.control_plane().audit_log()?.len();
                eventually("podgate has listed the queues again", async || {
                    let recent = t.control_plane().audit_log()?.split_off(start);
                    let lists = recent
                        .iter()
                        .filter(|e| e.verb == "list" && e.resource == "clusterqueues");
                    ensure!(lists.count() >= count, "not yet");
                    Ok(recent)
                })
                .await
            };
            pass_resyncs(2).await?;
            let mut writes = pass_resyncs(5).await?;
            writes.retain(|entry| entry.is_write() && entry.resource != "leases");
            assert!(writes.is_empty(), "{writes:#?}");
            Ok(())
        },
    )
}

#[test]
fn a_broken_queue_is_inactive_says_why_and_stops_no_other() -> Result<()> {
    shared(async |t| {
        let member = |name| Queue::new(name, 100).cohort("all");
        t.queue(&member("sound")).await?;
        let checks =
            json!({"admissionChecksStrategy": {"admissionChecks": [{"name": "approval"}]}});
        t.apply_queue(&member("checked").spec(checks)).await?;
        t.cohort(&Queue::empty("hen").cohort("egg")).await?;
        t.cohort(&Queue::empty("egg").cohort("hen")).await?;
        t.apply_queue(&member("circular").cohort("hen")).await?;
        t.queue(&member("tasteless").flavor("lost", &[("cpu", "1")]))
            .await?;
        t.delete(&t.kueue_object("ResourceFlavor", "lost")).await?;

        for (queue, cause) in [
            ("checked", "admissionChecks"),
            ("circular", "cycle"),
            ("tasteless", &t.name("lost")),
        ] {
            let inactive = |queue: &Value| {
                let active = condition(queue, "Active");
                active["status"] == "False"
                    && active["message"]
                        .as_str()
                        .is_some_and(|m| m.contains(cause))
            };
            t.until_object(&t.kueue_object("ClusterQueue", queue), cause, inactive)
                .await?;
            t.pod(&Workload::new(queue, queue, 100)).await?;
            assert_says(&t.waiting(queue, 1, "QueueInactive").await?, &[cause]);
        }
        t.pod(&Workload::new("sound", "sound", 100)).await?;
        t.running("sound", 1).await?;

        t.flavor("lost", json!({})).await?;
        t.running("tasteless", 1).await.map(drop)
    })
}

/// Three pods run in a queue with room for one, and a fourth waits. Returns the ClusterQueue.
async fn borrow_and_wait(t: &Scene) -> Result<Value> {
    t.queue(&Queue::new("lender", 200).cohort("all")).await?;
    let queue = t.queue(&Queue::new("a", 100).cohort("all")).await?;
    t.deployment(&Workload::new("app", "a", 100).replicas(4))
        .await?;
    t.running("app", 3).await?;
    t.waiting("app", 1, "InsufficientQuota").await?;
    t.until_object(&queue, "the ClusterQueue counts", counts_three_and_one)
        .await
}

fn counts_three_and_one(queue: &Value) -> bool {
    let counts = [
        "admittedWorkloads",
        "reservingWorkloads",
        "pendingWorkloads",
    ];
    counts.map(|count| &queue["status"][count]) == [3, 3, 1]
}
