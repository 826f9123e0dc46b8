//! What would start a waiting workload. Each remedy has been tried on a copy of the cluster, by an
//! engine of its own, so it allows for every limit and for all that stands ahead in line.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::explain::{Lack, PodState, PodView};
use super::facts::{Fact, Pod, Template};
use super::policy::preemption::rule::Protection;
use super::roster::Roster;
use super::scheduler::{Scheduler, intake};
use super::settings::Settings;
use super::spec::ClusterQueue;
use super::survey::Survey;
use crate::api::{Labels, Name, Quantity, Resources, Time, names};

/// How often a resource is raised by just what is lacking, before its steps begin to double.
const PLAIN_STEPS: u32 = 8;
const MAX_STEPS: u32 = 40;
/// Pods × trials, for each kind of remedy. It keeps an answer to a few seconds.
const MAX_WORK: usize = 300_000;
/// Only the server knows who came first within one second, so in a trial the workload comes last.
const TIE_BREAK: Duration = Duration::from_millis(1);
/// No object can have this name.
const TRIAL_CLASS: &str = "(trial)";

#[derive(Clone, Debug, PartialEq)]
pub enum Remedy {
    /// More nominal quota in the workload's own queue, which lifts every limit above it too.
    Raise {
        cluster_queue: Name,
        amounts: Vec<Lack>,
        /// By ClusterQueue, how many other pods would take a part of that.
        ahead: BTreeMap<Name, u32>,
    },
    /// The pod's new requests for these resources.
    Shrink(Resources),
    Priority(i32),
}

/// A cluster's facts, kept for trials.
pub struct Trials {
    facts: Vec<Fact>,
    settings: Settings,
    now: Time,
}

/// The trials for one workload.
struct Case<'a> {
    trials: &'a Trials,
    view: &'a PodView,
    /// The pods of other trees, which make no difference.
    left_out: BTreeSet<&'a Name>,
    size: usize,
}

/// The last step by which one resource was raised.
#[derive(Default)]
struct Step {
    count: u32,
    /// What was lacking then.
    unit: i128,
}

impl Step {
    fn doublings(&self) -> u32 {
        self.count.saturating_sub(PLAIN_STEPS)
    }
}

impl Trials {
    pub fn new(facts: Vec<Fact>, settings: Settings, now: Time) -> Self {
        Self {
            facts,
            settings,
            now,
        }
    }

    /// `survey` is of the same facts. Empty unless quota is what the workload waits for.
    pub fn remedies(&self, survey: &Survey, view: &PodView) -> Vec<Remedy> {
        let (uid, queue) = (&view.pod.uid, &view.cluster_queue);
        let Some((diagnosis, queue)) = survey.diagnose(uid).zip(queue.as_ref()) else {
            return Vec::new();
        };
        if diagnosis.lacks.is_empty() || survey.starts(uid) {
            return Vec::new();
        }
        let others = survey.pods.iter().map(|other| &other.pod.uid);
        let left_out = BTreeSet::from_iter(others.filter(|other| survey.are_apart(uid, other)));
        let size = survey.pods.len() - left_out.len();
        let case = Case {
            trials: self,
            view,
            left_out,
            size,
        };

        let smaller = diagnosis
            .shortages
            .iter()
            .map(|short| (short.resource.clone(), short.available));
        let smaller = Resources::from_iter(smaller);
        let can_shrink = view.pod.job().is_none()
            && !smaller.is_empty()
            && smaller.iter().all(|(_, amount)| *amount > Quantity::ZERO);
        let holders = diagnosis.shortages.iter().flat_map(|short| &short.holders);
        let outranking = holders.filter(|one| one.protection == Some(Protection::PriorityNotLower));
        let priorities =
            BTreeSet::from_iter(outranking.filter_map(|one| one.priority.checked_add(1)));

        let mut found = Vec::from_iter(case.raise(survey, queue, diagnosis.lacks));
        found.extend(case.first_that_works(can_shrink.then_some(Remedy::Shrink(smaller))));
        // Only the server knows which of an owner's replicas has the chain of one that was evicted.
        let may_have_chain = self.facts.iter().any(|fact| {
            matches!(fact, Fact::Record(record) if record.spec.victims.iter().any(|victim| victim.seat.owner == view.seat.owner))
        });
        let priorities = priorities.into_iter().filter(|_| !may_have_chain);
        found.extend(case.first_that_works(priorities.map(Remedy::Priority)));
        found
    }
}

impl Case<'_> {
    fn allowance(&self) -> usize {
        (MAX_WORK / self.size.max(1)).max(1)
    }

    fn first_that_works(&self, remedies: impl IntoIterator<Item = Remedy>) -> Option<Remedy> {
        let mut remedies = remedies.into_iter().take(self.allowance());
        remedies.find(|remedy| self.after(remedy).starts(&self.view.pod.uid))
    }

    fn raise(&self, before: &Survey, queue: &Name, lacks: Vec<Lack>) -> Option<Remedy> {
        let (uid, mut allowance) = (&self.view.pod.uid, self.allowance());
        let raise = |amounts, ahead| Remedy::Raise {
            cluster_queue: queue.clone(),
            amounts,
            ahead,
        };
        let mut attempt = |amounts: &[Lack]| {
            allowance = allowance.checked_sub(1)?;
            Some(self.after(&raise(amounts.into(), BTreeMap::new())))
        };
        let (mut amounts, mut steps, mut lacks) = (Vec::<Lack>::new(), Vec::<Step>::new(), lacks);
        let mut after = loop {
            for lack in &lacks {
                let known = amounts
                    .iter()
                    .position(|own| own.flavor == lack.flavor && own.resource == lack.resource);
                let index = known.unwrap_or_else(|| {
                    amounts.push(Lack {
                        amount: Quantity::ZERO,
                        ..lack.clone()
                    });
                    steps.push(Step::default());
                    amounts.len() - 1
                });
                let step = &mut steps[index];
                (step.count, step.unit) = (
                    Some(step.count + 1).filter(|count| *count <= MAX_STEPS)?,
                    lack.amount.millis(),
                );
                shift(&mut amounts[index], step.unit << step.doublings());
            }
            let after = attempt(&amounts)?;
            if after.starts(uid) {
                break after;
            }
            // Too little may let another workload preempt this one's Job, which then lacks nothing.
            lacks = Some(after.diagnose(uid)?.lacks)
                .filter(|new| !new.is_empty())
                .unwrap_or(lacks);
        };
        // Takes back as much of each doubled step as can be spared.
        for (index, step) in steps.iter().enumerate() {
            for doublings in (0..step.doublings()).rev() {
                let mut fewer = amounts.clone();
                shift(&mut fewer[index], -(step.unit << doublings));
                if let Some(survey) = attempt(&fewer).filter(|survey| survey.starts(uid)) {
                    (amounts, after) = (fewer, survey);
                }
            }
        }

        let mut ahead = BTreeMap::new();
        for other in before
            .pods
            .iter()
            .filter(|other| other.state == PodState::Waiting)
        {
            let own = &other.pod.uid;
            if let Some(queue) = &other.cluster_queue
                && !self.left_out.contains(own)
                && after.starts(own)
                && !before.starts(own)
                && !before.are_mates(uid, own)
            {
                *ahead.entry(queue.clone()).or_default() += other.pods;
            }
        }
        Some(raise(amounts, ahead))
    }

    fn after(&self, remedy: &Remedy) -> Survey {
        let Trials {
            facts,
            settings,
            now,
        } = self.trials;
        let mut scheduler = Scheduler::new(settings.clone());
        scheduler.model.now = *now;
        if let Remedy::Priority(value) = remedy {
            intake::take_in(
                &mut scheduler,
                Fact::PriorityClass(TRIAL_CLASS.into(), Some(*value)),
            );
        }
        let mut raised = None;
        for mut fact in facts.iter().cloned() {
            match (&mut fact, remedy) {
                (Fact::PodList { pods, .. }, _) => {
                    pods.retain(|pod| !self.left_out.contains(&pod.uid));
                    pods.iter_mut().for_each(|pod| self.edit_pod(pod, remedy));
                }
                (Fact::Pod(pod), _) => self.edit_pod(pod, remedy),
                (Fact::Owner(uid, Some(owner)), Remedy::Priority(_))
                    if self.view.pod.job() == Some(uid) =>
                {
                    owner.labels = with_trial_class(&owner.labels);
                }
                (
                    Fact::ClusterQueue(name, Some(queue)),
                    Remedy::Raise {
                        cluster_queue,
                        amounts,
                        ..
                    },
                ) if name == cluster_queue => {
                    let mut queue = queue.clone();
                    raise_nominal(&mut queue, amounts);
                    raised = Some(Fact::ClusterQueue(name.clone(), Some(queue)));
                }
                _ => {}
            }
            intake::take_in(&mut scheduler, fact);
        }
        scheduler.catch_up_without_look_ups();
        self.break_ties(&mut scheduler.model.roster);
        // A new engine offers a started Job its room again, which the server has dropped by now.
        if let Some(raised) = raised {
            scheduler.decide();
            intake::take_in(&mut scheduler, raised);
        }
        Survey::new(scheduler)
    }

    /// It moves the place in line and not the creation time, since a place may be inherited.
    fn break_ties(&self, roster: &mut Roster) {
        let Some(id) = roster.find(&self.view.pod.uid) else {
            return;
        };
        let mut all = BTreeSet::from([id]);
        all.extend(roster.workload(id).members());
        all.extend(roster.job_member(id).into_iter().chain(roster.head(id)));
        for &id in &all {
            let mut history = roster[id].ticket().history;
            history.queued_at = history.queued_at + TIE_BREAK;
            roster.set_history(id, history);
        }
        roster.mark(all);
    }

    fn edit_pod(&self, pod: &mut Pod, remedy: &Remedy) {
        if pod.uid != self.view.pod.uid {
            return;
        }
        let Template {
            requests, labels, ..
        } = Arc::make_mut(&mut pod.template);
        match remedy {
            Remedy::Raise { .. } => {}
            Remedy::Shrink(smaller) => {
                let least = |(name, own): &(Name, Quantity)| {
                    (
                        name.clone(),
                        smaller.get(name).map_or(*own, |most| *most.min(own)),
                    )
                };
                *requests = requests.iter().map(least).collect();
            }
            Remedy::Priority(_) => *labels = with_trial_class(labels),
        }
    }
}

fn raise_nominal(queue: &mut ClusterQueue, amounts: &[Lack]) {
    for flavor in queue
        .resource_groups
        .iter_mut()
        .flat_map(|group| &mut group.flavors)
    {
        for quota in &mut flavor.resources {
            let own = amounts
                .iter()
                .find(|lack| lack.flavor == flavor.name && lack.resource == quota.resource);
            let more = own.map_or(0, |lack| lack.amount.millis());
            quota.nominal = Quantity::from_millis(quota.nominal.millis() + more);
        }
    }
}

fn with_trial_class(labels: &Labels) -> Labels {
    let others = labels
        .iter()
        .filter(|label| &*label.0 != names::PRIORITY_CLASS_LABEL);
    others
        .cloned()
        .chain([(names::PRIORITY_CLASS_LABEL.into(), TRIAL_CLASS.into())])
        .collect()
}

fn shift(lack: &mut Lack, millis: i128) {
    lack.amount = Quantity::from_millis(lack.amount.millis() + millis);
}
