//! Past usage as counters. They begin at zero with each engine, which Prometheus takes for a reset.

use std::fmt;
use std::sync::{PoisonError, RwLock};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;

use crate::api::usage::UnitTime;
use crate::engine::report::Counted;

type Figure = fn(&Counted) -> UnitTime;

const FIGURES: [(&str, &str, Figure); 2] = [
    ("used", "What its pods have used, in unit-seconds.", |one| {
        one.used
    }),
    (
        "borrowed",
        "The part of that above the nominal quota.",
        |one| one.borrowed,
    ),
];

#[derive(Debug, Default)]
pub struct Counters(RwLock<Vec<Counted>>);

impl Counters {
    pub fn show(&self, counted: Vec<Counted>) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = counted;
    }
}

impl Collector for Counters {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let all = self
            .0
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        for (level, is_local) in [("cluster_queue", false), ("local_queue", true)] {
            for (what, help, figure) in FIGURES {
                let name = format!("{level}_{what}_seconds");
                let mut family =
                    encoder.encode_descriptor(&name, help, None, MetricType::Counter)?;
                for one in all
                    .iter()
                    .filter(|one| one.local_queue.is_some() == is_local)
                {
                    let mut labels = vec![
                        ("cluster_queue", &*one.cluster_queue),
                        ("flavor", &one.flavor),
                        ("resource", &one.resource),
                    ];
                    if let Some((namespace, name)) = &one.local_queue {
                        // Prometheus gives each series the label `namespace` of podgate's own pod.
                        labels.extend([("queue_namespace", &**namespace), ("local_queue", name)]);
                    }
                    (family.encode_family(&labels)?)
                        .encode_counter::<NoLabelSet, _, f64>(&figure(one).seconds(), None)?;
                }
            }
        }
        Ok(())
    }
}
