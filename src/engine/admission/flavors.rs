//! Picks one flavor for each resource group that a pod draws on.

use super::assess::{Block, Leave, PodSet};
use crate::api::{Name, Table, names};
use crate::engine::State;
use crate::engine::pods::{Demand, PodId, conflict};
use crate::engine::preemption::{Ask, Plan};
use crate::engine::queues::{Group, GroupFlavor};
use crate::engine::quota::{Charge, Ledger, NodeId};
use crate::engine::spec::Fungibility;

pub enum Outcome {
    Fits,
    Preempts(Plan),
    Blocked(Block),
}

/// No flavor of the group suits the pods.
pub struct NoFlavor;

pub struct Choice {
    pub flavor: usize,
    /// What the pod set needs from this flavor.
    pub adds: Charge,
    /// The charge that `outcome` is about: `adds`, and what earlier sets need of the same pairs.
    pub judged: Charge,
    pub outcome: Outcome,
    height: u32,
    /// The pods in the way will end by themselves.
    attainable: bool,
}

impl Outcome {
    /// Lower is better.
    pub fn rank(&self) -> u32 {
        match self {
            Self::Fits => 0,
            Self::Preempts(plan) if plan.spares_own_queue => 1,
            Self::Preempts(_) => 2,
            Self::Blocked(Block::Behind(_)) => 3,
            Self::Blocked(Block::Short { .. }) => 4,
            Self::Blocked(Block::NominalOnly(_)) => 5,
            Self::Blocked(_) => 6,
        }
    }
}

impl Choice {
    fn ends_search(&self, policy: Fungibility) -> bool {
        let acceptable = match self.outcome {
            Outcome::Fits => true,
            Outcome::Preempts(_) => policy.stop_at_preemption,
            Outcome::Blocked(_) => false,
        };
        acceptable && (self.height == 0 || !policy.try_next_before_borrowing)
    }

    /// What hinders a pod in a flavor that it is not judged by still calls for action.
    fn heeding(mut self, other: Self) -> Self {
        if let (
            Outcome::Blocked(Block::Short { hindrance, .. }),
            Outcome::Blocked(Block::Short {
                hindrance: theirs, ..
            }),
        ) = (&mut self.outcome, other.outcome)
        {
            hindrance.absorb(theirs);
        }
        self
    }

    /// Lower is better.
    fn score(&self, policy: Fungibility) -> (bool, u32, u32) {
        let rank = self.outcome.rank();
        match self.outcome {
            Outcome::Blocked(_) => (true, rank, u32::from(!self.attainable)),
            _ if policy.prefer_preemption => (false, self.height, rank),
            _ => (false, rank, self.height),
        }
    }
}

impl State {
    pub(super) fn uncovered(&self, queue: NodeId, demand: &Demand) -> Option<Name> {
        if self.settings.ignore_undeclared {
            return None;
        }
        let mut resources = demand.total.iter().map(|(resource, _)| resource);
        resources
            .find(|name| {
                &***name != names::PODS_RESOURCE && self.queues[queue].group_of(name).is_none()
            })
            .cloned()
    }

    /// `None` if the pods need nothing from this group.
    pub(super) fn choose_flavor(
        &mut self,
        ask: &Ask,
        leave: &Leave,
        set: &PodSet,
        group: usize,
        so_far: &Charge,
    ) -> Result<Option<Choice>, NoFlavor> {
        let policy = self.queues[ask.queue].spec.fungibility;
        let count = self.queues[ask.queue].groups[group].flavors.len();
        let mut best: Option<Choice> = None;
        for flavor in 0..count {
            let groups = &self.queues[ask.queue].groups;
            let entry = &groups[group].flavors[flavor];
            let adds = needs(&groups[group], entry, &set.demand, set.pods.len());
            if adds.is_empty() {
                return Ok(None);
            }
            let mut chosen = set
                .flavors
                .iter()
                .map(|&(g, f)| &groups[g].flavors[f].flavor.node_labels);
            let clashes =
                chosen.any(|labels| conflict(labels, &entry.flavor.node_labels).is_some());
            if clashes || set.demand.mismatch(&entry.flavor).is_some() {
                continue;
            }

            let net = |(pair, amount)| (pair, amount + so_far.get(pair) - leave.credit.get(pair));
            let judged: Charge = adds.iter().map(net).collect();
            let outcome = self.judge(ask, leave, &judged);
            let (height, attainable) = match &outcome {
                _ if count == 1 => (0, true),
                Outcome::Fits => (self.forest.borrow_height(ask.queue, &judged), true),
                Outcome::Preempts(plan) => (plan.height, true),
                Outcome::Blocked(_) => (0, self.forest.fits(ask.queue, &judged, Ledger::Lasting)),
            };
            let choice = Choice {
                flavor,
                adds,
                judged,
                outcome,
                height,
                attainable,
            };
            if choice.ends_search(policy) {
                return Ok(Some(choice));
            }
            best = Some(match best {
                Some(best) if best.score(policy) <= choice.score(policy) => best.heeding(choice),
                Some(best) => choice.heeding(best),
                None => choice,
            });
        }
        match best {
            None if count > 0 => Err(NoFlavor),
            best => Ok(best),
        }
    }

    /// For a pod that already runs: the first flavor that matches it and has room, or the
    /// nearest thing to that.
    pub fn likely_flavors(&self, id: PodId, queue: NodeId) -> Table<Name> {
        let demand = &self.pods[id].demand;
        let groups = self.queues[queue].groups.iter().enumerate();
        let choices = groups.filter_map(|(index, group)| {
            let unlikely = |entry: &GroupFlavor| {
                let fits =
                    self.forest
                        .fits(queue, &needs(group, entry, demand, 1), Ledger::Settled);
                (demand.mismatch(&entry.flavor).is_some(), !fits)
            };
            let flavors = group.flavors.iter().enumerate();
            Some((index, flavors.min_by_key(|(_, entry)| unlikely(entry))?.0))
        });
        self.flavor_table(queue, demand, choices)
    }

    pub(super) fn flavor_table(
        &self,
        queue: NodeId,
        demand: &Demand,
        choices: impl Iterator<Item = (usize, usize)>,
    ) -> Table<Name> {
        let named = choices.flat_map(|(group, flavor)| {
            let group = &self.queues[queue].groups[group];
            let needed = group
                .resources
                .iter()
                .filter(|name| demand.total.get(name).is_some());
            needed.map(move |name| (name.clone(), group.flavors[flavor].name.clone()))
        });
        named.collect()
    }

    /// Whether flavors that were chosen under an earlier configuration would still do.
    pub fn flavors_hold(&self, queue: NodeId, demand: &Demand, flavors: &Table<Name>) -> bool {
        let holds = |resource: &Name| match self.queues[queue].group_of(resource) {
            Some(group) => group.flavors.iter().any(|entry| {
                flavors.get(resource) == Some(&entry.name)
                    && demand.mismatch(&entry.flavor).is_none()
            }),
            None => flavors.get(resource).is_none(),
        };
        self.uncovered(queue, demand).is_none()
            && demand.total.iter().all(|(resource, _)| holds(resource))
    }
}

pub(super) fn needs(group: &Group, flavor: &GroupFlavor, demand: &Demand, pods: usize) -> Charge {
    let amount = |name: &Name| {
        demand
            .total
            .get(name)
            .map_or(0, |amount| amount.millis() * pods as i128)
    };
    flavor
        .pairs
        .iter()
        .copied()
        .zip(group.resources.iter().map(amount))
        .collect()
}
