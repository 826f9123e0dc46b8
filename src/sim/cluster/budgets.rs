//! The disruption controller.

use std::collections::BTreeSet;

use super::Cluster;
use super::kubelet::{is_active, is_ready};
use crate::engine::facts::{Budget, Fact, Pod, PodPhase};
use crate::sim::model::{BudgetLimit, BudgetSpec};

fn covers(spec: &BudgetSpec, pod: &Pod) -> bool {
    let template = &pod.template;
    template.namespace == spec.namespace
        && spec
            .selector
            .as_ref()
            .is_some_and(|selector| selector.matches(&template.labels))
}

impl Cluster {
    pub fn apply_budget(&mut self, spec: BudgetSpec) {
        self.budgets
            .retain(|other| (&other.namespace, &other.name) != (&spec.namespace, &spec.name));
        self.budgets.push(spec);
        self.count_budgets();
    }

    pub(super) fn count_budgets(&mut self) {
        for spec in self.budgets.clone() {
            let budget = Some(self.status(&spec));
            self.configure(Fact::Budget {
                namespace: spec.namespace,
                name: spec.name,
                budget,
            });
        }
    }

    fn status(&self, spec: &BudgetSpec) -> Budget {
        let covered = || {
            self.pods
                .values()
                .filter(|stored| covers(spec, &stored.pod))
        };
        let healthy = covered().filter(|stored| is_ready(&stored.pod)).count() as u32;
        let owners: BTreeSet<usize> = covered().map(|stored| stored.workload).collect();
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
        let mut covering = self.budgets.iter().filter(|spec| covers(spec, pod));
        match (
            covering.next().map(|spec| self.status(spec)),
            covering.next(),
        ) {
            (None, _) => true,
            (Some(status), None) => {
                status.allowed > 0 || (status.unready_is_free && !is_ready(pod))
            }
            (Some(_), Some(_)) => false,
        }
    }
}
