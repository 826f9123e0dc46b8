//! The closed set of causes. A waiting annotation reads `Reason: sentence`.

/// The variants' names appear in annotations and metrics, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    /// The pod has waited too briefly to have been given a reason.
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
    BehindEarlierPod,
    AwaitingStoppingPods,
    GangIncomplete,
    RolloutDeadlock,
    ParentDeadlock,
    ReleaseRefused,
    ReadyBackoff,
}
