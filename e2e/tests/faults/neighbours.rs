//! Whatever one tenant writes, or has done to it, the others go on as before.

use podgate_e2e::*;

use crate::support::{create_all, metric};

/// In a queue of the scene's own namespace, a pod that fits runs, one that cannot says why, and a
/// preemptor runs.
pub async fn others_go_on(t: &Test) -> Result<()> {
    t.queue(&Queue::new("calm", 100).within("LowerPriority"))
        .await?;
    t.pod(&Workload::new("fits", "calm", 100)).await?;
    t.running("fits", 1).await?;
    t.pod(&Workload::new("large", "calm", 500)).await?;
    t.pod(&Workload::new("urgent", "calm", 100).priority(102))
        .await?;
    t.running("urgent", 1).await?;
    t.waiting("large", 1, "ExceedsMaximumQuota").await.map(drop)
}

fn controlled_by(kind: &str, name: &str, uid: &str) -> Value {
    let owner = json!({"apiVersion": "example.com/v1", "kind": kind, "name": name, "uid": uid, "controller": true});
    json!({"metadata": {"ownerReferences": [owner]}})
}

#[test]
fn a_group_with_a_controller_for_each_pod_preempts_as_many() -> Result<()> {
    const SIZE: usize = 200;
    exclusive(Setup::default(), async |t| {
        t.queue(&Queue::new("a", SIZE as u64).within("LowerPriority"))
            .await?;
        let low = t
            .manifest("Pod", &Workload::new("low", "a", 1).stops_after(0))
            .await?;
        create_all(t, &low, (0..SIZE).map(|n| format!("low-{n}"))).await?;
        t.running("low", SIZE).await?;
        let member = (Workload::new("group", "a", 1).priority(102))
            .label("kueue.x-k8s.io/pod-group-name", "group")
            .annotation("kueue.x-k8s.io/pod-group-total-count", &SIZE.to_string());
        for number in 0..SIZE {
            let (name, uid) = (format!("member-{number}"), format!("{number:036}"));
            t.pod(
                &member
                    .clone()
                    .named(&name)
                    .template(controlled_by("Worker", &name, &uid)),
            )
            .await?;
        }
        others_go_on(t).await?;
        t.running("group", SIZE).await.map(drop)
    })
}

#[test]
fn an_outsized_owner_reference_gets_a_reason_and_no_look_up() -> Result<()> {
    exclusive(Setup::default(), async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let mut owner = controlled_by("ReplicaSet", &"x".repeat(70_000), "1");
        // The garbage collector leaves a pod alone whose owner's version it does not know.
        owner["metadata"]["ownerReferences"][0]["apiVersion"] = json!("apps/v9");
        let pod = t
            .manifest("Pod", &Workload::new("stray", "a", 1).template(owner))
            .await?;
        create_all(t, &pod, (0..300).map(|n| format!("stray-{n}"))).await?;
        others_go_on(t).await?;
        assert_says(
            &t.waiting("stray", 300, "InvalidPod").await?,
            &["ownerReferences", "253"],
        );
        let leader = t.podgate().leader().await?;
        assert_eq!(
            metric(&leader, r#"podgate_requests_total{action="look_up""#).await?,
            0.0
        );
        assert!(leader.log().len() < 20_000, "{}", leader.log_tail());
        Ok(())
    })
}

#[test]
fn a_webhook_that_hangs_in_one_namespace_holds_up_no_other() -> Result<()> {
    exclusive(Setup::default(), async |t| {
        let troubled = t.add_namespace("troubled", true).await?;
        t.queue(&Queue::new("a", 100)).await?;
        t.local_queue(&troubled, "a", "a").await?;
        let silent = Proxy::start(&[]).await?;
        silent.partition();
        let kind = "ValidatingWebhookConfiguration";
        let mut hook = reference(
            "admissionregistration.k8s.io/v1",
            kind,
            "",
            &t.name("silent"),
        );
        hook["webhooks"] = json!([{
            "name": "silent.example.com",
            "clientConfig": {"url": format!("https://{}", silent.address())},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": troubled}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"]}],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
            "timeoutSeconds": 30,
        }]);
        t.apply(&hook).await?;
        let there = json!({"metadata": {"namespace": troubled}});
        let pod = t
            .manifest("Pod", &Workload::new("stuck", "a", 1).template(there))
            .await?;
        let probe = t.create(&pod).await?;
        eventually("the webhook is called", async || {
            let touch = t.patch(&probe, json!({"metadata": {"labels": {"touched": "yes"}}}));
            ensure!(
                tokio::time::timeout(std::time::Duration::from_secs(1), touch)
                    .await
                    .is_err()
            );
            Ok(())
        })
        .await?;
        create_all(t, &pod, (0..60).map(|n| format!("stuck-{n}"))).await?;

        others_go_on(t).await?;
        // Had they shared the slots, the others would have had to wait for some of these to end.
        let ended = r#"podgate_requests_total{action="release",outcome="refused""#;
        assert_eq!(metric(&*t.podgate().leader().await?, ended).await?, 0.0);
        t.delete(&hook).await?;
        silent.heal();
        silent.cut();
        Ok(())
    })
}

#[test]
fn hostile_text_stays_text_and_a_full_pod_is_told_so() -> Result<()> {
    const GROUP: &str = "kueue.x-k8s.io/pod-group-name";
    shared(async |t| {
        t.queue(&Queue::new("a", 300)).await?;
        let in_group = |app, name: &str| {
            Workload::new(app, "a", 100)
                .annotation(GROUP, name)
                .annotation("kueue.x-k8s.io/pod-group-total-count", "2")
        };
        t.pod(&in_group("long", &"g".repeat(140_000))).await?;
        assert_says(
            &t.waiting("long", 1, "InvalidPod").await?,
            &[GROUP, "takes 253"],
        );

        let hostile = ['\u{1b}', '\u{7}', '\u{202e}'];
        t.pod(&in_group("hostile", &String::from_iter(hostile)))
            .await?;
        let reason = t.waiting("hostile", 1, "GangIncomplete").await?;
        let why = run(t, &format!("why -n {} hostile", t.namespace()))
            .await?
            .success()?;
        assert!(
            !reason.contains(hostile) && !why.contains(hostile),
            "{reason:?} {why:?}"
        );

        t.pod(&Workload::new("full", "a", 100).annotation("pad", &"x".repeat((256 << 10) - 3)))
            .await?;
        let limit = ["metadata.annotations has 262144 bytes", "takes 258048"];
        assert_says(
            t.warning("full").await?["message"].as_str().unwrap(),
            &limit,
        );
        assert_says(
            &run(t, &format!("why -n {} full", t.namespace()))
                .await?
                .success()?,
            &limit,
        );
        Ok(())
    })
}
