use super::*;
use crate::api::{Frameworks, PartRole};

fn pods(cpu: &str) -> Value {
    json!({"spec": {"containers": [{"resources": {"limits": {"cpu": cpu}}}]}})
}

fn shape(version: &str, kind: &str, object: Value) -> Arc<Shape> {
    let (frameworks, mut owner): (Frameworks, _) = ("all".parse().unwrap(), Owner::default());
    let description = frameworks.description(version, kind).unwrap();
    attach(
        description,
        &object,
        &as_written,
        &mut owner,
        &mut Vec::new(),
    );
    owner.shape.unwrap()
}

/// The stage of the set's pods, what starts together there, and the room that they may hold.
fn outline(shape: &Shape, set: &str) -> Value {
    let (part, room) = shape.part("", Some(&set.into())).unwrap();
    match part.role {
        PartRole::First => json!([part.gang, part.minimums, room]),
        role => json!([part.gang, role]),
    }
}

fn ray(group: Value) -> Value {
    let mut workers = json!({"groupName": "w", "template": pods("1")});
    json_patch::merge(&mut workers, &group);
    json!({"headGroupSpec": {"template": pods("1")}, "workerGroupSpecs": [workers]})
}

#[test]
fn a_ray_cluster_starts_with_its_least_workers_only_if_it_scales() {
    for (group, scales, workers) in [
        (json!({"replicas": 4, "minReplicas": 2}), false, json!(4)),
        (json!({"replicas": 4, "minReplicas": 2}), true, json!(2)),
        (
            json!({"replicas": 9, "maxReplicas": 3, "numOfHosts": 4}),
            false,
            json!(12),
        ),
        (
            json!({"minReplicas": 2, "maxReplicas": i32::MAX}),
            false,
            json!(2),
        ),
        (json!({"replicas": 4, "suspend": true}), false, json!(null)),
    ] {
        let mut spec = ray(group.clone());
        spec["enableInTreeAutoscaling"] = json!(scales);
        let cluster = shape("ray.io/v1", "RayCluster", json!({"spec": spec}));
        assert_eq!(outline(&cluster, "headgroup")[1]["w"], workers, "{group}");
    }
}

#[test]
fn a_ray_jobs_head_holds_room_for_a_submitter_if_there_is_one() {
    let room = json!({"cpu": "500m", "memory": "200Mi", "pods": "1"});
    for (mode, room) in [("K8sJobMode", room), ("HTTPMode", json!(null))] {
        let spec = json!({"submissionMode": mode, "rayClusterSpec": ray(json!({"replicas": 2}))});
        let job = shape("ray.io/v1", "RayJob", json!({"spec": spec}));
        assert_eq!(
            outline(&job, "headgroup"),
            json!(["/0", {"headgroup": 1, "w": 2}, room])
        );
    }
}

#[test]
fn a_job_set_is_cut_where_pods_must_end_or_need_other_nodes() {
    let job = |name: &str, template: Value, after: Value| json!({"name": name, "replicas": 2, "dependsOn": after, "template": {"spec": {"parallelism": 3, "completions": 2, "template": template}}});
    let after = |name: &str, status: &str| json!([{"name": name, "status": status}]);
    let gpus = json!({"spec": {"containers": [{"resources": {"limits": {"example.com/gpu": 1}}}]}});
    let jobs = [
        job("data", pods("1"), json!(null)),
        job("node", pods("2"), after("data", "Complete")),
        job("launcher", pods("1"), after("node", "Ready")),
        job("evaluator", gpus, after("node", "Ready")),
    ];
    let set = shape(
        "jobset.x-k8s.io/v1alpha2",
        "JobSet",
        json!({"spec": {"replicatedJobs": jobs}}),
    );
    assert_eq!(outline(&set, "data"), json!(["/0", {"data": 4}, null]));
    assert_eq!(
        outline(&set, "node"),
        json!(["/1", {"node": 4}, {"cpu": "4", "pods": "4"}])
    );
    assert_eq!(outline(&set, "launcher"), json!(["/1", "Later"]));
    assert_eq!(
        outline(&set, "evaluator"),
        json!(["/2", {"evaluator": 4}, null])
    );
}

#[test]
fn a_spark_driver_holds_room_for_executors_with_their_overhead() {
    for (language, memory, room) in [("Scala", "512m", "1792Mi"), ("Python", "5G", "14Gi")] {
        let executor = json!({"instances": 2, "cores": 2, "memory": memory});
        let spec = json!({"type": language, "driver": {}, "executor": executor});
        let application = shape(
            "sparkoperator.k8s.io/v1beta2",
            "SparkApplication",
            json!({"spec": spec}),
        );
        assert_eq!(
            outline(&application, "driver")[2],
            json!({"cpu": "4", "memory": room, "pods": "2"})
        );
    }
}

#[test]
fn what_cannot_be_admitted_whole_names_its_field() {
    let protected = json!({"metadata": {"annotations": {names::PREEMPTIBLE_ANNOTATION: "false"}}});
    for (group, expected) in [
        (
            json!({"replicas": -1}),
            "spec.workerGroupSpecs.0.replicas is -1; write a whole",
        ),
        (json!({"replicas": "2"}), "replicas is \"2\"; write"),
        (json!({"replicas": 1e30}), "replicas is 1e"),
        (
            json!({"replicas": u32::MAX, "numOfHosts": u32::MAX}),
            "spec.workerGroupSpecs.0 asks for",
        ),
        (json!({"replicas": 1000}), "1001 pods at once"),
        (
            json!({"groupName": null}),
            "spec.workerGroupSpecs.0.groupName is missing",
        ),
        (json!({"groupName": "HeadGroup"}), "a name of its own"),
        (
            json!({"template": null}),
            "spec.workerGroupSpecs.0.template is missing",
        ),
        (
            json!({"template": pods("lots")}),
            "in spec.workerGroupSpecs.0.template, ",
        ),
        (json!({"template": protected}), "differ in"),
    ] {
        let cluster = shape("ray.io/v1", "RayCluster", json!({"spec": ray(group)}));
        assert!(
            cluster
                .fault()
                .is_some_and(|fault| fault.to_string().contains(expected)),
            "{:?}",
            cluster.fault()
        );
        assert_eq!(cluster.part("", Some(&"headgroup".into())), None);
    }
    for (spec, expected) in [
        (json!({}), "is missing"),
        (json!({"tfReplicaSpecs": 3}), "is 3"),
    ] {
        let job = shape("kubeflow.org/v1", "TFJob", json!({"spec": spec}));
        assert!(
            job.fault()
                .unwrap()
                .what()
                .starts_with(&format!("spec.tfReplicaSpecs {expected}"))
        );
    }
}

#[test]
fn its_author_can_have_it_admitted_one_by_one() {
    let metadata = json!({"annotations": {names::GANG_ANNOTATION: "false"}});
    let cluster = shape(
        "ray.io/v1",
        "RayCluster",
        json!({"metadata": metadata, "spec": ray(json!({"replicas": 5000}))}),
    );
    assert_eq!(
        (cluster.fault(), cluster.part("", Some(&"w".into()))),
        (None, None)
    );
}
