//! The views of usage that are kept side by side.

use std::ops::BitOr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ledger {
    /// Running and stopping pods.
    Now,
    /// The state once everything under way has finished: running pods, places and held seats.
    Settled,
    /// `Settled`, plus the pods that began stopping after the oldest place was taken. Releases
    /// that respect it cannot starve that place.
    Guarded,
    /// `Settled`, plus what is withheld for blocked pods that must not be overtaken.
    Withheld,
    /// The part of `Settled` that will not end by itself.
    Lasting,
    /// The part of `Settled` that may never be preempted.
    Pinned,
}

impl Ledger {
    pub(super) const COUNT: usize = 6;
}

/// A set of ledgers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ledgers(u8);

impl Ledgers {
    /// `Settled` and the ledgers that build on it.
    pub fn settled() -> Self {
        Self::from(Ledger::Settled) | Ledger::Guarded | Ledger::Withheld
    }

    pub fn with_if(self, ledger: Ledger, condition: bool) -> Self {
        if condition { self | ledger } else { self }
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

impl BitOr<Ledger> for Ledgers {
    type Output = Self;

    fn bitor(self, ledger: Ledger) -> Self {
        Self(self.0 | Self::from(ledger).0)
    }
}
