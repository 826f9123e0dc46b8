//! Keeps the ledgers and every index in step with the pods.

use std::sync::Arc;

use super::{PodId, Stage};
use crate::api::{Name, Time};
use crate::engine::admission::Stall;
use crate::engine::facts::{OwnerKind, PodPhase, Readiness};
use crate::engine::queues::{Class, Holder, Holding, Rank};
use crate::engine::quota::{Charge, Ledger, Ledgers, NodeId};
use crate::engine::timers::Timer;
use crate::engine::{Seq, State};

/// Where a pod is filed, so that it can be taken out again after its facts have changed.
#[derive(Default)]
pub struct Links {
    pub quota: Option<QuotaLink>,
    kin: Kin,
    deadline: Option<Time>,
    /// Filed nowhere, but these decide whether the pod can be a victim.
    condition: (bool, bool, PodPhase),
}

#[derive(Clone, PartialEq)]
pub struct QuotaLink {
    pub queue: NodeId,
    pub standing: Standing,
    pub charge: Arc<Charge>,
    pub ledgers: Ledgers,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Line {
        class: Class,
        rank: Rank,
        favoured: bool,
    },
    Place {
        since: Seq,
        rank: Rank,
    },
    Run {
        priority: i32,
        overdraft: bool,
    },
    Stop {
        since: Seq,
    },
}

#[derive(Clone, Default, PartialEq)]
struct Kin {
    family: Option<(Name, OwnerKind)>,
    gang: Option<Name>,
    parent: Option<PodId>,
    role: Role,
}

/// A pod's part among the replicas of its owner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    Waiting {
        index: Option<u32>,
        revision: u64,
    },
    /// Placed or running, and charged.
    Holding,
    /// Counted by its owner, but without quota to pass on.
    Present,
    #[default]
    Departed,
}

impl State {
    /// Call after any change to a pod. Whatever depends on the pod is marked for another look.
    pub fn relink(&mut self, id: PodId) {
        let pod = &mut self.pods[id];
        let condition = (
            pod.fact.gated,
            pod.fact.readiness == Readiness::Ready,
            pod.fact.phase,
        );
        let condition_changed = std::mem::replace(&mut pod.links.condition, condition) != condition;
        let former_parent = pod.links.kin.parent;
        let was_running = matches!(
            &pod.links.quota,
            Some(QuotaLink {
                standing: Standing::Run { .. },
                ..
            })
        );
        let is_running = pod.stage == Stage::Running;

        let kin_changed = self.relink_kin(id);
        let quota_changed = self.relink_quota(id);
        self.relink_deadline(id);
        if !(kin_changed || quota_changed || condition_changed) {
            return;
        }

        self.revision += 1;
        let pod = &self.pods[id];
        self.work.gangs.extend(pod.links.kin.gang.clone());
        if let Some(link) = &pod.links.quota {
            self.work.trees.insert(self.queues[link.queue].root);
        }
        // A parent's ledgers depend on whether a child waits; a child's on whether the parent runs.
        let mut relatives: Vec<PodId> = former_parent
            .into_iter()
            .chain(pod.links.kin.parent)
            .collect();
        if was_running != is_running {
            relatives.extend(self.children_of(id));
            self.work
                .pods
                .extend(self.children_of(id).collect::<Vec<_>>());
        }
        for relative in relatives {
            if self
                .pods
                .get(relative)
                .is_some_and(|pod| pod.links.quota.is_some())
            {
                self.relink_quota(relative);
            }
        }
    }

    fn relink_kin(&mut self, id: PodId) -> bool {
        let pod = &self.pods[id];
        let identity = pod.identity.as_ref().filter(|_| !pod.gone);
        let kin = identity.map_or_else(Kin::default, |identity| Kin {
            family: identity.kind.map(|kind| (identity.owner.clone(), kind)),
            gang: identity.gang.clone(),
            parent: identity.parent,
            role: match pod.stage {
                _ if pod.departed => Role::Departed,
                Stage::Parked(_) | Stage::InLine => Role::Waiting {
                    index: pod.fact.index,
                    revision: identity.revision,
                },
                Stage::Placed(_) | Stage::Running if pod.assignment().is_some() => Role::Holding,
                _ => Role::Present,
            },
        });
        if kin == pod.links.kin {
            return false;
        }
        let old = std::mem::replace(&mut self.pods[id].links.kin, kin.clone());
        for (kin, present) in [(old, false), (kin, true)] {
            if let Some((owner, kind)) = kin.family {
                let family = self.families.entry(owner.clone()).or_default();
                family.file(id, kind, kin.role, present);
                self.work.families.insert(owner);
            }
            if let Some(key) = kin.gang {
                set(
                    &mut self.gangs.entry(key.clone()).or_default().members,
                    id,
                    present,
                );
                self.work.gangs.insert(key);
            }
            if let Some(parent) = kin.parent {
                set(&mut self.children, (parent, id), present);
            }
        }
        true
    }

    fn relink_quota(&mut self, id: PodId) -> bool {
        let link = self.quota_link(id);
        if link == self.pods[id].links.quota {
            return false;
        }
        let old = std::mem::replace(&mut self.pods[id].links.quota, link.clone());
        if let Some(old) = &old {
            self.file(id, old, false);
        }
        if let Some(link) = link {
            self.file(id, &link, true);
            let settled =
                old.filter(|old| old.queue == link.queue && old.ledgers.contains(Ledger::Settled));
            let grew = match settled {
                Some(old) => link.charge.exceeds(&old.charge),
                // A place is only ever taken after a fit check.
                None => matches!(link.standing, Standing::Run { .. }),
            };
            self.queues.tree_mut(link.queue).unchecked |=
                grew && link.ledgers.contains(Ledger::Settled);
        }
        true
    }

    fn quota_link(&mut self, id: PodId) -> Option<QuotaLink> {
        let pod = &self.pods[id];
        let queue = pod.queue?;
        let rank = pod.rank(id);
        let standing = match pod.stage {
            Stage::New | Stage::Parked(_) | Stage::Over => return None,
            Stage::InLine => {
                let gang = pod.gang().and_then(|key| self.gangs.get(key));
                if gang.is_some_and(|gang| gang.ready.first() != Some(&id)) {
                    return None;
                }
                let alike = Class::Alike {
                    demand: pod.demand.number,
                    priority: pod.priority,
                };
                let has_room = self.parent_with_room(id).is_some();
                Standing::Line {
                    class: if gang.is_some() || pod.parent().is_some() {
                        Class::Alone(id)
                    } else {
                        alike
                    },
                    rank,
                    favoured: gang.map_or(has_room, |gang| gang.partly_running),
                }
            }
            Stage::Placed(since) => Standing::Place { since, rank },
            Stage::Running => Standing::Run {
                priority: pod.priority,
                overdraft: pod
                    .grant
                    .as_ref()
                    .is_some_and(|grant| grant.overdraft.is_some()),
            },
            Stage::Stopping(since) => Standing::Stop { since },
        };
        let (charge, ledgers) = self.posting(id, queue);
        let charge = match &self.pods[id].links.quota {
            Some(link) if *link.charge == charge => link.charge.clone(),
            _ => self.charges.intern(Arc::new(charge)),
        };
        Some(QuotaLink {
            queue,
            standing,
            charge,
            ledgers,
        })
    }

    fn file(&mut self, id: PodId, link: &QuotaLink, present: bool) {
        if present {
            self.forest.post(link.queue, &link.charge, link.ledgers);
        } else {
            self.forest.unpost(link.queue, &link.charge, link.ledgers);
        }
        let queue = &mut self.queues[link.queue];
        self.work.trees.insert(queue.root);
        match link.standing {
            Standing::Line {
                class,
                rank,
                favoured,
            } => {
                if present {
                    queue.line.insert(class, rank);
                } else {
                    queue.line.remove(class, rank);
                }
                queue.stall = Stall::Unexamined;
                let has_line = !queue.line.is_empty();
                let tree = self.queues.tree_mut(link.queue);
                set(&mut tree.queues_with_line, link.queue, has_line);
                set(&mut tree.favoured, id, present && favoured);
            }
            Standing::Place { since, rank } => {
                let holding = Holding::idle(rank.priority.0, Holder::Pod(id));
                set(&mut queue.placed, rank, present);
                self.queues.file_holding(link.queue, holding, present);
                set(
                    &mut self.queues.tree_mut(link.queue).places,
                    (since, id),
                    present,
                );
            }
            Standing::Run {
                priority,
                overdraft,
            } => {
                let holding = Holding::running(priority, id);
                self.queues.file_holding(link.queue, holding, present);
                set(
                    &mut self.queues.tree_mut(link.queue).overdrafts,
                    id,
                    present && overdraft,
                );
            }
            Standing::Stop { since } => {
                let guarded = present && link.ledgers.contains(Ledger::Guarded);
                set(
                    &mut self.queues.tree_mut(link.queue).guarded,
                    (since, id),
                    guarded,
                );
            }
        }
    }

    fn relink_deadline(&mut self, id: PodId) {
        let deadline = self.deadline(id);
        let old = std::mem::replace(&mut self.pods[id].links.deadline, deadline);
        if old != deadline {
            self.timers.reset(Timer::Pod(id), old, deadline);
        }
    }
}

fn set<T: Ord>(set: &mut std::collections::BTreeSet<T>, value: T, present: bool) {
    if present {
        set.insert(value);
    } else {
        set.remove(&value);
    }
}

impl Links {
    /// Whether the pod had its gate when it was last filed.
    pub(super) fn shows_gate(&self) -> bool {
        self.condition.0
    }
}
