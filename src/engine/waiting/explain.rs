//! Puts a verdict into words and numbers. It asks the same code that decides.

use super::{Reason, Wait};
use crate::api::{Quantity, names};
use crate::engine::State;
use crate::engine::admission::{Block, Verdict};
use crate::engine::pods::{Mismatch, PodId, Stage};
use crate::engine::preemption::Hindrance;
use crate::engine::quota::{Charge, Ledger, NodeId, Pair};
use crate::engine::spec::{Reclaim, RolloutPolicy, Within};

fn quantity(millis: i128) -> Quantity {
    Quantity::from_millis(millis)
}

impl State {
    /// `None` for a pod that does not wait, or is about to be released.
    pub fn explain(&mut self, id: PodId) -> Option<Wait> {
        let pod = &self.pods[id];
        let queue = match &pod.stage {
            Stage::Parked(wait) => return Some((**wait).clone()),
            Stage::Placed(_) => return Some(self.explain_place(id, pod.queue?)),
            Stage::InLine => pod.queue?,
            _ => return None,
        };
        let mut leader = id;
        if let Some(gang) = pod.gang().and_then(|key| self.gangs.get(key)) {
            if !gang.ready.contains(&id) {
                return gang.wait.clone();
            }
            leader = gang.ready[0];
        }
        let block = match self.assess_in_turn(leader, queue) {
            Verdict::Blocked(block) if block.is_permanent() => block,
            _ if self.is_behind_strict_head(leader, queue) => {
                let (name, needs) = (&self.queues[queue].name, self.list_demand(id, queue));
                let text = format!(
                    "needs {needs}, behind an earlier pod in ClusterQueue {name}, which is StrictFIFO"
                );
                return Some(Wait::new(Reason::BehindEarlierPod, text));
            }
            Verdict::Blocked(block) => block,
            Verdict::Fits(_) => Block::Deferred,
            // The search is greedy, so a pod can have a plan that the first of its class lacks.
            Verdict::Preempts(offer, _) => Block::Short {
                charge: offer.charge,
                hindrance: Hindrance::default(),
            },
        };
        Some(self.explain_block(leader, queue, &block))
    }

    fn is_behind_strict_head(&self, id: PodId, queue: NodeId) -> bool {
        let queue = &self.queues[queue];
        queue.spec.strict_fifo && queue.halted_by.is_some_and(|head| head != id)
    }

    fn explain_place(&self, id: PodId, queue: NodeId) -> Wait {
        let pod = &self.pods[id];
        let (name, needs) = (&self.queues[queue].name, self.list_demand(id, queue));
        let mut text = format!(
            "{needs} is set aside in ClusterQueue {name}, and the pod starts when stopping pods have ended"
        );
        if let Some(entry) = pod.claim.and_then(|claim| self.records.get(claim)) {
            let record = &entry.record.name;
            text += &match entry.save_error.as_ref().filter(|_| !entry.saved) {
                Some(error) => {
                    format!("; nobody is evicted until Preemption {record} can be written: {error}")
                }
                None => format!("; see Preemption {record}"),
            };
        }
        Wait::new(Reason::AwaitingStoppingPods, text)
    }

    fn explain_block(&self, id: PodId, queue: NodeId, block: &Block) -> Wait {
        let name = &self.queues[queue].name;
        match block {
            Block::NotCovered(resource) => {
                let text = format!(
                    "the pod requests {resource}, which ClusterQueue {name} does not cover; add it to spec.resourceGroups or use another queue"
                );
                Wait::new(Reason::ResourceNotCovered, text)
            }
            Block::NoFlavor { group, pod } => self.explain_flavors(*pod, queue, *group),
            Block::TooLarge(charge) => {
                let potential = |pair| self.forest.potential(queue, pair);
                let parts = charge
                    .iter()
                    .filter(|(pair, amount)| *amount > potential(*pair))
                    .map(|(pair, amount)| {
                        let (needs, most) = (self.amount(pair, amount), quantity(potential(pair)));
                        format!(
                            "needs {needs}, and ClusterQueue {name} can never give more than {most}"
                        )
                    });
                Wait::new(
                    Reason::ExceedsMaximumQuota,
                    format!("{}; ask for less or raise the quota", join(parts)),
                )
            }
            Block::NominalOnly(charge) => {
                let over = self.forest.overshoot(queue, charge, Ledger::Pinned);
                let parts = over.iter().map(|(pair, _)| {
                    let (used, nominal) = (
                        self.forest.used(queue, pair, Ledger::Pinned),
                        self.forest.quota(queue, pair),
                    );
                    format!(
                        "needs {}, and such pods use {} of {}",
                        self.amount(pair, charge.get(pair)),
                        quantity(used),
                        quantity(nominal)
                    )
                });
                let annotation = names::PREEMPTIBLE_ANNOTATION;
                let text = format!(
                    "pods with {annotation}=false may use only the nominal quota of ClusterQueue {name}: {}",
                    join(parts)
                );
                Wait::new(Reason::NominalQuotaOnly, text)
            }
            Block::Behind(earlier) => {
                let (needs, held_in) = (
                    self.list_demand(id, queue),
                    self.pods.get(*earlier).and_then(|pod| pod.queue),
                );
                let held_in = held_in.map_or(name, |queue| &self.queues[queue].name);
                let text = format!(
                    "needs {needs}, but free quota is being collected for an earlier pod in ClusterQueue {held_in}"
                );
                Wait::new(Reason::BehindEarlierPod, text)
            }
            Block::Deferred => {
                let text = format!(
                    "needs {}, and waits for a release or preemption that is under way",
                    self.list_demand(id, queue)
                );
                Wait::new(Reason::AwaitingStoppingPods, text)
            }
            Block::Short { charge, hindrance } => {
                self.explain_shortage(id, queue, charge, hindrance)
            }
        }
    }

    fn explain_flavors(&self, id: PodId, queue: NodeId, group: usize) -> Wait {
        let queue = &self.queues[queue];
        let parts = queue.groups[group].flavors.iter().take(8).map(|entry| {
            let flavor = &entry.name;
            match self.pods[id].demand.mismatch(&entry.flavor) {
                Some(Mismatch::Taint(key)) => {
                    format!("{flavor} has the taint {key}, which the pod does not tolerate")
                }
                Some(Mismatch::Label(key)) => {
                    format!("{flavor} has another {key} than the pod's nodeSelector")
                }
                Some(Mismatch::Affinity) => {
                    format!("{flavor} does not satisfy the pod's node affinity")
                }
                None => format!("{flavor} contradicts the node labels of the pod's other flavor"),
            }
        });
        Wait::new(
            Reason::NoMatchingFlavor,
            format!(
                "no flavor of ClusterQueue {} suits the pod: {}",
                queue.name,
                join(parts)
            ),
        )
    }

    fn explain_shortage(
        &self,
        id: PodId,
        queue: NodeId,
        charge: &Charge,
        hindrance: &Hindrance,
    ) -> Wait {
        let short = self.forest.shortfall(queue, charge, Ledger::Settled);
        let figures = join(
            short
                .iter()
                .map(|(pair, _)| self.shortage(queue, pair, charge.get(pair))),
        );
        let refusal = hindrance.refused.first().and_then(|id| {
            Some((
                self.pods[*id].reference(),
                self.pods[*id].standing_refusal()?,
            ))
        });
        let spec = &self.queues[queue].spec;
        let (reason, advice) = if let Some((namespace, budget)) = &hindrance.budget {
            let patience = self.settings.budget_patience.as_secs();
            let limit = if hindrance.owed {
                format!(", for at most {patience} s")
            } else {
                String::new()
            };
            (
                Reason::BlockedByBudget,
                format!(
                    "PodDisruptionBudget {namespace}/{budget} protects the pods that would make room{limit}"
                ),
            )
        } else if let Some((pod, refusal)) = refusal {
            (
                Reason::BlockedByBudget,
                format!("the eviction of pod {pod} was refused: {}", refusal.message),
            )
        } else if self.blocks_rollout(id) {
            (Reason::RolloutDeadlock, rollout_advice(spec.rollout))
        } else if self.blocks_parent(id, queue, charge) {
            let annotation = names::RESERVE_ANNOTATION;
            (
                Reason::ParentDeadlock,
                format!(
                    "the quota is held by parents that wait for their children, or by pods that never end; annotate the parents with {annotation} or raise the quota"
                ),
            )
        } else if hindrance.chain {
            (
                Reason::NoPayback,
                "this replica was preempted, and does not evict the workloads that led to that"
                    .into(),
            )
        } else if spec.preemption.within == Within::Never
            && spec.preemption.reclaim == Reclaim::Never
        {
            (
                Reason::InsufficientQuota,
                "the queue's policies allow no preemption".into(),
            )
        } else {
            (
                Reason::InsufficientQuota,
                "the pods that it may preempt would not make enough room".into(),
            )
        };
        Wait::new(reason, format!("{figures}; {advice}"))
    }

    fn blocks_parent(&self, id: PodId, queue: NodeId, charge: &Charge) -> bool {
        let parent = self.pods[id]
            .parent()
            .and_then(|parent| self.pods.get(parent));
        parent.is_some_and(|parent| parent.stage == Stage::Running)
            && !self.forest.fits(queue, charge, Ledger::Lasting)
    }

    fn shortage(&self, queue: NodeId, pair: Pair, amount: i128) -> String {
        let forest = &self.forest;
        let node = forest.bottleneck(queue, pair, Ledger::Settled);
        let kind = if node == queue {
            "ClusterQueue"
        } else {
            "Cohort"
        };
        let borrowable = forest.parent(node).and(forest.borrowing_limit(node, pair));
        format!(
            "needs {}, and {} is available ({kind} {} uses {} of {})",
            self.amount(pair, amount),
            quantity(forest.available(queue, pair, Ledger::Settled)),
            forest.name(node),
            quantity(forest.used(node, pair, Ledger::Settled)),
            quantity(forest.quota(node, pair) + borrowable.unwrap_or(0)),
        )
    }

    fn amount(&self, pair: Pair, amount: i128) -> String {
        format!(
            "{} {} in flavor {}",
            quantity(amount),
            self.pairs.resource(pair),
            self.pairs.flavor(pair)
        )
    }

    fn list_demand(&self, id: PodId, queue: NodeId) -> String {
        let covered = self.pods[id]
            .demand
            .total
            .iter()
            .filter(|(name, _)| self.queues[queue].group_of(name).is_some());
        let parts: Vec<String> = covered
            .map(|(name, amount)| format!("{amount} {name}"))
            .collect();
        if parts.is_empty() {
            "no quota".into()
        } else {
            parts.join(" and ")
        }
    }
}

fn rollout_advice(policy: RolloutPolicy) -> String {
    let annotation = names::ROLLOUT_ANNOTATION;
    let ways =
        "raise the quota by one replica, or set the Deployment's maxUnavailable to 1 or more";
    let deadlock = "the Deployment removes no old replica until this pod runs";
    match policy {
        RolloutPolicy::Wait => format!(
            "{deadlock}; {ways}, or annotate the ClusterQueue with {annotation}=Swap or {annotation}=Overdraft"
        ),
        RolloutPolicy::Swap => format!(
            "{deadlock}; a swap needs the new replicas so far to be ready, and an old one that may be evicted and frees enough; otherwise {ways}"
        ),
        RolloutPolicy::Overdraft => format!(
            "{deadlock}; an overdraft covers maxSurge preemptible pods up to the size of an old replica, and is not renewed once it has expired; otherwise {ways}"
        ),
    }
}

fn join(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join("; ")
}
