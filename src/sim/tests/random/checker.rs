//! The promises that must hold after every step, judged from the cluster alone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::oracle::{Oracle, occupies};
use super::pick_pod;
use super::scenario::{Action, PodEdit, Scenario};
use crate::api::preemption::{Action as Method, Claimant, Phase, Rule, Victim};
use crate::api::{Name, Reservation, Resources, Time};
use crate::engine::effects::Record;
use crate::engine::facts::{Fact, Pod};
use crate::sim::cluster::Cluster;
use crate::sim::{Entry, Event, Kind, Simulation};

#[derive(Default)]
pub struct Checker {
    seen: usize,
    /// How far the engine's view of the configuration may lag.
    lag: Duration,
    pub(super) last_edit: Option<Time>,
    pub(super) watch_was_cut: bool,
    /// Workloads that were scaled, rolled out or deleted.
    pub(super) changed: BTreeSet<Name>,
    /// Those among them whose users changed what they ask for, or whom they belong to.
    pub(super) edited: BTreeSet<Name>,
    /// By UID, the Jobs that a person has paused.
    pub(super) paused: BTreeSet<Name>,
    /// By pod UID.
    workloads: BTreeMap<Name, Name>,
    /// By the UID of a pod, or of a Job's run.
    pub(super) released: BTreeMap<Name, Option<Arc<Reservation>>>,
    pub(super) deleted: BTreeSet<Name>,
    evicted: BTreeSet<Name>,
    pub(super) loans: BTreeMap<Name, Resources>,
    /// Every record that was ever stored, as last seen.
    pub(super) records: BTreeMap<i64, Record>,
}

pub fn ensure(holds: bool, complaint: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(complaint()) }
}

impl Checker {
    pub fn new(scenario: &Scenario) -> Self {
        Self {
            lag: scenario.faults.watch_lag + Duration::from_millis(10),
            ..Self::default()
        }
    }

    pub fn note(&mut self, action: &Action, cluster: &Cluster) {
        match action {
            Action::Configure(_) => self.last_edit = Some(cluster.now),
            Action::CutWatch(_) => self.watch_was_cut = true,
            Action::Delete(name) => self.note_change(name, cluster, false),
            Action::Apply(new) => {
                let mut known = cluster.workloads.iter().map(|owned| &owned.spec);
                if let Some(old) = known.rfind(|old| old.name == new.name) {
                    self.note_change(&new.name, cluster, old.labels != new.labels);
                }
            }
            Action::Suspend(name, suspended) => {
                self.note_change(name, cluster, true);
                let owned = cluster
                    .workloads
                    .iter()
                    .rfind(|owned| owned.spec.name == *name);
                match (owned, suspended) {
                    (Some(owned), true) if !owned.job.fact.suspended => {
                        _ = self.paused.insert(owned.uid.clone())
                    }
                    (Some(owned), false) => _ = self.paused.remove(&owned.uid),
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
                    .for_each(|name| self.note_change(name, cluster, true));
            }
            _ => {}
        }
    }

    /// Any change to a Job is one to what it asks for.
    fn note_change(&mut self, name: &Name, cluster: &Cluster, is_edit: bool) {
        let mut known = cluster.workloads.iter().map(|owned| &owned.spec);
        let is_job = known.any(|spec| spec.name == *name && matches!(spec.kind, Kind::Job { .. }));
        self.changed.insert(name.clone());
        self.edited
            .extend((is_edit || is_job).then(|| name.clone()));
    }

    /// Whether a decision made then may have rested on a configuration that is no longer there.
    pub(super) fn predates_edit(&self, decided_at: Time) -> bool {
        self.last_edit
            .is_some_and(|edit| decided_at <= edit + self.lag)
    }

    fn was_edited(&self, pod: &Name) -> bool {
        self.workloads
            .get(pod)
            .is_some_and(|name| self.edited.contains(name))
    }

    /// What may still be running, apart from this pod.
    pub(super) fn in_use<'a>(&'a self, sim: &'a Simulation, except: &Name) -> Oracle<'a> {
        let mut oracle = Oracle::new(sim);
        for (other, _) in sim
            .pods()
            .filter(|(other, _)| other.uid != *except && occupies(sim, other))
        {
            oracle.charge(other, &other.template.requests, 1);
            if let Some(loan) = self.loans.get(&other.uid) {
                oracle.charge(other, loan, -1);
            }
        }
        oracle
    }

    pub fn check_step(&mut self, sim: &Simulation) -> Result<(), String> {
        let first_record = ("Record", Name::default(), Name::default());
        for (_, fact) in sim.cluster.objects.range(first_record..) {
            if let Fact::Record(record) = fact
                && self
                    .records
                    .get(&record.spec.sequence)
                    .is_none_or(|known| known.status != record.status)
            {
                let known = self
                    .records
                    .insert(record.spec.sequence, (**record).clone());
                if known.is_none() {
                    self.check_need(sim, record)?;
                }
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
                    self.check_eviction(entry, *rule)?;
                    self.check_job_is_not_evicted(sim, entry)?;
                }
                Event::Created => _ = self.workloads.insert(uid.clone(), entry.workload.clone()),
                Event::Resumed(record) => {
                    self.released.insert(uid.clone(), record.clone());
                    self.check_resumption(sim, entry, record.as_deref())?;
                }
                Event::Suspended { .. } => self.check_suspension(entry)?,
                Event::Deleted => _ = self.deleted.insert(uid.clone()),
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
            return ensure(!labelled, || {
                format!("{} has a queue but was released uncharged", pod.name)
            });
        };
        ensure(pod.template.other_gates.is_empty(), || {
            format!("{} took quota behind another gate", pod.name)
        })?;
        if let Some(loan) = &record.overdraft {
            self.loans.insert(pod.uid.clone(), loan.amounts.clone());
        }
        // A child's room was granted with its parent, under the limits of that time.
        if self.predates_edit(record.released_at)
            || (record.from_parent.is_some() && self.last_edit.is_some())
        {
            return Ok(());
        }
        let oracle = self.in_use(sim, &pod.uid);
        let lent = |resource| {
            record
                .overdraft
                .as_ref()
                .and_then(|loan| loan.amounts.get(resource))
                .map_or(0, |lent| lent.millis())
        };
        let amounts: Vec<_> = pod
            .template
            .requests
            .iter()
            .map(|(name, amount)| (name, amount.millis() - lent(name)))
            .collect();
        ensure(
            oracle.fits(&granted.cluster_queue, &granted.flavors, &amounts),
            || format!("releasing {} overdrew {}", pod.name, granted.cluster_queue),
        )
    }

    /// No needless eviction: a pod that fits once the stopping pods have ended takes no victim.
    /// The cluster does not show places and held seats, so this judges only where there are none.
    fn check_need(&self, sim: &Simulation, record: &Record) -> Result<(), String> {
        let [claimant] = &record.spec.claimants[..] else {
            return Ok(());
        };
        let since = |span: Duration| {
            sim.timeline()
                .iter()
                .rev()
                .take_while(move |entry| entry.at + span >= record.spec.decided_at)
        };
        let raced = since(self.lag).any(|entry| entry.event != Event::Created);
        let replicated = |entry: &Entry| {
            sim.cluster
                .workloads
                .iter()
                .any(|owned| owned.spec.name == entry.workload && owned.spec.kind != Kind::Pod)
        };
        let seat_may_be_held = since(Duration::from_secs(120))
            .any(|entry| entry.event == Event::Deleted && replicated(entry));
        let waiting =
            sim.pods().filter(|(pod, _)| pod.gated).count() + sim.suspended_jobs().count();
        let alone = waiting == 1 && !super::jobs::any_lacks_pods(sim);
        if raced
            || seat_may_be_held
            || !alone
            || self.last_edit.is_some()
            || self.watch_was_cut
            || sim.driver.crashes > 0
        {
            return Ok(());
        }
        let mut oracle = Oracle::new(sim);
        for (pod, _) in sim
            .pods()
            .filter(|(pod, _)| occupies(sim, pod) && pod.deleted_at.is_none())
        {
            oracle.charge(pod, &pod.template.requests, 1);
            oracle.charge(pod, &pod.template.reserve_for_children, 1);
        }
        let flavored = claimant
            .requests
            .iter()
            .filter(|(name, _)| claimant.flavors.get(name).is_some());
        let amounts: Vec<_> = flavored
            .map(|(name, amount)| (name, amount.millis()))
            .collect();
        ensure(
            !oracle.fits(&record.spec.cluster_queue, &claimant.flavors, &amounts),
            || format!("{} needed no victim", claimant.pod),
        )
    }

    fn check_eviction(&mut self, entry: &Entry, rule: Rule) -> Result<(), String> {
        let (pod, uid) = (&entry.pod, &entry.pod.uid);
        self.evicted.insert(uid.clone());
        let granted = self
            .released
            .get(uid)
            .and_then(|record| record.as_ref()?.charged_to.as_ref());
        let granted = granted.ok_or_else(|| format!("{pod} was evicted without holding quota"))?;
        ensure(
            !granted.never_preempt || rule == Rule::MaxExecTimeExceeded,
            || format!("{pod} may not be preempted"),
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

    /// Freed quota goes to the pod that it was freed for, unless that pod or the rules changed.
    pub(super) fn check_claims(&self, sim: &Simulation) -> Result<(), String> {
        for (sequence, record) in &self.records {
            let (spec, status) = (&record.spec, &record.status);
            ensure(status.phase != Phase::InProgress, || {
                format!("{} never ends", record.name)
            })?;
            let cost_a_pod = spec.victims.iter().any(|victim| {
                self.evicted.contains(&victim.pod.uid) && victim.action != Method::TakeOver
            });
            let left = spec.claimants.iter().any(|Claimant { pod, .. }| {
                self.deleted.contains(&pod.uid)
                    || self.was_edited(&pod.uid)
                    || (pod.job().is_some() && self.edited.contains(&pod.name))
            });
            let later = || {
                self.records
                    .range(sequence + 1..)
                    .map(|(_, later)| &later.spec)
            };
            let claims = |uid: &Name| {
                spec.claimants
                    .iter()
                    .any(|claimant| claimant.pod.uid == *uid)
            };
            let taken_over = status.phase == Phase::TakenOver
                || later().any(|later| later.victims.iter().any(|victim| claims(&victim.pod.uid)));
            // A spared victim may have been counted on by any claim in the tree.
            let spared = sim.driver.refusals > 0
                || self
                    .records
                    .values()
                    .any(|other| !other.status.spared.is_empty());
            if !cost_a_pod || left || taken_over || spared || self.predates_edit(spec.decided_at) {
                continue;
            }
            let served = spec
                .claimants
                .iter()
                .all(|claimant| self.released.contains_key(&claimant.pod.uid));
            let claimed_again = later().any(|later| {
                later
                    .claimants
                    .iter()
                    .any(|claimant| claims(&claimant.pod.uid))
            });
            ensure(served && !claimed_again, || {
                format!("the quota that {} freed went to somebody else", record.name)
            })?;
        }
        Ok(())
    }

    /// A recreated pod is the same workload: it inherits its seat's history and its quota.
    pub(super) fn check_seats(&self, sim: &Simulation) -> Result<(), String> {
        let steady = |owned: &&crate::sim::cluster::Owned| {
            matches!(
                owned.spec.kind,
                Kind::Deployment { .. } | Kind::StatefulSet { .. }
            ) && !self.changed.contains(&owned.spec.name)
        };
        let filled: BTreeSet<&Name> = self
            .released
            .values()
            .filter_map(|record| record.as_ref()?.replaces.as_ref())
            .collect();
        for owned in sim.cluster.workloads.iter().filter(steady) {
            let victims = self.records.values().flat_map(|record| {
                record
                    .spec
                    .victims
                    .iter()
                    .map(move |victim| (record, victim))
            });
            let losses: Vec<_> = victims
                .filter(|(_, victim)| victim.seat.owner == owned.uid)
                .collect();
            for (index, (record, victim)) in losses.iter().enumerate() {
                let key = Name::from(format!("{}/{}", record.spec.sequence, victim.pod.uid));
                let passed_on =
                    filled.contains(&key) || record.status.waiting_seats.contains(&victim.pod.uid);
                let superseded = losses[index + 1..]
                    .iter()
                    .any(|(_, later)| later.action == Method::TakeOver);
                let evicted = self.evicted.contains(&victim.pod.uid)
                    && !record.status.spared.contains(&victim.pod.uid);
                let again = losses[index + 1..]
                    .iter()
                    .any(|(_, later)| later.pod.uid == victim.pod.uid);
                let undisturbed = sim.driver.crashes == 0 && !self.watch_was_cut;
                ensure(
                    passed_on || !evicted || again || superseded || !undisturbed,
                    || format!("the successor of {} lost its history", victim.pod),
                )?;
            }
        }
        Ok(())
    }
}
