//! Which members of a gang ask for quota together, and why the others wait.

use std::collections::BTreeSet;

use super::{jobs, stages};
use crate::api::{Problem, names};
use crate::engine::facts::{MAX_GANG_SIZE, PodPhase};
use crate::engine::ids::{MemberId, Members};
use crate::engine::model::Model;
use crate::engine::reason::{Reason, Wait};
use crate::engine::roster::{Kind, Lineup};

/// A placed member of the gang that has lost one of those that it took its place with.
pub fn broken_place(model: &Model, any: MemberId) -> Option<MemberId> {
    // One patch resumes all the sets of a job, so none is on its way if another has fallen behind.
    if model.roster[any].kind() == Kind::Job
        && model.roster[any].fact().gated
        && !model
            .mates(any, |mate| mate.position.is_waiting())
            .is_empty()
        && let Some(released) = model.mates(any, |mate| mate.position.is_running()).first()
    {
        return Some(*released);
    }
    let placed = model.mates(any, |mate| mate.position.is_placed());
    let mut places: Vec<_> = (placed.iter())
        .filter_map(|id| Some((model.books[*id].position.place()?, *id)))
        .collect();
    places.sort_by_key(|(place, _)| place.since);
    let mut shared = places.chunk_by(|a, b| a.0.since == b.0.since);
    Some(shared.find(|all| all.len() < all[0].0.together as usize)?[0].1)
}

/// Of the members that share a place, those whose release needs a dry run: before a gang starts,
/// since a refusal would leave half of it, and, if `evicts`, before anybody is evicted for them.
pub fn unrehearsed(model: &Model, placed: &[MemberId], evicts: bool) -> Members {
    let roster = &model.roster;
    let Some(&first) = placed.first().filter(|_| evicts || placed.len() > 1) else {
        return Members::new();
    };
    let starts_gang = (roster.workload(first).lineup()).is_some_and(|own| !own.replaces_lost);
    let needed = match roster[first].kind() == Kind::Job || are_alike(model, placed) {
        true => &placed[..usize::from(evicts)],
        false if evicts || starts_gang => placed,
        false => &[],
    };
    // An operator makes the pods of a set from one template, so the first speaks for them.
    let mut sets = BTreeSet::new();
    let speaks = |id: &MemberId| {
        roster[*id]
            .part()
            .is_none_or(|part| sets.insert((&part.set, roster[*id].demand().number)))
    };
    let needed = needed.iter().copied().filter(speaks);
    needed.filter(|id| !roster[*id].is_rehearsed()).collect()
}

/// Whether a policy would refuse all or none: a Job's pods that differ only in their random names,
/// and whose release adds nothing to their spec.
fn are_alike(model: &Model, placed: &[MemberId]) -> bool {
    let (roster, first) = (&model.roster, placed[0]);
    let flavors = model.books[first]
        .assignment()
        .into_iter()
        .flat_map(|own| &own.flavors);
    let mut flavors = flavors.filter_map(|(_, name)| model.config.flavor(name));
    let is_like_first = |id: &MemberId| {
        roster[*id].fact().index.is_none()
            && roster[*id].fact().template == roster[first].fact().template
    };
    roster.group_size(first).is_none()
        && flavors.all(|flavor| flavor.node_labels.is_empty() && flavor.tolerations.is_empty())
        && placed.iter().all(is_like_first)
}

/// Whether the member's Job or gang has been chosen as a victim since it joined the line.
pub fn is_outdated(model: &Model, id: MemberId) -> bool {
    let job = model.roster.controlling_job(id);
    let none_runs = || {
        model
            .mates(id, |mate| mate.position.is_running())
            .is_empty()
    };
    job.is_some_and(|job| model.books[job].position.is_stopping())
        || (model.roster.workload(id).lineup())
            .is_some_and(|lineup| lineup.replaces_lost && none_runs())
}

/// `was_evicted` says whether a member ended because podgate evicted it.
pub fn review(model: &Model, any: MemberId, was_evicted: impl Fn(MemberId) -> bool) -> Lineup {
    let mut in_line = model.mates(any, |mate| mate.position.is_in_line());
    in_line.sort_by_key(|id| model.roster[*id].rank(*id));
    let pods = Pods {
        running: model.mates(any, |mate| mate.position.is_running()),
        placed: model.mates(any, |mate| mate.position.is_placed()),
        in_line,
    };
    let replaces_lost = !pods.running.is_empty();
    let mut lineup = Lineup {
        replaces_lost,
        is_favoured: replaces_lost,
        ..Lineup::default()
    };
    let first = pods.placed.first().or(pods.in_line.first()).copied();
    let checked = match (first, model.roster.group_size(first.unwrap_or(any))) {
        (_, None) if model.roster[any].part().is_some() => {
            stages::review(model, any, &pods, &mut lineup, was_evicted)
        }
        (_, None) => review_job(model, any, &pods, &mut lineup, was_evicted),
        (Some(first), Some(size)) => {
            review_group(model, first, size, &pods, &mut lineup, was_evicted)
        }
        (None, Some(_)) => Ok(()),
    };
    lineup.wait = first.map(|_| {
        checked.err().unwrap_or_else(|| {
            let size = lineup.size;
            let text =
                format!("the pod's group already has its {size} pods, and this one is extra");
            Wait::new(Reason::GangIncomplete, text)
        })
    });
    lineup
}

pub(super) struct Pods {
    pub running: Members,
    pub placed: Members,
    /// By rank.
    pub in_line: Members,
}

fn review_group(
    model: &Model,
    first: MemberId,
    size: u32,
    pods: &Pods,
    lineup: &mut Lineup,
    was_evicted: impl Fn(MemberId) -> bool,
) -> Result<(), Wait> {
    let roster = &model.roster;
    let name = (roster[first].template().group.as_ref()).map_or("", |group| &group.name);
    lineup.size = size;
    let size = size as usize;
    if size > MAX_GANG_SIZE {
        let text = Problem::new(
            format!("group {name} has {size} pods, and a gang may have {MAX_GANG_SIZE}"),
            "split it",
        );
        return Err(Wait::new(Reason::InvalidPod, text));
    }
    // Each full set of finished pods is an earlier run under the same name.
    let has_finished =
        |id: &&MemberId| roster[**id].fact().phase == PodPhase::Succeeded && !was_evicted(**id);
    let finished = roster
        .workload(first)
        .members()
        .iter()
        .filter(has_finished)
        .count();
    let present = pods.running.len() + pods.placed.len() + finished.checked_rem(size).unwrap_or(0);
    let asking = &pods.in_line[..size.saturating_sub(present).min(pods.in_line.len())];
    check_agreement(model, name, first, asking.iter().chain(&pods.running))?;
    check_complete(name, present + pods.in_line.len(), size)?;
    if pods.placed.is_empty() {
        lineup.quorum = asking.to_vec();
    }
    Ok(())
}

/// A Job leaves the pods that have done their part out of what it wants.
fn review_job(
    model: &Model,
    any: MemberId,
    pods: &Pods,
    lineup: &mut Lineup,
    was_evicted: impl Fn(MemberId) -> bool,
) -> Result<(), Wait> {
    const NAME: &str = "of its Job";
    let (roster, room) = (&model.roster, model.roster.job_member(any));
    // A pod that runs stays in its gang even if the Job has disowned it.
    let any = room.or(pods.in_line.first().copied()).unwrap_or(any);
    let is_evicted = room.is_some_and(|room| model.books[room].position.is_stopping());
    let Some(job) = roster.job(any).filter(|job| !job.suspended && !is_evicted) else {
        let text = "the pod's Job is suspended or has ended, and wants no pods";
        return Err(Wait::new(Reason::GangIncomplete, text));
    };
    lineup.size = jobs::quorum(model, any).max(job.is_winding_down.into());
    lineup.is_favoured &= room.is_none_or(|room| roster[room].pods() == 0);

    // Evicting one pod spends one of the Job's retries. Those that it cannot spare go only with
    // the whole Job, which is suspended.
    let admitted = jobs::current_run(model, any).map_or(0, |run| run.quorum);
    let beyond = pods
        .running
        .iter()
        .skip(admitted.max(lineup.size).max(1) as usize);
    // The Job's status may not yet count the victims that are stopping.
    let mut spent = model.mates(any, |mate| mate.position.is_stopping());
    spent.retain(|id| was_evicted(*id));
    let spare = (job.retries_left.unwrap_or(u32::MAX) as usize).saturating_sub(spent.len());
    lineup.extras = beyond.rev().take(spare).rev().copied().collect();

    let Some(&first) = pods
        .running
        .iter()
        .chain(&pods.placed)
        .chain(&pods.in_line)
        .next()
    else {
        return Ok(());
    };
    jobs::check_size(job)?;
    check_agreement(model, NAME, first, pods.in_line.iter())?;
    let (size, holding) = (lineup.size as usize, pods.running.len() + pods.placed.len());
    // Once some pods run, a replacement waits for no other: each has a back-off of its own.
    if !lineup.replaces_lost {
        check_complete(NAME, holding + pods.in_line.len(), size)?;
    }
    if lineup.replaces_lost && holding >= size {
        lineup.is_favoured = false;
        lineup.extras.extend(&pods.in_line);
        lineup.extras.sort_unstable();
    } else if pods.placed.is_empty() {
        lineup.quorum = pods.in_line.iter().copied().take(size - holding).collect();
    }
    let text = format!("the pod waits until the first {size} pods of its Job run");
    Err(Wait::new(Reason::GangIncomplete, text))
}

pub(super) fn check_agreement<'a>(
    model: &Model,
    name: &str,
    first: MemberId,
    mut peers: impl Iterator<Item = &'a MemberId>,
) -> Result<(), Wait> {
    let roster = &model.roster;
    let terms = |id: MemberId| {
        let entry = &model.books[id];
        let is_pinned = match entry.position.is_running() {
            true => entry.is_pinned(),
            false => roster[id].demand().never_preempt,
        };
        (entry.queue, roster.group_size(id), is_pinned)
    };
    let Some(other) = peers.find(|id| terms(**id) != terms(first)) else {
        return Ok(());
    };
    let (one, other) = (&roster[first].fact().name, &roster[*other].fact().name);
    let (size, preemptible) = (names::GROUP_SIZE_ANNOTATION, names::PREEMPTIBLE_ANNOTATION);
    let text = Problem::new(
        format!(
            "pods {one} and {other} of group {name} differ in their queue, {size} or {preemptible}"
        ),
        "make them agree",
    );
    Err(Wait::new(Reason::InvalidPod, text))
}

fn check_complete(name: &str, count: usize, size: usize) -> Result<(), Wait> {
    if count >= size {
        return Ok(());
    }
    let text = format!(
        "group {name} has {count} of {size} pods ready to start, and holds no quota until it is complete"
    );
    Err(Wait::new(Reason::GangIncomplete, text))
}
