//! Sorts the nodes into the pools that become flavors.

use std::collections::BTreeMap;

use anyhow::ensure;
use foldhash::HashMap;
use k8s_openapi::api::core::v1::{Node, Taint};

use crate::api::Labels;
use crate::cluster::api_server::Failure;
use crate::cluster::paths;
use crate::cluster::read::{Reader, for_each_item};

/// Kubernetes sets these itself, and takes them off again.
const PASSING_TAINTS: &str = "node.kubernetes.io/";
/// A resource group can list no more flavors.
const MAX_POOLS: usize = 63;

/// The value of the label. `None` stands for any node.
pub type PoolKey = Option<String>;

#[derive(Default)]
pub struct Pools {
    pub label: Option<String>,
    by_node: HashMap<String, String>,
    /// Those that every node of the pool has.
    taints: BTreeMap<String, Vec<Taint>>,
}

impl Pools {
    pub async fn read(reader: &Reader, label: Option<String>) -> anyhow::Result<Self> {
        let mut pools = Self::default();
        let Some(label) = label else {
            return Ok(pools);
        };
        let path = paths::collection::<k8s_openapi::api::core::v1::Node>(None);
        let listed = for_each_item(&reader.api, &path, |json| {
            pools.add(&label, serde_json::from_str(json).unwrap_or_default());
        });
        listed.await.map_err(Failure::with_advice)?;
        let count = pools.taints.len();
        ensure!(
            (1..=MAX_POOLS).contains(&count),
            "--pool-label: the nodes have {count} values of {label:.320}; name a label with 1 to {MAX_POOLS}, as `kubectl get nodes --show-labels` lists them"
        );
        pools.label = Some(label);
        Ok(pools)
    }

    fn add(&mut self, label: &str, node: Node) -> Option<()> {
        let value = node.metadata.labels?.remove(label)?;
        let mut own = node.spec.and_then(|spec| spec.taints).unwrap_or_default();
        own.retain(|taint| !taint.key.starts_with(PASSING_TAINTS));
        own.iter_mut().for_each(|taint| taint.time_added = None);
        let common = self
            .taints
            .entry(value.clone())
            .or_insert_with(|| own.clone());
        common.retain(|taint| own.contains(taint));
        self.by_node.insert(node.metadata.name?, value).map(drop)
    }

    pub fn of(&self, node: Option<&str>) -> PoolKey {
        self.by_node.get(node?).cloned()
    }

    /// The pool that a flavor with these labels stands for.
    pub fn of_labels(&self, labels: &Labels) -> PoolKey {
        let value = labels.get(self.label.as_ref()?)?;
        self.taints
            .contains_key(&**value)
            .then(|| value.to_string())
    }

    pub fn taints(&self, pool: &str) -> &[Taint] {
        self.taints.get(pool).map_or(&[], Vec::as_slice)
    }

    /// Label values may have capitals and underscores, and so differ where names cannot.
    pub fn flavor_name(&self, pool: &PoolKey) -> String {
        let Some(value) = pool else {
            return "any-node".into();
        };
        let plain = value.to_lowercase().replace(['_', '.'], "-");
        match self.taints.keys().position(|other| other == value) {
            Some(number) if plain != *value || plain.is_empty() => {
                format!("pool{number}-{plain}").trim_end_matches('-').into()
            }
            _ => format!("pool-{plain}"),
        }
    }
}
