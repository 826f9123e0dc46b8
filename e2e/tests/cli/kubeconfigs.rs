//! The emergency command connects with each kind of kubeconfig that kubectl takes.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use podgate_e2e::*;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// Tunnels each `CONNECT` to the API server, whatever host it names, and counts them.
async fn proxy(api_server: SocketAddr) -> Result<(SocketAddr, Arc<AtomicUsize>, JoinSet<()>)> {
    let (listener, count) = (
        TcpListener::bind("127.0.0.1:0").await?,
        Arc::<AtomicUsize>::default(),
    );
    let (address, tunnels, mut server) = (listener.local_addr()?, count.clone(), JoinSet::new());
    server.spawn(async move {
        let mut open = JoinSet::new();
        while let Ok((client, _)) = listener.accept().await {
            tunnels.fetch_add(1, Ordering::Relaxed);
            open.spawn(async move {
                let (mut client, mut head) = (BufReader::new(client), String::new());
                while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                copy_bidirectional(&mut client, &mut TcpStream::connect(api_server).await?).await
            });
        }
    });
    Ok((address, count, server))
}

fn original(t: &Test) -> Result<Value> {
    Ok(serde_json::from_slice(&std::fs::read(
        t.control_plane().kubeconfig(),
    )?)?)
}

/// `cluster` and `user` are merged into the administrator's kubeconfig.
async fn release(
    t: &Test,
    cluster: Value,
    user: Value,
    variables: &[(&str, &str)],
) -> Result<Output> {
    let mut config = original(t)?;
    merge(&mut config["clusters"][0]["cluster"], cluster);
    merge(&mut config["users"][0]["user"], user);
    let file = t
        .control_plane()
        .sandbox()
        .write(&t.name("kubeconfig"), config.to_string())?;
    let paths = std::env::join_paths([&file.with_extension("missing"), &file])?;
    let mut command = command(
        paths.as_ref(),
        &format!("release --all -n {}", t.namespace()),
    )?;
    command
        .env_remove("NO_PROXY")
        .env_remove("no_proxy")
        .envs(variables.iter().copied());
    Output::of(&mut command).await
}

#[test]
fn proxies_are_used_and_passed_by_as_kubectl_does() -> Result<()> {
    shared(async |t| {
        let (address, tunnels, _server) = proxy(t.control_plane().address()).await?;
        let (bare, url) = (address.to_string(), format!("http://{address}"));
        // No such host can exist, so only the proxy leads there.
        let far = json!({"server": "https://cluster.invalid", "tls-server-name": "127.0.0.1"});
        let own = json!({"proxy-url": url});
        for (cluster, variables, is_proxied) in [
            (&far, &[("HTTPS_PROXY", &*url)][..], true),
            (
                &far,
                &[
                    ("https_proxy", &bare),
                    ("NO_PROXY", "10.0.0.0/8,.example.com"),
                ],
                true,
            ),
            (&own, &[("NO_PROXY", "127.0.0.1")], true),
            (&json!({}), &[("HTTPS_PROXY", &url)], false),
            (
                &json!({}),
                &[("HTTPS_PROXY", &url), ("NO_PROXY", "127.0.0.1")],
                false,
            ),
        ] {
            release(t, cluster.clone(), json!({}), variables)
                .await?
                .success()?;
            assert_eq!(
                tunnels.swap(0, Ordering::Relaxed) > 0,
                is_proxied,
                "{variables:?}"
            );
        }
        Ok(())
    })
}

#[test]
fn a_token_may_come_from_a_file_or_from_a_plugin_that_runs_once() -> Result<()> {
    shared(async |t| {
        let (sandbox, token) = (
            t.control_plane().sandbox(),
            original(t)?["users"][0]["user"]["token"].take(),
        );
        let file = sandbox.write(&t.name("token"), format!("{}\n", token.as_str().unwrap()))?;
        release(t, json!({}), json!({"token": null, "tokenFile": file}), &[])
            .await?
            .success()?;

        let (version, runs) = (
            "client.authentication.k8s.io/v1",
            sandbox.write(&t.name("runs"), "")?,
        );
        let credential =
            json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}});
        let arguments = json!([
            "-c",
            r#"echo >>"$0"; echo "$1""#,
            runs,
            credential.to_string()
        ]);
        let plugin = json!({"apiVersion": version, "command": "sh", "args": arguments, "interactiveMode": "Never"});
        release(t, json!({}), json!({"token": null, "exec": plugin}), &[])
            .await?
            .success()?;
        assert_eq!(std::fs::read_to_string(runs)?, "\n");
        Ok(())
    })
}

#[test]
fn an_oidc_token_that_has_expired_is_sent_for_renewal() -> Result<()> {
    shared(async |t| {
        let provider = TcpListener::bind("127.0.0.1:0").await?;
        let expired = format!("e30.{}.x", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1}"#));
        let oidc = json!({"name": "oidc", "config": {
            "idp-issuer-url": format!("https://{}", provider.local_addr()?),
            "client-id": "podgate", "client-secret": "none", "id-token": expired, "refresh-token": "renew",
        }});
        let release = release(
            t,
            json!({}),
            json!({"token": null, "auth-provider": oidc}),
            &[],
        );
        tokio::select! {
            asked = provider.accept() => Ok(asked.map(drop)?),
            output = release => bail!("the provider was never asked: {}", output?.stderr),
        }
    })
}
