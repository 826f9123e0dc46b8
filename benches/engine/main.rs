//! The engine alone, at the largest cluster size that Kubernetes supports.
//! `docs/performance.md` explains the figures.

// The crate has no public items, so the two modules that are measured are compiled in.
#[allow(dead_code, unused_imports)]
#[path = "../../src/api/mod.rs"]
mod api;
#[allow(dead_code, unused_imports)]
#[path = "../../src/engine/mod.rs"]
mod engine;
mod load;

use std::time::{Duration, Instant};

use criterion::{BatchSize, Criterion, SamplingMode};
use load::{Load, Shape};

const LARGEST: Shape = Shape {
    queues: 2_000,
    trees: 100,
    pods: 150_000,
    fair: false,
    overdue: false,
};

/// Enough for a 99th percentile, and for some reports to fall among them.
const FEWEST_EVENTS: usize = 3_000;

fn shapes() -> impl Iterator<Item = (String, Shape)> {
    let named = |(trees, fair)| {
        let name = format!("{trees} trees/{}", if fair { "fair" } else { "classic" });
        (
            name,
            Shape {
                trees,
                fair,
                ..LARGEST
            },
        )
    };
    [(100, false), (100, true), (1, false), (1, true)]
        .into_iter()
        .map(named)
}

fn resident_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<usize>().ok()? * 1024)
}

/// Must come first, while the allocator has no freed memory to reuse.
fn memory() {
    let before = resident_bytes();
    let load = Load::gradually(LARGEST);
    if let Some((before, after)) = before.zip(resident_bytes()) {
        println!(
            "memory: {} bytes per pod",
            (after - before - load.own_bytes()) / LARGEST.pods
        );
    }
}

fn cold_plan(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("cold plan");
    group
        .sample_size(10)
        .sampling_mode(SamplingMode::Flat)
        .warm_up_time(Duration::from_millis(1));
    for (name, shape) in shapes() {
        group.bench_function(name, |bencher| {
            bencher.iter_batched_ref(|| Load::listed(shape), Load::plan, BatchSize::PerIteration);
        });
    }
}

fn time_event(load: &mut Load) -> Duration {
    let fact = load.next_fact();
    let start = Instant::now();
    let requests = load.decide(fact);
    let took = start.elapsed();
    load.carry_out(requests);
    took
}

/// Criterion reports means, so the percentiles are taken here from the same events.
fn events(criterion: &mut Criterion, name: &str, shape: Shape) {
    let mut load = None;
    let mut times = Vec::new();
    let mut group = criterion.benchmark_group("event");
    group
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(2));
    group.bench_function(name, |bencher| {
        let load = load.get_or_insert_with(|| Load::settled(shape));
        bencher.iter_custom(|count| {
            let first = times.len();
            times.extend((0..count).map(|_| time_event(load)));
            times[first..].iter().sum()
        });
    });
    if let Some(load) = &mut load {
        times.resize_with(times.len().max(FEWEST_EVENTS), || time_event(load));
    }
    times.sort_unstable();
    if let Some(slowest) = times.last() {
        let (median, p99) = (times[times.len() / 2], times[times.len() * 99 / 100]);
        println!(
            "event/{name}: median {median:.1?}, p99 {p99:.1?}, slowest {slowest:.1?} of {}\n",
            times.len()
        );
    }
}

/// What else holds up the loop between events.
fn chores(criterion: &mut Criterion, name: &str, shape: Shape) {
    let (mut load, mut edits) = (None, 0);
    let mut group = criterion.benchmark_group(format!("chore/{name}"));
    group
        .sample_size(10)
        .sampling_mode(SamplingMode::Flat)
        .warm_up_time(Duration::from_millis(1))
        .measurement_time(Duration::from_secs(1));
    group.bench_function("report", |bencher| {
        let load = load.get_or_insert_with(|| Load::settled(shape));
        bencher.iter(|| load.report());
    });
    group.bench_function("reason", |bencher| {
        let load = load.get_or_insert_with(|| Load::settled(shape));
        load.wait();
        bencher.iter(|| {
            let requests = load.explain();
            load.carry_out(requests);
        });
    });
    group.bench_function("edit", |bencher| {
        let load = load.get_or_insert_with(|| Load::settled(shape));
        bencher.iter(|| {
            edits += 1;
            load.edit(edits % 2);
        });
    });
}

fn main() {
    // `cargo test --all-targets` runs this too, without the flag and without optimisation.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    memory();
    let mut criterion = Criterion::default().configure_from_args();
    cold_plan(&mut criterion);
    for (name, shape) in shapes() {
        events(&mut criterion, &name, shape);
        let overdue = Shape {
            overdue: true,
            ..shape
        };
        events(&mut criterion, &format!("{name}/overdue"), overdue);
        chores(&mut criterion, &name, shape);
    }
    for pods in [1_000, 10_000, 100_000] {
        let shape = Shape {
            queues: 1,
            pods,
            ..LARGEST
        };
        events(&mut criterion, &format!("one queue/{pods} pods"), shape);
    }
    criterion.final_summary();
}
