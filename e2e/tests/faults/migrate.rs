//! `podgate migrate`, on a cluster shaped as Kueue leaves one.

use podgate_e2e::{
    Queue, Result, Setup, Stage, Test, Value, Workload, assert_says, ensure, eventually, exclusive,
    free_address, json, reference, run,
};

use crate::kueue::lease;

const GROUP: &str = "kueue.x-k8s.io";
const IN_USE: &str = "kueue.x-k8s.io/resource-in-use";
const KEPT: &str = "example.com/kept";

/// Two versions that each know only their own spelling of the cohort. The first is stored.
fn definition(kind: &str, scope: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let version = |name: &str, cohort: &str| {
        let open = json!({"x-kubernetes-preserve-unknown-fields": true});
        let spec = json!({"type": "object", "properties": {
            cohort: {"type": "string"}, "namespaceSelector": open, "resourceGroups": open,
        }});
        let schema = json!({"type": "object", "properties": {"spec": spec, "status": open}});
        json!({
            "name": name, "served": true, "storage": name == "v1beta1",
            "schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}},
        })
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [version("v1beta1", "cohort"), version("v1beta2", "cohortName")],
        },
    })
}

/// Leaves a queue in a cohort and a Workload, each with a finalizer, behind a dead webhook.
async fn leave_kueues_objects(t: &Test) -> Result<[Value; 2]> {
    let definitions = [
        definition("ClusterQueue", "Cluster"),
        definition("Workload", "Namespaced"),
    ];
    let cluster = t.control_plane().cluster();
    for crd in &definitions {
        cluster.established(&cluster.create(crd).await?).await?;
    }
    // As `kubectl create` would: the one that Kueue has left stays.
    for crd in podgate_e2e::documents(&run(t, "crds").await?.success()?)? {
        if crd["metadata"]["name"] != definitions[0]["metadata"]["name"] {
            cluster.established(&cluster.create(&crd).await?).await?;
        }
    }

    t.cohort(&Queue::new("org", 200)).await?;
    let queue = Queue::new("a", 0).cohort("org").version("v1beta1");
    let queue = t.apply_queue(&queue).await?;
    let workload = reference("kueue.x-k8s.io/v1beta1", "Workload", t.namespace(), "old");
    let objects = [queue, t.create(&workload).await?];
    for object in &objects {
        let finalizers = json!({"metadata": {"finalizers": [IN_USE]}});
        t.patch(object, finalizers).await?;
    }
    let webhook = json!({
        "conversionReviewVersions": ["v1"],
        "clientConfig": {"url": format!("https://{}", free_address()?)},
    });
    for crd in &definitions {
        let conversion = json!({"strategy": "Webhook", "webhook": webhook});
        t.patch(crd, json!({"spec": {"conversion": conversion}}))
            .await?;
    }
    eventually("conversion fails", async || {
        podgate_e2e::refusal(t.list("kueue.x-k8s.io/v1beta2", "ClusterQueue", None).await)
    })
    .await?;
    Ok(objects)
}

/// Without their stored version, no list of Workloads can do without the dead webhook.
async fn serve_stored_workloads(t: &Test, served: bool) -> Result<()> {
    let crd = definition("Workload", "Namespaced");
    let mut versions = crd["spec"]["versions"].clone();
    versions[0]["served"] = json!(served);
    t.patch(&crd, json!({"spec": {"versions": versions}}))
        .await?;
    eventually("the API server has noticed", async || {
        let listed = t.list("kueue.x-k8s.io/v1beta1", "Workload", None).await;
        ensure!(listed.is_ok() == served);
        Ok(())
    })
    .await
}

fn left_by_kueue(name: &str, gated: bool) -> Workload {
    let gates = Vec::from_iter(gated.then(|| json!({"name": "kueue.x-k8s.io/admission"})));
    Workload::new(name, "a", 100)
        .spec(json!({"schedulingGates": gates}))
        .template(json!({"metadata": {"finalizers": ["kueue.x-k8s.io/managed"]}}))
}

#[test]
fn what_kueue_leaves_is_taken_over_within_quota() -> Result<()> {
    exclusive(Setup::default().without_crds(), async |t| {
        let objects = leave_kueues_objects(t).await?;
        let running = t.pod(&left_by_kueue("running", false)).await?;
        let finalizers = json!({"metadata": {"finalizers": [KEPT, "kueue.x-k8s.io/managed"]}});
        t.patch(&running, finalizers).await?;
        t.pod(&left_by_kueue("next", true).priority(102)).await?;
        let last = t.pod(&left_by_kueue("last", true)).await?;
        let suspended = Workload::new("batch", "a", 100).owner(json!({"spec": {"suspend": true}}));
        t.job(&suspended).await?;
        let queued = t.job(&suspended.clone().named("queued")).await?;
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "queued", "uid": queued["metadata"]["uid"]});
        let mut workload = reference(
            "kueue.x-k8s.io/v1beta1",
            "Workload",
            t.namespace(),
            "queued",
        );
        workload["metadata"]["ownerReferences"] = json!([owner]);
        t.create(&workload).await?;
        t.running("running", 1).await?;

        serve_stored_workloads(t, false).await?;
        let blind = run(t, "migrate --dry-run").await?.success()?;
        assert_says(&blind, &["leaves out the jobs", "conversion webhook"]);
        assert!(!blind.contains("stays suspended"), "{blind}");
        serve_stored_workloads(t, true).await?;

        let plan = run(t, "migrate --dry-run").await?.success()?;
        assert_says(
            &plan,
            &["/last now waits for podgate (dry run)", "crd workloads"],
        );
        assert_eq!(t.get(&last).await?["metadata"], last["metadata"]);

        let report = run(t, "migrate").await?.success()?;
        assert_says(
            &report,
            &[
                "/batch stays suspended",
                "/queued now waits for podgate",
                "--frameworks=batch/job",
                "has podgate's schema",
            ],
        );
        for object in &objects {
            ensure!(t.get(object).await?["metadata"]["finalizers"].is_null());
        }
        assert_eq!(
            t.get(&running).await?["metadata"]["finalizers"],
            json!([KEPT])
        );
        assert_says(
            &run(t, "migrate").await?.success()?,
            &["nothing needed changing"],
        );

        // All quota is the cohort's, so a pod starts only if the queue has kept its cohort.
        t.podgate().start().await?;
        t.running("next", 1).await?;
        t.decided().await?;
        assert_eq!(t.pods().count("running", Stage::Running), 1);
        let explained =
            |pod: &Value| pod["metadata"]["annotations"]["podgate.dev/waiting"].is_string();
        t.until_object(&last, "it says why it waits", explained)
            .await?;
        t.reports_usage("a", "200m").await?;

        t.finish(&running).await?;
        t.running("last", 1).await.map(drop)
    })
}

#[test]
fn what_cannot_be_taken_over_safely_is_left_and_named() -> Result<()> {
    exclusive(Setup::default().replicas(0).disposable(), async |t| {
        let queue = t.apply_queue(&Queue::new("a", 100)).await?;
        t.patch(&queue, json!({"metadata": {"finalizers": [IN_USE]}}))
            .await?;
        t.delete(&queue).await?;
        let outside = t.add_namespace("outside", false).await?;
        let mut pod = t.manifest("Pod", &left_by_kueue("stranded", true)).await?;
        pod["metadata"]["namespace"] = json!(outside);
        let pod = t.create(&pod).await?;

        t.apply(&reference("v1", "Namespace", "", "kueue-system"))
            .await?;
        let lease = t
            .apply(&lease("kueue-system", jiff::Timestamp::now()))
            .await?;
        let kind = "ValidatingWebhookConfiguration";
        let mut webhooks = reference("admissionregistration.k8s.io/v1", kind, "", "kueue-hooks");
        webhooks["webhooks"] = json!([{
            "name": "vclusterqueue.kb.io",
            "clientConfig": {"url": format!("https://{}", free_address()?)},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }]);
        t.apply(&webhooks).await?;
        let refusal = run(t, "migrate").await?.failure()?;
        assert_says(
            &refusal,
            &["nothing was changed", "Kueue is running", "kueue-hooks"],
        );
        assert_eq!(t.get(&pod).await?["metadata"], pod["metadata"]);

        t.delete(&lease).await?;
        t.delete(&webhooks).await?;
        let left = eventually("Kueue counts as gone", async || {
            let left = run(t, "migrate").await?.failure()?;
            ensure!(!left.contains("nothing was changed"), "{left}");
            Ok(left)
        });
        let opt_in = format!("kubectl label namespace {outside}");
        assert_says(&left.await?, &["--finish-deletions", &opt_in]);
        t.get(&queue).await?;

        t.add_namespace("outside", true).await?;
        run(t, "migrate --finish-deletions").await?.success()?;
        ensure!(t.get(&queue).await.is_err());
        Ok(())
    })
}
