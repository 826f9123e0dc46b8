//! What a ClusterQueue or a Cohort allows, in the words of its spec.

use crate::api::{duration, names};
use crate::cli::live::Config;
use crate::cli::shared::ObjectId;
use crate::cli::shared::page::{Cell, Page};
use crate::cli::shared::words::{amount, amounts};
use crate::engine::spec::{ClusterQueue, ResourceGroup, TimePolicy};

pub fn render(config: &Config, id: &ObjectId, page: &mut Page) {
    if &*id.kind == "Cohort" {
        match config
            .cohorts
            .get(&id.name)
            .filter(|cohort| !cohort.resource_groups.is_empty())
        {
            Some(cohort) => quotas(&cohort.resource_groups, page),
            None => page.line("It has no quota or limit of its own, only what its members lend."),
        }
        let cohort = config.cohorts.get(&id.name);
        fields(
            cohort
                .into_iter()
                .flat_map(|cohort| time_policy(&cohort.time)),
            page,
        );
    } else if let Some(queue) = config.cluster_queues.get(&id.name) {
        quotas(&queue.resource_groups, page);
        fields(policies(queue).chain(time_policy(&queue.time)), page);
    } else {
        page.line("It has been deleted, and its pods borrow all that they use.");
    }
}

fn quotas(groups: &[ResourceGroup], page: &mut Page) {
    let rows = groups
        .iter()
        .flat_map(|group| &group.flavors)
        .flat_map(|flavor| {
            flavor.resources.iter().map(|quota| {
                let limits = [quota.borrowing_limit, quota.lending_limit]
                    .map(|limit| limit.map_or("none".into(), amount));
                let own = [
                    flavor.name.to_string(),
                    quota.resource.to_string(),
                    amount(quota.nominal),
                ];
                own.into_iter().chain(limits).map(Cell::from).collect()
            })
        });
    page.table(
        "",
        &[
            "Flavor",
            "Resource",
            "nominalQuota",
            "borrowingLimit",
            "lendingLimit",
        ],
        rows.collect(),
    );
}

type Field = (&'static str, String);

fn fields(fields: impl Iterator<Item = Field>, page: &mut Page) {
    let rows = fields.map(|(field, value)| vec![field.into(), value.into()]);
    page.table("", &[], rows.collect());
}

fn policies(queue: &ClusterQueue) -> impl Iterator<Item = Field> {
    let borrowing = match queue.preemption.borrow_threshold {
        None => "Never".into(),
        Some(i32::MAX) => "LowerPriority".into(),
        Some(most) => format!("LowerPriority, up to {most}"),
    };
    let facts = [
        (
            "queueingStrategy",
            if queue.strict_fifo {
                "StrictFIFO"
            } else {
                "BestEffortFIFO"
            }
            .into(),
        ),
        (
            "withinClusterQueue",
            format!("{:?}", queue.preemption.within),
        ),
        (
            "reclaimWithinCohort",
            format!("{:?}", queue.preemption.reclaim),
        ),
        ("borrowWithinCohort", borrowing),
        ("stopPolicy", format!("{:?}", queue.stop)),
    ];
    facts.into_iter()
}

fn time_policy(time: &TimePolicy) -> impl Iterator<Item = Field> {
    let allowance = time
        .allowance
        .as_ref()
        .map(|own| format!("{} hours per {}", amounts(&own.hours), own.period));
    let facts = [
        (
            "admissionMode",
            time.is_usage_based
                .then(|| "UsageBasedAdmissionFairSharing".into()),
        ),
        (
            names::MIN_RUN_TIME_ANNOTATION,
            time.min_run_time.map(duration::show),
        ),
        (names::ALLOWANCE_ANNOTATION, allowance),
    ];
    facts
        .into_iter()
        .filter_map(|(field, value)| Some((field, value?)))
}
