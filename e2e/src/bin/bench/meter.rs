//! What the controller costs: by the kernel's account, the API server's, and its own metrics.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use podgate_e2e::{AuditEntry, Context, Replica, Result};

use crate::report::{mebibytes, millis, row};

/// Linux counts CPU time in these for every program, whatever its timer's rate.
const TICK: Duration = Duration::from_millis(10);

/// Reads all of the controller's requests so far.
pub type Requests = Arc<dyn Fn() -> Result<Vec<AuditEntry>>>;

pub struct Usage {
    /// User and system time, of all threads.
    pub cpu: Duration,
    pub resident_kib: u64,
    /// Since the process began.
    pub peak_kib: u64,
}

impl Usage {
    pub const AVAILABLE: bool = cfg!(target_os = "linux");

    pub fn of(process: u32) -> Result<Self> {
        let read = |file: &str| std::fs::read_to_string(format!("/proc/{process}/{file}")).ok();
        let parse = || {
            let (stat, status) = (read("stat")?, read("status")?);
            // The program's name comes first, and may hold spaces.
            let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
            let ticks = |index: usize| fields.get(index)?.parse::<u32>().ok();
            let size = |key: &str| {
                let line = status.lines().find_map(|line| line.strip_prefix(key))?;
                line.split_whitespace().next()?.parse().ok()
            };
            Some(Self {
                cpu: TICK * (ticks(11)? + ticks(12)?),
                resident_kib: size("VmRSS:")?,
                peak_kib: size("VmHWM:")?,
            })
        };
        parse().with_context(|| format!("/proc shows no process {process} on this machine"))
    }
}

/// Counts from its start. What it has no source for, it leaves out.
pub struct Meter {
    process: Option<(u32, Duration)>,
    requests: Option<(Requests, usize)>,
}

impl Meter {
    pub fn start(process: Option<u32>, requests: Option<Requests>) -> Result<Self> {
        let cpu = process.map(|id| Usage::of(id).map(|usage| (id, usage.cpu)));
        let earlier = requests.map(|read| read().map(|all| (read, all.len())));
        Ok(Self {
            process: cpu.transpose()?,
            requests: earlier.transpose()?,
        })
    }

    pub fn report(&self, pods: u32) -> Result<()> {
        if let Some((process, before)) = self.process {
            let usage = Usage::of(process)?;
            row("CPU per pod", millis((usage.cpu - before) / pods));
            row("peak memory", mebibytes(usage.peak_kib));
        }
        if let Some((read, earlier)) = &self.requests {
            let mut writes = BTreeMap::<_, u32>::new();
            for request in read()?.into_iter().skip(*earlier) {
                if request.is_write() {
                    *writes.entry(request.resource).or_default() += 1;
                }
            }
            let per_pod = f64::from(writes.values().sum::<u32>()) / f64::from(pods);
            let parts = writes.iter().map(|(kind, count)| format!("{count} {kind}"));
            let parts = parts.collect::<Vec<_>>().join(", ");
            row("API writes per pod", format!("{per_pod:.2} ({parts})"));
        }
        Ok(())
    }
}

/// Prints the buckets of podgate's own histograms that hold the median and the 99th percentile.
pub async fn report_histograms(replica: &Replica) -> Result<()> {
    let (_, metrics) = replica.admin("/metrics").await?;
    for (name, metric) in [
        ("webhook review", "webhook_review_duration_seconds"),
        ("engine pass", "decision_duration_seconds"),
    ] {
        let prefix = format!("podgate_{metric}_bucket{{le=\"");
        let bucket = |line: &str| -> Option<(f64, u64)> {
            let (bound, count) = line.strip_prefix(&prefix)?.split_once("\"} ")?;
            Some((bound.parse().ok()?, count.parse().ok()?))
        };
        let buckets: Vec<_> = metrics.lines().filter_map(bucket).collect();
        let (_, total) = buckets.last().with_context(|| format!("no {metric}"))?;
        let bound = |percent: u64| {
            let holding = buckets.iter().find(|(_, n)| n * 100 >= total * percent);
            holding.map_or(f64::INFINITY, |(bound, _)| bound * 1e3)
        };
        let value = format!("<= {} ms, <= {} ms (of {total})", bound(50), bound(99));
        row(&format!("{name}, median and p99"), value);
    }
    Ok(())
}
