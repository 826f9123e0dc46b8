//! Judges a simulation by the promises. It shares data types with the engine, and no rules.
//!
//! This file has what must hold after every step, as the cluster shows it. [`decisions`] judges
//! what podgate decided from what it knew, and [`settled`] the state in which a run comes to rest.

mod claims;
mod decisions;
mod edits;
mod jobs;
mod nodes;
mod oracle;
mod policies;
mod settled;
mod time;
mod turns;
mod usage;
mod waiters;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

pub use oracle::occupies;
use oracle::{Charges, Oracle, is_in_doubt, priced};

use crate::api::preemption::{Rule, Victim};
use crate::api::{Name, Reservation, Resources, Time};
use crate::engine::effects::Record;
use crate::engine::facts::{Fact, Pod};
use crate::sim::cluster::Cluster;
use crate::sim::{Entry, Event, Kind, Simulation};

/// Odd, so that it keeps in step with no pattern of cause and effect.
const AUDIT_EVERY: usize = 3;

#[derive(Clone, Default)]
pub struct Checker {
    seen: usize,
    steps: usize,
    /// How far the engine's view of the configuration may lag.
    lag: Duration,
    watch_was_cut: bool,
    /// Workloads that were scaled, rolled out or deleted.
    changed: BTreeSet<Name>,
    /// Those among them whose users changed what they ask for, or whom they belong to.
    edited: BTreeSet<Name>,
    /// By UID, the Jobs that a person has paused.
    paused: BTreeSet<Name>,
    /// By pod UID.
    workloads: BTreeMap<Name, Name>,
    /// By the UID of a pod, or of a Job's run.
    released: BTreeMap<Name, Option<Arc<Reservation>>>,
    /// The pods that have been told to wait for a queue.
    queued: BTreeSet<Name>,
    deleted: BTreeSet<Name>,
    evicted: BTreeSet<Name>,
    /// By pod, each with the last time at which its record still showed it.
    loans: BTreeMap<Name, (Resources, Time)>,
    /// The victims and the claimants of the preemptions that have been judged.
    judged: BTreeSet<Name>,
    claimants: BTreeSet<Name>,
    /// The pods whose records have shown a charge, and what was in use as each one's first did.
    charged: BTreeSet<Name>,
    grants: usize,
    highs: Vec<Charges>,
    /// The workloads that lost a pod while their queue was over its own quota.
    borrowers: BTreeSet<Name>,
    /// Every record that was ever stored, as last seen.
    records: BTreeMap<i64, Record>,
    truth: usage::Truth,
}

pub fn ensure(holds: bool, complaint: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(complaint()) }
}

impl Checker {
    pub fn new(sim: &mut Simulation) -> Self {
        sim.driver.witness.is_attentive = true;
        Self::default()
    }

    pub fn records(&self) -> impl ExactSizeIterator<Item = &Record> {
        self.records.values()
    }

    pub fn note_cut_watch(&mut self) {
        self.watch_was_cut = true;
    }

    pub fn note_pause(&mut self, job: &Name, is_paused: bool) {
        match is_paused {
            true => self.paused.insert(job.clone()),
            false => self.paused.remove(job),
        };
    }

    /// Any change to a Job is one to what it asks for.
    pub fn note_change(&mut self, name: &Name, cluster: &Cluster, is_edit: bool) {
        let mut known = cluster.workloads.iter().map(|owned| &owned.spec);
        let is_job = known.any(|spec| spec.name == *name && matches!(spec.kind, Kind::Job { .. }));
        self.changed.insert(name.clone());
        self.edited
            .extend((is_edit || is_job).then(|| name.clone()));
    }

    fn was_edited(&self, pod: &Name) -> bool {
        self.workloads
            .get(pod)
            .is_some_and(|name| self.edited.contains(name))
    }

    /// What may still be running, apart from this pod, with the loans that stood at that time.
    fn in_use<'a>(&'a self, sim: &'a Simulation, except: &Name, at: Time) -> Oracle<'a> {
        let mut oracle = Oracle::new(sim);
        for (other, _) in sim
            .pods()
            .filter(|(other, _)| other.uid != *except && occupies(sim, other))
        {
            // A pod counts from its adoption or its move on, although its record is written later.
            let adoptions = &sim.driver.witness.adoptions;
            let adoption = adoptions
                .iter()
                .rfind(|one| one.1 == other.uid && one.0 <= at);
            let record = adoption.map(|one| &one.2).or(other.reservation.as_ref());
            oracle.charge_as(record, &other.template.requests, 1);
            if let Some((loan, _)) = self.loans.get(&other.uid).filter(|loan| at <= loan.1) {
                oracle.charge_as(record, loan, -1);
            }
        }
        oracle
    }

    pub fn check_step(&mut self, sim: &mut Simulation) -> Result<(), String> {
        self.lag = (self.lag).max(sim.driver.faults.watch_lag + Duration::from_millis(10));
        self.steps += 1;
        self.truth.observe(sim);
        if let Some(engine) = sim
            .driver
            .engine()
            .filter(|_| self.steps.is_multiple_of(AUDIT_EVERY))
        {
            engine.audit()?;
        }
        for decision in std::mem::take(&mut sim.driver.witness.decisions) {
            (self.check_decision(sim, &decision))
                .map_err(|error| format!("{} got quota, but {error}", decision.claimant.uid))?;
        }
        for (pod, _) in sim.pods() {
            if let Some(loan) = pod
                .reservation
                .as_ref()
                .and_then(|record| record.overdraft.as_ref())
            {
                self.loans
                    .insert(pod.uid.clone(), (loan.amounts.clone(), Time(i64::MAX)));
            } else if let Some((_, until)) = self.loans.get_mut(&pod.uid) {
                *until = sim.now().min(*until);
            }
        }
        self.check_events(sim)?;
        self.note_usage(sim);
        Ok(())
    }

    fn check_events(&mut self, sim: &Simulation) -> Result<(), String> {
        let first_record = ("Record", Name::default(), Name::default());
        for (_, fact) in sim.cluster.objects.range(first_record..) {
            if let Fact::Record(record) = fact
                && self
                    .records
                    .get(&record.spec.sequence)
                    .is_none_or(|known| known.status != record.status)
            {
                self.records
                    .insert(record.spec.sequence, (**record).clone());
            }
        }
        for entry in &sim.timeline()[std::mem::replace(&mut self.seen, sim.timeline().len())..] {
            let uid = &entry.pod.uid;
            match &entry.event {
                Event::Released(record) => {
                    let again = self.released.insert(uid.clone(), record.clone()).is_some();
                    ensure(!again, || format!("{} was released twice", entry.pod))?;
                    if let Some((pod, record)) = sim
                        .pods()
                        .map(|(pod, _)| pod)
                        .find(|pod| pod.uid == *uid)
                        .zip(record.as_ref())
                    {
                        self.check_release(sim, pod, record)?;
                    }
                }
                Event::Evicted { rule, .. } => {
                    self.check_eviction(sim, entry, *rule)?;
                    self.check_job_is_not_evicted(sim, entry)?;
                }
                Event::Waiting(text) if text.contains("Queue ") => {
                    _ = self.queued.insert(uid.clone())
                }
                Event::Created => _ = self.workloads.insert(uid.clone(), entry.workload.clone()),
                Event::Resumed(record) => {
                    self.released.insert(uid.clone(), record.clone());
                    self.check_resumption(sim, entry, record.as_deref())?;
                }
                Event::Suspended { .. } => self.check_suspension(entry)?,
                Event::Deleted => {
                    self.deleted.insert(uid.clone());
                    self.note_loss(sim, entry);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// No overdraft: the pod fits beside everything that may still be running.
    fn check_release(
        &mut self,
        sim: &Simulation,
        pod: &Pod,
        record: &Reservation,
    ) -> Result<(), String> {
        let Some(granted) = &record.charged_to else {
            let labelled = sim
                .cluster
                .names_queue(&pod.template.namespace, pod.template.controller.as_ref())
                && !self.was_edited(&pod.uid);
            return ensure(!labelled && !self.queued.contains(&pod.uid), || {
                format!("{} has a queue but was released uncharged", pod.name)
            });
        };
        let ignored = &sim.driver.settings.ignored_gates;
        ensure(
            pod.template
                .other_gates
                .iter()
                .all(|gate| ignored.contains(gate)),
            || format!("{} took quota behind another gate", pod.name),
        )?;
        // A child's room was granted with its parent, under the limits of that time.
        let parent = record
            .from_parent
            .as_ref()
            .and_then(|share| self.released.get(&share.parent)?.as_ref());
        let granted_at = parent.map_or(record.released_at, |parent| parent.released_at);
        let mut amounts = priced(&granted.flavors, &pod.template.requests, 1);
        for (_, resource, amount) in &mut amounts {
            let loan = record
                .overdraft
                .as_ref()
                .and_then(|loan| loan.amounts.get(resource));
            *amount -= loan.map_or(0, |lent| lent.millis());
        }
        let fits = || {
            let in_use = self.in_use(sim, &pod.uid, record.released_at);
            self.may_run(sim, &in_use, &granted.cluster_queue, &amounts)
        };
        ensure(
            self.spans_edit(sim, granted_at, sim.now()) || fits() || is_in_doubt(sim),
            || format!("releasing {} overdrew {}", pod.name, granted.cluster_queue),
        )
    }

    fn check_eviction(
        &mut self,
        sim: &Simulation,
        entry: &Entry,
        rule: Rule,
    ) -> Result<(), String> {
        let (pod, uid) = (&entry.pod, &entry.pod.uid);
        self.evicted.insert(uid.clone());
        let granted = self
            .released
            .get(uid)
            .and_then(|record| record.as_ref()?.charged_to.as_ref());
        let adopted = sim
            .driver
            .witness
            .adoptions
            .iter()
            .rfind(|one| one.1 == *uid);
        let granted = granted.or(adopted.and_then(|one| one.2.charged_to.as_ref()));
        let granted = granted.ok_or_else(|| format!("{pod} was evicted without holding quota"))?;
        ensure(
            !granted.never_preempt || rule == Rule::MaxExecTimeExceeded,
            || format!("{pod} may not be preempted"),
        )?;
        let is_preemption = matches!(
            rule,
            Rule::InClusterQueue
                | Rule::InCohortReclamation
                | Rule::InCohortReclaimWhileBorrowing
                | Rule::InCohortFairSharing
        );
        // A pod that an edit has taken out of its Job's gang still goes when the Job is suspended.
        ensure(
            !is_preemption || self.judged.contains(uid) || self.was_edited(uid),
            || format!("{pod} was evicted by no decision"),
        )?;
        let lists = |record: &&Record| {
            record
                .spec
                .victims
                .iter()
                .any(|victim| victim.pod.uid == *uid)
        };
        let record = self
            .records
            .values()
            .rfind(lists)
            .ok_or_else(|| format!("{pod} was evicted off the record"))?;
        let owners: Vec<_> = record
            .spec
            .claimants
            .iter()
            .map(|claimant| (&claimant.pod.namespace, &claimant.seat.owner))
            .collect();
        let own = record
            .spec
            .victims
            .iter()
            .any(|victim| owners.contains(&(&victim.pod.namespace, &victim.seat.owner)));
        let is_at_home = |victim: &Victim| victim.pod.namespace == pod.namespace;
        ensure(
            !owners.is_empty() || record.spec.victims.iter().all(is_at_home),
            || format!("{pod} took another namespace's pods with it"),
        )?;
        ensure(!own || rule == Rule::RolloutSwap, || {
            format!("{pod} was evicted by its own owner")
        })
    }
}
