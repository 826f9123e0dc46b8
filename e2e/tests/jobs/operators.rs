//! Jobs of other kinds that podgate suspends and resumes. The tests play their operators.

use futures::{StreamExt, TryStreamExt};
use podgate_e2e::*;

use crate::frameworks::{REPLICA_TYPE, create, make_set, template};
use crate::owners::{define, owned_by};
use crate::{event, with_jobs};

const PYTORCH: (&str, &str) = ("kubeflow.org/v1", "PyTorchJob");

async fn until_suspended(t: &Test, job: &Value, wanted: bool) -> Result<Value> {
    t.until_object(job, &format!("its suspend is {wanted}"), |job| {
        is_suspended(job) == wanted
    })
    .await
}

pub async fn stop_when_suspended(t: &Test, job: &Value, apps: &[&str]) -> Result<()> {
    until_suspended(t, job, true).await?;
    for pod in t.list("v1", "Pod", Some(t.namespace())).await? {
        if apps
            .iter()
            .any(|app| pod["metadata"]["labels"]["app"] == *app)
        {
            t.delete(&reference(
                "v1",
                "Pod",
                t.namespace(),
                pod["metadata"]["name"].as_str().unwrap_or_default(),
            ))
            .await?;
        }
    }
    Ok(())
}

fn queued(spec: Value) -> Value {
    json!({"metadata": {"labels": {QUEUE_LABEL: "a"}}, "spec": spec})
}

fn pytorch(workers: u32, millicores: u64) -> Value {
    let worker = json!({"replicas": workers, "template": template(millicores)});
    queued(
        json!({"pytorchReplicaSpecs": {"Master": {"template": template(millicores)}, "Worker": worker}}),
    )
}

async fn start_when_resumed(t: &Test, job: &Value, run: &str) -> Result<()> {
    until_suspended(t, job, false).await?;
    make_set(
        t,
        job,
        &format!("{run}-master"),
        (REPLICA_TYPE, "master"),
        1,
        100,
    )
    .await?;
    make_set(
        t,
        job,
        &format!("{run}-worker"),
        (REPLICA_TYPE, "worker"),
        3,
        100,
    )
    .await?;
    t.running(&format!("{run}-worker"), 3).await.map(drop)
}

#[test]
fn a_pytorch_job_waits_without_pods_and_is_suspended_in_place_of_evictions() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 600).within("LowerPriority"))
            .await?;
        let one = create(t, PYTORCH, "one", pytorch(3, 100)).await?;
        assert_eq!(one["spec"]["runPolicy"]["suspend"], true);
        until_suspended(t, &one, false).await?;
        let two = create(t, PYTORCH, "two", pytorch(3, 100)).await?;
        assert_says(
            &t.queued(&two, "InsufficientQuota").await?,
            &["needs 400m cpu"],
        );
        let why = run(t, &format!("why -n {} pytorchjob/two", t.namespace()))
            .await?
            .success()?;
        assert_says(&why, &["InsufficientQuota", "400m", "PyTorchJob"]);
        start_when_resumed(t, &one, "first").await?;

        let urgent = t
            .pod(&Workload::new("urgent", "a", 300).priority(102))
            .await?;
        stop_when_suspended(t, &one, &["first-master", "first-worker"]).await?;
        t.running("urgent", 1).await?;
        assert_says(&event(t, "Preempted").await?, &["one", "urgent"]);
        let log = t.control_plane().audit_log()?;
        assert!(
            !log.iter()
                .any(|entry| entry.namespace == t.namespace() && entry.resource == "pods/eviction")
        );

        assert!(is_suspended(&t.get(&two).await?));
        let said = run(t, &format!("release -n {} pytorchjob/two", t.namespace()))
            .await?
            .success()?;
        assert_says(&said, &["pytorchjob", "two resumed"]);
        until_suspended(t, &two, false).await?;
        t.delete(&two).await?;
        t.delete(&urgent).await?;
        start_when_resumed(t, &one, "second").await?;
        t.expect_peak(600)
    })
}

#[test]
fn a_tenant_cannot_forge_the_record_and_their_pause_stays() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 400)).await?;
        let job = create(t, PYTORCH, "job", pytorch(3, 100)).await?;
        until_suspended(t, &job, false).await?;
        let mut role = reference(
            "rbac.authorization.k8s.io/v1",
            "Role",
            t.namespace(),
            "trainer",
        );
        role["rules"] =
            json!([{"apiGroups": ["kubeflow.org"], "resources": ["*"], "verbs": ["*"]}]);
        let mut binding = reference(
            "rbac.authorization.k8s.io/v1",
            "RoleBinding",
            t.namespace(),
            "trainer",
        );
        binding["roleRef"] = json!({"kind": "Role", "name": "trainer"});
        binding["subjects"] = json!([{"kind": "User", "name": "trainer"}]);
        t.apply(&role).await?;
        t.apply(&binding).await?;
        let tenant = t.through(t.client_as("trainer", &[])?);
        eventually("the role counts", async || tenant.get(&job).await).await?;

        let forged = json!({"metadata": {"annotations": {RESERVATION_ANNOTATION: r#"{"v":1}"#}}});
        let refused = eventually("the policy is in force", async || {
            refusal(tenant.try_patch(&job, forged.clone()).await)
        });
        assert_says(&refused.await?, &["podgate's record"]);
        tenant
            .patch(&job, json!({"spec": {"runPolicy": {"suspend": true}}}))
            .await?;
        assert_says(
            &event(t, "Paused").await?,
            &["PyTorchJob", "spec.runPolicy.suspend"],
        );
        t.reports_usage("a", "0").await.map(drop)
    })
}

#[test]
fn a_train_job_waits_for_what_its_job_set_needs() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 400)).await?;
        let filler = t.pod(&Workload::new("filler", "a", 100)).await?;
        t.running("filler", 1).await?;
        let job = create(
            t,
            ("trainer.kubeflow.org/v1alpha1", "TrainJob"),
            "train",
            queued(json!({})),
        )
        .await?;
        t.queued(&job, "GangIncomplete").await?;
        let nodes = json!({"name": "node", "template": {"spec": {"parallelism": 4, "template": template(100)}}});
        let mut set = owned_by(&job);
        set["spec"] = json!({"suspend": true, "replicatedJobs": [nodes]});
        let set = create(t, ("jobset.x-k8s.io/v1alpha2", "JobSet"), "train", set).await?;
        assert_says(
            &t.queued(&job, "InsufficientQuota").await?,
            &["needs 400m cpu"],
        );

        t.delete(&filler).await?;
        until_suspended(t, &job, false).await?;
        let pods =
            Workload::unqueued("node", 100).label("jobset.sigs.k8s.io/replicatedjob-name", "node");
        t.job(&pods.replicas(4).owner(owned_by(&set))).await?;
        t.running("node", 4).await?;
        assert!(t.get(&set).await?["metadata"]["annotations"].is_null());
        Ok(())
    })
}

#[test]
fn a_described_kind_is_noticed_when_its_crd_comes_and_goes() -> Result<()> {
    const CONFIG: &str = "integrations:
  kinds:
    - {kind: Survey.v1.example.com, suspend: /spec/suspend, setLabel: role, podSets: [{at: /spec, count: size}]}";
    exclusive(Setup::default().config(CONFIG).disposable(), async |t| {
        t.queue(&Queue::new("a", 200)).await?;
        t.decided().await?;
        let asked = || {
            let log = t.control_plane().audit_log()?;
            anyhow::Ok(
                log.iter()
                    .filter(|entry| entry.resource == "surveys")
                    .count(),
            )
        };
        assert_eq!(asked()?, 1);
        for _ in 0..2 {
            let spec = queued(json!({"size": 2, "template": template(100)}));
            let job = create(t, ("example.com/v1", "Survey"), "survey", spec).await?;
            assert!(is_suspended(&job));
            until_suspended(t, &job, false).await?;
            t.reports_usage("a", "200m").await?;

            let crd = reference(
                "apiextensions.k8s.io/v1",
                "CustomResourceDefinition",
                "",
                "surveys.example.com",
            );
            t.delete(&crd).await?;
            t.reports_usage("a", "0").await?;
            eventually("the CRD is gone", async || refusal(t.get(&crd).await)).await?;
        }
        Ok(())
    })
}

#[test]
fn the_pods_of_a_gang_schedulers_group_start_with_its_minimum() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 500)).await?;
        define(t, "scheduling.x-k8s.io/v1alpha1", "PodGroup").await?;
        let member =
            |app: &str, number: u32| Workload::new(app, "a", 100).named(&format!("{app}-{number}"));
        for number in 0..3 {
            t.pod(&member("co", number).label("scheduling.x-k8s.io/pod-group", "co"))
                .await?;
        }
        assert_says(
            &t.waiting("co", 3, "GangIncomplete").await?,
            &["PodGroup co"],
        );
        create(
            t,
            ("scheduling.x-k8s.io/v1alpha1", "PodGroup"),
            "co",
            json!({"spec": {"minMember": 3}}),
        )
        .await?;
        t.running("co", 3).await?;

        let tasks = json!({"spec": {"minMember": 2, "minTaskMember": {"ps": 1, "worker": 1}}});
        create(
            t,
            ("scheduling.volcano.sh/v1beta1", "PodGroup"),
            "volcano",
            tasks,
        )
        .await?;
        let task = |app: &str, number| {
            let group =
                json!({"metadata": {"annotations": {"scheduling.k8s.io/group-name": "volcano"}}});
            member(app, number)
                .label("volcano.sh/task-spec", app)
                .template(group)
        };
        t.pod(&task("worker", 0)).await?;
        t.pod(&task("worker", 1)).await?;
        assert_says(
            &t.waiting("worker", 2, "GangIncomplete").await?,
            &["0 of 1 pods in its set ps"],
        );
        t.pod(&task("ps", 0)).await?;
        t.running("ps", 1).await?;
        t.running("worker", 1).await?;
        t.waiting("worker", 1, "InsufficientQuota").await.map(drop)
    })
}

#[test]
fn a_job_of_a_thousand_pods_takes_one_write_for_each_and_one_for_the_job() -> Result<()> {
    exclusive(
        Setup::default().flags(&["--frameworks=all"]).disposable(),
        async |t| {
            t.queue(&Queue::new("a", 1000)).await?;
            let job = create(t, PYTORCH, "large", pytorch(999, 1)).await?;
            until_suspended(t, &job, false).await?;
            let make = async |number: u32| {
                let pod = Workload::unqueued("large", 1)
                    .named(&format!("large-{number}"))
                    .label(REPLICA_TYPE, if number == 0 { "master" } else { "worker" })
                    .label("training.kubeflow.org/replica-index", &number.to_string())
                    .template(json!({"spec": {"schedulerName": "none"}}));
                t.pod(&pod.template(owned_by(&job))).await
            };
            let _: Vec<Value> = futures::stream::iter(0..1000)
                .map(make)
                .buffered(8)
                .try_collect()
                .await?;
            let writes = eventually("every pod is released", async || {
                let mut log = t.control_plane().audit_log()?;
                log.retain(|entry| entry.namespace == t.namespace() && entry.is_write());
                let pods = t.list("v1", "Pod", Some(t.namespace())).await?;
                ensure!(
                    pods.iter()
                        .all(|pod| pod["spec"]["schedulingGates"].is_null()),
                    "some are gated"
                );
                let count = |resource: &str| {
                    log.iter()
                        .filter(|entry| entry.resource == resource)
                        .count()
                };
                ensure!(count("pods") >= 1000, "the audit log lags");
                Ok((count("pods"), count("pytorchjobs")))
            });
            assert_eq!(writes.await?, (1000, 1));
            Ok(())
        },
    )
}
