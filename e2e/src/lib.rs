//! Runs the `podgate` binary against a real Kubernetes control plane and judges it from outside.
//!
//! ```ignore
//! #[test]
//! fn an_urgent_pod_evicts_one_victim() -> Result<()> {
//!     shared(async |t| {
//!         t.queue(&Queue::new("a", 200).within("LowerPriority")).await?;
//!         t.deployment(&Workload::new("low", "a", 100).replicas(2)).await?;
//!         t.running("low", 2).await?;
//!         t.pod(&Workload::new("urgent", "a", 100).priority(102)).await?;
//!         t.running("urgent", 1).await?;
//!         t.waiting("low", 1, "InsufficientQuota").await?;
//!         t.expect_evicted(&["low"])?;
//!         t.expect_peak(200)
//!     })
//! }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | run a test | [`shared`] and [`shared_with`] beside other tests, [`exclusive`] alone, each with a [`Setup`] |
//! | make queues and pods | [`Queue`] and [`Workload`], or any JSON through [`Scene::apply`] and [`Scene::create`] |
//! | wait | [`Scene::running`], [`Scene::waiting`], [`Scene::queued`], [`Scene::until`], [`Scene::settle`], [`eventually`] |
//! | judge | [`Scene::pods`] gives a [`History`] of [`PodState`]s, from the harness's own watch |
//! | act as a tenant | [`Scene::tenant`], [`Cluster::client_as`], [`refusal`] |
//! | break podgate | [`Test::podgate`]: [`Podgate::start`], [`Replica::kill`], [`Replica::pause`], [`Replica::link`], [`Tripwire`] |
//! | break or audit the cluster | [`Test::control_plane`]: [`ControlPlane::restart_api_server`], [`ControlPlane::audit_log`] |
//!
//! A [`Test`] dereferences to its [`Scene`], which needs only a [`Cluster`], which needs only a
//! kubeconfig. So code written against a `Scene` also runs on a cluster with real kubelets.

mod cluster;
pub mod examples;
mod host;
mod local;
mod manifest;
mod observer;
mod podgate;
pub mod programs;
mod runner;
pub mod scenarios;
mod scene;
mod wait;

pub use anyhow::{Context, Result, bail, ensure};
pub use serde_json::{Value, json};

pub use cluster::{Cluster, refusal};
pub use host::{Process, Proxy, Sandbox, free_address, repository};
pub use local::{AuditEntry, ControlPlane, StubWebhook, Tripwire, node, read_audit_log};
pub use manifest::{
    IMAGE, NEXT_IMAGE, Queue, Workload, condition, documents, files_in, merge, reference,
};
pub use observer::{Changes, History, PodState, Stage};
pub use podgate::{
    Output, Podgate, Replica, Setup, build_release, command, podgate_binary, run, run_with,
};
pub use runner::{Test, block_on, exclusive, shared, shared_with};
pub use scene::{Scene, is_suspended};
pub use wait::{PATIENCE, eventually};

// Spelled out, not imported: a test must fail if podgate renames one.
pub const GATE: &str = "podgate.dev/quota";
pub const MANAGED_LABEL: &str = "podgate.dev/managed";
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
pub const RESERVATION_ANNOTATION: &str = "podgate.dev/reservation";
pub const WAITING_ANNOTATION: &str = "podgate.dev/waiting";
pub const SUSPENDED_ANNOTATION: &str = "podgate.dev/suspended";
pub const PODGATE_NAMESPACE: &str = "podgate-system";

#[track_caller]
pub fn assert_says(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in {text:?}");
    }
}
