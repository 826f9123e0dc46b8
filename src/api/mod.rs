//! Everything that is stored in a cluster: resource types, record formats and fixed names.

pub mod crds;
pub mod duration;
mod frameworks;
pub mod kueue;
pub mod names;
pub mod preemption;
mod problem;
mod quantity;
mod reservation;
mod table;
mod text;
mod time;
pub mod usage;

pub use frameworks::{Description, Frameworks, SUSPEND_FIELDS, SetDescription};
pub use problem::Problem;
pub use quantity::Quantity;
pub use reservation::{
    Assignment, History, JobRun, Overdraft, ParentShare, Part, PartRole, Reservation,
};
pub use table::{Labels, Resources, Table};
pub use text::is_unprintable;
pub use time::Time;

/// A name or UID. Cloning is cheap, and replicas share one copy.
pub type Name = std::sync::Arc<str>;

/// Of any list or map in a pod that podgate reads item by item.
pub const MAX_LIST_LEN: usize = 1000;
