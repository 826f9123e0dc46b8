//! What `--webhook-url` registers, and when a replica calls itself ready.

use std::process::Command;

use podgate_e2e::*;

use crate::{admit, configuration, is_gated, pod};

#[test]
fn the_registered_webhooks_are_those_of_the_manifests() -> Result<()> {
    exclusive(Setup::jobs(), async |t| {
        let jobs = std::fs::read_to_string(repository().join("manifests/jobs/patches.yaml"))?;
        let shipped = documents(&jobs)?
            .into_iter()
            .find(|o| o["kind"] == configuration()["kind"]);
        let mut shipped = shipped.context("the manifests have a webhook configuration")?;
        // A dry run fills in the defaults.
        shipped["metadata"]["name"] = json!("shipped");
        let path = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations?dryRun=All";
        let request = http::Request::post(path).body(serde_json::to_vec(&shipped)?)?;
        let mut both = [
            t.client().request(request).await?,
            t.get(&configuration()).await?,
        ];
        for webhook in both
            .iter_mut()
            .flat_map(|c| c["webhooks"].as_array_mut())
            .flatten()
        {
            webhook["clientConfig"].take();
        }
        assert_eq!(both[0]["webhooks"], both[1]["webhooks"]);
        Ok(())
    })
}

#[test]
fn a_replica_is_not_ready_until_the_api_server_reaches_it() -> Result<()> {
    exclusive(Setup::default().replicas(0), async |t| {
        let replica = t.podgate().spawn(&[]).await?;
        t.podgate()
            .service()
            .remove_backend(replica.webhook_address());
        eventually("it says what is wrong", async || {
            ensure!(
                replica.log().contains("--webhook-url must lead"),
                "it does not"
            );
            Ok(())
        })
        .await?;
        assert_eq!(replica.admin("/readyz").await?.0, 503);
        t.podgate().service().add_backend(replica.webhook_address());
        replica.ready().await
    })
}

#[test]
fn a_replica_with_its_own_url_takes_over_when_the_registered_one_dies() -> Result<()> {
    exclusive(Setup::default(), async |t| {
        let (listen, admin) = (free_address()?, free_address()?);
        let url = format!("https://localhost:{}/own", listen.port());
        let mut command = Command::new(podgate_binary()?);
        command
            .env("KUBECONFIG", t.control_plane().kubeconfig())
            .args(["run", "--webhook-url", &url])
            .args([
                format!("--listen={listen}"),
                format!("--admin-listen={admin}"),
            ]);
        let second = t.control_plane().sandbox().spawn("own-url", &mut command)?;
        let gates_at = async |wanted: &str| {
            let registered = &t.get(&configuration()).await?["webhooks"][0]["clientConfig"]["url"];
            ensure!(registered == wanted, "{registered} is registered");
            let admitted = admit(t.client(), &pod(t.namespace(), "p", json!({}))).await?;
            ensure!(is_gated(&admitted), "the pod is not gated");
            Ok(())
        };
        second.serves(async || gates_at(&url).await).await?;
        second.kill();
        let first = format!("https://{}/mutate", t.podgate().service().address());
        eventually("the first is called again", async || gates_at(&first).await).await
    })
}
