//! Other controllers and policies that stand in a pod's way.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use podgate_e2e::{
    GATE, Proxy, Queue, Result, Scene, Setup, Stage, StubWebhook, Value, Workload, assert_says,
    ensure, eventually, exclusive, free_address, json, reference, refusal, shared,
};

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const OTHER_GATE: &str = "example.com/approval";

fn behind_other_gate(workload: Workload) -> Workload {
    workload.spec(json!({"schedulingGates": [{"name": OTHER_GATE}]}))
}

fn updates_of_pods() -> Value {
    json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"]}])
}

/// `obstacle` refuses every update to the app `first` in the scene's namespace, saying `words`.
async fn the_second_pod_overtakes(t: &Scene, obstacle: &Value, words: &str) -> Result<()> {
    t.queue(&Queue::new("a", 100)).await?;
    let probe = Workload::new("probe", "missing", 1).label("frozen", "true");
    let probe = t.pod(&probe).await?;
    eventually("the obstacle is in force", async || {
        let touch = json!({"metadata": {"annotations": {"touched": "yes"}}});
        let message = refusal(t.patch(&probe, touch).await)?;
        ensure!(message.contains(words), "{message}");
        Ok(())
    })
    .await?;

    let first = Workload::new("first", "a", 100).label("frozen", "true");
    t.pod(&first).await?;
    let second = t.pod(&Workload::new("second", "a", 100)).await?;
    t.running("second", 1).await?;
    let event = t.warning("first").await?;
    assert_eq!(event["reason"], "ReleaseRefused");
    assert_says(event["message"].as_str().unwrap(), &[words]);

    t.delete(obstacle).await?;
    t.delete(&second).await?;
    t.running("first", 1).await?;
    t.expect_peak(100)
}

fn frozen_pods_of(t: &Scene) -> Value {
    json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": t.namespace()}},
        "objectSelector": {"matchLabels": {"frozen": "true"}},
    })
}

/// Holds the frozen pods to the expression. Returns the binding.
async fn deny(t: &Scene, rules: Value, expression: &str, message: &str) -> Result<Value> {
    let name = t.name("frozen");
    let mut policy = reference(ADMISSION, "ValidatingAdmissionPolicy", "", &name);
    policy["spec"] = json!({
        "matchConstraints": {"resourceRules": rules},
        "validations": [{"expression": expression, "message": message}],
    });
    t.apply(&policy).await?;
    let mut binding = reference(ADMISSION, "ValidatingAdmissionPolicyBinding", "", &name);
    binding["spec"] = json!({
        "policyName": name,
        "validationActions": ["Deny"],
        "matchResources": frozen_pods_of(t),
    });
    t.apply(&binding).await
}

#[test]
fn a_pod_whose_release_is_denied_gives_its_quota_back() -> Result<()> {
    shared(async |t| {
        let binding = deny(t, updates_of_pods(), "false", "this pod is frozen").await?;
        the_second_pod_overtakes(t, &binding, "this pod is frozen").await
    })
}

async fn a_failing_webhook_refuses(t: &Scene, address: SocketAddr) -> Result<()> {
    let mut webhook = frozen_pods_of(t);
    podgate_e2e::merge(
        &mut webhook,
        json!({
            "name": "failing.example.com",
            "clientConfig": {"url": format!("https://{address}")},
            "rules": updates_of_pods(),
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
            // Longer than podgate gives a write.
            "timeoutSeconds": 6,
        }),
    );
    let kind = "ValidatingWebhookConfiguration";
    let mut configuration = reference(ADMISSION, kind, "", &t.name("failing"));
    configuration["webhooks"] = json!([webhook]);
    t.apply(&configuration).await?;
    the_second_pod_overtakes(t, &configuration, "failing.example.com").await
}

#[test]
fn a_dead_webhook_refuses_a_release_as_a_denial_does() -> Result<()> {
    shared(async |t| a_failing_webhook_refuses(t, free_address()?).await)
}

#[test]
fn so_does_a_webhook_that_never_answers() -> Result<()> {
    shared(async |t| {
        let silent = Proxy::start(&[]).await?;
        silent.partition();
        a_failing_webhook_refuses(t, silent.address()).await
    })
}

#[test]
fn a_pod_behind_another_gate_evicts_nobody_until_that_gate_goes() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100).within("LowerPriority"))
            .await?;
        t.deployment(&Workload::new("low", "a", 100)).await?;
        t.running("low", 1).await?;
        let urgent = Workload::new("urgent", "a", 100).priority(102);
        let urgent = t.pod(&behind_other_gate(urgent)).await?;

        assert_says(&t.waiting("urgent", 1, "OtherGate").await?, &[OTHER_GATE]);
        t.decided().await?;
        t.expect_evicted(&[])?;
        let gates = &t.get(&urgent).await?["spec"]["schedulingGates"];
        assert_eq!(*gates, json!([{"name": OTHER_GATE}, {"name": GATE}]));

        let approval = json!({"spec": {"schedulingGates": [{"name": GATE}]}});
        t.patch(&urgent, approval).await?;
        t.running("urgent", 1).await?;
        t.expect_evicted(&["low"])
    })
}

#[test]
fn an_ignored_gate_stays_on_the_released_pod() -> Result<()> {
    let setup = Setup::default().flags(&["--ignore-gate", OTHER_GATE]);
    exclusive(setup, async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let pod = behind_other_gate(Workload::new("first", "a", 100));
        let pod = t.pod(&pod).await?;
        t.reach("first", 1, Stage::Released).await?;
        let gates = &t.get(&pod).await?["spec"]["schedulingGates"];
        assert_eq!(*gates, json!([{"name": OTHER_GATE}]));
        t.pod(&Workload::new("second", "a", 100)).await?;
        t.waiting("second", 1, "InsufficientQuota").await.map(drop)
    })
}

#[test]
fn steady_churn_cannot_starve_a_pod_that_fits_once_it_settles() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 400)).await?;
        t.deployment(&Workload::new("churn", "a", 100).stops_after(30))
            .await?;
        t.running("churn", 1).await?;
        let churn = async {
            let mut pace = tokio::time::interval(Duration::from_secs(5));
            loop {
                pace.tick().await;
                for replica in t.pods().at("churn", Stage::Running) {
                    t.delete(&replica.reference()).await?;
                }
            }
        };
        let large = async {
            t.reach("churn", 3, Stage::Stopping).await?;
            t.pod(&Workload::new("large", "a", 300)).await?;
            t.running("large", 1).await.map(drop)
        };
        tokio::select! {
            failed = churn => return failed,
            started = large => started?,
        }

        // At most one replica, released as the large pod arrived, can have made it wait longer.
        let pods = t.pods();
        let arrived = pods.firsts(|pod| pod.app == "large")[0].seen;
        let releases = pods.releases().into_iter();
        let overtakers = releases.take_while(|pod| pod.app != "large");
        let overtakers = overtakers.filter(|pod| pod.seen > arrived).count();
        ensure!(overtakers <= 1, "{overtakers} replicas overtook it");
        t.expect_evicted(&[])?;
        t.expect_peak(400)
    })
}

/// Denies the toleration `spot` to pods with the label `frozen`, which the queue `a` adds.
async fn deny_toleration(t: &Scene) -> Result<()> {
    t.flavor(
        "default",
        json!({"tolerations": [{"key": "spot", "operator": "Exists"}]}),
    )
    .await?;
    t.queue(&Queue::new("a", 400).within("LowerPriority"))
        .await?;
    let mut rules = updates_of_pods();
    rules[0]["operations"] = json!(["CREATE", "UPDATE"]);
    let expression =
        "!object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') == 'spot')";
    deny(t, rules, expression, "not on spot").await?;
    let tolerant = Workload::new("probe", "missing", 1)
        .label("frozen", "true")
        .spec(json!({"tolerations": [{"key": "spot", "operator": "Exists"}]}));
    eventually("the policy is in force", async || {
        let created = t.pod(&tolerant).await;
        t.force_delete(&reference("v1", "Pod", t.namespace(), "probe"))
            .await?;
        ensure!(refusal(created)?.contains("not on spot"));
        Ok(())
    })
    .await
}

#[test]
fn one_member_that_may_not_have_the_flavor_starts_none_of_its_gang() -> Result<()> {
    shared(async |t| {
        deny_toleration(t).await?;
        let member = |app| {
            Workload::new(app, "a", 100)
                .label("kueue.x-k8s.io/pod-group-name", "gang")
                .annotation("kueue.x-k8s.io/pod-group-total-count", "4")
        };
        for name in ["m1", "m2", "m3"] {
            t.pod(&member("mate").named(name)).await?;
        }
        t.pod(&member("denied").label("frozen", "true")).await?;
        t.waiting("denied", 1, "ReleaseRefused").await?;
        t.waiting("mate", 3, "GangIncomplete").await?;
        t.expect_peak(0)
    })
}

#[test]
fn a_claimant_that_may_not_have_the_flavor_evicts_nobody() -> Result<()> {
    shared(async |t| {
        deny_toleration(t).await?;
        t.pod(&Workload::new("low", "a", 400)).await?;
        t.running("low", 1).await?;
        t.pod(
            &Workload::new("denied", "a", 100)
                .priority(102)
                .label("frozen", "true"),
        )
        .await?;
        t.waiting("denied", 1, "ReleaseRefused").await?;
        t.settle().await?;
        t.expect_evicted(&[])
    })
}

#[test]
fn a_rehearsed_eviction_reaches_a_webhook_as_a_dry_run() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100).within("LowerPriority"))
            .await?;
        t.pod(&Workload::new("low", "a", 100)).await?;
        t.running("low", 1).await?;
        // It gives way only to a request that it can tell is a rehearsal, and from then on.
        let is_rehearsed = AtomicBool::new(false);
        let guard = StubWebhook::start(move |request| {
            let is_dry = request["dryRun"] == true;
            json!({"allowed": is_rehearsed.fetch_or(is_dry && request["userInfo"]["username"] == "podgate", Ordering::Relaxed)})
        })
        .await?;
        let rules = json!([{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/eviction"]}]);
        let own = json!({"rules": rules, "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": t.namespace()}}});
        let mut configuration = reference(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            "",
            t.namespace(),
        );
        configuration["webhooks"] = json!([guard.entry("guard.example.com", own)]);
        t.apply(&configuration).await?;
        eventually("the webhook is in force", async || {
            let path = format!(
                "/api/v1/namespaces/{}/pods/low/eviction?dryRun=All",
                t.namespace()
            );
            let eviction =
                serde_json::to_vec(&reference("policy/v1", "Eviction", t.namespace(), "low"))?;
            refusal(
                t.client()
                    .request::<Value>(http::Request::post(path).body(eviction)?)
                    .await,
            )
        })
        .await?;

        t.pod(&Workload::new("urgent", "a", 100).priority(102))
            .await?;
        t.running("urgent", 1).await?;
        t.expect_evicted(&["low"])
    })
}
