//! Gauges drawn from the engine's last report at each scrape, so a deleted queue leaves no series.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, PoisonError, RwLock};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

use crate::api::{Quantity, Time};
use crate::engine::report::{AllowanceState, QueueReport, Report, Usage};

type Labels<'a> = Vec<(&'static str, &'a str)>;
type Amount = fn(&Usage) -> Option<Quantity>;
type Figure = fn(&QueueReport) -> Option<f64>;

const QUEUE_AMOUNTS: [(&str, &str, Amount); 4] = [
    ("usage", "What running and stopping pods use.", |u| {
        Some(u.used)
    }),
    (
        "reservation",
        "What will be used once everything under way has finished.",
        |u| Some(u.reserved),
    ),
    ("nominal_quota", "The queue's own quota.", |u| {
        Some(u.nominal)
    }),
    ("borrowing_limit", "How much it may borrow.", |u| {
        u.borrowing_limit
    }),
];
const COHORT_AMOUNTS: [(&str, &str, Amount); 2] = [
    ("usage", "What the children draw from the cohort.", |u| {
        Some(u.used)
    }),
    ("quota", "Its own quota plus what the children lend.", |u| {
        Some(u.nominal)
    }),
];
const QUEUE_FIGURES: [(&str, &str, Figure); 9] = [
    (
        "allowance_spent",
        "Whether an allowance of the queue, or of a cohort above it, is used up.",
        |q| match q.allowance {
            AllowanceState::Unlimited => None,
            AllowanceState::Open => Some(0.0),
            AllowanceState::Spent(_) => Some(1.0),
        },
    ),
    ("active", "Whether the queue admits pods.", |q| {
        Some(u8::from(q.fault.is_none()).into())
    }),
    (
        "pending_pods",
        "Gated pods that hold nothing, and one for each queued Job.",
        |q| Some(q.counts.pending.into()),
    ),
    ("pending_jobs", "Suspended Jobs that wait for quota.", |q| {
        Some(q.counts.pending_jobs.into())
    }),
    (
        "reserving_pods",
        "Admitted pods, plus gated ones whose quota is being freed.",
        |q| Some(q.counts.reserving.into()),
    ),
    ("admitted_pods", "Released pods that are charged.", |q| {
        Some(q.counts.admitted.into())
    }),
    (
        "missing_replicas",
        "Replicas that services want and do not have, because their pods wait.",
        |q| Some(q.counts.missing_replicas.into()),
    ),
    ("weighted_share", "Its share under fair sharing.", |q| {
        q.weighted_share.map(|share| share as f64)
    }),
    (
        "oldest_wait_seconds",
        "The age of the oldest pod or Job that waits.",
        |q| {
            let now = Time::from(jiff::Timestamp::now());
            let oldest = q.counts.oldest_waiting.unwrap_or(now);
            Some(now.since(oldest).as_secs_f64())
        },
    ),
];

#[derive(Debug, Default)]
pub struct Gauges(RwLock<Option<Arc<Report>>>);

impl Gauges {
    pub fn show(&self, report: Option<Arc<Report>>) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = report;
    }
}

impl Collector for Gauges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let report = (self.0.read().unwrap_or_else(PoisonError::into_inner)).clone();
        let Some(report) = report else {
            return Ok(());
        };
        let encoder = &mut encoder;

        for (name, help, amount) in QUEUE_AMOUNTS {
            let queues = report.cluster_queues.iter();
            let series = queues.flat_map(|q| amounts(queue_labels(q), &q.usage, amount));
            gauge(encoder, &format!("cluster_queue_{name}"), help, series)?;
        }
        for (name, help, figure) in QUEUE_FIGURES {
            let queues = report.cluster_queues.iter();
            let series = queues.filter_map(|q| Some((queue_labels(q), figure(q)?)));
            gauge(encoder, &format!("cluster_queue_{name}"), help, series)?;
        }
        for (name, help, amount) in COHORT_AMOUNTS {
            let cohorts = report.cohorts.iter();
            let series = cohorts.flat_map(|c| amounts(vec![("cohort", &c.name)], &c.usage, amount));
            gauge(encoder, &format!("cohort_{name}"), help, series)?;
        }
        let shares = (report.cohorts.iter())
            .filter_map(|c| Some((vec![("cohort", &*c.name)], c.weighted_share? as f64)));
        let help = "Its share under fair sharing.";
        gauge(encoder, "cohort_weighted_share", help, shares)?;

        let overdrafts = report.overdrafts.iter().map(|one| {
            let labels = vec![
                ("kind", one.kind),
                ("name", &*one.name),
                ("flavor", &*one.flavor),
                ("resource", &*one.resource),
            ];
            (
                labels,
                (one.used.millis() - one.limit.millis()) as f64 / 1000.0,
            )
        });
        gauge(
            encoder,
            "overdraft",
            "How far a queue or cohort is past its limit.",
            overdrafts,
        )?;
        let mut short = BTreeMap::<&str, f64>::new();
        for mark in &report.short_flavors {
            *short.entry(&mark.flavor).or_default() += 1.0;
        }
        let short = short
            .into_iter()
            .map(|(flavor, count)| (vec![("flavor", flavor)], count));
        let help =
            "Namespaces whose pods try the flavor last, since it has given one of them no node.";
        gauge(encoder, "flavor_short_namespaces", help, short)?;
        let help = "Pods that run in an opted-in namespace, and are charged to no queue.";
        (encoder.encode_descriptor("uncharged_pods", help, None, MetricType::Gauge)?)
            .encode_gauge(&f64::from(report.uncharged))?;

        let reasons: Vec<_> = (report.waiting.iter())
            .map(|(reason, pods)| (format!("{reason:?}"), f64::from(*pods)))
            .collect();
        let waiting = (reasons.iter()).map(|(reason, pods)| (vec![("reason", &**reason)], *pods));
        gauge(
            encoder,
            "waiting_pods",
            "Gated pods and suspended Jobs, by reason.",
            waiting,
        )
    }
}

fn queue_labels(queue: &QueueReport) -> Labels<'_> {
    let cohort = queue.cohort.as_deref().unwrap_or_default();
    vec![("cluster_queue", &queue.name), ("cohort", cohort)]
}

/// In whole units: cores, bytes, devices.
fn amounts<'a>(
    labels: Labels<'a>,
    usage: &'a [Usage],
    amount: Amount,
) -> impl Iterator<Item = (Labels<'a>, f64)> {
    usage.iter().filter_map(move |usage| {
        let mut labels = labels.clone();
        labels.extend([("flavor", &*usage.flavor), ("resource", &*usage.resource)]);
        Some((labels, amount(usage)?.millis() as f64 / 1000.0))
    })
}

fn gauge<'a>(
    encoder: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    mut series: impl Iterator<Item = (Labels<'a>, f64)>,
) -> fmt::Result {
    let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
    series.try_for_each(|(labels, value)| family.encode_family(&labels)?.encode_gauge(&value))
}
