//! Draws what users do: workloads, and changes to them.

use super::scenario::{Action, Dice, FLAVORS, PRIORITY_CLASS, PodEdit, ZONE, zone};
use crate::api::names;
use crate::engine::facts::{Fact, Group};
use crate::sim::tests::fixtures::*;
use crate::sim::{BudgetLimit, BudgetSpec, Kind, Workload};

impl Dice {
    pub fn action(&mut self, workloads: &mut Vec<Workload>) -> Action {
        if self.chance(self.faults) {
            let span = secs(self.pick(&[1, 20]));
            return match self.rng.u32(0..6) {
                0 | 1 => Action::Crash,
                2 | 3 => Action::CutWatch(span),
                4 => Action::Backup,
                _ => Action::Restore,
            };
        }
        if self.chance(self.edits) {
            return Action::Configure(self.edit());
        }
        if !workloads.is_empty() && self.chance(self.relabelling) {
            let index = self.rng.usize(..workloads.len());
            return self.relabel(&mut workloads[index]);
        }
        if !workloads.is_empty() && self.chance(self.churn + self.exotic / 2) {
            let index = self.rng.usize(..workloads.len());
            return self.change(&mut workloads[index]);
        }
        let workload = self.workload(&format!("w{}", workloads.len()));
        workloads.push(workload.clone());
        Action::Apply(workload)
    }

    /// Changes, deletes or makes again a queue object of any kind.
    fn edit(&mut self) -> Fact {
        let (cohort, queue) = (
            self.rng.usize(..self.cohorts),
            self.rng.usize(..self.queues),
        );
        let (name, flavor, stays) = (format!("q{queue}"), self.pick(&FLAVORS), self.chance(65));
        match self.rng.u32(0..20) {
            0 | 1 => Fact::ClusterQueue(name.into(), None),
            2 => Fact::Cohort(format!("c{cohort}").into(), None),
            3 if stays => zone(flavor),
            3 => Fact::Flavor(flavor.into(), None),
            4 => Fact::PriorityClass(PRIORITY_CLASS.into(), stays.then(|| self.pick(&[0, 3]))),
            5..=8 => {
                let local = match self.rng.bool() {
                    true => names::DEFAULT_NAME.into(),
                    false => format!("q{}", self.rng.usize(..self.queues)),
                };
                match stays {
                    true => local_queue(&local, &name),
                    false => no_local_queue(&local),
                }
            }
            9..=12 => self.cohort(cohort),
            _ => self.queue(queue),
        }
    }

    fn change(&mut self, workload: &mut Workload) -> Action {
        let replicated = matches!(
            workload.kind,
            Kind::Deployment { .. } | Kind::StatefulSet { .. }
        );
        let is_job = matches!(workload.kind, Kind::Job { .. });
        match self.rng.u32(0..10) {
            3 if is_job => workload.replicas = self.rng.u32(0..=4),
            4 | 5 if is_job => return Action::Suspend(workload.name.clone(), self.rng.bool()),
            6 if is_job => workload.job.held = !workload.job.held,
            0 => return Action::Delete(workload.name.clone()),
            1 | 2 => {
                let limit = self.pick(&[
                    BudgetLimit::MaxUnavailable(0),
                    BudgetLimit::MaxUnavailable(1),
                    BudgetLimit::MinAvailable(1),
                ]);
                let namespace = workload.template.namespace.clone();
                return Action::Protect(BudgetSpec {
                    namespace,
                    ..budget(&workload.name, limit)
                });
            }
            3 if replicated => workload.replicas = self.rng.u32(0..=4),
            4 | 5 if replicated => workload.version += 1,
            6 if replicated => {
                let requests = self.requests();
                *workload = workload
                    .next_version()
                    .with(|template| template.requests = requests);
                workload.behaviour.becomes_ready = self.chance(70);
            }
            _ => return Action::DeletePod(self.rng.usize(..)),
        }
        Action::Apply(workload.clone())
    }

    /// Edits the labels of this owner, or of any pod.
    fn relabel(&mut self, workload: &mut Workload) -> Action {
        let queue = format!("q{}", self.rng.usize(..self.queues));
        let group = Group {
            name: workload.name.clone(),
            size: self.pick(&[1, 2, workload.replicas.max(1)]),
        };
        let edit = match self.rng.u32(0..8) {
            0 | 1 if !workload.labels.is_empty() => {
                workload.labels = labels(&[(names::QUEUE_LABEL, &queue)]);
                return Action::Apply(workload.clone());
            }
            0..=2 => PodEdit::Queue(queue.into()),
            3 | 4 => PodEdit::Group(Some(group)),
            5 => PodEdit::Group(None),
            _ => PodEdit::Controller(workload.name.clone()),
        };
        Action::EditPod(self.rng.usize(..), edit)
    }

    fn shape_job(&mut self, mut workload: Workload) -> Workload {
        let job = &mut workload.job;
        job.suspended = self.chance(50);
        job.pod_by_pod = matches!(workload.kind, Kind::Job { gang: false, .. }) && self.chance(15);
        job.min_parallelism = self.chance(20).then(|| self.pick(&[1, 2]));
        job.retries_left = self.pick(&[None, Some(0), Some(6)]);
        match self.chance(self.exotic) {
            true => workload.label(names::MAX_EXEC_TIME_LABEL, "20"),
            false => workload,
        }
    }

    pub fn requests(&mut self) -> crate::api::Resources {
        let cpu = self.pick(&[50, 50, 100, 100, 100, 200, 300]);
        let memory = if self.memory {
            self.pick(&[0, 50, 100, 200])
        } else {
            0
        };
        resources(&[("cpu", cpu), ("memory", memory)])
    }

    fn workload(&mut self, name: &str) -> Workload {
        let replicas = if self.chance(self.backlogs) {
            20
        } else {
            self.pick(&[1, 1, 2, 2, 3])
        };
        let is_resubmitted = self.chance(self.resubmitted);
        let (max_surge, max_unavailable) =
            self.pick(&[(1, 0), (1, 0), (2, 0), (0, 1), (1, 1), (0, 0)]);
        let drawn = self.rng.u32(if self.rivals { 4..10 } else { 0..10 });
        let kind = match if self.chance(self.jobs) { 3 } else { drawn } {
            _ if is_resubmitted => Kind::Pod,
            0 | 1 => Kind::Pod,
            2 => Kind::StatefulSet {
                ordered: self.rng.bool(),
            },
            3 => Kind::Job {
                completions: replicas + self.rng.u32(0..3),
                gang: self.chance(self.exotic * 3),
            },
            _ => Kind::Deployment {
                max_surge,
                max_unavailable,
            },
        };
        let (queue, requests) = (
            format!("q{}", self.rng.usize(..self.queues)),
            self.requests(),
        );
        let mut workload = workload(kind, name, &queue, replicas, 0)
            .with(|template| template.requests = requests)
            .priority(self.pick(&[0, 0, 1, 2, 3]))
            .stops_after(self.pick(&[0, 1, 1, 5, 25]));
        let is_job = matches!(kind, Kind::Job { .. });
        if is_job {
            workload = self.shape_job(workload);
        }
        if self.has_two_namespaces && self.rng.bool() {
            workload = workload.with(|template| template.namespace = OTHER_NAMESPACE.into());
        }
        // Anything that ended such a pod would end its successors too, for ever.
        if is_resubmitted {
            return workload.resubmitted_after(self.pick(&[0, 1, 10]), self.rng.bool());
        }
        if (is_job && self.chance(60)) || (kind == Kind::Pod && self.rng.bool()) {
            workload = workload.runs_for(self.pick(&[1, 10, 60, 2000]));
        }
        if kind != Kind::Pod && self.chance(20) {
            workload = workload.queue_on_owner();
        }
        if self.flavors > 1 && self.chance(25) {
            let zone = labels(&[(ZONE, self.pick(&FLAVORS))]);
            workload = workload.with(|template| template.node_selector = zone);
        }
        if self.chance(self.exotic * 3) {
            workload = self.make_exotic(workload);
        }
        if self.chance(self.edits * 2) {
            workload = self.as_on_day_two(workload);
        }
        workload
    }

    fn as_on_day_two(&mut self, mut workload: Workload) -> Workload {
        let is_deployment = matches!(workload.kind, Kind::Deployment { .. });
        match self.rng.u32(0..6) {
            0 if is_deployment => workload.behaviour.adopted_after = Some(secs(self.pick(&[1, 5]))),
            1 if is_deployment && workload.labels.is_empty() => {
                workload.behaviour.has_unwatched_owner = true
            }
            2 => return workload.with(|template| template.never_evicts = true),
            3 => return workload.label(names::PRIORITY_CLASS_LABEL, PRIORITY_CLASS),
            // Pods with no queue are no gang.
            4 if workload.template.group.is_none() => {
                return Workload {
                    labels: Default::default(),
                    ..workload.without_queue()
                };
            }
            _ => {}
        }
        workload
    }

    fn make_exotic(&mut self, mut workload: Workload) -> Workload {
        let (name, replicas, is_bare) = (
            workload.name.clone(),
            workload.replicas,
            workload.kind == Kind::Pod,
        );
        match self.rng.u32(0..if is_bare { 14 } else { 6 }) {
            0 | 1 => workload.with(|template| template.never_preempt = true),
            2 => {
                workload.behaviour.stops_after = None;
                workload
            }
            3 => workload.with(|template| template.other_gates.push("example.com/hold".into())),
            4 => workload.never_ready(),
            5 => Workload {
                labels: Default::default(),
                ..workload.without_queue()
            },
            6 => workload.label(names::MAX_EXEC_TIME_LABEL, "20"),
            7..=10 => workload.in_group(&name, replicas + u32::from(self.chance(15))),
            _ => workload.with_child(self.pick(&[50, 100]), self.pick(&[0, 50, 100, 100])),
        }
    }
}
