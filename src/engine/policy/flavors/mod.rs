//! Picks one flavor for each resource group that a pod draws on.

pub mod running;
pub(super) mod together;

use smallvec::SmallVec;

use super::View;
use super::assess::{Ask, Block, FlavorBias, PodSet, judge};
use super::preemption::Plan;
use crate::api::{Name, Resources, Table, names};
use crate::engine::config::{FlavorGroup, GroupFlavor, Queue};
use crate::engine::quota::Charge;
use crate::engine::roster::Demand;
use crate::engine::settings::Settings;
use crate::engine::spec::Fungibility;

pub enum Fit {
    Free,
    Preempts(Plan),
    Blocked(Block),
}

/// No flavor of this resource group suits the pods.
pub struct NoFlavor(pub usize);

/// A flavor that suits the pods. Lower is tried first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Prospect {
    is_short: bool,
    /// It is not the one that [`Ask::beside`] has.
    is_elsewhere: bool,
    flavor: usize,
}

/// How a flavor fares under a queue's `flavorFungibility`. Lower is better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Score {
    is_blocked: bool,
    is_short: bool,
    /// `None` if it is good enough to end the search.
    cost: Option<(u32, u32)>,
}

pub struct Choice {
    pub flavor: usize,
    /// What the pod set needs from this flavor.
    pub adds: Charge,
    /// The charge that `fit` is about: `adds`, and what earlier sets need of the same pairs.
    pub judged: Charge,
    pub fit: Fit,
    score: Score,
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
}

pub(super) fn uncovered(settings: &Settings, queue: &Queue, demand: &Demand) -> Option<Name> {
    let is_missing =
        |name: &&Name| &***name != names::PODS_RESOURCE && queue.group_of(name).is_none();
    (!settings.ignore_undeclared).then(|| demand.resources().find(is_missing).cloned())?
}

/// `None` if the pods need nothing from this group.
pub(super) fn choose(
    view: &View,
    ask: &Ask,
    set: &PodSet,
    group: usize,
    so_far: &Charge,
) -> Result<Option<Choice>, NoFlavor> {
    let mut best: Option<Choice> = None;
    for prospect in prospects(view, ask, &set.demand, group)? {
        let choice = rate(view, ask, set, group, prospect, so_far);
        if choice.score == Score::default() {
            return Ok(Some(choice));
        }
        best = Some(match best {
            Some(best) if best.score <= choice.score => best.heeding(choice),
            Some(best) => choice.heeding(best),
            None => choice,
        });
    }
    Ok(best)
}

/// In the order in which to try them. Empty if the pods need nothing from this group.
fn prospects(
    view: &View,
    ask: &Ask,
    demand: &Demand,
    group: usize,
) -> Result<SmallVec<[Prospect; 4]>, NoFlavor> {
    let (model, FlavorGroup { resources, flavors }) =
        (view.model, &view.queue(ask.queue).groups[group]);
    let mut found = SmallVec::new();
    if flavors.is_empty() || !resources.iter().any(|name| demand.draws_on(name)) {
        return Ok(found);
    }
    let beside = (ask.beside.as_ref())
        .and_then(|other| resources.iter().find_map(|name| other.flavors.get(name)));
    for (flavor, entry) in flavors.iter().enumerate() {
        if demand.mismatch(entry).is_none() {
            let namespace = || model.roster[ask.leader].namespace();
            found.push(Prospect {
                is_short: flavors.len() > 1
                    && ask.flavors.heeds_nodes()
                    && model
                        .inventory
                        .short_flavors()
                        .is_marked(namespace(), &entry.name),
                is_elsewhere: beside != Some(&entry.name),
                flavor,
            });
        }
    }
    if found.len() > 1 {
        let distant = &demand.circumstances.distant;
        narrow(&mut found, |one| {
            distant.get(&flavors[one.flavor].name).is_none()
        });
        narrow(&mut found, |one| ask.must_be_beside && !one.is_elsewhere);
        found.sort_unstable();
    }
    Some(found)
        .filter(|found| !found.is_empty())
        .ok_or(NoFlavor(group))
}

/// Keeps those that pass the test, if any does.
fn narrow(prospects: &mut SmallVec<[Prospect; 4]>, test: impl Fn(&Prospect) -> bool) {
    if prospects.iter().any(&test) {
        prospects.retain(|one| test(one));
    }
}

fn rate(
    view: &View,
    ask: &Ask,
    set: &PodSet,
    group: usize,
    prospect: Prospect,
    so_far: &Charge,
) -> Choice {
    let queue = view.queue(ask.queue);
    let policy = match ask.flavors {
        FlavorBias::Nominal => Fungibility {
            try_next_before_borrowing: true,
            stop_at_preemption: false,
            prefer_preemption: true,
        },
        _ => queue.spec.fungibility,
    };
    let group = &queue.groups[group];
    let entry = &group.flavors[prospect.flavor];
    let mut adds = needs(group, entry, &set.demand.total, set.pods);
    for amounts in &set.shared {
        adds.add_all(&needs(group, entry, amounts, 1));
    }
    let net = |(pair, amount)| (pair, amount + so_far.get(pair) - ask.credit.get(pair));
    let judged: Charge = adds.iter().map(net).collect();
    let fit = judge(view, ask, &judged);

    let cost = |height| match policy.prefer_preemption {
        true => (height, fit.rank()),
        false => (fit.rank(), height),
    };
    let unless_content = |height: u32, may_stop: bool| {
        let is_content = may_stop && (height == 0 || !policy.try_next_before_borrowing);
        (!is_content).then(|| cost(height))
    };
    let is_blocked = matches!(fit, Fit::Blocked(_));
    let cost = match &fit {
        _ if group.flavors.len() == 1 => is_blocked.then(|| (fit.rank(), 0)),
        Fit::Free if !prospect.is_elsewhere => None,
        Fit::Free => unless_content(view.settled.borrow_height(ask.queue, &judged), true),
        Fit::Preempts(plan) => unless_content(plan.height, policy.stop_at_preemption),
        // Better where the pods in the way will end by themselves.
        Fit::Blocked(_) => Some((
            fit.rank(),
            (!view.lasting().fits(ask.queue, &judged)).into(),
        )),
    };
    Choice {
        flavor: prospect.flavor,
        adds,
        judged,
        fit,
        score: Score {
            is_blocked,
            is_short: prospect.is_short && !is_blocked,
            cost,
        },
    }
}

/// What the pods would be charged, if no choice of flavors is left and only amounts can block them.
pub(super) fn only_charge(
    settings: &Settings,
    queue: &Queue,
    demand: &Demand,
    pods: usize,
) -> Option<Charge> {
    let is_plain = uncovered(settings, queue, demand).is_none()
        && !together::is_needed(queue)
        && !demand.never_preempt
        && demand.circumstances.shared.is_empty();
    let mut charge = is_plain.then(Charge::default)?;
    let is_needed = |group: &&FlavorGroup| group.resources.iter().any(|name| demand.draws_on(name));
    for group in queue.groups.iter().filter(is_needed) {
        let mut suitable = (group.flavors.iter()).filter(|entry| demand.mismatch(entry).is_none());
        let only = suitable.next().filter(|_| suitable.next().is_none())?;
        charge.add_all(&needs(group, only, &demand.total, pods));
    }
    Some(charge)
}

/// The name of each resource's flavor, from (resource group, flavor) by position.
pub(super) fn by_resource(
    queue: &Queue,
    demand: &Demand,
    choices: impl Iterator<Item = (usize, usize)>,
) -> Table<Name> {
    let named = choices.flat_map(|(group, flavor)| {
        let group = &queue.groups[group];
        let needed = (group.resources.iter()).filter(|name| demand.draws_on(name));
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
            flavors.get(resource) == Some(&entry.name) && demand.mismatch(entry).is_none()
        }),
        None => flavors.get(resource).is_none(),
    };
    uncovered(settings, queue, demand).is_none() && demand.resources().all(suits)
}

pub(super) fn needs(
    group: &FlavorGroup,
    flavor: &GroupFlavor,
    amounts: &Resources,
    pods: usize,
) -> Charge {
    let amount = |name: &Name| {
        amounts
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
