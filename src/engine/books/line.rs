//! The pods that wait in one ClusterQueue.
//!
//! Pods that ask for the same thing form a class. Where the first of a class is blocked the rest
//! are too, so a pass visits classes and its cost does not grow with the backlog.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use crate::engine::ids::{FixedMap, LocalId, MemberId};
use crate::engine::roster::Rank;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Alike {
        demand: u64,
        pods: u32,
        priority: i32,
        local: LocalId,
    },
    /// A gang or a child, whose fate says nothing about other pods.
    Alone(MemberId),
}

#[derive(Default, PartialEq)]
pub struct Line {
    classes: FixedMap<Class, BTreeSet<Rank>>,
    heads: BTreeSet<Rank>,
}

impl Line {
    pub(super) fn insert(&mut self, class: Class, rank: Rank) {
        let members = self.classes.entry(class).or_default();
        let head = members.first().copied();
        members.insert(rank);
        if head.is_none_or(|head| rank < head) {
            if let Some(head) = head {
                self.heads.remove(&head);
            }
            self.heads.insert(rank);
        }
    }

    pub(super) fn remove(&mut self, class: Class, rank: Rank) {
        let Some(members) = self.classes.get_mut(&class) else {
            return;
        };
        members.remove(&rank);
        if self.heads.remove(&rank) {
            self.heads.extend(members.first());
        }
        if members.is_empty() {
            self.classes.remove(&class);
        }
    }

    pub(super) fn head_of(&self, class: Class) -> Option<Rank> {
        self.classes.get(&class)?.first().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.heads.is_empty()
    }

    pub fn heads(&self) -> impl Iterator<Item = Rank> + '_ {
        self.heads.iter().copied()
    }

    /// The first class head behind `rank`, or the very first.
    pub fn head_after(&self, rank: Option<Rank>) -> Option<Rank> {
        let start = rank.map_or(Unbounded, Excluded);
        self.heads.range((start, Unbounded)).next().copied()
    }

    pub fn classmates_after(
        &self,
        class: Class,
        rank: Rank,
    ) -> impl DoubleEndedIterator<Item = Rank> + '_ {
        let members = self.classes.get(&class).into_iter();
        members.flat_map(move |members| members.range((Excluded(rank), Unbounded)).copied())
    }
}
