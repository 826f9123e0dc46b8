//! The fading averages in the status of LocalQueues. They are shown in steps, and come to rest.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::api::{Name, Quantity, Resources, Time};
use crate::engine::model::Model;
use crate::engine::policy::history;
use crate::engine::timers::Timer;
use crate::engine::usage::{FADED_AFTER, Local};

#[derive(Default)]
pub struct Averages {
    /// When the last of them comes to rest.
    moving_until: Time,
}

impl Averages {
    pub fn note_change(&mut self, model: &mut Model) {
        let mut trees = model
            .config
            .tree_ids()
            .filter_map(|id| model.config.tree(id));
        let is_wanted = self.moving_until > model.now
            || trees.any(|tree| {
                tree.queues()
                    .iter()
                    .any(|queue| queue.spec.time.is_usage_based)
            });
        drop(trees);
        if is_wanted {
            self.moving_until = model.now
                + model
                    .settings
                    .admission_sharing
                    .half_life
                    .saturating_mul(FADED_AFTER);
            self.refresh(model);
        }
    }

    pub fn refresh(&self, model: &mut Model) {
        model.touch();
        if model.now < self.moving_until {
            (model.timers).set(Timer::Averages, model.now.floor(step(model)) + step(model));
        }
    }
}

fn step(model: &Model) -> Duration {
    let sharing = &model.settings.admission_sharing;
    sharing.horizon.max(sharing.half_life / 4)
}

/// A LocalQueue's fading averages by resource, and the time at which they were taken. `None` if it
/// has used nothing.
pub(super) fn consumed(model: &Model, queue: &Name, local: &Local) -> Option<(Resources, Time)> {
    let (rates, changed_at) = model.meter.rates(queue, local);
    let at_rest = changed_at?
        + model
            .settings
            .admission_sharing
            .half_life
            .saturating_mul(FADED_AFTER);
    let at = model.now.floor(step(model)).clamp(changed_at?, at_rest);
    let averages = model
        .meter
        .averages(queue, Some(local), at, &model.settings);
    let mut sums = BTreeMap::<&Name, f64>::new();
    for (pair, amount) in history::outlook(model, averages, rates.iter()) {
        *sums.entry(model.config.pairs().resource(pair)).or_default() += amount;
    }
    let rounded =
        |(name, sum): (&Name, f64)| (name.clone(), Quantity::from_millis(sum.round() as i128));
    Some((sums.into_iter().map(rounded).collect(), at))
}
