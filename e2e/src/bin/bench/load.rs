//! Many small pods from ten Deployments.

use std::time::{Duration, Instant};

use futures::future::try_join_all;
use podgate_e2e::{Result, Value, Workload, json};

use crate::progress::Milestone;
use crate::stage::Stage;

const DEPLOYMENTS: u32 = 10;
/// What each pod requests, so that a quota in millicores is a number of pods.
const MILLICORES: u64 = 1;

/// What stands between a pod and the scheduler.
#[derive(Clone, Copy)]
pub enum Route {
    Queue(&'static str),
    /// A gate that no controller knows.
    PlainGate,
    Unmanaged,
}

impl Route {
    /// `name` is the pods' group, with an optional `-` and anything after it.
    pub async fn manifest(
        self,
        stage: &Stage,
        kind: &str,
        name: &str,
        replicas: u32,
    ) -> Result<Value> {
        let workload = match self {
            Self::Queue(queue) => Workload::new(name, queue, MILLICORES),
            Self::Unmanaged => Workload::unqueued(name, MILLICORES),
            Self::PlainGate => Workload::unqueued(name, MILLICORES)
                .spec(json!({"schedulingGates": [{"name": "example.com/floor"}]})),
        };
        let workload = workload.replicas(replicas);
        let mut manifest = stage.scene.manifest(kind, &workload).await?;
        if !matches!(self, Self::Queue(_)) {
            manifest["metadata"]["namespace"] = json!(stage.plain_namespace);
        }
        Ok(manifest)
    }
}

pub struct Load {
    group: String,
    pods: u32,
    deployments: Vec<Value>,
}

impl Load {
    pub async fn prepare(stage: &Stage, group: &str, route: Route, pods: u32) -> Result<Self> {
        let mut deployments = Vec::new();
        for index in 0..DEPLOYMENTS {
            let (name, replicas) = (format!("{group}-{index}"), (pods + index) / DEPLOYMENTS);
            deployments.push(route.manifest(stage, "Deployment", &name, replicas).await?);
        }
        Ok(Self {
            group: group.into(),
            pods,
            deployments,
        })
    }

    /// Creates the Deployments, and returns how long it took until every pod had come that far.
    pub async fn reach(&self, stage: &mut Stage, milestone: Milestone) -> Result<Duration> {
        let began = Instant::now();
        try_join_all(self.deployments.iter().map(|d| stage.scene.create(d))).await?;
        Ok(self.all(stage, milestone).await? - began)
    }

    /// When the last pod came that far.
    pub async fn all(&self, stage: &mut Stage, milestone: Milestone) -> Result<Instant> {
        stage.progress.nth(&self.group, milestone, self.pods).await
    }

    pub async fn delete(&self, stage: &mut Stage) -> Result<()> {
        try_join_all(self.deployments.iter().map(|d| stage.scene.delete(d))).await?;
        self.all(stage, Milestone::Gone).await.map(drop)
    }
}
