//! A server that cannot start says what to do.

use std::process::Stdio;

use podgate_e2e::{
    Queue, Result, Setup, Value, Workload, assert_says, command, ensure, exclusive, free_address,
    reference, run, run_with,
};

use crate::support::until_metric;

#[test]
fn each_obstacle_to_starting_is_named_with_the_way_out() -> Result<()> {
    exclusive(Setup::default().without_crds(), async |t| {
        let (plane, sandbox) = (t.control_plane(), t.control_plane().sandbox());
        let start = format!(
            "run --admin-listen {} --listen {}",
            free_address()?,
            free_address()?
        );
        let refusal = async |flags: &str| run(t, &format!("{start} {flags}")).await?.failure();

        let missing = run_with(&sandbox.folder().join("missing"), &start).await?;
        assert_says(&missing.failure()?, &["--kubeconfig", "missing"]);
        assert_says(
            &refusal("--context nowhere").await?,
            &["--context", "nowhere"],
        );

        let dead = free_address()?;
        let unreachable = sandbox.write("unreachable", plane.podgate_kubeconfig(dead))?;
        let message = run_with(&unreachable, &start).await?.failure()?;
        assert_says(&message, &["cannot reach the cluster", &dead.to_string()]);

        let config = sandbox.write("config.yaml", "resources:\n  exclude: [cpu]\n")?;
        let message = refusal(&format!("--config {}", config.display())).await?;
        assert_says(&message, &["config.yaml", "`exclude`", "line 2"]);

        let line: Value = serde_json::from_str(&refusal("--log-format json").await?)?;
        assert_eq!(line["level"], "ERROR");
        let advice = ["clusterqueues.kueue.x-k8s.io", "podgate crds --apply"];
        assert_says(line["message"].as_str().unwrap(), &advice);

        plane.install_crds().await?;
        assert_says(
            &refusal("-n nowhere").await?,
            &["kubectl create namespace nowhere"],
        );
        let taken = run(t, &format!("run --admin-listen {}", plane.address())).await?;
        assert_says(&taken.failure()?, &["--admin-listen"]);
        Ok(())
    })
}

#[test]
fn a_crd_that_is_removed_and_restored_needs_no_restart() -> Result<()> {
    exclusive(Setup::default().disposable(), async |t| {
        let leader = t.podgate().leader().await?;
        t.queue(&Queue::new("a", 100)).await?;
        let (version, kind) = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");
        t.delete(&reference(version, kind, "", "cohorts.kueue.x-k8s.io"))
            .await?;
        until_metric(&leader, "podgate_deciding", |deciding| deciding == 0.0).await?;

        t.pod(&Workload::new("web", "a", 100)).await?;
        t.control_plane().install_crds().await?;
        t.running("web", 1).await.map(drop)
    })
}

#[test]
fn printing_the_crds_is_quiet_on_a_closed_pipe() -> Result<()> {
    let (reader, writer) = std::io::pipe()?;
    drop(reader);
    let mut crds = command("unused".as_ref(), "crds")?.into_std();
    let output = crds.stdout(Stdio::from(writer)).output()?;
    ensure!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
    Ok(())
}
