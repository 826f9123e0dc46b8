//! Picks one flavor for each resource group that a pod draws on.

use super::View;
use super::assess::{Ask, Block, FlavorBias, PodSet, judge};
use super::preemption::Plan;
use crate::api::{Name, Table, names};
use crate::engine::config::{FlavorGroup, GroupFlavor, Queue};
use crate::engine::ids::NodeId;
use crate::engine::quota::Charge;
use crate::engine::roster::{Demand, conflict};
use crate::engine::settings::Settings;
use crate::engine::spec::Fungibility;

pub enum Fit {
    Free,
    Preempts(Plan),
    Blocked(Block),
}

/// No flavor of the group suits the pods.
pub struct NoFlavor;

pub struct Choice {
    pub flavor: usize,
    /// What the pod set needs from this flavor.
    pub adds: Charge,
    /// The charge that `fit` is about: `adds`, and what earlier sets need of the same pairs.
    pub judged: Charge,
    pub fit: Fit,
    height: u32,
    /// The pods in the way will end by themselves.
    attainable: bool,
}

impl Fit {
    /// Lower is better.
    pub fn rank(&self) -> u32 {
        match self {
            Self::Free => 0,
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
        let acceptable = match self.fit {
            Fit::Free => true,
            Fit::Preempts(_) => policy.stop_at_preemption,
            Fit::Blocked(_) => false,
        };
        acceptable && (self.height == 0 || !policy.try_next_before_borrowing)
    }

    /// Keeps the obstacles met in the other flavor too: a budget there still starts its clock.
    fn heeding(mut self, other: Self) -> Self {
        if let (
            Fit::Blocked(Block::Short { obstacles, .. }),
            Fit::Blocked(Block::Short {
                obstacles: theirs, ..
            }),
        ) = (&mut self.fit, other.fit)
        {
            obstacles.absorb(theirs);
        }
        self
    }

    /// Lower is better.
    fn score(&self, policy: Fungibility) -> (bool, u32, u32) {
        let rank = self.fit.rank();
        match self.fit {
            Fit::Blocked(_) => (true, rank, u32::from(!self.attainable)),
            _ if policy.prefer_preemption => (false, self.height, rank),
            _ => (false, rank, self.height),
        }
    }
}

pub(super) fn uncovered(settings: &Settings, queue: &Queue, demand: &Demand) -> Option<Name> {
    let is_missing =
        |name: &&Name| &***name != names::PODS_RESOURCE && queue.group_of(name).is_none();
    let mut resources = demand.total.iter().map(|(resource, _)| resource);
    (!settings.ignore_undeclared).then(|| resources.find(is_missing).cloned())?
}

/// `None` if the pods need nothing from this group.
pub(super) fn choose(
    view: &View,
    ask: &Ask,
    set: &PodSet,
    group: usize,
    so_far: &Charge,
) -> Result<Option<Choice>, NoFlavor> {
    let queue = view.queue(ask.queue);
    let policy = match ask.flavors {
        FlavorBias::Nominal => Fungibility {
            try_next_before_borrowing: true,
            stop_at_preemption: false,
            prefer_preemption: true,
        },
        _ => queue.spec.fungibility,
    };
    let groups = &queue.groups;
    let count = groups[group].flavors.len();
    let mut best: Option<Choice> = None;
    for (flavor, entry) in groups[group].flavors.iter().enumerate() {
        let adds = needs(&groups[group], entry, &set.demand, set.pods);
        if adds.is_empty() {
            return Ok(None);
        }
        let mut chosen = set
            .flavors
            .iter()
            .map(|&(g, f)| &groups[g].flavors[f].flavor.node_labels);
        let clashes = chosen.any(|labels| conflict(labels, &entry.flavor.node_labels).is_some());
        if clashes || set.demand.mismatch(&entry.flavor).is_some() {
            continue;
        }
        let net = |(pair, amount)| (pair, amount + so_far.get(pair) - ask.credit.get(pair));
        let judged: Charge = adds.iter().map(net).collect();
        let fit = judge(view, ask, &judged);
        let (height, attainable) = match &fit {
            _ if count == 1 => (0, true),
            Fit::Free => (view.settled.borrow_height(ask.queue, &judged), true),
            Fit::Preempts(plan) => (plan.height, true),
            Fit::Blocked(_) => (0, view.lasting().fits(ask.queue, &judged)),
        };
        let choice = Choice {
            flavor,
            adds,
            judged,
            fit,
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

/// For a pod that already runs: the first flavor that matches it and has room, or the nearest
/// thing to that.
pub fn likely(view: &View, node: NodeId, demand: &Demand) -> Table<Name> {
    let queue = view.queue(node);
    let choices = queue
        .groups
        .iter()
        .enumerate()
        .filter_map(|(index, group)| {
            let unlikely = |entry: &GroupFlavor| {
                let fits = view.settled.fits(node, &needs(group, entry, demand, 1));
                (demand.mismatch(&entry.flavor).is_some(), !fits)
            };
            let flavors = group.flavors.iter().enumerate();
            Some((index, flavors.min_by_key(|(_, entry)| unlikely(entry))?.0))
        });
    by_resource(queue, demand, choices)
}

/// The name of each resource's flavor, from (resource group, flavor) by position.
pub(super) fn by_resource(
    queue: &Queue,
    demand: &Demand,
    choices: impl Iterator<Item = (usize, usize)>,
) -> Table<Name> {
    let named = choices.flat_map(|(group, flavor)| {
        let group = &queue.groups[group];
        let needed = (group.resources.iter()).filter(|name| demand.total.get(name).is_some());
        needed.map(move |name| (name.clone(), group.flavors[flavor].name.clone()))
    });
    named.collect()
}

/// Whether flavors that were chosen under an earlier configuration would still do.
pub(super) fn still_suit(
    settings: &Settings,
    queue: &Queue,
    demand: &Demand,
    flavors: &Table<Name>,
) -> bool {
    let suits = |resource: &Name| match queue.group_of(resource) {
        Some(group) => group.flavors.iter().any(|entry| {
            flavors.get(resource) == Some(&entry.name) && demand.mismatch(&entry.flavor).is_none()
        }),
        None => flavors.get(resource).is_none(),
    };
    uncovered(settings, queue, demand).is_none()
        && demand.total.iter().all(|(resource, _)| suits(resource))
}

pub(super) fn needs(
    group: &FlavorGroup,
    flavor: &GroupFlavor,
    demand: &Demand,
    pods: usize,
) -> Charge {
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
