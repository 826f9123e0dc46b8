//! Quota arithmetic over a forest of cohorts and queues. It knows amounts, not pods.

mod charge;
mod forest;
mod ledger;
mod share;
#[cfg(test)]
mod tests;

pub use charge::{Charge, Pair, Pairs};
pub use forest::{Forest, NodeId};
pub use ledger::{Ledger, Ledgers};
pub use share::Share;
