//! A `Preemption` record as output shows it.

use serde::Serialize;

use crate::api::preemption::{Action, Phase, PodRef, Rule};
use crate::api::{Name, Resources, Time};
use crate::engine::effects::Record;

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preemption {
    pub name: Name,
    pub decided_at: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Time>,
    pub phase: Phase,
    pub cluster_queue: Name,
    pub claimants: Vec<PodRef>,
    pub victims: Vec<Victim>,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Victim {
    pub pod: PodRef,
    pub cluster_queue: Name,
    pub requests: Resources,
    pub rule: Rule,
    pub action: Action,
    /// It kept running after all.
    pub spared: bool,
}

impl From<&Record> for Preemption {
    fn from(
        Record {
            name, spec, status, ..
        }: &Record,
    ) -> Self {
        let victims = spec.victims.iter().map(|victim| Victim {
            pod: victim.pod.clone(),
            cluster_queue: victim.cluster_queue.clone(),
            requests: victim.requests.clone(),
            rule: victim.rule,
            action: victim.action,
            spared: status.spared.contains(&victim.pod.uid),
        });
        Self {
            name: name.clone(),
            decided_at: spec.decided_at,
            finished_at: status.finished_at,
            phase: status.phase,
            cluster_queue: spec.cluster_queue.clone(),
            claimants: spec.claimants.iter().map(|c| c.pod.clone()).collect(),
            victims: victims.collect(),
        }
    }
}
