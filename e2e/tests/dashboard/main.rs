//! The dashboard, in headless Chromium. It needs `chromedriver` on `PATH`, so it runs only by name.

mod browser;
mod outages;
mod pages;

use std::net::SocketAddr;
use std::path::Path;

use podgate_e2e::scenarios::reclaim_one_replica;
use podgate_e2e::{
    Context, Process, Result, Test, Workload, assert_says, command, eventually, json, run, shared,
};

use crate::browser::{Browser, send};

const MARKUP: &str = "<img src=x onerror=alert(1)><b>bold</b>";

async fn serve(t: &Test) -> Result<(Process, SocketAddr)> {
    serve_with(t, t.control_plane().kubeconfig()).await
}

async fn serve_with(t: &Test, kubeconfig: &Path) -> Result<(Process, SocketAddr)> {
    let plane = t.control_plane();
    let mut command = command(kubeconfig, "dashboard --listen 127.0.0.1:0")?;
    let process = plane
        .sandbox()
        .spawn(&t.name("dashboard"), command.as_std_mut())?;
    let address = eventually("the dashboard prints its address", async || {
        let log = process.log();
        Ok(log.split('/').nth(2).context(log.clone())?.parse()?)
    });
    let address = address.await?;
    Ok((process, address))
}

#[test]
fn the_page_follows_the_cluster_and_keeps_text_as_text() -> Result<()> {
    shared(async |t| {
        let (server, address) = serve(t).await?;
        let page = Browser::open(&format!("http://{address}/")).await?;
        page.type_into("#filter", t.namespace()).await?;
        page.shows("#totals", "Waiting pods").await?;

        reclaim_one_replica(t).await?;
        page.shows("#tree", "200m of 100m, 100m borrowed").await?;
        page.shows("#waiting", "uses 300m of 300m").await?;
        page.shows("#preemptions", &format!("For {}/urgent", t.namespace()))
            .await?;

        let odd = Workload::new("odd", "lender", 100).annotation("podgate.dev/preemptible", MARKUP);
        t.pod(&odd).await?;
        page.shows("#waiting", MARKUP).await?;
        let elements = page.evaluate("document.querySelectorAll('main img, main b').length");
        assert_eq!(elements.await?, 0);

        let rows = "document.querySelectorAll('#waiting tbody tr').length";
        assert_eq!(page.evaluate(rows).await?, 2);
        page.click("#reasons [data-change*=InvalidPod]").await?;
        page.shows("#reasons [aria-pressed=true]", "InvalidPod 1")
            .await?;
        assert_eq!(page.evaluate(rows).await?, 1);

        let shop = t.add_namespace("shop", false).await?;
        t.label_namespace(&shop, Some("observe")).await?;
        t.local_queue(&shop, "default", "lender").await?;
        t.pod(&Workload::unqueued("huge", 5000).in_namespace(&shop))
            .await?;
        page.shows("#namespaces", "5 cpu").await?;
        page.shows("#charged", "lender").await?;
        page.shows("#held", "ExceedsMaximumQuota").await?;

        let loaded = "performance.getEntriesByType('resource').map(entry => entry.name)";
        let foreign = format!("{loaded}.filter(url => !url.startsWith(location.origin))");
        assert_eq!(page.evaluate(&foreign).await?, json!([]));
        assert_eq!(page.complaints().await?, json!([]));
        server.kill();
        page.shows("#error", "out of date").await
    })
}

#[test]
fn it_answers_only_reads_under_a_loopback_name() -> Result<()> {
    shared(async |t| {
        let (_server, address) = serve(t).await?;
        for (method, host, status) in [
            ("GET", "localhost:9000", 200),
            ("GET", "[::1]", 200),
            ("GET", "example.com", 403),
            ("GET", "localhost.example.com", 403),
            ("POST", "localhost", 405),
        ] {
            let request = http::Request::builder()
                .method(method)
                .uri("/data?tree=999");
            let response = send(address, request.header("host", host).body(String::new())?).await?;
            assert_eq!(response.status(), status, "{method} as {host}");
            assert_says(
                response.headers()["content-security-policy"].to_str()?,
                &["default-src 'none'"],
            );
        }
        let refusal = run(t, "dashboard --listen 0.0.0.0:0").await?.failure()?;
        assert_says(&refusal, &["not a loopback address"]);
        Ok(())
    })
}
