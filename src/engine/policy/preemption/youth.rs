//! `podgate.dev/min-run-time`: a workload that has only just started is no victim.

use std::time::Duration;

use super::Candidate;
use super::rule::Source;
use crate::api::Time;
use crate::engine::ids::MemberId;
use crate::engine::model::Model;
use crate::engine::policy::{Ask, View};
use crate::engine::roster::Kind;

/// Until when the candidate is safe from this preemptor, if it still is.
///
/// Against another queue it has no longer than their junction allows. Nor does the preemptor wait
/// longer than that, so recreating pods gains nothing.
pub(super) fn protected_until(
    view: &View,
    ask: &Ask,
    source: &Source,
    candidate: &Candidate,
) -> Option<Time> {
    // A look ahead asks what would happen in the end, and youth passes.
    let limit = Some(view.tree.min_run_time(source.junction))
        .filter(|limit| *limit > Duration::ZERO && view.supposed.is_none())?;
    let model = view.model;
    let started_at = candidate
        .members
        .iter()
        .filter_map(|id| started_at(model, *id))
        .min()?;
    let class = model.books.line_of(ask.leader).map(|(_, class)| class);
    let waits_since = class.and_then(|class| view.books.notes().held_off_since(ask.queue, class));
    let comes_of_age = started_at + view.tree.min_run_time(source.queue).min(limit);
    Some(comes_of_age.min(waits_since.unwrap_or(model.now) + limit))
        .filter(|until| *until > model.now)
}

/// A whole Job is as old as its run, however new its pods are, and also between two of them.
fn started_at(model: &Model, id: MemberId) -> Option<Time> {
    let member = &model.roster[id];
    if member.kind() == Kind::Job {
        return Some(model.roster.job(id)?.admission()?.released_at);
    }
    let entry = &model.books[id];
    let grant = entry
        .grant
        .as_ref()
        .filter(|_| entry.position.is_running())?;
    Some(if grant.adopted {
        member.fact().created_at
    } else {
        grant.released_at
    })
}
