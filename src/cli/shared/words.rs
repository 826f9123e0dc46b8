//! Amounts, ages and counts as people read them.

use std::time::Duration;

use crate::api::usage::UnitTime;
use crate::api::{Quantity, Resources, duration};

/// Rounds what would be a long row of digits, such as a sum of bytes.
pub fn amount(quantity: Quantity) -> String {
    let exact = quantity.to_string();
    let units = quantity.millis() as f64 / 1000.0;
    let scales = [("Ti", 40), ("Gi", 30), ("Mi", 20)].map(|(unit, n)| (unit, 2_f64.powi(n)));
    match scales.into_iter().find(|(_, scale)| units >= *scale) {
        Some((unit, scale)) if exact.len() > 6 => format!("{:.1}{unit}", units / scale),
        _ => exact,
    }
}

/// Byte-hours are shown in Gi.
pub fn hours(amount: UnitTime, resource: &str) -> String {
    let is_bytes = ["memory", "storage"]
        .iter()
        .any(|end| resource.ends_with(end))
        || resource.starts_with("hugepages-");
    let (scale, unit) = if is_bytes {
        (2_f64.powi(30), "Gi")
    } else {
        (1.0, "")
    };
    let hours = amount.seconds() / 3600.0 / scale;
    format!("{hours:.*}{unit}", if hours < 1.0 { 3 } else { 1 })
}

pub fn amounts(resources: &Resources) -> String {
    let parts = resources
        .iter()
        .map(|(name, q)| format!("{} {name}", amount(*q)));
    parts.collect::<Vec<_>>().join(", ")
}

/// To the second for ten minutes, then to the minute.
pub fn age(span: Duration) -> String {
    let seconds = span.as_secs();
    let unit = if seconds < 600 { 1 } else { 60 };
    duration::show(Duration::from_secs(seconds - seconds % unit))
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn first_of(mut pods: impl ExactSizeIterator<Item = impl ToString>) -> String {
    let first = pods.next().map(|pod| pod.to_string()).unwrap_or_default();
    match pods.len() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_long_amounts_are_rounded() {
        let shown = ["1500m", "1536Mi", "1234567890"].map(|q| amount(q.parse().unwrap()));
        assert_eq!(shown, ["1500m", "1536Mi", "1.1Gi"]);
    }
}
