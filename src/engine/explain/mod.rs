//! Why workloads wait, and what the queues hold. Waiting is a value with a reason, never an error.

mod averages;
mod census;
mod diagnosis;
mod drain;
mod eviction;
mod exposure;
mod members;
mod overlaps;
mod schedule;
mod summary;
mod text;
pub mod warnings;

pub use averages::Averages;
pub use diagnosis::{Diagnosis, Holder, Lack, Limit, Shortage, diagnose};
pub use eviction::eviction_message;
pub use exposure::{Exposure, Hazard, exposures};
pub use members::{PodState, PodView, WorkloadRef, views};
pub use overlaps::{KUEUE_EXCLUSION, Overlap, overlaps};
pub use schedule::Explainer;
pub use summary::summarize;
pub use text::explain;
