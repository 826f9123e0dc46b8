//! Waits for a scene's pods, and judges what they did.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Scene;
use crate::cluster::text;
use crate::{
    History, PATIENCE, PodState, QUEUE_LABEL, Stage, WAITING_ANNOTATION, eventually, manifest,
};

const SENTINEL_NAMESPACE: &str = "e2e-sentinels";

impl Scene {
    /// Everything seen so far of the pods in the scene's namespaces.
    pub fn pods(&self) -> History {
        self.with_history(History::clone)
    }

    /// Waits until `holds` says yes, and returns the history of that moment.
    pub async fn until(&self, what: &str, holds: impl Fn(&History) -> bool) -> Result<History> {
        self.until_within(PATIENCE, what, holds).await
    }

    pub async fn until_within(
        &self,
        patience: Duration,
        what: &str,
        holds: impl Fn(&History) -> bool,
    ) -> Result<History> {
        let mut log = self.cluster.observer.log.clone();
        let wait = async {
            loop {
                if let Some(pods) = self.with_history(|pods| holds(pods).then(|| pods.clone())) {
                    return Ok(pods);
                }
                log.changed().await?;
            }
        };
        let outcome = tokio::time::timeout(patience, wait).await;
        outcome
            .ok()
            .with_context(|| format!("gave up waiting until {what}"))?
    }

    /// Waits until exactly `count` pods of the app are at `stage`, and returns them.
    pub async fn reach(&self, app: &str, count: usize, stage: Stage) -> Result<Vec<PodState>> {
        let what = format!("{count} of {app} are {stage:?}");
        let pods = self
            .until(&what, |pods| pods.count(app, stage) == count)
            .await?;
        Ok(pods.at(app, stage))
    }

    pub async fn running(&self, app: &str, count: usize) -> Result<Vec<PodState>> {
        self.reach(app, count, Stage::Running).await
    }

    /// Waits until exactly one pod of the app runs, and returns its node.
    pub async fn node_of(&self, app: &str) -> Result<String> {
        let pod = self.running(app, 1).await?[0].json();
        Ok(text(&pod["spec"]["nodeName"]).to_owned())
    }

    /// Waits until exactly `count` pods of the app are gated, all for `reason`. Returns the
    /// oldest one's waiting annotation.
    pub async fn waiting(&self, app: &str, count: usize, reason: &str) -> Result<String> {
        let what = format!("{count} of {app} wait with the reason {reason}");
        let all_say_so = |pods: &History| {
            let gated = pods.at(app, Stage::Gated);
            gated.len() == count && gated.iter().all(|pod| pod.reason() == Some(reason))
        };
        let gated = self.until(&what, all_say_so).await?.at(app, Stage::Gated);
        Ok(gated
            .first()
            .and_then(PodState::waiting)
            .unwrap_or_default()
            .to_owned())
    }

    /// Waits until no pod of the app is left.
    pub async fn gone(&self, app: &str) -> Result<()> {
        let gone = |pods: &History| {
            pods.all()
                .all(|pod| pod.app != app || pod.stage == Stage::Gone)
        };
        self.until(&format!("{app} is gone"), gone).await.map(drop)
    }

    /// Returns once podgate has acted on every pod change made before the call, and the observer
    /// has seen that. It waits for a new pod's waiting reason, which podgate writes last of all.
    pub async fn decided(&self) -> Result<()> {
        let namespace = manifest::namespace(SENTINEL_NAMESPACE, true);
        self.cluster.open_namespace(&namespace).await?;
        let sentinel = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "namespace": SENTINEL_NAMESPACE,
                "generateName": "sentinel-",
                "labels": {QUEUE_LABEL: "missing"},
            },
            "spec": {"containers": [{"name": "main", "image": crate::IMAGE}]},
        });
        let mut log = self.cluster.observer.log.clone();
        let start = log.borrow().states.len();
        let sentinel = self.cluster.create(&sentinel).await?;
        let uid = text(&sentinel["metadata"]["uid"]);
        let explained = log.wait_for(|log| {
            let mut states = log.states[start..].iter();
            states.any(|pod| pod.uid == uid && pod.annotation(WAITING_ANNOTATION).is_some())
        });
        let outcome = tokio::time::timeout(PATIENCE, explained).await.map(drop);
        outcome.context("podgate gave a sentinel pod no waiting reason")?;
        self.delete(&sentinel).await
    }

    /// Waits until every pod runs, has ended or says why it waits, every controller has caught
    /// up, and none of that changes while podgate decides once more.
    pub async fn settle(&self) -> Result<History> {
        let at_rest = |pod: &PodState| match pod.stage {
            Stage::Gated => pod.waiting().is_some(),
            Stage::Released | Stage::Stopping => false,
            _ => true,
        };
        eventually("the pods settle", async || {
            self.controllers_caught_up().await?;
            let before = self
                .until("every pod is at rest", |pods| pods.all().all(at_rest))
                .await?;
            self.decided().await?;
            self.jobs_caught_up().await?;
            let after = self.pods();
            ensure!(
                after.states().len() == before.states().len(),
                "they keep changing"
            );
            Ok(after)
        })
        .await
    }

    /// Waits for an Event from podgate about the object of that name, and returns it. That it
    /// waits does not count.
    pub async fn warning(&self, name: &str) -> Result<Value> {
        eventually(&format!("podgate reports on {name}"), async || {
            let events = self.list("v1", "Event", Some(self.namespace())).await?;
            let mut ours = events.into_iter().filter(|e| {
                text(&e["reportingComponent"]).contains("podgate") && e["reason"] != "Waiting"
            });
            ours.find(|event| event["involvedObject"]["name"] == name)
                .context("there is no such Event")
        })
        .await
    }

    /// Fails unless the evictions so far hit exactly these apps, in any order.
    pub fn expect_evicted(&self, apps: &[&str]) -> Result<()> {
        let pods = self.pods();
        let mut evicted: Vec<&str> = pods.evictions().iter().map(|pod| &*pod.app).collect();
        let mut expected = apps.to_vec();
        evicted.sort_unstable();
        expected.sort_unstable();
        ensure!(
            evicted == expected,
            "evicted {evicted:?}, expected {expected:?}"
        );
        Ok(())
    }

    /// Fails if the pods ever used more than `millicores` at once.
    pub fn expect_peak(&self, millicores: u64) -> Result<()> {
        let peak = self.pods().peak();
        ensure!(
            peak <= millicores,
            "real use reached {peak}m, over {millicores}m"
        );
        Ok(())
    }

    async fn controllers_caught_up(&self) -> Result<()> {
        let namespaces = self.state.lock().unwrap().namespaces.clone();
        for namespace in &namespaces {
            for kind in ["Deployment", "ReplicaSet", "StatefulSet"] {
                for owner in self.list("apps/v1", kind, Some(namespace)).await? {
                    let (metadata, status) = (&owner["metadata"], &owner["status"]);
                    let current = status["observedGeneration"] == metadata["generation"];
                    let staffed =
                        kind != "ReplicaSet" || status["replicas"] == owner["spec"]["replicas"];
                    ensure!(current && staffed, "{kind} {} lags", metadata["name"]);
                }
            }
        }
        self.jobs_caught_up().await
    }

    fn with_history<T>(&self, read: impl FnOnce(&History) -> T) -> T {
        let state = &mut *self.state.lock().unwrap();
        {
            let log = self.cluster.observer.log.borrow();
            for pod in &log.states[state.read..] {
                if state.namespaces.contains(&pod.namespace) {
                    state.history.push(pod.clone());
                }
            }
            state.read = log.states.len();
        }
        read(&state.history)
    }
}
