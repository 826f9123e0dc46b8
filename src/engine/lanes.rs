//! Work that takes turns, so that no tenant's burst or trouble holds up another's.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;

use super::ids::{FixedMap, QueueId};

/// What shares a bound on requests in flight: as a rule, a namespace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tenant(u64);

/// Within a tenant, ClusterQueues take turns too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Lane {
    pub tenant: Tenant,
    pub queue: Option<QueueId>,
}

/// Each tenant may have `WIDTH` items in flight, or a quarter of that while its answers are late.
pub struct Lanes<T, const WIDTH: usize> {
    waiting: FixedMap<Lane, VecDeque<T>>,
    /// The lanes that have items, next first.
    turns: VecDeque<Lane>,
    traffic: FixedMap<Tenant, Traffic>,
}

#[derive(Default)]
struct Traffic {
    in_flight: usize,
    is_late: bool,
    /// The lanes whose turn came while the tenant had no room.
    held: Vec<Lane>,
}

impl Lane {
    pub fn of(tenant: impl Hash, queue: Option<QueueId>) -> Self {
        let tenant = Tenant(FixedState::default().hash_one(tenant));
        Self { tenant, queue }
    }
}

impl<T, const WIDTH: usize> Default for Lanes<T, WIDTH> {
    fn default() -> Self {
        Self {
            waiting: FixedMap::default(),
            turns: VecDeque::new(),
            traffic: FixedMap::default(),
        }
    }
}

impl<T, const WIDTH: usize> Lanes<T, WIDTH> {
    pub fn push(&mut self, lane: Lane, item: T) {
        let items = self.waiting.entry(lane).or_default();
        if items.is_empty() {
            self.turns.push_back(lane);
        }
        items.push_back(item);
    }

    pub fn backlog(&self, lane: Lane) -> usize {
        self.waiting.get(&lane).map_or(0, VecDeque::len)
    }

    /// If this is false, [`Self::pop`] has nothing.
    pub fn may_have_next(&self) -> bool {
        !self.turns.is_empty()
    }

    /// The item counts as in flight only from [`Self::begin`] on.
    pub fn pop(&mut self) -> Option<(Lane, T)> {
        loop {
            let lane = self.turns.pop_front()?;
            let is_full =
                |own: &&mut Traffic| own.in_flight >= if own.is_late { WIDTH / 4 } else { WIDTH };
            if let Some(traffic) = self.traffic.get_mut(&lane.tenant).filter(is_full) {
                traffic.held.push(lane);
                continue;
            }
            let items = self.waiting.get_mut(&lane)?;
            let item = items.pop_front()?;
            if items.is_empty() {
                self.waiting.remove(&lane);
            } else {
                self.turns.push_back(lane);
            }
            return Some((lane, item));
        }
    }

    pub fn begin(&mut self, lane: Lane) {
        self.traffic.entry(lane.tenant).or_default().in_flight += 1;
    }

    pub fn end(&mut self, lane: Lane, was_prompt: bool) {
        let Some(traffic) = self.traffic.get_mut(&lane.tenant) else {
            return;
        };
        traffic.in_flight = traffic.in_flight.saturating_sub(1);
        traffic.is_late = !was_prompt;
        self.turns.extend(traffic.held.drain(..));
        if was_prompt && traffic.in_flight == 0 {
            self.traffic.remove(&lane.tenant);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenant_gets_its_width_and_less_while_its_answers_are_late() {
        let (busy, calm) = (Lane::of("busy", None), Lane::of("calm", None));
        let mut lanes = Lanes::<u32, 4>::default();
        (0..9).for_each(|item| lanes.push(busy, item));
        lanes.push(calm, 100);
        let start = |lanes: &mut Lanes<u32, 4>| {
            let next = || lanes.pop().inspect(|(lane, _)| lanes.begin(*lane));
            Vec::from_iter(std::iter::from_fn(next).map(|(_, item)| item))
        };
        assert_eq!(start(&mut lanes), [0, 100, 1, 2, 3]);
        (0..3).for_each(|_| lanes.end(busy, false));
        assert_eq!(start(&mut lanes), [0; 0]);
        lanes.end(busy, false);
        assert_eq!(start(&mut lanes), [4]);
        lanes.end(busy, true);
        assert_eq!(start(&mut lanes), [5, 6, 7, 8]);
    }
}
