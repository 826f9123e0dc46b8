//! Turns tasks into requests.

use std::sync::Arc;

use super::Scheduler;
use crate::api::preemption::{Action, Rule};
use crate::api::{JobRun, Name, Reservation};
use crate::engine::books::Position;
use crate::engine::claims::{Claims, suspend};
use crate::engine::effects::{Effect, Eviction, Release, Request, Suspension};
use crate::engine::explain;
use crate::engine::facts::Mark;
use crate::engine::ids::MemberId;
use crate::engine::model::Model;
use crate::engine::outbox::{Subjects, Task};
use crate::engine::policy::jobs;
use crate::engine::roster::Kind;

pub fn next(scheduler: &mut Scheduler) -> Option<Request> {
    loop {
        let task = scheduler.model.outbox.pop()?;
        let built = build(scheduler, &task);
        let outbox = &mut scheduler.model.outbox;
        match built {
            Some((effect, subjects)) => {
                let id = outbox.send(task, subjects, scheduler.model.now);
                return Some(Request { id, effect });
            }
            None => outbox.finish(task),
        }
    }
}

/// `None` if the task has lost its point.
fn build(scheduler: &mut Scheduler, task: &Task) -> Option<(Effect, Subjects)> {
    let Scheduler { model, claims, .. } = scheduler;
    let subject = |id| Some((id, model.roster.get(id)?.fact().version));
    let mut subjects = Subjects::new();
    if let Some(id) = task.member() {
        subjects.push(subject(id)?);
    }
    let effect = match *task {
        Task::Release(id) => {
            let fact = model.roster[id].fact();
            let is_due = matches!(model.books[id].position, Position::Releasing(sent) if fact.gated && sent.version == fact.version);
            is_due.then(|| release(model, id, false))?
        }
        Task::RehearseRelease(id) => {
            (model.books[id].position.is_waiting()).then(|| release(model, id, true))?
        }
        Task::Adopt(id) => {
            let (pod, grant) = (&model.roster[id], &model.books[id].grant);
            let is_unwritten = pod.is_unlabelled() || *grant != pod.fact().reservation;
            let is_due = is_unwritten && !pod.fact().gated && !pod.has_departed();
            Effect::Adopt {
                pod: pod.reference(),
                reservation: grant.clone().filter(|_| is_due)?,
            }
        }
        Task::Evict(id) if model.roster[id].kind() == Kind::Job => {
            let suspension = claims
                .commit_to_eviction(id)
                .then(|| suspension(model, claims, id))??;
            Effect::Suspend(Box::new(suspension))
        }
        Task::Hasten(id) => suspend::outlasts_cap(model, id).then(|| Effect::Hasten {
            pod: model.roster[id].reference(),
            grace: model.settings.max_grace,
        })?,
        Task::Evict(id) => {
            let (record, victim) = claims.commit_to_eviction(id).then(|| claims.victim(id))??;
            Effect::Evict(Box::new(Eviction {
                action: victim.action,
                rule: victim.rule,
                message: explain::eviction_message(record, victim),
                dry_run: false,
                ..rehearsed_eviction(model, id)
            }))
        }
        Task::RehearseEviction(id) => {
            let runs = matches!(model.books[id].position, Position::Running { .. });
            runs.then(|| Effect::Evict(Box::new(rehearsed_eviction(model, id))))?
        }
        Task::SaveRecord(id) => Effect::SaveRecord(Box::new(claims.record(id)?.clone())),
        Task::DeleteRecord(ref name) => Effect::DeleteRecord(name.clone()),
        Task::LookUpOwner(ref key) => {
            let (namespace, owner) = (**key).clone();
            (model.roster.still_awaits(key)).then_some(Effect::LookUpOwner { namespace, owner })?
        }
        Task::Confirm(ref key) => {
            let ((namespace, exemption), pods) = scheduler.unconfirmed.remove_entry(key)?;
            subjects.extend(pods.into_iter().filter_map(subject));
            Effect::Confirm {
                namespace,
                exemption,
            }
        }
        // Reasons are polled for separately, behind everything here.
        Task::Explain(_) => return None,
    };
    Some((effect, subjects))
}

fn suspension(model: &Model, claims: &Claims, id: MemberId) -> Option<Suspension> {
    let ((record, victim), job) = (claims.victim(id)?, model.roster.job(id)?);
    let mut pods = model.pods_of_job(id, |pod| pod.position.is_stopping());
    pods.retain(|pod| claims.is_victim(*pod) && !model.roster[*pod].has_departed());
    let budgeted = pods.iter().filter(|pod| claims.is_under_budget(**pod));
    let (mark, started_at) = match victim.rule {
        Rule::MaxExecTimeExceeded => (Mark::OutOfTime, model.now),
        _ => (Mark::Queued, jobs::started_at(model, id, job)),
    };
    let next_run = JobRun {
        quorum: 0,
        started_at,
        generation: job.generation.saturating_add(1),
    };
    Some(Suspension {
        job: victim.pod.clone(),
        generation: job.generation,
        mark,
        reservation: Reservation {
            released_at: model.now,
            priority: victim.priority,
            history: victim.history,
            job: Some(Box::new(next_run)),
            ..Reservation::default()
        },
        rehearsals: budgeted
            .map(|pod| rehearsed_eviction(model, *pod))
            .collect(),
        pods: pods.len(),
        rule: victim.rule,
        cluster_queue: victim.cluster_queue.clone(),
        message: explain::eviction_message(record, victim),
    })
}

fn rehearsed_eviction(model: &Model, id: MemberId) -> Eviction {
    let (pod, granted) = (&model.roster[id], model.books[id].assignment());
    Eviction {
        pod: pod.reference(),
        action: Action::Evict,
        grace: Some(model.settings.max_grace).filter(|cap| pod.template().grace > *cap),
        dry_run: true,
        rule: Rule::InClusterQueue,
        cluster_queue: (granted.map(|granted| granted.cluster_queue.clone())).unwrap_or_default(),
        message: String::new(),
    }
}

/// A rehearsal repeats the patch that was refused, if there was one.
fn release(model: &Model, id: MemberId, dry_run: bool) -> Effect {
    let (pod, entry) = (&model.roster[id], &model.books[id]);
    let template = pod.template();
    let mut labels: Vec<(Name, Name)> = Vec::new();
    let mut tolerations = Vec::new();
    let chosen = entry.assignment().into_iter().flat_map(|own| &own.flavors);
    for flavor in chosen.filter_map(|(_, name)| model.config.flavor(name)) {
        let is_new = |(key, _): &&(Name, Name)| template.node_selector.get(key).is_none();
        labels.extend(flavor.node_labels.iter().filter(is_new).cloned());
        for toleration in &flavor.tolerations {
            if !template.tolerations.contains(toleration) && !tolerations.contains(toleration) {
                tolerations.push(toleration.clone());
            }
        }
    }
    let stands_in = dry_run && model.is_opted_in(id) == Some(true);
    let mut reservation = entry.grant.clone().or(stands_in.then(Default::default));
    if let (Some(record), [head, further @ ..]) = (&mut reservation, model.roster.job_members(id))
        && *head == id
        && !further.is_empty()
    {
        let sets = further
            .iter()
            .map_while(|set| model.books[*set].grant.as_ref()?.charged_to.clone());
        Arc::make_mut(record).further_sets = Some(Arc::new(sets.collect()));
    }
    Effect::Release(Box::new(Release {
        pod: pod.reference(),
        version: pod.fact().version,
        reservation,
        node_selector: labels.into_iter().collect(),
        tolerations,
        own_tolerations: template.tolerations.len(),
        other_gates: template.other_gates.clone(),
        dry_run,
        waited: model.now.since(pod.fact().created_at),
    }))
}
