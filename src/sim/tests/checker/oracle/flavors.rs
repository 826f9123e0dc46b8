//! The flavors that pods could get, by trying every combination.

use super::Oracle;
use crate::api::{Labels, Name, Resources, names};
use crate::engine::facts::Template;
use crate::engine::journal::Amounts;
use crate::engine::spec::Flavor;

impl<'a> Oracle<'a> {
    pub fn labels_of(&self, flavor: &str) -> Option<&'a Labels> {
        Some(&self.flavors.get(flavor)?.node_labels)
    }

    /// Whether there is a node in those flavors for each of the pods that is tied to some.
    pub fn can_host<'b>(
        &self,
        amounts: &Amounts,
        mut pods: impl Iterator<Item = &'b Template>,
    ) -> bool {
        let flavors = Vec::from_iter(amounts.iter().filter_map(|entry| self.labels_of(&entry.0)));
        pods.all(|pod| self.sites.can_host(pod, &flavors))
    }

    /// Whether the pod could run in some flavors of the queue, quota apart.
    pub fn has_flavors_for(&self, queue: &str, pod: &Template) -> bool {
        let ways = self.options(queue, &[(pod.requests.clone(), pod)]);
        ways.iter()
            .any(|amounts| self.can_host(amounts, [pod].into_iter()))
    }

    /// The ways to give all these pods the same flavors, with what they then need. It leaves out
    /// those where taints or affinity have a say, which the random scenarios do not draw.
    pub fn options(&self, queue: &str, pods: &[(Resources, &Template)]) -> Vec<Amounts> {
        let (spec, mut options) = (self.queues[queue], vec![Amounts::new()]);
        let asked = |resource: &Name| -> i128 {
            pods.iter()
                .filter_map(|pod| pod.0.get(resource))
                .map(|amount| amount.millis())
                .sum()
        };
        let suits = |flavor: &Flavor| {
            let agrees = |own: &Template| {
                flavor.node_labels.iter().all(|(key, value)| {
                    (own.node_affinity.iter().flat_map(|term| &term.0))
                        .all(|one| &*one.key == names::NODE_NAME_KEY)
                        && own.node_selector.get(key).is_none_or(|own| own == value)
                })
            };
            flavor.taints.is_empty() && pods.iter().all(|pod| agrees(pod.1))
        };
        for group in &spec.resource_groups {
            let mut extended = Vec::new();
            for entry in &group.flavors {
                let needs = entry.resources.iter().map(|quota| {
                    (
                        entry.name.clone(),
                        quota.resource.clone(),
                        asked(&quota.resource),
                    )
                });
                let needs: Amounts = needs.filter(|need| need.2 > 0).collect();
                let flavor = self
                    .flavors
                    .get(&*entry.name)
                    .filter(|flavor| suits(flavor));
                let Some(flavor) = flavor.filter(|_| !needs.is_empty()) else {
                    extended.extend(options.iter().filter(|_| needs.is_empty()).cloned());
                    continue;
                };
                let agrees = |so_far: &&Amounts| {
                    let mut labels = so_far
                        .iter()
                        .filter_map(|entry| self.labels_of(&entry.0))
                        .flatten();
                    labels.all(|(key, value)| {
                        flavor.node_labels.get(key).is_none_or(|own| own == value)
                    })
                };
                extended.extend(
                    (options.iter().filter(agrees)).map(|so_far| [&so_far[..], &needs].concat()),
                );
            }
            options = extended;
        }
        let is_covered = |amounts: &Amounts| {
            let mut requested = pods
                .iter()
                .flat_map(|pod| &pod.0)
                .filter(|(name, amount)| &**name != "pods" && amount.millis() > 0);
            requested.all(|(name, _)| amounts.iter().any(|entry| entry.1 == *name))
        };
        options.into_iter().filter(is_covered).collect()
    }
}
