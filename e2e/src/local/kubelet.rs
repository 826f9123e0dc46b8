//! Stands in for the kubelet of every node: reports pods as running, finished and stopped.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, sleep, sleep_until};

use crate::Cluster;
use crate::manifest::{Behaviour, TERMINATED, merge};

const RETRY: Duration = Duration::from_millis(200);

/// A ready node that never runs out of room.
///
/// A cluster starts with `node-1` and `node-2`, labelled `example.com/capacity=on-demand` and
/// `spot` and `example.com/pool=reserved` and `spot`, and with `gpu-1`, labelled
/// `example.com/accelerator=a100` and tainted `nvidia.com/gpu`.
pub fn node(name: &str) -> Value {
    let room = json!({
        "cpu": "1M", "memory": "1Pi", "ephemeral-storage": "1Pi", "pods": "1M",
        "hugepages-2Mi": "1Ti", "nvidia.com/gpu": "1M", "example.com/widget": "1M",
    });
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {
            "capacity": room,
            "allocatable": room,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    })
}

pub struct Kubelet(JoinHandle<()>);

impl Kubelet {
    pub async fn start(cluster: &Cluster) -> Result<Self> {
        let gpu_taint = json!({"key": "nvidia.com/gpu", "effect": "NoSchedule"});
        let kind =
            |capacity, pool| json!({"example.com/capacity": capacity, "example.com/pool": pool});
        for (name, labels, taints) in [
            ("node-1", kind("on-demand", "reserved"), vec![]),
            ("node-2", kind("spot", "spot"), vec![]),
            (
                "gpu-1",
                json!({"example.com/accelerator": "a100"}),
                vec![gpu_taint],
            ),
        ] {
            let mut node = node(name);
            let traits = json!({"metadata": {"labels": labels}, "spec": {"taints": taints}});
            merge(&mut node, traits);
            cluster.create(&node).await?;
        }
        Ok(Self(tokio::spawn(supervise(cluster.client()))))
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        self.0.abort();
    }
}

async fn supervise(client: Client) {
    let bound = watcher::Config::default().fields("spec.nodeName!=");
    let mut events = watcher::watcher(Api::<Pod>::all(client.clone()), bound).boxed();
    let mut pods = HashMap::<_, watch::Sender<Pod>>::new();
    let mut workers = JoinSet::new();
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Apply(pod) | Event::InitApply(pod)) => match pods.get(&pod.uid()) {
                Some(worker) => drop(worker.send_replace(pod)),
                None => {
                    let uid = pod.uid();
                    let (sender, receiver) = watch::channel(pod);
                    pods.insert(uid, sender);
                    workers.spawn(run(client.clone(), receiver));
                }
            },
            Ok(Event::Delete(pod)) => drop(pods.remove(&pod.uid())),
            Ok(Event::Init | Event::InitDone) => {}
            Err(_) => sleep(RETRY).await,
        }
        while workers.try_join_next().is_some() {}
    }
}

/// One pod's life. It ends early, with `None`, when the object disappears.
async fn run(client: Client, mut news: watch::Receiver<Pod>) -> Option<()> {
    let pod = news.borrow().clone();
    let api = Api::<Pod>::namespaced(client, &pod.namespace()?);
    let behaviour = Behaviour::of(&pod);
    let deleting = |pod: &Pod| pod.metadata.deletion_timestamp.is_some();

    let mut running = !deleting(&pod);
    if running {
        report(&api, &pod, None, behaviour.ready).await;
    }
    if let Some(lifetime) = behaviour.lifetime.filter(|_| running) {
        let deleted = async { news.wait_for(deleting).await.map(drop) };
        if tokio::time::timeout(lifetime, deleted).await.is_err() {
            report(&api, &pod, Some(behaviour.exit_code), false).await;
            running = false;
        }
    }
    news.wait_for(deleting).await.ok()?;
    if !behaviour.node_answers {
        return None;
    }

    let signalled = Instant::now();
    while running {
        // A second deletion can shorten the grace period.
        let grace = news.borrow().metadata.deletion_grace_period_seconds;
        let grace = Duration::from_secs(grace.unwrap_or_default().unsigned_abs());
        tokio::select! {
            changed = news.changed() => changed.ok()?,
            () = sleep_until(signalled + behaviour.stop.min(grace)) => {
                report(&api, &pod, Some(TERMINATED), false).await;
                running = false;
            }
        }
    }
    let removal = DeleteParams::default()
        .grace_period(0)
        .preconditions(Preconditions {
            uid: pod.uid(),
            resource_version: None,
        });
    while is_transient(api.delete(&pod.name_any(), &removal).await.err()) {
        sleep(RETRY).await;
    }
    Some(())
}

/// Reports the pod as running or, with an exit code, as ended.
async fn report(api: &Api<Pod>, pod: &Pod, exit_code: Option<i32>, ready: bool) {
    let now = Timestamp::now().strftime("%FT%TZ").to_string();
    let (phase, state) = match exit_code {
        None => ("Running", json!({"running": {"startedAt": now}})),
        Some(code) => (
            if code == 0 { "Succeeded" } else { "Failed" },
            json!({"terminated": {"exitCode": code, "finishedAt": now}}),
        ),
    };
    let containers = pod.spec.iter().flat_map(|spec| &spec.containers);
    let containers = containers.map(|container| {
        json!({
            "name": container.name, "image": container.image, "imageID": "",
            "ready": ready, "restartCount": 0, "state": state,
        })
    });
    let truth = if ready { "True" } else { "False" };
    let conditions = ["Ready", "ContainersReady"]
        .map(|kind| json!({"type": kind, "status": truth, "lastTransitionTime": now}));
    let mut status = json!({
        "phase": phase,
        "conditions": conditions,
        "containerStatuses": containers.collect::<Vec<_>>(),
    });
    if exit_code.is_none() {
        status["startTime"] = json!(now);
    }
    // The UID keeps the report from a later pod of the same name.
    let patch = Patch::Strategic(json!({"metadata": {"uid": pod.uid()}, "status": status}));
    let (name, params) = (pod.name_any(), PatchParams::default());
    while is_transient(api.patch_status(&name, &params, &patch).await.err()) {
        sleep(RETRY).await;
    }
}

fn is_transient(error: Option<kube::Error>) -> bool {
    match error {
        None => false,
        Some(kube::Error::Api(status)) => !matches!(status.code, 404 | 409 | 422),
        Some(_) => true,
    }
}
