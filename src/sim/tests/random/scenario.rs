//! Draws a quota tree, workloads, edits and faults from a seed.

use std::fmt;
use std::time::Duration;

use fastrand::Rng;

use crate::api::{Frameworks, Name, Quantity};
use crate::engine::facts::{Fact, Group};
use crate::engine::selector::Selector;
use crate::engine::settings::{FairStrategy, ReadyTimeout, Settings};
use crate::engine::spec::*;
use crate::sim::driver::Faults;
use crate::sim::tests::fixtures::*;
use crate::sim::{BudgetSpec, Workload};

pub const ZONE: &str = "zone";
pub const FLAVORS: [&str; 2] = [FLAVOR, "spot"];
pub const PRIORITY_CLASS: &str = "urgent";
/// Unless a scenario has nodes they have no labels, and go with either of the others.
pub const MEMORY_FLAVORS: [&str; 2] = ["fast", "slow"];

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
#[expect(clippy::large_enum_variant, reason = "a script has a few dozen")]
pub enum Action {
    Apply(Workload),
    Protect(BudgetSpec),
    Configure(Fact),
    Delete(Name),
    DeletePod(usize),
    EditPod(usize, PodEdit),
    /// A person sets a Job's `suspend`.
    Suspend(Name, bool),
    Crash,
    HandOver,
    CutWatch(Duration),
    /// Of etcd.
    Backup,
    Restore,
}

#[derive(Clone, Debug)]
pub enum PodEdit {
    Queue(Name),
    Group(Option<Group>),
    /// That of this workload's pods.
    Controller(Name),
}

/// Each run uses some features heavily and others not at all, which finds more than an even mix.
#[derive(Default)]
pub struct Dice {
    pub rng: Rng,
    pub cohorts: usize,
    pub queues: usize,
    pub flavors: usize,
    pub memory: bool,
    /// Memory is in a resource group of its own.
    pub has_two_groups: bool,
    pub has_two_namespaces: bool,
    /// Deployments in queues that may all evict each other: the ground where loops grow.
    pub rivals: bool,
    /// Percentages.
    pub exotic: u32,
    pub edits: u32,
    pub churn: u32,
    pub faults: u32,
    pub jobs: u32,
    pub relabelling: u32,
    pub resubmitted: u32,
    pub backlogs: u32,
}

pub fn zone(name: &str) -> Fact {
    let flavor = Flavor {
        node_labels: labels(&[(ZONE, name)]),
        ..Flavor::default()
    };
    Fact::Flavor(name.into(), Some(flavor))
}

impl Scenario {
    pub fn generate(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let has_nodes = seed.is_multiple_of(4);
        let rivals = rng.u32(0..4) == 0;
        let mut level = |percent: u32| if rng.bool() && !rivals { percent } else { 0 };
        let (exotic, edits, churn, faults) = (level(15), level(22), level(35), level(8));
        let relabelling = level(20);
        let mut dice = Dice {
            jobs: [0, 0, 30, 80][rng.usize(..4)],
            relabelling,
            resubmitted: [0, 0, 25, 90][rng.usize(..4)],
            backlogs: [0, 0, 0, 20][rng.usize(..4)],
            has_two_groups: rng.bool(),
            has_two_namespaces: rng.bool(),
            cohorts: rng.usize(1..=3),
            queues: rng.usize(if rivals { 2..=3 } else { 1..=4 }),
            rivals,
            flavors: if rng.u32(0..4) == 0 || has_nodes {
                2
            } else {
                1
            },
            memory: rng.u32(0..if has_nodes { 2 } else { 4 }) == 0,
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
        let scenario = Self {
            seed,
            settings: Settings {
                require_queue: seed % 7 == 3,
                ..settings
            },
            faults: dice.faults(&workloads),
            configuration,
            script,
        };
        if has_nodes {
            scenario.with_nodes()
        } else {
            scenario
        }
    }

    /// Drops steps and faults one at a time for as long as it still fails.
    pub fn shrunk(mut self, fails: impl Fn(&Self) -> bool) -> Self {
        while let Some(smaller) = self.simplifications().find(&fails) {
            self = smaller;
        }
        self
    }

    fn simplifications(&self) -> impl Iterator<Item = Self> + use<> {
        let mut smaller = Vec::new();
        for index in (0..self.script.len()).rev() {
            let mut scenario = self.clone();
            scenario.script.remove(index);
            smaller.push(scenario);
        }
        let calmer: [fn(&mut Faults) -> bool; 8] = [
            |faults| std::mem::take(&mut faults.denied_suspensions),
            |faults| std::mem::take(&mut faults.refused_records) > 0,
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
    /// Settings and queues, with no faults and no script yet.
    pub fn empty_scenario(&mut self, seed: u64) -> Scenario {
        Scenario {
            seed,
            settings: self.settings(),
            faults: Default::default(),
            configuration: self.configuration(),
            script: Vec::new(),
        }
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(0..100) < percent
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn settings(&mut self) -> Settings {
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
            frameworks: if self.chance(self.jobs * 2 + 20) {
                Frameworks::jobs()
            } else {
                Frameworks::default()
            },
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
            refused_records: self.pick(&[0, 0, 300, 1000]),
            denied,
            hung: None,
            denied_suspensions: self.chance(10),
        }
    }

    pub fn configuration(&mut self) -> Vec<Fact> {
        let mut facts = vec![namespace(true)];
        facts.extend(FLAVORS.map(zone));
        facts.push(Fact::PriorityClass(PRIORITY_CLASS.into(), Some(2)));
        facts.extend(MEMORY_FLAVORS.map(|name| Fact::Flavor(name.into(), Some(Flavor::default()))));
        facts.extend((0..self.cohorts).map(|index| self.cohort(index)));
        for index in 0..self.queues {
            facts.extend([
                self.queue(index),
                local_queue(&format!("q{index}"), &format!("q{index}")),
            ]);
        }
        let is_local = |fact: &&Fact| matches!(fact, Fact::Namespace(..) | Fact::LocalQueue { .. });
        let others: Vec<_> = facts
            .iter()
            .filter(is_local)
            .cloned()
            .map(elsewhere)
            .collect();
        facts.extend(others);
        facts
    }

    fn groups(&mut self, nominals: &[i128], limits: bool) -> Vec<ResourceGroup> {
        let layout: &[(_, &[&str])] = match (self.memory, self.has_two_groups) {
            (false, _) => &[(FLAVORS, &["cpu"])],
            (true, false) => &[(FLAVORS, &["cpu", "memory"])],
            (true, true) => &[(FLAVORS, &["cpu"]), (MEMORY_FLAVORS, &["memory"])],
        };
        let count = self.flavors;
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
        let group = |(names, covered): &([&str; 2], &[&str])| {
            let flavors = names[..count]
                .iter()
                .map(|name| flavor_quotas(name, covered.iter().map(&mut quota).collect()));
            ResourceGroup {
                flavors: flavors.collect(),
            }
        };
        layout.iter().map(group).collect()
    }

    fn weight(&mut self) -> Weight {
        Weight(self.pick(&[2, 2, 2, 4, 1, 0]) * Weight::default().0 / 2)
    }

    pub fn cohort(&mut self, index: usize) -> Fact {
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
            time: TimePolicy::default(),
            fault: None,
        };
        Fact::Cohort(format!("c{index}").into(), Some(spec))
    }

    pub fn queue(&mut self, index: usize) -> Fact {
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
            is_managed: false,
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
            stop: if self.chance(self.edits / 4) {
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
            time: TimePolicy::default(),
            max_bypass: MaxBypass(secs(self.pick(&[5, 900]))),
            fault: None,
        };
        Fact::ClusterQueue(format!("q{index}").into(), Some(Box::new(spec)))
    }
}
