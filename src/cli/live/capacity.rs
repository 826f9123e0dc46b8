//! What the nodes of flavors have, for comparing quotas and pods with it.

use super::Config;
use crate::api::{Name, Quantity, Resources};
use crate::cli::shared::words::amount;
use crate::engine::items::Node;

/// The nodes that belong to all of some flavors.
pub struct Pool<'a> {
    config: &'a Config,
    /// As in `flavor spot`.
    pub name: String,
    pub nodes: Vec<&'a Node>,
}

impl<'a> Pool<'a> {
    /// `None` if no node is known at all, or a flavor is not.
    pub fn of<'b>(config: &'a Config, flavors: impl IntoIterator<Item = &'b Name>) -> Option<Self> {
        let mut names = Vec::from_iter(flavors.into_iter().map(|name| &**name));
        names.sort_unstable();
        names.dedup();
        let flavors: Option<Vec<_>> = names.iter().map(|name| config.flavors.get(*name)).collect();
        let flavors = flavors.filter(|all| !all.is_empty() && !config.nodes.is_empty())?;
        let belongs = |node: &&Node| flavors.iter().all(|flavor| node.has(&flavor.node_labels));
        Some(Self {
            config,
            name: format!("flavor {}", names.join(" with ")),
            nodes: config.nodes.values().filter(belongs).collect(),
        })
    }

    /// `None` for a resource that no node reports, such as one that devices are mapped to.
    fn amounts(&self, resource: &str) -> Option<impl Iterator<Item = Quantity>> {
        let mut all = self.config.nodes.values();
        let own = |node: &&Node| node.allocatable.get(resource).copied().unwrap_or_default();
        (all.any(|node| node.allocatable.get(resource).is_some()))
            .then(|| self.nodes.iter().map(own))
    }

    pub fn total(&self, resource: &str) -> Option<Quantity> {
        let millis = self.amounts(resource)?.map(Quantity::millis);
        Some(Quantity::from_millis(millis.sum()))
    }

    /// Why a pod with these requests would fit none of the nodes even if it were empty.
    pub fn too_small_for(&self, requests: &Resources) -> Option<String> {
        let known = Vec::from_iter(
            requests
                .iter()
                .filter(|(name, _)| self.amounts(name).is_some()),
        );
        let holds = |node: &&Node| {
            known
                .iter()
                .all(|(name, wanted)| node.allocatable.get(name) >= Some(wanted))
        };
        if self.nodes.is_empty() || self.nodes.iter().any(holds) {
            return None;
        }
        let name = &self.name;
        let beyond_all = known.iter().find_map(|(resource, wanted)| {
            let most = self.amounts(resource)?.max().filter(|most| most < wanted)?;
            let (wanted, most) = (amount(*wanted), amount(most));
            Some(format!(
                "a pod needs {wanted} {resource}, and the largest node of {name} has {most}"
            ))
        });
        beyond_all.or_else(|| {
            Some(format!(
                "no node of {name} has all that a pod needs at once"
            ))
        })
    }
}
