//! The closed set of causes. A waiting annotation reads `Reason: sentence`.

use std::fmt;

use crate::api::{Problem, is_unprintable};

pub const MAX_QUOTED_CHARS: usize = 400;
/// Of the waiting annotation. A pod must leave room for it.
pub const MAX_REASON_BYTES: usize = 2048;

/// The variants' names appear in annotations and metrics, so they never change.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::Display,
    strum::EnumString,
)]
pub enum Reason {
    /// The pod has waited too briefly to have been given a reason.
    #[default]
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
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    pub reason: Reason,
    pub problem: Problem,
    /// No freed quota would help: only an edit can end the wait.
    pub is_endless: bool,
}

impl Reason {
    /// Whether only an edit of the workload or of the queues can end the wait.
    pub fn needs_an_edit(self) -> bool {
        matches!(
            self,
            Self::InvalidPod
                | Self::LocalQueueNotFound
                | Self::ClusterQueueNotFound
                | Self::PriorityClassNotFound
                | Self::NamespaceNotSelected
                | Self::ResourceNotCovered
                | Self::NoMatchingFlavor
                | Self::ExceedsMaximumQuota
                | Self::FrameworkOff
                | Self::TimeLimitExceeded
        )
    }

    /// Whether the workload does not even ask for quota, and so is no part of a backlog.
    pub fn is_dormant(self) -> bool {
        matches!(
            self,
            Self::FrameworkOff | Self::Paused | Self::Held | Self::TimeLimitExceeded
        )
    }
}

impl Wait {
    /// See [`stored_refusal`].
    pub fn refused(message: &str) -> Self {
        let lead = "the API server refused to remove the gate, and podgate keeps trying";
        Self::new(Reason::ReleaseRefused, format!("{lead}: {message}"))
    }

    pub fn new(reason: Reason, problem: impl Into<Problem>) -> Self {
        Self {
            reason,
            problem: problem.into(),
            is_endless: false,
        }
    }

    /// Parts of the text are a tenant's.
    pub fn annotation(&self) -> String {
        let mut text = self.to_string().replace(is_unprintable, " ");
        text.truncate(text.floor_char_boundary(MAX_REASON_BYTES));
        text
    }

    /// Whether an annotation already gives this cause. Figures change all the time and are left
    /// out of the comparison, except for a gang's, which are its cause.
    pub fn is_told_by(&self, annotation: &str) -> bool {
        let is_word = |token: &&str| {
            self.reason == Reason::GangIncomplete
                || !token
                    .trim_start_matches('(')
                    .starts_with(|c: char| c.is_ascii_digit())
        };
        self.annotation()
            .split(' ')
            .filter(is_word)
            .eq(annotation.split(' ').filter(is_word))
    }
}

/// The waiting annotation, read back. Its form is a stored one.
#[derive(Clone, Copy)]
pub struct Recorded<'a> {
    /// A newer server may write one that this build does not know.
    pub name: &'a str,
    pub sentence: &'a str,
}

impl<'a> Recorded<'a> {
    pub fn read(annotation: &'a str) -> Self {
        let (name, sentence) = annotation.split_once(": ").unwrap_or((annotation, ""));
        Self { name, sentence }
    }

    pub fn reason(self) -> Option<Reason> {
        self.name.parse().ok()
    }
}

/// A refusal outlives a restart in the waiting annotation, so that the pod does not evict anybody
/// a second time. It is stored as `ReleaseRefused: lead: message`.
pub fn stored_refusal(annotation: &str) -> Option<&str> {
    let recorded = Recorded::read(annotation);
    (recorded.reason() == Some(Reason::ReleaseRefused))
        .then(|| Recorded::read(recorded.sentence).sentence)
}

/// Whether only a pod that has a queue can have been given this annotation.
pub fn implies_queue(annotation: &str) -> bool {
    !matches!(
        Recorded::read(annotation).reason(),
        Some(Reason::AwaitingLookUp | Reason::ReleaseRefused | Reason::InvalidPod)
    )
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.reason, self.problem)
    }
}

/// Makes somebody else's message fit for an annotation and a terminal.
pub fn printable(text: &str) -> String {
    let blanked = text
        .chars()
        .map(|c| if is_unprintable(c) { ' ' } else { c });
    blanked.take(MAX_QUOTED_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_figure_is_not_a_new_cause() {
        let wait = Wait::new(Reason::InsufficientQuota, "needs 2 cpu in a1");
        assert!(wait.is_told_by("InsufficientQuota: needs 500m cpu in a1"));
        assert!(!wait.is_told_by("InsufficientQuota: needs 2 cpu in a2"));
        assert!(!wait.is_told_by("InsufficientQuota: needs 2 memory in a1"));
    }

    #[test]
    fn a_released_refusal_is_read_back() {
        let stored = "ReleaseRefused: the API server refused to remove the gate, and podgate keeps trying: no: never";
        assert_eq!(stored_refusal(stored), Some("no: never"));
        assert_eq!(Wait::refused("no: never").to_string(), stored);
    }

    #[test]
    fn a_gangs_count_is_its_cause() {
        assert!(!Wait::new(Reason::GangIncomplete, "2 of 3").is_told_by("GangIncomplete: 1 of 3"));
    }
}
