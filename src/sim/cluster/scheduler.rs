//! Binds released pods to nodes, by names and labels alone. Without nodes, pods run unbound.

use super::kubelet::is_active;
use super::{Cluster, PodNumber};
use crate::api::Name;
use crate::engine::facts::{Fact, Pod, Scheduling, Template};
use crate::engine::items::{Item, ItemKind, Node};
use crate::engine::selector::{Requirement, Selector, Test};

impl Cluster {
    pub fn item(&self, kind: ItemKind, namespace: &Name, name: &Name) -> Option<&Item> {
        let key = kind.key(namespace, name);
        match self.object(kind.name(), &key.namespace, name)? {
            Fact::Item(_, item) => item.as_ref(),
            _ => None,
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        let from = self
            .objects
            .range((ItemKind::Node.name(), Name::default(), Name::default())..);
        from.map_while(|(_, fact)| match fact {
            Fact::Item(_, Some(Item::Node(node))) => Some(node),
            _ => None,
        })
    }

    /// The node affinity of the claim's volume, if it has one.
    fn reach_of(&self, namespace: &Name, claim: &Name) -> Option<&[Selector]> {
        let Item::VolumeClaim(Some(volume)) = self.item(ItemKind::VolumeClaim, namespace, claim)?
        else {
            return None;
        };
        match self.item(ItemKind::Volume, namespace, volume)? {
            Item::Volume(affinity) => Some(affinity),
            _ => None,
        }
    }

    fn suits(&self, node: &Node, template: &Template) -> bool {
        let mut volumes = (template.volume_claims.iter())
            .filter_map(|claim| self.reach_of(&template.namespace, claim));
        node.has(&template.node_selector)
            && node.satisfies(&template.node_affinity)
            && volumes.all(|affinity| node.satisfies(affinity))
    }

    /// Returns whether the pod can start.
    pub(super) fn bind(&mut self, number: PodNumber) -> bool {
        let pod = &self.pods[&number].pod;
        if pod.node.is_some() || self.nodes().next().is_none() {
            return true;
        }
        let suitable = Vec::from_iter(self.nodes().filter(|node| self.suits(node, &pod.template)));
        let node = suitable
            .get(number as usize % suitable.len().max(1))
            .map(|node| Node::clone(node));
        if let Some(node) = &node {
            self.make_volumes(number, node);
        } else if pod.scheduling_failure().is_some() {
            return false;
        }
        self.update(number, None, |stored| match &node {
            Some(node) => stored.pod.node = Some(node.name.clone()),
            None => {
                let scheduling: &mut Scheduling = stored.pod.scheduling.get_or_insert_default();
                scheduling.failure = Some("no node suits the pod".into());
            }
        });
        node.is_some()
    }

    fn make_volumes(&mut self, number: PodNumber, node: &Node) {
        let Some(key) = self.behaviour(number).volumes_bind_to.clone() else {
            return;
        };
        let template = self.pods[&number].pod.template.clone();
        let test = Test::In(Vec::from_iter(node.label(&key).cloned()));
        let volume = Item::Volume(vec![Selector(vec![Requirement { key, test }])]);
        for claim in &template.volume_claims {
            if self.reach_of(&template.namespace, claim).is_none() {
                let name = Name::from(format!("{}-{claim}", template.namespace));
                let (namespace, bound) =
                    (&template.namespace, Item::VolumeClaim(Some(name.clone())));
                self.configure(Fact::Item(
                    ItemKind::Volume.key(namespace, &name),
                    Some(volume.clone()),
                ));
                self.configure(Fact::Item(
                    ItemKind::VolumeClaim.key(namespace, claim),
                    Some(bound),
                ));
            }
        }
    }

    /// After a node has come or changed.
    pub(super) fn retry_unschedulable(&mut self) {
        let waits = |pod: &Pod| is_active(pod) && pod.scheduling_failure().is_some();
        let waiting = self.pods.iter().filter(|(_, stored)| waits(&stored.pod));
        for number in Vec::from_iter(waiting.map(|(number, _)| *number)) {
            self.schedule_start(number);
        }
    }
}
