use std::collections::BTreeMap;

use serde_json::json;

use super::rows::{Grouping, Selection, Usage};
use super::spreadsheet::{as_text, csv};
use crate::api::Time;
use crate::cli::shared::Format;

fn usage(by: Grouping, namespace: Option<&str>, is_daily: bool) -> Usage {
    let series = |namespace: &str, local: &str, days: &str| json!({"namespace": namespace, "localQueue": local, "flavor": "spot", "resource": "cpu", "rate": "0", "average": "0", "days": days});
    let checkpoint = json!({"version": 1, "since": "2026-03-01T10:00:00Z", "at": "2026-04-02T00:00:00Z", "series": [
        series("", "", "2026-03-01 18000 3600 5 4\n2026-03-31 1800 0 1 4\n2026-04-01 3600 0 9 4\n"),
        series("2026", "a", "2026-03-01 7200 1800 2\n2026-03-31 1800 0 1\n"),
        series("2026", "b", "2026-03-01 3600 0 2\n"),
        series("web", "a", "2026-03-01 7200 1800 3\n2026-04-01 3600 0 9\n"),
    ]});
    let history = BTreeMap::from([("shared".into(), serde_json::from_value(checkpoint).unwrap())]);
    let (from, to) = ("2026-03-01".parse().unwrap(), "2026-03-31".parse().unwrap());
    Usage::new(
        &history,
        Time(0),
        &Selection {
            from,
            to,
            by,
            is_daily,
            namespace,
        },
    )
}

#[test]
fn a_month_is_added_up_by_queue() {
    let usage = usage(Grouping::Queue, None, false);
    let row = json!({"clusterQueue": "shared", "flavor": "spot", "resource": "cpu", "hours": "5.5", "borrowedHours": "1", "peak": "5"});
    assert_eq!(json!(usage.rows), json!([row]));
    let text = Format::TEXT.encode(&usage).unwrap();
    assert!(
        text.contains("The record of shared begins on 2026-03-01."),
        "{text}"
    );
}

#[test]
fn a_namespace_has_all_its_local_queues() {
    let text = String::from_utf8(csv(&usage(Grouping::Namespace, None, false)).unwrap()).unwrap();
    assert_eq!(
        Vec::from_iter(text.lines().skip(1)),
        [
            "2026-03-01,2026-03-31,,'2026,,spot,cpu,3.5,0.5,4",
            "2026-03-01,2026-03-31,,web,,spot,cpu,2,0.5,3"
        ]
    );
}

#[test]
fn one_namespace_is_shown_day_by_day() {
    let rows = usage(Grouping::Queue, Some("2026"), true).rows;
    let shown = rows
        .iter()
        .map(|row| (row.key.date.unwrap().to_string(), row.hours.hours()));
    assert_eq!(
        Vec::from_iter(shown),
        [
            ("2026-03-01".into(), "3".into()),
            ("2026-03-31".into(), "0.5".into())
        ]
    );
}

#[test]
fn names_stay_text_in_a_spreadsheet() {
    for name in [
        "=1+1", "+x", "-x", "@x", "007", "1e5", "2026-01", "mar-1", "sept2", "TRUE",
    ] {
        assert_eq!(as_text(name), format!("'{name}"));
    }
    for name in [
        "",
        "team-1",
        "marketing",
        "may",
        "dec-ops",
        "nvidia.com/gpu",
    ] {
        assert_eq!(as_text(name), name);
    }
    assert_eq!(as_text("a;=b\r=c"), "a =b\\r=c");
}
