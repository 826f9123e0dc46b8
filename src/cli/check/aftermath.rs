//! What the queues, as they are or would be, mean for the pods that already run.

use super::finding::{Code, Finding};
use crate::api::{Problem, names};
use crate::cli::live::Snapshot;
use crate::cli::shared::ObjectId;
use crate::cli::shared::words::{amount, count};
use crate::engine::report::OverdraftReport;
use crate::engine::{Exposure, Hazard};

pub fn check(snapshot: &Snapshot) -> Vec<Finding> {
    let overdrafts = snapshot.survey.report.overdrafts.iter().map(of_overdraft);
    let exposures = snapshot.survey.exposures();
    overdrafts
        .chain(exposures.iter().map(of_exposure))
        .map(Finding::warning)
        .collect()
}

/// The findings of `after` that `before` lacks.
pub fn new_in(after: Vec<Finding>, before: &[Finding]) -> Vec<Finding> {
    let known = std::collections::BTreeSet::from_iter(before);
    after
        .into_iter()
        .filter(|finding| !known.contains(finding))
        .collect()
}

fn of_overdraft(overdraft: &OverdraftReport) -> Finding {
    let OverdraftReport {
        kind,
        name,
        flavor,
        resource,
        used,
        limit,
        debtors,
    } = overdraft;
    let text = Problem::new(
        format!(
            "running pods use {} {resource} in flavor {flavor}, and the limit is {}, so nothing new starts there. \
         The overdraft falls on ClusterQueue {}",
            amount(*used),
            amount(*limit),
            debtors.join(", ")
        ),
        "raise the quota, or scale down there",
    );
    Finding::new(Code::Overdrawn, Some(&ObjectId::new(kind, "", name)), &text)
}

fn of_exposure(
    Exposure {
        workload,
        hazard,
        pods,
    }: &Exposure,
) -> Finding {
    let pods = count(*pods as usize, "running pod");
    let restart = "restart the pods to move the charge";
    let (code, text) = match hazard {
        Hazard::Uncharged => (
            Code::Uncharged,
            Problem::new(
                format!("no queue is charged for its {pods}"),
                format!(
                    "create the LocalQueue {}, or the one that the label {} names",
                    names::DEFAULT_NAME,
                    names::QUEUE_LABEL
                ),
            ),
        ),
        Hazard::QueueDeleted(queue) => (
            Code::ChargedElsewhere,
            Problem::new(
                format!(
                    "the charge for its {pods} stays with the deleted ClusterQueue {queue}, as a loan that can be reclaimed"
                ),
                "keep the queue until they have ended",
            ),
        ),
        Hazard::Rerouted(queue, next) => (
            Code::ChargedElsewhere,
            Problem::new(
                format!(
                    "the charge for its {pods} stays with ClusterQueue {queue}, while new pods go to {next}"
                ),
                restart,
            ),
        ),
        Hazard::FlavorUnlisted { queue, flavor } => (
            Code::ChargedElsewhere,
            Problem::new(
                format!(
                    "the charge for its {pods} stays in flavor {flavor}, which ClusterQueue {queue} does not list, so the same nodes can be promised twice"
                ),
                restart,
            ),
        ),
        Hazard::CohortLeft { queue, cohort } => (
            Code::ChargedElsewhere,
            Problem::new(
                format!(
                    "the nodes of its {pods} stay in use, while ClusterQueue {queue} takes the charge out of Cohort {cohort}, which can promise them again"
                ),
                "lower that cohort's quota until the pods have been restarted",
            ),
        ),
        Hazard::NoReturn(cause) => (
            Code::ReplicasAtRisk,
            cause.clone().after(format!(
                "of its {pods}, one that is lost would not return: "
            )),
        ),
    };
    Finding::new(code, Some(&workload.into()), &text)
}
