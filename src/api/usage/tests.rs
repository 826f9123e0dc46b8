use serde_json::{Value, json};

use super::*;

/// Never edit this file: it stands for what running clusters hold.
const STORED_V1: &str = include_str!("stored-v1.json");

fn date(text: &str) -> Date {
    text.parse().unwrap()
}

/// With as many digits as real figures have.
fn series(namespace: &str, resource: &str, scale: i128) -> Series {
    let amount = scale
        * if resource == "memory" {
            1000 << 30
        } else {
            250
        };
    let day = |number| Day {
        date: date("2026-01-01") + number,
        used: UnitTime::of(amount, Duration::from_millis(61_234_567)),
        borrowed: UnitTime::of(amount, Duration::from_millis(7_654_321)),
        peak: Quantity::from_millis(amount),
        quota: Quantity::from_millis(if namespace.is_empty() { amount } else { 0 }),
    };
    Series {
        namespace: namespace.into(),
        local_queue: if namespace.is_empty() { "" } else { "default" }.into(),
        flavor: "on-demand".into(),
        resource: resource.into(),
        rate: Quantity::from_millis(amount),
        average: Quantity::from_millis(amount),
        days: (0..62).map(day).collect(),
    }
}

/// The nth namespace uses n times as much as the first.
fn checkpoint(namespaces: i128) -> Checkpoint {
    let total = (String::new(), 101 * namespaces * (namespaces + 1) / 2);
    let owners = [total]
        .into_iter()
        .chain((1..=namespaces).map(|n| (format!("team-{n}"), 101 * n)));
    let all = owners
        .flat_map(|(name, scale)| ["cpu", "memory"].map(|resource| series(&name, resource, scale)));
    Checkpoint {
        version: VERSION,
        since: Time(0),
        at: date("2026-03-03").start(),
        series: all.collect(),
    }
}

fn size(checkpoint: &Checkpoint) -> usize {
    serde_json::to_string(checkpoint).unwrap().len()
}

#[test]
fn a_stored_checkpoint_opens_whole() {
    let checkpoint: Checkpoint = serde_json::from_str(STORED_V1).unwrap();
    let last = checkpoint.series[0].days.iter().last().unwrap();
    assert_eq!(
        (last.date, last.used.hours(), last.borrowed.hours()),
        (date("2026-12-01"), "15.000174".into(), "3.000035".into())
    );
    assert_eq!((last.peak.millis(), last.quota.millis()), (2500, 2000));

    let mut rewritten = checkpoint.clone();
    rewritten
        .series
        .iter_mut()
        .for_each(|one| one.days = one.days.iter().collect());
    assert_eq!(
        json!(rewritten),
        serde_json::from_str::<Value>(STORED_V1).unwrap()
    );
}

#[test]
fn a_damaged_line_is_named() {
    let digits = "9".repeat(60);
    for line in [
        "2026-02-30 1 0 1",
        "2026-01-01 -1 0 1",
        "2026-01-01 1.0000001 0 1",
        "2026-01-01 1",
        &format!("2026-01-01 {digits} 0 1"),
        "\n",
    ] {
        assert!(
            Days::try_from(line.to_owned())
                .unwrap_err()
                .contains("spec.series[].days"),
            "{line}"
        );
    }
}

#[test]
fn periods_follow_the_calendar() {
    let around = |period: Period, day| period.around(date(day));
    assert_eq!(
        around(Period::Month, "2028-02-29"),
        (date("2028-02-01"), date("2028-03-01"))
    );
    assert_eq!(
        around(Period::Week, "2027-01-03"),
        (date("2026-12-28"), date("2027-01-04"))
    );
    assert_eq!(
        around(Period::Day, "2026-12-31"),
        (date("2026-12-31"), date("2027-01-01"))
    );
}

/// The manual states these sizes.
#[test]
fn the_full_history_of_2000_queues_stays_within_30_mib() {
    let one = checkpoint(1);
    assert!(2000 * size(&one) <= 30 << 20, "{} bytes", size(&one));
    assert_eq!(checkpoint(60).fitted(), checkpoint(60));
}

#[test]
fn the_smallest_users_are_added_up_where_a_checkpoint_would_be_too_large() {
    let (whole, fitted) = (checkpoint(500), checkpoint(500).fitted());
    assert!(size(&fitted) <= MAX_BYTES);
    let has = |name: &str| {
        fitted
            .series
            .iter()
            .any(|series| &*series.namespace == name)
    };
    assert!(has("team-500") && has(OTHERS) && !has("team-1"));
    let sums = |checkpoint: &Checkpoint| {
        let of = |is_total| {
            checkpoint
                .series
                .iter()
                .filter(move |series| series.is_total() == is_total)
        };
        [true, false].map(|is_total| {
            of(is_total)
                .flat_map(|series| series.days.iter())
                .map(|day| day.used)
                .sum::<UnitTime>()
        })
    };
    assert_eq!(sums(&fitted), sums(&whole));
}

#[test]
fn the_oldest_days_go_where_the_totals_alone_are_too_large() {
    let all = (0..512).map(|number| series("", &format!("device-{number}"), 1000));
    let fitted = Checkpoint {
        series: all.collect(),
        ..checkpoint(0)
    }
    .fitted();
    assert!(size(&fitted) <= MAX_BYTES);
    assert_eq!(
        fitted.series[511].days.iter().last().unwrap().date,
        date("2026-03-03")
    );
    let first = fitted.series[511].days.iter().next().unwrap().date;
    assert_eq!(fitted.since, first.start());
}
