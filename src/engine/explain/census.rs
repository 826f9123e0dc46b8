//! The counts that a report shows. They are kept as members change, so a report reads no pod.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::summary::runs_uncharged;
use crate::api::{Name, Time};
use crate::engine::books::Position;
use crate::engine::ids::{Column, MemberId, QueueId};
use crate::engine::model::Model;
use crate::engine::quota::{Charge, Ledger, Ledgers};
use crate::engine::reason::Reason;
use crate::engine::report::Counts;
use crate::engine::roster::Kind;

#[derive(Default)]
pub struct Census {
    /// What each member was last counted as, so that it can be taken out again.
    counted: Column<Counted>,
    tallies: HashMap<Arc<Address>, Tally>,
    waiting: BTreeMap<Reason, u32>,
    uncharged: u32,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Address {
    pub namespace: Name,
    pub local_queue: Option<Name>,
    pub queue: Option<QueueId>,
}

#[derive(PartialEq)]
struct Counted {
    address: Arc<Address>,
    state: State,
    created_at: Time,
    /// `None` unless it waits.
    reason: Option<Reason>,
    charge: Option<Arc<Charge>>,
    ledgers: Ledgers,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    PendingPod,
    PendingJob,
    Placed,
    Admitted,
    Uncharged,
    Other,
}

/// Of the members at one address.
#[derive(Default, PartialEq)]
pub struct Tally {
    members: u32,
    counts: Counts,
    /// How many of those that wait were created when.
    ages: BTreeMap<Time, u32>,
    used: Charge,
    reserved: Charge,
}

impl Census {
    /// Brings these members up to date. `reason` gives what a waiting one was last told.
    pub fn recount(
        &mut self,
        model: &Model,
        members: &[MemberId],
        reason: impl Fn(MemberId) -> Reason,
    ) {
        // Those that are gone go first, since another may have the same slot by now.
        for &id in members.iter().filter(|id| model.roster.get(**id).is_none()) {
            self.replace(id, None);
        }
        for &id in members.iter().filter(|id| model.roster.get(**id).is_some()) {
            let counted = self.look_at(model, id, &reason);
            if self.counted.get(id) != Some(&counted) {
                self.replace(id, Some(counted));
            }
        }
    }

    fn look_at(&self, model: &Model, id: MemberId, reason: impl Fn(MemberId) -> Reason) -> Counted {
        let (member, entry) = (&model.roster[id], &model.books[id]);
        let address = Address {
            namespace: member.namespace().clone(),
            local_queue: member.local_queue().cloned(),
            queue: entry.queue,
        };
        let known = self.tallies.get_key_value(&address);
        let posting = model.books.posting(id);
        Counted {
            address: known.map_or_else(|| Arc::new(address), |known| known.0.clone()),
            state: State::of(model, id),
            created_at: member.fact().created_at,
            reason: (entry.position.is_waiting() && !member.is_further_set()).then(|| reason(id)),
            charge: posting.map(|posting| posting.charge.clone()),
            ledgers: posting.map(|posting| posting.ledgers).unwrap_or_default(),
        }
    }

    fn replace(&mut self, id: MemberId, new: Option<Counted>) {
        // In this order, a tally that the member stays in is not dropped in between.
        new.iter().for_each(|new| self.add(new, 1));
        if let Some(old) = self.counted.remove(id) {
            self.add(&old, -1);
        }
        new.into_iter().for_each(|new| self.counted.insert(id, new));
    }

    fn add(&mut self, one: &Counted, sign: i32) {
        let tally = self.tallies.entry(one.address.clone()).or_default();
        tally.add(one, sign);
        if tally.members == 0 {
            self.tallies.remove(&one.address);
        }
        if let Some(reason) = one.reason {
            shift_entry(&mut self.waiting, reason, sign);
        }
        shift(&mut self.uncharged, sign, one.state == State::Uncharged);
    }

    /// In no useful order.
    pub fn tallies(&self) -> impl Iterator<Item = (&Address, &Tally)> {
        (self.tallies.iter()).map(|(address, tally)| (&**address, tally))
    }

    pub fn waiting(&self) -> Vec<(Reason, u32)> {
        self.waiting.clone().into_iter().collect()
    }

    pub fn uncharged(&self) -> u32 {
        self.uncharged
    }

    #[cfg(test)]
    pub fn has_totals_of(&self, other: &Self) -> bool {
        (&self.tallies, &self.waiting, self.uncharged)
            == (&other.tallies, &other.waiting, other.uncharged)
    }
}

impl State {
    fn of(model: &Model, id: MemberId) -> Self {
        let (member, entry) = (&model.roster[id], &model.books[id]);
        let is_job = member.kind() == Kind::Job;
        match &entry.position {
            _ if member.is_further_set() => Self::Other,
            Position::Parked(wait) if wait.reason.is_dormant() => Self::Other,
            Position::Parked(_) | Position::InLine { .. } if is_job => Self::PendingJob,
            Position::Parked(_) | Position::InLine { .. } => Self::PendingPod,
            Position::Placed(_) => Self::Placed,
            _ if runs_uncharged(model, id) => Self::Uncharged,
            at if (at.is_running() || at.is_stopping()) && entry.queue.is_some() && !is_job => {
                Self::Admitted
            }
            _ => Self::Other,
        }
    }
}

impl Tally {
    fn add(&mut self, one: &Counted, sign: i32) {
        use State::{Admitted, PendingJob, PendingPod, Placed};
        let (counts, is) = (&mut self.counts, |states: &[State]| {
            states.contains(&one.state)
        });
        shift(&mut self.members, sign, true);
        shift(&mut counts.pending, sign, is(&[PendingPod, PendingJob]));
        shift(&mut counts.pending_jobs, sign, is(&[PendingJob]));
        shift(&mut counts.reserving, sign, is(&[Placed, Admitted]));
        shift(&mut counts.admitted, sign, is(&[Admitted]));
        if is(&[PendingPod, PendingJob, Placed]) {
            shift_entry(&mut self.ages, one.created_at, sign);
            counts.oldest_waiting = self.ages.keys().next().copied();
        }
        for (ledger, total) in [
            (Ledger::Now, &mut self.used),
            (Ledger::Settled, &mut self.reserved),
        ] {
            match one.charge.as_ref().filter(|_| one.ledgers.contains(ledger)) {
                Some(charge) if sign > 0 => total.add_all(charge),
                Some(charge) => total.remove_all(charge),
                None => {}
            }
        }
    }

    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// In the ledger Now.
    pub fn used(&self) -> &Charge {
        &self.used
    }

    /// In the settled ledger.
    pub fn reserved(&self) -> &Charge {
        &self.reserved
    }
}

fn shift(count: &mut u32, sign: i32, applies: bool) {
    *count = count.saturating_add_signed(sign * i32::from(applies));
}

fn shift_entry<K: Ord + Copy>(counts: &mut BTreeMap<K, u32>, key: K, sign: i32) {
    let count = counts.entry(key).or_default();
    shift(count, sign, true);
    if *count == 0 {
        counts.remove(&key);
    }
}
