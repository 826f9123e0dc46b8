//! Changes a scene's running workloads, and reads what podgate reports about its queues.

use anyhow::Result;
use kube::api::DeleteParams;
use serde_json::{Value, json};

use super::Scene;
use crate::cluster::text;
use crate::{NEXT_IMAGE, PodState, Stage};

impl Scene {
    pub async fn scale(&self, owner: &Value, replicas: u32) -> Result<()> {
        self.note(format!(
            "scale {} to {replicas}",
            text(&owner["metadata"]["name"])
        ));
        self.patch(owner, json!({"spec": {"replicas": replicas}}))
            .await
            .map(drop)
    }

    /// Gives a Deployment or StatefulSet the image [`NEXT_IMAGE`].
    pub async fn change_image(&self, owner: &Value) -> Result<()> {
        self.note(format!(
            "new image for {}",
            text(&owner["metadata"]["name"])
        ));
        let mut containers = owner["spec"]["template"]["spec"]["containers"].clone();
        containers[0]["image"] = json!(NEXT_IMAGE);
        let patch = json!({"spec": {"template": {"spec": {"containers": containers}}}});
        self.patch(owner, patch).await.map(drop)
    }

    /// Waits until the app has `replicas` pods, all running [`NEXT_IMAGE`], and no others.
    pub async fn rolled_out(&self, app: &str, replicas: usize) -> Result<()> {
        let new = |pod: &PodState| {
            let mut containers = pod.object.spec.iter().flat_map(|spec| &spec.containers);
            pod.stage == Stage::Running
                && containers.all(|c| c.image.as_deref() == Some(NEXT_IMAGE))
        };
        let what = format!("{app} has rolled out");
        let rollout = self.until(&what, |pods| {
            let present: Vec<_> = pods
                .all()
                .filter(|p| p.app == app && p.stage != Stage::Gone)
                .collect();
            present.len() == replicas && present.into_iter().all(new)
        });
        rollout.await.map(drop)
    }

    /// Cuts the grace period of the app's stopping pods to a second. With a long one to begin
    /// with, a test can look at the time in between for as long as it needs.
    pub async fn let_stop(&self, app: &str) -> Result<()> {
        self.note(format!("let {app} stop"));
        for pod in self.pods().at(app, Stage::Stopping) {
            let soon = DeleteParams::default().grace_period(1);
            self.delete_with(&pod.reference(), soon).await?;
        }
        Ok(())
    }

    /// Deletes the app's oldest running pod, and waits until it is gone.
    pub async fn lose_replica(&self, app: &str) -> Result<()> {
        let lost = self.pods().at(app, Stage::Running).remove(0);
        self.note(format!("lose {}", lost.name));
        self.delete(&lost.reference()).await?;
        let is_gone = |pod: &PodState| pod.uid == lost.uid && pod.stage == Stage::Gone;
        self.until("the replica is gone", |pods| pods.all().any(is_gone))
            .await
            .map(drop)
    }

    /// Reports a running pod as succeeded. Simulated kubelets only.
    pub async fn finish(&self, pod: &Value) -> Result<()> {
        self.patch_status(pod, json!({"phase": "Succeeded"}))
            .await
            .map(drop)
    }

    /// Waits until the ClusterQueue's status shows that much CPU in use in its first flavor.
    pub async fn reports_usage(&self, queue: &str, cpu: &str) -> Result<Value> {
        let shows =
            |queue: &Value| queue["status"]["flavorsUsage"][0]["resources"][0]["total"] == cpu;
        let what = format!("{queue} reports {cpu} in use");
        self.until_object(&self.kueue_object("ClusterQueue", queue), &what, shows)
            .await
    }

    /// The `Preemption` objects of the scene's queues, in the order of their decisions.
    pub async fn preemptions(&self) -> Result<Vec<Value>> {
        let mut records = self
            .list("podgate.dev/v1alpha1", "Preemption", None)
            .await?;
        records
            .retain(|record| text(&record["spec"]["clusterQueue"]).starts_with(self.namespace()));
        records.sort_by_key(|record| record["spec"]["sequence"].as_i64());
        Ok(records)
    }
}
