//! One test's part of a cluster: a namespace, and a prefix for cluster-scoped names.

mod acting;
mod jobs;
mod setting;
mod watching;

use std::ops::Deref;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::Result;
use serde_json::{Value, json};

pub use self::jobs::is_suspended;
use crate::cluster::text;
use crate::{Cluster, History, manifest};

/// Removed ahead of their namespace, whose own deletion starts only seconds later.
const WORKLOAD_KINDS: [(&str, &str); 7] = [
    ("batch/v1", "CronJob"),
    ("batch/v1", "Job"),
    ("apps/v1", "DaemonSet"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "ReplicaSet"),
    ("v1", "Pod"),
];

/// Dereferences to its [`Cluster`], for `get`, `patch`, `delete`, `list` and `client`.
pub struct Scene {
    cluster: Cluster,
    namespace: String,
    began: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    namespaces: Vec<String>,
    cluster_scoped: Vec<Value>,
    notes: Vec<(Instant, String)>,
    history: History,
    /// How much of the observer's log `history` has taken in.
    read: usize,
}

impl Scene {
    /// Creates an opted-in namespace with a random name.
    pub async fn open(cluster: &Cluster) -> Result<Self> {
        let letters: String = std::iter::repeat_with(fastrand::lowercase)
            .take(6)
            .collect();
        let scene = Self {
            cluster: cluster.clone(),
            namespace: format!("t{letters}"),
            began: Instant::now(),
            state: Mutex::new(State {
                read: cluster.observer.log.borrow().states.len(),
                ..State::default()
            }),
        };
        scene
            .apply(&manifest::namespace(&scene.namespace, true))
            .await?;
        Ok(scene)
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The cluster-wide name for something that this scene calls `name`.
    pub fn name(&self, name: &str) -> String {
        format!("{}-{name}", self.namespace)
    }

    /// Creates a further namespace whose pods the scene observes, and returns its full name.
    pub async fn add_namespace(&self, name: &str, opted_in: bool) -> Result<String> {
        let name = self.name(name);
        self.apply(&manifest::namespace(&name, opted_in)).await?;
        Ok(name)
    }

    /// Sets the value of a namespace's label `podgate.dev/managed`.
    pub async fn label_namespace(&self, name: &str, value: Option<&str>) -> Result<()> {
        let patch = json!({"metadata": {"labels": {crate::MANAGED_LABEL: value}}});
        self.patch(&manifest::namespace(name, false), patch)
            .await
            .map(drop)
    }

    /// Applies on the server side, by default in the scene's namespace. `close` removes it.
    pub async fn apply(&self, object: &Value) -> Result<Value> {
        let stored = match text(&object["kind"]) {
            "Namespace" => self.cluster.open_namespace(object).await?,
            _ => self.cluster.apply(&self.placed(object)).await?,
        };
        Ok(self.own(stored))
    }

    /// Like [`apply`](Self::apply), but with a plain create, which allows `generateName`.
    pub async fn create(&self, object: &Value) -> Result<Value> {
        Ok(self.own(self.cluster.create(&self.placed(object)).await?))
    }

    /// Adds a line to the timeline.
    pub fn note(&self, note: impl Into<String>) {
        self.state
            .lock()
            .unwrap()
            .notes
            .push((Instant::now(), note.into()));
    }

    /// The pods' changes and the notes, each with the seconds since the scene opened.
    pub fn timeline(&self) -> Vec<String> {
        let mut lines = self.pods().timeline();
        let notes = self.state.lock().unwrap().notes.clone();
        lines.extend(
            notes
                .into_iter()
                .map(|(at, note)| (at, format!("== {note}"))),
        );
        lines.sort_by_key(|&(at, _)| at);
        let stamp = |(at, line): (Instant, String)| {
            format!("{:6.1}s  {line}", (at - self.began).as_secs_f64())
        };
        lines.into_iter().map(stamp).collect()
    }

    /// Removes what the scene has made.
    pub async fn close(&self) -> Result<()> {
        let (namespaces, objects) = {
            let state = self.state.lock().unwrap();
            (state.namespaces.clone(), state.cluster_scoped.clone())
        };
        for namespace in &namespaces {
            for (version, kind) in WORKLOAD_KINDS {
                self.delete_all(version, kind, namespace).await?;
            }
        }
        for object in objects.iter().rev() {
            self.delete(object).await?;
        }
        Ok(())
    }

    fn placed(&self, object: &Value) -> Value {
        let mut object = object.clone();
        // The API server drops it again from a cluster-scoped object.
        if object["metadata"]["namespace"].is_null() {
            object["metadata"]["namespace"] = json!(self.namespace);
        }
        object
    }

    fn own(&self, stored: Value) -> Value {
        let mut state = self.state.lock().unwrap();
        let metadata = &stored["metadata"];
        let known = |object: &Value| object["metadata"]["uid"] == metadata["uid"];
        if metadata["namespace"].is_null() && !state.cluster_scoped.iter().any(known) {
            state.cluster_scoped.push(stored.clone());
            if stored["kind"] == "Namespace" {
                state.namespaces.push(text(&metadata["name"]).to_owned());
            }
        }
        stored
    }
}

impl Deref for Scene {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}
