//! Gives waiting pods a place in the settled ledger, and releases them once they fit now.

mod assess;
mod flavors;
mod grant;
mod pass;
mod places;
mod release;
mod stall;
mod tournament;

pub use assess::{Block, Leave, Offer, Verdict};
pub use stall::Stall;
