//! The pods of one owner, and the seats that it has yet to fill.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::seats::Vacancy;
use super::{Identity, Kind, Member, Role};
use crate::engine::facts::OwnerKind;
use crate::engine::ids::{MemberId, file};

#[derive(Default, PartialEq)]
pub struct Replicas {
    pub(super) kind: OwnerKind,
    members: BTreeSet<MemberId>,
    /// By index, then the newest revision first.
    waiting: BTreeSet<(Option<u32>, Reverse<u64>, MemberId)>,
    holding: u32,
    /// How many of those each revision of a Deployment has, oldest first.
    revisions: Vec<(u64, u32)>,
    /// Pods that the owner counts as replicas.
    pub(super) present: u32,
    seats: BTreeSet<MemberId>,
    pub(super) vacancies: Vec<Vacancy>,
}

impl Replicas {
    pub(super) fn file(&mut self, id: MemberId, member: &Member, own: &Identity, present: bool) {
        if member.kind == Kind::Seat {
            return file(&mut self.seats, id, present);
        }
        self.kind = own.kind.unwrap_or_default();
        file(&mut self.members, id, present);
        if member.departed {
            return;
        }
        let step = if present { 1 } else { -1 };
        let step = if member.kind == Kind::Pod { step } else { 0 };
        self.present = self.present.saturating_add_signed(step);
        match member.role {
            Role::Waiting => {
                let entry = (own.index, Reverse(own.revision), id);
                file(&mut self.waiting, entry, present);
            }
            Role::Placed | Role::Running => {
                self.holding = self.holding.saturating_add_signed(step);
                if own.revision > 0 {
                    self.count_revision(own.revision, step);
                }
            }
            Role::Idle | Role::Stopping => {}
        }
    }

    fn count_revision(&mut self, revision: u64, step: i32) {
        match self
            .revisions
            .binary_search_by_key(&revision, |entry| entry.0)
        {
            Ok(index) => {
                self.revisions[index].1 = self.revisions[index].1.saturating_add_signed(step)
            }
            Err(index) => self.revisions.insert(index, (revision, step.max(0) as u32)),
        }
        self.revisions.retain(|entry| entry.1 > 0);
    }

    /// Whether a pod waits while one of an older revision holds quota.
    pub(super) fn is_rolling(&self) -> bool {
        let (oldest, newest) = (self.revisions.first(), self.waiting.first());
        oldest
            .zip(newest)
            .is_some_and(|(oldest, newest)| oldest.0 < newest.1.0)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.members.is_empty() && self.vacancies.is_empty() && self.seats.is_empty()
    }

    pub fn members(&self) -> impl Iterator<Item = MemberId> + '_ {
        self.members.iter().copied()
    }

    /// The seats whose quota is held, oldest first.
    pub fn held_seats(&self) -> impl Iterator<Item = MemberId> + '_ {
        self.seats.iter().copied()
    }

    /// How many pods have neither ended nor begun to be deleted.
    pub fn present(&self) -> u32 {
        self.present
    }

    /// How many are placed or run, and are charged.
    pub fn holding(&self) -> u32 {
        self.holding
    }

    pub fn waiting(&self) -> impl Iterator<Item = MemberId> + '_ {
        self.waiting.iter().map(|entry| entry.2)
    }

    pub fn waiting_at(&self, index: Option<u32>) -> impl DoubleEndedIterator<Item = MemberId> + '_ {
        let range = (index, Reverse(u64::MAX), MemberId::MIN)..=(index, Reverse(0), MemberId::MAX);
        self.waiting.range(range).map(|entry| entry.2)
    }
}
