//! The page says how old it is, and recovers by itself.

use podgate_e2e::*;

use crate::browser::Browser;
use crate::serve_with;

/// Whether the element lies wholly within the window.
fn is_in_view(selector: &str) -> String {
    format!(
        "(box => box.height > 0 && box.top >= 0 && box.bottom <= innerHeight)(document.querySelector({selector:?}).getBoundingClientRect())"
    )
}

/// A kubeconfig whose plugin hands out tokens of the account that the returned file names. kube
/// renews a token a minute before its end, so each lasts two seconds.
async fn expiring_credentials(t: &Test) -> Result<(std::path::PathBuf, std::path::PathBuf)> {
    let (plane, namespace) = (t.control_plane(), t.namespace());
    for name in ["first", "second"] {
        t.apply(&reference("v1", "ServiceAccount", namespace, name))
            .await?;
        let mut binding = reference(
            "rbac.authorization.k8s.io/v1",
            "ClusterRoleBinding",
            "",
            &t.name(name),
        );
        binding["roleRef"] = json!({"kind": "ClusterRole", "name": "cluster-admin"});
        binding["subjects"] =
            json!([{"kind": "ServiceAccount", "namespace": namespace, "name": name}]);
        t.apply(&binding).await?;
    }
    let mut tokens = Vec::new();
    for name in ["first", "second"] {
        let mut kubectl = tokio::process::Command::new(plane.kubectl().await?);
        kubectl
            .arg("--kubeconfig")
            .arg(plane.kubeconfig())
            .args(["create", "token", name, "-n", namespace]);
        tokens.push(plane.sandbox().write(
            &t.name(name),
            Output::of(&mut kubectl).await?.success()?.trim(),
        )?);
    }
    let plugin = format!(
        r#"printf '{{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {{"token": "%s", "expirationTimestamp": "%s"}}}}' "$(cat '{}')" "$(date -u -d '62 seconds' +%FT%TZ)""#,
        tokens[0].display()
    );
    let mut config: Value = serde_json::from_slice(&std::fs::read(plane.kubeconfig())?)?;
    config["users"][0]["user"] = json!({"exec": {
        "apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", plugin], "interactiveMode": "Never",
    }});
    let file = plane
        .sandbox()
        .write(&t.name("expiring"), config.to_string())?;
    Ok((file, tokens.remove(0)))
}

#[test]
fn the_page_outlasts_its_credentials_and_the_api_server_and_says_when_it_is_old() -> Result<()> {
    exclusive(Setup::default().disposable(), async |t| {
        t.queue(&Queue::new("a", 0)).await?;
        t.deployment(&Workload::new("web", "a", 100).replicas(30))
            .await?;
        let (kubeconfig, token) = expiring_credentials(t).await?;
        let (server, address) = serve_with(t, &kubeconfig).await?;
        let page = Browser::open(&format!("http://{address}/")).await?;
        page.shows("#reasons", "ExceedsMaximumQuota 30").await?;

        std::fs::rename(token.with_file_name(t.name("second")), &token)?;
        t.delete(&reference(
            "rbac.authorization.k8s.io/v1",
            "ClusterRoleBinding",
            "",
            &t.name("first"),
        ))
        .await?;
        t.control_plane().restart_api_server().await?;
        eventually("a queue can be made", async || {
            t.apply_queue(&Queue::new("afterwards", 100)).await
        })
        .await?;
        page.shows("#tree", "afterwards").await?;
        page.shows("#age", "live").await?;

        assert_ne!(page.evaluate("(scrollTo(0, 5000), scrollY)").await?, 0);
        t.control_plane().etcd().signal("STOP")?;
        page.shows("#error", "out of date").await?;
        t.control_plane().etcd().signal("CONT")?;
        assert_eq!(page.evaluate(&is_in_view("#error")).await?, true);
        page.shows("#age", "live").await?;

        server.signal("STOP")?;
        page.shows("#error", "does not answer").await?;
        page.shows("#age", "s old").await?;
        assert_eq!(page.evaluate(&is_in_view("#age")).await?, true);
        server.signal("CONT")?;
        page.shows("#age", "live").await
    })
}
