//! What a granted pod is charged, and in which ledgers.

use super::{PodId, Stage};
use crate::api::{Assignment, Name, Resources, Table};
use crate::engine::State;
use crate::engine::quota::{Charge, Ledger, Ledgers, NodeId};

impl State {
    /// A resource that the record does not name, because the queue came to cover it later or
    /// the pod was resized, goes to a flavor that the pod already has, or else to the first.
    pub fn price(&mut self, queue: NodeId, flavors: &Table<Name>, amounts: &Resources) -> Charge {
        let queue = &self.queues[queue];
        let stand_in = |resource: &Name| {
            let listed = &queue.group_of(resource)?.flavors;
            let held = listed
                .iter()
                .find(|entry| flavors.iter().any(|(_, name)| *name == entry.name));
            held.or(listed.first()).map(|entry| &entry.name)
        };
        let mut charge = Charge::default();
        for (resource, amount) in amounts {
            if let Some(flavor) = flavors.get(resource).or_else(|| stand_in(resource)) {
                charge.add(self.pairs.intern(flavor, resource), amount.millis());
            }
        }
        charge
    }

    pub(super) fn posting(&mut self, id: PodId, queue: NodeId) -> (Charge, Ledgers) {
        let pod = &self.pods[id];
        let Some(assignment) = pod
            .grant
            .as_ref()
            .and_then(|grant| grant.charged_to.clone())
        else {
            return Default::default();
        };
        let Assignment {
            flavors,
            reserved_for_children,
            never_preempt,
            ..
        } = &*assignment;
        let lasting = !pod.fact.template.finite || self.has_waiting_child(id);
        let holding = Ledgers::settled()
            .with_if(Ledger::Lasting, lasting)
            .with_if(Ledger::Pinned, *never_preempt);
        let ledgers = match pod.stage {
            Stage::Placed(_) => holding,
            Stage::Running => holding | Ledger::Now,
            Stage::Stopping(_) if self.settings.release_on_delete && pod.departed => {
                Ledgers::default()
            }
            Stage::Stopping(since) => Ledgers::from(Ledger::Now)
                .with_if(Ledger::Guarded, since > self.queues.tree(queue).barrier),
            _ => return Default::default(),
        };

        // A chosen victim may yet be spared, so its room counts until it is really leaving.
        let (own, has_room) = (pod.demand.own.clone(), !pod.departed);
        let overdraft = pod
            .grant
            .as_ref()
            .and_then(|grant| grant.overdraft.as_ref());
        let uncharged = overdraft
            .map(|loan| &loan.amounts)
            .or(self.drawn_from_parent(id))
            .cloned();
        let mut charge = self.price(queue, flavors, &own);
        if has_room {
            charge.add_all(&self.price(queue, flavors, reserved_for_children));
        }
        if let Some(amounts) = uncharged {
            charge = charge.minus(&self.price(queue, flavors, &amounts));
        }
        (charge, ledgers)
    }

    /// The sum of what the pods are charged.
    pub fn charge_of(&self, pods: &[PodId]) -> Charge {
        let mut total = Charge::default();
        for link in pods
            .iter()
            .filter_map(|id| self.pods[*id].links.quota.as_ref())
        {
            total.add_all(&link.charge);
        }
        total
    }
}
