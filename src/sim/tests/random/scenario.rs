//! Draws a quota tree, workloads, edits and faults from a seed.

use std::fmt;
use std::time::Duration;

use fastrand::Rng;

use crate::api::{Name, Quantity, names};
use crate::engine::facts::Fact;
use crate::engine::selector::Selector;
use crate::engine::settings::{FairStrategy, ReadyTimeout, Settings};
use crate::engine::spec::*;
use crate::sim::driver::Faults;
use crate::sim::tests::fixtures::*;
use crate::sim::{BudgetLimit, BudgetSpec, Kind, Workload};

pub const ZONE: &str = "zone";
const FLAVORS: [&str; 2] = [FLAVOR, "spot"];

#[derive(Clone)]
pub struct Scenario {
    pub seed: u64,
    pub settings: Settings,
    pub faults: Faults,
    pub configuration: Vec<Fact>,
    /// Each action with the pause before it.
    pub script: Vec<(Duration, Action)>,
}

#[derive(Clone, Debug)]
pub enum Action {
    Apply(Workload),
    Protect(BudgetSpec),
    Configure(Fact),
    Delete(Name),
    DeletePod(usize),
    Crash,
    CutWatch(Duration),
}

/// Each run uses some features heavily and others not at all, which finds more than an even mix.
struct Dice {
    rng: Rng,
    cohorts: usize,
    queues: usize,
    flavors: usize,
    memory: bool,
    /// Deployments in queues that may all evict each other: the ground where loops grow.
    rivals: bool,
    /// Percentages.
    exotic: u32,
    edits: u32,
    churn: u32,
    faults: u32,
}

impl Scenario {
    pub fn generate(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let rivals = rng.u32(0..4) == 0;
        let mut level = |percent: u32| if rng.bool() && !rivals { percent } else { 0 };
        let (exotic, edits, churn, faults) = (level(15), level(12), level(35), level(8));
        let mut dice = Dice {
            cohorts: rng.usize(1..=3),
            queues: rng.usize(if rivals { 2..=3 } else { 1..=4 }),
            rivals,
            flavors: if rng.u32(0..4) == 0 { 2 } else { 1 },
            memory: rng.u32(0..4) == 0,
            rng,
            exotic,
            edits,
            churn,
            faults,
        };
        let (settings, configuration) = (dice.settings(), dice.configuration());
        let mut workloads = Vec::new();
        let mut script = Vec::new();
        for _ in 0..dice.rng.usize(5..=16) {
            let pause = Duration::from_millis(dice.pick(&[0, 0, 3, 20, 300, 1500, 6000, 40_000]));
            script.push((pause, dice.action(&mut workloads)));
        }
        Self {
            seed,
            settings,
            faults: dice.faults(&workloads),
            configuration,
            script,
        }
    }

    pub fn simplifications(&self) -> impl Iterator<Item = Self> + use<> {
        let mut smaller = Vec::new();
        for index in (0..self.script.len()).rev() {
            let mut scenario = self.clone();
            scenario.script.remove(index);
            smaller.push(scenario);
        }
        let calmer: [fn(&mut Faults) -> bool; 6] = [
            |faults| std::mem::take(&mut faults.crashes) > 0,
            |faults| std::mem::take(&mut faults.dropped) > 0,
            |faults| std::mem::take(&mut faults.unanswered) > 0,
            |faults| !std::mem::take(&mut faults.denied).is_empty(),
            |faults| !std::mem::take(&mut faults.watch_lag).is_zero(),
            |faults| !std::mem::take(&mut faults.write_lag).is_zero(),
        ];
        for calm in calmer {
            let mut scenario = self.clone();
            smaller.extend(calm(&mut scenario.faults).then_some(scenario));
        }
        smaller.into_iter()
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}\n{:?}", self.settings, self.faults)?;
        self.configuration
            .iter()
            .try_for_each(|fact| writeln!(f, "{fact:?}"))?;
        self.script
            .iter()
            .try_for_each(|(pause, action)| writeln!(f, "+{pause:?} {action:?}"))
    }
}

impl Dice {
    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(0..100) < percent
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn settings(&mut self) -> Settings {
        let both = &FairStrategy::DEFAULT;
        let strategies = self.pick(&[&both[..], &both[..], &both[..1], &both[1..]]);
        let ready_timeout = ReadyTimeout {
            timeout: secs(60),
            backoff_base: secs(10),
            backoff_max: secs(60),
            backoff_limit: Some(1),
            keep_place: self.rng.bool(),
        };
        Settings {
            fair_sharing: self
                .chance(if self.rivals { 85 } else { 30 })
                .then(|| strategies.to_vec()),
            ready_timeout: self.chance(self.exotic).then_some(ready_timeout),
            // These clusters are too small to overflow a shortlist of the usual length.
            shortlist: [1, 3, 128, 128][self.rng.usize(..4)],
            ..Settings::default()
        }
    }

    fn faults(&mut self, workloads: &[Workload]) -> Faults {
        if self.faults == 0 {
            return Faults::default();
        }
        let denied = workloads
            .iter()
            .filter(|_| self.chance(4))
            .map(|workload| workload.name.clone())
            .collect();
        Faults {
            watch_lag: Duration::from_millis(self.pick(&[0, 100, 3000])),
            write_lag: Duration::from_millis(self.pick(&[0, 100, 2000])),
            dropped: self.pick(&[0, 100]),
            unanswered: self.pick(&[0, 100]),
            crashes: self.pick(&[0, 0, 20, 100]),
            denied,
        }
    }

    fn configuration(&mut self) -> Vec<Fact> {
        let mut facts = vec![namespace(true)];
        for name in FLAVORS {
            let flavor = Flavor {
                node_labels: labels(&[(ZONE, name)]),
                ..Flavor::default()
            };
            facts.push(Fact::Flavor(name.into(), Some(flavor)));
        }
        facts.extend((0..self.cohorts).map(|index| self.cohort(index)));
        for index in 0..self.queues {
            facts.extend([
                self.queue(index),
                local_queue(&format!("q{index}"), &format!("q{index}")),
            ]);
        }
        facts
    }

    fn groups(&mut self, nominals: &[i128], limits: bool) -> Vec<ResourceGroup> {
        let covered = &["cpu", "memory"][..1 + usize::from(self.memory)];
        let mut quota = |resource: &&str| {
            let nominal = self.pick(nominals);
            let mut limit = |most: i128| {
                (limits && self.chance(15))
                    .then(|| Quantity::from_millis(self.pick(&[0, 100, 200]).min(most)))
            };
            Quota {
                borrowing_limit: limit(i128::MAX),
                lending_limit: limit(nominal),
                ..quota(resource, nominal)
            }
        };
        let count = FLAVORS.len();
        let mut flavors: Vec<_> = FLAVORS[..count]
            .iter()
            .map(|name| flavor_quotas(name, covered.iter().map(&mut quota).collect()))
            .collect();
        flavors.truncate(self.flavors);
        vec![ResourceGroup { flavors }]
    }

    fn weight(&mut self) -> Weight {
        Weight(self.pick(&[2, 2, 2, 4, 1, 0]) * Weight::default().0 / 2)
    }

    fn cohort(&mut self, index: usize) -> Fact {
        let parent = (index > 0).then(|| format!("c{}", self.rng.usize(..index)).into());
        let nominals: &[i128] = if self.rivals && index == 0 {
            &[300, 400, 600]
        } else {
            &[0, 0, 100, 300]
        };
        let spec = Cohort {
            resource_groups: self.groups(nominals, index > 0),
            parent,
            weight: self.weight(),
            fault: None,
        };
        Fact::Cohort(format!("c{index}").into(), Some(spec))
    }

    fn queue(&mut self, index: usize) -> Fact {
        let cohort = self
            .chance(92)
            .then(|| format!("c{}", self.rng.usize(..self.cohorts)).into());
        let reclaim = self.pick(&[
            Reclaim::Never,
            Reclaim::LowerPriority,
            Reclaim::Any,
            Reclaim::Any,
        ]);
        let reclaim = if self.rivals { Reclaim::Any } else { reclaim };
        let threshold = self.pick(&[None, None, Some(1), Some(i32::MAX)]);
        let nominals: &[i128] = if self.rivals {
            &[0, 0, 100]
        } else {
            &[0, 100, 200, 300, 400]
        };
        let spec = ClusterQueue {
            namespace_selector: Some(Selector::default()),
            strict_fifo: self.chance(12) && !self.rivals,
            resource_groups: self.groups(nominals, cohort.is_some()),
            cohort,
            fungibility: Fungibility {
                try_next_before_borrowing: self.rng.bool(),
                stop_at_preemption: self.rng.bool(),
                prefer_preemption: self.chance(20),
            },
            preemption: PreemptionPolicy {
                within: self.pick(&[
                    Within::Never,
                    Within::LowerPriority,
                    Within::LowerPriority,
                    Within::LowerOrNewerEqualPriority,
                ]),
                reclaim,
                borrow_threshold: threshold.filter(|_| reclaim != Reclaim::Never),
            },
            stop: if self.chance(self.edits / 2) {
                self.pick(&[StopPolicy::Hold, StopPolicy::HoldAndDrain])
            } else {
                StopPolicy::None
            },
            weight: self.weight(),
            rollout: self.pick(&[
                RolloutPolicy::Wait,
                RolloutPolicy::Swap,
                RolloutPolicy::Overdraft,
            ]),
            max_bypass: MaxBypass(secs(self.pick(&[5, 900]))),
            fault: None,
        };
        Fact::ClusterQueue(format!("q{index}").into(), Some(Box::new(spec)))
    }

    fn action(&mut self, workloads: &mut Vec<Workload>) -> Action {
        if self.chance(self.faults) {
            let span = secs(self.pick(&[1, 20]));
            return if self.rng.bool() {
                Action::Crash
            } else {
                Action::CutWatch(span)
            };
        }
        if self.chance(self.edits) {
            let (cohort, queue) = (
                self.rng.usize(..self.cohorts),
                self.rng.usize(..self.queues),
            );
            return Action::Configure(match self.rng.u32(0..10) {
                0 => Fact::ClusterQueue(format!("q{queue}").into(), None),
                1..=3 => self.cohort(cohort),
                _ => self.queue(queue),
            });
        }
        if !workloads.is_empty() && self.chance(self.churn + self.exotic / 2) {
            let index = self.rng.usize(..workloads.len());
            return self.change(&mut workloads[index]);
        }
        let workload = self.workload(&format!("w{}", workloads.len()));
        workloads.push(workload.clone());
        Action::Apply(workload)
    }

    fn change(&mut self, workload: &mut Workload) -> Action {
        let replicated = matches!(
            workload.kind,
            Kind::Deployment { .. } | Kind::StatefulSet { .. }
        );
        match self.rng.u32(0..10) {
            0 => return Action::Delete(workload.name.clone()),
            1 | 2 => {
                let limit = self.pick(&[
                    BudgetLimit::MaxUnavailable(0),
                    BudgetLimit::MaxUnavailable(1),
                    BudgetLimit::MinAvailable(1),
                ]);
                return Action::Protect(budget(&workload.name, limit));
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

    fn requests(&mut self) -> crate::api::Resources {
        let cpu = self.pick(&[50, 50, 100, 100, 100, 200, 300]);
        let memory = if self.memory {
            self.pick(&[0, 50, 100, 200])
        } else {
            0
        };
        resources(&[("cpu", cpu), ("memory", memory)])
    }

    fn workload(&mut self, name: &str) -> Workload {
        let replicas = self.pick(&[1, 1, 2, 2, 3]);
        let (max_surge, max_unavailable) =
            self.pick(&[(1, 0), (1, 0), (2, 0), (0, 1), (1, 1), (0, 0)]);
        let kind = match self.rng.u32(if self.rivals { 4..10 } else { 0..10 }) {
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
        if matches!(kind, Kind::Job { .. }) || (kind == Kind::Pod && self.rng.bool()) {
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
            self.make_exotic(workload)
        } else {
            workload
        }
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
