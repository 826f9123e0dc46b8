//! `podgate dashboard`

mod history;
mod limits;
mod query;
mod routes;
mod tree;
mod view;

use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, ensure};
use tokio::net::TcpListener;

use view::View;

use super::live::{Live, Mirror, installed};
use super::shared::{Cluster, SettingsFlags};
use crate::controller::observe::plain_http;

#[derive(clap::Args)]
pub struct Command {
    /// A loopback address to serve the page on; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8090")]
    listen: SocketAddr,
    #[command(flatten)]
    settings: SettingsFlags,
}

impl Command {
    pub async fn run(self, cluster: &Cluster) -> anyhow::Result<()> {
        let address = self.listen;
        ensure!(
            address.ip().is_loopback(),
            "--listen {address} is not a loopback address. The page has no login and shows what \
             your credentials can read; use 127.0.0.1 or [::1]"
        );
        let listener = TcpListener::bind(address).await.with_context(|| {
            format!("cannot listen on {address}; choose another address with --listen")
        })?;
        let live = Live::connect(cluster, &self.settings).await?;
        let server = live
            .access
            .config
            .cluster_url
            .host()
            .unwrap_or_default()
            .to_owned();
        let api = live.reader.api.clone();
        let look = async |snapshot| View::new(&server, snapshot, installed::standstill(&api).await);
        let view = Arc::new(Mutex::new(look(live.overview().await?).await));
        let url = format!("http://{}/", listener.local_addr()?);
        writeln!(io::stdout(), "Serving the dashboard at {url} until Ctrl-C")?;

        let served = view.clone();
        tokio::spawn(plain_http::serve(listener, move |request| {
            routes::respond(request, &lock(&served))
        }));
        let mut mirror = Mirror::start(live);
        loop {
            match mirror.next().await {
                Ok(snapshot) => {
                    let next = look(snapshot).await;
                    *lock(&view) = next;
                }
                Err(error) => lock(&view).outdate(format!("{error:#}")),
            }
        }
    }
}

fn lock(view: &Mutex<View>) -> MutexGuard<'_, View> {
    view.lock().unwrap_or_else(PoisonError::into_inner)
}
