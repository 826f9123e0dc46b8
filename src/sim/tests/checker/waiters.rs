//! Nothing is stuck silently: what waits once a run has come to rest says why, and that is true.

use super::oracle::{Oracle, is_in_doubt, occupies, pairs};
use super::time::Past;
use super::{ensure, jobs};
use crate::api::preemption::Rule;
use crate::api::{Assignment, Name, Resources, names};
use crate::engine::facts::{Fact, Mark, Pod, Template};
use crate::engine::journal::Amounts;
use crate::engine::spec::Reclaim;
use crate::sim::cluster::Owned;
use crate::sim::{Event, Simulation, Workload};

/// A gated pod or a queued Job.
pub struct Waiter<'a> {
    name: &'a Name,
    template: &'a Template,
    workload: &'a Workload,
    text: Option<&'a Name>,
    /// For a Job, how many pods it needs.
    job_pods: Option<u32>,
}

pub fn all(sim: &Simulation) -> Vec<Waiter<'_>> {
    let pods = sim
        .pods()
        .filter(|(pod, _)| pod.gated)
        .map(|(pod, workload)| Waiter {
            name: &pod.name,
            template: &pod.template,
            workload,
            text: pod.waiting.as_ref(),
            job_pods: None,
        });
    let is_queued = |owned: &&Owned| {
        owned.is_open_job() && owned.job.fact.mark == Some(Mark::Queued) && !owned.job.fact.held
    };
    let jobs = sim
        .cluster
        .workloads
        .iter()
        .filter(is_queued)
        .map(|owned| Waiter {
            name: &owned.spec.name,
            template: &owned.job.fact.template,
            workload: &owned.spec,
            text: owned.job.fact.waiting.as_ref(),
            job_pods: Some(if jobs::is_whole(sim, owned) {
                owned.job.fact.quorum()
            } else {
                0
            }),
        });
    pods.chain(jobs).collect()
}

/// From the pod's own label or its owner's.
pub fn queue_of<'a>(sim: &'a Simulation, template: &'a Template) -> Option<&'a Name> {
    let (mut labels, mut above) = (&template.labels, template.controller.as_ref());
    while labels.get(names::QUEUE_LABEL).is_none() {
        match sim.cluster.object("Owner", "", &above?.uid)? {
            Fact::Owner(_, Some(owner)) if owner.namespace == template.namespace => {
                (labels, above) = (&owner.labels, owner.controller.as_ref());
            }
            _ => return None,
        }
    }
    labels.get(names::QUEUE_LABEL)
}

/// The ClusterQueue behind the pod's LocalQueue: its own, its parent's or the default.
pub fn route<'a>(sim: &'a Simulation, template: &'a Template) -> Option<&'a Name> {
    let parent = sim.pods().find(|(pod, _)| {
        Some(&pod.name) == template.parent.as_ref() && pod.template.namespace == template.namespace
    });
    let local = queue_of(sim, template).or_else(|| Some(&grant(parent?.0)?.local_queue));
    match sim.cluster.object(
        "LocalQueue",
        &template.namespace,
        local.map_or(names::DEFAULT_NAME, |name| name),
    )? {
        Fact::LocalQueue { queue, .. } => Some(&queue.as_ref()?.cluster_queue),
        _ => None,
    }
}

/// `None` if its WorkloadPriorityClass does not exist.
fn priority_of(sim: &Simulation, template: &Template) -> Option<i32> {
    let Some(class) = template.labels.get(names::PRIORITY_CLASS_LABEL) else {
        return Some(template.priority);
    };
    match sim.cluster.object("PriorityClass", "", class)? {
        Fact::PriorityClass(_, value) => *value,
        _ => None,
    }
}

pub fn grant(pod: &Pod) -> Option<&Assignment> {
    pod.reservation.as_ref()?.charged_to.as_deref()
}

/// Whether a policy still denies every change to the pod.
pub fn is_denied(sim: &Simulation, pod: &Pod) -> bool {
    sim.pods().any(|(other, workload)| {
        other.uid == pod.uid && sim.driver.faults.denied.contains(&workload.name)
    })
}

impl Waiter<'_> {
    fn says(&self, reason: &str) -> bool {
        self.text.is_some_and(|text| text.starts_with(reason))
    }

    fn whole_job<'a>(&self, sim: &'a Simulation) -> Option<&'a Owned> {
        let uid = &self.template.controller.as_ref()?.uid;
        let owned = sim
            .cluster
            .workloads
            .iter()
            .find(|owned| owned.uid == *uid)?;
        let is_own = owned.spec.template.namespace == self.template.namespace
            && self.template.group.is_none();
        Some(owned).filter(|owned| is_own && jobs::is_whole(sim, owned))
    }

    fn is_mate_of(&self, sim: &Simulation, other: &Template) -> bool {
        let group = |template: &Template| Some(template.group.as_ref()?.name.clone());
        self.template.namespace == other.namespace
            && group(self.template) == group(other)
            && (other.group.is_some()
                || (self.whole_job(sim).is_some() && self.template.controller == other.controller))
    }

    pub fn check(&self, past: &Past, running: &[&Pod], all: &[Self]) -> Result<(), String> {
        let Past { sim, oracle, .. } = *past;
        let Self { name, template, .. } = *self;
        let text = self
            .text
            .ok_or_else(|| format!("{name} waits without a reason"))?;
        let reason = text.split(':').next().unwrap_or_default();
        let transient = [
            "AwaitingStoppingPods",
            "AwaitingLookUp",
            "AwaitingMinRunTime",
            "ReleaseRefused",
        ];
        let is_denied_release =
            reason == "ReleaseRefused" && sim.driver.faults.denied.contains(&self.workload.name);
        // While a tree's records are refused, its victims run on, and those that count on them wait.
        let mut unrecorded = (sim.driver.witness.unrecorded.iter())
            .filter(|_| sim.driver.faults.refused_records > 0);
        let own = route(sim, template);
        let is_held_up =
            unrecorded.any(|theirs| own.is_none_or(|own| oracle.have_same_root(own, theirs)));
        if is_denied_release || is_held_up {
            return Ok(());
        }
        ensure(!transient.contains(&reason), || {
            format!("{name} is stuck: {text}")
        })?;

        let Some((queue, spec)) = route(sim, template).and_then(|queue| oracle.active(queue))
        else {
            let has_lost_owner = (template.controller.as_ref())
                .is_some_and(|owner| sim.cluster.object("Owner", "", &owner.uid).is_none());
            let lacks_queue = [
                "LocalQueueNotFound",
                "ClusterQueueNotFound",
                "QueueInactive",
            ]
            .contains(&reason);
            return ensure(
                lacks_queue || has_lost_owner || self.job_pods.is_some(),
                || format!("{name} has no queue, yet waits: {text}"),
            );
        };

        let mates: Vec<_> = all
            .iter()
            .filter(|other| self.is_mate_of(sim, other.template))
            .collect();
        let running_mates: Vec<_> = running
            .iter()
            .filter(|pod| self.is_mate_of(sim, &pod.template))
            .collect();
        let size = template.group.as_ref().map(|group| group.size);
        let size = size
            .or(self.whole_job(sim).map(|owned| owned.job.fact.quorum()))
            .unwrap_or(1) as usize;
        let missing = size.saturating_sub(running_mates.len());
        let in_line = mates
            .iter()
            .filter(|mate| !NOT_IN_LINE.iter().any(|reason| mate.says(reason)))
            .count();
        let is_true = match reason {
            "AllowanceSpent" => past.is_spent(queue).1,
            "OtherGate" => !template.other_gates.is_empty(),
            "NodeNotFound" => oracle.sites.lacks_node_of(template),
            "NoMatchingFlavor" => !oracle.has_flavors_for(queue, template),
            "PriorityClassNotFound" => priority_of(sim, template).is_none(),
            "ReadyBackoff" => {
                let own = sim
                    .timeline()
                    .iter()
                    .filter(|entry| entry.workload == self.workload.name);
                let timeouts = own.filter(|entry| {
                    matches!(
                        entry.event,
                        Event::Evicted {
                            rule: Rule::PodsReadyTimeout,
                            ..
                        } | Event::Suspended {
                            rule: Rule::PodsReadyTimeout,
                            ..
                        }
                    )
                });
                let limit = sim
                    .driver
                    .settings
                    .ready_timeout
                    .as_ref()
                    .and_then(|own| own.backoff_limit);
                limit.is_some_and(|limit| timeouts.count() > limit as usize)
            }
            "TimeLimitExceeded" => template
                .labels
                .get(names::MAX_EXEC_TIME_LABEL)
                .or(self.workload.labels.get(names::MAX_EXEC_TIME_LABEL))
                .is_some(),
            // Too few, or too many.
            "GangIncomplete" => in_line != missing,
            // Only an edit makes the members of a gang disagree.
            "InvalidPod" => {
                let terms =
                    |template: &'_ Template| (template.group.clone(), template.never_preempt);
                mates.iter().any(|mate| {
                    terms(mate.template) != terms(template)
                        || route(sim, mate.template).map(|name| &**name) != Some(queue)
                }) || running_mates.iter().any(|pod| {
                    terms(&pod.template) != terms(template)
                        || grant(pod).map(|own| &*own.cluster_queue) != Some(queue)
                })
            }
            _ => false,
        };
        if is_true || is_in_doubt(sim) {
            return Ok(());
        }

        let asking: Vec<&Template> = match (self.job_pods, missing) {
            (Some(pods), _) => vec![template; pods as usize],
            (None, 0 | 1) => vec![template],
            _ => mates
                .iter()
                .filter(|mate| mate.says(reason))
                .map(|mate| mate.template)
                .take(missing)
                .collect(),
        };
        let totals = asking.iter().flat_map(|own| {
            [&own.requests, &own.reserve_for_children]
                .map(|amounts| (Resources::clone(amounts), *own))
        });
        let mut options = oracle.options(queue, &Vec::from_iter(totals));
        options.retain(|amounts| oracle.can_host(amounts, asking.iter().copied()));
        if template.never_preempt {
            let mut pinned = oracle.idle();
            for other in running.iter().filter(|other| other.template.never_preempt) {
                pinned.charge(other, &other.template.requests, 1);
            }
            options.retain(|amounts| pinned.within_nominal(queue, amounts));
        }
        if reason == "BehindEarlierPod" && self.has_earlier(sim, oracle, queue, all) {
            return Ok(());
        }
        ensure(
            !options.iter().any(|amounts| oracle.fits(queue, amounts)),
            || format!("{name} fits, yet waits: {text}"),
        )?;

        // A surge pod gives up preemption where its queue swaps or overdraws.
        let replicas = running
            .iter()
            .filter(|pod| pod.template.labels.get("app") == Some(&self.workload.name));
        let may_reclaim = spec.preemption.reclaim == Reclaim::Any
            && !template.never_evicts
            && replicas.count() < self.workload.replicas as usize;
        let mut untouchable = oracle.idle();
        for pod in running
            .iter()
            .filter(|pod| self.may_not_evict(sim, oracle, pod))
        {
            untouchable.charge(pod, &pod.template.requests, 1);
            untouchable.charge(pod, &pod.template.reserve_for_children, 1);
        }
        let is_owed = |amounts: &Amounts| {
            let mut others = running
                .iter()
                .filter_map(|pod| grant(pod))
                .map(|own| &*own.cluster_queue);
            let borrows_for_good = |other: &str| {
                other != queue
                    && oracle.have_same_root(other, queue)
                    && pairs(amounts).any(|(pair, _)| untouchable.unused(other, pair) < 0)
            };
            oracle.within_nominal(queue, amounts) && !others.any(borrows_for_good)
        };
        ensure(!(may_reclaim && options.iter().any(is_owed)), || {
            format!("{name} is kept from its queue's nominal quota: {text}")
        })
    }

    /// At rest, only a strict queue has cause to hold others back, or a pod that was meant to end.
    fn has_earlier(&self, sim: &Simulation, oracle: &Oracle, queue: &str, all: &[Self]) -> bool {
        let is_to_end = |(pod, _): (&Pod, _)| {
            occupies(sim, pod)
                && pod.template.finite
                && grant(pod).is_some_and(|own| oracle.have_same_root(&own.cluster_queue, queue))
        };
        let is_earlier = |other: &Self| {
            let can_never_fit = other.says("ExceedsMaximumQuota")
                || other.text.is_some_and(|text| text.contains("can never"));
            other.name != self.name
                && !can_never_fit
                && route(sim, other.template).is_some_and(|theirs| &**theirs == queue)
                && (priority_of(sim, other.template) >= priority_of(sim, self.template)
                    || other.template.parent.is_some()
                    || oracle.is_usage_based(queue))
        };
        (oracle.queues[queue].strict_fifo && all.iter().any(is_earlier))
            || sim.pods().any(is_to_end)
    }

    fn may_not_evict(&self, sim: &Simulation, oracle: &Oracle, pod: &Pod) -> bool {
        let is_kin = pod.template.namespace == self.template.namespace && self.is_kin_of(sim, pod);
        grant(pod).is_some_and(|own| {
            own.never_preempt
                || !oracle.gives_way(&own.cluster_queue)
                || is_kin
                || is_denied(sim, pod)
        })
    }

    /// A pod never evicts its own workload's, its gang's or its parent, in whichever queue they are.
    fn is_kin_of(&self, sim: &Simulation, pod: &Pod) -> bool {
        let is_sibling = self.template.controller.is_some()
            && pod.template.labels.get("app") == Some(&self.workload.name);
        is_sibling
            || self.is_mate_of(sim, &pod.template)
            || self.template.parent.as_ref() == Some(&pod.name)
    }
}

const NOT_IN_LINE: [&str; 9] = [
    "NodeNotFound",
    "ReleaseRefused",
    "LocalQueueNotFound",
    "PriorityClassNotFound",
    "ReadyBackoff",
    "OtherGate",
    "TimeLimitExceeded",
    "QueueInactive",
    "ClusterQueueNotFound",
];
