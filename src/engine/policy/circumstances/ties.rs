//! Rules out the flavors that lack the node to which a pod, its volumes or its devices are tied.

use super::Inquiry;
use crate::api::{Labels, Name, Problem, names};
use crate::engine::facts::Template;
use crate::engine::inventory::{Inventory, node_key};
use crate::engine::items::{Item, ItemKind};
use crate::engine::reason::{Reason, Wait, printable};
use crate::engine::roster::Tie;
use crate::engine::selector::{Selector, Test};

/// An affinity that lists more nodes is treated like one for a zone.
const MAX_NAMED_NODES: usize = 256;

/// A node, by its name or by its hostname label.
#[derive(Clone, Copy)]
struct Named<'a> {
    name: &'a Name,
    is_hostname: bool,
}

/// The nodes that the terms list, if each lists some.
fn named_in(affinity: &[Selector]) -> Option<Vec<Named<'_>>> {
    let mut named = Vec::new();
    for term in affinity {
        let (values, is_hostname) = term.0.iter().find_map(|one| match (&*one.key, &one.test) {
            (names::NODE_NAME_KEY, Test::In(values)) => Some((values, false)),
            (names::HOSTNAME_LABEL, Test::In(values)) => Some((values, true)),
            _ => None,
        })?;
        if named.len() + values.len() > MAX_NAMED_NODES {
            return None;
        }
        named.extend(values.iter().map(|name| Named { name, is_hostname }));
    }
    Some(named).filter(|named| !named.is_empty())
}

/// The webhook turns `nodeName` into such an affinity, and DaemonSets write one.
fn pins(template: &Template) -> Option<Vec<Named<'_>>> {
    let hostname = template.node_selector.get(names::HOSTNAME_LABEL);
    let selected = hostname.map(|name| {
        vec![Named {
            name,
            is_hostname: true,
        }]
    });
    selected.or_else(|| named_in(&template.node_affinity))
}

pub fn is_pinned(template: &Template) -> bool {
    pins(template).is_some()
}

impl Inquiry<'_> {
    pub(super) fn rule_out_flavors(&mut self) {
        let template = self.member.template();
        for claim in &template.volume_claims {
            if let Some(Item::VolumeClaim(Some(volume))) =
                self.consult(ItemKind::VolumeClaim, claim)
                && let Some(Item::Volume(affinity)) = self.consult(ItemKind::Volume, volume)
            {
                self.affinities.push((Tie::Volume, affinity));
            }
        }
        let knows_nodes = !self.model.inventory.nodes().is_empty();
        if let Some(named) = pins(template).filter(|_| knows_nodes) {
            self.keep_to_nodes(Tie::Node, &named);
        }
        for (tie, affinity) in std::mem::take(&mut self.affinities) {
            match named_in(affinity).filter(|_| knows_nodes) {
                Some(named) => self.keep_to_nodes(tie, &named),
                None if affinity.is_empty() => {}
                None => self.keep_to_labels(tie, affinity),
            }
        }
    }

    fn keep_to_nodes(&mut self, tie: Tie, named: &[Named]) {
        let all = self.model.inventory.nodes();
        self.found
            .consulted
            .extend(named.iter().map(|one| node_key(one.name)));
        let nodes = named.iter().filter_map(|one| match one.is_hostname {
            true => all.with_hostname(one.name),
            false => all.get(one.name),
        });
        let nodes = Vec::from_iter(nodes);
        if nodes.is_empty() {
            let (cause, way_out) = match tie {
                Tie::Node => ("the pod is pinned to", "correct its nodeName or affinity"),
                Tie::Volume => (
                    "a volume of the pod is on",
                    "give it another PersistentVolumeClaim",
                ),
                Tie::Device => ("a device of the pod is on", "give it another ResourceClaim"),
            };
            let name = printable(named[0].name);
            let text = Problem::new(
                format!("{cause} node {name}, which does not exist"),
                format!("add the node, or {way_out}"),
            );
            (self.found.missing).get_or_insert(Wait::new(Reason::NodeNotFound, text));
        }
        self.bar(tie, |labels| !nodes.iter().any(|node| node.has(labels)));
    }

    /// A pool with no node yet may get one in any zone.
    fn keep_to_labels(&mut self, tie: Tie, affinity: &[Selector]) {
        self.bar(tie, |labels| {
            !affinity.iter().any(|term| term.allows(labels))
        });
        self.found.consulted.push(Inventory::any_node());
        let nodes = self.model.inventory.nodes();
        let flavors = self.model.config.labelled_flavors().filter(|(_, labels)| {
            let mut own = nodes.kinds_with(labels).peekable();
            own.peek().is_some() && !own.any(|node| node.satisfies(affinity))
        });
        let distant = &mut self.found.circumstances.distant;
        *distant = (flavors.map(|(name, _)| (name.clone(), tie)))
            .chain(distant.iter().cloned())
            .collect();
    }

    fn bar(&mut self, tie: Tie, is_barred: impl Fn(&Labels) -> bool) {
        let flavors = self
            .model
            .config
            .labelled_flavors()
            .filter(|(_, labels)| is_barred(labels));
        let barred = &mut self.found.circumstances.barred;
        *barred = (flavors.map(|(name, _)| (name.clone(), tie)))
            .chain(barred.iter().cloned())
            .collect();
    }
}
