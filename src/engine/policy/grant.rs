//! Drafts the record that a pod will be released with.

use std::sync::Arc;

use super::{Offer, flavors, jobs};
use crate::api::{Assignment, JobRun, Name, Overdraft, ParentShare, Reservation, Table, Time};
use crate::engine::books::children;
use crate::engine::config::Queue;
use crate::engine::ids::MemberId;
use crate::engine::model::Model;
use crate::engine::quota::Charge;
use crate::engine::roster::Kind;

/// One grant for each member of the offer. With `overdraft_until` the offer's credit is a loan;
/// without, it is the parent's room.
pub fn for_offer(
    model: &Model,
    offer: &Offer,
    overdraft_until: Option<Time>,
) -> Vec<(MemberId, Reservation)> {
    let mut grants = Vec::new();
    let Some(queue) = model.config.queue(offer.queue) else {
        return grants;
    };
    for set in &offer.sets {
        let flavors = flavors::by_resource(queue, &set.demand, set.flavors.iter().copied());
        for &id in &set.members {
            let grant = draft(model, id, queue, flavors.clone());
            grants.push((
                id,
                with_credit(model, id, queue, grant, &offer.credit, overdraft_until),
            ));
        }
    }
    grants
}

pub fn draft(model: &Model, id: MemberId, queue: &Queue, flavors: Table<Name>) -> Reservation {
    let member = &model.roster[id];
    let assignment = Assignment {
        cluster_queue: queue.name.clone(),
        local_queue: member.local_queue().cloned().unwrap_or_default(),
        cohort: queue.spec.cohort.clone(),
        flavors,
        reserved_for_children: member.demand().reserve.clone(),
        devices: member.demand().circumstances.devices.clone(),
        never_preempt: member.demand().never_preempt,
    };
    Reservation {
        charged_to: Some(Arc::new(assignment)),
        part: member.part().cloned().map(Box::new),
        inherited: member.inherited_labels().cloned().map(Box::new),
        ..Reservation::default()
    }
}

/// Records how much of the pod's own request `credit` pays for.
pub fn with_credit(
    model: &Model,
    id: MemberId,
    queue: &Queue,
    mut grant: Reservation,
    credit: &Charge,
    overdraft_until: Option<Time>,
) -> Reservation {
    let Some(granted) = grant.charged_to.as_ref().filter(|_| !credit.is_empty()) else {
        return grant;
    };
    let (roster, pairs) = (&model.roster, model.config.pairs());
    let own = queue.price(pairs, &granted.flavors, &roster[id].demand().own);
    let amounts = pairs.resources(&own.minus(&own.minus(credit)));
    if let Some(until) = overdraft_until {
        grant.overdraft = Some(Box::new(Overdraft { until, amounts }));
    } else if let Some(parent) = children::parent_with_room(&model.books, roster, id) {
        let parent = roster[parent].fact().uid.clone();
        grant.from_parent = Some(Box::new(ParentShare { parent, amounts }));
    }
    grant
}

/// The placed member's grant, with what is only known at the moment of release.
pub fn seal(model: &Model, id: MemberId) -> Option<Arc<Reservation>> {
    let (entry, member) = (&model.books[id], &model.roster[id]);
    let mut grant = Reservation {
        released_at: model.now,
        priority: member.priority(),
        history: member.ticket().history,
        replaces: member.ticket().origin.as_ref().map(|origin| origin.key()),
        short_flavors: (model.inventory.short_flavors().of(member.namespace())).map(Box::new),
        job: job_run(model, id).map(Box::new),
        ..Reservation::clone(entry.grant.as_ref()?)
    };
    // The queue may have moved to another cohort while the pod waited.
    if let Some((granted, queue)) = grant
        .charged_to
        .as_mut()
        .zip(entry.queue.and_then(|queue| model.config.queue(queue)))
        && granted.cohort != queue.spec.cohort
    {
        Arc::make_mut(granted).cohort.clone_from(&queue.spec.cohort);
    }
    Some(Arc::new(grant))
}

fn job_run(model: &Model, id: MemberId) -> Option<JobRun> {
    let (roster, job) = (&model.roster, model.roster.job(id)?);
    let (quorum, generation) = match roster[id].kind() {
        Kind::Job => (roster[id].pods(), job.generation),
        _ if roster.group_size(id).is_some() || roster[id].part().is_some() => return None,
        _ => (roster.workload(id).lineup()?.size, 0),
    };
    let started_at = jobs::started_at(model, id, job);
    Some(JobRun {
        quorum,
        started_at,
        generation,
    })
}
