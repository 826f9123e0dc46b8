//! What ties pods together: replicas of one owner, gangs, parents and children.

mod children;
mod gangs;
mod holds;
mod rollouts;
mod seats;

pub use gangs::Gang;
pub use gangs::MAX_GANG_SIZE;
pub use holds::{HoldId, Holds};
pub use seats::{Departure, Family, Ticket};
