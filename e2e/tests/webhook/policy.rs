//! What a tenant with every right in their namespace still cannot do.

use k8s_openapi::api::core::v1::Pod;
use kube::Client;
use kube::api::Patch;
use podgate_e2e::*;

use crate::{admit, configuration, is_gated, pod};

const PRIORITY_LABEL: &str = "kueue.x-k8s.io/priority-class";

/// A dry run, so that the test can wait for the policy to be in force without undoing anything.
async fn try_patch(client: &Client, path: &str, patch: Value) -> Result<Value> {
    let request = http::Request::patch(format!("/api/v1/namespaces/{path}?dryRun=All"))
        .header("content-type", "application/strategic-merge-patch+json");
    Ok(client
        .request(request.body(serde_json::to_vec(&patch)?)?)
        .await?)
}

async fn refused(words: &str, attempt: impl AsyncFn() -> Result<Value>) -> Result<()> {
    eventually(&format!("a refusal says {words:?}"), async || {
        let message = refusal(attempt().await)?;
        ensure!(
            message.contains(words) && message.contains("denied request"),
            "{message}"
        );
        ensure!(!message.contains("resulted in error"), "{message}");
        Ok(())
    })
    .await
}

fn metadata(map: &str, key: &str, value: Value) -> Value {
    json!({"metadata": {map: {key: value}}})
}

#[test]
fn only_an_administrator_can_remove_the_gate() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        let other = json!({"schedulingGates": [{"name": "example.com/other"}]});
        let stored = t.pod(&Workload::new("large", "a", 500).spec(other)).await?;
        let (tenant, path) = (t.tenant().await?, format!("{}/pods/large", t.namespace()));
        let without =
            |gate| json!({"spec": {"schedulingGates": [{"name": gate, "$patch": "delete"}]}});

        refused("an administrator can run `podgate release`", async || {
            try_patch(&tenant, &path, without(GATE)).await
        })
        .await?;
        let ungate = json!({"spec": {"schedulingGates": null}});
        assert!(refusal(t.through(tenant.clone()).patch(&stored, ungate).await)?.contains(GATE));
        assert!(is_gated(
            &try_patch(&tenant, &path, without("example.com/other")).await?
        ));
        assert!(!is_gated(
            &try_patch(&t.client(), &path, without(GATE)).await?
        ));
        try_patch(&tenant, &path, metadata("labels", QUEUE_LABEL, json!("b")))
            .await
            .map(drop)
    })
}

#[test]
fn a_released_pod_keeps_its_record_and_queue_through_every_route() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        t.pod(&Workload::new("p", "a", 100)).await?;
        t.running("p", 1).await?;
        let tenant = t.tenant().await?;
        for route in ["pods/p", "pods/p/status"] {
            let path = format!("{}/{route}", t.namespace());
            for (map, key, value) in [
                ("labels", MANAGED_LABEL, Value::Null),
                ("labels", MANAGED_LABEL, json!("false")),
                ("labels", QUEUE_LABEL, json!("b")),
                ("labels", PRIORITY_LABEL, json!("high")),
                ("labels", "kueue.x-k8s.io/pod-group-name", json!("g")),
                ("annotations", RESERVATION_ANNOTATION, Value::Null),
                ("annotations", RESERVATION_ANNOTATION, json!(r#"{"v":1}"#)),
                ("annotations", WAITING_ANNOTATION, json!("forged")),
            ] {
                let patch = metadata(map, key, value);
                refused(key, async || try_patch(&tenant, &path, patch.clone()).await).await?;
            }
            let wipe = json!({"metadata": {"labels": null, "annotations": null}});
            refused("podgate.dev/", async || {
                try_patch(&tenant, &path, wipe.clone()).await
            })
            .await?;
            try_patch(&tenant, &path, metadata("labels", "own", json!("x"))).await?;
        }
        Ok(())
    })
}

#[test]
fn a_binding_cannot_carry_a_record() -> Result<()> {
    shared(async |t| {
        let unbound = json!({
            "metadata": {"labels": {QUEUE_LABEL: null, "app": "p"}},
            "spec": {"schedulerName": "absent"},
        });
        t.create(&pod(t.namespace(), "p", unbound)).await?;
        t.reach("p", 1, Stage::Released).await?;
        let tenant = t.tenant().await?;
        for route in ["bindings", "pods/p/binding"] {
            let bind = async |map: &str, key: &str| {
                let mut binding = reference("v1", "Binding", t.namespace(), "p");
                binding["metadata"][map] = json!({key: "x"});
                binding["target"] = json!({"name": "n1"});
                let path = format!("/api/v1/namespaces/{}/{route}?dryRun=All", t.namespace());
                let request = http::Request::post(path).body(serde_json::to_vec(&binding)?)?;
                Ok(tenant.request::<Value>(request).await?)
            };
            refused("Binding", async || {
                bind("annotations", RESERVATION_ANNOTATION).await
            })
            .await?;
            refused("Binding", async || bind("labels", QUEUE_LABEL).await).await?;
            bind("annotations", "own").await?;
        }
        Ok(())
    })
}

#[test]
fn only_an_administrator_can_opt_a_namespace_out() -> Result<()> {
    shared(async |t| {
        let (tenant, name) = (t.tenant().await?, t.namespace());
        let opt_out = |value| metadata("labels", MANAGED_LABEL, value);
        for path in [name.to_owned(), format!("{name}/status")] {
            for value in [Value::Null, json!("false")] {
                let attempt = async || try_patch(&tenant, &path, opt_out(value.clone())).await;
                refused("ask an administrator", attempt).await?;
            }
        }
        refused("ask an administrator", async || {
            let unlabelled = serde_json::to_vec(&reference("v1", "Namespace", "", name))?;
            let path = format!("/api/v1/namespaces/{name}/finalize?dryRun=All");
            Ok(tenant
                .request(http::Request::put(path).body(unlabelled)?)
                .await?)
        })
        .await?;
        try_patch(&tenant, name, metadata("labels", "own", json!("x"))).await?;
        try_patch(&t.client(), name, opt_out(Value::Null))
            .await
            .map(drop)
    })
}

#[test]
fn a_released_pod_grows_only_where_its_queue_allows() -> Result<()> {
    shared(async |t| {
        let queue = |name| Queue::new(name, 1000);
        t.queue(&queue("a")).await?;
        // One name begins with the other, and must not be taken for it.
        t.queue(&queue("a-open").annotation("podgate.dev/resize", "Allow"))
            .await?;
        let sidecar = json!({"initContainers": [{
            "name": "side", "image": IMAGE, "restartPolicy": "Always",
        }]});
        // They stay unscheduled, because the simulated kubelet cannot resize.
        let unplaced =
            |name, queue| Workload::new(name, queue, 100).spec(json!({"schedulerName": "absent"}));
        t.pod(&unplaced("fixed", "a").spec(sidecar)).await?;
        t.pod(&unplaced("open", "a-open")).await?;
        t.pod(&Workload::new("gated", "a", 5000)).await?;
        t.reach("fixed", 1, Stage::Released).await?;
        t.reach("open", 1, Stage::Released).await?;

        let tenant = t.tenant().await?;
        let resize = async |pod: &str, list: &str, requests: Value| {
            let name = if list == "containers" { "main" } else { "side" };
            let patch =
                json!({"spec": {list: [{"name": name, "resources": {"requests": requests}}]}});
            try_patch(
                &tenant,
                &format!("{}/pods/{pod}/resize", t.namespace()),
                patch,
            )
            .await
        };
        let served = t.client().list_core_api_resources("v1").await?.resources;
        if !served.iter().any(|resource| resource.name == "pods/resize") {
            // Before Kubernetes 1.33, nothing can grow.
            return refusal(resize("fixed", "containers", json!({"cpu": "2"})).await).map(drop);
        }
        let words = format!("ClusterQueue {} annotated podgate.dev/resize", t.name("a"));
        for (list, requests) in [
            ("containers", json!({"cpu": "101m"})),
            ("containers", json!({"cpu": "50m", "memory": "1Gi"})),
            ("initContainers", json!({"cpu": "1m"})),
        ] {
            refused(&words, async || {
                resize("fixed", list, requests.clone()).await
            })
            .await?;
        }
        resize("fixed", "containers", json!({"cpu": "0.05"})).await?;
        resize("gated", "containers", json!({"cpu": "6"})).await?;

        let pods = kube::Api::<Pod>::namespaced(tenant.clone(), t.namespace());
        let grown = json!([{"name": "main", "resources": {"requests": {"cpu": "950m"}}}]);
        let patch = Patch::Strategic(json!({"spec": {"containers": grown}}));
        pods.patch_subresource("resize", "open", &Default::default(), &patch)
            .await?;
        t.pod(&unplaced("next", "a-open")).await?;
        t.waiting("next", 1, "InsufficientQuota").await.map(drop)
    })
}

#[test]
fn no_later_webhook_can_take_the_gate_off_while_podgates_is_registered() -> Result<()> {
    exclusive(Setup::default().disposable(), async |t| {
        let patch = json!([{"op": "add", "path": "/spec/schedulingGates", "value": []}]);
        let meddler = StubWebhook::start(move |_| json!({"allowed": true, "patch": patch})).await?;
        let kind = "MutatingWebhookConfiguration";
        let mut later = reference("admissionregistration.k8s.io/v1", kind, "", "zz-later");
        later["webhooks"] = json!([meddler.entry("later.example.com", json!({
            "reinvocationPolicy": "IfNeeded",
            "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
        }))]);
        t.apply(&later).await?;
        let create = async || admit(t.client(), &pod(t.namespace(), "p", json!({}))).await;
        refused("another mutating webhook has removed", create).await?;

        t.podgate().leader().await?.kill();
        t.delete(&configuration()).await?;
        assert!(!is_gated(&eventually("pods can be created", create).await?));
        Ok(())
    })
}

#[test]
fn a_cluster_wide_scheduler_may_copy_a_pods_annotations_into_its_binding() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        t.pod(&Workload::new("p", "a", 100).spec(json!({"schedulerName": "other"})))
            .await?;
        let pod = t.reach("p", 1, Stage::Released).await?[0].json();
        let mut right = reference(
            "rbac.authorization.k8s.io/v1",
            "ClusterRoleBinding",
            "",
            &t.name("other"),
        );
        right["roleRef"] = json!({"kind": "ClusterRole", "name": "system:kube-scheduler"});
        right["subjects"] = json!([{"kind": "User", "name": t.name("other")}]);
        t.apply(&right).await?;

        let mut binding = reference("v1", "Binding", t.namespace(), "p");
        binding["metadata"]["annotations"] = pod["metadata"]["annotations"].clone();
        binding["target"] = json!({"name": "node-2"});
        let scheduler = t.client_as(&t.name("other"), &[])?;
        eventually("the pod is bound", async || {
            let path = format!("/api/v1/namespaces/{}/pods/p/binding", t.namespace());
            let request = http::Request::post(path).body(serde_json::to_vec(&binding)?)?;
            Ok(scheduler.request::<Value>(request).await?)
        })
        .await?;
        assert_eq!(t.node_of("p").await?, "node-2");
        t.reports_usage("a", "100m").await.map(drop)
    })
}
