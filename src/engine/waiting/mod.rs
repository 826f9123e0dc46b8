//! Why pods wait. Waiting is a value with a reason, never an error.

mod diagnosis;
mod explain;
mod schedule;
mod survey;

pub use super::reason::{Reason, Wait, printable};
pub use diagnosis::{Diagnosis, Holder, Protection, Shortage};
pub use schedule::{Explained, Explainer};
pub use survey::{PodState, PodView, Survey, Workload};
