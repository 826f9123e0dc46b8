//! Drafts the record that a pod will be released with.

use std::sync::Arc;

use crate::api::{Assignment, Name, Overdraft, ParentShare, Reservation, Table, Time};
use crate::engine::State;
use crate::engine::pods::PodId;
use crate::engine::quota::{Charge, NodeId};

impl State {
    pub fn assignment(
        &mut self,
        id: PodId,
        queue: NodeId,
        flavors: Table<Name>,
    ) -> Arc<Assignment> {
        let (pod, queue) = (&self.pods[id], &self.queues[queue]);
        self.parts.assignments.intern(Arc::new(Assignment {
            cluster_queue: queue.name.clone(),
            local_queue: pod.local_queue.clone().unwrap_or_default(),
            cohort: queue.spec.cohort.clone(),
            flavors,
            reserved_for_children: pod.demand.reserve.clone(),
            never_preempt: pod.demand.never_preempt,
        }))
    }

    pub fn draft_grant(&mut self, id: PodId, queue: NodeId, flavors: Table<Name>) -> Reservation {
        Reservation {
            charged_to: Some(self.assignment(id, queue, flavors)),
            ..Reservation::default()
        }
    }

    /// Records how much of the pod's own request `credit` pays for: as a loan if
    /// `overdraft_until` is given, else as its share of the parent's room.
    pub fn apply_credit(
        &mut self,
        id: PodId,
        queue: NodeId,
        grant: &mut Reservation,
        credit: &Charge,
        overdraft_until: Option<Time>,
    ) {
        let Some(granted) = grant.charged_to.as_ref().filter(|_| !credit.is_empty()) else {
            return;
        };
        let own = self.price(queue, &granted.flavors, &self.pods[id].demand.own.clone());
        let amounts = self.pairs.resources(&own.minus(&own.minus(credit)));
        if let Some(until) = overdraft_until {
            grant.overdraft = Some(Box::new(Overdraft { until, amounts }));
        } else if let Some(parent) = self.parent_with_room(id) {
            let parent = self.pods[parent].fact.uid.clone();
            grant.from_parent = Some(Box::new(ParentShare { parent, amounts }));
        }
    }

    /// Fills in what is only known at the moment of release.
    pub fn seal_grant(&mut self, id: PodId, queue: NodeId) {
        let pod = &self.pods[id];
        let replaces = pod
            .ticket
            .origin
            .and_then(|origin| self.records.seat_key(origin));
        // The queue may have moved to another cohort while the pod waited.
        let moved = pod
            .assignment()
            .filter(|granted| granted.cohort != self.queues[queue].spec.cohort);
        let moved = moved.map(|granted| granted.flavors.clone());
        let moved = moved.map(|flavors| self.assignment(id, queue, flavors));
        let pod = &mut self.pods[id];
        if let Some(grant) = pod.grant.as_mut().map(Arc::make_mut) {
            grant.charged_to = moved.or(grant.charged_to.take());
            grant.released_at = self.now;
            grant.priority = pod.priority;
            grant.history = pod.ticket.history;
            grant.replaces = replaces;
        }
    }
}
