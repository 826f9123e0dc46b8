//! Why pods wait. Waiting is a value with a reason, never an error.

mod explain;
mod reason;
mod schedule;

pub use reason::{Reason, Wait, printable};
pub use schedule::{Explained, Explainer};
