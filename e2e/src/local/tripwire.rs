//! Kills podgate between two of its writes. The API server asks this webhook before each of them.

use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::StubWebhook;
use super::credentials::PODGATE;
use crate::{Replica, Test, eventually};

const PROBE: &str = "tripwire-probe";

pub struct Tripwire {
    state: Arc<State>,
    _server: StubWebhook,
}

#[derive(Default)]
struct State {
    /// The replica, and how many more writes it may make.
    armed: Mutex<Option<(Arc<Replica>, usize)>>,
    /// Each as its verb and resource.
    stopped: Mutex<Vec<String>>,
    tripped: Notify,
}

impl Tripwire {
    /// Watches the writes to pods, Jobs and `Preemption`s. The test must be exclusive.
    pub async fn install(t: &Test) -> Result<Self> {
        let state = Arc::<State>::default();
        let judge = state.clone();
        let server =
            StubWebhook::start(move |request| json!({"allowed": judge.allows(request)})).await?;

        let is_watched = format!(
            "request.name == '{PROBE}' || (request.userInfo.username == '{PODGATE}' && !request.dryRun)"
        );
        t.apply(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": t.name("tripwire")},
            "webhooks": [server.entry("tripwire.example.com", json!({
                "failurePolicy": "Ignore",
                "matchConditions": [{"name": "podgate", "expression": is_watched}],
                "rules": [{
                    "operations": ["*"],
                    "apiGroups": ["", "batch", "podgate.dev"],
                    "apiVersions": ["*"],
                    "resources": ["pods", "pods/eviction", "jobs", "preemptions", "podtemplates"],
                }],
            }))],
        }))
        .await?;
        let mut probe = crate::reference("v1", "PodTemplate", t.namespace(), PROBE);
        probe["template"] =
            json!({"spec": {"containers": [{"name": "main", "image": crate::IMAGE}]}});
        eventually("the tripwire is asked", async || {
            let answer = t.create(&probe).await;
            t.delete(&probe).await?;
            ensure!(crate::refusal(answer)?.contains("tripwire"));
            Ok(())
        })
        .await?;
        Ok(Self {
            state,
            _server: server,
        })
    }

    /// Lets that many writes land, and kills the replica as it sends the next, which is lost.
    pub fn arm(&self, replica: Arc<Replica>, writes: usize) {
        *self.state.armed.lock().unwrap() = Some((replica, writes));
    }

    /// Resolves once the replica has been killed, and lets all further writes pass.
    pub async fn tripped(&self) {
        self.state.tripped.notified().await;
        self.disarm();
    }

    pub fn disarm(&self) {
        self.state.armed.lock().unwrap().take();
    }

    /// The writes that were lost, such as `UPDATE jobs`.
    pub fn stopped(&self) -> Vec<String> {
        self.state.stopped.lock().unwrap().clone()
    }
}

impl State {
    fn allows(&self, request: &Value) -> bool {
        if request["name"] == PROBE {
            return request["operation"] != "CREATE";
        }
        match &mut *self.armed.lock().unwrap() {
            Some((_, left @ 1..)) => *left -= 1,
            Some((replica, _)) => {
                if replica.exit_status().is_none() {
                    replica.kill();
                    let (verb, resource) =
                        (&request["operation"], &request["resource"]["resource"]);
                    self.stopped
                        .lock()
                        .unwrap()
                        .push(format!("{verb} {resource}").replace('"', ""));
                    self.tripped.notify_one();
                }
                return false;
            }
            None => {}
        }
        true
    }
}
