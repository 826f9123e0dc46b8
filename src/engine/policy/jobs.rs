//! Which suspended Jobs are podgate's to resume, and what a running one was admitted with.

use std::time::Duration;

use super::limits;
use crate::api::preemption::Rule;
use crate::api::{JobRun, Name, Problem, Time, names};
use crate::engine::books::Entry;
use crate::engine::facts::{Job, MAX_GANG_SIZE, Mark, Shape};
use crate::engine::ids::MemberId;
use crate::engine::model::Model;
use crate::engine::reason::{Reason, Wait};
use crate::engine::roster::Kind;

/// What keeps Flux and Argo CD from undoing podgate's edits.
pub const GITOPS_RULE: &str = "If Flux or Argo CD manages the Job, have it ignore /spec/suspend: \
    with driftDetection.ignore in a HelmRelease, the annotation kustomize.toolkit.fluxcd.io/ssa: \
    IfNotPresent under a Kustomization, or ignoreDifferences and RespectIgnoreDifferences=true in an Application";

/// Controllers make some 20 pods a second at best.
pub const TIME_TO_MAKE_POD: Duration = Duration::from_millis(100);

/// How long room waits while none of its Job's pods runs. A large Job takes longer to make them.
pub fn patience(pods: u32) -> Duration {
    Duration::from_secs(60) + TIME_TO_MAKE_POD * pods
}

/// Whether a suspended Job is none of podgate's business.
pub(super) fn is_unrelated(model: &Model, id: MemberId, job: &Job) -> bool {
    let has_queue = model.roster[id].local_queue().is_some();
    let is_part = model
        .roster
        .is_part_of_operated(&model.roster[id].owner_key());
    is_part || (job.mark.is_none() && !(has_queue && model.is_opted_in(id) == Some(true)))
}

/// The job's kind, and the field that suspends it, as users write them.
pub fn words<'a>(model: &Model, job: &'a Job) -> (&'a str, String) {
    let own = job.template.controller.as_ref();
    let (api_version, kind) = own.map_or(("", "Job"), |own| (&own.api_version, &own.kind_name));
    let field = model.settings.frameworks.suspend_field(api_version, kind);
    (kind, field[1..].replace('/', "."))
}

/// The PriorityClass of the pods that a job's member stands for. `None` for a pod, or if their
/// priority is known already.
pub(super) fn priority_class(model: &Model, id: MemberId) -> Option<&Name> {
    let roster = &model.roster;
    let job = (roster[id].kind() == Kind::Job).then(|| roster.job(id))??;
    roster
        .job_shape(id)
        .map_or(job.priority_class.as_ref(), Shape::priority_class)
}

/// Whether a suspended Job is meant to run once it fits.
pub(super) fn check_queued(model: &Model, id: MemberId, job: &Job) -> Result<(), Wait> {
    // It was written suspended and has never been edited, so nobody has paused it.
    let is_new = job.generation <= 1 && model.roster.label(id, names::QUEUE_LABEL).is_some();
    let (kind, field) = words(model, job);
    let (reason, text) = if let Some(other) = &job.left_to {
        (
            Reason::Paused,
            Problem::new(
                format!("the {kind} is suspended, and podgate leaves that to {other}"),
                "resume it there, and its pods queue",
            ),
        )
    } else if job.mark.is_none() && !is_new {
        (
            Reason::Paused,
            Problem::new(
                format!("podgate did not suspend the {kind}, and never undoes a pause"),
                format!("set {field} to false, and its pods queue"),
            ),
        )
    } else if !model.roster.may_suspend(job) {
        (
            Reason::FrameworkOff,
            Problem::new(
                "the Job is suspended, and podgate resumes no Job",
                "run podgate with --frameworks=batch/job, or set spec.suspend to false",
            ),
        )
    } else if job.mark == Some(Mark::OutOfTime) {
        let label = names::MAX_EXEC_TIME_LABEL;
        (
            Reason::TimeLimitExceeded,
            Problem::new(
                format!(
                    "the {kind} has run for as long as its label {label} allows, and stays suspended"
                ),
                format!("to give it as long again, set {field} to false"),
            ),
        )
    } else if job.held {
        (
            Reason::Held,
            Problem::new(
                format!("the {kind} is held out of line"),
                format!("remove its annotation {}", names::HOLD_ANNOTATION),
            ),
        )
    } else {
        return Ok(());
    };
    Err(Wait::new(reason, text))
}

/// What keeps a queued Job out of line although its queue is open.
pub(super) fn check_ready(model: &Model, id: MemberId, job: &Job) -> Result<(), Wait> {
    let member = &model.roster[id];
    if job.is_operated() {
        return check_operated(model, id, job);
    }
    if member.pods() > 0 {
        check_size(job)?;
    }
    // Resumed too soon, the Job would keep pods whose quota has been given away.
    let replicas = model.roster.replicas(&member.owner_key());
    let mut pods = replicas.into_iter().flat_map(|replicas| replicas.members());
    let is_of_last_run = |pod: MemberId| {
        let pays_alone =
            model.roster[pod].was_admitted_alone() && !model.books[pod].position.is_stopping();
        pod != id && !pays_alone && !model.roster[pod].has_departed()
    };
    if replicas.is_some_and(|replicas| replicas.present() > 0) && pods.any(is_of_last_run) {
        let text = "the Job controller has yet to delete the pods of the Job's last run";
        return Err(Wait::new(Reason::AwaitingStoppingPods, text));
    }
    Ok(())
}

fn check_operated(model: &Model, id: MemberId, job: &Job) -> Result<(), Wait> {
    let (roster, (kind, _)) = (&model.roster, words(model, job));
    if roster.job_shape(id).is_none() {
        let text = Problem::new(
            format!(
                "the operator has yet to make the object that says which pods the {kind} needs"
            ),
            "look at its status",
        );
        return Err(Wait::new(Reason::GangIncomplete, text));
    }
    if roster
        .job_pods(id)
        .any(|pod| !roster[pod].fact().gated && !roster[pod].has_departed())
    {
        let text = format!("the operator has yet to delete the pods of the {kind}'s last run");
        return Err(Wait::new(Reason::AwaitingStoppingPods, text));
    }
    Ok(())
}

pub(super) fn check_size(job: &Job) -> Result<(), Wait> {
    if job.wanted as usize <= MAX_GANG_SIZE {
        return Ok(());
    }
    let (pods, annotation) = (job.wanted, names::GANG_ANNOTATION);
    let text = Problem::new(
        format!("the Job runs {pods} pods at once, and a gang may have {MAX_GANG_SIZE}"),
        format!("lower spec.parallelism, or annotate it with {annotation}=false"),
    );
    Err(Wait::new(Reason::InvalidPod, text))
}

/// A Job that counts no eviction, and was not suspended, would meet its time limit again for ever.
pub(super) fn check_time_is_left(model: &Model, id: MemberId, job: &Job) -> Result<(), Wait> {
    let evicted_at = limits::follows_eviction(model, id, Rule::MaxExecTimeExceeded);
    let was_suspended =
        |at| (job.reservation.as_ref()).is_some_and(|record| record.released_at >= at);
    let label = names::MAX_EXEC_TIME_LABEL;
    if job.retries_left.is_some()
        || evicted_at.is_none_or(was_suspended)
        || model.roster.label(id, label).is_none()
    {
        return Ok(());
    }
    let text = Problem::new(
        format!(
            "the Job's last pod ran for as long as the label {label} allows, and the Job would retry for ever"
        ),
        "delete the Job, or remove the label",
    );
    Err(Wait::new(Reason::TimeLimitExceeded, text))
}

/// The terms of the run that the Job of this gang member is in, while it holds quota.
pub fn current_run(model: &Model, id: MemberId) -> Option<JobRun> {
    let run_of = |id: MemberId| model.books[id].grant.as_ref()?.job.as_deref().copied();
    model.roster.job_member(id).and_then(run_of).or_else(|| {
        let holds = |mate: &Entry| mate.position.is_running() || mate.position.is_stopping();
        let pods = model.mates(id, holds).into_iter();
        pods.filter(|pod| !model.roster[*pod].has_departed())
            .find_map(run_of)
    })
}

/// When the Job's time limit began to run, with the time that it spent suspended left out.
pub fn started_at(model: &Model, id: MemberId, job: &Job) -> Time {
    let admitted = || job.admission()?.job.as_deref().copied();
    if let Some(run) = current_run(model, id).or_else(admitted) {
        return run.started_at;
    }
    let suspended = job
        .reservation
        .as_ref()
        .filter(|record| record.charged_to.is_none());
    let ran = suspended
        .and_then(|record| Some(record.released_at.since(record.job.as_ref()?.started_at)));
    model.now - ran.unwrap_or_default()
}

/// How many pods of a running Job start together. A later wave is no larger than the first.
pub fn quorum(model: &Model, id: MemberId) -> u32 {
    let Some(job) = model.roster.job(id) else {
        return 0;
    };
    let admitted = current_run(model, id).map(|run| run.quorum.max(1));
    job.quorum().min(admitted.unwrap_or(u32::MAX))
}
