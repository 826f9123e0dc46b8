//! The queue resources, in Kueue's API group.
//!
//! There is no conversion webhook, so one type serves every version and holds both spellings of a
//! renamed field. The doc comments on fields become the descriptions in the CRDs.

mod cluster_queue;
mod cohort;
mod flavor;
mod local_queue;
mod priority_class;
mod quota;
mod schema;
mod status;

pub use cluster_queue::*;
pub use cohort::CohortSpec;
pub use flavor::ResourceFlavorSpec;
pub use local_queue::LocalQueueSpec;
pub use priority_class::WorkloadPriorityClass;
pub use quota::*;
pub use status::*;

pub const GROUP: &str = "kueue.x-k8s.io";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    ClusterQueue,
    Cohort,
    LocalQueue,
    ResourceFlavor,
    WorkloadPriorityClass,
}

impl Kind {
    pub const ALL: [Self; 5] = [
        Self::ClusterQueue,
        Self::Cohort,
        Self::LocalQueue,
        Self::ResourceFlavor,
        Self::WorkloadPriorityClass,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::ClusterQueue => "ClusterQueue",
            Self::Cohort => "Cohort",
            Self::LocalQueue => "LocalQueue",
            Self::ResourceFlavor => "ResourceFlavor",
            Self::WorkloadPriorityClass => "WorkloadPriorityClass",
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::ClusterQueue => "clusterqueues",
            Self::Cohort => "cohorts",
            Self::LocalQueue => "localqueues",
            Self::ResourceFlavor => "resourceflavors",
            Self::WorkloadPriorityClass => "workloadpriorityclasses",
        }
    }

    pub fn namespaced(self) -> bool {
        self == Self::LocalQueue
    }

    /// Newest first. The first is the one that is stored.
    pub fn versions(self) -> &'static [&'static str] {
        match self {
            Self::Cohort => &["v1beta2", "v1beta1", "v1alpha1"],
            _ => &["v1beta2", "v1beta1"],
        }
    }
}
