//! A look at a cluster through an engine that has only just read it, and whose requests go nowhere.

use std::collections::BTreeMap;

use super::effects::Warning;
use super::explain::{self, Diagnosis, Exposure, Overlap, PodView};
use super::facts::OwnerRef;
use super::items::ItemKey;
use super::policy::assess::assess;
use super::policy::flavors::running;
use super::policy::{Ask, Block, Mode, Verdict};
use super::reason::Wait;
use super::report::Report;
use super::roster::Kind;
use super::scheduler::Scheduler;
use crate::api::preemption::Victim;
use crate::api::usage::Checkpoint;
use crate::api::{Name, Resources, Table, Time};

/// `report` and `pods` show the cluster as it is. The methods answer for the moment after
/// everything that is due has been done.
pub struct Survey {
    pub time: Time,
    pub report: Report,
    /// Pods that have not ended. Each ClusterQueue's line is in order.
    pub pods: Vec<PodView>,
    pub warnings: Vec<Warning>,
    scheduler: Scheduler,
}

/// Whether a released pod's queue could take one more like it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Headroom {
    /// How many the queue could hold if the tree were idle.
    pub most: u64,
    /// Pods that never end leave no room, and cannot be preempted.
    pub exhausted: bool,
}

impl Survey {
    pub(super) fn new(mut scheduler: Scheduler) -> Self {
        scheduler.catch_up_without_look_ups();
        // Dry runs are not sent, and would keep every gang waiting.
        let roster = &mut scheduler.model.roster;
        let unrefused = roster.iter().filter(|(_, member)| {
            (member.is_in_gang() || member.kind() == Kind::Job)
                && member.standing_refusal().is_none()
        });
        for id in Vec::from_iter(unrefused.map(|(id, _)| id)) {
            roster.note_rehearsed(id);
            roster.mark_gang_of(id);
        }
        scheduler.explainer.recount(&mut scheduler.model);
        let (report, pods) = (scheduler.report(), explain::views(&scheduler.model));
        scheduler.decide();
        Self {
            time: scheduler.model.now,
            report,
            pods,
            warnings: std::mem::take(&mut scheduler.model.warnings),
            scheduler,
        }
    }

    /// By ClusterQueue, up to the time of the survey.
    pub fn history(&mut self) -> BTreeMap<Name, Checkpoint> {
        let model = &mut self.scheduler.model;
        model.meter.history(model.now, &model.config)
    }

    /// The way from the cohort through its parents back to itself, if there is one.
    pub fn cycle_through<'a>(&'a self, cohort: &'a Name) -> Option<Vec<&'a Name>> {
        self.scheduler.model.config.cycle_through(cohort)
    }

    pub fn has_fair_sharing(&self) -> bool {
        self.scheduler.model.settings.fair_sharing.is_some()
    }

    /// `None` for a pod that does not wait, or whose release is due.
    pub fn wait(&self, uid: &str) -> Option<Wait> {
        let Scheduler { model, claims, .. } = &self.scheduler;
        explain::explain(model, claims, model.roster.find(uid)?)
    }

    /// `None` for a pod that does not wait, or whose release is due.
    pub fn diagnose(&self, uid: &str) -> Option<Diagnosis> {
        let Scheduler { model, claims, .. } = &self.scheduler;
        explain::diagnose(model, claims, model.roster.find(uid)?)
    }

    /// Whether the workload has quota, or will have once stopping pods have ended.
    pub fn starts(&self, uid: &str) -> bool {
        let model = &self.scheduler.model;
        let position = model.roster.find(uid).map(|id| &model.books[id].position);
        position.is_some_and(|position| position.is_placed() || !position.is_waiting())
    }

    /// Whom only this engine has planned to evict for the workload.
    pub fn unrecorded_victims(&self, uid: &str) -> &[Victim] {
        let Scheduler { model, claims, .. } = &self.scheduler;
        let claim = model
            .roster
            .find(uid)
            .and_then(|id| model.books[id].position.claim());
        let record = claim
            .filter(|claim| !claims.is_saved(*claim))
            .and_then(|claim| claims.record(claim));
        record.map_or(&[], |record| &record.spec.victims)
    }

    /// Whether they are in different trees.
    pub(super) fn are_apart(&self, one: &str, other: &str) -> bool {
        let model = &self.scheduler.model;
        let tree = |uid| Some(model.books[model.roster.find(uid)?].queue?.tree);
        tree(one)
            .zip(tree(other))
            .is_some_and(|(one, other)| one != other)
    }

    /// Whether they start together.
    pub(super) fn are_mates(&self, one: &str, other: &str) -> bool {
        let roster = &self.scheduler.model.roster;
        let both = roster.find(one).zip(roster.find(other));
        both.is_some_and(|(one, other)| one == other || roster.workload(one).has(other))
    }

    /// The pod's controllers as far as they have been read, the lowest first.
    pub fn controllers(&self, uid: &str) -> impl Iterator<Item = &OwnerRef> {
        let roster = &self.scheduler.model.roster;
        roster
            .find(uid)
            .into_iter()
            .flat_map(|id| roster.controllers(id))
    }

    pub fn overlaps(&self) -> Vec<Overlap> {
        explain::overlaps(&self.scheduler.model)
    }

    pub fn is_beside_kueue(&self) -> bool {
        self.scheduler.model.settings.kueue.is_some()
    }

    /// What the pod is charged for, and what each claim is that others may share with it.
    pub fn charges(&self, uid: &str) -> Option<(&Resources, &[(ItemKey, Resources)])> {
        let roster = &self.scheduler.model.roster;
        let demand = roster.get(roster.find(uid)?)?.demand();
        Some((&demand.total, &demand.circumstances.shared))
    }

    pub fn exposures(&self) -> Vec<Exposure> {
        explain::exposures(&self.scheduler.model, &self.scheduler.claims)
    }

    /// The flavor of each resource, which the pod has or is likely to get, and what it asks of a node.
    pub fn destination(&self, uid: &str) -> Option<(Table<Name>, Resources)> {
        let model = &self.scheduler.model;
        let id = model.roster.find(uid)?;
        let (entry, queue) = (&model.books[id], model.books[id].queue?);
        let flavors = match entry.assignment() {
            Some(granted) => granted.flavors.clone(),
            None => running::likely(&self.scheduler.view(queue.tree)?, queue.node, id),
        };
        Some((flavors, model.roster[id].template().requests.clone()))
    }

    /// `None` unless the pod is charged to a queue.
    pub fn headroom(&self, uid: &str) -> Option<Headroom> {
        let model = &self.scheduler.model;
        let id = model.roster.find(uid)?;
        let (entry, demand) = (&model.books[id], model.roster[id].demand());
        let queue = entry.queue.filter(|_| entry.position.is_running())?;
        let (view, queue) = (self.scheduler.view(queue.tree)?, queue.node);
        let per_group = view.queue(queue).groups.iter().filter_map(|group| {
            let suitable = (group.flavors.iter()).filter(|entry| demand.mismatch(entry).is_none());
            let per_flavor = suitable.map(|entry| {
                let per_resource =
                    (group.resources.iter().zip(&entry.pairs)).filter_map(|(resource, pair)| {
                        let amount = demand.total.get(resource)?.millis();
                        view.tree
                            .limits()
                            .potential(queue, *pair)
                            .checked_div(amount)
                    });
                per_resource.min()
            });
            per_flavor.sum::<Option<i128>>()
        });
        let most = per_group.min().and_then(|most| most.try_into().ok());
        let exhausted = match assess(&view, &Ask::new(&view, id, queue, Mode::InTurn)) {
            Verdict::Blocked(Block::Short { charge, .. }) => !view.lasting().fits(queue, &charge),
            _ => false,
        };
        Some(Headroom {
            most: most.unwrap_or(u64::MAX),
            exhausted,
        })
    }
}
