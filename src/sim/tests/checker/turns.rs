//! Whether it was a workload's turn: nobody who ranks before it could have had quota instead.

use std::cmp::Reverse;

use super::ensure;
use super::oracle::{Oracle, Share, pairs};
use super::time::Past;
use crate::engine::journal::{Amounts, Decision, Party, Waiter};
use crate::engine::spec::{Reclaim, Within};

fn rank(party: &Party) -> impl Ord + use<> {
    (Reverse(party.priority), party.queued_at, party.arrival)
}

struct Case<'a> {
    decision: &'a Decision,
    oracle: &'a Oracle<'a>,
    past: &'a Past<'a>,
}

pub fn check(decision: &Decision, past: &Past, is_fair: bool) -> Result<(), String> {
    let oracle = past.oracle;
    let (case, claimant) = (
        Case {
            decision,
            oracle,
            past,
        },
        &decision.claimant,
    );
    let is_strict = oracle.queues[&*claimant.queue].strict_fifo;
    // What the victims of a preemption leave over is theirs who wait, but only once it is over.
    let takes_free_quota = decision.victims.is_empty();
    for waiter in decision
        .waiters
        .iter()
        .filter(|waiter| !past.is_spent(&waiter.party.queue).1)
    {
        let other = &waiter.party;
        let goes_first = if other.queue == claimant.queue {
            case.is_before(other, claimant)
                && match is_strict {
                    true => (case.options(waiter, &oracle.idle(), false).iter())
                        .any(|amounts| case.has_node(waiter, amounts)),
                    false => takes_free_quota && !case.free_options(waiter).is_empty(),
                }
        } else {
            takes_free_quota
                && case.heads_its_line(other)
                && case.outranks_claimant(waiter, is_fair)
        };
        ensure(!goes_first, || format!("it was the turn of {}", other.uid))?;
    }
    Ok(())
}

impl Case<'_> {
    /// Whether the one surely comes before the other, in the queue that they share.
    fn is_before(&self, one: &Party, other: &Party) -> bool {
        if !self.oracle.is_usage_based(&one.queue) || one.local == other.local {
            return rank(one) < rank(other);
        }
        match self.oracle.queues[&*one.queue].preemption.within != Within::Never
            && one.priority != other.priority
        {
            true => one.priority > other.priority,
            false => self.past.is_lighter(self.decision, one, other),
        }
    }

    fn heads_its_line(&self, party: &Party) -> bool {
        let mut others = self.decision.waiters.iter().map(|waiter| &waiter.party);
        others.all(|other| {
            other.queue != party.queue || other.uid == party.uid || self.is_before(party, other)
        })
    }

    /// The ways in which the waiter fits. Pods that may not be preempted share the nominal quota.
    fn options(&self, waiter: &Waiter, state: &Oracle, beside_holders: bool) -> Vec<Amounts> {
        let queue = &*waiter.party.queue;
        let mut pinned = state.idle();
        for (holder, amounts) in &self.decision.holders {
            pinned.post(
                &holder.queue,
                amounts,
                (holder.never_preempt && beside_holders).into(),
            );
        }
        let pods = Vec::from_iter(
            waiter
                .pods
                .iter()
                .map(|(resources, template)| (resources.clone(), &**template)),
        );
        // Pods that differ get their flavors one kind after the other, which may miss a way.
        let are_alike = pods.iter().all(|pod| {
            (
                &pod.0,
                &pod.1.node_selector,
                &pod.1.node_affinity,
                &pod.1.volume_claims,
            ) == (
                &pods[0].0,
                &pods[0].1.node_selector,
                &pods[0].1.node_affinity,
                &pods[0].1.volume_claims,
            )
        });
        let mut options = state.options(queue, &pods);
        options.retain(|amounts| {
            are_alike
                && state.fits(queue, amounts)
                && (!waiter.party.never_preempt || pinned.within_nominal(queue, amounts))
        });
        options
    }

    fn has_node(&self, waiter: &Waiter, amounts: &Amounts) -> bool {
        self.oracle
            .has_flavors_for(&waiter.party.queue, &waiter.template)
            && (self.oracle).can_host(amounts, waiter.pods.iter().map(|pod| &*pod.1))
    }

    /// Those that it would take at once.
    fn free_options(&self, waiter: &Waiter) -> Vec<Amounts> {
        let queue = &*waiter.party.queue;
        let mut options = self.options(waiter, self.oracle, true);
        let spec = self.oracle.queues[queue];
        let has_choice = spec
            .resource_groups
            .iter()
            .any(|group| group.flavors.len() > 1);
        let may_rather_preempt = has_choice
            && (waiter.has_preference
                || spec.fungibility.stop_at_preemption
                || spec.fungibility.prefer_preemption);
        let borrows = options
            .iter()
            .any(|amounts| !self.oracle.within_nominal(queue, amounts));
        // Quota may be collected for one that was overtaken too long or whose victims are too
        // young, or for a strict line's head.
        let has_young_holder = self.past.has_young_holder(self.decision);
        let is_collected_for = |other: &Waiter| {
            let (other, theirs) = (&other.party, self.oracle.queues[&*other.party.queue]);
            let is_overdue =
                self.decision.at.since(other.queued_at) >= theirs.max_bypass.0 || has_young_holder;
            match &*other.queue == queue {
                true => {
                    is_overdue
                        && other.uid != waiter.party.uid
                        && !self.is_before(&waiter.party, other)
                }
                false => {
                    borrows
                        && (is_overdue
                            || (theirs.strict_fifo && theirs.preemption.reclaim != Reclaim::Any))
                }
            }
        };
        options.retain(|amounts| {
            let flavors = Vec::from_iter(
                amounts
                    .iter()
                    .filter_map(|entry| self.oracle.labels_of(&entry.0)),
            );
            self.has_node(waiter, amounts)
                && (flavors.is_empty() || !self.oracle.sites.are_disjoint(&flavors))
        });
        match may_rather_preempt || self.decision.waiters.iter().any(is_collected_for) {
            true => Vec::new(),
            false => options,
        }
    }

    /// Whichever flavors it would get. Shares are compared between the children of one cohort.
    fn outranks_claimant(&self, waiter: &Waiter, is_fair: bool) -> bool {
        let (claimant, other, oracle) = (&self.decision.claimant, &waiter.party, self.oracle);
        let standing = |party: &Party, amounts: &Amounts| -> (usize, Option<Share>) {
            let admitted = oracle.with(&party.queue, amounts, 1);
            let borrows = pairs(amounts).any(|(pair, _)| admitted.unused(&party.queue, pair) < 0);
            match is_fair {
                true => (borrows.into(), Some(admitted.share(&party.queue))),
                false => (oracle.borrow_height(&party.queue, amounts), None),
            }
        };
        if is_fair && oracle.parent(&other.queue) != oracle.parent(&claimant.queue) {
            return false;
        }
        let options = self.options(waiter, &oracle.idle(), false);
        let cohorts = [other, claimant]
            .into_iter()
            .flat_map(|party| oracle.path(&party.queue).into_iter().skip(1));
        let has_memory = cohorts
            .into_iter()
            .any(|cohort| oracle.is_usage_based(cohort));
        let is_better = |amounts| {
            let (theirs, ours) = (
                standing(other, amounts),
                standing(claimant, &self.decision.request),
            );
            match has_memory {
                true => theirs.0 < ours.0,
                false => (theirs, rank(other)) < (ours, rank(claimant)),
            }
        };
        !self.free_options(waiter).is_empty() && options.iter().all(is_better)
    }
}
