//! The flavors of pods that run already. Their node decides, whatever quota is left.

use super::{by_resource, needs};
use crate::api::{Name, Table};
use crate::engine::config::{FlavorGroup, GroupFlavor};
use crate::engine::ids::{MemberId, NodeId};
use crate::engine::items::Node;
use crate::engine::model::Model;
use crate::engine::policy::View;
use crate::engine::roster::Demand;

pub fn node_of(model: &Model, id: MemberId) -> Option<&Node> {
    (model.inventory.nodes()).get(model.roster[id].fact().node.as_ref()?)
}

/// In each group, the first flavor that has the pod's node, suits the pod and has room, or the
/// nearest thing to that.
pub fn likely(view: &View, queue: NodeId, id: MemberId) -> Table<Name> {
    let (demand, node) = (view.model.roster[id].demand(), node_of(view.model, id));
    let groups = view.queue(queue).groups.iter().enumerate();
    let choices = groups
        .filter_map(|(index, group)| Some((index, likeliest(view, queue, group, demand, node)?)));
    by_resource(view.queue(queue), demand, choices)
}

fn likeliest(
    view: &View,
    queue: NodeId,
    group: &FlavorGroup,
    demand: &Demand,
    node: Option<&Node>,
) -> Option<usize> {
    let unlikely = |entry: &GroupFlavor| {
        let lacks_node = node.is_some_and(|node| !node.has(&entry.flavor.node_labels));
        let fits = view
            .settled
            .fits(queue, &needs(group, entry, &demand.total, 1));
        (lacks_node, demand.mismatch(entry).is_some(), !fits)
    };
    let flavors = group.flavors.iter().enumerate();
    Some(flavors.min_by_key(|(_, entry)| unlikely(entry))?.0)
}

/// The flavors for a pod whose node does not belong to those that it is `charged` to, where its
/// queue has others. A resource that it has come to use since its release gets one too.
pub fn corrected(
    view: &View,
    queue: NodeId,
    id: MemberId,
    charged: &Table<Name>,
) -> Option<Table<Name>> {
    let (model, own) = (view.model, view.queue(queue));
    let (demand, node) = (model.roster[id].demand(), node_of(model, id)?);
    let moves = own.groups.iter().enumerate().filter_map(|(index, group)| {
        let resource = group.resources.iter().find(|name| demand.draws_on(name))?;
        let present = model.config.flavor(own.flavor_of(charged, resource)?)?;
        let is_wrong = !node.has(&present.node_labels);
        let better = is_wrong.then(|| likeliest(view, queue, group, demand, Some(node)))??;
        (node.has(&group.flavors[better].flavor.node_labels)).then_some((index, better))
    });
    let moved = by_resource(own, demand, moves);
    (!moved.is_empty()).then(|| charged.iter().chain(&moved).cloned().collect())
}
