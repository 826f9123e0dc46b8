//! Keeps a member's demand and its charge in step with nodes, volumes and claims.

use std::sync::Arc;

use super::Scheduler;
use crate::api::{Assignment, Name, Time};
use crate::engine::books::{Entry, Position};
use crate::engine::explain::warnings;
use crate::engine::ids::MemberId;
use crate::engine::inventory::Impact;
use crate::engine::items::{Item, ItemKey, ItemKind, Node};
use crate::engine::model::Model;
use crate::engine::policy::circumstances::{self, Findings};
use crate::engine::policy::flavors::running;
use crate::engine::policy::limits;
use crate::engine::reason::Wait;
use crate::engine::roster::Circumstances;

/// Returns whether it was news.
pub fn take_item(model: &mut Model, key: ItemKey, item: Option<Item>) -> bool {
    let old = (model.inventory.nodes().get(&key.name)).filter(|_| key.kind == ItemKind::Node);
    // The pods of a node that has gone must hear if it comes back in another flavor.
    let may_move = |old: &Node, labels| match &item {
        Some(Item::Node(new)) => old.has(labels) != new.has(labels),
        _ => true,
    };
    if old.is_some_and(|old| {
        (model.config.labelled_flavors()).any(|(_, labels)| may_move(old, labels))
    }) {
        // This is rare enough to need no index of the pods on each node.
        let there =
            (model.roster.iter()).filter(|(_, pod)| pod.fact().node.as_ref() == Some(&key.name));
        model.roster.mark(Vec::from_iter(there.map(|(id, _)| id)));
    }
    let impact = model.inventory.store(key, item);
    follow(model, impact)
}

/// Returns whether there was any impact.
pub fn follow(model: &mut Model, impact: Option<Impact>) -> bool {
    match &impact {
        Some(Impact::Everybody) => model.roster.mark(model.books.entries().map(|(id, _)| id)),
        Some(Impact::Members(members)) => model.roster.mark(members.iter().copied()),
        None => {}
    }
    impact.is_some()
}

/// Brings the member's demand up to date. `earlier` is what went into it so far. Returns what a
/// gated member must wait for.
pub fn shape(model: &mut Model, id: MemberId, earlier: &Circumstances) -> Option<Wait> {
    let Some(Findings {
        circumstances,
        consulted,
        missing,
        uncharged,
    }) = circumstances::look_up(model, id)
    else {
        model.inventory.follow(id, &[]);
        model.roster.set_circumstances(id, Circumstances::default());
        return None;
    };
    model.inventory.follow(id, &consulted);
    if let Some(cause) = uncharged.filter(|_| model.is_opted_in(id) == Some(true)) {
        (model.warnings).push(warnings::on_uncharged_devices(&model.roster[id], &cause));
    }
    // Victims may be stopping for a place, so it is given up only if the pod could not run there.
    let entry = &model.books[id];
    let is_placed = model.roster[id].fact().gated
        && (entry.position.is_placed() || entry.position.is_running());
    let holds = |granted: &Assignment| {
        granted
            .flavors
            .iter()
            .all(|(_, flavor)| circumstances.barred.get(flavor).is_none())
    };
    let is_kept = is_placed && entry.assignment().is_some_and(holds);
    (model.roster).set_circumstances(
        id,
        if is_kept {
            earlier.clone()
        } else {
            circumstances
        },
    );
    missing
}

/// Moves a running pod's charge to the flavors that its node belongs to. Returns whether it did.
pub fn follow_node(scheduler: &mut Scheduler, id: MemberId, entry: &mut Entry) -> bool {
    let corrected = scheduler.model.roster[id]
        .fact()
        .node
        .as_ref()
        .and_then(|_| {
            let granted = entry.assignment()?;
            let (queue, _) = scheduler.model.config.find(&granted.cluster_queue)?;
            running::corrected(
                &scheduler.view(queue.tree)?,
                queue.node,
                id,
                &granted.flavors,
            )
        });
    let Some((flavors, grant)) = corrected.zip(entry.grant.as_mut()) else {
        return false;
    };
    *grant = Arc::new(grant.in_flavors(flavors));
    #[cfg(test)]
    if let Some(journal) = &mut scheduler.journal {
        let uid = scheduler.model.roster[id].fact().uid.clone();
        journal
            .adoptions
            .push((scheduler.model.now, uid, grant.clone()));
    }
    true
}

/// Marks the flavors of a pod that has found no node for too long, and clears them if it then does.
/// `entry` still shows where the pod stood.
pub fn judge_delivery(model: &mut Model, id: MemberId, entry: &Entry, has_left: bool) {
    let member = &model.roster[id];
    let fact = member.fact();
    if fact.node.is_some()
        && (model.inventory.short_flavors_mut()).withdraw(member.namespace(), &fact.uid)
    {
        model.touch();
    }
    // After a restart, the pod that showed a flavor to be short may be gone. The reservations of
    // pods that were released since then still list the flavor.
    let recorded = (model.roster[id].fact().reservation.as_ref())
        .filter(|_| entry.position == Position::New)
        .and_then(|record| record.short_flavors.clone());
    for (flavor, until) in recorded.iter().flat_map(|marks| marks.iter()) {
        let namespace = model.roster[id].namespace().clone();
        model.mark_short(&namespace, flavor, *until, None);
    }

    let Some(since) = limits::stranded_at(model, id, entry).filter(|at| *at <= model.now) else {
        return;
    };
    // Its successor may come long after the first mark has ended.
    let from = if has_left && entry.position.is_running() {
        model.now
    } else {
        since
    };
    mark_flavors_of(model, id, entry, from);
}

/// For a pod that is evicted for not becoming ready. Its successor comes after a back-off.
pub fn note_timeout(model: &mut Model, id: MemberId) {
    let member = &model.roster[id];
    if let Some(limit) = &model.settings.ready_timeout
        && member.fact().scheduling_failure().is_some()
    {
        let pause = limits::backoff(
            limit,
            member.ticket().history.ready_timeouts.saturating_add(1),
        );
        mark_flavors_of(model, id, &model.books[id].clone(), model.now + pause);
    }
}

/// A pinned pod shows nothing about other nodes, and a flavor without labels stands for any.
fn mark_flavors_of(model: &mut Model, id: MemberId, entry: &Entry, from: Time) {
    let member = &model.roster[id];
    let grant = entry.grant.as_ref().or(member.fact().reservation.as_ref());
    let granted = grant.and_then(|grant| grant.charged_to.clone());
    let Some(granted) = granted.filter(|_| !circumstances::is_pinned(member.template())) else {
        return;
    };
    let (namespace, uid) = (member.namespace().clone(), member.fact().uid.clone());
    let until = from + model.settings.short_flavor_duration;
    if until == from {
        return;
    }
    let has_labels = |model: &Model, name: &Name| {
        (model.config.flavor(name)).is_some_and(|own| !own.node_labels.is_empty())
    };
    for (_, flavor) in &granted.flavors {
        if has_labels(model, flavor) && model.mark_short(&namespace, flavor, until, Some(&uid)) {
            (model.warnings).push(warnings::on_short_flavor(&model.roster[id], flavor, until));
        }
    }
}
