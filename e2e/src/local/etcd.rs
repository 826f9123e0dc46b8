//! The control plane's etcd, which a test can stall, back up and restore.

use std::net::SocketAddr;
use std::process::Command;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};

use crate::programs::Programs;
use crate::{Process, Sandbox, free_address};

const DATA: &str = "etcd";
const BACKUP: &str = "etcd-backup";

pub struct Etcd {
    address: SocketAddr,
    command: Mutex<Command>,
    process: Mutex<Arc<Process>>,
}

impl Etcd {
    pub async fn start(
        programs: &Programs,
        sandbox: &Sandbox,
        address: SocketAddr,
    ) -> Result<Self> {
        let mut command = command(programs, address)?;
        let process = Arc::new(sandbox.spawn("etcd", &mut command)?);
        let etcd = Self {
            address,
            command: command.into(),
            process: process.into(),
        };
        etcd.listens().await.map(|()| etcd)
    }

    pub fn process(&self) -> Arc<Process> {
        self.process.lock().unwrap().clone()
    }

    /// Without fsync its files are whole only once it has stopped.
    pub async fn back_up(&self, sandbox: &Sandbox) -> Result<()> {
        self.process().signal("TERM")?;
        self.process().exited().await?;
        let mut copy = Command::new("cp");
        ensure!(
            copy.args(["-R", DATA, BACKUP])
                .current_dir(sandbox.folder())
                .status()?
                .success()
        );
        self.restart(sandbox).await
    }

    pub async fn restore(&self, sandbox: &Sandbox) -> Result<()> {
        self.process().kill();
        std::fs::remove_dir_all(sandbox.folder().join(DATA))?;
        std::fs::rename(sandbox.folder().join(BACKUP), sandbox.folder().join(DATA))?;
        self.restart(sandbox).await
    }

    async fn restart(&self, sandbox: &Sandbox) -> Result<()> {
        let process = sandbox.spawn("etcd", &mut self.command.lock().unwrap())?;
        *self.process.lock().unwrap() = Arc::new(process);
        self.listens().await
    }

    async fn listens(&self) -> Result<()> {
        let connects = async || {
            Ok(tokio::net::TcpStream::connect(self.address)
                .await
                .map(drop)?)
        };
        self.process().serves(connects).await
    }
}

fn command(programs: &Programs, address: SocketAddr) -> Result<Command> {
    let mut command = Command::new(programs.locate("etcd")?);
    command
        .args(["--unsafe-no-fsync", "--logger=zap"])
        .arg(format!("--data-dir={DATA}"))
        .args(["--heartbeat-interval=20", "--election-timeout=200"])
        .arg(format!("--listen-client-urls=http://{address}"))
        .arg(format!("--advertise-client-urls=http://{address}"))
        .arg(format!("--listen-peer-urls=http://{}", free_address()?));
    // etcd 3.4 starts on Arm only when told to.
    if std::env::consts::ARCH == "aarch64" {
        command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
    }
    Ok(command)
}
