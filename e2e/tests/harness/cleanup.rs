//! Nothing outlives a test process.

use std::env;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};

use podgate_e2e::{Context, Result, Sandbox, block_on, ensure, eventually};

const AS_VICTIM: &str = "PODGATE_E2E_AS_VICTIM";

#[test]
fn children_and_folders_go_when_the_test_process_is_killed() -> Result<()> {
    if env::var_os(AS_VICTIM).is_some() {
        return be_the_victim();
    }
    let this_test = std::thread::current()
        .name()
        .context("a named test")?
        .to_owned();
    let mut victim = Command::new(env::current_exe()?)
        .args(["--exact", "--nocapture", &this_test])
        .env(AS_VICTIM, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    let mut line = String::new();
    BufReader::new(victim.stderr.take().unwrap()).read_line(&mut line)?;
    let (child, folder) = line.trim().split_once(' ').context("no report")?;
    assert!(is_alive(child)? && Path::new(folder).is_dir(), "{line}");

    victim.kill()?;
    victim.wait()?;
    block_on(eventually("nothing is left", async || {
        ensure!(!is_alive(child)?, "the child lives");
        ensure!(!Path::new(folder).exists(), "the folder is there");
        Ok(())
    }))
}

/// Reports a child and its folder, and waits to be killed.
fn be_the_victim() -> Result<()> {
    let sandbox = Sandbox::new()?;
    let child = sandbox.spawn("child", Command::new("sleep").arg("600"))?;
    eprintln!("{} {}", child.id(), sandbox.folder().display());
    std::io::stdin().read_to_end(&mut Vec::new())?;
    Ok(())
}

/// A zombie that nobody has reaped yet counts as dead.
fn is_alive(process: &str) -> Result<bool> {
    let state = Command::new("ps")
        .args(["-o", "stat=", "-p", process])
        .output()?
        .stdout;
    Ok(state
        .trim_ascii()
        .first()
        .is_some_and(|&letter| letter != b'Z'))
}
