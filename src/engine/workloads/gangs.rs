//! Pods that start together or not at all. One member stands in line for the whole gang.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use crate::api::preemption::Phase;
use crate::api::{Name, names};
use crate::engine::State;
use crate::engine::facts::PodPhase;
use crate::engine::pods::{PodEntry, PodId, Stage};
use crate::engine::requests::Task;
use crate::engine::waiting::{Reason, Wait};

/// A gang is evicted through one record, which holds at most this many victims.
pub const MAX_GANG_SIZE: usize = 1000;

#[derive(Default)]
pub struct Gang {
    pub members: BTreeSet<PodId>,
    /// The members to be placed together, the one who stands in line first.
    pub ready: Vec<PodId>,
    /// How many members took the latest place together.
    pub placed: usize,
    pub partly_running: bool,
    /// Why the members in line that are not `ready` wait.
    pub wait: Option<Wait>,
}

impl State {
    /// The members of the pod's gang that pass the test, in a fixed order; or just the pod.
    pub fn gang_mates(&self, id: PodId, test: impl Fn(&PodEntry) -> bool) -> SmallVec<[PodId; 1]> {
        match self.pods[id].gang().and_then(|key| self.gangs.get(key)) {
            Some(gang) => gang
                .members
                .iter()
                .copied()
                .filter(|mate| test(&self.pods[*mate]))
                .collect(),
            None => [id].into(),
        }
    }

    pub fn review_gang(&mut self, key: &Name) {
        let Some(gang) = self.gangs.get(key) else {
            return;
        };
        let Some(&any) = gang.members.first() else {
            self.gangs.remove(key);
            return;
        };
        let running = self.gang_mates(any, |pod| pod.stage == Stage::Running);
        let placed = self.gang_mates(any, PodEntry::is_placed);
        let mut in_line = self.gang_mates(any, |pod| pod.stage == Stage::InLine);
        in_line.sort_by_key(|id| self.pods[*id].rank(*id));

        let mut ready = Vec::new();
        let mut wait = None;
        if let Some(&first) = placed.first().or(in_line.first()) {
            let size = self.gang_size(key, first);
            let present = running.len() + self.finished_members(first, size) + placed.len();
            // A Job's size lags behind its members' ends, so it cannot judge a replacement.
            if !placed.is_empty() && placed.len() < self.gangs[key].placed {
                self.unplace(first, Phase::Abandoned);
                return self.review_gang(key);
            }
            let missing = size.saturating_sub(present);
            let peers = in_line.iter().take(missing).chain(&running);
            let result = self.check_gang(key, first, peers.copied(), present + in_line.len(), size);
            wait = Some(result.clone().err().unwrap_or_else(|| {
                Wait::new(
                    Reason::GangIncomplete,
                    format!("the pod's group already has its {size} pods, and this one is extra"),
                )
            }));
            if result.is_ok() && placed.is_empty() {
                ready = in_line.iter().copied().take(missing).collect();
            }
        }
        // A refusal after the first release would leave half a gang, so each is rehearsed first.
        if running.is_empty() && ready.iter().any(|id| !self.pods[*id].rehearsed) {
            for id in ready.drain(..).filter(|id| !self.pods[*id].rehearsed) {
                self.outbox
                    .submit_for(Task::RehearseRelease(id), self.pods[id].queue);
            }
            wait = Some(Wait::new(
                Reason::AwaitingLookUp,
                "podgate is checking that every pod of the group can be released",
            ));
        }

        let Some(gang) = self.gangs.get_mut(key) else {
            return;
        };
        let former = std::mem::replace(&mut gang.ready, ready);
        let changed = former != gang.ready || gang.wait != wait;
        (gang.wait, gang.partly_running) = (wait, !running.is_empty());
        for id in in_line {
            self.relink(id);
            if changed {
                self.revisit(id);
            }
        }
        self.work.gangs.remove(key);
    }

    fn gang_size(&self, key: &Name, member: PodId) -> usize {
        let declared = self.pods[member]
            .fact
            .template
            .group
            .as_ref()
            .map(|group| group.size);
        declared
            .or_else(|| Some(self.owners.get(key)?.replicas))
            .unwrap_or(0) as usize
    }

    /// Members that have done their part. A Job already leaves them out of what it wants, and
    /// each full set of them is an earlier run under the same name.
    fn finished_members(&self, member: PodId, size: usize) -> usize {
        let finished = self
            .gang_mates(member, |pod| {
                pod.fact.phase == PodPhase::Succeeded && pod.doom.is_none()
            })
            .len();
        let is_group = self.pods[member].fact.template.group.is_some();
        finished.checked_rem(size).filter(|_| is_group).unwrap_or(0)
    }

    fn check_gang(
        &self,
        key: &Name,
        first: PodId,
        mut peers: impl Iterator<Item = PodId>,
        count: usize,
        size: usize,
    ) -> Result<(), Wait> {
        let lead = &self.pods[first];
        let name = lead
            .fact
            .template
            .group
            .as_ref()
            .map_or("of its Job", |group| &group.name);
        if size > MAX_GANG_SIZE {
            let text = format!(
                "group {name} has {size} pods, and a gang may have {MAX_GANG_SIZE}; split it"
            );
            return Err(Wait::new(Reason::InvalidPod, text));
        }
        let terms = |id: PodId| {
            (
                self.pods[id].queue,
                self.gang_size(key, id),
                self.pods[id].demand.never_preempt,
            )
        };
        if let Some(other) = peers.find(|id| terms(*id) != terms(first)) {
            let (one, other) = (&lead.fact.name, &self.pods[other].fact.name);
            let (size, preemptible) = (names::GROUP_SIZE_ANNOTATION, names::PREEMPTIBLE_ANNOTATION);
            let text = format!(
                "pods {one} and {other} of group {name} differ in their queue, {size} or {preemptible}; make them agree"
            );
            return Err(Wait::new(Reason::InvalidPod, text));
        }
        if count < size {
            let text = format!(
                "group {name} has {count} of {size} pods ready to start, and holds no quota until it is complete"
            );
            return Err(Wait::new(Reason::GangIncomplete, text));
        }
        Ok(())
    }
}
