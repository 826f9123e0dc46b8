//! What operators see: probes, metrics, the status of queues, and warnings.

pub mod admin;
mod counters;
mod gauges;
mod health;
mod metrics;
pub mod plain_http;
pub mod status;
pub mod waiters;
pub mod warnings;

pub use health::Health;
pub use metrics::Metrics;
