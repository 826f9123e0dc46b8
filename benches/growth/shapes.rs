//! Inputs that are uneven in one way each. Every one is a list of files, applied in turn.

use serde_json::{Value, json};

type Steps = Vec<Vec<Value>>;
type Shape = fn(u64) -> Steps;

/// Each with its name and its smaller size.
pub const ALL: [(&str, u64, Shape); 8] = [
    ("gang", 100, gang),
    ("job", 100, job),
    ("budgets", 100, budgets),
    ("statefulset", 500, |size| stateful_set(size, "Parallel")),
    ("ordered", 500, |size| stateful_set(size, "OrderedReady")),
    ("line", 500, line),
    ("namespaces", 200, namespaces),
    ("depth", 3, depth),
];

/// Its members all differ in size.
fn gang(size: u64) -> Steps {
    let member = |number| {
        let mut pod = pod(&format!("member-{number}"), 100 + number);
        pod["metadata"]["labels"]["kueue.x-k8s.io/pod-group-name"] = "ring".into();
        pod["metadata"]["annotations"] =
            json!({"kueue.x-k8s.io/pod-group-total-count": size.to_string()});
        pod
    };
    vec![one_queue(1000 * size), (0..size).map(member).collect()]
}

/// It is admitted whole.
fn job(size: u64) -> Steps {
    let mut template = json!({"spec": pod_spec(100)});
    template["spec"]["restartPolicy"] = "Never".into();
    let spec = json!({"parallelism": size, "completions": size, "template": template});
    let job = object("batch/v1", "Job", "team", "train", spec);
    vec![one_queue(100 * size), vec![job]]
}

/// Deployments with a budget each fill the queue, and a quarter of their pods is preempted.
fn budgets(size: u64) -> Steps {
    let guarded = |number| {
        let name = format!("web-{number}");
        let spec = json!({"maxUnavailable": 1, "selector": {"matchLabels": {"app": name}}});
        [
            object("policy/v1", "PodDisruptionBudget", "team", &name, spec),
            owner("Deployment", "team", &name, 2),
        ]
    };
    let mut urgent = owner("Deployment", "team", "urgent", size / 2);
    urgent["spec"]["template"]["spec"]["priorityClassName"] = "system-cluster-critical".into();
    vec![
        one_queue(200 * size),
        (0..size).flat_map(guarded).collect(),
        vec![urgent],
    ]
}

/// A tenth of it does not fit.
fn stateful_set(size: u64, policy: &str) -> Steps {
    let mut set = owner("StatefulSet", "team", "store", size);
    set["spec"]["podManagementPolicy"] = policy.into();
    vec![one_queue(90 * size), vec![set]]
}

/// Blocked pods that all differ in size, and then small ones that pass them.
fn line(size: u64) -> Steps {
    let blocked = (0..size).map(|number| pod(&format!("blocked-{number}"), 100_000 + number));
    let mut small = owner("StatefulSet", "team", "small", size / 10);
    small["spec"]["podManagementPolicy"] = "OrderedReady".into();
    vec![
        one_queue(200_000),
        vec![pod("holder", 140_000)],
        blocked.collect(),
        vec![small],
    ]
}

/// Each has a queue in one cohort, and one pod too many.
fn namespaces(size: u64) -> Steps {
    let names = || (0..size).map(|number| format!("team-{number}"));
    let queues = names().flat_map(|name| queue(&name, Some("org"), 200));
    vec![
        queues.chain([flavor()]).collect(),
        names()
            .map(|name| owner("Deployment", &name, "web", 3))
            .collect(),
    ]
}

/// A chain of cohorts with twenty queues each. Half of those borrow, and the others take it back.
fn depth(size: u64) -> Steps {
    let mut steps = vec![vec![flavor()], Vec::new(), Vec::new()];
    for level in 0..size {
        let cohort = format!("level-{level}");
        let parent = level.checked_sub(1).map(|above| format!("level-{above}"));
        steps[0].push(object(
            KUEUE,
            "Cohort",
            "",
            &cohort,
            json!({"parentName": parent}),
        ));
        for number in 0..20 {
            let name = format!("team-{level}-{number}");
            steps[0].extend(queue(&name, Some(&cohort), 200));
            steps[1 + number % 2].push(owner("Deployment", &name, "web", [4, 2][number % 2]));
        }
    }
    steps
}

const KUEUE: &str = "kueue.x-k8s.io/v1beta2";

fn object(version: &str, kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": version, "kind": kind, "metadata": {"namespace": namespace, "name": name}, "spec": spec})
}

fn flavor() -> Value {
    object(KUEUE, "ResourceFlavor", "", "any", json!({}))
}

/// With the default LocalQueue of the namespace of that name.
fn queue(name: &str, cohort: Option<&str>, millicores: u64) -> [Value; 2] {
    let flavor = json!({"name": "any", "resources": [{"name": "cpu", "nominalQuota": format!("{millicores}m")}]});
    let spec = json!({
        "cohortName": cohort,
        "namespaceSelector": {},
        "preemption": {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"},
        "resourceGroups": [{"coveredResources": ["cpu"], "flavors": [flavor]}],
    });
    [
        object(KUEUE, "ClusterQueue", "", name, spec),
        object(
            KUEUE,
            "LocalQueue",
            name,
            "default",
            json!({"clusterQueue": name}),
        ),
    ]
}

fn one_queue(millicores: u64) -> Vec<Value> {
    queue("team", None, millicores)
        .into_iter()
        .chain([flavor()])
        .collect()
}

fn pod_spec(millicores: u64) -> Value {
    json!({"containers": [{"name": "main", "image": "pause", "resources": {"requests": {"cpu": format!("{millicores}m")}}}]})
}

fn pod(name: &str, millicores: u64) -> Value {
    object("v1", "Pod", "team", name, pod_spec(millicores))
}

fn owner(kind: &str, namespace: &str, name: &str, replicas: u64) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod_spec(100)});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
    object("apps/v1", kind, namespace, name, spec)
}
