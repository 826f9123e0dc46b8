//! The record that a release leaves on a pod or a Job, as JSON in one annotation.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Labels, Name, Resources, Table, Time};

const FORMAT_VERSION: u32 = 1;

/// What a pod was granted. It also freezes what a tenant could otherwise edit after the release.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reservation {
    /// Absent for a pod that had no queue and was released uncharged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub charged_to: Option<Arc<Assignment>>,
    pub released_at: Time,
    /// Stands in for the pod's WorkloadPriorityClass once that is deleted.
    pub priority: i32,
    pub history: History,
    /// The displaced pod whose seat this one took, as `sequence/UID`. It ends that seat's chain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<Name>,
    /// The pod was already running when podgate first saw it.
    #[serde(skip_serializing_if = "is_default")]
    pub adopted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overdraft: Option<Box<Overdraft>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_parent: Option<Box<ParentShare>>,
    /// On a Job that is admitted whole, and on its pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<Box<JobRun>>,
    /// On a job that starts with several pod sets: where those after the first are charged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub further_sets: Option<Arc<Vec<Arc<Assignment>>>>,
    /// On a pod of a job whose kind has a description.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<Box<Part>>,
    /// The labels that came from owners which only `--frameworks` makes podgate read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inherited: Option<Box<Labels>>,
    /// The flavors that were short for the pod's namespace, and until when.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub short_flavors: Option<Box<Table<Time>>>,
}

/// Where a pod is charged.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Assignment {
    pub cluster_queue: Name,
    pub local_queue: Name,
    /// Keeps the charge in its tree if the ClusterQueue is deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cohort: Option<Name>,
    /// The flavor of each resource.
    pub flavors: Table<Name>,
    #[serde(skip_serializing_if = "Table::is_empty")]
    pub reserved_for_children: Resources,
    /// What the pod's own claims asked for. It counts until they have their devices.
    #[serde(skip_serializing_if = "Table::is_empty")]
    pub devices: Resources,
    #[serde(skip_serializing_if = "is_default")]
    pub never_preempt: bool,
}

/// What a seat remembers from one pod to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct History {
    /// The seat's place in line: among equal priorities, earlier goes first.
    pub queued_at: Time,
    /// How often the seat's pods have been evicted.
    #[serde(skip_serializing_if = "is_default")]
    pub evictions: u32,
    /// How many of those evictions, in a row, were for not becoming ready.
    #[serde(skip_serializing_if = "is_default")]
    pub ready_timeouts: u32,
}

/// A surge pod's loan against the old replica that it is about to replace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Overdraft {
    pub until: Time,
    /// The part of the pod's request that is not charged while the loan lasts.
    pub amounts: Resources,
}

/// The part of a child's request that its parent has reserved, and pays for while it runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ParentShare {
    /// The parent's UID.
    pub parent: Name,
    pub amounts: Resources,
}

/// One stretch of a Job's life, from one suspension to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobRun {
    /// How many pods were admitted together.
    #[serde(skip_serializing_if = "is_default")]
    pub quorum: u32,
    /// When the time limit would have begun to run had the Job never been suspended. On a
    /// suspended Job, `released_at` is when it stopped running.
    pub started_at: Time,
    /// On the Job, the `metadata.generation` that it had while it waited for this run.
    #[serde(skip_serializing_if = "is_default")]
    pub generation: i64,
}

/// What a pod is to one stage of its job.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Part {
    /// Names the stage within the namespace.
    pub gang: Name,
    pub set: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub role: PartRole,
    /// How many pods of each set start together.
    #[serde(skip_serializing_if = "Table::is_empty")]
    pub minimums: Table<u32>,
    /// What an anchor was released with, once it has given some back.
    #[serde(skip_serializing_if = "Table::is_empty")]
    pub first_room: Resources,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PartRole {
    /// It exists before anything of its stage runs.
    #[default]
    First,
    /// The one of those that holds room for the later pods.
    Anchor,
    /// It is made once others run.
    Later,
    /// The same, and another pod will need its room after it.
    LaterInWaves,
}

impl PartRole {
    pub fn is_later(self) -> bool {
        matches!(self, Self::Later | Self::LaterInWaves)
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<R> {
    v: u32,
    #[serde(flatten)]
    reservation: R,
}

impl Reservation {
    pub fn in_flavors(&self, flavors: Table<Name>) -> Self {
        let mut moved = self.clone();
        if let Some(granted) = &mut moved.charged_to {
            Arc::make_mut(granted).flavors = flavors;
        }
        moved
    }

    pub fn to_annotation(&self) -> String {
        let versioned = Versioned {
            v: FORMAT_VERSION,
            reservation: self,
        };
        serde_json::to_string(&versioned).expect("all keys are strings")
    }

    /// `None` if the text is no record of a known format. Such a pod is adopted afresh.
    pub fn from_annotation(text: &str) -> Option<Self> {
        let versioned: Versioned<Self> = serde_json::from_str(text).ok()?;
        (versioned.v == FORMAT_VERSION).then_some(versioned.reservation)
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stored on pods by released versions: this text must always open whole.
    const FORMAT_1: &str = r#"{"v":1,"chargedTo":{"clusterQueue":"ci","localQueue":"runners","cohort":"org","flavors":{"cpu":"spot"},"reservedForChildren":{"cpu":"200m"},"neverPreempt":true},"releasedAt":"2026-01-02T03:04:05.678Z","priority":70,"history":{"queuedAt":"2026-01-02T03:00:00Z","evictions":2,"readyTimeouts":1},"replaces":"17/4be1","adopted":true,"overdraft":{"until":"2026-01-02T03:14:05Z","amounts":{"cpu":"1"}},"fromParent":{"parent":"77c0","amounts":{"cpu":"50m"}}}"#;

    #[test]
    fn format_1_opens_whole() {
        let reservation = Reservation::from_annotation(FORMAT_1).unwrap();
        assert_eq!(reservation.to_annotation(), FORMAT_1);
    }

    #[test]
    fn a_jobs_record_opens_whole() {
        let text = r#"{"v":1,"releasedAt":"2026-01-02T03:04:05Z","priority":0,"history":{"queuedAt":"2026-01-02T03:00:00Z"},"job":{"quorum":8,"startedAt":"2026-01-02T03:01:00Z","generation":3},"inherited":{"kueue.x-k8s.io/queue-name":"a"}}"#;
        assert_eq!(
            Reservation::from_annotation(text).unwrap().to_annotation(),
            text
        );
    }

    #[test]
    fn a_record_with_several_sets_opens_whole() {
        let text = r#"{"v":1,"releasedAt":"2026-01-02T03:04:05Z","priority":0,"history":{"queuedAt":"2026-01-02T03:00:00Z"},"furtherSets":[{"clusterQueue":"a","localQueue":"a","flavors":{"cpu":"spot"}}]}"#;
        assert_eq!(
            Reservation::from_annotation(text).unwrap().to_annotation(),
            text
        );
    }

    #[test]
    fn a_record_with_devices_opens_whole() {
        let text = r#"{"v":1,"chargedTo":{"clusterQueue":"a","localQueue":"a","flavors":{"gpu":"spot"},"devices":{"gpu":"2"}},"releasedAt":"2026-01-02T03:04:05Z","priority":0,"history":{"queuedAt":"2026-01-02T03:00:00Z"},"shortFlavors":{"reserved":"2026-01-02T03:15:00Z"}}"#;
        assert_eq!(
            Reservation::from_annotation(text).unwrap().to_annotation(),
            text
        );
    }

    #[test]
    fn a_record_with_a_part_opens_whole() {
        let text = r#"{"v":1,"releasedAt":"2026-01-02T03:04:05Z","priority":0,"history":{"queuedAt":"2026-01-02T03:00:00Z"},"part":{"gang":"77c0/0","set":"headgroup","role":"Anchor","minimums":{"headgroup":1,"small":4},"firstRoom":{"cpu":"1"}}}"#;
        assert_eq!(
            Reservation::from_annotation(text).unwrap().to_annotation(),
            text
        );
    }

    #[test]
    fn other_text_is_no_record() {
        for text in ["", "{}", "[]", r#"{"v":2}"#, r#"{"v":1,"priority":"high"}"#] {
            assert_eq!(Reservation::from_annotation(text), None, "{text}");
        }
    }
}
