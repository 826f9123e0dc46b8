//! What the API server's own admission adds to a pod before podgate sees it.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::{core, scheduling};
use serde_json::{Map, Value, json};

use super::objects::stored;
use super::{Content, Manifest, Pods};
use crate::api::{Name, Problem, names};
use crate::cli::shared::ObjectId;
use crate::cluster::api_server::ApiServer;
use crate::cluster::facts::{Kind, Object, Translator};
use crate::cluster::paths;
use crate::cluster::read::for_each_item;
use crate::engine::facts::Template;

/// PriorityClasses by name, and LimitRanges by namespace and name.
#[derive(Default)]
pub struct Defaults {
    classes: BTreeMap<Name, Value>,
    ranges: BTreeMap<Name, BTreeMap<Name, Value>>,
}

impl Defaults {
    pub async fn of_cluster(api: &ApiServer) -> anyhow::Result<Self> {
        let mut defaults = Self::default();
        for (kind, path) in [
            (
                "PriorityClass",
                paths::collection::<scheduling::v1::PriorityClass>(None),
            ),
            (
                "LimitRange",
                paths::collection::<core::v1::LimitRange>(None),
            ),
        ] {
            let listed = for_each_item(api, &path, |json| {
                let object: Value = serde_json::from_str(json).unwrap_or_default();
                let field = |name| object["metadata"][name].as_str().unwrap_or_default();
                let id = ObjectId::new(kind, field("namespace"), field("name"));
                defaults.insert(&id, object);
            });
            listed.await.map_err(|failure| failure.with_advice())?;
        }
        Ok(defaults)
    }

    /// Takes note of the manifest if it is a PriorityClass or a LimitRange.
    pub fn learn(&mut self, manifest: &Manifest) {
        if matches!(manifest.content, Content::Default) {
            self.insert(&manifest.id, manifest.node.to_value());
        }
    }

    fn insert(&mut self, id: &ObjectId, object: Value) {
        let objects = match &*id.kind {
            "PriorityClass" => &mut self.classes,
            _ => self.ranges.entry(id.namespace.clone()).or_default(),
        };
        objects.insert(id.name.clone(), object);
    }

    /// The error says why the API server would refuse the pod.
    pub fn admit(&self, id: &ObjectId, pods: &Pods) -> Result<Template, Problem> {
        self.admit_template(id, pods.template.to_value())
    }

    pub(super) fn admit_template(
        &self,
        id: &ObjectId,
        template: Value,
    ) -> Result<Template, Problem> {
        let mut pod = stored(template, id);
        let priority = self.priority(&pod["spec"])?;
        let patch = json!({
            "metadata": {"labels": {names::MANAGED_LABEL: "true"}},
            "spec": priority,
        });
        json_patch::merge(&mut pod, &patch);
        for list in ["containers", "initContainers"] {
            let containers = pod["spec"].get_mut(list).and_then(Value::as_array_mut);
            for container in containers.into_iter().flatten() {
                self.fill_requests(&id.namespace, container);
            }
        }
        let object = Translator::new("").translate(Kind::Pod, &pod.to_string());
        let pod = object.ok().and_then(Object::into_pod);
        let pod = pod.ok_or(Problem::new(
            "the pod cannot be read",
            "correct its metadata",
        ))?;
        let mut template = Arc::unwrap_or_clone(pod.template);
        pod.node.inspect(|node| template.pin_to(node));
        Ok(template)
    }

    /// The fields of the spec that its class sets.
    fn priority(&self, spec: &Value) -> Result<Value, Problem> {
        let name = spec["priorityClassName"].as_str().unwrap_or_default();
        let class = match name {
            "system-cluster-critical" => return Ok(json!({"priority": 2_000_000_000})),
            "system-node-critical" => return Ok(json!({"priority": 2_000_001_000})),
            "" => (self.classes.values()).find(|class| class["globalDefault"] == true),
            _ => self.classes.get(name),
        };
        match class {
            Some(class) => Ok(
                json!({"priority": class["value"], "preemptionPolicy": class["preemptionPolicy"]}),
            ),
            // A pod that was exported from a cluster carries its priority.
            None if name.is_empty() || spec["priority"].is_i64() => Ok(json!({})),
            None => Err(Problem::new(
                format!("PriorityClass {name} does not exist"),
                "create it or correct priorityClassName",
            )),
        }
    }

    fn fill_requests(&self, namespace: &str, container: &mut Value) {
        let ranges = self.ranges.get(namespace).into_iter().flatten();
        let limits = ranges.filter_map(|(_, range)| range["spec"]["limits"].as_array());
        let limits = limits
            .flatten()
            .filter(|limit| limit["type"] == "Container");
        let sources =
            limits.flat_map(|l| ["defaultRequest", "default", "max", "min"].map(|f| &l[f]));
        let mut requests = Map::new();
        for (resource, amount) in sources.filter_map(Value::as_object).flatten() {
            let given = |part| !container["resources"][part][resource].is_null();
            if !given("requests") && !given("limits") {
                requests.entry(resource).or_insert_with(|| amount.clone());
            }
        }
        json_patch::merge(container, &json!({"resources": {"requests": requests}}));
    }
}

#[cfg(test)]
mod tests {
    use super::super::Source;
    use super::*;

    #[test]
    fn a_pod_gets_the_default_priority_and_requests() {
        let text = "
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: c}, value: 7, globalDefault: true}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: r},
 spec: {limits: [{type: Container, defaultRequest: {cpu: 100m}, default: {cpu: 1, memory: 1Gi}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: p},
 spec: {containers: [{name: a}, {name: b, resources: {limits: {cpu: 2}}}]}}";
        let manifests = Source::parse("f", text, "team").manifests;
        let mut defaults = Defaults::default();
        manifests.iter().for_each(|m| defaults.learn(m));
        let Content::Pods(pods) = &manifests[2].content else {
            panic!("not a pod");
        };
        let template = defaults.admit(&manifests[2].id, pods).unwrap();
        assert_eq!(
            json!([template.priority, template.requests]),
            json!([7, {"cpu": "2100m", "memory": "2Gi"}])
        );
    }
}
