//! The disruption controller.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::kubelet::{is_active, is_ready};
use super::{Cluster, PodNumber};
use crate::api::Name;
use crate::engine::facts::{Budget, Fact, Pod, PodPhase};
use crate::engine::selector::Selectors;
use crate::sim::model::{BudgetLimit, BudgetSpec};

/// Budgets are numbered in the order in which they were applied.
#[derive(Clone, Default)]
pub(super) struct Budgets {
    specs: Vec<BudgetSpec>,
    /// Of those that have not been replaced, by namespace and name.
    numbers: HashMap<(Name, Name), usize>,
    selectors: HashMap<Name, Selectors<usize>>,
    /// With whether the pod is ready.
    covered: BTreeMap<(usize, PodNumber), bool>,
    outdated: BTreeSet<usize>,
}

impl Budgets {
    fn add(&mut self, spec: BudgetSpec) {
        let (number, key) = (
            self.specs.len(),
            (spec.namespace.clone(), spec.name.clone()),
        );
        let selectors = self.selectors.entry(spec.namespace.clone()).or_default();
        if let Some(old) = self.numbers.insert(key, number) {
            (self.specs[old].selector.iter()).for_each(|selector| selectors.remove(&old, selector));
            self.outdated.remove(&old);
        }
        (spec.selector.iter()).for_each(|selector| selectors.insert(&number, selector));
        self.specs.push(spec);
        self.outdated.insert(number);
    }

    pub fn covering(&self, pod: &Pod) -> Vec<usize> {
        let (selectors, labels) = (
            self.selectors.get(&pod.template.namespace),
            &pod.template.labels,
        );
        let candidates = selectors
            .into_iter()
            .flat_map(|selectors| selectors.candidates(labels));
        let matches = |budget: &usize| {
            self.specs[*budget]
                .selector
                .iter()
                .any(|selector| selector.matches(labels))
        };
        candidates.copied().filter(matches).collect()
    }

    /// Those budgets covered the pod before. It is `None` once it is gone.
    pub fn follow(&mut self, before: &[usize], number: PodNumber, pod: Option<&Pod>) {
        let now = pod.map(|pod| self.covering(pod)).unwrap_or_default();
        for budget in before.iter().filter(|budget| !now.contains(budget)) {
            self.covered.remove(&(*budget, number));
            self.outdated.insert(*budget);
        }
        let ready = pod.is_some_and(is_ready);
        for budget in now {
            if self.covered.insert((budget, number), ready) != Some(ready) {
                self.outdated.insert(budget);
            }
        }
    }

    /// What they expect follows from the replicas of the pod's owner.
    pub fn note_scaled(&mut self, pod: &Pod) {
        self.outdated.extend(self.covering(pod));
    }

    pub fn any_is_outdated(&self) -> bool {
        !self.outdated.is_empty()
    }
}

impl Cluster {
    pub fn apply_budget(&mut self, spec: BudgetSpec) {
        let pods = Vec::from_iter(self.pods_in(&spec.namespace));
        self.budgets.add(spec);
        for number in pods {
            self.budgets
                .follow(&[], number, Some(&self.pods[&number].pod));
        }
        self.count_budgets();
    }

    pub(super) fn count_budgets(&mut self) {
        for budget in std::mem::take(&mut self.budgets.outdated) {
            let spec = &self.budgets.specs[budget];
            self.configure(Fact::Budget {
                namespace: spec.namespace.clone(),
                name: spec.name.clone(),
                budget: Some(self.status(budget)),
            });
        }
    }

    fn status(&self, budget: usize) -> Budget {
        let spec = &self.budgets.specs[budget];
        let covered = self.budgets.covered.range((budget, 0)..(budget + 1, 0));
        let healthy = covered.clone().filter(|(_, ready)| **ready).count() as u32;
        let owners = BTreeSet::from_iter(covered.map(|((_, pod), _)| self.pods[pod].workload));
        let expected: u32 = owners
            .iter()
            .map(|index| self.workloads[*index].spec.replicas)
            .sum();
        let share = |percent: u32| expected.saturating_mul(percent).div_ceil(100);
        let desired = match spec.limit {
            BudgetLimit::MinAvailable(pods) => pods,
            BudgetLimit::MinAvailablePercent(percent) => share(percent),
            BudgetLimit::MaxUnavailable(pods) => expected.saturating_sub(pods),
            BudgetLimit::MaxUnavailablePercent(percent) => expected.saturating_sub(share(percent)),
        };
        Budget {
            selector: spec.selector.clone(),
            allowed: healthy.saturating_sub(desired),
            unready_is_free: healthy >= desired && desired > 0,
        }
    }

    pub(super) fn budgets_allow(&self, pod: &Pod) -> bool {
        if pod.phase == PodPhase::Pending || !is_active(pod) {
            return true;
        }
        match self.budgets.covering(pod)[..] {
            [] => true,
            [budget] => {
                let status = self.status(budget);
                status.allowed > 0 || (status.unready_is_free && !is_ready(pod))
            }
            _ => false,
        }
    }
}
