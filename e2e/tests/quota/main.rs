//! What podgate does with queues and workloads, on a real control plane.

mod admission;
mod budgets;
mod examples;
mod fair_sharing;
mod flavors;
mod gangs;
mod jobs;
mod live_edits;
mod preemption;
mod replicas;
mod resources;
mod restarts;
mod rollouts;
mod runners;
mod status;
mod time_limits;
mod warnings;

/// Seconds that outlast any test, which then ends the wait itself.
const LONG: u32 = 600;

#[track_caller]
fn assert_says(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in {text:?}");
    }
}
