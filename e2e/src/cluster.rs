//! A handle on any cluster. Objects are plain JSON, so that tests can send what no type allows.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams, TypeMeta,
};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::GroupVersionKind;
use kube::discovery::{self, Scope};
use kube::{Api, Client, Config};
use serde_json::{Value, json};

use crate::eventually;
use crate::manifest::{condition, reference};
use crate::observer::{Changes, Observer};

const FIELD_MANAGER: &str = "podgate-e2e";

/// Methods that take an `object` need only its `apiVersion`, `kind`, name and namespace.
#[derive(Clone)]
pub struct Cluster {
    config: Config,
    client: Client,
    kinds: Arc<Mutex<HashMap<GroupVersionKind, (ApiResource, Scope)>>>,
    pub(crate) observer: Arc<Observer>,
}

impl Cluster {
    pub async fn connect(kubeconfig: &Path) -> Result<Self> {
        let config = config_from(kubeconfig).await?;
        let client = Client::try_from(config.clone())?;
        Ok(Self {
            observer: Arc::new(Observer::start(client.clone()).await?),
            kinds: Arc::default(),
            config,
            client,
        })
    }

    /// The administrator's client.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Every change to any pod from now on.
    pub fn changes(&self) -> Changes {
        Changes::from_now(&self.observer)
    }

    /// A client with only the rights that are bound to `user` and `groups`.
    pub fn client_as(&self, user: &str, groups: &[&str]) -> Result<Client> {
        let mut config = self.config.clone();
        config.auth_info.impersonate = Some(user.to_owned());
        config.auth_info.impersonate_groups = Some(groups.iter().map(|&g| g.into()).collect());
        Ok(Client::try_from(config)?)
    }

    /// The same cluster through another client, such as a tenant's.
    pub fn through(&self, client: Client) -> Self {
        Self {
            client,
            ..self.clone()
        }
    }

    /// Applies on the server side, and returns the stored object.
    pub async fn apply(&self, object: &Value) -> Result<Value> {
        let (api, name) = self.locate(object).await?;
        let params = PatchParams::apply(FIELD_MANAGER).force();
        let stored = api.patch(name, &params, &Patch::Apply(object)).await;
        answer("apply", object, stored)
    }

    pub async fn create(&self, object: &Value) -> Result<Value> {
        let (api, _) = self.locate(object).await?;
        let body = serde_json::from_value(object.clone())?;
        answer(
            "create",
            object,
            api.create(&PostParams::default(), &body).await,
        )
    }

    pub async fn get(&self, object: &Value) -> Result<Value> {
        let (api, name) = self.locate(object).await?;
        answer("get", object, api.get(name).await)
    }

    /// Sends a JSON merge patch.
    pub async fn patch(&self, object: &Value, patch: Value) -> Result<Value> {
        self.patch_with(object, patch, PatchParams::default()).await
    }

    /// The same as a dry run, so that a test can wait for a policy to be in force.
    pub async fn try_patch(&self, object: &Value, patch: Value) -> Result<Value> {
        self.patch_with(object, patch, PatchParams::default().dry_run())
            .await
    }

    async fn patch_with(&self, object: &Value, patch: Value, params: PatchParams) -> Result<Value> {
        let (api, name) = self.locate(object).await?;
        answer(
            "patch",
            object,
            api.patch(name, &params, &Patch::Merge(patch)).await,
        )
    }

    /// Sends a JSON merge patch to the status subresource.
    pub async fn patch_status(&self, object: &Value, status: Value) -> Result<Value> {
        let (api, name) = self.locate(object).await?;
        let patch = Patch::Merge(json!({"status": status}));
        let stored = api
            .patch_status(name, &PatchParams::default(), &patch)
            .await;
        answer("patch the status of", object, stored)
    }

    /// Begins a deletion. An object that is already gone is no error.
    pub async fn delete(&self, object: &Value) -> Result<()> {
        self.delete_with(object, DeleteParams::background()).await
    }

    /// Deletes with no grace period.
    pub async fn force_delete(&self, object: &Value) -> Result<()> {
        self.delete_with(object, immediately()).await
    }

    /// Lists one namespace or, with `None`, the whole cluster.
    pub async fn list(
        &self,
        version: &str,
        kind: &str,
        namespace: Option<&str>,
    ) -> Result<Vec<Value>> {
        let api = self.api(version, kind, namespace).await?;
        let items = api.list(&ListParams::default()).await?.items;
        let typed = items.into_iter().map(|item| {
            let mut item = json!(item);
            item["apiVersion"] = json!(version);
            item["kind"] = json!(kind);
            item
        });
        Ok(typed.collect())
    }

    /// Reads `object` until `holds` says yes, and returns it.
    pub async fn until_object(
        &self,
        object: &Value,
        what: &str,
        holds: impl Fn(&Value) -> bool,
    ) -> Result<Value> {
        eventually(what, async || {
            let stored = self.get(object).await?;
            ensure!(holds(&stored), "the status is {}", stored["status"]);
            Ok(stored)
        })
        .await
    }

    /// Waits until every version of a CustomResourceDefinition is served.
    pub async fn established(&self, crd: &Value) -> Result<()> {
        let established = |crd: &Value| condition(crd, "Established")["status"] == "True";
        self.until_object(crd, "the CRD is established", established)
            .await?;
        let spec = &crd["spec"];
        for version in spec["versions"].as_array().into_iter().flatten() {
            let version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
            let list = async || {
                self.list(&version, text(&spec["names"]["kind"]), None)
                    .await
            };
            eventually("the CRD is served", list).await?;
        }
        Ok(())
    }

    /// Deletes every object of a kind, with no grace period. A cluster-scoped kind ignores `namespace`.
    pub(crate) async fn delete_all(
        &self,
        version: &str,
        kind: &str,
        namespace: &str,
    ) -> Result<()> {
        let api = self.api(version, kind, Some(namespace)).await?;
        api.delete_collection(&immediately(), &ListParams::default())
            .await?;
        Ok(())
    }

    /// Applies a Namespace and waits until it can hold pods.
    pub(crate) async fn open_namespace(&self, namespace: &Value) -> Result<Value> {
        let stored = self.apply(namespace).await?;
        let name = text(&stored["metadata"]["name"]);
        let account = reference("v1", "ServiceAccount", name, "default");
        eventually("the namespace has its account", async || {
            self.get(&account).await
        })
        .await?;
        Ok(stored)
    }

    pub(crate) async fn delete_with(&self, object: &Value, params: DeleteParams) -> Result<()> {
        let (api, name) = self.locate(object).await?;
        let outcome = api.delete_opt(name, &params).await;
        outcome
            .map(drop)
            .with_context(|| format!("cannot delete {name}"))
    }

    async fn locate<'a>(&self, object: &'a Value) -> Result<(Api<DynamicObject>, &'a str)> {
        let metadata = &object["metadata"];
        let namespace = metadata["namespace"].as_str();
        let api = self.api(
            text(&object["apiVersion"]),
            text(&object["kind"]),
            namespace,
        );
        Ok((api.await?, text(&metadata["name"])))
    }

    async fn api(
        &self,
        version: &str,
        kind: &str,
        namespace: Option<&str>,
    ) -> Result<Api<DynamicObject>> {
        let key = GroupVersionKind::try_from(TypeMeta {
            api_version: version.into(),
            kind: kind.into(),
        })?;
        let known = self.kinds.lock().unwrap().get(&key).cloned();
        let (resource, scope) = match known {
            Some(known) => known,
            None => {
                let (resource, abilities) = discovery::pinned_kind(&self.client, &key)
                    .await
                    .with_context(|| format!("the cluster does not serve {kind} in {version}"))?;
                let found = (resource, abilities.scope);
                self.kinds.lock().unwrap().insert(key, found.clone());
                found
            }
        };
        Ok(match (scope, namespace) {
            (Scope::Namespaced, Some(name)) => Api::namespaced_with(self.client(), name, &resource),
            _ => Api::all_with(self.client(), &resource),
        })
    }
}

/// The API server's message for a request that it must refuse.
pub fn refusal<T, E: Into<anyhow::Error>>(outcome: Result<T, E>) -> Result<String> {
    let Err(error) = outcome.map_err(Into::into) else {
        bail!("the request was accepted");
    };
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => Ok(status.message.clone()),
        _ => Err(error),
    }
}

pub(crate) async fn client_from(kubeconfig: &Path) -> Result<Client> {
    Ok(Client::try_from(config_from(kubeconfig).await?)?)
}

async fn config_from(kubeconfig: &Path) -> Result<Config> {
    let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
    let mut config =
        Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    // Test clusters are on loopback, which a proxy from the environment cannot reach.
    config.proxy_url = None;
    config.default_retry = false;
    Ok(config)
}

fn immediately() -> DeleteParams {
    DeleteParams::background().grace_period(0)
}

fn answer(verb: &str, object: &Value, stored: kube::Result<DynamicObject>) -> Result<Value> {
    let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
    Ok(json!(
        stored.with_context(|| format!("cannot {verb} {kind} {name}"))?
    ))
}

/// A string's contents. Anything else counts as empty.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
