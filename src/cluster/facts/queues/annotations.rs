//! podgate's own settings on a ClusterQueue or a Cohort.

use kube::ResourceExt;
use kube::api::DynamicObject;

use super::faults::Faults;
use crate::api::names::{
    ADMISSION_MODE_ANNOTATION, ALLOWANCE_ANNOTATION, MAX_BYPASS_ANNOTATION,
    MIN_RUN_TIME_ANNOTATION, RESIZE_ANNOTATION, ROLLOUT_ANNOTATION,
};
use crate::api::{Problem, Quantity, Resources, duration};
use crate::engine::spec::{Allowance, MaxBypass, ResourceGroup, RolloutPolicy, TimePolicy};

const DURATION: &str = "a duration such as 90s, 15m or 2h";
const MAX_ALLOWED_RESOURCES: usize = 64;

pub fn rollout(queue: &DynamicObject, faults: &mut Faults) -> RolloutPolicy {
    let parse = |text: &str| match text {
        "Wait" => Some(RolloutPolicy::Wait),
        "Swap" => Some(RolloutPolicy::Swap),
        "Overdraft" => Some(RolloutPolicy::Overdraft),
        _ => None,
    };
    let expected = "Wait, Swap or Overdraft";
    read(queue, ROLLOUT_ANNOTATION, parse, expected, faults)
}

pub fn max_bypass(queue: &DynamicObject, faults: &mut Faults) -> MaxBypass {
    let parse = |text: &str| duration::at_least(0)(text).ok().map(MaxBypass);
    read(queue, MAX_BYPASS_ANNOTATION, parse, DURATION, faults)
}

pub fn time_policy(
    object: &DynamicObject,
    is_usage_based: bool,
    faults: &mut Faults,
) -> TimePolicy {
    let min_run_time = |text: &str| duration::at_least(0)(text).ok().map(Some);
    let expected =
        "resource-hours per day, week or month, such as \"cpu=5000,nvidia.com/gpu=200 per week\"";
    TimePolicy {
        min_run_time: read(
            object,
            MIN_RUN_TIME_ANNOTATION,
            min_run_time,
            DURATION,
            faults,
        ),
        allowance: read(
            object,
            ALLOWANCE_ANNOTATION,
            |text| allowance(text).map(Some),
            expected,
            faults,
        ),
        is_usage_based,
    }
}

fn allowance(text: &str) -> Option<Allowance> {
    let (list, period) = text.trim().rsplit_once(" per ")?;
    let entries = list
        .split(',')
        .take(MAX_ALLOWED_RESOURCES + 1)
        .map(|entry| {
            let (name, hours) = entry.split_once('=')?;
            let is_name = |name: &&str| {
                !name.is_empty()
                    && name.len() <= 317
                    && name
                        .chars()
                        .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
            };
            Some((
                Some(name.trim()).filter(is_name)?,
                hours.trim().parse::<Quantity>().ok()?,
            ))
        });
    let entries: Vec<_> = entries.collect::<Option<_>>()?;
    let hours = Resources::from_iter(entries.iter().copied());
    let has_no_repeat = hours.iter().len() == entries.len();
    (has_no_repeat && entries.len() <= MAX_ALLOWED_RESOURCES).then_some(Allowance {
        hours,
        period: period.trim().parse().ok()?,
    })
}

/// A misspelt resource would leave the queue without its limit.
pub fn check_allowance(time: &TimePolicy, groups: &[ResourceGroup], faults: &mut Faults) {
    let covered = || {
        groups
            .iter()
            .flat_map(|group| &group.flavors)
            .flat_map(|flavor| &flavor.resources)
    };
    let mut named = time.allowance.iter().flat_map(|allowance| &allowance.hours);
    if let Some((name, _)) = named.find(|(name, _)| !covered().any(|quota| quota.resource == *name))
    {
        let problem = Problem::new(
            format!("names {name:.64}, which the queue does not cover"),
            "correct it, or add it to spec.resourceGroups",
        );
        faults.invalid_annotation(ALLOWANCE_ANNOTATION, problem);
    }
}

/// Whether the cohort goes by past usage.
pub fn admission_mode(cohort: &DynamicObject, faults: &mut Faults) -> bool {
    let parse = |text: &str| match text {
        "UsageBasedAdmissionFairSharing" => Some(true),
        "NoAdmissionFairSharing" => Some(false),
        _ => None,
    };
    let expected = "UsageBasedAdmissionFairSharing or NoAdmissionFairSharing";
    read(cohort, ADMISSION_MODE_ANNOTATION, parse, expected, faults)
}

/// The admission policy acts on this annotation. It would take a misspelt value for `Deny`.
pub fn check_resize(queue: &DynamicObject, faults: &mut Faults) {
    let parse = |text: &str| matches!(text, "Allow" | "Deny").then_some(());
    read(queue, RESIZE_ANNOTATION, parse, "Allow or Deny", faults);
}

fn read<T: Default>(
    queue: &DynamicObject,
    key: &str,
    parse: impl Fn(&str) -> Option<T>,
    expected: &str,
    faults: &mut Faults,
) -> T {
    let Some(text) = queue.annotations().get(key) else {
        return T::default();
    };
    parse(text).unwrap_or_else(|| {
        let problem = Problem::new(format!("is \"{text:.64}\""), format!("write {expected}"));
        faults.invalid_annotation(key, problem);
        T::default()
    })
}
