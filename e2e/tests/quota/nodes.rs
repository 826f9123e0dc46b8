//! A pod is sent to a flavor where it can run, and charged where it does. The flavor `x` stands for
//! `node-1` and is listed first, and `y` for `node-2`.

use podgate_e2e::*;

const CAPACITY: &str = "example.com/capacity";

async fn two_pools(t: &Scene, x: &str, y: &str) -> Result<Queue> {
    for (flavor, capacity) in [("x", "on-demand"), ("y", "spot")] {
        t.flavor(flavor, json!({"nodeLabels": {CAPACITY: capacity}}))
            .await?;
    }
    Ok(Queue::empty("a")
        .group("x", &[("cpu", x)])
        .flavor("y", &[("cpu", y)]))
}

/// A queue whose flavor `x` has no node.
async fn only_y_has_a_node(t: &Scene) -> Result<()> {
    let queue = two_pools(t, "300m", "300m").await?;
    t.flavor("x", json!({"nodeLabels": {CAPACITY: "sold-out"}}))
        .await?;
    t.queue(&queue).await.map(drop)
}

/// Takes all of `x`, until it is finished.
async fn fill_x(t: &Scene, millicores: u64) -> Result<Value> {
    let filler = t.pod(&Workload::new("filler", "a", millicores)).await?;
    assert_eq!(t.node_of("filler").await?, "node-1");
    Ok(filler)
}

async fn uses(t: &Scene, x: &str, y: &str) -> Result<()> {
    let shows = |queue: &Value| {
        let total =
            |flavor: usize| &queue["status"]["flavorsUsage"][flavor]["resources"][0]["total"];
        total(0) == x && total(1) == y
    };
    let queue = t.kueue_object("ClusterQueue", "a");
    t.until_object(&queue, &format!("{x} of x and {y} of y are in use"), shows)
        .await
        .map(drop)
}

#[test]
fn a_child_that_names_its_runners_node_runs_there_from_the_room() -> Result<()> {
    shared(async |t| {
        t.queue(&two_pools(t, "300m", "300m").await?).await?;
        let filler = fill_x(t, 300).await?;
        let runner = Workload::new("runner", "a", 100)
            .annotation("podgate.dev/reserve-for-children", "cpu=200m");
        t.pod(&runner).await?;
        let node = t.node_of("runner").await?;
        t.finish(&filler).await?;
        uses(t, "0", "300m").await?;

        let child = Workload::unqueued("child", 200).label("runner-pod", "runner");
        t.pod(&child.spec(json!({"nodeName": node}))).await?;
        assert_eq!(t.node_of("child").await?, "node-2");
        t.decided().await?;
        uses(t, "0", "300m").await
    })
}

#[test]
fn a_daemon_sets_pods_each_get_their_nodes_flavor() -> Result<()> {
    shared(async |t| {
        t.queue(&two_pools(t, "200m", "200m").await?).await?;
        let mut daemon = t
            .manifest("DaemonSet", &Workload::new("agent", "a", 100))
            .await?;
        merge(&mut daemon, json!({"spec": {"replicas": null}}));
        t.apply(&daemon).await?;
        t.running("agent", 2).await?;
        uses(t, "100m", "100m").await
    })
}

#[test]
fn a_replica_returns_to_its_volume() -> Result<()> {
    shared(async |t| {
        t.queue(&two_pools(t, "100m", "100m").await?).await?;
        let filler = fill_x(t, 100).await?;
        let mut volume = reference("v1", "PersistentVolume", "", &t.name("disk"));
        let on_node =
            json!({"key": "kubernetes.io/hostname", "operator": "In", "values": ["node-2"]});
        volume["spec"] = json!({
            "storageClassName": t.name("local"),
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "local": {"path": "/data"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}},
        });
        t.apply(&volume).await?;
        let claim = json!({"metadata": {"name": "data"}, "spec": {
            "storageClassName": t.name("local"),
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1Gi"}},
        }});
        let database = Workload::new("database", "a", 100)
            .owner(json!({"spec": {"volumeClaimTemplates": [claim]}}));
        let database = t.stateful_set(&database).await?;
        assert_eq!(t.node_of("database").await?, "node-2");
        t.finish(&filler).await?;
        uses(t, "0", "100m").await?;

        t.lose_replica("database").await?;
        assert_eq!(t.node_of("database").await?, "node-2");
        t.scale(&database, 0).await?;
        t.gone("database").await?;
        uses(t, "0", "0").await?;
        t.scale(&database, 1).await?;
        assert_eq!(t.node_of("database").await?, "node-2");
        uses(t, "0", "100m").await
    })
}

#[test]
fn a_pod_that_runs_when_its_namespace_opts_in_is_charged_where_it_is() -> Result<()> {
    shared(async |t| {
        t.queue(&two_pools(t, "100m", "100m").await?).await?;
        let namespace = t.add_namespace("late", false).await?;
        t.local_queue(&namespace, "a", "a").await?;
        let early = Workload::new("early", "a", 100);
        t.pod(&early.template(
            json!({"metadata": {"namespace": namespace}, "spec": {"nodeName": "node-2"}}),
        ))
        .await?;
        t.running("early", 1).await?;

        t.add_namespace("late", true).await?;
        uses(t, "0", "100m").await?;
        fill_x(t, 100).await.map(drop)
    })
}

#[test]
fn the_flavor_for_cpu_agrees_with_the_one_for_gpus() -> Result<()> {
    shared(async |t| {
        t.flavor("cards", json!({"nodeLabels": {CAPACITY: "spot"}}))
            .await?;
        let queue = two_pools(t, "100m", "100m").await?;
        t.queue(&queue.group("cards", &[("nvidia.com/gpu", "1")]))
            .await?;
        t.pod(&Workload::new("both", "a", 100).request("nvidia.com/gpu", "1"))
            .await?;
        assert_eq!(t.node_of("both").await?, "node-2");
        Ok(())
    })
}

#[test]
fn the_successor_of_a_pod_that_found_no_node_takes_the_next_flavor() -> Result<()> {
    let config = "waitForPodsReady: {timeout: 10s, requeuingStrategy: {backoffBaseSeconds: 1}}";
    exclusive(Setup::default().config(config), async |t| {
        only_y_has_a_node(t).await?;
        t.deployment(&Workload::new("web", "a", 100)).await?;
        assert_eq!(t.node_of("web").await?, "node-2");
        let pods = t.pods();
        let is_sent_to_x =
            |pod: &PodState| pod.json()["spec"]["nodeSelector"][CAPACITY] == "sold-out";
        assert_eq!(pods.firsts(is_sent_to_x).len(), 1);
        Ok(())
    })
}

#[test]
fn a_flavor_without_nodes_is_marked_and_explained_until_it_gets_one() -> Result<()> {
    let flag = "--unschedulable-timeout=1s";
    exclusive(Setup::default().flags(&[flag]), async |t| {
        only_y_has_a_node(t).await?;
        t.pod(&Workload::new("first", "a", 100)).await?;
        assert_eq!(t.warning("first").await?["reason"], "FlavorShort");
        t.pod(&Workload::new("second", "a", 100)).await?;
        assert_eq!(t.node_of("second").await?, "node-2");

        let (x, namespace) = (t.name("x"), t.namespace());
        let why = run(t, &format!("why -n {namespace} first"))
            .await?
            .success()?;
        assert_says(
            &why,
            &[
                &format!("flavor {x} has no node"),
                "didn't match",
                "recreate the pod",
            ],
        );
        let status: Value = serde_json::from_str(&run(t, "status -o json").await?.success()?)?;
        assert_eq!(status["shortFlavors"][0]["flavor"], x);
        assert_says(
            &run(t, "check").await?.stdout,
            &["warning[QuotaAboveNodes]", &x],
        );

        let series = format!("podgate_flavor_short_namespaces{{flavor=\"{x}\"}} 1");
        t.podgate().leader().await?.exports(&[&series]).await?;

        let mut new = node(&t.name("new"));
        new["metadata"]["labels"][CAPACITY] = json!("sold-out");
        t.create(&new).await?;
        assert_eq!(t.node_of("first").await?, t.name("new"));
        t.pod(&Workload::new("third", "a", 100)).await?;
        assert_eq!(t.node_of("third").await?, t.name("new"));
        Ok(())
    })
}

#[test]
fn a_pod_waits_for_the_node_that_it_names() -> Result<()> {
    exclusive(Setup::default(), async |t| {
        t.queue(&two_pools(t, "100m", "100m").await?).await?;
        let name = t.name("late");
        t.pod(&Workload::new("pinned", "a", 100).spec(json!({"nodeName": name})))
            .await?;
        assert_says(&t.waiting("pinned", 1, "NodeNotFound").await?, &[&name]);
        let mut late = node(&name);
        late["metadata"]["labels"][CAPACITY] = json!("spot");
        t.create(&late).await?;
        assert_eq!(t.node_of("pinned").await?, name);
        uses(t, "0", "100m").await
    })
}

#[test]
fn check_compares_quotas_and_pods_with_the_nodes() -> Result<()> {
    shared(async |t| {
        // Each node has a million cores.
        t.queue(&two_pools(t, "3M", "1").await?).await?;
        let huge = Workload::new("huge", "a", 1).request("cpu", "2M");
        let files = [
            t.manifest("Pod", &huge).await?,
            t.get(&t.kueue_object("ResourceFlavor", "x")).await?,
        ];
        let list = json!({"apiVersion": "v1", "kind": "List", "items": files});
        let file = (t.control_plane().sandbox()).write(&t.name("huge.json"), list.to_string())?;
        let found = run(t, &format!("check --from-cluster {}", file.display())).await?;
        assert_says(
            &found.stdout,
            &[
                "warning[QuotaAboveNodes]",
                "more than its 1 node can hold",
                "warning[LargerThanNodes]",
                "the largest node",
            ],
        );
        Ok(())
    })
}
