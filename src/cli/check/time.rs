//! Settings about time that do less than they seem to.

use std::collections::BTreeSet;

use super::finding::{Code, Finding};
use crate::api::{Name, Problem, duration, names};
use crate::cli::live::{Config, Snapshot};
use crate::cli::shared::ObjectId;
use crate::engine::spec::ClusterQueue;

pub fn check(snapshot: &Snapshot) -> Vec<Finding> {
    let (config, mut found) = (&snapshot.config, Vec::new());
    let mut warn = |id: ObjectId, clue: &str, problem: Problem| {
        found.push(
            Finding::new(Code::IgnoredKey, Some(&id), &problem)
                .warning()
                .at(clue),
        );
    };
    for local in snapshot
        .survey
        .report
        .local_queues
        .iter()
        .filter(|local| local.has_idle_weight)
    {
        let problem = Problem::new(
            "spec.fairSharing.weight has no effect",
            "remove it, or give the ClusterQueue the admissionMode UsageBasedAdmissionFairSharing",
        );
        warn(
            ObjectId::new("LocalQueue", &local.namespace, &local.name),
            "spec.fairSharing",
            problem,
        );
    }
    let mut covered = BTreeSet::new();
    for (name, queue) in &config.cluster_queues {
        let above = || config.ancestry(queue.cohort.as_ref());
        covered.extend(resources(queue).flat_map(|name| above().map(move |cohort| (cohort, name))));
        let limit = above()
            .find_map(|cohort| config.cohorts.get(cohort)?.time.min_run_time)
            .unwrap_or_default();
        if let Some(cohort) = queue
            .cohort
            .as_ref()
            .filter(|_| queue.time.min_run_time > Some(limit))
        {
            let key = names::MIN_RUN_TIME_ANNOTATION;
            let problem = Problem::new(
                format!(
                    "{key} holds within the queue, and for {} against other queues",
                    duration::show(limit)
                ),
                format!("if those are to wait longer, set it on Cohort {cohort}"),
            );
            warn(ObjectId::new("ClusterQueue", "", name), key, problem);
        }
    }
    for (name, cohort) in &config.cohorts {
        let named = cohort
            .time
            .allowance
            .iter()
            .flat_map(|allowance| &allowance.hours);
        for (resource, _) in named.filter(|(resource, _)| !covered.contains(&(name, resource))) {
            let key = names::ALLOWANCE_ANNOTATION;
            let problem = Problem::new(
                format!("{key} names {resource}, which no queue below it covers"),
                "correct it",
            );
            warn(ObjectId::new("Cohort", "", name), key, problem);
        }
    }
    found.extend(idle_weights(config));
    found
}

/// Once for each flavor that has it.
fn resources(queue: &ClusterQueue) -> impl Iterator<Item = &Name> {
    let flavors = queue
        .resource_groups
        .iter()
        .flat_map(|group| &group.flavors);
    flavors
        .flat_map(|flavor| &flavor.resources)
        .map(|quota| &quota.resource)
}

fn idle_weights(config: &Config) -> Vec<Finding> {
    let covered = BTreeSet::from_iter(config.cluster_queues.values().flat_map(resources));
    let queues =
        (config.cluster_queues.iter()).map(|(name, queue)| ("ClusterQueue", name, &queue.time));
    let cohorts = (config.cohorts.iter()).map(|(name, cohort)| ("Cohort", name, &cohort.time));
    let mut found = Vec::new();
    for (kind, name, _) in queues.chain(cohorts).filter(|own| own.2.is_usage_based) {
        for resource in config.weighed.iter().filter(|own| !covered.contains(own)) {
            let problem = Problem::new(
                format!(
                    "admissionFairSharing.resourceWeights names {resource}, which no ClusterQueue covers"
                ),
                "spell it as in coveredResources, or remove it",
            );
            let id = ObjectId::new(kind, "", name);
            found.push(Finding::new(Code::IgnoredKey, Some(&id), &problem).warning());
        }
    }
    found
}
