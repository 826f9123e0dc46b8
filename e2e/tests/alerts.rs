//! Real incidents fire their alerts, and the role for those on call can follow the runbook.
//! It needs `promtool` on `PATH`.

use std::fs;
use std::process::Command;

use podgate_e2e::{
    PODGATE_NAMESPACE, Queue, Result, Setup, Test, Value, Workload, assert_says, documents, ensure,
    eventually, exclusive, json, reference, repository, run, run_with,
};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const ROLE: &str = "podgate-on-call";

/// Each with a selector on its labels.
const ALERTS: [(&str, &str); 7] = [
    ("PodgateReplicasMissing", ""),
    ("PodgateQueueMissing", r#"reason="ClusterQueueNotFound""#),
    ("PodgateQueueInactive", ""),
    ("PodgateBudgetOverridden", ""),
    ("PodgateOverdrawn", ""),
    ("PodgateAdmissionBroken", r#"part="policy""#),
    ("PodgateAdmissionBroken", r#"part="webhook""#),
];

async fn scrape(t: &Test) -> Result<Vec<(String, String)>> {
    let (_, page) = t.podgate().leader().await?.admin("/metrics").await?;
    let samples = page
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.rsplit_once(' '));
    Ok(samples
        .map(|(series, value)| (series.into(), value.into()))
        .collect())
}

/// Has promtool play an hour of `calm`, in which none of the alerts may fire, and then half an
/// hour of `incident`, after which all must.
fn expect_firing(
    t: &Test,
    calm: &[(String, String)],
    incident: &[(String, String)],
    alerts: &[(&str, &str)],
) -> Result<()> {
    let sandbox = t.control_plane().sandbox();
    let rules = documents(&fs::read_to_string(
        repository().join("manifests/chart/monitoring/alerts.yaml"),
    )?)?;
    let series = incident.iter().map(|(series, value)| {
        let before = calm.iter().find(|other| other.0 == *series).map_or("_", |other| &other.1);
        json!({"series": series, "values": format!("{}{}", format!("{before} ").repeat(60), format!("{value} ").repeat(31))})
    });
    let expectation = |(name, labels): &(&str, &str), minute: u32, samples: Value| {
        let firing = format!(r#"group(ALERTS{{alertstate="firing",alertname="{name}",{labels}}})"#);
        json!({"expr": firing, "eval_time": format!("{minute}m"), "exp_samples": samples})
    };
    let quiet = alerts.iter().map(|alert| expectation(alert, 59, json!([])));
    let firing = alerts
        .iter()
        .map(|alert| expectation(alert, 90, json!([{"labels": "{}", "value": 1}])));
    let test = json!({
        "rule_files": [sandbox.write("rules.json", rules[0]["spec"].to_string())?],
        "tests": [{"interval": "1m", "input_series": Vec::from_iter(series), "promql_expr_test": Vec::from_iter(quiet.chain(firing))}],
    });
    let output = Command::new("promtool")
        .args(["test", "rules"])
        .arg(sandbox.write("test.json", test.to_string())?)
        .output()?;
    ensure!(
        output.status.success(),
        "{}{}",
        String::from_utf8(output.stdout)?,
        String::from_utf8(output.stderr)?
    );
    Ok(())
}

async fn go_on_call(t: &Test) -> Result<std::path::PathBuf> {
    t.apply_shipped("manifests/chart/shared/roles.yaml", &["ClusterRole"])
        .await?;
    t.apply_shipped("manifests/base/podgate.yaml", &["Role"])
        .await?;
    for kind in ["ClusterRole", "Role"] {
        let mut binding = reference(RBAC, &format!("{kind}Binding"), PODGATE_NAMESPACE, ROLE);
        binding["roleRef"] = json!({"kind": kind, "name": ROLE});
        binding["subjects"] = json!([{"kind": "User", "name": ROLE}]);
        t.apply(&binding).await?;
    }
    t.kubeconfig_as(ROLE)
}

#[test]
fn each_incident_fires_its_alert_and_shows_to_the_one_on_call() -> Result<()> {
    let setup = Setup::default().flags(&["--budget-patience=1s", "--resync-interval=2s"]);
    exclusive(setup.disposable(), async |t| {
        let on_call = go_on_call(t).await?;
        t.queue(&Queue::new("owner", 100).cohort("all").reclaim("Any"))
            .await?;
        t.queue(&Queue::new("guest", 0).cohort("all")).await?;
        t.queue(&Queue::new("cut", 200)).await?;
        t.deployment(&Workload::new("guest", "guest", 100)).await?;
        t.pod(&Workload::new("large", "cut", 200)).await?;
        t.pod(&Workload::unqueued("free", 100)).await?;
        t.running("guest", 1).await?;
        t.running("large", 1).await?;
        t.protect("guest", 1).await?;
        t.decided().await?;
        let calm = scrape(t).await?;

        t.pod(&Workload::new("owner", "owner", 100)).await?;
        t.queue(&Queue::new("cut", 100)).await?;
        t.apply_queue(
            &Queue::new("broken", 100)
                .spec(json!({"admissionChecksStrategy": {"admissionChecks": [{"name": "x"}]}})),
        )
        .await?;
        t.local_queue(t.namespace(), "lost", "missing").await?;
        t.pod(&Workload::new("lost", "lost", 100)).await?;
        t.pod(&Workload::new("stuck", "broken", 100)).await?;
        t.waiting("lost", 1, "ClusterQueueNotFound").await?;
        t.waiting("guest", 1, "InsufficientQuota").await?;
        t.delete(&reference(
            ADMISSION,
            "ValidatingAdmissionPolicyBinding",
            "",
            "podgate",
        ))
        .await?;
        let leader = t.podgate().leader().await?;
        t.podgate()
            .service()
            .remove_backend(leader.webhook_address());
        t.podgate().service().cut();
        eventually("all alerts fire", async || {
            expect_firing(t, &calm, &scrape(t).await?, &ALERTS)
        })
        .await?;
        assert_says(
            &leader.log(),
            &[
                "this is missing: ValidatingAdmissionPolicyBinding podgate;",
                "the webhook does not answer",
            ],
        );

        let report = run_with(&on_call, "check").await?.stdout;
        assert_says(
            &report,
            &[
                "PolicyMissing",
                "WebhookUnreachable",
                "Overdrawn",
                "Uncharged",
                "DanglingReference",
            ],
        );
        ensure!(!report.contains("NotChecked"), "{report}");
        assert_says(
            &run_with(&on_call, "status").await?.success()?,
            &["(inactive)"],
        );
        assert_says(
            &run_with(&on_call, "why deployment/guest")
                .await?
                .success()?,
            &["In line", "InCohortReclamation"],
        );
        let own = t.through(t.client_as(ROLE, &[])?);
        own.list("v1", "Event", None).await?;
        run_with(&on_call, "release deployment/guest")
            .await?
            .success()?;
        t.running("guest", 1).await?;
        let stranger = t.kubeconfig_as("stranger")?;
        assert_says(
            &run_with(&stranger, "release deployment/guest")
                .await?
                .failure()?,
            &["a right is missing", "cannot list resource \"replicasets\""],
        );

        // The last resort is an incident too.
        t.podgate().service().add_backend(leader.webhook_address());
        let is_broken = async |broken: bool| {
            let fault = scrape(t)
                .await?
                .into_iter()
                .find(|one| one.0.contains(r#"fault{part="webhook"}"#));
            ensure!(
                fault.is_some_and(|fault| (fault.1 == "1") == broken),
                "not yet"
            );
            Ok(())
        };
        eventually("the webhook is well", async || is_broken(false).await).await?;
        own.delete(&reference(
            ADMISSION,
            "MutatingWebhookConfiguration",
            "",
            "podgate",
        ))
        .await?;
        eventually("the alert fires", async || {
            expect_firing(t, &calm, &scrape(t).await?, &ALERTS[6..])
        })
        .await
    })
}

#[test]
fn a_supplied_certificate_that_is_not_trusted_fires_its_alert() -> Result<()> {
    let setup = Setup::default()
        .replicas(0)
        .flags(&["--resync-interval=2s"]);
    exclusive(setup.disposable(), async |t| {
        let sandbox = t.control_plane().sandbox();
        let supply = |host: &str| {
            let pair = rcgen::generate_simple_self_signed([host.to_owned()])?;
            let certificate = sandbox.write("tls.crt", pair.cert.pem())?;
            let key = sandbox.write("tls.key", pair.signing_key.serialize_pem())?;
            Result::<_>::Ok([
                format!("--tls-cert={}", certificate.display()),
                format!("--tls-key={}", key.display()),
            ])
        };
        let [certificate, key] = supply("127.0.0.1")?;
        let replica = t.podgate().spawn(&[&certificate, &key]).await?;
        replica.ready().await?;
        let calm = scrape(t).await?;

        // The renewal is for another name, and shows with the next connection.
        supply("elsewhere.example.com")?;
        eventually("the alert fires", async || {
            t.podgate().service().cut();
            ensure!(replica.log().contains("x509"), "the log does not say why");
            expect_firing(t, &calm, &scrape(t).await?, &ALERTS[6..])
        })
        .await?;
        assert_says(
            &run(t, "check").await?.stdout,
            &["WebhookUnreachable", "x509"],
        );
        Ok(())
    })
}
