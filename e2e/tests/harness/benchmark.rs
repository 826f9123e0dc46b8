//! The benchmark on a cluster that it is given. Its figures are not judged here.

use podgate_e2e::{Result, Setup, Test, assert_says, ensure, exclusive};
use tokio::process::Command;

async fn bench(t: &Test, arguments: &[&str]) -> Result<std::process::Output> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bench-cluster"));
    command.args(["--built", "--pods=43", "--kubeconfig"]);
    command.arg(t.control_plane().kubeconfig()).args(arguments);
    Ok(command.kill_on_drop(true).output().await?)
}

#[test]
fn a_given_cluster_is_measured_and_left_empty() -> Result<()> {
    exclusive(Setup::default(), async |t| {
        let log = t.control_plane().sandbox().folder().join("audit.log");
        let output = bench(t, &["burst", &format!("--audit-log={}", log.display())]).await?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{complaint}");
        assert_says(
            &String::from_utf8_lossy(&output.stdout),
            &["create 43 gated pods", "x floor", "API writes per pod"],
        );
        for (version, kind) in [("v1", "Pod"), ("apps/v1", "Deployment")] {
            let left = t.list(version, kind, None).await?.len();
            ensure!(left == 0, "{left} of kind {kind} are left");
        }

        let output = bench(t, &["burst", "--audit-log=missing.log"]).await?;
        ensure!(!output.status.success(), "a missing log was accepted");
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert_says(&complaint, &["--audit-log missing.log"]);
        Ok(())
    })
}
