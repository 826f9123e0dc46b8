//! Judges each decision by what podgate had been told when it made it, so that no lag is an excuse.

use std::collections::BTreeMap;

use super::oracle::Oracle;
use super::time::Past;
use super::{Checker, edits, ensure, nodes, policies, turns};
use crate::api::Name;
use crate::engine::facts::{Fact, Pod, Readiness};
use crate::engine::journal::{Decision, Displaced};
use crate::sim::tests::fixtures::secs;
use crate::sim::{Event, Kind, Simulation};

fn find<'a>(sim: &'a Simulation, uid: &Name) -> Option<&'a Pod> {
    sim.pods().map(|(pod, _)| pod).find(|pod| pod.uid == *uid)
}

impl Checker {
    pub(super) fn check_decision(
        &mut self,
        sim: &Simulation,
        decision: &Decision,
    ) -> Result<(), String> {
        let mut oracle = Oracle::of(sim.driver.witness.told());
        for (queue, cohort) in &decision.deleted_queues {
            oracle.keep_deleted(queue, cohort.as_deref());
        }
        self.note_seats(decision, oracle.clone());
        for (holder, amounts) in &decision.holders {
            oracle.post(&holder.queue, amounts, 1);
        }
        let fair = sim.driver.settings.fair_sharing.as_deref();
        nodes::check_flavors(decision, &oracle)?;
        policies::check(decision, &oracle, fair)?;
        edits::check_heir(sim, decision, &oracle)?;
        let past = Past {
            checker: self,
            sim,
            oracle: &oracle,
        };
        past.check(decision)?;
        match decision.is_ahead {
            true => self.check_head_start(sim, decision)?,
            false => turns::check(decision, &past, fair.is_some())?,
        }
        self.check_budgets(sim, decision)?;
        let victims = decision.victims.iter().flat_map(|victim| &victim.members);
        self.judged.extend(victims.map(|member| member.uid.clone()));
        (self.claimants)
            .extend((!decision.victims.is_empty()).then(|| decision.claimant.uid.clone()));
        Ok(())
    }

    /// Only one whose quota was its own already need not wait: the successor of a replica, a new
    /// version, a member of a gang, a child, or a claimant that plans again.
    fn check_head_start(&self, sim: &Simulation, decision: &Decision) -> Result<(), String> {
        let uid = &decision.claimant.uid;
        let Some((pod, workload)) = sim.pods().find(|(pod, _)| pod.uid == *uid) else {
            return Ok(());
        };
        let mut own = sim
            .timeline()
            .iter()
            .filter(|entry| entry.workload == workload.name);
        let has_lost_a_pod = own.any(|entry| {
            !matches!(
                entry.event,
                Event::Created | Event::Waiting(_) | Event::Released(_)
            )
        });
        let has_cause = match workload.kind {
            Kind::Deployment { .. } | Kind::StatefulSet { .. } => {
                has_lost_a_pod || workload.version > 0 || self.changed.contains(&workload.name)
            }
            Kind::Job { .. } => true,
            Kind::Pod => false,
        };
        let has_relatives = pod.template.group.is_some() || pod.template.parent.is_some();
        ensure(
            has_cause || has_relatives || self.claimants.contains(uid) || self.was_edited(uid),
            || "it went ahead of the line without a cause".into(),
        )
    }

    /// The Eviction API enforces a budget, but a suspension and a deletion go around it.
    fn check_budgets(&self, sim: &Simulation, decision: &Decision) -> Result<(), String> {
        let (overriding, others): (Vec<&Displaced>, Vec<_>) = decision
            .victims
            .iter()
            .filter(|victim| victim.runs)
            .partition(|victim| victim.overrides_budget);
        let created_at = find(sim, &decision.claimant.uid)
            .map_or(decision.claimant.queued_at, |pod| pod.created_at);
        ensure(
            overriding.is_empty()
                || decision.at.since(created_at) >= sim.driver.settings.budget_patience,
            || "a budget gave way too soon".into(),
        )?;

        let pods = others
            .iter()
            .flat_map(|victim| &victim.members)
            .filter_map(|member| find(sim, &member.uid));
        let is_known_ready = |pod: &&Pod| {
            let released_at = pod.reservation.as_ref().map(|record| record.released_at);
            pod.readiness == Readiness::Ready
                && !self.watch_was_cut
                && released_at.is_some_and(|at| at + self.lag + secs(5) < decision.at)
        };
        let mut spent = BTreeMap::<&Name, u32>::new();
        for pod in pods.filter(is_known_ready) {
            for fact in sim.driver.witness.told() {
                if let Fact::Budget {
                    namespace,
                    name,
                    budget: Some(budget),
                } = fact
                    && *namespace == pod.template.namespace
                    && budget
                        .selector
                        .iter()
                        .any(|selector| selector.matches(&pod.template.labels))
                {
                    let spent = spent.entry(name).or_default();
                    *spent += 1;
                    ensure(*spent <= budget.allowed, || {
                        format!("the budget {name} does not allow it")
                    })?;
                }
            }
        }
        Ok(())
    }
}
