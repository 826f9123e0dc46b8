//! Which pods the webhook touches, and how.

use podgate_e2e::*;

use crate::{admit, is_gated, pod};

#[test]
fn other_namespaces_are_never_touched_even_while_podgate_is_down() -> Result<()> {
    exclusive(Setup::default().disposable(), async |t| {
        let outside = t.add_namespace("outside", false).await?;
        let exempt = ["kube-system", PODGATE_NAMESPACE];
        for name in exempt {
            let opt_in = json!({"metadata": {"labels": {MANAGED_LABEL: "true"}}});
            t.patch(&reference("v1", "Namespace", "", name), opt_in)
                .await?;
        }
        for (name, is_up) in [("up", true), ("down", false)] {
            if !is_up {
                t.podgate().replicas()[0].kill();
            }
            for namespace in exempt.into_iter().chain([&*outside]) {
                let sent = pod(namespace, name, json!({}));
                let stored = t.create(&sent).await?;
                assert!(!is_gated(&stored), "{namespace}");
                assert_eq!(stored["metadata"]["labels"], sent["metadata"]["labels"]);
            }
            let inside = t.create(&pod(t.namespace(), name, json!({}))).await;
            if is_up {
                assert!(is_gated(&inside?));
                t.decided().await?;
            } else {
                assert!(refusal(inside)?.contains("failed calling webhook \"pods.podgate.dev\""));
            }
        }
        let log = t.control_plane().audit_log()?;
        let mut writes = log.iter().filter(|e| e.is_write() && e.resource == "pods");
        assert!(writes.all(|e| e.namespace != outside && !exempt.contains(&&*e.namespace)));
        Ok(())
    })
}

#[test]
fn a_copy_of_a_released_pod_waits_like_any_other() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        t.pod(&Workload::new("first", "a", 100)).await?;
        let first = t.running("first", 1).await?.remove(0);
        let record = first
            .annotation(RESERVATION_ANNOTATION)
            .context("a record")?;

        let forged = Workload::new("copy", "a", 100)
            .label(MANAGED_LABEL, "false")
            .annotation(RESERVATION_ANNOTATION, record)
            .annotation(WAITING_ANNOTATION, "forged")
            .annotation("own", "kept");
        let stored = t.pod(&forged).await?;
        assert_eq!(stored["metadata"]["annotations"], json!({"own": "kept"}));
        assert_eq!(stored["metadata"]["labels"][MANAGED_LABEL], "true");
        t.waiting("copy", 1, "InsufficientQuota").await?;
        t.expect_peak(100)
    })
}

#[test]
fn only_a_node_s_mirror_pods_pass() -> Result<()> {
    shared(async |t| {
        let mut binding = reference(
            "rbac.authorization.k8s.io/v1",
            "RoleBinding",
            t.namespace(),
            "nodes",
        );
        binding["roleRef"] = json!({"kind": "ClusterRole", "name": "system:node"});
        binding["subjects"] = json!([{"kind": "Group", "name": "system:nodes"}]);
        t.apply(&binding).await?;
        let claim = json!({
            "metadata": {"annotations": {"kubernetes.io/config.mirror": "x"}},
            "spec": {"nodeName": "n1"},
        });
        let mirror = pod(t.namespace(), "mirror", claim);

        let kubelet = t.client_as("system:node:n1", &["system:nodes"])?;
        let real = eventually("nodes may create pods", async || {
            admit(kubelet.clone(), &mirror).await
        })
        .await?;
        assert!(!is_gated(&real) && real["spec"]["nodeName"] == "n1");
        assert!(is_gated(&admit(t.tenant().await?, &mirror).await?));
        Ok(())
    })
}

#[test]
fn a_pod_whose_review_outgrows_the_api_server_s_own_limit_is_gated() -> Result<()> {
    shared(async |t| {
        // The API server takes 3 MiB, but spells each of these in six bytes.
        let args = ["<".repeat(600_000)];
        let containers = json!([{"name": "main", "image": IMAGE, "args": args}]);
        let large = pod(
            t.namespace(),
            "large",
            json!({"spec": {"containers": containers}}),
        );
        // A busy machine can run into the webhook's time-out.
        let attempt = async || admit(t.client(), &large).await;
        assert!(is_gated(&eventually("the pod is admitted", attempt).await?));
        Ok(())
    })
}
