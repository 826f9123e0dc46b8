//! A quick proof that nothing in a queue's line can move, so that a pass may skip the queue.
//!
//! It errs on one side only: a queue that it cannot rule out is assessed as usual.

use smallvec::SmallVec;

use super::flavors::needs;
use crate::api::Time;
use crate::engine::State;
use crate::engine::pods::{PodId, Standing};
use crate::engine::queues::{Class, Group, Holder};
use crate::engine::quota::{Charge, Ledger, NodeId};

/// Follows from the queue's own line and holders, so it lasts until one of them changes.
#[derive(Default)]
pub enum Stall {
    #[default]
    Unexamined,
    /// The line is strict, or has a gang or a child in it.
    Unprovable,
    Behind {
        /// Each waiting pod has to clear one of these, or something higher.
        hurdles: SmallVec<[Hurdle; 1]>,
        /// When the first pod has been overtaken for too long.
        starving_from: Time,
    },
}

pub struct Hurdle {
    charge: Charge,
    /// The most that victims in the same queue could free.
    own: Charge,
    priority: i32,
}

impl Hurdle {
    fn is_at_most(&self, other: &Self) -> bool {
        self.priority >= other.priority && !self.charge.exceeds(&other.charge)
    }
}

impl State {
    pub(super) fn is_stalled(&mut self, queue: NodeId) -> bool {
        let stall = std::mem::take(&mut self.queues[queue].stall);
        let is_stalled = match &stall {
            Stall::Behind {
                hurdles,
                starving_from,
            } => {
                let starving = self.now >= *starving_from;
                (hurdles.iter()).all(|hurdle| self.is_too_high(queue, hurdle, starving))
            }
            _ => false,
        };
        self.queues[queue].stall = stall;
        is_stalled
    }

    fn is_too_high(&mut self, queue: NodeId, hurdle: &Hurdle, starving: bool) -> bool {
        let Hurdle {
            charge,
            own,
            priority,
        } = hurdle;
        let contested = self.forest.shortfall(queue, charge, Ledger::Settled);
        let withholds = starving && self.forest.fits(queue, charge, Ledger::Lasting);
        contested.exceeds(own)
            && !withholds
            && (self.reach(queue, *priority, charge, &contested, own)).is_empty()
    }

    /// Call once the whole line has been found blocked.
    pub(super) fn examine_stall(&mut self, queue: NodeId) {
        if matches!(self.queues[queue].stall, Stall::Unexamined) {
            self.queues[queue].stall = self.find_stall(queue).unwrap_or(Stall::Unprovable);
        }
    }

    fn find_stall(&self, id: NodeId) -> Option<Stall> {
        let queue = Some(&self.queues[id]).filter(|queue| !queue.spec.strict_fifo)?;
        let mut hurdles = SmallVec::<[Hurdle; 1]>::new();
        for head in queue.line.heads() {
            let priority = head.priority.0;
            for charge in self.tightest_charges(id, head.pod)? {
                let own = Charge::default();
                let mut hurdle = Hurdle {
                    charge,
                    own,
                    priority,
                };
                if !hurdles.iter().any(|other| other.is_at_most(&hurdle)) {
                    hurdles.retain(|other| !hurdle.is_at_most(other));
                    hurdle.own = self.held_within_reach(id, priority)?;
                    hurdles.push(hurdle);
                }
            }
        }
        let oldest = queue.line.heads().map(|head| head.queued_at).min()?;
        Some(Stall::Behind {
            hurdles,
            starving_from: oldest + queue.spec.max_bypass.0,
        })
    }

    /// What the pod needs in each flavor of one resource group, preferably one that is full.
    fn tightest_charges(&self, queue: NodeId, id: PodId) -> Option<SmallVec<[Charge; 1]>> {
        let pod = &self.pods[id];
        let Standing::Line {
            class: Class::Alike { .. },
            ..
        } = pod.links.quota.as_ref()?.standing
        else {
            return None;
        };
        let in_group = |group: &Group| -> SmallVec<[Charge; 1]> {
            let flavors = group.flavors.iter();
            flavors
                .map(|flavor| needs(group, flavor, &pod.demand, 1))
                .collect()
        };
        let fits = |charge: &Charge| self.forest.fits(queue, charge, Ledger::Settled);
        let groups = self.queues[queue].groups.iter().map(in_group);
        groups
            .filter(|charges| charges.first().is_some_and(|charge| !charge.is_empty()))
            .min_by_key(|charges| charges.iter().any(fits))
    }

    /// `None` if that takes longer to add up than a plan takes to make.
    fn held_within_reach(&self, queue: NodeId, priority: i32) -> Option<Charge> {
        let mut held = Charge::default();
        let Some(source) = self.own_source(queue, priority) else {
            return Some(held);
        };
        let mut holdings = self.queues[queue].holders.up_to(source.max_priority);
        for holding in holdings.by_ref().take(self.settings.shortlist) {
            match holding.holder.0 {
                Holder::Pod(id) => held.add_all(&self.charge_of(&[id])),
                Holder::Seat(id) => held.add_all(&self.holds[id].charge),
            }
        }
        holdings.next().is_none().then_some(held)
    }
}
