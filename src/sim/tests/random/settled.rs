//! The promises that must hold once a run has come to rest.

use super::checker::{Checker, ensure};
use super::oracle::{Oracle, occupies};
use crate::api::{Name, names};
use crate::engine::facts::{Fact, Pod};
use crate::engine::spec::{Reclaim, StopPolicy};
use crate::sim::cluster::Owned;
use crate::sim::{Event, Kind, Simulation, Workload};

impl Checker {
    pub fn check_settled(&self, sim: &Simulation) -> Result<(), String> {
        self.check_claims(sim)?;
        self.check_seats(sim)?;
        self.check_gangs(sim)?;
        self.check_held_quota(sim)?;

        let mut oracle = Oracle::new(sim);
        let running: Vec<&Pod> = sim
            .pods()
            .map(|(pod, _)| pod)
            .filter(|pod| occupies(sim, pod))
            .collect();
        for pod in &running {
            let record = pod
                .reservation
                .as_ref()
                .ok_or_else(|| format!("{} runs without a record", pod.name))?;
            let protected = sim.cluster.objects.keys().any(|key| key.0 == "Budget");
            ensure(record.overdraft.is_none() || protected, || {
                format!("{} overdraws for ever", pod.name)
            })?;
            oracle.charge(pod, &pod.template.requests, 1);
            oracle.charge(pod, &pod.template.reserve_for_children, 1);
            record
                .overdraft
                .iter()
                .for_each(|loan| oracle.charge(pod, &loan.amounts, -1));
        }
        let gated: Vec<_> = sim.pods().filter(|(pod, _)| pod.gated).collect();
        for &(pod, workload) in &gated {
            check_waiter(&oracle, &running, &gated, pod, workload)?;
        }

        let stored = sim.cluster.objects.values().filter_map(|fact| match fact {
            Fact::Record(record) => Some(record.status.waiting_seats.len()),
            _ => None,
        });
        // An owner that waits for a lower ordinal, or for a dead node, has seats without pods.
        let unfilled = |owned: &Owned| {
            let live = sim.pods().filter(|(pod, workload)| {
                workload.name == owned.spec.name && pod.deleted_at.is_none()
            });
            (owned.spec.replicas as usize).saturating_sub(live.count())
        };
        let replicated = |owned: &&Owned| {
            matches!(
                owned.spec.kind,
                Kind::Deployment { .. } | Kind::StatefulSet { .. }
            )
        };
        let seats = gated.len()
            + sim
                .cluster
                .workloads
                .iter()
                .filter(replicated)
                .map(unfilled)
                .sum::<usize>();
        ensure(
            stored.clone().all(|waiting| waiting > 0) && stored.sum::<usize>() <= seats,
            || "a record is kept for ever".into(),
        )
    }

    /// All members are released or none, unless one was lost or the rules changed in between.
    fn check_gangs(&self, sim: &Simulation) -> Result<(), String> {
        for owned in &sim.cluster.workloads {
            let (name, Some(group)) = (&owned.spec.name, &owned.spec.template.group) else {
                continue;
            };
            let events = || {
                sim.timeline()
                    .iter()
                    .filter(|entry| entry.workload == *name)
                    .map(|entry| &entry.event)
            };
            let released = events()
                .filter(|event| matches!(event, Event::Released(_)))
                .count();
            let disturbed = events().any(|event| *event == Event::Deleted)
                || self.last_edit.is_some()
                || sim.driver.refusals > 0;
            ensure(
                released == 0 || released == group.size as usize || disturbed,
                || format!("half of gang {name} was released"),
            )?;
            let evicted = events().any(|event| matches!(event, Event::Evicted { .. }));
            let survives = sim
                .pods()
                .any(|(pod, workload)| workload.name == *name && occupies(sim, pod));
            ensure(!evicted || !survives || disturbed, || {
                format!("half of gang {name} was evicted")
            })?;
        }
        Ok(())
    }

    /// Replicas that were only deleted, never displaced, all run again.
    fn check_held_quota(&self, sim: &Simulation) -> Result<(), String> {
        if sim.driver.crashes + sim.driver.refusals > 0
            || self.watch_was_cut
            || self.last_edit.is_some()
        {
            return Ok(());
        }
        for owned in &sim.cluster.workloads {
            let name = &owned.spec.name;
            let displaced = self
                .records
                .values()
                .flat_map(|record| &record.spec.victims)
                .any(|victim| victim.seat.owner == owned.uid);
            let spared = self
                .records
                .values()
                .any(|record| !record.status.spared.is_empty());
            if !matches!(owned.spec.kind, Kind::Deployment { .. })
                || self.changed.contains(name)
                || displaced
                || spared
            {
                continue;
            }
            let (mut running, mut peak) = (0, 0);
            for entry in sim
                .timeline()
                .iter()
                .filter(|entry| entry.workload == *name)
            {
                match entry.event {
                    Event::Released(_) => running += 1,
                    Event::Deleted if self.released.contains_key(&entry.pod.uid) => running -= 1,
                    _ => {}
                }
                peak = peak.max(running);
            }
            ensure(running == peak, || {
                format!("a replica of {name} lost its quota when it was recreated")
            })?;
        }
        Ok(())
    }
}

/// Nothing is stuck silently: the pod says why it waits, and the reason is true.
fn check_waiter(
    oracle: &Oracle,
    running: &[&Pod],
    gated: &[(&Pod, &Workload)],
    pod: &Pod,
    workload: &Workload,
) -> Result<(), String> {
    let name = &pod.name;
    let text = pod
        .waiting
        .as_ref()
        .ok_or_else(|| format!("{name} waits without a reason"))?;
    let reason = text.split(':').next().unwrap_or_default();
    let transient = ["AwaitingStoppingPods", "AwaitingLookUp", "ReleaseRefused"];
    ensure(!transient.contains(&reason), || {
        format!("{name} is stuck: {text}")
    })?;

    let label = |pod: &Pod, workload: &Workload| {
        pod.template
            .labels
            .get(names::QUEUE_LABEL)
            .or(workload.labels.get(names::QUEUE_LABEL))
            .cloned()
    };
    let parent = running
        .iter()
        .find(|parent| Some(&parent.name) == pod.template.parent.as_ref());
    let queue =
        label(pod, workload).or_else(|| parent?.template.labels.get(names::QUEUE_LABEL).cloned());
    let found = queue
        .as_ref()
        .and_then(|queue| oracle.queues.get_key_value(&**queue));
    let Some((&queue, spec)) = found.filter(|(_, spec)| spec.stop == StopPolicy::None) else {
        return ensure(queue.is_some() || pod.template.parent.is_some(), || {
            format!("{name} has no queue, yet waits")
        });
    };
    let peers = gated
        .iter()
        .filter(|(_, other)| other.name == workload.name)
        .count();
    let is_gang =
        pod.template.group.is_some() || matches!(workload.kind, Kind::Job { gang: true, .. });
    let excused = match reason {
        "OtherGate" => !pod.template.other_gates.is_empty(),
        "ReadyBackoff" => true,
        "GangIncomplete" => {
            let given_up = |(other, of): &(&Pod, &Workload)| {
                of.name == workload.name
                    && other
                        .waiting
                        .as_ref()
                        .is_some_and(|text| text.starts_with("ReadyBackoff"))
            };
            let group = pod.template.group.as_ref();
            group.is_some_and(|group| peers < group.size as usize)
                || (is_gang && gated.iter().any(given_up))
        }
        // With nothing left that will end, only a strict queue has cause to hold others back.
        "BehindEarlierPod" => {
            gated
                .iter()
                .filter(|(other, _)| other.uid != pod.uid)
                .any(|(other, workload)| {
                    let theirs = label(other, workload)
                        .and_then(|theirs| oracle.queues.get_key_value(&*theirs));
                    other.template.parent.is_some()
                        || theirs.is_some_and(|(theirs, spec)| {
                            spec.strict_fifo && oracle.root(theirs) == oracle.root(queue)
                        })
                })
        }
        _ => false,
    };
    if excused {
        return Ok(());
    }

    let count = if is_gang { peers as i128 } else { 1 };
    let reserve = |resource| {
        pod.template
            .reserve_for_children
            .get(resource)
            .map_or(0, |amount| amount.millis())
    };
    let amounts: Vec<(&Name, i128)> = pod
        .template
        .requests
        .iter()
        .map(|(name, amount)| (name, (amount.millis() + reserve(name)) * count))
        .collect();
    // The oracle does not follow a deleted queue's charges into its former cohort.
    let granted = running
        .iter()
        .filter_map(|other| other.reservation.as_ref()?.charged_to.as_ref());
    if !granted
        .into_iter()
        .all(|granted| oracle.queues.contains_key(&*granted.cluster_queue))
    {
        return Ok(());
    }
    let mut options = oracle.options(queue, pod);
    if pod.template.never_preempt {
        let mut pinned = oracle.idle();
        for other in running.iter().filter(|other| other.template.never_preempt) {
            pinned.charge(other, &other.template.requests, 1);
        }
        options.retain(|flavors| pinned.within_nominal(queue, flavors, &amounts));
    }
    ensure(
        !options
            .iter()
            .any(|flavors| oracle.fits(queue, flavors, &amounts)),
        || format!("{name} fits, yet waits: {text}"),
    )?;

    let is_untouchable = |other: &&Pod| {
        let granted = other
            .reservation
            .as_ref()
            .and_then(|record| record.charged_to.as_ref());
        let active = |granted: &crate::api::Assignment| {
            oracle
                .queues
                .get(&*granted.cluster_queue)
                .is_some_and(|spec| spec.stop == StopPolicy::None)
        };
        granted.is_some_and(|granted| granted.never_preempt || !active(granted))
    };
    // A surge pod gives up preemption where its queue swaps or overdraws.
    let may_reclaim = spec.preemption.reclaim == Reclaim::Any
        && !running.iter().any(is_untouchable)
        && running
            .iter()
            .filter(|other| other.template.labels.get("app") == Some(&workload.name))
            .count()
            < workload.replicas as usize;
    let owed = options
        .iter()
        .any(|flavors| oracle.within_nominal(queue, flavors, &amounts));
    ensure(!(may_reclaim && owed), || {
        format!("{name} is kept from its queue's nominal quota: {text}")
    })
}
