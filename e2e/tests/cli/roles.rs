//! The roles that the manifests ship for people are enough for the commands that they are for.

use std::path::PathBuf;

use podgate_e2e::{
    Queue, Result, Setup, Test, Workload, assert_says, documents, eventually, exclusive, json,
    reference, repository, run_with,
};

/// A kubeconfig for a user who has nothing but the role.
async fn holder_of(t: &Test, role: &str) -> Result<PathBuf> {
    let mut binding = reference(
        "rbac.authorization.k8s.io/v1",
        "ClusterRoleBinding",
        "",
        role,
    );
    binding["roleRef"] = json!({"kind": "ClusterRole", "name": role});
    binding["subjects"] = json!([{"kind": "User", "name": role}]);
    t.apply(&binding).await?;
    t.kubeconfig_as(role)
}

#[test]
fn a_queue_admin_can_look_and_the_one_on_call_can_release() -> Result<()> {
    exclusive(Setup::default(), async |t| {
        let roles = repository().join("manifests/chart/shared/roles.yaml");
        for role in documents(&std::fs::read_to_string(roles)?)? {
            t.apply(&role).await?;
        }
        t.queue(&Queue::new("a", 100)).await?;
        t.pod(&Workload::new("first", "a", 100)).await?;
        t.running("first", 1).await?;
        t.pod(&Workload::new("second", "a", 100)).await?;
        t.waiting("second", 1, "InsufficientQuota").await?;
        let release = format!("release -n {} second", t.namespace());

        let admin = holder_of(t, "podgate-queue-admin").await?;
        let status = eventually("the role is in force", async || {
            run_with(&admin, "status").await?.success()
        });
        assert_says(&status.await?, &[&t.name("a")]);
        assert_says(
            &run_with(&admin, "usage").await?.success()?,
            &[&t.name("a")],
        );
        let third = t.manifest("Pod", &Workload::new("third", "a", 100)).await?;
        let file = (t.control_plane().sandbox()).write("third.json", third.to_string())?;
        let simulate = format!("simulate --from-cluster {}", file.display());
        assert_says(&run_with(&admin, &simulate).await?.success()?, &["third"]);
        assert_says(
            &run_with(&admin, &release).await?.failure()?,
            &["forbidden"],
        );

        let on_call = holder_of(t, "podgate-release").await?;
        eventually("the role is in force", async || {
            run_with(&on_call, &release).await?.success()
        })
        .await?;
        t.running("second", 1).await.map(drop)
    })
}
