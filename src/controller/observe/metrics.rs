//! Counters and histograms. Labels come from closed sets or from what administrators name.

use std::sync::Arc;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::{Metric, Registry};

use super::counters::Counters;
use super::gauges::Gauges;
use crate::api::preemption::Rule;
use crate::cluster::facts::Kind;
use crate::cluster::read::Restarts;
use crate::engine::effects::Outcome;
use crate::engine::report::{Counted, Report};

const WAIT_BUCKETS: [f64; 14] = [
    1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0, 3600.0, 7200.0, 21600.0, 86400.0,
];
const PASS_BUCKETS: [f64; 9] = [1e-4, 5e-4, 1e-3, 5e-3, 0.025, 0.1, 0.5, 1.0, 5.0];

type Fixed<const N: usize> = [(&'static str, &'static str); N];
type Named<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    pub leader: Gauge,
    pub deciding: Gauge,
    pub kueue_detected: Gauge,
    pub unschedulable: Gauge,
    pub usage_stored: Gauge,
    pub histories_lost: Counter,
    pub loops_prevented: Counter,
    pub claimants_displaced: Counter,
    pub rebuilds: Counter,
    pub budget_overrides: Counter,
    pub passes: Histogram,
    pub watch_restarts: Restarts,
    waits: Family<Named<1>, Histogram>,
    evictions: Family<Named<2>, Counter>,
    requests: Family<Fixed<2>, Counter>,
    drift: Family<Fixed<1>, Counter>,
    gauges: Arc<Gauges>,
    usage: Arc<Counters>,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }

        let version = Info::new([("version", env!("CARGO_PKG_VERSION"))]);
        registry.register("build", "The running version", version);
        let gauges = Arc::<Gauges>::default();
        registry.register_collector(Box::new(gauges.clone()));
        let usage = Arc::<Counters>::default();
        registry.register_collector(Box::new(usage.clone()));
        let mut gauge = |name, help| add(registry, name, help, Gauge::default());
        let metrics = Self {
            leader: gauge("leader", "Whether this replica holds the lease"),
            deciding: gauge(
                "deciding",
                "Whether this replica leads, has read the cluster, and decides",
            ),
            kueue_detected: gauge(
                "kueue_detected",
                "Whether Kueue runs, so that podgate decides only in labelled trees",
            ),
            unschedulable: gauge(
                "unschedulable_pods",
                "Released pods that hold quota and fit no node",
            ),
            usage_stored: gauge(
                "usage_stored",
                "Whether the leader has the CRD and the right to read past usage",
            ),
            histories_lost: add(
                registry,
                "usage_histories_lost",
                "Checkpoints of past usage that were found damaged or deleted",
                Counter::default(),
            ),
            claimants_displaced: add(
                registry,
                "claimants_displaced",
                "Workloads that were displaced within ten minutes of evicting others",
                Counter::default(),
            ),
            loops_prevented: add(
                registry,
                "loops_prevented",
                "Preemptions that were withheld because they would have been payback",
                Counter::default(),
            ),
            rebuilds: add(
                registry,
                "tree_rebuilds",
                "Times that the engine found its books inconsistent and rebuilt a quota tree",
                Counter::default(),
            ),
            budget_overrides: add(
                registry,
                "budget_overrides",
                "Pods that were deleted against their disruption budget, to give borrowed quota back",
                Counter::default(),
            ),
            passes: add(
                registry,
                "decision_duration_seconds",
                "The time that one pass of the engine takes",
                Histogram::new(PASS_BUCKETS),
            ),
            waits: add(
                registry,
                "wait_duration_seconds",
                "The time from the creation of a pod or a whole Job to its release",
                Family::<_, Histogram>::new_with_constructor(|| Histogram::new(WAIT_BUCKETS)),
            ),
            evictions: add(
                registry,
                "evictions",
                "Pods evicted or stopped with their Job, by the victim's queue and the rule that allowed it",
                Family::default(),
            ),
            requests: add(
                registry,
                "requests",
                "Writes and look-ups sent to the API server",
                Family::default(),
            ),
            watch_restarts: Restarts::register(registry),
            drift: add(
                registry,
                "drift_mended",
                "Objects that a fresh list showed to differ from what the watch had told",
                Family::default(),
            ),
            gauges,
            usage,
        };
        // A counter that first appears at 1 shows no increase, so an alert would miss it.
        Kind::all().for_each(|kind| metrics.drift_mended(kind, 0));
        metrics
    }

    /// `None` removes the gauges of a replica that no longer decides.
    pub fn show(&self, report: Option<Arc<Report>>) {
        self.gauges.show(report);
    }

    pub fn show_usage(&self, counted: Vec<Counted>) {
        self.usage.show(counted);
    }

    /// The queue is empty for a pod that was released uncharged.
    pub fn released(&self, cluster_queue: &str, waited: Duration) {
        let labels = [("cluster_queue", cluster_queue.into())];
        (self.waits.get_or_create(&labels)).observe(waited.as_secs_f64());
    }

    pub fn evicted(&self, cluster_queue: &str, rule: Rule, pods: usize) {
        let labels = [
            ("cluster_queue", cluster_queue.into()),
            ("reason", format!("{rule:?}")),
        ];
        self.evictions.get_or_create(&labels).inc_by(pods as u64);
    }

    pub fn request_finished(&self, action: &'static str, outcome: &Outcome) {
        let outcome = match outcome {
            Outcome::Done => "done",
            Outcome::Stale => "stale",
            Outcome::Gone => "gone",
            Outcome::Refused(_) => "refused",
            Outcome::Unknown(_) => "unknown",
        };
        let labels = [("action", action), ("outcome", outcome)];
        self.requests.get_or_create(&labels).inc();
    }

    pub fn drift_mended(&self, kind: Kind, objects: usize) {
        let labels = [("kind", kind.name())];
        self.drift.get_or_create(&labels).inc_by(objects as u64);
    }
}
