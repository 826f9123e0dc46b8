//! Quota arithmetic over one tree of cohorts and queues. It knows amounts, not pods.

mod charge;
mod ledger;
mod share;
#[cfg(test)]
mod tests;
mod tree;
mod trial;

pub use charge::{Charge, Pair, Pairs};
pub use ledger::{Ledger, Ledgers};
pub use share::Share;
pub use tree::{Overdraft, Tree};
pub use trial::{Changes, Trial};
