//! Pods shaped as actions-runner-controller and AWX create them. Neither client runs here.

use futures::future::try_join_all;
use podgate_e2e::{
    PodState, Queue, Result, Scene, Setup, Stage, Test, Value, Workload, exclusive, json,
    reference, shared,
};

use crate::{LONG, assert_says};

const RESERVE: &str = "podgate.dev/reserve-for-children";

#[test]
fn runners_that_reserve_room_never_wait_for_their_children() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 600)).await?;
        let runner = runner_pod("runner").annotation(RESERVE, "cpu=200m");
        t.manifest("Pod", &runner).await?;
        let ci_job = async |index| {
            let name = format!("runner-{index}");
            let parent = t.pod(&runner.clone().named(&name)).await?;
            let node = reaches(t, &name, Stage::Running).await?.json()["spec"]["nodeName"].take();
            let child = format!("{name}-workflow");
            let workflow = Workload::unqueued("workflow", 200)
                .named(&child)
                .finishes_after(1);
            t.pod(
                &workflow
                    .label("runner-pod", &name)
                    .spec(json!({"nodeName": node})),
            )
            .await?;
            reaches(t, &child, Stage::Succeeded).await?;
            t.finish(&parent).await
        };
        try_join_all((0..10).map(ci_job)).await?;

        t.reach("runner", 10, Stage::Succeeded).await?;
        let pods = t.pods();
        assert_eq!(pods.of("runner").peak(), 200);
        assert!(
            pods.of("workflow")
                .states()
                .all(|pod| pod.waiting().is_none())
        );
        t.expect_peak(600)
    })
}

#[test]
fn every_kind_of_child_is_charged_to_its_parents_room() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 400)).await?;
        let parent = t
            .pod(&runner_pod("parent").annotation(RESERVE, "cpu=300m"))
            .await?;
        t.running("parent", 1).await?;
        t.pod(&Workload::new("stranger", "a", 100)).await?;
        t.waiting("stranger", 1, "InsufficientQuota").await?;

        let child = |name| Workload::unqueued(name, 100);
        t.pod(&child("executor").template(owned_by(&parent)))
            .await?;
        t.pod(&child("helper").annotation("podgate.dev/parent", "parent"))
            .await?;
        t.job(&child("step").owner(json!({"metadata": {"labels": {"runner-pod": "parent"}}})))
            .await?;
        for app in ["executor", "helper", "step"] {
            t.running(app, 1).await?;
        }
        t.pod(&child("surplus").label("runner-pod", "parent"))
            .await?;
        assert_eq!(t.settle().await?.count("surplus", Stage::Gated), 1);
        t.expect_peak(400)
    })
}

#[test]
fn a_child_names_the_deadlock_and_never_evicts_its_parent() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100).within("LowerPriority"))
            .await?;
        t.pod(&runner_pod("runner")).await?;
        t.running("runner", 1).await?;
        t.pod(
            &Workload::unqueued("workflow", 100)
                .priority(102)
                .label("runner-pod", "runner"),
        )
        .await?;
        assert_says(
            &t.waiting("workflow", 1, "ParentDeadlock").await?,
            &[RESERVE],
        );
        t.expect_evicted(&[])
    })
}

#[test]
fn a_runner_that_reuses_its_name_goes_to_the_back() -> Result<()> {
    exclusive(Setup::default().replicas(0), async |t| {
        serve_ephemeral_runners(t).await?;
        t.queue(&Queue::new("a", 100)).await?;
        let runner = ephemeral_runner(t, "runner", json!({})).await?;
        let first = t.pod(&runner).await?;
        t.running("runner", 1).await?;
        let rival = t.pod(&Workload::new("rival", "a", 100)).await?;
        t.waiting("rival", 1, "InsufficientQuota").await?;

        t.delete(&first).await?;
        t.gone("runner").await?;
        t.pod(&runner).await?;
        t.running("rival", 1).await?;
        t.waiting("runner", 1, "InsufficientQuota").await?;
        t.finish(&rival).await?;
        t.running("runner", 1).await?;
        t.expect_peak(100)
    })
}

#[test]
fn an_idle_runner_is_evicted_before_a_busy_one() -> Result<()> {
    exclusive(Setup::default().replicas(0), async |t| {
        serve_ephemeral_runners(t).await?;
        t.queue(&Queue::new("a", 300).within("LowerPriority"))
            .await?;
        // Neither the oldest nor the newest.
        for (app, job) in [
            ("busy-1", Some("17")),
            ("idle", None),
            ("busy-2", Some("18")),
        ] {
            t.pod(&ephemeral_runner(t, app, json!({"jobId": job})).await?)
                .await?;
            t.running(app, 1).await?;
        }
        t.decided().await?;
        t.pod(&Workload::new("urgent", "a", 100).priority(102))
            .await?;
        t.running("urgent", 1).await?;
        t.expect_evicted(&["idle"])
    })
}

#[test]
fn awx_jobs_are_never_evicted_and_never_borrow() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("lender", 500).cohort("all")).await?;
        let awx = Queue::new("awx", 500)
            .limit("borrowingLimit", "250m")
            .cohort("all");
        t.queue(&awx.within("LowerPriority")).await?;
        let job = Workload::new("playbook", "awx", 250)
            .finishes_after(LONG)
            .annotation("podgate.dev/preemptible", "false");
        for id in ["41", "42", "43"] {
            let name = json!({"metadata": {"name": null, "generateName": format!("automation-job-{id}-")}});
            let mut pod = t
                .manifest("Pod", &job.clone().label("ansible-awx-job-id", id))
                .await?;
            podgate_e2e::merge(&mut pod, name);
            t.create(&pod).await?;
        }
        let running = t.running("playbook", 2).await?;
        t.waiting("playbook", 1, "NominalQuotaOnly").await?;
        let urgent = t
            .pod(&Workload::new("urgent", "awx", 500).priority(102))
            .await?;
        t.waiting("urgent", 1, "InsufficientQuota").await?;

        t.delete(&urgent).await?;
        t.finish(&running[0].reference()).await?;
        t.until("all three have started", |pods| pods.releases().len() == 3)
            .await?;
        t.expect_evicted(&[])?;
        t.expect_peak(500)
    })
}

fn runner_pod(app: &str) -> Workload {
    Workload::new(app, "a", 100)
        .finishes_after(LONG)
        .label("actions-ephemeral-runner", "True")
}

fn owned_by(owner: &Value) -> Value {
    json!({"metadata": {"ownerReferences": [{
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": true,
    }]}})
}

async fn reaches(t: &Scene, name: &str, stage: Stage) -> Result<PodState> {
    let there = |pod: &&PodState| pod.name == name && pod.stage == stage;
    let pods = t
        .until(&format!("{name} is {stage:?}"), |pods| {
            pods.all().any(|pod| there(&pod))
        })
        .await?;
    Ok(pods.all().find(there).unwrap().clone())
}

/// Installs a schemaless stand-in for the controller's resource, and then starts podgate.
async fn serve_ephemeral_runners(t: &Test) -> Result<()> {
    let name = "ephemeralrunners.actions.github.com";
    let mut crd = reference(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "",
        name,
    );
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    crd["spec"] = json!({
        "group": "actions.github.com",
        "scope": "Namespaced",
        "names": {"kind": "EphemeralRunner", "plural": "ephemeralrunners"},
        "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": {"openAPIV3Schema": anything}}],
    });
    // Left installed: a later test could otherwise meet it half deleted.
    let cluster = t.control_plane().cluster();
    cluster.established(&cluster.apply(&crd).await?).await?;
    t.podgate().start().await.map(drop)
}

/// Creates an EphemeralRunner and returns the shape of its pod.
async fn ephemeral_runner(t: &Scene, name: &str, status: Value) -> Result<Workload> {
    let mut runner = reference(
        "actions.github.com/v1alpha1",
        "EphemeralRunner",
        t.namespace(),
        name,
    );
    podgate_e2e::merge(&mut runner, json!({"status": status}));
    Ok(runner_pod(name).template(owned_by(&t.create(&runner).await?)))
}
