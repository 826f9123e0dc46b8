//! Pods of one shape, bare or behind a controller.

use serde_json::{Value, json};

use super::behaviour::{
    EXIT_CODE, NEVER_READY, NODE_NEVER_ANSWERS, RUN_SECONDS, SCRIPT, STOP_SECONDS,
};
use super::merge;
use crate::QUEUE_LABEL;

pub const IMAGE: &str = "busybox:1.37";
/// Another name of the same image, to roll out.
pub const NEXT_IMAGE: &str = "busybox:1.37.0";

/// Its pods carry the label `app=<name>`, have priority 70, and take a second to stop.
#[derive(Clone)]
pub struct Workload {
    name: String,
    replicas: u32,
    pub(crate) priority: i32,
    template: Value,
    container: Value,
    environment: Vec<Value>,
    owner: Value,
}

impl Workload {
    /// One replica in the LocalQueue `queue`.
    pub fn new(name: &str, queue: &str, millicores: u64) -> Self {
        Self::unqueued(name, millicores)
            .label(QUEUE_LABEL, queue)
            .owner(json!({"metadata": {"labels": {QUEUE_LABEL: queue}}}))
    }

    /// One replica with no queue label.
    pub fn unqueued(name: &str, millicores: u64) -> Self {
        Self {
            name: name.into(),
            replicas: 1,
            priority: 70,
            template: json!({"metadata": {"labels": {"app": name}}}),
            container: json!({
                "name": "main",
                "image": IMAGE,
                "command": ["busybox", "sh", "-c", SCRIPT],
                "resources": {"requests": {"cpu": format!("{millicores}m")}},
            }),
            environment: Vec::new(),
            owner: json!({}),
        }
    }

    /// Renames the object and keeps its `app` label, so that several bare pods count as one app.
    pub fn named(mut self, name: &str) -> Self {
        self.name = name.into();
        self
    }

    /// In place of the scene's own.
    pub fn in_namespace(self, namespace: &str) -> Self {
        let metadata = json!({"metadata": {"namespace": namespace}});
        self.template(metadata.clone()).owner(metadata)
    }

    /// Also a Job's parallelism and completions.
    pub fn replicas(mut self, replicas: u32) -> Self {
        self.replicas = replicas;
        self
    }

    pub fn priority(mut self, priority: i32) -> Self {
        self.priority = priority;
        self
    }

    /// Sets a request, and the limit that Kubernetes demands for devices and huge pages.
    pub fn request(self, resource: &str, quantity: &str) -> Self {
        let limit = (!matches!(resource, "cpu" | "memory")).then_some(quantity);
        let resources = json!({"requests": {resource: quantity}, "limits": {resource: limit}});
        self.container(json!({"resources": resources}))
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.template(json!({"metadata": {"labels": {key: value}}}))
    }

    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.template(json!({"metadata": {"annotations": {key: value}}}))
    }

    /// Takes that long to stop, with a grace period to match.
    pub fn stops_after(self, seconds: u32) -> Self {
        let grace = json!({"terminationGracePeriodSeconds": seconds.max(1)});
        self.variable(STOP_SECONDS, seconds).spec(grace)
    }

    /// Succeeds after running that long. Sets `restartPolicy: Never`.
    pub fn finishes_after(self, seconds: u32) -> Self {
        self.variable(RUN_SECONDS, seconds)
            .spec(json!({"restartPolicy": "Never"}))
    }

    pub fn fails_after(self, seconds: u32) -> Self {
        self.finishes_after(seconds).variable(EXIT_CODE, 1)
    }

    pub fn never_ready(self) -> Self {
        let probe = json!({"exec": {"command": ["busybox", "false"]}});
        self.variable(NEVER_READY, 1)
            .container(json!({"readinessProbe": probe}))
    }

    /// Once deleted, the pod is never reported as stopped. Simulated kubelets only.
    pub fn node_never_answers(self) -> Self {
        self.variable(NODE_NEVER_ANSWERS, 1)
    }

    /// Merges anything else into the pod's spec.
    pub fn spec(self, patch: Value) -> Self {
        self.template(json!({"spec": patch}))
    }

    /// Merges into the pod, its metadata included.
    pub fn template(mut self, patch: Value) -> Self {
        merge(&mut self.template, patch);
        self
    }

    /// Merges into the pod's container.
    pub fn container(mut self, patch: Value) -> Self {
        merge(&mut self.container, patch);
        self
    }

    /// Merges into the Deployment, StatefulSet or Job.
    pub fn owner(mut self, patch: Value) -> Self {
        merge(&mut self.owner, patch);
        self
    }

    /// As a `Pod`, `Deployment`, `StatefulSet` or `Job`. The scene creates its PriorityClass.
    pub(crate) fn manifest(&self, kind: &str, priority_class: &str) -> Value {
        let mut container = self.container.clone();
        container["env"] = json!(self.environment);
        let mut template = json!({"spec": {
            "containers": [container],
            "priorityClassName": priority_class,
            "automountServiceAccountToken": false,
        }});
        if kind == "Job" {
            template["spec"]["restartPolicy"] = json!("Never");
        }
        merge(&mut template, self.template.clone());

        let mut object = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": self.name}});
        let count = self.replicas;
        let selector = json!({"matchLabels": {"app": template["metadata"]["labels"]["app"]}});
        let body = match kind {
            "Pod" => template,
            "Job" => json!({"apiVersion": "batch/v1", "spec": {
                "parallelism": count, "completions": count, "template": template,
            }}),
            _ => json!({"apiVersion": "apps/v1", "spec": {
                "replicas": count, "selector": selector, "template": template,
            }}),
        };
        merge(&mut object, body);
        if kind != "Pod" {
            merge(&mut object, self.owner.clone());
        }
        object
    }

    fn variable(mut self, name: &str, value: u32) -> Self {
        self.environment.retain(|variable| variable["name"] != name);
        self.environment
            .push(json!({"name": name, "value": value.to_string()}));
        self
    }
}
