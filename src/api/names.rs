//! Every label, annotation and gate that podgate reads or writes.

pub const DEFAULT_NAMESPACE: &str = "podgate-system";
pub const FIELD_MANAGER: &str = "podgate";
/// Marks the objects that belong to podgate. Its value is `podgate`.
pub const APP_LABEL: &str = "app.kubernetes.io/name";

/// Opts a namespace in, and marks the pods that podgate accounts for. Its value is `true`.
pub const MANAGED_LABEL: &str = "podgate.dev/managed";
/// Its value on a namespace whose pods are only counted.
pub const OBSERVE: &str = "observe";
pub const GATE: &str = "podgate.dev/quota";

// Written by podgate on pods and Jobs.
pub const RESERVATION_ANNOTATION: &str = "podgate.dev/reservation";
pub const WAITING_ANNOTATION: &str = "podgate.dev/waiting";
/// The annotations that a new pod may not bring along.
pub const RECORD_ANNOTATIONS: [&str; 2] = [RESERVATION_ANNOTATION, WAITING_ANNOTATION];

/// On a Job that podgate has suspended. Nothing else tells such a Job from one that a person paused.
pub const SUSPENDED_ANNOTATION: &str = "podgate.dev/suspended";
/// Its value on a Job that waits for quota.
pub const QUEUED: &str = "Queued";
/// Its value on a Job that has used up its time.
pub const OUT_OF_TIME: &str = "MaxExecTimeExceeded";

/// On a `Preemption`, the flavors that are short for its victims' namespace, and until when.
pub const SHORT_FLAVORS_ANNOTATION: &str = "podgate.dev/short-flavors";

/// Set to `true` by `podgate migrate`. A gate cannot be added to a pod that exists, so on this pod
/// Kueue's gates stand for podgate's.
pub const MIGRATED_ANNOTATION: &str = "podgate.dev/migrated";

/// Begins the names of Kueue's gates and finalizers.
pub const KUEUE_PREFIX: &str = "kueue.x-k8s.io/";

// Written by users on pods and their owners.
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
pub const PRIORITY_CLASS_LABEL: &str = "kueue.x-k8s.io/priority-class";
pub const MAX_EXEC_TIME_LABEL: &str = "kueue.x-k8s.io/max-exec-time-seconds";
/// A label or an annotation.
pub const GROUP_NAME: &str = "kueue.x-k8s.io/pod-group-name";
pub const GROUP_SIZE_ANNOTATION: &str = "kueue.x-k8s.io/pod-group-total-count";
pub const FAST_ADMISSION_ANNOTATION: &str = "kueue.x-k8s.io/pod-group-fast-admission";
pub const GANG_ANNOTATION: &str = "podgate.dev/gang";
pub const HOLD_ANNOTATION: &str = "podgate.dev/hold";
pub const MIN_PARALLELISM_ANNOTATION: &str = "kueue.x-k8s.io/job-min-parallelism";
pub const PREEMPTIBLE_ANNOTATION: &str = "podgate.dev/preemptible";
pub const RESERVE_ANNOTATION: &str = "podgate.dev/reserve-for-children";
/// A label or an annotation that holds the parent pod's name.
pub const PARENT: &str = "podgate.dev/parent";
/// How actions-runner-controller's container hooks name their runner.
pub const RUNNER_POD_LABEL: &str = "runner-pod";

// Written for gang schedulers. Each names a PodGroup in the pod's namespace.
pub const COSCHEDULING_GROUP_LABEL: &str = "scheduling.x-k8s.io/pod-group";
pub const VOLCANO_GROUP_ANNOTATIONS: [&str; 2] = [
    "scheduling.k8s.io/group-name",
    "scheduling.volcano.sh/group-name",
];
/// Names a pod's entry in its Volcano PodGroup's `minTaskMember`.
pub const VOLCANO_TASK_LABEL: &str = "volcano.sh/task-spec";

// Written by Kubernetes.
/// The `spec.managedBy` of a Job that Kubernetes itself runs.
pub const JOB_CONTROLLER: &str = "kubernetes.io/job-controller";
pub const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";
/// Stands for `matchFields` on a node's name in a selector. No label can have this key.
pub const NODE_NAME_KEY: &str = ".metadata.name";
/// Followed by a DeviceClass's name, the resource that asks for its devices.
pub const DEVICE_CLASS_PREFIX: &str = "deviceclass.resource.kubernetes.io/";
pub const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";
pub const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";

// Written by administrators on ClusterQueues.
pub const ROLLOUT_ANNOTATION: &str = "podgate.dev/rollout";
pub const RESIZE_ANNOTATION: &str = "podgate.dev/resize";
pub const MAX_BYPASS_ANNOTATION: &str = "podgate.dev/max-bypass";

// Written by administrators on ClusterQueues and Cohorts.
pub const MIN_RUN_TIME_ANNOTATION: &str = "podgate.dev/min-run-time";
pub const ALLOWANCE_ANNOTATION: &str = "podgate.dev/allowance";
/// On a Cohort, what `spec.admissionScope.admissionMode` is on a ClusterQueue.
pub const ADMISSION_MODE_ANNOTATION: &str = "podgate.dev/admission-mode";

/// The LocalQueue and the WorkloadPriorityClass that stand in for a missing label.
pub const DEFAULT_NAME: &str = "default";
/// The resource that a queue covers to limit its number of pods.
pub const PODS_RESOURCE: &str = "pods";

/// Held by the replica that decides.
pub const LEASE: &str = "podgate";
/// On [`LEASE`], the leader's `--frameworks`, for the commands that predict its decisions.
pub const FRAMEWORKS_ANNOTATION: &str = "podgate.dev/frameworks";
/// On the Lease, whether the leader has these flags.
pub const FAIR_SHARING_ANNOTATION: &str = "podgate.dev/fair-sharing";
pub const REQUIRE_QUEUE_ANNOTATION: &str = "podgate.dev/require-queue";
/// On the Lease, the leader's `admissionFairSharing`.
pub const ADMISSION_SHARING_ANNOTATION: &str = "podgate.dev/admission-fair-sharing";
/// On [`LEASE`], why its holder does not decide.
pub const NOT_DECIDING_ANNOTATION: &str = "podgate.dev/not-deciding";
/// A ClusterRole with this label adds to the owners that podgate may read.
pub const OWNERS_ROLE_LABEL: &str = "podgate.dev/aggregate-to-owners";

// The webhook's objects.
/// The MutatingWebhookConfiguration, and the Service in front of the replicas.
pub const WEBHOOK_NAME: &str = "podgate";
pub const TLS_SECRET: &str = "podgate-webhook-tls";
/// On [`TLS_SECRET`], asks for a new CA.
pub const ROTATE_CA_ANNOTATION: &str = "podgate.dev/rotate-ca";
/// A label that sends the dry run of a Lease to the webhook, and the annotation that answers it.
pub const PROBE: &str = "podgate.dev/probe";

/// The namespaces that cannot opt in, given podgate's own.
pub fn exempt_namespaces(own: &str) -> [&str; 2] {
    ["kube-system", own]
}
/// On a LocalQueue. Its message gives tenants the quota of the ClusterQueue, which they may not read.
pub const QUOTA_CONDITION: &str = "HasQuota";
/// On a queue with an allowance above it. While it is false, its message says until when.
pub const ALLOWANCE_CONDITION: &str = "WithinAllowance";
/// On a ClusterQueue that has a checkpoint, so that the loss of that is noticed.
pub const RECORDED_CONDITION: &str = "UsageRecorded";
