//! Where each kind is served. Kueue's own CRDs offer different versions from release to release.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use anyhow::ensure;
use foldhash::HashMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;

use crate::cluster::api_server::{ApiServer, Failure};
use crate::cluster::facts::Kind;
use crate::cluster::paths::{self, Endpoint};

#[derive(Clone, Default)]
pub struct Catalog {
    versions: Arc<HashMap<Kind, &'static str>>,
}

impl Catalog {
    pub async fn discover(api: &ApiServer) -> anyhow::Result<Self> {
        let (catalog, missing) = Self::as_far_as_served(api).await?;
        ensure!(
            missing.is_empty(),
            "the cluster lacks these CRDs: {}. Install them with `podgate crds --apply`",
            missing.join(", ")
        );
        Ok(catalog)
    }

    /// With the names of the CRDs that are missing.
    pub async fn as_far_as_served(api: &ApiServer) -> anyhow::Result<(Self, Vec<String>)> {
        let mut served = HashMap::default();
        let mut versions = HashMap::default();
        let mut missing = Vec::new();
        let varies = |kind: &Kind| {
            matches!(kind, Kind::Queue(_) | Kind::Preemption) || kind.versions().len() > 1
        };
        'kinds: for kind in Kind::all().filter(varies) {
            for version in kind.versions() {
                let list: &APIResourceList =
                    match served.entry(paths::discovery(kind.group(), version)) {
                        Entry::Occupied(entry) => entry.into_mut(),
                        Entry::Vacant(entry) => {
                            let list = api
                                .find_as(entry.key())
                                .await
                                .map_err(Failure::with_advice)?;
                            entry.insert(list.unwrap_or_default())
                        }
                    };
                if list.resources.iter().any(|r| r.name == kind.plural()) {
                    versions.insert(kind, version);
                    continue 'kinds;
                }
            }
            if !kind.is_optional() {
                missing.push(format!("{}.{}", kind.plural(), kind.group()));
            }
        }
        Ok((
            Self {
                versions: Arc::new(versions),
            },
            missing,
        ))
    }

    pub fn collection(&self, kind: Kind, namespace: Option<&str>) -> String {
        self.endpoint(kind).collection(namespace)
    }

    pub fn object(&self, kind: Kind, namespace: Option<&str>, name: &str) -> String {
        self.endpoint(kind).object(namespace, name)
    }

    fn endpoint(&self, kind: Kind) -> Endpoint {
        let version = (self.versions.get(&kind).copied()).unwrap_or_else(|| kind.versions()[0]);
        Endpoint::new(kind.group(), version, kind.plural())
    }
}
