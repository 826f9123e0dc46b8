//! Why a queue under `HoldAndDrain` still has pods.

use crate::api::Name;
use crate::api::preemption::Rule;
use crate::engine::ids::QueueId;
use crate::engine::model::Model;
use crate::engine::policy::limits;
use crate::engine::roster::Spending;

/// Each waiting pod of the queue asks, so the search is bounded.
const MAX_HOLDERS: usize = 32;

/// A clause to append to the queue's fault, if a disruption budget holds up its drain.
pub fn stalled_drain(model: &Model, queue: QueueId, reader: Option<&Name>) -> Option<String> {
    let holders = model.books.tree(queue.tree)?.queue(queue.node).holders();
    let due = (holders.up_to(i32::MAX).take(MAX_HOLDERS))
        .map(|holding| holding.member.0)
        .filter(|id| limits::expulsion(model, *id).is_some_and(|due| due.1 == Rule::QueueDrained));
    let mut spending =
        due.filter_map(|id| model.roster.budgets().spending(model.roster[id].fact()));
    let Spending {
        namespace, name, ..
    } = spending.find(|spending| spending.allowed == 0)?;
    let mut budget = name_budget(&namespace, &name, reader);
    budget[..1].make_ascii_uppercase();
    Some(format!(
        ". {budget} holds up the drain, since it counts the pods that wait as unavailable: loosen or delete it to go on"
    ))
}

/// Names the budget, unless `reader` is another namespace, whose tenant may not know it. With
/// `None`, the reader is an administrator.
pub(super) fn name_budget(namespace: &Name, name: &Name, reader: Option<&Name>) -> String {
    match reader.is_none_or(|reader| reader == namespace) {
        true => format!("PodDisruptionBudget {namespace}/{name}"),
        false => "a PodDisruptionBudget in another namespace".into(),
    }
}
