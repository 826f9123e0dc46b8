//! Reads a cluster for the commands that only look. Nothing here writes.

mod capacity;
pub mod installed;
mod mirror;
mod snapshot;

use serde_json::Value;

pub use capacity::Pool;
pub use mirror::Mirror;
pub use snapshot::{Config, Snapshot};

use super::shared::{Cluster, SettingsFlags};
use crate::api::{Frameworks, Time, kueue, names};
use crate::controller::api_server::{ApiServer, Failure};
use crate::controller::facts::{Kind, Object};
use crate::controller::read::Reader;
use crate::engine::facts::{Fact, Pod};
use crate::engine::settings::{FairStrategy, Settings};

#[derive(Clone)]
pub struct Live {
    pub reader: Reader,
    pub settings: Settings,
    pub config: kube::Config,
    /// From the flags or from the server.
    knows_frameworks: bool,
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
            knows_frameworks: true,
        };
        if live.settings.frameworks.is_empty() {
            let frameworks = installed::frameworks(&live.reader.api).await;
            live.knows_frameworks = frameworks.is_some();
            live.settings.frameworks = frameworks.unwrap_or_default();
        }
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

    /// `visit` sees each object that the server watches.
    pub async fn facts(&self, visit: impl FnMut(Kind, &Object)) -> anyhow::Result<Vec<Fact>> {
        let read = self.reader.everything(visit).await;
        let mut facts = read.map_err(|error| match is_forbidden(&error) {
            true => error.context(
                "this needs the read rights of the ClusterRole podgate-queue-admin; \
                 `podgate why` works with rights in one namespace",
            ),
            false => error,
        })?;
        let is_uncharged =
            |pod: &Pod| (pod.reservation.as_ref()).is_none_or(|record| record.charged_to.is_none());
        self.add_owners(&mut facts, is_uncharged).await;
        Ok(facts)
    }

    /// Adds the owners that are not watched, for the pods that pass the test.
    pub async fn add_owners(&self, facts: &mut Vec<Fact>, test: fn(&Pod) -> bool) {
        let frameworks = self.settings_for(facts).frameworks;
        facts.extend(self.reader.read_owners(facts, &frameworks, test).await);
    }

    /// For a user who may not ask the server, its marks on Jobs show that it suspends them.
    pub fn settings_for(&self, facts: &[Fact]) -> Settings {
        let is_marked = |fact: &Fact| match fact {
            Fact::Owner(_, Some(owner)) => owner
                .job
                .iter()
                .any(|job| job.mark.is_some() || job.reservation.is_some()),
            _ => false,
        };
        let mut settings = self.settings.clone();
        if !self.knows_frameworks && facts.iter().any(is_marked) {
            settings.frameworks = Frameworks::jobs();
        }
        settings
    }

    pub async fn snapshot(&self) -> anyhow::Result<Snapshot> {
        Ok(self.snapshot_of(self.facts(|_, _| {}).await?))
    }

    pub fn snapshot_of(&self, facts: Vec<Fact>) -> Snapshot {
        let settings = self.settings_for(&facts);
        Snapshot::take(facts, &settings, now())
    }
}
