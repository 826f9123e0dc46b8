//! Certificates change under a stream of pod creations, and none of those fails.

use std::fs;
use std::time::Duration;

use podgate_e2e::*;
use rcgen::generate_simple_self_signed;

use crate::client::{Certificates, certificates, connect, published};
use crate::{admit, configuration, is_gated, pod};

const PACE: Duration = Duration::from_millis(100);

fn secret() -> Value {
    reference("v1", "Secret", PODGATE_NAMESPACE, "podgate-webhook-tls")
}

/// Runs `change` while pods are admitted, each over a new connection, so that each one verifies
/// the certificate anew.
async fn under_load(t: &Test, change: impl Future<Output = Result<()>>) -> Result<()> {
    let mut admitted = 0;
    let load = async {
        loop {
            t.podgate().service().cut();
            tokio::time::sleep(PACE).await;
            match admit(t.client(), &pod(t.namespace(), "p", json!({}))).await {
                Ok(pod) => admitted += usize::from(is_gated(&pod)),
                Err(error) if was_cut(&error) => {}
                Err(error) => return Err(error),
            }
        }
    };
    tokio::select! {
        outcome = load => outcome?,
        outcome = change => outcome?,
    }
    ensure!(admitted > 0, "no pod was admitted meanwhile");
    Ok(())
}

/// A review that met the test's own cut. A certificate that does not verify says `x509`.
fn was_cut(error: &anyhow::Error) -> bool {
    let message = error.to_string();
    let signs = ["EOF", "connection reset", "closed idle", "broken pipe"];
    signs.iter().any(|sign| message.contains(sign)) && !message.contains("x509")
}

/// Waits until one CA, not `old`, is stored and published, and every replica's certificate is
/// from it.
async fn rotated(t: &Test, old: &Certificates) -> Result<()> {
    eventually("the rotation is over", async || {
        let stored = certificates(&t.get(&secret()).await?["data"]["ca.crt"])?;
        ensure!(stored.len() == 1 && stored != *old, "it is under way");
        ensure!(published(t).await? == stored, "the bundle lags");
        for replica in t.podgate().replicas() {
            connect(replica.webhook_address(), &stored).await?;
        }
        Ok(())
    })
    .await
}

#[test]
fn replicas_replace_the_ca_on_request_and_when_the_secret_is_lost() -> Result<()> {
    let setup = Setup::default().flags(&["--ca-overlap=2s"]).replicas(2);
    exclusive(setup, async |t| {
        let rotations = async {
            let first = published(t).await?;
            let request = json!({"metadata": {"annotations": {"podgate.dev/rotate-ca": "now"}}});
            t.patch(&secret(), request).await?;
            rotated(t, &first).await?;

            let second = published(t).await?;
            t.delete(&secret()).await?;
            rotated(t, &second).await
        };
        under_load(t, rotations).await
    })
}

#[test]
fn a_wiped_bundle_is_filled_in_again() -> Result<()> {
    exclusive(Setup::default(), async |t| {
        let before = published(t).await?;
        let mut webhooks = t.get(&configuration()).await?["webhooks"].take();
        webhooks[0]["clientConfig"]["caBundle"] = Value::Null;
        t.patch(&configuration(), json!({"webhooks": webhooks}))
            .await?;
        let after = eventually("the bundle is back", async || published(t).await).await?;
        assert_eq!(after, before);
        Ok(())
    })
}

#[test]
fn certificate_files_are_reloaded_and_a_broken_pair_is_not() -> Result<()> {
    exclusive(Setup::default().replicas(0), async |t| {
        let folder = tempfile::tempdir()?;
        let (certificate, key) = (folder.path().join("tls.crt"), folder.path().join("tls.key"));
        let new_pair = || generate_simple_self_signed(["127.0.0.1".to_owned()]);
        let (first, second) = (new_pair()?, new_pair()?);
        let flags = [
            &*format!("--tls-cert={}", certificate.display()),
            &*format!("--tls-key={}", key.display()),
        ];

        let refused = t.podgate().spawn(&flags).await?;
        assert!(!refused.exited().await?.success());
        assert!(refused.log().contains("cannot read --tls-cert"));
        refused.kill();

        fs::write(&certificate, first.cert.pem())?;
        fs::write(&key, first.signing_key.serialize_pem())?;
        let replica = t.podgate().spawn(&flags).await?;
        replica.ready().await?;
        let serves = async |certificate: &rcgen::Certificate| {
            connect(replica.webhook_address(), &vec![certificate.der().clone()])
                .await
                .map(drop)
        };
        let reload = async {
            fs::write(&certificate, second.cert.pem())?;
            eventually("the half-written pair is reported", async || {
                ensure!(
                    replica.log().contains("the key is not the certificate's"),
                    "it is not"
                );
                Ok(())
            })
            .await?;
            serves(&first.cert).await?;
            fs::write(&key, second.signing_key.serialize_pem())?;
            eventually("the new pair is served", async || {
                serves(&second.cert).await
            })
            .await
        };
        under_load(t, reload).await?;
        assert!(t.get(&secret()).await.is_err());
        Ok(())
    })
}

#[test]
fn a_client_that_offers_every_group_gets_the_cheap_one() -> Result<()> {
    shared(async |t| {
        let address = t.podgate().replicas()[0].webhook_address();
        let stream = connect(address, &published(t).await?).await?;
        let group = stream.get_ref().1.negotiated_key_exchange_group();
        assert_eq!(
            group.map(|group| group.name()),
            Some(rustls::NamedGroup::X25519)
        );
        Ok(())
    })
}
