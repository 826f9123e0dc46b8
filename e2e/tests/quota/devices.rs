//! Devices that the scheduler allocates from ResourceSlices. `node-1` has 16 of each class.

use podgate_e2e::*;

const DRA: &str = "resource.k8s.io/v1";
const GPU: &str = "example.com/gpu";
const MAPPING: &str =
    "resources: {deviceClassMappings: [{name: example.com/gpu, deviceClassNames: [large, small]}]}";

/// With the queue `a`, which has six devices.
fn with_devices(test: impl AsyncFnOnce(&Test) -> Result<()>) -> Result<()> {
    exclusive(Setup::default().config(MAPPING), async |t| {
        t.queue(&queue().within("LowerPriority")).await?;
        install(t, "large").await?;
        test(t).await
    })
}

fn queue() -> Queue {
    Queue::empty("a").group("default", &[("cpu", "10"), (GPU, "6")])
}

/// What a driver would.
async fn install(t: &Scene, class: &str) -> Result<()> {
    let driver = format!("{}.example.com", t.name(class));
    let mut slice = reference(DRA, "ResourceSlice", "", &t.name(class));
    slice["spec"] = json!({
        "driver": driver,
        "nodeName": "node-1",
        "pool": {"name": "node-1", "generation": 1, "resourceSliceCount": 1},
        "devices": Vec::from_iter((0..16).map(|number| json!({"name": format!("device-{number}")}))),
    });
    t.apply(&slice).await?;
    let mut object = reference(DRA, "DeviceClass", "", class);
    object["spec"] =
        json!({"selectors": [{"cel": {"expression": format!("device.driver == '{driver}'")}}]});
    t.apply(&object).await.map(drop)
}

fn exactly(class: &str, count: u32) -> Value {
    json!({"name": "devices", "exactly": {"deviceClassName": class, "count": count}})
}

async fn template(t: &Scene, name: &str, request: Value) -> Result<Value> {
    let mut template = reference(DRA, "ResourceClaimTemplate", t.namespace(), name);
    template["spec"] = json!({"spec": {"devices": {"requests": [request]}}});
    t.create(&template).await
}

/// Its pods each claim devices from the template of that name.
fn claiming(app: &str, template: &str) -> Workload {
    let claim = json!({"name": "devices", "resourceClaimTemplateName": template});
    Workload::new(app, "a", 10).spec(json!({"resourceClaims": [claim]}))
}

/// Waits until that many devices are both charged and allocated.
async fn holds(t: &Scene, count: usize) -> Result<()> {
    eventually(&format!("{count} devices are in use"), async || {
        let queue = t.get(&t.kueue_object("ClusterQueue", "a")).await?;
        let charged = &queue["status"]["flavorsUsage"][0]["resources"][1]["total"];
        let claims = t.list(DRA, "ResourceClaim", Some(t.namespace())).await?;
        let results = claims
            .iter()
            .filter_map(|claim| claim["status"]["allocation"]["devices"]["results"].as_array());
        let allocated = results.flatten().count();
        ensure!(
            *charged == json!(count.to_string()) && allocated == count,
            "{charged} are charged, {allocated} allocated"
        );
        Ok(())
    })
    .await
}

#[test]
fn of_two_pods_that_each_claim_four_of_six_devices_one_runs() -> Result<()> {
    with_devices(async |t| {
        template(t, "four", exactly("large", 4)).await?;
        let first = t.pod(&claiming("first", "four")).await?;
        assert_eq!(t.node_of("first").await?, "node-1");
        t.pod(&claiming("second", "four")).await?;
        assert_says(&t.waiting("second", 1, "InsufficientQuota").await?, &[GPU]);
        holds(t, 4).await?;

        t.finish(&first).await?;
        t.running("second", 1).await?;
        holds(t, 4).await
    })
}

#[test]
fn a_shared_claim_is_charged_once_and_its_users_are_preempted_together() -> Result<()> {
    with_devices(async |t| {
        let mut claim = reference(DRA, "ResourceClaim", t.namespace(), "common");
        claim["spec"] = json!({"devices": {"requests": [exactly("large", 4)]}});
        t.create(&claim).await?;
        let users = Workload::new("user", "a", 10).replicas(3);
        t.deployment(
            &users.spec(
                json!({"resourceClaims": [{"name": "devices", "resourceClaimName": "common"}]}),
            ),
        )
        .await?;
        t.running("user", 3).await?;
        holds(t, 4).await?;

        template(t, "three", exactly("large", 3)).await?;
        t.pod(&claiming("urgent", "three").priority(102)).await?;
        t.running("urgent", 1).await?;
        t.waiting("user", 3, "InsufficientQuota").await?;
        holds(t, 3).await?;
        t.expect_evicted(&["user"; 3])
    })
}

#[test]
fn alternatives_end_up_charged_for_the_one_that_was_allocated() -> Result<()> {
    with_devices(async |t| {
        install(t, "small").await?;
        let alternatives = json!([
            {"name": "best", "deviceClassName": "large", "count": 1},
            {"name": "else", "deviceClassName": "small", "count": 6},
        ]);
        template(
            t,
            "either",
            json!({"name": "devices", "firstAvailable": alternatives}),
        )
        .await?;
        t.deployment(&claiming("flexible", "either").replicas(2))
            .await?;
        t.running("flexible", 1).await?;
        holds(t, 1).await?;
        // It could be given six, and five are left.
        t.waiting("flexible", 1, "InsufficientQuota")
            .await
            .map(drop)
    })
}

#[test]
fn a_claim_that_is_swapped_after_the_release_is_charged_for_what_it_got() -> Result<()> {
    with_devices(async |t| {
        let mut claim = reference(DRA, "ResourceClaim", t.namespace(), "mine");
        // No device matches, so the pod is released and stays without a node.
        let mut request = exactly("large", 1);
        request["exactly"]["selectors"] = json!([{"cel": {"expression": "false"}}]);
        claim["spec"] = json!({"devices": {"requests": [request]}});
        t.create(&claim).await?;
        let uses_claim =
            json!({"resourceClaims": [{"name": "devices", "resourceClaimName": "mine"}]});
        t.pod(&Workload::new("sly", "a", 10).spec(uses_claim))
            .await?;
        t.reach("sly", 1, Stage::Released).await?;

        t.delete(&claim).await?;
        claim["spec"]["devices"]["requests"] = json!([exactly("large", 6)]);
        eventually("the claim is made again", async || t.create(&claim).await).await?;
        t.running("sly", 1).await?;
        holds(t, 6).await
    })
}

#[test]
fn a_pod_waits_for_its_template_and_its_class_and_an_unmapped_class_is_reported() -> Result<()> {
    with_devices(async |t| {
        t.pod(&claiming("early", "network")).await?;
        assert_says(
            &t.waiting("early", 1, "ResourceClaimNotFound").await?,
            &["network"],
        );
        template(t, "network", exactly("nic", 8)).await?;
        assert_says(
            &t.waiting("early", 1, "DeviceClassNotFound").await?,
            &["nic"],
        );
        install(t, "nic").await?;
        t.running("early", 1).await?;
        let event = t.warning("early").await?;
        assert_eq!(event["reason"], "DevicesNotCharged");
        assert_says(
            &event["message"].to_string(),
            &["nic", "deviceClassMappings"],
        );
        Ok(())
    })
}
