//! Bad requests get a clear answer and harm no other.

use std::time::{Duration, Instant};

use futures::future::try_join_all;
use podgate_e2e::*;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::client::{connect, exchange, head, post, published, rest, review};
use crate::{admit, is_gated, pod};

async fn still_gates(t: &Test) -> Result<()> {
    let admitted = admit(t.client(), &pod(t.namespace(), "p", json!({}))).await?;
    ensure!(is_gated(&admitted), "the pod is not gated");
    Ok(())
}

#[test]
fn malformed_and_oversized_reviews_are_told_why() -> Result<()> {
    shared(async |t| {
        let (address, trusted) = (
            t.podgate().replicas()[0].webhook_address(),
            published(t).await?,
        );
        let too_large = review(10 << 20);
        let chunked = head("transfer-encoding: chunked")
            + &format!("{:x}\r\n{too_large}\r\n0\r\n\r\n", too_large.len());
        for (request, status, words) in [
            (post(""), "400", "not an AdmissionReview"),
            (post(&review(0)[..50]), "400", "not an AdmissionReview"),
            (
                post(&review(0).replace("/v1", "/v9")),
                "400",
                "admissionReviewVersions",
            ),
            (
                post(&review(0).replace("padding", "spec")),
                "400",
                "request.object",
            ),
            ("GET / HTTP/1.1\r\n\r\n".into(), "405", "admin port"),
            ("not HTTP\r\n\r\n".into(), "400", ""),
            (head(&format!("x: {}", "x".repeat(64 << 10))), "431", ""),
            (head("content-length: 99999999999"), "413", "at most 10 MiB"),
            (chunked, "413", "at most 10 MiB"),
            (post(&review(0)), "200", "\"allowed\":true"),
        ] {
            let answer = exchange(connect(address, &trusted).await?, request.as_bytes()).await?;
            let expected =
                answer.starts_with(&format!("HTTP/1.1 {status}")) && answer.contains(words);
            assert!(expected, "{request:.80?} got {answer:?}");
        }
        still_gates(t).await
    })
}

#[test]
fn stalled_connections_are_closed_while_others_are_served() -> Result<()> {
    shared(async |t| {
        let (address, trusted) = (
            t.podgate().replicas()[0].webhook_address(),
            published(t).await?,
        );
        let silent = TcpStream::connect(address).await?;
        let (request, mut stalled) = (post(&review(0)), Vec::new());
        for sent in [10, request.len() - 1] {
            let mut stream = connect(address, &trusted).await?;
            stream.write_all(&request.as_bytes()[..sent]).await?;
            stalled.push(rest(stream));
        }
        still_gates(t).await?;
        assert_eq!(rest(silent).await?, "");
        for answer in try_join_all(stalled).await? {
            assert!(answer.starts_with("HTTP/1.1 408") && answer.ends_with("within 5s\n"));
        }
        Ok(())
    })
}

#[test]
fn idle_connections_cannot_lock_out_the_api_server() -> Result<()> {
    // Held by other processes, so that this one stays under a limit of 1024 open files.
    const HOLD_600: &str =
        r#"for _ in {1..600}; do exec {fd}<>"/dev/tcp/$0/$1"; done; exec sleep 90"#;
    exclusive(Setup::default(), async |t| {
        let replica = &t.podgate().replicas()[0];
        let address = replica.webhook_address();
        let (mut holders, mut since) = (Vec::new(), Instant::now());
        eventually("connections are being shed", async || {
            // The server closes them after five seconds; a slow machine may need another round.
            if since.elapsed() > Duration::from_secs(6) {
                holders.clear();
                since = Instant::now();
            }
            while holders.len() < 2 {
                let mut bash = std::process::Command::new("bash");
                bash.args([
                    "-c",
                    HOLD_600,
                    &address.ip().to_string(),
                    &address.port().to_string(),
                ]);
                holders.push(t.control_plane().sandbox().spawn("holder", &mut bash)?);
            }
            let (_, metrics) = replica.admin("/metrics").await?;
            let shed = metrics.lines().find(|line| line.contains("\"overloaded\""));
            ensure!(shed.is_some_and(|line| !line.ends_with(" 0")), "{shed:?}");
            Ok(())
        })
        .await?;
        let newcomer = connect(address, &published(t).await?).await?;
        let answer = exchange(newcomer, post(&review(0)).as_bytes()).await?;
        assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
        still_gates(t).await
    })
}

#[test]
fn shutdown_finishes_the_review_under_way() -> Result<()> {
    exclusive(
        Setup::default().flags(&["--shutdown-delay=1s"]),
        async |t| {
            let replica = &t.podgate().replicas()[0];
            let address = replica.webhook_address();
            let mut stream = connect(address, &published(t).await?).await?;
            let request = post(&review(0)).replace("connection: close\r\n", "");
            let (start, end) = request.as_bytes().split_at(request.len() - 1);
            stream.write_all(start).await?;

            replica.signal("TERM")?;
            eventually("the port is closed", async || {
                ensure!(TcpStream::connect(address).await.is_err(), "it is open");
                Ok(())
            })
            .await?;
            let answer = exchange(stream, end).await?;
            assert!(
                answer.starts_with("HTTP/1.1 200") && answer.contains("connection: close"),
                "{answer}"
            );
            assert!(replica.exited().await?.success());
            Ok(())
        },
    )
}

#[test]
fn a_pod_with_an_outsized_list_is_refused_in_little_memory() -> Result<()> {
    exclusive(Setup::default(), async |t| {
        let terms = json!({"nodeSelectorTerms": vec![json!({}); 700_000]});
        let affinity =
            json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
        for (spec, field) in [
            (
                json!({"nodeName": "node-1", "affinity": affinity}),
                "nodeSelectorTerms",
            ),
            (
                json!({"tolerations": vec![json!({}); 200_000]}),
                "spec.tolerations",
            ),
        ] {
            let outsized = pod(t.namespace(), "p", json!({"spec": spec}));
            assert_says(
                &refusal(admit(t.client(), &outsized).await)?,
                &[field, "over 1000 entries"],
            );
        }
        // Only Linux tells.
        if let Ok(status) =
            std::fs::read_to_string(format!("/proc/{}/status", t.podgate().replicas()[0].id()))
        {
            let peak = status
                .lines()
                .find_map(|line| line.strip_prefix("VmHWM:"))
                .context("no peak")?;
            assert!(
                peak.trim_end_matches("kB").trim().parse::<u32>()? < 64 << 10,
                "{peak}"
            );
        }
        still_gates(t).await
    })
}
