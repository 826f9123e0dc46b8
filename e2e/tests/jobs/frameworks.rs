//! Jobs of other kinds. The tests play their operators, and Kubernetes' own controllers do the rest.

use podgate_e2e::*;

use crate::operators::stop_when_suspended;
use crate::owners::{define, owned_by};
use crate::{event, with_jobs};

pub const REPLICA_TYPE: &str = "training.kubeflow.org/replica-type";
const RAY_GROUP: &str = "ray.io/group";

/// An object of a kind that is defined on first use.
pub async fn create(
    t: &Test,
    (version, kind): (&str, &str),
    name: &str,
    rest: Value,
) -> Result<Value> {
    define(t, version, kind).await?;
    let mut object = reference(version, kind, t.namespace(), name);
    merge(&mut object, rest);
    eventually("the kind is served", async || t.apply(&object).await).await
}

/// It joins the queue `a` only once it exists, so it is not suspended, and its pods meet the gate.
async fn submit(t: &Test, kind: (&str, &str), name: &str, spec: Value) -> Result<Value> {
    let object = create(t, kind, name, json!({"spec": spec})).await?;
    t.patch(&object, json!({"metadata": {"labels": {QUEUE_LABEL: "a"}}}))
        .await
}

pub fn template(millicores: u64) -> Value {
    json!({"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": format!("{millicores}m")}}}]}})
}

/// The pods `app-N`, for each `N` in `numbers`.
async fn make(
    t: &Test,
    owner: &Value,
    pod: &Workload,
    app: &str,
    numbers: std::ops::Range<u32>,
) -> Result<()> {
    for number in numbers {
        t.pod(
            &pod.clone()
                .named(&format!("{app}-{number}"))
                .template(owned_by(owner)),
        )
        .await?;
    }
    Ok(())
}

pub async fn make_set(
    t: &Test,
    owner: &Value,
    app: &str,
    set: (&str, &str),
    count: u32,
    millicores: u64,
) -> Result<()> {
    make(
        t,
        owner,
        &Workload::unqueued(app, millicores).label(set.0, set.1),
        app,
        0..count,
    )
    .await
}

#[test]
fn of_two_pytorch_jobs_whose_pods_come_in_turns_one_runs_whole() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 600)).await?;
        let sets = json!({"Master": {"template": template(100)}, "Worker": {"replicas": 3, "template": template(100)}});
        let mut jobs = Vec::new();
        for name in ["one", "two"] {
            jobs.push((
                name,
                submit(
                    t,
                    ("kubeflow.org/v1", "PyTorchJob"),
                    name,
                    json!({"pytorchReplicaSpecs": sets}),
                )
                .await?,
            ));
        }
        for (number, set) in (0..).zip(["master", "worker", "worker", "worker"]) {
            if number == 3 {
                assert_says(
                    &t.waiting("two", 3, "GangIncomplete").await?,
                    &["2 of 3 pods in its set worker"],
                );
            }
            for (name, job) in &jobs {
                make(
                    t,
                    job,
                    &Workload::unqueued(name, 100).label(REPLICA_TYPE, set),
                    name,
                    number..number + 1,
                )
                .await?;
            }
        }
        t.running("one", 4).await?;
        t.waiting("two", 4, "InsufficientQuota").await?;
        let why = run(t, &format!("why -n {} pytorchjob/two", t.namespace()))
            .await?
            .success()?;
        assert_says(&why, &["InsufficientQuota", "400m"]);
        t.expect_peak(400)
    })
}

fn ray_cluster(head: u64, workers: Value) -> Value {
    let mut group = json!({"groupName": "small", "template": template(100)});
    merge(&mut group, workers);
    json!({"headGroupSpec": {"template": template(head)}, "workerGroupSpecs": [group]})
}

#[test]
fn an_autoscaling_ray_cluster_shrinks_before_it_goes() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 0).cohort("org")).await?;
        t.queue(&Queue::new("b", 450).cohort("org").reclaim("Any"))
            .await?;
        let mut spec = ray_cluster(50, json!({"replicas": 4, "minReplicas": 2}));
        spec["enableInTreeAutoscaling"] = json!(true);
        let cluster = submit(t, ("ray.io/v1", "RayCluster"), "ray", spec).await?;
        make_set(t, &cluster, "head", (RAY_GROUP, "headgroup"), 1, 50).await?;
        make_set(t, &cluster, "worker", (RAY_GROUP, "small"), 4, 100).await?;
        t.running("worker", 4).await?;

        t.pod(&Workload::new("small", "b", 50)).await?;
        t.running("small", 1).await?;
        t.expect_evicted(&["worker"])?;
        t.pod(&Workload::new("large", "b", 200)).await?;
        stop_when_suspended(t, &cluster, &["head", "worker"]).await?;
        t.running("large", 1).await?;
        t.gone("head").await?;
        t.gone("worker").await
    })
}

#[test]
fn a_ray_job_gets_its_cluster_and_its_submitter_or_nothing() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 600)).await?;
        let spec = json!({"rayClusterSpec": ray_cluster(100, json!({"replicas": 2})), "submitterPodTemplate": template(50)});
        let mut jobs = Vec::new();
        for name in ["one", "two"] {
            let job = submit(t, ("ray.io/v1", "RayJob"), name, spec.clone()).await?;
            let cluster = submit(
                t,
                ("ray.io/v1", "RayCluster"),
                &format!("{name}-cluster"),
                spec["rayClusterSpec"].clone(),
            )
            .await?;
            let cluster = t.patch(&cluster, owned_by(&job)).await?;
            for (set, numbers) in [("headgroup", 0..1), ("small", 1..3)] {
                make(
                    t,
                    &cluster,
                    &Workload::unqueued(name, 100).label(RAY_GROUP, set),
                    name,
                    numbers,
                )
                .await?;
            }
            t.running("one", 3).await?;
            jobs.push(job);
        }
        t.waiting("two", 3, "InsufficientQuota").await?;
        t.pod(&Workload::new("filler", "a", 250)).await?;
        t.running("filler", 1).await?;

        t.job(&Workload::unqueued("submitter", 50).owner(owned_by(&jobs[0])))
            .await?;
        t.running("submitter", 1).await?;
        t.reports_usage("a", "600m").await?;
        let pods = t.list("v1", "Pod", Some(t.namespace())).await?;
        t.finish(
            pods.iter()
                .find(|pod| pod["metadata"]["labels"]["app"] == "submitter")
                .unwrap(),
        )
        .await?;
        t.reports_usage("a", "550m").await?;
        let why = run(t, &format!("why -n {} rayjob/two", t.namespace()))
            .await?
            .success()?;
        assert_says(&why, &["InsufficientQuota", "350m"]);
        Ok(())
    })
}

#[test]
fn job_sets_whose_trainers_follow_an_initialiser_end_one_after_the_other() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 600)).await?;
        let job = |count: u32| json!({"spec": {"parallelism": count, "completions": count, "template": template(100)}});
        let jobs = json!([
            {"name": "data", "template": job(1)},
            {"name": "node", "replicas": 2, "template": job(2), "dependsOn": [{"name": "data", "status": "Complete"}]},
        ]);
        let of = |set: &Value, app: &str, name: &str| {
            Workload::unqueued(app, 100)
                .label("jobset.sigs.k8s.io/replicatedjob-name", name)
                .owner(owned_by(set))
        };
        let mut sets = Vec::new();
        for name in ["one", "two"] {
            let set = submit(
                t,
                ("jobset.x-k8s.io/v1alpha2", "JobSet"),
                name,
                json!({"replicatedJobs": jobs}),
            )
            .await?;
            let data = of(&set, &format!("{name}-data"), "data").finishes_after(2);
            t.ended(&t.job(&data).await?, "Complete").await?;
            sets.push((name, set));
        }
        let mut trainers = Vec::new();
        for index in 0..2 {
            for (name, set) in &sets {
                trainers.push(
                    t.job(
                        &of(set, name, "node")
                            .named(&format!("{name}-{index}"))
                            .replicas(2),
                    )
                    .await?,
                );
            }
        }
        let runs = |pods: &History, set| pods.count(set, Stage::Running) == 4;
        let pods = t
            .until("a set runs", |pods| runs(pods, "one") || runs(pods, "two"))
            .await?;
        let order = match runs(&pods, "one") {
            true => ["one", "two"],
            false => ["two", "one"],
        };
        t.waiting(order[1], 4, "InsufficientQuota").await?;
        // Checked now, since the second set fits as soon as two pods of the first have ended.
        t.expect_peak(400)?;
        for set in order {
            for pod in t.running(set, 4).await? {
                t.finish(&pod.reference()).await?;
            }
        }
        for job in &trainers {
            t.ended(job, "Complete").await?;
        }
        t.expect_peak(600)
    })
}

#[test]
fn a_leader_that_must_be_ready_first_holds_room_for_its_workers() -> Result<()> {
    with_jobs(async |t| {
        const INDEX: &str = "leaderworkerset.sigs.k8s.io/worker-index";
        t.queue(&Queue::new("a", 400)).await?;
        let spec = json!({"startupPolicy": "LeaderReady", "leaderWorkerTemplate": {"size": 3, "workerTemplate": template(100)}});
        let parallel = json!({"spec": {"podManagementPolicy": "Parallel"}});
        for name in ["one", "two"] {
            let set = submit(
                t,
                ("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet"),
                name,
                spec.clone(),
            )
            .await?;
            t.stateful_set(
                &Workload::unqueued(name, 100)
                    .label(INDEX, "0")
                    .owner(owned_by(&set)),
            )
            .await?;
            t.running("one", 1).await?;
        }
        t.waiting("two", 1, "InsufficientQuota").await?;
        t.pod(&Workload::new("filler", "a", 100)).await?;
        t.running("filler", 1).await?;

        let leader = t
            .get(&reference("v1", "Pod", t.namespace(), "one-0"))
            .await?;
        let workers = Workload::unqueued("worker", 100)
            .label(INDEX, "1")
            .replicas(2);
        t.stateful_set(&workers.owner(owned_by(&leader)).owner(parallel))
            .await?;
        t.running("worker", 2).await?;
        t.reports_usage("a", "400m").await?;
        let pod = t
            .get(&reference("v1", "Pod", t.namespace(), "worker-0"))
            .await?;
        assert_says(&pod["metadata"]["annotations"].to_string(), &["fromParent"]);
        Ok(())
    })
}

#[test]
fn workers_that_must_be_ready_first_hold_room_for_their_launcher() -> Result<()> {
    with_jobs(async |t| {
        const ROLE: &str = "training.kubeflow.org/job-role";
        t.queue(&Queue::new("a", 400)).await?;
        let sets = json!({"Launcher": {"template": template(100)}, "Worker": {"replicas": 2, "template": template(100)}});
        let spec =
            json!({"launcherCreationPolicy": "WaitForWorkersReady", "mpiReplicaSpecs": sets});
        let mut jobs = Vec::new();
        for name in ["one", "two"] {
            let job = submit(t, ("kubeflow.org/v2beta1", "MPIJob"), name, spec.clone()).await?;
            make_set(t, &job, name, (ROLE, "worker"), 2, 100).await?;
            t.running("one", 2).await?;
            jobs.push(job);
        }
        t.waiting("two", 2, "InsufficientQuota").await?;
        let launcher = Workload::unqueued("launcher", 100)
            .label(ROLE, "launcher")
            .finishes_after(1);
        t.ended(
            &t.job(&launcher.owner(owned_by(&jobs[0]))).await?,
            "Complete",
        )
        .await?;
        t.delete(&jobs[0]).await?;
        for name in ["one-0", "one-1"] {
            drop(t.delete(&reference("v1", "Pod", t.namespace(), name)).await);
        }
        t.running("two", 2).await.map(drop)
    })
}

#[test]
fn a_driver_loses_an_executor_and_those_that_wait_are_no_deadlock() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 0).cohort("org")).await?;
        t.queue(&Queue::new("b", 700).cohort("org").reclaim("Any"))
            .await?;
        let driver = t.pod(&Workload::new("driver", "a", 100)).await?;
        t.running("driver", 1).await?;
        make(
            t,
            &driver,
            &Workload::unqueued("executor", 200),
            "executor",
            0..10,
        )
        .await?;
        t.running("executor", 3).await?;
        t.waiting("executor", 7, "InsufficientQuota").await?;

        t.pod(&Workload::new("lender", "b", 100)).await?;
        t.running("lender", 1).await?;
        t.expect_evicted(&["executor"])
    })
}

#[test]
fn a_count_that_cannot_be_read_is_named_and_the_pods_go_one_by_one() -> Result<()> {
    with_jobs(async |t| {
        t.queue(&Queue::new("a", 200)).await?;
        let spec =
            json!({"tfReplicaSpecs": {"Worker": {"replicas": -3, "template": template(100)}}});
        let job = submit(t, ("kubeflow.org/v1", "TFJob"), "faulty", spec).await?;
        make_set(t, &job, "worker", (REPLICA_TYPE, "worker"), 3, 100).await?;
        t.running("worker", 2).await?;
        t.waiting("worker", 1, "InsufficientQuota").await?;
        assert_says(
            &event(t, "OwnerNotRead").await?,
            &["faulty", "spec.tfReplicaSpecs.Worker.replicas is -3"],
        );
        Ok(())
    })
}
