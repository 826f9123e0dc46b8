//! The harness's own watch on every pod. Tests judge from it, never from podgate's account.

mod history;
mod state;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client};
use tokio::sync::watch;
use tokio::task::JoinHandle;

pub use history::History;
pub use state::{PodState, Stage};

use crate::PATIENCE;

/// Every state of every pod, in the order in which the API server stored them.
#[derive(Default)]
pub struct Log {
    listed: bool,
    pub states: Vec<Arc<PodState>>,
}

pub struct Observer {
    pub log: watch::Receiver<Log>,
    task: JoinHandle<()>,
}

impl Observer {
    pub async fn start(client: Client) -> Result<Self> {
        let (sender, log) = watch::channel(Log::default());
        let mut observer = Self {
            log,
            task: tokio::spawn(observe(client, sender)),
        };
        let listed = observer.log.wait_for(|log| log.listed);
        tokio::time::timeout(PATIENCE, listed)
            .await
            .context("cannot list pods")??;
        Ok(observer)
    }
}

/// Hands out each pod state once. Unlike a [`History`], it costs the same however many came before.
pub struct Changes {
    log: watch::Receiver<Log>,
    read: usize,
}

impl Changes {
    pub(crate) fn from_now(observer: &Observer) -> Self {
        let log = observer.log.clone();
        let read = log.borrow().states.len();
        Self { log, read }
    }

    /// Waits for at least one. Safe to cancel.
    pub async fn next_batch(&mut self) -> Result<Vec<Arc<PodState>>> {
        let read = self.read;
        let log = self.log.wait_for(|log| log.states.len() > read).await?;
        self.read = log.states.len();
        Ok(log.states[read..].to_vec())
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn observe(client: Client, log: watch::Sender<Log>) {
    let mut events = watcher::watcher(Api::<Pod>::all(client), watcher::Config::default()).boxed();
    let mut present = HashMap::<String, Arc<PodState>>::new();
    let mut relisted = Vec::new();
    while let Some(event) = events.next().await {
        let states = match event {
            Ok(Event::Apply(pod)) => vec![PodState::new(pod)],
            Ok(Event::Delete(pod)) => vec![PodState::new(pod).gone()],
            Ok(Event::Init) => {
                relisted.clear();
                continue;
            }
            Ok(Event::InitApply(pod)) => {
                relisted.push(PodState::new(pod));
                continue;
            }
            Ok(Event::InitDone) => {
                let listed: HashSet<_> = relisted.iter().map(|pod| pod.uid.clone()).collect();
                let vanished = present.values().filter(|pod| !listed.contains(&pod.uid));
                let vanished = vanished.map(|pod| PodState::clone(pod).gone());
                let mut states: Vec<_> = vanished.chain(relisted.drain(..)).collect();
                // The true order is lost. Ends go first, so that the gap invents no overlap.
                states.sort_by_key(PodState::uses_resources);
                states
            }
            Err(_) => {
                tokio::time::sleep(Duration::from_millis(200)).await;
                continue;
            }
        };
        log.send_modify(|log| {
            log.listed = true;
            for state in states.into_iter().map(Arc::new) {
                match state.stage {
                    Stage::Gone => present.remove(&state.uid),
                    _ => present.insert(state.uid.clone(), state.clone()),
                };
                log.states.push(state);
            }
        });
    }
}
