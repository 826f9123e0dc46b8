//! Whether the queues' policies allowed a preemption, and whether it needed each victim. This
//! follows the meaning of the API's fields, and shares no code with the engine's rules.

use super::ensure;
use super::oracle::{Oracle, Pair, pairs};
use crate::api::preemption::Rule;
use crate::engine::journal::{Amounts, Decision, Displaced};
use crate::engine::settings::FairStrategy;
use crate::engine::spec::{Reclaim, RolloutPolicy, Within};

struct Case<'a> {
    decision: &'a Decision,
    before: &'a Oracle<'a>,
    after: Oracle<'a>,
    /// The part of the request that did not fit.
    contested: Amounts,
    fair: Option<&'a [FairStrategy]>,
}

/// `before` holds the usage at the time of the decision.
pub fn check(
    decision: &Decision,
    before: &Oracle,
    fair: Option<&[FairStrategy]>,
) -> Result<(), String> {
    let (queue, request) = (&*decision.claimant.queue, &decision.request);
    // A move may keep an overdraft as deep as it was, with the seats that the claimant took over.
    let before = &before.no_deeper_than(before.with(queue, &decision.inherited, 1).charges());
    let mut after = before.clone();
    for victim in &decision.victims {
        after.post(&victim.members[0].queue, &victim.frees, -1);
    }
    ensure(after.fits(queue, request), || "it does not fit".into())?;
    let mut contested = request.clone();
    contested
        .retain(|(flavor, resource, amount)| *amount > before.available(queue, (flavor, resource)));
    let case = Case {
        decision,
        before,
        after,
        contested,
        fair,
    };
    let mut state = before.clone();
    for victim in &decision.victims {
        let name = &victim.members[0].uid;
        (case
            .check_need(victim)
            .and_then(|()| case.check_right(victim, &state)))
        .map_err(|error| format!("victim {name}: {error}"))?;
        state.post(&victim.members[0].queue, &victim.frees, -1);
    }
    Ok(())
}

impl Case<'_> {
    fn ends_within_nominal(&self) -> bool {
        (self.after).within_nominal(&self.decision.claimant.queue, &self.decision.request)
    }

    /// A victim may also go only to bring the claimant's queue down to its nominal quota.
    fn check_need(&self, victim: &Displaced) -> Result<(), String> {
        let Decision {
            claimant, request, ..
        } = self.decision;
        let is_contested = |pair: Pair| pairs(&self.contested).any(|entry| entry.0 == pair);
        ensure(
            pairs(&victim.frees).any(|entry| is_contested(entry.0)),
            || "it has nothing that was lacking".into(),
        )?;
        let spared = self.after.with(&victim.members[0].queue, &victim.frees, 1);
        let needed = !spared.fits(&claimant.queue, request)
            || (self.ends_within_nominal() && !spared.within_nominal(&claimant.queue, request));
        ensure(needed, || "the others would have done".into())
    }

    /// `state` is without the victims that were chosen before.
    fn check_right(&self, victim: &Displaced, state: &Oracle) -> Result<(), String> {
        let claimant = &self.decision.claimant;
        let (own, theirs) = (
            self.before.queues[&*claimant.queue],
            &*victim.members[0].queue,
        );
        ensure(self.before.gives_way(theirs), || {
            "its queue is inactive".into()
        })?;
        ensure(
            victim.members.iter().all(|member| !member.never_preempt),
            || "it may not be preempted".into(),
        )?;
        ensure(
            !victim.overrides_budget || victim.rule == Rule::InCohortReclamation,
            || "its budget gave way to a borrower".into(),
        )?;
        let is_at_home = theirs == &*claimant.queue;
        if victim.rule == Rule::RolloutSwap {
            return ensure(is_at_home && own.rollout == RolloutPolicy::Swap, || {
                "the queue does not swap".into()
            });
        }
        ensure(self.may_preempt(), || {
            "the claimant must borrow, and may not preempt for that".into()
        })?;

        ensure(!self.decision.never_evicts, || {
            "the claimant's preemptionPolicy is Never".into()
        })?;

        let is_lower = victim
            .members
            .iter()
            .all(|member| member.priority < claimant.priority);
        if is_at_home {
            let is_newer = victim.members.iter().all(|member| {
                (-i64::from(member.priority), member.queued_at)
                    > (-i64::from(claimant.priority), claimant.queued_at)
            });
            let allowed = match own.preemption.within {
                Within::Never => false,
                Within::LowerPriority => is_lower,
                Within::LowerOrNewerEqualPriority => is_newer,
            };
            return ensure(allowed, || "withinClusterQueue does not allow it".into());
        }
        let allowed = match own.preemption.reclaim {
            Reclaim::Never => false,
            Reclaim::LowerPriority => is_lower,
            Reclaim::Any => true,
        };
        ensure(allowed, || "reclaimWithinCohort does not allow it".into())?;
        self.check_right_elsewhere(victim, state, is_lower)
    }

    fn may_preempt(&self) -> bool {
        let queue = &*self.decision.claimant.queue;
        let policy = self.before.queues[queue].preemption;
        let is_own = |(pair, amount)| {
            let covers = self.before.covers(queue, pair, amount);
            amount <= self.before.quota(queue, pair) || covers[..covers.len() - 1].contains(&true)
        };
        policy.borrow_threshold.is_some()
            || (self.fair.is_some() && policy.reclaim != Reclaim::Never)
            || pairs(&self.contested).all(is_own)
    }

    fn check_right_elsewhere(
        &self,
        victim: &Displaced,
        state: &Oracle,
        is_lower: bool,
    ) -> Result<(), String> {
        let Decision {
            claimant, request, ..
        } = self.decision;
        let (queue, their_queue) = (&*claimant.queue, &*victim.members[0].queue);
        // Each side's path, up to the cohort that they share.
        let (mut ours, mut theirs) = (state.path(queue), state.path(their_queue));
        while !ours.is_empty() && ours.last() == theirs.last() {
            _ = (ours.pop(), theirs.pop());
        }
        let borrows = |state: &Oracle, node| {
            pairs(&self.contested).any(|(pair, _)| state.unused(node, pair) < 0)
        };
        let borrows_at_all = |node| {
            state
                .all_pairs()
                .into_iter()
                .any(|pair| state.unused(node, pair) < 0)
        };
        let is_borrower = match self.fair {
            Some(_) => {
                borrows(self.before, their_queue) && theirs.iter().all(|node| borrows_at_all(node))
            }
            None => theirs.iter().all(|node| borrows(state, node)),
        };
        ensure(is_borrower, || "it was not borrowing".into())?;

        let Some(strategies) = self.fair else {
            let is_covered = |level: usize| {
                pairs(request).all(|(pair, amount)| self.before.covers(queue, pair, amount)[level])
            };
            let threshold = self.before.queues[queue].preemption.borrow_threshold;
            let yields = is_lower
                && threshold.is_some_and(|most| {
                    victim.members.iter().all(|member| member.priority <= most)
                });
            let allowed = (0..ours.len()).any(is_covered) || yields || self.ends_within_nominal();
            return ensure(allowed, || "it went for a borrower".into());
        };
        let (our_side, their_side) = (ours[ours.len() - 1], theirs[theirs.len() - 1]);
        let admitted = state.with(queue, request, 1);
        let is_fair = |strategy: &FairStrategy| match strategy {
            FairStrategy::LessThanOrEqualToFinalShare => {
                admitted.share(our_side)
                    <= admitted
                        .with(their_queue, &victim.frees, -1)
                        .share(their_side)
            }
            FairStrategy::LessThanInitialShare => {
                admitted.share(our_side) < admitted.share(their_side)
            }
        };
        ensure(
            state.within_nominal(queue, &self.contested) || strategies.iter().any(is_fair),
            || "its share was not higher".into(),
        )
    }
}
