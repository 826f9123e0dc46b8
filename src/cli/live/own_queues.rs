//! A namespace's LocalQueues by their status, which is all that a tenant may read of the queues.

use serde::Serialize;
use serde_json::Value;

use super::Live;
use crate::api::{Name, kueue, names};
use crate::cli::shared::page::{Cell, DIM, Page};
use crate::cluster::api_server::Failure;
use crate::cluster::facts::Kind;

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OwnQueue {
    pub name: Name,
    cluster_queue: Name,
    released: u64,
    waiting: u64,
    /// By this namespace.
    usage: Vec<Use>,
    /// A sentence on the ClusterQueue's.
    #[serde(skip_serializing_if = "Option::is_none")]
    quota: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    inactive: Option<Name>,
}

#[derive(Clone, PartialEq, Serialize)]
struct Use {
    flavor: Name,
    resource: Name,
    used: Name,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> Name {
    value
        .as_str()
        .map_or_else(|| value.to_string().into(), Name::from)
}

impl Live {
    pub async fn own_queues(&self) -> Result<Vec<OwnQueue>, Failure> {
        let kind = Kind::Queue(kueue::Kind::LocalQueue);
        let path = self.reader.catalog.collection(kind, Some(self.namespace()));
        let list: Value = self.reader.api.find_as(&path).await?.unwrap_or_default();
        Ok(items(&list["items"]).map(OwnQueue::new).collect())
    }
}

impl OwnQueue {
    fn new(object: &Value) -> Self {
        let status = &object["status"];
        let message = |kind: &str, state: &str| {
            let found = items(&status["conditions"])
                .find(|one| one["type"] == kind && one["status"] == state);
            found.map(|condition| text(&condition["message"]))
        };
        let usage = items(status.get("flavorsUsage").unwrap_or(&status["flavorUsage"])).flat_map(
            |flavor| {
                items(&flavor["resources"]).map(|resource| Use {
                    flavor: text(&flavor["name"]),
                    resource: text(&resource["name"]),
                    used: text(&resource["total"]),
                })
            },
        );
        Self {
            name: text(&object["metadata"]["name"]),
            cluster_queue: text(&object["spec"]["clusterQueue"]),
            released: status["admittedWorkloads"].as_u64().unwrap_or(0),
            waiting: status["pendingWorkloads"].as_u64().unwrap_or(0),
            usage: usage.collect(),
            quota: message(names::QUOTA_CONDITION, "True"),
            inactive: message("Active", "False"),
        }
    }

    pub fn render(&self, page: &mut Page) {
        page.heading(format!(
            "LocalQueue {}, in ClusterQueue {}",
            self.name, self.cluster_queue
        ));
        let used = self
            .usage
            .iter()
            .map(|own| format!("{} {} in flavor {}", own.used, own.resource, own.flavor));
        let facts = [
            (
                "Pods",
                Some(format!("{} released, {} waiting", self.released, self.waiting).into()),
            ),
            ("Used here", Some(Vec::from_iter(used).join(", ").into())),
            ("Quota", self.quota.clone()),
            ("Inactive", self.inactive.clone()),
        ];
        let rows = facts
            .into_iter()
            .filter_map(|(label, value): (_, Option<Name>)| {
                Some(vec![Cell::styled(DIM, label), value?.into()])
            });
        page.table("  ", &[], rows.collect());
    }
}
