//! What ends a pod's run for nobody's sake in particular: drains and time limits.

use std::time::Duration;

use super::stages::room_deadline;
use crate::api::preemption::Rule;
use crate::api::{Problem, Time, names};
use crate::engine::books::{Entry, Position};
use crate::engine::facts::Readiness;
use crate::engine::ids::MemberId;
use crate::engine::model::Model;
use crate::engine::reason::{Reason, Wait};
use crate::engine::settings::ReadyTimeout;
use crate::engine::spec::StopPolicy;

/// How long after its `deletionTimestamp` a pod stays charged when its node never answers.
pub const DEAD_NODE_PATIENCE: Duration = Duration::from_secs(30);

/// When a pod that is being deleted is taken to have stopped. Silence is no evidence of that while
/// its node could not have reported.
pub fn write_off(model: &Model, deleted_at: Time) -> Time {
    let outage = model
        .outage
        .filter(|(from, _)| *from < deleted_at + DEAD_NODE_PATIENCE);
    outage.map_or(deleted_at, |(_, until)| until.max(deleted_at)) + DEAD_NODE_PATIENCE
}

pub fn time_limit(model: &Model, id: MemberId) -> Result<Option<Duration>, Wait> {
    let label = names::MAX_EXEC_TIME_LABEL;
    let Some(text) = model.roster.label(id, label) else {
        return Ok(None);
    };
    match text.parse() {
        Ok(seconds @ 1..) => Ok(Some(Duration::from_secs(seconds))),
        _ => Err(Wait::new(
            Reason::InvalidPod,
            Problem::new(
                format!("label {label} is {text:?}"),
                "write a positive number of seconds",
            )
            .at(label),
        )),
    }
}

/// When and why a running pod must go.
pub fn expulsion(model: &Model, id: MemberId) -> Option<(Time, Rule)> {
    let (entry, member) = (&model.books[id], &model.roster[id]);
    let runs = matches!(entry.position, Position::Running { .. }) && !member.fact().gated;
    let grant = entry.grant.as_ref().filter(|_| runs)?;
    let (queue, granted) = (model.config.queue(entry.queue?)?, entry.assignment()?);
    let local = (model.config.namespaces()).local_queue(member.namespace(), &granted.local_queue);
    let drains = |stop| stop == StopPolicy::HoldAndDrain;
    let drained = drains(queue.spec.stop) || local.is_some_and(|local| drains(local.stop));

    let unready_since = match member.fact().readiness {
        Readiness::Ready => None,
        Readiness::Unreported => Some(grant.released_at),
        Readiness::UnreadySince(since) => Some(since.max(grant.released_at)),
    };
    let unready =
        (unready_since.zip(model.settings.ready_timeout.as_ref())).filter(|_| !grant.adopted);
    let imposed = [
        drained.then_some((grant.released_at.min(model.now), Rule::QueueDrained)),
        unready.map(|(since, limit)| (since + limit.timeout, Rule::PodsReadyTimeout)),
        (grant.overdraft.as_ref()).map(|loan| (loan.until, Rule::OverdraftExpired)),
    ];
    // A pod that must not be killed answers only to the limit that it set for itself.
    let imposed = imposed
        .into_iter()
        .flatten()
        .filter(|_| !granted.never_preempt);
    let own = time_limit(model, id).ok().flatten();
    let own = own.map(|limit| {
        // A whole Job has one clock for all its pods.
        let is_whole = (model.roster.job(id)).is_some_and(|job| model.roster.may_suspend(job));
        let run = grant.job.as_ref().filter(|_| is_whole);
        (
            run.map_or(grant.released_at, |run| run.started_at) + limit,
            Rule::MaxExecTimeExceeded,
        )
    });
    imposed.chain(own).min_by_key(|(due, _)| *due)
}

/// When a released pod that finds no node shows its flavors to be short. The time of its condition
/// would not do: that has been false since the pod was gated.
pub fn stranded_at(model: &Model, id: MemberId, entry: &Entry) -> Option<Time> {
    let fact = model.roster[id].fact();
    fact.scheduling_failure()?;
    Some(
        entry
            .grant
            .as_ref()
            .or(fact.reservation.as_ref())?
            .released_at
            + model.settings.unschedulable_timeout,
    )
}

/// How long the successor waits after that many time-outs in a row.
pub fn backoff(limit: &ReadyTimeout, timeouts: u32) -> Duration {
    let pause = (limit.backoff_base).saturating_mul(1 << timeouts.saturating_sub(1).min(31));
    pause.min(limit.backoff_max)
}

/// When the member next needs a look although none of its facts has changed.
pub fn deadline(model: &Model, id: MemberId) -> Option<Time> {
    let deadline = match model.books[id].position {
        Position::Stopping { .. } => write_off(model, model.roster[id].fact().deleted_at?),
        Position::Running { .. } => {
            let stranded = stranded_at(model, id, &model.books[id]).filter(|at| *at > model.now);
            let expelled = expulsion(model, id)
                .map(|(at, _)| at)
                .filter(|at| *at > model.now);
            let room = room_deadline(model, id).filter(|at| *at > model.now);
            stranded.into_iter().chain(expelled).chain(room).min()?
        }
        Position::Parked(_) => backoff_end(model, id)?,
        Position::InLine { .. } => model.roster.workload(id).lineup()?.patience?.0,
        Position::Held { until } => until?,
        _ => return None,
    };
    Some(deadline).filter(|deadline| *deadline > model.now)
}

/// When the pod's predecessor, of the same template, was evicted under `rule`.
pub(super) fn follows_eviction(model: &Model, id: MemberId, rule: Rule) -> Option<Time> {
    let member = &model.roster[id];
    let origin = member.ticket().origin.as_ref()?;
    (origin.rule == rule && origin.controller.as_ref() == member.controller())
        .then_some(origin.decided_at)
}

fn backoff_end(model: &Model, id: MemberId) -> Option<Time> {
    let limit = model.settings.ready_timeout.as_ref()?;
    let evicted_at = follows_eviction(model, id, Rule::PodsReadyTimeout)?;
    let timeouts = model.roster[id].ticket().history.ready_timeouts;
    Some(evicted_at + backoff(limit, timeouts))
}

pub(super) fn ready_backoff(model: &Model, id: MemberId) -> Option<Wait> {
    let (end, limit) = (
        backoff_end(model, id)?,
        model.settings.ready_timeout.as_ref()?,
    );
    let count = model.roster[id].ticket().history.ready_timeouts;
    let text = if limit.backoff_limit.is_some_and(|most| count > most) {
        Problem::new(
            format!(
                "this replica was evicted {count} times in a row for not becoming ready, and is not tried again"
            ),
            "mend the pod template, or scale its owner to zero and back",
        )
    } else if end > model.now {
        format!(
            "this replica was evicted for not becoming ready ({count} in a row), and is tried again at {end}"
        ).into()
    } else {
        return None;
    };
    Some(Wait::new(Reason::ReadyBackoff, text))
}
