//! Whether a pod, or a gang, can have quota: as things stand, by preemption, or not at all.

use smallvec::SmallVec;

use super::flavors::{Choice, NoFlavor, Outcome};
use crate::api::Name;
use crate::engine::State;
use crate::engine::pods::{PodId, SharedDemand};
use crate::engine::preemption::{Ask, Hindrance, Plan};
use crate::engine::quota::{Charge, Ledger, NodeId};

pub enum Verdict {
    Fits(Offer),
    Preempts(Offer, Plan),
    Blocked(Block),
}

pub struct Offer {
    pub queue: NodeId,
    pub sets: SmallVec<[PodSet; 1]>,
    /// Of all the pods together, less `credit`.
    pub charge: Charge,
    /// What somebody else already pays for.
    pub credit: Charge,
    pub height: u32,
}

/// Pods that ask for the same thing and so get the same flavors.
pub struct PodSet {
    pub pods: SmallVec<[PodId; 1]>,
    pub demand: SharedDemand,
    /// (resource group, flavor) by position in the queue.
    pub flavors: SmallVec<[(usize, usize); 2]>,
}

pub enum Block {
    NotCovered(Name),
    NoFlavor {
        group: usize,
        pod: PodId,
    },
    TooLarge(Charge),
    /// Pods that cannot be preempted may not borrow.
    NominalOnly(Charge),
    Short {
        charge: Charge,
        hindrance: Hindrance,
    },
    /// The pod would fit, but the quota is withheld for this one.
    Behind(PodId),
    /// The plan involves pods whose release or eviction is still on its way.
    Deferred,
}

impl Block {
    /// Whether the pod can never run under the present configuration.
    pub fn is_permanent(&self) -> bool {
        matches!(
            self,
            Self::NotCovered(_) | Self::NoFlavor { .. } | Self::TooLarge(_)
        )
    }

    /// Whether a pod that asks for the same, but has another owner or chain, might do better.
    pub fn is_personal(&self) -> bool {
        matches!(self, Self::Short { hindrance, .. } if hindrance.chain || hindrance.kinship)
    }
}

/// What the pod being assessed is allowed.
#[derive(Clone, Default)]
pub struct Leave {
    pub preempt: bool,
    /// The quota was the pod's already, so nothing is withheld from it.
    pub overtake: bool,
    /// Nobody asks why the pod is blocked, so no plan is made that could not be carried out.
    pub brief: bool,
    pub credit: Charge,
}

impl Leave {
    pub const fn in_turn(credit: Charge) -> Self {
        Self {
            preempt: true,
            overtake: false,
            brief: false,
            credit,
        }
    }
}

impl Offer {
    pub fn pods(&self) -> impl Iterator<Item = PodId> + '_ {
        self.sets.iter().flat_map(|set| &set.pods).copied()
    }
}

impl State {
    /// The verdict on a pod that stands in line and waits its turn.
    pub fn assess_in_turn(&mut self, id: PodId, queue: NodeId) -> Verdict {
        let leave = Leave::in_turn(self.room_in_parent(id));
        self.assess(id, queue, leave)
    }

    /// Changes nothing.
    pub fn assess(&mut self, id: PodId, queue: NodeId, leave: Leave) -> Verdict {
        let mut sets = self.pod_sets(id);
        if let Some(resource) = sets
            .iter()
            .find_map(|set| self.uncovered(queue, &set.demand))
        {
            return Verdict::Blocked(Block::NotCovered(resource));
        }
        let members: SmallVec<[PodId; 1]> =
            sets.iter().flat_map(|set| &set.pods).copied().collect();
        let ask = Ask {
            queue,
            leader: id,
            members: &members,
        };

        let mut gross = Charge::default();
        let mut worst: Option<Choice> = None;
        for set in &mut sets {
            for group in 0..self.queues[queue].groups.len() {
                let choice = match self.choose_flavor(&ask, &leave, set, group, &gross) {
                    Ok(Some(choice)) => choice,
                    Ok(None) => continue,
                    Err(NoFlavor) => {
                        return Verdict::Blocked(Block::NoFlavor {
                            group,
                            pod: set.pods[0],
                        });
                    }
                };
                set.flavors.push((group, choice.flavor));
                gross.add_all(&choice.adds);
                if worst
                    .as_ref()
                    .is_none_or(|worst| choice.outcome.rank() >= worst.outcome.rank())
                {
                    worst = Some(choice);
                }
            }
        }

        let charge = gross.minus(&leave.credit);
        let outcome = match worst {
            None
            | Some(Choice {
                outcome: Outcome::Fits,
                ..
            }) => Outcome::Fits,
            Some(choice) if choice.judged == charge => choice.outcome,
            Some(_) => self.judge(&ask, &leave, &charge),
        };
        let mut offer = Offer {
            queue,
            sets,
            charge,
            credit: leave.credit,
            height: 0,
        };
        match outcome {
            Outcome::Fits => {
                offer.height = self.forest.borrow_height(queue, &offer.charge);
                Verdict::Fits(offer)
            }
            Outcome::Preempts(plan) if plan.victims.iter().any(|v| v.in_flux) => {
                Verdict::Blocked(Block::Deferred)
            }
            Outcome::Preempts(plan) => {
                offer.height = plan.height;
                Verdict::Preempts(offer, plan)
            }
            Outcome::Blocked(block) => Verdict::Blocked(block),
        }
    }

    /// How one particular charge fares.
    pub(super) fn judge(&mut self, ask: &Ask, leave: &Leave, charge: &Charge) -> Outcome {
        let (forest, queue) = (&self.forest, ask.queue);
        let fits = forest.fits(queue, charge, Ledger::Settled);
        if !fits
            && charge
                .iter()
                .any(|(pair, amount)| amount > forest.potential(queue, pair))
        {
            return Outcome::Blocked(Block::TooLarge(charge.clone()));
        }
        if self.pods[ask.leader].demand.never_preempt
            && !forest.overshoot(queue, charge, Ledger::Pinned).is_empty()
        {
            return Outcome::Blocked(Block::NominalOnly(charge.clone()));
        }
        let outcome = if fits {
            Outcome::Fits
        } else {
            let futile = leave.brief && self.queues[queue].withheld_for(charge).is_some();
            let plan = if leave.preempt && !futile {
                self.plan(ask, charge)
            } else {
                Err(Hindrance::default())
            };
            match plan {
                Ok(plan) => Outcome::Preempts(plan),
                Err(hindrance) => {
                    return Outcome::Blocked(Block::Short {
                        charge: charge.clone(),
                        hindrance,
                    });
                }
            }
        };
        match self
            .withheld_from(queue, charge, fits)
            .filter(|pod| !leave.overtake && *pod != ask.leader)
        {
            Some(pod) => Outcome::Blocked(Block::Behind(pod)),
            None => outcome,
        }
    }

    /// Withholding binds the blocked pod's own queue, and other queues only where they borrow.
    fn withheld_from(&self, queue: NodeId, charge: &Charge, fits: bool) -> Option<PodId> {
        self.queues[queue].withheld_for(charge).or_else(|| {
            let withholding = &self.queues.tree(queue).withholding;
            let intrudes = fits
                && !withholding.is_empty()
                && !self.forest.within_nominal(queue, charge)
                && !self.forest.fits(queue, charge, Ledger::Withheld);
            let others = intrudes.then_some(withholding)?.iter();
            let mut withheld = others.flat_map(|other| &self.queues[*other].withheld);
            Some(withheld.find(|w| w.charge.overlaps(charge))?.pod)
        })
    }

    fn pod_sets(&self, leader: PodId) -> SmallVec<[PodSet; 1]> {
        let gang = self.pods[leader].gang().and_then(|key| self.gangs.get(key));
        let members = gang.map_or(std::slice::from_ref(&leader), |gang| &gang.ready);
        let mut sets = SmallVec::<[PodSet; 1]>::new();
        for &id in members {
            let demand = &self.pods[id].demand;
            match sets
                .iter_mut()
                .find(|set| set.demand.number == demand.number)
            {
                Some(set) => set.pods.push(id),
                None => sets.push(PodSet {
                    pods: [id].into(),
                    demand: demand.clone(),
                    flavors: SmallVec::new(),
                }),
            }
        }
        sets
    }
}
