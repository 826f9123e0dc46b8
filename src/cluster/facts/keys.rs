//! Finds the labels and annotations of podgate and of Kueue that have no effect where they stand.

use super::Metadata;
use crate::api::{Name, Problem, names};

const OWN_PREFIX: &str = "podgate.dev/";
/// Bounds the work and the Events that one object can cause.
const MAX_REMARKS: usize = 8;
/// Two slips of the finger.
const MAX_TYPOS: usize = 2;

/// A key that podgate does not act on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub key: Name,
    pub problem: Problem,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Pod,
    /// A Job's pod, or the template of one.
    JobPod,
    Job,
    /// Any other owner of pods.
    Owner,
    Namespace,
    ClusterQueue,
    Cohort,
    /// The other objects of the queue API.
    QueueObject,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Label,
    Annotation,
    Either,
}

/// With the words for them.
type Places = (&'static [Place], &'static str);

const PODS: Places = (&[Place::Pod, Place::JobPod], "a pod or a pod template");
const WORKLOADS: Places = (
    &[Place::Pod, Place::JobPod, Place::Job, Place::Owner],
    "a pod or its owner",
);
const JOBS: Places = (&[Place::Job, Place::JobPod], "a Job");
const CLUSTER_QUEUES: Places = (&[Place::ClusterQueue], "a ClusterQueue");
const QUEUES_AND_COHORTS: Places = (
    &[Place::ClusterQueue, Place::Cohort],
    "a ClusterQueue or a Cohort",
);
const NAMESPACES: Places = (
    &[
        Place::Namespace,
        Place::ClusterQueue,
        Place::Pod,
        Place::JobPod,
    ],
    "a namespace or a ClusterQueue",
);

/// Each key that users write, with its form and the places where it is read.
const READ: [(&str, Form, Places); 19] = [
    (names::MANAGED_LABEL, Form::Label, NAMESPACES),
    (names::QUEUE_LABEL, Form::Label, WORKLOADS),
    (names::PRIORITY_CLASS_LABEL, Form::Label, WORKLOADS),
    (names::MAX_EXEC_TIME_LABEL, Form::Label, WORKLOADS),
    (names::PREEMPTIBLE_ANNOTATION, Form::Either, WORKLOADS),
    (names::RESERVE_ANNOTATION, Form::Annotation, WORKLOADS),
    (names::PARENT, Form::Either, WORKLOADS),
    (names::GROUP_NAME, Form::Either, PODS),
    (names::GROUP_SIZE_ANNOTATION, Form::Annotation, PODS),
    (names::FAST_ADMISSION_ANNOTATION, Form::Either, PODS),
    (names::GANG_ANNOTATION, Form::Either, JOBS),
    (
        names::HOLD_ANNOTATION,
        Form::Either,
        (&[Place::Job], "the Job itself"),
    ),
    (
        names::MIN_PARALLELISM_ANNOTATION,
        Form::Annotation,
        (&[Place::Job], "the Job itself"),
    ),
    (names::ROLLOUT_ANNOTATION, Form::Annotation, CLUSTER_QUEUES),
    (names::RESIZE_ANNOTATION, Form::Annotation, CLUSTER_QUEUES),
    (
        names::MAX_BYPASS_ANNOTATION,
        Form::Annotation,
        CLUSTER_QUEUES,
    ),
    (
        names::MIN_RUN_TIME_ANNOTATION,
        Form::Annotation,
        QUEUES_AND_COHORTS,
    ),
    (
        names::ALLOWANCE_ANNOTATION,
        Form::Annotation,
        QUEUES_AND_COHORTS,
    ),
    (
        names::ADMISSION_MODE_ANNOTATION,
        Form::Annotation,
        (&[Place::Cohort], "a Cohort"),
    ),
];
const WRITTEN_BY_PODGATE: [&str; 4] = [
    names::RESERVATION_ANNOTATION,
    names::WAITING_ANNOTATION,
    names::SUSPENDED_ANNOTATION,
    names::MIGRATED_ANNOTATION,
];
/// Kueue's own bookkeeping, which stays on objects after a migration.
const WRITTEN_BY_KUEUE: [&str; 13] = [
    "cluster-queue-name",
    "is-group-workload",
    "job-owner-gvk",
    "job-owner-name",
    "job-uid",
    "local-queue-name",
    "managed",
    "multikueue-origin",
    "pod-suspending-parent",
    "podset",
    "role-hash",
    "stopping",
    "workload",
];

/// On a pod that Kueue gated for its StatefulSet or LeaderWorkerSet, Kueue wrote these too.
const WRITTEN_FOR_PARENT: [&str; 3] = [
    "pod-group-pod-index-label",
    "pod-group-serving",
    "prebuilt-workload-name",
];
const KUEUE_PARENT_ANNOTATION: &str = "kueue.x-k8s.io/pod-suspending-parent";

pub fn review(place: Place, metadata: &Metadata) -> Vec<Remark> {
    let has_parent = metadata.annotations.get(KUEUE_PARENT_ANNOTATION).is_some();
    let is_kueues = |key: &str| {
        has_parent
            && (key.strip_prefix(names::KUEUE_PREFIX))
                .is_some_and(|name| WRITTEN_FOR_PARENT.contains(&name))
    };
    let labels = metadata.labels.iter().map(|entry| (entry, Form::Label));
    let annotations = metadata
        .annotations
        .iter()
        .map(|entry| (entry, Form::Annotation));
    let remarks = labels
        .chain(annotations)
        .filter(|((key, _), _)| !is_kueues(key))
        .filter_map(|((key, value), form)| {
            let problem = judge(place, key, value, form)?;
            let lead = format!("the {} {key:.320} has no effect", form.name());
            Some(Remark {
                key: key.clone(),
                problem: problem.after(lead).at(key),
            })
        });
    remarks.take(MAX_REMARKS).collect()
}

fn judge(place: Place, key: &str, value: &str, form: Form) -> Option<Problem> {
    // Some of Kueue's features have a subdomain of their own.
    let kueues = (key.split_once(names::KUEUE_PREFIX))
        .and_then(|(sub, name)| (sub.is_empty() || sub.ends_with('.')).then_some(name));
    let is_meant = kueues.is_some() || key.starts_with(OWN_PREFIX) || key.starts_with("podgate.");
    if !is_meant
        || WRITTEN_BY_PODGATE.contains(&key)
        || kueues.is_some_and(|name| WRITTEN_BY_KUEUE.contains(&name))
    {
        return None;
    }
    let Some((_, wanted, (places, right_place))) = READ.iter().find(|known| known.0 == key) else {
        return Some(unknown(key, kueues));
    };
    let is_switch = [names::GANG_ANNOTATION, names::HOLD_ANNOTATION, names::MANAGED_LABEL].contains(&key)
        // On a pod itself, a wrong value is a fault, which keeps the pod waiting.
        || (key == names::PREEMPTIBLE_ANNOTATION && !PODS.0.contains(&place));
    if !places.contains(&place) {
        Some(Problem::new(" here", format!("put it on {right_place}")))
    } else if ![Form::Either, form].contains(wanted) {
        Some(Problem::new(
            format!(", since only the {} is read", wanted.name()),
            format!("make it one of the {}s", wanted.name()),
        ))
    } else if is_switch && !matches!(value, "true" | "false") {
        let third = (place == Place::Namespace).then_some(names::OBSERVE);
        (third != Some(value)).then(|| {
            let third = third
                .map(|third| format!(", or {third:?}"))
                .unwrap_or_default();
            Problem::new(
                format!(" with the value {:?}", format!("{value:.64}")),
                format!("write \"true\" or \"false\"{third}"),
            )
        })
    } else {
        None
    }
}

fn unknown(key: &str, kueues: Option<&str>) -> Problem {
    let name = |key: &str| {
        key.rsplit('/')
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase()
    };
    let distances = READ.iter().map(|known| {
        (
            strsim::damerau_levenshtein(&name(key), &name(known.0)),
            known.0,
        )
    });
    match (
        distances.min().filter(|nearest| nearest.0 <= MAX_TYPOS),
        kueues,
    ) {
        (Some((_, meant)), _) => {
            Problem::new(", since podgate does not know it", format!("write {meant}"))
        }
        (None, Some(name)) if name.starts_with("podset-") => Problem::new(
            ", since podgate does not place pods by topology",
            "use pod affinity instead",
        ),
        (None, Some(_)) => Problem::new(", since podgate lacks that feature of Kueue", "remove it"),
        (None, None) => Problem::new(", since podgate does not know it", "remove it"),
    }
}

impl Form {
    fn name(self) -> &'static str {
        match self {
            Self::Label => "label",
            Self::Annotation | Self::Either => "annotation",
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn remark(place: Place, field: &str, key: &str, value: &str) -> String {
        let metadata = Metadata::of(&json!({"metadata": {field: {key: value}}}).to_string());
        review(place, &metadata.unwrap())
            .iter()
            .map(|one| one.problem.to_string())
            .collect()
    }

    #[test]
    fn each_kind_of_mistake_names_its_way_out() {
        for (place, field, key, value, advice) in [
            (
                Place::Job,
                "annotations",
                "provreq.kueue.x-k8s.io/maxRunDurationSeconds",
                "600",
                "lacks that feature",
            ),
            (
                Place::Job,
                "annotations",
                "podgate.dev/preemptable",
                "false",
                "write podgate.dev/preemptible",
            ),
            (
                Place::Pod,
                "annotations",
                "podgate.io/gang",
                "true",
                "write podgate.dev/gang",
            ),
            (
                Place::Pod,
                "labels",
                "kueue.x-k8s.io/queue_name",
                "a",
                "write kueue.x-k8s.io/queue-name",
            ),
            (
                Place::Job,
                "annotations",
                names::QUEUE_LABEL,
                "a",
                "one of the labels",
            ),
            (
                Place::Owner,
                "annotations",
                names::ROLLOUT_ANNOTATION,
                "Swap",
                "on a ClusterQueue",
            ),
            (
                Place::Pod,
                "annotations",
                names::GANG_ANNOTATION,
                "true",
                "on a Job",
            ),
            (
                Place::Job,
                "annotations",
                names::HOLD_ANNOTATION,
                "yes\n",
                "\"yes\\n\"; write \"true\"",
            ),
            (
                Place::JobPod,
                "annotations",
                "kueue.x-k8s.io/podset-required-topology",
                "rack",
                "topology",
            ),
            (
                Place::Job,
                "annotations",
                "kueue.x-k8s.io/elastic-job",
                "true",
                "lacks that feature",
            ),
        ] {
            let text = remark(place, field, key, value);
            assert!(text.contains(key) && text.contains(advice), "{key}: {text}");
        }
    }

    #[test]
    fn what_is_read_or_is_nobodys_mistake_gets_no_remark() {
        for (place, field, key) in [
            (Place::JobPod, "annotations", names::GANG_ANNOTATION),
            (Place::Owner, "labels", names::PREEMPTIBLE_ANNOTATION),
            (Place::Pod, "labels", "kueue.x-k8s.io/managed"),
            (Place::Pod, "annotations", names::WAITING_ANNOTATION),
            (Place::Pod, "annotations", "example.com/gang"),
        ] {
            assert_eq!(remark(place, field, key, "true"), "", "{key}");
        }
    }
}
