//! The views of usage that are kept side by side.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ledger {
    /// Running and stopping pods.
    Now,
    /// The state once everything under way has finished: running pods, places and room.
    Settled,
    /// The part of `Settled` that will not end by itself.
    Lasting,
}

impl Ledger {
    pub(super) const COUNT: usize = 3;
}

/// A set of ledgers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ledgers(u8);

impl Ledgers {
    pub fn with_if(self, ledger: Ledger, condition: bool) -> Self {
        Self(self.0 | u8::from(condition) << ledger as u8)
    }

    pub fn contains(self, ledger: Ledger) -> bool {
        self.0 & Self::from(ledger).0 != 0
    }

    pub(super) fn indexes(self) -> impl Iterator<Item = usize> {
        (0..Ledger::COUNT).filter(move |index| self.0 & (1 << index) != 0)
    }
}

impl From<Ledger> for Ledgers {
    fn from(ledger: Ledger) -> Self {
        Self(1 << ledger as u8)
    }
}
