//! Carries out a script's actions, and tells the checker what users have changed.

use std::sync::Arc;

use super::Run;
use super::scenario::{Action, PodEdit};
use crate::api::names;
use crate::sim::cluster::{Cluster, PodNumber};
use crate::sim::tests::checker::Checker;
use crate::sim::{Event, Kind, Simulation};

impl Run {
    pub(super) fn act(&mut self, action: &Action) {
        let Simulation { cluster, driver } = &mut self.sim;
        note(&mut self.checker, action, cluster);
        let find = |name: &str| {
            cluster
                .workloads
                .iter()
                .rposition(|owned| &*owned.spec.name == name)
        };
        match action {
            Action::Apply(workload) => _ = cluster.apply(workload.clone()),
            Action::Protect(budget) => cluster.apply_budget(budget.clone()),
            Action::Configure(fact) => cluster.configure(fact.clone()),
            Action::Delete(name) => find(name)
                .into_iter()
                .for_each(|index| cluster.delete_workload(index)),
            Action::DeletePod(pick) => {
                if let Some(number) = pick_pod(cluster, *pick) {
                    cluster.delete_pod(number, None, Event::Deleted);
                }
            }
            Action::EditPod(pick, edit) => {
                let Some(number) = pick_pod(cluster, *pick) else {
                    return;
                };
                let is_gated = cluster.pods[&number].pod.gated;
                match edit {
                    // The admission policy refuses these.
                    PodEdit::Queue(_) | PodEdit::Group(_) if !is_gated => {}
                    PodEdit::Queue(name) => cluster.edit(number, |pod| {
                        let labels = &mut Arc::make_mut(&mut pod.template).labels;
                        let queue = (names::QUEUE_LABEL.into(), name.clone());
                        *labels = labels.iter().cloned().chain([queue]).collect();
                    }),
                    PodEdit::Group(group) => cluster.edit(number, |pod| {
                        Arc::make_mut(&mut pod.template).group = group.clone()
                    }),
                    // A controller would replace a pod that it has lost, which the model does not.
                    PodEdit::Controller(name) => {
                        let is_bare = cluster.workloads[cluster.pods[&number].workload].spec.kind
                            == Kind::Pod;
                        if let Some(index) = find(name).filter(|_| is_bare) {
                            cluster.forge_controller(number, index);
                        }
                    }
                }
            }
            Action::Suspend(name, suspended) => {
                if let Some(index) = find(name) {
                    cluster.set_suspended(index, *suspended);
                }
            }
            Action::Backup => self.backup = Some((cluster.clone(), self.checker.clone())),
            Action::Restore => {
                if let Some(backup) = self.backup.clone() {
                    let now = cluster.now;
                    (*cluster, self.checker) = backup;
                    driver.note_restore(std::mem::replace(&mut cluster.now, now), now);
                }
            }
            Action::HandOver => driver.hand_over(cluster),
            Action::Crash => driver.crash(cluster.now),
            Action::CutWatch(span) => driver.cut_pod_watch(cluster.now, *span),
        }
    }
}

fn pick_pod(cluster: &Cluster, pick: usize) -> Option<PodNumber> {
    cluster
        .pods
        .keys()
        .nth(pick % cluster.pods.len().max(1))
        .copied()
}

fn note(checker: &mut Checker, action: &Action, cluster: &Cluster) {
    match action {
        Action::CutWatch(_) => checker.note_cut_watch(),
        Action::Delete(name) => checker.note_change(name, cluster, false),
        Action::Apply(new) => {
            let mut known = cluster.workloads.iter().map(|owned| &owned.spec);
            if let Some(old) = known.rfind(|old| old.name == new.name) {
                checker.note_change(&new.name, cluster, old.labels != new.labels);
            }
        }
        Action::Suspend(name, suspended) => {
            checker.note_change(name, cluster, true);
            let owned = cluster
                .workloads
                .iter()
                .rfind(|owned| owned.spec.name == *name);
            match (owned, suspended) {
                (Some(owned), true) if !owned.job.fact.suspended => {
                    checker.note_pause(&owned.uid, true)
                }
                (Some(owned), false) => checker.note_pause(&owned.uid, false),
                _ => {}
            }
        }
        Action::EditPod(pick, edit) => {
            let pod = pick_pod(cluster, *pick).map(|number| &cluster.pods[&number]);
            let own = pod.map(|pod| &cluster.workloads[pod.workload].spec.name);
            let joined = match edit {
                PodEdit::Group(group) => group.as_ref().map(|group| &group.name),
                PodEdit::Controller(name) => Some(name),
                PodEdit::Queue(_) => None,
            };
            own.into_iter()
                .chain(joined)
                .for_each(|name| checker.note_change(name, cluster, true));
        }
        _ => {}
    }
}
