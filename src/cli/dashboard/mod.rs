//! `podgate dashboard`

mod routes;
mod view;

use std::convert::Infallible;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, ensure};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::watch;

use view::View;

use super::live::{Live, Mirror};
use super::shared::{Cluster, SettingsFlags};

const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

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
        let (views, view) = watch::channel(View::new(&server, live.overview().await?));
        let url = format!("http://{}/", listener.local_addr()?);
        writeln!(io::stdout(), "Serving the dashboard at {url} until Ctrl-C")?;

        tokio::spawn(serve(listener, view));
        let mut mirror = Mirror::start(live);
        loop {
            match mirror.next().await {
                Ok(snapshot) => _ = views.send_replace(View::new(&server, snapshot)),
                Err(error) => views.send_modify(|view| view.error = Some(format!("{error:#}"))),
            }
        }
    }
}

async fn serve(listener: TcpListener, view: watch::Receiver<View>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let view = view.clone();
        let service = service_fn(move |request| {
            let response = routes::respond(&request.into_parts().0, &view.borrow());
            std::future::ready(Ok::<_, Infallible>(response))
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT);
        tokio::spawn(http.serve_connection(TokioIo::new(stream), service));
    }
}
