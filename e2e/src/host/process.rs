//! Child processes and scratch folders that never outlive the test process.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::{last_lines, output_of};
use crate::eventually;

/// Waits for its input to close, which the kernel does however the test process ends.
const JANITOR: &str =
    r#"read -r _; kill -s KILL -- "-$1"; for _ in 1 2 3; do rm -rf "$2" && break; sleep 1; done"#;

/// A scratch folder and a process group. Both go when this is dropped or the process dies.
pub struct Sandbox {
    folder: PathBuf,
    /// Keeps the process group in being while it has no other member.
    anchor: Child,
    janitor: Child,
}

impl Sandbox {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("podgate-e2e-").tempdir()?;
        // Each leads a group of its own, out of reach of a signal to the test's group.
        let detach = |command: &mut Command| {
            let quiet = command.stdout(Stdio::null()).stderr(Stdio::null());
            quiet.stdin(Stdio::piped()).process_group(0).spawn()
        };
        let anchor = detach(&mut Command::new("cat"))?;
        let janitor = detach(
            Command::new("sh")
                .args(["-c", JANITOR, "janitor", &anchor.id().to_string()])
                .arg(folder.path()),
        )?;
        Ok(Self {
            folder: folder.keep(),
            anchor,
            janitor,
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Writes a file into the folder and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.folder.join(name);
        fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// Starts `command` in the folder, with its output in `<name>.log`.
    pub fn spawn(&self, name: &str, command: &mut Command) -> Result<Process> {
        let log = self.folder.join(format!("{name}.log"));
        let file = File::options().create(true).append(true).open(&log)?;
        let child = command
            .current_dir(&self.folder)
            .process_group(self.anchor.id().try_into()?)
            .stdin(Stdio::null())
            .stdout(file.try_clone()?)
            .stderr(file)
            .spawn()
            .with_context(|| format!("cannot start {name}"))?;
        Ok(Process {
            name: name.to_owned(),
            log,
            child: Mutex::new(child),
        })
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // `wait` closes the child's input first.
        let _ = self.janitor.wait();
        let _ = self.anchor.wait();
    }
}

/// A child of a [`Sandbox`], killed when dropped.
pub struct Process {
    name: String,
    log: PathBuf,
    child: Mutex<Child>,
}

impl Process {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn id(&self) -> u32 {
        self.child.lock().unwrap().id()
    }

    /// Everything that it has written to standard output and standard error.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn log_tail(&self) -> String {
        let tail = last_lines(&self.log(), 40);
        format!("--- the end of {}'s log ---\n{tail}", self.name)
    }

    /// `None` while it runs.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.child.lock().unwrap().try_wait().ok().flatten()
    }

    pub async fn exited(&self) -> Result<ExitStatus> {
        let what = format!("{} exits", self.name);
        eventually(&what, async || self.exit_status().context("it still runs")).await
    }

    /// Sends SIGKILL and waits for the end.
    pub fn kill(&self) {
        let mut child = self.child.lock().unwrap();
        let _ = child.kill();
        let _ = child.wait();
    }

    /// Sends a signal by name, such as `TERM`.
    pub fn signal(&self, signal: &str) -> Result<()> {
        // Once the child is reaped, its id may be another process's.
        let mut child = self.child.lock().unwrap();
        if let Some(status) = child.try_wait()? {
            bail!("{} has already ended ({status})", self.name);
        }
        let script = format!("kill -s {signal} {}", child.id());
        output_of(Command::new("sh").args(["-c", &script])).map(drop)
    }

    /// Like [`eventually`], but fails at once, with the log, if the process ends.
    pub async fn serves(&self, probe: impl AsyncFnMut() -> Result<()>) -> Result<()> {
        let what = format!("{} is ready", self.name);
        let ended = async {
            loop {
                match self.exit_status() {
                    Some(status) => break status,
                    None => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            }
        };
        tokio::select! {
            result = eventually(&what, probe) => result.with_context(|| self.log_tail()),
            status = ended => bail!("{} ended ({status})\n{}", self.name, self.log_tail()),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
