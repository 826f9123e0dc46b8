//! The lineup of one stage of a job that has several pod sets, each with a minimum.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::api::{Name, Part, PartRole, Problem, Time};
use crate::engine::books::{Entry, Position};
use crate::engine::facts::{PodPhase, Readiness};
use crate::engine::ids::MemberId;
use crate::engine::model::Model;
use crate::engine::reason::{Reason, Wait};
use crate::engine::roster::{Lineup, Member};

use super::lineup::{Pods, check_agreement};

/// A pod may never come: an operator makes none again that has succeeded and been removed.
/// This is longer than a Job's longest back-off.
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Default)]
struct Set {
    min: usize,
    running: Vec<MemberId>,
    in_line: Vec<MemberId>,
    /// Placed, or finished with their work.
    others: usize,
}

impl Set {
    fn lacking(&self) -> usize {
        self.min.saturating_sub(self.running.len() + self.others)
    }
}

/// Whether the pod finished its work. One that is being deleted does not count, since it may exit
/// with 0 too.
pub fn has_succeeded(pod: &Member) -> bool {
    pod.fact().phase == PodPhase::Succeeded && pod.fact().deleted_at.is_none()
}

/// Whether the first pods of the member's stage run or have done their work, or there are none.
pub fn has_started(model: &Model, id: MemberId) -> bool {
    let is_at_work = |pod: &MemberId| {
        model.books[*pod].position.is_running() || has_succeeded(&model.roster[*pod])
    };
    let first = model.roster.first_pods(id);
    first.is_empty() || first.iter().any(is_at_work)
}

/// Keeps a pod out of line while its PodGroup is missing or its job is suspended. A later pod also
/// waits for the first ones, since its own controller recreates it at once after an eviction.
pub(super) fn check_turn(model: &Model, id: MemberId) -> Result<(), Wait> {
    let roster = &model.roster;
    if let Some(group) = roster.missing_group(id) {
        let text = Problem::new(
            format!(
                "the pod names the PodGroup {} of {}, which does not exist",
                group.name, group.api_version
            ),
            "create it",
        );
        return Err(Wait::new(Reason::GangIncomplete, text));
    }
    if roster[id].part().is_some()
        && roster
            .head(id)
            .is_some_and(|head| roster[head].fact().gated)
    {
        return Err(Wait::new(
            Reason::GangIncomplete,
            "the pod's job is suspended, and wants no pods",
        ));
    }
    let is_later = model.roster[id]
        .part()
        .is_some_and(|part| part.role.is_later());
    match is_later && !has_started(model, id) {
        true => Err(Wait::new(
            Reason::GangIncomplete,
            "the pod waits until the first pods of its job run",
        )),
        false => Ok(()),
    }
}

pub(super) fn review(
    model: &Model,
    any: MemberId,
    pods: &Pods,
    lineup: &mut Lineup,
    was_evicted: impl Fn(MemberId) -> bool,
) -> Result<(), Wait> {
    let sets = sets(model, any, pods, was_evicted);
    lineup.size = (sets.values()).fold(0, |sum, set| sum.saturating_add(set.min as u32));
    let (mut asking, mut beyond) = (Vec::<MemberId>::new(), Vec::<MemberId>::new());
    for set in sets.values() {
        let (needed, more) = set.in_line.split_at(set.lacking().min(set.in_line.len()));
        asking.extend(needed);
        beyond.extend(more);
        lineup.extras.extend(set.running.iter().skip(set.min));
    }
    lineup.extras.sort_unstable();
    asking.sort_by_key(|id| model.roster[*id].rank(*id));

    lineup.room_until = room_until(model, any, pods);

    // Once some pods run, a replacement waits for no other.
    let short = sets
        .iter()
        .find(|(_, set)| set.in_line.len() < set.lacking());
    let short = short.filter(|_| !lineup.replaces_lost);
    lineup.patience = short.and_then(|_| patience(model, any, pods.in_line.len()));
    if let Some((name, set)) =
        short.filter(|_| lineup.patience.is_none_or(|(until, _)| model.now < until))
    {
        let (has, needs) = (set.in_line.len(), set.lacking());
        let name = if name.is_empty() {
            String::new()
        } else {
            format!(" in its set {name}")
        };
        let text = format!(
            "the pod's job has {has} of {needs} pods{name} ready to start, and holds no quota until it is complete, or no pod has come for {} minutes",
            PATIENCE.as_secs() / 60
        );
        return Err(Wait::new(Reason::GangIncomplete, text));
    }
    if let Some(&first) = pods.running.first().or(asking.first()) {
        check_agreement(model, "of its job", first, asking.iter())?;
    }
    if asking.is_empty() && (lineup.replaces_lost || pods.placed.is_empty()) {
        lineup.is_favoured = false;
        lineup.extras.extend(beyond);
        lineup.extras.sort_unstable();
    } else if pods.placed.is_empty() {
        lineup.quorum = asking;
    }
    let text = format!(
        "the pod waits until the first {} pods of its job run",
        lineup.size
    );
    Err(Wait::new(Reason::GangIncomplete, text))
}

/// The clock starts again whenever a pod comes or goes. A pod that is parked may yet join.
fn patience(model: &Model, any: MemberId, in_line: usize) -> Option<(Time, usize)> {
    let earlier = model
        .roster
        .workload(any)
        .lineup()?
        .patience
        .filter(|earlier| earlier.1 == in_line);
    let is_parked = |mate: &Entry| matches!(mate.position, Position::Parked(_));
    (model.mates(any, is_parked).is_empty())
        .then(|| earlier.unwrap_or((model.now + PATIENCE, in_line)))
}

/// Whether the pod is an anchor that has been granted room.
pub fn has_room(model: &Model, id: MemberId) -> bool {
    model.roster[id]
        .part()
        .is_some_and(|part| part.role == PartRole::Anchor)
        && (model.books[id].assignment())
            .is_some_and(|granted| !granted.reserved_for_children.is_empty())
}

pub fn room_deadline(model: &Model, id: MemberId) -> Option<Time> {
    has_room(model, id).then(|| model.roster.workload(id).lineup()?.room_until)?
}

/// Later pods are due once the first are ready, unless they may be waiting for one to end.
fn room_until(model: &Model, any: MemberId, pods: &Pods) -> Option<Time> {
    let roster = &model.roster;
    let is_serving = |id: &MemberId| {
        roster[*id].fact().readiness == Readiness::Ready && !roster[*id].template().finite
    };
    let is_due = pods.running.iter().any(|id| has_room(model, *id))
        && pods.running.iter().all(is_serving)
        && roster.later_pods(any).all(|id| roster[id].has_departed());
    let earlier = roster.workload(any).lineup()?.room_until;
    is_due.then(|| earlier.unwrap_or(model.now + PATIENCE))
}

fn sets<'a>(
    model: &'a Model,
    any: MemberId,
    pods: &Pods,
    was_evicted: impl Fn(MemberId) -> bool,
) -> BTreeMap<&'a Name, Set> {
    let roster = &model.roster;
    let part = |id: &MemberId| roster[*id].part();
    // An edit can lower what must start together, and cannot add to what was admitted.
    let terms = [
        pods.running.first(),
        pods.in_line.iter().chain(&pods.placed).max(),
    ];
    let terms: Vec<&Part> = terms.into_iter().flatten().filter_map(part).collect();
    let mut sets = BTreeMap::<&Name, Set>::new();
    for (name, _) in terms.iter().flat_map(|part| &part.minimums) {
        let each = terms
            .iter()
            .map(|part| part.minimums.get(name).map_or(0, |min| *min as usize));
        sets.entry(name).or_default().min = each.min().unwrap_or(0);
    }
    let has_finished = |id: &&MemberId| has_succeeded(&roster[**id]) && !was_evicted(**id);
    let workload = roster.workload(any);
    let others = workload
        .members()
        .iter()
        .filter(has_finished)
        .chain(&pods.placed);
    for own in others.filter_map(part) {
        sets.entry(&own.set).or_default().others += 1;
    }
    for (id, own) in pods.running.iter().filter_map(|id| Some((*id, part(id)?))) {
        sets.entry(&own.set).or_default().running.push(id);
    }
    for (id, own) in pods.in_line.iter().filter_map(|id| Some((*id, part(id)?))) {
        sets.entry(&own.set).or_default().in_line.push(id);
    }
    sets
}
