//! Nothing is stuck silently: what waits once a run has come to rest says why, and that is true.

use super::checker::ensure;
use super::jobs;
use super::oracle::Oracle;
use crate::api::{Assignment, Name, Resources, names};
use crate::engine::facts::{Fact, Mark, Pod, Template};
use crate::engine::spec::{Reclaim, StopPolicy};
use crate::sim::cluster::Owned;
use crate::sim::{Simulation, Workload};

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

fn grant(pod: &Pod) -> Option<&Assignment> {
    pod.reservation.as_ref()?.charged_to.as_deref()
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

    pub fn check(
        &self,
        sim: &Simulation,
        oracle: &Oracle,
        running: &[&Pod],
        all: &[Self],
    ) -> Result<(), String> {
        let Self { name, template, .. } = *self;
        let text = self
            .text
            .ok_or_else(|| format!("{name} waits without a reason"))?;
        let reason = text.split(':').next().unwrap_or_default();
        let transient = ["AwaitingStoppingPods", "AwaitingLookUp", "ReleaseRefused"];
        ensure(!transient.contains(&reason), || {
            format!("{name} is stuck: {text}")
        })?;

        let parent = running
            .iter()
            .find(|parent| Some(&parent.name) == template.parent.as_ref());
        let queue = queue_of(sim, template).or_else(|| Some(&grant(parent?)?.local_queue));
        let found = queue.and_then(|queue| oracle.queues.get_key_value(&**queue));
        let Some((&queue, spec)) = found.filter(|(_, spec)| spec.stop == StopPolicy::None) else {
            let has_lost_owner = (template.controller.as_ref())
                .is_some_and(|owner| sim.cluster.object("Owner", "", &owner.uid).is_none());
            return ensure(
                queue.is_some() || template.parent.is_some() || has_lost_owner,
                || format!("{name} has no queue, yet waits"),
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
            "OtherGate" => !template.other_gates.is_empty(),
            "ReadyBackoff" => true,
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
                        || queue_of(sim, mate.template).map(|name| &**name) != Some(queue)
                }) || running_mates.iter().any(|pod| {
                    terms(&pod.template) != terms(template)
                        || grant(pod).map(|own| &*own.cluster_queue) != Some(queue)
                })
            }
            // With nothing left that will end, only a strict queue has cause to hold others back.
            "BehindEarlierPod" => all.iter().filter(|other| other.name != name).any(|other| {
                let theirs = queue_of(sim, other.template)
                    .and_then(|theirs| oracle.queues.get_key_value(&**theirs));
                let can_never_fit = other.says("ExceedsMaximumQuota")
                    || other.text.is_some_and(|text| text.contains("can never"));
                other.template.parent.is_some()
                    || theirs.is_some_and(|(theirs, spec)| {
                        spec.strict_fifo
                            && !can_never_fit
                            && oracle.root(theirs) == oracle.root(queue)
                    })
            }),
            _ => false,
        };
        // The oracle does not follow a deleted queue's charges into its former cohort.
        let mut granted = running.iter().filter_map(|pod| grant(pod));
        if is_true || granted.any(|granted| !oracle.queues.contains_key(&*granted.cluster_queue)) {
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
        let total = |resource: &Name| {
            let of =
                |amounts: &Resources| amounts.get(resource).map_or(0, |amount| amount.millis());
            asking
                .iter()
                .map(|own| of(&own.requests) + of(&own.reserve_for_children))
                .sum()
        };
        let amounts = Vec::from_iter(
            template
                .requests
                .iter()
                .map(|(name, _)| (name, total(name))),
        );
        let mut options = oracle.options(queue, template);
        options.retain(|flavors| {
            asking
                .iter()
                .all(|own| oracle.options(queue, own).contains(flavors))
        });
        if template.never_preempt {
            let mut pinned = oracle.idle();
            for other in running.iter().filter(|other| other.template.never_preempt) {
                pinned.charge(other, &other.template.requests, 1);
            }
            options.retain(|flavors| pinned.within_nominal(queue, flavors, &amounts));
        }
        let fits = options
            .iter()
            .any(|flavors| oracle.fits(queue, flavors, &amounts));
        ensure(!fits, || format!("{name} fits, yet waits: {text}"))?;

        let is_untouchable = |pod: &&Pod| {
            let is_active = |name: &str| {
                (oracle.queues.get(name)).is_some_and(|spec| spec.stop == StopPolicy::None)
            };
            let is_kin = pod.template.namespace == template.namespace && self.is_kin_of(sim, pod);
            grant(pod).is_some_and(|own| {
                own.never_preempt
                    || !is_active(&own.cluster_queue)
                    || (is_kin && &*own.cluster_queue != queue)
            })
        };
        // A surge pod gives up preemption where its queue swaps or overdraws.
        let replicas = running
            .iter()
            .filter(|pod| pod.template.labels.get("app") == Some(&self.workload.name));
        let may_reclaim = spec.preemption.reclaim == Reclaim::Any
            && !running.iter().any(is_untouchable)
            && replicas.count() < self.workload.replicas as usize;
        let is_owed = options
            .iter()
            .any(|flavors| oracle.within_nominal(queue, flavors, &amounts));
        ensure(!(may_reclaim && is_owed), || {
            format!("{name} is kept from its queue's nominal quota: {text}")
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

const NOT_IN_LINE: [&str; 5] = [
    "ReadyBackoff",
    "OtherGate",
    "TimeLimitExceeded",
    "QueueInactive",
    "ClusterQueueNotFound",
];
