//! Checks of the queue objects and how they refer to each other.

use std::collections::{BTreeMap, BTreeSet};

use super::finding::{Code, Finding};
use crate::api::{Name, Problem, Quantity, names};
use crate::cli::live::{Config, Snapshot};
use crate::cli::shared::ObjectId;
use crate::cluster::facts::is_managed;
use crate::engine::is_observed;
use crate::engine::spec::{Fault, Quota, ResourceGroup, StopPolicy};

/// A ClusterQueue or a Cohort.
struct Member<'a> {
    id: ObjectId,
    parent: Option<&'a Name>,
    groups: &'a [ResourceGroup],
    fault: Option<&'a Fault>,
    /// A LocalQueue leads here.
    is_entered: bool,
}

pub fn check(snapshot: &Snapshot) -> Vec<Finding> {
    let config = &snapshot.config;
    let entered = BTreeSet::from_iter(
        config
            .local_queues
            .values()
            .map(|local| &local.cluster_queue),
    );
    let members = members(config, &entered);
    let mut found = Vec::new();
    for member in &members {
        found.extend(member.fault.map(|fault| of_fault(&member.id, fault)));
        let flavors = member.groups.iter().flat_map(|group| &group.flavors);
        for flavor in flavors.filter(|flavor| !config.flavors.contains_key(&flavor.name)) {
            let finding = dangling(&member.id, "ResourceFlavor", &flavor.name);
            found.push(finding.at("spec.resourceGroups").at(&flavor.name));
        }
    }
    for (name, flavor) in &config.flavors {
        let id = ObjectId::new("ResourceFlavor", "", name);
        found.extend(flavor.fault.as_ref().map(|fault| of_fault(&id, fault)));
    }
    for queue in &snapshot.survey.report.cluster_queues {
        let too_deep = (queue.fault.as_ref()).filter(|fault| fault.reason == "CohortTooDeep");
        let id = ObjectId::new("ClusterQueue", "", &queue.name);
        found.extend(too_deep.map(|fault| of_fault(&id, fault)));
    }
    for (name, queue) in &config.cluster_queues {
        let id = ObjectId::new("ClusterQueue", "", name);
        found.extend(stopped(&id, queue.stop));
        let only_lends = queue.cohort.is_some() && !entered.contains(name);
        if queue.namespace_selector.is_none() && queue.fault.is_none() && !only_lends {
            let text = Problem::new(
                "it has no spec.namespaceSelector, so it matches no namespace",
                "add `namespaceSelector: {}` to match all",
            );
            let finding = Finding::new(Code::NoNamespaceSelector, Some(&id), &text);
            found.push(finding.at("spec.namespaceSelector"));
        }
    }
    found.extend(cycles(snapshot));
    found.extend(super::time::check(snapshot));
    found.extend(lonely_cohorts(config, &members));
    found.extend(unreachable(config, &members));
    found.extend(local_queues(config, snapshot.survey.is_beside_kueue()));
    found
}

fn members<'a>(config: &'a Config, entered: &BTreeSet<&Name>) -> Vec<Member<'a>> {
    let queues = config.cluster_queues.iter().map(|(name, queue)| Member {
        id: ObjectId::new("ClusterQueue", "", name),
        parent: queue.cohort.as_ref(),
        groups: &queue.resource_groups,
        fault: queue.fault.as_ref(),
        is_entered: entered.contains(name),
    });
    let cohorts = config.cohorts.iter().map(|(name, cohort)| Member {
        id: ObjectId::new("Cohort", "", name),
        parent: cohort.parent.as_ref(),
        groups: &cohort.resource_groups,
        fault: cohort.fault.as_ref(),
        is_entered: false,
    });
    queues.chain(cohorts).collect()
}

fn of_fault(id: &ObjectId, fault: &Fault) -> Finding {
    let code = match fault.reason {
        "UnsupportedFeature" => Code::UnsupportedFeature,
        _ => Code::InvalidSpec,
    };
    Finding::new(code, Some(id), &fault.message)
}

fn dangling(id: &ObjectId, kind: &str, name: &str) -> Finding {
    let text = Problem::new(
        format!("{kind} {name} does not exist"),
        "create it or correct the name",
    );
    Finding::new(Code::DanglingReference, Some(id), &text)
}

fn stopped(id: &ObjectId, policy: StopPolicy) -> Option<Finding> {
    let text = Problem::new(
        format!("spec.stopPolicy is {policy:?}, so it releases no pod"),
        "set it to None",
    );
    let finding = Finding::new(Code::QueueStopped, Some(id), &text);
    (policy != StopPolicy::None).then(|| finding.warning().at("spec.stopPolicy"))
}

fn cycles(snapshot: &Snapshot) -> impl Iterator<Item = Finding> {
    snapshot.config.cohorts.keys().filter_map(|name| {
        let cycle = snapshot.survey.cycle_through(name)?;
        let path = Vec::from_iter(cycle.into_iter().skip(1).map(|name| &**name));
        let text = Problem::new(
            format!(
                "cohorts form a cycle ({name} -> {}), which stops every queue below them",
                path.join(" -> ")
            ),
            "remove the parent from one of them",
        );
        let id = ObjectId::new("Cohort", "", name);
        Some(
            Finding::new(Code::CohortCycle, Some(&id), &text)
                .at("spec")
                .at(path[0]),
        )
    })
}

/// A cohort needs no object, so a typing error silently makes a new one.
fn lonely_cohorts(config: &Config, members: &[Member]) -> Vec<Finding> {
    let mut undefined = BTreeMap::<&Name, Vec<&ObjectId>>::new();
    for member in members {
        if let Some(parent) = member.parent.filter(|p| !config.cohorts.contains_key(*p)) {
            undefined.entry(parent).or_default().push(&member.id);
        }
    }
    let lonely = undefined.into_iter().filter(|(_, ids)| ids.len() == 1);
    let findings = lonely.map(|(cohort, ids)| {
        let text = Problem::new(
            format!(
                "cohort {cohort} has no object and no other member, so nothing is shared there"
            ),
            "correct the name, or create the Cohort",
        );
        let finding = Finding::new(Code::LonelyCohort, Some(ids[0]), &text);
        finding.warning().at("spec").at(cohort)
    });
    findings.collect()
}

fn quotas<'a>(member: &Member<'a>) -> impl Iterator<Item = (&'a Name, &'a Quota)> + use<'a> {
    let flavors = member.groups.iter().flat_map(|group| &group.flavors);
    flavors.flat_map(|flavor| flavor.resources.iter().map(|quota| (&flavor.name, quota)))
}

/// Quota is reached through a LocalQueue, by its own queue or by one that may borrow it.
fn unreachable(config: &Config, members: &[Member]) -> Vec<Finding> {
    let mut wanted = BTreeSet::new();
    for member in members.iter().filter(|member| member.is_entered) {
        let may_borrow = |(_, quota): &(_, &Quota)| quota.borrowing_limit != Some(Quantity::ZERO);
        for (flavor, quota) in quotas(member).filter(may_borrow) {
            let cohorts = config.ancestry(member.parent);
            wanted.extend(cohorts.map(|cohort| (cohort, flavor, &quota.resource)));
        }
    }
    let unentered = members.iter().filter(|member| !member.is_entered);
    let findings = unentered.filter_map(|member| {
        let own = Some(&member.id.name).filter(|_| &*member.id.kind == "Cohort");
        let (flavor, quota) = quotas(member).find(|(flavor, quota)| {
            let lent_to = member
                .parent
                .filter(|_| quota.lending_limit != Some(Quantity::ZERO));
            let mut cohorts = own.into_iter().chain(config.ancestry(lent_to));
            quota.nominal > Quantity::ZERO
                && !cohorts.any(|cohort| wanted.contains(&(cohort, *flavor, &quota.resource)))
        })?;
        let fix = match own {
            Some(_) => {
                "list that flavor and resource in a ClusterQueue below it that has a LocalQueue"
            }
            None => "create a LocalQueue for it, or lend the quota to a queue that has one",
        };
        let (amount, resource) = (quota.nominal, &quota.resource);
        let text = Problem::new(
            format!("no pod can reach its {amount} {resource} in flavor {flavor}"),
            fix,
        );
        let finding = Finding::new(Code::UnreachableQuota, Some(&member.id), &text);
        Some(finding.warning().at("spec.resourceGroups").at(flavor))
    });
    findings.collect()
}

fn local_queues(config: &Config, is_beside_kueue: bool) -> Vec<Finding> {
    let mut found = Vec::new();
    for ((namespace, name), local) in &config.local_queues {
        let id = ObjectId::new("LocalQueue", namespace, name);
        let (target, labels) = (&local.cluster_queue, config.namespaces.get(namespace));
        found.extend(stopped(&id, local.stop));
        if let Some(fault) = &local.fault {
            found.push(of_fault(&id, fault));
        } else if let Some(queue) = config.cluster_queues.get(target) {
            let selection = queue.namespace_selector.as_ref().zip(labels);
            if selection
                .is_some_and(|(selector, labels)| !selector.matches(labels) && !is_observed(labels))
            {
                let text = Problem::new(
                    format!(
                        "spec.namespaceSelector of ClusterQueue {target} does not match this namespace"
                    ),
                    "label the namespace or widen the selector",
                );
                let finding = Finding::new(Code::NamespaceNotSelected, Some(&id), &text);
                found.push(finding.at("spec.clusterQueue"));
            }
        } else {
            found.push(dangling(&id, "ClusterQueue", target).at("spec.clusterQueue"));
        }
        if !is_beside_kueue
            && labels.is_some_and(|labels| !is_managed(labels) && !is_observed(labels))
        {
            let text = Problem::new(
                format!("namespace {namespace} has not opted in, so its pods start without quota"),
                format!("label the namespace {}=true", names::MANAGED_LABEL),
            );
            let finding = Finding::new(Code::NamespaceNotOptedIn, Some(&id), &text);
            found.push(finding.warning());
        }
    }
    found
}
