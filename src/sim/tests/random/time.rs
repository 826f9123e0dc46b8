//! Adds to a scenario what depends on time: minimum run times, allowances, and order by past usage.

use fastrand::Rng;

use super::Run;
use super::scenario::{Action, Dice, Scenario};
use crate::api::usage::Period;
use crate::engine::facts::Fact;
use crate::engine::spec::{Allowance, TimePolicy, Weight};
use crate::sim::tests::fixtures::*;

fn policy_of(fact: &mut Fact) -> Option<&mut TimePolicy> {
    match fact {
        Fact::ClusterQueue(_, Some(queue)) => Some(&mut queue.time),
        Fact::Cohort(_, Some(cohort)) => Some(&mut cohort.time),
        _ => None,
    }
}

impl Scenario {
    pub fn with_time(mut self) -> Self {
        let mut dice = Dice {
            rng: Rng::with_seed(!self.seed),
            ..Dice::default()
        };
        let [young, limited, remembering] = [(); 3].map(|()| dice.pick(&[0, 60, 100]));
        let sharing = &mut self.settings.admission_sharing;
        (sharing.half_life, sharing.horizon) =
            (secs(dice.pick(&[0, 30, 600])), secs(dice.pick(&[10, 300])));
        let edits = self
            .script
            .iter_mut()
            .filter_map(|(_, action)| match action {
                Action::Configure(fact) => Some(fact),
                _ => None,
            });
        for fact in self.configuration.iter_mut().chain(edits) {
            if let Fact::LocalQueue {
                queue: Some(local), ..
            } = fact
            {
                local.weight = Weight(dice.pick(&[1, 1, 1, 3, 0]) * Weight::default().0);
            }
            // A thousandth of a core-hour lasts a pod for about half a minute.
            let hours = resources(&[("cpu", dice.pick(&[1, 2, 10, 1000]))]);
            policy_of(fact).into_iter().for_each(|time| {
                *time = TimePolicy {
                    min_run_time: dice.chance(young).then(|| secs(dice.pick(&[0, 5, 20, 90]))),
                    allowance: dice.chance(limited / 2).then(|| Allowance {
                        hours: hours.clone(),
                        period: Period::Day,
                    }),
                    is_usage_based: dice.chance(remembering),
                }
            });
        }
        for (_, action) in &mut self.script {
            match action {
                Action::Crash if dice.chance(50) => *action = Action::HandOver,
                // Each namespace has LocalQueues of its own.
                Action::Apply(workload)
                    if remembering > 0 && workload.name.ends_with(['1', '3', '5', '7']) =>
                {
                    *workload = workload
                        .clone()
                        .with(|template| template.namespace = OTHER_NAMESPACE.into());
                }
                Action::Protect(budget)
                    if remembering > 0 && budget.name.ends_with(['1', '3', '5', '7']) =>
                {
                    budget.namespace = OTHER_NAMESPACE.into();
                }
                _ => {}
            }
        }
        self
    }
}

impl Run {
    /// The edits that remove every allowance. One that stays runs out anew each day, so no run
    /// would come to rest.
    pub(super) fn without_allowances(&self) -> Vec<Action> {
        let lifted = self
            .sim
            .cluster
            .objects
            .values()
            .cloned()
            .filter_map(|mut fact| {
                policy_of(&mut fact)?.allowance.take()?;
                Some(Action::Configure(fact))
            });
        lifted.collect()
    }
}
