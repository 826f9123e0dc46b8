//! podgate's own settings on a ClusterQueue.

use kube::ResourceExt;
use kube::api::DynamicObject;

use super::faults::Faults;
use crate::api::names::{MAX_BYPASS_ANNOTATION, RESIZE_ANNOTATION, ROLLOUT_ANNOTATION};
use crate::api::{Problem, duration};
use crate::engine::spec::{MaxBypass, RolloutPolicy};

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
    let expected = "a duration such as 90s, 15m or 2h";
    read(queue, MAX_BYPASS_ANNOTATION, parse, expected, faults)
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
