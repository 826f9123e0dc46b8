//! Bridges the time between a queue's checkpoint and the start of this engine.
//!
//! The pods that still run say when they were released, so their part is exact. Whatever else the
//! checkpoint had running is taken to have ended when the last engine did.

use std::collections::BTreeMap;

use super::account::{Account, Local};
use crate::api::Time;
use crate::engine::quota::{Charge, Pair};

pub(super) struct Survivor<'a> {
    pub released_at: Time,
    pub local: &'a Local,
    pub charge: &'a Charge,
}

/// The account is as of `at`. Returns whether it differed from what runs.
pub(super) fn bridge(
    account: &mut Account,
    (at, handover): (Time, Time),
    survivors: &[Survivor],
    quota: impl Fn(Pair) -> i128,
) -> bool {
    // By LocalQueue: what the checkpoint had running, and what has run since before it.
    let mut rates = BTreeMap::<Local, (Charge, Charge)>::new();
    for (local, pair, series) in account.series() {
        if let Some(local) = local {
            rates
                .entry(local.clone())
                .or_default()
                .0
                .add(pair, series.rate());
        }
    }
    let mut steps = Vec::new();
    for Survivor {
        released_at,
        local,
        charge,
    } in survivors
    {
        match *released_at <= at {
            true => rates
                .entry(Local::clone(local))
                .or_default()
                .1
                .add_all(charge),
            false => steps.push((*released_at, *local, Charge::clone(charge), 1)),
        }
    }
    for (local, (stored, running)) in &rates {
        steps.push((at, local, running.minus(stored), 1));
        steps.push((handover.max(at), local, stored.minus(running), -1));
    }
    steps.retain(|step| !step.2.is_empty());
    steps.sort_by_key(|step| step.0);
    for (time, local, charge, sign) in &steps {
        account.shift(*time, local, charge, *sign, &quota);
    }
    !steps.is_empty()
}
