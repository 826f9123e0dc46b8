//! One `podgate run` process.

use std::net::SocketAddr;
use std::ops::Deref;
use std::process::{Command, ExitStatus};
use std::sync::Arc;

use anyhow::{Result, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::{Setup, podgate_binary};
use crate::{ControlPlane, Process, Proxy, free_address};

/// Dereferences to its [`Process`], for `log`, `exited` and `signal`.
pub struct Replica {
    process: Process,
    webhook: SocketAddr,
    admin: SocketAddr,
    link: Proxy,
    service: Arc<Proxy>,
}

impl Replica {
    pub(super) async fn spawn(
        control_plane: &ControlPlane,
        service: &Arc<Proxy>,
        setup: &Setup,
    ) -> Result<Self> {
        let binary = tokio::task::spawn_blocking(podgate_binary).await??;
        let (webhook, admin) = (free_address()?, free_address()?);
        let name = format!("podgate-{}", admin.port());
        let sandbox = control_plane.sandbox();
        let link = Proxy::start(&[control_plane.address()]).await?;
        let (api_server, called_at) = if setup.direct {
            (control_plane.address(), webhook)
        } else {
            (link.address(), service.address())
        };
        let kubeconfig = control_plane.podgate_kubeconfig(api_server);

        let mut command = Command::new(binary);
        command
            .env(
                "KUBECONFIG",
                sandbox.write(&format!("{name}.kubeconfig"), kubeconfig)?,
            )
            .env_remove("HTTPS_PROXY")
            .env_remove("https_proxy")
            .arg("run")
            .arg(format!("--listen={webhook}"))
            .arg(format!("--admin-listen={admin}"))
            .arg(format!("--webhook-url=https://{called_at}"))
            .args(&setup.flags);
        if let Some(config) = &setup.config {
            command
                .arg("--config")
                .arg(sandbox.write(&format!("{name}.yaml"), config)?);
        }
        service.add_backend(webhook);
        Ok(Self {
            process: sandbox.spawn(&name, &mut command)?,
            webhook,
            admin,
            link,
            service: service.clone(),
        })
    }

    /// Where its webhook listens, with TLS.
    pub fn webhook_address(&self) -> SocketAddr {
        self.webhook
    }

    /// Its only way to the API server, to cut, stall or partition.
    pub fn link(&self) -> &Proxy {
        &self.link
    }

    /// Gets an admin route, such as `/metrics`, and returns the status and the body.
    pub async fn admin(&self, path: &str) -> Result<(u16, String)> {
        let stream = TokioIo::new(TcpStream::connect(self.admin).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        tokio::spawn(connection);
        let request = http::Request::get(path).header("host", self.admin.to_string());
        let response = sender
            .send_request(request.body(Empty::<Bytes>::new())?)
            .await?;
        let status = response.status().as_u16();
        let body = response.into_body().collect().await?.to_bytes();
        Ok((status, String::from_utf8_lossy(&body).into_owned()))
    }

    pub async fn ready(&self) -> Result<()> {
        self.serves(async || {
            let (status, body) = self.admin("/readyz").await?;
            ensure!(status == 200, "/readyz answers {status}: {body}");
            Ok(())
        })
        .await
    }

    /// Waits until its metrics hold each of these texts.
    pub async fn exports(&self, texts: &[&str]) -> Result<()> {
        crate::eventually("the metrics are as expected", async || {
            let (_, page) = self.admin("/metrics").await?;
            let missing = texts.iter().find(|text| !page.contains(**text));
            anyhow::ensure!(missing.is_none(), "they lack {missing:?}");
            Ok(())
        })
        .await
    }

    /// Sends SIGKILL and waits for the end.
    pub fn kill(&self) {
        self.service.remove_backend(self.webhook);
        self.process.kill();
    }

    /// Sends SIGTERM and waits for the end.
    pub async fn terminate(&self) -> Result<ExitStatus> {
        self.service.remove_backend(self.webhook);
        self.signal("TERM")?;
        self.exited().await
    }

    /// Sends SIGSTOP, and takes it out of the service as a failed readiness probe would.
    pub fn pause(&self) -> Result<()> {
        self.service.remove_backend(self.webhook);
        self.service.cut();
        self.signal("STOP")
    }

    pub fn resume(&self) -> Result<()> {
        self.service.add_backend(self.webhook);
        self.signal("CONT")
    }
}

impl Deref for Replica {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
