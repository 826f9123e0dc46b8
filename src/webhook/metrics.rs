//! The webhook's metrics.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Registry, Unit};

type Label = [(&'static str, &'static str); 1];

/// Why a request or a connection got no review.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Handshake,
    Malformed,
    TooLarge,
    Stalled,
    Overloaded,
}

const REFUSALS: [(Refusal, &str); 5] = [
    (Refusal::Handshake, "handshake"),
    (Refusal::Malformed, "malformed"),
    (Refusal::TooLarge, "too_large"),
    (Refusal::Stalled, "stalled"),
    (Refusal::Overloaded, "overloaded"),
];

#[derive(Clone)]
pub struct Metrics {
    reviews: Histogram,
    refusals: [(Refusal, Counter); REFUSALS.len()],
    expiry: Family<Label, Gauge>,
    faults: Family<Label, Gauge>,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let reviews = Histogram::new([
            0.000_05, 0.000_1, 0.000_25, 0.000_5, 0.001, 0.002_5, 0.01, 0.05, 0.25, 1.0, 5.0,
        ]);
        registry.register_with_unit(
            "webhook_review_duration",
            "Time from the last byte of an admission request to its answer",
            Unit::Seconds,
            reviews.clone(),
        );
        let by_cause = Family::<Label, Counter>::default();
        let refusals = REFUSALS
            .map(|(refusal, cause)| (refusal, by_cause.get_or_create_owned(&[("cause", cause)])));
        registry.register(
            "webhook_refusals",
            "Requests and connections that got no review",
            by_cause,
        );
        let expiry = Family::default();
        registry.register_with_unit(
            "certificate_expiry_timestamp",
            "When the webhook's certificate, or its self-made CA, expires",
            Unit::Seconds,
            expiry.clone(),
        );
        let faults = Family::<Label, Gauge>::default();
        registry.register(
            "admission_fault",
            "Whether the webhook or an admission policy is missing, unreachable or not trusted",
            faults.clone(),
        );
        ["webhook", "policy"]
            .iter()
            .for_each(|part| _ = faults.get_or_create(&[("part", part)]).set(0));
        Self {
            faults,
            reviews,
            refusals,
            expiry,
        }
    }

    pub fn reviewed(&self, took: Duration) {
        self.reviews.observe(took.as_secs_f64());
    }

    pub fn refused(&self, refusal: Refusal) {
        if let Some((_, counter)) = self.refusals.iter().find(|(r, _)| *r == refusal) {
            counter.inc();
        }
    }

    pub fn admission_fault(&self, part: &'static str, is_faulty: bool) {
        self.faults
            .get_or_create(&[("part", part)])
            .set(is_faulty.into());
    }

    pub fn expires(&self, certificate: &'static str, at: jiff::Timestamp) {
        let label = [("certificate", certificate)];
        self.expiry.get_or_create(&label).set(at.as_second());
    }
}
