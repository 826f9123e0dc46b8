//! A new build in a cluster as an earlier release left it, with that release's CRDs and role.

use jiff::Timestamp;
use podgate_e2e::*;

const STORED: &str = include_str!("first-release/stored.json");
/// After this, the stored CA has expired and must be replaced.
const CA_IS_VALID_UNTIL: &str = "2031-12-01T00:00:00Z";

/// Creates the objects again. The API server gives them new UIDs, so later ones are told those.
async fn restore(t: &Test) -> Result<Vec<Value>> {
    let (mut text, mut restored) = (STORED.to_owned(), Vec::new());
    while let Some(mut object) = serde_json::from_str::<Vec<Value>>(&text)?
        .into_iter()
        .nth(restored.len())
    {
        let old = object["metadata"].clone();
        let assigned = json!({"uid": null, "resourceVersion": null, "deletionTimestamp": null, "deletionGracePeriodSeconds": null});
        merge(&mut object["metadata"], assigned);
        // Admission may not have heard of the PriorityClass yet.
        let new = eventually("the object is restored", async || match &object["kind"] {
            kind if kind == "Namespace" => t.apply(&object).await,
            _ => t.create(&object).await,
        })
        .await?;
        if let Some((old, new)) = old["uid"].as_str().zip(new["metadata"]["uid"].as_str()) {
            text = text.replace(old, new);
        }
        if old["deletionTimestamp"].is_string() {
            let runs = |pod: &Value| pod["status"]["phase"] == "Running";
            t.until_object(&new, "the victim runs", runs).await?;
            t.delete(&new).await?;
        }
        restored.push(new);
    }
    Ok(restored)
}

#[test]
fn a_new_build_carries_on_from_what_the_first_release_stored() -> Result<()> {
    exclusive(Setup::default().without_crds(), async |t| {
        let cluster = t.control_plane().cluster();
        for crd in documents(include_str!("first-release/crds.yaml"))? {
            cluster.established(&cluster.apply(&crd).await?).await?;
        }
        for role in documents(include_str!("first-release/roles.yaml"))? {
            t.apply(&role).await?;
        }
        t.control_plane().restrict_podgate(&["podgate"]).await?;
        let stored = restore(t).await?;
        let of_kind = |kind: &'static str| stored.iter().filter(move |one| one["kind"] == kind);
        let namespace = &of_kind("Namespace").next().unwrap()["metadata"]["name"];
        let job = Workload::new("job", "a", 1)
            .owner(json!({"metadata": {"namespace": namespace}, "spec": {"suspend": true}}));
        let job = t.job(&job).await?;

        let replica = t.podgate().start().await?;
        t.reach("low-2", 1, Stage::Stopping).await?;
        t.decided().await?;
        assert_eq!(t.pods().count("low-1", Stage::Running), 1);
        for victim in ["low-3", "low-2"] {
            t.let_stop(victim).await?;
        }
        for claimant in ["first", "second"] {
            t.running(claimant, 1).await?;
        }
        for record in of_kind("Preemption") {
            let is_over = |record: &Value| record["status"]["phase"] == "Fulfilled";
            let ended = t.until_object(record, "the claim is met", is_over).await?;
            assert_eq!(ended["spec"], record["spec"]);
        }
        let records = t.list("podgate.dev/v1alpha1", "Preemption", None).await?;
        assert_eq!(records.len(), 2);
        // The other victim was evicted by the first release.
        t.expect_evicted(&["low-2"])?;
        t.expect_peak(300)?;

        let survivor = of_kind("Pod").find(|pod| pod["metadata"]["name"] == "low-1");
        let annotations = |pod: &Value| pod["metadata"]["annotations"].clone();
        assert_eq!(
            survivor.map(annotations),
            Some(annotations(&t.get(survivor.unwrap()).await?))
        );
        let secret = of_kind("Secret").next().unwrap();
        let has_kept_ca = t.get(secret).await?["data"]["ca.key"] == secret["data"]["ca.key"];
        assert!(has_kept_ca || Timestamp::now() > CA_IS_VALID_UNTIL.parse()?);
        let unchanged = t.get(&job).await?;
        assert_eq!(
            (&unchanged["spec"], annotations(&unchanged)),
            (&job["spec"], annotations(&job))
        );
        assert_says(
            &replica.log(),
            &["past usage is kept in memory only", "podgate crds --apply"],
        );
        assert_says(
            &run(t, "usage").await?.failure()?,
            &["queueusages.podgate.dev"],
        );
        // That role lacks the optional rights, which is said once for each.
        let log = replica.log();
        let mut refusals = log.lines().filter(|line| line.contains("forbidden"));
        assert!(refusals.all(|line| line.contains("doing without")), "{log}");
        Ok(())
    })
}
