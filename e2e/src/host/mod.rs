//! What the harness uses of the machine that it runs on: processes, folders and loopback ports.

mod process;
mod proxy;

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};

pub use process::{Process, Sandbox};
pub use proxy::Proxy;

/// The root of the checkout.
pub fn repository() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.parent().expect("the package is a workspace member")
}

/// A loopback address that nothing listens on, and that this process hands out only once.
pub fn free_address() -> Result<SocketAddr> {
    static TAKEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    // Below the ephemeral range, where any outgoing connection could take the port meanwhile.
    std::iter::repeat_with(|| fastrand::u16(10_000..32_000))
        .take(1000)
        .filter(|&port| TAKEN.lock().unwrap().insert(port))
        .map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)))
        .find(|address| TcpListener::bind(address).is_ok())
        .context("found no free loopback port between 10000 and 32000")
}

/// Runs `command` to its end and returns its standard output.
pub(crate) fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success(),
        "{program} failed ({}): {}",
        output.status,
        last_lines(&String::from_utf8_lossy(&output.stderr), 40)
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub(crate) fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<&str> = text.lines().collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}
