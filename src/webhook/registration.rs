//! The objects that make the API server call the webhook and guard what it wrote.

use anyhow::Context;
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{ListParams, ObjectMeta, Patch, PatchParams, PostParams};
use kube::core::ClusterResourceScope;
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::certificates::Bundle;
use crate::api::names::{APP_LABEL, FIELD_MANAGER, MANAGED_LABEL, PROBE, WEBHOOK_NAME};
use crate::api::names::{NAMESPACE_NAME_LABEL, exempt_namespaces};
use crate::api::{Frameworks, Problem};

/// The chart's own file, which is plain YAML.
const POLICIES: &str = include_str!("../../manifests/chart/shared/policy.yaml");

/// Of the edits of a Job, the webhook needs only those where others set `suspend` on a marked one.
const JOB_CONDITION: &str = "request.operation == 'CREATE' || (object.spec.?runPolicy.orValue(object.spec).?suspend != \
    oldObject.spec.?runPolicy.orValue(oldObject.spec).?suspend && \
    object.metadata.?annotations['podgate.dev/suspended'].hasValue() && \
    object.metadata.?annotations['podgate.dev/reservation'] == \
    oldObject.metadata.?annotations['podgate.dev/reservation'])";

pub struct Registration {
    client: Client,
    namespace: String,
    frameworks: Frameworks,
}

/// The stored webhook configuration.
pub struct Published(MutatingWebhookConfiguration);

impl Published {
    /// Empty unless every webhook has the same.
    pub fn trusted(&self) -> Bundle {
        let mut bundles = (self.0.webhooks.iter().flatten()).map(|w| &w.client_config.ca_bundle);
        match bundles.next() {
            Some(first @ Some(pem)) if bundles.all(|other| other == first) => {
                Bundle::from_pem(&pem.0)
            }
            _ => Bundle::default(),
        }
    }

    pub fn url(&self) -> Option<&str> {
        self.0
            .webhooks
            .as_ref()?
            .first()?
            .client_config
            .url
            .as_deref()
    }
}

impl Registration {
    pub fn new(client: Client, namespace: &str) -> Self {
        Self {
            client,
            namespace: namespace.into(),
            frameworks: Frameworks::default(),
        }
    }

    pub fn with_frameworks(self, frameworks: &Frameworks) -> Self {
        Self {
            frameworks: frameworks.clone(),
            ..self
        }
    }

    pub fn configurations(&self) -> Api<MutatingWebhookConfiguration> {
        Api::all(self.client.clone())
    }

    pub async fn read(&self) -> anyhow::Result<Option<Published>> {
        let stored = self.configurations().get_opt(WEBHOOK_NAME).await;
        Ok(stored.with_context(|| advice("get"))?.map(Published))
    }

    /// Fails if the configuration has changed since it was read, so a slow replica cannot put an
    /// old bundle back.
    pub async fn publish(&self, seen: &Published, trusted: &Bundle) -> anyhow::Result<()> {
        let client_config = json!({"caBundle": ByteString(trusted.to_pem())});
        let webhooks = (seen.0.webhooks.iter().flatten())
            .map(|webhook| json!({"name": webhook.name, "clientConfig": client_config}));
        let patch = Patch::Strategic(json!({
            "metadata": {"resourceVersion": seen.0.resource_version()},
            "webhooks": webhooks.collect::<Vec<_>>(),
        }));
        let params = PatchParams::apply(FIELD_MANAGER);
        let api = self.configurations();
        (api.patch(WEBHOOK_NAME, &params, &patch).await).with_context(|| advice("patch"))?;
        tracing::info!(certificates = trusted.len(), "published the CA bundle");
        Ok(())
    }

    pub async fn apply_policies(&self) -> anyhow::Result<()> {
        for object in serde_saphyr::from_multiple::<Value>(&policies(&self.frameworks))? {
            if object["kind"] == "ValidatingAdmissionPolicy" {
                self.apply::<ValidatingAdmissionPolicy>(object).await?;
            } else {
                (self.apply::<ValidatingAdmissionPolicyBinding>(object)).await?;
            }
        }
        Ok(())
    }

    pub async fn register(&self, url: &str, trusted: &Bundle) -> anyhow::Result<()> {
        let client_config = json!({"url": url, "caBundle": ByteString(trusted.to_pem())});
        let object = configuration(&self.namespace, &self.frameworks, &client_config);
        self.apply::<MutatingWebhookConfiguration>(object).await?;
        tracing::info!(url, "registered the webhook");
        Ok(())
    }

    /// The URL that answers a dry run, if any does. A Lease stands in for a pod because there may
    /// be no opted-in namespace yet.
    pub async fn probe(&self) -> kube::Result<Option<String>> {
        let lease = Lease {
            metadata: ObjectMeta {
                generate_name: Some("podgate-probe-".into()),
                labels: Some([(PROBE.into(), "true".into())].into()),
                ..ObjectMeta::default()
            },
            spec: None,
        };
        let params = PostParams {
            dry_run: true,
            ..PostParams::default()
        };
        let leases = Api::namespaced(self.client.clone(), &self.namespace);
        let mut answer: Lease = leases.create(&params, &lease).await?;
        Ok(answer.annotations_mut().remove(PROBE))
    }

    /// Why API servers do not get the webhook's answer, if they do not.
    pub async fn webhook_fault(&self) -> kube::Result<Option<Problem>> {
        match self.probe().await {
            Ok(Some(_)) => Ok(None),
            Ok(None) => Ok(Some(Problem::new(
                "API servers do not call the webhook, so pods start without quota",
                format!("apply MutatingWebhookConfiguration {WEBHOOK_NAME} from the manifests"),
            ))),
            Err(kube::Error::Api(status)) if status.message.contains("failed calling webhook") => {
                Ok(Some(Problem::new(
                    format!(
                        "the webhook does not answer, so no pod can be created in an opted-in namespace ({})",
                        status.message
                    ),
                    format!(
                        "look at podgate's pods and logs in namespace {}",
                        self.namespace
                    ),
                )))
            }
            Err(error) => Err(error),
        }
    }

    /// Which of the admission policies, or of their bindings, are missing.
    pub async fn policy_fault(&self) -> kube::Result<Option<Problem>> {
        let stored = [
            self.stored::<ValidatingAdmissionPolicy>().await?,
            self.stored::<ValidatingAdmissionPolicyBinding>().await?,
        ]
        .concat();
        let shipped = serde_saphyr::from_multiple::<Value>(POLICIES).unwrap_or_default();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let names = shipped.iter().map(|object| {
            format!(
                "{} {}",
                text(&object["kind"]),
                text(&object["metadata"]["name"])
            )
        });
        let missing = Vec::from_iter(names.filter(|name| !stored.contains(name))).join(", ");
        Ok((!missing.is_empty()).then(|| {
            Problem::new(
                format!("tenants may get around their quota, since this is missing: {missing}"),
                "apply the manifests again",
            )
        }))
    }

    /// Each as its kind and its name.
    async fn stored<K>(&self) -> kube::Result<Vec<String>>
    where
        K: Resource<DynamicType = (), Scope = ClusterResourceScope>,
        K: Clone + DeserializeOwned + std::fmt::Debug,
    {
        let list = Api::<K>::all(self.client.clone())
            .list_metadata(&ListParams::default())
            .await?;
        Ok(Vec::from_iter(list.iter().map(|object| {
            format!("{} {}", K::kind(&()), object.name_any())
        })))
    }

    async fn apply<K>(&self, object: Value) -> anyhow::Result<()>
    where
        K: Resource<DynamicType = (), Scope = ClusterResourceScope>,
        K: Clone + DeserializeOwned + std::fmt::Debug,
    {
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        let params = PatchParams::apply(FIELD_MANAGER).force();
        let api = Api::<K>::all(self.client.clone());
        (api.patch(name, &params, &Patch::Apply(&object)).await).with_context(|| {
            let kind = K::kind(&());
            Problem::new(
                format!("cannot apply {kind} {name}"),
                "--webhook-url needs an administrator's rights",
            )
        })?;
        Ok(())
    }
}

/// As the chart renders them: with a rule for each kind where a comment asks for it.
fn policies(frameworks: &Frameworks) -> String {
    let mut text = String::new();
    for line in POLICIES.lines() {
        text.extend([line, "\n"]);
        if let Some((indent, rest)) = line.split_once("# Each other kind of job: {") {
            for own in frameworks.suspended_kinds() {
                text += &format!(
                    "{indent}- {{apiGroups: [{}], resources: [{}], {rest}\n",
                    own.names()[2],
                    own.resource
                );
            }
        }
    }
    text
}

fn advice(verb: &str) -> String {
    format!("cannot {verb} MutatingWebhookConfiguration {WEBHOOK_NAME}")
}

/// An end-to-end test holds this equal to the manifests.
fn configuration(namespace: &str, frameworks: &Frameworks, client_config: &Value) -> Value {
    let webhook = |name: &str, group: &str, resource: &str, own: Value| {
        let mut shared = json!({
            "name": name,
            "clientConfig": client_config,
            "admissionReviewVersions": ["v1"],
            "failurePolicy": "Fail",
            "sideEffects": "None",
            "timeoutSeconds": 10,
            "rules": [{
                "operations": ["CREATE"],
                "apiGroups": [group],
                "apiVersions": ["v1"],
                "resources": [resource],
            }],
        });
        json_patch::merge(&mut shared, &own);
        shared
    };
    let pods = json!({
        "reinvocationPolicy": "IfNeeded",
        "namespaceSelector": {
            "matchLabels": {MANAGED_LABEL: "true"},
            "matchExpressions": [
                {"key": NAMESPACE_NAME_LABEL, "operator": "NotIn", "values": exempt_namespaces(namespace)},
            ],
        },
    });
    let probe = json!({
        "namespaceSelector": {"matchLabels": {NAMESPACE_NAME_LABEL: namespace}},
        "objectSelector": {"matchLabels": {PROBE: "true"}},
    });
    let mut jobs = webhook("jobs.podgate.dev", "batch", "jobs", pods.clone());
    // The pods' gate is what guards the quota, so a Job may pass while podgate is down.
    (jobs["failurePolicy"], jobs["timeoutSeconds"]) = (json!("Ignore"), json!(5));
    let batch = frameworks
        .suspends_jobs()
        .then_some(["batch", "v1", "jobs"]);
    let others = frameworks
        .suspended_kinds()
        .map(|own| [own.names()[2], own.names()[1], &own.resource]);
    let rules = Vec::from_iter(batch.into_iter().chain(others).map(|[group, version, resource]| {
        json!({"operations": ["CREATE", "UPDATE"], "apiGroups": [group], "apiVersions": [version], "resources": [resource]})
    }));
    let has_jobs = !rules.is_empty();
    jobs["rules"] = rules.into();
    jobs["matchConditions"] = json!([{"name": "new-or-taken-over", "expression": JOB_CONDITION}]);
    let mut webhooks = vec![
        webhook("pods.podgate.dev", "", "pods", pods),
        webhook("probe.podgate.dev", "coordination.k8s.io", "leases", probe),
    ];
    webhooks.extend(has_jobs.then_some(jobs));
    json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": WEBHOOK_NAME, "labels": {APP_LABEL: "podgate"}},
            "webhooks": webhooks,
    })
}
