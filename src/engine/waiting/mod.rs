//! Why pods wait.

mod reason;

pub use reason::Reason;
