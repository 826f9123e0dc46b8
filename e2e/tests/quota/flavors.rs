//! Quota by kind of node.

use podgate_e2e::{Queue, Result, Scene, Stage, Value, Workload, json, shared};

const CAPACITY: &str = "example.com/capacity";

#[test]
fn flavors_fill_in_order_and_steer_their_pods() -> Result<()> {
    shared(async |t| {
        t.queue(&two_flavors(t, "a", "100m").await?).await?;
        assert_eq!(node_of(t, "first", plain("first")).await?, "node-1");
        assert_eq!(node_of(t, "second", plain("second")).await?, "node-2");
        t.pod(&plain("third")).await?;
        t.waiting("third", 1, "InsufficientQuota").await?;
        t.expect_peak(200)
    })
}

#[test]
fn a_pods_selector_and_affinity_rule_flavors_out() -> Result<()> {
    shared(async |t| {
        t.queue(&two_flavors(t, "a", "100m").await?).await?;
        let term = json!({"matchExpressions": [{"key": CAPACITY, "operator": "NotIn", "values": ["on-demand"]}]});
        let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
        let averse = plain("averse").spec(json!({"affinity": {"nodeAffinity": required}}));
        assert_eq!(node_of(t, "averse", averse).await?, "node-2");

        for (app, reason) in [
            ("spot", "InsufficientQuota"),
            ("reserved", "NoMatchingFlavor"),
        ] {
            t.pod(&plain(app).spec(json!({"nodeSelector": {CAPACITY: app}})))
                .await?;
            t.waiting(app, 1, reason).await?;
        }
        Ok(())
    })
}

#[test]
fn a_tainted_flavor_needs_a_toleration_from_the_pod_or_from_itself() -> Result<()> {
    shared(async |t| {
        let taint = json!({"key": "nvidia.com/gpu", "effect": "NoSchedule"});
        let toleration = json!({"key": "nvidia.com/gpu", "operator": "Exists"});
        let mut flavor =
            json!({"nodeLabels": {"example.com/accelerator": "a100"}, "nodeTaints": [taint]});
        t.flavor("default", flavor.clone()).await?;
        t.queue(&Queue::new("a", 200)).await?;
        let tolerant = plain("tolerant").spec(json!({"tolerations": [toleration]}));
        assert_eq!(node_of(t, "tolerant", tolerant).await?, "gpu-1");
        t.pod(&plain("plain")).await?;
        t.waiting("plain", 1, "NoMatchingFlavor").await?;

        flavor["tolerations"] = json!([toleration]);
        t.flavor("default", flavor).await?;
        assert_eq!(
            t.running("plain", 1).await?[0].json()["spec"]["nodeName"],
            "gpu-1"
        );
        let pods = t.pods().of("plain");
        let released = pods.firsts(|pod| pod.stage == Stage::Released)[0].json();
        assert!(
            released["spec"]["tolerations"]
                .as_array()
                .unwrap()
                .contains(&toleration)
        );
        assert_eq!(
            released["spec"]["nodeSelector"]["example.com/accelerator"],
            "a100"
        );
        Ok(())
    })
}

#[test]
fn fungibility_chooses_between_borrowing_and_the_next_flavor() -> Result<()> {
    shared(async |t| {
        let lender = Queue::empty("lender").group("on-demand", &[("cpu", "200m")]);
        let borrower = two_flavors(t, "a", "0").await?.cohort("all");
        t.queue(&lender.cohort("all")).await?;
        t.queue(&borrower).await?;
        assert_eq!(node_of(t, "borrows", plain("borrows")).await?, "node-1");

        t.queue(&borrower.spec(json!({"flavorFungibility": {"whenCanBorrow": "TryNextFlavor"}})))
            .await?;
        assert_eq!(node_of(t, "moves-on", plain("moves-on")).await?, "node-2");
        Ok(())
    })
}

#[test]
fn fungibility_chooses_between_preempting_and_the_next_flavor() -> Result<()> {
    shared(async |t| {
        let queue = two_flavors(t, "a", "100m").await?.within("LowerPriority");
        t.queue(&queue).await?;
        node_of(t, "low", plain("low")).await?;
        assert_eq!(
            node_of(t, "moves-on", plain("moves-on").priority(102)).await?,
            "node-2"
        );
        t.finish(&t.running("moves-on", 1).await?[0].reference())
            .await?;
        t.expect_evicted(&[])?;

        t.queue(&queue.spec(json!({"flavorFungibility": {"whenCanPreempt": "MayStopSearch"}})))
            .await?;
        assert_eq!(
            node_of(t, "preempts", plain("preempts").priority(102)).await?,
            "node-1"
        );
        t.expect_evicted(&["low"])
    })
}

/// A queue with `on_demand` CPU on `node-1`, and then 100m on `node-2`.
async fn two_flavors(t: &Scene, name: &str, on_demand: &str) -> Result<Queue> {
    for flavor in ["on-demand", "spot"] {
        t.flavor(flavor, json!({"nodeLabels": {CAPACITY: flavor}}))
            .await?;
    }
    Ok(Queue::empty(name)
        .group("on-demand", &[("cpu", on_demand)])
        .flavor("spot", &[("cpu", "100m")]))
}

fn plain(app: &str) -> Workload {
    Workload::new(app, "a", 100)
}

async fn node_of(t: &Scene, app: &str, workload: Workload) -> Result<Value> {
    t.pod(&workload).await?;
    let mut pod = t.running(app, 1).await?[0].json();
    assert!(
        pod["spec"]["nodeSelector"].is_object(),
        "no flavor steered it"
    );
    Ok(pod["spec"]["nodeName"].take())
}
