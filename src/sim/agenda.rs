//! Things to do at given times, in a fixed order.

use std::collections::BTreeMap;

use crate::api::Time;

#[derive(Clone)]
pub struct Agenda<T> {
    items: BTreeMap<(Time, u64), T>,
    added: u64,
}

impl<T> Default for Agenda<T> {
    fn default() -> Self {
        Self {
            items: BTreeMap::new(),
            added: 0,
        }
    }
}

impl<T> Agenda<T> {
    pub fn add(&mut self, at: Time, item: T) {
        self.added += 1;
        self.items.insert((at, self.added), item);
    }

    pub fn next_due(&self) -> Option<Time> {
        self.items.first_key_value().map(|((at, _), _)| *at)
    }

    pub fn pop_due(&mut self, now: Time) -> Option<T> {
        self.next_due().filter(|at| *at <= now)?;
        self.items.pop_first().map(|(_, item)| item)
    }

    pub fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.items.retain(|_, item| keep(item));
    }
}
