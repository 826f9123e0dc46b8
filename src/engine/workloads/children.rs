//! Room that a parent reserves for the pods it will make.
//!
//! A running parent is charged for its room, and a child only for what does not fit in it. Once
//! the parent stops, each child pays in full, so no charge is lost.

use std::iter::successors;

use crate::api::Resources;
use crate::engine::State;
use crate::engine::pods::{PodId, Stage};
use crate::engine::quota::Charge;

/// Parents are named by labels, so they can form a cycle.
const MAX_ANCESTORS: usize = 16;

impl State {
    pub fn children_of(&self, parent: PodId) -> impl Iterator<Item = PodId> + '_ {
        self.children
            .range((parent, PodId::MIN)..=(parent, PodId::MAX))
            .map(|entry| entry.1)
    }

    pub fn ancestors(&self, id: PodId) -> impl Iterator<Item = PodId> + '_ {
        successors(self.pods[id].parent(), |id| self.pods.get(*id)?.parent()).take(MAX_ANCESTORS)
    }

    pub fn has_waiting_child(&self, id: PodId) -> bool {
        self.children_of(id)
            .any(|child| self.pods[child].stage == Stage::InLine)
    }

    /// The parent whose room the pod may draw on. Gangs and pods with room of their own pay in full.
    pub fn parent_with_room(&self, child: PodId) -> Option<PodId> {
        let pod = &self.pods[child];
        let may_draw = pod.gang().is_none() && pod.demand.reserve.is_empty();
        self.paying_parent(child).filter(|_| may_draw)
    }

    fn paying_parent(&self, child: PodId) -> Option<PodId> {
        let pod = &self.pods[child];
        let id = pod.parent()?;
        let parent = self
            .pods
            .get(id)
            .filter(|parent| parent.stage == Stage::Running && parent.queue == pod.queue)?;
        (!parent.assignment()?.reserved_for_children.is_empty()).then_some(id)
    }

    /// What the child's parent is paying for.
    pub fn drawn_from_parent(&self, child: PodId) -> Option<&Resources> {
        let pod = &self.pods[child];
        let share = pod.grant.as_ref()?.from_parent.as_ref()?;
        let charged = matches!(
            pod.stage,
            Stage::Placed(_) | Stage::Running | Stage::Stopping(_)
        );
        let parent = self.paying_parent(child).filter(|_| charged)?;
        (self.pods[parent].fact.uid == share.parent).then_some(&share.amounts)
    }

    /// The part of the parent's room that no other child uses.
    pub fn room_in_parent(&mut self, child: PodId) -> Charge {
        let parent = self.parent_with_room(child).map(|id| (id, &self.pods[id]));
        let Some((id, (Some(queue), Some(granted)))) =
            parent.map(|(id, pod)| (id, (pod.queue, pod.assignment().cloned())))
        else {
            return Charge::default();
        };
        let room = self.price(queue, &granted.flavors, &granted.reserved_for_children);
        room.minus(&self.drawn_by(self.children_of(id)))
    }

    /// What stays charged when these pods go: the share of their children that run on.
    pub fn left_behind(&self, pods: &[PodId]) -> Charge {
        let children = pods.iter().flat_map(|parent| self.children_of(*parent));
        self.drawn_by(children.filter(|child| {
            !pods.contains(child) && !matches!(self.pods[*child].stage, Stage::Stopping(_))
        }))
    }

    fn drawn_by(&self, children: impl Iterator<Item = PodId>) -> Charge {
        let mut drawn = Charge::default();
        for child in children {
            let (Some(amounts), Some(granted)) =
                (self.drawn_from_parent(child), self.pods[child].assignment())
            else {
                continue;
            };
            for (resource, amount) in amounts {
                let pair = granted
                    .flavors
                    .get(resource)
                    .and_then(|flavor| self.pairs.find(flavor, resource));
                pair.into_iter()
                    .for_each(|pair| drawn.add(pair, amount.millis()));
            }
        }
        drawn
    }

    /// A child goes ahead of the pods that came after its parent.
    pub fn inherit_parents_place(&mut self, child: PodId) {
        let parent = self.pods[child]
            .parent()
            .and_then(|parent| self.pods.get(parent));
        if let Some(queued_at) = parent.map(|parent| parent.ticket.history.queued_at) {
            let history = &mut self.pods[child].ticket.history;
            history.queued_at = history.queued_at.min(queued_at);
        }
    }
}
