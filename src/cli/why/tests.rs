//! One snapshot for each waiting reason, from objects as a cluster would store them.

use std::time::Duration;

use serde_json::{Value, json};

use super::account::{Scope, Why};
use crate::api::preemption::{Phase, PreemptionStatus};
use crate::api::{Frameworks, Time, names};
use crate::cli::live::Snapshot;
use crate::cli::shared::page::Page;
use crate::cli::shared::{Answer, ObjectId};
use crate::cluster::facts::{Kind, Object, Translator};
use crate::engine::effects::{Effect, Outcome, Record};
use crate::engine::facts::Fact;
use crate::engine::settings::{Kueue, ReadyTimeout, Settings};
use crate::engine::{Engine, Reason};

const START: &str = "1970-01-01T00:00:00Z";
const NOW: Time = Time(90_000);

struct Cluster {
    objects: Vec<Value>,
    records: Vec<Record>,
    settings: Settings,
}

fn object(version: &str, kind: &str, name: &str, rest: Value) -> Value {
    let metadata = json!({
        "name": name, "namespace": "team", "uid": name,
        "resourceVersion": "1", "creationTimestamp": START,
    });
    with(
        json!({"apiVersion": version, "kind": kind, "metadata": metadata}),
        rest,
    )
}

fn with(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

fn kueue(kind: &str, name: &str, spec: Value) -> Value {
    object("kueue.x-k8s.io/v1beta2", kind, name, json!({"spec": spec}))
}

fn queue(name: &str, cpu: u32, spec: Value) -> Value {
    let flavor = json!({"name": "nodes", "resources": [{"name": "cpu", "nominalQuota": cpu}]});
    let groups = json!([{"coveredResources": ["cpu"], "flavors": [flavor]}]);
    let base = json!({"namespaceSelector": {}, "resourceGroups": groups});
    kueue("ClusterQueue", name, with(base, spec))
}

fn gated(name: &str, cpu: u32) -> Value {
    let rest = json!({
        "metadata": {"labels": {names::MANAGED_LABEL: "true", "app": name}},
        "spec": {
            "schedulingGates": [{"name": names::GATE}],
            "containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}],
        },
    });
    object("v1", "Pod", name, rest)
}

fn running(name: &str, cpu: u32, queue: &str) -> Value {
    let grant =
        json!({"clusterQueue": queue, "localQueue": "default", "flavors": {"cpu": "nodes"}});
    let record = json!({"v": 1, "chargedTo": grant}).to_string();
    let pod = annotated(gated(name, cpu), names::RESERVATION_ANNOTATION, &record);
    let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    with(
        pod,
        json!({"spec": {"schedulingGates": null}, "status": status}),
    )
}

fn annotated(object: Value, key: &str, value: &str) -> Value {
    with(object, json!({"metadata": {"annotations": {key: value}}}))
}

fn labelled(object: Value, key: &str, value: &str) -> Value {
    with(object, json!({"metadata": {"labels": {key: value}}}))
}

fn owned(object: Value, kind: &str, name: &str) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": true});
    with(object, json!({"metadata": {"ownerReferences": [owner]}}))
}

fn urgent(pod: Value, priority: i32) -> Value {
    with(pod, json!({"spec": {"priority": priority}}))
}

fn translate(object: &Value) -> Object {
    let field = |name| object[name].as_str().unwrap();
    let kind = Kind::find(field("apiVersion"), field("kind")).unwrap();
    (Translator::new("").translate(kind, &object.to_string())).unwrap()
}

impl Cluster {
    /// The namespace's default queue leads to `main`, which has 4 CPUs.
    fn new(spec: Value, objects: impl IntoIterator<Item = Value>) -> Self {
        let namespace = object("v1", "Namespace", "team", json!({}));
        let base = [
            labelled(namespace, names::MANAGED_LABEL, "true"),
            kueue("ResourceFlavor", "nodes", json!({})),
            kueue("LocalQueue", "default", json!({"clusterQueue": "main"})),
            queue("main", 4, spec),
        ];
        Self {
            objects: base.into_iter().chain(objects).collect(),
            records: Vec::new(),
            settings: Settings::default(),
        }
    }

    fn facts(&self) -> Vec<Fact> {
        let records = self.records.iter().map(|r| Fact::Record(r.clone().into()));
        let facts = self.objects.iter().filter_map(|o| translate(o).fact);
        facts.chain(records).collect()
    }

    /// Stores the first preemption that a server would decide on.
    fn decided(mut self) -> Self {
        let (mut engine, then) = (Engine::new(self.settings.clone()), Time(80_000));
        (self.facts().into_iter()).for_each(|fact| _ = engine.handle(then, fact));
        engine.decide(then);
        while self.records.is_empty() {
            let request = engine.poll_request(then).expect("a record is saved");
            match request.effect {
                Effect::SaveRecord(record) => self.records.push(*record),
                _ => engine.answer(then, request.id, Outcome::Done),
            }
            engine.decide(then);
        }
        self
    }

    /// Replaces the objects that follow the first `kept` ones, after the preemption has ended.
    fn then(mut self, kept: usize, objects: impl IntoIterator<Item = Value>) -> Self {
        let record = &mut self.records[0];
        record.status = PreemptionStatus {
            phase: Phase::Fulfilled,
            finished_at: Some(NOW),
            waiting_seats: vec![record.spec.victims[0].pod.uid.clone()],
            spared: Vec::new(),
        };
        self.objects.splice(4 + kept.., objects);
        self
    }

    fn why(&self) -> Why {
        let pod = self
            .objects
            .iter()
            .find(|o| o["metadata"]["name"] == "pod" || o["kind"] == "Job");
        let snapshot = Snapshot::with_trials(self.facts(), &self.settings, NOW);
        let id = ObjectId::new(pod.unwrap()["kind"].as_str().unwrap(), "team", "pod");
        Why::new(&snapshot, Scope::Cluster, id, &translate(pod.unwrap()))
    }
}

fn suspended_job(frameworks: Frameworks, metadata: Value) -> Cluster {
    let template = json!({"spec": {"containers": gated("pod", 1)["spec"]["containers"]}});
    let rest = json!({"metadata": metadata, "spec": {"suspend": true, "parallelism": 2, "template": template}});
    let job = labelled(
        object("batch/v1", "Job", "train", rest),
        names::QUEUE_LABEL,
        "default",
    );
    let mut cluster = Cluster::new(json!({}), vec![job]);
    cluster.settings.frameworks = frameworks;
    cluster
}

fn node(name: &str, cpu: u32) -> Value {
    object(
        "v1",
        "Node",
        name,
        json!({"status": {"allocatable": {"cpu": cpu}}}),
    )
}

fn claiming(pod: Value) -> Value {
    with(
        pod,
        json!({"spec": {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpus"}]}}),
    )
}

fn cluster_where(reason: Reason) -> Cluster {
    let (pod, plain) = (gated("pod", 2), || json!({}));
    let full = || running("holder", 4, "main");
    let within = json!({"preemption": {"withinClusterQueue": "LowerPriority"}});
    let set = object(
        "apps/v1",
        "ReplicaSet",
        "web",
        json!({"spec": {"replicas": 1}}),
    );
    let replica = |pod| owned(pod, "ReplicaSet", "web");
    let (spec, objects) = match reason {
        Reason::KueueRunning => {
            let mut cluster = Cluster::new(plain(), [pod]);
            let sign = "the Deployment kueue-system/kueue has ready pods".into();
            cluster.settings.kueue = Some(Kueue {
                sign,
                ..Kueue::default()
            });
            return cluster;
        }
        Reason::FrameworkOff => return suspended_job(Frameworks::default(), json!({})),
        Reason::Paused => return suspended_job(Frameworks::jobs(), json!({"generation": 3})),
        Reason::Held => {
            return suspended_job(
                Frameworks::jobs(),
                json!({"annotations": {names::HOLD_ANNOTATION: "true"}}),
            );
        }
        Reason::TimeLimitExceeded => {
            return suspended_job(
                Frameworks::jobs(),
                json!({"annotations": {names::SUSPENDED_ANNOTATION: names::OUT_OF_TIME}}),
            );
        }
        Reason::NodeNotFound => {
            let pinned = json!({"spec": {"nodeSelector": {names::HOSTNAME_LABEL: "retired"}}});
            (plain(), vec![node("one", 8), with(pod, pinned)])
        }
        Reason::ResourceClaimNotFound => (plain(), vec![claiming(pod)]),
        Reason::DeviceClassNotFound => {
            let request = json!({"name": "gpu", "exactly": {"deviceClassName": "gpu.example.com"}});
            let spec = json!({"spec": {"devices": {"requests": [request]}}});
            let claim = object("resource.k8s.io/v1", "ResourceClaim", "gpus", spec);
            (plain(), vec![claim, claiming(pod)])
        }
        Reason::Pending => (plain(), vec![pod]),
        Reason::InvalidPod => (
            plain(),
            vec![annotated(pod, names::PREEMPTIBLE_ANNOTATION, "maybe")],
        ),
        Reason::OtherGate => {
            let gates = json!([{"name": names::GATE}, {"name": "example.com/wait"}]);
            (
                plain(),
                vec![with(pod, json!({"spec": {"schedulingGates": gates}}))],
            )
        }
        Reason::AwaitingLookUp => (plain(), vec![replica(pod)]),
        Reason::LocalQueueNotFound => (plain(), vec![labelled(pod, names::QUEUE_LABEL, "gpu")]),
        Reason::ClusterQueueNotFound => (
            plain(),
            vec![
                pod,
                kueue("LocalQueue", "default", json!({"clusterQueue": "mian"})),
            ],
        ),
        Reason::PriorityClassNotFound => (
            plain(),
            vec![labelled(pod, names::PRIORITY_CLASS_LABEL, "top")],
        ),
        Reason::QueueInactive => (json!({"stopPolicy": "Hold"}), vec![pod]),
        Reason::NamespaceNotSelected => (json!({"namespaceSelector": null}), vec![pod]),
        Reason::ResourceNotCovered => (
            plain(),
            vec![with(pod, json!({"spec": {"overhead": {"memory": "1Gi"}}}))],
        ),
        Reason::NoMatchingFlavor => {
            let taints = json!({"nodeTaints": [{"key": "spot", "effect": "NoSchedule"}]});
            (plain(), vec![pod, kueue("ResourceFlavor", "nodes", taints)])
        }
        Reason::ExceedsMaximumQuota => (plain(), vec![gated("pod", 9)]),
        Reason::InsufficientQuota => {
            let pods = [
                running("peer", 3, "main"),
                running("neighbour", 2, "other"),
                gated("earlier", 3),
                pod,
            ];
            let other = queue("other", 2, json!({"cohortName": "org"}));
            (
                with(within, json!({"cohortName": "org"})),
                pods.into_iter().chain([other]).collect(),
            )
        }
        Reason::NominalQuotaOnly => {
            let cohort = json!({"cohortName": "org"});
            let pod = annotated(gated("pod", 5), names::PREEMPTIBLE_ANNOTATION, "false");
            (cohort.clone(), vec![queue("other", 2, cohort), pod])
        }
        Reason::BlockedByBudget => {
            let spec = json!({"spec": {"selector": {"matchLabels": {"app": "holder"}}}});
            let budget = object("policy/v1", "PodDisruptionBudget", "keep", spec);
            (within, vec![full(), budget, urgent(pod, 9)])
        }
        Reason::NoPayback => {
            // Only a borrower is bound by its chain.
            let borrow = json!({"reclaimWithinCohort": "Any", "borrowWithinCohort": {"policy": "LowerPriority"}});
            let borrower = with(within, json!({"cohortName": "org", "preemption": borrow}));
            let kept = [
                set,
                queue("main", 0, borrower),
                queue("lender", 4, json!({"cohortName": "org"})),
            ];
            let before = [
                replica(running("old", 4, "main")),
                urgent(gated("winner", 4), 5),
            ];
            let after = [
                running("winner", 4, "main"),
                urgent(replica(gated("pod", 4)), 9),
            ];
            return Cluster::new(plain(), kept.into_iter().chain(before))
                .decided()
                .then(3, after);
        }
        Reason::AllowanceSpent => {
            let main = annotated(
                queue("main", 4, plain()),
                names::ALLOWANCE_ANNOTATION,
                "cpu=10m per week",
            );
            (plain(), vec![main, running("holder", 1, "main"), pod])
        }
        Reason::AwaitingMinRunTime => {
            let main = annotated(
                queue("main", 4, within),
                names::MIN_RUN_TIME_ANNOTATION,
                "10m",
            );
            (plain(), vec![main, full(), urgent(pod, 9)])
        }
        Reason::WouldBeDisplaced => {
            let borrow = json!({"reclaimWithinCohort": "Any", "borrowWithinCohort": {"policy": "LowerPriority"}});
            let rival = with(within, json!({"cohortName": "org", "preemption": borrow}));
            let earlier = labelled(urgent(gated("earlier", 6), 9), names::QUEUE_LABEL, "rival");
            let local = kueue("LocalQueue", "rival", json!({"clusterQueue": "rival"}));
            (
                rival.clone(),
                vec![
                    queue("rival", 4, rival),
                    local,
                    full(),
                    earlier,
                    urgent(gated("pod", 8), 5),
                ],
            )
        }
        Reason::BehindEarlierPod => {
            let pods = vec![running("holder", 2, "main"), gated("earlier", 3), pod];
            (json!({"queueingStrategy": "StrictFIFO"}), pods)
        }
        Reason::AwaitingStoppingPods => {
            return Cluster::new(within, [full(), urgent(pod, 9)]).decided();
        }
        Reason::GangIncomplete => {
            let member = labelled(pod, names::GROUP_NAME, "ring");
            (
                plain(),
                vec![annotated(member, names::GROUP_SIZE_ANNOTATION, "3")],
            )
        }
        Reason::RolloutDeadlock => {
            let revision = |name, number| {
                let set = object("apps/v1", "ReplicaSet", name, json!({}));
                annotated(
                    owned(set, "Deployment", "shop"),
                    "deployment.kubernetes.io/revision",
                    number,
                )
            };
            let deployment = object("apps/v1", "Deployment", "shop", json!({}));
            let pods = [
                owned(full(), "ReplicaSet", "v1"),
                owned(pod, "ReplicaSet", "v2"),
            ];
            (
                plain(),
                [deployment, revision("v1", "1"), revision("v2", "2")]
                    .into_iter()
                    .chain(pods)
                    .collect(),
            )
        }
        Reason::ParentDeadlock => (
            plain(),
            vec![full(), labelled(pod, names::PARENT, "holder")],
        ),
        Reason::ReleaseRefused => {
            let text = "ReleaseRefused: the API server refused: pods are frozen";
            (
                plain(),
                vec![annotated(pod, names::WAITING_ANNOTATION, text)],
            )
        }
        Reason::ReadyBackoff => {
            let unready = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
            let old = with(replica(running("old", 2, "main")), unready);
            let mut cluster = Cluster::new(plain(), [set, old]);
            cluster.settings.ready_timeout = Some(ReadyTimeout {
                timeout: Duration::from_secs(60),
                backoff_base: Duration::from_secs(60),
                backoff_max: Duration::from_secs(600),
                backoff_limit: None,
                keep_place: true,
            });
            return cluster.decided().then(1, [replica(pod)]);
        }
    };
    Cluster::new(spec, objects)
}

#[test]
fn each_reason_is_explained() {
    use Reason::*;
    let mut all = String::new();
    for reason in [
        Pending,
        InvalidPod,
        OtherGate,
        AwaitingLookUp,
        LocalQueueNotFound,
        ClusterQueueNotFound,
        PriorityClassNotFound,
        QueueInactive,
        NamespaceNotSelected,
        ResourceNotCovered,
        NoMatchingFlavor,
        ExceedsMaximumQuota,
        InsufficientQuota,
        NominalQuotaOnly,
        BlockedByBudget,
        NoPayback,
        WouldBeDisplaced,
        BehindEarlierPod,
        AwaitingStoppingPods,
        GangIncomplete,
        RolloutDeadlock,
        ParentDeadlock,
        ReleaseRefused,
        ReadyBackoff,
        FrameworkOff,
        Paused,
        Held,
        TimeLimitExceeded,
        NodeNotFound,
        ResourceClaimNotFound,
        DeviceClassNotFound,
        KueueRunning,
        AllowanceSpent,
        AwaitingMinRunTime,
    ] {
        let why = cluster_where(reason).why();
        let wait = why.pods[0].wait.as_ref().unwrap();
        assert_eq!(wait.reason, format!("{reason:?}"), "{}", wait.message);
        assert!(!wait.remedies.is_empty(), "{reason:?} has no way out");
        let mut page = Page::default();
        why.render(&mut page);
        all += &format!("{}\n{}\n", "=".repeat(80), page.into_text());
    }
    insta::assert_snapshot!(all);
}

#[test]
fn a_released_pod_without_a_node_is_explained() {
    let failure = json!({"type": "PodScheduled", "reason": "Unschedulable", "message": "2 Insufficient cpu."});
    let pod = with(
        running("pod", 4, "main"),
        json!({"status": {"phase": "Pending", "conditions": [failure]}}),
    );
    let mut page = Page::default();
    (Cluster::new(json!({}), [pod, node("one", 2), node("two", 3)]).why()).render(&mut page);
    insta::assert_snapshot!(page.into_text());
}

#[test]
fn json_keeps_its_fields() {
    let why = cluster_where(Reason::NoPayback).why();
    insta::assert_snapshot!(serde_json::to_string_pretty(&why).unwrap());
}

#[test]
fn what_a_new_engine_would_do_is_not_shown_as_done() {
    let cluster = cluster_where(Reason::Pending);
    let snapshot = Snapshot::take(cluster.facts(), &cluster.settings, NOW);
    let queue = &snapshot.survey.report.cluster_queues[0];
    assert_eq!((queue.counts.pending, queue.usage[0].used.millis()), (1, 0));
}
