//! Every waiting pod and suspended Job, one line each.

use serde::Serialize;

use super::account::{Scope, cluster_queue};
use super::cause::Cause;
use crate::api::preemption::PodRef;
use crate::api::{Name, Resources, Time};
use crate::cli::live::Snapshot;
use crate::cli::shared::Answer;
use crate::cli::shared::page::{Cell, Page, WARNING};
use crate::cli::shared::words::age;
use crate::engine::{PodState, WorkloadRef};

#[derive(Serialize)]
pub struct WaitingPods {
    pub time: Time,
    scope: Scope,
    /// By ClusterQueue, each in the order of its line.
    pub pods: Vec<WaitingPod>,
    /// Set if no controller is at work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standstill: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WaitingPod {
    pub pod: PodRef,
    /// Set if `pod` is a suspended Job: how many pods it needs to start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_pods: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_queue: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<u32>,
    pub requests: Resources,
    pub created_at: Time,
    pub reason: String,
    pub message: String,
    pub workload: WorkloadRef,
}

impl WaitingPods {
    pub fn of_cluster(snapshot: &Snapshot) -> Self {
        Self::new(snapshot, Scope::Cluster, None)
    }

    pub(super) fn new(snapshot: &Snapshot, scope: Scope, namespace: Option<&str>) -> Self {
        let mut views = snapshot.survey.pods.clone();
        views.retain(|view| {
            view.state == PodState::Waiting && namespace.is_none_or(|n| n == &*view.pod.namespace)
        });
        let pods = views.into_iter().map(|view| {
            let cause = Cause::of(&snapshot.survey, scope, &view);
            WaitingPod {
                cluster_queue: cluster_queue(&snapshot.config, &view),
                job_pods: view.pod.job().map(|_| view.pods),
                pod: view.pod,
                position: view.position,
                requests: view.requests,
                created_at: view.created_at,
                reason: cause.name,
                message: cause.problem.to_string(),
                workload: view.workload,
            }
        });
        Self {
            pods: pods.collect(),
            time: snapshot.survey.time,
            scope,
            standstill: None,
        }
    }
}

impl Answer for WaitingPods {
    const KIND: &str = "WaitingPods";

    fn render(&self, page: &mut Page) {
        page.warn(self.standstill.as_deref());
        if self.pods.is_empty() {
            return page.line("No pod is waiting.");
        }
        let row = |pod: &WaitingPod| {
            vec![
                (&pod.pod).into(),
                pod.cluster_queue.as_deref().unwrap_or("-").into(),
                pod.position.map(Cell::from).unwrap_or_default(),
                age(self.time.since(pod.created_at)).into(),
                Cell::styled(WARNING, &pod.reason),
                (&pod.message).into(),
            ]
        };
        let header = ["POD", "QUEUE", "PLACE", "AGE", "REASON", "MESSAGE"];
        page.table("", &header, self.pods.iter().map(row).collect());
    }
}
