//! Finds a pod's queue and priority, or what keeps it from standing in line.

use super::{jobs, limits, stages};
use crate::api::{Name, Problem, names};
use crate::engine::config::Config;
use crate::engine::effects::Exemption;
use crate::engine::facts::OwnerKind;
use crate::engine::ids::{MemberId, QueueId};
use crate::engine::model::Model;
use crate::engine::reason::{Reason, Wait, implies_queue};
use crate::engine::roster::Kind;

pub enum Route {
    Line(QueueId),
    /// The pod goes uncharged, if the API server confirms what the caches say.
    Exempt(Exemption),
    /// A suspended Job that has nothing to do with podgate.
    Nowhere,
}

/// For a gated member whose LocalQueue has been [found](queues).
pub fn route(model: &Model, id: MemberId) -> Result<Route, Wait> {
    let member = &model.roster[id];
    let (template, job) = (member.template(), model.roster.job(id));
    let suspended_job = job.filter(|_| member.kind() == Kind::Job);
    if let Some(job) = suspended_job {
        if jobs::is_unrelated(model, id, job) {
            return Ok(Route::Nowhere);
        }
        jobs::check_queued(model, id, job)?;
    }
    if let Some(refusal) = member.standing_refusal() {
        return Err(Wait::refused(&refusal.message));
    }
    match model.is_opted_in(id) {
        Some(false) => return Ok(Route::Exempt(Exemption::OptedOut)),
        Some(true) if member.identity().is_some() => {}
        _ => {
            let text = "podgate has not yet read the pod's namespace and owner";
            return Err(Wait::new(Reason::AwaitingLookUp, text));
        }
    }
    if has_lost_its_queue(model, id) {
        let label = names::QUEUE_LABEL;
        let text = Problem::new(
            "the pod's owner no longer exists, so its queue is unknown",
            format!("delete the pod, or give it the label {label}"),
        );
        return Err(Wait::new(Reason::InvalidPod, text));
    }
    let Some(name) = member.local_queue() else {
        let controller = template.controller.clone();
        return Ok(Route::Exempt(Exemption::NoQueue { controller }));
    };
    if let Some(fault) = &template.fault {
        return Err(Wait::new(Reason::InvalidPod, fault.clone()));
    }
    let queue = open_queue(&model.config, member.namespace(), name)?;
    priority(model, id)?;
    limits::time_limit(model, id)?;
    stages::check_turn(model, id)?;
    match (suspended_job, job) {
        (Some(job), _) => jobs::check_ready(model, id, job)?,
        (None, Some(job)) if job.suspended && model.roster.job_member(id).is_none() => {
            let text = "the pod's Job is suspended, and wants no pods";
            return Err(Wait::new(Reason::GangIncomplete, text));
        }
        (None, Some(job)) => jobs::check_time_is_left(model, id, job)?,
        (None, None) => {}
    }
    let ignored = &model.settings.ignored_gates;
    if let Some(gate) = (template.other_gates.iter()).find(|gate| !ignored.contains(gate)) {
        if gate.starts_with(names::KUEUE_PREFIX) && model.settings.kueue.is_some() {
            let namespace = member.namespace();
            let text = Problem::new(
                format!(
                    "the pod has Kueue's gate {gate} too, and takes no quota until that is removed"
                ),
                format!(
                    "leave the namespace out of Kueue's webhooks, and run `podgate migrate -n {namespace}`"
                ),
            );
            return Err(Wait::new(Reason::KueueRunning, text));
        }
        let text = format!("the pod takes no quota until its scheduling gate {gate} is removed");
        return Err(Wait::new(Reason::OtherGate, text));
    }
    limits::ready_backoff(model, id).map_or(Ok(Route::Line(queue)), Err)
}

/// Whether the pod relies on an owner for its queue, and that owner has been deleted.
fn has_lost_its_queue(model: &Model, id: MemberId) -> bool {
    let (roster, member) = (&model.roster, &model.roster[id]);
    member.owner_kind().is_some_and(OwnerKind::is_watched)
        && roster.owners().maker(&member.owner_key()).is_none()
        && roster.label(id, names::QUEUE_LABEL).is_none()
}

/// The LocalQueue that the member names or falls back on, and the ClusterQueue behind that.
pub fn queues(model: &Model, id: MemberId) -> (Option<Name>, Option<QueueId>) {
    let (roster, member) = (&model.roster, &model.roster[id]);
    let local = |name: &str| (model.config.namespaces()).local_queue(member.namespace(), name);
    // A pod that has waited for a queue never goes uncharged. Its reason shows that after a restart.
    let fact = member.fact();
    let has_waited = || {
        fact.gated
            && (member.local_queue().is_some()
                || fact.waiting.as_deref().is_some_and(implies_queue))
    };
    let default = || {
        (model.settings.require_queue || local(names::DEFAULT_NAME).is_some() || has_waited())
            .then(|| names::DEFAULT_NAME.into())
    };
    let of_parent = || roster.get(member.parent()?)?.local_queue();
    let labelled = roster.label(id, names::QUEUE_LABEL);
    let name = labelled.or_else(of_parent).cloned().or_else(default);
    let found =
        (name.as_deref().and_then(local)).and_then(|local| model.config.find(&local.cluster_queue));
    (
        name,
        found.filter(|found| !found.1.deleted).map(|found| found.0),
    )
}

/// A child is as urgent as its parent, which cannot finish without it.
pub fn priority(model: &Model, id: MemberId) -> Result<i32, Wait> {
    let (config, member) = (&model.config, &model.roster[id]);
    let label = names::PRIORITY_CLASS_LABEL;
    let own = match model.roster.label(id, label) {
        Some(class) => config.priority_class(class).ok_or_else(|| {
            let text = Problem::new(
                format!("WorkloadPriorityClass {class} does not exist"),
                format!("create it or correct the label {label}"),
            );
            Wait::new(Reason::PriorityClassNotFound, text)
        })?,
        None => (config.priority_class(names::DEFAULT_NAME))
            .map_or_else(|| pod_priority(model, id), Ok)?,
    };
    let parent = member.parent().and_then(|parent| model.roster.get(parent));
    Ok(parent.map_or(own, |parent| own.max(parent.priority())))
}

/// Whether the pod's `preemptionPolicy`, or that which a Job's pods will be given, is `Never`.
pub fn never_evicts(model: &Model, id: MemberId) -> bool {
    let member = &model.roster[id];
    let class = jobs::priority_class(model, id).and_then(|class| model.config.pod_priority(class));
    member.demand().never_evicts || class.is_some_and(|class| class.never_evicts)
}

/// The pod's `spec.priority` or, for a Job, that which its pods will be given.
fn pod_priority(model: &Model, id: MemberId) -> Result<i32, Wait> {
    let member = &model.roster[id];
    let Some(class) = jobs::priority_class(model, id) else {
        return Ok(member.template().priority);
    };
    model
        .config
        .pod_priority(class)
        .map(|class| class.value)
        .ok_or_else(|| {
            let text = Problem::new(
                format!("PriorityClass {class} does not exist"),
                "create it or correct priorityClassName",
            );
            Wait::new(Reason::PriorityClassNotFound, text)
        })
}

pub fn open_queue(config: &Config, namespace: &Name, name: &Name) -> Result<QueueId, Wait> {
    let Some(local) = config.namespaces().local_queue(namespace, name) else {
        let label = names::QUEUE_LABEL;
        let text = Problem::new(
            format!("LocalQueue {name} does not exist in namespace {namespace}"),
            format!("create it or correct the label {label}"),
        );
        return Err(Wait::new(Reason::LocalQueueNotFound, text));
    };
    if let Some(fault) = local.own_fault() {
        return Err(Wait::new(
            Reason::QueueInactive,
            fault
                .message
                .clone()
                .after(format!("LocalQueue {name} is inactive: ")),
        ));
    }
    let target = &local.cluster_queue;
    let Some((id, queue)) = config.find(target).filter(|found| !found.1.deleted) else {
        let text = Problem::new(
            format!("LocalQueue {name} points to ClusterQueue {target}, which does not exist"),
            "create it",
        );
        return Err(Wait::new(Reason::ClusterQueueNotFound, text));
    };
    if let Some(fault) = &queue.fault {
        return Err(match queue.is_left_to_kueue() {
            true => Wait::new(Reason::KueueRunning, fault.message.clone()),
            false => Wait::new(
                Reason::QueueInactive,
                fault
                    .message
                    .clone()
                    .after(format!("ClusterQueue {target} is inactive: ")),
            ),
        });
    }
    let labels = config.namespaces().labels(namespace);
    let text = match &queue.spec.namespace_selector {
        Some(selector) if labels.is_some_and(|labels| selector.matches(labels)) => {
            return Ok(id);
        }
        Some(_) => Problem::new(
            format!(
                "spec.namespaceSelector of ClusterQueue {target} does not match namespace {namespace}"
            ),
            "label the namespace or widen the selector",
        ),
        None => Problem::new(
            format!(
                "ClusterQueue {target} has no spec.namespaceSelector, so it matches no namespace"
            ),
            "set it to {} to match all",
        ),
    };
    Err(Wait::new(Reason::NamespaceNotSelected, text))
}
