//! Resource groups and weights. Whatever is wrong, the result has the shape the engine relies on:
//! no resource or flavor twice, and the same resources in every flavor of a group.

use std::collections::BTreeSet;

use super::faults::Faults;
use crate::api::kueue::{self, Amount};
use crate::api::{Name, Problem, Quantity};
use crate::engine::spec::{FlavorQuotas, Quota, ResourceGroup, Weight};

pub fn groups(specs: &[kueue::ResourceGroup], faults: &mut Faults) -> Vec<ResourceGroup> {
    let (mut seen_resources, mut seen_flavors) = (BTreeSet::new(), BTreeSet::new());
    let mut groups = Vec::new();
    for (index, spec) in specs.iter().enumerate() {
        let path = format!("spec.resourceGroups[{index}]");
        let mut covered = Vec::new();
        for kueue::ResourceName(name) in &spec.covered_resources {
            if seen_resources.insert(name) {
                covered.push(name);
            } else {
                let problem = Problem::new(format!("repeats {name}"), "cover it in one place");
                faults.invalid(format_args!("{path}.coveredResources"), problem);
            }
        }
        let mut flavors = Vec::new();
        for (index, flavor) in spec.flavors.iter().enumerate() {
            let path = format!("{path}.flavors[{index}]");
            if seen_flavors.insert(&flavor.name) {
                flavors.push(flavor_quotas(flavor, &covered, &path, faults));
            } else {
                let problem =
                    Problem::new(format!("repeats {}", flavor.name), "list it in one place");
                faults.invalid(path, problem);
            }
        }
        if covered.is_empty() || flavors.is_empty() {
            faults.invalid(path, "needs at least one resource and one flavor");
        } else {
            groups.push(ResourceGroup { flavors });
        }
    }
    groups
}

fn flavor_quotas(
    spec: &kueue::FlavorQuotas,
    covered: &[&Name],
    path: &str,
    faults: &mut Faults,
) -> FlavorQuotas {
    let position = |name: &Name| spec.resources.iter().position(|r| r.name.0 == *name);
    if spec.resources.len() != covered.len() || covered.iter().any(|r| position(r).is_none()) {
        let field = format_args!("{path}.resources");
        faults.invalid(field, "must list exactly the group's coveredResources");
    }
    let resources = covered.iter().map(|&name| match position(name) {
        Some(index) => {
            let path = format!("{path}.resources[{index}]");
            quota(&spec.resources[index], &path, faults)
        }
        None => Quota {
            resource: name.clone(),
            ..Quota::default()
        },
    });
    FlavorQuotas {
        name: spec.name.clone(),
        resources: resources.collect(),
    }
}

/// An unreadable amount counts as zero, which can overdraw nothing.
fn quota(spec: &kueue::ResourceQuota, path: &str, faults: &mut Faults) -> Quota {
    let mut read = |field: &str, amount: &Amount| {
        let text = amount.text();
        text.parse::<Quantity>().unwrap_or_else(|error| {
            faults.invalid_text(format_args!("{path}.{field}"), &text, error);
            Quantity::ZERO
        })
    };
    Quota {
        resource: spec.name.0.clone(),
        nominal: read("nominalQuota", &spec.nominal_quota),
        borrowing_limit: (spec.borrowing_limit.as_ref()).map(|limit| read("borrowingLimit", limit)),
        lending_limit: (spec.lending_limit.as_ref()).map(|limit| read("lendingLimit", limit)),
    }
}

pub fn weight(spec: &kueue::FairSharing, faults: &mut Faults) -> Weight {
    let Some(text) = spec.weight.as_ref().map(Amount::text) else {
        return Weight::default();
    };
    Quantity::parse_nanos(&text).map_or_else(
        |error| {
            faults.invalid_text("spec.fairSharing.weight", &text, error);
            Weight::default()
        },
        Weight,
    )
}
