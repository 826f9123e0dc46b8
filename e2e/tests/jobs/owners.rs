//! Labels and annotations on owners, and keys that have no effect.

use jiff::{SignedDuration, Timestamp};
use podgate_e2e::*;

use crate::{annotated, event, events, job, with_jobs};

/// A kind with no schema. It stays, since other tests may use it too.
pub async fn define(t: &Test, api_version: &str, kind: &str) -> Result<()> {
    let (group, version) = api_version.split_once('/').context("a kind has a group")?;
    let plural = format!("{}s", kind.to_lowercase());
    let mut crd = reference(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "",
        &format!("{plural}.{group}"),
    );
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    crd["spec"] = json!({
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
    });
    let cluster = t.control_plane().cluster();
    let crd = eventually("it is defined", async || cluster.apply(&crd).await).await?;
    cluster.established(&crd).await
}

/// Defines a kind for this test alone, and makes an object of it.
pub async fn experiment(t: &Test, labels: Value) -> Result<Value> {
    let group = format!("{}.example.com", t.namespace());
    define(t, &format!("{group}/v1"), "Experiment").await?;
    let mut owner = reference(&format!("{group}/v1"), "Experiment", t.namespace(), "trial");
    owner["metadata"]["labels"] = labels;
    t.apply(&owner).await
}

pub fn owned_by(owner: &Value) -> Value {
    let (version, kind, metadata) = (&owner["apiVersion"], &owner["kind"], &owner["metadata"]);
    let reference = json!({"apiVersion": version, "kind": kind, "name": metadata["name"], "uid": metadata["uid"], "controller": true});
    json!({"metadata": {"ownerReferences": [reference]}})
}

pub async fn three_pods_of(t: &Test, owner: &Value) -> Result<()> {
    for name in ["p1", "p2", "p3"] {
        t.pod(
            &Workload::unqueued("worker", 100)
                .named(name)
                .template(owned_by(owner)),
        )
        .await?;
    }
    Ok(())
}

#[test]
fn a_custom_resources_label_queues_its_pods() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        three_pods_of(t, &experiment(t, json!({QUEUE_LABEL: "a"})).await?).await?;
        t.waiting("worker", 2, "InsufficientQuota").await?;
        let why = run(t, &format!("why -n {} p3", t.namespace()))
            .await?
            .success()?;
        assert_says(&why, &["InsufficientQuota", "Experiment"]);
        t.expect_peak(100)
    })
}

#[test]
fn without_the_flag_a_labelled_owner_is_reported() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 100)).await?;
        three_pods_of(t, &experiment(t, json!({QUEUE_LABEL: "a"})).await?).await?;
        t.running("worker", 3).await?;
        let setting = format!(
            "add Experiment.v1.{}.example.com to --frameworks",
            t.namespace()
        );
        assert_says(&event(t, "FrameworkOff").await?, &["trial", &setting]);
        assert_says(
            &run(t, &format!("check -n {}", t.namespace())).await?.stdout,
            &[&setting],
        );
        Ok(())
    })
}

#[test]
fn a_cron_jobs_own_label_queues_its_jobs_whole() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 200)).await?;
        let holder = t.pod(&Workload::new("holder", "a", 100)).await?;
        t.running("holder", 1).await?;
        let template = t
            .manifest("Job", &Workload::unqueued("report", 100).replicas(2))
            .await?;
        let mut cron = reference("batch/v1", "CronJob", t.namespace(), "report");
        cron["metadata"]["labels"] = json!({QUEUE_LABEL: "a"});
        cron["spec"] = json!({"schedule": "* * * * *", "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": template["spec"]}});
        t.apply(&cron).await?;
        // A missed run starts at once.
        let earlier = Timestamp::now() - SignedDuration::from_mins(2);
        t.patch_status(&cron, json!({"lastScheduleTime": earlier.to_string()}))
            .await?;
        let job = eventually("it makes a Job", async || {
            t.list("batch/v1", "Job", Some(t.namespace()))
                .await?
                .pop()
                .context("it has not")
        });
        t.queued(&job.await?, "InsufficientQuota").await?;
        t.finish(&holder).await?;
        t.running("report", 2).await?;
        t.expect_peak(200)
    })
}

#[test]
fn a_cycle_or_a_malformed_owner_costs_its_pod_only_a_warning() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 300)).await?;
        let owner = experiment(t, json!({QUEUE_LABEL: "a"})).await?;
        t.patch(&owner, owned_by(&owner)).await?;
        t.pod(&Workload::unqueued("looped", 100).template(owned_by(&owner)))
            .await?;
        let odd =
            json!({"apiVersion": "../v1", "kind": "Odd", "metadata": {"name": "odd", "uid": "1"}});
        t.pod(&Workload::new("stray", "a", 100).template(owned_by(&odd)))
            .await?;
        t.reports_usage("a", "200m").await?;
        eventually("both are reported", async || {
            let all = json!(events(t, "OwnerNotRead").await?).to_string();
            ensure!(
                all.contains("cycle") && all.contains("apiVersion is invalid"),
                "{all}"
            );
            Ok(())
        })
        .await
    })
}

#[test]
fn annotations_count_on_the_job_and_on_its_template_and_a_misspelt_one_is_named() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 300).within("LowerPriority"))
            .await?;
        let running = |workload: Workload| workload.owner(json!({"spec": {"suspend": false}}));
        t.job(&annotated(
            running(job("safe", 1)),
            "podgate.dev/preemptible",
            "false",
        ))
        .await?;
        t.running("safe", 1).await?;
        t.job(&running(job("gang", 3)).annotation("podgate.dev/gang", "true"))
            .await?;
        t.waiting("gang", 3, "InsufficientQuota").await?;
        t.pod(&Workload::new("urgent", "a", 300).priority(102))
            .await?;
        t.waiting("urgent", 1, "InsufficientQuota").await?;
        t.expect_evicted(&[])?;

        t.job(&running(job("typo", 2)).annotation("podgate.dev/preemptable", "false"))
            .await?;
        t.running("typo", 2).await?;
        t.decided().await?;
        let advice = ["podgate.dev/preemptable", "write podgate.dev/preemptible"];
        assert_says(&event(t, "IgnoredKey").await?, &advice);
        assert_eq!(events(t, "IgnoredKey").await?.len(), 1);
        assert_says(
            &run(t, &format!("check -n {}", t.namespace())).await?.stdout,
            &advice,
        );
        Ok(())
    })
}

#[test]
fn a_pod_that_names_another_namespaces_gang_is_evicted_alone() -> Result<()> {
    shared(async |t| {
        t.queue(&Queue::new("a", 300)).await?;
        let other = t.add_namespace("other", true).await?;
        t.local_queue(&other, "a", "a").await?;
        let theirs = json!({"metadata": {"namespace": other}, "spec": {"suspend": false}});
        let gang = t
            .job(&annotated(job("gang", 2), "podgate.dev/gang", "true").owner(theirs))
            .await?;
        t.running("gang", 2).await?;
        let limited =
            Workload::new("intruder", "a", 100).label("kueue.x-k8s.io/max-exec-time-seconds", "8");
        let intruder = t.pod(&limited).await?;
        t.running("intruder", 1).await?;
        // The garbage collector would delete a pod whose owner it cannot find, but for a kind that
        // it does not know.
        let mut forged = gang.clone();
        forged["apiVersion"] = json!("batch/v9");
        t.patch(&intruder, owned_by(&forged)).await?;
        t.gone("intruder").await?;
        t.settle().await?;
        t.expect_evicted(&["intruder"])
    })
}
