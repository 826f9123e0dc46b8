//! What nodes, volumes and claims add to a pod's own spec: devices to charge, and flavors to rule out.

mod devices;
mod ties;

use std::sync::Arc;

pub use ties::is_pinned;

use crate::api::{Assignment, Name};
use crate::engine::ids::MemberId;
use crate::engine::inventory::node_key;
use crate::engine::items::{Item, ItemKey, ItemKind};
use crate::engine::model::Model;
use crate::engine::reason::Wait;
use crate::engine::roster::{Circumstances, Member, Tie};
use crate::engine::selector::Selector;

#[derive(Default)]
pub struct Findings {
    pub circumstances: Circumstances,
    /// A change to one of these may change the findings.
    pub consulted: Vec<ItemKey>,
    /// The first thing that the pod needs and that does not exist.
    pub missing: Option<Wait>,
    pub uncharged: Option<Uncharged>,
}

/// Why devices of the pod go uncharged.
pub enum Uncharged {
    /// The DeviceClass has no mapping.
    Unmapped(Name),
    Unreadable(ItemKind),
}

struct Inquiry<'a> {
    model: &'a Model,
    id: MemberId,
    member: &'a Member,
    /// The node affinity of each volume and device that the pod has been given.
    affinities: Vec<(Tie, &'a [Selector])>,
    found: Findings,
}

/// `None` for the usual pod, which depends on no item.
pub fn look_up(model: &Model, id: MemberId) -> Option<Findings> {
    let (member, nodes) = (&model.roster[id], model.inventory.nodes());
    let (fact, template) = (member.fact(), member.template());
    // The pod's watch can be ahead of its node's.
    let unseen = (fact.node.as_ref()).filter(|name| !nodes.is_empty() && nodes.get(name).is_none());
    let is_tied = fact.gated && (!template.volume_claims.is_empty() || is_pinned(template));
    if !is_tied && unseen.is_none() && !devices::may_have(model, template) {
        return None;
    }
    let mut inquiry = Inquiry {
        model,
        id,
        member,
        affinities: Vec::new(),
        found: Findings::default(),
    };
    inquiry.found.consulted.extend(unseen.map(node_key));
    inquiry.count_devices();
    if fact.gated {
        inquiry.rule_out_flavors();
    }
    Some(inquiry.found)
}

impl<'a> Inquiry<'a> {
    fn consult(&mut self, kind: ItemKind, name: &Name) -> Option<&'a Item> {
        let key = kind.key(self.member.namespace(), name);
        self.model.inventory.get(self.found.consulted.push_mut(key))
    }
}

/// The flavors of a pod that this one belongs beside, and whether they must share a node for all
/// that podgate can tell.
pub fn companion(model: &Model, id: MemberId) -> Option<(Arc<Assignment>, bool)> {
    let (member, books) = (&model.roster[id], &model.books);
    let flavors_of = |other: MemberId| books[other].grant.as_ref()?.charged_to.clone();
    for (claim, _) in &member.demand().circumstances.shared {
        if let Some(flavors) = books.sharers().holders(claim).next().and_then(flavors_of) {
            // Once the claim is allocated, its own node affinity says which flavors will do.
            let is_allocated = matches!(model.inventory.get(claim), Some(Item::Claim(own)) if own.allocation.is_some());
            return Some((flavors, !is_allocated));
        }
    }
    let parent = member
        .parent()
        .filter(|parent| books[*parent].position.is_running())?;
    let is_pinned_unseen = model.inventory.nodes().is_empty() && is_pinned(member.template());
    Some((flavors_of(parent)?, is_pinned_unseen))
}
