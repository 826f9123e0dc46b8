//! Whether a workload can have quota: as things stand, by preemption, or not at all.

use std::collections::BTreeSet;
use std::sync::Arc;

use smallvec::SmallVec;

use super::flavors::{self, Choice, Fit, NoFlavor, together};
use super::preemption::{self, Obstacles, Plan};
use super::withholding::{withheld_ahead, withheld_elsewhere};
use super::{View, circumstances, history, lineup};
use crate::api::{Assignment, Name, Resources};
use crate::engine::books::children;
use crate::engine::ids::{FixedMap, MemberId, Members, NodeId, QueueId};
use crate::engine::quota::Charge;
use crate::engine::report::Spent;
use crate::engine::roster::SharedDemand;

/// A workload's request for quota.
#[derive(Clone)]
pub struct Ask {
    pub queue: NodeId,
    /// The member whose priority and age count.
    pub leader: MemberId,
    /// Those that start together or not at all.
    pub quorum: Members,
    pub mode: Mode,
    /// What somebody else already pays for.
    pub credit: Charge,
    /// The seats or the room that were held for this workload, which the caller has taken out of
    /// the view's ledger.
    pub inherited: Charge,
    /// Pinned quota that the caller has taken out of the view's ledger. The books still count it.
    pub unpinned: Charge,
    pub flavors: FlavorBias,
    /// Whose flavors go first: its predecessor's, its parent's, or those of a pod with its devices.
    pub beside: Option<Arc<Assignment>>,
    /// Only the flavors of `beside` are tried, in each group where they suit the workload.
    pub must_be_beside: bool,
    /// A plan is dropped if the workload would not keep its place.
    pub looks_ahead: bool,
    /// A charge whose plan has just been rejected, and why, so that the plan is not made again.
    pub objection: Option<Box<(Charge, Obstacles)>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// It waits its turn, and may preempt. This is for reasons, outside a pass.
    InTurn,
    /// The same in a pass. Nobody asks why it is blocked, so no plan is made that could not be used.
    Scan,
    /// The quota was its own already, so nothing is withheld from it. It takes only what is free.
    Ahead,
    /// As `Ahead`, and it may preempt.
    AheadPreempting,
    /// As if nothing were withheld or under way, as in a look ahead.
    Supposed,
}

/// Each resource group plans its victims alone. Where the plans fail together, these are tried.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FlavorBias {
    None,
    /// Only flavors that have room count.
    Free,
    /// Borrowing in one group can forbid reclaiming in another.
    Nominal,
}

impl FlavorBias {
    /// The last try takes flavors that may lack nodes like any others, since none is ruled out.
    pub(super) fn heeds_nodes(self) -> bool {
        self != Self::Nominal
    }
}

pub enum Verdict {
    Fits(Offer),
    Preempts(Offer, Plan),
    Blocked(Block),
}

pub struct Offer {
    pub queue: QueueId,
    pub sets: SmallVec<[PodSet; 1]>,
    /// Of all the pods together, less `credit`.
    pub charge: Charge,
    pub credit: Charge,
    pub inherited: Charge,
    pub height: u32,
    #[cfg(test)]
    pub mode: Mode,
}

/// Pods that ask for the same thing and so get the same flavors.
pub struct PodSet {
    pub members: Members,
    pub pods: usize,
    pub demand: SharedDemand,
    /// Of each shared claim that nobody pays for yet.
    pub shared: Vec<Resources>,
    /// (resource group, flavor) by position in the queue.
    pub flavors: SmallVec<[(usize, usize); 2]>,
}

pub enum Block {
    NotCovered(Name),
    NoFlavor {
        group: usize,
        member: MemberId,
    },
    TooLarge(Charge),
    /// Pods that cannot be preempted may not borrow.
    NominalOnly(Charge),
    /// The same, and they need more than the whole nominal quota.
    AboveNominal(Charge),
    Short {
        charge: Charge,
        obstacles: Obstacles,
    },
    /// It would fit, but the quota is withheld for this member.
    Behind(MemberId),
    /// The plan involves pods whose release or eviction is still on its way.
    Deferred,
    Spent(Box<Spent>),
}

impl Block {
    /// Whether the workload can never run under the present configuration.
    pub fn is_permanent(&self) -> bool {
        matches!(
            self,
            Self::NotCovered(_) | Self::NoFlavor { .. } | Self::TooLarge(_) | Self::AboveNominal(_)
        )
    }

    /// Whether those behind it in a strict line must wait. They do not for one that can never run,
    /// or not before the end of an allowance's period.
    pub fn halts_line(&self) -> bool {
        !self.is_permanent() && !matches!(self, Self::Spent(_))
    }

    /// Whether only other amounts could end it.
    pub fn is_about_amounts(&self) -> bool {
        match self {
            Self::Short { obstacles, .. } => obstacles.are_about_amounts(),
            Self::Deferred => false,
            _ => true,
        }
    }

    /// Whether a pod that asks for the same, but has another owner or chain, might do better.
    pub fn is_personal(&self) -> bool {
        matches!(self, Self::Short { obstacles, .. } if obstacles.chain || obstacles.kinship)
    }
}

impl Ask {
    /// For the member's quorum, or for the member alone if it is in none. A child has the free
    /// part of its parent's room as credit.
    pub fn new(view: &View, member: MemberId, queue: NodeId, mode: Mode) -> Self {
        let model = view.model;
        let mut quorum = Members::from_slice(model.roster.workload(member).quorum());
        if quorum.is_empty() {
            quorum.push(member);
        }
        let (beside, must_be_beside) = circumstances::companion(model, member).unzip();
        Self {
            beside,
            must_be_beside: must_be_beside == Some(true),
            queue,
            leader: quorum[0],
            quorum,
            mode,
            credit: children::free_room(&model.books, model.sources(), member),
            inherited: Charge::default(),
            unpinned: Charge::default(),
            flavors: FlavorBias::None,
            looks_ahead: mode != Mode::Supposed,
            objection: None,
        }
    }

    /// For the successor of a seat, or the pods of a Job's room.
    pub fn succeeding(mut self, view: &View, room: MemberId) -> Self {
        let held = view.model.books[room].grant.as_ref();
        if let Some(held) = held.filter(|_| !self.must_be_beside) {
            self.beside.clone_from(&held.charged_to);
        }
        self
    }

    pub fn with_credit(self, credit: Charge) -> Self {
        Self { credit, ..self }
    }
}

pub fn assess(view: &View, ask: &Ask) -> Verdict {
    let verdict = assess_quota(view, ask);
    // Quota that is a workload's own already needs no allowance.
    let is_new = !matches!(ask.mode, Mode::Ahead | Mode::AheadPreempting);
    let queue = QueueId {
        tree: view.id,
        node: ask.queue,
    };
    match (
        is_new
            .then(|| history::spent_for(view.model, queue, &ask.quorum))
            .flatten(),
        verdict,
    ) {
        (_, Verdict::Blocked(block)) if block.is_permanent() => Verdict::Blocked(block),
        (Some(spent), _) => Verdict::Blocked(Block::Spent(Box::new(spent.clone()))),
        (None, verdict) => verdict,
    }
}

fn assess_quota(view: &View, ask: &Ask) -> Verdict {
    let (queue, mut sets) = (view.queue(ask.queue), pod_sets(view, ask));
    let uncovered = |set: &PodSet| flavors::uncovered(&view.model.settings, queue, &set.demand);
    if let Some(resource) = sets.iter().find_map(uncovered) {
        return Verdict::Blocked(Block::NotCovered(resource));
    }
    let mut gross = Charge::default();
    let mut worst: Option<Choice> = None;
    for set in &mut sets {
        let mut joint =
            together::is_needed(queue).then(|| together::choose(view, ask, set, &gross));
        for group in 0..queue.groups.len() {
            let choice = match &mut joint {
                Some(Ok(choices)) => Ok(choices[group].take()),
                Some(Err(NoFlavor(group))) => Err(NoFlavor(*group)),
                None => flavors::choose(view, ask, set, group, &gross),
            };
            let choice = match choice {
                Ok(Some(choice)) => choice,
                Ok(None) => continue,
                Err(NoFlavor(group)) => {
                    let member = set.members[0];
                    return Verdict::Blocked(Block::NoFlavor { group, member });
                }
            };
            set.flavors.push((group, choice.flavor));
            gross.add_all(&choice.adds);
            if (worst.as_ref()).is_none_or(|worst| choice.fit.rank() >= worst.fit.rank()) {
                worst = Some(choice);
            }
        }
    }

    let charge = gross.minus(&ask.credit);
    let fit = match worst {
        None | Some(Choice { fit: Fit::Free, .. }) => Fit::Free,
        Some(choice) if choice.judged == charge => choice.fit,
        Some(choice) => {
            let whole = judge(view, ask, &charge);
            let has_failed = matches!((&choice.fit, &whole), (Fit::Preempts(_), Fit::Blocked(_)));
            if has_failed && let Some(verdict) = with_other_flavors(view, ask) {
                return verdict;
            }
            whole
        }
    };
    let offer = |height| Offer {
        queue: QueueId {
            tree: view.id,
            node: ask.queue,
        },
        sets,
        charge: charge.clone(),
        credit: ask.credit.clone(),
        inherited: ask.inherited.clone(),
        height,
        #[cfg(test)]
        mode: ask.mode,
    };
    let is_real = ask.mode != Mode::Supposed;
    match fit {
        Fit::Free | Fit::Preempts(_) if is_real && lineup::is_outdated(view.model, ask.leader) => {
            Verdict::Blocked(Block::Deferred)
        }
        Fit::Free => Verdict::Fits(offer(view.settled.borrow_height(ask.queue, &charge))),
        Fit::Preempts(plan) if is_real && plan.victims.iter().any(|victim| victim.in_flux) => {
            Verdict::Blocked(Block::Deferred)
        }
        Fit::Preempts(plan) => Verdict::Preempts(offer(plan.height), plan),
        Fit::Blocked(block) => Verdict::Blocked(block),
    }
}

fn with_other_flavors(view: &View, ask: &Ask) -> Option<Verdict> {
    let has_choice = (view.queue(ask.queue).groups.iter()).any(|group| group.flavors.len() > 1);
    let biases = [FlavorBias::Free, FlavorBias::Nominal].into_iter();
    biases
        .filter(|_| has_choice && ask.flavors == FlavorBias::None)
        .map(|flavors| {
            assess_quota(
                view,
                &Ask {
                    flavors,
                    ..ask.clone()
                },
            )
        })
        .find(|verdict| !matches!(verdict, Verdict::Blocked(block) if !matches!(block, Block::Deferred)))
}

/// How one particular charge fares.
pub(super) fn judge(view: &View, ask: &Ask, charge: &Charge) -> Fit {
    let (limits, queue) = (view.tree.limits(), ask.queue);
    let contested = view.settled.shortfall(queue, charge);
    let fits = contested.is_empty();
    let is_too_large = |(pair, amount)| {
        amount > limits.quota(queue, pair) && amount > limits.potential(queue, pair)
    };
    if !fits && charge.iter().any(is_too_large) {
        return Fit::Blocked(Block::TooLarge(charge.clone()));
    }
    if view.model.roster[ask.leader].demand().never_preempt
        && !over_nominal(view, queue, &charge.minus(&ask.unpinned)).is_empty()
    {
        let is_above = |(pair, amount)| amount > limits.quota(queue, pair);
        return Fit::Blocked(match charge.iter().any(is_above) {
            true => Block::AboveNominal(charge.clone()),
            false => Block::NominalOnly(charge.clone()),
        });
    }
    let withheld_for = view.books.notes().withheld_for(queue, charge);
    let fit = if fits {
        Fit::Free
    } else {
        let is_futile = ask.flavors == FlavorBias::Free
            || ask.mode == Mode::Ahead
            || (ask.mode == Mode::Scan && withheld_for.is_some());
        let plan = (!is_futile).then(|| preemption::plan(view, ask, charge, &contested));
        match plan.unwrap_or_else(|| Err(Obstacles::default())) {
            Ok(plan) => Fit::Preempts(plan),
            Err(obstacles) => {
                let charge = charge.clone();
                return Fit::Blocked(Block::Short { charge, obstacles });
            }
        }
    };
    if matches!(
        ask.mode,
        Mode::Ahead | Mode::AheadPreempting | Mode::Supposed
    ) {
        return fit;
    }
    let earlier = withheld_for
        .or_else(|| (ask.mode == Mode::InTurn).then(|| withheld_ahead(view, ask, charge))?)
        .or_else(|| fits.then(|| withheld_elsewhere(view, queue, charge))?);
    match earlier.filter(|earlier| *earlier != ask.leader) {
        Some(earlier) => Fit::Blocked(Block::Behind(earlier)),
        None => fit,
    }
}

/// How far `charge` would take the queue's unpreemptible pods past its nominal quota.
pub fn over_nominal(view: &View, queue: NodeId, charge: &Charge) -> Charge {
    let (pinned, limits) = (view.books.queue(queue).pinned(), view.tree.limits());
    let over = |(pair, amount)| (pair, pinned.get(pair) + amount - limits.quota(queue, pair));
    charge.iter().map(over).collect()
}

fn pod_sets(view: &View, ask: &Ask) -> SmallVec<[PodSet; 1]> {
    let mut sets = SmallVec::<[PodSet; 1]>::new();
    let (mut claims, mut positions) = (BTreeSet::new(), FixedMap::default());
    for &id in &ask.quorum {
        let member = &view.model.roster[id];
        let (demand, pods) = (member.demand(), member.pods() as usize);
        let position = match ask.quorum.len() {
            1 => 0,
            _ => *positions.entry(demand.number).or_insert(sets.len()),
        };
        match sets.get_mut(position) {
            Some(set) => {
                set.members.push(id);
                set.pods += pods;
            }
            None => sets.push(PodSet {
                members: [id].into(),
                pods,
                demand: demand.clone(),
                shared: (demand.circumstances.shared.iter())
                    .filter(|(claim, _)| {
                        view.model.books.sharers().holders(claim).next().is_none()
                            && claims.insert(claim)
                    })
                    .map(|(_, amounts)| amounts.clone())
                    .collect(),
                flavors: SmallVec::new(),
            }),
        }
    }
    sets
}
