//! podgate knows when it cannot know.

use podgate_e2e::{
    PODGATE_NAMESPACE, Queue, Replica, Result, Setup, Value, WAITING_ANNOTATION, Workload,
    assert_says, ensure, eventually, exclusive, json, reference, refusal, run,
};

use crate::support::{deciding, until_metric};

async fn until_logged(replica: &Replica, text: &str, times: usize) -> Result<()> {
    eventually(&format!("the log says {text:?}"), async || {
        ensure!(replica.log().matches(text).count() >= times, "not yet");
        Ok(())
    })
    .await
}

#[test]
fn a_restored_etcd_is_noticed_although_it_has_caught_up() -> Result<()> {
    exclusive(
        Setup::default()
            .flags(&["--lease-duration=5m"])
            .disposable(),
        async |t| {
            t.queue(&Queue::new("a", 100)).await?;
            let first = t.pod(&Workload::new("first", "a", 100)).await?;
            t.running("first", 1).await?;
            let second = t.pod(&Workload::new("second", "a", 100)).await?;
            t.waiting("second", 1, "InsufficientQuota").await?;
            t.control_plane().back_up_etcd().await?;
            t.queue(&Queue::new("a", 200)).await?;
            let is_released = |pod: &Value| pod["spec"]["schedulingGates"].is_null();
            t.until_object(&second, "it is released", is_released)
                .await?;

            let leader = t.podgate().leader().await?;
            let reads = leader.log().matches("the cluster has been read").count();
            leader.pause()?;
            t.control_plane().restore_etcd().await?;
            let mut filler = reference("v1", "ConfigMap", t.namespace(), "filler");
            for write in 0..300 {
                filler["data"] = json!({"write": write.to_string()});
                t.apply(&filler).await?;
            }
            leader.resume()?;
            until_logged(&leader, "the cluster has been read", reads + 1).await?;

            let third = t.pod(&Workload::new("third", "a", 100)).await?;
            let waits =
                |pod: &Value| pod["metadata"]["annotations"][WAITING_ANNOTATION].is_string();
            t.until_object(&third, "it waits", waits).await?;
            ensure!(!is_released(&t.get(&second).await?));
            t.force_delete(&first).await?;
            t.until_object(&second, "it is released again", is_released)
                .await
                .map(drop)
        },
    )
}

#[test]
fn nothing_is_decided_while_queues_cannot_be_read() -> Result<()> {
    exclusive(Setup::default().disposable(), async |t| {
        let roles = "manifests/chart/shared/roles.yaml";
        t.apply_shipped(roles, &["ClusterRole"]).await?;
        t.control_plane().restrict_podgate(&["podgate"]).await?;
        t.queue(&Queue::new("a", 300)).await?;
        let leader = t.podgate().leader().await?;

        let role = t
            .get(&reference(
                "rbac.authorization.k8s.io/v1",
                "ClusterRole",
                "",
                "podgate",
            ))
            .await?;
        let without: Value =
            serde_json::from_str(&role["rules"].to_string().replace("\"clusterqueues\",", ""))?;
        t.patch(&role, json!({"rules": without})).await?;
        let podgate = t.through(t.control_plane().podgate_client().await?);
        eventually("the right is gone", async || {
            refusal(
                podgate
                    .list("kueue.x-k8s.io/v1beta2", "ClusterQueue", None)
                    .await,
            )
        })
        .await?;
        // A watch keeps the rights that it was opened with.
        leader.link().cut();
        until_metric(&leader, "podgate_deciding", |value| value == 0.0).await?;
        t.apply_queue(&Queue::new("a", 100)).await?;
        t.deployment(&Workload::new("web", "a", 100).replicas(3))
            .await?;
        let report = eventually("check says why", async || {
            let report = run(t, "check").await?.stdout;
            ensure!(
                report.contains("NotDeciding") && report.contains("cannot list resource"),
                "{report}"
            );
            Ok(report)
        });
        assert_says(&report.await?, &["clusterqueues"]);
        ensure!(t.pods().releases().is_empty());

        t.patch(&role, json!({"rules": role["rules"]})).await?;
        t.waiting("web", 2, "InsufficientQuota").await?;
        t.expect_peak(100)
    })
}

#[test]
fn a_strangers_lease_of_a_day_is_not_waited_out() -> Result<()> {
    exclusive(
        Setup::default().replicas(0).flags(&["--lease-duration=8s"]),
        async |t| {
            let mut lease = reference(
                "coordination.k8s.io/v1",
                "Lease",
                PODGATE_NAMESPACE,
                "podgate",
            );
            lease["spec"] = json!({"holderIdentity": "stranger", "leaseDurationSeconds": 86_400});
            t.apply(&lease).await?;
            let replica = t.podgate().start().await?;
            until_logged(&replica, "standing by", 1).await?;
            t.delete(&lease).await?;
            deciding(&replica).await?;

            // The renewals of the installed service account go to the level for leader election.
            t.apply_shipped("manifests/base/podgate.yaml", &["FlowSchema"])
                .await?;
            let schema = t
                .get(&reference(
                    "flowcontrol.apiserver.k8s.io/v1",
                    "FlowSchema",
                    "",
                    "podgate-leader-election",
                ))
                .await?;
            let account = t.client_as(
                "system:serviceaccount:podgate-system:podgate",
                &["system:authenticated"],
            )?;
            eventually("the schema is in force", async || {
                let path = format!(
                    "/apis/coordination.k8s.io/v1/namespaces/{PODGATE_NAMESPACE}/leases/podgate"
                );
                let answer = account
                    .send(http::Request::get(path).body(kube::client::Body::empty())?)
                    .await?;
                let chosen = answer.headers()["x-kubernetes-pf-flowschema-uid"].to_str()?;
                ensure!(schema["metadata"]["uid"] == chosen, "another is chosen");
                Ok(())
            })
            .await
        },
    )
}
