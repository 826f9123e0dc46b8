//! Puts a verdict into words and numbers. It asks the same code that decides.

use std::time::Duration;

use super::drain::{name_budget, stalled_drain};
use super::members::further_sets;
use crate::api::{Problem, Quantity, names};
use crate::engine::books::Position;
use crate::engine::claims::Claims;
use crate::engine::ids::{MemberId, NodeId};
use crate::engine::model::Model;
use crate::engine::policy::assess::{assess, over_nominal};
use crate::engine::policy::preemption::Obstacles;
use crate::engine::policy::preemption::size::MAX_RECORD_BYTES;
use crate::engine::policy::{Ask, Block, Mode, Progress, Verdict, View, rollouts, route};
use crate::engine::quota::{Charge, Pair};
use crate::engine::reason::{Reason, Wait};
use crate::engine::roster::{Mismatch, Spending, Tie};
use crate::engine::spec::{Reclaim, RolloutPolicy, Within};

fn quantity(millis: i128) -> Quantity {
    Quantity::from_millis(millis)
}

/// `None` for a member that does not wait, or is about to be released.
pub fn explain(model: &Model, claims: &Claims, id: MemberId) -> Option<Wait> {
    let entry = &model.books[id];
    if let Position::Parked(wait) = &entry.position {
        let mut wait = (**wait).clone();
        if wait.reason == Reason::QueueInactive {
            let drain = entry
                .queue
                .and_then(|queue| stalled_drain(model, queue, Some(model.roster[id].namespace())));
            wait.problem = wait.problem.before(drain.unwrap_or_default());
        }
        return Some(wait);
    }
    let queue = entry.queue.filter(|_| entry.position.is_waiting())?;
    let (view, queue) = (&View::new(model, claims, queue.tree)?, queue.node);
    if entry.position.is_placed() {
        return Some(explain_place(view, claims, id, queue));
    }
    let workload = model.roster.workload(id);
    if workload.quorum().is_empty() {
        return workload.lineup()?.wait.clone();
    }
    let ask = Ask::new(view, id, queue, Mode::InTurn);
    let halted_by = view.books.notes().halted_by(queue);
    let block = match assess(view, &ask) {
        Verdict::Blocked(block) if !block.halts_line() => block,
        _ if halted_by.is_some_and(|head| head != ask.leader) => {
            let (name, needs) = (&view.queue(queue).name, list_demand(view, id, queue));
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
            obstacles: Obstacles::default(),
        },
    };
    Some(Wait {
        is_endless: block.is_permanent(),
        ..explain_block(view, ask.leader, queue, &block)
    })
}

fn explain_place(view: &View, claims: &Claims, id: MemberId, queue: NodeId) -> Wait {
    let (name, needs) = (&view.queue(queue).name, list_demand(view, id, queue));
    let mut text = format!(
        "{needs} is set aside in ClusterQueue {name}, and the {} starts when stopping pods have ended",
        view.model.roster[id].reference().noun()
    );
    let claim = view.model.books[id]
        .position
        .claim()
        .filter(|claim| claims.is_open(*claim));
    if let Some((record, error)) = claims.unsaved(view.model, view.id, claim) {
        text += &format!("; nobody is evicted until Preemption {record} can be written: {error}");
    } else if let Some(record) = claim.and_then(|claim| claims.record(claim)) {
        text += &format!("; see Preemption {}", record.name);
    }
    Wait::new(Reason::AwaitingStoppingPods, text)
}

fn explain_block(view: &View, id: MemberId, queue: NodeId, block: &Block) -> Wait {
    let name = &view.queue(queue).name;
    match block {
        Block::NotCovered(resource) => {
            let text = Problem::new(
                format!("the pod requests {resource}, which ClusterQueue {name} does not cover"),
                "add it to spec.resourceGroups or use another queue",
            );
            Wait::new(Reason::ResourceNotCovered, text)
        }
        Block::NoFlavor { group, member } => explain_flavors(view, *member, queue, *group),
        Block::TooLarge(charge) => {
            let potential = |pair| view.tree.limits().potential(queue, pair);
            let parts = charge
                .iter()
                .filter(|(pair, amount)| *amount > potential(*pair))
                .map(|(pair, amount)| {
                    let (needs, most) = (describe(view, pair, amount), quantity(potential(pair)));
                    format!(
                        "needs {needs}, and ClusterQueue {name} can never give more than {most}"
                    )
                });
            let mut text = Problem::new(join(parts), "ask for less or raise the quota");
            let roster = &view.model.roster;
            if roster.head(id).is_some() {
                text = text.before(format!(
                    ", or admit its pods one by one with the annotation {}=false",
                    names::GANG_ANNOTATION
                ));
            } else if roster[id].pods() > 1
                || (roster.job_member(id).is_some() && roster.workload(id).quorum().len() > 1)
            {
                let (least, gang) = (names::MIN_PARALLELISM_ANNOTATION, names::GANG_ANNOTATION);
                text = text.before(format!(
                    ", or let the Job start in part with the annotation {least} or {gang}=false"
                ));
            }
            Wait::new(Reason::ExceedsMaximumQuota, text)
        }
        Block::AboveNominal(charge) => {
            let nominal = |pair| view.tree.limits().quota(queue, pair);
            let above = charge
                .iter()
                .filter(|(pair, amount)| *amount > nominal(*pair));
            let parts = above.map(|(pair, amount)| {
                format!(
                    "needs {} and can never have more than {}",
                    describe(view, pair, amount),
                    quantity(nominal(pair))
                )
            });
            let annotation = names::PREEMPTIBLE_ANNOTATION;
            let text = Problem::new(
                format!(
                    "pods with {annotation}=false may use only the nominal quota of ClusterQueue {name}: {}",
                    join(parts)
                ),
                format!("remove the annotation {annotation}, or raise the queue's nominalQuota"),
            );
            Wait::new(Reason::NominalQuotaOnly, text)
        }
        Block::NominalOnly(charge) => {
            let over = over_nominal(view, queue, charge);
            let parts = over.iter().map(|(pair, _)| {
                let (used, nominal) = (
                    view.books.queue(queue).pinned().get(pair),
                    view.tree.limits().quota(queue, pair),
                );
                format!(
                    "needs {}, and such pods use {} of {}",
                    describe(view, pair, charge.get(pair)),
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
                list_demand(view, id, queue),
                view.node(view.model.books[*earlier].queue),
            );
            let held_in = held_in.map_or(name, |queue| &view.queue(queue).name);
            let text = format!(
                "needs {needs}, but free quota is being collected for an earlier pod in ClusterQueue {held_in}"
            );
            Wait::new(Reason::BehindEarlierPod, text)
        }
        Block::Deferred => {
            let text = format!(
                "needs {}, and waits for a release or preemption that is under way",
                list_demand(view, id, queue)
            );
            Wait::new(Reason::AwaitingStoppingPods, text)
        }
        Block::Spent(spent) => {
            let way_out = format!("wait, or have {} raised", names::ALLOWANCE_ANNOTATION);
            Wait::new(Reason::AllowanceSpent, Problem::new(spent, way_out))
        }
        Block::Short { charge, obstacles } => explain_shortage(view, id, queue, charge, obstacles),
    }
}

fn explain_flavors(view: &View, id: MemberId, queue: NodeId, group: usize) -> Wait {
    let queue = &view.queue(queue);
    let parts = queue.groups[group].flavors.iter().take(8).map(|entry| {
        let flavor = &entry.name;
        match view.model.roster[id].demand().mismatch(entry) {
            Some(Mismatch::Taint(key)) => {
                format!("{flavor} has the taint {key}, which the pod does not tolerate")
            }
            Some(Mismatch::Label(key)) => {
                format!("{flavor} has another {key} than the pod's nodeSelector")
            }
            Some(Mismatch::Affinity) => {
                format!("{flavor} does not satisfy the pod's node affinity")
            }
            Some(Mismatch::Tie(Tie::Node)) => {
                format!("{flavor} does not have the node that the pod is pinned to")
            }
            Some(Mismatch::Tie(Tie::Volume)) => {
                format!("{flavor} has no node that reaches the pod's volume")
            }
            Some(Mismatch::Tie(Tie::Device)) => {
                format!("{flavor} has no node that reaches the pod's device")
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
    view: &View,
    id: MemberId,
    queue: NodeId,
    charge: &Charge,
    obstacles: &Obstacles,
) -> Wait {
    let short = view.settled.shortfall(queue, charge);
    let figures = join(
        short
            .iter()
            .map(|(pair, _)| shortage(view, queue, pair, charge.get(pair))),
    );
    let (reason, cause) = obstacle(view, id, queue, charge, obstacles);
    Wait::new(reason, cause.after(format!("{figures}; ")))
}

/// Why preemption does not help. It names nothing in another namespace, since tenants read it.
fn obstacle(
    view: &View,
    id: MemberId,
    queue: NodeId,
    charge: &Charge,
    obstacles: &Obstacles,
) -> (Reason, Problem) {
    let (roster, spec) = (&view.model.roster, &view.queue(queue).spec);
    let own_namespace = roster[id].namespace();
    let refused = obstacles.refused.first().map(|id| &roster[*id]);
    let refused = refused.and_then(|pod| Some((pod, pod.standing_refusal()?)));
    if let Some(until) = obstacles.too_young_until {
        let (annotation, second) = (names::MIN_RUN_TIME_ANNOTATION, Duration::from_secs(1));
        let until = (until + second).floor(second);
        let text = format!("{annotation} protects the pods that would make room until {until}");
        (Reason::AwaitingMinRunTime, text.into())
    } else if let Some((namespace, budget)) = &obstacles.budget {
        let budget = name_budget(namespace, budget, Some(own_namespace));
        let mut text = format!("{budget} protects the pods that would make room");
        if obstacles.owed {
            text += &format!(
                ", for at most {} s",
                view.model.settings.budget_patience.as_secs()
            );
        }
        (Reason::BlockedByBudget, text.into())
    } else if let Some((pod, refusal)) = refused {
        let text = match pod.namespace() == own_namespace {
            true => format!(
                "the eviction of pod {} was refused: {}",
                pod.reference(),
                refusal.message
            ),
            false => {
                "the eviction of a pod in another namespace was refused, as podgate's log shows"
                    .into()
            }
        };
        (Reason::BlockedByBudget, text.into())
    } else if rollouts::blocks_rollout(view.model, id) {
        let budget = (spec.rollout == RolloutPolicy::Swap)
            .then(|| rollouts::budget_in_the_way(view, id, queue));
        let problem = budget.flatten().map(|Spending { namespace, name, .. }| Problem::new(
            format!("PodDisruptionBudget {namespace}/{name} allows no old replica to be swapped, since it counts the pods that wait as unavailable"),
            "give it minAvailable in place of maxUnavailable, or raise the quota by one replica",
        ));
        (
            Reason::RolloutDeadlock,
            problem.unwrap_or_else(|| rollout_deadlock(spec.rollout)),
        )
    } else if blocks_parent(view, id, queue, charge) {
        let what =
            "the quota is held by parents that wait for their children, or by pods that never end";
        let way_out = format!(
            "annotate the parents with {} or raise the quota",
            names::RESERVE_ANNOTATION
        );
        (Reason::ParentDeadlock, Problem::new(what, way_out))
    } else if let Some(displacer) = obstacles.displacer {
        let name = &view.queue(displacer).name;
        let text = format!(
            "preemption would make room, but ClusterQueue {name} would then take it back, so nobody is evicted"
        );
        (Reason::WouldBeDisplaced, text.into())
    } else if obstacles.unrecordable {
        let what = format!(
            "the record of its preemption would take over {} KiB",
            MAX_RECORD_BYTES >> 10
        );
        (
            Reason::InsufficientQuota,
            Problem::new(what, "use a smaller gang, or shorter names"),
        )
    } else if obstacles.chain {
        let text = "this replica was preempted, and does not evict the workloads that led to that";
        (Reason::NoPayback, text.into())
    } else {
        let text = if route::never_evicts(view.model, id) {
            "its preemptionPolicy is Never, so it evicts nobody"
        } else if spec.preemption.within == Within::Never
            && spec.preemption.reclaim == Reclaim::Never
        {
            "the queue's policies allow no preemption"
        } else {
            "the pods that it may preempt would not make enough room"
        };
        (Reason::InsufficientQuota, text.into())
    }
}

fn blocks_parent(view: &View, id: MemberId, queue: NodeId, charge: &Charge) -> bool {
    let (roster, books) = (&view.model.roster, &view.model.books);
    // A parent that has one such child at work, as a Spark driver may, is not stuck.
    let is_alike = |other: MemberId| {
        books[other].position.is_running() && roster[other].demand().own == roster[id].demand().own
    };
    let is_stuck = |parent: MemberId| {
        books[parent].position.is_running() && !roster.children_of(parent).any(is_alike)
    };
    roster[id].parent().is_some_and(is_stuck) && !view.lasting().fits(queue, charge)
}

fn shortage(view: &View, queue: NodeId, pair: Pair, amount: i128) -> String {
    let (settled, limits) = (&view.settled, view.tree.limits());
    let node = settled.bottleneck(queue, pair);
    let kind = if node == queue {
        "ClusterQueue"
    } else {
        "Cohort"
    };
    let borrowable = limits.parent(node).and(limits.borrowing_limit(node, pair));
    format!(
        "needs {}, and {} is available ({kind} {} uses {} of {})",
        describe(view, pair, amount),
        quantity(settled.available(queue, pair)),
        limits.name(node),
        quantity(settled.used(node, pair)),
        quantity(limits.quota(node, pair) + borrowable.unwrap_or(0)),
    )
}

fn describe(view: &View, pair: Pair, amount: i128) -> String {
    format!(
        "{} {} in flavor {}",
        quantity(amount),
        view.model.config.pairs().resource(pair),
        view.model.config.pairs().flavor(pair)
    )
}

fn list_demand(view: &View, id: MemberId, queue: NodeId) -> String {
    let further = further_sets(view.model, id);
    let total = further.fold(view.model.roster[id].total(), |sum, set| {
        sum.plus(&set.total())
    });
    let covered = total
        .iter()
        .filter(|(name, _)| view.queue(queue).group_of(name).is_some());
    let parts: Vec<String> = covered
        .map(|(name, amount)| format!("{amount} {name}"))
        .collect();
    if parts.is_empty() {
        "no quota".into()
    } else {
        parts.join(" and ")
    }
}

fn rollout_deadlock(policy: RolloutPolicy) -> Problem {
    let annotation = names::ROLLOUT_ANNOTATION;
    let ways =
        "raise the quota by one replica, or set the Deployment's maxUnavailable to 1 or more";
    let deadlock = "the Deployment removes no old replica until this pod runs";
    let condition = match policy {
        RolloutPolicy::Wait => {
            let more = format!(
                "annotate the ClusterQueue with {annotation}=Swap or {annotation}=Overdraft"
            );
            return Problem::new(deadlock, format!("{ways}, or {more}"));
        }
        RolloutPolicy::Swap => {
            "a swap needs the new replicas so far to be ready, and an old one that may be evicted and frees enough"
        }
        RolloutPolicy::Overdraft => {
            "an overdraft covers maxSurge preemptible pods up to the size of an old replica, and is not renewed once it has expired"
        }
    };
    Problem::new(
        format!("{deadlock}; {condition}"),
        format!("otherwise {ways}"),
    )
}

fn join(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join("; ")
}
