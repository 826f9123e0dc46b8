//! Why pods wait. Waiting is a value with a reason, never an error.

mod diagnosis;
mod explain;
mod reason;
mod schedule;
mod survey;

pub use diagnosis::{Diagnosis, Holder, Protection, Shortage};
pub use reason::{Reason, Wait, printable};
pub use schedule::{Explained, Explainer};
pub use survey::{PodState, PodView, Survey, Workload};
