//! Reads a cluster for the commands that only look. Nothing here writes.

mod mirror;
mod snapshot;

use serde_json::Value;

pub use mirror::Mirror;
pub use snapshot::{Config, Snapshot};

use super::shared::{Cluster, SettingsFlags};
use crate::api::{Time, kueue, names};
use crate::controller::api_server::{ApiServer, Failure};
use crate::controller::facts::Kind;
use crate::controller::read::Reader;
use crate::engine::facts::Fact;
use crate::engine::settings::{FairStrategy, Settings};

#[derive(Clone)]
pub struct Live {
    pub reader: Reader,
    pub settings: Settings,
    pub config: kube::Config,
}

pub fn now() -> Time {
    jiff::Timestamp::now().into()
}

pub fn is_forbidden(error: &anyhow::Error) -> bool {
    error.downcast_ref().and_then(Failure::code) == Some(403)
}

impl Live {
    pub async fn connect(cluster: &Cluster, flags: &SettingsFlags) -> anyhow::Result<Self> {
        let settings = flags.load()?;
        let config = cluster.config().await?;
        let api = ApiServer::connect(&config)?;
        let mut live = Self {
            reader: Reader::discover(api, names::DEFAULT_NAMESPACE).await?,
            settings,
            config,
        };
        if live.settings.fair_sharing.is_none() && live.reports_shares().await {
            live.settings.fair_sharing = Some(FairStrategy::DEFAULT.into());
        }
        Ok(live)
    }

    /// The server puts shares in a queue's status only when it runs with fair sharing.
    async fn reports_shares(&self) -> bool {
        let kind = Kind::Queue(kueue::Kind::ClusterQueue);
        let path = format!("{}?limit=20", self.reader.catalog.collection(kind, None));
        let list = self.reader.api.find_as::<Value>(&path).await;
        let list = list.ok().flatten().unwrap_or_default();
        let mut queues = list["items"].as_array().into_iter().flatten();
        queues.any(|queue| queue["status"]["fairSharing"].is_object())
    }

    pub async fn facts(&self) -> anyhow::Result<Vec<Fact>> {
        self.reader
            .everything()
            .await
            .map_err(|error| match is_forbidden(&error) {
                true => error.context(
                    "this needs the read rights of the ClusterRole podgate-queue-admin; \
                     `podgate why` works with rights in one namespace",
                ),
                false => error,
            })
    }

    pub async fn snapshot(&self) -> anyhow::Result<Snapshot> {
        Ok(Snapshot::take(self.facts().await?, &self.settings, now()))
    }
}
