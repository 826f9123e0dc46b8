//! A namespace moves from a running Kueue to podgate, and back.

use std::path::PathBuf;

use podgate_e2e::*;

use crate::kueue::{kueues_home, lease};

const STORED: &str = include_str!("left-by-kueue/stored.json");
const QUEUES: &str = "kueue.x-k8s.io/v1beta2";

/// Pods come first and without owners, which then adopt them and so make no others.
async fn restore(t: &Test) -> Result<()> {
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let mut crd = reference(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "",
        "workloads.kueue.x-k8s.io",
    );
    crd["spec"] = json!({
        "group": "kueue.x-k8s.io", "scope": "Namespaced", "names": {"kind": "Workload", "plural": "workloads"},
        "versions": [{"name": "v1beta2", "served": true, "storage": true, "schema": {"openAPIV3Schema": open}}],
    });
    t.established(&t.apply(&crd).await?).await?;

    let mut text = STORED.to_owned();
    for index in 0.. {
        let Some(mut object) = serde_json::from_str::<Vec<Value>>(&text)?
            .into_iter()
            .nth(index)
        else {
            break;
        };
        let old = object["metadata"]["uid"].take();
        merge(
            &mut object,
            json!({"metadata": {"uid": null, "resourceVersion": null}}),
        );
        if object["kind"] != "Workload" {
            merge(&mut object, json!({"metadata": {"ownerReferences": null}}));
        }
        if object["kind"] == "Job" {
            object["spec"]["manualSelector"] = json!(true);
        }
        // A namespace gets its ServiceAccount a moment after it is made.
        let new = eventually("the object is restored", async || t.create(&object).await).await?;
        if object["kind"] == "Pod" && object["spec"]["nodeName"].is_string() {
            t.until_object(&new, "it runs", |pod| pod["status"]["phase"] == "Running")
                .await?;
        }
        if let Some((old, new)) = old.as_str().zip(new["metadata"]["uid"].as_str()) {
            text = text.replace(old, new);
        }
    }
    Ok(())
}

/// The UIDs of the pods in `shop` that run, once they are so many and all have their owners.
async fn running(t: &Test, count: usize) -> Result<Vec<String>> {
    eventually("the pods run", async || {
        let pods = t.list("v1", "Pod", Some("shop")).await?;
        ensure!(
            pods.iter()
                .all(|pod| pod["metadata"]["ownerReferences"].is_array())
        );
        let runs = |pod: &&Value| {
            pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null()
        };
        let uids = Vec::from_iter(
            pods.iter()
                .filter(runs)
                .map(|pod| pod["metadata"]["uid"].to_string()),
        );
        ensure!(uids.len() == count, "{} do", uids.len());
        Ok(uids)
    })
    .await
}

async fn deactivated_job(t: &Test) -> Result<Value> {
    let suspended = Workload::new("off", "main", 100).owner(json!({"spec": {"suspend": true}}));
    let mut job = t.manifest("Job", &suspended).await?;
    job["metadata"]["namespace"] = json!("shop");
    let job = t.create(&job).await?;
    let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "off", "uid": job["metadata"]["uid"]});
    let mut workload = reference(QUEUES, "Workload", "shop", "job-off");
    merge(
        &mut workload,
        json!({"metadata": {"ownerReferences": [owner]}, "spec": {"active": false}}),
    );
    t.create(&workload).await?;
    Ok(job)
}

/// The kubeconfig of a user who may do all that a move needs, except read Workloads.
async fn blind_to_workloads(t: &Test) -> Result<PathBuf> {
    let (rbac, user) = ("rbac.authorization.k8s.io/v1", "mover");
    let built_in = [
        "",
        "apps",
        "batch",
        "coordination.k8s.io",
        "apiextensions.k8s.io",
        "admissionregistration.k8s.io",
    ];
    let mut role = reference(rbac, "ClusterRole", "", user);
    role["rules"] = json!([
        {"apiGroups": built_in, "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": ["kueue.x-k8s.io"], "resources": ["clusterqueues", "localqueues", "cohorts", "resourceflavors", "workloadpriorityclasses"], "verbs": ["*"]},
    ]);
    t.apply(&role).await?;
    let mut binding = reference(rbac, "ClusterRoleBinding", "", user);
    binding["roleRef"] = json!({"kind": "ClusterRole", "name": user});
    binding["subjects"] = json!([{"kind": "User", "name": user}]);
    t.apply(&binding).await?;
    let own = t.through(t.client_as(user, &[])?);
    eventually("the user has its rights", async || {
        own.list("v1", "Pod", None).await
    })
    .await?;
    t.kubeconfig_as(user)
}

async fn configure_kueue(t: &Test, home: &str, selector: Value) -> Result<()> {
    let mut map = reference("v1", "ConfigMap", home, "kueue-manager-config");
    let file = json!({"kind": "Configuration", "managedJobsNamespaceSelector": selector});
    map["data"] = json!({"controller_manager_config.yaml": file.to_string()});
    t.apply(&map).await.map(drop)
}

async fn set_managed(t: &Test, object: &Value, value: Option<&str>) -> Result<()> {
    let patch = json!({"metadata": {"labels": {MANAGED_LABEL: value}}});
    t.patch(object, patch).await.map(drop)
}

#[test]
fn a_namespace_moves_beside_kueue_and_back_with_no_pod_restarted() -> Result<()> {
    exclusive(Setup::jobs().replicas(0).disposable(), async |t| {
        restore(t).await?;
        let before = running(t, 6).await?;
        let home = kueues_home(t).await?;
        t.apply(&lease(&home, jiff::Timestamp::now())).await?;
        t.podgate().start().await?;

        configure_kueue(t, &home, json!({})).await?;
        let refusal = run(t, "migrate -n shop").await?.failure()?;
        assert_says(
            &refusal,
            &["nothing was changed", "managedJobsNamespaceSelector"],
        );
        let others = json!({"key": MANAGED_LABEL, "operator": "NotIn", "values": ["true"]});
        configure_kueue(t, &home, json!({"matchExpressions": [others]})).await?;
        run(t, "check --strict --from-cluster --opt-in shop")
            .await?
            .success()?;

        let deactivated = deactivated_job(t).await?;
        let blind = run_with(&blind_to_workloads(t).await?, "migrate -n shop").await?;
        let shop = t.get(&reference("v1", "Namespace", "", "shop")).await?;
        assert!(shop["metadata"]["labels"][MANAGED_LABEL].is_null());
        assert_says(&blind.failure()?, &["deactivated", "workloads"]);

        let report = run(t, "migrate -n shop").await?.success()?;
        t.queued(&deactivated, "Held").await?;
        t.delete(&deactivated).await?;
        // The Job `later` is not named if the running controller has marked it first.
        let held_at = report.find("job shop/off was deactivated");
        assert!(
            held_at.is_some() && held_at < report.find("has opted in"),
            "{report}"
        );
        assert_says(
            &report,
            &[
                "namespace shop has opted in",
                "clusterqueue shop is podgate's",
            ],
        );
        assert!(!report.contains("lab"), "{report}");
        let later = reference("batch/v1", "Job", "shop", "later");
        t.queued(&later, "InsufficientQuota").await?;
        assert_eq!(running(t, 6).await?, before);
        run(t, "check --strict").await?.success()?;

        // Kueue's queue joins the tree, which is then only partly labelled.
        let [shop, lab] = ["shop", "lab"].map(|name| reference(QUEUES, "ClusterQueue", "", name));
        for queue in [&lab, &shop] {
            t.patch(queue, json!({"spec": {"cohortName": "all"}}))
                .await?;
        }
        t.queued(&later, "KueueRunning").await?;
        assert_says(
            &run(t, "check").await?.stdout,
            &["KueueRunning", "ClusterQueue lab lacks"],
        );
        t.patch(&shop, json!({"spec": {"cohortName": null}}))
            .await?;

        // What waited for Kueue starts as quota allows: first the pod, then the Job's two.
        let mut groups = t.get(&shop).await?["spec"]["resourceGroups"].take();
        groups[0]["flavors"][0]["resources"][0]["nominalQuota"] = json!(7);
        t.patch(&shop, json!({"spec": {"resourceGroups": groups}}))
            .await?;
        running(t, 7).await?;
        t.queued(&later, "InsufficientQuota").await?;
        groups[0]["flavors"][0]["resources"][0]["nominalQuota"] = json!(9);
        t.patch(&shop, json!({"spec": {"resourceGroups": groups}}))
            .await?;
        let moved = running(t, 9).await?;
        assert!(before.iter().all(|uid| moved.contains(uid)));

        set_managed(t, &shop, None).await?;
        set_managed(t, &reference("v1", "Namespace", "", "shop"), None).await?;
        t.scale(&reference("apps/v1", "Deployment", "shop", "web"), 3)
            .await?;
        let back = running(t, 10).await?;
        assert!(moved.iter().all(|uid| back.contains(uid)));

        let log = t.control_plane().audit_log()?;
        // The log also has what earlier tests did on this cluster.
        let is_kueues = |entry: &&AuditEntry| {
            let is_ours = ["/shop/", "/lab/"]
                .iter()
                .any(|name| entry.uri.contains(name));
            entry.is_write()
                && is_ours
                && entry.uri.contains("queues/")
                && entry.uri.contains("/status")
        };
        assert_eq!(log.iter().filter(is_kueues).count(), 0);
        Ok(())
    })
}
