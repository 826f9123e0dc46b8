//! What users of kubectl expect. None of it needs a cluster.

use std::io::Write;
use std::process::{Command, Stdio};

use podgate_e2e::{Result, assert_says, examples, podgate_binary};

fn stdout(command: &mut Command) -> Result<String> {
    Ok(String::from_utf8(command.output()?.stdout)?)
}

#[test]
fn it_works_and_completes_as_a_kubectl_plugin() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let named = |name: &str| -> Result<Command> {
        std::os::unix::fs::symlink(podgate_binary()?, folder.path().join(name))?;
        Ok(Command::new(folder.path().join(name)))
    };
    let help = stdout(named("kubectl-podgate")?.args(["why", "--help"]))?;
    assert_says(&help, &["Usage: kubectl podgate why"]);
    let candidates = stdout(named("kubectl_complete-podgate")?.args(["status", "--wa"]))?;
    assert_eq!(candidates, "--watch\n:0\n");
    let script = stdout(named("podgate")?.args(["completion", "bash"]))?;
    assert_says(&script, &["simulate", "--from-cluster"]);
    Ok(())
}

#[test]
fn a_closed_pipe_is_quiet_but_hides_no_finding() -> Result<()> {
    let queue = std::fs::read_to_string(examples::folder().join("basic/01-queue.yaml"))?;
    for (verb, input, succeeds) in [("simulate", &*queue, true), ("check", "[", false)] {
        let mut command = Command::new(podgate_binary()?);
        command.args([verb, "-"]).stdin(Stdio::piped());
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        drop(child.stdout.take());
        child
            .stdin
            .take()
            .expect("it is piped")
            .write_all(input.as_bytes())?;
        let output = child.wait_with_output()?;
        assert_eq!(
            (output.status.success(), output.stderr.is_empty()),
            (succeeds, succeeds)
        );
    }
    Ok(())
}
