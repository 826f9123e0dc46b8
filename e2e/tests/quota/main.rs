//! What podgate does with queues and workloads, on a real control plane.

mod admission;
mod budgets;
mod day_two;
mod devices;
mod examples;
mod fair_sharing;
mod flavors;
mod gangs;
mod jobs;
mod live_edits;
mod loops;
mod nodes;
mod preemption;
mod replicas;
mod resources;
mod restarts;
mod rollouts;
mod runners;
mod status;
mod time_limits;
mod time_policies;
mod usage;
mod warnings;

use podgate_e2e::assert_says;

/// Seconds that outlast any test, which then ends the wait itself.
const LONG: u32 = 600;
